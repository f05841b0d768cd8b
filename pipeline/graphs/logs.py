"""The graph that reads a table: its layout, and then its rows, which in a log are gathered by
case."""

from __future__ import annotations

import math
from functools import reduce
from itertools import pairwise

from hankelspan.errors import InputError
from hankelspan.formats.reader import Found, found_in
from hankelspan.formats.records import OPENING
from hankelspan.formats.tables.cases import Order, choose_order, total
from hankelspan.formats.tables.events import Spellings
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.storage.sources import Source
from hankelspan.tasks import logs, reading
from hankelspan.tasks.reading import SettledLayout, TableFiles


def table_reads(
    run: Run, groups: list[list[Source]], own: Reading | None, counted: list[str]
) -> list[Task]:
    """The tasks that give the shards of one table, whose files come in `groups` of a task's size.

    `own` is how the run's first files were read, if these are others, and `counted` names the
    checkpoints that list the cases which these may not continue.
    """
    asked, sources = run.manifest.job.reading, [source for group in groups for source in group]
    whole = TableFiles(sources[: len(groups[0]) + OPENING], len(groups[0]), asked, own, first=True)
    contents = [[source.content for source in sources], asked, own]
    settled = Task("layout", reading.settle_layout, whole, identity=contents)
    run.compute(settled)
    layout = run.store.checkpoints.load(SettledLayout, settled.name).layout
    parts = [whole, *(TableFiles(group, len(group), asked, own) for group in groups[1:])]
    numbered = [([settled.name, number], part) for number, part in enumerate(parts)]
    if layout.row != "event":
        return [
            Task("read", reading.read_table, part, settled, identity=own) for own, part in numbered
        ]

    listed = run.manifest.job.case_ids if sources[0].batch else []
    identity = [settled.name, counted, [source.digest for source in listed]]
    merged = Task("read", logs.merge, [], settled, None, None, identity=identity)
    if run.store.checkpoints.facts(merged.name, thorough=not run.manifest.adding):
        return [merged]  # whose needs `clean` may have dropped
    reads = [Task("rows", logs.read_rows, part, settled, identity=own) for own, part in numbered]
    gathered, found = _gathered(run, layout, reads, counted, listed)
    checked = None if own else sources[0].name
    return [Task("read", logs.merge, gathered, settled, found, checked, identity=identity)]


def _gathered(
    run: Run, layout: TableLayout, reads: list[Task], counted: list[str], listed: list[Source]
) -> tuple[list[Task], Found]:
    """Cases are first put in the order that is likeliest, and again only if the log needs
    another."""
    run.compute(*reads)
    rows = [run.store.checkpoints.load(logs.Rows, task.name) for task in reads]
    if not (events := sum(each.rows for each in rows)):
        raise InputError("The log is empty: it holds no sequences.")
    spellings = [
        reduce(Spellings.__or__, own)
        for own in zip(*(each.spellings for each in rows), strict=True)
    ]
    phased = len({phase for each in rows for phase in each.phases}) > 1
    ranges = min(math.ceil(events / logs.PIECE), logs.BUCKETS)
    edges = [logs.BUCKETS * number // ranges for number in range(ranges + 1)]

    def tasks(order: Order) -> list[Task]:
        return [
            Task("cases", logs.gather, reads, *own, order, phased, counted, listed)
            for own in pairwise(edges)
        ]

    run.compute(
        *(
            first := tasks(
                Order(0, bool(spellings[0].month_first)) if layout.roles.time else Order()
            )
        )
    )
    steps = total([run.store.checkpoints.peek(logs.Gathered, task.name).steps for task in first])
    order = choose_order(layout, spellings, steps)
    return tasks(order), found_in(
        layout, [own for each in rows for own in each.skipped], order, phased
    )
