"""The black box as a membership oracle, with a cache of its answers and a budget of queries.

In this package a sequence is a `str` whose code points are the symbols' numbers, from 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

BlockBasis = tuple[Sequence[str], Sequence[str]]
"""The prefixes and the suffixes of one Hankel block."""

# A signed weight below this share of the largest at its length has lost digits to cancellation.
_CANCELLATION = 1e-3
# The smallest weights that keep all their digits, in single and in double precision.
_SMALLEST_SINGLE, _SMALLEST_DOUBLE = 1e-32, 1e-290


def corpus_of(strings: Sequence[str], symbols: int) -> Corpus:
    """Return the strings as a corpus over an alphabet of that many `symbols`."""
    text = "\0".join(["", *strings, ""]).encode("utf-32-le", "surrogatepass")
    return Corpus(np.frombuffer(text, "<i4").astype(np.int32), symbols)


def strings_of(corpus: Corpus) -> list[str]:
    """Return a corpus's sequences as strings. This is the inverse of `corpus_of`."""
    text = corpus.text.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
    return text.split("\0")[1:-1]


def lengths_of(strings: Sequence[str]) -> Array:
    """Return the length of each string."""
    return np.fromiter(map(len, strings), np.int64, len(strings))


def concatenations(prefixes: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    """Return every prefix followed by every suffix: the strings of a Hankel block, row by row."""
    return [prefix + suffix for prefix in prefixes for suffix in suffixes]


class Oracle:
    """A cache in front of `ask`, the function that weighs a batch of strings.

    No string is asked for twice. Callers must not ask for more new strings than are `remaining` of
    the `budget`. `known` holds every answer, and `nonzero` the strings whose weight is not 0.
    """

    def __init__(self, ask: Callable[[list[str]], Array], symbols: int, budget: int) -> None:
        """Wrap `ask`, which returns a weight for each string, in a cache that starts empty.

        `symbols` is the size of the alphabet, and `budget` the most strings that may be queried.
        """
        self.symbols = symbols
        self.budget = budget
        self.letters = [chr(symbol) for symbol in range(1, symbols + 1)]
        self.known: dict[str, float] = {}
        self.nonzero: list[str] = []
        self._ask = ask
        self._single_precision = True  # until an answer is no float32
        self._signs: set[float] = set()
        self._largest_by_length = np.zeros(0)

    @property
    def remaining(self) -> int:
        """The number of queries left in the budget."""
        return self.budget - len(self.known)

    @property
    def signed(self) -> bool:
        """Whether both positive and negative weights have been seen."""
        return len(self._signs) > 1

    @property
    def positive(self) -> bool:
        """Whether no known weight is negative, and under a tenth are 0."""
        return self._signs == {1.0} and len(self.nonzero) > 0.9 * len(self.known)

    @property
    def sparse(self) -> bool:
        """Whether at least a quarter of the known weights are 0."""
        return len(self.nonzero) <= 0.75 * len(self.known)

    def unknown(self, strings: Iterable[str]) -> list[str]:
        """Return the distinct strings that have not been queried yet, in order."""
        return [string for string in dict.fromkeys(strings) if string not in self.known]

    def weights(self, strings: Sequence[str]) -> Array:
        """Return each string's weight, querying the unknown ones in one batch."""
        if new := self.unknown(strings):
            assert len(new) <= self.remaining
            self._record(new, self._ask(new))
        return np.fromiter(map(self.known.__getitem__, strings), float, len(strings))

    def blocks(self, *bases: BlockBasis) -> list[Array]:
        """Return the Hankel block of each basis, all from one batch of queries."""
        entries = [concatenations(*basis) for basis in bases]
        ends = np.cumsum([len(part) for part in entries])
        parts = np.split(self.weights(list(chain(*entries))), ends[:-1])
        return [part.reshape(len(p), len(s)) for part, (p, s) in zip(parts, bases, strict=True)]

    def cost(self, *bases: BlockBasis) -> int:
        """Return how many new queries it would take to fill the Hankel blocks of these `bases`.

        Each basis is a pair (prefixes, suffixes). Nothing is queried.
        """
        return len(self.unknown(string for basis in bases for string in concatenations(*basis)))

    def magnitudes(self, weights: Array, lengths: Array) -> Array:
        """Return the scale to which the rounding error of each weight is proportional.

        That is the weight's absolute value. If the function is signed, terms may have cancelled, so
        it is at least a share of the largest weight at about the string's length. For 0 it is 0.
        """
        floor = _CANCELLATION * self._largest_near(lengths) if self.signed else 0
        return np.where(weights == 0, 0, np.maximum(abs(weights), floor).clip(self._smallest))

    def block_magnitudes(
        self, block: Array, prefixes: Sequence[str], suffixes: Sequence[str]
    ) -> Array:
        """Return the scale of each entry's rounding error in a Hankel block; see `magnitudes`."""
        return self.magnitudes(block, lengths_of(prefixes)[:, None] + lengths_of(suffixes))

    def errors(self, strings: Sequence[str], predictions: Array, noise: float) -> Array:
        """Return the relative error of each prediction, capped at 1. Unknown strings are queried.

        The error is relative to the larger of the prediction's size and the true weight's (see
        `magnitudes`). For a true weight of 0, the largest weight at about that length stands in. A
        difference of up to `noise` times that largest weight is not counted.
        """
        weights, lengths = self.weights(strings), lengths_of(strings)
        largest = self._largest_near(lengths)
        scales = np.where(weights == 0, largest, self.magnitudes(weights, lengths))
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = np.maximum(abs(predictions - weights) - noise * largest, 0)
            errors = residuals / np.maximum(scales, abs(predictions)).clip(self._smallest)
        return np.asarray(np.fmin(errors, 1))

    @property
    def _smallest(self) -> float:
        """The magnitude below which a queried weight may have lost digits to underflow.

        It is that for float32 while every answer so far fits a float32, and else that for float64.
        """
        return _SMALLEST_SINGLE if self._single_precision else _SMALLEST_DOUBLE

    def _record(self, strings: list[str], weights: Array) -> None:
        """Cache new answers, and update what is known of their signs, precision and size."""
        self.known.update(zip(strings, weights.tolist(), strict=True))
        self.nonzero += [strings[i] for i in np.flatnonzero(weights)]
        self._signs.update(np.unique(np.sign(weights[weights != 0])).tolist())
        with np.errstate(over="ignore", under="ignore"):
            self._single_precision &= bool((weights.astype(np.float32) == weights).all())
        lengths = lengths_of(strings)
        padding = max(lengths.max() + 1 - len(self._largest_by_length), 0)
        self._largest_by_length = np.pad(self._largest_by_length, (0, padding))
        np.maximum.at(self._largest_by_length, lengths, abs(weights))

    def _largest_near(self, lengths: Array) -> Array:
        """Return the largest absolute weight seen within one symbol of each length.

        Lengths with no nonzero weight are interpolated on a logarithmic scale.
        """
        seen = np.flatnonzero(self._largest_by_length)
        if not len(seen):
            return np.zeros(lengths.shape)
        logs = np.log(self._largest_by_length[seen])
        around = [np.interp(lengths + shift, seen, logs) for shift in (-1, 0, 1)]
        return np.asarray(np.exp(np.max(around, 0)))
