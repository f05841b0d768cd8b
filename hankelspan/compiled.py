"""Array types, and the decorator that compiles hot loops.

Each kernel is used with one set of dtypes, so that it compiles once. numba's cache does not notice
a change to a kernel in another file: after editing one that others import, delete `__pycache__`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# A caller optimises its own copy of such a kernel again, which may round differently. Unless that
# copy is inlined, the run that compiles uses the original, and later runs the copy.
_REORDER: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}
# No kernel is called through a C pointer, so none need compile a wrapper for that.
_ALWAYS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _OptionalCache(FunctionCache):
    """numba's cache, but one that is full, unreadable or cut short only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own would first import all of its compiler, a sixth of a small job's time.
        Code from the cache needs only the runtime."""
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:
            return self._forget()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except Exception:
            self._forget()

    def _forget(self) -> None:
        """The index is written before the code, and alone it may point to an older kernel's."""
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def _compile(function: F, **options: Any) -> F:
    dispatcher = numba.njit(**_ALWAYS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _OptionalCache(function)  # type: ignore[no-untyped-call]
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile with exact arithmetic, whatever kernel calls it first."""
    return _compile(function, fastmath=False)


def inline_kernel(function: F) -> F:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def simd_kernel(function: F) -> F:
    """Compile floating-point loops whose sums may be reordered into vector instructions."""
    return _compile(function, **_REORDER)


def bare_kernel(function: F) -> F:
    """A `simd_kernel` that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, **_REORDER, _nrt=False)


def indices(mask: Array) -> Array:
    """Where `mask` is true, in the 32-bit type that kernels take."""
    return np.flatnonzero(mask).astype(np.int32)
