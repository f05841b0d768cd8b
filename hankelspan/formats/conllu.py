"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its columns."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import partial

from hankelspan.errors import InputError, option
from hankelspan.formats.records import (
    VERBATIM,
    Document,
    FileFormat,
    Needs,
    Record,
    Sample,
    excerpt,
)
from hankelspan.formats.tagged import Sentence

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_IDENTIFIER = re.compile(r"[0-9]{1,9}([-.][1-9][0-9]*)?")
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")


def _place(name: str | None, columns: Sequence[str]) -> int:
    name = (name or "upos").strip().lower()
    if name not in columns:
        raise InputError(f"{option('column')} is {name!r}; this CoNLL-U has {', '.join(columns)}.")
    return columns.index(name)


class _Words:
    """The words of one file. FORM is a word's input, and the reading's column its tag. A word
    numbered 1 begins a sentence, so stray or missing blank lines do no harm."""

    def __init__(self, document: Document, required: bool) -> None:
        declared = _DECLARATION.match("".join(document.first_lines()[:1]))
        self._columns = declared[1].lower().split() if declared else COLUMNS
        if self._columns[:1] not in (["id"], ("id",)) or "form" not in self._columns:
            raise document.error(
                document.first_number(), "global.columns must begin with ID, and have FORM."
            )
        self._document, self._required = document, required
        self._column = _place(document.reading.column, self._columns)
        self.name = self._columns[self._column].upper()

    def sentences(self) -> Iterator[Sentence]:
        """Each line goes with one sentence: the last that has begun, or else the first."""
        lines, words, start, filled = list[str](), dict[int, tuple[str, str]](), 0, False

        def sentence() -> Sentence:
            inputs, tags = zip(*words.values(), strict=True)
            return Sentence(start, inputs, tags, partial(self._retagged, lines, list(words)))

        for number, line in self._document.lines:
            fields = self._fields(number, line) if line.strip() and line[0] != "#" else [""]
            if fields[0].isdigit():
                if fields[0] == "1" and words:
                    yield sentence()
                    lines, words = [], {}
                start = start if words else number
                words[len(lines)] = word = self._word(number, fields, len(words) + 1)
                filled |= word[1] != "_"
            lines.append(line)
        if words and self._required and not (filled or self._document.reading.verbatim):
            raise self._document.error(
                start, f"{self.name} holds only '_'. Check {option('column')}. {VERBATIM}"
            )
        if words:
            yield sentence()

    def _word(self, number: int, fields: list[str], expected: int) -> tuple[str, str]:
        form = fields[self._columns.index("form")]
        tag = fields[self._column]
        reading = self._document.reading
        if self._required and (not tag or (tag == "_" and self.name == "UPOS" and reading.tagged)):
            raise self._document.error(
                number, f"the word has no {self.name}. Check {option('column')}."
            )
        if reading.tagged and not form:
            raise self._document.error(number, "the word has no FORM.")
        if int(fields[0]) != expected and not reading.verbatim:
            raise self._document.error(
                number, f"word {fields[0]} is out of order. Are rows missing above it? {VERBATIM}"
            )
        return form, tag

    def _fields(self, number: int, line: str) -> list[str]:
        fields = [
            field.strip(" ") for field in unicodedata.normalize("NFC", line).rstrip().split("\t")
        ]
        if len(fields) != len(self._columns):
            plain = self._document.reading.tagged and len(fields) <= 2
            advice = (
                f"For plain rows, give {option('format', 'columns')}"
                if plain
                else f"Check it, and {option('format')}"
            )
            problem = (
                f"a CoNLL-U row has {len(self._columns)} columns, parted by tabs; this has "
                f"{len(fields)}."
            )
            raise self._document.error(number, f"{problem} {advice}.")
        if not _IDENTIFIER.fullmatch(fields[0]):
            problem = f"{excerpt(fields[0])} is not a CoNLL-U ID, such as 1, 1-2 or 1.1."
            raise self._document.error(number, f"{problem} Did a spreadsheet rewrite it?")
        return fields

    def _retagged(self, lines: list[str], rows: list[int], tags: Sequence[str]) -> str:
        for row, tag in zip(rows, tags, strict=True):
            fields = lines[row].split("\t")
            fields[self._column] = tag
            lines[row] = "\t".join(fields)
        return "".join(line + "\n" for line in lines)


def _parse(document: Document) -> Iterator[Record]:
    return (Record(found.line, found.tags) for found in _Words(document, True).sentences())


def _sentences(document: Document, needs: Needs) -> Iterator[Sentence]:
    words = _Words(document, needs.use == "required")
    if words.name in ("ID", "FORM"):
        raise InputError(
            f"{option('column')} names the column of tags, such as upos or xpos, so it cannot be "
            f"{words.name}. The inputs are always FORM."
        )
    return words.sentences()


def _write(sample: Sample) -> Iterator[str]:
    name = (sample.reading.column or "upos").strip().lower()
    columns = COLUMNS if name in COLUMNS else ("id", "form", name)
    if columns != COLUMNS:
        yield f"# global.columns = {' '.join(columns).upper()}\n"
    for sequence in sample.sequences:
        if not sequence:
            yield "# an empty sentence\n"
        for number, symbol in enumerate(sequence, 1):
            fields = [str(number)] + ["_"] * (len(columns) - 1)
            fields[columns.index(name)] = symbol
            yield "\t".join(fields) + "\n"
        yield "\n"


def _signature(lines: list[str]) -> bool:
    first = next((line for line in lines if line[0] != "#"), "").rstrip()
    unset = "\t_" in first and re.fullmatch(r"1(-[0-9]+)?(\t[^\t]*){9}", first)
    return bool(unset or _DECLARATION.match(lines[0]))


CONLLU = FileFormat(_parse, _write, r"\.conllup?$", _signature, ("column",))
TAGGED_CONLLU = FileFormat(
    None, None, r"\.conllup?$", _signature, ("column",), sentences=_sentences
)
