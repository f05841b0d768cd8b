"""Dense elimination of a matrix that is too large for one task, a panel of rows at a time.

The pivots of each earlier panel are eliminated from a panel, in order, and then it is reduced
itself. The first step is nearly all the work, and all later panels can do it in parallel.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.linalg.dense import (
    Echelon,
    centred_residues,
    eliminate_pivot_columns,
    pivot_columns,
)
from hankelspan.linalg.selection import Selection

WHOLE = 1 << 23  # cells of a matrix that one task takes
PANEL = 1 << 22  # cells of a panel, unless that would make more than _MOST_PANELS of them
_MOST_PANELS = 96


@dataclass(frozen=True)
class Panel:
    """A strip of rows of a matrix modulo a prime, without the columns of earlier pivots.

    `labels` are the rows' indices in the matrix, and `cells` their residues, which a float32 holds
    exactly. A reduced panel stands for [I | `cells`] after the column `swaps` of its pivots.
    """

    labels: Array
    cells: Array
    swaps: Array


def panel_rows(height: int, width: int) -> int:
    """Return the rows per panel (a strip of rows eliminated together) for this matrix shape."""
    return max(PANEL // width, math.ceil(height / _MOST_PANELS))


def panel_bytes(height: int, width: int) -> int:
    """Return the bytes that a task needs for one panel of rows of a matrix of this shape.

    That covers its panel, a reduced panel, their product and their stored forms.
    """
    return 36 * panel_rows(height, width) * width


def first_panel(matrix: csr_array, number: int, prime: int) -> Panel:
    """Return panel `number` of the matrix, a strip of its rows modulo `prime`, unreduced."""
    size = panel_rows(*matrix.shape)
    rows = np.arange(number * size, min((number + 1) * size, matrix.shape[0]), dtype=np.int32)
    return Panel(rows, centred_residues(matrix[rows], prime), np.empty(0, np.int64))


def apply_pivots(panel: Panel, earlier: Iterable[Panel], prime: int) -> Panel:
    """Return the panel with the pivots of `earlier` eliminated and their columns removed.

    `earlier` yields the next reduced panels in order. Only one is held in memory at a time.
    """
    cells = panel.cells.astype(np.float64)
    left = 0
    scratch = np.empty(cells.size)
    for pivots in earlier:
        eliminate_pivot_columns(
            cells, left, pivots.swaps + left, pivots.cells.astype(np.float64), prime, scratch
        )
        left += len(pivots.swaps)
    return Panel(panel.labels, cells[:, left:].astype(np.float32), panel.swaps)


def reduce_panel(panel: Panel, prime: int) -> Panel:
    """Return a panel's independent rows in reduced echelon form."""
    echelon = Echelon(panel.cells.astype(np.float64), prime)
    rank = echelon.reduce(0, len(panel.labels), 0)
    rest = echelon.cells[:rank, rank:].astype(np.float32)
    return Panel(panel.labels[echelon.labels[:rank]], rest, echelon.swaps[:rank])


def join_pivots(labels: list[Array], swaps: list[Array], width: int) -> Selection:
    """Return the pivots' rows and columns in the whole matrix, which has `width` columns.

    For each reduced panel in order, `labels` has its pivot rows' indices and `swaps` the column
    swaps that brought its pivots to the front.
    """
    lefts = np.cumsum([0, *map(len, swaps)])
    moved = np.concatenate(
        [panel_swaps + left for panel_swaps, left in zip(swaps, lefts, strict=False)]
    )
    return Selection(np.concatenate(labels), pivot_columns(moved, width))
