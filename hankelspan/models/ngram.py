"""Kneser-Ney n-gram models of orders 1 to 3: the baselines of `learn` and `evaluate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, kernel
from hankelspan.models.base import CorpusProfile, Predictor, choose
from hankelspan.sequences.corpus import Corpus

ORDERS = {"unigram": 1, "bigram": 2, "trigram": 3}
_BITS = 21
_MASK = (1 << _BITS) - 1
_DISCOUNT = 0.75
_CELLS = 1 << 22


@dataclass(frozen=True)
class Trigrams:
    """How often each outcome came after each pair of symbols.

    Three symbols are packed into each of the sorted, distinct `keys`, the outcome lowest. A 0 is a
    sequence's start or end, and nothing is seen beyond it, so the counts of shards add up.
    """

    keys: Array
    counts: Array
    outcomes: int

    @classmethod
    def of(cls, corpus: Corpus) -> Trigrams:
        text, parts = corpus.text, [cls(np.zeros(0, np.int64), np.zeros(0), corpus.symbols + 1)]
        for first in range(0, len(text) - 1, _CELLS):
            places = slice(first, min(first + _CELLS, len(text) - 1))
            keys = _contexts(text, places) << _BITS | text[1:][places]
            parts.append(cls(*np.unique(keys, return_counts=True), corpus.symbols + 1))
        return cls.union(parts)

    @classmethod
    def union(cls, parts: Iterable[Trigrams]) -> Trigrams:
        """The counts of one or more corpora together. They must number their symbols alike."""
        keys, counts, outcomes = zip(*((p.keys, p.counts, p.outcomes) for p in parts), strict=True)
        return cls(*_summed(np.concatenate(keys), np.concatenate(counts)), max(outcomes))

    @property
    def unigram(self) -> Array:
        """Each symbol's share, and last the end's; none is zero."""
        return outcome_shares(np.bincount(self.keys & _MASK, self.counts, self.outcomes))


def outcome_shares(counts: Array) -> Array:
    """From the counts of a text's codes, in which the end is 0, to a distribution over outcomes."""
    smoothed = np.roll(counts, -1) + 0.5
    shares: Array = smoothed / smoothed.sum()
    return shares


class _Level(NamedTuple):
    """The `known` contexts of one `length`, their discounted probabilities and back-off weights.
    A last, empty row stands for an unknown context."""

    length: int
    known: Array
    kept: csr_array
    passed: Array

    def rows(self, contexts: Array) -> Array:
        own = contexts & (1 << _BITS * self.length) - 1
        rows = np.searchsorted(self.known, own)
        rows[np.append(self.known, -1)[rows] != own] = len(self.known)
        return rows


@dataclass(frozen=True)
class Baseline(Predictor):
    """Interpolated Kneser-Ney of one `order`, with a fixed discount."""

    trigrams: Trigrams
    order: int

    kind: ClassVar[str] = "ngram"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        return list(ORDERS.values())

    @property
    def states(self) -> int:
        """Its longest contexts."""
        return len(self._levels[-1].known)

    @property
    def reach(self) -> int:
        return self.order - 1

    @property
    def outcomes(self) -> int:
        return self.trigrams.outcomes

    def probabilities(self, text: Array) -> Array:
        """The probability of each of `text[1:]`; 0 for an unseen one."""
        contexts = _contexts(text, slice(0, len(text) - 1))
        outcomes = (text[1:] - 1) % self.outcomes
        found: Array = self._chances(self._levels, contexts, outcomes) * (text[1:] < self.outcomes)
        return found

    def likeliest(self, text: Array) -> Array:
        """The outcome of the greatest probability at each place of `text[1:]`."""
        contexts = _contexts(text, slice(0, len(text) - 1))
        found = np.zeros(len(contexts), np.int64)
        for level, best in zip(self._levels, self._best, strict=True):
            rows = level.rows(contexts)
            known = rows < len(best)
            found[known] = best[rows[known]]
        return found

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        size = max(_CELLS // self.outcomes, 1)
        chosen = _contexts(text, slice(0, len(wanted)))[wanted]
        for first in range(0, len(chosen), size):
            yield self._after(chosen[first : first + size])

    def begin(self, count: int) -> Array:
        return np.zeros(count, np.int64)

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        memory = (memory & _MASK) << _BITS | symbols
        return memory, self._after(memory)

    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        context = _contexts(text, slice(len(text) - 1, len(text)))[0]
        return _extend(self._stacked, self.outcomes, context, uniforms, temperature)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """A state is the longest known context."""
        tagged = np.concatenate([level.known | level.length << 2 * _BITS for level in self._levels])
        if len(tagged) ** 2 * self.outcomes > _CELLS * 8:
            return super().to_automaton(alphabet)
        lengths, contexts = tagged >> 2 * _BITS, tagged & (1 << 2 * _BITS) - 1
        rows = np.vstack([self._after(level.known, level.length + 1) for level in self._levels])
        moves = np.zeros((len(alphabet), len(tagged), len(tagged)))
        start = len(tagged) - self.states
        for symbol, matrix in enumerate(moves, 1):
            targets, after = np.zeros(len(tagged), np.int64), (contexts & _MASK) << _BITS | symbol
            for level in self._levels[1:]:
                found, first = level.rows(after), np.searchsorted(lengths, level.length)
                known = (found < len(level.known)) & (lengths >= level.length - 1)
                targets[known] = first + found[known]
            matrix[np.arange(len(tagged)), targets] = rows[:, symbol - 1]
        initial = np.eye(len(tagged))[start]
        return Automaton(initial, dict(zip(alphabet, moves, strict=True)), rows[:, -1])

    def _after(self, contexts: Array, order: int | None = None) -> Array:
        rows = np.full((len(contexts), self.outcomes), 1 / self.outcomes)
        for level in self._levels[:order]:
            row = level.rows(contexts)
            rows *= level.passed[row, None]
            rows += level.kept[row].toarray()
        return rows

    @cached_property
    def _stacked(self) -> tuple[Array, ...]:
        """The levels end to end: where each begins, the contexts, and their weights."""
        levels = self._levels
        kept = vstack([level.kept[:-1] for level in levels], "csr")
        return (
            np.cumsum([0, *(len(level.known) for level in levels)]),
            np.concatenate([level.known for level in levels]),
            np.concatenate([level.passed[:-1] for level in levels]),
            kept.indptr.astype(np.int64),
            kept.indices.astype(np.int64),
            kept.data,
        )

    def _chances(self, levels: list[_Level], contexts: Array, outcomes: Array) -> Array:
        """The probability of one outcome after each context, under the orders of `levels`."""
        found = np.full(len(contexts), 1 / self.outcomes)
        for level in levels:
            rows = level.rows(contexts)
            found = found * level.passed[rows] + level.kept[rows, outcomes]
        return found

    @cached_property
    def _best(self) -> list[Array]:
        """For each order, each known context's likeliest outcome, and of equal ones the first.

        That is one which was seen there, or else the best of the order below: backing off scales
        all the others alike.
        """
        best: list[Array] = []
        for order, level in enumerate(self._levels):
            rows, outcomes = level.kept.tocoo().coords
            if best:
                below = best[-1][self._levels[order - 1].rows(level.known)]
                rows, outcomes = np.append(rows, np.arange(len(below))), np.append(outcomes, below)
            chances = self._chances(self._levels[: order + 1], level.known[rows], outcomes)
            ranked = np.lexsort((outcomes, -chances, rows))
            best.append(outcomes[ranked[np.diff(rows[ranked], prepend=-1) > 0]])
        return best

    @cached_property
    def _levels(self) -> list[_Level]:
        """From the lowest order up."""
        keys, counts, levels = self.trigrams.keys, self.trigrams.counts, []
        for order in range(self.order, 0, -1):
            keys, counts = _summed(keys & (1 << _BITS * order) - 1, counts)
            known, row = np.unique(keys >> _BITS, return_inverse=True)
            totals = np.bincount(row, counts)
            entries = (
                (counts - _DISCOUNT) / totals[row],
                (row, ((keys & _MASK) - 1) % self.outcomes),
            )
            kept = csr_array(entries, (len(known) + 1, self.outcomes))
            passed = np.append(_DISCOUNT * np.bincount(row) / totals, 1)
            levels.append(_Level(order - 1, known, kept, passed))
            counts = np.ones(len(keys))
        return levels[::-1]


def _contexts(text: Array, places: slice) -> Array:
    """The two symbols before each place, packed. Nothing is seen beyond a sequence's start."""
    near = text[places].astype(np.int64)
    far = np.append(text[max(places.start - 1, 0)], near[:-1])
    contexts: Array = far * (near > 0) << _BITS | near
    return contexts


def _summed(keys: Array, counts: Array) -> tuple[Array, Array]:
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(which, counts).astype(float, copy=False)


@kernel
def _extend(
    levels: tuple[Array, ...],
    outcomes: int,
    context: int,
    uniforms: Array,
    temperature: float,
) -> Array:
    edges, known, passed, starts, followers, kept = levels
    symbols, row = np.empty(len(uniforms), np.int32), np.empty(outcomes)
    for i in range(len(uniforms)):
        row[:] = 1 / outcomes
        for length in range(len(edges) - 1):
            own, low, high = context & (1 << _BITS * length) - 1, edges[length], edges[length + 1]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if known[middle] <= own else (low, middle)
            for outcome in range(outcomes if known[low] == own else 0):
                row[outcome] *= passed[low]
            for at in range(starts[low], starts[low + 1] if known[low] == own else 0):
                row[followers[at]] += kept[at]
        symbols[i] = choose(row, temperature, uniforms[i])
        if not symbols[i]:
            return symbols[: i + 1]
        context = (context & _MASK) << _BITS | symbols[i]
    return symbols
