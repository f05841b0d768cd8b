"""Fit an automaton of any size by stochastic gradient descent (Adam)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, bare_kernel
from hankelspan.learners.regressor.fits import Data, Fit

_BATCH = 32
_RATE = 0.01
_SHARED = 0.3  # of that rate, for the shared matrix
_NOISE = 0.03  # of the weights at the start
_OUTLIER = 4.0  # mean misses, beyond which a miss pulls no harder (Huber's loss)
_STEPS = 25_000
_EPOCHS = 3, 150
_WORK = 4e9  # symbols read × states², which bounds the epochs
_LOOKS = 30  # at the held-out error


@dataclass(frozen=True)
class Descent:
    """A symbol's matrix is a shared one plus its own, which `decay` draws towards zero, so a rare
    symbol behaves like the average. States start out forgetting at different speeds.

    A `summed` automaton adds up a local score along the sequence: its state 0 stays 1, and its
    state 1 only collects. That cannot explode, however long the sequence.
    """

    states: int
    decay: float
    summed: bool

    def fit(
        self,
        data: Data,
        held: Data,
        generator: np.random.Generator,
        report: Callable[[str], object],
    ) -> Fit:
        """The values are to be centred and of unit variance. Gives what was best on `held`."""
        corpus, n = data.corpus, self.states
        weights, rates = self._start(corpus.symbols, max(corpus.lengths.mean(), 1), generator)
        moments, squares = np.zeros_like(weights), np.zeros_like(weights)
        slots = min(corpus.symbols, _BATCH * int(corpus.lengths.max())) + 2
        scratch = (
            np.zeros((2, slots, n, n), np.float32),
            np.zeros((corpus.lengths.max() + 3, n), np.float32),
            np.zeros((2, corpus.symbols + 2), np.int64),
        )
        batches = -(-len(data) // _BATCH)
        epochs = int(np.clip(min(_STEPS / batches, _WORK / len(corpus.text) / n**2), *_EPOCHS))
        order = np.concatenate([generator.permutation(len(data)) for _ in range(epochs)])
        pace = _pace(len(order))
        best = _fit_of(weights)
        least, decay = best.error(held), self.decay * min(10_000 / len(data), 100)
        typical = 1.0
        for look, part in enumerate(
            np.array_split(np.arange(len(order)), min(_LOOKS, epochs * batches))
        ):
            typical = _descend(
                corpus.text, corpus.bounds, data.values, order[part], pace[part], decay,
                _OUTLIER * typical, weights, moments, squares, rates, *scratch,
            )  # fmt: skip
            if (error := (fit := _fit_of(weights)).error(held)) < least:
                best, least = fit, error
            if look % 5 == 0:
                report(f"{look / _LOOKS:.0%} of {epochs} epochs")
        return best

    def _start(
        self, symbols: int, length: float, generator: np.random.Generator
    ) -> tuple[Array, Array]:
        """The weights, and each entry's rate. Layer 0 holds the initial vector, the final vector
        and the offset as rows; layer 1 is the shared matrix; the symbols' own follow.

        A state that remembers for m symbols feels a change m times, so its rates are lower."""
        n = self.states
        kept = np.append([1.0, 1.0], np.linspace(0.95, 0.3, n - 2))
        speed = np.sqrt(np.maximum(1 - kept, min(3 / length, 1)))
        rates = np.ones((2, n, n))
        rates[1] = np.outer(speed, speed)
        if self.summed:
            rates[1, :, 0] = rates[1, 1, :] = 0
        weights = generator.normal(0, _NOISE, (symbols + 2, n, n)) * rates[1]
        weights[0], weights[1] = 0, np.diag(kept)
        weights[0, :2] = generator.normal(0, n**-0.5, (2, n)) * [[1], [0.3]]
        if self.summed:
            weights[0, 0, :2], weights[0, 1, :2] = (1, 0), (0, 1)
        return weights.astype(np.float32), rates.astype(np.float32)


def _pace(count: int) -> Array:
    """The learning rate at each sequence: a short rise, then half a cosine."""
    progress = (np.arange(count) + 1) / count
    return np.asarray(_RATE * np.minimum(30 * progress, 1) * (1 + np.cos(np.pi * progress)) / 2)


def _fit_of(weights: Array) -> Fit:
    ends, shared, own = weights[0].astype(float), weights[1].astype(float), weights[2:]
    return Fit(Operators(ends[0], shared + own, ends[1]), float(ends[2, 0]))


@bare_kernel
def _descend(
    text: Array, bounds: Array, values: Array, order: Array, pace: Array, decay: float,
    most: float, weights: Array, moments: Array, squares: Array, rates: Array, batch: Array,
    vectors: Array, slots: Array,
) -> float:  # fmt: skip
    """Returns the mean miss, each counted up to `most`. A step touches only the layers that its
    batch uses. Layer l has the slot `slots[0, l]`, or 0, and slot s the layer `slots[1, s]`;
    `batch[0, s]` is its matrix, and `batch[1, s]` its gradient."""
    n, misses = weights.shape[1], 0.0
    for first in range(0, len(order), _BATCH):
        used, numbers = 2, order[first : first + _BATCH]
        slots[1, 1] = 1
        for number in numbers:
            for place in range(bounds[number] + 1, bounds[number + 1]):
                layer = text[place] + 1
                if slots[0, layer] == 0:
                    slots[0, layer], slots[1, used] = used, layer
                    for i in range(n):
                        for j in range(n):
                            batch[0, used, i, j] = weights[1, i, j] + weights[layer, i, j]
                    used += 1
            string = text[bounds[number] + 1 : bounds[number + 1]]
            misses += _add_gradient(
                string, values[number], most, weights[0], batch[0], batch[1], vectors, slots[0]
            )
        _step(pace[first], decay, weights, moments, squares, rates, batch[1, :used], slots[1])
        for slot in range(used):
            slots[0, slots[1, slot]] = 0
    return misses / len(order)


@bare_kernel
def _add_gradient(
    string: Array, value: float, most: float, ends: Array, matrices: Array, gradients: Array,
    vectors: Array, slots: Array,
) -> float:  # fmt: skip
    """Returns the size of the miss. `vectors[t]` is the forward vector after t symbols, and the
    last two rows take turns as the backward vector. A sequence that overflows adds nothing."""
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
    miss = ends[2, 0] - np.float32(value)
    for j in range(n):
        miss += vectors[length, j] * ends[1, j]
    if not abs(miss) < 1e12:
        return most
    miss = np.float32(min(max(miss, -most), most))
    later, earlier = vectors[len(vectors) - 1], vectors[len(vectors) - 2]
    gradients[0, 2, 0] += miss
    for j in range(n):
        later[j] = miss * ends[1, j]
        gradients[0, 1, j] += miss * vectors[length, j]
    for t in range(length - 1, -1, -1):
        slot = slots[string[t] + 1]
        matrix, gradient = matrices[slot], gradients[slot]
        for i in range(n):
            total, entry = np.float32(0), vectors[t, i]
            for j in range(n):
                total += matrix[i, j] * later[j]
                gradient[i, j] += entry * later[j]
            earlier[i] = total
        later, earlier = earlier, later
    for j in range(n):
        gradients[0, 0, j] += later[j]
    return float(abs(miss))


@bare_kernel
def _step(
    pace: float, decay: float, weights: Array, moments: Array, squares: Array, rates: Array,
    gradients: Array, layers: Array,
) -> None:  # fmt: skip
    """Adam on the clipped gradients, which it leaves zero."""
    n, norm = weights.shape[1], 0.0
    for slot in range(len(gradients)):
        for i in range(n):
            for j in range(n):
                norm += np.float64(gradients[slot, i, j]) ** 2
                if slot > 1:
                    gradients[1, i, j] += gradients[slot, i, j]
    clip = np.float32(1 / max(np.sqrt(norm), _BATCH))
    for slot in range(len(gradients)):
        layer = layers[slot]
        rate, shrink = rates[min(slot, 1)], np.float32(1 - pace * decay * (slot > 1))
        weight, moment, square = weights[layer], moments[layer], squares[layer]
        gradient, size = gradients[slot], np.float32(pace * (1 if slot != 1 else _SHARED))
        for i in range(n):
            for j in range(n):
                g = gradient[i, j] * clip if norm < np.inf else np.float32(0)
                moment[i, j] += np.float32(0.1) * (g + np.float32(1e-20) - moment[i, j])
                square[i, j] += np.float32(0.01) * (g * g + np.float32(1e-16) - square[i, j])
                change = size * rate[i, j] * moment[i, j] / np.sqrt(square[i, j])
                weight[i, j], gradient[i, j] = weight[i, j] * shrink - change, 0
