"""Sweeps: peel the rows of many spans as one matrix, without moving any row between tasks.

In a round, each span *claims* its columns, hashed into buckets. One task per bucket *judges* the
claims, and each span then *shrinks* by the verdicts. This leaves the root far fewer rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet, buckets_of, by_bucket
from hankelspan.hankel.selection.row_span import Span
from hankelspan.hankel.selection.witnesses import Pivots
from hankelspan.linalg.peel import lone_in_column
from hankelspan.linalg.selection import complement_indices, without_empty_columns

# The verdicts on a span's column. They are stored, and their order is used.
SHARED = 0  # other spans have it too
PRIVATE = 1  # no other span has it
PEELED = 2  # it is the only entry of a row in another span
PEELED_HERE = 3  # it is the only entry of a row in this span, which becomes a pivot


@dataclass(frozen=True)
class Claims:
    """What a span reports about its columns, which are sorted by bucket.

    Bucket b has the columns `edges[b]:edges[b + 1]`. For each column, `lone` is a complete row that
    has no other entry, or -1.
    """

    lone: Array
    edges: list[int]

    def bucket(self, span: Span, number: int) -> tuple[Strings, Array]:
        """Return the column strings of `span` in hash bucket `number`, and a row for each.

        That is the index of a row whose only entry is in the column, or -1 if there is none.
        """
        columns = slice(self.edges[number], self.edges[number + 1])
        return span.block.columns[columns], self.lone[columns]


def claim(span: Span, shared: Strings, buckets: int) -> tuple[Span, Claims]:
    """Sort the columns of `span`'s Hankel block by hash bucket, and find its single-entry rows.

    Returns the reordered span, and `Claims` with the buckets' bounds and each column's single-entry
    row, if any, so that such rows can be eliminated across tasks. The `shared` rows are skipped,
    since this span has only part of them.
    """
    block, matrix = span.block, span.block.matrix
    order, edges = by_bucket(buckets_of(block.columns.code, buckets), buckets)
    new_index = np.empty(len(order), np.int32)
    lone = np.full(len(order), -1, np.int32)
    new_index[order] = np.arange(len(order), dtype=np.int32)
    matrix = csr_array((matrix.data, new_index[matrix.indices], matrix.indptr), matrix.shape)
    rows = indices((np.diff(matrix.indptr) == 1) & ~StringSet(shared).holds(block.rows))[::-1]
    lone[matrix.indices[matrix.indptr[rows]]] = rows
    reordered = HankelBlock(block.rows, block.columns[order], matrix)
    return replace(span, block=reordered), Claims(lone, edges)


@dataclass(frozen=True)
class Verdicts:
    """The verdict on each column claimed in one bucket. Those for span i begin at `edges[i]`."""

    verdicts: Array
    edges: list[int]

    def of_span(self, number: int) -> Array:
        """Return the status codes of the Hankel columns that row block `number` submitted.

        A code says that the column is eliminated, is used by this block alone, or is shared.
        """
        return self.verdicts[self.edges[number] : self.edges[number + 1]]


def judge(claimed: Sequence[tuple[Strings, Array]]) -> Verdicts:
    """Decide which Hankel columns of one hash bucket are eliminated; return a code for each.

    `claimed` has, for each span (block of rows), its column strings and, for each, a row with no
    other entry or -1. A column with such a row is eliminated: it is `PEELED_HERE` for the first
    span that has one, and `PEELED` for the others. Any other column is `PRIVATE` if only one span
    has it, and else `SHARED`.
    """
    columns, lones = zip(*claimed, strict=True)
    numbers = StringSet(Strings.concatenate(columns)).numbers
    lone = indices(np.concatenate(lones) >= 0)
    claimants = np.bincount(numbers)
    winner = np.full(len(claimants), -1, np.int32)
    winner[numbers[lone[::-1]]] = lone[::-1]
    verdicts = np.where(winner >= 0, PEELED, np.where(claimants == 1, PRIVATE, SHARED))
    verdicts = verdicts.astype(np.int8)[numbers]
    verdicts[winner[winner >= 0]] = PEELED_HERE
    return Verdicts(verdicts, np.cumsum([0, *map(len, columns)]).tolist())


def shrink(span: Span, claims: Claims, verdicts: Array, shared: Strings) -> tuple[Span, Pivots]:
    """Eliminate pivots from `span`, a block of Hankel rows; return what is left, and the pivots.

    `verdicts` has a code from `judge` for each column, and those marked as eliminated are deleted.
    The pivots are the single-entry rows in `claims` that were chosen to eliminate their column, and
    the rows that are alone in a column that no other span has. The `shared` rows are split among
    spans, so they give no pivot. Rows and columns that are left without entries are dropped too.
    """
    block = span.block
    won = indices(verdicts == PEELED_HERE)
    private = verdicts == PRIVATE
    private[block.matrix[indices(StringSet(shared).holds(block.rows))].indices] = False
    rows, columns = lone_in_column(block.matrix, private)
    rows, columns = np.append(claims.lone[won], rows), np.append(won, columns)
    remaining = complement_indices(rows, len(block.rows))
    open_columns = indices(verdicts < PEELED)
    matrix = block.matrix[remaining][:, open_columns]
    filled = indices(np.diff(matrix.indptr))
    matrix, used = without_empty_columns(matrix[filled])
    rest = HankelBlock(block.rows[remaining[filled]], block.columns[open_columns[used]], matrix)
    return replace(span, block=rest), Pivots(block.rows[rows], block.columns[columns])
