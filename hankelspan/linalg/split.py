"""Split a sparse matrix into smaller problems by its pattern of non-zeros."""

import numpy as np
import scipy.sparse  # it imports csgraph on first use, which would add a twentieth to a small job
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices, kernel
from hankelspan.linalg.selection import pattern

Part = tuple[Array, Array]

_SMALL = 128  # rows plus columns, below which components are batched
_FEW_STEPS = 1 << 30  # rows times non-zeros, up to which a search from each row is quick enough


def maximum_matching(matrix: csr_array) -> Array:
    """Return a maximum bipartite matching, as each row's column or -1.

    It is found as a maximum flow, since SciPy's own matching takes minutes on some Hankel matrices.
    """
    (height, width) = matrix.shape
    (rows, columns) = matrix.nonzero()
    source, sink = height + width, height + width + 1
    tails = np.concatenate([np.full(height, source), rows, height + np.arange(width)])
    heads = np.concatenate([np.arange(height), height + columns, np.full(width, sink)])
    edges = tails.astype(np.int32), heads.astype(np.int32)
    graph = csr_array((np.ones(len(tails), np.int32), edges), (sink + 1, sink + 1))
    flow = scipy.sparse.csgraph.maximum_flow(graph, source, sink).flow[:height].tocoo()
    matched = np.full(height, -1)
    matched[flow.row[flow.data > 0]] = flow.col[flow.data > 0] - height
    return matched


def structural_rank(matrix: csr_array) -> int:
    """Return the size of a maximum matching, which no rank of this pattern of non-zeros exceeds."""
    if matrix.shape[0] * matrix.nnz > _FEW_STEPS:
        return int((maximum_matching(matrix) >= 0).sum())
    by_row, by_column = (np.full((3, side), -1, np.int32) for side in matrix.shape)
    _augment(*pattern(matrix), *by_row[:2], *by_column)
    return int((by_row[0] >= 0).sum())


@kernel
def _augment(
    indptr: Array,
    indices: Array,
    column_of: Array,
    queue: Array,
    row_of: Array,
    seen_from: Array,
    reached_by: Array,
) -> None:
    """Find a maximum matching of a CSR pattern, by a breadth-first search from each row in turn.

    The matching is left in `column_of` and `row_of`. All but the pattern must arrive filled with
    -1. A column records which search last saw it, and through which row.
    """
    for start in range(len(column_of)):
        queue[0], head, tail, free = start, 0, 1, -1
        while head < tail and free < 0:
            row = queue[head]
            head += 1
            for column in indices[indptr[row] : indptr[row + 1]]:
                if seen_from[column] != start:
                    seen_from[column], reached_by[column] = start, row
                    if row_of[column] < 0:
                        free = column
                        break
                    queue[tail] = row_of[column]
                    tail += 1
        while free >= 0:
            row = row_of[free] = reached_by[free]
            column_of[row], free = free, column_of[row]


@kernel
def _label_components(indptr: Array, indices: Array, labels: Array) -> None:
    """Number the connected components of a CSR pattern, in the order of their first vertices.

    The vertices are the rows and then the columns. `labels` arrives as 0, 1, 2 and so on, and
    serves as a union-find forest in which every parent precedes its child.
    """
    height = len(indptr) - 1
    for row in range(height):
        for at in range(indptr[row], indptr[row + 1]):
            one, other = row, height + indices[at]
            while labels[one] != labels[other]:  # Rem's algorithm, with splicing
                if labels[one] < labels[other]:
                    one, other = other, one
                parent, labels[one] = labels[one], labels[other]
                one = parent
    count = 0
    for vertex in range(len(labels)):
        is_root = labels[vertex] == vertex
        labels[vertex] = count if is_root else labels[labels[vertex]]
        count += is_root


def components(matrix: csr_array) -> list[Part]:
    """Return the (rows, columns) of the connected components, whose ranks add up to the matrix's.

    Small components are batched, since extracting one costs more than eliminating it.
    """
    height = matrix.shape[0]
    labels = np.arange(sum(matrix.shape), dtype=np.int32)
    _label_components(*pattern(matrix), labels)
    sizes = np.bincount(labels)
    small = sizes < _SMALL
    batches = -1 - np.cumsum(sizes * small) // _SMALL  # negative, unlike any component's label
    labels = np.where(small, batches, np.arange(len(sizes)))[labels]
    return _group_by_label(labels[:height], labels[height:])


def triangular_blocks(matrix: csr_array) -> list[Part]:
    """Return the (rows, columns) of the diagonal blocks of the Dulmage-Mendelsohn form.

    The overdetermined and the underdetermined part are one rectangular block each. If each block
    has full rank, their pivots together reach the structural rank.
    """
    column_of = maximum_matching(matrix)
    matched = indices(column_of >= 0)
    row_of = np.full(matrix.shape[1], -1)
    row_of[column_of[matched]] = matched
    rows, columns = matrix.nonzero()
    # Vertices are rows, and two more: one for all unmatched columns, one for all unmatched rows.
    wide = matrix.shape[0]
    tall = matrix.shape[0] + 1
    row_vertex = np.where(column_of >= 0, np.arange(wide), tall)
    column_vertex = np.where(row_of >= 0, row_of, wide)
    edges = row_vertex[rows], column_vertex[columns]
    graph = csr_array((np.ones(len(rows)), edges), (tall + 1, tall + 1))
    count, labels = scipy.sparse.csgraph.connected_components(graph, connection="strong")
    search = scipy.sparse.csgraph.breadth_first_order
    labels[search(graph, tall, return_predecessors=False)] = count
    labels[search(graph.T, wide, return_predecessors=False)] = count + 1
    return _group_by_label(labels[row_vertex], labels[column_vertex])


def _group_by_label(row_labels: Array, column_labels: Array) -> list[Part]:
    """Return (row indices, column indices) for each label that both rows and columns have."""
    names = np.intersect1d(row_labels, column_labels)

    def members(labels: Array) -> list[Array]:
        """For each label that rows and columns both have, return its indices in `labels`."""
        order = np.argsort(labels, kind="stable")
        firsts = np.searchsorted(labels[order], names)
        lasts = np.searchsorted(labels[order], names + 1)
        return [order[first:last] for first, last in zip(firsts, lasts, strict=True)]

    return list(zip(members(row_labels), members(column_labels), strict=True))
