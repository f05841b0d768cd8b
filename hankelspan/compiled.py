"""Array types, and the decorator that compiles hot loops.

Each kernel is used with one set of dtypes, so that it compiles once.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

from hankelspan.version import module_digest

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# A caller optimises its own copy of such a kernel again, which may round differently. Unless that
# copy is inlined, the run that compiles uses the original, and later runs the copy.
_REORDER: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}
# No kernel is called through a C pointer, so none need compile a wrapper for that.
_ALWAYS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _OptionalCache(FunctionCache):
    """numba's cache, but one that is full, unreadable or cut short only costs a compilation.

    A kernel holds copies of the kernels that it calls, and of the constants that it reads, while
    numba checks only the kernel's own file. So the cache's files are named by all that source.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._digest, self._base = module_digest(function.__module__), self._impl.filename_base
        self._cache_file = IndexDataCacheFile(
            self.cache_path, f"{self._base}.{self._digest}", self._impl.locator.get_source_stamp()
        )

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
            for file in Path(self.cache_path).glob(f"{self._base.partition('-')[0]}-*.nb[ic]"):
                if self._digest not in file.name:
                    file.unlink(missing_ok=True)
        except Exception:
            self._forget()

    def _forget(self) -> None:
        """The index is written before the code, and alone it may point to an older kernel's."""
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def _compile(function: F, **options: Any) -> F:
    dispatcher = numba.njit(**_ALWAYS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _OptionalCache(function)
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
