"""The divide-and-conquer graph of one matrix: witnesses, leaves, merges, sweeps and the root."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.selection.row_span import FAN_IN, Reduction
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.graphs.tables import Tables
from hankelspan.tasks import selection, spans, witnesses
from hankelspan.tasks.selection import Attempt

Node = tuple[Task, Branch]

SWEPT = 4  # nodes from which a level is swept
_ROUNDS = 2
_MOST_BUCKETS = 64


@dataclass(frozen=True)
class Tree:
    forward: Tables
    backward: Tables
    how: Reduction
    _tops: dict[bool, tuple[list[Task], list[Task]]] = field(default_factory=dict)

    def root(self, attempt: Attempt, cores: Sequence[Task] = ()) -> Task:
        if attempt.backward not in self._tops:
            self._tops[attempt.backward] = self._below_root(attempt.backward)
        children, parts = self._tops[attempt.backward]
        passes = [buckets[0] for buckets in self._settled]
        arguments = children, passes, parts, self.how, attempt, list(cores)
        return Task("basis", selection.reduce_root, *arguments)

    @cached_property
    def _settled(self) -> tuple[list[Task], list[Task]]:
        """Each pass's buckets. Without witnesses there is one, for the size alone."""
        buckets = min(math.ceil(len(self.forward.leaves) / FAN_IN), _MOST_BUCKETS)
        buckets *= self.how.settles_in_leaves
        return _settle(self.forward, buckets), _settle(self.backward, buckets)

    def _below_root(self, backward: bool) -> tuple[list[Task], list[Task]]:
        """The root's children, and the pivots that are won below it."""
        tables, how = self.backward if backward else self.forward, self.how
        settled = self._settled if how.settles_in_leaves else ([], [])
        parts = [
            Task("pivots", witnesses.join_settled, *settled, i) for i in range(len(settled[0]))
        ]
        nodes = [
            (
                Task("leaf", spans.reduce_leaf, table, tables.how.directed, branch, how, *settled),
                branch,
            )
            for table, branch in tables.leaves
        ]
        while len(nodes) > FAN_IN:
            groups = even_groups(nodes, FAN_IN)
            swept = how.settles_in_leaves and SWEPT <= len(groups) <= 2 * _MOST_BUCKETS
            buckets = min(len(groups), _MOST_BUCKETS) * swept
            nodes = [_merge(group, how, buckets) for group in groups]
            for left in reversed(range(_ROUNDS * swept)):
                nodes = _sweep(nodes, buckets, buckets * bool(left))
                for group in even_groups([task for task, _ in nodes], FAN_IN):
                    parts.append(Task("pivots", spans.keep_swept, group))
        return [task for task, _ in nodes], parts


def _settle(tables: Tables, buckets: int) -> list[Task]:
    hankel, backward = tables.how.directed, tables.how.backward
    counts = [
        Task("count", witnesses.count_leaf, table, hankel, branch, buckets)
        for table, branch in tables.leaves
    ]
    while len(counts) > 4 * FAN_IN:
        counts = [Task("unite", witnesses.unite_counts, g) for g in even_groups(counts, FAN_IN)]
    return [
        Task("settle", witnesses.settle_bucket, counts, hankel, bucket, backward)
        for bucket in range(1, max(buckets, 1) + 1)
    ]


def _merge(group: list[Node], how: Reduction, buckets: int) -> Node:
    branch = Branch(group[0][1].low, group[-1][1].high)
    return Task(
        "merge", spans.merge_spans, [task for task, _ in group], branch, how, buckets
    ), branch


def _sweep(nodes: list[Node], buckets: int, next_buckets: int) -> list[Node]:
    tasks = [task for task, _ in nodes]
    verdicts = [Task("sweep", spans.sweep_bucket, tasks, bucket) for bucket in range(buckets)]
    return [
        (Task("shrink", spans.shrink_span, task, number, verdicts, branch, next_buckets), branch)
        for number, (task, branch) in enumerate(nodes)
    ]
