"""The observation table: the Hankel blocks of a basis, and the automata that they determine."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.distill.oracle import BlockBasis, Oracle, concatenations

# Bounds on the size below which an entry is set to 0, relative to the largest in its row.
_MIN_SNAP, _MAX_SNAP = 1e-20, 1e-13
_SINKHORN_ITERATIONS = 4


class ObservationTable:
    """Equally many prefixes and suffixes whose Hankel `block` H has full rank.

    Creating a table queries its entries. `shifted` holds the other blocks in the shape of an
    automaton: the row for the empty prefix, H(a) for each symbol a, and the column for the empty
    suffix.

    Weights span many orders of magnitude, so all rows are divided by `row_scales`, and all columns
    by `column_scales`. That changes no automaton of full rank, only its rounding error.
    """

    def __init__(self, oracle: Oracle, prefixes: list[str], suffixes: list[str]) -> None:
        """Query `oracle` for the Hankel blocks on `prefixes` × `suffixes`, and rescale them.

        Rows and columns are divided so that their magnitudes are balanced.
        """
        self.oracle = oracle
        self.prefixes = prefixes
        self.suffixes = suffixes
        block, shifted, row, column = oracle.blocks(*table_bases(oracle, prefixes, suffixes))
        shifted = shifted.reshape(len(self), oracle.symbols, len(self)).transpose(1, 0, 2)
        magnitudes = oracle.block_magnitudes(abs(block) + abs(shifted).sum(0), prefixes, suffixes)
        self.row_scales, self.column_scales = balance(magnitudes)
        self.block = block / self.row_scales[:, None] / self.column_scales
        self.shifted = Operators(
            row[0] / self.column_scales,
            shifted / self.row_scales[:, None] / self.column_scales,
            column[:, 0] / self.row_scales,
        )

    def __len__(self) -> int:
        """Return the number of prefixes, which is the table's rank."""
        return len(self.prefixes)

    @cached_property
    def _svd(self) -> tuple[Array, Array, Array]:
        """The Hankel block's SVD (U, s, Vᵀ), with s kept above 0 so that it can be inverted."""
        left, singular, right = np.linalg.svd(self.block)
        return left, singular.clip(1e-17 * singular.max(initial=0)), right

    @property
    def singular_values(self) -> Array:
        """The singular values of the rescaled Hankel block (prefixes × suffixes), largest first."""
        return self._svd[1]

    @cached_property
    def inverse(self) -> Array:
        """The inverse of the table's square, rescaled Hankel block (prefixes × suffixes)."""
        left, singular, right = self._svd
        return np.asarray(right.T / singular @ left.T)

    @cached_property
    def _full_automaton(self) -> Operators:
        """The weighted automaton that reproduces the table, with one state for each prefix.

        Symbol a's matrix is H(a) H⁻¹, for the Hankel block H and its shift H(a) by a.
        """
        shifted = self.shifted
        return Operators(self._solve(shifted.initial), self._solve(shifted.matrices), shifted.final)

    def _solve(self, rows: Array) -> Array:
        """Return `rows` times the Hankel block's inverse, with one step of iterative refinement.

        Entries within their rounding error become 0, so that a string which the function rules out
        does not get a small weight.
        """
        solution = rows @ self.inverse
        solution += (rows - solution @ self.block) @ self.inverse
        rounding = 4e-15 * (abs(solution) @ abs(self.block)) @ abs(self.inverse)
        largest = abs(solution).max(-1, keepdims=True, initial=0)
        threshold = rounding.clip(_MIN_SNAP * largest, _MAX_SNAP * largest)
        return np.where(abs(solution) > threshold, solution, 0)

    def automaton(self, states: int) -> Operators:
        """Return a weighted automaton with that many `states`, fitted to the table's values.

        `states` is at most the number of prefixes. With fewer, symbol a's matrix is (H V)⁺ H(a) V,
        for the Hankel block H, its shift H(a) by a, and H's leading right singular vectors V.
        """
        if states == len(self):
            return self._full_automaton
        left, singular, right = self._svd
        return self.shifted.projected((left[:, :states] / singular[:states]).T, right[:states].T)


def table_bases(oracle: Oracle, prefixes: list[str], suffixes: list[str]) -> list[BlockBasis]:
    """Return the (prefixes, suffixes) of each of the four Hankel blocks that a table queries.

    They are H, all the shifted blocks H(a) as one, the row for ε and the column for ε.
    """
    extended = concatenations(prefixes, oracle.letters)
    return [(prefixes, suffixes), (extended, suffixes), ([""], suffixes), (prefixes, [""])]


def balance(magnitudes: Array) -> tuple[Array, Array]:
    """Return row and column divisors that bring each nonzero row's and column's sum near 1.

    This is Sinkhorn scaling, stopped after a few iterations.
    """
    rows, columns = np.ones(len(magnitudes)), np.ones(magnitudes.shape[1])
    for _ in range(_SINKHORN_ITERATIONS):
        rows = _positive_or_one((magnitudes / columns).sum(1))
        columns = _positive_or_one((magnitudes / rows[:, None]).sum(0))
    return rows, columns


def _positive_or_one(values: Array) -> Array:
    """Replace zeros with 1, so that `values` can be used as divisors."""
    return np.where(values > 0, values, 1)
