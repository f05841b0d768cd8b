"""The gate: a small network that scales each expert's prior weight by what it sees of a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.linalg.adam import Adam

HIDDEN = 64
PLACES = 48  # the last keys, which say where in its sequence a symbol stands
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
    """A row for each place: numbers that describe it, `keys` below `kinds` that do, each expert's
    prior weight, and the probability that it gave what came."""

    features: Array
    keys: Array
    priors: Array
    chances: Array
    kinds: int

    @classmethod
    def joined(cls, parts: Sequence[Evidence]) -> Evidence:
        columns = zip(*((p.features, p.keys, p.priors, p.chances) for p in parts), strict=True)
        features, keys, priors, chances = map(np.concatenate, columns)
        return cls(features, keys, priors, chances, parts[0].kinds)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Array) -> Evidence:
        parts = self.features[rows], self.keys[rows], self.priors[rows], self.chances[rows]
        return Evidence(*parts, self.kinds)

    def single(self, features: type = np.float32) -> Evidence:
        """In single precision; the features may do with less."""
        priors, chances = (
            part.astype(np.float32, copy=False) for part in (self.priors, self.chances)
        )
        return Evidence(self.features.astype(features), self.keys, priors, chances, self.kinds)


def durations(places: int) -> list[int]:
    """The steps of training that are worth trying on so many places."""
    return sorted({min(max(epochs * places // _BATCH, 10 * epochs), _STEPS) for epochs in _EPOCHS})


@dataclass(frozen=True)
class Gate:
    """The logits are relu(features @ `inner` + Σ `lookup[keys]`) @ `outer` + `bias`."""

    inner: Array
    lookup: Array
    outer: Array
    bias: Array

    @classmethod
    def neutral(cls, like: Evidence, seed: int) -> Gate:
        """It leaves the prior weights as they are.

        The places start out distinct. From equal ones, training often misses that lines end at a
        fixed width.
        """
        inputs, experts = like.features.shape[1], like.priors.shape[1]
        generator, lookup = np.random.default_rng(seed), np.zeros((like.kinds, HIDDEN))
        inner = generator.normal(0, inputs**-0.5, (inputs, HIDDEN))
        lookup[-PLACES:] = generator.normal(0, _POSITION_SCALE, lookup[-PLACES:].shape)
        parts = inner, lookup, np.zeros((HIDDEN, experts)), np.zeros(experts)
        return cls(*(part.astype(np.float32) for part in parts))

    def shares(self, seen: Evidence) -> Array:
        """Each expert's, at each place."""
        weights = self._forward(seen)[1]
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def probabilities(self, seen: Evidence) -> Array:
        weights = self._forward(seen)[1]
        found: Array = np.einsum("ij,ij->i", weights, seen.chances) / weights.sum(axis=1)
        return found

    def trained(self, seen: Sequence[Evidence], steps: int, seed: int, rate: float = 1) -> Gate:
        """After more `steps` of AdamW, whose rate falls to zero."""
        sizes = np.array([len(part) for part in seen])
        gate, generator = Gate(*(part.copy() for part in self._parts)), np.random.default_rng(seed)
        adam = Adam(gate._parts, _DECAY)
        for step in range(steps):
            if step % _DRAWN == 0:
                counts = generator.multinomial(_DRAWN * _BATCH, sizes / sizes.sum())
                rows = (
                    generator.integers(size, size=n) for size, n in zip(sizes, counts, strict=True)
                )
                drawn = Evidence.joined(list(map(getitem, seen, rows))).single()
            slopes = gate._slopes(drawn[np.arange(step % _DRAWN, len(drawn), _DRAWN)])
            adam.descend(slopes, rate * _RATE * min((step + 1) / 50, 1 - step / steps))
        return gate

    @property
    def _parts(self) -> tuple[Array, ...]:
        return self.inner, self.lookup, self.outer, self.bias

    def _forward(self, seen: Evidence) -> tuple[Array, Array]:
        """In the precision of the priors. In double, no place depends on the others' rounding."""
        parts, precision = (self.inner, self.outer, self.bias), seen.priors.dtype
        inner, outer, bias = (part.astype(precision, copy=False) for part in parts)
        hidden = seen.features.astype(inner.dtype, copy=False) @ inner
        activate(hidden, seen.keys, self.lookup)
        weights = hidden @ outer
        scale_priors(weights, bias, seen.priors)
        return hidden, weights

    def _slopes(self, seen: Evidence) -> tuple[Array, ...]:
        """Of -log p. By a logit, it is the expert's share before the symbol came, less after."""
        hidden, weights = self._forward(seen)
        _regret(weights, seen.chances)
        below, lookup = weights @ self.outer.T, np.zeros_like(self.lookup)
        below *= hidden > 0
        _scatter(below, seen.keys, lookup)
        return seen.features.T @ below, lookup, hidden.T @ weights, weights.sum(axis=0)


@bare_kernel
def activate(hidden: Array, keys: Array, lookup: Array) -> None:
    for i in range(len(hidden)):
        for k in range(keys.shape[1]):
            key = np.uint64(keys[i, k])
            for j in range(hidden.shape[1]):
                hidden[i, j] += lookup[key, j]
        for j in range(hidden.shape[1]):
            hidden[i, j] = max(hidden[i, j], 0)


@bare_kernel
def scale_priors(logits: Array, bias: Array, priors: Array) -> None:
    """Each logit becomes its prior times its exponential. That is a cubic of a 256th, squared
    eight times, which makes a vector loop and is right to 0.2% at the limits."""
    for i in range(len(logits)):
        for j in range(logits.shape[1]):
            x = min(max(logits[i, j] + bias[j], -_LIMIT), _LIMIT) / 256
            x = 1 + x * (1 + x * (1 / 2 + x / 6))
            for _ in range(8):
                x *= x
            logits[i, j] = x * priors[i, j]


@bare_kernel
def _scatter(slopes: Array, keys: Array, lookup: Array) -> None:
    for i in range(len(slopes)):
        for key in keys[i]:
            for j in range(slopes.shape[1]):
                lookup[key, j] += slopes[i, j]


@bare_kernel
def _regret(weights: Array, chances: Array) -> None:
    for i in range(len(weights)):
        before = after = np.float32(1e-30)
        for j in range(weights.shape[1]):
            before += weights[i, j]
            after += weights[i, j] * chances[i, j]
        for j in range(weights.shape[1]):
            weights[i, j] = weights[i, j] / before - weights[i, j] * chances[i, j] / after
