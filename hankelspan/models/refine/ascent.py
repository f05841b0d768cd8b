"""Stochastic gradient ascent on the likelihood of a probabilistic automaton.

Where many paths explain a sequence about equally well, their counts say little more than the
automaton that drew them. A Gibbs chain, like EM, then creeps. Adam's steps keep their length,
however flat the slope.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from hankelspan.compiled import Array
from hankelspan.linalg.adam import Adam
from hankelspan.models.refine.counts import SPARSE, StateCounts
from hankelspan.models.refine.pfa import PFA
from hankelspan.sequences.corpus import Corpus

_BATCH = 5_000  # places
_RATE = 0.1


def ambiguity(machine: PFA, text: Array) -> float:
    """How many states a place may be in, given its sequence: the mean inverse Simpson index."""
    return float(np.mean(1 / np.square(np.multiply(*machine.passes(text))).sum(1)))


def expected(machine: PFA, text: Array, hidden: bool) -> StateCounts:
    """The counts of the paths through `text`, each path weighed by its posterior probability."""
    forward, backward = machine.passes(text)
    states, moves = forward * backward, np.zeros_like(machine.transitions)
    for symbol in np.unique(text)[1:]:
        places, matrix = np.flatnonzero(text[1:] == symbol), machine.transitions[symbol - 1]
        before = forward[places]
        moves[symbol - 1] = matrix * ((before.T / (before @ matrix.sum(1))) @ backward[places + 1])
    emits = np.vstack([states[text[1:] == 0].sum(0), moves.sum(2)])
    rows = moves.sum(0) if hidden else moves.reshape(-1, len(machine.final))
    return StateCounts(emits, np.vstack([states[text[:-1] == 0].sum(0), rows]), hidden)


def ascend(
    counts: StateCounts, corpus: Corpus, steps: int, generator: np.random.Generator
) -> StateCounts:
    """A likelier automaton than that of `counts`, as counts so large that no prior changes it.

    The parameters are the logarithms of the counts with their priors. The rate falls to zero over
    the second half of the steps.
    """
    priors = SPARSE[0] * counts.unigram[:, None], SPARSE[2] / counts.states
    tables = zip((counts.emits, counts.moves), priors, strict=True)
    logits = [np.log(table + prior, dtype=np.float32, order="C") for table, prior in tables]
    adam, sequences = Adam(logits), np.split(corpus.text[1:], corpus.bounds[1:-1])
    drawn = max(_BATCH * len(corpus) // len(corpus.text), 1)

    def scaled(total: int) -> StateCounts:
        return StateCounts(
            total * softmax(logits[0], 0), total * softmax(logits[1], 1), counts.hidden
        )

    for step in range(steps):
        batch = [sequences[i] for i in generator.integers(len(corpus), size=drawn)]
        text, now = np.concatenate([corpus.text[:1], *batch]), scaled(1)
        seen, slopes = expected(now.mean(0 * SPARSE), text, counts.hidden), []
        for axis, (shares, table) in enumerate([(now.emits, seen.emits), (now.moves, seen.moves)]):
            table = (table * (len(corpus) / drawn) + priors[axis]).astype(np.float32)
            slopes.append(shares * table.sum(axis, keepdims=True) - table)
        adam.descend(slopes, _RATE * min(2 - 2 * step / steps, 1))
    return scaled(len(corpus.text))
