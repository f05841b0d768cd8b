"""Low-rank experts: non-negative factorisations of the Hankel block H[contexts, outcomes].

f(u v w) ≈ Σ_z A[u, z] B[v, z] C[w, z], which is an automaton with diagonal operators. Since no
factor is negative, a distribution needs no sum over the alphabet, and a context that never occurred
has one too. The counts are damped first, as in power low-rank ensembles (Parikh et al. 2014).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty
from hankelspan.compiled import Array, simd_kernel
from hankelspan.linalg.svd import truncated_svd
from hankelspan.models.blend.grams import NgramTree

_DAMPING = 0.6  # counts are raised to this power
_MAX_CELLS = 4_000_000  # of one factor; the rarer symbols share a row
_MIN_COUNT = 4  # for a symbol to get a row of its own
_MAX_STRINGS = 1_500_000  # that are fitted to
_EPOCHS = 8
_MAX_BATCHES = 6
_PRIOR = 0.05  # of a count, for each symbol and over all states


def factored_lengths(longest: int) -> range:
    """Return the n-gram lengths that each get a low-rank model: 2 and 3, up to `longest`."""
    return range(2, min(longest, 3) + 1)


def default_rank(symbols: int) -> int:
    """Return the default number of states of a low-rank n-gram model over that many symbols."""
    return 32 if symbols < 200 else 128


def singular_values(grams: NgramTree, states: int) -> Array:
    """Return up to `states` leading singular values of the matrix of bigram counts.

    The counts are raised to the power `_DAMPING`, and rare symbols are summed into one row and one
    column. The matrix is the block H[symbols, outcomes], which the blend's low-rank bigram model
    factors. A tree without bigrams gives a single 1.
    """
    if grams.length < 2:
        return np.ones(1)
    strings, weights = _damped_strings(grams, 2)
    rows, _ = _symbol_rows(grams, _MAX_CELLS // states)
    return truncated_svd(csr_array((weights, tuple(rows[strings].T))), states, 0, np.float32)[1]


@dataclass(frozen=True)
class LowRank:
    """A mixture of states, each of which draws the symbols of a string independently.

    `weights` are the states' probabilities, and `factors[k, rows[σ]]` is each state's probability
    of σ's row at position k of a string. Rare symbols share a row, and `shares[σ]` is σ's fraction
    of it. Symbols are those of a marked corpus, with 0 for an unseen one.
    """

    factors: Array
    weights: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, grams: NgramTree, states: int, seed: int) -> LowRank:
        """Fit a mixture of `states` latent states to the longest n-grams in `grams`, by online EM.

        The shorter strings that begin a sequence count too, padded with start marks. Counts are
        raised to the power `_DAMPING`, and at most `_MAX_STRINGS` random n-grams are used.
        """
        generator = np.random.default_rng(seed)
        length = grams.length
        rows, shares = _symbol_rows(grams, _MAX_CELLS // states)
        strings, weights = _damped_strings(grams, length)
        order = generator.permutation(len(weights))[:_MAX_STRINGS]
        strings, weights = rows[strings[order]], weights[order]
        size = int(rows.max()) + 1
        margins = np.stack([np.bincount(side, weights, size) for side in strings.T])
        noise = generator.standard_exponential((length, size, states), np.float32)
        counts = noise * (margins[..., None] / states).astype(np.float32)
        batches = max(min(len(weights) // (4 * size), _MAX_BATCHES), 1)
        for step in range(_EPOCHS * max(batches, 3)):
            factors, state_weights = _normalise(counts)
            batch = slice(step % batches, None, batches)
            step_size = 1 if batches == 1 else 0.7
            counts *= np.float32(1 - step_size)
            _add_expected_counts(
                strings[batch].copy(),
                weights[batch] * (step_size * batches),
                factors,
                state_weights,
                counts,
            )
        return cls(*_normalise(counts), rows, shares)

    @property
    def states(self) -> int:
        """The number of states, which is the rank of the factorisation."""
        return len(self.weights)

    def posteriors(self, text: Array, positions: Array) -> Array:
        """Return the posterior over latent states after each `text[position]`, a row each.

        Each row is scaled so that the next-symbol probabilities computed from it sum to 1.
        """
        return state_posteriors(text, positions, self.factors, self.weights, self.rows, self.totals)

    def probabilities(self, posteriors: Array, targets: Array) -> Array:
        """Return the probability of the outcome `targets[i]` under `posteriors[i]`."""
        return _target_probabilities(posteriors, targets, self.factors[-1], self.rows, self.shares)

    def distributions(self, posteriors: Array, outcomes: Array | slice) -> Array:
        """Return the probabilities of the next symbols `outcomes`, for each row of `posteriors`.

        `outcomes` are indices from 0, with the end last. A row of `posteriors` weights the latent
        states. An array should name few outcomes. For a slice, symbols that share their emission
        weights are computed together.
        """
        rows, shares = self.rows[1:-1][outcomes], self.shares[1:-1][outcomes]
        probabilities: Array
        if isinstance(outcomes, np.ndarray):
            probabilities = posteriors @ self._emissions[rows].T
        else:
            probabilities = (posteriors @ self._emissions.T).take(rows, axis=1)
        probabilities *= shares
        return probabilities

    def ceilings(self, outcomes: Array) -> Array:
        """Return, for each state, the greatest probability of any of `outcomes`."""
        largest = np.zeros(len(self._emissions))
        np.maximum.at(largest, self.rows[outcomes + 1], self.shares[outcomes + 1])
        ceilings: Array = (self._emissions * largest[:, None]).max(axis=0)
        return ceilings

    def leading(self, count: int) -> Array:
        """Return the transition weights among the `count` likeliest states, as (symbol, from, to).

        The model must have been fitted to bigrams. It is read as a hidden Markov model, in which a
        state emits a symbol and that symbol draws the next state.
        """
        states = np.argsort(-self.weights, kind="stable")[:count]
        symbols = np.arange(1, len(self.rows) - 2, dtype=np.int32)
        after = self.posteriors(symbols, np.arange(len(symbols)))[:, states]
        moves: Array = (
            self.distributions(np.eye(self.states)[states], slice(-1)).T[..., None] * after[:, None]
        )
        return moves

    @cached_property
    def _emissions(self) -> Array:
        """The emission probabilities (the last factor) in float64, as symbol rows × states."""
        emissions: Array = self.factors[-1].astype(float)
        return emissions

    @cached_property
    def totals(self) -> Array:
        """For each state, the sum of its probabilities of all outcomes (the symbols and the end).

        It is not exactly 1, because of rounding and the mass on marks that are not outcomes.
        """
        used = np.bincount(self.rows[1:-1], self.shares[1:-1], len(self._emissions))
        totals: Array = used @ self._emissions
        return totals


def _symbol_rows(grams: NgramTree, max_rows: int) -> tuple[Array, Array]:
    """Return each symbol's row of the factors, and its fraction of that row's count.

    Row 0 is shared by the symbols that are rare, or not among the `max_rows` most frequent.
    """
    strings, nodes = grams.strings(1)
    counts = np.bincount(strings[:, 0], grams.counts[nodes], grams.alphabet + 1)
    frequent = np.argsort(-counts, kind="stable")[: min(max_rows, (counts >= _MIN_COUNT).sum())]
    rows = np.zeros(len(counts), np.int32)
    rows[frequent] = np.arange(1, len(frequent) + 1)
    return rows, (counts + 0.5) / np.bincount(rows, counts + 0.5)[rows]


def _damped_strings(grams: NgramTree, length: int) -> tuple[Array, Array]:
    """Return the counted strings of that length as rows, and their counts to the power `_DAMPING`.

    Shorter strings that begin a sequence are included, padded with start marks.
    """
    padded, counts = [], []
    for size in range(2, length + 1):
        strings, nodes = grams.strings(size)
        kept = (strings[:, 0] == grams.alphabet) | (size == length)
        padded.append(np.pad(strings[kept], ((0, 0), (length - size, 0)), "edge"))
        counts.append(grams.counts[nodes[kept]])
    return np.concatenate(padded), np.concatenate(counts).astype(float) ** _DAMPING


def _normalise(counts: Array) -> tuple[Array, Array]:
    """Normalise expected counts (the M-step); return P(symbol | state) and the states' prior.

    `counts` and the first result are indexed by (position in the n-gram, symbol's row, state). A
    small pseudo-count is added.
    """
    factors = counts + np.float32(_PRIOR * 8 / counts.shape[2])
    totals = factors.sum(axis=1, keepdims=True)
    factors *= 1 / totals
    return factors, totals[-1, 0] / totals[-1].sum()


@simd_kernel
def _add_expected_counts(
    strings: Array, weights: Array, factors: Array, state_weights: Array, counts: Array
) -> None:
    """Add each string's weight to `counts`, divided among the states by posterior (the E-step).

    `strings[i, k]` is the row of `factors[k]`, and of `counts[k]`, for the string's k-th symbol.
    `state_weights` are the states' prior probabilities.
    """
    joint = empty(len(state_weights), np.float32)
    for i in range(len(strings)):
        for z in range(len(joint)):
            joint[z] = state_weights[z] * np.float32(1e12)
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
    text: Array, positions: Array, factors: Array, state_weights: Array, rows: Array, totals: Array
) -> Array:
    """Return a low-rank expert's posterior over states after each `text[position]`, a row each.

    The last four arrays are a `LowRank`'s. A row is scaled so that its product with `totals` is 1.
    The context is read backwards, and stays at the start mark once it has reached it.
    """
    posteriors = empty((len(positions), len(state_weights)))
    start_mark = len(rows) - 1
    for i in range(len(positions)):
        position = positions[i]
        total = 0.0
        for z in range(len(state_weights)):
            posteriors[i, z] = state_weights[z]
        for k in range(len(factors) - 2, -1, -1):
            known = text[position] < start_mark - 1
            row = np.uint64(rows[(text[position] or start_mark) * known])
            position -= text[position] > 0
            for z in range(len(state_weights)):
                posteriors[i, z] *= factors[k, row, z]
        for z in range(len(state_weights)):
            total += posteriors[i, z] * totals[z]
        for z in range(len(state_weights)):
            posteriors[i, z] /= total
    return posteriors


@simd_kernel
def _target_probabilities(
    posteriors: Array, targets: Array, emissions: Array, rows: Array, shares: Array
) -> Array:
    """Return the probability of each outcome `targets[i]` under the states' `posteriors[i]`.

    `emissions` is a `LowRank`'s last factor. `rows` has each symbol's row in it, and `shares` the
    symbol's fraction of that row.
    """
    probabilities = empty(len(targets))
    for i in range(len(targets)):
        row = np.uint64(rows[targets[i] + 1])
        total = 0.0
        for z in range(posteriors.shape[1]):
            total += posteriors[i, z] * emissions[row, z]
        probabilities[i] = total * shares[targets[i] + 1]
    return probabilities
