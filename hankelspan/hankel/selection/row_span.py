"""ROW-SPAN and ROW-REDUCE (Zhao and Penn, Algorithms 2 and 1), which select spanning rows of H.

The recursion of ROW-SPAN is a tree of tasks, built by `pipeline.graphs.tree`. This module holds the
work of its leaves and inner nodes.
"""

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
from hankelspan.linalg.exact import DenseEliminator, dense_eliminator, reduce_exactly
from hankelspan.linalg.selection import Reducer, Selection, weakest

FAN_IN = 8  # children of a node of the tree
_SMALLEST_GROUP = 64  # rows that a leaf does not divide further
INNER_CORE = 1 << 18  # cells; a larger core waits for the root, which has to finish it anyway


@dataclass(frozen=True)
class Span:
    """The result of ROW-SPAN on a branch: rows that span all of its rows, with their entries.

    `level` is the paper's L, and `evidence` is the weakest for any row dropped as dependent so far.
    """

    block: HankelBlock
    level: int = 0
    evidence: str = "proved"


@dataclass(frozen=True)
class Reduction:
    """The settings of ROW-REDUCE, which runs `reducer` where the row count is in [alpha, gamma].

    With `doubling`, the count must also reach 2L, as in line 7 of Algorithm 2.
    """

    reducer: str = "exact"
    alpha: int = 1
    gamma: int = UNLIMITED
    doubling: bool = False
    seed: int = 0

    @property
    def settles_in_leaves(self) -> bool:
        """Whether pivots may be found from the pattern of non-zeros alone, before any arithmetic.

        Such a search (see `witnesses.py` and `sweep.py`) reduces all rows at once, so it is allowed
        only with the default settings: the exact reducer, with no bounds on the row count.
        """
        return self == Reduction(seed=self.seed)

    def applies(self, span: Span) -> bool:
        """Return whether `span` has the right number of rows for its dependent ones to be dropped.

        The number must be from `alpha` to `gamma` and, with `doubling`, at least twice
        `span.level`. With the default settings the answer is always True.
        """
        count = len(span.block.rows)
        waits = self.doubling and count < 2 * span.level
        return self.settles_in_leaves or (self.alpha <= count <= self.gamma and not waits)

    def row_basis(
        self,
        matrix: csr_array,
        memory: float,
        largest_core: float,
        dense: DenseEliminator | None = None,
    ) -> Selection:
        """Run ROW-BASIS: select independent rows and columns that have the rank of `matrix`.

        Beyond `memory` bytes, the exact reducer returns an unfinished selection, and "random" and
        "gauss" raise. `largest_core` and `dense` are passed to `reduce_exactly`, and other reducers
        ignore them.
        """
        if not matrix.nnz:
            return Selection.union([])
        if self.reducer == "exact":
            return reduce_exactly(matrix, dense or dense_eliminator(memory), largest_core)
        return Reducer.named(self.reducer).select(matrix, self.seed, memory)


def row_span(
    block: HankelBlock,
    shared: Strings,
    reduction: Reduction,
    memory: float,
    largest_core: float,
) -> Span:
    """Run ROW-SPAN (Zhao and Penn, Algorithm 2) on a leaf, and return rows that span its block.

    The rows are divided into groups, each group is spanned recursively, and the union is reduced:

        P ← the union of the Pᵢ,  L ← maxᵢ Lᵢ   where (Pᵢ, Lᵢ) = ROW-SPAN(group i)
        P ← ROW-REDUCE(P, α, γ),  L ← max(|P|, 2L)

    The paper divides by first symbol. Here the sorted rows are divided evenly, and only while they
    are too many to reduce at once. `shared` rows also have entries in other leaves, and are kept.
    A result of over γ rows has only their labels, and no entries.
    """
    partial = StringSet(shared).holds(block.rows)
    everything = np.arange(len(block.rows))
    rows, level, evidence = _divide(block, everything, partial, reduction, memory, largest_core)
    return _drop_unneeded_entries(Span(block.take(rows), level, evidence), reduction)


def _divide(
    block: HankelBlock,
    rows: Array,
    partial: Array,
    reduction: Reduction,
    memory: float,
    largest_core: float,
) -> tuple[Array, int, str]:
    """Recursively drop those of the block's `rows` that depend on the others, for `row_span`.

    Returns the indices kept, the level L, and the weakest evidence that a dropped row is dependent.
    `partial` is a mask over all the block's rows, of those that must be kept.
    """
    group = min(max(reduction.gamma, _SMALLEST_GROUP), Reducer.named(reduction.reducer).at_once)
    level, evidence = 0, "proved"
    if len(rows) > group:
        kept_rows, levels, proofs = zip(
            *(
                _divide(block, part, partial, reduction, memory, largest_core)
                for part in np.array_split(rows, FAN_IN)
            ),
            strict=True,
        )
        rows, level, evidence = np.concatenate(kept_rows), max(levels), weakest(proofs)
    span = Span(block if len(rows) == len(block.rows) else block.take(rows), level, evidence)
    kept, level, evidence = row_reduce(span, partial[rows], reduction, memory, largest_core)
    return rows[kept], level, evidence


def join_spans(spans: Sequence[Span]) -> Span:
    """Merge the row sets of sibling tree nodes into one `Span`, without dropping any row.

    It takes their highest `level` (the paper's L), and their weakest evidence that the rows dropped
    so far were dependent (ROW-SPAN, lines 4 to 6).
    """
    block = HankelBlock.join([span.block for span in spans])
    return Span(block, max(span.level for span in spans), weakest(span.evidence for span in spans))


def row_span_step(span: Span, shared: Strings, reduction: Reduction, memory: float) -> Span:
    """Return an inner tree node's `span` without its dependent rows, if `reduction` applies.

    This is lines 7 to 9 of ROW-SPAN (Algorithm 2), and `span` comes from `join_spans`. The `shared`
    rows also have entries under other nodes, so they are kept. A result of over `reduction.gamma`
    rows has only their labels, and no entries.
    """
    rows, level, evidence = row_reduce(
        span, StringSet(shared).holds(span.block.rows), reduction, memory, INNER_CORE
    )
    return _drop_unneeded_entries(Span(span.block.take(rows), level, evidence), reduction)


def row_reduce(
    span: Span,
    partial: Array,
    reduction: Reduction,
    memory: float,
    largest_core: float,
) -> tuple[Array, int, str]:
    """Choose the rows of `span` to keep, by ROW-REDUCE (Zhao and Penn, Algorithm 1).

        P' = ROW-BASIS(H[P, S])   if α ≤ |P| ≤ γ
        P' = P                    otherwise

    Returns their indices, the level L (max(|P'|, 2L) after a reduction), and the weakest evidence
    that a dropped row is dependent. The paper's S', the columns that P' touches, is left to
    `HankelBlock.take`. Rows in the mask `partial` are incomplete, and are always kept. The exact
    reducer also keeps all rows of the core, which is what remains after peeling off lone entries,
    if it has over `largest_core` cells or needs over `memory` bytes.
    """
    if not reduction.applies(span):
        return np.arange(len(partial)), span.level, span.evidence
    whole = indices(~partial)
    kept = partial.copy()
    selection = reduction.row_basis(span.block.matrix[whole], memory, largest_core)
    kept[whole[selection.rows]] = True
    level = max(int(kept.sum()), 2 * span.level)
    return indices(kept), level, weakest([span.evidence, selection.evidence])


def _drop_unneeded_entries(span: Span, reduction: Reduction) -> Span:
    """Return the span without its matrix entries if it has over `reduction.gamma` rows.

    No tree node above it can then reduce, so only the row labels are needed. A smaller span is
    returned unchanged.
    """
    if len(span.block.rows) > reduction.gamma:
        return replace(span, block=span.block.labels_only())
    return span
