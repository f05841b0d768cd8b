"""The tasks that count H and each H_σ on a basis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import option
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import NO_TEXT, Strings
from hankelspan.hankel.counting.stringset import StringSet
from hankelspan.hankel.spectral.blocks import SpectralBlocks, frequent_rows, gather
from hankelspan.limits import require_memory
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.selection import load_basis
from hankelspan.tasks.tables import Counting, load_trie
from hankelspan.tasks.work import Work

ENTRY_BYTES = 70  # while a block is assembled


@dataclass(frozen=True)
class Frequent:
    strings: Strings
    weights: Array


@dataclass(frozen=True)
class Sides:
    """The rows and columns that are factored, ε first."""

    prefixes: Strings
    suffixes: Strings
    shape: list[int]


@dataclass(frozen=True)
class Entries:
    table: Array


def find_frequent(work: Work, table: str, how: Counting, branch: Branch, count: int) -> Frequent:
    strings, weights = frequent_rows(load_trie(work, table, how.directed, branch), count)
    return Frequent(strings.reversed() if how.backward else strings, weights)


def widen_basis(work: Work, basis: str, rows: list[str], columns: list[str], count: int) -> Sides:
    """Add ε, and the `count` most frequent among `rows` and `columns`. A basis stays a basis."""

    def widened(chosen: Strings, names: list[str]) -> Strings:
        empty = Strings.at(NO_TEXT, chosen.symbols, np.zeros(1), np.zeros(1))
        parts = [Frequent(empty[:0], np.zeros(0)), *(work.load(Frequent, name) for name in names)]
        found = StringSet(Strings.concatenate([part.strings for part in parts]))
        weights = np.bincount(found.numbers, np.concatenate([part.weights for part in parts]))
        frequent = found.members[np.argsort(-weights, kind="stable")[:count]]
        return StringSet(Strings.concatenate([empty, frequent, chosen])).members

    prefixes, suffixes = map(widened, load_basis(work.checkpoints, basis), (rows, columns))
    return Sides(prefixes, suffixes, [len(prefixes), len(suffixes)])


def gather_leaf(work: Work, table: str, hankel: HankelSpec, branch: Branch, sides: str) -> Entries:
    return Entries(gather(load_trie(work, table, hankel, branch), *work.remembered(_sets, sides)))


def entries_in(checkpoints: Checkpoints, leaves: list[str]) -> int:
    return sum(checkpoints.peek(Entries, name).table.shape[1] for name in leaves)


def assemble_blocks(work: Work, sides: str, leaves: list[str]) -> SpectralBlocks:
    needed = ENTRY_BYTES * entries_in(work.checkpoints, leaves)
    require_memory(needed, work.memory, "The block to factor", f"Lower {option('max_length')}")
    chosen = work.peek(Sides, sides)
    table = np.concatenate([work.load(Entries, name).table for name in leaves], axis=1)
    return SpectralBlocks.assemble(
        table, (chosen.shape[0], chosen.shape[1]), chosen.prefixes.symbols
    )


def _sets(checkpoints: Checkpoints, sides: str) -> tuple[StringSet, StringSet]:
    chosen = checkpoints.load(Sides, sides)
    return StringSet(chosen.prefixes), StringSet(chosen.suffixes)
