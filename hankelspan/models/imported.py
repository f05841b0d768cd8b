"""Any automaton as a model: its weights, over their sum, are the probabilities of whole strings."""

from __future__ import annotations

import numpy as np

from hankelspan.automata.automaton import Automaton, arrays_of, is_signed, trimmed
from hankelspan.automata.filtering import FLOOR, filter_of
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.candidates import Candidate
from hankelspan.models.learned import IMPORTED, Learned
from hankelspan.models.ngram import Trigrams

_MAX_LENGTH = 10_000  # bounds the length at which samples are cut, where ends hardly ever come


def import_automaton(automaton: Automaton) -> Learned:
    """Turn another tool's automaton into a `Learned` model, normalising its weights to sum to 1.

    Useless states are trimmed, and a negative next-symbol weight is made positive when predicting.
    Raises `InputError` unless the total weight of all strings converges and is positive. Nothing
    was counted, so the model has no corpus, singular values or n-grams.
    """
    state_filter, mean_length = filter_of(arrays_of(automaton))
    return Learned(
        automaton.alphabet,
        sequences=0,
        symbols=0,
        longest=int(min(5 * mean_length, _MAX_LENGTH)),
        statistic="string",
        chosen=Candidate(IMPORTED, 0, automaton.states, [[FLOOR]]),
        candidates=[],
        singular_values=np.zeros(0),
        trigrams=Trigrams.empty(state_filter.outcomes),
        predictor=AutomatonModel(*state_filter),
    )


def import_warnings(automaton: Automaton) -> list[str]:
    """Return warnings about how importing the automaton will change its weights.

    There is one if they do not sum to 1, and so are normalised, and one if some are negative, since
    a negative next-symbol weight is made positive.
    """
    automaton = trimmed(automaton)
    total = automaton.total()
    warnings = []
    if abs(total - 1) > 1e-6:
        warnings.append(
            f"The automaton's weights sum to {total:.7g}, not 1; they are divided by that."
        )
    if is_signed(automaton):
        warnings.append(
            "The automaton has negative entries, so it may be no distribution. Where a next "
            "symbol's weight is negative, it is made positive, and the rest are scaled to fit."
        )
    return warnings
