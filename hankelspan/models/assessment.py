"""How good a trained model is on data that it was not fitted on, beside a plain baseline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array


@dataclass(frozen=True)
class Assessment:
    """A model's score beside a baseline's, both on the same held-out `sequences`.

    `measure` is the score's key in the result of `evaluate`. `standard_error` is the model's.
    """

    measure: str
    model: float
    standard_error: float
    baseline: float
    baseline_name: str
    sequences: int


def ratio_with_error(
    sums: Array, sizes: Array | float = 1.0, independent: float = 1.0
) -> tuple[float, float]:
    """Return the ratio Σ `sums` / Σ `sizes`, such as bits a symbol, and its standard error.

    Both have an entry for each sequence. `independent` is the fraction of the sequences that are
    not copies or overlaps of others.
    """
    sizes = np.broadcast_to(sizes, len(sums)).astype(float)
    value = float(sums.sum() / sizes.sum())
    variance = np.square(sums - value * sizes).sum() / max(len(sums) - 1, 1)
    return value, float(np.sqrt(variance / (independent * len(sums))) / sizes.mean())
