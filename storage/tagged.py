"""Tagged text: `input<TAB>tag` rows with a blank line between sequences, and CoNLL-U."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hankelspan.errors import InputError
from hankelspan.storage.conllu import COLUMNS, column_number, word_fields
from hankelspan.storage.records import Document, Record, as_symbols, excerpt
from hankelspan.tagging.lexicon import join_pair

_QUOTED = re.compile(r'"([^"]|"")+"')
_HEADER = re.compile(
    r"(?i)(word|token|input|letter|char|symbol|form)s?\t(tag|label|output|u?pos)s?"
)


@dataclass
class Sentence:
    """A sequence with every line that belongs to it, so that it can be written back.

    `rows` are its words: (line number, index in `lines`, input, tag or None).
    """

    column: int
    lines: list[str] = field(default_factory=list)
    rows: list[tuple[int, int, str, str | None]] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        return [row[2] for row in self.rows]

    def retagged(self, tags: Sequence[str]) -> str:
        lines = list(self.lines)
        for (_, index, _, _), tag in zip(self.rows, tags, strict=True):
            fields = lines[index].split("\t")
            fields[self.column : self.column + 1] = [tag]
            lines[index] = "\t".join(fields)
        return "".join(line + "\n" for line in lines)


def sentences(document: Document) -> Iterator[Sentence]:
    conllu = document.reading.format == "conllu"
    column = column_number(document.reading.column) if conllu else 1
    cut = word_fields if conllu else _cells
    sentence, opening, closed = Sentence(column), True, False
    for number, line in document.lines:
        fields = None
        if line.strip():
            fields = cut(document, number, unicodedata.normalize("NFC", line))
            if opening and not conllu and _HEADER.fullmatch("\t".join(fields or ())):
                document.notes.append(f"{document.name}, line {number}: skipped as a header.")
                fields = None
            opening = False
            if sentence.rows and (fields and fields[0] == "1" if conllu else closed):
                yield sentence
                sentence = Sentence(column)
        closed = not line.strip()
        if fields:
            symbol = fields[COLUMNS.index("form") if conllu else 0]
            tag = fields[column] if column < len(fields) else None
            sentence.rows.append((number, len(sentence.lines), symbol, tag))
        sentence.lines.append(line)
    if not sentence.rows:
        raise InputError(f"{document.name} is empty: it holds no sequences.")
    yield sentence


def _cells(document: Document, number: int, line: str) -> list[str]:
    cells = [cell.strip() or cell for cell in line.rstrip().split("\t")]
    if len(cells) > 2 or not cells[0]:
        problem = f"{excerpt(line)} is not an input and a tag, parted by one tab."
        raise document.error(number, f"{problem} Mend the row, or check --format.")
    if '"' not in line:
        return cells
    always = len(cells) == 2 and all(map(_QUOTED.fullmatch, cells))
    return [_unquoted(cell, always) for cell in cells]


def _unquoted(cell: str, always: bool) -> str:
    """Spreadsheets quote every cell, or only those that hold a quote or a comma."""
    if _QUOTED.fullmatch(cell) and (always or {'"', ","} & set(cell[1:-1])):
        return cell[1:-1].replace('""', '"')
    return cell


def parse_pairs(document: Document) -> Iterator[Record]:
    conllu, lengths = document.reading.format == "conllu", Counter[int]()
    for sentence in sentences(document):
        lengths[len(sentence.rows)] += 1
        for number, index, _, tag in sentence.rows:
            if tag is None:
                problem = f"{excerpt(sentence.lines[index])} has no tag column."
                raise document.error(number, f"{problem} A row is an input, a tab, and a tag.")
            if conllu and tag == "_" and COLUMNS[sentence.column] == "upos":
                raise document.error(number, "the word has no UPOS tag. Check --column.")
        pairs = [join_pair(symbol, str(tag)) for _, _, symbol, tag in sentence.rows]
        yield Record(sentence.rows[0][0], pairs)
    if lengths[1] == lengths.total() > 1:
        document.notes.append(
            f"{document.name} has a blank line after every row, so each row is a sequence. "
            "Were its line ends doubled?"
        )


def join_example(number: int, example: Any) -> list[str]:
    """(inputs, tags) from Python, as a sequence of pairs."""
    try:
        inputs, tags = map(as_symbols, example)
    except (TypeError, ValueError) as error:
        raise InputError(f"Sequence {number} is not a pair (inputs, tags): {error}") from None
    if len(inputs) != len(tags):
        raise InputError(f"Sequence {number} has {len(inputs)} inputs and {len(tags)} tags.")
    if "\t" in "".join(tags):
        raise InputError(f"Sequence {number} has a tag with a tab in it.")
    return list(map(join_pair, inputs, tags))
