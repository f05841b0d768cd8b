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
from hankelspan.hankel.spectral.blocks import SpectralBlocks, frequent_rows, gather_entries
from hankelspan.limits import require_memory
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.selection import load_basis
from hankelspan.tasks.tables import Counting, load_trie
from hankelspan.tasks.work import Work

ENTRY_BYTES = 70  # of memory for each entry, while a block is assembled


@dataclass(frozen=True)
class FrequentStrings:
    """The most frequent prefixes or suffixes of a leaf, and how many windows each begins."""

    strings: Strings
    weights: Array


@dataclass(frozen=True)
class BlockSides:
    """The prefixes and suffixes of the block that is factored, each with ε first."""

    prefixes: Strings
    suffixes: Strings
    shape: list[int]


@dataclass(frozen=True)
class BlockEntries:
    """A leaf's entries of H and each H_σ, as the four rows (p, σ, s, f(pσs)); σ is 0 for H."""

    table: Array


def find_frequent(
    work: Work, table: str, counting: Counting, branch: Branch, count: int
) -> FrequentStrings:
    """Return the `count` most frequent prefixes in one key range of a count table, with counts.

    `table` names the table's checkpoint, and `branch` is the range. If `counting` is of the
    reversed corpus, the strings are reversed again, which makes them suffixes.
    """
    strings, weights = frequent_rows(load_trie(work, table, counting.directed, branch), count)
    return FrequentStrings(strings.reversed() if counting.backward else strings, weights)


def widen_basis(
    work: Work, basis: str, rows: list[str], columns: list[str], count: int
) -> BlockSides:
    """Return a basis's prefixes and suffixes, each with ε and the `count` commonest ones added.

    The result still spans the Hankel matrix. `basis` names a checkpoint; `rows` and `columns` name
    the results of `find_frequent` for prefixes and for suffixes.
    """

    def widen(chosen: Strings, names: list[str]) -> Strings:
        """Return ε, the `count` most frequent strings in `names`, and `chosen`, without repeats.

        `names` are checkpoints of `FrequentStrings`, whose counts are summed.
        """
        empty = Strings.at(NO_TEXT, chosen.symbols, np.zeros(1), np.zeros(1))
        parts = [
            FrequentStrings(empty[:0], np.zeros(0)),
            *(work.load(FrequentStrings, name) for name in names),
        ]
        distinct = StringSet(Strings.concatenate([part.strings for part in parts]))
        weights = np.bincount(distinct.numbers, np.concatenate([part.weights for part in parts]))
        frequent = distinct.members[np.argsort(-weights, kind="stable")[:count]]
        return StringSet(Strings.concatenate([empty, frequent, chosen])).members

    prefixes, suffixes = map(widen, load_basis(work.checkpoints, basis), (rows, columns))
    return BlockSides(prefixes, suffixes, [len(prefixes), len(suffixes)])


def gather_leaf(
    work: Work, table: str, hankel: HankelSpec, branch: Branch, sides: str
) -> BlockEntries:
    """Return the entries of the Hankel blocks H and H_σ that lie in one key range of a count table.

    `branch` is the range of `table`, and `sides` names the blocks' stored prefixes and suffixes.
    """
    return BlockEntries(
        gather_entries(load_trie(work, table, hankel, branch), *work.cached(_load_side_sets, sides))
    )


def entries_in(checkpoints: Checkpoints, leaves: list[str]) -> int:
    """Return the number of entries that `gather_leaf` tasks have stored, without loading them."""
    return sum(checkpoints.load_lazily(BlockEntries, name).table.shape[1] for name in leaves)


def assemble_blocks(work: Work, sides: str, leaves: list[str]) -> SpectralBlocks:
    """Return the Hankel blocks H and H_σ, summed from the `gather_leaf` results named by `leaves`.

    `sides` names their stored prefixes and suffixes. Blocks too large for memory are refused.
    """
    needed = ENTRY_BYTES * entries_in(work.checkpoints, leaves)
    require_memory(needed, work.memory, "The block to factor", f"Lower {option('max_length')}")
    chosen = work.load_lazily(BlockSides, sides)
    table = np.concatenate([work.load(BlockEntries, name).table for name in leaves], axis=1)
    return SpectralBlocks.assemble(
        table, (chosen.shape[0], chosen.shape[1]), chosen.prefixes.symbols
    )


def _load_side_sets(checkpoints: Checkpoints, sides: str) -> tuple[StringSet, StringSet]:
    """Load a block's prefixes and suffixes as sets to look strings up in."""
    chosen = checkpoints.load(BlockSides, sides)
    return StringSet(chosen.prefixes), StringSet(chosen.suffixes)
