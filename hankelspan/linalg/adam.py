"""The AdamW optimiser, compiled for float32 arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hankelspan.compiled import Array, simd_kernel

_BETA1 = 0.9
_BETA2 = 0.995
_EPSILON = 0.1
_TINY = 1e-12  # added to the moments, so that they never decay to slow subnormal numbers


class Adam:
    """AdamW (Adam with decoupled weight decay) that updates parameter arrays in place.

    The `parameters` must be contiguous float32 arrays.
    Epsilon is large (0.1), so gradients below it give proportionally small steps. Only the second
    moment is corrected for bias.
    """

    def __init__(self, parameters: Sequence[Array], weight_decay: float = 0.0) -> None:
        """Start with zero moments for the float32 arrays `parameters`, which `descend` updates.

        Each step also shrinks them by the fraction `weight_decay` times the learning rate.
        """
        self._parameters, self._weight_decay, self._steps = parameters, weight_decay, 0
        self._moments = [np.zeros((2, part.size), np.float32) for part in parameters]

    def descend(self, gradients: Sequence[Array], learning_rate: float) -> None:
        """Take one step, given a gradient for each array of parameters."""
        self._steps += 1
        bias_correction = 1 - _BETA2**self._steps
        for part, gradient, moments in zip(self._parameters, gradients, self._moments, strict=True):
            _step(
                part.ravel(),
                gradient.ravel(),
                moments,
                learning_rate,
                bias_correction,
                self._weight_decay,
            )


@simd_kernel
def _step(
    parameters: Array,
    gradients: Array,
    moments: Array,
    learning_rate: float,
    bias_correction: float,
    weight_decay: float,
) -> None:
    """Apply one AdamW update to the flat array `parameters` and to its `moments`, in place.

    The rows of `moments` are the first and second moments. `bias_correction` is 1 - β₂ᵗ at step t.
    """
    step = np.float32(learning_rate * np.sqrt(bias_correction))
    shrinkage = np.float32(1 - learning_rate * weight_decay)
    beta1, rest1 = np.float32(_BETA1), np.float32(1 - _BETA1)
    beta2, rest2 = np.float32(_BETA2), np.float32(1 - _BETA2)
    tiny, epsilon = np.float32(_TINY), np.float32(_EPSILON)
    for i in range(len(parameters)):
        moments[0, i] = beta1 * moments[0, i] + rest1 * gradients[i] + tiny
        moments[1, i] = beta2 * moments[1, i] + rest2 * gradients[i] ** 2 + tiny
        update = step * moments[0, i] / (np.sqrt(moments[1, i]) + epsilon)
        parameters[i] = shrinkage * parameters[i] - update
