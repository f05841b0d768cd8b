"""Split a sparse matrix into smaller problems by its pattern of non-zeros."""

import numpy as np
import scipy.sparse  # it imports csgraph on first use, which most small jobs never make
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices

Part = tuple[Array, Array]

_SMALL = 128  # rows plus columns, below which components are batched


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


def components(matrix: csr_array) -> list[Part]:
    """Return the (rows, columns) of the connected components, whose ranks add up to the matrix's.

    Small components are batched, since extracting one costs more than eliminating it.
    """
    height = matrix.shape[0]
    size = sum(matrix.shape)
    pointers = np.append(matrix.indptr, np.full(matrix.shape[1], matrix.nnz, np.int32))
    graph = csr_array((np.ones(matrix.nnz), matrix.indices + height, pointers), (size, size))
    labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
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
