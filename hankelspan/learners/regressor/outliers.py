"""Outliers: examples whose label or length is so extreme that they could decide a fit alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.regressor.fits import RegressionData

_MIN_EXAMPLES = 20  # with fewer, none is an outlier
_REACH = 5  # times the distance from the median to the farther outer decile: 6.4 σ if normal
_MIN_VARIANCE_SHARE = 0.1  # outliers that hold less of the variance are ordinary examples


@dataclass(frozen=True)
class Fences:
    """The limits on label and length beyond which an example is an outlier; infinite if none is.

    An ordinary example has a label within `reach` of the `median`, and a length up to `longest`.
    """

    median: float
    reach: float
    longest: float

    @classmethod
    def fit(cls, data: RegressionData) -> Fences:
        """Set the outlier limits from the median and deciles of the labels and of the lengths."""
        median, reach = _median_and_reach(data.values, min_reach=0)
        median_length, length_reach = _median_and_reach(data.corpus.lengths, min_reach=10)
        return cls(median, reach, median_length + length_reach)

    def is_outlier(self, data: RegressionData) -> Array:
        """Return a mask of the examples whose label or length is beyond its outlier limit."""
        mask: Array = self.has_extreme_label(data) | (data.corpus.lengths > self.longest)
        return mask

    def has_extreme_label(self, data: RegressionData) -> Array:
        """Return a mask of the examples whose label is over `self.reach` from the median label."""
        mask: Array = abs(data.values - self.median) > self.reach
        return mask

    def losses(self, data: RegressionData, predictions: Array) -> Array:
        """Return each example's squared error, bounded for outliers so that they do not dominate.

        An outlier's squared error is capped at that of predicting the median. It is then scaled
        down, so that it is at most the squared distance from the median to the label's outlier
        limit.
        """
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            errors = (predictions - data.values) ** 2
            deviations = (data.values - self.median) ** 2
            bounded = np.fmin(errors, deviations) * np.fmin(self.reach**2 / deviations, 1)
        losses: Array = np.where(self.is_outlier(data), bounded, errors)
        return losses


def _median_and_reach(values: Array, min_reach: float) -> tuple[float, float]:
    """Return the median, and the distance from it beyond which a value is an outlier.

    The distance is `_REACH` times that to the farther outer decile, and at least `min_reach`. It is
    infinite instead if it is 0, if the values are few, or if outliers hold little of their
    variance.
    """
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    reach = max(_REACH * max(high - median, median - low), min_reach)
    squares = (values - median) ** 2
    outliers_matter = squares[squares > reach**2].sum() > _MIN_VARIANCE_SHARE * squares.sum()
    if outliers_matter and reach and len(values) >= _MIN_EXAMPLES:
        return float(median), float(reach)
    return float(median), np.inf
