"""The options that say how files and Python values are read."""

import codecs
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from hankelspan.errors import InputError, option
from hankelspan.options.declaration import Flag, Options, Section, declare, require_choice, select

# Each line names a `FileFormat`, which is imported only once files are read. The first is the
# default, and of two whose signature a file has, the earlier is taken.
FORMATS = {
    "chars": "hankelspan.formats.lines:CHARS",
    "tokens": "hankelspan.formats.lines:TOKENS",
    "csv": "hankelspan.formats.tables.delimited:CSV",
    "xes": "hankelspan.formats.tables.xes:XES",
    "parquet": "hankelspan.formats.tables.typed:PARQUET",
    "pautomac": "hankelspan.formats.counted:PAUTOMAC",
    "abbadingo": "hankelspan.formats.counted:ABBADINGO",
    "conllu": "hankelspan.formats.conllu:CONLLU",
    "fasta": "hankelspan.formats.fasta:FASTA",
    "fastq": "hankelspan.formats.fasta:FASTQ",
    "jsonl": "hankelspan.formats.lines:JSONL",
}
PLAIN = "chars", "tokens"  # they also say how the text in a table's cell splits
LOGS = "csv", "xes", "parquet"  # whichever is named, a file's name or content tells them apart
TAGGED_FORMATS = {
    "columns": "hankelspan.formats.tables.delimited:COLUMNS",
    "conllu": "hankelspan.formats.conllu:TAGGED_CONLLU",
    "jsonl": "hankelspan.formats.taggedjson:JSONL",
}
if TYPE_CHECKING:
    Format = str
    TaggedFormat = str
else:
    Format, TaggedFormat = Literal[tuple(FORMATS)], Literal[tuple(TAGGED_FORMATS)]


_declare = partial(declare, section=Section.READING)


@dataclass(frozen=True)
class Clock:
    """How a log's times became seconds, which a model keeps to read later logs alike.

    `month_first` is None unless a date showed the order of day and month. `unit` says what a plain
    number means: "seconds", a spreadsheet's "days", or the "digits" of a date, as in 20240131.
    It is None if the times were no numbers.
    """

    column: str
    month_first: bool | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Reading(Options):
    """How files are read. With `tagged`, a symbol is an (input, tag) pair."""

    format: str | None = _declare(
        None,
        "The files' format; by default from their content, their names or the model. chars and "
        "tokens also say how a table's cell or a Python string is split.",
    )
    encoding: str = _declare("utf-8", "The files' text encoding.")
    column: str | None = _declare(
        None,
        "The column of symbols or sequences, or of a tagger's tags. In CoNLL-U it is UPOS by "
        "default.",
    )
    id_column: str | None = _declare(None, "The column that groups rows into sequences.")
    tagged: bool = False
    keep_blank: bool = _declare(False, "Read a blank line as an empty sequence.")
    input_column: str | None = _declare(None, "The column of a tagger's inputs.")
    time_column: str | None = _declare(
        None, "The column of times, which order a case's events and give durations."
    )
    label_column: str | None = _declare(None, "The column of labels, numbers or outputs.")
    time_format: str | None = _declare(
        None, "How times are written, in the codes of strptime.", flag=Flag(metavar="CODES")
    )
    verbatim: bool = _declare(
        False, "Read data as it stands, where it would be refused as probably something else."
    )
    clock: Clock | None = None  # what reading a log has found; no option sets it

    @property
    def cuts_strings(self) -> bool:
        """Whether this format splits a sequence given as one string into words, not characters."""
        return self.format not in ("chars", "fasta", "fastq", "jsonl")

    @property
    def of_table(self) -> bool:
        """Whether the files are read as a table: by their format, or since a column is named.

        It is meaningful only once the format and columns have been detected.
        """
        named = self.column or self.id_column or self.time_column
        lines = self.format in (*PLAIN, "jsonl") and not self.tagged
        return self.format in (*LOGS, "columns") or bool(lines and named)

    def __post_init__(self) -> None:
        """Check the format and the encoding, and normalise the encoding's and columns' names."""
        if self.format is not None:
            require_choice("format", self.format, get_args(TaggedFormat if self.tagged else Format))
        for name in ("column", "id_column", "input_column", "time_column", "label_column"):
            if (column := getattr(self, name)) is not None:  # a frame's may be numbers
                object.__setattr__(self, name, str(column))
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"{option('encoding')} {self.encoding!r} is not a known text encoding. "
                "Common ones are utf-8, utf-16, cp1252 and latin-1."
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


@dataclass(frozen=True)
class ShapeOptions(Options):
    """How arrays in Python hold sequences of different lengths."""

    padding: Any = declare(
        None, "The value that pads rows, such as -1 or NaN. It is cut from both ends.", flag=None
    )
    lengths: Any = declare(
        None, "The sequences' lengths, if the data is one column of all their symbols.", flag=None
    )


@dataclass(frozen=True)
class WeightOptions(Options):
    """How many times each sequence counts."""

    weights: Any = declare(
        None, "A whole number for each sequence, which counts as that many copies.", flag=None
    )
    weight_column: str | None = _declare(
        None, "The column of whole numbers that say how many times each sequence counts."
    )

    @property
    def given(self) -> bool:
        """Whether the sequences have weights."""
        return self.weights is not None or self.weight_column is not None


_FORMAT, *_COMMON = select(Reading, "format", "encoding", "column", "id_column", "verbatim")
_PADDING, _LENGTHS = select(ShapeOptions)

# The options for each kind of data: sequences, labelled examples, and tagged text.
SEQUENCE_READING = [
    replace(_FORMAT, type=Format | None),
    *_COMMON,
    *select(Reading, "time_column", "time_format", "keep_blank"),
    _PADDING,
    _LENGTHS,
]
WEIGHTED_READING = [*SEQUENCE_READING, *select(WeightOptions)]
LABELLED_READING = [*SEQUENCE_READING, *select(Reading, "label_column")]
TAGGED_READING = [
    replace(_FORMAT, type=TaggedFormat | None),
    *_COMMON,
    *select(Reading, "input_column"),
    _PADDING,
]
