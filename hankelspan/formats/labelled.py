"""Labelled sequences in files: rows, a file or a folder for each class, and formats with labels."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import InputError
from hankelspan.formats.cells import folded
from hankelspan.formats.files import (
    decompressed,
    format_of,
    lines_of,
    opening_of,
    starts_with,
    unlined_format,
)
from hankelspan.formats.frames import whole
from hankelspan.formats.ids import have_ids, surely_have_ids
from hankelspan.formats.labelled_labels import NOUNS, Example, Wanted, Written, examples_in
from hankelspan.formats.labelled_layout import LABEL_NAME, SEQUENCE_NAME, find_table, is_table
from hankelspan.formats.labelled_places import known_as
from hankelspan.formats.labelled_stream import arriving
from hankelspan.formats.lines import json_of
from hankelspan.formats.opened import has_header
from hankelspan.formats.parquet import cases_in
from hankelspan.formats.parsing import check_reading, count_notes, format_named, read_records
from hankelspan.formats.records import Document, as_symbols, excerpt
from hankelspan.formats.resemblance import note_doubts
from hankelspan.options.reading import LOGS, Reading, Recalled

_OPENING = 1000  # lines; a dictionary's licence may fill the first hundred
_LINES = "chars", "tokens"
_BY_LINE = *_LINES, "jsonl"
_XES_NAMES = rb"(?s).*case:concept:name"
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
        self._group, self._asked = group and (known_as(group, wanted.known) or group), asked

    def rows(self) -> Iterator[Written]:
        row = None
        with self._opened() as stream:
            for row in self._rows(stream):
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
        wanted = replace(
            wanted, keep_blank=self.reading.keep_blank or self.reading.format not in _LINES
        )
        return examples_in(rows, wanted, self._error, self._note)

    def followed(self) -> Iterator[Iterable[Written]]:
        """Batches of rows, none of which waits for a line that has not been written yet. The
        first shows the layout. Formats that spread a sequence over lines are read whole."""
        table, begun = None, False
        with self._opened() as stream:
            if self.reading.format not in _BY_LINE:
                yield self._rows(stream)
                return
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

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        """Its first bytes may show an event log, whatever its name."""
        with decompressed(self._source, self._name, logs=True) as stream:
            named = self._asked.format in (None, "csv") and starts_with(stream, _XES_NAMES)
            named = named or self._has_frame_columns(stream)
            if format := unlined_format(self._name, stream) or (named and "csv"):
                self.reading = _inherited(replace(self._asked, format=format), self._wanted.own)
            yield stream

    def _has_frame_columns(self, stream: BinaryIO) -> bool:
        """Whether the model learnt from a frame of events, and this is a table of its columns."""
        own = self._wanted.own
        if (
            not (own and own.id_column)
            or own.format in LOGS
            or self._asked.format not in (None, "csv")
        ):
            return False
        opening = opening_of(stream).decode(self.reading.encoding, "replace")
        return has_header(opening.removeprefix("\ufeff").splitlines(), own)

    def _rows(self, stream: BinaryIO) -> Iterator[Written]:
        if self.reading.format not in _BY_LINE:
            return self._records(stream)
        check_reading(replace(self.reading, column=None))
        lines = lines_of(stream, self._name, self.reading.encoding)
        opening = list(islice(lines, _OPENING))
        document = Document(self._name, chain(opening, lines), self.reading, self._notes)
        if self.reading.format == "jsonl":
            return (self._object(document, *pair) for pair in document.filled())
        expected = self._wanted.labelled and not self._group
        if table := find_table(document, opening, self._wanted, expected):
            first = list(islice(rows := table.written(document), 100))
            self._note_tokens(first)
            return chain(first, rows)
        return self._bare(document)

    def _records(self, stream: BinaryIO) -> Iterator[Written]:
        reading = self.reading
        check_reading(replace(self._asked, format=reading.format))
        if reading.format == "abbadingo":
            reading = replace(reading, label_column="label")  # or it notes that labels are unused
        elif not self._wanted.labelled:
            reading = replace(reading, label_column=None)
        if reading.format == "parquet":
            return self._parquet(
                Document(self._name, (), reading, self._notes, stream=stream, unit="row")
            )
        return (
            Written(*record) for record in read_records(stream, self._name, reading, self._notes)
        )

    def _parquet(self, document: Document) -> Iterator[Written]:
        """A cell of text that has a row to itself is a sequence, as in any other table."""
        own = self._wanted.own
        splits = (f for f in (self._asked.format, own and own.format) if f in _LINES)
        format = next(splits, "chars")
        for line, cell, name, label in cases_in(document):
            if isinstance(cell, str):
                self.reading = replace(self.reading, format=format)
                cell = cell.split() if format == "tokens" else cell
            try:
                symbols = as_symbols(list(map(whole, cell)) if isinstance(cell, list) else cell)
            except InputError as error:
                raise document.error(line, str(error)) from None
            yield Written(line, symbols, name, label)

    def _bare(self, document: Document) -> Iterator[Written]:
        settling = not (self._asked.format or self._wanted.own)
        if settling and surely_have_ids(document.first_lines()):
            document.reading = self.reading = replace(self.reading, format="tokens")
        elif self._wanted.kind == "detector" and is_table(self._name) and settling:
            document.reading = self.reading = replace(self.reading, format="csv")
        if self.reading.format in _LINES:
            note_doubts(document)
        yield from (Written(*record) for record in format_named(self.reading).parse(document))
        self._notes += count_notes(document.counts, self.reading, self._name)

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
    if format == "csv" and not asked.id_column and usual not in LOGS:
        format = usual if usual in _LINES else "chars"
    reading = replace(asked, format=format)
    return _inherited(reading, own) if format in LOGS else reading


def _inherited(asked: Reading, own: Reading | None) -> Reading:
    """A model's columns stand in for those that are not asked for, where a file has them."""
    names = [name for name in _COLUMNS if getattr(asked, name) is None and getattr(own, name, None)]
    columns: dict[str, Any] = {name: Recalled(getattr(own, name)) for name in names}
    return replace(asked, **columns)
