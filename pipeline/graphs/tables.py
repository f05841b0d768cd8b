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
from hankelspan.tasks.tables import MARKS, Counting, Plan

WAYS = 32  # tables that one task reads from; more are merged in levels


@dataclass(frozen=True)
class Tables:
    """One pass's distinct windows: for each leaf, the task of its table and its branch."""

    how: Counting
    leaves: list[tuple[Task, Branch]]
    extent: Extent


class _Part(NamedTuple):
    """A table of the windows in `branch`. Its `numbering` is a shard's, or a catalogue's."""

    task: Task
    branch: Branch
    numbering: int | str


Sorted = list[_Part]
"""Parts whose branches follow one another, and cover all keys."""


def count_windows(run: Run, wanted: Sequence[tuple[StoredCorpus, Counting]]) -> list[Tables]:
    """All that is wanted goes through each level together, so that the workers stay busy."""
    merged = _sums(run, wanted)
    plans = run.compute(*(Task("plan", tasks.plan_leaves, [p.task for p in own]) for own in merged))
    return [
        _planned(how, own, restore(Plan, plan, {}))
        for (_, how), own, plan in zip(wanted, merged, plans, strict=True)
    ]


def _sums(run: Run, wanted: Sequence[tuple[StoredCorpus, Counting]]) -> list[Sorted]:
    """A corpus that was added to starts from the sum of its first shards, which the store has."""
    runs = []
    for corpus, how in wanted:
        if corpus.first and not how.attempt:
            (first,) = _sums(run, [(corpus.first, how)])
            runs.append([first, *tally_tasks(corpus, how, len(corpus.first.catalogue.shards))])
        else:
            runs.append(tally_tasks(corpus, how))
    while crowded := [i for i, own in enumerate(runs) if len(own) > WAYS]:
        groups = [(i, group) for i in crowded for group in even_groups(runs[i], WAYS)]
        sums = _merged(run, [(*wanted[i], group) for i, group in groups], final=False)
        for i in crowded:
            runs[i] = [own for (j, _), own in zip(groups, sums, strict=True) if j == i]
    return _merged(run, [(*each, own) for each, own in zip(wanted, runs, strict=True)], final=True)


def survey(run: Run, corpus: StoredCorpus, hankel: HankelSpec) -> tuple[Extent, float]:
    """An estimate for the largest shard alone, and how many times larger the corpus is."""
    shard = max(corpus.catalogue.shards, key=lambda shard: shard.size)
    (facts,) = run.compute(Task("survey", tasks.survey_shard, shard.name, hankel))
    return restore(Extent, facts, {}), corpus.catalogue.size / shard.size


def both_ways(corpus: StoredCorpus, how: Counting) -> list[tuple[StoredCorpus, Counting]]:
    return [(corpus, how), (corpus, replace(how, backward=True))]


def tally_tasks(corpus: StoredCorpus, how: Counting, first: int = 0) -> list[Sorted]:
    found, marks = [], MARKS * how.marked
    for number, shard in enumerate(corpus.catalogue.shards[first:], first):
        pieces = pieces_for(how.directed, shard.alphabet + marks, shard.size, shard.longest + marks)
        tallies = (
            Task("tally", tasks.tally_shard, shard.name, how, i, pieces) for i in range(pieces)
        )
        found += [[_Part(task, Branch(), number)] for task in tallies]
    return found


def _merged(
    run: Run, groups: list[tuple[StoredCorpus, Counting, list[Sorted]]], final: bool
) -> list[Sorted]:
    """Each group's sum, in ranges of even work."""
    cuts = (
        Task("cut", tasks.cut_tables, corpus.name, how, *_named(list(chain(*runs))))
        for corpus, how, runs in groups
    )
    found = run.compute(*cuts)
    return [
        [_combined(*group, branch, final) for branch in Branch().cut(facts["bounds"])]
        for group, facts in zip(groups, found, strict=True)
    ]


def _combined(
    corpus: StoredCorpus, how: Counting, runs: list[Sorted], branch: Branch, final: bool
) -> _Part:
    """A part in another numbering has other keys, so it is read wherever it might have any."""
    parts = [
        part
        for part in chain(*runs)
        if not _numbered_as(corpus, part)
        or (part.branch.low < branch.high and branch.low < part.branch.high)
    ]
    arguments = corpus.name, how, *_named(parts), branch, final
    return _Part(Task("combine", tasks.combine_tables, *arguments), branch, corpus.name)


def _numbered_as(corpus: StoredCorpus, part: _Part) -> bool:
    first = corpus.first
    if first and part.numbering == first.name:
        return len(first.catalogue.alphabet) == len(corpus.catalogue.alphabet)
    return True


def _named(parts: list[_Part]) -> tuple[list[Task], list[int | str]]:
    return [part.task for part in parts], [part.numbering for part in parts]


def _planned(how: Counting, parts: Sorted, plan: Plan) -> Tables:
    pairs = zip(parts, plan.bounds, strict=True)
    leaves = [(part.task, leaf) for part, bounds in pairs for leaf in part.branch.cut(bounds)]
    return Tables(how, leaves, plan.extent)
