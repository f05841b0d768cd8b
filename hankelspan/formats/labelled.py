"""Labelled sequences in files: rows, a file or a folder for each class, and formats with labels."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import BinaryIO

from hankelspan.errors import InputError
from hankelspan.formats.cells import folded
from hankelspan.formats.files import STDIN, decompressed, format_of, lines_of
from hankelspan.formats.ids import have_ids
from hankelspan.formats.labelled_labels import NOUNS, Example, Wanted, Written, examples_in
from hankelspan.formats.labelled_rows import LABEL_NAME, SEQUENCE_NAME, find_table, is_table
from hankelspan.formats.labelled_stream import arriving
from hankelspan.formats.lines import json_of
from hankelspan.formats.parsing import count_notes, format_named, read_records
from hankelspan.formats.records import Document, as_symbols, excerpt
from hankelspan.formats.resemblance import note_doubts
from hankelspan.options.reading import Reading

_OPENING = 1000  # lines; a dictionary's licence may fill the first hundred
_LINES = "chars", "tokens"
_COLUMNS = "column", "id_column", "time_column", "label_column"


class LabelledFile:
    """One file, which messages call `name`. `group` is its class, should its rows name none.
    Once it has been read, `reading` says how."""

    def __init__(
        self, source: Path | BinaryIO, name: str, asked: Reading, wanted: Wanted,
        notes: list[str], group: str | None = None,
    ) -> None:  # fmt: skip
        self.reading = settled(name, asked, wanted.own)
        self._source, self._name, self._wanted, self._notes = source, name, wanted, notes
        self._group, self._asked = group, asked

    def rows(self) -> Iterator[Written]:
        row = None
        for row in self._lines() if self.reading.format in (*_LINES, "jsonl") else self._records():
            yield row
        if row is None:
            raise InputError(f"{self._name} is empty: it holds no sequences.")

    def examples(self) -> list[Example]:
        rows, wanted = list(self.rows()), self._wanted
        if wanted.kind != "detector" and all(row.label is None for row in rows):
            if self._group is None:
                raise self._error(rows[0].line, self._unlabelled())
            return [Example(row.symbols, self._group) for row in rows]
        if self.reading.format == "abbadingo" and wanted.normal is None:
            wanted = replace(wanted, normal="1")  # the strings that are accepted
        return examples_in(rows, wanted, self._error, self._note)

    def followed(self) -> Iterator[Iterable[Written]]:
        """Batches of rows, none of which waits for a line that has not been written yet. The
        first shows the layout. Formats that spread a sequence over lines are read whole."""
        if self.reading.format not in (*_LINES, "jsonl"):
            yield self.rows()
            return
        table, begun = None, False
        with decompressed(self._source, self._name) as stream:
            for lines in arriving(lines_of(stream, self._name, self.reading.encoding)):
                document = Document(self._name, lines, self.reading, self._notes)
                if self.reading.format == "jsonl":
                    yield (self._object(document, *pair) for pair in document.filled())
                    continue
                if not begun and (begun := bool(document.first_lines())):
                    table = find_table(document, lines[:_OPENING], self._wanted, False)
                    if not table and len(lines) > 1:
                        note_doubts(document)
                yield table.written(document) if table else self._each_alone(document)

    def _each_alone(self, document: Document) -> Iterator[Written]:
        """Where no symbol holds a comma, a line shows by itself whether it begins with an id."""
        commas = any("," in symbol for symbol in self._wanted.alphabet)
        ids, parse = commas and have_ids(document.first_lines()), format_named(self.reading).parse
        for number, line in document.lines:
            named = (ids or not commas) and bool(re.fullmatch(r"\s*[^\s,]+,[^,]*", line))
            alone = Document(self._name, [(number, line)], self.reading, ids=named)
            yield from (Written(*record) for record in parse(alone))

    def _records(self) -> Iterator[Written]:
        reading = self.reading
        if reading.format == "abbadingo":
            reading = replace(reading, label_column="label")
        elif not self._wanted.labelled:
            reading = replace(reading, label_column=None)
        for record in read_records(self._source, self._name, reading, self._notes):
            yield Written(*record)

    def _lines(self) -> Iterator[Written]:
        with decompressed(self._source, self._name) as stream:
            lines = lines_of(stream, self._name, self.reading.encoding)
            opening = list(islice(lines, _OPENING))
            document = Document(self._name, chain(opening, lines), self.reading, self._notes)
            if self.reading.format == "jsonl":
                yield from (self._object(document, *pair) for pair in document.filled())
            else:
                yield from self._plain(document, opening)

    def _plain(self, document: Document, opening: list[tuple[int, str]]) -> Iterator[Written]:
        wanted = self._wanted
        if self._is_log(document):
            document.reading = self.reading = _inherited(
                replace(self._asked, format="csv"), wanted.own
            )
            if not wanted.labelled:
                document.reading = replace(self.reading, label_column=None)
        elif table := find_table(document, opening, wanted, wanted.labelled and not self._group):
            rows = table.written(document)
            first = list(islice(rows, 100))
            self._note_tokens(first)
            yield from chain(first, rows)
            return
        elif wanted.kind == "detector" and is_table(self._name) and not self._asked.format:
            document.reading = self.reading = replace(self.reading, format="csv")
        else:
            if not (self._asked.format or wanted.own) and have_ids(document.first_lines()):
                document.reading = self.reading = replace(self.reading, format="tokens")
            note_doubts(document)
        yield from (Written(*record) for record in format_named(self.reading).parse(document))
        self._notes += count_notes(document.counts, self.reading, self._name)

    def _is_log(self, document: Document) -> bool:
        """A table with the column names of XES needs no flags."""
        named = any("case:concept:name" in line for line in document.first_lines()[:20])
        return named and self._asked.format in (None, "csv")

    def _note_tokens(self, rows: list[Written]) -> None:
        if self.reading.format == "chars" and not (self._asked.format or self._wanted.own):
            texts = [row.symbols for row in rows if isinstance(row.symbols, str) and row.symbols]
            resembles = format_named(Reading("tokens")).resembles
            if texts and resembles and resembles(texts):
                self._note("the sequences are read as characters, but look like tokens. If they "
                           "are, give --format tokens.")  # fmt: skip

    def _object(self, document: Document, number: int, line: str) -> Written:
        """A bare sequence, or an object with keys for the sequence and the label."""
        value, label, name = json_of(document, number, line, "JSON"), None, None
        if isinstance(value, dict):
            own = self._wanted.own or self.reading
            keys = (
                _key(value, self.reading.column, own.column, SEQUENCE_NAME),
                _key(value, self.reading.label_column, own.label_column, LABEL_NAME),
            )
            if keys[0] is None:
                advice = "Name two of them with --column and --label-column."
                raise self._error(number, f"the keys are {excerpt(list(value))}. {advice}")
            value, label, name = value[keys[0]], value.get(keys[1]), value.get("id")
        if isinstance(label, dict) or (
            isinstance(label, list) and self._wanted.kind != "transducer"
        ):
            raise self._error(number, f"a label is one value, not {excerpt(label)}.")
        try:
            symbols = as_symbols(value)
        except InputError as error:
            raise self._error(number, str(error)) from None
        label = json.dumps(label) if isinstance(label, bool) else label
        return Written(number, symbols, None if name is None else str(name), label)

    def _unlabelled(self) -> str:
        noun = NOUNS[self._wanted.kind]
        classes = ", or give a file or a folder for each class" * (
            self._wanted.kind == "classifier"
        )
        if self.reading.format in _LINES:
            return f"the row has no {noun}. Put it after the sequence and a tab{classes}."
        return f"the sequence has no {noun}. Name its column with --label-column{classes}."

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._name}, line {line}: {problem}")

    def _note(self, finding: str) -> None:
        self._notes.append(f"{self._name}: {finding}")


def _key(
    value: dict[str, object], given: str | None, own: str | None, usual: re.Pattern[str]
) -> str | None:
    if given or own in value:
        return given or own if (given or own) in value else None
    found = [key for key in value if usual.fullmatch(folded(key))]
    return found[0] if len(found) == 1 else None


def settled(name: str, asked: Reading, own: Reading | None) -> Reading:
    """`asked` with a format: the one that the name implies, or the model's `own`, or chars.
    A table without an id column has a sequence in each row, and counts as chars or tokens."""
    usual = str(own.format) if own else "chars"
    format = asked.format or ("csv" if asked.id_column else format_of([name], usual, False))
    if format == "csv" and not asked.id_column and not (own and own.id_column):
        format = usual if usual in _LINES else "chars"
    reading = replace(asked, format=format)
    return reading if format in (*_LINES, "jsonl") else _inherited(reading, own)


def _inherited(asked: Reading, own: Reading | None) -> Reading:
    if own is None or own.format in (*_LINES, "jsonl"):
        return asked
    return replace(asked, **{name: getattr(asked, name) or getattr(own, name) for name in _COLUMNS})


def groups_of(given: Sequence[Path], files: Sequence[Path]) -> list[str | None]:
    """Each file's class: the name of the folder or file that was `given`, or if that was one
    folder, of what lies in it. Files of one name are told apart by their folders."""
    folders = [path for path in given if str(path) != STDIN and path.is_dir()]

    def group(file: Path, stems_differ: bool) -> str:
        folder = next((folder for folder in folders if file.is_relative_to(folder)), None)
        if folder is None:
            return stem(file.name) if stems_differ else file.absolute().parent.name
        first, *deeper = file.relative_to(folder).parts
        return folder.absolute().name if len(given) > 1 else first if deeper else stem(first)

    differ = len(files) == 1 or len({stem(file.name) for file in files}) > 1
    return list(map(partial(group, stems_differ=differ), files))


def stem(name: str) -> str:
    return PurePath(re.sub(r"(?i)\.(b?gz|bz2|xz|zst)$", "", name)).stem
