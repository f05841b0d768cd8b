"""Row-wise AdaGrad, for float32 matrices of which each step touches a few rows.

Each row has one accumulator, `squares[row]`: the sum over past steps of its gradient's mean square.
The row's step size is the learning rate divided by the square root of that sum.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel

_INITIAL_SQUARE = 0.01


def initial_squares(rows: int) -> Array:
    """Return AdaGrad's initial sums of squared gradients, one for each of `rows` rows.

    They start above 0, so no step divides by 0.
    """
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
    """Take one AdaGrad step in place: move `weights[row]` along `direction`.

    `square`, the gradient's mean square, is first added to the accumulator `squares[row]`, and the
    step size is `rate` over the root of that. For a gradient c * `direction`, pass c times the
    learning rate as `rate`, so that the product need not be formed.
    """
    squares[row] += square
    step = np.float32(rate / np.sqrt(squares[row]))
    for j in range(len(direction)):
        weights[row, j] += step * direction[j]


def shrink_rows(weights: Array, squares: Array, amount: float) -> None:
    """Shrink `weights` in place by the proximal step of a squared L2 penalty.

    Each row has its own step size, from its AdaGrad accumulator in `squares`. `amount` is the
    learning rate times the penalty's weight.
    """
    weights *= (1 / (1 + amount / np.sqrt(squares)))[:, None]
