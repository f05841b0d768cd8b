"""The tasks below the root of ROW-SPAN's tree."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.errors import option
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.selection import sweep
from hankelspan.hankel.selection.row_span import (
    INNER_CORE,
    Reduction,
    Span,
    join_spans,
    row_span,
    row_span_step,
)
from hankelspan.hankel.selection.sweep import Claims, Verdicts
from hankelspan.hankel.selection.witnesses import Pivots
from hankelspan.limits import require_memory
from hankelspan.tasks.tables import load_trie
from hankelspan.tasks.witnesses import settled_side
from hankelspan.tasks.work import Work

BYTES_PER_ENTRY = 50  # of memory, while spans are joined and reduced


@dataclass(frozen=True)
class SpanNode:
    """The result of a node of the tree: rows that span its branch.

    A sweep eliminates single-entry rows across tasks. If one is to follow, `claims` has the node's
    columns in hash buckets. `pivots` are those that the last sweep removed from it.
    """

    span: Span
    claims: Claims | None = None
    pivots: Pivots | None = None

    @classmethod
    def of(cls, span: Span, branch: Branch, buckets: int, pivots: Pivots | None = None) -> SpanNode:
        """Wrap a block of rows as a task's result. Unless `buckets` is 0, prepare it for a sweep.

        A sweep eliminates single-entry rows across tasks, and needs the columns hashed into that
        many buckets. `pivots` are those that the last sweep removed from the block.
        """
        if not buckets:
            return cls(span, None, pivots)
        return cls(*sweep.claim(span, branch.shared_rows(span.block.rows.symbols), buckets), pivots)


def reduce_leaves(
    work: Work,
    table: str,
    hankel: HankelSpec,
    branches: list[Branch],
    reduction: Reduction,
    forward: list[str],
    backward: list[str],
    buckets: int,
) -> SpanNode:
    """Build the Hankel rows of the key ranges `branches`, and return a subset that spans them.

    Each range (a leaf of the task tree) is reduced alone, and then their union is. `forward` and
    `backward` name the pivots already proved by `settle_bucket`, if any: the columns of the first
    and the rows of the second are left out. Unless `buckets` is 0, the result's columns are hashed
    into that many, for `sweep_bucket`.
    """

    def span_of(branch: Branch) -> Span:
        """Build the Hankel rows of one key range, and return a subset that spans them (ROW-SPAN).

        The rows and columns of the pivots already proved are left out.
        """
        trie = load_trie(work, table, hankel, branch)
        rows, peeled = trie.rows, None
        if forward:
            rows = rows[~settled_side(work, backward, "rows").holds(trie.nodes)[rows]]
            peeled = settled_side(work, forward, "columns")
        block = HankelBlock.count(trie, rows, peeled)
        span = row_span(
            block, branch.shared_rows(trie.symbols), reduction, work.memory, largest_core
        )
        labels = span.block.rows.compacted(), span.block.columns.compacted()
        return replace(span, block=HankelBlock(*labels, span.block.matrix))

    whole = Branch.joined(branches)
    largest_core = INNER_CORE if len(branches) == 1 else 0  # or else it waits for the union
    if len(branches) == 1:
        return SpanNode.of(span_of(whole), whole, buckets)
    return _reduce_node(work, _join(work, map(span_of, branches)), whole, reduction, buckets)


def merge_spans(
    work: Work, children: list[str], branch: Branch, reduction: Reduction, buckets: int
) -> SpanNode:
    """Join the child tasks' Hankel rows, and drop those that are linearly dependent.

    Some may remain, as `_reduce_node` says; `branch` is the children's key range. Unless `buckets`
    is 0, the columns are hashed into that many, for `sweep_bucket`.
    """
    return _reduce_node(work, load_joined(work, children), branch, reduction, buckets)


def _reduce_node(
    work: Work, span: Span, branch: Branch, reduction: Reduction, buckets: int
) -> SpanNode:
    """Drop the linearly dependent rows of a Hankel block, and return the rest as a task's result.

    `reduction` decides whether and how to reduce. Rows that also have entries outside the key range
    `branch` are kept, as are those of a dense submatrix that is too large to eliminate here. Unless
    `buckets` is 0, the columns are hashed into that many, for `sweep_bucket`.
    """
    shared = branch.shared_rows(span.block.rows.symbols)
    return SpanNode.of(row_span_step(span, shared, reduction, work.memory), branch, buckets)


def sweep_bucket(work: Work, nodes: list[str], bucket: int) -> Verdicts:
    """Classify each column of one hash bucket, across the blocks of rows in `nodes`.

    A column is eliminated if some row has no other entry. Otherwise it is private to one block, or
    shared by several. `shrink_span` applies these verdicts.
    """
    peeked = (work.load_lazily(SpanNode, name) for name in nodes)
    return sweep.judge([n.claims.bucket(n.span, bucket) for n in peeked if n.claims])


def shrink_span(
    work: Work, node: str, number: int, verdicts: list[str], branch: Branch, buckets: int
) -> SpanNode:
    """Return the Hankel block in checkpoint `node`, less the rows and columns a sweep eliminated.

    A sweep eliminates single-entry rows across all blocks, of which this is number `number`.
    `verdicts` name its results, from `sweep_bucket`, and `branch` is the block's key range. The
    result also holds the pivots removed. Unless `buckets` is 0, its columns are hashed into that
    many, for the next sweep.
    """
    loaded = work.load(SpanNode, node)
    assert loaded.claims is not None
    decisions = np.concatenate(
        [work.load_lazily(Verdicts, name).of_span(number) for name in verdicts]
    )
    shared = branch.shared_rows(loaded.span.block.rows.symbols)
    span, pivots = sweep.shrink(loaded.span, loaded.claims, decisions, shared)
    return SpanNode.of(span, branch, buckets, pivots)


def collect_swept_pivots(work: Work, nodes: list[str]) -> Pivots:
    """Return the pivots (row and column pairs) that `shrink_span` eliminated in `nodes`, joined.

    As this task's own checkpoint, they survive when `clean` deletes the nodes.
    """
    swept = (work.load_lazily(SpanNode, name).pivots for name in nodes)
    return Pivots.concatenate([pivots[:] for pivots in swept if pivots is not None])


def load_joined(work: Work, children: list[str]) -> Span:
    """Load the Hankel rows that the child tasks kept, stacked as one block."""
    return _join(work, (work.load(SpanNode, name).span for name in children))


def _join(work: Work, children: Iterable[Span]) -> Span:
    """Stack blocks of Hankel rows as one, raising as soon as they exceed the task's memory."""
    spans = []
    entries = 0
    for span in children:
        spans.append(span)
        entries += span.block.matrix.nnz + len(span.block.rows)
        needed = BYTES_PER_ENTRY * entries
        require_memory(needed, work.memory, "Merging the leaves", f"Lower {option('max_length')}")
    return join_spans(spans)
