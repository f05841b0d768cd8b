"""Tables whose cells have types: data frames, Parquet files and JSON objects.

pandas, Polars and Arrow are recognised by their methods, so none is imported for a frame.
"""

import io
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from hankelspan.errors import InputError
from hankelspan.formats.lines import is_object_array, json_values
from hankelspan.formats.records import OPENING, Document, FileFormat, excerpt
from hankelspan.formats.tables.cells import Cell, as_list, cell_of
from hankelspan.formats.tables.delimited import write_log
from hankelspan.formats.tables.table import Row, Table

_BATCH = 20_000  # rows


def is_frame(value: Any) -> bool:
    """Return whether a value is a pandas or Polars data frame, or an Arrow table."""
    return hasattr(type(value), "columns")


def names_of(frame: Any) -> list[Any]:
    """Return a data frame's column names, refusing a lazy frame."""
    if hasattr(type(frame), "collect"):
        raise InputError("This data frame is lazy. Give frame.collect().")
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def column_at(frame: Any, index: int) -> Any:
    """Return a data frame's column by position."""
    if hasattr(type(frame), "iloc"):
        return frame.iloc[:, index]
    return frame.column(index) if hasattr(type(frame), "column_names") else frame[:, index]


def frame_table(frame: Any) -> Table:
    """Return a data frame as a table."""
    header = list(map(str, names_of(frame)))
    rows = frame.iloc if hasattr(type(frame), "iloc") else frame

    def batches(size: int) -> Iterator[Any]:
        """Yield slices of `size` rows."""
        return (rows[start : start + size] for start in range(0, len(frame), size))

    return _columnar("frame", "The data frame, row", header, batches)


def parquet_table(document: Document) -> Table:
    """Open a Parquet file as a table, which is read in batches."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"{document.name} is a Parquet file, and reading one needs the parquet extra. Run "
            "pip install '.[parquet]' in hankelspan's checkout, or save the rows as CSV."
        ) from None

    @contextmanager
    def input_error() -> Iterator[None]:
        """Turn Arrow's errors into an `InputError`."""
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            problem = f"it is damaged, cut short or of another format ({str(error).strip()[:200]})"
            raise InputError(f"{document.name} cannot be read as Parquet: {problem}.") from None

    def batches(size: int) -> Iterator[Any]:
        """Yield Arrow tables of `size` rows."""
        return (pyarrow.table(each) for each in file.iter_batches(size, use_threads=False))

    def rows(needed: Collection[int]) -> Iterator[Row]:
        """Yield the rows with the `needed` columns filled; raise `InputError` on corrupt data."""
        with input_error():
            yield from raw_rows(needed)

    stream = document.stream
    assert stream is not None
    with input_error():
        stream = stream if stream.seekable() else io.BytesIO(stream.read())
        file = parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us")  # ns wrap round
        table = _columnar("parquet", f"{document.name}, row", file.schema_arrow.names, batches)
    raw_rows, table.rows = table.rows, rows
    return table


def _columnar(format: str, origin: str, header: list[str], batches: Callable[[int], Any]) -> Table:
    """Return a `Table` over the frames of `size` rows that `batches(size)` yields.

    `format`, `origin` and `header` become the table's fields.
    """
    width = len(header)

    def rows(size: int, needed: Collection[int]) -> Iterator[Row]:
        """Yield numbered rows, read `size` at a time, with only the `needed` columns filled.

        If a needed cell is empty, its whole row is filled. A row that is all empty has no cells.
        """
        done = 0
        for batch in batches(size):
            column = cache(partial(_cells, batch))
            columns = [column(i) if i in needed else repeat("", len(batch)) for i in range(width)]
            gaps = any("" in column(index) for index in needed)
            for row, cells in enumerate(map(list, zip(*columns, strict=True))):
                if gaps and any(not cells[index] for index in needed):
                    cells = [column(index)[row] for index in range(width)]
                yield done + row + 1, cells if cells.count("") < width or width == 1 else []
            done += len(batch)

    first: list[Row] = []  # with the blank rows, which end sentences
    opening: list[Row] = []
    for row in rows(OPENING, range(width)):
        if row[1] or (first and first[-1][1]):
            first.append(row)
        if row[1]:
            opening.append(row)
        if len(opening) == OPENING:
            break
    few = first if len(opening) < OPENING else None  # then its file need not stay open

    def every(needed: Collection[int]) -> Iterator[Row]:
        """Yield all the table's numbered rows, with at least the `needed` columns filled.

        A table small enough to have been read whole when it was opened is not read again.
        """
        return rows(_BATCH, needed) if few is None else iter(few)

    return Table(format, origin, header, width, 1, opening, every)


def _cells(frame: Any, index: int) -> list[Cell]:
    """Return a column as cells. Times become ISO text to the nanosecond, in UTC if zoned."""
    column = column_at(frame, index)
    kind = column.dtype if hasattr(column, "dtype") else column.type
    if str(kind).lower().startswith(("datetime", "timestamp")):
        zoned = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
        naive = column.dt.tz_convert(None) if zoned and hasattr(column, "iloc") else column
        if (times := np.asarray(naive.to_numpy())).dtype.kind == "M":
            texts = np.datetime_as_string(times, timezone="UTC" if zoned else "naive")
            return np.where(np.isnat(times), "", texts).tolist()  # type: ignore[no-any-return]
    return list(map(cell_of, as_list(column)))


def json_table(document: Document, ahead: Document) -> Table:
    """Open JSON Lines, or one JSON array of objects, as a table with a row for each object.

    The columns are the keys of the first objects. For JSON Lines, those objects are read from
    `ahead`: the document's first lines, continued by later files' if it is short.
    """
    if is_object_array(document.first_lines()):
        text = "\n".join(line for _, line in document.lines)
        try:
            values = list(enumerate(json.loads(text), 1))
        except (ValueError, RecursionError) as error:
            cause, line = getattr(error, "msg", "nested too deep"), getattr(error, "lineno", 1)
            raise document.error(f"this is not one whole JSON array ({cause}).", line) from None
        unit, first = "item", values[:OPENING]
    else:
        unit, first = "line", list(json_values(ahead, ahead.opening, "object"))
    header = list(dict.fromkeys(chain.from_iterable(v for _, v in first if isinstance(v, dict))))
    origin = f"{document.name}, {unit}"
    if first and not header:
        raise InputError(f"{origin} {first[0][0]}: the first values are no objects with keys.")

    def row(number: int, value: Any) -> Row:
        """Return the row `number`, and the JSON object's values as cells in the header's order."""
        if not isinstance(value, dict):
            raise InputError(f"{origin} {number}: {excerpt(value)} is not a JSON object.")
        items = (json.dumps(v) if isinstance(v, bool | dict) else v for v in map(value.get, header))
        return number, list(map(cell_of, items))

    def rows(_: Collection[int]) -> Iterator[Row]:
        """Yield a row for each object."""
        rest = values if unit == "item" else json_values(document, document.lines, "object")
        return (row(*pair) for pair in rest)

    opening = [row(*pair) for pair in first]
    return Table("jsonl", origin, header, len(header), document.first_number(), opening, rows)


PARQUET = FileFormat(None, write_log, r"\.(parquet|pq)$", magic=rb"PAR1\x15")
