"""Calibration: from a sequence's views to one score, and from a false-alarm rate to a threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtr

from hankelspan.compiled import Array

_CONFIDENCE = 0.99  # that the false-alarm rate is at most the one asked for
_MOST_USED = 0.9  # of that rate, where outliers are discounted
_RARE = 100  # the rarity from which views other than the first count about in full
_COMMON = 10  # independent repeats; leaving out one of so many changes little
_FAR = 5  # tail scales; an exponential tail is 150 times as thin there
_TIE = 1e-5  # values that are this close differ only by rounding


@dataclass(frozen=True)
class Tails:
    """The empirical distribution of each anomaly measure (view) on held-out normal sequences.

    `normal` is views × sequences, and each row is sorted in ascending order. The methods take
    `values` of shape sequences × views.
    """

    normal: Array

    @classmethod
    def fit(cls, values: Array) -> Tails:
        """Build the distributions by sorting the `values` (sequences × measures) of normal data."""
        return cls(np.sort(values.T.copy()))

    def rarities(self, values: Array) -> Array:
        """Return each value's inverse p-value: r if one normal sequence in r reaches the value.

        The rarity is interpolated between known values and extrapolated beyond the highest, so
        that even a few normal sequences give a ranking.
        """
        views = np.arange(len(self.normal))
        size = self.normal.shape[1]
        below = np.array(list(map(np.searchsorted, self.normal, values.T - _TIE))).T
        lower = self.normal[views, np.maximum(below - 1, 0)]
        upper = self.normal[views, np.minimum(below, size - 1)]
        gaps = np.where(upper > lower, upper - lower, self._tail_scale)
        shortfall = np.minimum(np.maximum(upper - values - _TIE, 0) / gaps, 1)
        excess = np.maximum(values - upper - _TIE, 0) / self._tail_scale
        rarities: Array = (size + 1) / (size + 1 - below + shortfall) * (1 + excess)
        return rarities

    def excesses(self, values: Array) -> Array:
        """Return how far each of `values` (sequences × measures) exceeds all normal data's, or 0.

        The unit is the scale of that anomaly measure's upper tail.
        """
        return np.asarray(np.maximum(values - self.normal[:, -1], 0) / self._tail_scale)

    @cached_property
    def _tail_scale(self) -> Array:
        """The scale of each anomaly measure's upper tail: the mean excess of its top √n values."""
        top = self.normal[:, -1 - max(5, int(self.normal.shape[1] ** 0.5)) :]
        scale: Array = np.maximum(top.mean(axis=1) - top[:, 0], 1e-3)
        return scale


@dataclass(frozen=True)
class Alarm:
    """Turns rows of anomaly measures into scores, which raise an alarm above `threshold`.

    One outlier among few normal sequences can put the threshold out of reach. So a row that lies
    far above all of them, by the sum of its excesses, gets at least the score `beyond_all`.
    """

    tails: Tails
    threshold: float
    beyond_all: float

    def judge(self, values: Array) -> tuple[Array, Array]:
        """Return each sequence's anomaly score, and the inverse p-value of each of its measures.

        `values` and the second result are matrices of sequences × anomaly measures.
        """
        rarities = self.tails.rarities(values)
        least = np.where(self.tails.excesses(values).sum(axis=1) > _FAR, self.beyond_all, 0.0)
        return np.maximum(anomaly_scores(rarities), least), rarities


def anomaly_scores(rarities: Array) -> Array:
    """Combine each sequence's anomaly measures into one score; higher is more anomalous.

    `rarities` has inverse p-values, as sequences × measures. The score is log₁₀ of a row's sum, so
    one very rare measure is enough. The first measure counts in full, and ranks the common
    sequences. A middling rarity r of any other says little, so it is damped by r / (r + `_RARE`).
    """
    first, others = rarities[:, 0], rarities[:, 1:]
    scores: Array = np.log10(first + (others**2 / (others + _RARE)).sum(axis=1)).round(6)
    return scores


def calibrate(
    held_out: list[Array], in_sample: list[Array], units: Array, timed: bool
) -> tuple[Tails, Array]:
    """Return the anomaly measures' distributions, and each sequence's cross-validated score.

    Both lists hold a matrix of sequences × measures for each fold: `held_out` under the models
    fitted on the other folds, and `in_sample` under the final models. Copies of a sequence share a
    number in `units`. With `timed`, the last measure is of the waits between events.

    A common sequence takes its in-sample values, so that its repeats tie here as they will later;
    its measure of waits stays held-out, since waits do not repeat. Each fold is scored against the
    other folds' distributions, to mimic new data. No score is below the final detector's.
    """
    folds = np.repeat(range(len(held_out)), list(map(len, held_out)))
    final_values = np.vstack(in_sample)
    distinct = np.unique(final_values, axis=0, return_inverse=True)[1].ravel()
    first_copies = np.unique(units, return_index=True)[1]
    repeats = np.bincount(distinct[first_copies], minlength=len(distinct))
    repeating = np.arange(final_values.shape[1]) < final_values.shape[1] - timed
    common = (repeats[distinct, None] >= _COMMON) & repeating
    values = np.where(common, final_values, np.vstack(held_out))
    tails = Tails.fit(values)
    scores = anomaly_scores(tails.rarities(final_values))
    for fold in np.unique(folds):
        in_fold = folds == fold
        fold_scores = anomaly_scores(Tails.fit(values[~in_fold]).rarities(values[in_fold]))
        scores[in_fold] = np.maximum(scores[in_fold], fold_scores)
    return tails, scores


def alarm_threshold(scores: Array, rate: float, effective_size: float, outliers: int = 0) -> float:
    """Return the alarm threshold for a false-alarm `rate`, given the `scores` of normal data.

    It is the lowest score that at most `rate` of new normal sequences exceed. That holds with
    probability `_CONFIDENCE`, unless the safety margin would take more than half of `rate`.
    `outliers` is how many of the scores seem anomalous. Clean data has a few, but any beyond a
    third of the alarms are not counted as false, which lowers the threshold by up to most of that
    margin.

    The scores are worth n = `effective_size` independent ones. On average k in n + 1 new scores
    exceed the k-th highest, and fewer where scores tie. If even the highest is exceeded too often,
    the threshold is extrapolated: each 1 added is assumed to make alarms ten times as rare.
    """
    size = max(round(effective_size), 1)
    safe_rank = int((bdtr(np.arange(size), size, rate) <= 1 - _CONFIDENCE).sum())
    rank = (max(safe_rank, math.ceil(rate * size / 2)) - 1) * len(scores) // size + 1
    rank = max(rank, min(rank + outliers - rank // 3, int(_MOST_USED * rate * len(scores))))
    return float(np.sort(scores)[-rank] + max(-np.log10(rate * (size + 1)), 0))
