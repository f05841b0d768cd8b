"""Numbers that describe a sequence: where its symbols stand, and weights for what it holds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel
from hankelspan.sequences.corpus import Corpus

_COMMON = 64  # symbols
_PLACES = 64  # from each end
_GAPS = 3


@dataclass(frozen=True)
class PositionFeatures:
    """Facts that substrings miss: which symbol stands at a place, counted from either end; which
    comes anywhere before which; and which pairs stand a few places apart.

    `ranks` numbers the commonest symbols from 0, and gives the others −1.
    """

    ranks: Array

    @classmethod
    def of(cls, corpus: Corpus) -> PositionFeatures:
        counts = np.bincount(corpus.text, minlength=corpus.symbols + 2)
        counts[0] = 0
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        return cls(np.where((ranks < _COMMON) & (counts > 0), ranks, -1).astype(np.int32))

    @property
    def common(self) -> int:
        return max(int(self.ranks.max()) + 1, 1)

    def occurrences(self, corpus: Corpus) -> csr_array:
        width = self.common * (2 * _PLACES + (1 + _GAPS) * self.common)
        room = int(np.minimum(corpus.lengths * (self.common + _GAPS + 2), width).sum())
        parts = _facts(self.ranks[corpus.text], corpus.bounds, self.common, width, room)
        return csr_array(parts, (len(corpus), width))

    def extents(self, corpus: Corpus) -> tuple[Array, Array]:
        """How many symbols precede each common symbol's first place, and follow its last. One
        that is absent has the sequence's length for both."""
        return _extents(self.ranks[corpus.text], corpus.bounds, self.common)


def rarities(counts: csr_array) -> Array:
    """Each column's inverse document frequency."""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    found: Array = (np.log((counts.shape[0] + 1) / (holders + 1)) + 1).astype(np.float32)
    return found


def weigh(counts: csr_array, rarity: Array) -> csr_array:
    """Turn counts, in place, into damped tf-idf rows of length 1."""
    _weigh(counts.indptr, counts.indices, counts.data, rarity)
    return counts


@kernel
def _weigh(starts: Array, columns: Array, values: Array, rarity: Array) -> None:
    for row in range(len(starts) - 1):
        square = 0.0
        for at in range(starts[row], starts[row + 1]):
            values[at] = rarity[columns[at]] * (1 + np.log(values[at]) if values[at] > 1 else 1)
            square += values[at] ** 2
        scale = 1 / np.sqrt(square)
        for at in range(starts[row], starts[row + 1]):
            values[at] *= scale


@kernel
def _extents(ranks: Array, bounds: Array, common: int) -> tuple[Array, Array]:
    before = np.empty((len(bounds) - 1, common), np.int32)
    after = np.empty((len(bounds) - 1, common), np.int32)
    for row in range(len(before)):
        own = ranks[bounds[row] + 1 : bounds[row + 1]]
        before[row] = after[row] = len(own)
        for i in range(len(own)):
            if own[i] >= 0:
                before[row, own[i]] = min(before[row, own[i]], i)
                after[row, own[i]] = len(own) - 1 - i
    return before, after


@kernel
def _facts(
    ranks: Array, bounds: Array, common: int, width: int, room: int
) -> tuple[Array, Array, Array]:
    """A column is a condition × `common` + a symbol. The conditions are the places from the start,
    those from the end, a symbol anywhere before, and a symbol at each gap before."""
    counts, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    starts, cell = np.zeros(len(bounds), np.int32), np.zeros(width, np.int32)
    before, after = _extents(ranks, bounds, common)
    filled = 0
    for row in range(len(bounds) - 1):
        own = ranks[bounds[row] + 1 : bounds[row + 1]]
        for i in range(len(own)):
            for kind in range(2 + _GAPS if own[i] >= 0 else 0):
                if kind < 2:
                    place = len(own) - 1 - i if kind else i
                    condition = kind * _PLACES + place if place < _PLACES else -1
                elif i >= kind and own[i - kind] >= 0:
                    condition = 2 * _PLACES + (kind - 1) * common + own[i - kind]
                else:
                    condition = -1
                column = condition * common + own[i]
                if condition >= 0 and cell[column] > starts[row]:
                    counts[cell[column] - 1] += 1
                elif condition >= 0:
                    counts[filled], columns[filled], filled = 1, column, filled + 1
                    cell[column] = filled
        for a in range(common):
            for b in range(common if before[row, a] < len(own) else 0):
                if before[row, a] + after[row, b] < len(own) - 1:
                    counts[filled], columns[filled] = 1, (2 * _PLACES + a) * common + b
                    filled += 1
        starts[row + 1] = filled
    return counts[:filled], columns[:filled], starts
