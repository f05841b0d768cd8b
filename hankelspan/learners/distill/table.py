"""The Hankel blocks of a basis, and the automata that they give."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.distill.oracle import Oracle, joined, lengths_of

Sides = tuple[Sequence[str], Sequence[str]]

_SNAP = 1e-13  # of its row's largest: no larger entry is taken for rounding


class ObservationTable:
    """As many prefixes as suffixes, whose block has full rank.

    Weights span many orders of magnitude, so every row is divided by its entry in `rows`, and every
    column by its entry in `columns`. That changes no automaton of full rank, only its rounding.
    """

    def __init__(self, oracle: Oracle, prefixes: list[str], suffixes: list[str]) -> None:
        self.oracle, self.prefixes, self.suffixes = oracle, prefixes, suffixes
        block, shifted, first, last = oracle.blocks(*sides_of(oracle, prefixes, suffixes))
        shifted = shifted.reshape(len(self), oracle.symbols, len(self)).transpose(1, 0, 2)
        sizes = sizes_of(oracle, abs(block) + abs(shifted).sum(0), prefixes, suffixes)
        self.rows, self.columns = balance(sizes)
        self.block = block / self.rows[:, None] / self.columns
        self.whole = Operators(
            first[0] / self.columns,
            shifted / self.rows[:, None] / self.columns,
            last[:, 0] / self.rows,
        )

    def __len__(self) -> int:
        return len(self.prefixes)

    @cached_property
    def _svd(self) -> tuple[Array, Array, Array]:
        left, singular, right = np.linalg.svd(self.block)
        return left, singular.clip(1e-17 * singular.max(initial=0)), right

    @property
    def singular(self) -> Array:
        return self._svd[1]

    @cached_property
    def inverse(self) -> Array:
        left, singular, right = self._svd
        return np.asarray(right.T / singular @ left.T)

    @cached_property
    def _exact(self) -> Operators:
        """A state for each prefix. What is only rounding becomes 0, so that a string which the
        function rules out does not get a small weight."""

        def solved(rows: Array) -> Array:
            found = rows @ self.inverse
            found += (rows - found @ self.block) @ self.inverse
            rounding = 4e-15 * (abs(found) @ abs(self.block)) @ abs(self.inverse)
            largest = abs(found).max(-1, keepdims=True, initial=0)
            small = rounding.clip(1e-20 * largest, _SNAP * largest)
            return np.where(abs(found) > small, found, 0)

        return Operators(solved(self.whole.initial), solved(self.whole.matrices), self.whole.final)

    def automaton(self, states: int) -> Operators:
        """The spectral step: A(a) = (H V)⁺ H(a) V, with H's leading right singular vectors V."""
        if states == len(self):
            return self._exact
        left, singular, right = self._svd
        return self.whole.projected((left[:, :states] / singular[:states]).T, right[:states].T)


def sides_of(oracle: Oracle, prefixes: list[str], suffixes: list[str]) -> list[Sides]:
    longer = joined(prefixes, oracle.letters)
    return [(prefixes, suffixes), (longer, suffixes), ([""], suffixes), (prefixes, [""])]


def cost_of(oracle: Oracle, sides: Sequence[Sides]) -> int:
    return len(oracle.unknown(string for pair in sides for string in joined(*pair)))


def sizes_of(
    oracle: Oracle, block: Array, prefixes: Sequence[str], suffixes: Sequence[str]
) -> Array:
    return oracle.sizes(block, lengths_of(prefixes)[:, None] + lengths_of(suffixes))


def balance(sizes: Array) -> tuple[Array, Array]:
    """Divisors that give each row and each column that is not zero a sum near 1 (Sinkhorn)."""
    rows, columns = np.ones(len(sizes)), np.ones(sizes.shape[1])
    for _ in range(4):
        rows = _nonzero((sizes / columns).sum(1))
        columns = _nonzero((sizes / rows[:, None]).sum(0))
    return rows, columns


def _nonzero(sums: Array) -> Array:
    return np.where(sums > 0, sums, 1)
