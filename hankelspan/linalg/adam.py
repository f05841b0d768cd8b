"""AdamW: gradient descent whose steps have about the same length, however steep the slope."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hankelspan.compiled import Array, simd_kernel


class Adam:
    """Changes `parts`, contiguous arrays of float32, in place. Slopes under 0.1 count as flat."""

    def __init__(self, parts: Sequence[Array], decay: float = 0.0) -> None:
        self._parts, self._decay, self._steps = parts, decay, 0
        self._moments = [np.zeros((2, part.size), np.float32) for part in parts]

    def descend(self, slopes: Sequence[Array], pace: float) -> None:
        self._steps += 1
        for part, slope, own in zip(self._parts, slopes, self._moments, strict=True):
            _step(part.ravel(), slope.ravel(), own, pace, 1 - 0.995**self._steps, self._decay)


@simd_kernel
def _step(
    values: Array, slopes: Array, moments: Array, pace: float, warm: float, decay: float
) -> None:
    single = np.float32
    step, kept, tiny = single(pace * np.sqrt(warm)), single(1 - pace * decay), single(1e-12)
    for i in range(len(values)):
        moments[0, i] = single(0.9) * moments[0, i] + single(0.1) * slopes[i] + tiny
        moments[1, i] = single(0.995) * moments[1, i] + single(0.005) * slopes[i] ** 2 + tiny
        values[i] = kept * values[i] - step * moments[0, i] / (np.sqrt(moments[1, i]) + single(0.1))
