"""Fit an automaton of any size by stochastic gradient descent (Adam)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, bare_kernel
from hankelspan.learners.regressor.fits import Fit, RegressionData

_BATCH = 32
_LEARNING_RATE = 0.01
_SHARED_RATE = 0.3  # of that rate, for the shared matrix
_NOISE = 0.03  # of the weights at the start
_HUBER = 4.0  # mean absolute residuals, beyond which a residual pulls no harder
_MAX_STEPS = 25_000
_EPOCH_RANGE = 3, 150
_MAX_WORK = 4e9  # symbols read × states², which bounds the epochs
_EVALUATIONS = 30  # of the held-out error


@dataclass(frozen=True)
class GradientDescent:
    """The settings of a fit by gradient descent on Huber's loss.

    A symbol's matrix is a shared one plus its own. The weight `decay` draws the latter towards
    zero, so a rare symbol behaves like the average; it is scaled by 10,000 / the number of
    examples, at most 100-fold. States start out forgetting at different speeds.

    A `summed` automaton adds up a local score along the sequence: its state 0 stays 1, and its
    state 1 only collects. That cannot explode, however long the sequence.
    """

    states: int
    decay: float
    summed: bool

    def fit(
        self,
        data: RegressionData,
        held_out: RegressionData,
        generator: np.random.Generator,
        report: Callable[[str], object],
    ) -> Fit:
        """Train an automaton on `data` by Adam; return the iterate with the least `held_out` error.

        The values must be centred and of unit variance.
        """
        corpus = data.corpus
        n = self.states
        weights, rates = self._initialise(corpus.symbols, max(corpus.lengths.mean(), 1), generator)
        moments, squares = np.zeros_like(weights), np.zeros_like(weights)
        slots = min(corpus.symbols, _BATCH * int(corpus.lengths.max())) + 2
        scratch = (
            np.zeros((2, slots, n, n), np.float32),
            np.zeros((corpus.lengths.max() + 3, n), np.float32),
            np.zeros((2, corpus.symbols + 2), np.int64),
        )
        batches = math.ceil(len(data) / _BATCH)
        affordable = min(_MAX_STEPS / batches, _MAX_WORK / len(corpus.text) / n**2)
        epochs = int(np.clip(affordable, *_EPOCH_RANGE))
        order = np.concatenate([generator.permutation(len(data)) for _ in range(epochs)])
        learning_rates = _schedule(len(order))
        decay = self.decay * min(10_000 / len(data), 100)
        best = _to_fit(weights)
        least_error = best.error(held_out)
        mean_residual = 1.0
        parts = np.array_split(np.arange(len(order)), min(_EVALUATIONS, epochs * batches))
        for evaluation, part in enumerate(parts):
            mean_residual = _train_batches(
                corpus.text,
                corpus.bounds,
                data.values,
                order[part],
                learning_rates[part],
                decay,
                _HUBER * mean_residual,
                weights,
                moments,
                squares,
                rates,
                *scratch,
            )
            fit = _to_fit(weights)
            if (error := fit.error(held_out)) < least_error:
                best, least_error = fit, error
            if evaluation % 5 == 0:
                report(f"{evaluation / _EVALUATIONS:.0%} of {epochs} epochs")
        return best

    def _initialise(
        self, symbols: int, mean_length: float, generator: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return an automaton's random initial weights, and their relative learning rates.

        The weights are a stack of states × states layers. Layer 0 holds the initial vector, the
        final vector and the offset as rows. A symbol's transition matrix is the shared layer 1 plus
        its own later layer. `rates[0]` is for layer 0, and `rates[1]` for all others. A state that
        decays slowly accumulates a weight's change over many symbols, so its rates are lower.
        """
        n = self.states
        retention = np.append([1.0, 1.0], np.linspace(0.95, 0.3, n - 2))
        speed = np.sqrt(np.maximum(1 - retention, min(3 / mean_length, 1)))
        rates = np.ones((2, n, n))
        rates[1] = np.outer(speed, speed)
        if self.summed:
            rates[1, :, 0] = rates[1, 1, :] = 0
        weights = generator.normal(0, _NOISE, (symbols + 2, n, n)) * rates[1]
        weights[0] = 0
        weights[0, :2] = generator.normal(0, n**-0.5, (2, n)) * [[1], [0.3]]
        weights[1] = np.diag(retention)
        if self.summed:
            weights[0, :2, :2] = np.eye(2)
        return weights.astype(np.float32), rates.astype(np.float32)


def _schedule(count: int) -> Array:
    """Return the learning rate at each of `count` sequences: a short warm-up, then cosine decay."""
    progress = (np.arange(count) + 1) / count
    warm_up = np.minimum(30 * progress, 1)
    return np.asarray(_LEARNING_RATE * warm_up * (1 + np.cos(np.pi * progress)) / 2)


def _to_fit(weights: Array) -> Fit:
    """Convert the packed `weights` of gradient descent into an automaton with an offset.

    `weights[0]` has the initial vector, the final vector and the offset as rows. A symbol's
    transition matrix is the shared `weights[1]` plus its own in `weights[2:]`.
    """
    ends = weights[0].astype(float)
    matrices = weights[1].astype(float) + weights[2:]
    return Fit(Operators(ends[0], matrices, ends[1]), float(ends[2, 0]))


@bare_kernel
def _train_batches(
    text: Array,
    bounds: Array,
    values: Array,
    order: Array,
    learning_rates: Array,
    decay: float,
    max_residual: float,
    weights: Array,
    moments: Array,
    squares: Array,
    rates: Array,
    batch: Array,
    vectors: Array,
    slots: Array,
) -> float:
    """Take an Adam step for each batch of `order`, and return the mean clipped absolute residual.

    `order` lists sequences of `text`, whose labels are `values`. Residuals are clipped at
    `max_residual`. `weights` and Adam's `moments` and `squares` are updated in place.

    `batch`, `vectors` and `slots` are scratch space. A step touches only the layers (matrices of
    `weights`) that its batch uses. Layer l has the slot `slots[0, l]`, or 0, and slot s the layer
    `slots[1, s]`. `batch[0, s]` is its matrix, and `batch[1, s]` its gradient.
    """
    n = weights.shape[1]
    residuals = 0.0
    for first in range(0, len(order), _BATCH):
        used = 2
        slots[1, 1] = 1
        for row in order[first : first + _BATCH]:
            for position in range(bounds[row] + 1, bounds[row + 1]):
                layer = text[position] + 1
                if slots[0, layer] == 0:
                    slots[0, layer], slots[1, used] = used, layer
                    for i in range(n):
                        for j in range(n):
                            batch[0, used, i, j] = weights[1, i, j] + weights[layer, i, j]
                    used += 1
            string = text[bounds[row] + 1 : bounds[row + 1]]
            residuals += _add_gradient(
                string, values[row], max_residual, weights[0], batch[0], batch[1], vectors, slots[0]
            )
        rate = learning_rates[first]
        _adam_step(rate, decay, weights, moments, squares, rates, batch[1, :used], slots[1])
        for slot in range(used):
            slots[0, slots[1, slot]] = 0
    return residuals / len(order)


@bare_kernel
def _add_gradient(
    string: Array,
    value: float,
    max_residual: float,
    ends: Array,
    matrices: Array,
    gradients: Array,
    vectors: Array,
    slots: Array,
) -> float:
    """Add the gradient of one sequence's Huber loss to `gradients`, by backpropagation.

    Returns the absolute residual from the label `value`, clipped at `max_residual`. A sequence that
    overflows adds nothing.

    `ends` holds the initial vector, the final vector and the offset as rows, and has its gradient
    at index 0. Symbol a has the index `slots[a + 1]` in `matrices` and `gradients`. `vectors` is
    scratch space for the forward vectors and, in its last two rows, the backward ones.
    """
    n, length = len(ends), len(string)
    for j in range(n):
        vectors[0, j] = ends[0, j]
    for t in range(length):
        matrix, before, after = matrices[slots[string[t] + 1]], vectors[t], vectors[t + 1]
        for j in range(n):
            after[j] = 0
        for i in range(n):
            entry = before[i]
            for j in range(n):
                after[j] += entry * matrix[i, j]
    residual = ends[2, 0] - np.float32(value)
    for j in range(n):
        residual += vectors[length, j] * ends[1, j]
    if not abs(residual) < 1e12:
        return max_residual
    residual = np.float32(min(max(residual, -max_residual), max_residual))
    later, earlier = vectors[len(vectors) - 1], vectors[len(vectors) - 2]
    gradients[0, 2, 0] += residual
    for j in range(n):
        later[j] = residual * ends[1, j]
        gradients[0, 1, j] += residual * vectors[length, j]
    for t in range(length - 1, -1, -1):
        slot = slots[string[t] + 1]
        matrix, gradient = matrices[slot], gradients[slot]
        for i in range(n):
            total = np.float32(0)
            entry = vectors[t, i]
            for j in range(n):
                total += matrix[i, j] * later[j]
                gradient[i, j] += entry * later[j]
            earlier[i] = total
        later, earlier = earlier, later
    for j in range(n):
        gradients[0, 0, j] += later[j]
    return float(abs(residual))


@bare_kernel
def _adam_step(
    learning_rate: float,
    decay: float,
    weights: Array,
    moments: Array,
    squares: Array,
    rates: Array,
    gradients: Array,
    layers: Array,
) -> None:
    """Clip the gradients' norm, take one Adam step in place, and reset the gradients to zero.

    `gradients[s]` belongs to `weights[layers[s]]`, and likewise to Adam's `moments` and `squares`.
    Slot 1 is the shared matrix, whose gradient is the sum of the later ones; only those shrink by
    `decay`. `rates` holds each entry's relative learning rate.

    `linalg.adam` is not used here: it is called from Python and updates every weight, whereas this
    runs in the compiled loop, once for each small batch, on only the layers that the batch used.
    """
    n = weights.shape[1]
    squared_norm = 0.0
    for slot in range(len(gradients)):
        for i in range(n):
            for j in range(n):
                squared_norm += np.float64(gradients[slot, i, j]) ** 2
                if slot > 1:
                    gradients[1, i, j] += gradients[slot, i, j]
    clip = np.float32(1 / max(np.sqrt(squared_norm), _BATCH))
    for slot in range(len(gradients)):
        layer = layers[slot]
        rate = rates[min(slot, 1)]
        shrink = np.float32(1 - learning_rate * decay * (slot > 1))
        weight, moment, square = weights[layer], moments[layer], squares[layer]
        gradient = gradients[slot]
        size = np.float32(learning_rate * (1 if slot != 1 else _SHARED_RATE))
        for i in range(n):
            for j in range(n):
                g = gradient[i, j] * clip if squared_norm < np.inf else np.float32(0)
                moment[i, j] += np.float32(0.1) * (g + np.float32(1e-20) - moment[i, j])
                square[i, j] += np.float32(0.01) * (g * g + np.float32(1e-16) - square[i, j])
                change = size * rate[i, j] * moment[i, j] / np.sqrt(square[i, j])
                weight[i, j] = weight[i, j] * shrink - change
                gradient[i, j] = 0
