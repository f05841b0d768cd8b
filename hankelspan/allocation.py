"""`empty`, `zeros` and `full` for kernels: NumPy's, but quicker to compile.

numba compiles each of NumPy's as up to three functions of its own, for every dtype and number of
dimensions. These add a few instructions to the calling kernel instead, and take their arguments by
position only. They use two private functions of numba, and `tests/test_allocation.py` fails once
numba no longer needs or supports that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import DTypeLike, NDArray

Shape = int | tuple[int, ...]


def empty(shape: Shape, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return an array whose entries are not set."""
    return np.empty(shape, dtype)


def zeros(shape: Shape, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return an array of zeros."""
    return np.zeros(shape, dtype)


def full(shape: Shape, value: float, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return an array in which every entry is `value`. Its dtype does not depend on `value`."""
    return np.full(shape, value, dtype)


def _array_type(shape: Any, dtype: Any = None) -> Any:
    """Return numba's type of a new array, given its types of the `shape` and `dtype` arguments."""
    dimensions = len(shape) if isinstance(shape, types.BaseTuple) else 1
    return types.Array(types.float64 if dtype is None else dtype.dtype, dimensions, "C")


@type_callable(empty)
@type_callable(zeros)
def _type_empty(_context: Any) -> Callable[..., Any]:
    """Tell numba the result type of `empty` and `zeros`."""
    return _array_type


@type_callable(full)
def _type_full(_context: Any) -> Callable[..., Any]:
    """Tell numba the result type of `full`."""
    return lambda shape, value, dtype=None: _array_type(shape, dtype)


def _allocate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the code that allocates a call's result, and return that array's structure."""
    from numba.np.arrayobj import _empty_nd_impl, _parse_shape  # only the compiler loads this

    shape = _parse_shape(context, builder, signature.args[0], arguments[0])
    return _empty_nd_impl(context, builder, signature.return_type, shape)


@lower_builtin(empty, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_empty(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the code of a call to `empty`."""
    return _allocate(context, builder, signature, arguments)._getvalue()


@lower_builtin(zeros, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the code of a call to `zeros`."""
    array = _allocate(context, builder, signature, arguments)
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
    return array._getvalue()


@lower_builtin(full, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_full(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the code of a call to `full`."""
    array, dtype = _allocate(context, builder, signature, arguments), signature.return_type.dtype
    value = context.cast(builder, arguments[1], signature.args[1], dtype)
    with cgutils.for_range(builder, array.nitems) as loop:
        context.pack_value(builder, dtype, value, builder.gep(array.data, [loop.index]))
    return array._getvalue()
