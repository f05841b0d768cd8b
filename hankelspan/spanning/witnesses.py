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

from hankelspan.compiled import indices
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.statistic import Hankel
from hankelspan.counting.strings import Strings, StringSet
from hankelspan.counting.trie import Trie


@dataclass(frozen=True)
class Pivots:
    """Entries of a Hankel matrix, as pairs `rows[i]`, `columns[i]`."""

    rows: Strings
    columns: Strings

    def __getitem__(self, which: np.ndarray | slice) -> Pivots:
        return Pivots(self.rows[which], self.columns[which])

    @classmethod
    def concatenate(cls, parts: Sequence[Pivots]) -> Pivots:
        rows = Strings.concatenate([part.rows for part in parts])
        return cls(rows, Strings.concatenate([part.columns for part in parts]))


def find_witnesses(trie: Trie) -> Pivots:
    """The first witness of each column that has one among the branch's own rows."""
    shared = trie.among(trie.branch.shared_rows(trie.corpus))
    rows, last = trie.chains(trie.rows[~shared[trie.rows]])
    columns = StringSet(trie.corpus, trie.columns(rows, last))
    return Pivots(trie.nodes[rows[columns.first]], columns.members)


def merge_witnesses(corpus: Corpus, parts: Sequence[Pivots]) -> Pivots:
    joined = Pivots.concatenate(parts)
    return joined[StringSet(corpus, joined.columns).first]


def settle(
    corpus: Corpus, hankel: Hankel, forward: Pivots, backward: Pivots
) -> tuple[Pivots, Pivots]:
    """Pivots alone in their row, and pivots alone in their column, both as entries of H.

    rank(H) is their number plus the rank of H without the first's columns and the second's rows.
    """
    by_row = _peelable(corpus, hankel, forward, backward=False)
    forced = _peelable(corpus, hankel, backward, backward=True)
    # A column that is already peeled can only force a row that has nothing left.
    forced = forced[~StringSet(corpus, by_row.columns).holds(forced.rows)]
    return by_row, Pivots(forced.columns, forced.rows)


def _peelable(corpus: Corpus, hankel: Hankel, witnesses: Pivots, backward: bool) -> Pivots:
    """The witnesses for which every earlier column on the path has a witness too."""
    if hankel.anchors(backward)[1]:
        return witnesses
    columns = witnesses.columns
    shorter = Strings.at(corpus, columns.start + backward, np.maximum(columns.length - 1, 0))
    parent = StringSet(corpus, columns).find(shorter)
    peeled = parent >= 0
    for _ in range(int(columns.length.max(initial=0)).bit_length()):
        peeled &= peeled[parent]
        parent = parent[parent]
    return witnesses[indices(peeled)]
