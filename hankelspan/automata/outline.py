"""Choose how an automaton is drawn: by its own states, or by merged prefixes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hankelspan.automata.algebra import (
    AutomatonArrays,
    closure,
    has_negative_weights,
    spectral_radius,
    trim,
)
from hankelspan.automata.diagram import Diagram, MarkovChain, max_states
from hankelspan.automata.filtering import filter_of
from hankelspan.automata.merging import Steppable, merge_prefixes
from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.sequences.timed import TimedCases

_DAMPED_RADIUS = 0.9  # the spectral radius to which a diverging automaton is scaled
_MAX_MERGED_STATES = 200
_PROBABILITIES = "Numbers are the probabilities of what comes next. Thick edges are taken often."
_MERGED = "A state here stands for the prefixes after which the model predicts alike."
_SCALED = "The weights of strings were scaled, and any negative ones made positive."
_WEIGHTS = "This automaton is no distribution: numbers are its weights, not probabilities."
_SIZES = "This automaton is no distribution: numbers are the sizes of its weights, without signs."


def automaton_diagram(
    automaton: AutomatonArrays,
    alphabet: Sequence[str],
    threshold: float,
    common: Sequence[str] = (),
    cases: TimedCases | None = None,
) -> Diagram:
    """Return the diagram of an automaton, without the edges that are lighter than `threshold`.

    Its own states are drawn if no weight is negative and they are few enough to read (half as many
    if it is nondeterministic). Otherwise the nodes are groups of prefixes that predict alike.
    Either way, the edges show next-symbol probabilities, not the automaton's weights. The `common`
    symbols are always shown, on an edge or in the caption; by default they are found from the
    weights. `cases`, if given, are timestamped sequences that give each edge a median wait.

    An automaton that cannot be scaled to a distribution is drawn with its own states and absolute
    weights, and without `common` or `cases`.
    """
    automaton = trim(automaton)
    initial, matrices, final = automaton
    signed = has_negative_weights(automaton)
    if not len(initial):
        return Diagram([], {}, "This automaton gives every string the weight 0.")
    try:
        model, _ = filter_of(automaton)
    except InputError:
        return _absolute_chain(automaton, alphabet).diagram(
            threshold, _SIZES if signed else _WEIGHTS
        )
    common = common or common_symbols(alphabet, model.unigram, threshold)
    size = len(initial) if _is_deterministic(automaton) else 2 * len(initial)
    if signed or size > max_states(threshold):
        diagram = merged_diagram(model, alphabet, model.unigram, threshold, common, cases)
    else:
        diagram = _normalised_chain(automaton, alphabet).diagram(
            threshold, _PROBABILITIES, common, cases
        )
    if signed or abs(initial @ closure(matrices.sum(0)) @ final - 1) > 1e-3:
        return replace(diagram, caption=f"{diagram.caption}\n{_SCALED}")
    return diagram


def merged_diagram(
    model: Steppable,
    alphabet: Sequence[str],
    unigram: Array,
    threshold: float,
    common: Sequence[str],
    cases: TimedCases | None,
) -> Diagram:
    """Return a state diagram of any model, with a node for each group of similar prefixes.

    Prefixes are grouped if they predict alike. `unigram` has the symbols' overall probabilities,
    with the end last. Edges lighter than `threshold` are left out, but the `common` symbols are
    always shown. `cases`, if given, are timestamped sequences that give each edge a median wait.
    """
    chain = merge_prefixes(model, alphabet, unigram, min(max_states(threshold), _MAX_MERGED_STATES))
    return chain.diagram(threshold, f"{_PROBABILITIES}\n{_MERGED}", common, cases)


def common_symbols(alphabet: Sequence[str], unigram: Array, threshold: float) -> list[str]:
    """Return the symbols whose mean count in a sequence exceeds `threshold`, commonest first.

    They include every symbol that occurs in more than that fraction of the sequences.
    """
    order = np.argsort(-unigram[:-1], kind="stable")
    return [alphabet[symbol] for symbol in order[unigram[order] > threshold * unigram[-1]]]


def _is_deterministic(automaton: AutomatonArrays) -> bool:
    """Return whether there is at most one start state, and one target for each state and symbol."""
    initial, matrices, _ = automaton
    return all((np.count_nonzero(weights, axis=-1) <= 1).all() for weights in (initial, matrices))


def _normalised_chain(automaton: AutomatonArrays, alphabet: Sequence[str]) -> MarkovChain:
    """Convert an automaton to a Markov chain on the same states, by weight pushing.

    Each state's outgoing and stopping probabilities then sum to 1.
    """
    initial, matrices, final = automaton
    inverse_closure = np.eye(len(initial)) - matrices.sum(0)
    suffix_totals = np.maximum(np.linalg.solve(inverse_closure, final), 1e-300)
    initial = initial / (initial @ suffix_totals)
    visits = np.linalg.solve(inverse_closure.T, initial) * suffix_totals
    moves = matrices * suffix_totals / suffix_totals[:, None]
    return MarkovChain(alphabet, initial * suffix_totals, moves, final / suffix_totals, visits)


def _absolute_chain(automaton: AutomatonArrays, alphabet: Sequence[str]) -> MarkovChain:
    """Return a chain of an automaton's absolute weights, to draw one that is no distribution.

    The weights are not normalised. Expected visits to states, which may diverge, are computed on a
    copy whose transitions are scaled to a spectral radius of at most `_DAMPED_RADIUS`.
    """
    start, moves, end = map(np.abs, automaton)
    step = moves.sum(0)
    damped = step * _DAMPED_RADIUS / max(spectral_radius(step), _DAMPED_RADIUS)
    visits = _normalised_chain((start, damped[None], end), [""]).visits
    return MarkovChain(alphabet, start, moves, end, visits)
