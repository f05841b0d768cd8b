"""Stochastic gradient ascent on the likelihood of a probabilistic automaton.

Where many paths explain a sequence about equally well, their counts say little more than the
automaton that drew them. A Gibbs chain, like EM, then creeps. Adam's steps keep their length,
however flat the likelihood is.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from hankelspan.compiled import Array
from hankelspan.linalg.adam import Adam
from hankelspan.models.refine.counts import SPARSE_PRIORS, StateCounts
from hankelspan.models.refine.pfa import PFA
from hankelspan.sequences.corpus import Corpus

_BATCH_POSITIONS = 5_000
_LEARNING_RATE = 0.1


def ambiguity(pfa: PFA, text: Array) -> float:
    """Return the mean effective number of states that a position may be in, given its sequence.

    That is the inverse Simpson index of the state's posterior, averaged over `text`.
    """
    return float(np.mean(1 / np.square(np.multiply(*pfa.forward_backward(text))).sum(1)))


def expected_counts(pfa: PFA, text: Array, hidden: bool) -> StateCounts:
    """Return the expected emission and transition counts on `text` (the E-step of Baum-Welch).

    With `hidden`, they are an HMM's: the transitions are summed over the symbols.
    """
    forward, backward = pfa.forward_backward(text)
    posteriors = forward * backward
    moves = np.zeros_like(pfa.transitions)
    for symbol in np.unique(text)[1:]:
        positions = np.flatnonzero(text[1:] == symbol)
        matrix = pfa.transitions[symbol - 1]
        before = forward[positions]
        moves[symbol - 1] = matrix * (
            (before.T / (before @ matrix.sum(1))) @ backward[positions + 1]
        )
    emits = np.vstack([posteriors[text[1:] == 0].sum(0), moves.sum(2)])
    rows = moves.sum(0) if hidden else moves.reshape(-1, len(pfa.final))
    return StateCounts(emits, np.vstack([posteriors[text[:-1] == 0].sum(0), rows]), hidden)


def ascend(
    counts: StateCounts, corpus: Corpus, steps: int, generator: np.random.Generator
) -> StateCounts:
    """Train a probabilistic automaton on the likelihood of `corpus`, by `steps` of Adam.

    It starts from the emission and transition `counts`, and is returned as counts so large that no
    prior changes it. The parameters are the logarithms of the counts with their priors. The
    learning rate falls to zero over the second half of the steps.
    """
    priors = SPARSE_PRIORS[0] * counts.unigram[:, None], SPARSE_PRIORS[2] / counts.states
    tables = zip((counts.emits, counts.moves), priors, strict=True)
    logits = [np.log(table + prior, dtype=np.float32, order="C") for table, prior in tables]
    adam = Adam(logits)
    sequences = np.split(corpus.text[1:], corpus.bounds[1:-1])
    batch_size = max(_BATCH_POSITIONS * len(corpus) // len(corpus.text), 1)

    def as_counts(total: int) -> StateCounts:
        """Return the current emission and transition probabilities times `total`, as counts."""
        return StateCounts(
            total * softmax(logits[0], 0), total * softmax(logits[1], 1), counts.hidden
        )

    for step in range(steps):
        batch = [sequences[i] for i in generator.integers(len(corpus), size=batch_size)]
        text = np.concatenate([corpus.text[:1], *batch])
        current = as_counts(1)
        expected = expected_counts(current.posterior_mean(np.zeros(3)), text, counts.hidden)
        pairs = (current.emits, expected.emits), (current.moves, expected.moves)
        gradients = []
        for axis, (probabilities, table) in enumerate(pairs):  # each sums to 1 along that axis
            table = (table * (len(corpus) / batch_size) + priors[axis]).astype(np.float32)
            gradients.append(probabilities * table.sum(axis, keepdims=True) - table)
        adam.descend(gradients, _LEARNING_RATE * min(2 - 2 * step / steps, 1))
    return as_counts(len(corpus.text))
