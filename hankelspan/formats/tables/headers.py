"""Find the separator of delimited text, and which row is its header, if any."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hankelspan.errors import option
from hankelspan.formats.ids import have_ids
from hankelspan.formats.records import VERBATIM, Document, Line, Needs, excerpt
from hankelspan.formats.tables.cells import are_figures, are_lists, fold, is_figures, shape
from hankelspan.formats.tables.dialects import Dialect, TextRow
from hankelspan.formats.tables.names import count_roles
from hankelspan.formats.tables.policy import NAMED_TITLE_ROWS, SEPARATORS, TITLE_ROWS
from hankelspan.options.reading import Reading

NUMBERS = re.compile(r"(\d{1,6})(-(\d{0,6}))?|\d{1,6}(\+\d{1,6})+")  # of columns, in a flag
_WORD = re.compile(r"(?i)(?!(nan|inf|infinity|n/?a|null|none)$)[^\W\d].{0,40}")


class DialectTrial(NamedTuple):
    """A file's first rows, read in one dialect. Row `start` is the header, or else begins data."""

    dialect: Dialect
    rows: list[TextRow]
    start: int = 0
    headed: bool = False

    @property
    def width(self) -> int:
        """The number of columns: the header's, or else the commonest count above 1 among rows."""
        if self.headed:
            return filled_width(self.rows[self.start][1])
        widths = Counter(filled_width(cells) for _, cells in self.rows)
        return max(widths.keys() - {1}, key=widths.__getitem__, default=1)

    @property
    def share(self) -> float:
        """The share of rows with `width` cells, apart from empty last ones; 0 for one column."""
        width, rows = self.width, self.rows[self.start :]
        fitting = sum(filled_width(cells) <= width <= len(cells) for _, cells in rows)
        return fitting / len(rows) if width > 1 else 0

    def below(self, column: int) -> list[str]:
        """Return a column's filled cells below row `start`, skipping repeats of that row."""
        top, *rows = (cells for _, cells in self.rows[self.start :])
        return [cells[column] for cells in rows if cells != top and any(cells[column:][:1])]


def filled_width(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last that is not blank."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def try_separators(opening: list[Line]) -> list[DialectTrial]:
    """Parse a file's first lines with each candidate separator, and return the rows of each.

    If the file begins with Excel's line `sep=`, only that separator is tried.
    """
    lines = [line for _, line in opening]
    stated = re.fullmatch(r'"?sep=([\t;|,])"?[\t;|,]*', lines[0]) if lines else None
    dialects = (Dialect.of(separator, lines) for separator in (stated[1] if stated else SEPARATORS))
    trials = (DialectTrial(d, d.sample(opening[1:] if stated else opening)) for d in dialects)
    return [trial for trial in trials if trial.rows]


def named_columns(reading: Reading | None) -> list[str]:
    """Return the columns that the reading options name, that of the symbols first."""
    roles = "input_column", "column", "id_column", "label_column", "time_column"
    return [name for role in roles if (name := getattr(reading, role, None))]


def is_ragged(reading: Reading) -> bool:
    """Return whether an option names a column range such as "3-", so rows may have any width."""
    return any(re.fullmatch(r"\d+-", name) for name in named_columns(reading))


def find_named_header(
    document: Document, trials: list[DialectTrial], wanted: list[str]
) -> DialectTrial | None:
    """Find the separator and the header row by looking for known column names.

    `trials` has the first rows as each separator splits them. Returns the trial with the best
    header, with that row marked, or None if none has one. The best header has the most `wanted`
    names or, if that list is empty, usual names for at least two of id, symbols, label and time.
    The rows below only break ties. A row that looks like data above the header raises `InputError`,
    or gives None if the header is in doubt. With `wanted` names and the reading option `verbatim`,
    such a row is ignored.
    """
    reading = document.reading
    firsts = (next(_header_rows(trial, wanted, reading.tagged), None) for trial in trials)
    scored = [((n, t.share >= 0.5, -t.rows[t.start][0]), t) for n, t in filter(None, firsts)]
    if not scored:
        return None
    best = max(scored, key=lambda pair: pair[0])[1]
    if (stray := _data_above(best)) is None or (wanted and reading.verbatim):
        return best
    number, cells = best.rows[best.start]
    if not wanted and (reading.tagged or reading.verbatim or min(map(len, cells)) < 2):
        return None
    problem = f"this row looks like data, and line {number} like the header. Move the header up."
    raise document.error(f"{problem} {VERBATIM}", stray)


def _header_rows(
    trial: DialectTrial, wanted: list[str], tagged: bool
) -> Iterator[tuple[int, DialectTrial]]:
    """Yield (score, `trial` with that row as header) for each possible header, likeliest first.

    The score counts the `wanted` names in the row. If that list is empty, it is one less than the
    number of column roles (such as id or label) that the row has a usual name for. `tagged` selects
    the usual names of tagged text. Spaces separate any text, so a space-separated header must be
    the first row.
    """
    spaces, lone = trial.dialect.separator == " ", []
    parts = {fold(part) for name in wanted for part in (name, *name.split("+"), f"case:{name}")}
    limit = 1 if spaces else NAMED_TITLE_ROWS if wanted else TITLE_ROWS
    for index, (_, cells) in enumerate(trial.rows[:limit]):
        names, headed = list(map(fold, cells)), trial._replace(start=index, headed=True)
        count = len(parts.intersection(names)) if wanted else count_roles(names, tagged) - 1
        if count < 1 or (spaces and headed.share < 0.9):
            continue
        last = headed.width - 1  # in a row such as "x,y", that cell is a label if it recurs
        if wanted and headed.width == 1 < trial.width and trial.share > 0.5:
            lone.append((count, headed))  # perhaps a title
        elif wanted or max(map(len, names)) > 1 or cells[last] not in headed.below(last):
            yield count, headed
    yield from lone


def _data_above(trial: DialectTrial) -> int | None:
    """Return the line number of a row above the header that looks like data, or None.

    Such a row has the table's width, and each cell has the `shape` of one in its column.
    """
    shapes = [set(map(shape, trial.below(column))) for column in range(trial.width)]
    for number, cells in trial.rows[: trial.start]:
        pairs = zip(cells, shapes, strict=False)
        if filled_width(cells) == trial.width > 1 and all(shape(c) in seen for c, seen in pairs):
            return number
    return None


def choose_separator(
    document: Document, trials: list[DialectTrial], needs: Needs, sure: bool
) -> DialectTrial | None:
    """Choose the separator of a file with no known column names, and return its trial.

    `trials` has the first rows as each separator splits them. None means that the file is no table.
    `sure` says that the file's name or a flag calls it a table. If an option names an open range of
    columns, such as "3-", the file is always a table: the first trial that splits most rows is
    taken, or else the first of all.
    """
    if not is_ragged(document.reading):
        scored = [(_weigh(trial, needs), trial) for trial in trials if trial.share]
        suited = [pair for pair in scored if _is_table(*pair, document, needs, sure)]
        return max(suited, key=lambda pair: pair[0])[1] if suited else None
    for trial in trials:
        split, rows = sum(len(cells) > 1 for _, cells in trial.rows), len(trial.rows)
        if split >= (0.5 if rows < 20 else 0.7) * rows:
            return trial
    return trials[0]


class _HeaderEvidence(NamedTuple):
    """What speaks for a separator, the strongest first, so that tuples compare as trials should."""

    tabs: bool  # it is a tab
    known: bool  # some column has labels that the job recognises
    fits: bool  # the first or the last column could hold labels
    share: float  # of rows that have the usual width


def _weigh(trial: DialectTrial, needs: Needs) -> _HeaderEvidence:
    """Return the signs that a trial's separator is the right one, as a tuple to rank trials by.

    They are: it is a tab; one of the first 20 columns has recognised labels; the first or last of
    those could hold labels; and the share of rows that have the usual width.
    """
    indices, labels = range(min(trial.width, 20)), needs.labels
    columns = [[cells[i] for _, cells in trial.rows if i < len(cells)] for i in indices]
    known = bool(labels and any(map(labels.recognises_most, columns)))
    fits = bool(labels and any(map(labels.fits, (columns[0], columns[-1]))))
    return _HeaderEvidence(trial.dialect.separator == "\t", known, fits, trial.share)


def _is_table(
    evidence: _HeaderEvidence, trial: DialectTrial, file: Document, needs: Needs, sure: bool
) -> bool:
    """Return whether to read a file as a table, split at a trial's separator.

    `evidence` is what `_weigh` found for it, and `sure` says that the file's name or a flag calls
    it a table. Most rows must have one width, and there must be a further sign, such as a named
    column, tabs or recognised labels. If the job requires labels, almost any separator will do.
    """
    reading, separator, lines = file.reading, trial.dialect.separator, file.first_lines()
    pairs, required = trial.width == 2, needs.use == "required"
    if evidence.share < (0.5 if evidence.tabs or len(trial.rows) < 20 else 0.8):
        return False
    if named_columns(reading):
        return (
            separator != " "
            or reading.tagged
            or all(map(NUMBERS.fullmatch, named_columns(reading)))
        )
    if reading.tagged:
        wide = not pairs and len(trial.rows) >= (2 if evidence.known or required else 10)
        return evidence.tabs or wide or (pairs and (evidence.known or required))
    if separator == " " and (reading.format == "tokens" or not pairs):
        return False
    if evidence.known and pairs and separator not in needs.alphabet:
        return True
    if separator in ", " and needs.labels and not needs.dictionary and have_ids(lines):
        return False
    if required or (sure and separator != " " and not needs.knows(lines[0])):
        return True
    if needs.use == "optional":
        return evidence.tabs and evidence.fits and pairs
    return bool(needs.labels) and evidence.tabs and not needs.knows(lines[0])


def one_column(opening: list[Line], trials: list[DialectTrial]) -> DialectTrial:
    """Parse a file's first lines, the `opening`, as a table of one column; return that trial.

    The first line is a header if it is a conventional column name. CSV quotes are removed if
    splitting at commas, as recorded in `trials`, also gives just one column.
    """
    trial = DialectTrial(Dialect(""), Dialect("").sample(opening))
    listed = are_lists([cells[0] for _, cells in trial.rows[1:] or trial.rows])
    for commas in (other for other in trials if other.dialect.separator == "," and not listed):
        trial = commas if len(commas.rows) == len(trial.rows) and commas.width == 1 else trial
    top = fold(trial.rows[0][1][0])
    named = len(top) > 1 and count_roles([top], False) > 0
    return trial._replace(headed=named and len(trial.rows) > 1)


def find_unnamed_header(document: Document, trial: DialectTrial, needs: Needs) -> DialectTrial:
    """Detect a header whose names are unknown, and return `trial` with `start` and `headed` set.

    The first row after any title is the header if it is unlike the others; a doubtful one raises an
    `InputError`. Without a header, a title is skipped only if the job requires labels.
    """
    start = next((i for i, (_, c) in enumerate(trial.rows) if filled_width(c) > 1 or not c[0]), 0)
    if start > TITLE_ROWS:
        return trial
    if _is_header(document, below := trial._replace(start=start), needs):
        return below._replace(headed=True)
    text = " ".join(cells[0] for _, cells in trial.rows[:start])
    symbols = set("".join(cells[0] for _, cells in trial.rows[start:]))
    titled = (" " in text or text.startswith("#")) and not set(text) <= symbols
    return below if titled and needs.use == "required" else trial


def _is_header(document: Document, trial: DialectTrial, needs: Needs) -> bool:
    """Return whether the row `trial.start` is so unlike those below as to be a header.

    A doubtful row raises an `InputError`, or gives False with the reading option `verbatim`. If
    `needs` says that the labels are sequences, a word above a column of phones is doubtful too.
    """
    (number, top), tagged = trial.rows[trial.start], document.reading.tagged
    pairs = [(cell, trial.below(i)) for i, cell in enumerate(top[: trial.width]) if cell]
    if len(pairs) < 2 or any(not _WORD.fullmatch(cell) or cell in rest for cell, rest in pairs):
        return False
    cells, columns = zip(*pairs, strict=True)
    numeric = [(are_figures(r) or are_figures(r[1:])) and not is_figures(c) for c, r in pairs]
    classes = [0 < 2 * len(set(rest)) <= len(rest) for rest in columns]
    misshapen = [shape(cell) not in set(map(shape, rest)) for cell, rest in pairs]
    strange = [not set(cell) <= set("".join(rest)) for cell, rest in pairs]
    named = [len(cell) > 1 and count_roles([fold(cell)], tagged) > 0 for cell in cells]
    odd = all(map(any, zip(numeric, misshapen, strange, strict=True)))
    telling = [r for i, r in enumerate(columns) if numeric[i] or (classes[i] and misshapen[i])]
    if any(named) and (any(numeric + classes) or (named[-1] and len(cells[-1]) > 2)):
        return True
    if telling and (odd or (any(numeric) and len(cells) > 2)) and len(columns[0]) > 1:
        return True
    few = any(len(rest) >= 8 * len(set(rest)) for rest in telling)
    doubtful = few and not any(numeric) and min(map(len, cells)) > 2
    doubtful = doubtful or (needs.dictionary and _is_word_above_phones(*pairs[-1]))
    if doubtful and not document.reading.verbatim:
        flags = map(option, ("input_column", "column") if tagged else ("column", "label_column"))
        problem = f"{excerpt(top)} is unlike the rows below. If it is a header, give its names with"
        raise document.error(f"{problem} {' and '.join(flags)}. {VERBATIM}", number)
    return False


def _is_word_above_phones(cell: str, column: list[str]) -> bool:
    """Return whether a cell looks like the heading of a column of phones or other short tokens.

    Its words must be absent from the column, and far longer than its space-separated tokens.
    """
    tokens, words = " ".join(column).split(), cell.split()
    spaced = len(column) > 2 and len(tokens) >= 2 * len(column) and set(words).isdisjoint(tokens)
    return spaced and min(map(len, words)) > 2 * max(map(len, tokens))
