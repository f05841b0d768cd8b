"""The tasks that gather an event log into cases, of which none holds the whole log.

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
from hankelspan.formats.reader import Found
from hankelspan.formats.shards import Shard, codes_in, numbering, sorted_alphabet
from hankelspan.formats.tables.cases import Cases, Order, Steps, by_case, check_cases, steps_of
from hankelspan.formats.tables.events import EventReader, Events, Spellings
from hankelspan.formats.tables.table import NO_EVENT
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.sources import Source
from hankelspan.tasks import reading
from hankelspan.tasks.reading import Pieces, SettledLayout, TableFiles
from hankelspan.tasks.work import Work

PIECE = 1_000_000  # events in a piece, and about as many in a range of hashes
BUCKETS = 1 << 12  # of hashes; a range is some of them
COUNTED = (
    "belongs to a case that the store has already counted, and a case cannot be continued. Leave "
    f"its rows out, or start again on the whole log with {option('overwrite', True)}."
)
_BINS = 1 << 10  # of the places where cases begin; a shard is some of them


@dataclass(frozen=True)
class Sorted:
    """Events by case. Those of bucket i are the rows from `offsets[i]` on."""

    events: Events
    offsets: Array


@dataclass(frozen=True)
class Rows:
    """The `Sorted` pieces of some files, and what must be known of the whole log."""

    pieces: list[str]
    rows: int
    phases: list[str]
    spellings: list[Spellings]
    skipped: list[str]


@dataclass(frozen=True)
class Gathered:
    """The cases of a range of hashes, as they first appear in the log at `places`.

    Bin i begins at the case `bins[i, 0]`, and at `symbols[bins[i, 1]]`.
    """

    symbols: Array
    lengths: Array
    places: Array
    hashes: Array
    bins: Array
    alphabet: list[str]
    steps: list[Steps]


@dataclass(frozen=True)
class CountedCases:
    """The hashes of cases that a store has counted, from `lowest` to `highest`."""

    hashes: Array
    lowest: int
    highest: int


def read_rows(work: Work, files: TableFiles, settled: str) -> Rows:
    layout = work.load(SettledLayout, settled).layout
    events, reader = EventReader(len(layout.clocks)), files.reader(work, layout)

    def batches() -> Iterator[Events]:
        for document, table, own in files.parts(reader):
            if not (table and own and own.row == "event"):
                raise InputError(
                    f"{document and document.name} is no event log, as the first file is."
                )
            yield from events.read(table, own)

    pieces = work.publish_pieces(map(_sorted, _joined(batches())))
    return Rows(
        pieces, events.rows, sorted(events.phases)[:2], events.spellings, reader.found.skipped
    )


def _joined(batches: Iterable[Events]) -> Iterator[Events]:
    waiting: list[Events] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= PIECE:
            joined, waiting = Events.join(waiting), []
            yield joined
    yield from [Events.join(waiting)] if waiting else ()


def _sorted(events: Events) -> Sorted:
    events = by_case(events)
    buckets = events.cases // np.uint64(2**64 // BUCKETS)
    return Sorted(events, np.searchsorted(buckets, np.arange(BUCKETS + 1, dtype=np.uint64)))


def gather(
    work: Work, reads: list[str], first: int, last: int, order: Order, phased: bool,
    counted: list[str], listed: list[Source],
) -> Gathered:  # fmt: skip
    """The cases of the buckets from `first` to before `last`. Refuses one whose hash is in the
    checkpoints `counted`, or in the files `listed`."""
    parts, total = [], 0
    for read in (work.load(Rows, name) for name in reads):
        for piece in (work.peek(Sorted, name) for name in read.pieces):
            start, *_, stop = piece.offsets[first : last + 1]
            parts.append(part := piece.events[start:stop])
            part.places[:] += total
        total += read.rows
    events = Events.join(parts)
    parts.clear()
    events = by_case(events)
    _refuse_counted(work, events, counted, listed)
    steps = [steps_of(events, clock) for clock in range(events.kinds.shape[1])]
    cases = Cases.of(events, order, phased)
    real = (np.array(cases.alphabet, object) != NO_EVENT)[cases.events.symbols]
    bounds, places = np.append(0, real.cumsum())[cases.bounds], cases.events.places[cases.firsts]
    bins = np.searchsorted(places * _BINS // total, np.arange(_BINS + 1))
    arrays = cases.events.symbols[real], np.diff(bounds), places, cases.events.cases[cases.firsts]
    return Gathered(*arrays, np.column_stack([bins, bounds[bins]]), cases.alphabet, steps)


def _refuse_counted(work: Work, events: Events, counted: list[str], listed: list[Source]) -> None:
    if not len(events):
        return
    stored = (work.peek(CountedCases, name) for name in counted)
    low, high = int(events.cases[0]), int(events.cases[-1])
    near = (each.hashes[:] for each in stored if each.lowest <= high and low <= each.highest)
    for hashes in chain(near, (source.numbers(work.checkpoints.backend) for source in listed)):
        if len(rows := np.flatnonzero(np.isin(events.cases, hashes))):
            raise InputError(
                f"{events.place(rows[events.places[rows].argmin()])}: the row {COUNTED}"
            )


def merge(
    work: Work, gathered: list[str], settled: str, found: Found, checked: str | None
) -> Pieces:
    """With the name of the log as `checked`, one that is no use to learn from is refused."""
    parts = [work.peek(Gathered, name) for name in gathered]
    alphabet = sorted_alphabet({symbol for part in parts for symbol in part.alphabet} - {NO_EVENT})
    bins, numbers = [part.bins[:] for part in parts], numbering(alphabet)
    codes, ends = [codes_in(numbers, part.alphabet)[1:] for part in parts], np.sum(bins, axis=0)
    if checked:
        check_cases(
            checked, work.load(SettledLayout, settled).layout, ends[-1, 0], ends[-1, 1], alphabet
        )
    cuts = [0, *np.flatnonzero(np.diff(ends.sum(axis=1) // reading.SHARD)) + 1, _BINS]

    def shard(start: int, stop: int) -> Shard:
        own = [(slice(b[start, 0], b[stop, 0]), slice(b[start, 1], b[stop, 1])) for b in bins]
        lengths, places = (
            np.concatenate(
                [getattr(p, name)[rows] for p, (rows, _) in zip(parts, own, strict=True)]
            )
            for name in ("lengths", "places")
        )
        symbols = np.concatenate(
            [c[p.symbols[rows]] for p, c, (_, rows) in zip(parts, codes, own, strict=True)]
        )
        symbols = symbols[np.argsort(np.repeat(places, lengths), kind="stable")]
        return Shard.of(
            Corpus.from_flat(symbols, lengths[np.argsort(places)], len(alphabet)), alphabet
        )

    shards = (
        shard(start, stop) for start, stop in pairwise(cuts) if ends[stop, 0] > ends[start, 0]
    )
    ids = [part.hashes for part in parts if len(part.hashes)]
    counted = (CountedCases(own := hashes[:], int(own.min()), int(own.max())) for hashes in ids)
    return Pieces(work.publish_pieces(chain(shards, counted)), found=found, counted=len(ids))
