"""A probabilistic automaton, and the forward and backward passes over it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.models.automaton import AutomatonModel
from hankelspan.sequences.corpus import Corpus

_NEGLIGIBLE = np.float32(1e-7)  # a state less likely than this is skipped


@dataclass(frozen=True)
class PFA:
    """Probabilities, as float32: `transitions` is (symbols, from, to)."""

    initial: Array
    transitions: Array
    final: Array

    def passes(self, text: Array) -> tuple[Array, Array]:
        """Forward and backward weights of the state before each of `text[1:]`, all seen symbols.

        The product of two rows is that state's distribution, given its whole sequence.
        """
        forward, backward = np.zeros((2, len(text), len(self.final)), np.float32)
        _forward(text, self.initial, self.transitions, self.final, forward, np.zeros(len(text)))
        _backward(text, self.transitions, self.final, forward, backward)
        return forward[:-1], backward[:-1]


@dataclass(frozen=True)
class Distinct:
    """A corpus's distinct sequences, as a `Corpus.text`, with how often each occurs."""

    text: Array
    weights: Array

    @classmethod
    def of(cls, corpus: Corpus) -> Distinct:
        """In the order of their first occurrence."""
        raw, width, seen = corpus.text.tobytes(), corpus.text.itemsize, dict[bytes, int]()
        firsts = [
            seen.setdefault(raw[width * (before + 1) : width * end], number)
            for number, (before, end) in enumerate(pairwise(corpus.bounds.tolist()))
        ]
        counts = np.bincount(firsts, minlength=len(corpus))
        return cls(corpus.select(counts > 0).text, counts[counts > 0].astype(float))

    def logs(self, machine: PFA) -> Array:
        """Each sequence's log-probability. An unseen symbol is passed over."""
        rows, logs = np.empty((2, len(machine.final)), np.float32), np.zeros(len(self.weights))
        _forward(self.text, machine.initial, machine.transitions, machine.final, rows, logs)
        return logs


def as_recurrent(
    machines: Sequence[PFA], shares: Sequence[float], unigram: Array
) -> AutomatonModel:
    """The machines side by side, as one automaton."""
    initial = np.concatenate(
        [s * m.initial.astype(float) for m, s in zip(machines, shares, strict=True)]
    )
    transitions = np.zeros((len(machines[0].transitions), len(initial), len(initial)))
    edges = np.cumsum([0, *(len(machine.final) for machine in machines)])
    for machine, (first, last) in zip(machines, pairwise(edges), strict=True):
        transitions[:, first:last, first:last] = machine.transitions
    readout = np.vstack([transitions.sum(2), np.concatenate([m.final for m in machines])])
    total = readout.sum(0)
    transitions /= total[:, None]
    restart = np.zeros((len(transitions), len(initial)))
    return AutomatonModel(
        initial / initial.sum(), transitions, readout / total, restart, unigram, 0.0
    )


@bare_kernel
def _forward(
    text: Array, initial: Array, transitions: Array, final: Array, rows: Array, logs: Array
) -> None:
    """Add each sequence's log-probability to `logs`. `rows` are filled in a cycle, so two do.

    Row t is the distribution of the state before `text[t + 1]`. Each is scaled to sum to 1 and the
    scales go into the logarithm, so float32 is enough at any length.
    """
    states, sequence, at = len(final), 0, 0
    for t in range(len(text) - 1):
        if not text[t]:
            for j in range(states):
                rows[at, j] = initial[j]
        symbol, total, after = text[t + 1] - 1, np.float32(0), at + 1 if at + 1 < len(rows) else 0
        for j in range(states):
            rows[after, j] = rows[at, j] if symbol >= len(transitions) else 0
        for i in range(states if 0 <= symbol < len(transitions) else 0):
            weight = rows[at, i]
            if weight > _NEGLIGIBLE:
                for j in range(states):
                    rows[after, j] += weight * transitions[symbol, i, j]
        for j in range(states):
            total += rows[after, j] if symbol >= 0 else rows[at, j] * final[j]
        for j in range(states):
            rows[after, j] /= total
        logs[sequence] += np.log(total)
        sequence, at = sequence + (symbol < 0), after


@bare_kernel
def _backward(text: Array, transitions: Array, final: Array, forward: Array, rows: Array) -> None:
    """Row t is each state's probability of the rest of the sequence, from `text[t + 1]` on,
    scaled so that its product with the forward row is 1."""
    states = len(final)
    for t in range(len(text) - 2, -1, -1):
        symbol, total = text[t + 1] - 1, np.float32(0)
        for i in range(states):
            ahead = final[i] if symbol < 0 else np.float32(0)
            for j in range(0 if symbol < 0 else states):
                ahead += transitions[symbol, i, j] * rows[t + 1, j]
            rows[t, i] = ahead
            total += ahead * forward[t, i]
        for i in range(states):
            rows[t, i] /= total
