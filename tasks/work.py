"""The frame around every task: look for its checkpoint, else run it and publish."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from hankelspan import limits
from hankelspan.errors import RunError, option
from hankelspan.linalg.threads import using
from hankelspan.storage.checkpoints import Checkpoints

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    """A task's surroundings: its checkpoint's name, and its worker's spare bytes, which it may
    have to share with `sharing` - 1 other tasks.

    `threads` is how many it may compute on; None stands for all of its worker's cores. With
    `thorough`, an existing checkpoint is read whole before it is trusted.
    """

    checkpoints: Checkpoints
    name: str
    spare: float
    threads: int | None
    sharing: int = 1
    thorough: bool = True

    @property
    def memory(self) -> float:
        return self.spare / self.sharing

    def load(self, kind: type[T], name: str) -> T:
        return self.checkpoints.load(kind, name)

    def peek(self, kind: type[T], name: str) -> T:
        return self.checkpoints.peek(kind, name)

    def remembered(self, make: Callable[..., T], *names: Hashable) -> T:
        """`make(checkpoints, *names)`, which this process keeps for its next few tasks."""
        return cast(T, _remembered(make, self.checkpoints, *names))

    def publish_pieces(self, values: Iterable[object]) -> list[str]:
        """Store a result that is too large to hold, as it comes. The task's own result is to list
        the names in a field `pieces`, and is then sound only while they are."""
        names: list[str] = []
        for value in values:
            names.append(f"{self.name}.{len(names)}")
            self.checkpoints.publish(names[-1], value)
        return names

    def report(self, activity: str) -> None:
        self.checkpoints.report(self.name, activity)


@lru_cache(maxsize=6)
def _remembered(make: Callable[..., object], *arguments: Hashable) -> object:
    return make(*arguments)


def forget() -> None:
    """Free what this process's tasks have remembered."""
    _remembered.cache_clear()


@dataclass(frozen=True)
class Receipt:
    """What a task returns: small enough to pass between workers. Times are the worker's."""

    name: str
    facts: dict[str, Any]
    reused: bool
    seconds: float


def execute(
    work: Work, function: Callable[..., object], arguments: Sequence[Any], *_upstream: Receipt
) -> Receipt:
    began = time.perf_counter()
    facts = work.checkpoints.facts(work.name, work.thorough)
    reused = facts is not None
    if facts is None:
        try:
            with using(work.threads or _cores()), limits.shared_by(work.sharing):
                facts = work.checkpoints.publish(work.name, function(work, *arguments))
        except MemoryError:
            raise RunError(
                f"The task {work.name} ran out of memory. Give workers more with "
                f"{option('Cluster.memory_limit')}, "
                f"or run fewer at a time with {option('Cluster.workers')}."
            ) from None
        finally:
            work.checkpoints.report(work.name, None)
    return Receipt(work.name, facts, reused, time.perf_counter() - began)


@cache
def _cores() -> int:
    import psutil

    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
