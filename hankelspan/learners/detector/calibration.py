"""From the views of a sequence to one score, and from a false-alarm rate to a threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtr

from hankelspan.compiled import Array

_CONFIDENCE = 0.99
_RARE = 100
_COMMON = 10  # independent repeats; leaving out one of so many changes little
_FAR = 5  # spreads of a tail; an exponential tail is 150 times as thin there
_TIE = 1e-5  # values that are this close differ only by rounding


@dataclass(frozen=True)
class Tails:
    """What each view (a row) gave to normal sequences that it had not seen, in rising order."""

    normal: Array

    @classmethod
    def of(cls, values: Array) -> Tails:
        return cls(np.sort(values.T.copy()))

    def rarities(self, values: Array) -> Array:
        """For each value: one normal sequence in how many reaches it. Between known values, and
        beyond the highest, this still rises, so that even few of them put sequences in order."""
        views, size = np.arange(len(self.normal)), self.normal.shape[1]
        below = np.array(list(map(np.searchsorted, self.normal, values.T - _TIE))).T
        lower = self.normal[views, np.maximum(below - 1, 0)]
        upper = self.normal[views, np.minimum(below, size - 1)]
        gaps = np.where(upper > lower, upper - lower, self._spread)
        short = np.minimum(np.maximum(upper - values - _TIE, 0) / gaps, 1)
        beyond = np.maximum(values - upper - _TIE, 0) / self._spread
        found: Array = (size + 1) / (size + 1 - below + short) * (1 + beyond)
        return found

    def exceeded(self, values: Array) -> Array:
        """Whether a sequence is far stranger than every normal one, in all views together."""
        beyond = np.maximum(values - self.normal[:, -1], 0) / self._spread
        found: Array = beyond.sum(axis=1) > _FAR
        return found

    @cached_property
    def _spread(self) -> Array:
        top = self.normal[:, -1 - max(5, int(self.normal.shape[1] ** 0.5)) :]
        found: Array = np.maximum(top.mean(axis=1) - top[:, 0], 1e-3)
        return found


def scores_of(rarities: Array) -> Array:
    """log₁₀ of the sum of the views' rarities, so that one view that is sure is enough.

    The first view orders the common sequences. In the others a middling value says little, so
    they count in full only once they are as rare as 1 in `_RARE`.
    """
    first, others = rarities[:, 0], rarities[:, 1:]
    found: Array = np.log10(first + (others**2 / (others + _RARE)).sum(axis=1)).round(6)
    return found


def calibrate(held: list[Array], finished: list[Array], units: Array) -> tuple[Tails, Array]:
    """The tails, and a score for each sequence as if it were new. Both lists have each fold's
    values: by the views of the other folds, and by those of all sequences. Copies share `units`.

    A common sequence takes its finished values, so that its repeats tie here as they will later.
    Each fold is scored by the tails of the others, as a new sequence is in no tail either. No
    score is below what the finished detector gives.
    """
    folds, last = np.repeat(range(len(held)), list(map(len, held))), np.vstack(finished)
    which = np.unique(last, axis=0, return_inverse=True)[1].ravel()
    draws = np.bincount(which[np.unique(units, return_index=True)[1]], minlength=len(which))
    values = np.where(draws[which, None] >= _COMMON, last, np.vstack(held))
    tails = Tails.of(values)
    scores = scores_of(tails.rarities(last))
    for own in (folds == fold for fold in np.unique(folds)):
        crossed = scores_of(Tails.of(values[~own]).rarities(values[own]))
        scores[own] = np.maximum(scores[own], crossed)
    return tails, scores


def threshold_of(scores: Array, rate: float, independent: float) -> float:
    """The lowest of the normal `scores` that, with `_CONFIDENCE`, at most `rate` of new normal
    sequences exceed. That margin may not take more than half of `rate`.

    The scores are worth n `independent` ones. On average k in n + 1 exceed the k-th highest, and
    fewer where scores tie. If even the highest is exceeded too often, it is raised as if a score
    of 1 more were ten times as rare.
    """
    size = max(round(independent), 1)
    sure = int((bdtr(np.arange(size), size, rate) <= 1 - _CONFIDENCE).sum())
    place = (max(sure, math.ceil(rate * size / 2)) - 1) * len(scores) // size + 1
    return float(np.sort(scores)[-place] + max(-np.log10(rate * (size + 1)), 0))
