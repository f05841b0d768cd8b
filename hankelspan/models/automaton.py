"""The `automaton` kind: one state vector, carried through the whole sequence."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from hankelspan.automata.algebra import has_negative_weights
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.filtering import FLOOR, StateFilter, advance_state, filter_text
from hankelspan.compiled import Array, simd_kernel
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factoring, Factors
from hankelspan.hankel.spectral.scaling import EVEN_NOISE, FREQUENT_FIRST, estimate_min_states
from hankelspan.models.base import (
    MAX_PROFILED_LENGTH,
    CorpusProfile,
    Design,
    Spectral,
    Walk,
    draw_next,
)
from hankelspan.models.candidates import Candidate, best, simplest
from hankelspan.sequences.corpus import Corpus

_CELLS = 1 << 22  # in a block of distributions
_MAX_SIDE = 15_000  # strings on a side of the largest block that is proposed
_MAX_LONG_SIDE = 300  # the same, where they are longer than 4 symbols
_MAX_ALPHABET = 256  # above this, the kind has to be asked for
_MAX_TRANSITION_CELLS = 1 << 24
_STATES = (1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 36, 45, 56, 70, 90, 120)
_DEFAULT_MIX = 0.003
_MIXES = (1e-4, 5e-4, 0.01, 0.03, 0.1)


@dataclass(frozen=True)
class AutomatonModel(Spectral):
    """A weighted automaton, smoothed into next-symbol distributions.

    `StateFilter` has the same fields, and explains them. A refined model has a `mix` of 0.
    """

    initial: Array
    transitions: Array
    readout: Array
    restart: Array
    unigram: Array
    mix: float

    kind: ClassVar[str] = "automaton"
    frequent: ClassVar[int] = 2000  # a minimal basis may hold only rare, noisy strings

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return up to three maximum string lengths to try for the Hankel block of a corpus.

        Each is odd, to hold a prefix and a suffix of equal length with a symbol between them. If
        the user gave a `max_length`, odd or even, that is the only one: at least 3, and capped by
        what the longest sequence can use.

        There are none if the block would be too costly, unless the user `asked` for an automaton or
        for a statistic other than `substring`.
        """
        within, longest = survey.within, survey.longest
        if survey.max_length:
            lengths = [max(min(survey.max_length, 2 * longest + 5), 3)]
        elif survey.statistic != "substring":
            return sorted({2 * min(side, longest + 2) + 1 for side in (4, 8, 32)})
        else:
            limits = {side: _MAX_SIDE if side <= 4 else _MAX_LONG_SIDE for side in range(1, 9)}
            sides = [side for side, limit in limits.items() if within[side] <= limit]
            top = min(max(sides, default=1), longest + 2)
            lengths = sorted({2 * max(side, 1) + 1 for side in (top // 2, 3 * top // 4, top)})
        cheap = (
            within[1] <= _MAX_ALPHABET
            and within[min(lengths[-1] // 2, MAX_PROFILED_LENGTH)] <= 3 * _MAX_SIDE
        )
        return lengths if asked or cheap or survey.statistic != "substring" else []

    @classmethod
    def hankel(cls, design: Design, shifted: bool = False) -> HankelSpec:
        """Return the specification of the Hankel block to count for `design`.

        Prefixes and suffixes have one maximum length, and every concatenation of them is counted.
        With `shifted`, so are strings one symbol longer, which the blocks H_σ need.
        """
        side = max((design.max_length - 1) // 2, 1)
        return HankelSpec(design.statistic, 2 * side + shifted, side)

    @classmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        """Return the numbers of states to try, as two lists: the smaller ones, and the largest 4.

        An empty list is left out. The numbers are capped by `side`, the size of the Hankel basis,
        and by the memory that transition matrices for `symbols` symbols would take.
        """
        max_states = max(min(side, math.isqrt(_MAX_TRANSITION_CELLS // symbols)), 1)
        counts = sorted({min(states, max_states) for states in _STATES})
        return [group for group in (counts[:-4], counts[-4:]) if group]

    @classmethod
    def operator_bytes(cls, symbols: int, states: int) -> int:
        """Estimate the memory of the dense transition matrices, with their working copies."""
        return 32 * symbols * states**2

    @classmethod
    def factoring(cls, blocks: SpectralBlocks, seed: int) -> Factoring:
        """Return the settings for the SVD of the Hankel block: its scaling, precision and refit.

        It is scaled to even out sampling noise, unless the data seems to need more states than are
        tried. Then, as on text, the error comes from leaving states out and not from noise or
        rounding, so frequent strings are favoured.
        """
        if estimate_min_states(blocks.hankel, seed) > _STATES[-1]:
            return Factoring(scaling=FREQUENT_FIRST, single=True, refit=True)
        return Factoring(scaling=EVEN_NOISE)

    @classmethod
    def default_smoothing(cls, design: Design) -> list[list[float]]:
        """Return `[[mix]]`, the default fraction of each prediction that is the unigram's.

        It is the same for every model configuration `design`.
        """
        return [[_DEFAULT_MIX]]

    @classmethod
    def tune(
        cls,
        design: Design,
        factors: Factors,
        untried: Sequence[Candidate],
        unigram: Array,
        held: Corpus,
    ) -> list[Candidate]:
        """Return the `untried` candidates with their scores on the held-out corpus `held`.

        The best, and the smallest that is not measurably worse, also get their smoothing tuned:
        `mix`, the fraction of each prediction that comes from the unigram.
        """
        transitions = factors.leading(max(c.states for c in untried)).transitions()
        build = partial(cls._of_leading_states, design, factors, transitions, unigram)
        tried = [c.scored(build(c).probabilities(held.text)) for c in untried]
        for index in {tried.index(best(tried)), tried.index(simplest(tried))}:
            default = tried[index]
            model = build(default)
            variants = [default]
            for mix in _MIXES:
                probabilities = replace(model, mix=mix).probabilities(held.text)
                variants.append(replace(default, smoothing=[[mix]]).scored(probabilities))
            tried[index] = best(variants)
        return tried

    @classmethod
    def build(cls, design: Design, factors: Factors, candidate: Candidate, unigram: Array) -> Self:
        """Build a model from the first `candidate.states` states of the Hankel SVD `factors`.

        `design` says which statistic was counted. The last two symbols of `factors` are the end and
        start marks, which become the final and initial weights. `candidate.smoothing` gives the
        fraction of each prediction that comes from the `unigram` distribution.
        """
        transitions = factors.leading(candidate.states).transitions()
        return cls._of_leading_states(design, factors, transitions, unigram, candidate)

    @classmethod
    def _of_leading_states(
        cls,
        design: Design,
        factors: Factors,
        transitions: Array,
        unigram: Array,
        candidate: Candidate,
    ) -> Self:
        """Do as `build`, given the `transitions` among at least `candidate.states` leading states.

        Those among fewer states are a corner of them, so candidates can share their costly product.
        """
        factors, mix = factors.leading(candidate.states), candidate.smoothing[0][0]
        corner, final = slice(factors.states), factors.final
        transitions = np.ascontiguousarray(transitions[:, corner, corner], float)
        if cls.hankel(design).at_end:  # f counts no proper prefix, so sum it over all continuations
            final = np.linalg.lstsq(np.eye(len(final)) - transitions.sum(0), final)[0]
        readout = transitions[:-1] @ final
        start = factors.initial @ transitions[-1]
        after = _typical_state(factors.initial, start, transitions[:-2], readout) @ transitions[:-2]
        mass = np.maximum(np.abs(after @ readout.T).sum(1), 1e-300)
        restart = after * (unigram[:-1] / mass)[:, None]
        return cls(start, transitions[:-2], readout, restart, unigram, mix)

    @property
    def states(self) -> int:
        """The number of states of the automaton."""
        return len(self.initial)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """Return the model as a weighted `Automaton` over `alphabet`, without its smoothing.

        It is scaled so that the weights of all first symbols, and of stopping at once, sum to 1.
        """
        initial = self.initial / (self.readout @ self.initial).sum()
        transitions = dict(zip(alphabet, self.transitions, strict=True))
        return Automaton(initial, transitions, self.readout[-1])

    def leading(self, count: int) -> tuple[Array, Array]:
        """Return up to `count` states to plot, and the transition weights among them.

        A probabilistic automaton gives its most visited states. Any other gives its first, which in
        a spectral model are in the order of the SVD.
        """
        states = np.arange(self.states)
        if self.is_probabilistic:
            visits = np.linalg.solve(np.eye(self.states) - self.transitions.sum(0).T, self.initial)
            states = np.argsort(-visits)
        states = states[:count]
        return states, self.transitions[:, states][:, :, states]

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""
        return len(self.unigram)

    def probabilities(self, text: Array) -> Array:
        """Return the probability of each of `text[1:]` after its prefix; 0 for an unseen symbol."""
        return self._score(text, self.initial.copy())

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield next-outcome distributions in blocks, a row for each position that is `wanted`."""
        return self._filtered_blocks(text, wanted, record_states=False)

    def state_vectors(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield blocks of forward vectors, a row for each position that is `wanted`.

        Each is scaled so that the absolute weights of its next outcomes sum to 1.
        """
        for rows in self._filtered_blocks(text, wanted, record_states=True):
            yield rows / np.maximum(abs(rows @ self.readout.T).sum(axis=1, keepdims=True), 1e-300)

    def _filtered_blocks(self, text: Array, wanted: Array, record_states: bool) -> Iterator[Array]:
        """Run the automaton over `text`, and yield blocks with a row for each `wanted` position.

        A row is the next-outcome distribution or, with `record_states`, the state vector.
        """
        state = self.initial.copy()
        width = self.states if record_states else self.outcomes
        size = max(_CELLS // max(width, self.outcomes), 1)
        for first in range(0, len(wanted), size):
            piece, mask = text[first : first + size + 1], wanted[first : first + size]
            rows = np.empty((int(mask.sum()), width))
            filter_text(piece, state, self.filter, mask, record_states, rows)
            yield rows

    def forward_states(self, text: Array) -> Array:
        """Return the state before each of `text[1:]`, a row each."""
        rows = np.empty((len(text) - 1, self.states))
        filter_text(text, self.initial.copy(), self.filter, np.ones(len(rows), bool), True, rows)
        return rows

    def begin(self, count: int) -> Array:
        """Return the initial state vector of `count` sequences, a row each."""
        return self.filter.begin(count)

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol to each row of states; return the new states and next distributions."""
        return self.filter.advance(memory, symbols)

    def memory_after(self, text: Array) -> Array:
        """Return the state vector, as one row, after reading the prefix `text`."""
        memory = self.begin(1)
        if len(text):
            self._score(text, memory[0])
        return memory

    def walk(self, memory: Array, walk: Walk) -> None:
        """Feed `walk.symbols` to the state vector `memory[0]`, which is updated in place.

        If `walk` asks for sampling, each next symbol is drawn and written to it; see
        `Predictor.walk`.
        """
        _walk(self.filter, memory[0], walk)

    @property
    def is_probabilistic(self) -> bool:
        """Whether the weights are the model's probabilities: none is negative or smoothed."""
        weights = self.initial, self.transitions, self.readout[-1]
        return self.mix <= FLOOR and not has_negative_weights(weights)

    @property
    def filter(self) -> StateFilter:
        """The model's arrays as a `StateFilter`, the tuple that compiled kernels take."""
        return StateFilter(
            self.initial, self.transitions, self.readout, self.restart, self.unigram, self.mix
        )

    def _score(self, text: Array, state: Array) -> Array:
        """Return the probability of each symbol of `text[1:]`, given the symbols before it.

        The automaton's state vector `state` is advanced through `text` in place.
        """
        nowhere = np.zeros(len(text) - 1, bool)
        return filter_text(text, state, self.filter, nowhere, False, np.empty((0, 0)))


def _typical_state(empty: Array, start: Array, transitions: Array, readout: Array) -> Array:
    """Return a state vector to restart from when the preceding symbols are unknown.

    That is `empty`, the empty string's state, if the model counts inner substrings. This is assumed
    when `readout` gives it over half the weight of `start`, the state after the start mark.
    Otherwise it is the sum of the states after all strings of up to 3 symbols from `start`.
    """
    if np.abs(readout @ empty).sum() > 0.5 * np.abs(readout @ start).sum():
        return empty
    total, step = start.copy(), transitions.sum(0)
    for _ in range(3):
        total = start + total @ step
    return total


@simd_kernel
def _walk(model: StateFilter, state: Array, walk: Walk) -> None:
    """Advance `state` through `walk.symbols` in place, sampling each next one if asked.

    This is the compiled loop of `Predictor.walk`.
    """
    for position in range(len(walk.symbols)):
        advance_state(state, walk.symbols[position], model, walk.row)
        if not draw_next(walk, position):
            break
