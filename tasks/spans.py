"""The tasks below the root of ROW-SPAN's tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.errors import option
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.selection import sweep
from hankelspan.hankel.selection.row_span import Reduction, Span, join_spans, reduce_span, span_leaf
from hankelspan.hankel.selection.sweep import Claims, Verdicts
from hankelspan.hankel.selection.witnesses import Pivots
from hankelspan.limits import require_memory
from hankelspan.tasks.tables import load_trie
from hankelspan.tasks.witnesses import settled_side
from hankelspan.tasks.work import Work

BYTES_PER_ENTRY = 50


@dataclass(frozen=True)
class Node:
    """A node's span, with its claims if it is to be swept. `pivots` are its last sweep's."""

    span: Span
    claims: Claims | None = None
    pivots: Pivots | None = None

    @classmethod
    def of(cls, span: Span, branch: Branch, buckets: int, pivots: Pivots | None = None) -> Node:
        if not buckets:
            return cls(span, None, pivots)
        return cls(*sweep.claim(span, branch.shared_rows(span.block.rows.symbols), buckets), pivots)


def reduce_leaf(
    work: Work, table: str, hankel: HankelSpec, branch: Branch, how: Reduction,
    forward: list[str], backward: list[str],
) -> Node:  # fmt: skip
    """Without the columns and rows that the two passes have settled, if there are any."""
    trie = load_trie(work, table, hankel, branch)
    rows, peeled = trie.rows, None
    if forward:
        rows = rows[~settled_side(work, backward, "rows").holds(trie.nodes)[rows]]
        peeled = settled_side(work, forward, "columns")
    block = HankelBlock.count(trie, rows, peeled)
    return Node(span_leaf(block, branch.shared_rows(trie.symbols), how, work.memory))


def merge_spans(
    work: Work, children: list[str], branch: Branch, how: Reduction, buckets: int
) -> Node:
    span = load_joined(work, children)
    shared = branch.shared_rows(span.block.rows.symbols)
    return Node.of(reduce_span(span, shared, how, work.memory), branch, buckets)


def sweep_bucket(work: Work, nodes: list[str], bucket: int) -> Verdicts:
    peeked = (work.peek(Node, name) for name in nodes)
    return sweep.judge([n.claims.bucket(n.span, bucket) for n in peeked if n.claims])


def shrink_span(
    work: Work, node: str, number: int, verdicts: list[str], branch: Branch, buckets: int
) -> Node:
    own = work.load(Node, node)
    assert own.claims is not None
    heard = np.concatenate([work.peek(Verdicts, name).of_span(number) for name in verdicts])
    shared = branch.shared_rows(own.span.block.rows.symbols)
    span, pivots = sweep.shrink(own.span, own.claims, heard, shared)
    return Node.of(span, branch, buckets, pivots)


def keep_swept(work: Work, nodes: list[str]) -> Pivots:
    found = (work.peek(Node, name).pivots for name in nodes)
    return Pivots.concatenate([pivots[:] for pivots in found if pivots is not None])


def load_joined(work: Work, children: list[str]) -> Span:
    spans, entries = [], 0
    for name in children:
        spans.append(work.load(Node, name).span)
        entries += spans[-1].block.matrix.nnz + len(spans[-1].block.rows)
        needed = BYTES_PER_ENTRY * entries
        require_memory(needed, work.memory, "Merging the leaves", f"Lower {option('max_length')}")
    return join_spans(spans)
