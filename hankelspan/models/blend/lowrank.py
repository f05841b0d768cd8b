"""Low-rank experts: the block H[contexts, outcomes], factored into parts that are not negative.

f(u v w) ≈ Σ_z A[u, z] B[v, z] C[w, z], which is an automaton with diagonal operators. Since no part
is negative, a distribution needs no sum over the alphabet, and a context that never occurred has
one too. The counts are damped first, as in power low-rank ensembles (Parikh et al. 2014).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, simd_kernel
from hankelspan.linalg.svd import truncated_svd
from hankelspan.models.blend.grams import Grams

_POWER = 0.6
_CELLS = 4_000_000  # of one factor; the rarer symbols share a row
_SELDOM = 4
_STRINGS = 1_500_000  # that are fitted to
_EPOCHS = 8
_BATCHES = 6
_PRIOR = 0.05  # of a count, for each symbol and over all states


def lengths(longest: int) -> range:
    """Of the strings that are factored, an expert each."""
    return range(2, min(longest, 3) + 1)


def usual_states(symbols: int) -> int:
    return 32 if symbols < 200 else 128


def singular_values(grams: Grams, states: int) -> Array:
    """The leading ones of the damped block H[symbols, outcomes], which the first expert factors."""
    if grams.length < 2:
        return np.ones(1)
    (strings, weights), (rows, _) = _strings(grams, 2), _rows(grams, _CELLS // states)
    return truncated_svd(csr_array((weights, tuple(rows[strings].T))), states, 0, np.float32)[1]


@dataclass(frozen=True)
class LowRank:
    """`factors[k, rows[σ]]` is the probability of σ at place k of a string, for each state.

    `shares[σ]` is σ's part of its row, as an outcome, and `weights` are the states' own.
    Symbols are those of a marked corpus, with 0 for an unseen one.
    """

    factors: Array
    weights: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, grams: Grams, states: int, seed: int) -> LowRank:
        """By stepwise EM on the longest strings, and on the shorter ones that begin a
        sequence, which are padded with start marks."""
        generator, (rows, shares) = np.random.default_rng(seed), _rows(grams, _CELLS // states)
        strings, weights = _strings(grams, length := grams.length)
        order = generator.permutation(len(weights))[:_STRINGS]
        strings, weights = rows[strings[order]], weights[order]
        size = int(rows.max()) + 1
        margins = np.stack([np.bincount(side, weights, size) for side in strings.T])
        noise = generator.standard_exponential((length, size, states), np.float32)
        counts = noise * (margins[..., None] / states).astype(np.float32)
        batches = max(min(len(weights) // (4 * size), _BATCHES), 1)
        for step in range(_EPOCHS * max(batches, 3)):
            factors, mass = _normalised(counts)
            part, pace = slice(step % batches, None, batches), 1 if batches == 1 else 0.7
            counts *= np.float32(1 - pace)
            _expect(strings[part].copy(), weights[part] * (pace * batches), factors, mass, counts)
        return cls(*_normalised(counts), rows, shares)

    @property
    def states(self) -> int:
        return len(self.weights)

    def posteriors(self, text: Array, places: Array) -> Array:
        """The states' probabilities after each `text[place]`, scaled so that `chances` and
        `spread` give probabilities."""
        return state_posteriors(text, places, self.factors, self.weights, self.rows, self.totals)

    def chances(self, posteriors: Array, targets: Array) -> Array:
        return _chances(posteriors, targets, self.factors[-1], self.rows, self.shares)

    def spread(self, posteriors: Array, outcomes: Array | slice) -> Array:
        """The probabilities of those outcomes. Many may share a row, which is multiplied once."""
        rows, shares = self.rows[1:-1][outcomes], self.shares[1:-1][outcomes]
        few = isinstance(outcomes, np.ndarray)
        found: Array = posteriors @ (self._last[rows] if few else self._last).T
        found = found if few else found.take(rows, axis=1)
        found *= shares
        return found

    def ceilings(self, outcomes: Array) -> Array:
        """For each state, the greatest probability of those outcomes."""
        largest = np.zeros(len(self._last))
        np.maximum.at(largest, self.rows[outcomes + 1], self.shares[outcomes + 1])
        found: Array = (self._last * largest[:, None]).max(axis=0)
        return found

    def leading(self, count: int) -> Array:
        """The (symbols, from, to) weights among the heaviest states of a factored pair, read as a
        hidden Markov model: a state emits a symbol, and that symbol draws the next state."""
        states = np.argsort(-self.weights, kind="stable")[:count]
        symbols = np.arange(1, len(self.rows) - 2, dtype=np.int32)
        after = self.posteriors(symbols, np.arange(len(symbols)))[:, states]
        moves: Array = (
            self.spread(np.eye(self.states)[states], slice(-1)).T[..., None] * after[:, None]
        )
        return moves

    @cached_property
    def _last(self) -> Array:
        last: Array = self.factors[-1].astype(float)
        return last

    @cached_property
    def totals(self) -> Array:
        """Each state's probability of all outcomes, which rounding and the marks keep from 1."""
        used = np.bincount(self.rows[1:-1], self.shares[1:-1], len(self._last))
        totals: Array = used @ self._last
        return totals


def _rows(grams: Grams, most: int) -> tuple[Array, Array]:
    """Row 0 is for the symbols that are not among the `most` frequent, or that are seldom seen."""
    strings, nodes = grams.strings(1)
    counts = np.bincount(strings[:, 0], grams.counts[nodes], grams.alphabet + 1)
    frequent = np.argsort(-counts, kind="stable")[: min(most, (counts >= _SELDOM).sum())]
    rows = np.zeros(len(counts), np.int32)
    rows[frequent] = np.arange(1, len(frequent) + 1)
    return rows, (counts + 0.5) / np.bincount(rows, counts + 0.5)[rows]


def _strings(grams: Grams, length: int) -> tuple[Array, Array]:
    found, counts = [], []
    for own in range(2, length + 1):
        strings, nodes = grams.strings(own)
        kept = (strings[:, 0] == grams.alphabet) | (own == length)
        found.append(np.pad(strings[kept], ((0, 0), (length - own, 0)), "edge"))
        counts.append(grams.counts[nodes[kept]])
    return np.concatenate(found), np.concatenate(counts).astype(float) ** _POWER


def _normalised(counts: Array) -> tuple[Array, Array]:
    factors = counts + np.float32(_PRIOR * 8 / counts.shape[2])
    totals = factors.sum(axis=1, keepdims=True)
    factors *= 1 / totals
    return factors, totals[-1, 0] / totals[-1].sum()


@simd_kernel
def _expect(strings: Array, weights: Array, factors: Array, mass: Array, counts: Array) -> None:
    """Share each string's weight out among the states, by how well each explains it."""
    joint = np.empty_like(mass)
    for i in range(len(strings)):
        for z in range(len(joint)):
            joint[z] = mass[z] * np.float32(1e12)
        for k in range(len(factors)):
            row = factors[k, strings[i, k]]
            for z in range(len(joint)):
                joint[z] *= row[z]
        total = np.float32(0)
        for z in range(len(joint)):
            total += joint[z]
        scale = np.float32(weights[i] / total)
        for k in range(len(factors)):
            row = counts[k, strings[i, k]]
            for z in range(len(joint)):
                row[z] += scale * joint[z]


@simd_kernel
def state_posteriors(
    text: Array, places: Array, factors: Array, mass: Array, rows: Array, totals: Array
) -> Array:
    """The context is read backwards, and stays at the start mark once it has reached it."""
    found, start = np.empty((len(places), len(mass))), len(rows) - 1
    for i in range(len(places)):
        at, total = places[i], 0.0
        for z in range(len(mass)):
            found[i, z] = mass[z]
        for k in range(len(factors) - 2, -1, -1):
            row = np.uint64(rows[(text[at] or start) * (text[at] < start - 1)])
            at -= text[at] > 0
            for z in range(len(mass)):
                found[i, z] *= factors[k, row, z]
        for z in range(len(mass)):
            total += found[i, z] * totals[z]
        for z in range(len(mass)):
            found[i, z] /= total
    return found


@simd_kernel
def _chances(states: Array, targets: Array, emissions: Array, rows: Array, shares: Array) -> Array:
    found = np.empty(len(targets))
    for i in range(len(targets)):
        row, total = np.uint64(rows[targets[i] + 1]), 0.0
        for z in range(states.shape[1]):
            total += states[i, z] * emissions[row, z]
        found[i] = total * shares[targets[i] + 1]
    return found
