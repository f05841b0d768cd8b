"""Candidates, their held-out scores, and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hankelspan.compiled import Array

_SLICES = 32
WORTH = 0.004  # of the bits: what a simpler model may cost, and a slower one must save
_ERRORS = 1.5  # standard errors by which a candidate is measurably worse


@dataclass(frozen=True)
class Candidate:
    """Settings, and their bits per held-out symbol. The kind gives `smoothing` its meaning.
    `slices` are the bits on equal parts of the held-out data."""

    kind: str
    max_length: int
    states: int
    smoothing: list[list[float]]
    bits: float | None = None
    slices: list[float] = field(default_factory=list)

    @property
    def standard_error(self) -> float:
        return float(np.std(self.slices) / np.sqrt(max(len(self.slices) - 1, 1)))

    def scored(self, probabilities: Array) -> Candidate:
        """By the held-out symbols that are in the alphabet."""
        costs = -np.log2(probabilities[probabilities > 0])
        parts = np.array_split(costs, min(_SLICES, len(costs))) if len(costs) else []
        bits = float(costs.sum() / max(len(costs), 1))
        return replace(self, bits=bits, slices=[round(float(part.mean()), 7) for part in parts])


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The fewest bits; rounding keeps the choice the same on every machine."""
    return min(candidates, key=lambda c: (round(c.bits or 0, 7), c.states, c.max_length))


def simplest(candidates: Sequence[Candidate]) -> Candidate:
    """The automaton of the fewest states that is not measurably worse than the best candidate, by
    their differences slice by slice; or else that one."""
    winner = best(candidates)
    good = [c for c in candidates if c.kind == "automaton" and _within_noise(c, winner)]
    return min(good, key=lambda c: (c.states, round(c.bits or 0, 7)), default=winner)


def is_as_good(candidate: Candidate, rival: Candidate) -> bool:
    return best([candidate, rival]) == candidate or _within_noise(candidate, rival)


def _within_noise(other: Candidate, winner: Candidate) -> bool:
    if len(other.slices) != len(winner.slices) or len(winner.slices) < _SLICES:
        return False
    loss = np.subtract(other.slices, winner.slices)
    noise = _ERRORS * loss.std(ddof=1) / np.sqrt(len(loss))
    return bool(loss.mean() <= min(noise, WORTH * (winner.bits or 0)))
