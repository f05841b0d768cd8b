"""The tasks that turn shards into sorted tables of distinct windows, cut into leaves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.packed import SubstringCounter, reversed_prefixes, sum_tables
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.survey import estimate_strings
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import is_packed, piece_of, tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.plan import Extent, cut_leaves, cut_ranges
from hankelspan.sequences import shards
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.sequences.shards import Shard
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.corpora import Catalogue, load_catalogue
from hankelspan.tasks.work import Work

TALLY_WINDOWS = 6_000_000  # distinct short windows that a tally holds before it stores them
MARKS = 2  # symbols that a marked corpus adds, for the start and the end of a sequence

Numbering = list[int] | str
"""Whose symbol numbers a table uses: those of a first to a last shard, or a catalogue's by name."""


@dataclass(frozen=True)
class Counting:
    """Which windows are counted in a corpus.

    They are those of `hankel`, between boundary marks if `marked`, and of the reversed corpus if
    `backward`. Another `attempt` gives the tasks new names, so that they count afresh.
    """

    hankel: HankelSpec
    marked: bool = False
    backward: bool = False
    attempt: str = ""

    @property
    def marks(self) -> int:
        """How many symbols the boundary marks add to the alphabet."""
        return MARKS if self.marked else 0

    @property
    def directed(self) -> HankelSpec:
        """The Hankel matrix's specification, reversed if the corpus is counted backward."""
        return self.hankel.reversed() if self.backward else self.hankel


@dataclass(frozen=True)
class CountedTable:
    """A table of windows, and the `work` of merging it, in short windows.

    The final table of a range also has the `bounds` between its leaves, and its `extent`. A tally
    that outgrew its memory has the rest of its windows in the checkpoints `pieces`. A tally of
    packed substrings also has `starts`, the table of the windows that begin a sequence.
    """

    table: WindowTable
    work: int
    bounds: list[int] | None = None
    extent: Extent | None = None
    pieces: list[str] = field(default_factory=list)
    starts: WindowTable | None = None


@dataclass(frozen=True)
class ShardPiece:
    """One of `pieces` equal shares of the positions at which a shard's windows start."""

    shard: str
    piece: int = 0
    pieces: int = 1


@dataclass(frozen=True)
class RangeBounds:
    """The keys at which tables are cut into ranges, each merged by one task."""

    bounds: list[int]


@dataclass(frozen=True)
class LeafPlan:
    """The bounds between the leaves of each range, and the extent of the whole matrix."""

    bounds: list[list[int]]
    extent: Extent


def survey_shard(work: Work, shard: str, hankel: HankelSpec) -> Extent:
    """Estimate the size of a shard's Hankel matrix, without counting its windows."""
    corpus = work.load(Shard, shard).corpus
    return Extent.of(estimate_strings(corpus, hankel), hankel, corpus.symbols)


def tally_shards(work: Work, shares: list[ShardPiece], counting: Counting) -> CountedTable:
    """Count the distinct windows in some shards, or parts of shards, one at a time.

    The table numbers the symbols of just these shards, so that it depends on no other file. If the
    windows fill several tables, the first is returned and the others are stored as its `pieces`.
    """
    tables = _tally_in_parts(work, shares, counting)
    first = next(tables)
    pieces = work.publish_pieces(tables)
    return replace(first, pieces=pieces)


def _tally_in_parts(
    work: Work, shares: list[ShardPiece], counting: Counting
) -> Iterator[CountedTable]:
    """Count the windows (substrings) in the corpus pieces `shares`, and yield partial tables.

    The tables' counts add up to the total. One is yielded whenever more than `TALLY_WINDOWS` have
    gathered, and after each piece of a weighted shard.
    """
    names = dict.fromkeys(share.shard for share in shares)
    alphabets = (work.load_lazily(Shard, name).alphabet for name in names)
    numbers = numbering(shards.sorted_alphabet(chain.from_iterable(alphabets)))
    hankel, symbols = counting.directed, len(numbers) + counting.marks
    packed = is_packed(hankel, symbols)
    counter = SubstringCounter(symbols, hankel.max_length) if packed else None
    tables: list[WindowTable] = []
    for share in shares:
        shard = work.load(Shard, share.shard)
        corpus = (
            shard.corpus.marked() if counting.marked else Corpus(shard.text, len(shard.alphabet))
        )
        corpus = corpus.reversed() if counting.backward else corpus
        codes = _with_marks(shards.codes_in(numbers, shard.alphabet), len(numbers), counting)
        if shard.weights is not None:
            weights = shard.weights[::-1] if counting.backward else shard.weights
            specs = [hankel, replace(hankel, statistic="prefix")] if packed else [hankel]
            table, *firsts = (
                _renumber(tally(corpus, spec, share.piece, share.pieces, weights), codes, symbols)
                for spec in specs
            )
            yield CountedTable(table, table.work, starts=firsts[0] if packed else None)
            continue
        if counter:
            first, last = piece_of(len(corpus.text) - 1, share.piece, share.pieces)
            counter.add(corpus.text, codes, first, last)
            if share is shares[-1] or counter.windows > TALLY_WINDOWS:
                table, starts = counter.take()
                yield CountedTable(table, table.work, starts=starts)
            continue
        tables.append(_renumber(tally(corpus, hankel, share.piece, share.pieces), codes, symbols))
        if share is shares[-1] or sum(table.work for table in tables) > TALLY_WINDOWS:
            table, tables = WindowTable.merged(tables), []
            yield CountedTable(table, table.work)


def reverse_table(work: Work, table: str, length: int, starts: bool) -> CountedTable:
    """Return window counts of the reversed corpus, derived from the stored forward `table`.

    That table is one key range of windows of up to `length` symbols. With `starts`, it holds the
    windows that begin a sequence, which give the reversed windows shorter than `length`. Otherwise
    it holds all windows, which give those of exactly `length`.
    """
    forward = work.load_lazily(CountedTable, table).table.between(0)
    backward = reversed_prefixes(forward, range(length) if starts else [length], length)
    return CountedTable(backward, backward.work)


def cut_tables(
    work: Work,
    catalogue: str,
    counting: Counting,
    tables: list[str],
    numberings: list[Numbering],
    starts: bool,
) -> RangeBounds:
    """Return the keys that cut the stored window `tables` into ranges of about equal work.

    `numberings[i]` identifies the alphabet of table i, and the keys use that of the checkpoint
    `catalogue`. With `starts`, only the windows that begin a sequence are used.
    """
    symbols = _alphabet_size(work, catalogue, counting)
    packing = Packing(symbols)
    fences, works = [], []
    for name, whose in zip(tables, numberings, strict=True):
        codes = _code_map(work, catalogue, counting, whose)
        for table in _stored_tables(work, name, starts):
            fences.append(table.packing.renumbered(table.fences[:], codes, packing, table.longest))
            works.append(table.work)
    return RangeBounds(cut_ranges(fences, works, symbols))


def combine_tables(
    work: Work,
    catalogue: str,
    counting: Counting,
    tables: list[str],
    numberings: list[Numbering],
    starts: bool,
    branch: Branch,
    final: bool,
) -> CountedTable:
    """Return the sum of the stored `tables`' window counts, reading only the key range `branch`.

    `numberings[i]` identifies the alphabet of table i, and the sum uses that of the checkpoint
    `catalogue`. With `starts`, only the windows that begin a sequence are summed. With `final`, the
    result also has the keys that cut it into leaf tasks, and an estimate of its matrix's size.
    """
    packing = Packing(_alphabet_size(work, catalogue, counting))
    parts = []
    for name, whose in zip(tables, numberings, strict=True):
        codes = _code_map(work, catalogue, counting, whose)
        bounds = [packing.bound_among(bound, codes) for bound in (branch.low, branch.high)]
        for stored in _stored_tables(work, name, starts):
            parts.append(_renumber(stored.between(*bounds), codes, packing.symbols))
    table = sum_tables(parts)
    if final:
        return CountedTable(table, table.work, *cut_leaves(table, counting.directed))
    return CountedTable(table, table.work)


def _stored_tables(work: Work, name: str, starts: bool) -> list[WindowTable]:
    """Open lazily the window tables of the checkpoint `name` and of each of its pieces.

    With `starts`, a table of the windows that begin a sequence is taken instead, where there is
    one.
    """
    counted = work.load_lazily(CountedTable, name)
    parts = [counted, *(work.load_lazily(CountedTable, piece) for piece in counted.pieces)]
    return [part.starts if starts and part.starts else part.table for part in parts]


def _renumber(table: WindowTable, codes: Array, symbols: int) -> WindowTable:
    """Convert a table to an alphabet of `symbols` symbols, in which its symbol s is `codes[s]`.

    `codes` must ascend, so if the alphabet does not grow, the table is returned as it is.
    """
    return table if len(codes) > symbols else table.renumbered(codes, symbols)


def plan_leaves(work: Work, ranges: list[str]) -> LeafPlan:
    """Plan the leaf tasks of basis selection, each of which takes a slice of the counted windows.

    `ranges` names the checkpoints of the merged window tables, one for each range of keys. The plan
    has the keys at which to cut each table, and the Hankel matrix's estimated size.
    """
    parts = [work.load_lazily(CountedTable, name) for name in ranges]
    extents = [part.extent for part in parts if part.extent]
    return LeafPlan([part.bounds or [] for part in parts], Extent.union(extents))


def load_trie(work: Work, table: str, hankel: HankelSpec, branch: Branch) -> Trie:
    """Return a prefix tree of the windows that checkpoint `table` has in key range `branch`."""
    return Trie(
        work.load_lazily(CountedTable, table).table.between(branch.low, branch.high), hankel, branch
    )


def _alphabet_size(work: Work, catalogue: str, counting: Counting) -> int:
    """Return the size of the corpus's alphabet, with any boundary marks."""
    return len(load_catalogue(work, catalogue).alphabet) + counting.marks


def _code_map(work: Work, catalogue: str, counting: Counting, whose: Numbering) -> Array:
    """Return an array that maps a table's symbol numbers to those of the corpus's `catalogue`.

    `whose` identifies the table's alphabet: another catalogue's name, or the first and last shard
    that it counted. Any boundary marks are mapped too.
    """
    loaded = load_catalogue(work, catalogue)
    if whose == catalogue:
        codes = np.arange(len(loaded.alphabet) + 1)
    elif isinstance(whose, str):
        codes = work.cached(_codes_between, whose, catalogue)
    else:
        first, last = (loaded.shards[index] for index in whose)
        codes = np.unique(loaded.codes[first.offset : last.offset + last.alphabet + 1])
    return _with_marks(codes, len(loaded.alphabet), counting)


def _with_marks(codes: Array, symbols: int, counting: Counting) -> Array:
    """Append the boundary marks, if `counting` has any, to the symbol map `codes`.

    `symbols` is the size of the alphabet that it maps to, and the marks take the next numbers.
    """
    return np.append(codes, np.arange(counting.marks) + symbols + 1)


def _codes_between(checkpoints: Checkpoints, *catalogues: str) -> Array:
    """Return the array that maps the first catalogue's symbol numbers to the second's."""
    smaller, larger = (checkpoints.load_lazily(Catalogue, name).alphabet for name in catalogues)
    return shards.codes_in(numbering(larger), smaller)
