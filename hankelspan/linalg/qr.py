"""The paper's reducer on SuiteSparseQR, in floating point."""

import subprocess
import sys
from importlib.util import find_spec
from io import BytesIO
from threading import Lock

import numpy as np
from scipy.sparse import coo_matrix, csr_array, diags_array, load_npz, save_npz

from hankelspan.compiled import Array
from hankelspan.errors import InputError, RunError, option
from hankelspan.linalg.selection import Reducer, Selection

_DEFAULT_TOLERANCE = -2  # SuiteSparse's own choice; sparseqr's default of 0 overstates the rank
_SMALL = 4_000_000  # cells, which fit in memory even when all fill in
_one_at_a_time = Lock()  # sparseqr shares one workspace between threads


def require_sparseqr() -> None:
    if find_spec("sparseqr") is None:
        raise InputError(
            "qr needs the sparseqr package. Install SuiteSparse's headers (on Debian: "
            "apt-get install libsuitesparse-dev), then run pip install '.[qr]' in hankelspan's "
            f"checkout. The default, {option('method', 'span')} {option('reducer', 'exact')}, "
            "needs neither."
        )


def reduce_by_qr(matrix: csr_array) -> Selection:
    """Two passes: independent columns first, then independent rows within them."""
    columns = independent_columns(_balanced(matrix))
    rows = independent_columns(_balanced(matrix[:, columns].T))
    if len(rows) < len(columns):
        columns = columns[independent_columns(_balanced(matrix[rows][:, columns]))]
    return Selection(rows, columns, "floating point")


def _balanced(matrix: csr_array) -> csr_array:
    """Rows, then columns, scaled to length 1. Large counts would hide small pivots."""

    def scaling(matrix: csr_array, axis: int) -> csr_array:
        return diags_array(np.maximum(matrix.power(2).sum(axis), 1e-300) ** -0.5)

    matrix = matrix.astype(np.float64)
    matrix = scaling(matrix, 1) @ matrix
    return matrix @ scaling(matrix, 0)


def independent_columns(matrix: csr_array) -> Array:
    """SuiteSparseQR crashes when memory runs out, so a large matrix gets a process of its own."""
    if matrix.shape[0] * matrix.shape[1] <= _SMALL:
        return pivot_columns(matrix)
    given = BytesIO()
    save_npz(given, matrix, compressed=False)
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=given.getvalue(), capture_output=True)
    if done.returncode:
        raise RunError(
            f"SuiteSparseQR failed on a matrix of {matrix.shape[0]:,} × {matrix.shape[1]:,} "
            f"(exit status {done.returncode}), as it does when memory runs out. Lower "
            f"{option('max_length')}, or use {option('method', 'span')} with "
            f"{option('reducer', 'exact')}, which needs far less."
        )
    columns: Array = np.load(BytesIO(done.stdout))
    return columns


def pivot_columns(matrix: csr_array) -> Array:
    import sparseqr

    with _one_at_a_time:
        _, _, order, rank = sparseqr.rz(
            coo_matrix(matrix, dtype=np.float64),
            np.zeros((matrix.shape[0], 1)),
            tolerance=_DEFAULT_TOLERANCE,
        )
    return np.arange(rank) if order is None else np.asarray(order[:rank])


REDUCER = Reducer(lambda matrix, _seed, _memory: reduce_by_qr(matrix), require=require_sparseqr)

if __name__ == "__main__":
    answer = BytesIO()
    np.save(answer, pivot_columns(load_npz(BytesIO(sys.stdin.buffer.read()))))
    sys.stdout.buffer.write(answer.getvalue())
