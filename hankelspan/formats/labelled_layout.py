"""How a table of sequences is laid out: its separator, its header and its columns."""

from __future__ import annotations

import re
from dataclasses import replace

from hankelspan.errors import InputError
from hankelspan.formats.cells import folded, holds_units
from hankelspan.formats.ids import have_ids
from hankelspan.formats.labelled_labels import NOUNS, Wanted, is_number
from hankelspan.formats.labelled_rows import Dialect, Row, Table, error_at, usual_width
from hankelspan.formats.records import Document, excerpt

SEQUENCE_NAME = re.compile(
    r"x|(\w{2,}[ _])?(sequence|seq|text|string|input|source|src|word|spelling|grapheme|orthography"
    r"|peptide|trace|event|token|sentence|smiles)s?"
)
LABEL_NAME = re.compile(
    r"y|(\w{2,}[ _])?(label|class|category|target|tgt|value|number|score|output|phone|phoneme"
    r"|pronunciation|transcription|ipa|anomaly|anomalous)s?"
)
_NOT_FINITE = re.compile(r"(?i)[-+]?(nan|inf|infinity)|n/?a|null|none|#.*|")
_TITLE_ROWS = 20


def find_table(
    document: Document, opening: list[tuple[int, str]], wanted: Wanted, expected: bool
) -> Table | None:
    """None for bare sequences. Unless rows are `expected`, their labels must show them."""
    reading, lexicon = document.reading, wanted.kind == "transducer"
    samples = [
        (dialect, dialect.sample(opening))
        for dialect in (Dialect.of(separator, opening, lexicon) for separator in "\t;|, ")
    ]
    given = reading.column, reading.label_column
    inherited = (wanted.own.column, wanted.own.label_column) if wanted.own else (None, None)
    for names in dict.fromkeys([(given[0] or inherited[0], given[1] or inherited[1]), given]):
        for dialect, rows in samples[:-1] if any(names) else ():
            if table := _named(document, dialect, rows, names, wanted):
                return table
    if any(given):
        widest = max(
            (row.cells for _, rows in samples[:-1] for row in rows[:5]), key=len, default=[]
        )
        raise InputError(
            f"{document.name} has no column {' and '.join(repr(n) for n in given if n)}. Its "
            f"columns seem to be {', '.join(map(excerpt, widest[:20]))}. Name two of them, or give "
            "their numbers, with --column and --label-column."
        )
    for dialect, rows in samples:
        if _parts_rows(dialect, rows, wanted, expected, document):
            return _unnamed(document, dialect, rows, wanted)
    dialect, rows = samples[3]
    if rows and is_table(document.name) and not wanted.labelled:
        return _unnamed(document, dialect, rows, wanted) if usual_width(rows)[0] == 1 else None
    return None


def is_table(name: str) -> bool:
    return bool(re.search(r"(?i)\.[ct]sv(\.(b?gz|bz2|xz|zst))?$", name))


def _parts_rows(
    dialect: Dialect, rows: list[Row], wanted: Wanted, expected: bool, document: Document
) -> bool:
    (width, share), separator = usual_width(rows), dialect.separator
    lines = document.first_lines()
    parted = sum(separator in line for line in lines) / max(len(lines), 1)
    if separator != " " and parted >= 0.5 and _named_row(rows) is not None:
        return True  # though all its labels may have been left empty
    if separator == "\t" and width == 2:  # or some of them
        share = max(share, parted)
    if share < 0.5 or (separator == " " and (width > 2 or document.reading.format == "tokens")):
        return False
    full = [row.cells for row in rows if len(row.cells) == width]
    labels = [cells[-1].strip() for cells in full]
    even = share >= 0.8 or len(rows) < 20
    known = width == 2 and 2 * sum(map(wanted.recognises, labels)) >= len(labels)
    if wanted.kind == "detector":
        return separator != " " and even and (known or None not in _by_names(full[0]))
    if separator == "\t":
        return expected or even
    if is_table(document.name):
        return even and separator != " "
    spaced = separator == "," and 2 * sum(" " in label for label in labels) > len(labels)
    doubtful = (spaced and not known and not dialect.lexicon) or separator == " "
    if doubtful and have_ids(document.first_lines()):
        return False
    if expected:
        return even
    few = wanted.kind == "classifier" and 1 < len(set(labels)) <= len(labels) / 5
    few = few and separator != " " and width == 2 and not any(" " in label for label in labels)
    return even and separator not in wanted.alphabet and (known or few)


def _named(
    document: Document, dialect: Dialect, rows: list[Row], names: tuple[str | None, str | None],
    wanted: Wanted,
) -> Table | None:  # fmt: skip
    """Columns by their names, or by their numbers. Of two, one name is enough."""
    width, share = usual_width(rows)
    if all(name is None or name.isdecimal() for name in names):
        places = [None if name is None else int(name) - 1 for name in names]
        if share < 0.5 or not all(place is None or 0 <= place < width for place in places):
            return None
        return _unnamed(document, dialect, rows, wanted, *places)
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        header = list(map(folded, row.cells))
        places = [
            header.index(n) if (n := folded(name or "")) in header and n else None for name in names
        ]
        needed = zip(
            names, places, (True, wanted.labelled and wanted.kind != "detector"), strict=True
        )
        missing = any(name and place is None and must for name, place, must in needed)
        if not missing and places != [None, None]:
            if any(place is not None and header.count(header[place]) > 1 for place in places):
                raise error_at(document, row.line, "two columns have the same name; rename one.")
            _note_title(document, rows[:index])
            return _headed(document, dialect, row, wanted, *places)
    return None


def _unnamed(
    document: Document, dialect: Dialect, rows: list[Row], wanted: Wanted,
    sequence: int | None = None, label: int | None = None,
) -> Table:  # fmt: skip
    width = usual_width(rows)[0]
    first = next(i for i, row in enumerate(rows) if len(row.cells) >= min(width, 2))
    first = _named_row(rows) or first
    top, below = rows[first], rows[first + 1 :]
    places = sequence or 0, min(1, width - 1) if label is None else label
    if (sequence, label, width) == (None, None, 2) and _by_names(top.cells)[0] == 1:
        places = 1, 0
    headed = _is_header(top, below, wanted, *places)
    titled = first <= _TITLE_ROWS and (headed or _is_title(rows[:first], rows[first:]))
    _note_title(document, rows[:first] if titled else [])
    if headed:
        if None in _by_names(top.cells) or len(top.cells) > 3 or all(len(c) < 2 for c in top.cells):
            document.note(top.line, f"{excerpt(top.cells)} is skipped as a header.")
        return _headed(document, dialect, top, wanted, sequence, label)
    if wanted.kind == "transducer" and _has_odd_output(top, below, places[1]):
        finding = f"{excerpt(top.cells)} is read as an example, but its output is unlike the rest."
        document.note(top.line, f"{finding} If it is a header, remove it, or give its names with "
                      "--column and --label-column.")  # fmt: skip
    table = Table(dialect, rows[first if titled else 0].line, width)
    return _with_columns(document, table, top, wanted, sequence, label)


def _headed(
    document: Document, dialect: Dialect, row: Row, wanted: Wanted, sequence: int | None,
    label: int | None,
) -> Table:  # fmt: skip
    header, guessed = tuple(map(folded, row.cells)), _by_names(row.cells)
    if sequence is None and guessed[0] != label:
        sequence = guessed[0]
    if label is None and guessed[1] != sequence:
        label = guessed[1]
    name = header.index("id") if "id" in header else None
    table = Table(dialect, row.line + 1, len(header), name=name, header=header)
    table = _with_columns(document, table, row, wanted, sequence, label)
    return _past_units(document, table) if wanted.kind == "regressor" else table


def _past_units(document: Document, table: Table) -> Table:
    """Only where labels are numbers can a unit be told from one."""
    below = table.dialect.sample(pair for pair in document.opening if pair[0] >= table.start)
    if not below or table.label is None:
        return table
    cells = [cell.strip() for cell in below[0].cells] + [""] * table.width
    sequence, label = cells[table.sequence], cells[table.label]
    if not (label and holds_units([sequence, label], cells)) or is_number(label):
        return table
    document.note(below[0].line, f"{excerpt(below[0].cells)} is skipped as a row of units.")
    return replace(table, start=below[0].line + 1)


def _with_columns(
    document: Document, table: Table, top: Row, wanted: Wanted, sequence: int | None,
    label: int | None,
) -> Table:  # fmt: skip
    """A column that was not named is the only one left. R and pandas write an index unnamed."""
    left = [i for i in range(table.width) if i not in (sequence, label, table.name)]
    left = [i for i in left if not table.header or table.header[i]]
    if sequence is None and 0 < len(left) <= 1 + (label is None):
        sequence = left.pop(0)
    if label is None and len(left) == 1 and not (wanted.kind == "detector" and table.header):
        label = left.pop()
    needs_label = wanted.labelled and wanted.kind != "detector" and bool(left)
    if sequence is None or sequence == label or (label is None and needs_label):
        raise error_at(
            document,
            top.line,
            f"the columns are {', '.join(map(excerpt, top.cells[:20]))}. Name that of the "
            f"sequences with --column, and that of the {NOUNS[wanted.kind]}s with --label-column; "
            "a column's number will do.",
        )
    return replace(table, sequence=sequence, label=label)


def _by_names(cells: list[str]) -> list[int | None]:
    """The columns of the sequence and the label, where one name alone suggests each."""
    found = (
        [i for i, cell in enumerate(cells) if names.fullmatch(folded(cell))]
        for names in (SEQUENCE_NAME, LABEL_NAME)
    )
    return [places[0] if len(places) == 1 else None for places in found]


def _named_row(rows: list[Row]) -> int | None:
    """The place of a row with the usual names of both columns. One row of several cells may stand
    above it, as a heading over columns does, unless the names are mere letters."""
    wide = [i for i, row in enumerate(rows[:_TITLE_ROWS]) if len(row.cells) > 1]
    for index, shortest in zip(wide, (1, 2), strict=False):
        cells = rows[index].cells
        if all(i is not None and len(cells[i].strip()) >= shortest for i in _by_names(cells)):
            return index
    return None


def _is_header(top: Row, below: list[Row], wanted: Wanted, sequence: int, label: int) -> bool:
    """A header has usual names; or its sequence and its label are both unlike those below."""
    named = _by_names(top.cells)
    full = [row.cells for row in below if len(row.cells) > max(sequence, label)]
    if len(top.cells) <= max(sequence, label):
        return False
    own, labels = top.cells[label].strip(), [cells[label].strip() for cells in full]
    if sequence == label:
        return named[0] is not None and len(own) > 1
    if None not in named:
        return len(own) > 1 or labels.count(own) <= sum(cells == top.cells for cells in full)
    strange = not set(top.cells[sequence]) <= {c for cells in full for c in cells[sequence]}
    if wanted.kind == "transducer":
        return named[1] is not None and len(own) > 2
    if wanted.kind == "regressor":
        unlike = not (is_number(own) or _NOT_FINITE.fullmatch(own))
        unlike = unlike and 2 * sum(map(is_number, labels)) > len(labels)
    else:
        unlike = own not in labels and 0 < 2 * len(set(labels)) <= len(labels)
    return unlike and (strange or named != [None, None] or len(top.cells) > 2)


def _has_odd_output(top: Row, below: list[Row], label: int) -> bool:
    """Outputs seldom recur, so their symbols must show a header: it has new words that are longer
    than the tokens below, or mostly new characters."""
    outputs = [row.cells[label].split() for row in below if len(row.cells) > label]
    own = top.cells[label].split() if len(top.cells) > label else []
    tokens, text = [token for output in outputs for token in output], "".join(own)
    if len(outputs) < 3 or len(text) < 3 or not tokens or set(own) & set(tokens):
        return False
    spaced = len(tokens) >= 2 * len(outputs) and len(own) <= 2
    longer = len(text) / len(own) > 2 * sum(map(len, tokens)) / len(tokens)
    return (spaced and longer) or 2 * len(set(text) - set("".join(tokens))) > len(set(text))


def _is_title(above: list[Row], rows: list[Row]) -> bool:
    """Unlike a row that lacks its label, a title has words, and symbols that no row has."""
    symbols = {c for row in rows for c in row.cells[0]}
    text = " ".join(row.cells[0] for row in above)
    return (" " in text.strip() or text.startswith(("sep=", "#"))) and not set(text) <= symbols


def _note_title(document: Document, above: list[Row]) -> None:
    if titles := [row for row in above if not row.cells[0].startswith("sep=")]:
        document.note(titles[0].line, f"{excerpt(titles[0].cells[0])} is skipped as a title.")
