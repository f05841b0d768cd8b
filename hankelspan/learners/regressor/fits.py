"""The regressor's data, its fitted automata, and the scaling of the labels between the two."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

EXACT = 1e-13  # a squared error below this share of the variance is rounding
MAX_ERROR = 1e100  # the squared error of a fit that overflows


@dataclass(frozen=True)
class RegressionData:
    """Sequences, each with the real number in `values` that is to be predicted."""

    corpus: Corpus
    values: Array

    def __len__(self) -> int:
        """Return the number of examples."""
        return len(self.values)

    def select(self, keep: Array) -> RegressionData:
        """Return the examples where the mask `keep` is true."""
        return RegressionData(self.corpus.select(keep), self.values[keep])

    def shortest(self, count: int) -> RegressionData:
        """Return the `count` shortest examples, in their original order."""
        return self.select(np.argsort(np.argsort(self.corpus.lengths, kind="stable")) < count)

    def sample(self, count: int, generator: np.random.Generator) -> RegressionData:
        """Return at most `count` random examples, in their original order."""
        return self.select(generator.permutation(len(self)) < count)


@dataclass(frozen=True)
class Fit:
    """A fitted function: the weight of a sequence under `operators`, plus `offset`."""

    operators: Operators
    offset: float = 0.0

    @property
    def states(self) -> int:
        """The number of states of an equivalent automaton, in which a non-zero offset takes one."""
        return self.operators.states + (self.offset != 0)

    def predict(self, corpus: Corpus) -> Array:
        """Return each sequence's value, which is not finite if it overflows."""
        return self.operators.weights(corpus) + self.offset

    def error(self, data: RegressionData) -> float:
        """Return the mean squared error on `data`, or `MAX_ERROR` if it overflows."""
        with np.errstate(over="ignore", invalid="ignore"):
            error = float(np.mean((self.predict(data.corpus) - data.values) ** 2))
        return error if error < MAX_ERROR else MAX_ERROR


@dataclass(frozen=True)
class LabelScaling:
    """A change of units for the labels, in which a fit is better conditioned.

    The value y of a sequence of length l is fitted as (y − `centre`) / (`unit` × `growth`ˡ).
    """

    centre: float
    unit: float
    growth: float = 1.0

    @classmethod
    def standard(cls, data: RegressionData) -> LabelScaling:
        """Return the scaling to zero mean and unit variance."""
        return cls(float(data.values.mean()), float(data.values.std()) or 1.0)

    @classmethod
    def by_length(cls, data: RegressionData) -> LabelScaling:
        """Return a scaling under which short and long sequences have labels of similar size.

        Products of matrices grow or shrink exponentially, so a line is fitted to the logarithm of
        the labels' root mean square at each length. Its slope gives `growth`, the factor per
        symbol, which is left at 1 if its powers could overflow.
        """
        lengths, group, counts = np.unique(
            data.corpus.lengths, return_inverse=True, return_counts=True
        )
        squares = np.bincount(group, data.values**2) / counts
        nonzero = squares > 0
        if nonzero.sum() < 2:
            return cls(0.0, float(np.sqrt(squares.max())) or 1.0)
        slope, intercept = np.polyfit(
            lengths[nonzero], np.log(squares[nonzero]) / 2, 1, w=counts[nonzero] ** 0.5
        )
        if abs(intercept) + abs(slope) * lengths[-1] > 300:
            return cls(0.0, float(np.sqrt(squares.max())))
        return cls(0.0, float(np.exp(intercept)), float(np.exp(slope)))

    def scale(self, data: RegressionData) -> RegressionData:
        """Return `data` with its labels centred and rescaled, ready for fitting.

        The label y of a sequence of length l becomes (y − `centre`) / (`unit` × `growth`ˡ).
        """
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            sizes = self.unit * self.growth**data.corpus.lengths
            return replace(data, values=(data.values - self.centre) / sizes)

    def scale_fit(self, fit: Fit) -> Fit:
        """Convert a fit from the original units to the scaled ones: undo `unscale_fit`."""
        inverse = LabelScaling(-self.centre / self.unit, 1 / self.unit, 1 / self.growth)
        return inverse.unscale_fit(fit)

    def unscale_fit(self, fit: Fit) -> Fit:
        """Convert a fit of the scaled labels to one that predicts in the original units.

        If the scale depends on the sequence's length (`growth` is not 1), `fit.offset` must be 0.
        """
        old = fit.operators
        operators = Operators(old.initial, old.matrices * self.growth, old.final * self.unit)
        return Fit(operators, self.centre + self.unit * fit.offset)


def mean_prediction(fits: Sequence[Fit], corpus: Corpus) -> Array:
    """Return the mean of the values that `fits` give each sequence. It may not be finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        values: Array = np.mean([fit.predict(corpus) for fit in fits], 0)
    return values


def mean_automaton(fits: Sequence[Fit]) -> Operators:
    """Return one block-diagonal automaton that computes the mean of the predictions of `fits`.

    The mean of their constant offsets, unless it is 0, takes one extra state.
    """
    parts = [replace(fit.operators, final=fit.operators.final / len(fits)) for fit in fits]
    offset = float(np.mean([fit.offset for fit in fits]))
    symbols = len(parts[0].matrices)
    if offset or not sum(part.states for part in parts):
        parts.append(Operators(np.ones(1), np.ones((symbols, 1, 1)), np.array([offset])))
    initial = np.concatenate([part.initial for part in parts])
    final = np.concatenate([part.final for part in parts])
    matrices = np.empty((symbols, len(initial), len(initial)))
    for symbol in range(symbols):
        matrices[symbol] = block_diag(*(part.matrices[symbol] for part in parts))
    return Operators(initial, matrices, final)
