"""The decorators that compile hot loops with numba, and the array types that they take.

Each kernel is used with one set of dtypes, so that it compiles once.

The workarounds that need numba's internals are gathered here: `_KernelCache`, the `_nrt` option and
the bit counts. All are needed up to at least numba 0.68. For each, `tests/test_compiled.py` fails
once numba no longer needs or supports it.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from hankelspan.version import module_digest

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Counts of an integer's zero bits, one instruction each, for use inside kernels only. numba has no
# public equivalent, such as `int.bit_length`.
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros

# A calling kernel optimises its own copy of a fastmath kernel again, which may round differently.
# Without `forceinline`, the run that compiles would use the original, and later runs the copy.
_SIMD_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "forceinline": True,
}
_COMMON_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # no kernel is called through a C pointer
}


class _KernelCache(FunctionCache):
    """numba's on-disk cache, changed so that it is never stale and never raises.

    A kernel holds copies of the kernels that it calls and of the constants that it reads, but numba
    checks only the kernel's own file. Here the cache's file names include a digest of all the
    source that the kernel's module imports. A cache that is full, unreadable or truncated only
    costs a compilation.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._digest = module_digest(function.__module__)
        self._base = self._impl.filename_base
        self._cache_file = IndexDataCacheFile(
            self.cache_path, f"{self._base}.{self._digest}", self._impl.locator.get_source_stamp()
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load a compiled kernel, or return None if the cache has no usable one.

        numba's method first imports its whole compiler, which takes a sixth of a small job's time.
        Cached code needs only the runtime.
        """
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:
            return self._delete_index()

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save a compiled kernel, and delete its cache files for other versions of the source."""
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
            for file in Path(self.cache_path).glob(f"{self._base.partition('-')[0]}-*.nb[ic]"):
                if self._digest not in file.name:
                    file.unlink(missing_ok=True)
        except Exception:
            self._delete_index()

    def _delete_index(self) -> None:
        """Delete the kernel's index file after a failure.

        numba writes the index before the code, so the index alone may point to an older kernel.
        """
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def _compile(function: F, **options: Any) -> F:
    """Wrap `function` in `numba.njit` with the given options, and attach a `_KernelCache`."""
    dispatcher = numba.njit(**_COMMON_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function with strict IEEE arithmetic, even if a fastmath kernel calls it first."""
    return _compile(function, fastmath=False)


def inline_kernel(function: F) -> F:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def simd_kernel(function: F) -> F:
    """Compile floating-point loops whose sums may be reordered into vector instructions."""
    return _compile(function, **_SIMD_OPTIONS)


def bare_kernel(function: F) -> F:
    """Compile like `simd_kernel`, without reference counting. The function must not allocate."""
    return _compile(function, **_SIMD_OPTIONS, _nrt=False)


def indices(mask: Array) -> Array:
    """Return the positions where `mask` is true, as the int32 array that kernels take."""
    return np.flatnonzero(mask).astype(np.int32)
