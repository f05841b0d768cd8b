"""CoNLL-U, the format of Universal Dependencies."""

import re
import unicodedata
from collections.abc import Container, Iterator

from hankelspan.errors import InputError
from hankelspan.formats.records import Document, FileFormat, Record, Sample, excerpt
from hankelspan.formats.tagged import Sentence, Word, by_rows, parse_pairs

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_IDENTIFIER = re.compile(r"[0-9]{1,9}([-.][1-9][0-9]*)?")


def _column_number(name: str | None) -> int:
    name = (name or "upos").strip().lower()
    if name not in COLUMNS:
        raise InputError(f"--column is {name!r}; CoNLL-U has {', '.join(COLUMNS)}.")
    return COLUMNS.index(name)


class _Rows:
    """The words of one file, whose lines must come in order. FORM is a word's symbol, and the
    reading's column its tag. A word numbered 1 begins a sentence, so stray or missing blank lines
    do no harm."""

    def __init__(self, document: Document, required: bool) -> None:
        self._document, self._column = document, _column_number(document.reading.column)
        self._required, self._filled = required, False
        self._expected: int | None = 1
        self.name = COLUMNS[self._column].upper()

    def word(self, number: int, line: str) -> Word | None:
        """None for a blank line, a comment, a multiword range or an empty node."""
        if not line.strip() or line.startswith("#"):
            return None
        fields = self._fields(number, unicodedata.normalize("NFC", line))
        if not fields[0].isdigit():
            return None
        form, tag = fields[1], fields[self._column]
        unset = tag == "_" and self.name == "UPOS" and self._document.reading.tagged
        if self._required and (unset or not tag):
            raise self._document.error(number, f"the word has no {self.name}. Check --column.")
        if self._document.reading.tagged and not form:
            raise self._document.error(number, "the word has no FORM.")
        self._filled |= tag != "_"
        self._count(number, int(fields[0]))
        return Word(form, tag, fields[0] == "1")

    def with_tag(self, line: str, tag: str | None) -> str:
        if tag is None:
            return line
        fields = line.split("\t")
        fields[self._column] = tag
        return "\t".join(fields)

    def sentences(self) -> Iterator[Sentence]:
        document = self._document
        yield from by_rows(document, self)
        if self._required and not self._filled:
            document.notes.append(f"{document.name}: {self.name} holds only '_'. Check --column.")

    def _fields(self, number: int, line: str) -> list[str]:
        fields = [field.strip(" ") for field in line.rstrip().split("\t")]
        if len(fields) != len(COLUMNS):
            plain = self._document.reading.tagged and len(fields) <= 2
            advice = "For plain rows, give --format columns" if plain else "Check it, and --format"
            problem = f"a CoNLL-U row has 10 columns, parted by tabs; this has {len(fields)}."
            raise self._document.error(number, f"{problem} {advice}.")
        if not _IDENTIFIER.fullmatch(fields[0]):
            problem = f"{excerpt(fields[0])} is not a CoNLL-U ID, such as 1, 1-2 or 1.1."
            raise self._document.error(number, f"{problem} Did a spreadsheet rewrite it?")
        return fields

    def _count(self, number: int, word: int) -> None:
        if self._expected and word not in (1, self._expected):
            self._document.note(number, f"word {word} is out of order. Are rows missing above it?")
            self._expected = None
        self._expected = self._expected and word + 1


def _parse(document: Document) -> Iterator[Record]:
    return (Record(found.line, found.tags) for found in _Rows(document, True).sentences())


def _sentences(document: Document, known: Container[str] | None) -> Iterator[Sentence]:
    rows = _Rows(document, known is None)
    if rows.name in ("ID", "FORM"):
        raise InputError(
            f"--column names the column of tags, such as upos or xpos, so it cannot be "
            f"{rows.name}. The inputs are always FORM."
        )
    return rows.sentences()


def _write(sample: Sample) -> Iterator[str]:
    column = _column_number(sample.reading.column)
    for sequence in sample.sequences:
        if not sequence:
            yield "# an empty sentence\n"
        for number, symbol in enumerate(sequence, 1):
            fields = [str(number)] + ["_"] * (len(COLUMNS) - 1)
            fields[column] = symbol
            yield "\t".join(fields) + "\n"
        yield "\n"


def _resembles(lines: list[str]) -> bool:
    first = next((line for line in lines if line[0] != "#"), "")
    return bool(re.fullmatch(r"1(-[0-9]+)?(\t[^\t]*){9}", first.rstrip()))


CONLLU = FileFormat(_parse, _write, r"\.conllu$", _resembles, ("column",))
TAGGED_CONLLU = FileFormat(
    parse_pairs, None, r"\.conllu$", _resembles, ("column",), sentences=_sentences
)
