"""Probabilistic finite automata (PFAs), their likelihoods and their mixtures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hankelspan.automata.algebra import direct_sum
from hankelspan.automata.forward import scaled_backward, scaled_forward
from hankelspan.compiled import Array
from hankelspan.models.automaton import AutomatonModel
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class PFA:
    """An automaton of float32 probabilities. `transitions` is (symbols, from, to)."""

    initial: Array
    transitions: Array
    final: Array

    def forward_backward(self, text: Array) -> tuple[Array, Array]:
        """Run forward-backward on `text`; return both arrays, shaped (len(text) - 1, states).

        The product of their rows t is the posterior of the state before `text[t + 1]`, given its
        whole sequence. The text must have no unseen symbol.
        """
        forward, backward = np.zeros((2, len(text), len(self.final)), np.float32)
        scaled_forward(
            text, self.initial, self.transitions, self.final, forward, np.zeros(len(text))
        )
        scaled_backward(text, self.transitions, self.final, forward, backward)
        return forward[:-1], backward[:-1]


@dataclass(frozen=True)
class DistinctSequences:
    """A corpus's distinct sequences, as a `Corpus.text`. `weights` counts each one's copies."""

    text: Array
    weights: Array

    @classmethod
    def of(cls, corpus: Corpus) -> DistinctSequences:
        """Collect the distinct sequences, in the order of their first occurrence."""
        raw, width = corpus.text.tobytes(), corpus.text.itemsize
        seen: dict[bytes, int] = {}
        firsts = [
            seen.setdefault(raw[width * (before + 1) : width * end], number)
            for number, (before, end) in enumerate(pairwise(corpus.bounds.tolist()))
        ]
        counts = np.bincount(firsts, minlength=len(corpus))
        return cls(corpus.select(counts > 0).text, counts[counts > 0].astype(float))

    def log_probabilities(self, pfa: PFA) -> Array:
        """Return each sequence's log-probability under `pfa`. An unseen symbol is skipped."""
        rows = np.empty((2, len(pfa.final)), np.float32)
        logs = np.zeros(len(self.weights))
        scaled_forward(self.text, pfa.initial, pfa.transitions, pfa.final, rows, logs)
        return logs


def mixture_model(
    members: Sequence[PFA], shares: Sequence[float], unigram: Array
) -> AutomatonModel:
    """Return the mixture of `members` as one unsmoothed model, normalised again in float64.

    `shares` are the members' weights. Its states are all of theirs, side by side.
    """
    weighted = [
        (share * pfa.initial.astype(float), pfa.transitions, pfa.final)
        for pfa, share in zip(members, shares, strict=True)
    ]
    initial, transitions, final = direct_sum(weighted)
    readout = np.vstack([transitions.sum(2), final])
    total = readout.sum(0)
    transitions /= total[:, None]
    restart = np.zeros((len(transitions), len(initial)))
    return AutomatonModel(
        initial / initial.sum(), transitions, readout / total, restart, unigram, 0.0
    )
