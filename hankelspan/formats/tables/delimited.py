"""Read and write tables in delimited text, such as CSV and TSV."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, filterfalse

from hankelspan.formats.records import VERBATIM, Document, FileFormat, Line, Needs, Sample, excerpt
from hankelspan.formats.tables import headers
from hankelspan.formats.tables.cells import are_lists, escape_formula, fold, shape
from hankelspan.formats.tables.dialects import Dialect, QuoteError
from hankelspan.formats.tables.headers import NUMBERS, DialectTrial, filled_width, named_columns
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.policy import NAMED_TITLE_ROWS, TOTALS
from hankelspan.formats.tables.table import ACTIVITY, CASE, Row, Table
from hankelspan.options.reading import LOGS

_Tidy = Callable[[Iterable[Line]], Iterable[Line]]
_NO_ROW = re.compile(r'"?-DOCSTART-|# [\w. ]+ = [^\t]*$')  # in tagged text: a start, or a comment
_STRAY_QUOTE = 'Is a quote left open? Close or remove it; inside quotes, write a quote as "".'
_TOO_WIDE = {"\t": "Remove a tab.", " ": "Separate the cells by tabs."}


def text_table(document: Document, ahead: Document, needs: Needs, sure: bool) -> Table | None:
    """Detect a text file's separator and header, and return its `Table`, or None if not a table.

    Detection reads the first lines of `ahead`, which is `document`, extended with later files if it
    is short. `sure` means that the file's name or an option says that it is a table.
    """
    reading, tidy = document.reading, _tidier(ahead, needs)
    if not (trials := headers.try_separators(opening := list(tidy(ahead.opening)))):
        return None
    asked, kept = (
        [*filterfalse(NUMBERS.fullmatch, named_columns(r))] for r in (reading, needs.own)
    )
    trial = headers.find_named_header(ahead, trials, asked or kept)
    if trial is None and kept and not asked:
        trial = headers.find_named_header(ahead, trials, [])
    expected = sure or asked or needs.labels
    if trial and not expected and (trial.share < 0.9 or trial.dialect.separator == " "):
        return None
    if trial is None and (trial := headers.choose_separator(ahead, trials, needs, sure)):
        trial = headers.find_unnamed_header(ahead, trial, needs)
    if reading.tagged:
        return _TextFile(document, trial or trials[0], tidy, []).table()
    column = headers.one_column(opening, trials)
    if trial and trial.headed and trial.width == 1:
        trial = column._replace(start=min(trial.start, len(column.rows) - 1), headed=True)
    if trial is None and not _is_column(column, ahead, needs, sure):
        return None
    return _TextFile(document, trial or column, tidy, []).table()


def _is_column(trial: DialectTrial, document: Document, needs: Needs, sure: bool) -> bool:
    """Return whether a file is a table of one column, rather than plain sequences.

    `trial` is its first lines, parsed as one column. `sure` says that the file's name or a flag
    calls it a table.
    """
    reading, cells = document.reading, [cells[0] for _, cells in trial.rows]
    if named_columns(reading) or reading.format == "csv" or needs.format in LOGS:
        return True
    quoted = trial.dialect.quoted and any(line[0] == '"' for line in document.first_lines())
    listed = not reading.format and are_lists(cells) and not needs.knows(cells[0])
    return listed or (sure and (trial.headed or quoted))


def later_table(document: Document, needs: Needs, first: TableLayout) -> Table | None:
    """Open a later file as a continuation of the table whose layout is `first`.

    Return None unless it repeats that table's header, or has its separator and no other header. A
    table of one column is continued by any lines. It is always None if the file looks like another
    format, or if `first` is not of delimited text.
    """
    if not (dialect := first.dialect) or document.signatures():
        return None
    width, tidy = first.width - first.added, _tidier(document, needs)
    header, trials = first.header[:width], headers.try_separators(list(tidy(document.opening)))
    for trial in sorted(trials, key=lambda trial: trial.dialect.separator != dialect.separator):
        if (start := _find_header_again(trial, header)) is not None:
            alike = trial.dialect.separator == dialect.separator and dialect.quoted
            trial = DialectTrial(
                dialect if alike else trial.dialect, trial.rows, start, headed=True
            )
            return _TextFile(document, trial, tidy, []).table()
    trial = DialectTrial(dialect, dialect.sample(tidy(document.opening)))
    separated = any(cells[1:] or _is_total(cells[0]) for _, cells in trial.rows)
    renamed = header and headers.find_named_header(document, trials, [])
    if trial.rows and width > 1 and (not separated or renamed):
        return None
    return _TextFile(document, trial, tidy, header, width).table()


def _find_header_again(trial: DialectTrial, header: list[str]) -> int | None:
    """Return the index of the row in `trial` that has most of `header`'s names, or None.

    Only narrower rows, such as a title, may precede it.
    """
    known = set(map(fold, header)) - {""}
    for index, (_, cells) in enumerate(trial.rows[:NAMED_TITLE_ROWS]):
        if 2 * len(known.intersection(map(fold, cells))) > len(known):
            return index
        if filled_width(cells) >= len(known):
            break
    return None


def _is_total(cell: str) -> bool:
    """Return whether a cell is a word such as "Total:"."""
    return fold(cell).removesuffix(":") in TOTALS


def _tidier(document: Document, needs: Needs) -> _Tidy:
    """Return a function that cleans a file's (line number, text) pairs before they are split.

    It rewrites a pronouncing dictionary's entries as rows, or drops the comments and document
    markers of tagged text. Other lines pass unchanged.
    """

    def drop_markers(lines: Iterable[Line]) -> Iterable[Line]:
        """Drop comments, and turn each -DOCSTART- line into a blank one."""
        marked = ((number, line, _NO_ROW.match(line)) for number, line in lines)
        return ((n, "" if mark else line) for n, line, mark in marked if not mark or line[0] != "#")

    labels = None if named_columns(document.reading) else needs.labels
    if labels and (rewrite := labels.rewriter(document.opening, needs.use == "required")):
        return lambda lines: ((number, rewrite(line)) for number, line in lines)
    return drop_markers if document.reading.tagged else iter


@dataclass
class _TextFile:
    """Reads one file's rows. Each line gives a row, is a blank or a header, or is refused.

    `header` and `width` are given for a file that continues a table without repeating its header.
    """

    document: Document
    trial: DialectTrial
    tidy: _Tidy
    header: list[str]
    width: int = 0

    def table(self) -> Table:
        """Determine the file's header and number of columns, and return it as a `Table`."""
        trial, name = self.trial, self.document.name
        self._line, top = trial.rows[trial.start] if trial.rows else (1, [])
        self._body = trial.rows[trial.start + trial.headed :]
        self._ragged = headers.is_ragged(self.document.reading)
        least = 2 if self.document.reading.tagged and not trial.headed else 0
        self.width = self.width or max(trial.width, least)
        self.header = top[: trial.width] if trial.headed else self.header
        self._row_names = [""] if trial.headed and self._has_row_names() else []
        header = self.header = self._row_names + self.header
        width = self.width = len(self._row_names) + self.width
        opening: list[Row] = [(n, [*row, *[""] * (width - len(row))]) for n, row in self._body]
        skipped = [f"the title in {name}, line {trial.rows[0][0]}"] if trial.start else []
        origin, line, dialect = f"{name}, line", self._line, trial.dialect
        return Table("csv", origin, header, width, line, opening, self._rows, dialect, skipped)

    def _has_row_names(self) -> bool:
        """Return whether rows begin with a name that has no heading, as R's `write.table` saves."""
        rows = [cells for _, cells in self._body if cells != self.header]
        firsts, lines = [cells[0] for cells in rows], dict(self.document.opening)
        quoted = all(lines.get(number, '"')[:1] == '"' for number, _ in self._body)
        wider = all(len(cells) == self.width + 1 for cells in rows) and any(c[-1] for c in rows)
        counted = firsts == [str(n + 1) for n in range(len(rows))]
        return wider and len(set(firsts)) == len(rows) and (quoted or counted)

    def _rows(self, _: Collection[int]) -> Iterator[Row]:
        """Yield (line number, cells) for each row below the header.

        Cells are in the first header's column order, even if a repeated header reorders them. A
        blank row or a repeated header has no cells. The argument, the columns wanted, is ignored.
        """
        document, dialect, width = self.document, self.trial.dialect, self.width
        start = self._line if self.trial.rows else 0
        lines: Iterable[Line] = dropwhile(lambda pair: pair[0] < start, self.tidy(document))
        if dialect.separator == " " and document.reading.tagged:
            lines = map(self._mark_space, lines)
        rows = dialect.rows(lines, self._refuse_stray_quotes)
        names, order = list(map(fold, self.header)), None
        cases = str, str.lower, str.upper, str.title, str.capitalize
        spellings = {case(name) for name in self.header for case in cases if any(names)}
        try:
            if self.trial.headed:
                next(rows, None)
            for number, cells in rows:
                first = cells[0].strip()
                if not first and not "".join(cells).strip():
                    yield number, []
                elif first in spellings and (again := self._header_order(cells, names)):
                    order = again if again != list(range(width)) else None
                    yield number, []
                else:
                    cells = cells if len(cells) == width else self._fit_width(number, cells)
                    yield number, [cells[column] for column in order] if order else cells  # type: ignore[misc]
        except QuoteError as error:
            line, problem = error.args
            raise document.error(f"a quoted cell {problem}. {_STRAY_QUOTE}", line) from None

    def _mark_space(self, line: Line) -> Line:
        """Mark with a NUL a row whose first cell is a space, so that splitting does not lose it.

        Such a line is indented, and one cell short.
        """
        number, text = line
        short = text[:2] == "  " and len(text.split()) == self.width - 1
        return (number, "\0" + text) if short else line

    def _header_order(self, cells: list[str], names: list[str]) -> list[int] | None:
        """Return where each of the header's `names` is in a row that repeats them, or else None.

        `names` must be normalised by `fold`.
        """
        row = self._row_names + list(map(fold, cells[: filled_width(cells)]))
        if row == names:
            return list(range(len(names)))
        return list(map(row.index, names)) if sorted(row) == sorted(names) else None

    def _fit_width(self, number: int, cells: list[str]) -> list[str]:
        """Return row `number` at the table's width, by padding it or dropping empty last cells.

        A row that is too wide, or seems to be a remark, is refused. So is a short row of a
        space-separated table with more than two columns. If a flag names an open range of columns,
        rows are only padded.
        """
        width, separator, count = self.width, self.trial.dialect.separator, len(cells)
        if self._ragged:
            return cells + [""] * (width - count)
        lone = count == 1 and self._rows_are_full and not _is_total(cells[0])
        if filled_width(cells) > width:
            advice = _TOO_WIDE.get(separator, "Put quotes around a cell that holds a separator.")
        elif lone or (separator == " " and count < width > 2):
            advice = f"If {excerpt(cells[0])} is a title or a remark, remove it."
        else:
            return cells[:width] + [""] * (width - count)
        problem = f"the row has {count} {'cell' if count == 1 else 'cells'}, and the table {width}."
        raise self.document.error(f"{problem} {advice}", number)

    @cached_property
    def _rows_are_full(self) -> bool:
        """Whether there is a header, and nearly all the first rows have a cell for every column."""
        full = sum(len(cells) >= self.width for _, cells in self._body)
        return bool(self.header) and full >= max(0.9 * (len(self._body) - 1), 2)

    def _refuse_stray_quotes(self, number: int, cells: list[str], lines: list[str]) -> None:
        """Raise an error if a quoted multi-line cell seems to have swallowed other rows.

        Two stray quotes make one valid cell of all the rows between them. That is assumed if the
        first of `lines` and a later one each look like a row. `cells` were parsed from `lines`,
        which begin at line `number`. Nothing is refused with `verbatim`.
        """
        quoted = next(column for column, cell in enumerate(cells) if "\n" in cell)
        mark, padded = re.escape(self.trial.dialect.separator), self.trial.dialect.padded
        between = mark if padded else rf"(?<!\d){mark}(?! )|{mark}(?! |\d{{3}}\b[^,])"

        def is_row(line: str) -> bool:
            """Return whether a line looks like a table row.

            It must have several cells, one of which resembles the known values of its column.
            """
            parts = [part.strip(' "') for part in re.split(between, line)]
            known = enumerate(zip(parts, cells, self._familiar, strict=False))
            return len(parts) > 1 and any(
                part == cell or part in seen or ("0" in shape(part) and shape(part) in seen)
                for column, (part, cell, seen) in known
                if part and column != quoted
            )

        if is_row(lines[0]) and any(map(is_row, lines[1:])) and not self.document.reading.verbatim:
            problem = f"runs on to line {number + len(lines) - 1}, over what look like rows."
            raise self.document.error(f"a quoted cell {problem} {_STRAY_QUOTE} {VERBATIM}", number)

    @cached_property
    def _familiar(self) -> list[set[str]]:
        """For each column, the set of its values in the first rows, to recognise similar rows by.

        A set also has the pattern (see `shape`) of each value that contains digits.
        """
        columns = ({row[i] for _, row in self._body if i < len(row)} for i in range(self.width))
        return [cells | {form for form in map(shape, cells) if "0" in form} for cells in columns]


def write_log(sample: Sample) -> Iterator[str]:
    """Yield the text of a CSV event log, with a case for each sequence of `sample`.

    It is CSV even if another log format was asked for. If the reading has a time column, an event's
    time is its step number. An empty sequence gets a row without an event, and a symbol that a
    spreadsheet would run as a formula gets an apostrophe before it.
    """
    reading, commas = sample.reading, Dialect(",", True)
    names = [reading.id_column or CASE, reading.column or ACTIVITY, reading.time_column]
    width = 3 if reading.time_column else 2
    yield commas.join([escape_formula(name) for name in names if name])
    for number, sequence in enumerate(sample.sequences):
        case = sample.names[number] if sample.names else number + 1
        steps = enumerate(sequence or [""], 1)  # an empty case has a row without an event
        yield "".join(commas.join((case, escape_formula(s), step)[:width]) for step, s in steps)


CSV = FileFormat(None, write_log, r"\.[ct]sv$")
COLUMNS = FileFormat(names=CSV.names)
