"""Tables in which a row holds a whole sequence, and perhaps its label."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hankelspan.errors import InputError
from hankelspan.formats.cells import (
    all_quoted,
    folded,
    is_list,
    items_of,
    leaves_quote_open,
    reader,
    split_row,
)
from hankelspan.formats.labelled_labels import Written
from hankelspan.formats.records import Document, excerpt

Lines = Iterable[tuple[int, str]]

# Quotes as a spreadsheet writes them beside tabs. A cell with a tab and a line break holds rows.
_CELL = r'(?: *"(?:[^"\t]|"")*+" *| *"(?:[^"\n]|"")*+" *|[^"\t\n]*+)'
_SAVED = re.compile(rf"(?>{_CELL}[\t\n])*+")
_CUT_SHORT = re.compile(r'(?:"(?:[^"\t]|"")*+)?')
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_COMMENT = re.compile(r";;;|#(?!\S*\t|\S+  \S)")  # CMUdict has entries that begin with #
_CHANCES = re.compile(r"^(?:[0-9]+\.[0-9]+(?:e-?[0-9]+)?\s+)+(?=\S)")  # Kaldi's lexiconp.txt


class Row(NamedTuple):
    """Its cells, without the empty ones at its end."""

    line: int
    cells: list[str]


class OpenQuote(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True)
class Dialect:
    """Unless cells are `quoted`, a quote is a symbol, as in most text between tabs.
    A `lexicon` has comments, and an output that may hold the separator."""

    separator: str
    quoted: bool = False
    lexicon: bool = False

    @classmethod
    def of(cls, separator: str, opening: Lines, lexicon: bool) -> Dialect:
        if separator != "\t":
            return cls(separator, separator != " ", lexicon)
        text = "".join(line + "\n" for _, line in opening)
        saved = _SAVED.match(text)
        quoted = saved and '"' in saved[0] and _CUT_SHORT.fullmatch(text, saved.end())
        first = text.partition("\n")[0]
        return cls(separator, bool(quoted) or ("\t" in first and all_quoted(first, "\t")), lexicon)

    def rows(self, lines: Lines) -> Iterator[Row]:
        """Those that are not blank."""
        rest = iter(lines)
        for number, line in rest:
            if self.lexicon and _COMMENT.match(line):
                continue
            if self.quoted and leaves_quote_open(line, self.separator):
                cells = self._folded(number, line, rest)
            else:
                cells = self._cells(line)
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(number, cells)

    def sample(self, opening: Lines) -> list[Row]:
        rows: list[Row] = []
        with suppress(OpenQuote):
            rows.extend(self.rows(opening))
        return rows

    def _cells(self, line: str) -> list[str]:
        if self.separator == " ":
            cells = re.sub(r"\s#\s.*", "", line).split(None, 1) if self.lexicon else line.split()
        elif self.separator == "\t" and not (
            self.quoted and '"' in line and _SAVED.fullmatch(line + "\n")
        ):
            cells = line.split("\t")
        else:
            cells = split_row(line, self.separator)
        if (
            self.lexicon
            and self.separator in "\t "
            and _CHANCES.match(rest := "\t".join(cells[1:]))
        ):
            return [cells[0], _CHANCES.sub("", rest)]
        return cells

    def _folded(self, number: int, line: str, rest: Iterator[tuple[int, str]]) -> list[str]:
        """A row with a line break in a quoted cell. It must follow RFC 4180, or a stray quote
        would swallow the rows after it."""

        def lines() -> Iterator[str]:
            yield line + "\n"
            yield from (more + "\n" for _, more in rest)

        try:
            return next(reader(lines(), self.separator, strict=True))
        except csv.Error:
            raise OpenQuote(number) from None


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return width, count / max(len(rows), 1)


@dataclass(frozen=True)
class Table:
    """`start` is the line of the first row of data, and the other numbers are columns'."""

    dialect: Dialect
    start: int
    width: int
    sequence: int = 0
    label: int | None = 1
    name: int | None = None
    header: tuple[str, ...] = ()

    def written(self, document: Document) -> Iterator[Written]:
        lines = ((number, line) for number, line in document if number >= self.start)
        try:
            for row in self.dialect.rows(lines):
                if tuple(map(folded, row.cells)) != self.header:
                    yield self._written(document, row)
        except OpenQuote as error:
            advice = 'Close or remove it; inside quotes, write a quote as "".'
            raise error_at(document, error.line, f"a quote is left open. {advice}") from None

    def _written(self, document: Document, row: Row) -> Written:
        if len(row.cells) > self.width:
            problem = f"the row has {len(row.cells)} cells, and the others {self.width}."
            advice = "Put quotes around a cell that holds a separator, or part the cells by a tab."
            tabbed = self.dialect.separator == "\t"
            raise error_at(document, row.line, f"{problem} {'Remove a tab.' if tabbed else advice}")
        cells = row.cells + [""] * (self.width - len(row.cells))
        label, name = (None if i is None else cells[i].strip() for i in (self.label, self.name))
        cell, padded = cells[self.sequence], self.label is not None and label != cells[self.label]
        symbols = self._symbols(document, row.line, cell.strip() if padded else cell)
        return Written(row.line, symbols, name, label)

    def _symbols(self, document: Document, line: int, cell: str) -> str | list[str]:
        """Spaces around a cell are padding, unless it is text, which has spaces inside too."""
        text = cell.strip()
        if text[1:2] in ("'", '"') and is_list(text) and text[-2] == text[1]:
            try:
                return items_of(text)
            except ValueError as error:
                raise error_at(document, line, f"{excerpt(text)} {error}.") from None
        if self.dialect.lexicon:
            text = cell = _VARIANT.sub("", text)
        if document.reading.format == "tokens":
            return text.split()
        return cell if " " in text else text


def error_at(document: Document, line: int, problem: str) -> InputError:
    """Without the document's own hint, which takes any table for an event log."""
    return InputError(f"{document.name}, line {line}: {problem}")
