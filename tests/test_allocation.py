"""The array constructors for kernels, against NumPy's."""

import ast
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import hankelspan
from hankelspan.allocation import empty, full, zeros


def constructions(size, like):
    return (
        zeros(size),
        zeros((size, 2), like.dtype),
        full(size, 1),
        full((2, size, 3), -1, np.int32),
        full(size, True, np.bool_),
        full(size, 0.1, np.float32),
    )


def test_a_kernel_gets_the_arrays_that_numpy_makes():
    compiled, like = numba.njit(constructions), np.ones(1, np.uint8)
    for size in (0, 1, 1000, 1000):  # the last call reuses memory
        for ours, numpys in zip(compiled(size, like), constructions(size, like), strict=True):
            np.testing.assert_array_equal(ours, numpys, strict=True)
            assert ours.flags.c_contiguous
            ours.fill(1)


def test_an_impossible_size_is_an_error():
    allocate = numba.njit(lambda size: empty((size, 2), np.int16))
    assert (allocate(3).shape, allocate(3).dtype) == ((3, 2), np.int16)
    for size, error in ((-1, ValueError), (1 << 62, ValueError), (1 << 58, MemoryError)):
        with pytest.raises(error):
            allocate(size)


def test_numba_still_compiles_numpys_constructors_as_functions_of_their_own():
    def compilations(function):
        with event.install_recorder("numba:compile") as recorder:
            numba.njit(function)()
        return len(recorder.buffer) // 2

    compilations(lambda: empty(1))  # numba's allocator compiles once
    assert compilations(lambda: zeros((1, 1, 1, 1), np.int8)) == 1
    assert compilations(lambda: np.zeros((1, 1, 1, 1), np.int8)) > 1


def test_no_kernel_uses_numpys_constructors():
    files = Path(hankelspan.__file__).parent.rglob("*.py")
    kernels = [
        node
        for file in files
        for node in ast.parse(file.read_text("utf-8")).body
        if any(ast.unparse(each).endswith("kernel") for each in getattr(node, "decorator_list", ()))
    ]
    slow = {"np.empty", "np.empty_like", "np.full", "np.ones", "np.zeros", "np.zeros_like"}
    calls = ((k.name, n.func) for k in kernels for n in ast.walk(k) if isinstance(n, ast.Call))
    assert len(kernels) > 100
    assert [name for name, called in calls if ast.unparse(called) in slow] == []
