"""Split lines of delimited text into cells, and join cells into lines."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from hankelspan import limits
from hankelspan.formats.records import Line

TextRow = tuple[int, list[str]]  # the number of its first line, and its cells
_Check = Callable[[int, list[str], list[str]], object]

_QUOTED = re.compile(r'"(?:[^"]|"")+"')
# Quotes as a spreadsheet writes them beside tabs. A cell with a tab and a line break holds rows.
_CELL = r'(?: *"(?:[^"\t]|"")*+" *| *"(?:[^"\n]|"")*+" *|[^"\t\n]*+)'
_SAVED = re.compile(rf"(?>{_CELL}[\t\n])*+")
_CUT_SHORT = re.compile(r'(?:"(?:[^"\t]|"")*+)?')


class QuoteError(Exception):
    """A quoted cell is malformed. The arguments are its first line's number, and the problem."""


@dataclass(frozen=True)
class Dialect:
    """How cells are written. With an empty `separator`, a line is one cell.

    A space as `separator` stands for any run of spaces and tabs. Unless cells are `quoted`, a quote
    is a symbol, though between tabs a quoted cell that holds `""` is still unquoted. `padded` cells
    have spaces around them.
    """

    separator: str
    quoted: bool = False
    padded: bool = False

    @classmethod
    def of(cls, separator: str, lines: Sequence[str]) -> Self:
        """Return the dialect of `separator`, with the quoting and padding that `lines` show.

        Tab-separated cells count as quoted only if the lines show that, and space-separated ones
        never.
        """
        rows = [line for line in lines if separator in line]
        spaced = sum(row.count(separator + " ") >= max(row.count(separator) - 1, 1) for row in rows)
        padded = 2 * spaced > len(rows)
        if separator != "\t":
            return cls(separator, separator != " ", padded)
        text = "".join(line + "\n" for line in lines)
        saved = _SAVED.match(text)
        quoted = saved and '"' in saved[0] and _CUT_SHORT.fullmatch(text, saved.end())
        return cls(separator, bool(quoted or (rows and all_quoted(rows[0], "\t"))), padded)

    def rows(self, lines: Iterable[Line], check: _Check | None = None) -> Iterator[TextRow]:
        """Split numbered lines, and yield (first line's number, cells) for each row.

        A row that spans several lines is first given to `check(number, cells, lines)`. A malformed
        quoted cell raises `QuoteError`.
        """
        # The csv module has one limit on cells for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.SEQUENCE_LENGTH + 2))
        rest, separator = iter(lines), self.separator
        plain = separator not in " " and not self.padded
        for number, line in rest:
            if plain and '"' not in line:
                yield number, line.split(separator)
                continue
            cells = self._cells(line)
            if cells[-1].endswith("\n"):
                cells, spanned = self._long_row(number, line, rest)
                if check:
                    check(number, cells, spanned)
            yield number, [cell.strip(" ") for cell in cells] if self.padded else cells

    def sample(self, opening: Iterable[Line]) -> list[TextRow]:
        """Split a file's first lines, and return (number, stripped cells) of each row not blank.

        A malformed quote ends the sample without an error.
        """
        rows: list[TextRow] = []
        with suppress(QuoteError):
            for number, cells in self.rows(opening):
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append((number, cells))
        return rows

    def join(self, cells: Sequence[object], quote_all: bool = False) -> str:
        """Return `cells` as a line, quoted where needed, or throughout with `quote_all`.

        Nothing is quoted between spaces, nor between tabs without `quoted` or `quote_all`. There, a
        cell that holds the separator does not read back.
        """
        if self.separator == " " or (self.separator == "\t" and not (self.quoted or quote_all)):
            return self.separator.join(map(str, cells)) + "\n"
        text, quoting = io.StringIO(), csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        writer = csv.writer(text, delimiter=self.separator, quoting=quoting, lineterminator="\n")  # type: ignore[arg-type]
        writer.writerow(cells)
        return text.getvalue()

    def _cells(self, line: str) -> list[str]:
        """Split one line. Its last cell ends in a line break if it leaves a quote open."""
        if self.separator in " ":
            return re.split("[ \t]+", line.strip(" \t")) if self.separator else [line]
        cells = next(self._reader([line + "\n"]), None) or [""]
        if self.separator != "\t" or (self.quoted and cells[-1].endswith("\n")):
            return cells
        if self.quoted and (cells[1:] or "\t" not in line):
            return cells if _SAVED.fullmatch(line + "\n") else line.split("\t")
        return [
            cell[1:-1].replace('""', '"') if '""' in cell and _QUOTED.fullmatch(cell) else cell
            for cell in line.split("\t")
        ]

    def _long_row(
        self, number: int, line: str, rest: Iterator[Line]
    ) -> tuple[list[str], list[str]]:
        """Read a row that has a line break in a quoted cell, and return (cells, lines).

        It begins with `line`, whose number is `number`, and takes further lines from `rest`. It
        must follow RFC 4180, or a stray quote would swallow the rows after it; else `QuoteError` is
        raised.
        """
        lines = [line]

        def feed() -> Iterator[str]:
            """Yield `line`, then lines of `rest` (saved in `lines`); raise if they run out."""
            yield line + "\n"
            for _, more in rest:
                lines.append(more)
                yield more + "\n"
            raise QuoteError(number, "runs on to the end of the file")

        try:
            cells = next(self._reader(feed()))
            unpadded = (re.sub(rf'" +(?=[{self.separator}]|$)', '"', text) + "\n" for text in lines)
            next(self._reader(unpadded, strict=True))
        except csv.Error:
            last = number + len(lines) - 1
            raise QuoteError(number, f"runs on to line {last}, and ends badly") from None
        return cells, lines

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """Return the standard library's reader for this separator."""
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)


def all_quoted(line: str, separator: str) -> bool:
    """Return whether every cell of a line is in quotes."""
    cell, between = _QUOTED.pattern, f" *{re.escape(separator)} *"
    return bool(re.fullmatch(f"{cell}({between}{cell})*", line.strip()))
