"""Array types, and the decorator that compiles hot loops.

Each kernel is used with one set of dtypes, so that it compiles once. numba's cache does not notice
a change to a kernel in another file: after editing one that others import, delete `__pycache__`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def _compile(function: F, **options: Any) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile with exact arithmetic."""
    return _compile(function)


def inline_kernel(function: F) -> F:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def simd_kernel(function: F) -> F:
    """Compile floating-point loops whose sums may be reordered into vector instructions."""
    return _compile(function, fastmath=_REORDER)


def bare_kernel(function: F) -> F:
    """A `simd_kernel` that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, fastmath=_REORDER, _nrt=False)


def indices(mask: Array) -> Array:
    """Where `mask` is true, in the 32-bit type that kernels take."""
    return np.flatnonzero(mask).astype(np.int32)
