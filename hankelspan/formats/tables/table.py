"""A table as rows of named cells, whatever container held it."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import unquote

from hankelspan.errors import InputError
from hankelspan.formats.records import VERBATIM, excerpt
from hankelspan.formats.tables.cells import Cell, fold, text_of
from hankelspan.formats.tables.dialects import Dialect

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"  # as XES has them
LIFECYCLE = "lifecycle:transition"
NO_EVENT = "\0"  # the symbol of a row that only says that its case exists

Row = tuple[int, list[Cell]]  # its number and its cells; a blank row or a repeated header has none


@dataclass
class Table:
    """One file's or one frame's part of a table. Columns are counted from 0.

    format: The container: "csv" for any delimited text, "jsonl", "parquet", "xes" or "frame".
    origin: What precedes a row's number in a message, such as "log.csv, line".
    line: The number of the header, or else of the first row.
    opening: The first rows that are not blank.
    rows: Yields all rows, once. Cells outside the columns that it is given may be empty.
    skipped: Descriptions of what was skipped as not data, such as a title.
    added: How many of the last columns come from the names of folders.
    """

    format: str
    origin: str
    header: list[str]
    width: int
    line: int
    opening: list[Row]
    rows: Callable[[Collection[int]], Iterator[Row]]
    dialect: Dialect | None = None
    skipped: list[str] = field(default_factory=list)
    added: int = 0

    def cells(self, column: int) -> list[str]:
        """Return a column's cells in the first rows, as text, without any that equal its name."""
        name = self.header[column].strip() if self.header else None
        texts = (text_of(cells[column]) for _, cells in self.opening if column < len(cells))
        return [text for text in texts if text != name or not text]

    def filled(self, column: int) -> list[str]:
        """Return a column's texts in the first rows, without empty ones or repeats of its name."""
        return list(filter(None, self.cells(column)))

    def find(self, name: str) -> list[int]:
        """Return the columns of that name or, failing that, of that name in any letter case."""
        exact = [i for i, other in enumerate(self.header) if other == name]
        return exact or [i for i, other in enumerate(self.header) if fold(other) == fold(name)]

    def name(self, column: int) -> str:
        """Return what a flag would call a column: its name, or else its number from 1."""
        return (self.header[column].strip() if self.header else "") or str(column + 1)

    def key(self, column: int) -> str:
        """Return a column's name with case and spacing normalised, to match with usual names."""
        return fold(self.name(column))

    def title(self, column: int) -> str:
        """Return what a message calls a column."""
        return excerpt(self.name(column)) if self.header else f"column {column + 1}"

    def describe(self) -> str:
        """Return a sentence that lists the columns, for a message."""
        if self.header:
            return f"The columns are {', '.join(map(excerpt, self.header[:20]))}."
        first = excerpt([text_of(cell) for _, cells in self.opening[:1] for cell in cells])
        return f"There is no header, and the columns are numbered 1 to {self.width}, as in {first}."

    def error(self, problem: str, line: int | None = None) -> InputError:
        """Return an error at a line, by default the header's."""
        return InputError(f"{self.origin} {line or self.line}: {problem}")

    def doubt(self, problem: str, line: int | None = None) -> InputError:
        """Return an error for suspicious data that may be valid, with a hint on forcing the read.

        The message is `problem`, located at `line` or by default at the header.
        """
        return self.error(f"{problem} {VERBATIM}", line)

    def add_folder_columns(self, path: str) -> None:
        """Add a column for each folder `key=value` in the path, as a partitioned table has them.

        A key that is already a column is skipped, and a table without a header is left unchanged.
        """
        pairs = (re.fullmatch(r"([^=]+)=(.*)", name) for name in PurePath(path).parent.parts)
        added = {unquote(m[1]): unquote(m[2]) for m in pairs if m and not self.find(unquote(m[1]))}
        if not (added and self.header):
            return
        values = ["" if text == "__HIVE_DEFAULT_PARTITION__" else text for text in added.values()]
        width, rows = self.width, self.rows

        def widen(row: Row) -> Row:
            """Append the folders' values to a row that is not blank."""
            return row[0], row[1] and [*row[1][:width], *values]

        self.rows = lambda needed: map(widen, rows({column for column in needed if column < width}))
        self.header, self.opening = [*self.header, *added], list(map(widen, self.opening))
        self.width, self.added = len(self.header), len(added)
