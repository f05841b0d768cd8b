"""Find how delimited text was saved: its separator, and which row is its header, if any."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hankelspan.errors import option
from hankelspan.formats.ids import have_ids
from hankelspan.formats.records import VERBATIM, Document, Needs, excerpt
from hankelspan.formats.tables import names
from hankelspan.formats.tables.cells import are_figures, are_lists, folded, is_figures, shape
from hankelspan.formats.tables.dialects import SEPARATORS, Dialect, TextRow
from hankelspan.options.reading import Reading

NUMBERS = re.compile(r"(\d{1,6})(-(\d{0,6}))?|\d{1,6}(\+\d{1,6})+")  # of columns, in a flag
_TITLE_ROWS = 100
_WORD = re.compile(r"(?i)(?!(nan|inf|infinity|n/?a|null|none)$)[^\W\d].{0,40}")


class TextSample(NamedTuple):
    """The opening's rows in one dialect. If the one at `start` is no header, it is data."""

    dialect: Dialect
    rows: list[TextRow]
    start: int = 0
    headed: bool = False

    @property
    def width(self) -> int:
        """The header's, or the commonest number of cells above one, without empty last ones."""
        if self.headed:
            return filled_width(self.rows[self.start][1])
        widths = Counter(filled_width(cells) for _, cells in self.rows)
        return max(widths.keys() - {1}, key=widths.__getitem__, default=1)

    @property
    def share(self) -> float:
        """Of the rows, those that have that width, if only by empty cells."""
        width, rows = self.width, self.rows[self.start :]
        fitting = sum(filled_width(cells) <= width <= len(cells) for _, cells in rows)
        return fitting / len(rows) if width > 1 else 0

    def column(self, place: int) -> list[str]:
        rows = (cells for _, cells in self.rows[self.start + 1 :])
        top = self.rows[self.start][1]
        return [cells[place] for cells in rows if cells != top and "".join(cells[place:][:1])]


def filled_width(cells: Sequence[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def samples_of(opening: list[tuple[int, str]]) -> list[TextSample]:
    lines = [line for _, line in opening]
    stated = re.fullmatch(r'"?sep=([\t;|,])"?[\t;|,]*', lines[0]) if lines else None
    dialects = (Dialect.of(separator, lines) for separator in (stated[1] if stated else SEPARATORS))
    samples = (TextSample(dialect, dialect.sample(opening[bool(stated) :])) for dialect in dialects)
    return [sample for sample in samples if sample.rows]


def flagged(reading: Reading | None) -> list[str]:
    """The columns that a reading names, that of the symbols first."""
    if reading is None:
        return []
    first = reading.input_column, reading.column
    others = reading.id_column, reading.label_column, reading.time_column
    return list(filter(None, first + others))


def named_header(
    document: Document, samples: list[TextSample], wanted: list[str]
) -> TextSample | None:
    """The first row that has one of the `wanted` names; without any, the usual names of two roles.

    A header's evidence beats the rows': they only decide between rows that have as many names.
    """
    found = []
    for sample in samples:
        if (each := next(_candidates(sample, wanted, document.reading.tagged), None)) is not None:
            count, headed = each
            found.append(((count, headed.share >= 0.5, -headed.rows[headed.start][0]), headed))
    if not found:
        return None
    best = max(found, key=lambda each: each[0])[1]
    if (stray := _data_above(best)) is None or (wanted and document.reading.verbatim):
        return best
    number, cells = best.rows[best.start]
    if not wanted and (
        document.reading.tagged or document.reading.verbatim or min(map(len, cells)) < 2
    ):
        return None
    problem = f"this row looks like data, and line {number} like the header. Move the header up."
    raise document.error(stray, f"{problem} {VERBATIM}")


def _candidates(
    sample: TextSample, wanted: list[str], tagged: bool
) -> Iterator[tuple[int, TextSample]]:
    spaces, lone = sample.dialect.separator == " ", []
    parts = {folded(part) for name in wanted for part in (name, *name.split("+"), f"case:{name}")}
    for index, (_, cells) in enumerate(
        sample.rows[: 1 if spaces else _TITLE_ROWS if wanted else 20]
    ):
        own, headed = list(map(folded, cells)), sample._replace(start=index, headed=True)
        count = len(parts.intersection(own)) if wanted else names.roles_among(own, tagged) - 1
        if count < 1 or (spaces and headed.share < 0.9):
            continue
        if wanted and headed.width < sample.width and sample.share > 0.5 and headed.width == 1:
            lone.append((count, headed))  # perhaps a title
        elif wanted or max(map(len, own)) > 1 or not _recurs(headed):
            yield count, headed
    yield from lone


def _recurs(sample: TextSample) -> bool:
    """Whether the last cell of the first row comes again below it, as a label would."""
    last = filled_width(top := sample.rows[sample.start][1]) - 1
    return top[last] in sample.column(last)


def _data_above(sample: TextSample) -> int | None:
    """The line of a row above the header whose every cell has the shape of those below."""
    shapes = [set(map(shape, sample.column(place))) for place in range(sample.width)]
    for number, cells in sample.rows[: sample.start] if sample.width > 1 else ():
        pairs = zip(cells, shapes, strict=False)
        if filled_width(cells) == sample.width and all(shape(c) in known for c, known in pairs):
            return number
    return None


def parted_rows(
    document: Document, samples: list[TextSample], needs: Needs, sure: bool
) -> TextSample | None:
    """The dialect of a file whose header has no known names, or None if its lines are no rows.

    `sure` says that the file's name or a flag calls it a table.
    """
    if is_ragged(document.reading):
        parting = (s for s in samples if _parts_most(s, 0.5 if len(s.rows) < 20 else 0.7))
        return next(parting, samples[0])
    weighed = [(_Evidence.of(sample, needs), sample) for sample in samples if sample.share]
    suited = [each for each in weighed if _suits(*each, document, needs, sure)]
    return max(suited, key=lambda each: each[0])[1] if suited else None


def is_ragged(reading: Reading) -> bool:
    """Whether a flag names an open range of columns, so that rows may have any width."""
    return any(re.fullmatch(r"\d+-", name) for name in flagged(reading))


class _Evidence(NamedTuple):
    """For a dialect, the strongest first: whether it parts by tabs, whether a column then has
    labels that are known, whether the first or the last could be labels, and its even rows."""

    tabs: bool
    known: bool
    fits: bool
    share: float

    @classmethod
    def of(cls, sample: TextSample, needs: Needs) -> "_Evidence":
        places, labels = range(min(sample.width, 20)), needs.labels
        columns = [[cells[p] for _, cells in sample.rows if p < len(cells)] for p in places]
        known = bool(labels and any(map(labels.recognises_most, columns)))
        fits = bool(labels and any(map(labels.fits, (columns[0], columns[-1]))))
        return cls(sample.dialect.separator == "\t", known, fits, sample.share)


def _suits(
    evidence: _Evidence, sample: TextSample, document: Document, needs: Needs, sure: bool
) -> bool:
    """Any separator will do where labels are required. Elsewhere the rows must show a table."""
    reading, separator, lines = document.reading, sample.dialect.separator, document.first_lines()
    pairs, required = sample.width == 2, needs.use == "required"
    if evidence.share < (0.5 if evidence.tabs or len(sample.rows) < 20 else 0.8):
        return False
    if flagged(reading):
        return separator != " " or reading.tagged or all(map(NUMBERS.fullmatch, flagged(reading)))
    if reading.tagged:
        wide = not pairs and len(sample.rows) >= (2 if evidence.known or required else 10)
        return evidence.tabs or wide or (pairs and (evidence.known or required))
    if separator == " " and (reading.format == "tokens" or not pairs):
        return False
    if evidence.known and pairs and separator not in needs.alphabet:
        return True
    if separator in ", " and needs.labels and not needs.labels.dictionary and have_ids(lines):
        return False
    if required or (sure and separator != " " and not needs.knows(lines[0])):
        return True
    if needs.use == "optional":
        return evidence.tabs and evidence.fits and pairs
    return bool(needs.labels) and evidence.tabs and not needs.knows(lines[0])


def _parts_most(sample: TextSample, share: float) -> bool:
    return sum(len(cells) > 1 for _, cells in sample.rows) >= share * len(sample.rows)


def one_column(opening: list[tuple[int, str]], samples: list[TextSample]) -> TextSample:
    """Lines as a table of one column, whose cells are quoted if no line has a bare comma."""
    sample = TextSample(Dialect(""), Dialect("").sample(opening))
    listed = are_lists([cells[0] for _, cells in sample.rows[1:] or sample.rows])
    for commas in (each for each in samples if each.dialect.separator == "," and not listed):
        sample = commas if len(commas.rows) == len(sample.rows) and commas.width == 1 else sample
    top = folded(sample.rows[0][1][0])
    named = len(top) > 1 and names.roles_among([top], False) > 0
    return sample._replace(headed=named and len(sample.rows) > 1)


def with_unknown_header(document: Document, sample: TextSample, needs: Needs) -> TextSample:
    """The sample, from its first row of data or from a header that is unlike the rows below."""
    start = next((i for i, (_, c) in enumerate(sample.rows) if filled_width(c) > 1 or not c[0]), 0)
    below = sample._replace(start=start)
    if start <= 20 and _is_header(document, below, needs):
        return below._replace(headed=True)
    text = " ".join(cells[0] for _, cells in sample.rows[:start])
    symbols = set("".join(cells[0] for _, cells in sample.rows[start:]))
    titled = (" " in text or text.startswith("#")) and not set(text) <= symbols
    return below if start <= 20 and titled and needs.use == "required" else sample


def _is_header(document: Document, sample: TextSample, needs: Needs) -> bool:
    """Refuses a first row that is too odd for data, and not odd enough for a header."""
    number, top = sample.rows[sample.start]
    places = [place for place in range(min(len(top), sample.width)) if top[place]]
    cells, columns = [top[place] for place in places], list(map(sample.column, places))
    pairs = list(zip(cells, columns, strict=True))
    if len(cells) < 2 or not all(map(_WORD.fullmatch, cells)) or any(c in own for c, own in pairs):
        return False
    figures = [
        (are_figures(own) or are_figures(own[1:])) and not is_figures(cell) for cell, own in pairs
    ]
    classes = [0 < 2 * len(set(own)) <= len(own) for own in columns]
    misshapen = [shape(cell) not in set(map(shape, own)) for cell, own in pairs]
    strange = [not set(cell) <= set("".join(own)) for cell, own in pairs]
    named = [len(c) > 1 and names.roles_among([folded(c)], document.reading.tagged) for c in cells]
    odd = [any(each) for each in zip(figures, misshapen, strange, strict=True)]
    telling = [f or (c and m) for f, c, m in zip(figures, classes, misshapen, strict=True)]
    if any(named) and any(figures + classes + [len(cells[-1]) > 2 and bool(named[-1])]):
        return True
    if any(telling) and (all(odd) or (any(figures) and len(cells) > 2)) and len(columns[0]) > 1:
        return True
    few = any(t and len(own) >= 8 * len(set(own)) for t, own in zip(telling, columns, strict=True))
    whole_word = needs.labels and needs.labels.dictionary and _is_odd_output(cells[-1], columns[-1])
    doubtful = (few and not any(figures) and min(map(len, cells)) > 2) or whole_word
    if doubtful and not document.reading.verbatim:
        tagged = document.reading.tagged
        flags = (
            f"{option('input_column')} and {option('column')}"
            if tagged
            else f"{option('column')} and {option('label_column')}"
        )
        problem = f"{excerpt(top)} is unlike the rows below. If it is a header, give its names with"
        raise document.error(number, f"{problem} {flags}. {VERBATIM}")
    return False


def _is_odd_output(cell: str, column: list[str]) -> bool:
    """Whether it is new words, far longer than the tokens between spaces below it."""
    tokens, own = " ".join(column).split(), cell.split()
    spaced = len(column) > 2 and len(tokens) >= 2 * len(column) and set(own).isdisjoint(tokens)
    return spaced and min(map(len, own)) > 2 * max(map(len, tokens))
