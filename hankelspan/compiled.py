"""The decorators that compile hot loops with numba, and the array types that they take.

Each kernel is used with one set of dtypes, so that it compiles once.

Apart from `allocation.py`, the workarounds that need numba's internals are here: `_KernelCache`,
the `_nrt` option and the bit counts. All are needed up to at least numba 0.68. For each,
`tests/test_compiled.py` fails once numba no longer needs or supports it.
"""

import inspect
import logging
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    InTreeCacheLocator,
    UserProvidedCacheLocator,
)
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
_callbacks: list[Callable[[], None]] = []  # see `on_compilation`


class _ReadOnlyLocator(InTreeCacheLocator):
    """The cache beside the code, for when no folder at all is writable."""

    def ensure_cache_path(self) -> None:
        """Accept the folder without trying to write to it."""


class _KernelCacheImpl(CompileResultCacheImpl):
    """numba's choice of a cache folder, with a read-only one as the last resort."""

    _locator_classes = [*CompileResultCacheImpl._locator_classes, _ReadOnlyLocator]  # noqa: RUF012


class _KernelCache(FunctionCache):
    """numba's on-disk cache, changed so that it is never stale and never raises.

    A kernel holds copies of the kernels that it calls and of the constants that it reads, but numba
    checks only the kernel's own file. Here the cache's file names include a digest of all the
    source that the kernel's module imports. Each signature and kind of processor has files of its
    own, since two processes that add to one index can leave it pointing at each other's code. A
    cache that is full, unreadable or truncated only costs a compilation. numba ignores a folder
    that it cannot write to, and this reads it too.
    """

    _impl_class = _KernelCacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        """Locate the cache of `function`, whose files are named by the digest of its source.

        The folder that numba chose is read first, and is the only one written. `NUMBA_CACHE_DIR`,
        or else the folder beside the code, is read too, even if it is not writable.
        """
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._digest = module_digest(function.__module__)
        self._base = self._impl.filename_base
        source = inspect.getfile(function)
        if not function.__module__.startswith("hankelspan."):  # its source is not in the digest
            self._digest += f"-{zlib.crc32(Path(source).read_bytes()):x}"
        locator: Any = UserProvidedCacheLocator if numba.config.CACHE_DIR else InTreeCacheLocator  # type: ignore[attr-defined]
        shared = locator(function, source).get_cache_path()
        self._folders = list(dict.fromkeys([self.cache_path, shared]))

    def files(self, sig: Any, codegen: Any) -> list[IndexDataCacheFile]:
        """Return the index for the signature `sig` and the processor of `codegen`, by folder."""
        variant = zlib.crc32(repr((sig, codegen.magic_tuple(), numba.__version__)).encode())
        name = f"{self._base}.{self._digest}.{variant:x}"
        return [IndexDataCacheFile(folder, name, self._digest) for folder in self._folders]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached kernel for the signature `sig`, or None if it has to be compiled.

        In that case the user is told, and any unreadable index is deleted. numba's method first
        imports its whole compiler, which takes a sixth of a small job's time. Cached code needs
        only the runtime.
        """
        rtsys.initialize(target_context)
        for file in self.files(sig, target_context.codegen()):
            try:
                key = self._index_key(sig, target_context.codegen())  # type: ignore[no-untyped-call]
                if (data := file.load(key)) is not None:
                    return self._impl.rebuild(target_context, data)
            except Exception:
                _delete_index(file)
        announce_compilation()
        for callback in _callbacks.copy():
            callback()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save a compiled kernel, and delete its cache files for other versions of the source.

        A failure is not raised: the kernel's index is deleted instead.
        """
        self._cache_file = self.files(sig, data.codegen)[0]
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
            for file in Path(self.cache_path).glob(f"{self._base.partition('-')[0]}-*.nb[ic]"):
                if self._digest not in file.name:
                    file.unlink(missing_ok=True)
        except Exception:
            _delete_index(self._cache_file)


def _delete_index(file: IndexDataCacheFile) -> None:
    """Delete a kernel's index file after a failure.

    numba writes the index before the code, so the index alone may point to an older kernel.
    """
    with suppress(OSError):
        Path(file._index_path).unlink()


@cache
def announce_compilation() -> None:
    """Log a warning that kernels are being compiled, once in a process."""
    logging.getLogger(__name__).warning(
        "Compiling kernels. This takes up to a minute for each job, and later runs reuse them."
    )


@contextmanager
def on_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Within the block, call `callback` whenever this process begins to compile a kernel."""
    _callbacks.append(callback)
    try:
        yield
    finally:
        _callbacks.remove(callback)


def _signature(types: str) -> Any:
    """Return the numba types that a line of the package's own list of kernels spells.

    The notation is numba's, with `named("module:Class", types)` added for a named tuple.
    """

    def named(name: str, fields: Any) -> Any:
        """Return the type of the named tuple `name`, whose `fields` have these types."""
        return numba.types.BaseTuple.from_types(fields, resolve_name(f"hankelspan.{name}"))

    return eval(types, {**vars(numba.types), "named": named})


def specialise(compiled: Any, types: str) -> None:
    """Load or compile a kernel for the argument `types`, as `_signature` reads them."""
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        compiled.compile(_signature(types))


def is_cached(compiled: Any, types: str) -> bool:
    """Return whether the disk cache holds a kernel for the argument `types`, or none is needed."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return True
    if not isinstance(compiled._cache, _KernelCache):
        return False
    files = compiled._cache.files(_signature(types), compiled.targetctx.codegen())
    return any(Path(file._index_path).exists() for file in files)


def can_cache(compiled: Any) -> bool:
    """Return whether a kernel that is compiled now can be saved for other processes."""
    return bool(compiled.stats.cache_path) and os.access(compiled.stats.cache_path, os.W_OK)


def _compile(function: F, **options: Any) -> F:
    """Wrap `function` in `numba.njit` with the given options, and attach a `_KernelCache`."""
    dispatcher = numba.njit(**_COMMON_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # its source is no file: compile in each process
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
