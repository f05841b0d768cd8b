"""Tagged JSON lines that are arrays: of the inputs and their tags, or of [input, tag] pairs.

Lines that are objects make a table.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from hankelspan.errors import InputError, message_of
from hankelspan.formats.lines import are_objects, json_of
from hankelspan.formats.records import Document, FileFormat, Needs, as_symbols, excerpt
from hankelspan.formats.tagged import Sentence, as_given, checked_tags, json_line


def _sentences(document: Document, needs: Needs) -> Iterator[Sentence]:
    paired = any(_holds_pairs(line) for _, line in document.opening[:100])
    for number, line in document.lines:
        if line.strip():
            value = json_of(document, number, line, "a JSON object or array")
            try:
                yield _sentence(number, value, paired, needs.use == "required")
            except InputError as error:
                raise document.error(number, message_of(error)) from None


def _holds_pairs(line: str) -> bool:
    """Two pairs could also be two inputs and their tags, so they decide nothing."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return _nested(value) and len(value) != 2 and all(len(item) == 2 for item in value)


def _nested(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} == {list}


def _sentence(number: int, value: Any, paired: bool, required: bool) -> Sentence:
    sides: list[Any]
    if not _nested(value):
        sides, paired = [value, []], False
    elif not paired and len(value) == 2:
        sides = value
    elif paired and all(len(pair) == 2 for pair in value):
        sides = list(zip(*value, strict=True))
    else:
        raise InputError(f"{excerpt(value)} is not inputs and their tags, as the first lines are.")
    inputs, tags = map(as_symbols, sides)
    return Sentence(
        number, inputs, checked_tags(inputs, tags, required), partial(_text, sides, paired)
    )


def _text(sides: list[Any], paired: bool, tags: Sequence[str]) -> str:
    new = sides[0], as_given(tags, sides[1])
    return json_line(list(zip(*new, strict=True)) if paired else new)


def _signature(lines: list[str]) -> bool:
    return are_objects(lines) or bool(re.match(r'\s*\[\s*(\[\s*"|"[^"]*"\s*,\s*")', lines[0]))


JSONL = FileFormat(None, None, r"\.(jsonl|ndjson|json)$", _signature, sentences=_sentences)
