"""Hand over the lines of a stream as they arrive, and go on after those that cannot be read."""

import queue
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from threading import Thread
from typing import TypeVar

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import Line
from hankelspan.notes import current_listener

T = TypeVar("T")

_BATCH = 2000  # lines
_PATIENCE = 0.05  # seconds that the first batch waits for each of 20 lines, to show the layout
_TICK = 0.2  # seconds without a line, after which a batch is empty
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # what lenient decoding lets through


def ready_batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Read `lines` in a thread, and yield batches of those that have arrived so far.

    A slow source gives single lines, and a silent one empty batches. Only the first lines wait
    briefly for more, so that the format can be detected from them.
    """
    arrived: queue.Queue[Line | Exception] = queue.Queue(_BATCH)

    def read() -> None:
        """Queue every line, and then the exception that ended them."""
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    patience = _PATIENCE
    while True:
        batch: list[Line] = []
        last = None
        with suppress(queue.Empty):
            while len(batch) < _BATCH:
                wait = _TICK if not batch else patience if len(batch) < 20 else 0
                if isinstance(last := arrived.get(timeout=wait), Exception):
                    break
                batch.append(last)
        patience *= not batch
        yield batch
        if isinstance(last, StopIteration):
            return
        if isinstance(last, Exception):
            raise last


def is_text(line: Line) -> bool:
    """Return whether a leniently decoded line is free of NULs and of undecodable bytes."""
    return not _NOT_TEXT.search(line[1])


class BadLines:
    """Reports the lines of the stream `name` that cannot be read, and counts them."""

    def __init__(self, name: str, encoding: str) -> None:
        """Set up to count the bad lines of the stream `name`, which is text in `encoding`."""
        self.name, self._encoding = name, encoding
        self._count = self._first = 0

    def read(self, lines: list[Line], parse: Callable[[list[Line]], Iterable[T]]) -> list[T]:
        """Return the items that `parse` reads from `lines`, skipping and reporting any bad line.

        A batch that is not text, or raises `InputError`, is halved until the bad lines are alone.
        """
        try:
            if not all(map(is_text, lines)):
                raise InputError(
                    f"{self.name}, line {lines[0][0]}: the bytes are not {self._encoding} text. "
                    f"Check {option('encoding')}."
                )
            return list(parse(lines)) if lines else []
        except InputError as error:
            message = message_of(error)
        if half := len(lines) // 2:
            return self.read(lines[:half], parse) + self.read(lines[half:], parse)
        self._count, self._first = self._count + 1, self._first or lines[0][0]
        place = f"{self.name}, line {lines[0][0]}: "
        current_listener().skipped(message if message.startswith(place) else place + message)
        return []

    def finish(self) -> None:
        """Raise an `InputError` if any line was bad."""
        if self._count:
            raise InputError(
                f"Lines of {self.name} could not be read and were skipped, {self._count:,} in all. "
                f"The first is line {self._first}."
            )
