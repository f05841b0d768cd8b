"""Candidates, their held-out scores, and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hankelspan.compiled import Array

_SLICES = 32
MIN_GAIN = 0.004  # the fraction of the bits that a simpler model may cost, and a slower must save
_STANDARD_ERRORS = 1.5  # by which a candidate is measurably worse


@dataclass(frozen=True)
class Candidate:
    """A model's settings, and its `bits` per held-out symbol once it has been scored.

    `slices` are the bits on equal parts of the held-out data. The kind gives `smoothing` its
    meaning: an automaton's mix, a window's back-off weights, or a blend's training steps and then
    the share of any automaton beside it.
    """

    kind: str
    max_length: int
    states: int
    smoothing: list[list[float]]
    bits: float | None = None
    slices: list[float] = field(default_factory=list)

    @property
    def standard_error(self) -> float:
        """The standard error of `bits`, from its spread over slices of the held-out text."""
        return float(np.std(self.slices) / np.sqrt(max(len(self.slices) - 1, 1)))

    def scored(self, probabilities: Array) -> Candidate:
        """Return a copy whose score, in bits per symbol, is computed from `probabilities`.

        Those are the model's probabilities of the held-out symbols. Zeros mark symbols that
        training never saw, and are left out.
        """
        surprisals = -np.log2(probabilities[probabilities > 0])
        parts = np.array_split(surprisals, min(_SLICES, len(surprisals))) if len(surprisals) else []
        bits = float(surprisals.sum() / max(len(surprisals), 1))
        return replace(self, bits=bits, slices=[round(float(part.mean()), 7) for part in parts])


def best(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate with the fewest held-out bits, rounded so that all machines agree.

    An unscored one counts as 0 bits. Ties go to fewer states, and then to the shorter `max_length`.
    """
    return min(candidates, key=lambda c: (round(c.bits or 0, 7), c.states, c.max_length))


def simplest(candidates: Sequence[Candidate]) -> Candidate:
    """Return the smallest automaton that is not measurably worse than the best candidate.

    It must also be within the fraction `MIN_GAIN` of the best's bits. If there is none, or too
    little held-out data to tell, return the best candidate.
    """
    winner = best(candidates)
    good = [c for c in candidates if c.kind == "automaton" and _within_noise(c, winner)]
    return min(good, key=lambda c: (c.states, round(c.bits or 0, 7)), default=winner)


def is_as_good(candidate: Candidate, rival: Candidate) -> bool:
    """Return whether `candidate` is better than `rival`, or at least not measurably worse.

    A worse one fails if it loses more than the fraction `MIN_GAIN` of the bits, or if there is too
    little held-out data to tell.
    """
    return best([candidate, rival]) == candidate or _within_noise(candidate, rival)


def _within_noise(other: Candidate, winner: Candidate) -> bool:
    """Return whether `other` loses to `winner` by no more than noise, nor more than `MIN_GAIN`.

    The test is paired over slices of the held-out text, and fails if there are too few to tell.
    """
    if len(other.slices) != len(winner.slices) or len(winner.slices) < _SLICES:
        return False
    loss = np.subtract(other.slices, winner.slices)
    noise = _STANDARD_ERRORS * loss.std(ddof=1) / np.sqrt(len(loss))
    return bool(loss.mean() <= min(noise, MIN_GAIN * (winner.bits or 0)))
