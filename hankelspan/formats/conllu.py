"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its columns."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hankelspan.errors import InputError, option
from hankelspan.formats.records import VERBATIM, Document, FileFormat, Needs, Record, Sample
from hankelspan.formats.tagged import Sentence

COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_IDENTIFIER = re.compile(r"[0-9]{1,9}([-.][1-9][0-9]*)?")
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")
_COLUMN = option("column")


def _sentences(document: Document, needs: Needs) -> Iterator[Sentence]:
    """Yield a CoNLL-U file's sentences, with FORM as inputs and the chosen column as tags.

    A word numbered 1 begins a sentence, so stray or missing blank lines do no harm. The column is
    UPOS by default. Multiword tokens (1-2) and empty nodes (1.1) are not words. Other lines go with
    the last sentence that has begun, or else with the first. Missing tags are refused if `needs`
    requires tags.
    """
    reading, required = document.reading, needs.use == "required"
    columns, name = _columns(document), (reading.column or "upos").strip().lower()
    if name not in columns:
        raise InputError(f"{_COLUMN} is {name!r}; this CoNLL-U has {', '.join(columns)}.")
    if reading.tagged and name in ("id", "form"):
        raise InputError(f"{_COLUMN} must name a column of tags, such as upos, not {name.upper()}.")
    form_at, tag_at = columns.index("form"), columns.index(name)
    lines: list[str] = []
    words: dict[int, tuple[str, str]] = {}  # (form, tag), by index in `lines`
    start, filled = 0, False

    def sentence() -> Sentence:
        """Return the sentence of the words read so far."""
        inputs, tags = zip(*words.values(), strict=True)
        return Sentence(start, inputs, tags, partial(_retag, lines, list(words), tag_at))

    for number, line in document.lines:
        is_row = line.strip() and line[0] != "#"
        if is_row and (fields := _fields(document, number, line, len(columns)))[0].isdigit():
            if fields[0] == "1" and words:
                yield sentence()
                lines, words = [], {}
            form, tag = fields[form_at], fields[tag_at]
            if required and (not tag or (tag == "_" and name == "upos" and reading.tagged)):
                raise document.error(f"the word has no {name.upper()}. Check {_COLUMN}.", number)
            if reading.tagged and not form:
                raise document.error("the word has no FORM.", number)
            if int(fields[0]) != len(words) + 1 and not reading.verbatim:
                problem = f"word {fields[0]} is out of order. Are rows missing above it?"
                raise document.error(f"{problem} {VERBATIM}", number)
            start = start if words else number
            words[len(lines)] = form, tag
            filled |= tag != "_"
        lines.append(line)
    if words and required and not (filled or reading.verbatim):
        raise document.error(f"{name.upper()} holds only '_'. Check {_COLUMN}. {VERBATIM}", start)
    if words:
        yield sentence()


def _columns(document: Document) -> list[str]:
    """Return the columns' names in lower case: those that the file declares, or the usual ten."""
    declared = _DECLARATION.match("".join(document.first_lines()[:1]))
    columns = declared[1].lower().split() if declared else COLUMNS
    if columns[:1] != ["id"] or "form" not in columns:
        raise document.error("global.columns must begin with ID, and have FORM.")
    return columns


def _fields(document: Document, number: int, line: str, width: int) -> list[str]:
    """Split line `number` at tabs, and refuse it unless it has `width` fields, an ID first."""
    fields = [field.strip(" ") for field in unicodedata.normalize("NFC", line).rstrip().split("\t")]
    if len(fields) != width:
        problem = f"a CoNLL-U row has {width} columns, separated by tabs; this has {len(fields)}."
        if document.reading.tagged and len(fields) <= 2:
            problem += f" For plain rows, give {option('format', 'columns')}."
        raise document.error(f"{problem} Check the row, and {option('format')}.", number)
    if not _IDENTIFIER.fullmatch(fields[0]):
        problem = f"{fields[0][:40]!r} is not a CoNLL-U ID, such as 1, 1-2 or 1.1."
        raise document.error(f"{problem} Did a spreadsheet rewrite it?", number)
    return fields


def _retag(lines: list[str], rows: list[int], column: int, tags: Sequence[str]) -> str:
    """Put `tags` in that `column` of the `lines` at the indices `rows`, and return all the text."""
    for row, tag in zip(rows, tags, strict=True):
        fields = lines[row].split("\t")
        fields[column] = tag
        lines[row] = "\t".join(fields)
    return "".join(line + "\n" for line in lines)


def _parse(document: Document) -> Iterator[Record]:
    """Yield a record for each sentence, whose symbols are the values of the chosen column."""
    return (Record(each.line, each.tags) for each in _sentences(document, Needs(use="required")))


def _write(sample: Sample) -> Iterator[str]:
    """Yield CoNLL-U sentences with the symbols in the chosen column, and `_` in the others.

    A column that is not among the usual ten gives CoNLL-U Plus, with only ID and FORM beside it. An
    empty sequence is written as a comment.
    """
    name = (sample.reading.column or "upos").strip().lower()
    columns = COLUMNS if name in COLUMNS else ["id", "form", name]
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
    """Return whether a file's first lines look like CoNLL-U.

    They do if they declare their columns, or begin with word 1 in ten columns, of which one at
    least begins with `_`.
    """
    first = next((line for line in lines if line[0] != "#"), "").rstrip()
    unset = "\t_" in first and re.fullmatch(r"1(-[0-9]+)?(\t[^\t]*){9}", first)
    return bool(unset or _DECLARATION.match(lines[0]))


CONLLU = FileFormat(_parse, _write, r"\.conllup?$", _signature, ("column",))
TAGGED_CONLLU = replace(CONLLU, parse=None, write=None, sentences=_sentences)
