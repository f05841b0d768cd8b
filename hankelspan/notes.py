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
    """Receives what a call has to say besides its result. This one is Python's."""

    def spell(self, message: str) -> str:
        """Spell the options that a message names."""
        return as_parameters(message)

    def note(self, message: str) -> None:
        """Warn at the caller's own line, however deep in the package this is."""
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").startswith("hankelspan."):
            frame, level = frame.f_back, level + 1
        warnings.warn(self.spell(message), stacklevel=level)

    def tell(self, message: str) -> None:
        """Receive a line that reports success. Python has the call's result instead."""

    def finished(self, summary: dict[str, Any], output: str | None) -> None:
        """Receive a finished run's summary, as `--json` prints it, and the file that it wrote."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def current_listener() -> Listener:
    """Return the listener of the innermost `listening`, or else Python's."""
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
    """Tell the user something that does not stop the call."""
    current_listener().note(message)
