"""A corpus of sequences, encoded as one array of integers."""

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


class TimedSequence(list[str]):
    """The symbols of a case in a log, with the time of each in seconds, or NaN if it is unknown."""

    def __init__(self, symbols: Iterable[str], times: Iterable[float]) -> None:
        """Keep `symbols` as the list's items, and `times`, one for each, as an attribute."""
        super().__init__(symbols)
        self.times = list(times)


@dataclass(frozen=True)
class Corpus:
    """Sequences over the symbols 1..`symbols`, concatenated in one int32 array, `text`.

    A zero precedes the first sequence and follows each one. The cases of a log may have `times`:
    the seconds of each entry of `text`, which are NaN at the zeros and where they are unknown.
    """

    text: Array
    symbols: int
    times: Array | None = None

    @classmethod
    def from_flat(
        cls, flat: Array, lengths: Array, symbols: int, times: Array | None = None
    ) -> Corpus:
        """Build a corpus from `flat`, the concatenated symbol codes of its sequences.

        `lengths` has the length of each sequence, `symbols` is the size of the alphabet, and
        `times`, if given, has the time in seconds of each code.
        """
        bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        text = np.insert(flat.astype(np.int32, copy=False), bounds, 0)
        return cls(text, symbols, None if times is None else np.insert(times, bounds, np.nan))

    @classmethod
    def encode(cls, sequences: Sequence[Sequence[str]], alphabet: Iterable[str]) -> Corpus:
        """Encode sequences by each symbol's position in `alphabet`, counted from 1.

        Any other symbol gets the code after the last.
        """
        return cls.from_codes(sequences, numbering(alphabet))

    @classmethod
    def from_codes(cls, sequences: Sequence[Sequence[str]], codes: dict[str, int]) -> Corpus:
        """Encode sequences as a corpus, by `codes`, which maps each symbol to a number from 1 up.

        Any other symbol gets `len(codes) + 1`. If any sequence is a `TimedSequence`, the corpus has
        times.
        """
        numbers = map(codes.get, chain.from_iterable(sequences), repeat(len(codes) + 1))
        lengths = np.fromiter(map(len, sequences), np.int64)
        times = None
        if TimedSequence in set(map(type, sequences)):
            each = (getattr(s, "times", None) or repeat(np.nan, len(s)) for s in sequences)
            times = np.fromiter(chain.from_iterable(each), float)
        return cls.from_flat(np.fromiter(numbers, np.int32), lengths, len(codes), times)

    @property
    def waits(self) -> Array:
        """The seconds elapsed since the previous symbol, for each position of `text[1:]`.

        They are at least 0, or NaN for a sequence's first symbol, its end, or an unknown time.
        """
        if self.times is None:
            return np.full(len(self.text) - 1, np.nan)
        return np.maximum(np.diff(self.times), 0)

    @cached_property
    def bounds(self) -> Array:
        """The positions of the zeros in `text`: one more than there are sequences."""
        return np.flatnonzero(self.text == 0)

    @property
    def lengths(self) -> Array:
        """The number of symbols in each sequence."""
        return np.diff(self.bounds) - 1

    def __len__(self) -> int:
        """Return the number of sequences."""
        return len(self.bounds) - 1

    def select(self, keep: Array) -> Corpus:
        """Return the sequences where the mask `keep` is true."""
        mask = np.concatenate([[True], np.repeat(keep, self.lengths + 1)])
        times = None if self.times is None else self.times[mask]
        return Corpus(self.text[mask], self.symbols, times)

    def marked(self) -> Corpus:
        """Wrap each sequence in a start mark (`symbols` + 2) and an end mark (`symbols` + 1).

        The result's `symbols` is larger by 2, and it has no `times`.
        """
        positions = np.concatenate([self.bounds[:-1] + 1, self.bounds[1:]])
        marks = np.repeat([self.symbols + 2, self.symbols + 1], len(self))
        order = np.argsort(positions, kind="stable")
        return Corpus(np.insert(self.text, positions[order], marks[order]), self.symbols + 2)

    def reversed(self) -> Corpus:
        """Return the corpus backwards: both the sequences' symbols and their order are reversed.

        The result has no `times`.
        """
        return Corpus(self.text[::-1].copy(), self.symbols)


def numbering(alphabet: Iterable[str]) -> dict[str, int]:
    """Return each symbol's code, counting from 1."""
    return {symbol: code for code, symbol in enumerate(alphabet, 1)}


def count_vectors(corpus: Corpus) -> csr_array:
    """Return the bag-of-symbols counts, of shape (sequences, symbols + 2).

    Column 0 counts the end of the sequence, and the last column the symbols outside the alphabet.
    """
    from scipy.sparse import csr_array

    entries = np.ones(len(corpus.text) - 1), corpus.text[1:].copy(), corpus.bounds.copy()
    vectors = csr_array(entries, (len(corpus), corpus.symbols + 2))
    vectors.sum_duplicates()
    return vectors


def join_pair(symbol: str, tag: str) -> str:
    """Join a symbol and its tag into one symbol, with a tab. The tag must contain no tab."""
    return f"{symbol}\t{tag}"


def split_pair(pair: str) -> tuple[str, str]:
    """Return the symbol and the tag that `join_pair` joined."""
    symbol, _, tag = pair.rpartition("\t")
    return symbol, tag
