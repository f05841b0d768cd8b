"""Check a basis against fresh counts, with none of the reducer's word and none of its code.

Let x and y be random vectors modulo a prime, zero on the basis. Border H[P, S] with the column
H[P, :] x, the row yᵀ H[:, S] and the corner yᵀ H x. If the basis spans, the rank stays. If it does
not, the rank rises, except with a probability of about 2 / prime.

H[P, S] is too large to gather, so pivots that need no arithmetic are taken out first: a row of P
with a single entry in all of H, once earlier such pivots' columns are deleted; and then the same
for the columns of S. Neither kind changes the border.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import Sieve, StringSet
from hankelspan.hankel.counting.trie import Trie
from hankelspan.linalg.primes import pool

_THIN = 32  # the most entries of a thin row, unless a single path can have more


@dataclass(frozen=True)
class RankCheck:
    """A prime, and the seed of the random vectors."""

    prime: int
    seed: int


@dataclass(frozen=True)
class Cells:
    """Entries by the numbers of their row and column in the basis; the border is the next number.
    `values` has a row for each trial. Entries in one place add up."""

    rows: Array
    columns: Array
    values: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        rows = np.concatenate([part.rows for part in parts])
        columns = np.concatenate([part.columns for part in parts])
        return cls(rows, columns, np.concatenate([part.values for part in parts], axis=1))


def chance_of_error(trials: Sequence[RankCheck]) -> float:
    """That a wrong basis passes every trial: by its random vectors, or because the prime is one
    that divides the minor which shows the fault."""
    return float(np.prod([2 / (trial.prime - 1) + 1 / len(pool()) for trial in trials]))


def thin_rows(trie: Trie, prefixes: StringSet, suffixes: StringSet) -> Cells:
    """The pattern of the basis's short, whole rows in a branch. A column outside it is -1."""
    rows = trie.whole_rows()
    rows = rows[trie.breadth(rows) <= max(_THIN, min(trie.hankel.max_length, 512) + 1)]
    owners, nodes = trie.entries(rows[prefixes.holds(trie.nodes[rows])])
    columns = suffixes.find(trie.columns(owners, nodes))
    return Cells(prefixes.find(trie.nodes[owners]), columns, np.empty((0, len(owners)), np.int32))


def unit_columns(thin: Cells, width: int) -> Array:
    """A mask of the columns whose unit vectors the `thin` rows span, one after another."""
    rows, columns = thin.rows, thin.columns
    spanned = np.zeros(width + 1, bool)  # the last is column -1, which is never spanned
    while len(lone := columns[(np.bincount(rows)[rows] == 1) & (columns >= 0)]):
        spanned[lone] = True
        rows, columns = rows[~spanned[columns]], columns[~spanned[columns]]
    return spanned[:-1]


def bordered_cells(
    trie: Trie,
    sides: tuple[StringSet, StringSet],
    gone: tuple[Sieve, Sieve],
    trials: list[RankCheck],
) -> Cells:
    """A branch's share of the bordered block, without the rows and columns that are `gone`."""
    owners, nodes = trie.entries(trie.rows[~gone[0].holds(trie.nodes[trie.rows])], gone[1])
    strings = trie.nodes[owners], trie.columns(owners, nodes)
    places = [side.find(own) for side, own in zip(sides, strings, strict=True)]
    values = np.empty((len(trials), len(nodes)), np.int64)
    for found, trial in zip(values, trials, strict=True):
        found[:] = trie.value[nodes] % trial.prime
        for salt, (own, place) in enumerate(zip(strings, places, strict=True)):
            outside = indices(place < 0)
            found[outside] = found[outside] * _weights(own[outside], trial, salt) % trial.prime
    rows = np.where(places[0] < 0, len(sides[0].members), places[0])
    columns = np.where(places[1] < 0, len(sides[1].members), places[1])
    cells, which = np.unique(rows.astype(np.int64) << 32 | columns, return_inverse=True)
    sums = [
        np.bincount(which, found, len(cells)) % trial.prime
        for found, trial in zip(values, trials, strict=True)
    ]
    rows = cells >> 32
    columns = cells & 0xFFFFFFFF
    return Cells(rows.astype(np.int32), columns.astype(np.int32), np.array(sums).astype(np.int32))


def bordered_matrix(cells: Cells, trial: int, shape: tuple[int, int]) -> csr_array:
    values = cells.values[trial].astype(np.int64)
    return csr_array((values, (cells.rows, cells.columns)), (shape[0] + 1, shape[1] + 1))


def _weights(strings: Strings, trial: RankCheck, salt: int) -> Array:
    """Entries of x or y: a string gets the same in every task, since it depends on its code."""
    mixed = strings.code + strings.length.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93)
    for key in np.random.default_rng([trial.seed, salt]).integers(2**64, size=3, dtype=np.uint64):
        mixed = (mixed ^ mixed >> np.uint64(31) ^ key) * np.uint64(0xBF58476D1CE4E5B9)
    weights: Array = (mixed >> np.uint64(8)).astype(np.int64) % (trial.prime - 1) + 1
    return weights
