"""Parquet files, read as data frames are: only the columns that are needed leave the file."""

import io
from collections.abc import Iterator
from typing import Any

from hankelspan.errors import InputError
from hankelspan.formats.cases import reviewed
from hankelspan.formats.eventlog import write_log
from hankelspan.formats.frames import cases_of, whole
from hankelspan.formats.logs import OPTIONS
from hankelspan.formats.records import Document, FileFormat, Record, as_symbols, excerpt


class _Columns:
    """A Parquet file with as much of a data frame as `cases_of` uses."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.columns = file.schema_arrow.names

    def __getitem__(self, name: str) -> Any:
        return self._file.read([name], use_threads=False)[name]

    def head(self, _: int) -> Any:
        import pyarrow

        first = next(self._file.iter_batches(1, use_threads=False), None)
        return self._file.schema_arrow.empty_table() if first is None else pyarrow.table(first)


def cases_in(document: Document) -> list[Record]:
    """Their symbols are the cells as the file holds them."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"{document.name} is a Parquet file, and reading one needs the parquet extra. Run "
            "pip install '.[parquet]' in hankelspan's checkout, or save the rows as CSV."
        ) from None
    stream = document.stream
    assert stream is not None
    try:
        file = parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        return cases_of(_Columns(file), document)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{document.name} cannot be read as Parquet: it is damaged, cut short or of another "
            f"format ({str(error).strip()[:200]})."
        ) from None


def _parse(document: Document) -> Iterator[Record]:
    records = [each._replace(symbols=_symbols(document, each)) for each in cases_in(document)]
    plain = all(record.name is not None and len(record.symbols) == 1 for record in records)
    yield from reviewed(document, records) if plain and records else records


def _symbols(document: Document, record: Record) -> list[str]:
    if not isinstance(record.symbols, list):
        problem = f"{excerpt(record.symbols)} is no list of symbols. If a row is one event,"
        raise document.error(record.line, f"{problem} name the column of cases with --id-column.")
    try:
        symbols = list(as_symbols(list(map(whole, record.symbols))))
    except InputError as error:
        raise document.error(record.line, f"in the case that begins here, {error}") from None
    if "" in symbols:
        raise document.error(record.line, "in the case that begins here, an event is empty.")
    return symbols


PARQUET = FileFormat(_parse, write_log, r"\.(parquet|pq)$", options=OPTIONS, magic=rb"PAR1\x15")
