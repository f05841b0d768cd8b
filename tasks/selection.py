"""The tasks that give a basis: the root of ROW-SPAN's tree, and the rival methods."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.errors import option
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.selection.baselines import select_baseline
from hankelspan.hankel.selection.row_span import Reduction
from hankelspan.hankel.selection.witnesses import Pivots
from hankelspan.limits import require_memory
from hankelspan.linalg import panels
from hankelspan.linalg.exact import DenseEliminator, dense_eliminator, keep_whole, reduce_exactly
from hankelspan.linalg.selection import Selection, weakest
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.spans import BYTES_PER_ENTRY, load_joined
from hankelspan.tasks.tables import load_trie
from hankelspan.tasks.witnesses import SettledStrings
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Size:
    """The numbers of rows, columns and non-zeros of the complete Hankel matrix."""

    rows: int
    columns: int
    nonzeros: int


@dataclass(frozen=True)
class DenseCore:
    """What sparse elimination modulo `prime` leaves of a matrix, if too large for one task.

    It is no taller than it is wide, having been transposed (`flipped`) if need be.
    """

    matrix: csr_array
    prime: int
    flipped: bool


@dataclass(frozen=True)
class SelectedBasis:
    """A selected basis: the pivots in `own`, and those in the checkpoints `parts`.

    With `reduced` false, it is only one side of a basis. `rank` is the complete matrix's and
    `block_rank` the sub-block's; None where unknown. If the dense submatrix that sparse elimination
    leaves (the core) was kept without being eliminated, `unfinished` is the memory that this would
    have needed, and the basis spans but may not be minimal. With `waiting`, there is no basis yet:
    other tasks have to eliminate that core first.
    """

    size: Size
    own: Pivots
    shape: list[int]
    parts: list[str] = field(default_factory=list)
    rank: int | None = None
    block_rank: int | None = None
    evidence: str | None = None
    unfinished: int = 0
    reduced: bool = True
    waiting: DenseCore | None = None

    @classmethod
    def of(cls, size: Size, prefixes: Strings, suffixes: Strings) -> SelectedBasis:
        """Return the basis of the given strings, with its ranks unknown."""
        return cls(size, Pivots(prefixes, suffixes), [len(prefixes), len(suffixes)])


def load_basis(checkpoints: Checkpoints, name: str) -> tuple[Strings, Strings]:
    """Return the prefixes and the suffixes of a stored basis."""
    selected = checkpoints.load(SelectedBasis, name)
    pivots = Pivots.concatenate(
        [*(checkpoints.load(Pivots, p) for p in selected.parts), selected.own]
    )
    return pivots.rows, pivots.columns


@dataclass(frozen=True)
class Attempt:
    """The settings of one run of `reduce_root`, on the forward or the `backward` pass.

    If sparse elimination leaves a dense submatrix of more than `largest_core` cells, all its rows
    are kept. `outgrown` is the memory that an earlier try lacked; it only gives this one another
    name.
    """

    backward: bool = False
    largest_core: int | None = None
    outgrown: int = 0


def reduce_root(
    work: Work,
    children: list[str],
    passes: list[str],
    parts: list[str],
    reduction: Reduction,
    attempt: Attempt,
    cores: list[str],
) -> SelectedBasis:
    """Finish selecting a Hankel basis, and return its prefixes, suffixes and rank.

    The matrix rows in the checkpoints `children` are joined, and a linearly independent subset is
    kept. `parts` name the rows and columns that earlier tasks chose, and `passes` the forward and
    backward checkpoints that give the matrix's size. If `reduction` does not apply, all rows are
    kept and the result is not `reduced`. `attempt` gives the direction, and the largest dense core
    (what sparse elimination leaves) to eliminate. A larger one, or one that memory cannot hold even
    in blocks, is kept whole: the basis then may not be minimal, and its rank is None.

    A core too large for this task is returned as `waiting`, for other tasks to eliminate. This one
    then runs again, with their results in `cores`, in order: the work up to each core is the same
    every time.
    """
    forward, backward = (work.load_lazily(SettledStrings, name) for name in passes)
    size = Size(forward.rows, backward.rows, forward.nonzeros)
    span = load_joined(work, children)
    pivots = Pivots(span.block.rows, span.block.columns[:0])
    chosen = None
    if reduction.applies(span):
        largest = np.inf if attempt.largest_core is None else attempt.largest_core
        try:
            chosen = reduction.row_basis(
                span.block.matrix, work.memory, largest, _dense_reducer(work, cores)
            )
        except _CorePending as waiting:
            return SelectedBasis(size, pivots[:0], [0, 0], waiting=waiting.args[0])
        pivots = Pivots(span.block.rows[chosen.rows], span.block.columns[chosen.columns])
    pivots = pivots.mirrored() if attempt.backward else pivots
    settled = sum(len(work.load_lazily(Pivots, name).rows) for name in parts)
    selected = SelectedBasis(
        size, pivots, [settled + len(pivots.rows), settled + len(pivots.columns)], parts
    )
    if chosen is None or chosen.unfinished:
        return replace(
            selected, reduced=bool(chosen), unfinished=chosen.unfinished if chosen else 0
        )
    rank = selected.shape[0]
    evidence = weakest([span.evidence, chosen.evidence])
    return replace(selected, rank=rank, block_rank=rank, evidence=evidence)


class _CorePending(Exception):
    """Raised with a `DenseCore` that other tasks must eliminate before the root can go on."""


def _dense_reducer(work: Work, cores: list[str]) -> DenseEliminator:
    """Return a function that finds the independent rows and columns of a dense submatrix.

    `cores` name the stored results for submatrices that were too large for one task.
    """
    answers = iter(cores)

    def dense(matrix: csr_array, prime: int) -> Selection:
        """Return the independent rows and columns of `matrix` modulo `prime`.

        A small matrix is eliminated here. A large one takes the next result in `cores`. If there is
        none, it raises `_CorePending`, or is kept whole if even its blocks of rows (panels) would
        not fit in memory.
        """
        height, width = sorted(matrix.shape)
        if height * width <= panels.WHOLE:
            return dense_eliminator(work.memory)(matrix, prime)
        if name := next(answers, None):
            return work.load(Selection, name)
        if (needed := panels.panel_bytes(height, width)) > work.memory:
            return keep_whole(matrix, needed)
        flipped = height < matrix.shape[0]
        raise _CorePending(DenseCore(matrix.T.tocsr() if flipped else matrix, prime, flipped))

    return dense


def clear_panel(
    work: Work, root: str, number: int, earlier: list[str], reduced: list[str], last: bool
) -> panels.Panel:
    """Do one step of distributed Gaussian elimination on the block of rows (panel) `number`.

    The panel is loaded from `earlier[0]`, its previous step, or else cut from the dense matrix that
    waits in the checkpoint `root`. The pivots of the finished panels `reduced` are eliminated from
    it. With `last`, no others precede it, and it is then reduced itself.
    """
    core = (work.load_lazily if earlier else work.load)(SelectedBasis, root).waiting
    assert core is not None
    if earlier:
        panel = work.load(panels.Panel, earlier[0])
    else:
        panel = panels.first_panel(core.matrix, number, core.prime)
    panel = panels.apply_pivots(
        panel, (work.load(panels.Panel, name) for name in reduced), core.prime
    )
    return panels.reduce_panel(panel, core.prime) if last else panel


def join_panels(work: Work, reduced: list[str], width: int, flipped: bool) -> Selection:
    """Return the indices of a dense matrix's independent rows and columns.

    `reduced` name its stored blocks of rows, already eliminated, of `width` columns each. With
    `flipped`, the blocks are of the transpose, and the result is swapped back.
    """
    finished = [work.load_lazily(panels.Panel, name) for name in reduced]
    chosen = panels.join_pivots(
        [p.labels[:] for p in finished], [p.swaps[:] for p in finished], width
    )
    return Selection(chosen.columns, chosen.rows) if flipped else chosen


def pair_passes(work: Work, row_pass: str, column_pass: str) -> SelectedBasis:
    """Combine the results of a forward and a backward selection into one basis.

    It has the prefixes of `row_pass` and the suffixes of `column_pass`. If `column_pass` was
    reduced, it is a whole basis already, and is returned as it is.
    """
    rows, columns = work.load(SelectedBasis, row_pass), work.load(SelectedBasis, column_pass)
    return (
        columns
        if columns.reduced
        else SelectedBasis.of(rows.size, rows.own.rows, columns.own.columns)
    )


def select_as_rival(
    work: Work,
    tables: list[str],
    hankel: HankelSpec,
    branches: list[Branch],
    method: str,
    size: int | None,
    seed: int,
    spanning: str,
) -> SelectedBasis:
    """Select a basis by a baseline `method` on the complete matrix, and compute its block's rank.

    The Hankel matrix is built in this task from the key ranges `branches`, where `tables[i]` holds
    the counts of `branches[i]`. `spanning` names the stored full-rank basis (from ROW-SPAN), which
    gives the complete rank. `size` defaults to the size of that basis's larger side or, for the
    method "length", to half the length of the longest string.
    """
    exact = work.load_lazily(SelectedBasis, spanning)
    needed = 2 * BYTES_PER_ENTRY * exact.size.nonzeros
    remedy = f"Use {option('method', 'span')}"
    require_memory(
        needed, work.memory, f"{option('method', method)} on the complete matrix", remedy
    )
    leaves = []
    longest = 0
    for table, branch in zip(tables, branches, strict=True):
        trie = load_trie(work, table, hankel, branch)
        leaves.append(HankelBlock.count(trie, trie.rows))
        longest = max(longest, int(trie.depth.max(initial=0)))
    block = HankelBlock.join(leaves)
    usual = (longest + 1) // 2 if method == "length" else max(exact.shape)
    rows, columns = select_baseline(block, method, size or usual, seed)
    independent = reduce_exactly(block.matrix[rows][:, columns], dense_eliminator(work.memory))
    block_rank = None if independent.unfinished else len(independent.rows)
    evidence = exact.evidence and weakest([exact.evidence, independent.evidence])
    selected = SelectedBasis.of(exact.size, block.rows[rows], block.columns[columns])
    return replace(selected, rank=exact.rank, block_rank=block_rank, evidence=evidence)
