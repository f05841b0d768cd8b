"""Examples whose label or length is so far from the rest that they could decide a fit alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.regressor.fits import Data

_LEAST_EXAMPLES = 20
_REACH = 5  # times the distance from the median to the farther outer decile: 6.4 σ if normal
_SWAY = 0.1  # of the variance; outliers that hold less are ordinary examples


@dataclass(frozen=True)
class Fences:
    """An ordinary label is within `reach` of the `median`, and its sequence at most `longest`."""

    median: float
    reach: float
    longest: float

    @classmethod
    def of(cls, data: Data) -> Fences:
        middle, reach = _fence(data.corpus.lengths, least=10)
        return cls(*_fence(data.values, least=0), middle + reach)

    def outlying(self, data: Data) -> Array:
        found: Array = self.is_extreme(data) | (data.corpus.lengths > self.longest)
        return found

    def is_extreme(self, data: Data) -> Array:
        found: Array = abs(data.values - self.median) > self.reach
        return found

    def losses(self, data: Data, predictions: Array) -> Array:
        """Squared errors, in which an outlier counts as if it stood at the fence. Predicting it
        earns that much, and missing it by any distance costs no more."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            errors, far = (predictions - data.values) ** 2, (data.values - self.median) ** 2
            bounded = np.fmin(errors, far) * np.fmin(self.reach**2 / far, 1)
        losses: Array = np.where(self.outlying(data), bounded, errors)
        return losses


def _fence(values: Array, least: float) -> tuple[float, float]:
    """The median, and how far from it a value is ordinary: infinitely, if outliers hardly count."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    reach, squares = max(_REACH * max(high - median, median - low), least), (values - median) ** 2
    swayed = squares[squares > reach**2].sum() > _SWAY * squares.sum()
    return float(median), float(reach) if swayed and reach and len(
        values
    ) >= _LEAST_EXAMPLES else np.inf
