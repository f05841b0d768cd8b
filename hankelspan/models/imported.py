"""Any automaton as a model: its weights, over their sum, are the probabilities of whole strings."""

from __future__ import annotations

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.candidates import Candidate
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import Trigrams

KIND = "imported"
FLOOR = 1e-30  # the share that keeps what the automaton rules out from scoring minus infinity
_LONGEST = 10_000  # bounds the length at which samples are cut, where ends hardly ever come


def as_learned(automaton: Automaton) -> Learned:
    """Nothing was counted, so it has no corpus, singular values or n-grams."""
    predictor, length = as_predictor(automaton)
    nothing = Trigrams(np.zeros(0, np.int64), np.zeros(0), predictor.outcomes)
    return Learned(
        automaton.alphabet, sequences=0, symbols=0, longest=int(min(5 * length, _LONGEST)),
        statistic="string", chosen=Candidate(KIND, 0, automaton.states, [[FLOOR]]), candidates=[],
        singular_values=np.zeros(0), trigrams=nothing, predictor=predictor,
    )  # fmt: skip


def as_predictor(automaton: Automaton) -> tuple[AutomatonModel, float]:
    """The predictor, and the mean length of its sequences with their ends.

    An outcome's weight is that of all the strings that go on with it, so the predictions along a
    string multiply to its weight over the total.
    """
    automaton = trimmed(automaton)
    transitions = stacked(automaton)
    if (growth := radius(automaton)) >= 1 - 1e-12:
        raise InputError(
            "The automaton is no distribution over sequences: the sum of its weights diverges "
            f"(the spectral radius is {growth:.4g}). It can be inspected and drawn. If it weighs "
            "prefixes, as an HMM without an end does, give it a probability of ending."
        )
    rest = np.eye(automaton.states) - transitions.sum(0)
    onward = np.linalg.solve(rest, automaton.final)
    total = automaton.initial @ onward
    if total <= 1e-12 * (abs(automaton.initial) @ abs(onward)):
        raise InputError(
            f"The automaton is no distribution over sequences: its weights sum to {total:.4g}. "
            "It can be inspected and drawn."
        )
    initial, readout = automaton.initial / total, np.vstack([transitions @ onward, automaton.final])
    visits = np.linalg.solve(rest.T, initial)
    counts = abs(readout @ visits)
    unigram = np.maximum(counts / counts.sum(), FLOOR)
    after = visits @ transitions
    after[counts[:-1] == 0] = visits  # a symbol that never comes leads to the typical state
    mass = np.maximum(abs(after @ readout.T).sum(1), 1e-200)
    restart = after * (unigram[:-1] / mass)[:, None]
    return AutomatonModel(initial, transitions, readout, restart, unigram, FLOOR), float(
        counts.sum()
    )


def doubts(automaton: Automaton) -> list[str]:
    """How the model of an automaton that `as_predictor` takes differs from its weights."""
    automaton, found = trimmed(automaton), []
    if abs((total := automaton.total()) - 1) > 1e-6:
        found.append(
            f"The automaton's weights sum to {total:.7g}, not 1; they are divided by that."
        )
    if is_signed(automaton):
        found.append(
            "The automaton has negative entries, so it may be no distribution. Where a next "
            "symbol's weight is negative, it is made positive, and the rest are scaled to fit."
        )
    return found


def stacked(automaton: Automaton) -> Array:
    """The transitions as (symbols, from, to)."""
    matrices = list(automaton.transitions.values())
    return np.reshape(matrices, (len(matrices), automaton.states, automaton.states))


def is_signed(automaton: Automaton) -> bool:
    parts = automaton.initial, automaton.final, *automaton.transitions.values()
    return any((part < 0).any() for part in parts)


def radius(automaton: Automaton) -> float:
    """By how much the weight of all strings of a length grows from one length to the next."""
    return float(abs(np.linalg.eigvals(stacked(automaton).sum(0))).max(initial=0))


def useful(automaton: Automaton) -> Array:
    """The states that lie on a path from a start to an end."""
    linked = (stacked(automaton) != 0).any(0)

    def reached(found: Array, links: Array) -> Array:
        fresh = found
        while fresh.any():
            fresh = links[fresh].any(0) & ~found
            found = found | fresh
        return found

    ahead, behind = reached(automaton.initial != 0, linked), reached(automaton.final != 0, linked.T)
    return np.flatnonzero(ahead & behind)


def trimmed(automaton: Automaton) -> Automaton:
    """The same weights. A loop in a state that is of no use cannot then make a sum diverge."""
    kept = useful(automaton)
    transitions = {s: matrix[np.ix_(kept, kept)] for s, matrix in automaton.transitions.items()}
    return Automaton(automaton.initial[kept], transitions, automaton.final[kept])
