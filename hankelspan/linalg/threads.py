"""How many threads a computation uses, in BLAS and in sparse products."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

allowed = ContextVar("threads", default=1)  # the threads that the current task may use


def blas() -> ThreadpoolController:
    """A controller sees only libraries that are loaded, and SciPy's comes with `scipy.linalg`."""
    return _controller("scipy.linalg" in sys.modules)


@cache
def _controller(_with_scipy: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    return int(min((library["num_threads"] for library in blas().info()), default=1))


def _ceiling() -> int | None:
    """The first of these variables that is set. OpenMP's may list a count for each nesting."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        count = os.environ.get(name, "").partition(",")[0].strip()
        if count.isdecimal():
            return int(count)
    return None


@contextmanager
def using(threads: int) -> Iterator[None]:
    """Compute on `threads` within the block, or on fewer if the environment allows fewer."""
    threads = min(threads, _ceiling() or threads)
    token = allowed.set(threads)
    try:
        with blas().limit(limits=threads):
            yield
    finally:
        allowed.reset(token)


def mapped(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """For work whose products are too small for BLAS's threads: as many take an item each.
    The first item goes alone, so that what `function` caches is made once."""
    found = list(map(function, items[:1]))
    if len(items) < 3 or (threads := blas_threads()) == 1:
        return found + list(map(function, items[1:]))
    with blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return found + list(pool.map(function, items[1:]))
