"""Sequences in data frames. pandas and polars are known by what they can do, never imported."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hankelspan.errors import InputError, warn
from hankelspan.formats.logs import LIFECYCLE, Cases, Columns
from hankelspan.formats.ordering import time_like
from hankelspan.formats.records import Document, Record, as_symbols, excerpt
from hankelspan.options.reading import Reading

Names = Sequence[str | None]
FRAME = "the data frame"


class Case(list[Any]):
    """A sequence from a data frame, with the id and the label that it has there."""

    def __init__(self, symbols: Iterable[Any], name: str | None, label: str | None) -> None:
        super().__init__(symbols)
        self.name, self.label = name, label


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def as_list(values: Any) -> list[Any]:
    """Python's own values, from an array or a column of any library."""
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def whole(value: Any) -> Any:
    """A float that is a whole number is that number."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if exact else value


def _names(frame: Any) -> list[Any]:
    if hasattr(type(frame), "collect"):
        raise InputError("This data frame is lazy. Give frame.collect().")
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def columns_of(frame: Any, names: Names) -> list[list[Any]]:
    """The columns of symbols, or of inputs and tags. A frame's only column needs no name."""
    present = _names(frame)
    if list(names) == [None] and len(present) == 1:
        names = present
    if None in names:
        wanted = "--column" if len(names) == 1 else "--input-column and --column"
        raise InputError(
            f"A data frame with the columns {excerpt(present)} is ambiguous. Name {wanted}, with "
            "--id-column if a row is one event; or give its column of sequences, or "
            "frame.to_numpy() if each row is a sequence."
        )
    for name in names:
        if present.count(name) != 1:
            raise InputError(
                f"The data frame has {present.count(name) or 'no'} columns named {name!r}; "
                f"it has {excerpt(present)}."
            )
    return [as_list(frame[name]) for name in names]


def grouped(frame: Any, names: Names, id_column: str) -> Iterator[list[list[Any]]]:
    """For each id, in order of first appearance, its rows' part of each named column."""
    (ids,), rows = columns_of(frame, [id_column]), dict[Any, list[int]]()
    columns = columns_of(frame, names)
    for row, key in enumerate(ids):
        if is_missing(key):
            raise InputError(f"Row {row + 1} of the data frame has no {id_column!r}.")
        rows.setdefault(key, []).append(row)
    return ([[column[row] for row in own] for column in columns] for own in rows.values())


def is_log(frame: Any, reading: Reading) -> bool:
    """Whether a frame's rows are to be gathered by an id, or to be given their labels."""
    columns = Columns.among(_names(frame), reading)
    return columns.case is not None or columns.label is not None


def log_columns(data: Any, reading: Reading) -> Reading | None:
    """For a model to remember: the columns of a frame of events, if their names are texts."""
    if not (is_frame(data) and is_log(data, reading)):
        return None
    columns = _chosen(data, Document(FRAME, (), reading))
    if not all(isinstance(name, str) for name in columns.names()):
        return None
    time = columns.time or reading.time_column
    return Reading(column="+".join(columns.event), id_column=columns.case, time_column=time)


def frame_columns(frame: Any, reading: Reading) -> Reading:
    """For a solver to remember: the columns of its sequences and of their labels."""
    found = log_columns(frame, replace(reading, label_column=None))
    names = [n if isinstance(n, str) else None for n in (reading.column, reading.label_column)]
    return replace(found or Reading(column=names[0]), label_column=names[1])


def cases_of(frame: Any, document: Document) -> list[Record]:
    """The cases of a frame with a row for each event, or a list in each row; symbols as given."""
    columns = _chosen(frame, document)
    parts = [as_list(frame[name]) for name in columns.event]
    events = parts[0] if len(parts) == 1 else list(map(_joined, *parts))
    ids = range(len(events)) if columns.case is None else as_list(frame[columns.case])
    others, cases = _other_cells(frame, columns), Cases(document, columns)
    for number, (case, event, *cells) in enumerate(
        zip(ids, events, *others.values(), strict=True), 1
    ):
        if is_missing(case) or case == "" or isinstance(case, list | dict):
            raise InputError(f"Row {number} of {document.name} has no {columns.case!r}.")
        if is_missing(event):
            raise InputError(f"Row {number} of {document.name} has no {'+'.join(columns.event)!r}.")
        cases.add(number, case, event, dict(zip(others, cells, strict=True)))
    records = cases.records()
    if columns.case is None:
        return [record._replace(symbols=record.symbols[0], name=None) for record in records]
    if all(len(r.symbols) == 1 and _is_list(r.symbols[0]) for r in records):
        return [record._replace(symbols=record.symbols[0]) for record in records]
    return records


def warned_cases(frame: Any, reading: Reading) -> list[Record]:
    """`cases_of`, with each note as a warning."""
    document = Document(FRAME, (), reading, unit="row")
    records = cases_of(frame, document)
    for note in document.notes:
        warn(re.sub(r"(?<= )--(\w+)(?:-(column))? (?=')", _keyword, note))
    return records


def _keyword(flag: re.Match[str]) -> str:
    return "_".join(filter(None, flag.groups())) + "="


def as_case(split: bool, symbols: Any, record: Record) -> Case:
    cut = split and isinstance(symbols, str)
    symbols = (
        symbols.split() if cut else as_symbols(symbols) if isinstance(symbols, str) else symbols
    )
    return Case(symbols, record.name, record.label)


def _chosen(frame: Any, document: Document) -> Columns:
    present = _names(frame)
    columns = Columns.among(present, document.reading)
    rest = [name for name in present if name not in columns.names()]
    if not columns.event and len(rest) == 1:
        columns = columns._replace(event=(rest[0],))
    listed, subject = ", ".join(map(excerpt, present[:20])), document.name
    subject = subject.replace("the data", "The data", subject == FRAME)
    for name in columns.names():
        if present.count(name) != 1:
            problem = f"has {present.count(name) or 'no'} columns named {name!r}"
            raise InputError(f"{subject} {problem}; it has {listed}. Check {columns.flag(name)}.")
    if not columns.event or (columns.case is None and columns.time is not None):
        raise InputError(
            f"{subject} has the columns {listed}. Name the one that holds symbols with --column, "
            "and if a row is one event, the one that groups rows with --id-column."
        )
    return columns


def _other_cells(frame: Any, columns: Columns) -> dict[str, list[Any]]:
    """The times, the labels, and what is only looked at for a note."""
    present, cells = _names(frame), dict[str, list[Any]]()
    times = [columns.time]
    if columns.time is None:
        head = frame.head(1) if hasattr(frame, "head") else frame[:1]
        free = [n for n in present if n not in columns.names() and present.count(n) == 1]
        firsts = ((name, cell) for name in free for cell in _times(head[name]))
        times = time_like(dict(firsts)) if columns.case is not None else []
    cells |= {name: _times(frame[name]) for name in times if name is not None}
    if present.count(LIFECYCLE) == 1:
        cells[LIFECYCLE] = as_list(frame[LIFECYCLE])
    if columns.label is not None:
        labels = as_list(frame[columns.label])
        cells[columns.label] = ["" if is_missing(x) else _text(x) for x in labels]
    return cells


def _times(column: Any) -> list[Any]:
    """Typed times as NumPy holds them, in UTC and, unlike `datetime`, to the nanosecond."""
    kind = str(getattr(column, "dtype", None) or getattr(column, "type", "")).lower()
    if not kind.startswith(("datetime", "timestamp")):
        return as_list(column)
    zoned = getattr(column.dtype, "tz", None) if hasattr(column, "iloc") else None
    return list(np.asarray(column.dt.tz_convert(None) if zoned else column.to_numpy()))


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _joined(*parts: Any) -> str | None:
    return None if any(map(is_missing, parts)) else "+".join(map(_text, parts))


def _text(cell: Any) -> str:
    return unicodedata.normalize("NFC", str(whole(cell)))
