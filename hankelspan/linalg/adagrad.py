"""Row-wise AdaGrad, for float32 matrices of which each step touches a few rows.

Each row has one accumulator, `squares[row]`: the sum over past steps of its gradient's mean square.
The row's step size is the learning rate divided by the square root of that sum.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel

_INITIAL_SQUARE = 0.01


def initial_squares(rows: int) -> Array:
    """Return the accumulators of that many rows. They start above 0, so no step divides by 0."""
    return np.full(rows, _INITIAL_SQUARE, np.float32)


@inline_kernel
def mean_square(vector: Array) -> float:
    """Return the mean of the squared entries of a float32 vector."""
    total = np.float32(0)
    for j in range(len(vector)):
        total += vector[j] * vector[j]
    return total / len(vector)  # type: ignore[return-value]


@inline_kernel
def update_row(
    weights: Array,
    squares: Array,
    row: int,
    direction: Array,
    square: float,
    rate: float | np.float32,
) -> None:
    """Add `square` to a row's accumulator, and move the row along `direction` by one step.

    `square` is the gradient's mean square. For a gradient c * `direction`, pass c times the
    learning rate as `rate`, so that the product need not be formed.
    """
    squares[row] += square
    step = np.float32(rate / np.sqrt(squares[row]))
    for j in range(len(direction)):
        weights[row, j] += step * direction[j]


def shrink_rows(weights: Array, squares: Array, amount: float) -> None:
    """Apply the proximal step of a squared L2 penalty in place, at each row's own step size.

    `amount` is the learning rate times the penalty's weight.
    """
    weights *= (1 / (1 + amount / np.sqrt(squares)))[:, None]
