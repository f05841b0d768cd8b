"""How a corpus is read."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from hankelspan.errors import InputError, option
from hankelspan.options.checks import check_choices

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


@dataclass(frozen=True)
class Reading:
    """How files are read. Without a `format`, the files' content and names decide.

    With `tagged`, a symbol is an (input, tag) pair.
    """

    format: str | None = None
    encoding: str = "utf-8"
    column: str | None = None
    id_column: str | None = None
    tagged: bool = False
    keep_blank: bool = False
    input_column: str | None = None
    time_column: str | None = None
    label_column: str | None = None
    time_format: str | None = None
    verbatim: bool = False

    @property
    def cuts_strings(self) -> bool:
        """Whether this format's symbols are words, so that a given string is cut into them."""
        return self.format not in ("chars", "fasta", "fastq", "jsonl")

    @property
    def of_table(self) -> bool:
        """Whether files that have this settled reading are a table."""
        named = self.column or self.id_column or self.time_column
        lines = self.format in (*PLAIN, "jsonl") and not self.tagged
        return self.format in (*LOGS, "columns") or bool(lines and named)

    def __post_init__(self) -> None:
        check_choices(self, format=TaggedFormat if self.tagged else Format)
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
