"""AdamW: gradient descent whose steps have about the same length, however steep the slope."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hankelspan.compiled import Array, simd_kernel

_BETA1 = 0.9
_BETA2 = 0.995
_EPSILON = 0.1
_TINY = 1e-12  # added to the moments, so that they never decay to slow subnormal numbers


class Adam:
    """Changes `parts`, contiguous arrays of float32, in place. Slopes under 0.1 count as flat."""

    def __init__(self, parts: Sequence[Array], decay: float = 0.0) -> None:
        self._parts, self._decay, self._steps = parts, decay, 0
        self._moments = [np.zeros((2, part.size), np.float32) for part in parts]

    def descend(self, slopes: Sequence[Array], pace: float) -> None:
        self._steps += 1
        bias_correction = 1 - _BETA2**self._steps
        for part, gradient, moments in zip(self._parts, slopes, self._moments, strict=True):
            _step(part.ravel(), gradient.ravel(), moments, pace, bias_correction, self._decay)


@simd_kernel
def _step(
    values: Array, slopes: Array, moments: Array, pace: float, warm: float, decay: float
) -> None:
    step = np.float32(pace * np.sqrt(warm))
    shrinkage = np.float32(1 - pace * decay)
    beta1, rest1 = np.float32(_BETA1), np.float32(1 - _BETA1)
    beta2, rest2 = np.float32(_BETA2), np.float32(1 - _BETA2)
    tiny, epsilon = np.float32(_TINY), np.float32(_EPSILON)
    for i in range(len(values)):
        moments[0, i] = beta1 * moments[0, i] + rest1 * slopes[i] + tiny
        moments[1, i] = beta2 * moments[1, i] + rest2 * slopes[i] ** 2 + tiny
        update = step * moments[0, i] / (np.sqrt(moments[1, i]) + epsilon)
        values[i] = shrinkage * values[i] - update
