"""The tasks that group an event log by case, without any task holding the whole log.

Rows are read into pieces that are sorted by a hash of their case. A task takes one range of hashes
from every piece, so it has whole cases. The last task merges those into shards, in the order in
which the cases first appear, so the result depends on neither the files nor the ranges.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.reader import ReadingReport
from hankelspan.formats.tables.cases import Cases, Order, Steps, by_case, check_cases, steps_of
from hankelspan.formats.tables.durations import Timer
from hankelspan.formats.tables.events import EventReader, Events, Spellings
from hankelspan.formats.tables.table import NO_EVENT
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.sequences.shards import Shard, codes_in, sorted_alphabet
from hankelspan.sequences.timed import TimedCases, lowest_hashes
from hankelspan.storage.sources import Source
from hankelspan.tasks import reading
from hankelspan.tasks.reading import Pieces, SettledLayout, TableFiles
from hankelspan.tasks.work import Work

PIECE = 1_000_000  # events in a piece, and about as many in a range of hashes
BUCKETS = 1 << 12  # that case hashes are divided into; a task takes a range of them
ALREADY_COUNTED = (
    "belongs to a case that the store has already counted, and a case cannot be continued. Leave "
    f"its rows out, or start again on the whole log with {option('overwrite', True)}."
)
_BINS = 1 << 10  # that the log's rows are divided into; a shard has the cases that begin in some


@dataclass(frozen=True)
class SortedEvents:
    """Events sorted by the hash of their case.

    Bucket i has rows `offsets[i]` to `offsets[i + 1]`.
    """

    events: Events
    offsets: Array


@dataclass(frozen=True)
class LogRows:
    """The stored pieces of some files' events, and what is needed to decide on the whole log.

    `phases` has up to two of their lifecycle transitions, `spellings` the date styles of each time
    column, and `skipped` the rows that hold no data.
    """

    pieces: list[str]
    rows: int
    phases: list[str]
    spellings: list[Spellings]
    skipped: list[str]


@dataclass(frozen=True)
class GatheredCases:
    """The cases of a range of hashes, in the order in which they first appear in the log.

    `places` holds the row of each case's first appearance. Bin i begins at the case `bins[i, 0]`,
    and at `symbols[bins[i, 1]]`. `steps` says how each time column moves within these cases.
    """

    symbols: Array
    lengths: Array
    places: Array
    hashes: Array
    bins: Array
    alphabet: list[str]
    steps: list[Steps]
    timed: TimedCases | None = None  # a sample of them, with their times


@dataclass(frozen=True)
class CountedCases:
    """The hashes of cases that a store has counted, with the `lowest` and `highest` of them."""

    hashes: Array
    lowest: int
    highest: int


def read_rows(work: Work, files: TableFiles, settled: str) -> LogRows:
    """Read the events of some files of a log, and store them in pieces sorted by case hash.

    `settled` names the table layout that `detect_layout` found.
    """
    layout = work.load(SettledLayout, settled).layout
    events = EventReader(len(layout.clocks))
    reader = files.reader(work, layout)

    def batches() -> Iterator[Events]:
        """Yield the files' events, refusing a file that is not an event log."""
        for document, table, file_layout in files.parts(reader):
            if not (table and file_layout and file_layout.row == "event"):
                raise InputError(
                    f"{document and document.name} is not an event log, but the first file is one."
                )
            yield from events.read(table, file_layout)

    pieces = work.publish_pieces(map(_sort_by_case, _join_batches(batches())))
    return LogRows(
        pieces, events.rows, sorted(events.phases)[:2], events.spellings, reader.found.skipped
    )


def _join_batches(batches: Iterable[Events]) -> Iterator[Events]:
    """Join consecutive batches of events into pieces of at least `PIECE`, but for the last."""
    waiting: list[Events] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= PIECE:
            joined = Events.join(waiting)
            waiting = []  # frees the batches before the piece is sorted
            yield joined
    if waiting:
        yield Events.join(waiting)


def _sort_by_case(events: Events) -> SortedEvents:
    """Return the events sorted by case hash, with the offsets of `BUCKETS` equal hash ranges."""
    events = by_case(events)
    buckets = events.cases // np.uint64(2**64 // BUCKETS)
    return SortedEvents(events, np.searchsorted(buckets, np.arange(BUCKETS + 1, dtype=np.uint64)))


def gather_cases(
    work: Work,
    reads: list[str],
    first: int,
    last: int,
    order: Order,
    phased: bool,
    counted: list[str],
    listed: list[Source],
    timer: Timer,
) -> GatheredCases:
    """Group a log's events into cases, for the case hashes in buckets [`first`, `last`).

    `reads` name the results of all the log's `read_rows` tasks, in order. A case's events are
    sorted by `order`. A `NO_EVENT` row gives no symbol, so a case may be empty. With `phased`, a
    symbol includes its lifecycle transition. If `timer` reads times, a sample of timed cases is
    kept too. Refuses a case that the store has already counted: one whose hash is in the
    checkpoints `counted`, or in the files `listed`.
    """
    parts = []
    total = 0
    for read in (work.load(LogRows, name) for name in reads):
        for piece in (work.load_lazily(SortedEvents, name) for name in read.pieces):
            start, *_, stop = piece.offsets[first : last + 1]
            part = piece.events[start:stop]
            part.places[:] += total
            parts.append(part)
        total += read.rows
    events = Events.join(parts)
    parts.clear()
    events = by_case(events)
    _refuse_counted(work, events, counted, listed)
    steps = [steps_of(events, clock) for clock in range(events.kinds.shape[1])]
    cases = Cases.of(events, order, phased)
    is_event = (np.array(cases.alphabet, object) != NO_EVENT)[cases.events.symbols]
    bounds = np.append(0, is_event.cumsum())[cases.bounds]
    first_rows = cases.events.places[cases.firsts]
    bins = np.searchsorted(first_rows * _BINS // total, np.arange(_BINS + 1))
    arrays = (
        cases.events.symbols[is_event],
        np.diff(bounds),
        first_rows,
        cases.events.cases[cases.firsts],
    )
    timed = None
    if (seconds := timer.seconds(cases.events)) is not None:
        symbols, lengths, _, hashes = arrays
        corpus = Corpus.from_flat(symbols + 1, lengths, len(cases.alphabet), seconds[is_event])
        timed = TimedCases(corpus.select(lowest_hashes(hashes, lengths)), cases.alphabet)
    edges = np.column_stack([bins, bounds[bins]])
    return GatheredCases(*arrays, edges, cases.alphabet, steps, timed)


def _refuse_counted(work: Work, events: Events, counted: list[str], listed: list[Source]) -> None:
    """Raise an `InputError` if any event belongs to a case that the store has already counted.

    The hashes of those cases are in the checkpoints `counted` and the files `listed`. `events` must
    be sorted by case.
    """
    if not len(events):
        return
    stored = (work.load_lazily(CountedCases, name) for name in counted)
    low, high = int(events.cases[0]), int(events.cases[-1])
    near = (each.hashes[:] for each in stored if each.lowest <= high and low <= each.highest)
    for hashes in chain(near, (source.read_uint64(work.checkpoints.backend) for source in listed)):
        if len(rows := np.flatnonzero(np.isin(events.cases, hashes))):
            raise InputError(
                f"{events.location(rows[events.places[rows].argmin()])}: the row {ALREADY_COUNTED}"
            )


def merge_cases(
    work: Work, gathered: list[str], settled: str, detected: ReadingReport, log_name: str | None
) -> Pieces:
    """Merge the log's cases from the checkpoints `gathered` into shards, and store those.

    Cases are ordered by their first rows in the log. Returns the stored pieces' names, with the
    report `detected`. The cases' hashes are stored after the shards, for a later `add`, and then
    any sample of timed cases in `gathered[0]`. With a `log_name`, `check_cases` refuses a log that
    is no use to learn from, given the table layout in the checkpoint `settled`.
    """
    parts = [work.load_lazily(GatheredCases, name) for name in gathered]
    alphabet = sorted_alphabet({symbol for part in parts for symbol in part.alphabet} - {NO_EVENT})
    numbers = numbering(alphabet)
    codes = [codes_in(numbers, part.alphabet)[1:] for part in parts]
    bins = [part.bins[:] for part in parts]
    before = np.sum(bins, axis=0)  # the cases and the events of the log before each bin
    if log_name:
        layout = work.load(SettledLayout, settled).layout
        check_cases(log_name, layout, before[-1, 0], before[-1, 1], alphabet)
    cuts = [0, *np.flatnonzero(np.diff(before.sum(axis=1) // reading.SHARD)) + 1, _BINS]

    def shard(start: int, stop: int) -> Shard:
        """Return a shard of the cases whose first row is in the log's row bins [start, stop)."""
        cases = [slice(edges[start, 0], edges[stop, 0]) for edges in bins]
        events = [slice(edges[start, 1], edges[stop, 1]) for edges in bins]
        lengths = np.concatenate([p.lengths[rows] for p, rows in zip(parts, cases, strict=True)])
        first_rows = np.concatenate([p.places[rows] for p, rows in zip(parts, cases, strict=True)])
        symbols = np.concatenate(
            [c[p.symbols[rows]] for p, c, rows in zip(parts, codes, events, strict=True)]
        )
        symbols = symbols[np.argsort(np.repeat(first_rows, lengths), kind="stable")]
        corpus = Corpus.from_flat(symbols, lengths[np.argsort(first_rows)], len(alphabet))
        return Shard.of(corpus, alphabet)

    shards = (
        shard(start, stop) for start, stop in pairwise(cuts) if before[stop, 0] > before[start, 0]
    )
    filled = [part for part in parts if len(part.hashes)]
    loaded = (part.hashes[:] for part in filled)
    counted = (CountedCases(hashes, int(hashes.min()), int(hashes.max())) for hashes in loaded)
    timed = [work.load(GatheredCases, gathered[0]).timed] if parts[0].timed else []
    pieces = work.publish_pieces(chain(shards, counted, timed))
    return Pieces(pieces, found=detected, counted=len(filled), timed=len(timed))
