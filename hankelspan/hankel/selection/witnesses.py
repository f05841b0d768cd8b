"""Witnesses: pivots that are proved in the leaves, so their entries are never sent up the tree.

A row whose entries lie on one path of the trie, ending at column s, is a *witness* for s. Once the
columns before s on that path are peeled, the row has a single entry, and s is peeled too. The same
argument on the reversed corpus forces rows into the basis. These include the short prefixes, which
hold most of the matrix's entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from hankelspan.compiled import Array, indices, kernel
from hankelspan.hankel.counting.packed import strings_of_keys
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet, buckets_of, by_bucket, home_slot
from hankelspan.hankel.counting.survey import strings_by_length
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import is_packed
from hankelspan.hankel.counting.trie import Trie

_HEAD = 2  # symbols that choose a column's bucket
_RECENT = 1 << 15  # columns that `_single_paths` remembers


@dataclass(frozen=True)
class Pivots:
    """Positions in a Hankel matrix, as pairs of strings (`rows[i]`, `columns[i]`)."""

    rows: Strings
    columns: Strings

    def __getitem__(self, which: Array | slice) -> Pivots:
        """Select pivots by indices, a mask or a slice."""
        return Pivots(self.rows[which], self.columns[which])

    @classmethod
    def concatenate(cls, parts: Sequence[Pivots]) -> Pivots:
        """Join several arrays of pivots, in order."""
        rows = Strings.concatenate([part.rows for part in parts])
        return cls(rows, Strings.concatenate([part.columns for part in parts]))

    def mirrored(self) -> Pivots:
        """Return the same entries in the matrix of the reversed corpus: (p, s) becomes (sᴿ, pᴿ)."""
        return Pivots(self.columns.reversed(), self.rows.reversed())


@dataclass(frozen=True)
class Witnesses:
    """One witness for each of some columns, in buckets that can be settled independently.

    Columns are bucketed by their first two symbols, so a column's path is in its own bucket, except
    for columns shorter than that. Those are in bucket 0. Bucket b is
    `pivots[edges[b] : edges[b + 1]]`.
    """

    pivots: Pivots
    edges: list[int]

    @classmethod
    def of(cls, pivots: Pivots, buckets: int) -> Witnesses:
        """Keep one candidate pivot for each column, and group them by a hash of the column's start.

        Columns too short to hash go in bucket 0, and the others in buckets 1 to `buckets`.
        """
        pivots = first_for_each_column(pivots)
        headed = indices(pivots.columns.length >= _HEAD)
        bucket = np.zeros(len(pivots.rows), np.int16)
        bucket[headed] = 1 + buckets_of(pivots.columns[headed].heads(_HEAD), buckets)
        order, edges = by_bucket(bucket, buckets + 1)
        return cls(pivots[order], edges)

    def bucket(self, number: int) -> Pivots:
        """Return the candidate pivots in hash bucket `number`."""
        return self.pivots[self.edges[number] : self.edges[number + 1]]


def find_witnesses(trie: Trie) -> Pivots:
    """Return candidate pivots (witnesses) of the Hankel matrix, as (row, column) pairs of strings.

    A row qualifies if all its non-zeros are in this trie and lie on one unbranched path. Its column
    is the suffix that reaches the path's end. Several rows may share a column.
    """
    rows, last = trie.chains(trie.whole_rows())
    return Pivots(trie.nodes[rows], trie.columns(rows, last))


def survey_leaf(table: WindowTable, hankel: HankelSpec, branch: Branch) -> tuple[int, int, Pivots]:
    """Return H's number of rows, number of non-zeros and candidate pivots in one key range.

    `table` holds the windows of `branch`, and the candidates are those of `find_witnesses`.

    For substrings that fit in a key, these are read off the sorted keys, and no trie is built.
    """
    if not (is_packed(hankel, table.symbols) and hankel.side >= hankel.max_length and table.work):
        trie = Trie(table, hankel, branch)
        return *trie.size(), find_witnesses(trie)
    packing = table.packing
    shared, lengths = table.shared_and_lengths()
    first, last = (
        _shared_depth(packing.string(int(key)), packing.string(bound))
        for key, bound in ((table.keys[0], branch.low), (table.keys[-1], branch.high))
    )
    nodes = strings_by_length(shared, lengths)
    nodes[0] = 1
    nodes[: last + 1] -= 1  # they count in the next branch
    rows, columns = np.empty((2, int(nodes.sum()) + last + 1), np.int64)
    count = _single_paths(table.keys, shared, lengths, packing.bits, first, last, rows, columns)
    pivots = Pivots(*(strings_of_keys(keys[:count], table.symbols) for keys in (rows, columns)))
    return int(nodes.sum()), int(nodes @ np.arange(1, len(nodes) + 1)), pivots


def _shared_depth(window: list[int], bound: list[int]) -> int:
    """Return the length of the longest common prefix of `window` and `bound[:-1]`.

    `bound` is the string at which a key range begins or ends, so such a prefix is a Hankel row of
    the neighbouring range too. An empty `bound` means no neighbour, and gives -1.
    """
    agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(window, bound[:-1], strict=False))
    return len(list(agreeing)) if bound else -1


def first_for_each_column(pivots: Pivots) -> Pivots:
    """Return the first pivot of each distinct column."""
    return pivots[StringSet(pivots.columns).first]


def settle(hankel: HankelSpec, parts: Sequence[Witnesses], bucket: int) -> Pivots:
    """Return the candidate pivots (witnesses) of one hash bucket that are provably independent.

    `parts` are the candidates from different branches. One pivot is kept for each column.

    A witness is proved if every prefix of its column has a witness too. `bucket` counts from 1, and
    the pivots of bucket 0 are returned with those of bucket 1. If an occurrence has to end its
    sequence, a witness has a single entry, so every one is a pivot.
    """
    witnesses = Pivots.concatenate([part.bucket(b) for b in (0, bucket) for part in parts])
    columns = StringSet(witnesses.columns)
    peeled = np.ones(len(columns.first), bool)
    if not hankel.at_end:
        parent = columns.find(columns.members.without_last_symbol())  # ε is its own
        peeled = parent >= 0
        for _ in range(int(columns.members.length.max(initial=0)).bit_length()):
            peeled &= peeled[parent]
            parent = parent[parent]
    return witnesses[columns.first[peeled & ((columns.members.length >= _HEAD) | (bucket == 1))]]


@kernel
def _single_paths(
    keys: Array,
    shared: Array,
    lengths: Array,
    bits: int,
    first: int,
    last: int,
    rows: Array,
    columns: Array,
) -> int:
    """Find the Hankel rows (prefixes) whose continuations never branch; return how many.

    `keys` are sorted substrings, packed at `bits` a symbol, with their `lengths` and the length of
    prefix `shared` with the key before. Each row found is written to `rows`, and its longest
    continuation to `columns`, both packed. Prefixes of up to `first` symbols of the first key, and
    `last` of the last, are skipped, since they extend into other key ranges. So are most rows whose
    column was already written, which a small cache remembers.
    """
    top = 63 // bits * bits
    recent = np.zeros(_RECENT, np.int64)
    count, before = 0, first
    for i in range(len(keys)):
        after = shared[i + 1] if i + 1 < len(keys) else last
        if after == lengths[i] and i + 1 < len(keys):
            continue
        for depth in range(max(before, after) + 1, lengths[i] + 1):
            rest = keys[i] & (1 << top - depth * bits) - 1
            column = rest << depth * bits
            slot = home_slot(column >> top - lengths[i] * bits, _RECENT)
            if recent[slot] != column + 1:
                recent[slot] = column + 1
                rows[count], columns[count] = keys[i] - rest, column
                count += 1
        before = after
    return count
