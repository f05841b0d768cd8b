"""Anomaly measures that use a sequence's symbol counts and ignore their order.

A `text` is that of a `Corpus`. The end of a sequence is counted too, as the symbol 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, kernel

_MAX_NEIGHBOURS = 2000  # count vectors kept
_MAX_COLUMNS = 200  # symbols whose counts are related one by one
_RIDGE = 0.01


@dataclass(frozen=True)
class Neighbours:
    """A nearest-neighbour index of the commonest count vectors of training.

    `usual` is symbols × vectors. `weights` holds each symbol's inverse document frequency.
    """

    usual: csr_array
    weights: Array

    @classmethod
    def fit(cls, vectors: csr_array, seed: int) -> Neighbours:
        """Index the commonest distinct rows of `vectors`, which holds sequences × symbol counts.

        Ties are broken at random. Each symbol is weighted by its inverse document frequency.
        """
        generator = np.random.default_rng(seed)
        hashes = vectors @ generator.integers(2**32, size=vectors.shape[1]).astype(float)
        _, first, frequencies = np.unique(hashes, return_index=True, return_counts=True)
        kept = first[np.argsort(generator.random(len(first)) - frequencies)[:_MAX_NEIGHBOURS]]
        document_frequencies = np.bincount(vectors.indices, minlength=vectors.shape[1])
        weights = np.log((vectors.shape[0] + 1) / (document_frequencies + 0.5)) + 0.5
        return cls(vectors[kept].T.tocsr(), weights)

    def nearest(self, text: Array) -> tuple[Array, Array]:
        """Return each sequence's distance to the nearest stored count vector, and its index.

        The distance is a weighted Jaccard distance between the square roots of the counts, from 0
        to 1.
        """
        return _nearest(*self._inverted_index, self.weights, text)

    def counts(self, index: int) -> Array:
        """Return the count vector with that index, as a dense array."""
        counts: Array = self._rows[[index]].toarray()[0]
        return counts

    @cached_property
    def _rows(self) -> csr_array:
        """The count vectors, one in each row."""
        return self.usual.T.tocsr()

    @cached_property
    def _inverted_index(self) -> tuple[Array, Array, Array, Array]:
        """An index from each symbol to the vectors that have it, for the nearest-neighbour search.

        It is the CSR arrays (row starts, vector numbers, values) of the weighted square roots of
        the stored symbol counts, and then each vector's sum of those.
        """
        starts = self.usual.indptr.astype(np.int64)
        vectors = self.usual.indices.astype(np.int32)
        values = np.sqrt(self.usual.data) * np.repeat(self.weights, np.diff(starts))
        return starts, vectors, values, np.bincount(vectors, values)


@dataclass(frozen=True)
class Relations:
    """Linear relations between symbol counts, such as one close for each open.

    Normal count vectors lie near a subspace of low rank. `inverse` is the inverse of their matrix
    of second moments, so it is large along the directions that they never take. `columns` maps a
    symbol to its column there. Rare symbols share one column, and unseen symbols share the last.
    """

    columns: Array
    inverse: Array

    @classmethod
    def fit(cls, vectors: csr_array) -> Relations:
        """Learn the linear relations between symbol counts, by inverting their second moments.

        `vectors` holds sequences × symbol counts. Rare symbols are merged, and a ridge is added.
        """
        totals = vectors.sum(axis=0)
        ranks = np.argsort(np.argsort(-totals, kind="stable"))
        width = min(int((totals > 0).sum()), _MAX_COLUMNS)
        columns = np.where(totals > 0, np.minimum(ranks, width - 1), width)
        merge = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        merged = vectors @ csr_array(merge, (len(columns), width + 1))
        eigenvalues, axes = np.linalg.eigh((merged.T @ merged).toarray())
        return cls(columns, axes / (np.abs(eigenvalues) + _RIDGE) @ axes.T * vectors.shape[0])

    def log_mahalanobis(self, text: Array) -> Array:
        """Return the logarithm of the squared Mahalanobis norm of each sequence's count vector."""
        return _log_mahalanobis(self.columns, self.inverse, text)


@kernel
def _count_codes(codes: Array, counts: Array, present: Array) -> int:
    """Count `codes` into `counts`, list the distinct ones in `present`, and return their number.

    `counts` must hold zeros.
    """
    distinct = 0
    for code in codes:
        if counts[code] == 0:
            present[distinct] = code
            distinct += 1
        counts[code] += 1
    return distinct


@kernel
def unigram_entropies(text: Array, code_count: int) -> Array:
    """Return the entropy, in nats, of the symbol frequencies within each sequence.

    The separator 0 counts once, as a symbol. All codes in `text` are below `code_count`.
    """
    bounds = np.flatnonzero(text == 0)
    entropies = zeros(len(bounds) - 1)
    counts = zeros(code_count)
    present = empty(code_count, np.int64)
    for row in range(len(entropies)):
        for i in range(_count_codes(text[bounds[row] : bounds[row + 1]], counts, present)):
            share = counts[present[i]] / (bounds[row + 1] - bounds[row])
            counts[present[i]] = 0
            entropies[row] -= share * np.log(share)
    return entropies


@kernel
def _nearest(
    starts: Array, vectors: Array, values: Array, sums: Array, weights: Array, text: Array
) -> tuple[Array, Array]:
    """Return each sequence's least weighted Jaccard distance to a vector, and that vector's index.

    The distance is 1 − Σ min / Σ max, over the square roots of symbol counts times `weights`. The
    stored count vectors come as a CSR matrix of symbols × vectors (`starts`, `vectors`, `values`),
    with each one's total in `sums`. `text` holds the sequences, separated by zeros.
    """
    bounds = np.flatnonzero(text == 0)
    distances = full(len(bounds) - 1, 1)
    nearest = zeros(len(bounds) - 1, np.int64)
    counts = zeros(len(weights))
    present = empty(len(weights), np.int64)
    for row in range(len(distances)):
        shared = zeros(len(sums))
        total = 0.0
        for i in range(_count_codes(text[bounds[row] : bounds[row + 1]], counts, present)):
            symbol = present[i]
            value = np.sqrt(counts[symbol]) * weights[symbol]
            counts[symbol] = 0
            total += value
            for entry in range(starts[symbol], starts[symbol + 1]):
                shared[vectors[entry]] += min(value, values[entry])
        for other in range(len(sums)):
            distance = 1 - shared[other] / (total + sums[other] - shared[other])
            if distance < distances[row]:
                distances[row] = distance
                nearest[row] = other
    return distances, nearest


@kernel
def _log_mahalanobis(columns: Array, inverse: Array, text: Array) -> Array:
    """Return the log of the squared Mahalanobis norm of each sequence's symbol counts.

    That is ln(cᵀ `inverse` c) for the count vector c. `text` holds the sequences, separated by
    zeros, and `columns` maps each symbol code to its index in c.
    """
    bounds = np.flatnonzero(text == 0)
    codes = empty(len(text), np.int32)
    for i in range(len(text)):
        codes[i] = columns[text[i]]
    log_norms = empty(len(bounds) - 1)
    counts = zeros(len(inverse))
    present = empty(len(inverse), np.int64)
    for row in range(len(log_norms)):
        distinct = _count_codes(codes[bounds[row] : bounds[row + 1]], counts, present)
        square = 0.0
        for a in present[:distinct]:
            for b in present[:distinct]:
                square += counts[a] * inverse[a, b] * counts[b]
        counts[:] = 0
        log_norms[row] = np.log(max(square, 1e-12))
    return log_norms
