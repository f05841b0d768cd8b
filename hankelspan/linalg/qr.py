"""A floating-point reducer from Zhao and Penn's paper: rank-revealing QR by SuiteSparseQR."""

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
    """Raise an `InputError` that says how to install sparseqr, if it is missing."""
    if find_spec("sparseqr") is None:
        raise InputError(
            "qr needs the sparseqr package. Install SuiteSparse's headers (on Debian: "
            "apt-get install libsuitesparse-dev), then run pip install '.[qr]' in hankelspan's "
            f"checkout. The default, {option('method', 'span')} {option('reducer', 'exact')}, "
            "needs neither."
        )


def reduce_by_qr(matrix: csr_array) -> Selection:
    """Return the indices of a column basis, and of a row basis within it, found by sparse QR."""
    columns = independent_columns(_equilibrate(matrix))
    rows = independent_columns(_equilibrate(matrix[:, columns].T))
    if len(rows) < len(columns):
        columns = columns[independent_columns(_equilibrate(matrix[rows][:, columns]))]
    return Selection(rows, columns, "floating point")


def _equilibrate(matrix: csr_array) -> csr_array:
    """Scale the rows, then the columns, to unit length, so large counts hide no small pivots."""

    def scaling(matrix: csr_array, axis: int) -> csr_array:
        """Return the diagonal matrix of the inverse Euclidean norms along `axis`."""
        return diags_array(np.maximum(matrix.power(2).sum(axis), 1e-300) ** -0.5)

    matrix = matrix.astype(np.float64)
    matrix = scaling(matrix, 1) @ matrix
    return matrix @ scaling(matrix, 0)


def independent_columns(matrix: csr_array) -> Array:
    """Return the indices of a column basis, using a subprocess for a large matrix.

    SuiteSparseQR crashes when memory runs out, and would take the worker with it.
    """
    if matrix.shape[0] * matrix.shape[1] <= _SMALL:
        return pivot_columns(matrix)
    payload = BytesIO()
    save_npz(payload, matrix, compressed=False)
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.run(command, input=payload.getvalue(), capture_output=True)
    if process.returncode:
        raise RunError(
            f"SuiteSparseQR failed on a matrix of {matrix.shape[0]:,} × {matrix.shape[1]:,} "
            f"(exit status {process.returncode}), as it does when memory runs out. Lower "
            f"{option('max_length')}, or use {option('method', 'span')} with "
            f"{option('reducer', 'exact')}, which needs far less."
        )
    columns: Array = np.load(BytesIO(process.stdout))
    return columns


def pivot_columns(matrix: csr_array) -> Array:
    """Run SuiteSparseQR in this process, and return the columns that it finds independent."""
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
