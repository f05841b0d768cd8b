"""Rows of named cells, whatever held them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from hankelspan.errors import InputError
from hankelspan.formats.records import excerpt
from hankelspan.formats.tables.cells import Cell, folded, text_of
from hankelspan.formats.tables.dialects import Dialect

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"  # as XES has them
LIFECYCLE = "lifecycle:transition"
NO_EVENT = "\0"  # the symbol of a row that only says that its case exists

Row = tuple[int, list[Cell]]
"""A line's or a row's number, and its cells. A blank row or a repeated header has none."""


@dataclass
class Table:
    """One file's or one frame's part of a table.

    format: The container: "csv" for any delimited text, "jsonl", "parquet", "xes" or "frame".
    origin: What stands before a row's number in a message, such as "log.csv, line".
    header: The columns' names, if it has any.
    line: The number of the header, or else of the first row.
    opening: The first rows that are not blank.
    rows: Gives all rows, once. The cells outside the columns that it is given may be empty.
    skipped: Says what stands in the file and is no data, such as a title.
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

    def column(self, place: int) -> list[str]:
        """Its cells in the opening as text, without those that repeat its name."""
        name = self.header[place].strip() if self.header else None
        texts = (text_of(cells[place]) for _, cells in self.opening if place < len(cells))
        return [text for text in texts if text != name or not text]

    def filled(self, place: int) -> list[str]:
        return list(filter(None, self.column(place)))

    def places(self, name: str) -> list[int]:
        """The columns of that name or, failing that, of that name in any letter case."""
        exact = [i for i, own in enumerate(self.header) if own == name]
        return exact or [i for i, own in enumerate(self.header) if folded(own) == folded(name)]

    def name(self, place: int) -> str:
        """What a flag would call the column."""
        return (self.header[place].strip() if self.header else "") or str(place + 1)

    def title(self, place: int) -> str:
        return excerpt(self.name(place)) if self.header else f"column {place + 1}"

    def listed(self) -> str:
        if self.header:
            return "The columns are " + ", ".join(map(excerpt, self.header[:20]))
        first = excerpt([text_of(cell) for _, cells in self.opening[:1] for cell in cells])
        return f"There is no header, and the columns are numbered 1 to {self.width}, as in {first}"

    def error(self, problem: str, number: int | None = None) -> InputError:
        return InputError(f"{self.origin} {number or self.line}: {problem}")
