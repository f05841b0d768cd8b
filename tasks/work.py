"""The frame around every task: look for its checkpoint, else run it and publish."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hankelspan.errors import RunError
from hankelspan.storage.checkpoints import Checkpoints

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    """A task's surroundings: its checkpoint's name, and the bytes that it may allocate.

    `cores` is what BLAS may use: "all" for a task with no sibling beside it, "one" otherwise, and
    "unchanged" in the caller's own process.
    """

    checkpoints: Checkpoints
    name: str
    memory: float
    cores: str

    def load(self, kind: type[T], name: str) -> T:
        return self.checkpoints.load(kind, name)

    def report(self, activity: str) -> None:
        self.checkpoints.report(self.name, activity)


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
    facts = work.checkpoints.facts(work.name)
    reused = facts is not None
    if facts is None:
        try:
            with blas().limit(limits={"all": _cores(), "one": 1}.get(work.cores), user_api="blas"):
                facts = work.checkpoints.publish(work.name, function(work, *arguments))
        except MemoryError:
            raise RunError(
                f"The task {work.name} ran out of memory. Give workers more with --memory-limit, "
                "or lower --max-length or --states."
            ) from None
        finally:
            work.checkpoints.report(work.name, None)
    return Receipt(work.name, facts, reused, time.perf_counter() - began)


@cache
def blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries that are loaded)

    return ThreadpoolController()


@cache
def _cores() -> int:
    import psutil

    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
