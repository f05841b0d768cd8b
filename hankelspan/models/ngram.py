"""Kneser-Ney n-gram models of orders 1 to 3: the baselines of `learn` and `evaluate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hankelspan.automata.acceptor import Acceptor
from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, kernel
from hankelspan.models.base import CorpusProfile, Predictor, Walk, draw_next, last_symbols
from hankelspan.sequences.corpus import Corpus

ORDERS = {"unigram": 1, "bigram": 2, "trigram": 3}
_BITS = 21  # for each symbol of a packed n-gram
_MASK = (1 << _BITS) - 1
_DISCOUNT = 0.75
_CELLS = 1 << 22  # positions counted, or probabilities computed, at a time
_MAX_AUTOMATON_CELLS = 1 << 25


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
    def empty(cls, outcomes: int) -> Trigrams:
        """Return the counts of no text at all."""
        return cls(np.zeros(0, np.int64), np.zeros(0), outcomes)

    @classmethod
    def of(cls, corpus: Corpus) -> Trigrams:
        """Count the trigrams of a corpus."""
        text = corpus.text
        parts = [cls.empty(corpus.symbols + 1)]
        for first in range(0, len(text) - 1, _CELLS):
            positions = slice(first, min(first + _CELLS, len(text) - 1))
            keys = _contexts(text, positions) << _BITS | text[1:][positions]
            parts.append(cls(*np.unique(keys, return_counts=True), corpus.symbols + 1))
        return cls.union(parts)

    @classmethod
    def union(cls, parts: Iterable[Trigrams]) -> Trigrams:
        """Add up the counts of one or more corpora, which must number their symbols alike."""
        keys, counts, outcomes = zip(*((p.keys, p.counts, p.outcomes) for p in parts), strict=True)
        return cls(*_sum_by_key(np.concatenate(keys), np.concatenate(counts)), max(outcomes))

    @property
    def unigram(self) -> Array:
        """The smoothed, non-zero probability of each symbol, and last of the sequence's end."""
        return outcome_shares(np.bincount(self.keys & _MASK, self.counts, self.outcomes))

    def strings(self) -> Array:
        """Return the trigrams as rows of three symbols."""
        return self.keys[:, None] >> _BITS * np.arange(2, -1, -1) & _MASK


def outcome_shares(counts: Array) -> Array:
    """Turn the counts of a text's codes (the end is 0) into a distribution with the end last.

    Each outcome gets half a count more, so that none is zero.
    """
    smoothed = np.roll(counts, -1) + 0.5
    shares: Array = smoothed / smoothed.sum()
    return shares


class _NgramOrder(NamedTuple):
    """The `known` contexts of one `length`, their discounted probabilities and back-off weights.

    `known` is packed and sorted. The others have one more row, for an unknown context.
    """

    length: int
    known: Array
    discounted: csr_array
    backoff: Array

    def rows(self, contexts: Array) -> Array:
        """Return the row in the tables for the last `length` symbols of each packed context.

        A context that is not `known` gets the extra last row.
        """
        suffixes = contexts & (1 << _BITS * self.length) - 1
        rows = np.searchsorted(self.known, suffixes)
        rows[np.append(self.known, -1)[rows] != suffixes] = len(self.known)
        return rows


@dataclass(frozen=True)
class NgramBaseline(Predictor):
    """Interpolated Kneser-Ney of one `order`, with a fixed discount."""

    trigrams: Trigrams
    order: int

    kind: ClassVar[str] = "ngram"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return the n-gram orders to try, which are 1 to 3 whatever the corpus."""
        return list(ORDERS.values())

    @property
    def states(self) -> int:
        """The number of contexts of the highest order."""
        return len(self._levels[-1].known)

    @property
    def reach(self) -> int:
        """The number of symbols in a context, and so of later predictions that a symbol affects."""
        return self.order - 1

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""
        return self.trigrams.outcomes

    def probabilities(self, text: Array) -> Array:
        """Return the probability of each of `text[1:]` in its context; 0 for an unseen symbol."""
        contexts = _contexts(text, slice(0, len(text) - 1))
        outcomes = (text[1:] - 1) % self.outcomes
        probabilities: Array = self._interpolate(self._levels, contexts, outcomes) * (
            text[1:] < self.outcomes
        )
        return probabilities

    def likeliest(self, text: Array) -> Array:
        """Return the index of the likeliest symbol (or end) after each entry of `text[:-1]`."""
        contexts = _contexts(text, slice(0, len(text) - 1))
        outcomes = np.zeros(len(contexts), np.int64)
        for level, best in zip(self._levels, self._likeliest_by_context, strict=True):
            rows = level.rows(contexts)
            known = rows < len(best)
            outcomes[known] = best[rows[known]]
        return outcomes

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield next-outcome distributions in blocks, a row for each position that is `wanted`."""
        size = max(_CELLS // self.outcomes, 1)
        chosen = _contexts(text, slice(0, len(wanted)))[wanted]
        for first in range(0, len(chosen), size):
            yield self._distributions_after(chosen[first : first + size])

    def begin(self, count: int) -> Array:
        """Return the initial state of `count` sequences: a 0 each, which means an empty context."""
        return np.zeros(count, np.int64)

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol to each sequence; return their new memory and next-symbol distributions.

        `memory` has an integer for each sequence, which packs its last two symbols.
        """
        memory = (memory & _MASK) << _BITS | symbols
        return memory, self._distributions_after(memory)

    def memory_after(self, text: Array) -> Array:
        """Return the last two symbols of `text`, packed into an array of one integer."""
        return _contexts(last_symbols(text, 2), slice(1, 2))

    def walk(self, memory: Array, walk: Walk) -> None:
        """Feed `walk.symbols[0]` to one sequence, then sample its next symbols into `walk.symbols`.

        One is drawn for each of `walk.uniforms`, until the sequence ends. Its context, `memory[0]`,
        is updated in place.
        """
        _walk(self._stacked, memory, walk)

    @property
    def contexts(self) -> int:
        """The number of known contexts, of all orders."""
        return sum(len(level.known) for level in self._levels)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """Return the automaton whose state is the longest known context, unless it is too large.

        A model that is too large for dense matrices raises `InputError`.
        """
        if self.contexts**2 * self.outcomes > _MAX_AUTOMATON_CELLS:
            return super().to_automaton(alphabet)
        return self.to_acceptor(alphabet).to_automaton()

    def to_acceptor(self, alphabet: Sequence[str]) -> Acceptor:
        """Return the model as a weighted acceptor: an arc for each known context and symbol."""
        tagged = np.concatenate([level.known | level.length << 2 * _BITS for level in self._levels])
        lengths, contexts = tagged >> 2 * _BITS, tagged & (1 << 2 * _BITS) - 1
        rows = np.vstack(
            [self._distributions_after(level.known, level.length + 1) for level in self._levels]
        )
        sources, symbols = np.divmod(np.arange(len(tagged) * len(alphabet)), len(alphabet))
        targets = np.zeros(len(sources), np.int64)
        after = (contexts[sources] & _MASK) << _BITS | symbols + 1
        for level in self._levels[1:]:
            level_rows = level.rows(after)
            first = np.searchsorted(lengths, level.length)
            known = (level_rows < len(level.known)) & (lengths[sources] >= level.length - 1)
            targets[known] = first + level_rows[known]
        initial = np.zeros(len(tagged))
        initial[len(tagged) - self.states] = 1
        weights = rows[:, :-1].ravel()
        return Acceptor(list(alphabet), initial, sources, symbols, targets, weights, rows[:, -1])

    def _distributions_after(self, contexts: Array, order: int | None = None) -> Array:
        """Return the distribution after each packed context, using orders up to `order` or all."""
        rows = np.full((len(contexts), self.outcomes), 1 / self.outcomes)
        for level in self._levels[:order]:
            row = level.rows(contexts)
            rows *= level.backoff[row, None]
            rows += level.discounted[row].toarray()
        return rows

    @cached_property
    def _stacked(self) -> tuple[Array, ...]:
        """The tables of all orders, concatenated into flat arrays for the compiled `_walk`.

        The arrays are where each order begins, the contexts, their back-off weights, and the three
        CSR arrays of their discounted probabilities.
        """
        levels = self._levels
        discounted = vstack([level.discounted[:-1] for level in levels], "csr")
        return (
            np.cumsum([0, *(len(level.known) for level in levels)]),
            np.concatenate([level.known for level in levels]),
            np.concatenate([level.backoff[:-1] for level in levels]),
            discounted.indptr.astype(np.int64),
            discounted.indices.astype(np.int64),
            discounted.data,
        )

    def _interpolate(self, levels: list[_NgramOrder], contexts: Array, outcomes: Array) -> Array:
        """Return the Kneser-Ney probability of each `outcomes[i]` after the context `contexts[i]`.

        `levels` has the tables of the orders to interpolate, from the unigram up. A context is its
        symbols packed into one integer.
        """
        probabilities = np.full(len(contexts), 1 / self.outcomes)
        for level in levels:
            rows = level.rows(contexts)
            probabilities = probabilities * level.backoff[rows] + level.discounted[rows, outcomes]
        return probabilities

    @cached_property
    def _likeliest_by_context(self) -> list[Array]:
        """For each n-gram order, an array of the likeliest next outcome after each known context.

        Ties go to the first. Only the outcomes seen in that context and the best of the order below
        are compared, since backing off scales all the others alike.
        """
        best: list[Array] = []
        for order, level in enumerate(self._levels):
            rows, outcomes = level.discounted.tocoo().coords
            if best:
                below = best[-1][self._levels[order - 1].rows(level.known)]
                rows, outcomes = np.append(rows, np.arange(len(below))), np.append(outcomes, below)
            probabilities = self._interpolate(
                self._levels[: order + 1], level.known[rows], outcomes
            )
            ranked = np.lexsort((outcomes, -probabilities, rows))
            best.append(outcomes[ranked[np.diff(rows[ranked], prepend=-1) > 0]])
        return best

    @cached_property
    def _levels(self) -> list[_NgramOrder]:
        """The Kneser-Ney tables of each order, from the unigram up, computed from the trigrams."""
        keys, counts = self.trigrams.keys, self.trigrams.counts
        levels = []
        for order in range(self.order, 0, -1):
            keys, counts = _sum_by_key(keys & (1 << _BITS * order) - 1, counts)
            known, row = np.unique(keys >> _BITS, return_inverse=True)
            totals = np.bincount(row, counts)
            entries = (
                (counts - _DISCOUNT) / totals[row],
                (row, ((keys & _MASK) - 1) % self.outcomes),
            )
            discounted = csr_array(entries, (len(known) + 1, self.outcomes))
            backoff = np.append(_DISCOUNT * np.bincount(row) / totals, 1)
            levels.append(_NgramOrder(order - 1, known, discounted, backoff))
            counts = np.ones(len(keys))  # the lower orders use continuation counts
        return levels[::-1]


def _contexts(text: Array, positions: slice) -> Array:
    """Return each position's trigram context: its last two symbols, packed into one integer.

    A context holds no symbol from before its sequence's start.
    """
    last = text[positions].astype(np.int64)
    second_last = np.append(text[max(positions.start - 1, 0)], last[:-1])
    contexts: Array = second_last * (last > 0) << _BITS | last
    return contexts


def _sum_by_key(keys: Array, counts: Array) -> tuple[Array, Array]:
    """Return the distinct keys, sorted, and the sum of the counts of each."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(inverse, counts).astype(float, copy=False)


@kernel
def _walk(levels: tuple[Array, ...], memory: Array, walk: Walk) -> None:
    """Feed `walk.symbols[0]` to the n-gram model, then sample further symbols into `walk.symbols`.

    One is drawn for each of `walk.uniforms`, until the sequence ends. `levels` holds the model's
    tables (`NgramBaseline._stacked`). `memory[0]` packs the last two symbols, and is updated.
    """
    edges, known, backoff, starts, followers, discounted = levels
    row = walk.row
    for position in range(len(walk.symbols)):
        memory[0] = (memory[0] & _MASK) << _BITS | walk.symbols[position]
        row[:] = 1 / len(row)
        for length in range(len(edges) - 1):
            suffix = memory[0] & (1 << _BITS * length) - 1
            low, high = edges[length], edges[length + 1]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if known[middle] <= suffix else (low, middle)
            if known[low] == suffix:
                for outcome in range(len(row)):
                    row[outcome] *= backoff[low]
                for entry in range(starts[low], starts[low + 1]):
                    row[followers[entry]] += discounted[entry]
        if not draw_next(walk, position):
            break
