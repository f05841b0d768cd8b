"""A collapsed Gibbs sampler over the hidden paths of a corpus.

A state emits an outcome and then moves. Both distributions are integrated out, so a chain is
nothing but a state for each place of the text, and their counts. A *block* is a sequence, or a
stretch of a long one. Its states are drawn together, given the counts of all other places.
What a block would add to the counts while it is drawn is left out, which matters little once the
counts are large.

Indices are unsigned, which spares each access a test for a negative one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.models.refine.counts import SPARSE, StateCounts
from hankelspan.sequences.corpus import Corpus

_BLOCK = 64  # places at most
_BEAM = np.float32(0.02)  # a state less likely than this is followed only by chance
_FIRST_BEAM = np.float32(1e-5)  # where there is no path yet to keep
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class _State(NamedTuple):
    """`path[t]` emits `text[t]`. `visits` and `departures` are the totals of `emits` and `moves`.
    `stride` is the rows of `moves` from one symbol to the next."""

    text: Array
    path: Array
    emits: Array
    visits: Array
    moves: Array
    departures: Array
    stride: np.uint64
    seed: Array


class _Lattice(NamedTuple):
    """A block's t-th place has the states `kept[edges[t]:edges[t + 1]]`, with their `weights`."""

    kept: Array
    weights: Array
    edges: Array
    scratch: Array


class GibbsChain:
    """Paths through `corpus`, at first drawn from the automaton that `counts` and `priors` give."""

    def __init__(
        self,
        corpus: Corpus,
        counts: StateCounts,
        generator: np.random.Generator,
        priors: Array = SPARSE,
    ) -> None:
        emits, moves = (np.array(a, np.float32, order="C") for a in (counts.emits, counts.moves))
        self.counts, self.priors = StateCounts(emits, moves, counts.hidden), priors
        states, text = counts.states, corpus.text.view(np.uint32)
        self._unigram = counts.unigram
        self._state = _State(
            text, np.zeros(len(text) + 1, np.uint32), emits, emits.sum(0), moves, moves.sum(1),
            np.uint64(0 if counts.hidden else states), generator.integers(1 << 62, None, 1, "u8"),
        )  # fmt: skip
        self._lattice = _Lattice(
            np.empty(_BLOCK * states + 1, np.uint32), np.empty(_BLOCK * states, np.float32),
            np.zeros(_BLOCK + 1, np.uint64), np.empty((3, states), np.float32),
        )  # fmt: skip
        self._sweep(fresh=True)
        for table in (emits, moves, self._state.visits, self._state.departures):
            table[...] = 0
        _count(self._state, _ONE, np.uint64(len(text)), np.float32(1))
        self._unigram = self.counts.unigram

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self._sweep(fresh=False)

    def average(self, sweeps: int, most: Array = SPARSE) -> StateCounts:
        """The mean counts of the next sweeps. The priors follow the counts, up to `most`."""
        emits, moves = np.zeros(self.counts.emits.shape), np.zeros(self.counts.moves.shape)
        for sweep in range(sweeps):
            if sweep % 20 == 0:
                self.priors = self.counts.likeliest_priors(most)
            self.run(1)
            emits += self.counts.emits
            moves += self.counts.moves
        means = ((total / sweeps).astype(np.float32) for total in (emits, moves))
        return StateCounts(next(means), next(means), self.counts.hidden)

    def _sweep(self, fresh: bool) -> None:
        emit = (self.priors[0] * self._unigram).astype(np.float32)
        _sweep(self._state, self._lattice, self.priors.astype(np.float32), emit, fresh)


@inline_kernel
def _uniform(seed: Array) -> np.float32:
    """In (0, 1), from Knuth's 64-bit linear congruential generator."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.float32(np.int32(seed[0] >> np.uint64(41))) + np.float32(0.5)) * np.float32(2.0**-23)


@inline_kernel
def _row(symbol: np.uint32, state: np.uint32, stride: np.uint64) -> np.uint64:
    """The row of `moves` that the next state is drawn from."""
    return _ONE + (symbol - _ONE) * stride + state if symbol else _ZERO


@bare_kernel
def _count(s: _State, start: np.uint64, end: np.uint64, change: np.float32) -> None:
    """Add `change` to every count that depends on `path[start:end]`."""
    for t in range(start, end):
        s.emits[s.text[t], s.path[t]] += change
        s.visits[s.path[t]] += change
    for t in range(start - _ONE, end if s.text[end - _ONE] else end - _ONE):
        row = _row(s.text[t], s.path[t], s.stride)
        s.moves[row, s.path[t + _ONE]] += change
        s.departures[row] += change


@bare_kernel
def _filter(
    s: _State, lattice: _Lattice, start: np.uint64, end: np.uint64, priors: Array, emit: Array,
    fresh: bool,
) -> None:  # fmt: skip
    """Fill `lattice` with forward weights, each divided by the total of the row that it moves by.

    A state of weight w below the beam b is kept with probability w / b, and then weighs b. That
    chance is drawn given that the present path is kept, so the pruning leaves the posterior as it
    is, as in slice sampling.
    """
    kept, weights, edges, scratch = lattice
    states, ahead, scale, here = np.uint64(len(s.visits)), scratch[0], scratch[1], scratch[2]
    row, top = _row(s.text[start - _ONE], s.path[start - _ONE], s.stride), _ZERO
    even, spread = np.float32(1) / np.float32(states), priors[2 if row else 1]
    width = _FIRST_BEAM if fresh else _BEAM
    for j in range(states):
        scale[j], ahead[j] = np.float32(1) / (s.visits[j] + priors[0]), s.moves[row, j]
    for t in range(start, end):
        symbol, total, prior = s.text[t], np.float32(0), emit[s.text[t]]
        for j in range(states):
            here[j] = (ahead[j] + spread * even) * scale[j] * (s.emits[symbol, j] + prior)
            ahead[j] = 0
            total += here[j]
        beam, first, spread = total * width, top, np.float32(0)
        level = (beam if fresh else min(here[s.path[t]], beam)) * _uniform(s.seed)
        for j in range(states):
            kept[top] = j
            top += np.uint64(here[j] >= level)
        edges[t - start + _ONE] = top
        for k in range(first, top):
            weight = max(here[kept[k]], beam) / total
            if symbol:
                row = _row(symbol, kept[k], s.stride)
                weight /= s.departures[row] + priors[2]
                spread += weight * priors[2]
                for j in range(states):
                    ahead[j] += weight * s.moves[row, j]
            weights[k] = weight


@bare_kernel
def _draw(
    s: _State, lattice: _Lattice, start: np.uint64, end: np.uint64, prior: np.float32, fresh: bool
) -> None:
    """Draw `path[start:end]` backwards. If `fresh`, no state follows the block yet."""
    kept, weights, edges, _ = lattice
    t, each = end, prior / np.float32(len(s.visits))
    while t > start:
        t -= _ONE
        first, top, total = edges[t - start], edges[t - start + _ONE], np.float32(0)
        if top - first > _ONE:
            symbol, after, free = s.text[t], s.path[t + _ONE], fresh and t + _ONE == end
            for k in range(first, top):
                row = _row(symbol, kept[k], s.stride)
                move = s.departures[row] + prior if free else s.moves[row, after] + each
                total += weights[k] * move if symbol else weights[k]
                weights[k] = total
            total *= _uniform(s.seed)
            for k in range(first, top - _ONE):
                first += np.uint64(weights[k] < total)
        s.path[t] = kept[first]


@bare_kernel
def _sweep(s: _State, lattice: _Lattice, priors: Array, emit: Array, fresh: bool) -> None:
    """Draw every block again. If `fresh`, the counts are not those of the path, and stay fixed."""
    start = _ONE
    while start < len(s.text):
        end, limit = start + _ONE, start + np.uint64(_BLOCK // 2 * (1 + _uniform(s.seed)))
        while s.text[end - _ONE] and end < limit:
            end += _ONE
        if not fresh:
            _count(s, start, end, np.float32(-1))
        _filter(s, lattice, start, end, priors, emit, fresh)
        _draw(s, lattice, start, end, priors[2], fresh)
        if not fresh:
            _count(s, start, end, np.float32(1))
        start = end
