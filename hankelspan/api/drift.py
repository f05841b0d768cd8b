"""Whether two corpora or logs come from the same source, and which transitions have changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from hankelspan.api.moved import exported
from hankelspan.api.parameters import DataLayout
from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Needs, excerpt
from hankelspan.formats.weights import in_memory
from hankelspan.notes import note
from hankelspan.options.usage import CompareOptions
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.drift import find_changes
from hankelspan.sequences.shards import sorted_alphabet

_PERMUTATIONS = 1999


@exported
@dataclass(frozen=True)
class Drift:
    """How two corpora differ, made by `compare`.

    p_value: The probability of so large a difference if both came from one source. It is at least
        1 / (`permutations` + 1).
    transitions: The pairs of consecutive symbols that changed most, as dicts. `from` is None for
        the start and `to` for the end. `first` and `second` are the mean counts in a sequence of
        each corpus. `p_value` allows for the number of transitions.
    sequences: How many each corpus has.
    permutations: How many random reassignments of the sequences were tried.
    only_first: The symbols that the second lacks.
    only_second: Those that the first lacks.
    """

    p_value: float
    transitions: list[dict[str, Any]]
    sequences: tuple[int, int]
    permutations: int
    only_first: list[str]
    only_second: list[str]


def compare_corpora(
    first: Any, second: Any, options: CompareOptions, keywords: Mapping[str, Any]
) -> Drift:
    """Read two corpora with the reading options in `keywords`, and test them for drift."""
    layout = DataLayout.of(keywords)
    if layout.lengths is not None:
        raise InputError(f"{option('lengths')} cannot serve two corpora. Cut each into sequences.")
    sides = [_read(data, layout, name) for data, name in ((first, "first"), (second, "second"))]
    alphabets = [sorted_alphabet(chain.from_iterable(side)) for side in sides]
    shared = shared_symbols(*alphabets)
    alphabet = sorted_alphabet(chain(*alphabets))
    one, other = (Corpus.encode(side, alphabet) for side in sides)
    permutations = options.count or _PERMUTATIONS
    changes = find_changes(one, other, permutations, options.seed)
    names = [None, *alphabet]
    listed = (each[: options.top].tolist() for each in changes[1:])
    transitions = [
        {"from": names[a], "to": names[b], "first": p, "second": q, "p_value": p_value}
        for (a, b), (p, q), p_value in zip(*listed, strict=True)
        if p != q
    ]
    only = ([symbol for symbol in each if symbol not in shared] for each in alphabets)
    return Drift(changes.p_value, transitions, (len(one), len(other)), permutations, *only)


def _read(data: Any, layout: DataLayout, name: str) -> list[Sequence[str]]:
    """Return a corpus's sequences, and refuse one that has none. `name` is "first" or "second"."""
    given = in_memory(Input.of(data, layout.reading, Needs(), layout.padding))
    for message in given.notes:
        note(message)
    if not (sequences := [record.symbols for record in given.values]):
        raise InputError(f"The {name} corpus is empty: no sequences were given.")
    return sequences


def shared_symbols(one: Sequence[str], other: Sequence[str]) -> set[str]:
    """Return the symbols common to two alphabets; refuse non-empty alphabets that share none.

    If one has only single characters and the other mostly words, a note asks about the format.
    """
    if not (shared := set(one) & set(other)) and one and other:
        raise InputError(
            f"The two have no symbol in common: one has such as {excerpt(one[:3])}, and the other "
            f"{excerpt(other[:3])}. Were both read with the same {option('format')}?"
        )
    for letters, words in ((one, other), (other, one)):
        if all(len(s) == 1 for s in letters) and 2 * sum(len(s) > 1 for s in words) > len(words):
            note(
                "The symbols of one are characters, and those of the other are words. Were their "
                f"corpora read with the same {option('format')}?"
            )
    return shared
