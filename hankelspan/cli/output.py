"""Results on standard output, and notes on standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hankelspan.errors import RunError, as_flags
from hankelspan.text import cell, for_terminal

if TYPE_CHECKING:
    from hankelspan.formats.records import Record

Rows = list[list[str]]


class Stopped(BaseException):
    """The command is to end at once: a signal came, or its reader went away."""

    def __init__(self, code: int, message: str = "") -> None:
        self.code, self.message = code, message


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise Stopped(0) from None
        raise RunError(f"Cannot write to standard output: {error.strerror}.") from None


def emit(text: str) -> None:
    """A terminal gets control characters as escapes; a file or a pipe gets them as they are."""
    if sys.stdout.isatty():
        text = for_terminal(text)
    with _writing():
        sys.stdout.write(text)


def emit_json(value: Any) -> None:
    emit(json.dumps(value) + "\n")


def place_of(record: "Record") -> dict[str, object]:
    """The keys that begin a sequence's line of JSON."""
    return {"line": record.line} | ({} if record.name is None else {"id": record.name})


def flush() -> None:
    with _writing():
        sys.stdout.flush()


def say(message: str, style: str = "") -> None:
    from hankelspan.api import console

    console.say(message, style)


def note(message: str, quiet: bool) -> None:
    if not quiet:
        say(f"Note: {as_flags(message)}", "yellow")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def aligned(rows: Rows, right: bool = False) -> str:
    """Rows as columns of text. With `right`, all columns but the first are set flush right."""
    rows = [list(map(cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(row: list[str]) -> str:
        cells = enumerate(zip(row, widths, strict=True))
        return "  ".join(c.rjust(w) if right and i else c.ljust(w) for i, (c, w) in cells).rstrip()

    return "".join(line(row) + "\n" for row in rows)
