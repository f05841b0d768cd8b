"""Control how many threads a computation uses, in BLAS and in sparse products."""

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

allowed_threads = ContextVar("threads", default=1)  # the threads that the current task may use


def blas() -> ThreadpoolController:
    """Return the thread controller of the BLAS libraries that are loaded now.

    A controller misses libraries loaded after it, and SciPy's BLAS loads with `scipy.linalg`.
    """
    return _controller("scipy.linalg" in sys.modules)


@cache
def _controller(_with_scipy: bool) -> ThreadpoolController:
    """Create a BLAS controller. The argument serves only as the cache key."""
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    """Return the smallest thread limit among the loaded BLAS libraries."""
    return int(min((library["num_threads"] for library in blas().info()), default=1))


def _environment_limit() -> int | None:
    """Return the thread limit that the environment variables set, or None.

    The first variable that is set wins. OpenMP's may list a count for each level of nesting.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        count = os.environ.get(name, "").partition(",")[0].strip()
        if count.isdecimal():
            return int(count)
    return None


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Use `threads` threads inside the `with` block, or fewer if the environment sets a limit."""
    threads = min(threads, _environment_limit() or threads)
    token = allowed_threads.set(threads)
    try:
        with blas().limit(limits=threads):
            yield
    finally:
        allowed_threads.reset(token)


def map_in_threads(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Map `function` over `items` on as many threads as BLAS has, with BLAS itself on one.

    This suits work whose products are too small for threaded BLAS. The first item runs alone, so
    that whatever `function` caches is computed once.
    """
    results = list(map(function, items[:1]))
    if len(items) < 3 or (threads := blas_threads()) == 1:
        return results + list(map(function, items[1:]))
    with blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return results + list(pool.map(function, items[1:]))
