"""Formats with a sequence on each line: characters, tokens and JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.ids import have_ids, record_with_id
from hankelspan.formats.records import Document, FileFormat, Record, Sample, as_symbols, excerpt


def _sequence_lines(document: Document) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for each line of the document.

    Blank lines are skipped and tallied in `document.counts`, unless the option `keep_blank` is set.
    """
    keep = document.reading.keep_blank
    for number, line in document:
        if keep or (line and not line.isspace()):
            yield number, line
        else:
            document.counts["blank"] += 1


def _parse_chars(document: Document) -> Iterator[Record]:
    """Yield a record for each line, whose symbols are its characters.

    Lines that end in white space are tallied in `document.counts["padded"]`.
    """
    for number, line in _sequence_lines(document):
        if line[-1:].isspace():
            document.counts["padded"] += 1
        yield Record(number, line)


def _parse_tokens(document: Document) -> Iterator[Record]:
    """Yield each line's tokens, with its id if the file's lines begin with one."""
    lines = _sequence_lines(document)
    if have_ids(document.first_lines()) if document.ids is None else document.ids:
        return filter(None, (record_with_id(document, *pair) for pair in lines))
    return (Record(number, line.split()) for number, line in lines)


def json_values(
    document: Document, lines: Iterable[tuple[int, str]], kind: str
) -> Iterator[tuple[int, Any]]:
    """Yield (number, JSON value) for each of a document's `lines` that is not blank.

    Invalid JSON is refused in a message that says which `kind` of value was expected.
    """
    for number, line in lines:
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError):
            problem = f"{excerpt(line)} is not a JSON {kind}, whole on one line."
            raise document.error(f"{problem} Check {option('format')}.", number) from None


def _parse_jsonl(document: Document) -> Iterator[Record]:
    """Yield the JSON string or array on each line as a sequence."""
    for number, value in json_values(document, document.lines, "string or array"):
        try:
            yield Record(number, as_symbols(value))
        except InputError as error:
            raise document.error(message_of(error), number) from None


def are_objects(lines: list[str]) -> bool:
    """Return whether the first two lines each begin a JSON object."""
    return all(re.match(r'\s*\{\s*("[^"]*"\s*:|\})', line) for line in lines[:2])


def is_object_array(lines: list[str]) -> bool:
    """Return whether a file's first lines begin one JSON array of objects."""
    return "".join("".join(lines[:2])[:200].split()).startswith("[{")


def _is_json(lines: list[str]) -> bool:
    """Return whether the lines hold JSON objects or flat arrays. Truncated lines are skipped."""
    if is_object_array(lines):
        return True
    try:
        values = [json.loads(line) for line in lines if len(line) < 20_000]
    except (ValueError, RecursionError):
        return False
    flat = all(isinstance(v, list) and set(map(type, v)) <= {str, int} for v in values)
    return are_objects(lines) or (flat and any(values))


def _write(as_line: Callable[[list[str]], str], sample: Sample) -> Iterator[str]:
    """Yield each sequence as a line, whose text `as_line` makes from its symbols."""
    return (as_line(list(sequence)) + "\n" for sequence in sample.sequences)


CHARS = FileFormat(_parse_chars, partial(_write, "".join), splits=True)
TOKENS = FileFormat(_parse_tokens, partial(_write, " ".join), splits=True)
JSONL = FileFormat(
    _parse_jsonl, partial(_write, json.dumps), r"\.(jsonl|ndjson)$", _is_json, splits=True
)
