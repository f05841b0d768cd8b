"""How strange a sequence is by how often it holds each symbol, whatever their order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel

_USUAL = 2000  # count vectors kept
_COLUMNS = 200  # symbols whose counts are related one by one
_RIDGE = 0.01


@dataclass(frozen=True)
class Neighbours:
    """The commonest count vectors, a column each, and a weight that is higher for rarer symbols."""

    usual: csr_array
    weights: Array

    @classmethod
    def of(cls, vectors: csr_array, seed: int) -> Neighbours:
        generator = np.random.default_rng(seed)
        marks = vectors @ generator.integers(2**32, size=vectors.shape[1]).astype(float)
        _, first, often = np.unique(marks, return_index=True, return_counts=True)
        kept = first[np.argsort(generator.random(len(first)) - often)[:_USUAL]]
        holders = np.bincount(vectors.indices, minlength=vectors.shape[1])
        weights = np.log((vectors.shape[0] + 1) / (holders + 0.5)) + 0.5
        return cls(vectors[kept].T.tocsr(), weights)

    def nearest(self, text: Array) -> tuple[Array, Array]:
        """For each sequence, the distance to the nearest vector, from 0 to 1, and its number."""
        return _nearest(*self._index, self.weights, text)

    def counts(self, number: int) -> Array:
        found: Array = self._rows[[number]].toarray()[0]
        return found

    @cached_property
    def _rows(self) -> csr_array:
        return self.usual.T.tocsr()

    @cached_property
    def _index(self) -> tuple[Array, Array, Array, Array]:
        starts, holders = self.usual.indptr.astype(np.int64), self.usual.indices.astype(np.int32)
        values = np.sqrt(self.usual.data) * np.repeat(self.weights, np.diff(starts))
        return starts, holders, values, np.bincount(holders, values)


@dataclass(frozen=True)
class Relations:
    """Count vectors lie near a subspace of low rank: as many closes as opens, say. `inverse` is
    that of their second moments, so it is large along the directions that they never take.

    `columns` maps a symbol to its row there. Rare symbols share one, and so do unseen ones.
    """

    columns: Array
    inverse: Array

    @classmethod
    def of(cls, vectors: csr_array) -> Relations:
        totals = vectors.sum(axis=0)
        places = np.argsort(np.argsort(-totals, kind="stable"))
        width = min(int((totals > 0).sum()), _COLUMNS)
        columns = np.where(totals > 0, np.minimum(places, width - 1), width)
        merge = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        merged = vectors @ csr_array(merge, (len(columns), width + 1))
        squares, axes = np.linalg.eigh((merged.T @ merged).toarray())
        return cls(columns, axes / (np.abs(squares) + _RIDGE) @ axes.T * vectors.shape[0])

    def departures(self, text: Array) -> Array:
        """The logarithm of each sequence's squared Mahalanobis length."""
        return _departures(self.columns, self.inverse, text)


@kernel
def _tally(codes: Array, counts: Array, present: Array) -> int:
    """Count `codes` into `counts`, which holds zeros, and list the distinct ones in `present`."""
    distinct = 0
    for code in codes:
        if counts[code] == 0:
            present[distinct] = code
            distinct += 1
        counts[code] += 1
    return distinct


@kernel
def entropies(text: Array, codes: int) -> Array:
    """The entropy of each sequence's own symbols and its end, in nats."""
    bounds = np.flatnonzero(text == 0)
    found, counts, present = np.zeros(len(bounds) - 1), np.zeros(codes), np.empty(codes, np.int64)
    for row in range(len(found)):
        for i in range(_tally(text[bounds[row] : bounds[row + 1]], counts, present)):
            share, counts[present[i]] = counts[present[i]] / (bounds[row + 1] - bounds[row]), 0
            found[row] -= share * np.log(share)
    return found


@kernel
def _nearest(
    starts: Array, holders: Array, values: Array, sizes: Array, weights: Array, text: Array
) -> tuple[Array, Array]:
    """The distance is 1 − Σ min / Σ max, over the weighted square roots of the counts."""
    bounds = np.flatnonzero(text == 0)
    distances, numbers = np.ones(len(bounds) - 1), np.zeros(len(bounds) - 1, np.int64)
    counts, present = np.zeros(len(weights)), np.empty(len(weights), np.int64)
    for row in range(len(distances)):
        shared, size = np.zeros(len(sizes)), 0.0
        for i in range(_tally(text[bounds[row] : bounds[row + 1]], counts, present)):
            symbol = present[i]
            value, counts[symbol] = np.sqrt(counts[symbol]) * weights[symbol], 0
            size += value
            for at in range(starts[symbol], starts[symbol + 1]):
                shared[holders[at]] += min(value, values[at])
        for other in range(len(sizes)):
            distance = 1 - shared[other] / (size + sizes[other] - shared[other])
            if distance < distances[row]:
                distances[row], numbers[row] = distance, other
    return distances, numbers


@kernel
def _departures(columns: Array, inverse: Array, text: Array) -> Array:
    bounds, codes = np.flatnonzero(text == 0), np.empty(len(text), np.int32)
    for i in range(len(text)):
        codes[i] = columns[text[i]]
    found = np.empty(len(bounds) - 1)
    counts, present = np.zeros(len(inverse)), np.empty(len(inverse), np.int64)
    for row in range(len(found)):
        distinct, square = _tally(codes[bounds[row] : bounds[row + 1]], counts, present), 0.0
        for a in present[:distinct]:
            for b in present[:distinct]:
                square += counts[a] * inverse[a, b] * counts[b]
        counts[:] = 0
        found[row] = np.log(max(square, 1e-12))
    return found
