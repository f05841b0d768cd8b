"""The regressor's baseline: ridge regression on the counts of the symbols."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.regressor.fits import Fit, RegressionData

_SHARED_SCALE = 10  # of the coefficient that all symbols share, which is thus hardly penalised


def fit_ridge(data: RegressionData, penalty: float) -> Fit:
    """Fit a ridge regression on the symbol counts, and return it as an automaton of two states.

    One state stays 1, and the other holds the sum so far. Each symbol adds a shared coefficient
    plus its own. `penalty` weighs the squared coefficients against the summed squared error. It is
    first multiplied by a symbol's mean count in a sequence, if that is above 1.
    """
    corpus = data.corpus
    rows = np.repeat(np.arange(len(data)), corpus.lengths)
    columns = corpus.text[corpus.text > 0] - 1
    counts = csr_array((np.ones(len(rows)), (rows, columns)), (len(data), corpus.symbols))
    mean_counts = counts.sum(0) / len(data)
    mean_value = data.values.mean()

    def increments(coefficients: Array) -> Array:
        """Return what each symbol adds to the sum: its coefficient plus the scaled shared one."""
        return np.asarray(coefficients[1:] + _SHARED_SCALE * coefficients[0])

    def matvec(coefficients: Array) -> Array:
        """Multiply by the design matrix, which is centred implicitly so that it stays sparse."""
        added = increments(coefficients)
        return np.asarray(counts @ added - mean_counts @ added)

    def rmatvec(residuals: Array) -> Array:
        """Multiply by the transpose of the design matrix."""
        by_symbol = residuals @ counts - mean_counts * residuals.sum()
        return np.append(_SHARED_SCALE * by_symbol.sum(), by_symbol)

    design = LinearOperator((len(data), corpus.symbols + 1), matvec, rmatvec, dtype=float)
    damp = np.sqrt(max(corpus.lengths.mean() / corpus.symbols, 1)) * np.sqrt(penalty)
    centred = data.values - mean_value
    coefficients = lsqr(design, centred, damp, atol=1e-13, btol=1e-13, conlim=0, iter_lim=300)[0]
    matrices = np.tile(np.eye(2), (corpus.symbols, 1, 1))
    matrices[:, 0, 1] = increments(coefficients)
    final = np.array([mean_value - mean_counts @ matrices[:, 0, 1], 1])
    return Fit(Operators(np.array([1.0, 0]), matrices, final))
