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
_TIE = 1e-5  # values that are this close differ only by rounding


@dataclass(frozen=True)
class Tails:
    """What each view (a row) gave to normal sequences that it had not seen, in rising order."""

    normal: Array

    @classmethod
    def of(cls, values: Array) -> Tails:
        return cls(np.sort(values.T.copy()))

    def rarities(self, values: Array) -> Array:
        """For each value: one normal sequence in how many reaches it. Beyond the highest known
        value this rises in a straight line, so that such sequences still have an order."""
        size = self.normal.shape[1]
        below = np.array(list(map(np.searchsorted, self.normal, values.T - _TIE))).T
        beyond = np.maximum(values - self.normal[:, -1] - _TIE, 0) / self._spread
        found: Array = (size + 1) / (size + 1 - below) * (1 + beyond)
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


def crossed_scores(values: Array, folds: Array) -> Array:
    """Each fold's scores by the tails of the others: a new sequence is in no tail either."""
    found = np.zeros(len(values))
    for fold in np.unique(folds):
        own = folds == fold
        found[own] = scores_of(Tails.of(values[~own]).rarities(values[own]))
    return found


def threshold_of(scores: Array, rate: float) -> float:
    """The lowest of the n normal `scores` that, with `_CONFIDENCE`, at most `rate` of new normal
    sequences exceed. That margin may not take more than half of `rate`.

    On average k in n + 1 exceed the k-th highest, and fewer where scores tie. If even the highest
    is exceeded too often, it is raised as if a score of 1 more were ten times as rare.
    """
    size = len(scores)
    sure = int((bdtr(np.arange(size), size, rate) <= 1 - _CONFIDENCE).sum())
    place = max(sure, math.ceil(rate * size / 2))
    return float(np.sort(scores)[-place] + max(-np.log10(rate * (size + 1)), 0))
