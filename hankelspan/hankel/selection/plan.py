"""Plan a run: cut the window tables into ranges and leaves of equal work, and estimate its memory.

The plan depends on the corpus and the options, never on the cluster. So every cluster finds the
same basis, and can resume any run.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.partition import even_bounds
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.counting.stringset import HELD_BYTES, bitset_length
from hankelspan.hankel.counting.survey import strings_by_length
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.selection.row_span import Reduction

RANGE = 1_500_000  # short windows that one task merges, in a small corpus
_MOST_RANGES = 4  # of those in one task, in a large corpus
LEAF = 7_000_000  # a leaf's entries and nodes
_FEW_TASKS = 40  # that are not worth joining
_MOST_LEAVES = 32  # that one task reduces, one at a time
_TASKS_A_BUCKET = 4
MOST_BUCKETS = 64
_LENGTHS = 513  # strings longer than this are counted with the longest


def grain(units: float, most: int) -> int:
    """Return how many of so many `units` of work one task takes: a power of two, up to `most`.

    Both the size and the number of tasks grow as the square root of the work, so that a large run
    has few enough tasks for one scheduler and enough for many workers. `most` bounds the memory of
    a task, or the work that is lost with a worker.
    """
    if units <= _FEW_TASKS:
        return 1
    return min(1 << round(math.log2(units / 4) / 2), most)


def leaves_per_task(leaves: int) -> int:
    """Return how many of a matrix's `leaves` one task takes."""
    return grain(leaves, _MOST_LEAVES)


def count_buckets(leaf_tasks: int) -> int:
    """Return how many tasks share the columns of a tree, to settle or sweep them."""
    return min(math.ceil(leaf_tasks / _TASKS_A_BUCKET), MOST_BUCKETS)


def count_ranges(work: float) -> int:
    """Return how many tasks, one per key range, should merge the tables of substring counts.

    `work` is the total cost of the merge, in the units of `WindowTable.work`.
    """
    return max(math.ceil(work / RANGE / grain(work / RANGE, _MOST_RANGES)), 1)


@dataclass(frozen=True)
class Extent:
    """The size of the part of a Hankel matrix that some windows make.

    `strings[n]` is the number of their distinct prefixes of length n, `nonzeros` the estimated
    number of entries of H, and `table_bytes` the stored size of their table. Prefixes of over
    `_LENGTHS` symbols are counted at that length.
    """

    strings: list[int]
    nonzeros: int
    table_bytes: int

    @classmethod
    def of(cls, strings: Array, hankel: HankelSpec, symbols: int) -> Extent:
        """Estimate the size of a Hankel matrix's part: its nonzero entries and stored bytes.

        `strings[n]` is the number of distinct prefixes of length n among its windows (the counted
        substrings), and `symbols` is the size of the alphabet.
        """
        lengths = np.arange(len(strings))
        splits = np.minimum(lengths, 1 if hankel.at_end else hankel.side) + 1
        windows = strings.max()
        width = Packing(symbols).width
        stored = 8 * windows + strings[width + 1 :].sum() * np.min_scalar_type(symbols).itemsize
        by_length = np.bincount(np.minimum(lengths, _LENGTHS), strings).astype(np.int64)
        return cls(by_length.tolist(), int(strings @ splits), int(stored))

    @classmethod
    def union(cls, parts: Sequence[Extent]) -> Extent:
        """Return the size of the Hankel matrix's part that the disjoint `parts` make together."""
        strings = np.zeros(max(len(part.strings) for part in parts), np.int64)
        for part in parts:
            strings[: len(part.strings)] += part.strings
        nonzeros = sum(part.nonzeros for part in parts)
        stored = sum(part.table_bytes for part in parts)
        return cls(strings.tolist(), nonzeros, stored)

    def scaled(self, factor: float) -> Extent:
        """Return this size estimate with its string, entry and byte counts times `factor`."""
        strings = [int(count * factor) for count in self.strings]
        return Extent(strings, int(self.nonzeros * factor), int(self.table_bytes * factor))

    @property
    def leaves(self) -> int:
        """The number of first-level basis-selection tasks for this part of the Hankel matrix."""
        return max(math.ceil((self.nonzeros + sum(self.strings)) / LEAF), 1)

    def memory_bytes(self, reduction: Reduction, symbols: int) -> int:
        """Estimate the peak bytes that one task needs to select a basis of this Hankel matrix.

        It assumes that no large dense matrix is left to eliminate. Strings of up to half the
        maximum length cover every entry, so they bound the size of the basis. If `reduction` fixes
        pivots in the first-level tasks, one task holds a hash bucket of their strings. Later ones
        hold the long strings, or else a filter of them and a leaf's queries; see `Sieve`.
        Otherwise the final task may be sent the whole matrix. `symbols` is the alphabet's size.
        """
        size = min(self.nonzeros + sum(self.strings), LEAF)
        leaf = 12 * size
        if reduction.settles_in_leaves:
            halves = self.strings[: (len(self.strings) + 1) // 2]
            long = sum(halves[bitset_length(symbols) + 1 :])
            sieves = min(2 * HELD_BYTES * long, HELD_BYTES * size + 4 * long)
            buckets = count_buckets(math.ceil(self.leaves / leaves_per_task(self.leaves)))
            return leaf + max(sieves, 2 * HELD_BYTES * sum(halves) // buckets)
        return leaf + 30 * (self.nonzeros if reduction.gamma == UNLIMITED else sum(self.strings))


def cut_ranges(fences: Sequence[Array], work: Sequence[int], symbols: int) -> list[int]:
    """Return the keys that cut sorted tables of substrings into ranges of equal merging work.

    For each `WindowTable`, `fences` has evenly spaced sample keys, and `work` the cost of merging
    it. `symbols` is the size of the alphabet. The split is approximate.
    """
    weights = [
        np.full(len(keys), w / max(len(keys), 1)) for keys, w in zip(fences, work, strict=True)
    ]
    keys = np.concatenate(fences)
    order = np.argsort(keys)
    parts = count_ranges(sum(work))
    return even_bounds(keys[order], np.concatenate(weights)[order], parts, Packing(symbols))


def cut_leaves(table: WindowTable, hankel: HankelSpec) -> tuple[list[int], Extent]:
    """Split a sorted table of substring counts into key ranges, one per basis-selection task.

    Returns the boundary keys, and the estimated size of the table's part of the Hankel matrix.
    The ranges, called leaves, hold about equal numbers of distinct prefixes.
    """
    shared, lengths = table.shared_and_lengths()
    extent = Extent.of(strings_by_length(shared, lengths), hankel, table.symbols)
    # The empty string is not among an extent's strings, and it may be the only window.
    extent = replace(extent, nonzeros=max(extent.nonzeros, len(table.keys)))
    return even_bounds(table.keys, lengths - shared, extent.leaves, table.packing), extent
