"""What is known of the function, and what may still be asked.

A string is a `str` whose code points are the symbols' numbers, from 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

_CANCELLATION = 1e-3  # of the largest weight nearby: below it, a signed weight has lost digits
_LEAST = {False: 1e-290, True: 1e-32}  # weights with all their digits, by `single` precision


def corpus_of(strings: Sequence[str], symbols: int) -> Corpus:
    text = "\0".join(["", *strings, ""]).encode("utf-32-le", "surrogatepass")
    return Corpus(np.frombuffer(text, "<i4").astype(np.int32), symbols)


def strings_of(corpus: Corpus) -> list[str]:
    text = corpus.text.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
    return text.split("\0")[1:-1]


def lengths_of(strings: Sequence[str]) -> Array:
    return np.fromiter(map(len, strings), np.int64, len(strings))


class Oracle:
    """`ask` is given each string once. Callers see to it that they ask no more than is `left`."""

    def __init__(self, ask: Callable[[list[str]], Array], symbols: int, budget: int) -> None:
        self.symbols, self.budget = symbols, budget
        self.letters = [chr(symbol) for symbol in range(1, symbols + 1)]
        self.known: dict[str, float] = {}
        self.nonzero: list[str] = []
        self._ask, self._single, self._signs = ask, True, set[float]()
        self._largest = np.zeros(0)  # weight of each length

    @property
    def left(self) -> int:
        return self.budget - len(self.known)

    @property
    def signed(self) -> bool:
        return len(self._signs) > 1

    @property
    def positive(self) -> bool:
        """Whether no weight is negative, and hardly any is 0."""
        return self._signs == {1.0} and len(self.nonzero) > 0.9 * len(self.known)

    @property
    def sparse(self) -> bool:
        """Whether many strings weigh 0."""
        return len(self.nonzero) <= 0.75 * len(self.known)

    def unknown(self, strings: Iterable[str]) -> list[str]:
        return [string for string in dict.fromkeys(strings) if string not in self.known]

    def weights(self, strings: Sequence[str]) -> Array:
        if new := self.unknown(strings):
            assert len(new) <= self.left
            self._learn(new, self._ask(new))
        return np.fromiter(map(self.known.__getitem__, strings), float, len(strings))

    def blocks(self, *sides: tuple[Sequence[str], Sequence[str]]) -> list[Array]:
        """The Hankel block of each pair of prefixes and suffixes, all from one round of queries."""
        entries = [joined(*pair) for pair in sides]
        ends = np.cumsum([len(part) for part in entries])
        parts = np.split(self.weights(list(chain(*entries))), ends[:-1])
        return [part.reshape(len(p), len(s)) for part, (p, s) in zip(parts, sides, strict=True)]

    def sizes(self, weights: Array, lengths: Array) -> Array:
        """What the rounding error of a weight is proportional to: itself, unless terms cancel."""
        floor = _CANCELLATION * self._nearby(lengths) if self.signed else 0
        return np.where(weights == 0, 0, np.maximum(abs(weights), floor).clip(self._least))

    def errors(self, strings: Sequence[str], guesses: Array, noise: float) -> Array:
        """Relative errors, of at most 1. The largest weight of strings of about the same length
        stands in for a weight of 0, and `noise` times that weight is no error."""
        weights, lengths = self.weights(strings), lengths_of(strings)
        nearby = self._nearby(lengths)
        sizes = np.where(weights == 0, nearby, self.sizes(weights, lengths))
        with np.errstate(over="ignore", invalid="ignore"):
            misses = np.maximum(abs(guesses - weights) - noise * nearby, 0)
            errors = misses / np.maximum(sizes, abs(guesses)).clip(self._least)
        return np.asarray(np.fmin(errors, 1))

    @property
    def _least(self) -> float:
        return _LEAST[self._single]

    def _learn(self, strings: list[str], weights: Array) -> None:
        self.known.update(zip(strings, weights.tolist(), strict=True))
        self.nonzero += [strings[place] for place in np.flatnonzero(weights)]
        self._signs.update(np.unique(np.sign(weights[weights != 0])).tolist())
        with np.errstate(over="ignore", under="ignore"):
            self._single &= bool((weights.astype(np.float32) == weights).all())
        lengths = lengths_of(strings)
        self._largest = np.pad(self._largest, (0, max(lengths.max() + 1 - len(self._largest), 0)))
        np.maximum.at(self._largest, lengths, abs(weights))

    def _nearby(self, lengths: Array) -> Array:
        """The largest weight within one symbol of each length, bridging lengths that have none."""
        seen = np.flatnonzero(self._largest)
        if not len(seen):
            return np.zeros(lengths.shape)
        logs = np.log(self._largest[seen])
        around = [np.interp(lengths + step, seen, logs) for step in (-1, 0, 1)]
        return np.asarray(np.exp(np.max(around, 0)))


def joined(prefixes: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    return [prefix + suffix for prefix in prefixes for suffix in suffixes]
