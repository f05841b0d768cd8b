"""Tagged JSON lines that are arrays: [inputs, tags], or [input, tag] pairs. Objects are a table."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from hankelspan.errors import InputError, message_of
from hankelspan.formats.lines import are_objects, json_values
from hankelspan.formats.records import Document, FileFormat, Needs, as_symbols, excerpt
from hankelspan.formats.tagged import Sentence, as_given, check_tags, json_line


def _sentences(document: Document, needs: Needs) -> Iterator[Sentence]:
    """Yield a sentence for each line of JSON, which is [inputs, tags] or [input, tag] pairs.

    The first lines decide which of the two. A flat array is inputs without tags.
    """
    paired = any(_holds_pairs(line) for _, line in document.opening[:100])
    for number, value in json_values(document, document.lines, "object or array"):
        sides: list[Any] = value
        if not (nested := _is_nested(value)):
            sides = [value, []]
        elif paired and all(len(pair) == 2 for pair in value):
            sides = list(zip(*value, strict=True))
        elif paired or len(value) != 2:
            problem = f"{excerpt(value)} is not inputs and their tags, as the first lines are."
            raise document.error(problem, number)
        try:
            inputs, tags = map(as_symbols, sides)
            tags = check_tags(inputs, tags, needs.use == "required")
        except InputError as error:
            raise document.error(message_of(error), number) from None
        yield Sentence(number, inputs, tags, partial(_retag, sides, paired and nested))


def _holds_pairs(line: str) -> bool:
    """Return whether a line is certainly a JSON array of [input, tag] pairs.

    Exactly two pairs give False, since they could also be [inputs, tags].
    """
    with suppress(ValueError, RecursionError):
        value = json.loads(line)
        return _is_nested(value) and len(value) != 2 and all(len(item) == 2 for item in value)
    return False


def _is_nested(value: Any) -> bool:
    """Return whether a value is a list of one or more lists."""
    return isinstance(value, list) and {type(item) for item in value} == {list}


def _retag(sides: list[Any], paired: bool, tags: Sequence[str]) -> str:
    """Return a line of JSON with the inputs `sides[0]`, and `tags` in place of `sides[1]`.

    It is a list of [input, tag] pairs if `paired`, and otherwise [inputs, tags].
    """
    new = sides[0], as_given(tags, sides[1])
    return json_line(list(zip(*new, strict=True)) if paired else new)


def _signature(lines: list[str]) -> bool:
    """Return whether a file's first lines look like tagged JSON: objects, or arrays of strings."""
    return are_objects(lines) or bool(re.match(r'\s*\[\s*(\[\s*"|"[^"]*"\s*,\s*")', lines[0]))


JSONL = FileFormat(names=r"\.(jsonl|ndjson|json)$", signature=_signature, sentences=_sentences)
