"""How good a trained model is on data that it was not fitted on, beside a plain baseline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array


@dataclass(frozen=True)
class Assessment:
    """The `measure`, by its key in `evaluate`'s result, for the model and for the baseline.

    Both are measured on the same held-out `sequences`. `standard_error` is the model's.
    """

    measure: str
    model: float
    standard_error: float
    baseline: float
    baseline_name: str
    sequences: int


def ratio(sums: Array, sizes: Array | float = 1.0, independent: float = 1.0) -> tuple[float, float]:
    """Return Σ `sums` / Σ `sizes` over some sequences, and its standard error.

    `independent` is the share of them that are not copies or overlaps of others.
    """
    sizes = np.broadcast_to(sizes, len(sums)).astype(float)
    value = float(sums.sum() / sizes.sum())
    spread = np.square(sums - value * sizes).sum() / max(len(sums) - 1, 1)
    return value, float(np.sqrt(spread / (independent * len(sums))) / sizes.mean())
