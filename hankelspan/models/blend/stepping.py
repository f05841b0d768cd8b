"""A blend's distribution at one place, for drawing long sequences in a compiled loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, simd_kernel
from hankelspan.models.blend import cache, grams
from hankelspan.models.blend.experts import Experts, describe
from hankelspan.models.blend.gate import Gate, activate, scale_priors
from hankelspan.models.blend.lowrank import state_posteriors

_COUNTED, _FEATURES = grams.EXPERTS, grams.FEATURES


class Factored(NamedTuple):
    """The low-rank experts, stacked. Expert k has the first k + 2 of its `factors`."""

    factors: Array
    weights: Array
    totals: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, experts: Experts) -> Factored:
        parts, symbols = experts.parts, experts.grams.alphabet + 1
        size, states = parts[0].factors.shape[1:] if parts else (0, 0)
        factors = np.zeros((len(parts), 3, size, states), np.float32)
        for number, part in enumerate(parts):
            factors[number, : len(part.factors)] = part.factors
        by_state = ([part.weights for part in parts], [part.totals for part in parts])
        weights, totals = (np.array(each, float).reshape(len(parts), states) for each in by_state)
        rows, shares = (parts[0].rows, parts[0].shares) if parts else np.zeros((2, symbols))
        return cls(factors, weights, totals, rows.astype(np.int32), shares.astype(float))


class Stepper(NamedTuple):
    """All that `distribution` needs, as arrays."""

    tree: Array
    length: int
    alphabet: int
    factored: Factored
    rarity: Array
    ranks: Array
    known: int
    named: Array
    priors: Array
    scales: Array
    inner: Array
    lookup: Array
    outer: Array
    bias: Array

    @classmethod
    def of(cls, experts: Experts, gate: Gate) -> Stepper:
        return cls(
            experts.grams.tree,
            experts.grams.length,
            experts.grams.alphabet,
            Factored.of(experts),
            experts.rarity,
            experts.known_ranks,
            experts.known,
            experts.named,
            experts.priors,
            experts.scales,
            gate.inner,
            gate.lookup,
            gate.outer,
            gate.bias.astype(float),
        )


@simd_kernel
def distribution(blend: Stepper, text: Array, place: int) -> Array:
    """What follows `text[place]`, as `Experts.look`, `Gate.shares` and `Experts.mixed` give it."""
    first, places = max(place - blend.length, 0), np.full(1, place)
    near, counted = np.full(1, place - first), _FEATURES * blend.length
    features = np.ones((1, len(blend.scales)), np.float32)
    priors, chances = blend.priors.copy().reshape(1, -1), np.zeros((1, len(blend.priors)))
    rest = _COUNTED * blend.length + 1
    low = rest + cache.EXPERTS

    nodes, hits = grams.walk(text[first : place + 2], blend.tree, blend.length, blend.alphabet)
    grams.observe_counts(nodes, hits, near, blend.tree, blend.alphabet, features, priors, chances)
    seen = features[:, counted:], priors[:, rest:low], chances[:, rest:low]
    cache.observe(text, places, np.zeros(1, np.int32), blend.rarity, *seen)
    keys = describe(text, places, blend.ranks, blend.known, features[:, -len(blend.named) :])
    shares = _shares(blend, features[0], keys, priors)

    rows = np.full((1, blend.alphabet - 1), shares[0, rest - 1] / (blend.alphabet - 1))
    grams.spread_counts(nodes[:, place - first :].copy(), shares, blend.tree, 0, rows)
    cache.spread(text, places, blend.rarity, shares[:, rest:low].copy(), rows)
    for number in range(len(blend.factored.factors)):
        _add_factored(blend.factored, number, text, places, shares[0, low + number], rows[0])
    for number, outcome in enumerate(blend.named):
        rows[0, outcome] += shares[0, low + len(blend.factored.factors) + number]
    row: Array = rows[0]
    return row


@simd_kernel
def _shares(blend: Stepper, features: Array, keys: Array, priors: Array) -> Array:
    hidden, shares = np.zeros((1, len(blend.outer))), np.zeros((1, len(blend.bias)))
    for i in range(len(features)):
        feature = np.log(features[i]) * blend.scales[i]
        for j in range(hidden.shape[1] if feature else 0):
            hidden[0, j] += feature * blend.inner[i, j]
    activate(hidden, keys, blend.lookup)
    for i in range(hidden.shape[1]):
        for j in range(shares.shape[1] if hidden[0, i] else 0):
            shares[0, j] += hidden[0, i] * blend.outer[i, j]
    scale_priors(shares, blend.bias, priors)
    total = shares.sum()
    for j in range(shares.shape[1]):
        shares[0, j] /= total
    return shares


@simd_kernel
def _add_factored(
    parts: Factored, number: int, text: Array, places: Array, share: float, row: Array
) -> None:
    factors, weights = parts.factors[number, : number + 2], parts.weights[number]
    states = state_posteriors(text, places, factors, weights, parts.rows, parts.totals[number])[0]
    for outcome in range(len(row)):
        total, own = 0.0, parts.rows[outcome + 1]
        for z in range(len(states)):
            total += states[z] * factors[-1, own, z]
        row[outcome] += share * total * parts.shares[outcome + 1]
