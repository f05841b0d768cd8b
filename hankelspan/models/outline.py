"""Choose how a model or an automaton is drawn: by its own states, or by merged prefixes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.diagram import Diagram, MarkovChain, most_states
from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.models import imported
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import Predictor
from hankelspan.models.learned import Learned
from hankelspan.models.merging import merged

_DAMPED = 0.9  # the spectral radius to which a diverging automaton is scaled
_MOST_MERGED = 200
_PROBABILITIES = "Numbers are the probabilities of what comes next. Thick edges are taken often."
_MERGED = "A state here stands for the prefixes after which the model predicts alike."
_SCALED = "The weights of strings were scaled, and any negative ones made positive."
_WEIGHTS = "This automaton is no distribution: numbers are its weights, not probabilities."
_SIZES = "This automaton is no distribution: numbers are the sizes of its weights, without signs."


def of_model(learned: Learned, threshold: float) -> Diagram:
    model = learned.predictor
    unigram = model.unigram if isinstance(model, AutomatonModel) else learned.trigrams.unigram
    common = _common(learned.alphabet, unigram, threshold)
    if isinstance(model, AutomatonModel) and model.mix <= imported.FLOOR:  # its weights are its own
        return of_automaton(model.to_automaton(learned.alphabet), threshold, common)
    return _summary(model, learned.alphabet, unigram, threshold, common)


def _common(alphabet: Sequence[str], unigram: Array, threshold: float) -> list[str]:
    """The symbols that a mean sequence has more than `threshold` of, the commonest first. They
    include every symbol that is in more than that share of the sequences."""
    order = np.argsort(-unigram[:-1], kind="stable")
    return [alphabet[symbol] for symbol in order[unigram[order] > threshold * unigram[-1]]]


def of_automaton(automaton: Automaton, threshold: float, common: Sequence[str] = ()) -> Diagram:
    """Its own states mean something to a reader if they are few, and no weight is negative.
    They must be fewer still if the symbols do not tell which state comes next."""
    automaton = imported.trimmed(automaton)
    signed = imported.is_signed(automaton)
    with suppress(InputError):
        model, _ = imported.as_predictor(automaton)
        common = common or _common(automaton.alphabet, model.unigram, threshold)
        if signed or automaton.states * (1 + _guesses(automaton)) > most_states(threshold):
            found = _summary(model, automaton.alphabet, model.unigram, threshold, common)
        else:
            found = _normalised(automaton).diagram(threshold, _PROBABILITIES, common)
        scaled = signed or abs(automaton.total() - 1) > 1e-3
        return replace(found, caption=found.caption + f"\n{_SCALED}" * scaled)
    if not automaton.states:
        return Diagram([], {}, "This automaton gives every string the weight 0.")
    return _sizes(automaton).diagram(threshold, _SIZES if signed else _WEIGHTS)


def _guesses(automaton: Automaton) -> bool:
    choices = (automaton.initial, *automaton.transitions.values())
    return any((np.count_nonzero(weights, axis=-1) > 1).any() for weights in choices)


def _summary(
    model: Predictor,
    alphabet: Sequence[str],
    unigram: Array,
    threshold: float,
    common: Sequence[str],
) -> Diagram:
    chain = merged(model, alphabet, unigram, min(most_states(threshold), _MOST_MERGED))
    return chain.diagram(threshold, f"{_PROBABILITIES}\n{_MERGED}", common)


def _normalised(automaton: Automaton) -> MarkovChain:
    """The same states, scaled so that what leaves each one sums to 1."""
    moves = imported.stacked(automaton)
    rest = np.eye(automaton.states) - moves.sum(0)
    onward = np.maximum(np.linalg.solve(rest, automaton.final), 1e-300)
    initial = automaton.initial / (automaton.initial @ onward)
    visits = np.linalg.solve(rest.T, initial) * onward
    moves, end = moves * onward / onward[:, None], automaton.final / onward
    return MarkovChain(automaton.alphabet, initial * onward, moves, end, visits)


def _sizes(automaton: Automaton) -> MarkovChain:
    """Visits are those of the distribution in which longer strings are made rarer."""
    start, moves, end = map(abs, (automaton.initial, imported.stacked(automaton), automaton.final))
    step = moves.sum(0)
    growth = imported.radius(Automaton(start, {"": step}, end))
    damped = Automaton(start, {"": step * _DAMPED / max(growth, _DAMPED)}, end)
    return MarkovChain(automaton.alphabet, start, moves, end, _normalised(damped).visits)
