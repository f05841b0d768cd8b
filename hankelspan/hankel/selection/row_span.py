"""ROW-SPAN and ROW-REDUCE (Zhao and Penn, Algorithms 2 and 1) on the nodes of the tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.statistic import UNLIMITED
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet
from hankelspan.linalg.exact import Dense, reduce_exactly, within
from hankelspan.linalg.selection import Reducer, Selection, weakest

FAN_IN = 8  # children of a node of the tree
_SMALLEST_GROUP = 64  # rows that a leaf does not divide further
_INNER_CORE = 1 << 18  # cells; a larger core waits for the root, which has to finish it anyway


@dataclass(frozen=True)
class Span:
    """Rows that span a branch's rows. `level` is the paper's L, and `evidence` the weakest for
    any row that was dropped as dependent on the way here."""

    block: HankelBlock
    level: int = 0
    evidence: str = "proved"


@dataclass(frozen=True)
class Reduction:
    """ROW-REDUCE's settings: it runs where the row count is in [alpha, gamma].

    With `doubling`, it also waits for the count to reach 2L.
    """

    reducer: str = "exact"
    alpha: int = 1
    gamma: int = UNLIMITED
    doubling: bool = False
    seed: int = 0

    @property
    def settles_in_leaves(self) -> bool:
        """Witnesses reduce all rows at once, which only the exact reducer with no bounds may do."""
        return self == Reduction(seed=self.seed)

    def applies(self, span: Span) -> bool:
        count = len(span.block.rows)
        waits = self.doubling and count < 2 * span.level
        return self.settles_in_leaves or (self.alpha <= count <= self.gamma and not waits)

    def select(
        self, matrix: csr_array, memory: float, largest_core: float, dense: Dense | None = None
    ) -> Selection:
        """ROW-BASIS: independent rows and columns with the rank of `matrix`.

        Only the exact reducer has a core, which `largest_core` and `dense` are for.
        """
        if not matrix.nnz:
            return Selection.union([])
        if self.reducer == "exact":
            return reduce_exactly(matrix, dense or within(memory), largest_core)
        return Reducer.named(self.reducer).select(matrix, self.seed, memory)


def span_leaf(block: HankelBlock, shared: Strings, how: Reduction, memory: float) -> Span:
    """Reduce a leaf's sorted rows, dividing them where they are too many to take at once."""
    group = min(max(how.gamma, _SMALLEST_GROUP), Reducer.named(how.reducer).at_once)
    partial = StringSet(shared).holds(block.rows)
    evidence = set()

    def divide(rows: Array) -> tuple[Array, int]:
        level = 0
        if len(rows) > group:
            parts = [divide(part) for part in np.array_split(rows, FAN_IN)]
            rows = np.concatenate([kept for kept, _ in parts])
            level = max(reached for _, reached in parts)
        own = block if len(rows) == len(block.rows) else block.take(rows)
        kept, level, found = _reduce(Span(own, level), partial[rows], how, memory)
        evidence.add(found)
        return rows[kept], level

    rows, level = divide(np.arange(len(block.rows)))
    return _shipped(Span(block.take(rows), level, weakest(evidence)), how)


def join_spans(spans: Sequence[Span]) -> Span:
    block = HankelBlock.join([span.block for span in spans])
    return Span(block, max(span.level for span in spans), weakest(span.evidence for span in spans))


def reduce_span(span: Span, shared: Strings, how: Reduction, memory: float) -> Span:
    """Reduce an inner node. The `shared` rows are incomplete here, and pass through."""
    rows, level, evidence = _reduce(span, StringSet(shared).holds(span.block.rows), how, memory)
    return _shipped(Span(span.block.take(rows), level, evidence), how)


def _reduce(span: Span, partial: Array, how: Reduction, memory: float) -> tuple[Array, int, str]:
    """The rows that are kept, the new level, and the evidence."""
    if not how.applies(span):
        return np.arange(len(partial)), span.level, span.evidence
    whole = indices(~partial)
    kept = partial.copy()
    found = how.select(span.block.matrix[whole], memory, _INNER_CORE)
    kept[whole[found.rows]] = True
    level = max(int(kept.sum()), 2 * span.level)
    return indices(kept), level, weakest([span.evidence, found.evidence])


def _shipped(span: Span, how: Reduction) -> Span:
    """No node above one with more than γ rows can reduce, so its entries stay behind."""
    if len(span.block.rows) > how.gamma:
        return replace(span, block=span.block.labels_only())
    return span
