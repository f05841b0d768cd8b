"""Tzeng's breadth-first search for the space that an automaton's forward vectors span."""

from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def reachable_basis(
    initial: Vector, transitions: Mapping[str, Vector], tolerance: float, orthogonal: bool = False
) -> Iterator[tuple[tuple[str, ...], Vector, Vector]]:
    """Yield each string whose forward vector is independent of the earlier ones, shortest first.

    The forward vector is `initial` times the `transitions` matrix of each symbol in turn.

    An item is (the string, its forward vector at unit length, the new orthonormal direction). A
    vector is new if its residual exceeds `tolerance` times its norm. With `orthogonal`, the search
    continues from the directions. That is more stable, but the vectors yielded are then no longer
    the strings' forward vectors.
    """
    basis = np.empty((0, len(initial)))
    scale = max((float(np.linalg.norm(matrix)) for matrix in transitions.values()), default=0)
    queue: deque[tuple[tuple[str, ...], Vector]] = deque([((), initial)])
    while queue and len(basis) < len(initial):
        string, state = queue.popleft()
        norm = float(np.linalg.norm(state))
        residual = state - (basis @ state) @ basis
        residual -= (basis @ residual) @ basis  # Gram-Schmidt twice, for stability
        rounding = 1e-14 * scale if string else 0.0
        if np.linalg.norm(residual) > tolerance * norm + rounding:
            direction = residual / np.linalg.norm(residual)
            basis = np.vstack([basis, direction])
            yield string, state / norm, direction
            onward = direction if orthogonal else state / norm
            queue.extend(((*string, s), onward @ matrix) for s, matrix in transitions.items())
