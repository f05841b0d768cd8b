"""A collapsed Gibbs sampler over the hidden paths of a corpus.

A state emits an outcome and then moves. Both distributions are integrated out, so a chain is only a
state for each position of the text, and their counts. A *block* is a sequence, or a stretch of a
long one. Its states are drawn together, by forward filtering and backward sampling, given the
counts of all other positions. What a block would add to the counts while it is drawn is left out,
which matters little once the counts are large.

Indices are unsigned, which spares each access a test for a negative one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.models.refine.counts import SPARSE_PRIORS, StateCounts
from hankelspan.sequences.corpus import Corpus

_MAX_BLOCK = 64  # positions
_BEAM = np.float32(0.02)  # a state less likely than this is followed only by chance
_FIRST_BEAM = np.float32(1e-5)  # where there is no path yet to keep
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class _ChainState(NamedTuple):
    """The arrays that a sweep changes in place. The state `path[t]` emits `text[t]`.

    `visits` and `departures` are the totals of `emits` and `moves`. `stride` is the number of rows
    of `moves` from one symbol to the next, and `seed` holds the random generator's state.
    """

    text: Array
    path: Array
    emits: Array
    visits: Array
    moves: Array
    departures: Array
    stride: np.uint64
    seed: Array


class _Lattice(NamedTuple):
    """A block's forward weights: its position t has the states `kept[edges[t]:edges[t + 1]]`."""

    kept: Array
    weights: Array
    edges: Array
    scratch: Array


class GibbsChain:
    """A Markov chain of state paths through a corpus, with their current `counts` and `priors`."""

    def __init__(
        self,
        corpus: Corpus,
        counts: StateCounts,
        generator: np.random.Generator,
        priors: Array = SPARSE_PRIORS,
    ) -> None:
        """Start a chain on `corpus`, by drawing a state for every position.

        The states are drawn from the automaton of `counts` under the Dirichlet `priors`.
        `self.counts` then counts those paths, and the `counts` given are not changed.
        """
        emits, moves = (np.array(a, np.float32, order="C") for a in (counts.emits, counts.moves))
        self.counts = StateCounts(emits, moves, counts.hidden)
        self.priors = priors
        states = counts.states
        text = corpus.text.view(np.uint32)
        self._unigram = counts.unigram
        self._state = _ChainState(
            text=text,
            path=np.zeros(len(text) + 1, np.uint32),
            emits=emits,
            visits=emits.sum(0),
            moves=moves,
            departures=moves.sum(1),
            stride=np.uint64(0 if counts.hidden else states),
            seed=generator.integers(1 << 62, size=1, dtype=np.uint64),
        )
        self._lattice = _Lattice(
            kept=np.empty(_MAX_BLOCK * states + 1, np.uint32),
            weights=np.empty(_MAX_BLOCK * states, np.float32),
            edges=np.zeros(_MAX_BLOCK + 1, np.uint64),
            scratch=np.empty((3, states), np.float32),
        )
        self._sweep(fresh=True)
        for table in (emits, moves, self._state.visits, self._state.departures):
            table[...] = 0
        _update_counts(self._state, _ONE, np.uint64(len(text)), np.float32(1))
        self._unigram = self.counts.unigram

    def run(self, sweeps: int) -> None:
        """Resample the state of every position `sweeps` times, updating `counts` in place."""
        for _ in range(sweeps):
            self._sweep(fresh=False)

    def average(self, sweeps: int, max_priors: Array = SPARSE_PRIORS) -> StateCounts:
        """Run `sweeps` more Gibbs sweeps, and return the mean emission and transition counts.

        Every 20 sweeps, the Dirichlet priors are refitted to the counts, capped at `max_priors`.
        """
        emits, moves = np.zeros(self.counts.emits.shape), np.zeros(self.counts.moves.shape)
        for sweep in range(sweeps):
            if sweep % 20 == 0:
                self.priors = self.counts.likeliest_priors(max_priors)
            self.run(1)
            emits += self.counts.emits
            moves += self.counts.moves
        mean_emits, mean_moves = ((total / sweeps).astype(np.float32) for total in (emits, moves))
        return StateCounts(mean_emits, mean_moves, self.counts.hidden)

    def _sweep(self, fresh: bool) -> None:
        """Resample the state of every position once, under the current priors.

        `fresh` says that there are no paths yet: they are drawn from the counts, which stay fixed.
        """
        emission_priors = (self.priors[0] * self._unigram).astype(np.float32)
        _sweep(self._state, self._lattice, self.priors.astype(np.float32), emission_priors, fresh)


@inline_kernel
def _uniform(seed: Array) -> np.float32:
    """Return a random number in (0, 1), and advance the generator's state `seed[0]` in place.

    It is Knuth's 64-bit linear congruential generator.
    """
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.float32(np.int32(seed[0] >> np.uint64(41))) + np.float32(0.5)) * np.float32(2.0**-23)


@inline_kernel
def _move_row(symbol: np.uint32, state: np.uint32, stride: np.uint64) -> np.uint64:
    """Return which row of the transition counts `moves` applies after `state` emits `symbol`.

    Symbol 0 ends a sequence, so it gives row 0, that of the initial states. `stride` is the number
    of rows from one symbol to the next, which is 0 in an HMM.
    """
    return _ONE + (symbol - _ONE) * stride + state if symbol else _ZERO


@bare_kernel
def _update_counts(
    chain: _ChainState, start: np.uint64, end: np.uint64, change: np.float32
) -> None:
    """Add `change` to the emission and transition counts that depend on `path[start:end]`."""
    for t in range(start, end):
        chain.emits[chain.text[t], chain.path[t]] += change
        chain.visits[chain.path[t]] += change
    for t in range(start - _ONE, end if chain.text[end - _ONE] else end - _ONE):
        row = _move_row(chain.text[t], chain.path[t], chain.stride)
        chain.moves[row, chain.path[t + _ONE]] += change
        chain.departures[row] += change


@bare_kernel
def _filter_forward(
    chain: _ChainState,
    lattice: _Lattice,
    start: np.uint64,
    end: np.uint64,
    priors: Array,
    emission_priors: Array,
    fresh: bool,
) -> None:
    """Run the forward algorithm with beam pruning from `start` to `end`, into `lattice`.

    `priors` are the Dirichlet concentrations of the emissions, initial state and transitions, and
    `emission_priors` each outcome's pseudo-count. `fresh` says that no state path has been sampled
    yet, so far less is pruned. A stored weight is already divided by the total of the transition
    counts that apply next, prior included.

    A state of weight w below the beam threshold b is kept with probability w / b, and then weighs
    b. The draw is conditioned on keeping the current path, so the pruning leaves the posterior as
    it is, as in slice sampling.
    """
    kept, weights, edges, scratch = lattice
    states = np.uint64(len(chain.visits))
    predicted, scale, filtered = scratch[0], scratch[1], scratch[2]
    row = _move_row(chain.text[start - _ONE], chain.path[start - _ONE], chain.stride)
    top = _ZERO
    uniform = np.float32(1) / np.float32(states)
    prior_mass = priors[2 if row else 1]  # the pseudo-counts' mass, which goes to all states alike
    width = _FIRST_BEAM if fresh else _BEAM
    for j in range(states):
        scale[j] = np.float32(1) / (chain.visits[j] + priors[0])
        predicted[j] = chain.moves[row, j]
    for t in range(start, end):
        symbol = chain.text[t]
        prior = emission_priors[symbol]
        total = np.float32(0)
        for j in range(states):
            filtered[j] = (
                (predicted[j] + prior_mass * uniform) * scale[j] * (chain.emits[symbol, j] + prior)
            )
            predicted[j] = 0
            total += filtered[j]
        beam = total * width
        first = top
        prior_mass = np.float32(0)
        cutoff = (beam if fresh else min(filtered[chain.path[t]], beam)) * _uniform(chain.seed)
        for j in range(states):
            kept[top] = j
            top += np.uint64(filtered[j] >= cutoff)
        edges[t - start + _ONE] = top
        for k in range(first, top):
            weight = max(filtered[kept[k]], beam) / total
            if symbol:
                row = _move_row(symbol, kept[k], chain.stride)
                weight /= chain.departures[row] + priors[2]
                prior_mass += weight * priors[2]
                for j in range(states):
                    predicted[j] += weight * chain.moves[row, j]
            weights[k] = weight


@bare_kernel
def _sample_backward(
    chain: _ChainState,
    lattice: _Lattice,
    start: np.uint64,
    end: np.uint64,
    prior: np.float32,
    fresh: bool,
) -> None:
    """Sample `chain.path[start:end]` backwards from the forward weights in `lattice`.

    The weights are overwritten. `prior` is the total pseudo-count of a row of transitions. The draw
    is conditioned on the state at `end`, unless the path is `fresh` and has none there yet.
    """
    kept, weights, edges, _ = lattice
    t = end
    prior_per_state = prior / np.float32(len(chain.visits))
    while t > start:
        t -= _ONE
        first, top = edges[t - start], edges[t - start + _ONE]
        total = np.float32(0)
        if top - first > _ONE:
            symbol, next_state = chain.text[t], chain.path[t + _ONE]
            unconstrained = fresh and t + _ONE == end
            for k in range(first, top):
                row = _move_row(symbol, kept[k], chain.stride)
                move = (
                    chain.departures[row] + prior
                    if unconstrained
                    else chain.moves[row, next_state] + prior_per_state
                )
                total += weights[k] * move if symbol else weights[k]
                weights[k] = total
            total *= _uniform(chain.seed)
            for k in range(first, top - _ONE):
                first += np.uint64(weights[k] < total)
        chain.path[t] = kept[first]


@bare_kernel
def _sweep(
    chain: _ChainState, lattice: _Lattice, priors: Array, emission_priors: Array, fresh: bool
) -> None:
    """Resample the hidden state at every position of `chain.path`, in place, block by block.

    A block has up to `_MAX_BLOCK` positions. Its counts are removed, its states are drawn given the
    rest, and its new counts are added. If `fresh`, there is no path yet and the counts stay fixed.
    `lattice` is working space. `priors` are the Dirichlet concentrations, and `emission_priors`
    each outcome's pseudo-count.
    """
    start = _ONE
    while start < len(chain.text):
        end = start + _ONE
        limit = start + np.uint64(_MAX_BLOCK // 2 * (1 + _uniform(chain.seed)))
        while chain.text[end - _ONE] and end < limit:
            end += _ONE
        if not fresh:
            _update_counts(chain, start, end, np.float32(-1))
        _filter_forward(chain, lattice, start, end, priors, emission_priors, fresh)
        _sample_backward(chain, lattice, start, end, priors[2], fresh)
        if not fresh:
            _update_counts(chain, start, end, np.float32(1))
        start = end
