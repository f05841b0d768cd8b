"""The `window` kind: the automaton of substring counts predicts from the last few symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, simd_kernel
from hankelspan.errors import InputError, option
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factoring, Factors, spectral_step
from hankelspan.models.backoff import (
    BINS,
    DAMPING,
    apply_order,
    backoff_probabilities,
    bin_sums,
    fit_weights,
    tiny_corpus_weights,
    two_folds,
)
from hankelspan.models.base import (
    MAX_PROFILED_LENGTH,
    CorpusProfile,
    Design,
    Spectral,
    Walk,
    draw_next,
    last_symbols,
    push_symbol,
)
from hankelspan.models.candidates import Candidate
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.heldout import TOO_SMALL

_WeightsOf = Callable[[Array | slice], Array]

_CELLS = 1 << 24  # of states or of next-symbol weights held at a time
_MAX_BASIS = 50_000  # strings in the largest basis that is proposed
_STATES = (32, 128, 512)
_MAX_FACTOR_CELLS = 30_000_000
_VANISHED = 1e-3  # a state this much shorter than that of a single occurrence is rounding
_TINY_CORPUS = 3 * TOO_SMALL  # bounds f(ε), in which a sequence counts its two marks too


@dataclass(frozen=True)
class Window(Spectral):
    """An n-gram model whose counts are the weights of a spectral automaton of substrings.

    `factors` are those of a marked corpus, and `smoothing` has each order's back-off weights.
    `damped` says that the counts' square roots were factored. If not, the roots of the automaton's
    weights are taken as they are read.
    """

    factors: Factors
    smoothing: Array
    damped: bool = True

    kind: ClassVar[str] = "window"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return the maximum n-gram lengths to try on the corpus that `survey` profiles.

        They are the user's `max_length` if given; otherwise the longest whose basis is surely small
        enough, and a length a third shorter. All are capped at the longest sequence with its start
        and end marks. For a statistic other than `substring` the list is empty, or `InputError` is
        raised if the user `asked` for a window model.
        """
        if survey.statistic != "substring":
            if asked:
                raise InputError(
                    f"{option('kind', 'window')} needs {option('statistic', 'substring')}; "
                    f"use {option('kind', 'automaton')}."
                )
            return []
        if survey.max_length:
            return [min(survey.max_length, survey.longest + 2)]
        within = survey.within
        lengths = range(2, min(MAX_PROFILED_LENGTH, survey.longest + 2) + 1)
        top = max(
            (t for t in lengths if within[(t - 1) // 2] + within[t // 2] <= _MAX_BASIS), default=2
        )
        return sorted({min(max(math.ceil(2 * top / 3), 3), top), top})

    @classmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        """Return the numbers of states to try, each in a list of its own, which becomes one task.

        They are capped by `side`, the size of the Hankel block, and by memory. `symbols` is unused.
        """
        max_states = max(min(_MAX_FACTOR_CELLS // side, side), 1)
        return [[states] for states in sorted({min(count, max_states) for count in _STATES})]

    @classmethod
    def factoring(cls, blocks: SpectralBlocks, seed: int) -> Factoring:
        """Return the settings of the SVD: factor the counts' square roots, in single precision.

        Truncation loses far more than rounding does.
        """
        return Factoring(DAMPING, single=True)

    @classmethod
    def default_smoothing(cls, design: Design) -> list[list[float]]:
        """Return the back-off parameters for a corpus too small to tune on, a row per n-gram order.

        They discount the counts very little.
        """
        return list(tiny_corpus_weights(design.max_length).tolist())

    @classmethod
    def build(cls, design: Design, factors: Factors, candidate: Candidate, unigram: Array) -> Self:
        """Build a window model from the SVD `factors`, truncated to `candidate.states` states.

        Normally those are factors of the square roots of the counts. If the corpus is tiny and no
        state is cut, the raw counts are factored instead: a basis chosen for the counts need not
        span their square roots, and in a tiny corpus that can lose a whole sequence.
        """
        smoothing = np.array(candidate.smoothing)
        hankel = factors.blocks.hankel
        if hankel[0, 0] < _TINY_CORPUS**DAMPING and candidate.states + 1 >= min(hankel.shape):
            counts = factors.blocks.damped(1 / DAMPING)
            return cls(
                spectral_step(counts, min(hankel.shape), Factoring()), smoothing, damped=False
            )
        return cls(factors.leading(candidate.states), smoothing)

    @classmethod
    def tune(
        cls,
        design: Design,
        factors: Factors,
        untried: Sequence[Candidate],
        unigram: Array,
        held: Corpus,
    ) -> list[Candidate]:
        """Return the `untried` candidates with fitted back-off weights and held-out scores.

        Both come from two-fold cross-validation on the corpus `held`.
        """
        fold = two_folds(held)
        tried = []
        for candidate in untried:
            model = SinglePrecisionWindow.build(design, factors, candidate, unigram)
            weights, probabilities = fit_weights(model.evidence(held.text), fold, model.outcomes)
            tried.append(replace(candidate, smoothing=weights.tolist()).scored(probabilities))
        return tried

    def leading(self, count: int) -> tuple[Array, Array]:
        """Return the indices of the first `count` states, and the transition weights among them.

        States are in the order of the SVD, and the weights have the shape (symbols, from, to).
        """
        transitions = self.factors.leading(count).transitions()[:-2]
        return np.arange(transitions.shape[1]), transitions

    @property
    def states(self) -> int:
        """The number of states of the spectral automaton."""
        return self.factors.states

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""
        return self.factors.symbols - 1

    @property
    def reach(self) -> int:
        """The number of symbols in the longest context: one less than the number of orders."""
        return len(self.smoothing) - 1

    @property
    def precision(self) -> type:
        """The dtype in which states are computed."""
        return np.float64

    def probabilities(self, text: Array) -> Array:
        """Return the probability of each of `text[1:]` in its context; 0 for an unseen symbol."""
        parts = [
            backoff_probabilities(part, self.smoothing, self.outcomes)
            for part in self._evidence_pieces(text)
        ]
        probabilities: Array = np.concatenate(parts) * (text[1:] < self.outcomes)
        return probabilities

    def evidence(self, text: Array) -> Array:
        """Return the features of `text` on which `fit_weights` fits the back-off parameters.

        The shape is (positions, orders, 2 BINS + 1): the actual next symbol's weight, and the total
        of all weights, split into bins by magnitude. Positions of unseen symbols are left out.
        """
        return np.concatenate(list(self._evidence_pieces(text)))[text[1:] < self.outcomes]

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield, in batches, the distribution of the next symbol or end at positions of `text`.

        There is one row for each position where the mask `wanted` is true.
        """
        orders = len(self.smoothing)
        if wanted.sum() * orders < len(wanted):  # only the few symbols before each place matter
            ends = np.flatnonzero(wanted)[:, None] + np.arange(1 - orders, 1)
            text = np.append(text[np.maximum(ends, 0)], np.int32(0))
            wanted = np.arange(len(text) - 1) % orders == orders - 1
        for piece, positions in self._pieces(text, _CELLS // 2 // self.outcomes):
            chosen = (
                np.flatnonzero(wanted[positions]) + len(piece) - (positions.stop - positions.start)
            )
            rows = np.full((len(chosen), self.outcomes), 1 / self.outcomes)
            for order_weights, (context, _, weights_of) in zip(
                self.smoothing, self._contexts(piece), strict=True
            ):
                used, inverse = np.unique(np.append(context[chosen], -1), return_inverse=True)
                apply_order(rows, inverse[:-1] - 1, weights_of(used[1:]), order_weights)
            yield rows

    def begin(self, count: int) -> Array:
        """Return the memory of `count` new sequences: a row of recent symbols each, all 0."""
        return np.zeros((count, len(self.smoothing)), np.int32)

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed one symbol to each sequence; return the new memory and next-symbol distributions.

        `memory` has a row of recent symbols for each sequence, and `symbols` an entry for each.
        """
        memory = np.column_stack([memory[:, 1:], symbols])
        wanted = np.arange(memory.size) % memory.shape[1] == memory.shape[1] - 1
        return memory, np.concatenate(list(self.distributions(np.append(memory, 0), wanted)))

    def memory_after(self, text: Array) -> Array:
        """Return the model's memory after `text`: one row of its last symbols, padded with zeros.

        The row has an entry for each n-gram order.
        """
        return last_symbols(text, len(self.smoothing))[None]

    def walk(self, memory: Array, walk: Walk) -> None:
        """Feed `walk.symbols[0]` to the model, then sample the following symbols into that array.

        `memory[0]`, the sequence's recent symbols, is updated in place. See `Predictor.walk`.
        """
        parts = self._initial, *self._thin_operators, self._readout, self.smoothing, self.damped
        _walk(*parts, memory[0], walk)

    def state_vectors(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield, in batches, a unit-norm state vector for each position of `text` in `wanted`.

        `wanted` is a mask. Each row is the state after the longest context that leaves it nonzero.
        """
        for piece, positions in self._pieces(text, _CELLS // 2 // self.states):
            chosen = np.flatnonzero(wanted[positions]) + len(piece) - len(wanted[positions])
            rows = np.zeros((len(chosen), self.states))
            for context, states, _ in self._context_states(piece, may_read_out=False):
                norms = np.append(np.linalg.norm(states, axis=1), 0)[context[chosen]]
                alive = norms > _VANISHED
                rows[alive] = states[context[chosen[alive]]] / norms[alive, None]
            yield rows

    @cached_property
    def _thin_operators(self) -> tuple[Array, Array, Array]:
        """The low-rank factors (`left`, `right`, `bounds`) of every transition matrix A_σ.

        A_σ is `left[rows]`ᵀ `right[rows]`, for the rows `bounds[σ - 1]` to `bounds[σ]`.
        """
        lefts, rights = [], []
        for symbol in range(1, self.factors.symbols + 1):
            left, right = self._cast_factors.halves(symbol)
            dense = len(right) > self.states
            lefts.append(np.eye(self.states) if dense else left.T)
            rights.append(left @ right if dense else right)
        return np.vstack(lefts), np.vstack(rights), np.cumsum([0, *map(len, rights)])

    def _pieces(self, text: Array, size: int) -> Iterator[tuple[Array, slice]]:
        """Cut `text` into overlapping pieces, to bound memory; yield (piece, positions) for each.

        `positions` is a slice of up to `size` positions of `text`, whose next symbols are to be
        predicted. The piece holds the symbols there, preceded by the context of the first.
        """
        size = max(min(size, 3 * _CELLS // self.states), 1)
        for first in range(0, len(text) - 1, size):
            last = min(first + size, len(text) - 1)
            yield text[max(first - len(self.smoothing), 0) : last], slice(first, last)

    def _evidence_pieces(self, text: Array) -> Iterator[Array]:
        """Yield the features from which back-off probabilities are computed, for pieces of `text`.

        Each array is (positions, orders, 2 BINS + 1): the weight of the actual next symbol, and
        then the total of all next-symbol weights, both split into bins by magnitude. Weights are
        computed once for each distinct context.
        """
        size = max(_CELLS // 4 // self.outcomes, 1)
        for piece, positions in self._pieces(text, _CELLS // (2 * BINS * len(self.smoothing))):
            targets = (text[1:][positions] - 1) % self.outcomes
            evidence = np.zeros((len(targets), len(self.smoothing), 2 * BINS + 1))
            for order, (context, count, weights_of) in enumerate(self._contexts(piece)):
                context = context[-len(targets) :]
                for first in range(0, count, size):
                    weights = weights_of(slice(first, first + size))
                    selected = np.flatnonzero((context >= first) & (context < first + size))
                    rows = context[selected] - first
                    target_weights = weights[rows, targets[selected]].reshape(-1, 1)
                    evidence[selected, order, :BINS] = bin_sums(target_weights)[:, :BINS]
                    evidence[selected, order, BINS:] = bin_sums(weights)[rows]
            yield evidence

    def _contexts(self, text: Array) -> Iterator[tuple[Array, int, _WeightsOf]]:
        """Yield the distinct contexts of `text`, for each n-gram order from the lowest up.

        An item is a triple: the index of the context that ends at each position, or -1; how many
        contexts there are; and a function from context indices to their next-symbol weights.
        """
        for context, states, read_out in self._context_states(text, may_read_out=True):
            yield context, len(states), partial(self._next_weights, states, read_out)

    def _context_states(
        self, text: Array, may_read_out: bool
    ) -> Iterator[tuple[Array, Array, bool]]:
        """Yield the state vectors of the distinct contexts in `text`, one n-gram order at a time.

        An item has the index of the context at each position, or -1; a state for each context; and
        whether those were already turned into next-symbol weights, which `may_read_out` allows.
        """
        context = np.zeros(len(text), np.int64)
        states = self._initial[None]
        symbols = np.where(text == 0, self.factors.symbols, text).astype(np.int64)
        yield context, states, False
        for order in range(1, len(self.smoothing)):
            before = context if order == 1 else np.where(text > 0, np.append(-1, context[:-1]), -1)
            known = np.flatnonzero((before >= 0) & (text < self.outcomes))
            pairs, inverse = np.unique(symbols[known] << 32 | before[known], return_inverse=True)
            context = np.full(len(text), -1)
            context[known] = inverse
            # The highest order needs no states, only their weights, which may be far fewer.
            is_highest = order == len(self.smoothing) - 1
            read_out = may_read_out and is_highest and 2 * self.outcomes < self.states
            states = self._move_states(states, pairs & 0xFFFFFFFF, pairs >> 32, read_out)
            yield context, states, read_out

    def _next_weights(self, states: Array, read_out: bool, rows: Array | slice) -> Array:
        """Return the next-symbol weights of `states[rows]`, on the scale of square roots of counts.

        With `read_out`, the states have been multiplied by the readout already.
        """
        weights = np.asarray(states[rows] if read_out else states[rows] @ self._readout, np.float64)
        return weights if self.damped else np.sign(weights) * np.abs(weights.round(6)) ** DAMPING

    def _move_states(self, states: Array, rows: Array, symbols: Array, read_out: bool) -> Array:
        """Return `states[rows]`, each multiplied by the transition matrix of its symbol.

        With `read_out`, the results are then turned into next-symbol weights. `symbols` has one for
        each row, and must be sorted, so that each distinct symbol takes one matrix product.
        """
        width = self.outcomes if read_out else self.states
        moved: Array = np.empty((len(rows), width), self.precision)
        for first, last in pairwise(np.flatnonzero(np.diff(symbols, prepend=-1, append=-1))):
            operator = self._operator(int(symbols[first]), read_out)
            moved[first:last] = reduce(np.matmul, operator, states[rows[first:last]])
        return moved

    def _operator(self, symbol: int, read_out: bool) -> tuple[Array, ...]:
        """Return matrices whose product is the transition matrix A_σ of `symbol`.

        With `read_out`, the product includes `_readout`, and so gives next-symbol weights. They are
        two thin matrices or one, whichever is cheaper, and are cached up to a limit.
        """
        if (symbol, read_out) in self._operator_cache:
            return self._operator_cache[symbol, read_out]
        if read_out:
            *rest, last = self._operator(symbol, False)
            operator: tuple[Array, ...] = (*rest, last @ self._readout)
        else:
            left, right = self._cast_factors.halves(symbol)
            operator = (left, right) if 2 * len(right) < self.states else (left @ right,)
        if len(self._operator_cache) * self.states**2 < 8 * _CELLS:
            self._operator_cache[symbol, read_out] = operator
        return operator

    @cached_property
    def _operator_cache(self) -> dict[tuple[int, bool], tuple[Array, ...]]:
        """The cache of `_operator`'s transition matrices, keyed by (symbol, read_out)."""
        return {}

    @cached_property
    def _cast_factors(self) -> Factors:
        """The SVD factors of the Hankel block, cast to the dtype `precision`."""
        return self.factors.astype(self.precision)

    @cached_property
    def _initial(self) -> Array:
        """The state of the empty context."""
        return self._cast_factors.initial.astype(self.precision)

    @cached_property
    def _readout(self) -> Array:
        """The (states, outcomes) matrix from a state to its next-symbol weights."""
        return self._cast_factors.readout()[:, :-1].astype(self.precision)


class SinglePrecisionWindow(Window):
    """A window twice as fast, for comparing candidates. Its last digits depend on the batch."""

    @property
    def precision(self) -> type:
        """The dtype in which states are computed: single precision."""
        return np.float32


@simd_kernel
def _walk(
    initial: Array,
    left: Array,
    right: Array,
    bounds: Array,
    readout: Array,
    smoothing: Array,
    damped: bool,
    recent: Array,
    walk: Walk,
) -> None:
    """Feed a window model one symbol, then sample more into `walk.symbols`, updating `recent`.

    This is the compiled loop of `Predictor.walk`; `recent` holds the last few symbols. `left`,
    `right` and `bounds` are the low-rank factors of the transition matrices, and the other arrays
    and `damped` are the `Window`'s attributes of those names.

    It first rebuilds its states from `recent`. `states[k]` is the state after the last k symbols,
    for the `known` values of k that reach neither past the start nor past an unseen symbol.
    """
    orders, outcomes = len(smoothing), readout.shape[1]
    context = zeros(1, np.int64)
    states, weights = empty((orders, len(initial))), empty((1, outcomes))
    rows = walk.row.reshape(1, -1)
    states[0] = initial
    known = 1
    for position in range(min(2 - orders, 0), len(walk.symbols)):
        symbol = recent[position] if position < 0 else walk.symbols[position]
        known = 1 if symbol == outcomes else min(known + 1 if symbol else 2, orders)
        operator = symbol - 1 if symbol else outcomes  # the start mark's is the last
        for k in range(known - 1, 0, -1):
            states[k] = 0
            for row in range(bounds[operator], bounds[operator + 1]):
                product = 0.0
                for j in range(len(initial)):
                    product += states[k - 1, j] * left[row, j]
                for j in range(len(initial)):
                    states[k, j] += product * right[row, j]
        if position < 0:
            continue
        push_symbol(recent, symbol)
        rows[:] = 1 / outcomes
        for k in range(known):
            weights[:] = 0
            for j in range(len(initial)):
                for outcome in range(outcomes):
                    weights[0, outcome] += states[k, j] * readout[j, outcome]
            if not damped:
                for outcome in range(outcomes):
                    weight = round(weights[0, outcome], 6)
                    weights[0, outcome] = np.sign(weight) * abs(weight) ** DAMPING
            apply_order(rows, context, weights, smoothing[k])
        if not draw_next(walk, position):
            break
