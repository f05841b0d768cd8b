"""A corpus as one array of integers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING

import numpy as np

from hankelspan.compiled import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Corpus:
    """Sequences over the symbols 1..`symbols`, in one int32 `text`.

    A zero stands before the first sequence and after each one.
    """

    text: Array
    symbols: int

    @classmethod
    def from_flat(cls, flat: Array, lengths: Array, symbols: int) -> Corpus:
        """From all symbols end to end, and each sequence's length."""
        bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(np.insert(flat.astype(np.int32, copy=False), bounds, 0), symbols)

    @classmethod
    def encode(cls, sequences: Sequence[Sequence[str]], alphabet: Iterable[str]) -> Corpus:
        """Number symbols by their place in `alphabet`; any other symbol gets the next number."""
        return cls.coded(sequences, {symbol: code for code, symbol in enumerate(alphabet, 1)})

    @classmethod
    def coded(cls, sequences: Sequence[Sequence[str]], codes: dict[str, int]) -> Corpus:
        """As `encode`, for a caller that keeps its `codes` from batch to batch."""
        numbers = map(codes.get, chain.from_iterable(sequences), repeat(len(codes) + 1))
        lengths = np.fromiter(map(len, sequences), np.int64)
        return cls.from_flat(np.fromiter(numbers, np.int32), lengths, len(codes))

    @cached_property
    def bounds(self) -> Array:
        """The positions of the zeros."""
        return np.flatnonzero(self.text == 0)

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds) - 1

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def select(self, keep: Array) -> Corpus:
        """The sequences where the mask `keep` is true."""
        mask = np.concatenate([[True], np.repeat(keep, self.lengths + 1)])
        return Corpus(self.text[mask], self.symbols)

    def marked(self) -> Corpus:
        """Each sequence between a start mark (`symbols` + 2) and an end mark (`symbols` + 1)."""
        places = np.concatenate([self.bounds[:-1] + 1, self.bounds[1:]])
        marks = np.repeat([self.symbols + 2, self.symbols + 1], len(self))
        order = np.argsort(places, kind="stable")
        return Corpus(np.insert(self.text, places[order], marks[order]), self.symbols + 2)

    def reversed(self) -> Corpus:
        return Corpus(self.text[::-1].copy(), self.symbols)


def count_vectors(corpus: Corpus) -> csr_array:
    """A row a sequence. Column 0 counts its end, and the last one symbols outside the alphabet."""
    from scipy.sparse import csr_array

    entries = np.ones(len(corpus.text) - 1), corpus.text[1:].copy(), corpus.bounds.copy()
    vectors = csr_array(entries, (len(corpus), corpus.symbols + 2))
    vectors.sum_duplicates()
    return vectors


def join_pair(symbol: str, tag: str) -> str:
    """A pair as one symbol of a corpus. A tag holds no tab."""
    return f"{symbol}\t{tag}"


def split_pair(pair: str) -> tuple[str, str]:
    symbol, _, tag = pair.rpartition("\t")
    return symbol, tag
