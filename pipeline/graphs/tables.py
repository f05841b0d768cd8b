"""The graph that tallies shards, and merges their tables into the leaves of the prefix tree."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.tally import is_packed, pieces_for
from hankelspan.hankel.selection.plan import Extent, grain, leaves_per_task
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.storage.codec import restore
from hankelspan.tasks import tables as tasks
from hankelspan.tasks.tables import Counting, LeafPlan, Numbering, ShardPiece

MOST_WAYS = 160  # sorted runs that are merged at once; with more, each read wastes most of a chunk
WAYS = 64  # sorted runs in each group, if there are more than that
LARGE = 12_000_000  # symbols
_MOST_SHARDS = 16  # that one task tallies


@dataclass(frozen=True)
class Tables:
    """The counted windows of one pass, forward or backward, over a corpus.

    `leaves` holds, for each leaf of the prefix tree, the task of its table and its branch of keys.
    """

    how: Counting
    leaves: list[tuple[Task, Branch]]
    extent: Extent

    @cached_property
    def leaf_groups(self) -> list[tuple[Task, list[Branch]]]:
        """The prefix tree's leaves, in batches that one task each will process.

        A batch is (the task that makes its count table, the key range of each of its leaves).
        """
        size = leaves_per_task(len(self.leaves))
        return [
            (table, group)
            for table, leaves in groupby(self.leaves, lambda leaf: leaf[0])
            for group in even_groups([branch for _, branch in leaves], size)
        ]


class RunPart(NamedTuple):
    """The task of a table that holds the windows in `branch`, with the symbols of `numbering`."""

    task: Task
    branch: Branch
    numbering: Numbering


SortedRun = list[RunPart]
"""A sorted run, as in a merge sort: parts whose branches are consecutive and cover all keys."""


class _Sum(NamedTuple):
    """A table to be summed: of a corpus's windows, or with `starts` of its sequences' first
    ones."""

    corpus: StoredCorpus
    counting: Counting
    starts: bool = False


def count_windows(run: Run, wanted: Sequence[tuple[StoredCorpus, Counting]]) -> list[Tables]:
    """Count the substring windows of each (corpus, settings) pair; return a `Tables` for each.

    All pairs go through each level of merging together, so that the workers stay busy. A large
    corpus's backward table is derived from its forward one, where windows fit in a key.
    """
    sums = [_Sum(*pair) for pair in wanted]
    derived = [each for each in sums if _is_derived(each)]
    tallied = [each for each in sums if not _is_derived(each)]
    tallied += [_forward_of(each, starts) for each in derived for starts in (False, True)]
    runs = _sum_tallies(run, tallied)
    sources = runs[len(sums) - len(derived) :]
    reversals = [
        _reversal_tasks(each, whole) + _reversal_tasks(each, starts, starts=True)
        for each, whole, starts in zip(derived, sources[::2], sources[1::2], strict=True)
    ]
    ordered = {False: iter(runs), True: iter(_merge_runs(run, derived, reversals))}
    merged = [next(ordered[_is_derived(each)]) for each in sums]
    plans = run.compute(
        *(Task("plan", tasks.plan_leaves, [part.task for part in parts]) for parts in merged)
    )
    return [
        _cut_into_leaves(each.counting, parts, restore(LeafPlan, plan, {}))
        for each, parts, plan in zip(sums, merged, plans, strict=True)
    ]


def survey(run: Run, corpus: StoredCorpus, hankel: HankelSpec) -> tuple[Extent, float]:
    """Estimate the size of the largest shard's Hankel matrix, without building it.

    Returns an `Extent` (distinct strings, non-zeros and table bytes), and the ratio of the corpus's
    size to the shard's.
    """
    shard = max(corpus.catalogue.shards, key=lambda shard: shard.size)
    (facts,) = run.compute(Task("survey", tasks.survey_shard, shard.name, hankel))
    return restore(Extent, facts, {}), corpus.catalogue.size / shard.size


def both_ways(corpus: StoredCorpus, counting: Counting) -> list[tuple[StoredCorpus, Counting]]:
    """Return the requests to count a corpus forwards and backwards, for `count_windows`."""
    return [(corpus, counting), (corpus, replace(counting, backward=True))]


def is_large(corpus: StoredCorpus) -> bool:
    """Whether a corpus has more than `LARGE` symbols.

    It then pays to derive the reversed counts from the forward ones, and to delete spent
    checkpoints.
    """
    return corpus.catalogue.size > LARGE


def derives_backward(corpus: StoredCorpus, counting: Counting) -> bool:
    """Whether to get the reversed corpus's counts from the forward ones, without recounting.

    That is done for a large corpus whose windows each fit in one integer key, but not for `verify`,
    which counts both from the text.
    """
    packed = is_packed(counting.hankel, len(corpus.catalogue.alphabet) + counting.marks)
    return packed and is_large(corpus) and not counting.attempt


def tally_tasks(corpus: StoredCorpus, counting: Counting, first: int = 0) -> list[SortedRun]:
    """Return the tasks that count substring windows in the corpus's shards from index `first` on.

    Each is wrapped as a `SortedRun` (a list of parts of a sorted count table), ready for merging.
    """
    shares = []
    for index, shard in enumerate(corpus.catalogue.shards[first:], first):
        alphabet, longest = shard.alphabet + counting.marks, shard.longest + counting.marks
        pieces = pieces_for(counting.directed, alphabet, shard.size, longest)
        shares += [(index, ShardPiece(shard.name, piece, pieces)) for piece in range(pieces)]
    runs = []
    for group in even_groups(shares, grain(len(shares), _MOST_SHARDS)):
        task = Task("tally", tasks.tally_shards, [share for _, share in group], counting)
        runs.append([RunPart(task, Branch(), [group[0][0], group[-1][0]])])
    return runs


def _is_derived(wanted: _Sum) -> bool:
    """Whether `wanted` is a table of reversed counts that is computed from the forward counts."""
    return wanted.counting.backward and derives_backward(wanted.corpus, wanted.counting)


def _forward_of(backward: _Sum, starts: bool) -> _Sum:
    """Return the request for a forward count table from which the table `backward` is derived.

    It counts all substring windows or, with `starts`, only each sequence's first. Deriving the
    reversed corpus's counts takes both tables.
    """
    return _Sum(backward.corpus, replace(backward.counting, backward=False), starts)


def _reversal_tasks(backward: _Sum, forward: SortedRun, starts: bool = False) -> list[SortedRun]:
    """Return the tasks that reverse each part of the `forward` counts, each as a sorted run.

    `backward` is the table that they will be merged into. `starts` says that `forward` counts only
    each sequence's first window.
    """
    length = backward.counting.hankel.max_length
    reversals = (Task("reverse", tasks.reverse_table, p.task, length, starts) for p in forward)
    return [[RunPart(task, Branch(), backward.corpus.name)] for task in reversals]


def _sum_tallies(run: Run, sums: list[_Sum]) -> list[SortedRun]:
    """Count substring windows by shard, and merge them into one sorted table for each of `sums`.

    Each of `sums` gives a corpus and how to count it. A table is returned as the tasks that make
    its parts. A corpus that was extended with new data reuses the stored counts of its earlier
    shards.
    """
    earlier = {
        index: each._replace(corpus=each.corpus.first)
        for index, each in enumerate(sums)
        if each.corpus.first and not each.counting.attempt
    }
    first_sums = _sum_tallies(run, list(earlier.values())) if earlier else []
    kept = dict(zip(earlier, first_sums, strict=True))
    inputs = []
    for index, (corpus, counting, _) in enumerate(sums):
        if index in kept:
            counted = len(earlier[index].corpus.catalogue.shards)
            inputs.append([kept[index], *tally_tasks(corpus, counting, counted)])
        else:
            inputs.append(tally_tasks(corpus, counting))
    return _merge_runs(run, sums, inputs, first_sums)


def _merge_runs(
    run: Run, sums: list[_Sum], inputs: list[list[SortedRun]], kept: Sequence[SortedRun] = ()
) -> list[SortedRun]:
    """Merge the sorted runs `inputs[i]` into one for each table `sums[i]`, and return those.

    One merge takes at most `MOST_WAYS` sorted runs. For a large corpus, `run` computes the result
    now, and deletes the inputs and the intermediate merges, except those in `kept`. A finished run
    that is performed again does neither, since `clean` may have deleted the result.
    """
    inputs = list(inputs)
    spent = [list(chain(*runs)) for runs in inputs]
    while crowded := [index for index, runs in enumerate(inputs) if len(runs) > MOST_WAYS]:
        groups = [(i, group) for i in crowded for group in even_groups(inputs[i], WAYS)]
        merged = _merge_groups(run, [(sums[i], group) for i, group in groups], final=False)
        for index in crowded:
            inputs[index] = [m for (i, _), m in zip(groups, merged, strict=True) if i == index]
            spent[index] += chain(*inputs[index])
    merged = _merge_groups(run, list(zip(sums, inputs, strict=True)), final=True)
    large = [index for index, each in enumerate(sums) if is_large(each.corpus)]
    if large and not run.manifest.finished:
        run.compute(*(part.task for index in large for part in merged[index]))
        names = {part.task.name for index in large for part in spent[index]}
        run.drop(names.difference(part.task.name for part in chain(*kept)))
    return merged


def _merge_groups(
    run: Run, groups: list[tuple[_Sum, list[SortedRun]]], final: bool
) -> list[SortedRun]:
    """Merge each group of sorted count tables into one, and return the merged tables.

    A group is (the table wanted, its inputs). A result is a list of tasks, for key ranges of about
    equal work. With `final`, each also plans how to split its range among later tasks.
    """
    cuts = run.compute(
        *(
            Task("cut", tasks.cut_tables, *_merge_arguments(each, list(chain(*runs))))
            for each, runs in groups
        )
    )
    return [
        [_combine_branch(*group, branch, final) for branch in Branch().cut(facts["bounds"])]
        for group, facts in zip(groups, cuts, strict=True)
    ]


def _combine_branch(wanted: _Sum, runs: list[SortedRun], branch: Branch, final: bool) -> RunPart:
    """Return the task, as a `RunPart`, that sums the counts of `runs` in the key range `branch`.

    `runs` are sorted count tables, and `wanted` describes their sum. Only parts that overlap the
    range are read, and any whose keys are not comparable with its bounds.

    With `final`, the task also plans how to split the range among later tasks, unless `wanted`
    counts only each sequence's first substring window.
    """
    parts = []
    for sorted_run in runs:
        first, last = 0, len(sorted_run)
        if _has_same_keys(wanted.corpus, sorted_run[0]):
            first = bisect_right(sorted_run, branch.low, key=lambda part: part.branch.high)
            last = bisect_left(sorted_run, branch.high, key=lambda part: part.branch.low)
        parts += sorted_run[first:last]
    arguments = *_merge_arguments(wanted, parts), branch, final and not wanted.starts
    return RunPart(Task("combine", tasks.combine_tables, *arguments), branch, wanted.corpus.name)


def _has_same_keys(corpus: StoredCorpus, part: RunPart) -> bool:
    """Return whether `part` of a count table encodes strings as the same keys as `corpus` does.

    It does not if it was counted before added data enlarged the alphabet.
    """
    first = corpus.first
    if first and part.numbering == first.name:
        return len(first.catalogue.alphabet) == len(corpus.catalogue.alphabet)
    return True


def _merge_arguments(wanted: _Sum, parts: list[RunPart]) -> tuple[object, ...]:
    """Return the leading arguments of a `cut_tables` or `combine_tables` task over `parts`.

    They are the corpus's name, the counting settings, the parts' tasks, their symbol numberings,
    and whether only each sequence's first window is counted.
    """
    tables, numberings = [part.task for part in parts], [part.numbering for part in parts]
    return wanted.corpus.name, wanted.counting, tables, numberings, wanted.starts


def _cut_into_leaves(counting: Counting, parts: SortedRun, plan: LeafPlan) -> Tables:
    """Split the sorted count table `parts` at `plan`'s bounds into key ranges, called leaves.

    The result pairs each range with the task that makes its counts. A leaf is a share of the prefix
    tree, to be processed on its own.
    """
    pairs = zip(parts, plan.bounds, strict=True)
    leaves = [(part.task, leaf) for part, bounds in pairs for leaf in part.branch.cut(bounds)]
    return Tables(counting, leaves, plan.extent)
