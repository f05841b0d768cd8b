"""Take another tool's automaton wherever a model is taken."""

from pathlib import Path
from typing import Any

from hankelspan.automata.automaton import Automaton, check_automaton, is_signed, trimmed
from hankelspan.errors import InputError
from hankelspan.formats.exchange import holds_automaton, read_automaton
from hankelspan.models import imported
from hankelspan.notes import note
from hankelspan.options.reading import Reading
from hankelspan.storage.modelfile import SavedModel


def summarize_automaton(automaton: Automaton) -> dict[str, Any]:
    """Describe an automaton for `inspect`. `total` is None if the sum of its weights diverges."""
    useful = trimmed(automaton)
    try:
        total = useful.total()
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
    """Turn an automaton into a model, and choose the format in which it reads data.

    That is characters if every symbol is one, and otherwise tokens. With `numbered`, symbols that
    are digits count as tokens, as in PAutomaC's files.
    """
    check_automaton(automaton)
    learned = imported.import_automaton(automaton)
    for doubt in imported.import_warnings(automaton):
        note(doubt)
    alphabet = automaton.alphabet
    if all(len(s) == 1 for s in alphabet) and not (numbered and "".join(alphabet).isdigit()):
        return SavedModel(Reading("chars"), learned=learned)
    has_spaces = any(symbol.split() != [symbol] for symbol in alphabet)
    return SavedModel(Reading("jsonl" if has_spaces else "tokens"), learned=learned)


def automaton_in(path: Path) -> Automaton | None:
    """Read the automaton in another tool's file, or return None if it is no such file."""
    return read_automaton(path) if holds_automaton(path) else None
