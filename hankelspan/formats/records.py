"""What all formats share: a sequence as read, an open file, and the description of a format."""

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

OPENING = 1000  # lines or rows that are inspected to find how a file was saved
_OPENING_CHARACTERS = 1 << 20
VERBATIM = f"To read it as it stands, give {option('verbatim', True)}."
CHECK_FORMAT = f"Check {option('format')}."

Line = tuple[int, str]  # its number, from 1, and its text


class Record(NamedTuple):
    """A sequence, the line where it begins, and any id and label that the format gives it."""

    line: int
    symbols: Sequence[str]
    name: str | None = None
    label: Any = None
    origin: str = "Sequence"  # precedes `line` in a message, as in "log.csv, line"

    def error(self, problem: str) -> InputError:
        """Return an error that names the record's file and line."""
        return InputError(f"{self.origin} {self.line}: {problem}")


class ConflictingLabels(tuple[str, ...]):
    """The label of a case whose events have different labels: all of them."""


class Labels:
    """What the reader must know of a job's labels to find their column. The job parses them."""

    noun: ClassVar[str] = "label"
    dictionary: ClassVar[bool] = False  # whether they are sequences, as pronunciations are

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is certainly a label, and not a sequence. By default, False."""
        return False

    def recognises_most(self, column: Sequence[str]) -> bool:
        """Return whether at least half of the cells are certainly labels."""
        return 0 < len(column) <= 2 * sum(map(self.recognises, column))

    def fits(self, column: Sequence[str]) -> bool:
        """Return whether the column could hold the labels.

        By default it could if at most half of its cells are distinct, or half are certainly labels.
        """
        return 2 * len(set(column)) <= len(column) or self.recognises_most(column)

    def rewriter(self, opening: list[Line], required: bool) -> Callable[[str], str] | None:
        """Return a function that rewrites each line of a special syntax as an ordinary table row.

        None means that the lines need no rewriting, and this base class always returns it.
        `opening` has the file's first lines, and `required` says that the job must have labels.
        """
        return None


@dataclass(frozen=True)
class Needs:
    """What a job needs from its input: which kind of `labels`, if any, and their `use`.

    For a trained model, `own` is how its corpus was read, and `alphabet` has its symbols.
    """

    labels: Labels | None = None
    use: Literal["required", "optional", "ignored"] = "ignored"
    own: Reading | None = None
    alphabet: frozenset[str] = frozenset()
    timed: bool = False  # whether the result depends on durations, so that they must be certain
    events: bool = False  # whether a row with an id is known to be one event

    @property
    def format(self) -> str | None:
        """The format of the training corpus, if the data is read for a trained model; else None."""
        return self.own.format if self.own else None

    @property
    def dictionary(self) -> bool:
        """Whether the job's labels are sequences, as in a pronouncing dictionary."""
        return bool(self.labels and self.labels.dictionary)

    def knows(self, text: str) -> bool:
        """Return whether the data is read for a trained model that has every symbol of `text`."""
        symbols = text if self.format == "chars" else text.split()
        return bool(self.own) and self.alphabet.issuperset(symbols)


@dataclass
class Document:
    """An open file: its numbered `lines` or, for XES and Parquet, its `stream` of bytes.

    `opening` is a copy of the first lines, and `complete` says that there are no others. `ids`
    says whether lines of tokens begin with an id; with None, the opening decides.
    """

    name: str
    lines: Iterable[Line]
    reading: Reading
    counts: Counter[str] = field(default_factory=Counter)
    ids: bool | None = None
    stream: BinaryIO | None = None
    opening: list[Line] = field(init=False, default_factory=list)
    complete: bool = field(init=False)

    def __post_init__(self) -> None:
        """Copy the first lines to `opening` for format detection, and leave them in `lines` too."""
        rest, size = iter(self.lines), 0
        self.complete = self.stream is None
        for pair in rest:
            self.opening.append(pair)
            if len(self.opening) == OPENING or (size := size + len(pair[1])) > _OPENING_CHARACTERS:
                self.complete = False
                break
        self.lines = chain(self.opening, rest)

    def __iter__(self) -> Iterator[Line]:
        """Iterate over the numbered lines, blank ones too, normalised to NFC."""
        return ((number, unicodedata.normalize("NFC", line)) for number, line in self.lines)

    def filled(self) -> Iterator[Line]:
        """Yield the lines that are not blank, normalised to NFC."""
        return (pair for pair in self if pair[1] and not pair[1].isspace())

    def first_lines(self) -> list[str]:
        """Return the first 100 lines that are not blank, cut short enough to inspect quickly."""
        return [line[:20_000] for _, line in self.opening if line.strip()][:100]

    def first_number(self) -> int:
        """Return the number of the first line that is not blank."""
        return next((number for number, line in self.opening if line.strip()), 1)

    def signatures(self) -> list[str]:
        """Return the names of the formats that the file's first lines look like."""
        lines, formats = self.first_lines(), format_table(self.reading.tagged)
        return [name for name, format in formats.items() if lines and format.signature(lines)]

    def error(self, problem: str, line: int | None = None) -> InputError:
        """Return an `InputError` that reports `problem` at `line`, by default the first with text.

        If the file begins like another format than the chosen one, the message suggests that one.
        """
        if (names := self.signatures()) and self.reading.format not in names:
            problem += f" It begins like the format {names[0]}; give {option('format', names[0])}."
        return InputError(f"{self.name}, line {line or self.first_number()}: {problem}")


class Sample(NamedTuple):
    """Sequences to write: `size` is their number, and `symbols` the size of their alphabet.

    `names` are their ids, which by default count from 1.
    """

    sequences: Iterable[Sequence[str]]
    size: int
    symbols: int
    reading: Reading
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class FileFormat:
    """How a format is recognised, read and written. `FORMATS` or `TAGGED_FORMATS` names it.

    parse: None for a table, which `formats.tables` reads.
    names: A pattern found in the lower-case names of files that have the format by default.
    signature: Whether `Document.first_lines` leave no doubt that a file has the format.
    options: The fields of `Reading` that it uses besides the encoding, or None for all.
    splits: Whether a file can be cut at any line, and the pieces parsed separately.
    sentences: For tagged text, in place of `parse` and `write`. It yields `tagged.Sentence`s.
    magic: For a format that is not read by lines, a pattern for its first bytes.
    """

    parse: Callable[[Document], Iterator[Record]] | None = None
    write: Callable[[Sample], Iterator[str]] | None = None
    names: str | None = None
    signature: Callable[[list[str]], bool] = lambda _: False
    options: tuple[str, ...] | None = None
    splits: bool = False
    sentences: Callable[[Document, Needs], Iterator[Any]] | None = None
    magic: bytes | None = None


def format_table(tagged: bool) -> dict[str, FileFormat]:
    """Return the formats of tagged or of untagged data by name, with the default first."""
    paths = TAGGED_FORMATS if tagged else FORMATS
    return {name: resolve_name(path) for name, path in paths.items()}


def format_of(reading: Reading) -> FileFormat:
    """Return the `FileFormat` that the reading options name, or else the default one."""
    formats = format_table(reading.tagged)
    return formats[reading.format or next(iter(formats))]


def as_symbols(sequence: object) -> Sequence[str]:
    """Return a sequence's symbols, normalised to Unicode NFC.

    A string stays a string. An iterable of strings and integers becomes a list of strings. Anything
    else, including bytes, a dict, a set or a boolean symbol, raises `InputError`.
    """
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
    """Return a value's `repr` for a message, cut to 40 characters."""
    text = repr(value)
    return text if len(text) <= 40 else text[:39] + "…"
