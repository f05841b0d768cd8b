"""Sequences as they are read, what a job needs of them, and what makes a file format."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from pkgutil import resolve_name
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple

from hankelspan.errors import InputError, option
from hankelspan.options.reading import FORMATS, TAGGED_FORMATS, Reading

OPENING = 1000  # lines or rows that show how a file was saved
_OPENING_CHARACTERS = 1 << 20
VERBATIM = f"To read it as it stands, give {option('verbatim', True)}."

Lines = list[tuple[int, str]]


class Record(NamedTuple):
    """A sequence, the line where it begins, and any name and label that the format gives.

    `origin` is what stands before that number in a message, such as "log.csv, line".
    """

    line: int
    symbols: Sequence[str]
    name: str | None = None
    label: Any = None
    origin: str = "Sequence"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin} {self.line}: {problem}")


class Several(tuple[str, ...]):
    """The label of a case whose events have different ones."""


class Labels:
    """What the reader must know of a job's labels to find their column. The job parses them.

    With `dictionary`, a file may follow the conventions of pronouncing dictionaries.
    """

    noun: ClassVar[str] = "label"
    dictionary: ClassVar[bool] = False

    def recognises(self, cell: str) -> bool:
        """Whether the cell is sure to be a label, and no part of a sequence."""
        return False

    def fits(self, column: Sequence[str]) -> bool:
        """Whether the column could be the labels."""
        return 2 * len(set(column)) <= len(column) or self.recognises_most(column)

    def recognises_most(self, column: Sequence[str]) -> bool:
        return 0 < len(column) <= 2 * sum(map(self.recognises, column))


@dataclass(frozen=True)
class Needs:
    """What files are read for: with which `labels`, if any, and to what `use` those are put.

    For a model, `own` is how its corpus was read, and `alphabet` has that corpus's symbols.
    """

    labels: Labels | None = None
    use: Literal["required", "optional", "ignored"] = "ignored"
    own: Reading | None = None
    alphabet: frozenset[str] = frozenset()

    def knows(self, text: str) -> bool:
        """Whether the model has every symbol of the text."""
        return bool(self.own) and self.alphabet.issuperset(
            text if self.own and self.own.format == "chars" else text.split()
        )


@dataclass
class Document:
    """One file: its numbered lines or, in a format that has a `magic`, its `stream` of bytes.

    `opening` has the first lines, which `lines` still gives too; if it is `complete`, there are no
    others. `ids` says whether lines of tokens begin with an id, where the opening cannot.
    """

    name: str
    lines: Iterable[tuple[int, str]]
    reading: Reading
    counts: Counter[str] = field(default_factory=Counter)
    ids: bool | None = None
    stream: BinaryIO | None = None
    opening: Lines = field(init=False)
    complete: bool = field(init=False)

    def __post_init__(self) -> None:
        rest, size, self.opening, self.complete = iter(self.lines), 0, [], self.stream is None
        for pair in rest:
            self.opening.append(pair)
            if len(self.opening) == OPENING or (size := size + len(pair[1])) > _OPENING_CHARACTERS:
                self.complete = False
                break
        self.lines = chain(self.opening, rest)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return ((number, unicodedata.normalize("NFC", line)) for number, line in self.lines)

    def filled(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank."""
        return (pair for pair in self if pair[1] and not pair[1].isspace())

    def first_lines(self) -> list[str]:
        """The first 100 that are not blank, cut to a length that is quick to look at."""
        return [line[:20_000] for _, line in self.opening if line.strip()][:100]

    def first_number(self) -> int:
        return next((number for number, line in self.opening if line.strip()), 1)

    def signatures(self) -> list[str]:
        """The formats whose signature the opening has."""
        lines, table = self.first_lines(), format_table(self.reading.tagged)
        return [name for name, its in table.items() if lines and its.signature(lines)]

    def error(self, line: int, problem: str) -> InputError:
        others = self.signatures()
        if others and self.reading.format not in others:
            problem += (
                f" It begins like the format {others[0]}; give {option('format', others[0])}."
            )
        return InputError(f"{self.name}, line {line}: {problem}")


class Sample(NamedTuple):
    """Sequences to write, with their `names` or else numbers. Some headers state their number,
    and that of the alphabet's symbols."""

    sequences: Iterable[Sequence[str]]
    size: int
    symbols: int
    reading: Reading
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class FileFormat:
    """All that is known of a format. A line of `FORMATS` or `TAGGED_FORMATS` names it."""

    parse: Callable[[Document], Iterator[Record]] | None
    """None for a table, which `formats.tables` reads."""
    write: Callable[[Sample], Iterator[str]] | None = None
    names: str | None = None
    """A pattern found in the lower-case names of files that have this format by default."""
    signature: Callable[[list[str]], bool] = lambda _: False
    """Whether a file's first lines, without the blank ones, leave no doubt that it has it."""
    options: tuple[str, ...] | None = None
    """The fields of `Reading` that it heeds besides the encoding, unless it heeds all."""
    splits: bool = False
    """Whether any line may begin a piece of the file that parses alone."""
    sentences: Callable[[Document, Needs], Iterator[Any]] | None = None
    """For tagged text, in place of a parser and a writer: it gives `tagged.Sentence`s."""
    magic: bytes | None = None
    """For a format that is not read by lines, a pattern of how its files begin."""


def format_table(tagged: bool) -> dict[str, FileFormat]:
    table = TAGGED_FORMATS if tagged else FORMATS
    return {name: resolve_name(place) for name, place in table.items()}


def format_named(reading: Reading) -> FileFormat:
    """The reading's format, or else the first of its table."""
    table = format_table(reading.tagged)
    return table[reading.format or next(iter(table))]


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
