"""Read a file in whichever format a `Reading` names."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from hankelspan.errors import InputError
from hankelspan.formats.files import decompressed, lines_of, starts_with, unlined_format
from hankelspan.formats.ids import have_ids, surely_have_ids
from hankelspan.formats.logs import ACTIVITY, CASE
from hankelspan.formats.records import Document, FileFormat, Record, format_table
from hankelspan.formats.resemblance import note_doubts
from hankelspan.options.checks import flag
from hankelspan.options.reading import LOGS, Reading

_COUNTED = {
    "blank": "{name}: blank lines were left out, {count:,} in all. To read each as a sequence, "
    "give --keep-blank.",
    "padded": "{name} has trailing white space on {count:,} of its lines; with --format chars it "
    "counts as symbols.",
    "ctrl-z": "{name} has a Ctrl-Z at the end of {count:,} of its lines, which is read as data. If "
    "it is DOS's mark for the end of a file, remove it.",
    "unlettered": "{name} has digits or marks in {count:,} of its records; with --format {format} "
    "they count as symbols.",
}


def format_named(reading: Reading) -> FileFormat:
    """The reading's format, or else the first of its table."""
    table = format_table(reading.tagged)
    return table[reading.format or next(iter(table))]


def check_reading(reading: Reading) -> None:
    """Refuse an option that the reading's format would ignore."""
    table = format_table(reading.tagged)
    for option in ("id_column", "column", "input_column", "time_column", "keep_blank"):
        if getattr(reading, option) and option not in format_named(reading).options:
            suited = " and ".join(name for name in table if option in table[name].options)
            advice = (
                f"applies to {suited} only. Give --format, or" if suited else "has no use here;"
            )
            raise InputError(f"{flag(option)} {advice} drop it.")


def read_records(
    path: Path | BinaryIO,
    name: str,
    reading: Reading,
    notes: list[str],
    counts: Counter[str] | None = None,
) -> Iterator[Record]:
    """Stream the sequences of a file, which messages call `name`. One without any is an error.

    What the user should hear is added to `notes`. With `counts`, what can be counted is added
    there instead, so that the pieces of one file can be summed and given to `count_notes`.
    """
    with decompressed(path, name, logs=reading.format in LOGS) as stream:
        document = _document(stream, name, reading, notes)
        yield from _parse(document)
    if counts is None:
        notes += count_notes(document.counts, reading, name)
    else:
        counts.update(document.counts)


def _document(stream: BinaryIO, name: str, reading: Reading, notes: list[str]) -> Document:
    if reading.format in LOGS:
        unsure = reading.format if starts_with(stream, rb"\s*<|\xff\xfe<|\xfe\xff\0<") else "csv"
        reading = replace(reading, format=unlined_format(name, stream) or unsure)
    if format_named(reading).magic:
        unit = "line" if reading.format == "xes" else "row"
        return Document(name, (), reading, notes, stream=stream, unit=unit)
    return Document(name, lines_of(stream, name, reading.encoding), reading, notes)


def format_within(file: Path, reading: Reading) -> str | None:
    """The format that a file's content leaves no doubt of. Reading says what is wrong with it."""
    with suppress(InputError), decompressed(file, str(file), logs=True) as stream:
        if found := unlined_format(str(file), stream):
            return found
        opening = Document(str(file), lines_of(stream, str(file), reading.encoding), reading)
        lines = opening.first_lines()
        if lines and CASE in lines[0] and ACTIVITY in lines[0].replace(CASE, ""):
            return "csv"
        return "tokens" if surely_have_ids(lines) else None
    return None


def begins_with_ids(path: Path | BinaryIO, name: str, reading: Reading) -> bool:
    """Whether `tokens` would read the file's lines as each beginning with an id."""
    with decompressed(path, name) as stream:
        opening = Document(name, lines_of(stream, name, reading.encoding), reading)
        return have_ids(opening.first_lines())


def count_notes(counts: Counter[str], reading: Reading, name: str) -> list[str]:
    """Word what `read_records` counted in the file `name`."""
    return [
        text.format(name=name, count=counts[key], format=reading.format)
        for key, text in _COUNTED.items()
        if counts[key]
    ]


def _parse(document: Document) -> Iterator[Record]:
    own, record = format_named(document.reading), None
    if own.takes_anything:
        note_doubts(document)
    for record in own.parse(document):
        yield record
    if record is None:
        raise InputError(f"{document.name} is empty: it holds no sequences.")
