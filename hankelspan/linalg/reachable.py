"""The space that an automaton's forward vectors span (Tzeng's search)."""

from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def reachable_basis(
    initial: Vector, transitions: Mapping[str, Vector], tolerance: float, orthogonal: bool = False
) -> Iterator[tuple[tuple[str, ...], Vector, Vector]]:
    """Shortest first: each string that adds a dimension, its state scaled to length 1, and the new
    direction. With `orthogonal`, the search goes on from the directions, which is more stable, but
    the states are then no longer the strings' own."""
    basis = np.empty((0, len(initial)))
    scale = max((float(np.linalg.norm(matrix)) for matrix in transitions.values()), default=0)
    queue: deque[tuple[tuple[str, ...], Vector]] = deque([((), initial)])
    while queue and len(basis) < len(initial):
        string, state = queue.popleft()
        length = float(np.linalg.norm(state))
        rest = state - (basis @ state) @ basis
        rest -= (basis @ rest) @ basis  # Gram-Schmidt twice, for stability
        rounding = 1e-14 * scale if string else 0.0
        if np.linalg.norm(rest) > tolerance * length + rounding:
            direction = rest / np.linalg.norm(rest)
            basis = np.vstack([basis, direction])
            yield string, state / length, direction
            onward = direction if orthogonal else state / length
            queue.extend(((*string, s), onward @ matrix) for s, matrix in transitions.items())
