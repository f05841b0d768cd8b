"""The `automaton` kind: one state vector, carried through the whole sequence."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, simd_kernel
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factoring, Factors
from hankelspan.hankel.spectral.scaling import EVEN_NOISE, FREQUENT_FIRST, least_states
from hankelspan.models.base import LONGEST, CorpusProfile, Design, Spectral, choose
from hankelspan.models.candidates import Candidate, best, simplest
from hankelspan.models.ngram import outcome_shares
from hankelspan.sequences.corpus import Corpus

_CELLS = 1 << 22
_SIDE = 15_000  # of the largest block that is proposed
_ALPHABET = 256  # above this, the kind has to be asked for
_STATES = (1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 36, 45, 56, 70, 90, 120)
_DEFAULT_MIX = 0.003
_MIXES = (1e-4, 5e-4, 0.01, 0.03, 0.1)
_REFLECTED = 0.5  # a negative weight is noise of that size; it counts as this share of its size

Parts = tuple[Array, Array, Array, Array, Array, float]


@dataclass(frozen=True)
class AutomatonModel(Spectral):
    """Next-symbol weights are `readout` @ state, with the end of the sequence last.

    They are made positive and normalised, and a share `mix` goes to `unigram`. The same share of
    the next state comes from `restart[σ]`, the state after σ in an unknown context, so the model
    recovers from a symbol that it held impossible.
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
        within, longest = survey.within, survey.longest
        if survey.max_length:
            lengths = [max(min(survey.max_length, 2 * longest + 5), 3)]
        elif survey.statistic != "substring":
            return sorted({2 * min(side, longest + 2) + 1 for side in (4, 8, 32)})
        else:
            sides = (side for side in range(1, 9) if within[side] <= (_SIDE if side <= 4 else 300))
            top = min(max(sides, default=1), longest + 2)
            lengths = sorted({2 * max(side, 1) + 1 for side in (top // 2, 3 * top // 4, top)})
        cheap = within[1] <= _ALPHABET and within[min(lengths[-1] // 2, LONGEST)] <= 3 * _SIDE
        return lengths if asked or cheap or survey.statistic != "substring" else []

    @classmethod
    def hankel(cls, design: Design, shifted: bool = False) -> HankelSpec:
        """The block holds true counts, so its H_σ reaches one symbol further."""
        side = max((design.max_length - 1) // 2, 1)
        return HankelSpec(design.statistic, 2 * side + shifted, side)

    @classmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        most = max(min(side, math.isqrt((1 << 24) // symbols)), 1)
        counts = sorted({min(states, most) for states in _STATES})
        return [group for group in (counts[:-4], counts[-4:]) if group]

    @classmethod
    def operator_bytes(cls, symbols: int, states: int) -> int:
        return 32 * symbols * states**2

    @classmethod
    def factoring(cls, blocks: SpectralBlocks, seed: int) -> Factoring:
        """Where the source has more states than any that are tried, as text has, the error comes
        from leaving states out and not from noise or rounding."""
        if least_states(blocks.hankel, seed) > _STATES[-1]:
            return Factoring(scaling=FREQUENT_FIRST, single=True, refit=True)
        return Factoring(scaling=EVEN_NOISE)

    @classmethod
    def default_smoothing(cls, design: Design) -> list[list[float]]:
        return [[_DEFAULT_MIX]]

    @classmethod
    def tune(
        cls, design: Design, factors: Factors, untried: Sequence[Candidate], unigram: Array,
        held: Corpus,
    ) -> list[Candidate]:  # fmt: skip
        """Only the best size and the simplest have their mix chosen."""
        tried = super().tune(design, factors, untried, unigram, held)
        for place in {tried.index(pick(tried)) for pick in (best, simplest)}:
            first = tried[place]
            model = cls.build(design, factors, first, unigram)
            scores = {mix: replace(model, mix=mix).probabilities(held.text) for mix in _MIXES}
            mixes = (replace(first, smoothing=[[mix]]).scored(own) for mix, own in scores.items())
            tried[place] = best([first, *mixes])
        return tried

    @classmethod
    def build(cls, design: Design, factors: Factors, candidate: Candidate, unigram: Array) -> Self:
        """`factors` are those of a marked corpus, whose last two symbols are end and start."""
        factors, mix = factors.leading(candidate.states), candidate.smoothing[0][0]
        ends_anchored = cls.hankel(design).at_end
        transitions, final = factors.transitions().astype(float, copy=False), factors.final
        if ends_anchored:  # f counts no proper prefix, so sum it over all continuations
            final = np.linalg.lstsq(np.eye(len(final)) - transitions.sum(0), final)[0]
        readout = transitions[:-1] @ final
        start = factors.initial @ transitions[-1]
        after = _typical_state(factors.initial, start, transitions[:-2], readout) @ transitions[:-2]
        mass = np.maximum(np.abs(after @ readout.T).sum(1), 1e-300)
        restart = after * (unigram[:-1] / mass)[:, None]
        return cls(start, transitions[:-2], readout, restart, unigram, mix)

    @property
    def states(self) -> int:
        return len(self.initial)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        initial = self.initial / (self.readout @ self.initial).sum()
        transitions = dict(zip(alphabet, self.transitions, strict=True))
        return Automaton(initial, transitions, self.readout[-1])

    def leading(self, count: int) -> tuple[Array, Array]:
        """The SVD orders a spectral model's states. A refined one (no mix) shows its busiest."""
        states = np.arange(self.states)
        if not self.mix:
            visits = np.linalg.solve(np.eye(self.states) - self.transitions.sum(0).T, self.initial)
            states = np.argsort(-visits)
        states = states[:count]
        return states, self.transitions[:, states][:, :, states]

    @property
    def outcomes(self) -> int:
        return len(self.unigram)

    def probabilities(self, text: Array) -> Array:
        nowhere = np.zeros(len(text) - 1, bool)
        return _filter(text, self.initial.copy(), *self.parts, nowhere, False, np.empty((0, 0)))

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        state, size = self.initial.copy(), max(_CELLS // self.outcomes, 1)
        for first in range(0, len(wanted), size):
            here = wanted[first : first + size]
            rows = np.empty((int(here.sum()), self.outcomes))
            _filter(text[first : first + size + 1], state, *self.parts, here, False, rows)
            yield rows

    def forward_states(self, text: Array) -> Array:
        """The state before each of `text[1:]`."""
        rows = np.empty((len(text) - 1, self.states))
        _filter(text, self.initial.copy(), *self.parts, np.ones(len(rows), bool), True, rows)
        return rows

    def begin(self, count: int) -> Array:
        return np.tile(self.initial, (count, 1))

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        return memory, _advance(memory, symbols, self.parts)

    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        return _extend(self.state_after(text[:-1]), text[-1], self.parts, uniforms, temperature)

    def state_after(self, text: Array) -> Array:
        state, nowhere = self.initial.copy(), np.zeros(len(text[1:]), bool)
        if len(text):
            _filter(text, state, *self.parts, nowhere, False, np.empty((0, 0)))
        return state

    @property
    def parts(self) -> Parts:
        return self.initial, self.transitions, self.readout, self.restart, self.unigram, self.mix


def unigram_of(corpus: Corpus) -> Array:
    """Each symbol's share, and last the end's; none is zero."""
    return outcome_shares(np.bincount(corpus.text[1:], minlength=corpus.symbols + 1))


def _typical_state(empty: Array, start: Array, transitions: Array, readout: Array) -> Array:
    """The state of an unknown context. Where f counts inner substrings, that is the state of ε;
    elsewhere it is taken as the sum of the states after the first few symbols."""
    if np.abs(readout @ empty).sum() > 0.5 * np.abs(readout @ start).sum():
        return empty
    total, step = start.copy(), transitions.sum(0)
    for _ in range(3):
        total = start + total @ step
    return total


@simd_kernel
def _weigh(state: Array, readout: Array, weights: Array) -> tuple[float, float]:
    """Fill `weights` with signed weights; return their sign overall, and their positive total."""
    signed = total = 0.0
    for symbol in range(len(weights)):
        weight = 0.0
        for i in range(len(state)):
            weight += state[i] * readout[symbol, i]
        weights[symbol] = weight
        signed += weight
    sign = 1.0 if signed >= 0 else -1.0
    for symbol in range(len(weights)):
        weights[symbol] *= sign
        total += max(weights[symbol], -_REFLECTED * weights[symbol])
    return sign, total


@simd_kernel
def _share(weight: float, total: float, unigram: float, mix: float) -> float:
    """One outcome's probability. A state that vanished or overflowed predicts the unigram."""
    if not 1e-200 < total < 1e200:
        return unigram
    return (1 - mix) * max(weight, -_REFLECTED * weight) / total + mix * unigram


@simd_kernel
def _move(
    state: Array, transitions: Array, restart: Array, symbol: int, weights: Array, sign: float,
    total: float, mix: float, scratch: Array,
) -> None:  # fmt: skip
    """Replace `state` by the state after `symbol`, given what `_weigh` found for it.

    The result weighs as much as the symbol's probability: the model's share moves by the
    transition, and `mix` comes from `restart`. Dividing by `total` at each step keeps long
    sequences from underflowing, and a negative weight flips the state, so that it stays positive
    overall.
    """
    usable = 1e-200 < total < 1e200
    for j in range(len(state)):
        scratch[j] = restart[symbol, j] * (mix if usable else 1.0)
    scale = (1 - mix) * sign / total * (1.0 if weights[symbol] > 0 else -_REFLECTED)
    for i in range(len(state) if usable else 0):
        factor = scale * state[i]
        for j in range(len(state)):
            scratch[j] += factor * transitions[symbol, i, j]
    for j in range(len(state)):
        state[j] = scratch[j]


@simd_kernel
def _filter(
    text: Array, state: Array, initial: Array, transitions: Array, readout: Array, restart: Array,
    unigram: Array, mix: float, wanted: Array, trace: bool, rows: Array,
) -> Array:  # fmt: skip
    """The probability of each of `text[1:]`, starting from `state` and leaving the last one in it.

    That lets a caller go on in pieces. Each `wanted` place fills the next of `rows` with its
    distribution or, with `trace`, its state.
    """
    found, row = np.zeros(len(text) - 1), 0
    weights, scratch = np.empty(len(unigram)), np.empty(len(state))
    for place in range(len(found)):
        sign, total = _weigh(state, readout, weights)
        if wanted[place]:
            for j in range(rows.shape[1]):
                rows[row, j] = (
                    sign * state[j] if trace else _share(weights[j], total, unigram[j], mix)
                )
            row += 1
        symbol = text[place + 1] - 1
        if symbol < len(transitions):  # the end is -1; an unseen symbol leaves the state alone
            found[place] = _share(weights[symbol], total, unigram[symbol], mix)
            if symbol >= 0:
                _move(state, transitions, restart, symbol, weights, sign, total, mix, scratch)
            else:
                for j in range(len(state)):
                    state[j] = initial[j]
    return found


@simd_kernel
def step(state: Array, symbol: int, parts: Parts, row: Array) -> None:
    """Move `state` by `symbol`, unless that is 0, and fill `row` with the next distribution."""
    _, transitions, readout, restart, unigram, mix = parts
    sign, total = _weigh(state, readout, row)
    if symbol:
        _move(state, transitions, restart, symbol - 1, row, sign, total, mix, np.empty(len(state)))
        sign, total = _weigh(state, readout, row)
    for j in range(len(row)):
        row[j] = _share(row[j], total, unigram[j], mix)


@simd_kernel
def _advance(states: Array, symbols: Array, parts: Parts) -> Array:
    rows = np.empty((len(states), len(parts[4])))
    for i in range(len(states)):
        step(states[i], symbols[i], parts, rows[i])
    return rows


@simd_kernel
def _extend(state: Array, symbol: int, parts: Parts, uniforms: Array, temperature: float) -> Array:
    symbols, row = np.empty(len(uniforms), np.int32), np.empty(len(parts[4]))
    for i in range(len(uniforms)):
        step(state, symbols[i - 1] if i else symbol, parts, row)
        symbols[i] = choose(row, temperature, uniforms[i])
        if not symbols[i]:
            return symbols[: i + 1]
    return symbols
