"""Lines of standard input as they arrive, for a command that answers each at once."""

import queue
from collections.abc import Iterable, Iterator
from contextlib import suppress
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

_MOST = 5000  # items in a batch
_PATIENCE = 0.05  # seconds that the first batch waits for the lines that show a file's layout


def arriving(items: Iterable[T]) -> Iterator[list[T]]:
    """Batches of all that has come, which is one item while the source is the slower side."""
    arrived: queue.Queue[T | Exception] = queue.Queue(_MOST)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    patience = _PATIENCE
    while True:
        batch, last = list[T](), arrived.get()
        with suppress(queue.Empty):
            while not isinstance(last, Exception):
                batch.append(last)
                if len(batch) == _MOST:
                    break
                last = arrived.get(timeout=patience if len(batch) < 20 else 0)
        patience = 0
        if batch:
            yield batch
        if isinstance(last, StopIteration):
            return
        if isinstance(last, Exception):
            raise last
