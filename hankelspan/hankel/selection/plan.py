"""The plan: tables cut into ranges and leaves of equal work, and what the rest will need.

It depends on the corpus and the parameters and never on the cluster, so every cluster finds the
same basis and can resume any run.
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
from hankelspan.hankel.counting.survey import strings_by_length
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.selection.row_span import Reduction

RANGE = 1_500_000  # short windows that one task merges
LEAF = 7_000_000  # a leaf's entries and nodes
_LENGTHS = 513  # strings longer than this are counted with the longest


@dataclass(frozen=True)
class Extent:
    """How many distinct strings of each length some windows begin with, how many entries of H
    that makes, and the bytes of their table."""

    strings: list[int]
    nonzeros: int
    table_bytes: int

    @classmethod
    def of(cls, strings: Array, hankel: HankelSpec, symbols: int) -> Extent:
        """Where an occurrence has to end its sequence, the entries are taken to be the nodes."""
        lengths = np.arange(len(strings))
        splits = np.minimum(lengths, 1 if hankel.at_end else hankel.side) + 1
        windows = strings.max()
        width = Packing(symbols).width
        stored = 8 * windows + strings[width + 1 :].sum() * np.min_scalar_type(symbols).itemsize
        by_length = np.bincount(np.minimum(lengths, _LENGTHS), strings).astype(np.int64)
        return cls(by_length.tolist(), int(strings @ splits), int(stored))

    @classmethod
    def union(cls, parts: Sequence[Extent]) -> Extent:
        strings = np.zeros(max(len(part.strings) for part in parts), np.int64)
        for part in parts:
            strings[: len(part.strings)] += part.strings
        nonzeros = sum(part.nonzeros for part in parts)
        stored = sum(part.table_bytes for part in parts)
        return cls(strings.tolist(), nonzeros, stored)

    def scaled(self, factor: float) -> Extent:
        strings = [int(count * factor) for count in self.strings]
        return Extent(strings, int(self.nonzeros * factor), int(self.table_bytes * factor))

    @property
    def leaves(self) -> int:
        return max(math.ceil((self.nonzeros + sum(self.strings)) / LEAF), 1)

    def memory_bytes(self, how: Reduction) -> int:
        """What the largest task needs, but for a hard core.

        The short strings cover every entry, so they bound the basis. Without witnesses, the root
        may be sent the whole matrix.
        """
        leaf = 12 * min(self.nonzeros + sum(self.strings), LEAF)
        if how.settles_in_leaves:
            return leaf + 80 * sum(self.strings[: (len(self.strings) + 1) // 2])
        return leaf + 30 * (self.nonzeros if how.gamma == UNLIMITED else sum(self.strings))


def cut_ranges(fences: Sequence[Array], work: Sequence[int], symbols: int) -> list[int]:
    """Bounds between ranges to merge, from the tables' fences and each one's `WindowTable.work`."""
    weights = [
        np.full(len(keys), w / max(len(keys), 1)) for keys, w in zip(fences, work, strict=True)
    ]
    keys = np.concatenate(fences)
    order = np.argsort(keys)
    parts = max(math.ceil(sum(work) / RANGE), 1)
    return even_bounds(keys[order], np.concatenate(weights)[order], parts, Packing(symbols))


def cut_leaves(table: WindowTable, hankel: HankelSpec) -> tuple[list[int], Extent]:
    """Bounds between leaves that are even in the nodes of their distinct windows."""
    shared, lengths = table.measures()
    extent = Extent.of(strings_by_length(shared, lengths), hankel, table.symbols)
    # The empty string is not among an extent's strings, and it may be the only window.
    extent = replace(extent, nonzeros=max(extent.nonzeros, len(table.keys)))
    return even_bounds(table.keys, lengths - shared, extent.leaves, table.packing), extent
