"""Tables in delimited text, such as CSV and TSV."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import dropwhile

from hankelspan.formats.records import VERBATIM, Document, FileFormat, Needs, Sample, excerpt
from hankelspan.formats.tables import dictionaries, headers
from hankelspan.formats.tables.cells import are_lists, folded, guarded, shape
from hankelspan.formats.tables.dialects import Dialect, QuoteError
from hankelspan.formats.tables.headers import NUMBERS, filled_width, flagged
from hankelspan.formats.tables.table import ACTIVITY, CASE, Row, Table
from hankelspan.options.reading import LOGS

TOTALS = "total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "mean", "average"
_NO_ROW = re.compile(r'"?-DOCSTART-|# [\w. ]+ = [^\t]*$')  # in tagged text: a start, or a comment
_STRAY_QUOTE = 'Is a quote left open? Close or remove it; inside quotes, write a quote as "".'


def text_table(document: Document, ahead: Document, needs: Needs, sure: bool) -> Table | None:
    """The document as a table, or None if its lines are no rows. The opening of `ahead`, which
    may go on into later files, decides. `sure` says that its name or a flag calls it a table."""
    reading, tidied = document.reading, _Tidier(ahead, needs)
    if not (samples := headers.samples_of(opening := list(tidied(ahead.opening)))):
        return None
    asked, own = ([n for n in flagged(r) if not NUMBERS.fullmatch(n)] for r in (reading, needs.own))
    tries = [asked] if asked else [own, []] if own else [[]]
    sample = next(filter(None, (headers.named_header(ahead, samples, t) for t in tries)), None)
    expected = sure or asked or needs.labels
    if sample and not expected and (sample.share < 0.9 or sample.dialect.separator == " "):
        return None
    if sample is None and (parted := headers.parted_rows(ahead, samples, needs, sure)):
        sample = headers.with_unknown_header(ahead, parted, needs)
    if reading.tagged:
        return _Text(document, sample or samples[0], tidied).table()
    column = headers.one_column(opening, samples)
    if sample and sample.headed and sample.width == 1:
        sample = column._replace(start=min(sample.start, len(column.rows) - 1), headed=True)
    if sample is None and not _is_column(column, ahead, needs, sure):
        return None
    return _Text(document, sample or column, tidied).table()


def _is_column(sample: headers.TextSample, document: Document, needs: Needs, sure: bool) -> bool:
    """Whether lines are a table of one column, and not plain sequences."""
    reading, cells = document.reading, [cells[0] for _, cells in sample.rows]
    if flagged(reading) or reading.format == "csv" or (needs.own and needs.own.format in LOGS):
        return True
    quoted = sample.dialect.quoted and any(line[0] == '"' for line in document.first_lines())
    listed = not reading.format and are_lists(cells) and not needs.knows(cells[0])
    return listed or (sure and (sample.headed or quoted))


def _is_total(cell: str) -> bool:
    return folded(cell).removesuffix(":") in TOTALS


def continued(
    document: Document, needs: Needs, header: list[str], width: int, dialect: Dialect
) -> Table | None:
    """A later part of a table that had that `header`, `width` and `dialect`. It may have a header
    of its own. None if it has neither that nor the same separator."""
    tidied = _Tidier(document, needs)
    samples = headers.samples_of(opening := list(tidied(document.opening)))
    for sample in sorted(samples, key=lambda sample: sample.dialect.separator != dialect.separator):
        if (start := _header_again(sample, header)) is not None:
            alike = sample.dialect.separator == dialect.separator and dialect.quoted
            own = sample._replace(
                dialect=dialect if alike else sample.dialect, start=start, headed=True
            )
            return _Text(document, own, tidied).table()
    sample = headers.TextSample(dialect, dialect.sample(opening))
    parted = any(cells[1:] or _is_total(cells[0]) for _, cells in sample.rows)
    renamed = header and headers.named_header(document, samples, [])
    if sample.rows and width > 1 and (not parted or renamed):
        return None
    return _Text(document, sample, tidied, header, width).table()


def _header_again(sample: headers.TextSample, header: list[str]) -> int | None:
    """The place of a row with most of the header's names, if only a title stands above it."""
    known = set(map(folded, header)) - {""}
    for index, (_, cells) in enumerate(sample.rows[:100] if known else ()):
        if 2 * len(known.intersection(map(folded, cells))) > len(known):
            return index
        if filled_width(cells) >= len(known):
            break
    return None


class _Tidier:
    """Rewrites the lines that are no rows, or not yet plain ones. Their numbers stay."""

    def __init__(self, document: Document, needs: Needs) -> None:
        self._tagged, self._entries = document.reading.tagged, None
        if needs.labels and needs.labels.dictionary and not flagged(document.reading):
            self._entries = dictionaries.Entries.of([line for _, line in document.opening], needs)

    def __call__(self, lines: Iterable[tuple[int, str]]) -> Iterable[tuple[int, str]]:
        if self._entries:
            return ((number, self._entries.row(line)) for number, line in lines)
        if self._tagged:
            kept = ((n, line, _NO_ROW.match(line)) for n, line in lines)
            return ((n, "" if no else line) for n, line, no in kept if not no or line[0] != "#")
        return lines


class _Text:
    """The rows of one file. Each line gives a row, is a blank or a header, or is refused."""

    def __init__(
        self, document: Document, sample: headers.TextSample, tidied: _Tidier,
        header: list[str] | None = None, width: int = 0,
    ) -> None:  # fmt: skip
        self._document, self._sample, self._tidied = document, sample, tidied
        self._line, top = sample.rows[sample.start] if sample.rows else (1, [])
        self._below = sample.rows[sample.start + sample.headed :]
        self._header = top[: sample.width] if sample.headed else header or []
        self._width = width or max(sample.width, 2 * document.reading.tagged * (not sample.headed))
        self._numbered = sample.headed and self._has_row_names()
        if self._numbered:
            self._header, self._width = ["", *self._header], self._width + 1
        self._ragged = headers.is_ragged(document.reading)

    def table(self) -> Table:
        sample, width, name = self._sample, self._width, self._document.name
        opening: list[Row] = [(n, [*own, *[""] * (width - len(own))]) for n, own in self._below]
        titles = [f"the title in {name}, line {n}" for n, _ in sample.rows[: sample.start]]
        facts = self._header, width, self._line, opening, self._rows, sample.dialect, titles[:1]
        return Table("csv", f"{name}, line", *facts)

    def _has_row_names(self) -> bool:
        """R's `write.table` leaves the rows' names out of the header."""
        rows = [cells for _, cells in self._below if cells != self._header]
        firsts, lines = [cells[0] for cells in rows], dict(self._document.opening)
        quoted = all(lines.get(number, '"')[:1] == '"' for number, _ in self._below)
        wider = all(len(cells) == self._width + 1 for cells in rows) and any(c[-1] for c in rows)
        counted = firsts == [str(n + 1) for n in range(len(rows))]
        return wider and len(set(firsts)) == len(rows) and (quoted or counted)

    def _rows(self, _: Collection[int]) -> Iterator[Row]:
        document, dialect, width = self._document, self._sample.dialect, self._width
        start = self._line if self._sample.headed or self._sample.start or self._below else 0
        lines = dropwhile(lambda pair: pair[0] < start, self._tidied(document))
        spaced = self._spaced(lines) if dialect.separator == " " else lines
        rows = dialect.rows(spaced, self._check_fold)
        names, order = list(map(folded, self._header)), None
        cases = str, str.lower, str.upper, str.title, str.capitalize
        spelled = {case(name) for name in self._header for case in cases if any(names)}
        try:
            if self._sample.headed:
                next(rows, None)
            for number, cells in rows:
                first = cells[0].strip()
                if not first and not "".join(cells).strip():
                    yield number, []
                elif first in spelled and (again := self._repeated(cells, names)) is not None:
                    order = again if again != list(range(width)) else None
                    yield number, []
                else:
                    cells = cells if len(cells) == width else self._fitted(number, cells)
                    yield number, [cells[place] for place in order] if order else cells  # type: ignore[misc]
        except QuoteError as error:
            line, problem = error.args
            raise document.error(line, f"a quoted cell {problem}. {_STRAY_QUOTE}") from None

    def _spaced(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Between spaces, a row that begins with one and is a cell short has a space as its
        input."""
        for number, line in lines:
            short = line[:2] == "  " and len(line.split()) == self._width - 1
            yield number, "\0" + line if short and self._document.reading.tagged else line

    def _repeated(self, cells: list[str], names: list[str]) -> list[int] | None:
        """If the row is the header again, where each of the first one's columns stands in it."""
        own = [""] * self._numbered + list(map(folded, cells[: filled_width(cells)]))
        if own == names:
            return list(range(len(names)))
        return list(map(own.index, names)) if sorted(own) == sorted(names) else None

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        width, separator, filled = self._width, self._sample.dialect.separator, filled_width(cells)
        if self._ragged:
            return cells + [""] * (width - len(cells))
        problem = (
            f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, and the "
            f"{'header' if self._header else 'others'} {width}."
        )
        if filled > width:
            advice = {"\t": "Remove a tab.", " ": "Part the cells by a tab."}.get(
                separator, "Put quotes around a cell that holds a separator."
            )
            raise self._document.error(number, f"{problem} {advice}")
        lone = len(cells) == 1 and self._all_full and not _is_total(cells[0])
        if lone or (separator == " " and len(cells) < width > 2):
            raise self._document.error(
                number, f"{problem} If {excerpt(cells[0])} is a title or a remark, remove it."
            )
        return cells[:width] + [""] * (width - len(cells))

    @cached_property
    def _all_full(self) -> bool:
        full = sum(len(cells) >= self._width for _, cells in self._below)
        return bool(self._header) and full >= max(0.9 * (len(self._below) - 1), 2)

    def _check_fold(self, number: int, cells: list[str], lines: list[str]) -> None:
        """Two stray quotes make one valid cell of the rows between them. So a row of several lines
        is refused if its first line and a later one would each pass for a row."""
        quoted = next(place for place, cell in enumerate(cells) if "\n" in cell)
        separator, padded = re.escape(self._sample.dialect.separator), self._sample.dialect.padded
        between = (
            separator if padded else rf"(?<!\d){separator}(?! )|{separator}(?! |\d{{3}}\b[^,])"
        )

        def is_row(line: str) -> bool:
            own = [cell.strip(' "') for cell in re.split(between, line)]
            known = zip(own, cells, self._familiar, strict=False)
            return len(own) > 1 and any(
                place != quoted
                and cell
                and (cell == same or cell in seen or ("0" in shape(cell) and shape(cell) in seen))
                for place, (cell, same, seen) in enumerate(known)
            )

        if is_row(lines[0]) and any(map(is_row, lines[1:])) and not self._document.reading.verbatim:
            last = number + len(lines) - 1
            problem = f"a quoted cell runs on to line {last}, over what look like rows."
            raise self._document.error(number, f"{problem} {_STRAY_QUOTE} {VERBATIM}")

    @cached_property
    def _familiar(self) -> list[set[str]]:
        """For each column, its cells in the opening, and the shapes of those that have digits."""
        columns = (
            {c[place] for _, c in self._below if place < len(c)} for place in range(self._width)
        )
        return [own | {form for form in map(shape, own) if "0" in form} for own in columns]


def write_log(sample: Sample) -> Iterator[str]:
    """As CSV, which is read wherever another format of logs is. Steps stand in for times."""
    reading, commas = sample.reading, Dialect(",", True)
    names = [reading.id_column or CASE, reading.column or ACTIVITY, reading.time_column]
    width = 3 if reading.time_column else 2
    yield commas.joined([guarded(name) for name in names if name])
    for number, sequence in enumerate(sample.sequences):
        case = sample.names[number] if sample.names else number + 1
        steps = enumerate(sequence or [""], 1)  # an empty case has a row without an event
        yield "".join(commas.joined((case, guarded(s), step)[:width]) for step, s in steps)


CSV = FileFormat(None, write_log, r"\.[ct]sv$")
COLUMNS = FileFormat(None, names=r"\.[ct]sv$")
