"""Read tagged text as sentences, keeping its lines so that it can be written with new tags."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import Document, Labels, Line, Needs, Record, excerpt, format_of
from hankelspan.formats.tables import names
from hankelspan.formats.tables.cells import Cell, escape_formula, fold, text_of, unescape_formula
from hankelspan.formats.tables.dialects import all_quoted
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.policy import MISSING, marks_missing
from hankelspan.formats.tables.rows import data_rows, join_cells, split_cell
from hankelspan.formats.tables.table import Table
from hankelspan.sequences.corpus import join_pair

_Part = tuple[Document | None, Table | None, TableLayout | None]
_BROKEN_TAG = "a tag has a tab or a line break in it."


@dataclass(frozen=True)
class TagLabels(Labels):
    """Recognises a model's `known` tags or, without those, the usual tags of chunks."""

    noun: ClassVar[str] = "tag"
    known: frozenset[str] = frozenset()

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is a `known` tag or, if none is known, a BIO or BIOES tag."""
        if self.known:
            return unescape_formula(cell) in self.known
        return bool(re.fullmatch(r"O|[BIES]-\w+", cell))


class Sentence(NamedTuple):
    """A tagged sequence, the line of its first input, and a function for its text with new tags.

    An input without a tag has an empty one. `retagged` must be called for each sentence in turn.
    """

    line: int
    inputs: Sequence[str]
    tags: Sequence[str]
    retagged: Callable[[Sequence[str]], str]

    def record(self) -> Record:
        """Return the sentence as a record in which each (input, tag) pair is one symbol."""
        return Record(self.line, list(map(join_pair, self.inputs, self.tags)))


def sentences(parts: Iterable[_Part], needs: Needs) -> Iterator[Sentence]:
    """Yield the sentences of tagged files, each given as (document, table, layout).

    Consecutive tables are read as one. `needs` says whether tags are required.
    """
    for tabular, run in groupby(parts, lambda part: part[1] is not None):
        if tabular:
            yield from _TaggedTables(needs).sentences(run)
            continue
        for document, _, _ in run:
            read = document and format_of(document.reading).sentences
            assert document and read
            yield from read(document, needs)


def check_tags(inputs: Sequence[str], tags: Sequence[str], required: bool) -> Sequence[str]:
    """Return `tags`, refusing a tab or a line break in one, or a count unlike that of `inputs`.

    If there are no tags and none is `required`, return an empty one for each input.
    """
    if len(tags) != len(inputs) and (tags or required):
        raise InputError(f"there are {len(inputs)} inputs and {len(tags)} tags.")
    if set("".join(tags)) & set("\t\r\n"):
        raise InputError(_BROKEN_TAG)
    return tags or [""] * len(inputs)


def json_line(value: Any) -> str:
    """Return a value as JSON and a newline, escaping only what UTF-8 cannot encode."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"


def as_given(tags: Sequence[str], given: Any) -> list[str | int]:
    """Return predicted `tags` for JSON, as integers if the input's own tags, `given`, were."""
    numbers = isinstance(given, list | tuple) and given and all(isinstance(t, int) for t in given)
    return [int(t) if numbers and re.fullmatch("0|-?[1-9][0-9]{0,17}", t) else t for t in tags]


@dataclass
class _Slot:
    """A piece of the output. A row's `text` is None until `write` is given its tag or tags."""

    text: str | None
    write: Callable[[Any], str] = str


@dataclass
class _OpenSentence:
    """The rows of a sentence so far, and their slots in the output."""

    line: int
    inputs: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    slots: list[_Slot] = field(default_factory=list)


class _TaggedTables:
    """Groups rows into sentences, and queues their lines for output unless tags are required.

    A new id begins a sentence. So do a blank row and a new file, unless ids alone decide.
    """

    def __init__(self, needs: Needs) -> None:
        """Set up a reader that groups the rows of tables into tagged sentences.

        Input lines are kept, to be output with predicted tags, unless `needs` says tags are
        required.
        """
        self._needs, self._required = needs, needs.use == "required"
        self._output = deque[_Slot]()
        self._lines: dict[int, str] = {}  # read, but not yet queued
        self._open: dict[tuple[str, ...], _OpenSentence] = {}
        self._seen: set[tuple[str, ...]] = set()
        self._id: tuple[str, ...] = ()
        self._queued_id: tuple[str, ...] | None = None
        self._sentences = self._words = 0

    def sentences(self, parts: Iterable[_Part]) -> Iterator[Sentence]:
        """Yield the sentences of tables, each given as (document, table, layout).

        At the end, four or more sentences that all have one word are refused, unless they are read
        for an existing model or with the reading option `verbatim`.
        """
        for document, table, layout in parts:
            assert table and layout
            self._table, self._layout, self._verbatim = table, layout, layout.reading.verbatim
            if document and table.origin.endswith("line") and not self._required:
                document.lines = map(self._keep, document.lines)
            yield from self._read_table()
        yield from self._finish()
        if self._words == self._sentences > 3 and not (self._needs.own or self._verbatim):
            ids = self._layout.roles.id
            cause = f"Check {option('id_column')}." if ids else "Were its line ends doubled?"
            raise self._table.doubt(f"each row would be a sequence of its own. {cause}")

    def _keep(self, line: Line) -> Line:
        """Save an input line (number, text), to be copied to the tagged output; return it."""
        self._lines[line[0]] = line[1]
        return line

    def _read_table(self) -> Iterator[Sentence]:
        """Read the current table's rows, and yield the sentences that they complete.

        The last sentence stays open, since the next file may continue it. In a typed table with
        ids, rows may be in any order, so all its sentences stay open. A `-DOCSTART-` row counts as
        a blank one.
        """
        table, layout, roles = self._table, self._layout, self._layout.roles
        grouped = bool(roles.id) and not table.dialect and not self._verbatim
        named = any(names.SENTENCE.fullmatch(table.key(column)) for column in roles.id)
        by_ids, closed = grouped or named or "id" in roles.given, bool(self._open)
        if closed and table.format == "csv" and not (by_ids or self._required):
            self._output.append(_Slot("\n"))
        for number, cells in data_rows(table, layout):
            if cells and layout.row == "sequence":
                yield self._row_sentence(number, cells)
            elif not cells or (symbol := self._input(cells)) == "-DOCSTART-":
                closed = True
            else:
                changed = self._take_id(number, cells, grouped)
                if (changed and not grouped) or (closed and not by_ids):
                    yield from self._finish()
                self._add_word(number, cells, symbol)
                closed = False
        self._queue_lines(None)

    def _input(self, cells: list[Cell]) -> str:
        """Return a row's input: the cells of its input columns, joined by `+`.

        A NUL, which marks an input that is a space in a space-separated file, becomes that space.
        """
        parts = (cells[column] for column in self._layout.roles.symbols)
        symbol = "+".join(text_of(c) or (c if isinstance(c, str) else "") for c in parts)
        return _unescape(self._table, " " if symbol == "\0" else symbol)

    def _take_id(self, number: int, cells: list[Cell], grouped: bool) -> bool:
        """Make the sentence id in row `number` the current one, and return whether it changed.

        A missing id, as merged cells leave, repeats the one above. An id that comes again after
        another is refused, unless `grouped` says that rows may be in any order, or the reading
        option `verbatim` is set.
        """
        columns = self._layout.roles.id
        before = self._id or ("",) * len(columns)
        self._id = tuple(
            old if not new or new in MISSING["id"] else new.removesuffix(".0")
            for new, old in zip((text_of(cells[c]) for c in columns), before, strict=False)
        )
        if self._id != before and not (grouped or self._verbatim):
            if self._id in self._seen:
                problem = f"the id {excerpt(self._id[0])} comes again. Should the rows be sorted?"
                raise self._table.doubt(problem, number)
            self._seen.add(self._id)
        return self._id != before

    def _add_word(self, number: int, cells: list[Cell], symbol: str) -> None:
        """Check the input `symbol` and the tag of row `number`, and add them to its open sentence.

        Unless tags are required, the row is also queued for output.
        """
        table = self._table
        tag = _unescape(table, join_cells(cells, self._layout.roles.label))
        if not symbol or (self._required and not tag):
            advice = f"If it is a title, remove it; otherwise fix it, or check {option('format')}."
            raise table.error(f"the row has no {'tag' if symbol else 'input'}. {advice}", number)
        if "\t" in tag or "\n" in tag:
            raise table.error(_BROKEN_TAG, number)
        if tag in MISSING["tag"] and self._required and not self._verbatim:
            raise table.error(marks_missing("tag", tag), number)
        if (words := self._open.get(self._id)) is None:
            words = self._open[self._id] = _OpenSentence(number)
        words.inputs.append(symbol)
        words.tags.append(tag)
        if not self._required:
            words.slots.append(self._queue_row(number, cells))

    def _finish(self) -> Iterator[Sentence]:
        """Yield the sentences that were still collecting rows, and forget them."""
        finished, self._open = self._open, {}
        for words in finished.values():
            self._sentences += 1
            self._words += len(words.inputs)
            yield Sentence(words.line, words.inputs, words.tags, partial(self._fill, words.slots))

    def _row_sentence(self, number: int, cells: list[Cell]) -> Sentence:
        """Return the sentence in row `number`, which holds all its inputs and perhaps its tags.

        Unless tags are required, the row is also queued for output.
        """
        split = partial(split_cell, self._table, self._layout, number, cells)
        inputs, label = split(self._layout.roles.symbols[0]), self._layout.roles.label
        tags = split(label[0]) if label and cells[label[0]] else []
        try:
            tags = check_tags(inputs, tags, self._required)
        except InputError as error:
            raise self._table.error(message_of(error), number) from None
        slots = [] if self._required else [self._queue_row(number, cells)]
        return Sentence(number, inputs, tags, lambda new: self._fill(slots, [list(new)]))

    def _fill(self, slots: list[_Slot], tags: Sequence[Any]) -> str:
        """Write predicted `tags` into the rows' output placeholders; return the text now ready.

        The output queue is emptied up to the first row that still lacks a tag, and that text is
        returned.
        """
        for slot, tag in zip(slots, tags, strict=True):
            slot.text = slot.write(tag)
        done = []
        while self._output and self._output[0].text is not None:
            done.append(self._output.popleft().text or "")
        return "".join(done)

    def _queue_lines(self, before: int | None) -> None:
        """Queue for output the lines above line `before` (all, with None) that are not data rows.

        They stay unchanged, except that a header gains any added column of tags, and takes the
        first header's order, as its rows will.
        """
        table, layout, dialect = self._table, self._layout, self._table.dialect
        header = table.header[: table.width - table.added]
        added = [] if layout.roles.label else [layout.remembered.column or "tag"]
        for number in [n for n in self._lines if before is None or n < before]:
            text = self._lines.pop(number) + "\n"
            if dialect and header:
                cells = [cell for _, row in dialect.sample([(0, text[:-1])]) for cell in row]
                again = sorted(map(fold, cells)) == sorted(map(fold, header))
                if again and (added or cells != header):
                    text = dialect.join(header + added, all_quoted(text, dialect.separator))
            self._output.append(_Slot(text))

    def _queue_row(self, number: int, cells: list[Cell]) -> _Slot:
        """Queue for output the lines above row `number`, then a placeholder for the row itself.

        Returns the placeholder, which gets its text once the row's tag has been predicted.
        """
        self._queue_lines(number)
        line = self._lines.pop(number, None)
        for more in range(sum(cell.count("\n") for cell in cells if self._table.dialect)):
            self._lines.pop(number + 1 + more, None)
        if line is None and self._queued_id not in (None, self._id):
            self._output.append(_Slot("\n"))
        self._queued_id = self._id
        self._output.append(_Slot(None, partial(_retag, self._table, self._layout, cells, line)))
        return self._output[-1]


def _unescape(table: Table, cell: str) -> str:
    """Return a cell without the apostrophe that escapes a formula, if the table is a CSV file."""
    csv = table.dialect and table.dialect.separator not in "\t "
    return unescape_formula(cell) if csv else cell


def _retag(table: Table, layout: TableLayout, cells: list[Cell], line: str | None, tag: Any) -> str:
    """Return the output text of a row's `cells` with its new `tag`, or list of tags.

    `line` is the row as it was read, whose style is kept. If it is None, as for Parquet, write a
    line `input<TAB>tag` for each input.
    """
    symbol, dialect, several = layout.roles.symbols[0], table.dialect, isinstance(tag, list)
    label = layout.roles.label[0] if layout.roles.label else None
    if line is None and several:
        pairs = zip(split_cell(table, layout, 0, cells, symbol), tag, strict=True)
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
    row = [" " if cell == "\0" else str(cell) for cell in cells[: table.width - table.added]]
    if dialect.separator not in "\t ":
        row[symbol], tag = escape_formula(unescape_formula(row[symbol])), escape_formula(tag)
    row[slice(len(row), None) if label is None else slice(label, label + 1)] = [tag]
    return dialect.join(row, dialect.quoted and all_quoted(line, dialect.separator))
