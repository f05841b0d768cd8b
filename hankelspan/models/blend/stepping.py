"""A blend's distribution at one position, for stepping and drawing in a compiled loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.allocation import full, zeros
from hankelspan.compiled import Array, simd_kernel
from hankelspan.models.blend import cache, grams
from hankelspan.models.blend.experts import Experts, context_keys
from hankelspan.models.blend.gate import Gate, activate, scale_priors
from hankelspan.models.blend.lowrank import state_posteriors


class _StackedLowRank(NamedTuple):
    """The arrays of all `LowRank` experts, stacked. Expert k uses k + 2 of its `factors`."""

    factors: Array
    weights: Array
    totals: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, experts: Experts) -> _StackedLowRank:
        """Stack the parameters of a blend's low-rank models, if any, into shared arrays."""
        parts = experts.parts
        size, states = parts[0].factors.shape[1:] if parts else (0, 0)
        factors = np.zeros((len(parts), 3, size, states), np.float32)
        weights, totals = np.zeros((2, len(parts), states))
        for number, part in enumerate(parts):
            factors[number, : len(part.factors)] = part.factors
            weights[number] = part.weights
            totals[number] = part.totals
        if parts:
            rows, shares = parts[0].rows, parts[0].shares
        else:
            rows, shares = np.zeros((2, experts.grams.alphabet + 1))
        return cls(factors, weights, totals, rows.astype(np.int32), shares.astype(float))


class BlendArrays(NamedTuple):
    """The fields of a blend's `Experts` and `Gate`, in a tuple that a kernel can take."""

    tree: Array
    length: int
    alphabet: int
    low_rank: _StackedLowRank
    rarity: Array
    ranks: Array
    keyed_symbols: int
    constant_outcomes: Array
    priors: Array
    scales: Array
    inner: Array
    lookup: Array
    outer: Array
    bias: Array

    @classmethod
    def of(cls, experts: Experts, gate: Gate) -> BlendArrays:
        """Collect the arrays of `experts` and `gate` for the compiled `next_distribution`."""
        return cls(
            experts.grams.tree,
            experts.grams.length,
            experts.grams.alphabet,
            _StackedLowRank.of(experts),
            experts.rarity,
            experts.keyed_ranks,
            experts.keyed_symbols,
            experts.constant_outcomes,
            experts.priors,
            experts.scales,
            gate.inner,
            gate.lookup,
            gate.outer,
            gate.bias.astype(float),
        )


@simd_kernel
def next_distribution(blend: BlendArrays, text: Array, position: int) -> Array:
    """Return the blend's probability of each symbol, and of the end, after `text[position]`.

    This mixes its component models (experts) with the weights that its gate gives them, as
    `Experts.observe`, `Gate.shares` and `Experts.mix` do for many positions.
    """
    first = max(position - blend.length, 0)
    positions = full(1, position, np.int64)
    local_positions = full(1, position - first, np.int64)
    count_features = grams.FEATURES * blend.length
    features = full((1, len(blend.scales)), 1, np.float32)
    priors = blend.priors.copy().reshape(1, -1)
    probabilities = zeros((1, len(blend.priors)))
    cache_start = grams.EXPERTS * blend.length + 1
    cache_stop = cache_start + cache.EXPERTS

    nodes, hits = grams.find_contexts(
        text[first : position + 2], blend.tree, blend.length, blend.alphabet
    )
    grams.observe_counts(
        nodes, hits, local_positions, blend.tree, blend.alphabet, features, priors, probabilities
    )
    cache_views = (
        features[:, count_features:],
        priors[:, cache_start:cache_stop],
        probabilities[:, cache_start:cache_stop],
    )
    cache.observe(text, positions, zeros(1, np.int32), blend.rarity, *cache_views)
    keys = context_keys(
        text,
        positions,
        blend.ranks,
        blend.keyed_symbols,
        features[:, -len(blend.constant_outcomes) :],
    )
    shares = _gate_shares(blend, features[0], keys, priors)

    rows = full((1, blend.alphabet - 1), shares[0, cache_start - 1] / (blend.alphabet - 1))
    grams.add_count_distributions(nodes[:, position - first :].copy(), shares, blend.tree, 0, rows)
    cache.add_distributions(
        text, positions, blend.rarity, shares[:, cache_start:cache_stop].copy(), rows
    )
    for number in range(len(blend.low_rank.factors)):
        _add_low_rank(
            blend.low_rank, number, text, positions, shares[0, cache_stop + number], rows[0]
        )
    for number, outcome in enumerate(blend.constant_outcomes):
        rows[0, outcome] += shares[0, cache_stop + len(blend.low_rank.factors) + number]
    row: Array = rows[0]
    return row


@simd_kernel
def _gate_shares(blend: BlendArrays, features: Array, keys: Array, priors: Array) -> Array:
    """Run the gate network at one position; return a row of weights for the blend's components.

    `features` are its raw numeric inputs, whose logarithms are taken and scaled here. `keys` (its
    categorical inputs) and `priors` (the weights that it rescales) have one row each.
    """
    hidden, shares = zeros((1, len(blend.outer))), zeros((1, len(blend.bias)))
    for i in range(len(features)):
        feature = np.log(features[i]) * blend.scales[i]
        if feature:
            for j in range(hidden.shape[1]):
                hidden[0, j] += feature * blend.inner[i, j]
    activate(hidden, keys, blend.lookup)
    for i in range(hidden.shape[1]):
        if hidden[0, i]:
            for j in range(shares.shape[1]):
                shares[0, j] += hidden[0, i] * blend.outer[i, j]
    scale_priors(shares, blend.bias, priors)
    total = shares.sum()
    for j in range(shares.shape[1]):
        shares[0, j] /= total
    return shares


@simd_kernel
def _add_low_rank(
    parts: _StackedLowRank, number: int, text: Array, positions: Array, share: float, row: Array
) -> None:
    """Add `share` times a low-rank model's next-symbol distribution to `row`.

    The model is `number` in `parts`. It predicts after the one index of `text` in `positions`.
    """
    factors, weights = parts.factors[number, : number + 2], parts.weights[number]
    posteriors = state_posteriors(
        text, positions, factors, weights, parts.rows, parts.totals[number]
    )[0]
    for outcome in range(len(row)):
        total = 0.0
        factor_row = parts.rows[outcome + 1]
        for z in range(len(posteriors)):
            total += posteriors[z] * factors[-1, factor_row, z]
        row[outcome] += share * total * parts.shares[outcome + 1]
