"""Features of a sequence: the positions of its symbols, and tf-idf weighting."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.sequences.corpus import Corpus

_MAX_COMMON = 64  # symbols that have features
_POSITIONS = 64  # from each end
_GAPS = 3  # a gapped pair has from one to so many symbols in between


@dataclass(frozen=True)
class PositionFeatures:
    """Features that substrings miss: positions, precedence and gapped pairs.

    They say which symbol stands at a position, counted from either end; which symbol comes anywhere
    before which; and which pairs stand a few positions apart. `ranks` numbers the commonest symbols
    from 0, and gives the others −1.
    """

    ranks: Array

    @classmethod
    def fit(cls, corpus: Corpus) -> PositionFeatures:
        """Return a feature extractor that tracks the positions of `corpus`'s commonest symbols."""
        counts = np.bincount(corpus.text, minlength=corpus.symbols + 2)
        counts[0] = 0
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        return cls(np.where((ranks < _MAX_COMMON) & (counts > 0), ranks, -1).astype(np.int32))

    @property
    def common(self) -> int:
        """The number of symbols that have features, and at least 1."""
        return max(int(self.ranks.max()) + 1, 1)

    def occurrences(self, corpus: Corpus) -> csr_array:
        """Return a sparse matrix of feature counts, with a row for each sequence of `corpus`.

        A feature is a common symbol at one of the first or last `_POSITIONS` positions, or after
        another common symbol, at a set gap or anywhere. The last kind counts at most once.
        """
        width = self.common * (2 * _POSITIONS + (1 + _GAPS) * self.common)
        capacity = int(np.minimum(corpus.lengths * (self.common + _GAPS + 2), width).sum())
        ranks = self.ranks[corpus.text]
        parts = _count_features(ranks, corpus.bounds, self.common, width, capacity)
        return csr_array(parts, (len(corpus), width))

    def extents(self, corpus: Corpus) -> tuple[Array, Array]:
        """Return how many symbols precede each common symbol's first use, and follow its last.

        Both arrays are sequences × common symbols. An absent symbol has the length in both.
        """
        return _extents(self.ranks[corpus.text], corpus.bounds, self.common)


def inverse_document_frequencies(counts: csr_array) -> Array:
    """Return the smoothed idf of each column of `counts`, whose rows are the documents."""
    frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
    idf: Array = (np.log((counts.shape[0] + 1) / (frequencies + 1)) + 1).astype(np.float32)
    return idf


def to_tfidf(counts: csr_array, idf: Array) -> csr_array:
    """Turn `counts`, in place, into sublinear tf-idf rows of unit norm, and return them."""
    _to_tfidf(counts.indptr, counts.indices, counts.data, idf)
    return counts


@kernel
def _to_tfidf(starts: Array, columns: Array, values: Array, idf: Array) -> None:
    """Turn the CSR matrix of counts (`starts`, `columns`, `values`) into tf-idf, in place.

    Each count n in `values` becomes idf × (1 + ln n), and each row is scaled to unit norm.
    """
    for row in range(len(starts) - 1):
        square = 0.0
        for i in range(starts[row], starts[row + 1]):
            values[i] = idf[columns[i]] * (1 + np.log(values[i]) if values[i] > 1 else 1)
            square += values[i] ** 2
        scale = 1 / np.sqrt(square)
        for i in range(starts[row], starts[row + 1]):
            values[i] *= scale


@kernel
def _extents(ranks: Array, bounds: Array, common: int) -> tuple[Array, Array]:
    """Return how many symbols precede each common symbol's first use, and follow its last.

    Both arrays are sequences × `common`, and hold the length for an absent symbol. `ranks` is the
    text with symbols replaced by their frequency ranks, or by −1 if they are not common.
    """
    before = empty((len(bounds) - 1, common), np.int32)
    after = empty((len(bounds) - 1, common), np.int32)
    for row in range(len(before)):
        sequence = ranks[bounds[row] + 1 : bounds[row + 1]]
        before[row] = after[row] = len(sequence)
        for i in range(len(sequence)):
            if sequence[i] >= 0:
                before[row, sequence[i]] = min(before[row, sequence[i]], i)
                after[row, sequence[i]] = len(sequence) - 1 - i
    return before, after


@kernel
def _count_features(
    ranks: Array, bounds: Array, common: int, width: int, capacity: int
) -> tuple[Array, Array, Array]:
    """Count each sequence's position, precedence and gapped-pair features.

    Returns the CSR arrays (counts, columns, row starts) of a matrix with `width` columns and at
    most `capacity` entries. `ranks` is the text with symbols replaced by their frequency ranks
    below `common`, or by −1.

    A column is a condition × `common` + a symbol. The conditions are, in order: the positions from
    the start, those from the end, a symbol anywhere before, and a symbol at each gap before.
    `last_entry[column]` is 1 + the index at which the column was last written.
    """
    counts = empty(capacity, np.float32)
    columns = empty(capacity, np.int32)
    starts = zeros(len(bounds), np.int32)
    last_entry = zeros(width, np.int32)
    before, after = _extents(ranks, bounds, common)
    filled = 0
    for row in range(len(bounds) - 1):
        sequence = ranks[bounds[row] + 1 : bounds[row + 1]]
        for i in range(len(sequence)):
            if sequence[i] < 0:
                continue
            for kind in range(2 + _GAPS):  # from the start, from the end, then a pair's distance
                if kind < 2:
                    position = len(sequence) - 1 - i if kind else i
                    condition = kind * _POSITIONS + position if position < _POSITIONS else -1
                elif i >= kind and sequence[i - kind] >= 0:
                    condition = 2 * _POSITIONS + (kind - 1) * common + sequence[i - kind]
                else:
                    condition = -1
                if condition < 0:
                    continue
                column = condition * common + sequence[i]
                if last_entry[column] > starts[row]:
                    counts[last_entry[column] - 1] += 1
                else:
                    counts[filled] = 1
                    columns[filled] = column
                    filled += 1
                    last_entry[column] = filled
        for a in range(common):
            if before[row, a] == len(sequence):
                continue
            for b in range(common):
                if before[row, a] + after[row, b] < len(sequence) - 1:
                    counts[filled] = 1
                    columns[filled] = (2 * _POSITIONS + a) * common + b
                    filled += 1
        starts[row + 1] = filled
    return counts[:filled], columns[:filled], starts
