"""Sub-blocks of the Hankel matrix, with the strings that label their rows and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import Sieve, StringSet
from hankelspan.hankel.counting.trie import Trie
from hankelspan.linalg.selection import without_empty_columns


@dataclass(frozen=True)
class HankelBlock:
    """A sparse block of H, where `matrix[i, j]` is f(`rows[i]` · `columns[j]`), as int64."""

    rows: Strings
    columns: Strings
    matrix: csr_array

    @classmethod
    def count(cls, trie: Trie, rows: Array, without: Sieve | None = None) -> HankelBlock:
        """Build the sparse Hankel block whose rows are the prefixes at the trie's nodes `rows`.

        The suffixes in `without` get no column, and rows that have no entry are dropped.
        """
        owners, nodes = trie.entries(rows, without)
        distinct = StringSet(trie.columns(owners, nodes))
        firsts = indices(np.diff(owners, prepend=np.int32(-1)))
        indptr = np.append(firsts, np.int32(len(owners)))
        shape = len(firsts), len(distinct.members)
        matrix = csr_array((trie.value[nodes], distinct.numbers, indptr), shape)
        return cls(trie.nodes[owners[firsts]], distinct.members, matrix)

    @classmethod
    def join(cls, blocks: Sequence[HankelBlock]) -> HankelBlock:
        """Stack blocks over the union of their columns. A row that is in several is summed."""
        rows = StringSet(Strings.concatenate([block.rows for block in blocks]))
        columns = StringSet(Strings.concatenate([block.columns for block in blocks]))
        offsets = np.cumsum([0, *(len(block.columns) for block in blocks)])
        column_indices = [
            columns.numbers[offset:][block.matrix.indices]
            for offset, block in zip(offsets, blocks, strict=False)
        ]
        counts = np.concatenate([np.diff(block.matrix.indptr) for block in blocks])
        matrix = csr_array(
            (
                np.concatenate([block.matrix.data for block in blocks]),
                np.concatenate(column_indices),
                np.cumsum(np.append(0, counts), dtype=np.int32),
            ),
            (len(counts), len(columns.members)),
        )
        if len(rows.members) < len(counts):
            parts = rows.numbers, np.arange(len(counts), dtype=np.int32)
            matrix = csr_array((np.ones(len(counts), np.int64), parts)) @ matrix
        return cls(rows.members, columns.members, matrix)

    def take(self, rows: Array) -> HankelBlock:
        """Return the block of some rows, without the columns that become empty."""
        matrix, columns = without_empty_columns(self.matrix[rows])
        return HankelBlock(self.rows[rows], self.columns[columns], matrix)

    def labels_only(self) -> HankelBlock:
        """Return a block with the same row labels, and no columns or entries."""
        return HankelBlock(
            self.rows, self.columns[:0], csr_array((len(self.rows), 0), dtype=np.int64)
        )
