"""Take another tool's automaton wherever a model is taken."""

from pathlib import Path
from typing import Any

from hankelspan.api.learner_files import reading_of
from hankelspan.automata.automaton import Automaton, check_automaton, is_signed, trimmed
from hankelspan.errors import InputError
from hankelspan.exchange.automata import holds_automaton, read_automaton
from hankelspan.models import imported
from hankelspan.notes import note
from hankelspan.storage.modelfile import SavedModel


def summarize_automaton(automaton: Automaton) -> dict[str, Any]:
    """Return what `inspect` shows of an automaton: its states, alphabet and total weight.

    `total` is None if the sum of the weights diverges. `negative_entries` says whether an initial,
    transition or final weight is negative, on some path from a start to an end.
    """
    useful = trimmed(automaton)
    try:
        total = automaton.total()
    except InputError:
        total = None
    return {
        "kind": "imported",
        "states": automaton.states,
        "alphabet": automaton.alphabet,
        "total": total,
        "negative_entries": is_signed(useful),
    }


def as_saved(automaton: Automaton, numbered: bool = False) -> SavedModel:
    """Normalise an automaton to a distribution, and return it as the content of a model file.

    It is refused unless its total weight is finite and positive. A note says if that is not 1, or
    if it has negative entries. With `numbered`, a model whose symbols are all single digits reads
    its input as tokens, as in PAutomaC's files, and not as characters.
    """
    check_automaton(automaton)
    learned = imported.import_automaton(automaton)
    for doubt in imported.import_warnings(automaton):
        note(doubt)
    return SavedModel(reading_of(automaton.alphabet, numbered), learned=learned)


def automaton_in(path: Path) -> Automaton | None:
    """Read the automaton in another tool's file, or return None if it is no such file."""
    return read_automaton(path) if holds_automaton(path) else None
