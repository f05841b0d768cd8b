"""Write results to standard output, and notes and summaries to standard error."""

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hankelspan.cli.summaries import run_text
from hankelspan.errors import InputError, RunError, as_flags
from hankelspan.notes import Listener
from hankelspan.paths import as_path, is_remote
from hankelspan.text import cell, for_terminal


class Stopped(BaseException):
    """The command is to end at once: a signal came, or the reader of its output went away."""

    def __init__(self, code: int, message: str = "") -> None:
        """Record the exit status `code`, and the message to print, if any."""
        self.code, self.message = code, message


class Terminal(Listener):
    """Print a command's notes, each once, and the summary of its run."""

    def __init__(self, quiet: bool, json: bool) -> None:
        """With `quiet`, print no messages. With `json`, write a run's summary as JSON too."""
        self._quiet, self._json = quiet, json
        self._printed: set[str] = set()

    def spell(self, message: str) -> str:
        """Return `message` with the options that it names written as flags."""
        return as_flags(message)

    def note(self, message: str) -> None:
        """Print a note on standard error, unless it was printed before or `quiet` is set."""
        if message not in self._printed:
            self._printed.add(message)
            self.tell(f"Note: {self.spell(message)}", "yellow")

    def skipped(self, message: str) -> None:
        """Print a bad line's error on standard error, even with `--quiet`."""
        say(f"Skipped: {self.spell(message)}", "red")

    def finished(self, summary: dict[str, Any], output: str | None) -> None:
        """Print a run's summary and its `output` file on standard error, unless `quiet` is set.

        With `json`, also write the summary to standard output.
        """
        self.tell(run_text(summary, output).rstrip())
        if self._json:
            emit_json(summary)

    def tell(self, message: str, style: str = "") -> None:
        """Print a message on standard error in the Rich `style`, unless `quiet` is set."""
        if not self._quiet:
            say(message, style)


@contextmanager
def _writing() -> Iterator[None]:
    """Guard a write to standard output: a closed pipe raises `Stopped`, other failures `RunError`.

    After either, standard output is redirected to the null device, so a later flush cannot fail.
    """
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise Stopped(0) from None
        raise RunError(f"Cannot write to standard output: {error.strerror}.") from None


def emit(text: str) -> None:
    """Write text to standard output, escaping control characters if that is a terminal."""
    if sys.stdout.isatty():
        text = for_terminal(text)
    with _writing():
        sys.stdout.write(text)


def emit_json(value: Any) -> None:
    """Write a value as one line of JSON."""
    emit(json.dumps(value) + "\n")


def emit_row(cells: list[str]) -> None:
    """Write cells as one line, separated by tabs. A cell's tabs and line breaks are escaped."""
    emit("\t".join(map(cell, cells)) + "\n")


def flush() -> None:
    """Flush standard output."""
    with _writing():
        sys.stdout.flush()


def say(message: str, style: str = "") -> None:
    """Print a message on standard error."""
    from hankelspan import console

    console.say(message, style)


def streamed_input(name: str) -> Path:
    """Return the path of a command's input, and refuse one that is also its standard output.

    A command that streams into its own input would read its results for ever.
    """
    from hankelspan.formats.files import STDIN
    from hankelspan.formats.inputs import Input

    path = as_path(name)
    for file in Input.of(path).files:
        if is_remote(file):
            continue
        with suppress(OSError):  # reading says what is wrong with the file
            source = os.fstat(0) if str(file) == STDIN else file.stat()
            if stat.S_ISREG(source.st_mode) and os.path.samestat(source, os.fstat(1)):
                raise InputError(f"{file} is both the input and the output. Write to another file.")
    return path
