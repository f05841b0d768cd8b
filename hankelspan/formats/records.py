"""Sequences as they are read, what reading noticed, and what makes a file format."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from numbers import Integral
from pkgutil import resolve_name
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from hankelspan.errors import InputError
from hankelspan.options.reading import FORMATS, TAGGED_FORMATS, Reading

if TYPE_CHECKING:
    from hankelspan.formats.tagged import Sentence

OPENING = 100  # lines that show how a file was saved


class Record(NamedTuple):
    """A sequence, the line where it begins, and any name and label that the format gives."""

    line: int
    symbols: Sequence[str]
    name: str | None = None
    label: str | None = None


@dataclass
class Document:
    """The numbered lines of one file. A parser adds to `notes` what the user should hear."""

    name: str
    lines: Iterable[tuple[int, str]]
    reading: Reading
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    ids: bool | None = None
    """Whether lines of tokens begin with an id, if this is a later piece of a file."""
    stream: BinaryIO | None = None
    """In place of lines, the bytes of a format that has a `magic`."""
    unit: str = "line"

    opening: list[tuple[int, str]] = field(init=False)
    """The first lines, which `lines` still gives too."""

    def __post_init__(self) -> None:
        rest = iter(self.lines)
        self.opening = list(islice(rest, OPENING))
        self.lines = chain(self.opening, rest)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return ((number, unicodedata.normalize("NFC", line)) for number, line in self.lines)

    def filled(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank."""
        return (pair for pair in self if pair[1] and not pair[1].isspace())

    def first_lines(self) -> list[str]:
        """Those of the opening that are not blank, cut to a length that is quick to look at."""
        return [line[:20_000] for _, line in self.opening if line.strip()]

    def first_number(self) -> int:
        return next((number for number, line in self.opening if line.strip()), 1)

    def resemblance(self) -> str | None:
        """The last format of the table that the opening resembles, unless that is its own."""
        lines = self.first_lines()
        for name, format in reversed(format_table(self.reading.tagged).items()):
            if lines and format.resembles and format.resembles(lines):
                return None if name == self.reading.format else name
        return None

    def hint(self) -> str:
        """For an error. A format that takes anything would end the error without being right."""
        other = self.resemblance()
        if not other or format_table(self.reading.tagged)[other].takes_anything:
            return ""
        return f" It begins like the format {other}; if it is that, give --format {other}."

    def note(self, line: int, finding: str) -> None:
        self.notes.append(f"{self.name}, {self.unit} {line}: {finding}")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {line}: {problem}{self.hint()}")


class Sample(NamedTuple):
    """Sequences to write. Some headers state their number, and that of the alphabet's symbols."""

    sequences: Iterable[Sequence[str]]
    size: int
    symbols: int
    reading: Reading


@dataclass(frozen=True)
class FileFormat:
    """All that is known of a format. A line of `FORMATS` or `TAGGED_FORMATS` names it."""

    parse: Callable[[Document], Iterator[Record]]
    write: Callable[[Sample], Iterator[str]] | None = None
    names: str | None = None
    """A pattern found in the lower-case names of files that have this format by default."""
    resembles: Callable[[list[str]], bool] | None = None
    """Whether a file is likely to have it, by those of its first lines that are not blank."""
    options: tuple[str, ...] = ()
    """The fields of `Reading` that it heeds, besides the encoding."""
    splits: bool = False
    """Whether any line may begin a piece of the file that parses alone."""
    takes_anything: bool = False
    """Whether it would parse a file of another format without complaint."""
    sentences: Callable[[Document, Container[str] | None], Iterator[Sentence]] | None = None
    """For tagged text, in place of a writer: see `tagged.sentences`."""
    magic: bytes | None = None
    """For a format that is not read by lines, a pattern of how its files begin."""


def format_table(tagged: bool) -> dict[str, FileFormat]:
    table = TAGGED_FORMATS if tagged else FORMATS
    return {name: resolve_name(place) for name, place in table.items()}


def as_symbols(sequence: object) -> Sequence[str]:
    """A string's characters, or the items of an iterable of strings and whole numbers."""
    if isinstance(sequence, str):
        return unicodedata.normalize("NFC", sequence)
    if isinstance(sequence, bytes | dict | set) or not isinstance(sequence, Iterable):
        raise InputError(f"a sequence is a string or a list of symbols, not {excerpt(sequence)}.")
    items = sequence.tolist() if hasattr(sequence, "tolist") else list(sequence)
    for kind in set(map(type, items)):
        if kind is bool or not issubclass(kind, str | Integral):
            wrong = next(item for item in items if type(item) is kind)
            raise InputError(f"a symbol is a string or a whole number, not {excerpt(wrong)}.")
    symbols = list(map(str, items))
    if unicodedata.is_normalized("NFC", " ".join(symbols)):
        return symbols
    return [unicodedata.normalize("NFC", symbol) for symbol in symbols]


def excerpt(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 40 else text[:39] + "…"
