"""Input symbols taken apart: a Hangul syllable into its letters, an accent from its vowel.

Parts are fewer and commoner than what they make up, and are the same however a file composes them.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

END = 1  # the number of the mark that ends every input


def pieces_of(sequence: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each symbol with the combining marks that follow it, and the parts of that."""
    groups: list[list[str]] = []
    for symbol in sequence:
        if groups and len(symbol) == 1 == len(groups[-1][0]) and unicodedata.combining(symbol):
            groups[-1].append(symbol)
        else:
            groups.append([symbol])
    return [_piece(*group) for group in groups]


@lru_cache(2**16)
def _piece(*symbols: str) -> tuple[str, list[str]]:
    """A token of several characters stays whole."""
    piece = "".join(symbols)
    parts = unicodedata.normalize("NFD", piece)
    return piece, list(parts) if len(symbols[0]) == 1 else [parts]


def parts_of(sequence: Sequence[str]) -> list[str]:
    return [part for _, parts in pieces_of(sequence) for part in parts]


@dataclass(frozen=True)
class Letters:
    """The parts that training has seen. They are numbered after END, and any other after them."""

    known: list[str]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {part: number for number, part in enumerate(self.known, END + 1)}

    @property
    def unseen(self) -> int:
        return END + len(self.known) + 1

    def __contains__(self, part: str) -> bool:
        return part in self._numbers

    def numbers(self, parts: Iterable[str]) -> list[int]:
        return [self._numbers.get(part, self.unseen) for part in parts]

    def stand_ins(self, part: str) -> list[str]:
        """Known parts to read in its place: its other case, or what a ligature or a wide letter
        stands for. If there are none, the part itself."""
        if part not in self:
            plain = unicodedata.normalize("NFKD", part)
            for form in (part.lower(), part.upper(), plain, plain.casefold(), plain.upper()):
                parts = parts_of(form if len(part) == 1 else [form])
                if all(each in self for each in parts):
                    return parts
        return [part]
