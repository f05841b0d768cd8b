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
from hankelspan.hankel.selection.rivals import choose
from hankelspan.hankel.selection.row_span import Reduction
from hankelspan.hankel.selection.witnesses import Pivots
from hankelspan.limits import require_memory
from hankelspan.linalg import panels
from hankelspan.linalg.exact import Dense, reduce_exactly, whole, within
from hankelspan.linalg.selection import Selection, weakest
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.spans import BYTES_PER_ENTRY, load_joined
from hankelspan.tasks.tables import load_trie
from hankelspan.tasks.witnesses import SettledStrings
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    nonzeros: int


@dataclass(frozen=True)
class DenseCore:
    """A matrix that is too large to eliminate in one task. It is no taller than it is wide, having
    been `flipped` if need be."""

    matrix: csr_array
    prime: int
    flipped: bool


@dataclass(frozen=True)
class Selected:
    """A basis, or with `reduced` false, one side of it: `own`, and the pivots in `parts`.

    `rank` is the complete matrix's and `block_rank` the sub-block's; None where unknown.
    `unfinished` is the memory that a core, kept whole, would have needed. With `waiting`, there is
    no basis yet: that core has to be eliminated first.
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
    def of(cls, size: Size, prefixes: Strings, suffixes: Strings) -> Selected:
        return cls(size, Pivots(prefixes, suffixes), [len(prefixes), len(suffixes)])


def load_basis(checkpoints: Checkpoints, name: str) -> tuple[Strings, Strings]:
    """The prefixes and the suffixes."""
    selected = checkpoints.load(Selected, name)
    found = Pivots.concatenate(
        [*(checkpoints.load(Pivots, p) for p in selected.parts), selected.own]
    )
    return found.rows, found.columns


@dataclass(frozen=True)
class Attempt:
    """One try at the root. It keeps whole a core of more than `largest_core` cells. `outgrown`
    only tells it from an earlier try that had too little memory."""

    backward: bool = False
    largest_core: int | None = None
    outgrown: int = 0


def reduce_root(
    work: Work, children: list[str], passes: list[str], parts: list[str], how: Reduction,
    attempt: Attempt, cores: list[str],
) -> Selected:  # fmt: skip
    """`passes` give the size, forwards and backwards. `cores` answer for the dense cores that
    earlier tries waited for, in order: the work up to each is the same every time."""
    forward, backward = (work.peek(SettledStrings, name) for name in passes)
    size, span = Size(forward.rows, backward.rows, forward.nonzeros), load_joined(work, children)
    own, found = Pivots(span.block.rows, span.block.columns[:0]), None
    if how.applies(span):
        largest = np.inf if attempt.largest_core is None else attempt.largest_core
        try:
            found = how.select(span.block.matrix, work.memory, largest, _dense(work, cores))
        except _Waiting as waiting:
            return Selected(size, own[:0], [0, 0], waiting=waiting.args[0])
        own = Pivots(span.block.rows[found.rows], span.block.columns[found.columns])
    own = own.mirrored() if attempt.backward else own
    settled = sum(len(work.peek(Pivots, name).rows) for name in parts)
    selected = Selected(size, own, [settled + len(own.rows), settled + len(own.columns)], parts)
    if found is None or found.unfinished:
        return replace(selected, reduced=bool(found), unfinished=found.unfinished if found else 0)
    rank, evidence = selected.shape[0], weakest([span.evidence, found.evidence])
    return replace(selected, rank=rank, block_rank=rank, evidence=evidence)


class _Waiting(Exception):
    """Holds the `DenseCore` that has no answer yet."""


def _dense(work: Work, cores: list[str]) -> Dense:
    answers = iter(cores)

    def dense(matrix: csr_array, prime: int) -> Selection:
        height, width = sorted(matrix.shape)
        if height * width <= panels.WHOLE:
            return within(work.memory)(matrix, prime)
        if name := next(answers, None):
            return work.load(Selection, name)
        if (needed := panels.panel_bytes(height, width)) > work.memory:
            return whole(matrix, needed)
        flipped = height < matrix.shape[0]
        raise _Waiting(DenseCore(matrix.T.tocsr() if flipped else matrix, prime, flipped))

    return dense


def clear_panel(
    work: Work, root: str, number: int, earlier: list[str], reduced: list[str], last: bool
) -> panels.Panel:
    """Take a panel from its `earlier` task, or else from the core; clear it by the next `reduced`
    ones; and if those are the `last` before it, reduce it."""
    core = (work.peek if earlier else work.load)(Selected, root).waiting
    assert core is not None
    if earlier:
        panel = work.load(panels.Panel, earlier[0])
    else:
        panel = panels.first_panel(core.matrix, number, core.prime)
    panel = panels.cleared(panel, (work.load(panels.Panel, name) for name in reduced), core.prime)
    return panels.reduced(panel, core.prime) if last else panel


def join_panels(work: Work, reduced: list[str], width: int, flipped: bool) -> Selection:
    found = [work.peek(panels.Panel, name) for name in reduced]
    chosen = panels.selection_of([p.labels[:] for p in found], [p.swaps[:] for p in found], width)
    return Selection(chosen.columns, chosen.rows) if flipped else chosen


def pair_passes(work: Work, row_pass: str, column_pass: str) -> Selected:
    """Where the second root was reduced, its pivots name both sides."""
    rows, columns = work.load(Selected, row_pass), work.load(Selected, column_pass)
    return (
        columns if columns.reduced else Selected.of(rows.size, rows.own.rows, columns.own.columns)
    )


def select_as_rival(
    work: Work, tables: list[str], hankel: HankelSpec, branches: list[Branch], method: str,
    size: int | None, seed: int, spanning: str,
) -> Selected:  # fmt: skip
    """A rival gets as many strings as ROW-SPAN took, or strings of up to half the length."""
    exact = work.peek(Selected, spanning)
    needed, remedy = 2 * BYTES_PER_ENTRY * exact.size.nonzeros, f"Use {option('method', 'span')}"
    require_memory(
        needed, work.memory, f"{option('method', method)} on the complete matrix", remedy
    )
    leaves, longest = [], 0
    for table, branch in zip(tables, branches, strict=True):
        trie = load_trie(work, table, hankel, branch)
        leaves.append(HankelBlock.count(trie, trie.rows))
        longest = max(longest, int(trie.depth.max(initial=0)))
    block, usual = (
        HankelBlock.join(leaves),
        (longest + 1) // 2 if method == "length" else max(exact.shape),
    )
    rows, columns = choose(block, method, size or usual, seed)
    found = reduce_exactly(block.matrix[rows][:, columns], within(work.memory))
    block_rank = None if found.unfinished else len(found.rows)
    evidence = exact.evidence and weakest([exact.evidence, found.evidence])
    selected = Selected.of(exact.size, block.rows[rows], block.columns[columns])
    return replace(selected, rank=exact.rank, block_rank=block_rank, evidence=evidence)
