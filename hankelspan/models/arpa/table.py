"""The n-grams of a back-off model, as a prefix tree with a level for each length.

Symbols are those of a marked corpus: 1 to `outcomes` - 1, then the end mark and the start mark.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array

_BATCH = 1 << 15  # n-grams that are spelled out at a time
_LEAST_MASS = 1e-12  # what is left when every outcome is listed is rounding


class NgramLevel(NamedTuple):
    """The n-grams of one length, sorted. `parents` and `suffixes` index the level below.

    An n-gram's parent lacks its last symbol, and its suffix its first.
    """

    parents: Array
    symbols: Array
    suffixes: Array
    keys: Array


@dataclass
class NgramIndex:
    """A set of n-grams that holds every unigram, and the parent and suffix of each n-gram.

    `levels[n - 1]` has those of length n.
    """

    outcomes: int
    levels: list[NgramLevel] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Index the unigrams: every symbol, and the marks of a sequence's start and end."""
        symbols = np.arange(1, self.start_mark + 1)
        self.levels.append(NgramLevel(0 * symbols, symbols, 0 * symbols, symbols))

    @property
    def start_mark(self) -> int:
        """The symbol that stands for the start of a sequence."""
        return self.outcomes + 1

    def add_level(self, parents: Array, symbols: Array) -> Array:
        """Add a level of n-grams one symbol longer; return the mask of those that were kept.

        N-gram i is entry `parents[i]` of the last level, followed by `symbols[i]`. They must be
        distinct, and sorted by parent and then by symbol. One whose suffix is not listed is
        dropped.
        """
        suffixes = self.find(len(self.levels), self.levels[-1].suffixes[parents], symbols)
        kept = suffixes >= 0
        parents, symbols = parents[kept].astype(np.int64), symbols[kept].astype(np.int32)
        self.levels.append(NgramLevel(parents, symbols, suffixes[kept], parents << 21 | symbols))
        return kept

    def find(self, length: int, parents: Array, symbols: Array) -> Array:
        """Return the index of each n-gram in the level of that length, or -1 if it is not there.

        N-gram i is entry `parents[i]` of the level below, followed by `symbols[i]`.
        """
        keys, wanted = self.levels[length - 1].keys, parents.astype(np.int64) << 21 | symbols
        places = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, 0)[places] == wanted, places, -1)

    def spell(self, length: int, chosen: Array) -> Array:
        """Return the `chosen` n-grams of that length as rows of symbols."""
        rows = np.empty((len(chosen), length), np.int32)
        for column in range(length - 1, -1, -1):
            rows[:, column] = self.levels[column].symbols[chosen]
            chosen = self.levels[column].parents[chosen]
        return rows

    def batches(self, length: int) -> Iterator[tuple[slice, Array]]:
        """Yield the n-grams of `length` symbols in batches: (slice of their indices, n-grams).

        The n-grams are an array with a row of symbols for each.
        """
        size = len(self.levels[length - 1].symbols)
        for first in range(0, size, _BATCH):
            last = min(first + _BATCH, size)
            yield slice(first, last), self.spell(length, np.arange(first, last))


@dataclass(frozen=True)
class BackoffModel:
    """A normalised back-off model. Each list has an array for each level of `ngrams`.

    A listed n-gram hw has its own probability. Otherwise p(w | h) is the back-off weight of h, or 1
    if h is not listed, times p(w | h without its first symbol). `unseen` is the unigram probability
    of all that is outside the alphabet.
    """

    ngrams: NgramIndex
    probabilities: list[Array]
    backoffs: list[Array]
    unseen: float

    @classmethod
    def normalised(
        cls, ngrams: NgramIndex, probabilities: list[Array], unseen: float
    ) -> BackoffModel:
        """Build the model from the n-grams' conditional `probabilities`, an array for each level.

        They are scaled to leave the share `unseen` for symbols outside the alphabet. The back-off
        weights are those that make each context's distribution sum to 1.
        """
        probabilities = [np.minimum(level * (1 - unseen), 1) for level in probabilities]
        backoffs = []
        for level, own, lower in zip(
            ngrams.levels[1:], probabilities[1:], probabilities, strict=False
        ):
            left, left_below = (
                np.maximum(1 - np.bincount(level.parents, listed, len(lower)), _LEAST_MASS)
                for listed in (own, lower[level.suffixes])
            )
            backoffs.append(left / left_below)
        return cls(ngrams, probabilities, [*backoffs, np.ones(len(probabilities[-1]))], unseen)


def isolate(ngrams: Array, outcomes: int) -> tuple[Array, Array]:
    """Lay out n-grams as one text, so that a model can score each without any other context.

    Returns the text, and the position of each n-gram's last symbol but one, where its last is
    predicted. `ngrams` has a row for each, padded on the left with zeros. The unseen symbol,
    numbered `outcomes`, precedes each that has no start mark, so the model forgets its context.
    """
    rows = np.pad(ngrams, ((0, 0), (2, 0)))
    first = (rows > 0).argmax(axis=1)
    inner = np.flatnonzero(rows[np.arange(len(rows)), first] <= outcomes)
    rows[rows >= outcomes] = 0
    rows[inner, first[inner] - 1] = outcomes
    text = np.append(rows, 0).astype(np.int32)
    return text, np.arange(rows.shape[1] - 2, rows.size, rows.shape[1])
