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

from hankelspan.allocation import zeros
from hankelspan.compiled import Array, indices, kernel
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import (
    NO_STARTS,
    NO_TEXT,
    Strings,
    code_base,
    exact_length,
    powers_of,
)
from hankelspan.hankel.counting.stringset import StringSet, buckets_of, by_bucket, home_slot
from hankelspan.hankel.counting.survey import strings_by_length
from hankelspan.hankel.counting.table import WindowTable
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

    A row qualifies if all its non-zeros are in this trie and lie on one unbranched path; with
    `hankel.at_end`, it must have a single one. Its column is the suffix that reaches the path's
    end. Of the rows that share a column, all but the first may be left out.
    """
    rows, last = trie.chains(trie.whole_rows())
    return Pivots(trie.nodes[rows], trie.columns(rows, last))


def survey_leaf(table: WindowTable, hankel: HankelSpec, branch: Branch) -> tuple[int, int, Pivots]:
    """Return (row count, non-zero count, candidate pivots) of one part of the Hankel matrix.

    The part is the key range `branch`, whose counted substrings are in `table`. The candidates are
    (row, column) pairs of strings, as from `find_witnesses`. For the substring statistic with no
    separate limit on prefixes and suffixes, and substrings short enough for exact integer codes,
    all three are read off the sorted table, with no trie.
    """
    is_whole = hankel.statistic == "substring" and hankel.side >= hankel.max_length
    if not (is_whole and table.work and table.longest <= exact_length(table.symbols)):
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
    room = 2, int(nodes.sum()) + last + 2
    codes, sizes = np.empty(room, np.uint64), np.empty(room, np.int32)
    windows = table.keys, table.tails, table.ends, shared, lengths, packing.bits
    powers = powers_of(code_base(table.symbols), table.longest + 1)
    count = _single_paths(*windows, powers, first, last, codes, sizes)
    sides = zip(codes[:, :count], sizes[:, :count], strict=True)
    pivots = Pivots(*(Strings(table.symbols, *side, NO_STARTS, NO_TEXT) for side in sides))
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
    """Return the candidate Hankel pivots in one hash bucket that are provably linearly independent.

    `parts` hold the candidates, (row, column) pairs of strings, from different key ranges. One is
    kept for each column, provided that every prefix of that column has a candidate too. If `hankel`
    counts only strings that end a sequence, a candidate's row has a single entry, so that condition
    is dropped. `bucket` counts from 1, and bucket 0's pivots are returned with bucket 1's.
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
    tails: Array,
    ends: Array,
    shared: Array,
    lengths: Array,
    bits: int,
    powers: Array,
    first: int,
    last: int,
    codes: Array,
    sizes: Array,
) -> int:
    """Write candidate pivots of the Hankel matrix to `codes` and `sizes`; return how many.

    The input is the sorted counted substrings, packed at `bits` a symbol in `keys`, `tails` and
    `ends`, with their `lengths` and the prefix length `shared` with the one before. A pivot's row
    is a prefix of just one substring that no other extends, and its column is the rest of it. Index
    0 of the outputs gets the rows' lengths and integer codes, whose place values are `powers`, and
    index 1 the columns'.

    Prefixes of up to `first` symbols of the first substring, and `last` of the last, are skipped,
    since other key ranges share them. So are most rows whose column was already written.
    """
    width = 63 // bits
    recent, prefixes = zeros(_RECENT, np.uint64), zeros(len(powers), np.uint64)
    count, before = np.uint64(0), first
    for i in range(len(keys)):
        length = lengths[i]
        for offset in range(shared[i], length):
            if offset < width:
                symbol = keys[i] >> (width - 1 - offset) * bits & (1 << bits) - 1
            else:
                symbol = tails[ends[i] + offset - width]
            above = prefixes[np.uint64(offset)]
            prefixes[np.uint64(offset + 1)] = above * powers[1] + np.uint64(symbol)
        after = shared[i + 1] if i + 1 < len(keys) else last
        if after == length and i + 1 < len(keys):
            continue
        for depth in range(max(before, after) + 1, length + 1):
            row = prefixes[np.uint64(depth)]
            column = prefixes[np.uint32(length)] - row * powers[np.uint64(length - depth)]
            slot = np.uint64(home_slot(column, _RECENT))
            codes[0, count], codes[1, count] = row, column
            sizes[0, count], sizes[1, count] = depth, length - depth
            count += np.uint64(recent[slot] != column + np.uint64(1))
            recent[slot] = column + np.uint64(1)
        before = after
    return np.int64(count)  # type: ignore[return-value]
