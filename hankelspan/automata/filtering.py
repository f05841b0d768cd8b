"""The forward pass that turns an automaton's signed weights into next-symbol distributions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.automata.algebra import DIVERGENT_RADIUS, AutomatonArrays, spectral_radius, trim
from hankelspan.compiled import Array, simd_kernel
from hankelspan.errors import InputError

FLOOR = 1e-30  # the least `mix`: it keeps what an automaton rules out from scoring minus infinity
RULED_OUT = 1e10 * FLOOR  # what has only the floor, however the state has scaled it
_REFLECTED = 0.5  # a negative weight is noise, and counts as this fraction of its absolute value
_LEAST_TOTAL, _GREATEST_TOTAL = 1e-200, 1e200  # beyond these, a state has vanished or overflowed


class StateFilter(NamedTuple):
    """An automaton as a predictor of the next outcome, in the form that kernels take.

    The outcomes' weights are `readout` @ state, with the end of the sequence last. They are made
    positive and normalised, and a fraction `mix` goes to `unigram`. The same fraction of the next
    state comes from `restart[σ]`, the state after σ in an unknown context, so the filter recovers
    from a symbol that it held impossible.
    """

    initial: Array
    transitions: Array
    readout: Array
    restart: Array
    unigram: Array
    mix: float

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.initial)

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end of a sequence."""
        return len(self.unigram)

    def begin(self, sequences: int) -> Array:
        """Return the states of that many empty sequences, a row each."""
        return np.tile(self.initial, (sequences, 1))

    def advance(self, states: Array, symbols: Array) -> tuple[Array, Array]:
        """Move each row of `states` in place by its symbol, unless that is 0.

        Returns the states and their next-outcome distributions.
        """
        return states, _advance_states(states, symbols, self)


def filter_of(automaton: AutomatonArrays) -> tuple[StateFilter, float]:
    """Turn an automaton of whole strings into a next-symbol predictor.

    Returns it, on the trimmed automaton's states, and the strings' mean length, with the end as a
    symbol. An outcome's weight is that of all the strings that continue with it. If no such weight
    is negative, the predictions along a string multiply to its weight over the total. Raises
    `InputError` unless that total is finite and positive.
    """
    initial, transitions, final = trim(automaton)
    radius = spectral_radius(transitions.sum(0))
    if radius >= DIVERGENT_RADIUS:
        raise InputError(
            "The automaton is no distribution over sequences: the sum of its weights diverges "
            f"(the spectral radius is {radius:.4g}). It can be inspected and drawn. If it weighs "
            "prefixes, as an HMM without an end does, give it a probability of ending."
        )
    inverse_closure = np.eye(len(initial)) - transitions.sum(0)
    suffix_totals = np.linalg.solve(inverse_closure, final)
    total = initial @ suffix_totals
    if total <= 1e-12 * (abs(initial) @ abs(suffix_totals)):
        raise InputError(
            f"The automaton is no distribution over sequences: its weights sum to {total:.4g}. "
            "It can be inspected and drawn."
        )
    initial = initial / total
    readout = np.vstack([transitions @ suffix_totals, final])
    visits = np.linalg.solve(inverse_closure.T, initial)
    counts = abs(readout @ visits)
    unigram = np.maximum(counts / counts.sum(), FLOOR)
    after_symbol = visits @ transitions
    after_symbol[counts[:-1] == 0] = visits  # a symbol that never occurs leads to the mean state
    mass = np.maximum(abs(after_symbol @ readout.T).sum(1), _LEAST_TOTAL)
    restart = after_symbol * (unigram[:-1] / mass)[:, None]
    return StateFilter(initial, transitions, readout, restart, unigram, FLOOR), float(counts.sum())


@simd_kernel
def _read_out(state: Array, readout: Array, weights: Array) -> tuple[float, float]:
    """Fill `weights` with the next outcomes' weights in `state`, negated if their sum is negative.

    Returns the sign that was applied, and the normalising total, in which a negative weight counts
    as `_REFLECTED` times its size.
    """
    signed_total = total = 0.0
    for outcome in range(len(weights)):
        weight = 0.0
        for i in range(len(state)):
            weight += state[i] * readout[outcome, i]
        weights[outcome] = weight
        signed_total += weight
    sign = 1.0 if signed_total >= 0 else -1.0
    for outcome in range(len(weights)):
        weights[outcome] *= sign
        total += max(weights[outcome], -_REFLECTED * weights[outcome])
    return sign, total


@simd_kernel
def _probability(weight: float, total: float, unigram: float, mix: float) -> float:
    """Return a next symbol's probability: `weight / total`, with a share `mix` of `unigram`.

    A negative `weight` counts as `_REFLECTED` times its size. If `total` has vanished or
    overflowed, the symbol's `unigram` probability is returned alone.
    """
    if not _LEAST_TOTAL < total < _GREATEST_TOTAL:
        return unigram
    return (1 - mix) * max(weight, -_REFLECTED * weight) / total + mix * unigram


@simd_kernel
def _move_state(
    state: Array,
    transitions: Array,
    restart: Array,
    symbol: int,
    weights: Array,
    sign: float,
    total: float,
    mix: float,
    scratch: Array,
) -> None:
    """Advance `state` in place by `symbol` (from 0), and renormalise it. `scratch` is work space.

    `weights`, `sign` and `total` are the old state's next-symbol weights, the sign applied to them,
    and their normaliser. The new state is the old one times the symbol's matrix in `transitions`,
    with a share `mix` of `restart[symbol]`, and weighs as much as the symbol's probability.
    Dividing by `total` at each step keeps long sequences from underflowing. A negative weight flips
    the state, so it stays positive overall. A state that has vanished or overflowed is replaced by
    `restart[symbol]`.
    """
    usable = _LEAST_TOTAL < total < _GREATEST_TOTAL
    for j in range(len(state)):
        scratch[j] = restart[symbol, j] * (mix if usable else 1.0)
    scale = (1 - mix) * sign / total * (1.0 if weights[symbol] > 0 else -_REFLECTED)
    if usable:
        for i in range(len(state)):
            factor = scale * state[i]
            for j in range(len(state)):
                scratch[j] += factor * transitions[symbol, i, j]
    for j in range(len(state)):
        state[j] = scratch[j]


@simd_kernel
def filter_text(
    text: Array, state: Array, model: StateFilter, wanted: Array, record_states: bool, rows: Array
) -> Array:
    """Return each symbol's probability in `text[1:]`, given those before it; 0 for an unseen one.

    A 0 in `text` ends a sequence and resets the state. The pass starts from `state` and leaves the
    last state there, so a caller can continue in pieces. Where `wanted[t]` is true, the next of
    `rows` is filled with the distribution of `text[t + 1]` or, with `record_states`, the state
    before it.
    """
    initial, transitions, readout, restart, unigram, mix = model
    probabilities = zeros(len(text) - 1)
    weights, scratch = empty(len(unigram)), empty(len(state))
    row = 0
    for position in range(len(probabilities)):
        sign, total = _read_out(state, readout, weights)
        if wanted[position]:
            for j in range(rows.shape[1]):
                rows[row, j] = (
                    sign * state[j]
                    if record_states
                    else _probability(weights[j], total, unigram[j], mix)
                )
            row += 1
        symbol = text[position + 1] - 1
        if symbol < len(transitions):  # the end is -1; an unseen symbol leaves the state alone
            probabilities[position] = _probability(weights[symbol], total, unigram[symbol], mix)
            if symbol >= 0:
                _move_state(state, transitions, restart, symbol, weights, sign, total, mix, scratch)
            else:
                for j in range(len(state)):
                    state[j] = initial[j]
    return probabilities


@simd_kernel
def advance_state(state: Array, symbol: int, model: StateFilter, row: Array) -> None:
    """Move `state` in place by `symbol`, and write the next outcome's distribution into `row`.

    Symbols count from 1. A 0 or an unseen symbol leaves the state as it is.
    """
    _, transitions, readout, restart, unigram, mix = model
    sign, total = _read_out(state, readout, row)
    if 0 < symbol <= len(transitions):
        scratch = empty(len(state))
        _move_state(state, transitions, restart, symbol - 1, row, sign, total, mix, scratch)
        sign, total = _read_out(state, readout, row)
    for j in range(len(row)):
        row[j] = _probability(row[j], total, unigram[j], mix)


@simd_kernel
def _advance_states(states: Array, symbols: Array, model: StateFilter) -> Array:
    """Move each row of `states` in place by its symbol, unless that is 0 or unseen.

    Returns the distributions of the next outcome, a row each.
    """
    rows = empty((len(states), len(model.unigram)))
    for i in range(len(states)):
        advance_state(states[i], symbols[i], model, rows[i])
    return rows
