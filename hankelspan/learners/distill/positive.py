"""Approximate a positive function of no small rank by an automaton with positive weights.

A table reproduces its own entries, and between them it can swing wildly. A fit to the logarithms
of all that has been asked is never exact, but never far off either.
"""

from __future__ import annotations

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.distill.oracle import Oracle, corpus_of
from hankelspan.learners.distill.samples import Sampler

_STATES = 48
_STEPS = 300, 400, 500, 600, 2500  # in each round
_QUERIES = 32_000  # more than those steps could learn from
_BATCH = 32
_RATE = 0.1
_DECAY = 0.01
_NOISE = 0.5  # of the logarithms at the start


def positive_fit(
    sampler: Sampler, samples: list[str], queries: int, states: int | None
) -> Operators:
    """Trained in rounds, between which it spends `queries` on the strings that it favours."""
    oracle = sampler.oracle
    most = min(len(oracle.known) ** 0.5 / 2 + 12, _STATES, (1e5 / oracle.symbols) ** 0.5 + 1)
    fit = _Fit(oracle, min(int(most), states or _STATES), sampler.generator)
    for steps in _STEPS[:-1]:
        fit.train(samples, min(steps, len(oracle.known) // 4 + 50))
        drawn = sampler.typical(fit.automaton, min(queries, _QUERIES) // (len(_STEPS) - 1))
        oracle.weights(drawn)
        samples = samples + drawn
    fit.train(samples, min(_STEPS[-1], len(oracle.known) // 4 + 50))
    return fit.automaton


class _Fit:
    """log A(a)[i, j] = (i reads a) + (a leads to j) + a term of its own, which decays. The `logs`
    are those three, and the initial and final vectors. At first, a state is the last symbol."""

    def __init__(self, oracle: Oracle, states: int, generator: np.random.Generator) -> None:
        self.oracle, self.generator, symbols = oracle, generator, oracle.symbols
        classes = min(symbols, states)
        own = np.arange(symbols)[:, None, None] % classes == np.arange(states) % classes
        leads = np.where(own, 0, -5.0) - np.log(states / classes)
        noise = generator.normal(0, _NOISE, (symbols, states, states))
        strings = oracle.nonzero[:: len(oracle.nonzero) // 2000 + 1]
        rate, level = _trend(corpus_of(strings, symbols).lengths, np.log(oracle.weights(strings)))
        reads, ends = np.full((symbols, states, 1), rate), np.full(states, level)
        self.logs = [reads, leads, noise, np.where(np.arange(states) == states - 1, 0, -3.0), ends]

    @property
    def automaton(self) -> Operators:
        reads, leads, own, initial, final = self.logs
        return Operators(np.exp(initial), np.exp(reads + leads + own), np.exp(final))

    def train(self, samples: list[str], steps: int) -> None:
        """By Adam. Half of each batch is from `samples`, and half from all known strings."""
        moments, squares = ([np.zeros_like(part) for part in self.logs] for _ in range(2))
        pools = (
            [s for s in samples if self.oracle.known[s]] or self.oracle.nonzero,
            self.oracle.nonzero,
        )
        for step in range(1, steps + 1):
            draws = ((pool, self.generator.integers(0, len(pool), _BATCH // 2)) for pool in pools)
            gradients = self._gradients([pool[i] for pool, picks in draws for i in picks])
            pace = _RATE * min(step / 20, 1) * (1 + np.cos(np.pi * step / steps)) / 2
            for part, gradient, moment, square in zip(
                self.logs, gradients, moments, squares, strict=True
            ):
                moment += 0.1 * (gradient - moment)
                square += (gradient**2 - square) / min(step, 100)
                part -= pace * moment / (np.sqrt(square) + 1e-4)
            self.logs[2] *= 1 - pace * _DECAY

    def _gradients(self, strings: list[str]) -> list[Array]:
        corpus, automaton = corpus_of(strings, self.oracle.symbols), self.automaton
        targets = np.log(self.oracle.weights(strings))
        moves, ends = _slopes(corpus.text, corpus.bounds, targets, *automaton.arrays)
        moves *= automaton.matrices
        reads, leads = moves.sum(2, keepdims=True), moves.sum(1, keepdims=True)
        return [reads, leads, moves, ends[0] * automaton.initial, ends[1] * automaton.final]


def _trend(lengths: Array, logs: Array) -> Array:
    """The slope and the intercept of a line through the logarithms."""
    design = np.stack([lengths, np.ones(len(logs))], 1)
    return np.asarray(np.linalg.lstsq(design, logs, rcond=None)[0])


@simd_kernel
def _slopes(
    text: Array, bounds: Array, targets: Array, initial: Array, matrices: Array, final: Array
) -> tuple[Array, Array]:
    """The gradient, in the matrices and in the two vectors, of a Huber loss on each string's
    log-weight over the root of its length. `forward[t]` sums to 1, having been divided by
    `sums[t]`, and `forward[t]` · `backward` is the loss's slope at every cut t."""
    n, longest = len(initial), 0
    for number in range(len(targets)):
        longest = max(longest, bounds[number + 1] - bounds[number])
    forward, sums, moves = np.zeros((longest, n)), np.ones(longest), np.zeros(matrices.shape)
    backward, earlier, ends = np.zeros(n), np.zeros(n), np.zeros((2, n))
    for number in range(len(targets)):
        start, length = bounds[number] + 1, bounds[number + 1] - bounds[number] - 1
        miss, last = -targets[number], 0.0
        for i in range(n):
            forward[0, i] = initial[i]
        for t in range(length):
            matrix, after, total = matrices[text[start + t] - 1], forward[t + 1], 0.0
            for j in range(n):
                after[j] = 0
            for i in range(n):
                entry = forward[t, i]
                for j in range(n):
                    after[j] += entry * matrix[i, j]
            for j in range(n):
                total += after[j]
            for j in range(n):
                after[j] /= total
            sums[t], miss = total, miss + np.log(total)
        for i in range(n):
            last += forward[length, i] * final[i]
        root = np.sqrt(length + 1)
        slope = min(max((miss + np.log(last)) / root, -0.5), 0.5) / root / last
        for i in range(n):
            backward[i] = slope * final[i]
            ends[1, i] += slope * forward[length, i]
        for t in range(length - 1, -1, -1):
            matrix, move = matrices[text[start + t] - 1], moves[text[start + t] - 1]
            for i in range(n):
                total, entry = 0.0, forward[t, i] / sums[t]
                for j in range(n):
                    total += matrix[i, j] * backward[j]
                    move[i, j] += entry * backward[j]
                earlier[i] = total / sums[t]
            backward, earlier = earlier, backward
        for i in range(n):
            ends[0, i] += backward[i]
    return moves, ends
