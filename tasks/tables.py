"""The tasks that turn shards into sorted tables of distinct windows, cut into leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.survey import estimate_strings
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.plan import Extent, cut_leaves, cut_ranges
from hankelspan.sequences import shards
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.shards import Shard
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.corpora import Catalogue, load_catalogue
from hankelspan.tasks.work import Work

MARKS = 2  # symbols that a marked corpus adds, for the start and the end of a sequence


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
        """The matrix as this pass sees it: reversed, if the pass is backward."""
        return self.hankel.reversed() if self.backward else self.hankel


@dataclass(frozen=True)
class CountedTable:
    """A table of windows, and the `work` of merging it, in short windows.

    The final table of a range also has the `bounds` between its leaves, and its `extent`.
    """

    table: WindowTable
    work: int
    bounds: list[int] | None = None
    extent: Extent | None = None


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


def tally_shard(
    work: Work, shard: str, counting: Counting, piece: int, pieces: int
) -> CountedTable:
    """Count the distinct windows in one of `pieces` parts of a shard.

    The table keeps the shard's own symbol numbers, so that it depends on no other file.
    """
    loaded = work.load(Shard, shard)
    corpus = (
        loaded.corpus.marked() if counting.marked else Corpus(loaded.text, len(loaded.alphabet))
    )
    table = tally(
        corpus.reversed() if counting.backward else corpus, counting.directed, piece, pieces
    )
    return CountedTable(table, table.work)


def cut_tables(
    work: Work, catalogue: str, counting: Counting, tables: list[str], numberings: list[int | str]
) -> RangeBounds:
    """Choose the keys that cut the tables' union into ranges of about equal work.

    `numberings` says whose symbol numbers each table uses: a shard's, by its index in `catalogue`,
    or a catalogue's, by its name.
    """
    symbols = _alphabet_size(work, catalogue, counting)
    packing = Packing(symbols)
    fences, works = [], []
    for name, numbering in zip(tables, numberings, strict=True):
        counted = work.load_lazily(CountedTable, name)
        codes = _code_map(work, catalogue, counting, numbering)
        table = counted.table
        fences.append(table.packing.renumbered(table.fences[:], codes, packing, table.longest))
        works.append(counted.work)
    return RangeBounds(cut_ranges(fences, works, symbols))


def combine_tables(
    work: Work,
    catalogue: str,
    counting: Counting,
    tables: list[str],
    numberings: list[int | str],
    branch: Branch,
    final: bool,
) -> CountedTable:
    """Sum the windows of `branch` over the tables, reading only that part of each.

    `numberings` is as for `cut_tables`. With `final`, the sum is also cut into leaves.
    """
    packing = Packing(_alphabet_size(work, catalogue, counting))
    parts = []
    for name, numbering in zip(tables, numberings, strict=True):
        codes = _code_map(work, catalogue, counting, numbering)
        bounds = (packing.bound_among(bound, codes) for bound in (branch.low, branch.high))
        part = work.load_lazily(CountedTable, name).table.between(*bounds)
        same = len(codes) > packing.symbols
        parts.append(part if same else part.renumbered(codes, packing.symbols))
    table = WindowTable.merged(parts)
    if final:
        return CountedTable(table, table.work, *cut_leaves(table, counting.directed))
    return CountedTable(table, table.work)


def plan_leaves(work: Work, ranges: list[str]) -> LeafPlan:
    """Collect the leaf bounds of each final range, and sum their extents."""
    parts = [work.load_lazily(CountedTable, name) for name in ranges]
    extents = [part.extent for part in parts if part.extent]
    return LeafPlan([part.bounds or [] for part in parts], Extent.union(extents))


def load_trie(work: Work, table: str, hankel: HankelSpec, branch: Branch) -> Trie:
    """Return the prefix tree of the windows that a stored table has in `branch`."""
    return Trie(
        work.load_lazily(CountedTable, table).table.between(branch.low, branch.high), hankel, branch
    )


def _alphabet_size(work: Work, catalogue: str, counting: Counting) -> int:
    """Return the size of the corpus's alphabet, with any boundary marks."""
    return len(load_catalogue(work, catalogue).alphabet) + counting.marks


def _code_map(work: Work, catalogue: str, counting: Counting, numbering: int | str) -> Array:
    """Return the array that maps a table's symbol numbers, marks included, to the catalogue's."""
    loaded = load_catalogue(work, catalogue)
    symbols = _alphabet_size(work, catalogue, counting)
    if numbering == catalogue:
        return np.arange(symbols + 1)
    if isinstance(numbering, str):
        codes = work.cached(_codes_between, numbering, catalogue)
    else:
        codes = loaded.codes_of(loaded.shards[numbering])
    return np.append(codes, np.arange(len(loaded.alphabet), symbols) + 1)


def _codes_between(checkpoints: Checkpoints, *catalogues: str) -> Array:
    """Return the array that maps the first catalogue's symbol numbers to the second's."""
    smaller, larger = (checkpoints.load_lazily(Catalogue, name).alphabet for name in catalogues)
    return shards.codes_in(shards.numbering(larger), smaller)
