"""Decompose input symbols: a Hangul syllable into its letters, an accented vowel into two.

The resulting *letters* are those of Unicode's NFD. They are fewer and more frequent than the
composed characters, and do not depend on how a file happens to compose them.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

END = 1  # the number of the marker that ends every input

Grapheme = tuple[str, list[str]]
"""A symbol joined with the combining marks that follow it, and the letters of that."""


def graphemes_of(sequence: Sequence[str]) -> list[Grapheme]:
    """Group a sequence into graphemes: each a symbol with the combining marks that follow it.

    Each is returned as (its text, its letters in Unicode's NFD). A token of several characters
    stays one letter, and takes no following marks.
    """
    groups: list[list[str]] = []
    for symbol in sequence:
        if groups and len(symbol) == 1 == len(groups[-1][0]) and unicodedata.combining(symbol):
            groups[-1].append(symbol)
        else:
            groups.append([symbol])
    return [_grapheme(*group) for group in groups]


@lru_cache(2**16)
def _grapheme(*symbols: str) -> Grapheme:
    """Join a symbol with its combining marks, and return (that text, its letters in NFD).

    A token of several characters stays one letter.
    """
    text = "".join(symbols)
    decomposed = unicodedata.normalize("NFD", text)
    return text, list(decomposed) if len(symbols[0]) == 1 else [decomposed]


def decompose(sequence: Sequence[str]) -> list[str]:
    """Return the symbols of `sequence` split into letters by Unicode's NFD, as one flat list.

    A token of several characters is normalised, but stays one letter.
    """
    return [letter for _, letters in graphemes_of(sequence) for letter in letters]


@dataclass(frozen=True)
class Letters:
    """The input alphabet: the letters seen in training, numbered from END + 1."""

    known: list[str]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The number of each known letter."""
        return {letter: number for number, letter in enumerate(self.known, END + 1)}

    @property
    def unseen(self) -> int:
        """The code shared by all letters not seen in training; it follows the known codes."""
        return END + len(self.known) + 1

    def __contains__(self, letter: str) -> bool:
        """Return whether training saw this letter."""
        return letter in self._numbers

    def encode(self, letters: Iterable[str]) -> list[int]:
        """Return the integer code of each letter, followed by `END`, which ends an input."""
        return [*(self._numbers.get(letter, self.unseen) for letter in letters), END]

    def substitutes(self, letter: str) -> list[str]:
        """Return known letters to read in place of an unseen one, or else the letter itself.

        It tries the other case, and the plain form (NFKD) of a ligature or a full-width letter.
        """
        if letter not in self:
            plain = unicodedata.normalize("NFKD", letter)
            for form in (letter.lower(), letter.upper(), plain, plain.casefold(), plain.upper()):
                letters = decompose(form if len(letter) == 1 else [form])
                if all(each in self for each in letters):
                    return letters
        return [letter]
