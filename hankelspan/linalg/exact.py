"""The exact reducer: peel the matrix, then eliminate the remaining core modulo a prime."""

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
from hankelspan.linalg.split import Part, components, structural_rank, triangular_blocks
from hankelspan.linalg.threads import allowed_threads, blas

DenseEliminator = Callable[[csr_array, int], Selection]
"""A function that eliminates a matrix modulo a prime, or returns it whole, marked unfinished."""

_WORTH_SPLITTING = 1 << 23  # cells, above which the Dulmage-Mendelsohn form is tried
_LARGE = 100_000  # non-zeros, above which a sparse core tries both primes at once
_SMALL_BYTES = 1 << 26  # a part this small is never cut into panels, so its pivots are the same


def dense_eliminator(memory: float) -> DenseEliminator:
    """Return a function that selects a basis by dense elimination modulo a prime, in this process.

    If that needs more than `memory` bytes, it returns all rows and columns, marked unfinished.
    """

    def dense(matrix: csr_array, prime: int) -> Selection:
        """Select independent rows and columns, or all, marked unfinished, if memory is short."""
        needed = dense_bytes(*matrix.shape)
        return eliminate_dense(matrix, prime) if needed <= memory else keep_whole(matrix, needed)

    return dense


def reduce_exactly(
    matrix: csr_array, dense: DenseEliminator, largest_core: float = np.inf
) -> Selection:
    """Select the rows and columns of a largest block that is non-singular over the rationals.

    Entries that are alone in their row or column are peeled off first. The rest, the core, is
    eliminated modulo primes, with `dense` for its dense parts. If `dense` gives up, or the core has
    more than `largest_core` cells, the core is selected whole and the result marked unfinished.

    A finished block is certainly non-singular. If its evidence is "two primes", that it is a
    largest one is very likely, but not proved.
    """
    pivots, core = peel(matrix)
    height, width = core.matrix.shape
    if not height:
        return pivots
    if height * width > largest_core:
        selection = keep_whole(core.matrix, dense_bytes(height, width))
    else:
        selection = _reduce_core(core.matrix, dense)
    return Selection.union([pivots, selection.in_parent(core.rows, core.columns)])


def _reduce_core(core: csr_array, dense: DenseEliminator) -> Selection:
    """Select a basis of the `core` that peeling left, by elimination modulo one or two primes.

    Independence modulo a prime is a proof, so a rank that reaches the structural rank is exact.
    Otherwise a second prime is tried, and the higher rank is returned with the evidence "two
    primes". A large sparse core nearly always needs both, so it tries them at once, and then only
    full rank counts as exact. If `dense` gives up, the whole core is returned, marked unfinished.
    """
    primes = primes_for(core)
    cells = core.shape[0] * core.shape[1]
    if _LARGE < core.nnz < DENSE_ENOUGH * cells:
        first, second = _reduce_with_both_primes(core, primes, dense)
    else:
        first = reduce_modulo(core, primes[0], dense)
        second = None
    rank = len(first.rows)
    if first.unfinished or rank == min(core.shape):
        return first
    if second is None and rank == structural_rank(core):
        return first
    if second is None or second.unfinished:
        second = reduce_modulo(core, primes[1], dense)
    if second.unfinished or len(second.rows) == min(core.shape):
        return second
    return replace(max(first, second, key=lambda result: len(result.rows)), evidence="two primes")


def _reduce_with_both_primes(
    core: csr_array, primes: list[int], dense: DenseEliminator
) -> tuple[Selection, Selection]:
    """Select independent rows and columns of `core` modulo each of two primes, in parallel.

    Two threads help more here than in BLAS. The second selection is marked unfinished if only one
    thread is allowed, or if it meets a large dense part: it never calls `dense`, whose calls must
    come in a fixed order.
    """
    if allowed_threads.get() == 1:
        return reduce_modulo(core, primes[0], dense), keep_whole(core, 1)
    with ThreadPoolExecutor(1) as executor, blas().limit(limits=1):
        second = executor.submit(reduce_modulo, core, primes[1], dense_eliminator(_SMALL_BYTES))
        return reduce_modulo(core, primes[0], dense), second.result()


def reduce_modulo(matrix: csr_array, prime: int, dense: DenseEliminator) -> Selection:
    """Select a largest block that is non-singular modulo `prime`.

    Sparse elimination goes first, and `dense` takes each connected component of what is left. If it
    gives up on any, the whole matrix is returned, marked unfinished.
    """
    pivots, rest = eliminate_sparse(matrix, prime)
    selections = [pivots]
    if not rest.matrix.nnz:
        return Selection.union(selections)
    for rows, columns in components(rest.matrix):
        part = _reduce_component(rest.matrix[rows][:, columns], prime, dense)
        if part.unfinished:
            return keep_whole(matrix, part.unfinished)
        selections.append(part.in_parent(rest.rows[rows], rest.columns[columns]))
    return Selection.union(selections)


def _reduce_component(matrix: csr_array, prime: int, dense: DenseEliminator) -> Selection:
    """Select independent rows and columns of one connected component, modulo `prime`.

    `dense` does the elimination. A large matrix is first tried by its Dulmage-Mendelsohn blocks,
    but only if they cost far less than the whole, since one singular block wastes all that work.
    """
    height, width = matrix.shape
    if height * width > _WORTH_SPLITTING:
        blocks = triangular_blocks(matrix)
        split_cost = sum(_cost(len(rows), len(columns)) for rows, columns in blocks)
        cheap = 4 * split_cost < _cost(height, width)
        if cheap and (selection := _reduce_blocks(matrix, blocks, prime, dense)):
            return selection
    return dense(matrix, prime)


def _cost(height: int, width: int) -> int:
    """Return the order of the number of operations that dense elimination takes."""
    return height * width * min(height, width)


def _reduce_blocks(
    matrix: csr_array, blocks: list[Part], prime: int, dense: DenseEliminator
) -> Selection | None:
    """Return independent rows and columns of a block-triangular matrix, modulo `prime`.

    They are the union of those of its diagonal `blocks`. Returns None if a block is rank-deficient,
    since the entries off the diagonal then matter. Small blocks go first, to find it out cheaply.
    """
    selections = []
    for rows, columns in sorted(blocks, key=lambda block: len(block[0]) * len(block[1])):
        part = Selection(rows[:1], columns[:1])
        if len(rows) * len(columns) > 1:
            part = dense(matrix[rows][:, columns], prime).in_parent(rows, columns)
        if len(part.rows) < min(len(rows), len(columns)):
            return None
        selections.append(part)
    return Selection.union(selections)


def keep_whole(matrix: csr_array, needed: int) -> Selection:
    """Give up on reducing a matrix: select all its rows and columns, and mark that unfinished.

    `needed` is the memory, in bytes, that would have sufficed.
    """
    return Selection(np.arange(matrix.shape[0]), np.arange(matrix.shape[1]), unfinished=needed)


REDUCER = Reducer(
    lambda matrix, _seed, memory: reduce_exactly(matrix, dense_eliminator(memory)), at_once=2**31
)
