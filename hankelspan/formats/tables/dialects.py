"""Cut lines of text into cells, and join cells into lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hankelspan import limits

SEPARATORS = "\t;|, "  # of two that suit a file equally, the earlier is taken
TextRow = tuple[int, list[str]]

_QUOTED = re.compile(r'"(?:[^"]|"")+"')
# Quotes as a spreadsheet writes them beside tabs. A cell with a tab and a line break holds rows.
_CELL = r'(?: *"(?:[^"\t]|"")*+" *| *"(?:[^"\n]|"")*+" *|[^"\t\n]*+)'
_SAVED = re.compile(rf"(?>{_CELL}[\t\n])*+")
_CUT_SHORT = re.compile(r'(?:"(?:[^"\t]|"")*+)?')


class QuoteError(Exception):
    """Its arguments are the line where a quoted cell begins, and what is wrong with the cell."""


@dataclass(frozen=True)
class Dialect:
    """With an empty `separator`, a line is one cell. Unless cells are `quoted`, a quote is a
    symbol, as in most text between tabs. `padded` cells have spaces around them."""

    separator: str
    quoted: bool = False
    padded: bool = False

    @classmethod
    def of(cls, separator: str, lines: Sequence[str]) -> Dialect:
        parted = [line for line in lines if separator in line]
        spaced = sum(line.count(separator + " ") >= line.count(separator) - 1 > -1
                     and separator + " " in line for line in parted)  # fmt: skip
        padded = 2 * spaced > len(parted)
        if separator != "\t":
            return cls(separator, separator != " ", padded)
        text = "".join(line + "\n" for line in lines)
        saved = _SAVED.match(text)
        quoted = saved and '"' in saved[0] and _CUT_SHORT.fullmatch(text, saved.end())
        return cls(separator, bool(quoted or (parted and all_quoted(parted[0], "\t"))), padded)

    def rows(
        self, lines: Iterable[tuple[int, str]],
        check: Callable[[int, list[str], list[str]], object] | None = None,
    ) -> Iterator[TextRow]:  # fmt: skip
        """Each row's first line number and its cells. `check` is given those two, and the lines,
        of each row that has several."""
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
                cells, own = self._folded(number, line, rest)
                if check:
                    check(number, cells, own)
            yield number, [cell.strip(" ") for cell in cells] if self.padded else cells

    def sample(self, opening: Iterable[tuple[int, str]]) -> list[TextRow]:
        """The rows that are not blank, as far as they can be read, without spaces around cells."""
        rows: list[TextRow] = []
        with suppress(QuoteError):
            for number, cells in self.rows(opening):
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append((number, cells))
        return rows

    def joined(self, cells: Sequence[object], quote_all: bool = False) -> str:
        """A line that reads back as `cells`."""
        if self.separator == " " or (self.separator == "\t" and not (self.quoted or quote_all)):
            return self.separator.join(map(str, cells)) + "\n"
        text, quoting = io.StringIO(), csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        writer = csv.writer(text, delimiter=self.separator, quoting=quoting, lineterminator="\n")  # type: ignore[arg-type]
        writer.writerow(cells)
        return text.getvalue()

    def _cells(self, line: str) -> list[str]:
        """The last one ends in a line break if it leaves a quote open."""
        if self.separator in " ":
            return re.split("[ \t]+", line.strip(" \t")) if self.separator else [line]
        cells = next(self._reader([line + "\n"]), None) or [""]
        if self.separator != "\t":
            return cells
        if self.quoted and (cells[1:] or "\t" not in line or cells[-1].endswith("\n")):
            return (
                cells
                if cells[-1].endswith("\n") or _SAVED.fullmatch(line + "\n")
                else line.split("\t")
            )
        return [
            cell[1:-1].replace('""', '"') if '""' in cell and _QUOTED.fullmatch(cell) else cell
            for cell in line.split("\t")
        ]

    def _folded(
        self, number: int, line: str, rest: Iterator[tuple[int, str]]
    ) -> tuple[list[str], list[str]]:
        """The cells and lines of a row with a line break in a quoted cell. It must follow RFC 4180,
        or a stray quote would swallow the rows after it."""
        own = [line]

        def lines() -> Iterator[str]:
            yield line + "\n"
            for _, more in rest:
                own.append(more)
                yield more + "\n"
            raise QuoteError(number, "runs on to the end of the file")

        try:
            cells = next(self._reader(lines()))
            unpadded = (re.sub(rf'" +(?=[{self.separator}]|$)', '"', each) + "\n" for each in own)
            next(self._reader(unpadded, strict=True))
        except csv.Error:
            raise QuoteError(
                number, f"runs on to line {number + len(own) - 1}, and ends badly"
            ) from None
        return cells, own

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)


def all_quoted(line: str, separator: str) -> bool:
    cell, between = _QUOTED.pattern, f" *{re.escape(separator)} *"
    return bool(re.fullmatch(f"{cell}({between}{cell})*", line.strip()))
