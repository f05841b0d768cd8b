"""Take another tool's automaton wherever a model is taken."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.errors import InputError
from hankelspan.formats.exchange import holds_automaton, read_automaton
from hankelspan.models import imported
from hankelspan.options.reading import Reading
from hankelspan.storage.modelfile import SavedModel, read_learned

Note = Callable[[str], object]


class Facts(NamedTuple):
    """What `inspect` tells of an automaton's file. `total` is None if the sum diverges."""

    states: int
    alphabet: list[str]
    total: float | None
    negative_entries: bool

    @classmethod
    def of(cls, automaton: Automaton) -> Self:
        useful = imported.trimmed(automaton)
        try:
            total = useful.total()
        except InputError:
            total = None
        return cls(automaton.states, automaton.alphabet, total, imported.is_signed(useful))


def as_saved(automaton: Automaton, note: Note, numbered: bool = False) -> SavedModel:
    """Its data is read as characters if all its symbols are such, and otherwise as tokens.

    The symbols of a file that are digits are `numbered` tokens, however few they are.
    """
    check_automaton(automaton)
    learned = imported.as_learned(automaton)
    for doubt in imported.doubts(automaton):
        note(doubt)
    alphabet = automaton.alphabet
    if all(len(s) == 1 for s in alphabet) and not (numbered and "".join(alphabet).isdigit()):
        return SavedModel(Reading("chars"), learned=learned)
    spaced = any(symbol.split() != [symbol] for symbol in alphabet)
    return SavedModel(Reading("jsonl" if spaced else "tokens"), learned=learned)


def automaton_in(path: Path) -> Automaton | None:
    return read_automaton(path) if holds_automaton(path) else None


def sequence_model(path: Path, note: Note) -> SavedModel:
    """From a model file, a PAutomaC model file or scikit-splearn's JSON."""
    if automaton := automaton_in(path):
        return as_saved(automaton, note, numbered=True)
    learned, reading = read_learned(path)
    return SavedModel(reading, learned=learned)
