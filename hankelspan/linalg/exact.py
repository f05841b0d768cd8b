"""The exact reducer: peel, then finish the core modulo a prime."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.linalg.dense import dense_bytes, eliminate_dense
from hankelspan.linalg.peel import peel
from hankelspan.linalg.primes import primes_for
from hankelspan.linalg.selection import Reducer, Selection
from hankelspan.linalg.sparse import DENSE_ENOUGH, eliminate_sparse
from hankelspan.linalg.split import Part, components, match, triangular_blocks
from hankelspan.linalg.threads import allowed, blas

Dense = Callable[[csr_array, int], Selection]
"""A function that eliminates a matrix modulo a prime, or returns it whole, marked unfinished."""

_WORTH_SPLITTING = 1 << 23  # cells, above which the Dulmage-Mendelsohn form is tried
_LARGE = 100_000  # non-zeros, above which a sparse core tries both primes at once
_SMALL_BYTES = 1 << 26  # a part this small is never cut into panels, so its pivots are the same


def within(memory: float) -> Dense:
    """Eliminate in this process whatever fits in `memory` bytes."""

    def dense(matrix: csr_array, prime: int) -> Selection:
        needed = dense_bytes(*matrix.shape)
        return eliminate_dense(matrix, prime) if needed <= memory else whole(matrix, needed)

    return dense


def reduce_exactly(matrix: csr_array, dense: Dense, largest_core: float = np.inf) -> Selection:
    """A basis over the rationals. The core is kept whole if `dense` gives up on a part of it.

    So is one with more than `largest_core` cells, without any arithmetic being tried.
    """
    pivots, core = peel(matrix)
    height, width = core.matrix.shape
    if not height:
        return pivots
    if height * width > largest_core:
        found = whole(core.matrix, dense_bytes(height, width))
    else:
        found = _finish(core.matrix, dense)
    return Selection.union([pivots, found.within(core.rows, core.columns)])


def _finish(core: csr_array, dense: Dense) -> Selection:
    """Independence modulo a prime is a proof. A rank below the structural one is tried twice.

    A large sparse core is nearly always below it, so there both primes are tried at once.
    """
    primes = primes_for(core)
    cells = core.shape[0] * core.shape[1]
    if _LARGE < core.nnz < DENSE_ENOUGH * cells:
        first, second = _side_by_side(core, primes, dense)
    else:
        first = reduce_modulo(core, primes[0], dense)
        second = None
    rank = len(first.rows)
    if first.unfinished or rank == min(core.shape):
        return first
    if second is None and rank == (match(core) >= 0).sum():
        return first
    if second is None or second.unfinished:
        second = reduce_modulo(core, primes[1], dense)
    if second.unfinished or len(second.rows) == min(core.shape):
        return second
    return replace(max(first, second, key=lambda found: len(found.rows)), evidence="two primes")


def _side_by_side(core: csr_array, primes: list[int], dense: Dense) -> tuple[Selection, Selection]:
    """On two threads if there are two, which BLAS has less use for. The second prime gives up on a
    large dense part, and so asks nothing of `dense` out of turn."""
    if allowed.get() == 1:
        return reduce_modulo(core, primes[0], dense), whole(core, 1)
    with ThreadPoolExecutor(1) as spare, blas().limit(limits=1):
        second = spare.submit(reduce_modulo, core, primes[1], within(_SMALL_BYTES))
        return reduce_modulo(core, primes[0], dense), second.result()


def reduce_modulo(matrix: csr_array, prime: int, dense: Dense) -> Selection:
    """A largest block that is non-singular modulo `prime`; or everything, marked unfinished."""
    pivots, rest = eliminate_sparse(matrix, prime)
    found = [pivots]
    if not rest.matrix.nnz:
        return Selection.union(found)
    for rows, columns in components(rest.matrix):
        part = _reduce_component(rest.matrix[rows][:, columns], prime, dense)
        if part.unfinished:
            return whole(matrix, part.unfinished)
        found.append(part.within(rest.rows[rows], rest.columns[columns]))
    return Selection.union(found)


def _reduce_component(matrix: csr_array, prime: int, dense: Dense) -> Selection:
    """The blocks are tried only if they cost little, since a singular one wastes all their work."""
    height, width = matrix.shape
    if height * width > _WORTH_SPLITTING:
        blocks = triangular_blocks(matrix)
        split_cost = sum(_cost(len(rows), len(columns)) for rows, columns in blocks)
        cheap = 4 * split_cost < _cost(height, width)
        if cheap and (found := _reduce_blocks(matrix, blocks, prime, dense)):
            return found
    return dense(matrix, prime)


def _cost(height: int, width: int) -> int:
    return height * width * min(height, width)


def _reduce_blocks(
    matrix: csr_array, blocks: list[Part], prime: int, dense: Dense
) -> Selection | None:
    """None if a diagonal block is singular: the entries off the diagonal then matter. The small
    blocks go first, so that this is found out cheaply."""
    found = []
    for rows, columns in sorted(blocks, key=lambda block: len(block[0]) * len(block[1])):
        part = Selection(rows[:1], columns[:1])
        if len(rows) * len(columns) > 1:
            part = dense(matrix[rows][:, columns], prime).within(rows, columns)
        if len(part.rows) < min(len(rows), len(columns)):
            return None
        found.append(part)
    return Selection.union(found)


def whole(matrix: csr_array, needed: int) -> Selection:
    return Selection(np.arange(matrix.shape[0]), np.arange(matrix.shape[1]), unfinished=needed)


REDUCER = Reducer(
    lambda matrix, _seed, memory: reduce_exactly(matrix, within(memory)), at_once=2**31
)
