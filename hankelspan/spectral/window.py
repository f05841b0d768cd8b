"""The `window` kind: the automaton of substring counts predicts from the last few symbols."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from hankelspan.compiled import Array
from hankelspan.spectral.backoff import BINS, Evidence, bin_sums, step_terms
from hankelspan.spectral.factors import Factors

_CELLS = 1 << 24  # of states or of next-symbol weights held at a time


@dataclass(frozen=True)
class Window:
    """`factors` are those of a marked corpus; `smoothing` has a row of back-off weights an order."""

    factors: Factors
    smoothing: Array

    @property
    def states(self) -> int:
        return self.factors.states

    @property
    def outcomes(self) -> int:
        """The symbols, and then the end."""
        return self.factors.symbols - 1

    def probabilities(self, text: Array) -> Array:
        """The probability of each of `text[1:]`, given its sequence so far. 0 for an unseen one."""
        parts = [part.probabilities(self.smoothing, self.outcomes) for part in self._evidence(text)]
        probabilities: Array = np.concatenate(parts) * (text[1:] < self.outcomes)
        return probabilities

    def evidence(self, text: Array) -> Evidence:
        """What the smoothing is fitted on: the places whose symbol is in the alphabet."""
        parts = list(self._evidence(text))
        bins = np.concatenate([part.bins for part in parts], axis=1)
        whole = Evidence(bins, np.concatenate([part.sums for part in parts], axis=1))
        return whole.at(text[1:] < self.outcomes)

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Whole distributions, in blocks, at the places of `text[1:]` where `wanted` is true."""
        reach = len(self.smoothing)
        if wanted.sum() * reach < len(wanted):  # only the few symbols before each place matter
            ends = np.flatnonzero(wanted)[:, None] + np.arange(1 - reach, 1)
            text = np.append(text[np.maximum(ends, 0)], np.int32(0))
            wanted = np.arange(len(text) - 1) % reach == reach - 1
        for piece, places in self._pieces(
            text, _CELLS // 4 // max(self.outcomes, self.states // 4)
        ):
            chosen = np.flatnonzero(wanted[places]) + len(piece) - (places.stop - places.start)
            rows = np.full((len(chosen), self.outcomes), 1 / self.outcomes)
            for own, (context, states) in zip(self.smoothing, self._contexts(piece), strict=True):
                known = np.flatnonzero(context[chosen] >= 0)
                used, which = np.unique(context[chosen[known]], return_inverse=True)
                first, second = step_terms(states[used] @ self._readout, own)
                rows[known] = first[which] + second[which] * rows[known]
            yield rows

    def begin(self, count: int) -> Array:
        return np.zeros((count, len(self.smoothing)), np.int32)

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol, or 0, to each of many sequences; return their memory and distributions."""
        memory = np.column_stack([memory[:, 1:], symbols])
        wanted = np.arange(memory.size) % memory.shape[1] == memory.shape[1] - 1
        return memory, np.concatenate(list(self.distributions(np.append(memory, 0), wanted)))

    def _pieces(self, text: Array, size: int) -> Iterator[tuple[Array, slice]]:
        """Places in slices, each with the symbols that stand before its places."""
        for first in range(0, len(text) - 1, max(size, 1)):
            last = min(first + max(size, 1), len(text) - 1)
            yield text[max(first - len(self.smoothing), 0) : last], slice(first, last)

    def _evidence(self, text: Array) -> Iterator[Evidence]:
        for piece, places in self._pieces(text, min(2 * _CELLS // self.states, 1 << 17)):
            targets = (text[1:][places] - 1) % self.outcomes
            bins = np.zeros((len(self.smoothing), len(targets), BINS))
            sums = np.zeros((len(self.smoothing), len(targets), BINS + 1))
            for order, (context, states) in enumerate(self._contexts(piece)):
                context, step = context[-len(targets) :], max(_CELLS // 4 // self.outcomes, 1)
                for first in range(0, len(states), step):
                    weights = states[first : first + step] @ self._readout
                    here = np.flatnonzero((context >= first) & (context < first + step))
                    rows = context[here] - first
                    bins[order, here] = bin_sums(weights[rows, targets[here], None].copy())[
                        :, :BINS
                    ]
                    sums[order, here] = bin_sums(weights)[rows]
            yield Evidence(bins, sums)

    def _contexts(self, text: Array) -> Iterator[tuple[Array, Array]]:
        """For each order: the number of the context that ends at each symbol of `text`, or -1,
        and the automaton's state after each distinct context."""
        context, states = np.zeros(len(text), np.int64), self._initial[None]
        symbols = np.where(text == 0, self.factors.symbols, text).astype(np.int64)
        yield context, states
        for order in range(1, len(self.smoothing)):
            before = context if order == 1 else np.where(text > 0, np.append(-1, context[:-1]), -1)
            known = np.flatnonzero((before >= 0) & (text < self.outcomes))
            pairs, which = np.unique(symbols[known] << 32 | before[known], return_inverse=True)
            context = np.full(len(text), -1)
            context[known] = which
            states = self._extend(states, pairs & 0xFFFFFFFF, pairs >> 32)
            yield context, states

    def _extend(self, states: Array, rows: Array, symbols: Array) -> Array:
        extended = np.empty((len(rows), self.states))
        edges = np.flatnonzero(np.diff(symbols, prepend=-1, append=-1))
        for first, last in pairwise(edges):
            operator = self._operator(int(symbols[first]))
            extended[first:last] = reduce(np.matmul, operator, states[rows[first:last]])
        return extended

    def _operator(self, symbol: int) -> tuple[Array, ...]:
        """A_σ in its cheaper form. The dense ones are kept."""
        if symbol in self._dense:
            return (self._dense[symbol],)
        left, right = self._precise.halves(symbol)
        if 2 * len(right) < self.states:
            return left, right
        product = left @ right
        if len(self._dense) * product.size < 4 * _CELLS:
            self._dense[symbol] = product
        return (product,)

    @cached_property
    def _dense(self) -> dict[int, Array]:
        return {}

    @cached_property
    def _precise(self) -> Factors:
        return self.factors.astype(np.float64)

    @cached_property
    def _initial(self) -> Array:
        return self._precise.initial

    @cached_property
    def _readout(self) -> Array:
        return self._precise.readout()[:, :-1].copy()
