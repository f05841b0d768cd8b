"""Pivots that are proved inside the leaves, so that their rows and columns are never shipped.

A row whose entries lie on one path, ending at column s, is a *witness* for s. Once the columns
before s on that path are peeled, the row has a single entry, and s is peeled too. The same on the
reversed corpus forces rows into the basis: among them the short prefixes, which hold most of the
matrix's entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet, buckets_of, by_bucket
from hankelspan.hankel.counting.trie import Trie

_HEAD = 2  # symbols that choose a column's bucket


@dataclass(frozen=True)
class Pivots:
    """Entries of a Hankel matrix, as pairs `rows[i]`, `columns[i]`."""

    rows: Strings
    columns: Strings

    def __getitem__(self, which: Array | slice) -> Pivots:
        return Pivots(self.rows[which], self.columns[which])

    @classmethod
    def concatenate(cls, parts: Sequence[Pivots]) -> Pivots:
        rows = Strings.concatenate([part.rows for part in parts])
        return cls(rows, Strings.concatenate([part.columns for part in parts]))

    def mirrored(self) -> Pivots:
        """The same entries in the matrix of the reversed corpus."""
        return Pivots(self.columns.reversed(), self.rows.reversed())


@dataclass(frozen=True)
class Witnesses:
    """A witness for each of some columns, in buckets that can be settled apart.

    A column's path shares its first two symbols, and so its bucket, but for the columns that are
    shorter than that. Those are in bucket 0. Bucket b is `pivots[edges[b] : edges[b + 1]]`.
    """

    pivots: Pivots
    edges: list[int]

    @classmethod
    def of(cls, pivots: Pivots, buckets: int) -> Witnesses:
        """The first witness of each column, in bucket 0 and `buckets` more."""
        pivots = first_for_each_column(pivots)
        headed = indices(pivots.columns.length >= _HEAD)
        bucket = np.zeros(len(pivots.rows), np.int16)
        bucket[headed] = 1 + buckets_of(pivots.columns[headed].heads(_HEAD), buckets)
        order, edges = by_bucket(bucket, buckets + 1)
        return cls(pivots[order], edges)

    def bucket(self, number: int) -> Pivots:
        return self.pivots[self.edges[number] : self.edges[number + 1]]


def find_witnesses(trie: Trie) -> Pivots:
    """Among the branch's own rows. A column may have several."""
    rows, last = trie.chains(trie.whole_rows())
    return Pivots(trie.nodes[rows], trie.columns(rows, last))


def first_for_each_column(pivots: Pivots) -> Pivots:
    return pivots[StringSet(pivots.columns).first]


def settle(hankel: HankelSpec, parts: Sequence[Witnesses], bucket: int) -> Pivots:
    """The witnesses in a bucket, from 1 on, whose every earlier column has a witness too.

    Those of bucket 0 are given with bucket 1's.
    """
    witnesses = Pivots.concatenate([part.bucket(b) for b in (0, bucket) for part in parts])
    columns = StringSet(witnesses.columns)
    peeled = np.ones(len(columns.first), bool)
    if not hankel.at_end:
        parent = columns.find(columns.members.shortened())  # ε is its own
        peeled = parent >= 0
        for _ in range(int(columns.members.length.max(initial=0)).bit_length()):
            peeled &= peeled[parent]
            parent = parent[parent]
    return witnesses[columns.first[peeled & ((columns.members.length >= _HEAD) | (bucket == 1))]]
