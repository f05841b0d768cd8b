"""Lines cut into cells, and the separator that a file of labelled rows uses."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hankelspan.formats.cells import leaves_quote_open, reader, split_row

Lines = Iterable[tuple[int, str]]

_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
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
    """With `quoted`, a spreadsheet wrote the tabs; otherwise a quote beside them is a symbol.
    A `lexicon` has comments, and an output that may hold the separator."""

    separator: str
    quoted: bool = False
    lexicon: bool = False

    @classmethod
    def of(cls, separator: str, opening: Lines, lexicon: bool) -> Dialect:
        cells = [cell for _, line in opening for cell in line.split("\t") if '"' in cell]
        return cls(separator, bool(cells) and all(map(_QUOTED.fullmatch, cells)), lexicon)

    def rows(self, lines: Lines) -> Iterator[Row]:
        """Those that are not blank."""
        rest = iter(lines)
        for number, line in rest:
            if self.lexicon and _COMMENT.match(line):
                continue
            if self.separator not in "\t " and leaves_quote_open(line, self.separator):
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
        elif self.separator == "\t":
            cells = [_unquoted(cell) if self.quoted else cell for cell in line.split("\t")]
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


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return width, count / max(len(rows), 1)
