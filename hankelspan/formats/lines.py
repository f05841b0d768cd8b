"""Formats with a sequence on each line: characters, tokens and JSON."""

import json
import re
from collections.abc import Iterator

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.ids import have_ids, with_id
from hankelspan.formats.records import Document, FileFormat, Record, Sample, as_symbols, excerpt


def _kept(document: Document) -> Iterator[tuple[int, str]]:
    """A line of white space alone is blank. Where blank lines are kept, it stays as it is."""
    keep = document.reading.keep_blank
    for number, line in document:
        if keep or (line and not line.isspace()):
            yield number, line
        else:
            document.counts["blank"] += 1


def _parse_chars(document: Document) -> Iterator[Record]:
    for number, line in _kept(document):
        if line[-1:].isspace():
            document.counts["padded"] += 1
        yield Record(number, line)


def _parse_tokens(document: Document) -> Iterator[Record]:
    if not (have_ids(document.first_lines()) if document.ids is None else document.ids):
        return (Record(number, line.split()) for number, line in _kept(document))
    return filter(None, (with_id(document, *pair) for pair in _kept(document)))


def json_of(document: Document, number: int, line: str, expected: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        problem = f"{excerpt(line)} is not {expected}, whole on one line. Check {option('format')}."
        raise document.error(number, problem) from None


def _parse_jsonl(document: Document) -> Iterator[Record]:
    for number, line in document.lines:
        if line.strip():
            value = json_of(document, number, line, "a JSON string or array")
            try:
                symbols = as_symbols(value)
            except InputError as error:
                raise document.error(number, message_of(error)) from None
            yield Record(number, symbols)


def are_objects(lines: list[str]) -> bool:
    return all(re.match(r'\s*\{\s*("[^"]*"\s*:|\})', line) for line in lines[:2])


def _is_json(lines: list[str]) -> bool:
    """Whether each line is an object, or a flat array. One that was cut to be looked at passes."""
    if re.match(r"\[\{", "".join("".join(lines[:2])[:200].split())):
        return True
    try:
        values = [json.loads(line) for line in lines if len(line) < 20_000]
    except (ValueError, RecursionError):
        return False
    flat = all(isinstance(v, list) and set(map(type, v)) <= {str, int} for v in values)
    return are_objects(lines) or (flat and any(values))


def _write_jsonl(sample: Sample) -> Iterator[str]:
    return (json.dumps(list(sequence)) + "\n" for sequence in sample.sequences)


CHARS = FileFormat(
    _parse_chars, lambda sample: ("".join(each) + "\n" for each in sample.sequences), splits=True
)
TOKENS = FileFormat(
    _parse_tokens, lambda sample: (" ".join(each) + "\n" for each in sample.sequences), splits=True
)
JSONL = FileFormat(_parse_jsonl, _write_jsonl, r"\.(jsonl|ndjson)$", _is_json, splits=True)
