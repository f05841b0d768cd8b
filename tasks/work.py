"""Run one task: reuse its checkpoint if there is one, or else compute and publish it."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from hankelspan import limits
from hankelspan.errors import RunError, option
from hankelspan.linalg.threads import limit_threads
from hankelspan.storage.checkpoints import Checkpoints, EncodedCheckpoint

T = TypeVar("T")

_WRITE_SHARE = 16  # a write that overlaps the next task holds under 1 / this of the memory


@dataclass(frozen=True)
class Work:
    """A task's context: the store's checkpoints, its own `name`, and its share of a worker.

    `spare` is the worker's free memory in bytes, shared by up to `sharing` tasks. `threads` is how
    many the task may compute on; None stands for all of the worker's cores. With `thorough`, an
    existing checkpoint is read whole before it is trusted.
    """

    checkpoints: Checkpoints
    name: str
    spare: float
    threads: int | None
    sharing: int = 1
    thorough: bool = True

    @property
    def memory(self) -> float:
        """The bytes that this task may use."""
        return self.spare / self.sharing

    def load(self, kind: type[T], name: str) -> T:
        """Return the value of a checkpoint, with all its arrays."""
        return self.checkpoints.load(kind, name)

    def load_lazily(self, kind: type[T], name: str) -> T:
        """Return a checkpoint's value, with arrays that are read only where they are sliced.

        A sparse matrix becomes None.
        """
        return self.checkpoints.load_lazily(kind, name)

    def cached(self, make: Callable[..., T], *names: Hashable) -> T:
        """Return `make(checkpoints, *names)`, cached for this process's next few tasks."""
        return cast(T, _cached_call(make, self.checkpoints, *names))

    def publish_pieces(self, values: Iterable[object]) -> list[str]:
        """Store each of `values` as a checkpoint as it is produced, and return their names.

        This is for results too large for memory. The task's own result must list the names in a
        field `pieces`; its checkpoint then counts as intact only if all these checkpoints are.
        """
        names: list[str] = []
        for value in values:
            names.append(f"{self.name}.{len(names)}")
            self.checkpoints.publish(names[-1], value)
        return names

    def report(self, activity: str) -> None:
        """Record what a long task is doing, for `status` to show."""
        self.checkpoints.set_activity(self.name, activity)


@lru_cache(maxsize=6)
def _cached_call(make: Callable[..., object], *arguments: Hashable) -> object:
    """Return `make(*arguments)`, keeping the last few results."""
    return make(*arguments)


def clear_cache() -> None:
    """Clear this process's cache of what tasks have loaded."""
    _cached_call.cache_clear()


@dataclass(frozen=True)
class Receipt:
    """What a finished task returns, small enough to pass between workers.

    `facts` is its result without arrays, `reused` says that the checkpoint already existed, and
    `seconds` is how long it kept a worker from other tasks.
    """

    name: str
    facts: dict[str, Any]
    reused: bool
    seconds: float


def execute(
    work: Work,
    function: Callable[..., object],
    arguments: Sequence[Any],
    writing: Callable[[], AbstractContextManager[bool | None]] = nullcontext,
) -> Receipt:
    """Return a task's receipt, first computing and publishing its checkpoint unless it is intact.

    The checkpoint is `function(work, *arguments)`, run within the task's share of threads and
    memory. A `MemoryError` becomes a `RunError`. If the write will mostly wait for the store, and
    holds little memory, it is made within `writing()`, which gives True if it has let
    another task start.
    """
    began = time.perf_counter()
    left = None
    facts = work.checkpoints.facts(work.name, work.thorough)
    reused = facts is not None
    if facts is None:
        try:
            with limit_threads(work.threads or _cores()), limits.shared_by(work.sharing):
                result = EncodedCheckpoint.of(work.name, function(work, *arguments))
            waits = work.checkpoints.backend.durable and result.size < work.memory / _WRITE_SHARE
            with writing() if waits else nullcontext() as overlapped:
                left = time.perf_counter() if overlapped else None
                work.checkpoints.write(result)
            facts = result.facts
        except MemoryError:
            raise RunError(
                f"The task {work.name} ran out of memory. Give workers more with "
                f"{option('Cluster.memory_limit')}, "
                f"or run fewer at a time with {option('Cluster.workers')}."
            ) from None
        finally:
            work.checkpoints.set_activity(work.name, None)
    return Receipt(work.name, facts, reused, (left or time.perf_counter()) - began)


@cache
def _cores() -> int:
    """Return the number of cores that this process may run on."""
    import psutil

    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
