"""Where notes and the summaries of runs go: to warnings in Python, or to the command line."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from hankelspan.errors import as_parameters


class Listener:
    """Receives a call's notes and summaries. This default, for Python, turns notes to warnings."""

    def spell(self, message: str) -> str:
        """Return `message` with the options that it names written as Python keyword arguments."""
        return as_parameters(message)

    def note(self, message: str) -> None:
        """Issue `message` as a warning, attributed to the first caller outside this package."""
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").startswith("hankelspan."):
            frame, level = frame.f_back, level + 1
        warnings.warn(self.spell(message), stacklevel=level)

    def skipped(self, message: str) -> None:
        """Issue a warning with the error `message` of a bad input line that was skipped."""
        self.note(message)

    def tell(self, message: str) -> None:
        """Receive a success message. It is ignored here, since a Python caller has the result."""

    def finished(self, summary: dict[str, Any], output: str | None) -> None:
        """Receive a finished run's summary, as `--json` prints it, and the file that it wrote.

        `output` is that file's name, or None. This default does nothing.
        """


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def current_listener() -> Listener:
    """Return the receiver of notes that `listening` set, or the default, which issues warnings."""
    return _listener.get() or Listener()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send notes and summaries to `listener` within the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def note(message: str) -> None:
    """Send a message that does not stop the call to the current listener: by default, a warning."""
    current_listener().note(message)
