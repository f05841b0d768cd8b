"""Dense elimination of a matrix too large for one task, a panel of rows at a time.

A panel is cleared by the reduced panels before it, in order, and then reduced itself. Clearing is
nearly all of the work, and every later panel can do it at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.linalg.dense import Echelon, centred, clear, pivot_columns
from hankelspan.linalg.selection import Selection

WHOLE = 1 << 23  # cells of a matrix that one task takes
PANEL = 1 << 22  # cells of a panel, unless that would make more than _MOST_PANELS of them
_MOST_PANELS = 96


@dataclass(frozen=True)
class Panel:
    """Rows, by their `labels`, without the columns that earlier pivots took. A float32 holds a
    residue exactly. A reduced panel is [I | `cells`], after the column `swaps` of its pivots."""

    labels: Array
    cells: Array
    swaps: Array


def panel_rows(height: int, width: int) -> int:
    return max(PANEL // width, math.ceil(height / _MOST_PANELS))


def panel_bytes(height: int, width: int) -> int:
    """The panel, a reduced one, their product, and their stored forms."""
    return 36 * panel_rows(height, width) * width


def first_panel(matrix: csr_array, number: int, prime: int) -> Panel:
    size = panel_rows(*matrix.shape)
    rows = np.arange(number * size, min((number + 1) * size, matrix.shape[0]), dtype=np.int32)
    return Panel(rows, centred(matrix[rows], prime), np.empty(0, np.int64))


def cleared(panel: Panel, reduced: Iterable[Panel], prime: int) -> Panel:
    """`reduced` are the next panels in order; one at a time is held."""
    cells = panel.cells.astype(np.float64)
    left = 0
    scratch = np.empty(cells.size)
    for pivots in reduced:
        clear(cells, left, pivots.swaps + left, pivots.cells.astype(np.float64), prime, scratch)
        left += len(pivots.swaps)
    return Panel(panel.labels, cells[:, left:].astype(np.float32), panel.swaps)


def reduced(panel: Panel, prime: int) -> Panel:
    echelon = Echelon(panel.cells.astype(np.float64), prime)
    rank = echelon.reduce(0, len(panel.labels), 0)
    rest = echelon.cells[:rank, rank:].astype(np.float32)
    return Panel(panel.labels[echelon.labels[:rank]], rest, echelon.swaps[:rank])


def selection_of(labels: list[Array], swaps: list[Array], width: int) -> Selection:
    """From those two fields of every reduced panel."""
    lefts = np.cumsum([0, *map(len, swaps)])
    moved = np.concatenate([own + left for own, left in zip(swaps, lefts, strict=False)])
    return Selection(np.concatenate(labels), pivot_columns(moved, width))
