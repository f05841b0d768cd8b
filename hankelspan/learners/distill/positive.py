"""Approximate a positive function of high rank by an automaton with positive weights.

An observation table reproduces its own entries, but between them its automaton can swing wildly. A
gradient fit to the logarithms of all known weights is never exact, but never far off either.
"""

from __future__ import annotations

import numpy as np

from hankelspan.allocation import full, zeros
from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.distill.oracle import Oracle, corpus_of, lengths_of
from hankelspan.learners.distill.samples import Sampler
from hankelspan.linalg.adam import Adam

_MAX_STATES = 48
_MAX_PARAMETERS = 1e5  # roughly, in all the matrices
_STEPS = 300, 400, 500, 600, 2500  # in each round
_MAX_QUERIES = 32_000  # those steps could not learn from more
_BATCH_SIZE = 32
_LEARNING_RATE = 0.1
_WARM_UP_STEPS = 20
_WEIGHT_DECAY = 0.01
_LOSS_SCALE = 1000  # makes the epsilon of `Adam`, 0.1, act as 1e-4
_HUBER_DELTA = 0.5
_INITIAL_SCALE = 0.5  # the standard deviation of the initial interaction terms


def fit_positive(
    sampler: Sampler, samples: list[str], queries: int, max_states: int | None
) -> Operators:
    """Fit an automaton with positive weights to a black-box function, by gradient descent.

    The function, `sampler.oracle`, gives strings their weights; those of weight 0 are ignored.
    `samples` are strings already queried, which are trained on more often. Between rounds of
    training, up to `queries` more in all are drawn from the fit and queried. The number of states
    grows with the number of known strings, up to `max_states`, and never beyond `_MAX_STATES`.
    """
    oracle = sampler.oracle
    supported = len(oracle.known) ** 0.5 / 2 + 12
    affordable = (_MAX_PARAMETERS / oracle.symbols) ** 0.5 + 1
    states = int(min(supported, affordable, _MAX_STATES, max_states or _MAX_STATES))
    model = _PositiveModel(oracle, states, sampler.generator)
    queries_per_round = min(queries, _MAX_QUERIES) // (len(_STEPS) - 1)
    for steps in _STEPS[:-1]:
        model.train(samples, steps)
        drawn = sampler.typical(model.automaton, queries_per_round)
        oracle.weights(drawn)
        samples = samples + drawn
    model.train(samples, _STEPS[-1])
    return model.automaton


class _PositiveModel:
    """A positive automaton, parametrised by logarithms in float32.

    log A(a)[i, j] = source[a, i] + target[a, j] + interaction[a, i, j], and only the interaction
    decays. `parameters` holds these three, and the logarithms of the initial and final vectors. At
    the start, a state stands for the last symbol read, and the log-weight is linear in the length.
    """

    def __init__(self, oracle: Oracle, states: int, generator: np.random.Generator) -> None:
        """Initialise the parameters of `states` states from a line fitted to the known weights.

        The line gives the log-weight by length. Each symbol at first leads to its own group of
        states.
        """
        self.oracle = oracle
        self.generator = generator
        symbols = oracle.symbols
        strings = oracle.nonzero[:: len(oracle.nonzero) // 2000 + 1]
        slope, intercept = _fit_line(lengths_of(strings), np.log(oracle.weights(strings)))
        classes = min(symbols, states)
        matches = np.arange(symbols)[:, None, None] % classes == np.arange(states) % classes
        source = np.full((symbols, states, 1), slope)
        target = np.where(matches, 0, -5.0) - np.log(states / classes)
        interaction = generator.normal(0, _INITIAL_SCALE, (symbols, states, states))
        initial = np.where(np.arange(states) == states - 1, 0, -3.0)
        final = np.full(states, intercept)
        parameters = source, target, interaction, initial, final
        self.parameters = [part.astype(np.float32) for part in parameters]

    @property
    def automaton(self) -> Operators:
        """The current automaton, in float64."""
        source, target, interaction, initial, final = (p.astype(float) for p in self.parameters)
        return Operators(np.exp(initial), np.exp(source + target + interaction), np.exp(final))

    def train(self, samples: list[str], max_steps: int) -> None:
        """Fit the parameters to the known log-weights, by up to `max_steps` steps of Adam.

        The learning rate has warm-up and cosine decay. There are fewer steps if few weights are
        known. Half of each batch comes from `samples`, and half from all strings of nonzero weight.
        """
        oracle = self.oracle
        steps = min(max_steps, len(oracle.known) // 4 + 50)
        nonzero_samples = [string for string in samples if oracle.known[string]]
        pools = nonzero_samples or oracle.nonzero, oracle.nonzero
        optimiser = Adam(self.parameters)
        interaction = self.parameters[2]
        for step in range(1, steps + 1):
            batch = [
                pool[i]
                for pool in pools
                for i in self.generator.integers(0, len(pool), _BATCH_SIZE // 2)
            ]
            schedule = min(step / _WARM_UP_STEPS, 1) * (1 + np.cos(np.pi * step / steps)) / 2
            learning_rate = float(_LEARNING_RATE * schedule)
            optimiser.descend(self._gradients(batch), learning_rate)
            interaction *= 1 - learning_rate * _WEIGHT_DECAY

    def _gradients(self, strings: list[str]) -> list[Array]:
        """Return the loss gradient on `strings`, times `_LOSS_SCALE`, for each of `parameters`.

        The loss is a Huber loss between the automaton's log-weights and the target function's.
        """
        automaton = self.automaton
        corpus = corpus_of(strings, self.oracle.symbols)
        targets = np.log(self.oracle.weights(strings))
        matrices, initial, final = _loss_gradients(
            corpus.text, corpus.bounds, targets, *automaton.arrays
        )
        matrices *= automaton.matrices
        gradients = (
            matrices.sum(2, keepdims=True),
            matrices.sum(1, keepdims=True),
            matrices,
            initial * automaton.initial,
            final * automaton.final,
        )
        return [(_LOSS_SCALE * gradient).astype(np.float32) for gradient in gradients]


def _fit_line(x: Array, y: Array) -> Array:
    """Return the slope and the intercept of the least-squares line through the points (x, y)."""
    design = np.stack([x, np.ones(len(y))], 1)
    return np.asarray(np.linalg.lstsq(design, y, rcond=None)[0])


@simd_kernel
def _loss_gradients(
    text: Array, bounds: Array, targets: Array, initial: Array, matrices: Array, final: Array
) -> tuple[Array, Array, Array]:
    """Return the loss's gradients with respect to `matrices`, `initial` and `final`.

    A string's loss is the Huber loss of (its log-weight - its target) / sqrt(its length + 1). This
    is scaled forward-backward: `forward[t + 1]` sums to 1, having been divided by `scales[t]`, and
    at every cut t, `forward[t]` · `backward` is the loss's derivative by the log-weight.
    """
    n = len(initial)
    longest = 0
    for number in range(len(targets)):
        longest = max(longest, bounds[number + 1] - bounds[number])
    forward = zeros((longest, n))
    scales = full(longest, 1)
    backward, earlier = zeros(n), zeros(n)
    matrix_gradients = zeros(matrices.shape)
    initial_gradient, final_gradient = zeros(n), zeros(n)
    for number in range(len(targets)):
        start = bounds[number] + 1
        length = bounds[number + 1] - start
        residual = -targets[number]
        for i in range(n):
            forward[0, i] = initial[i]
        for t in range(length):
            matrix = matrices[text[start + t] - 1]
            state = forward[t + 1]
            for j in range(n):
                state[j] = 0
            for i in range(n):
                entry = forward[t, i]
                for j in range(n):
                    state[j] += entry * matrix[i, j]
            total = 0.0
            for j in range(n):
                total += state[j]
            for j in range(n):
                state[j] /= total
            scales[t] = total
            residual += np.log(total)
        end_weight = 0.0
        for i in range(n):
            end_weight += forward[length, i] * final[i]
        residual += np.log(end_weight)

        root = np.sqrt(length + 1)
        derivative = min(max(residual / root, -_HUBER_DELTA), _HUBER_DELTA) / root / end_weight
        for i in range(n):
            backward[i] = derivative * final[i]
            final_gradient[i] += derivative * forward[length, i]
        for t in range(length - 1, -1, -1):
            symbol = text[start + t] - 1
            matrix, gradient = matrices[symbol], matrix_gradients[symbol]
            for i in range(n):
                entry = forward[t, i] / scales[t]
                total = 0.0
                for j in range(n):
                    total += matrix[i, j] * backward[j]
                    gradient[i, j] += entry * backward[j]
                earlier[i] = total / scales[t]
            backward, earlier = earlier, backward
        for i in range(n):
            initial_gradient[i] += backward[i]
    return matrix_gradients, initial_gradient, final_gradient
