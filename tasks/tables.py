"""The tasks that turn shards into sorted tables of distinct windows, cut into leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats import shards as encoding
from hankelspan.formats.shards import Shard
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.survey import estimate_strings
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.plan import Extent, cut_leaves, cut_ranges
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.corpora import Catalogue, load_catalogue
from hankelspan.tasks.work import Work

MARKS = 2


@dataclass(frozen=True)
class Counting:
    """What is counted in a shard: `hankel`, between boundary marks if `marked`, and on the reversed
    corpus if `backward`. Another `attempt` counts the same afresh."""

    hankel: HankelSpec
    marked: bool = False
    backward: bool = False
    attempt: str = ""

    @property
    def directed(self) -> HankelSpec:
        return self.hankel.reversed() if self.backward else self.hankel


@dataclass(frozen=True)
class CountedTable:
    """A table; once it is a whole range's, also the bounds between its leaves, and its extent."""

    table: WindowTable
    work: int
    bounds: list[int] | None = None
    extent: Extent | None = None


@dataclass(frozen=True)
class Cut:
    bounds: list[int]


@dataclass(frozen=True)
class Plan:
    """For each range, the bounds between its leaves."""

    bounds: list[list[int]]
    extent: Extent


def survey_shard(work: Work, shard: str, hankel: HankelSpec) -> Extent:
    corpus = work.load(Shard, shard).corpus
    return Extent.of(estimate_strings(corpus, hankel), hankel, corpus.symbols)


def tally_shard(work: Work, shard: str, how: Counting, piece: int, pieces: int) -> CountedTable:
    """In the shard's own numbering, so that no other file has a say in it."""
    own = work.load(Shard, shard)
    corpus = own.corpus.marked() if how.marked else Corpus(own.text, len(own.alphabet))
    table = tally(corpus.reversed() if how.backward else corpus, how.directed, piece, pieces)
    return CountedTable(table, table.work)


def cut_tables(
    work: Work, catalogue: str, how: Counting, tables: list[str], numberings: list[int | str]
) -> Cut:
    """A table is numbered as one of the catalogue's shards is, or as a catalogue with that name."""
    fences, works, symbols = [], [], _symbols(work, catalogue, how)
    for name, numbering in zip(tables, numberings, strict=True):
        counted, codes = work.peek(CountedTable, name), _codes(work, catalogue, how, numbering)
        table, to = counted.table, Packing(symbols)
        fences.append(table.packing.renumbered(table.fences[:], codes, to, table.longest))
        works.append(counted.work)
    return Cut(cut_ranges(fences, works, symbols))


def combine_tables(
    work: Work, catalogue: str, how: Counting, tables: list[str], numberings: list[int | str],
    branch: Branch, final: bool,
) -> CountedTable:  # fmt: skip
    """The sum of a branch's windows in the tables, of which only that part is read."""
    parts, packing = [], Packing(_symbols(work, catalogue, how))
    for name, numbering in zip(tables, numberings, strict=True):
        codes = _codes(work, catalogue, how, numbering)
        bounds = (packing.bound_among(bound, codes) for bound in (branch.low, branch.high))
        part = work.peek(CountedTable, name).table.between(*bounds)
        same = len(codes) > packing.symbols
        parts.append(part if same else part.renumbered(codes, packing.symbols))
    table = WindowTable.merged(parts)
    return CountedTable(table, table.work, *(cut_leaves(table, how.directed) if final else ()))


def plan_leaves(work: Work, ranges: list[str]) -> Plan:
    parts = [work.peek(CountedTable, name) for name in ranges]
    extents = [part.extent for part in parts if part.extent]
    return Plan([part.bounds or [] for part in parts], Extent.union(extents))


def load_trie(work: Work, table: str, hankel: HankelSpec, branch: Branch) -> Trie:
    return Trie(
        work.peek(CountedTable, table).table.between(branch.low, branch.high), hankel, branch
    )


def _symbols(work: Work, catalogue: str, how: Counting) -> int:
    return len(load_catalogue(work, catalogue).alphabet) + MARKS * how.marked


def _codes(work: Work, catalogue: str, how: Counting, numbering: int | str) -> Array:
    found, symbols = load_catalogue(work, catalogue), _symbols(work, catalogue, how)
    if numbering == catalogue:
        return np.arange(symbols + 1)
    if isinstance(numbering, str):
        codes = work.remembered(_codes_between, numbering, catalogue)
    else:
        codes = found.codes_of(found.shards[numbering])
    return np.append(codes, np.arange(len(found.alphabet), symbols) + 1)


def _codes_between(checkpoints: Checkpoints, *catalogues: str) -> Array:
    smaller, larger = (checkpoints.peek(Catalogue, name).alphabet for name in catalogues)
    return encoding.codes_in(encoding.numbering(larger), smaller)
