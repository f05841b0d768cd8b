"""The divide-and-conquer graph of one matrix: witnesses, leaves, merges, sweeps and the root."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.selection.plan import MOST_BUCKETS, count_buckets
from hankelspan.hankel.selection.row_span import FAN_IN, Reduction
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.pipeline.graphs.tables import Tables
from hankelspan.tasks import selection, spans, witnesses
from hankelspan.tasks.selection import Attempt

Node = tuple[Task, Branch]

SWEPT = 5  # a level of fewer nodes is not swept
_SWEEP_ROUNDS = 2


@dataclass(frozen=True)
class SpanTree:
    """The ROW-SPAN tasks of one Hankel matrix, from the tables of its forward and backward pass.

    `_tops` caches `_below_root` for each direction.
    """

    forward: Tables
    backward: Tables
    how: Reduction
    _tops: dict[bool, tuple[list[Task], list[Task]]] = field(default_factory=dict)

    def root(self, attempt: Attempt, cores: Sequence[Task] = ()) -> Task:
        """Return the final task of basis selection, which reduces the rows left by the whole tree.

        `attempt` chooses the forward or the backward pass, and limits the dense elimination.
        `cores` are the tasks that eliminated the dense submatrices too large for earlier attempts.
        """
        if attempt.backward not in self._tops:
            self._tops[attempt.backward] = self._below_root(attempt.backward)
        children, parts = self._tops[attempt.backward]
        passes = [buckets[0] for buckets in self._settled]
        arguments = children, passes, parts, self.how, attempt, list(cores)
        return Task("basis", selection.reduce_root, *arguments)

    def memory_bytes(self, corpus: StoredCorpus) -> int:
        """Estimate the bytes of the tree's largest task. `corpus` is the one that was counted."""
        symbols = len(corpus.catalogue.alphabet) + self.forward.how.marks
        return self.forward.extent.memory_bytes(self.how, symbols)

    @cached_property
    def _settled(self) -> tuple[list[Task], list[Task]]:
        """The tasks that find pivots from sparsity alone, for the forward and the backward pass.

        See `_settle`. If that shortcut is off, each pass has one task, which only sizes the matrix.
        """
        return _settle(self.forward, self._buckets), _settle(self.backward, self._buckets)

    @property
    def _buckets(self) -> int:
        """How many tasks share the columns, to settle or sweep them; 0 if neither is done."""
        return count_buckets(len(self.forward.leaf_groups)) if self.how.settles_in_leaves else 0

    def _below_root(self, backward: bool) -> tuple[list[Task], list[Task]]:
        """Build the tree of row-reduction tasks below the root, for the forward or `backward` pass.

        Returns the root's children, and the tasks that collect the pivots found below it.
        """
        tables = self.backward if backward else self.forward
        reduction = self.how
        settled = self._settled if reduction.settles_in_leaves else ([], [])
        parts = [
            Task("pivots", witnesses.join_settled, *settled, i) for i in range(len(settled[0]))
        ]
        groups = tables.leaf_groups
        buckets = self._sweep_buckets(len(groups)) if len(groups) < len(tables.leaves) else 0
        nodes = []
        for table, branches in groups:
            arguments = table, tables.how.directed, branches, reduction, *settled, buckets
            nodes.append((Task("leaf", spans.reduce_leaves, *arguments), Branch.joined(branches)))
        while True:
            for rounds_left in reversed(range(_SWEEP_ROUNDS if buckets else 0)):
                nodes = _sweep(nodes, buckets, buckets if rounds_left else 0)
                for swept in even_groups([task for task, _ in nodes], FAN_IN):
                    parts.append(Task("pivots", spans.collect_swept_pivots, swept))
            if len(nodes) <= FAN_IN:
                return [task for task, _ in nodes], parts
            siblings = even_groups(nodes, FAN_IN)
            buckets = self._sweep_buckets(len(siblings))
            nodes = [_merge(group, reduction, buckets) for group in siblings]

    def _sweep_buckets(self, nodes: int) -> int:
        """Return how many tasks to divide the columns among, to `_sweep` this many tree nodes.

        A sweep removes the pivots that need no arithmetic. A result of 0 means that it is skipped.
        """
        return self._buckets if SWEPT <= nodes <= 2 * MOST_BUCKETS else 0


def _settle(tables: Tables, buckets: int) -> list[Task]:
    """Return the tasks that count a Hankel matrix's rows and non-zeros, and find easy pivots.

    These pivots need no arithmetic. If a row's non-zeros lie on one path of the trie, the last of
    them is a pivot once the columns of the others are eliminated. Each task takes one of `buckets`
    groups of columns; with 0, there is one task, which only counts.
    """
    hankel, backward = tables.how.directed, tables.how.backward
    counts = [
        Task("count", witnesses.count_leaves, table, hankel, branches, buckets)
        for table, branches in tables.leaf_groups
    ]
    while len(counts) > 4 * FAN_IN:
        counts = [Task("unite", witnesses.unite_counts, g) for g in even_groups(counts, FAN_IN)]
    return [
        Task("settle", witnesses.settle_bucket, counts, hankel, bucket, backward)
        for bucket in range(1, max(buckets, 1) + 1)
    ]


def _merge(group: list[Node], reduction: Reduction, buckets: int) -> Node:
    """Return a parent node for `group`, whose task joins their rows and drops dependent ones.

    Unless `buckets` is 0, the task also prepares for a `_sweep` (a search for pivots by sparsity
    alone) with that many groups of columns.
    """
    branch = Branch.joined([branch for _, branch in group])
    children = [task for task, _ in group]
    return Task("merge", spans.merge_spans, children, branch, reduction, buckets), branch


def _sweep(nodes: list[Node], buckets: int, next_buckets: int) -> list[Node]:
    """Return `nodes`, each with a new task that removes the pivots found from sparsity alone.

    The pivots are peeled across all `nodes` as if they were one matrix, with the columns divided
    among `buckets` tasks. `next_buckets` is that number for the next sweep, or 0 if this is the
    last.
    """
    tasks = [task for task, _ in nodes]
    verdicts = [Task("sweep", spans.sweep_bucket, tasks, bucket) for bucket in range(buckets)]
    return [
        (Task("shrink", spans.shrink_span, task, number, verdicts, branch, next_buckets), branch)
        for number, (task, branch) in enumerate(nodes)
    ]
