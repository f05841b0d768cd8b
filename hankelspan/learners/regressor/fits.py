"""Sequences with numbers, the automata that are fitted to them, and the units of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

EXACT = 1e-13  # a squared error below this share of the variance is rounding
HOPELESS = 1e100  # the squared error of a fit that overflows


@dataclass(frozen=True)
class Data:
    corpus: Corpus
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def select(self, keep: Array) -> Data:
        return Data(self.corpus.select(keep), self.values[keep])

    def shortest(self, count: int) -> Data:
        return self.select(np.argsort(np.argsort(self.corpus.lengths, kind="stable")) < count)

    def sample(self, count: int, generator: np.random.Generator) -> Data:
        return self.select(generator.permutation(len(self)) < count)


@dataclass(frozen=True)
class Fit:
    """The function `offset` + the operators' weight. An offset is worth one state."""

    operators: Operators
    offset: float = 0.0

    @property
    def states(self) -> int:
        return self.operators.states + (self.offset != 0)

    def predict(self, corpus: Corpus) -> Array:
        return self.operators.weights(corpus) + self.offset

    def error(self, data: Data) -> float:
        """The mean squared error."""
        with np.errstate(over="ignore", invalid="ignore"):
            error = float(np.mean((self.predict(data.corpus) - data.values) ** 2))
        return error if error < HOPELESS else HOPELESS


@dataclass(frozen=True)
class Units:
    """A value y of a sequence of length l is fitted as (y − `centre`) / (`unit` × `growth`ˡ)."""

    centre: float
    unit: float
    growth: float = 1.0

    @classmethod
    def centred(cls, data: Data) -> Units:
        return cls(float(data.values.mean()), float(data.values.std()) or 1.0)

    @classmethod
    def levelled(cls, data: Data) -> Units:
        """Units in which every length has values of one size, as products of matrices do not."""
        lengths, group, counts = np.unique(
            data.corpus.lengths, return_inverse=True, return_counts=True
        )
        squares = np.bincount(group, data.values**2) / counts
        if (seen := squares > 0).sum() < 2:
            return cls(0.0, float(np.sqrt(squares.max())) or 1.0)
        slope, level = np.polyfit(
            lengths[seen], np.log(squares[seen]) / 2, 1, w=counts[seen] ** 0.5
        )
        if abs(level) + abs(slope) * lengths[-1] > 300:
            return cls(0.0, float(np.sqrt(squares.max())))
        return cls(0.0, float(np.exp(level)), float(np.exp(slope)))

    def of(self, data: Data) -> Data:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            sizes = self.unit * self.growth**data.corpus.lengths
            return replace(data, values=(data.values - self.centre) / sizes)

    def into(self, fit: Fit) -> Fit:
        inverse = Units(-self.centre / self.unit, 1 / self.unit, 1 / self.growth)
        return inverse.out_of(fit)

    def out_of(self, fit: Fit) -> Fit:
        """With a `growth`, the fit must have no offset."""
        old = fit.operators
        operators = Operators(old.initial, old.matrices * self.growth, old.final * self.unit)
        return Fit(operators, self.centre + self.unit * fit.offset)


def side_by_side(fits: Sequence[Fit]) -> Operators:
    """One automaton for the mean of `fits`. Their offsets share a last state."""
    parts, offset = [fit.operators for fit in fits], float(np.mean([fit.offset for fit in fits]))
    parts = [replace(part, final=part.final / len(fits)) for part in parts]
    symbols = len(parts[0].matrices)
    if offset or not sum(part.states for part in parts):
        parts.append(Operators(np.ones(1), np.ones((symbols, 1, 1)), np.array([offset])))
    edges = np.cumsum([0, *(part.states for part in parts)])
    matrices = np.zeros((symbols, edges[-1], edges[-1]))
    for part, start, end in zip(parts, edges, edges[1:], strict=False):
        matrices[:, start:end, start:end] = part.matrices
    initial = np.concatenate([part.initial for part in parts])
    return Operators(initial, matrices, np.concatenate([part.final for part in parts]))
