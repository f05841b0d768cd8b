"""Tables whose cells have types: data frames, Parquet files and JSON objects.

pandas, Polars and Arrow are known by what they can do, so none is imported for a frame.
"""

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from hankelspan.errors import InputError
from hankelspan.formats.lines import json_of
from hankelspan.formats.records import OPENING, Document, FileFormat, excerpt
from hankelspan.formats.tables.cells import Cell, as_list, cell_of
from hankelspan.formats.tables.delimited import write_log
from hankelspan.formats.tables.table import Row, Table

_BATCH = 20_000  # rows


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def names_of(frame: Any) -> list[Any]:
    if hasattr(type(frame), "collect"):
        raise InputError("This data frame is lazy. Give frame.collect().")
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def column_at(frame: Any, place: int) -> Any:
    if hasattr(type(frame), "iloc"):
        return frame.iloc[:, place]
    return frame.column(place) if hasattr(type(frame), "column_names") else frame[:, place]


def frame_table(frame: Any) -> Table:
    header = list(map(str, names_of(frame)))

    def batches(size: int) -> Iterator[Any]:
        rows = getattr(frame, "iloc", frame) if hasattr(type(frame), "iloc") else frame
        return (rows[start : start + size] for start in range(0, len(frame), size))

    return _columnar("frame", "The data frame, row", header, batches)


def parquet_table(document: Document) -> Table:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"{document.name} is a Parquet file, and reading one needs the parquet extra. Run "
            "pip install '.[parquet]' in hankelspan's checkout, or save the rows as CSV."
        ) from None

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{document.name} cannot be read as Parquet: it is damaged, cut short or of "
                f"another format ({str(error).strip()[:200]})."
            ) from None

    def batches(size: int) -> Iterator[Any]:
        return (pyarrow.table(each) for each in file.iter_batches(size, use_threads=False))

    def rows(needed: Collection[int]) -> Iterator[Row]:
        with explained():
            yield from unguarded_rows(needed)

    assert document.stream is not None
    with explained():
        stream = (
            document.stream if document.stream.seekable() else io.BytesIO(document.stream.read())
        )
        file = parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us")  # ns wrap round
        table = _columnar("parquet", f"{document.name}, row", file.schema_arrow.names, batches)
    unguarded_rows, table.rows = table.rows, rows
    return table


def _columnar(
    format: str, origin: str, header: list[str], batches: Callable[[int], Iterator[Any]]
) -> Table:
    width = len(header)

    def rows(size: int, needed: Collection[int]) -> Iterator[Row]:
        """Only the needed columns are converted, but for a row that lacks one of them."""
        done = 0
        for batch in batches(size):
            column = cache(partial(_cells, batch))
            columns = [column(i) if i in needed else repeat("", len(batch)) for i in range(width)]
            gaps = any("" in column(place) for place in needed)
            for index, cells in enumerate(map(list, zip(*columns, strict=True))):
                if gaps and any(not cells[place] for place in needed):
                    cells = [column(place)[index] for place in range(width)]
                yield done + index + 1, cells if cells.count("") < width or width == 1 else []
            done += len(batch)

    opening = list(islice((row for row in rows(OPENING, range(width)) if row[1]), OPENING))
    few = list(opening) if len(opening) < OPENING else None  # then its file need not stay open

    def every(needed: Collection[int]) -> Iterator[Row]:
        return rows(_BATCH, needed) if few is None else iter(few)

    return Table(format, origin, header, width, 1, opening, every)


def _cells(frame: Any, place: int) -> list[Cell]:
    """Typed times become ISO text in bulk, in UTC if they have a zone, and to the nanosecond."""
    column = column_at(frame, place)
    kind = column.dtype if hasattr(column, "dtype") else column.type
    if str(kind).lower().startswith(("datetime", "timestamp")):
        zoned = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
        naive = column.dt.tz_convert(None) if zoned and hasattr(column, "iloc") else column
        if (times := np.asarray(naive.to_numpy())).dtype.kind == "M":
            texts = np.datetime_as_string(times, timezone="UTC" if zoned else "naive")
            return np.where(np.isnat(times), "", texts).tolist()  # type: ignore[no-any-return]
    return list(map(cell_of, as_list(column)))


def json_table(document: Document, ahead: Document) -> Table:
    """JSON objects, one on each line or all in one array. The opening's keys are the columns."""
    if whole_array(document):
        values, unit = list(enumerate(json_document(document), 1)), "item"
        first, rest = values[:OPENING], iter(values)
    else:
        unit, first, rest = "line", list(_objects(ahead, ahead.opening)), _later_objects(document)
    header = list(dict.fromkeys(chain.from_iterable(v for _, v in first if isinstance(v, dict))))
    origin = f"{document.name}, {unit}"

    def row(number: int, value: Any) -> Row:
        if not isinstance(value, dict):
            raise InputError(f"{origin} {number}: {excerpt(value)} is no object, as others are.")
        items = (json.dumps(v) if isinstance(v, bool | dict) else v for v in map(value.get, header))
        return number, list(map(cell_of, items))

    def rows(_: Collection[int]) -> Iterator[Row]:
        return (row(*pair) for pair in rest)

    opening = [row(*pair) for pair in first]
    return Table("jsonl", origin, header, len(header), document.first_number(), opening, rows)


def whole_array(document: Document) -> bool:
    """Whether the file is one JSON array of objects."""
    return "".join("".join(document.first_lines()[:2])[:200].split()).startswith("[{")


def json_document(document: Document) -> list[Any]:
    try:
        return list(json.loads("\n".join(line for _, line in document.lines)))
    except (ValueError, RecursionError) as error:
        problem = f"this is not one whole JSON array ({getattr(error, 'msg', 'nested too deep')})."
        raise document.error(getattr(error, "lineno", 1), problem) from None


def _later_objects(document: Document) -> Iterator[tuple[int, Any]]:
    yield from _objects(document, document.lines)


def _objects(document: Document, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    return ((n, json_of(document, n, line, "a JSON object")) for n, line in lines if line.strip())


PARQUET = FileFormat(None, write_log, r"\.(parquet|pq)$", magic=rb"PAR1\x15")
