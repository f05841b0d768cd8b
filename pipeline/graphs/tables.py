"""The graph that tallies shards, and merges their tables into the leaves of the prefix tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.tally import pieces_for
from hankelspan.hankel.selection.plan import Extent
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.storage.codec import restore
from hankelspan.tasks import tables as tasks
from hankelspan.tasks.tables import Counting, LeafPlan

WAYS = 32  # sorted runs that one task merges; more are merged in several levels


@dataclass(frozen=True)
class Tables:
    """The counted windows of one pass, forward or backward, over a corpus.

    `leaves` holds, for each leaf of the prefix tree, the task of its table and its branch of keys.
    """

    how: Counting
    leaves: list[tuple[Task, Branch]]
    extent: Extent


class RunPart(NamedTuple):
    """The task of a table that holds the windows in `branch`.

    `numbering` says whose symbol numbers its keys use: a shard's, by its index, or a catalogue's,
    by its name.
    """

    task: Task
    branch: Branch
    numbering: int | str


SortedRun = list[RunPart]
"""A sorted run, as in a merge sort: parts whose branches are consecutive and cover all keys."""


def count_windows(run: Run, wanted: Sequence[tuple[StoredCorpus, Counting]]) -> list[Tables]:
    """Count the windows of each (corpus, counting) pair, and return their tables in order.

    All pairs go through each level of merging together, so that the workers stay busy.
    """
    merged = _sum_tables(run, wanted)
    plans = run.compute(
        *(Task("plan", tasks.plan_leaves, [part.task for part in parts]) for parts in merged)
    )
    return [
        _cut_into_leaves(counting, parts, restore(LeafPlan, plan, {}))
        for (_, counting), parts, plan in zip(wanted, merged, plans, strict=True)
    ]


def _sum_tables(run: Run, wanted: Sequence[tuple[StoredCorpus, Counting]]) -> list[SortedRun]:
    """Tally each corpus's shards and merge the tallies, `WAYS` at a time, into one sorted run.

    A corpus that was added to starts from the sum of its first shards, which the store has.
    """
    runs = []
    for corpus, counting in wanted:
        if corpus.first and not counting.attempt:
            (first,) = _sum_tables(run, [(corpus.first, counting)])
            runs.append([first, *tally_tasks(corpus, counting, len(corpus.first.catalogue.shards))])
        else:
            runs.append(tally_tasks(corpus, counting))
    while crowded := [i for i, sorted_runs in enumerate(runs) if len(sorted_runs) > WAYS]:
        groups = [(i, group) for i in crowded for group in even_groups(runs[i], WAYS)]
        sums = _merge_groups(run, [(*wanted[i], group) for i, group in groups], final=False)
        for i in crowded:
            runs[i] = [
                sorted_runs for (j, _), sorted_runs in zip(groups, sums, strict=True) if j == i
            ]
    return _merge_groups(
        run,
        [(*each, sorted_runs) for each, sorted_runs in zip(wanted, runs, strict=True)],
        final=True,
    )


def survey(run: Run, corpus: StoredCorpus, hankel: HankelSpec) -> tuple[Extent, float]:
    """Estimate the largest shard's matrix; return its extent, and corpus size / shard size."""
    shard = max(corpus.catalogue.shards, key=lambda shard: shard.size)
    (facts,) = run.compute(Task("survey", tasks.survey_shard, shard.name, hankel))
    return restore(Extent, facts, {}), corpus.catalogue.size / shard.size


def both_ways(corpus: StoredCorpus, counting: Counting) -> list[tuple[StoredCorpus, Counting]]:
    """Return the requests to count a corpus forwards and backwards, for `count_windows`."""
    return [(corpus, counting), (corpus, replace(counting, backward=True))]


def tally_tasks(corpus: StoredCorpus, counting: Counting, first: int = 0) -> list[SortedRun]:
    """Return the tasks that count the windows of each shard from `first` on, as sorted runs."""
    runs = []
    marks = counting.marks
    for number, shard in enumerate(corpus.catalogue.shards[first:], first):
        pieces = pieces_for(
            counting.directed, shard.alphabet + marks, shard.size, shard.longest + marks
        )
        tallies = (
            Task("tally", tasks.tally_shard, shard.name, counting, i, pieces) for i in range(pieces)
        )
        runs += [[RunPart(task, Branch(), number)] for task in tallies]
    return runs


def _merge_groups(
    run: Run, groups: list[tuple[StoredCorpus, Counting, list[SortedRun]]], final: bool
) -> list[SortedRun]:
    """Merge each group of sorted runs into one, cut into ranges of about equal work.

    With `final`, each range also plans its leaves.
    """
    cuts = (
        Task(
            "cut",
            tasks.cut_tables,
            corpus.name,
            counting,
            *_tasks_and_numberings(list(chain(*runs))),
        )
        for corpus, counting, runs in groups
    )
    all_cuts = run.compute(*cuts)
    return [
        [_combine_branch(*group, branch, final) for branch in Branch().cut(facts["bounds"])]
        for group, facts in zip(groups, all_cuts, strict=True)
    ]


def _combine_branch(
    corpus: StoredCorpus, counting: Counting, runs: list[SortedRun], branch: Branch, final: bool
) -> RunPart:
    """Return the part that sums the windows of `branch` over all of `runs`.

    Only parts that overlap the branch are read, and any whose keys are not comparable with the
    branch's bounds.
    """
    parts = [
        part
        for part in chain(*runs)
        if not _has_same_keys(corpus, part)
        or (part.branch.low < branch.high and branch.low < part.branch.high)
    ]
    arguments = corpus.name, counting, *_tasks_and_numberings(parts), branch, final
    return RunPart(Task("combine", tasks.combine_tables, *arguments), branch, corpus.name)


def _has_same_keys(corpus: StoredCorpus, part: RunPart) -> bool:
    """Return whether a part's bounds hold for `corpus`; they do not once symbols were added."""
    first = corpus.first
    if first and part.numbering == first.name:
        return len(first.catalogue.alphabet) == len(corpus.catalogue.alphabet)
    return True


def _tasks_and_numberings(parts: list[RunPart]) -> tuple[list[Task], list[int | str]]:
    """Return the parts' tasks and their numberings, as two lists."""
    return [part.task for part in parts], [part.numbering for part in parts]


def _cut_into_leaves(counting: Counting, parts: SortedRun, plan: LeafPlan) -> Tables:
    """Cut each range of a merged table into leaves, at the bounds that `plan` gives."""
    pairs = zip(parts, plan.bounds, strict=True)
    leaves = [(part.task, leaf) for part, bounds in pairs for leaf in part.branch.cut(bounds)]
    return Tables(counting, leaves, plan.extent)
