"""Verify a basis against fresh counts, using neither the reducers' results nor their code.

Let x and y be random vectors modulo a prime, zero on the basis. Border H[P, S] with the column
H[P, :] x, the row yᵀ H[:, S] and the corner yᵀ H x. If the basis spans, the rank is unchanged. If
it does not, the rank rises, except with a probability of about 2 / prime.

H[P, S] is too large to gather, so pivots that need no arithmetic are removed first: each row of P
that has a single entry in all of H, once the columns of earlier such pivots are deleted; and then
the same for the columns of S. Neither kind changes the border.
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
from hankelspan.linalg.primes import prime_pool

_THIN = 32  # the most entries of a thin row, unless a single path can have more


@dataclass(frozen=True)
class RankCheck:
    """One trial of the verification: its prime, and the seed of its random vectors."""

    prime: int
    seed: int


@dataclass(frozen=True)
class Cells:
    """Entries of the bordered block, in coordinate form.

    `rows` and `columns` are indices in the basis, and the border is one past the last. `values` has
    the shape (trials, entries). Entries at the same coordinates add up.
    """

    rows: Array
    columns: Array
    values: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        """Join several lists of sparse matrix entries into one, in order."""
        rows = np.concatenate([part.rows for part in parts])
        columns = np.concatenate([part.columns for part in parts])
        return cls(rows, columns, np.concatenate([part.values for part in parts], axis=1))


def chance_of_error(trials: Sequence[RankCheck]) -> float:
    """Estimate the probability that a wrong basis passes all the randomised rank checks `trials`.

    A check misses through its random vectors, or if its prime divides the minor that shows the
    fault.
    """
    return float(np.prod([2 / (trial.prime - 1) + 1 / len(prime_pool()) for trial in trials]))


def thin_rows(trie: Trie, prefixes: StringSet, suffixes: StringSet) -> Cells:
    """Return the non-zero positions of the sparse basis rows that lie wholly in this trie.

    A row is sparse if `Trie.entry_bounds` is at most `_THIN`, or at most the nodes of one path (up
    to 513). Positions are numbers in the basis's `prefixes` and `suffixes`, and a column outside it
    is -1. The result has no values. Verification eliminates such rows without arithmetic, which
    shrinks its rank test.
    """
    rows = trie.whole_rows()
    rows = rows[trie.entry_bounds(rows) <= max(_THIN, min(trie.hankel.max_length, 512) + 1)]
    owners, nodes = trie.entries(rows[prefixes.holds(trie.nodes[rows])])
    columns = suffixes.find(trie.columns(owners, nodes))
    return Cells(prefixes.find(trie.nodes[owners]), columns, np.empty((0, len(owners)), np.int32))


def unit_columns(thin: Cells, width: int) -> Array:
    """Return a mask over the `width` basis columns, of those whose unit vectors `thin` spans.

    `thin` holds the non-zero positions of sparse rows, from `thin_rows`. The columns are found by
    repeatedly deleting the column of each row that has a single entry.
    """
    rows, columns = thin.rows, thin.columns
    spanned = np.zeros(width + 1, bool)  # the last is column -1, which is never spanned
    while len(lone := columns[(np.bincount(rows)[rows] == 1) & (columns >= 0)]):
        spanned[lone] = True
        rows, columns = rows[~spanned[columns]], columns[~spanned[columns]]
    return spanned[:-1]


def bordered_cells(
    trie: Trie,
    sides: tuple[StringSet, StringSet],
    peeled: tuple[Sieve, Sieve],
    trials: list[RankCheck],
) -> Cells:
    """Return this trie's entries of H[P, S], bordered with a random row and column for each trial.

    The border combines the rows and columns outside the basis, so it almost surely raises the rank
    if the basis does not span. `sides` are the basis's prefixes and suffixes, and `peeled` the rows
    and columns to leave out. An entry outside the basis is multiplied by its random weights and
    added to the border. All values are modulo the trial's prime.
    """
    owners, nodes = trie.entries(trie.rows[~peeled[0].holds(trie.nodes[trie.rows])], peeled[1])
    strings = trie.nodes[owners], trie.columns(owners, nodes)
    positions = [side.find(labels) for side, labels in zip(sides, strings, strict=True)]
    values = np.empty((len(trials), len(nodes)), np.int64)
    for residues, trial in zip(values, trials, strict=True):
        residues[:] = trie.value[nodes] % trial.prime
        for salt, (labels, position) in enumerate(zip(strings, positions, strict=True)):
            outside = indices(position < 0)
            residues[outside] = (
                residues[outside] * _weights(labels[outside], trial, salt) % trial.prime
            )
    rows = np.where(positions[0] < 0, len(sides[0].members), positions[0])
    columns = np.where(positions[1] < 0, len(sides[1].members), positions[1])
    cells, which = np.unique(rows.astype(np.int64) << 32 | columns, return_inverse=True)
    sums = [
        np.bincount(which, residues, len(cells)) % trial.prime
        for residues, trial in zip(values, trials, strict=True)
    ]
    rows = cells >> 32
    columns = cells & 0xFFFFFFFF
    return Cells(rows.astype(np.int32), columns.astype(np.int32), np.array(sums).astype(np.int32))


def bordered_matrix(cells: Cells, trial: int, shape: tuple[int, int]) -> csr_array:
    """Assemble H[P, S] with its random last row and column, for the rank check number `trial`.

    `shape` is that of H[P, S] alone. Entries at the same coordinates are summed, and the sums are
    not reduced modulo the prime.
    """
    values = cells.values[trial].astype(np.int64)
    return csr_array((values, (cells.rows, cells.columns)), (shape[0] + 1, shape[1] + 1))


def _weights(strings: Strings, trial: RankCheck, salt: int) -> Array:
    """Return a pseudo-random weight in 1..`trial.prime` - 1 for each string.

    `salt` is 0 for row labels (the vector y) and 1 for column labels (x). A weight is a hash of the
    string's code and length and of the trial's seed, so it is the same in every task.
    """
    mixed = strings.code + strings.length.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93)
    for key in np.random.default_rng([trial.seed, salt]).integers(2**64, size=3, dtype=np.uint64):
        mixed = (mixed ^ mixed >> np.uint64(31) ^ key) * np.uint64(0xBF58476D1CE4E5B9)
    weights: Array = (mixed >> np.uint64(8)).astype(np.int64) % (trial.prime - 1) + 1
    return weights
