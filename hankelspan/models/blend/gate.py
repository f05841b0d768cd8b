"""The gate: a small network that scales each expert's prior weight by the context's features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.linalg.adam import Adam

HIDDEN = 64
PLACES = 48  # the last keys, which give a symbol's position in its sequence
_BATCH = 256
_DRAWN = 16  # batches at a time
_EPOCHS = (3, 8, 20)
_STEPS = 8000
_RATE = 0.01
_DECAY = 0.05
_POSITION_SCALE = 0.3  # of the positions' first embeddings
_LIMIT = 30.0  # of a logit


@dataclass(frozen=True)
class Evidence:
    """The gate's inputs and targets, with a row for each position in a text.

    `features` are numeric, and `keys` categorical, each below `kinds`. `priors` are the experts'
    prior weights, and `chances` the probabilities that they gave to the true next symbol.
    """

    features: Array
    keys: Array
    priors: Array
    chances: Array
    kinds: int

    @classmethod
    def joined(cls, parts: Sequence[Evidence]) -> Evidence:
        """Concatenate several batches of the gate's inputs and targets, row by row."""
        columns = zip(*((p.features, p.keys, p.priors, p.chances) for p in parts), strict=True)
        features, keys, priors, chances = map(np.concatenate, columns)
        return cls(features, keys, priors, chances, parts[0].kinds)

    def __len__(self) -> int:
        """Return the number of rows, one for each position in the text."""
        return len(self.keys)

    def single(self, features: type = np.float32) -> Evidence:
        """Return the evidence in single precision, with the features in the dtype `features`."""
        priors, chances = (
            part.astype(np.float32, copy=False) for part in (self.priors, self.chances)
        )
        return Evidence(
            self.features.astype(features, copy=False), self.keys, priors, chances, self.kinds
        )


def durations(positions: int) -> list[int]:
    """Return the numbers of training steps to try, ascending, given `positions` examples."""
    return sorted(
        {min(max(epochs * positions // _BATCH, 10 * epochs), _STEPS) for epochs in _EPOCHS}
    )


@dataclass(frozen=True)
class Gate:
    """A network of one hidden layer, whose logits multiply the experts' prior weights.

    The logits are relu(features @ `inner` + Σ `lookup[keys]`) @ `outer` + `bias`.
    """

    inner: Array
    lookup: Array
    outer: Array
    bias: Array

    @classmethod
    def neutral(cls, like: Evidence, seed: int) -> Gate:
        """Return an untrained gate, which leaves the experts' prior weights unchanged.

        Its layers are sized for inputs such as `like`. The embeddings of positions start out
        distinct. From equal ones, training often misses that lines end at a fixed width.
        """
        inputs, experts = like.features.shape[1], like.priors.shape[1]
        generator, lookup = np.random.default_rng(seed), np.zeros((like.kinds, HIDDEN))
        inner = generator.normal(0, inputs**-0.5, (inputs, HIDDEN))
        lookup[-PLACES:] = generator.normal(0, _POSITION_SCALE, lookup[-PLACES:].shape)
        parts = inner, lookup, np.zeros((HIDDEN, experts)), np.zeros(experts)
        return cls(*(part.astype(np.float32) for part in parts))

    def shares(self, evidence: Evidence) -> Array:
        """Return the mixture weight of each expert at each position."""
        weights = self._forward(evidence)[1]
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def probabilities(self, evidence: Evidence) -> Array:
        """Return the mixture's probability of the true next symbol at each position."""
        weights = self._forward(evidence)[1]
        mixed: Array = np.einsum("ij,ij->i", weights, evidence.chances) / weights.sum(axis=1)
        return mixed

    def trained(self, evidence: Sequence[Evidence], steps: int, seed: int, rate: float = 1) -> Gate:
        """Return a copy of the gate after `steps` more steps of AdamW on the log loss.

        Minibatches are drawn from all parts of `evidence`, with their features in half precision.
        The learning rate, which `rate` scales, warms up and then falls to zero.
        """
        gate = Gate(*(part.copy() for part in self._parameters))
        adam = Adam(gate._parameters, _DECAY)
        for step, batch in zip(range(steps), _minibatches(evidence, seed), strict=False):
            gradients = gate._gradients(batch)
            adam.descend(gradients, rate * _RATE * min((step + 1) / 50, 1 - step / steps))
        return gate

    @property
    def _parameters(self) -> tuple[Array, ...]:
        """The trainable arrays: input weights, embeddings, output weights and output bias."""
        return self.inner, self.lookup, self.outer, self.bias

    def _forward(self, evidence: Evidence) -> tuple[Array, Array]:
        """Run the gating network; return (hidden activations, experts' unnormalised weights).

        Both have a row per position, and the dtype of `evidence.priors`. In double precision, a
        position's result does not depend on the rest of its batch.
        """
        parts, precision = (self.inner, self.outer, self.bias), evidence.priors.dtype
        inner, outer, bias = (part.astype(precision, copy=False) for part in parts)
        hidden = evidence.features.astype(inner.dtype, copy=False) @ inner
        activate(hidden, evidence.keys, self.lookup)
        weights = hidden @ outer
        scale_priors(weights, bias, evidence.priors)
        return hidden, weights

    def _gradients(self, evidence: Evidence) -> tuple[Array, ...]:
        """Return the gradient of the total log loss on `evidence`, for each of `_parameters`."""
        hidden, weights = self._forward(evidence)
        _logit_gradients(weights, evidence.chances)
        below, lookup = weights @ self.outer.T, np.zeros_like(self.lookup)
        _deactivate(below, hidden, evidence.keys, lookup)
        return evidence.features.T @ below, lookup, hidden.T @ weights, weights.sum(axis=0)


def _minibatches(evidence: Sequence[Evidence], seed: int) -> Iterator[Evidence]:
    """Yield random rows of all parts of `evidence` without end, in arrays that are reused."""
    generator = np.random.default_rng(seed)
    parts = [part.single(np.float16) for part in evidence]
    sizes, like = np.array([len(part) for part in parts]), parts[0]
    singles = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    features = np.empty((_DRAWN, _BATCH, like.features.shape[1]), np.float32)
    keys = np.empty((_DRAWN, _BATCH, like.keys.shape[1]), like.keys.dtype)
    priors, chances = np.empty((2, _DRAWN, _BATCH, like.priors.shape[1]), np.float32)
    while True:
        counts = generator.multinomial(_DRAWN * _BATCH, sizes / sizes.sum())
        for part, count, end in zip(parts, counts, np.cumsum(counts), strict=True):
            rows = generator.integers(len(part), size=count)
            sources = part.features.view(np.uint16), part.keys, part.priors, part.chances
            _deal(rows, end - count, singles, sources, (features, keys, priors, chances))
        for batch in zip(features, keys, priors, chances, strict=True):
            yield Evidence(*batch, like.kinds)


@bare_kernel
def _deal(
    rows: Array, first: int, singles: Array, sources: tuple[Array, ...], batches: tuple[Array, ...]
) -> None:
    """Deal `rows` of the features, keys, priors and chances in `sources` to `batches` in turn.

    `first` rows have been dealt before. numba has no half precision, so a feature comes as its
    bits, and `singles` has its value.
    """
    halves, keys, priors, chances = sources
    new_features, new_keys, new_priors, new_chances = batches
    for i in range(len(rows)):
        row, turn = np.uint64(rows[i]), np.uint64(first + i)
        batch, place = turn % np.uint64(_DRAWN), turn // np.uint64(_DRAWN)
        for j in range(halves.shape[1]):
            new_features[batch, place, j] = singles[halves[row, j]]
        for j in range(keys.shape[1]):
            new_keys[batch, place, j] = keys[row, j]
        for j in range(priors.shape[1]):
            new_priors[batch, place, j] = priors[row, j]
        for j in range(chances.shape[1]):
            new_chances[batch, place, j] = chances[row, j]


@bare_kernel
def activate(hidden: Array, keys: Array, lookup: Array) -> None:
    """Add the embeddings `lookup[keys[i]]` to each row i of `hidden`, then apply ReLU, in place."""
    for i in range(len(hidden)):
        for k in range(keys.shape[1]):
            key = np.uint64(keys[i, k])
            for j in range(hidden.shape[1]):
                hidden[i, j] += lookup[key, j]
        for j in range(hidden.shape[1]):
            hidden[i, j] = max(hidden[i, j], 0)


@bare_kernel
def scale_priors(logits: Array, bias: Array, priors: Array) -> None:
    """Replace each logit x by its prior times exp(x + bias), in place.

    x + bias is first clipped to ±`_LIMIT`. The exponential is a cubic of x / 256, squared eight
    times. That vectorises, and is right to 0.2% at the limits.
    """
    for i in range(len(logits)):
        for j in range(logits.shape[1]):
            x = min(max(logits[i, j] + bias[j], -_LIMIT), _LIMIT) / 256
            x = 1 + x * (1 + x * (1 / 2 + x / 6))
            for _ in range(8):
                x *= x
            logits[i, j] = x * priors[i, j]


@bare_kernel
def _deactivate(gradients: Array, hidden: Array, keys: Array, lookup: Array) -> None:
    """Pass `gradients` back through `activate`, whose result was `hidden`, in place.

    Each row i is then added to the rows `keys[i]` of `lookup`.
    """
    for i in range(len(gradients)):
        for j in range(gradients.shape[1]):
            gradients[i, j] *= hidden[i, j] > 0
        for k in range(keys.shape[1]):
            key = np.uint64(keys[i, k])
            for j in range(gradients.shape[1]):
                lookup[key, j] += gradients[i, j]


@bare_kernel
def _logit_gradients(weights: Array, chances: Array) -> None:
    """Replace the experts' unnormalised `weights` by the gradients of -log p by their logits.

    `chances` are the experts' probabilities of the true outcome, and p is their weighted mean. An
    expert's gradient is its prior share minus its posterior share.
    """
    for i in range(len(weights)):
        before = after = np.float32(1e-30)
        for j in range(weights.shape[1]):
            before += weights[i, j]
            after += weights[i, j] * chances[i, j]
        for j in range(weights.shape[1]):
            weights[i, j] = weights[i, j] / before - weights[i, j] * chances[i, j] / after
