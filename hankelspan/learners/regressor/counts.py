"""The simplest automaton worth fitting: each symbol adds a number."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

from hankelspan.automata.operators import Operators
from hankelspan.learners.regressor.fits import Data, Fit


def additive(data: Data, penalty: float) -> Fit:
    """Ridge regression on the symbols' counts, as two states: 1, and the sum so far. What all
    symbols add alike is hardly penalised. `penalty` counts in sequences."""
    corpus, mean = data.corpus, data.values.mean()
    places = np.repeat(np.arange(len(data)), corpus.lengths), corpus.text[corpus.text > 0] - 1
    counts = csr_array((np.ones(len(places[0])), places), (len(data), corpus.symbols))
    spread = np.sqrt(max(corpus.lengths.mean() / corpus.symbols, 1))
    means = counts.sum(0) / len(data)
    centred = LinearOperator(
        (len(data), corpus.symbols + 1),
        lambda w: counts @ (adds := w[1:] + 10 * w[0]) - means @ adds,
        lambda r: np.append(10 * (each := r @ counts - means * r.sum()).sum(), each),
        dtype=float,
    )
    damp = spread * np.sqrt(penalty)
    found = lsqr(centred, data.values - mean, damp, 1e-13, 1e-13, 0, iter_lim=300)[0]
    matrices = np.tile(np.eye(2), (corpus.symbols, 1, 1))
    matrices[:, 0, 1] = found[1:] + 10 * found[0]
    final = np.array([mean - means @ matrices[:, 0, 1], 1])
    return Fit(Operators(np.array([1.0, 0]), matrices, final))
