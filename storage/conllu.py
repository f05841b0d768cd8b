"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator

from hankelspan.errors import InputError
from hankelspan.storage.records import Document, Record

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_IDENTIFIER = re.compile(r"[0-9]+([-.][0-9]+)?")


def column_number(name: str | None) -> int:
    name = (name or "upos").strip().lower()
    if name not in COLUMNS:
        raise InputError(f"--column is {name!r}; CoNLL-U has {', '.join(COLUMNS)}.")
    return COLUMNS.index(name)


def word_fields(document: Document, number: int, line: str) -> list[str] | None:
    """A word's ten fields; None for a comment, a multiword range or an empty node."""
    if line.startswith("#"):
        return None
    fields = [field.strip(" ") for field in line.rstrip().split("\t")]
    if len(fields) != len(COLUMNS) or not _IDENTIFIER.fullmatch(fields[0]):
        raise document.error(
            number,
            f"a CoNLL-U row is an ID and 9 more columns, parted by tabs; this has {len(fields)} "
            "in all. Mend the row, or check --format.",
        )
    return fields if fields[0].isdigit() else None


def parse_conllu(document: Document) -> Iterator[Record]:
    """A word numbered 1 begins a sentence, so stray or missing blank lines do no harm."""
    column, start, filled = column_number(document.reading.column), 0, False
    symbols: list[str] = []
    for number, line in document.filled():
        if fields := word_fields(document, number, line):
            if fields[0] == "1" and symbols:
                yield Record(start, symbols)
                symbols = []
            start = start if symbols else number
            symbols.append(fields[column])
            filled = filled or fields[column] != "_"
    if symbols:
        yield Record(start, symbols)
        if not filled:
            name = COLUMNS[column].upper()
            document.notes.append(f"{document.name}: {name} holds only '_'. Check --column.")
