"""The graph that reads a table: detect its layout, read its rows, and group events by case."""

from __future__ import annotations

import math
from functools import reduce
from itertools import pairwise

from hankelspan.errors import InputError
from hankelspan.formats.reader import ReadingReport, report_reading
from hankelspan.formats.records import OPENING
from hankelspan.formats.tables.cases import Order, choose_order, date_orders, sum_steps
from hankelspan.formats.tables.durations import Timer, choose_timer, timer_of, with_known_order
from hankelspan.formats.tables.events import Spellings
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.storage.sources import Source
from hankelspan.tasks import logs, reading
from hankelspan.tasks.reading import SettledLayout, TableFiles


def table_reads(
    run: Run, groups: list[list[Source]], first_reading: Reading | None, counted: list[str]
) -> list[Task]:
    """Return the tasks that read the files of one input table into shards of sequences.

    Each of `groups` holds the files of one task. `first_reading` is how the run's first files were
    read, or None if these are the first. `counted` names the checkpoints that list the cases of
    earlier batches, which these files may not continue.

    The table's layout is detected here, by running a task. For an event log, the tasks that parse
    its rows and first group them by case are run here too.
    """
    asked = run.manifest.job.reading
    sources = [source for group in groups for source in group]
    first_group = TableFiles(
        sources[: len(groups[0]) + OPENING], len(groups[0]), asked, first_reading, first=True
    )
    contents = [[source.content for source in sources], asked, first_reading]
    layout_task = Task("layout", reading.detect_layout, first_group, identity=contents)
    run.compute(layout_task)
    layout = run.store.checkpoints.load(SettledLayout, layout_task.name).layout
    parts = [
        first_group,
        *(TableFiles(group, len(group), asked, first_reading) for group in groups[1:]),
    ]
    numbered = [([layout_task.name, number], part) for number, part in enumerate(parts)]
    if layout.row != "event":
        return [
            Task("read", reading.read_table, part, layout_task, identity=key)
            for key, part in numbered
        ]

    listed = run.manifest.job.case_ids if sources[0].batch else []
    identity = [layout_task.name, counted, [source.digest for source in listed]]
    merged = Task("read", logs.merge_cases, [], layout_task, None, None, identity=identity)
    if run.store.checkpoints.facts(merged.name, thorough=not run.manifest.adding):
        return [merged]  # already done; `clean` may have dropped its inputs
    reads = [
        Task("rows", logs.read_rows, part, layout_task, identity=key) for key, part in numbered
    ]
    gathered, detected = _gather_tasks(run, layout, reads, counted, listed)
    log_name = None if first_reading else sources[0].name
    return [
        Task("read", logs.merge_cases, gathered, layout_task, detected, log_name, identity=identity)
    ]


def _gather_tasks(
    run: Run, layout: TableLayout, reads: list[Task], counted: list[str], listed: list[Source]
) -> tuple[list[Task], ReadingReport]:
    """Return (the tasks that group a log's events by case, the report of how the log was read).

    `reads` are the tasks that parse its rows, and are run here. Events are first sorted in the
    likeliest order, and again only if the log's times call for another. The checkpoints `counted`
    and the files `listed` hold the ids of earlier batches' cases, which the log may not continue.
    """
    run.compute(*reads)
    rows = [run.store.checkpoints.load(logs.LogRows, task.name) for task in reads]
    if not (events := sum(each.rows for each in rows)):
        raise InputError("The log is empty: it holds no sequences.")
    by_clock = zip(*(each.spellings for each in rows), strict=True)
    spellings = with_known_order(layout, [reduce(Spellings.__or__, parts) for parts in by_clock])
    phased = len({phase for each in rows for phase in each.phases}) > 1
    ranges = min(math.ceil(events / logs.PIECE), logs.BUCKETS)
    edges = [logs.BUCKETS * number // ranges for number in range(ranges + 1)]

    def tasks(order: Order, timer: Timer) -> list[Task]:
        """Return tasks that group the events into cases, one task for each range of case hashes.

        A case's events are sorted by `order`. The first task also keeps a sample of cases, with the
        times that `timer` reads.
        """
        arguments = order, phased, counted, listed
        return [
            Task("cases", logs.gather_cases, reads, *ends, *arguments, Timer() if i else timer)
            for i, ends in enumerate(pairwise(edges))
        ]

    likeliest = Order(0, bool(spellings[0].month_first)) if layout.roles.time else Order()
    timer = timer_of(layout, 0, date_orders(spellings[0])) if spellings else Timer()
    first = tasks(likeliest, timer)
    run.compute(*first)
    steps = sum_steps(
        [run.store.checkpoints.load_lazily(logs.GatheredCases, task.name).steps for task in first]
    )
    order = choose_order(layout, spellings, steps)
    skipped = [row for each in rows for row in each.skipped]
    timer = choose_timer(layout, spellings, steps, order)
    return tasks(order, timer), report_reading(layout, skipped, order, phased, timer)
