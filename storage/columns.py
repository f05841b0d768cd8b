"""Rows of an input and a tag, however they were saved: separator, quotes, header and title."""

import csv
import re
import unicodedata
from collections.abc import Container, Sequence

from hankelspan.storage.cells import LONGEST_CELL, as_cell, from_cell, join_rows, split_row
from hankelspan.storage.records import Document, Word, excerpt

_SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_TITLE_LINES = 10
_QUOTED = re.compile(r'"([^"]|"")+"')
_INPUT = "(word|token|input|letter|char|character|symbol|form|grapheme|residue)s?"
_TAG = "(([ux]?pos|ner|gold)[ _-]?(tag|label)?|tag|label|output|class|phoneme)s?"
_HEADER, _SWAPPED = re.compile(f"(?i){_INPUT}\t{_TAG}"), re.compile(f"(?i){_TAG}\t{_INPUT}")


class Columns:
    """The layout that a file's `opening` lines show. Where rows may lack a tag, give the known
    `tags`: they tell an input and its tag from an input that holds a comma or a space."""

    def __init__(
        self, document: Document, opening: Sequence[tuple[int, str]], tags: Container[str] | None
    ) -> None:
        filled = [(number, line[:LONGEST_CELL]) for number, line in opening if line.strip()]
        self._document, self._closed = document, False
        self._above, self._header, separator = _find_header(document, filled[:_TITLE_LINES])
        rows = [line for number, line in filled if number > self._above]
        self._separator = separator or _likeliest_separator(rows, tags)
        self._quoted = bool(rows) and all(_all_quoted(row, self._separator) for row in rows)
        if self._header:
            title = ", with the title above it" * (filled[0][0] < self._above)
            document.notes.append(
                f"{document.name}, line {self._above}: skipped as a header{title}."
            )
        if self._separator != "\t":
            name = _SEPARATORS[self._separator]
            document.notes.append(f"{document.name}: a {name} is read as parting input and tag.")

    def word(self, number: int, line: str) -> Word | None:
        """None for a blank row or a header, either of which ends a sequence."""
        skipped = number <= self._above or line == self._header
        try:
            cells = [] if skipped else _cells(line, self._separator, self._quoted)
        except csv.Error as error:
            raise self._document.error(number, f"{error}. Is a quote left open?") from None
        opens, self._closed = self._closed, not cells
        if not cells:
            return None
        if len(cells) > 2 or not cells[0] or "\t" in cells[-1]:
            raise self._document.error(
                number,
                f"{excerpt(line)} is not an input and a tag, parted by one "
                f"{_SEPARATORS[self._separator]}. Mend the row, or check --format.",
            )
        cells = [unicodedata.normalize("NFC", cell) for cell in cells]
        return Word(cells[0], cells[1] if len(cells) == 2 else None, opens)

    def lack_of_tag(self, line: str) -> str:
        name = _SEPARATORS[self._separator]
        return f"{excerpt(line)} has no tag column. A row is an input, a {name}, and a tag."

    def with_tag(self, line: str, tag: str) -> str:
        if self._separator == " ":
            return f"{line.split()[0]} {tag}"
        if self._separator != "\t":
            row = as_cell(_cells(line, self._separator)[0]), as_cell(tag)
            return join_rows([row], self._separator, self._quoted).removesuffix("\n")
        cells = line.split("\t")
        if self._quoted or _is_quoted_pair(line) or _unquoted(tag, False) != tag:
            tag = join_rows([[tag]], quoted=True).removesuffix("\n")
        return "\t".join([cells[0], tag, *cells[2:]])


def _find_header(document: Document, lines: Sequence[tuple[int, str]]) -> tuple[int, str, str]:
    """The header's number, text and separator. Above it stands no row of data."""
    for separator in _SEPARATORS:
        for number, line in lines[: 1 if separator == " " else None]:
            cells = _cells(line, separator)
            if _HEADER.fullmatch("\t".join(cells)):
                return number, line, separator
            if _SWAPPED.fullmatch("\t".join(cells)):
                raise document.error(number, "the header puts the tag first. Swap the columns.")
            if len(cells) == 2 or (separator != "\t" and "\t" in line):
                break
    return 0, "", ""


def _likeliest_separator(rows: Sequence[str], tags: Container[str] | None) -> str:
    """A tab, unless there is none and another separator parts most rows in two."""

    def parted(separator: str) -> int:
        cut = (_cells(row, separator) for row in rows)
        return sum(len(cells) == 2 and (tags is None or cells[1] in tags) for cells in cut)

    if any("\t" in row.strip() for row in rows):
        return "\t"
    best = max(_SEPARATORS, key=parted)
    return best if 2 * parted(best) > len(rows) else "\t"


def _cells(line: str, separator: str, quoted: bool = False) -> list[str]:
    """Without empty cells at the end, so a blank row has none."""
    if separator == " " or not line.strip():
        return line.split()
    if separator != "\t":
        cells = [from_cell(cell.strip() or cell) for cell in split_row(line, separator)]
        while cells and not cells[-1]:
            cells.pop()
        return cells
    cells = [cell.strip() or cell for cell in line.rstrip().split("\t")]
    if '"' not in line:
        return cells
    return [_unquoted(cell, quoted or _is_quoted_pair(line)) for cell in cells]


def _all_quoted(line: str, separator: str) -> bool:
    cell = rf"\s*{_QUOTED.pattern}\s*"
    return bool(re.fullmatch(f"{cell}({re.escape(separator)}{cell})?", line))


def _is_quoted_pair(line: str) -> bool:
    cells = line.strip().split("\t")
    return len(cells) == 2 and all(_QUOTED.fullmatch(cell.strip()) for cell in cells)


def _unquoted(cell: str, always: bool) -> str:
    """Spreadsheets quote every cell, or only those that hold a quote or a comma."""
    if _QUOTED.fullmatch(cell) and (always or {'"', ","} & set(cell[1:-1])):
        return cell[1:-1].replace('""', '"')
    return cell
