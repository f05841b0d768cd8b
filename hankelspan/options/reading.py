"""How a corpus is read."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from hankelspan.errors import InputError
from hankelspan.options.checks import check_choices

# Each line names a `FileFormat`, which is imported only once files are read. The first is the
# default, and of two that a file resembles, the later is suggested.
FORMATS = {
    "chars": "hankelspan.formats.lines:CHARS",
    "tokens": "hankelspan.formats.lines:TOKENS",
    "csv": "hankelspan.formats.eventlog:CSV",
    "xes": "hankelspan.formats.xes:XES",
    "parquet": "hankelspan.formats.parquet:PARQUET",
    "abbadingo": "hankelspan.formats.counted:ABBADINGO",
    "pautomac": "hankelspan.formats.counted:PAUTOMAC",
    "conllu": "hankelspan.formats.conllu:CONLLU",
    "fasta": "hankelspan.formats.fasta:FASTA",
    "fastq": "hankelspan.formats.fasta:FASTQ",
    "jsonl": "hankelspan.formats.lines:JSONL",
}
LOGS = "csv", "xes", "parquet"  # whichever is named, a file's name or content tells them apart
TAGGED_FORMATS = {
    "columns": "hankelspan.formats.columns:COLUMNS",
    "conllu": "hankelspan.formats.conllu:TAGGED_CONLLU",
    "jsonl": "hankelspan.formats.taggedjson:JSONL",
}
if TYPE_CHECKING:
    Format = str
    TaggedFormat = str
else:
    Format, TaggedFormat = Literal[tuple(FORMATS)], Literal[tuple(TAGGED_FORMATS)]


class Recalled(str):
    """The name of a column in a model's corpus. Unlike one that was asked for, it may be absent."""


@dataclass(frozen=True)
class Reading:
    """How files are read. Without a `format`, the files' names decide.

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

    def __post_init__(self) -> None:
        check_choices(self, format=TaggedFormat if self.tagged else Format)
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not a known text encoding. "
                "Common ones are utf-8, utf-16, cp1252 and latin-1."
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
