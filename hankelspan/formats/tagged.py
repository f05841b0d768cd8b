"""Tagged text as sequences, kept with their lines so that new tags can be written in."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import (
    VERBATIM,
    Document,
    Labels,
    Needs,
    Record,
    excerpt,
    format_named,
)
from hankelspan.formats.tables import names
from hankelspan.formats.tables.cells import MISSING, Cell, folded, guarded, text_of, unguarded
from hankelspan.formats.tables.dialects import all_quoted
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.rows import data_rows, split_cell
from hankelspan.formats.tables.table import Table
from hankelspan.sequences.corpus import join_pair

_Part = tuple[Document | None, Table | None, TableLayout | None]


@dataclass(frozen=True)
class Tags(Labels):
    """A model's `known` tags; without those, the usual tags of chunks are known."""

    noun: ClassVar[str] = "tag"
    known: frozenset[str] = frozenset()

    def recognises(self, cell: str) -> bool:
        if self.known:
            return unguarded(cell) in self.known
        return bool(re.fullmatch(r"O|[BIES]-\w+", cell))


class Sentence(NamedTuple):
    """A sequence, the line of its first input, and a function that gives its text with new tags.

    An input without a tag has an empty one. `retagged` must be called for each sentence in turn.
    """

    line: int
    inputs: Sequence[str]
    tags: Sequence[str]
    retagged: Callable[[Sequence[str]], str]

    def record(self) -> Record:
        """Each (input, tag) pair is one symbol."""
        return Record(self.line, list(map(join_pair, self.inputs, self.tags)))


def sentences(parts: Iterable[_Part], needs: Needs) -> Iterator[Sentence]:
    for tabular, run in groupby(parts, lambda part: part[1] is not None):
        if tabular:
            yield from _Tables(needs).sentences(run)
            continue
        for document, _, _ in run:
            assert document
            read = format_named(document.reading).sentences
            assert read
            yield from read(document, needs)


def checked_tags(inputs: Sequence[str], tags: Sequence[str], required: bool) -> Sequence[str]:
    if len(tags) != len(inputs) and (tags or required):
        raise InputError(f"there are {len(inputs)} inputs and {len(tags)} tags.")
    if set("".join(tags)) & set("\t\r\n"):
        raise InputError("a tag has a tab or a line break in it.")
    return tags or [""] * len(inputs)


def json_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"


def as_given(tags: Sequence[str], given: Any) -> list[str | int]:
    """Tags that came as numbers go back as numbers."""
    numbers = isinstance(given, list | tuple) and given and all(isinstance(t, int) for t in given)
    return [int(t) if numbers and re.fullmatch("0|-?[1-9][0-9]{0,17}", t) else t for t in tags]


@dataclass
class _Slot:
    """A piece of the output. A row's is None until `write` has been given its tag or tags."""

    text: str | None
    write: Callable[[Any], str] = str


@dataclass
class _Words:
    line: int
    inputs: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    slots: list[_Slot] = field(default_factory=list)


class _Tables:
    """A new id begins a sequence. So do a blank row and a new file, unless ids alone decide."""

    def __init__(self, needs: Needs) -> None:
        self._needs, self._required = needs, needs.use == "required"
        self._output, self._lines = deque[_Slot](), dict[int, str]()
        self._open: dict[tuple[str, ...], _Words] = {}
        self._id, self._ended = tuple[str, ...](), set[tuple[str, ...]]()
        self._last: tuple[str, ...] | None = None  # the id of the row that was written last
        self._sentences = self._words = 0

    def sentences(self, parts: Iterable[_Part]) -> Iterator[Sentence]:
        for document, table, layout in parts:
            assert table and layout
            yield from self._of_table(document, table, layout)
        yield from self._finished()
        assert table and layout
        learning = self._needs.own is None and not layout.reading.verbatim
        if learning and self._words == self._sentences > 3:
            cause = (
                f"Check {option('id_column')}."
                if layout.roles.id
                else "Were its line ends doubled?"
            )
            raise table.error(f"each row would be a sequence of its own. {cause} {VERBATIM}")

    def _of_table(
        self, document: Document | None, table: Table, layout: TableLayout
    ) -> Iterator[Sentence]:
        """Delimited text keeps each id's rows together. Other containers are grouped by id."""
        ids, closed = layout.roles.id, bool(self._open)
        grouped = bool(ids) and not table.dialect and not layout.reading.verbatim
        named = any(names.SENTENCE.fullmatch(folded(table.name(place))) for place in ids)
        by_ids = grouped or named or "id" in layout.roles.given
        self._keep_lines(document, table, between=closed and not by_ids)
        for number, cells in data_rows(table, layout):
            if cells and layout.row == "sequence":
                yield self._whole(table, layout, number, cells)
            elif not cells or (symbol := self._input(table, layout, cells)) == "-DOCSTART-":
                closed = True
            else:
                begins = self._begins(table, layout, number, cells, grouped)
                if (begins and not grouped) or (closed and not by_ids):
                    yield from self._finished()
                self._add(table, layout, number, cells, symbol)
                closed = False
        self._pass_lines(table, layout, None)

    def _input(self, table: Table, layout: TableLayout, cells: list[Cell]) -> str:
        """Between spaces, a NUL stands for a space that is an input."""
        parts = [cells[place] for place in layout.roles.symbols]
        symbol = "+".join(
            text_of(cell) or (cell if isinstance(cell, str) else "") for cell in parts
        )
        return _read(table, " " if symbol == "\0" else symbol)

    def _begins(
        self, table: Table, layout: TableLayout, number: int, cells: list[Cell], grouped: bool
    ) -> bool:
        """An empty or missing id repeats the one above it, as merged cells are saved."""
        before = self._id or ("",) * len(layout.roles.id)
        given = (text_of(cells[place]) for place in layout.roles.id)
        now = tuple(
            old if not new or new in MISSING else new.removesuffix(".0")
            for new, old in zip(given, before, strict=False)
        )
        if now != before and not (grouped or layout.reading.verbatim):
            if now in self._ended:
                raise table.error(
                    f"the id {excerpt(now[0])} comes again. If its rows belong together, sort "
                    f"them by id; if they begin a new sequence, give {option('verbatim', True)}.",
                    number,
                )
            self._ended.add(now)
        self._id = now
        return now != before

    def _add(
        self, table: Table, layout: TableLayout, number: int, cells: list[Cell], symbol: str
    ) -> None:
        tag = _read(table, "+".join(text_of(cells[place]) for place in layout.roles.label))
        if not symbol or (self._required and not tag):
            advice = (
                f"If it is a title, remove it; otherwise mend the row, or check {option('format')}."
            )
            raise table.error(f"the row has no {'tag' if symbol else 'input'}. {advice}", number)
        if "\t" in tag or "\n" in tag:
            raise table.error("a tag has a tab or a line break in it.", number)
        missing = tag in MISSING - {"NA", "None", "NULL", "null"}
        if missing and self._required and not layout.reading.verbatim:
            advice = f"Fill it, or drop the row. {VERBATIM}"
            raise table.error(f"the tag {tag!r} marks a missing value. {advice}", number)
        if (words := self._open.get(self._id)) is None:
            words = self._open[self._id] = _Words(number)
        words.inputs.append(symbol)
        words.tags.append(tag)
        if not self._required:
            words.slots.append(self._slot(table, layout, number, cells))

    def _finished(self) -> Iterator[Sentence]:
        finished, self._open = self._open, {}
        for words in finished.values():
            self._sentences, self._words = self._sentences + 1, self._words + len(words.inputs)
            yield Sentence(words.line, words.inputs, words.tags, partial(self._filled, words.slots))

    def _whole(self, table: Table, layout: TableLayout, number: int, cells: list[Cell]) -> Sentence:
        """A row that holds a whole sequence, and its tags."""
        (place,), label = layout.roles.symbols[:1], layout.roles.label[:1]
        inputs = split_cell(table, layout, number, cells[place], place)
        tagged = label and cells[label[0]]
        tags = split_cell(table, layout, number, cells[label[0]], label[0]) if tagged else []
        try:
            tags = checked_tags(inputs, tags, self._required)
        except InputError as error:
            raise table.error(message_of(error), number) from None
        slots = [] if self._required else [self._slot(table, layout, number, cells)]
        return Sentence(number, inputs, tags, lambda new: self._filled(slots, [list(new)]))

    def _filled(self, slots: list[_Slot], tags: Sequence[Any]) -> str:
        """All the output that waits for no tag now."""
        for slot, tag in zip(slots, tags, strict=True):
            slot.text = slot.write(tag)
        done = []
        while self._output and self._output[0].text is not None:
            done.append(self._output.popleft().text or "")
        return "".join(done)

    def _keep_lines(self, document: Document | None, table: Table, between: bool) -> None:
        def kept(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
            for number, line in lines:
                self._lines[number] = line
                yield number, line

        if not self._required:
            self._output += [_Slot("\n")] * (between and table.format == "csv")
            if document and table.origin.endswith("line"):
                document.lines = kept(document.lines)

    def _pass_lines(self, table: Table, layout: TableLayout, before: int | None) -> None:
        """Lines that hold no row go out as they came. A header gets the column that is added, and
        one in another order is written as the first, as its rows will be."""
        header, dialect = table.header[: table.width - table.added], table.dialect
        added = [] if layout.roles.label else [layout.remembered.column or "tag"]
        for number in [n for n in self._lines if before is None or n < before]:
            text = self._lines.pop(number) + "\n"
            if dialect and header:
                cells = [cell for _, own in dialect.sample([(0, text[:-1])]) for cell in own]
                again = sorted(map(folded, cells)) == sorted(map(folded, header))
                if again and (added or cells != header):
                    text = dialect.joined(header + added, all_quoted(text, dialect.separator))
            self._output.append(_Slot(text))

    def _slot(self, table: Table, layout: TableLayout, number: int, cells: list[Cell]) -> _Slot:
        self._pass_lines(table, layout, number)
        line = self._lines.pop(number, None)
        for more in range(sum(cell.count("\n") for cell in cells if table.dialect)):
            self._lines.pop(number + 1 + more, None)
        if line is None and self._last not in (None, self._id):
            self._output.append(_Slot("\n"))
        self._last = self._id
        self._output.append(slot := _Slot(None, partial(_written, table, layout, cells, line)))
        return slot


def _read(table: Table, cell: str) -> str:
    return unguarded(cell) if table.dialect and table.dialect.separator not in "\t " else cell


def _written(
    table: Table, layout: TableLayout, cells: list[Cell], line: str | None, tag: Any
) -> str:
    """A row with its new tag or tags. A container that has no lines gives inputs, tabs and tags."""
    symbol, dialect, several = layout.roles.symbols[0], table.dialect, isinstance(tag, list)
    label = layout.roles.label[0] if layout.roles.label else None
    if line is None and several:
        pairs = zip(split_cell(table, layout, 0, cells[symbol], symbol), tag, strict=True)
        return "".join(f"{one}\t{other}\n" for one, other in pairs) + "\n"
    if line is None:
        return f"{cells[symbol]}\t{tag}\n"
    if dialect is None:
        value = json.loads(line)
        key = (layout.remembered.column or "tags") if label is None else table.header[label]
        old = value.get(key)
        value[key] = as_given(tag, old) if several else as_given([tag], [old])[0]
        return json_line(value)
    if several:
        tag = json_line(tag)[:-1] if layout.split == "lists" else " ".join(tag)
    own = [" " if cell == "\0" else str(cell) for cell in cells[: table.width - table.added]]
    if dialect.separator not in "\t ":
        own[symbol], tag = guarded(unguarded(own[symbol])), guarded(tag)
    own[slice(len(own), None) if label is None else slice(label, label + 1)] = [tag]
    return dialect.joined(own, dialect.quoted and all_quoted(line, dialect.separator))
