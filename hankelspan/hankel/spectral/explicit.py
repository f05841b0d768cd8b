"""The spectral step on exactly the prefixes and suffixes that a user names."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, vstack

from hankelspan.compiled import Array
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factors
from hankelspan.linalg.svd import sketch_width, truncated_svd
from hankelspan.sequences.corpus import Corpus

_DENSE_SIDE = 2000  # up to which even a truncated SVD is LAPACK's
_BATCH_SYMBOLS = 1 << 22  # in the shifted prefixes that are looked up together


def with_empty_string(strings: Corpus) -> Corpus:
    """Return `strings` with the empty string added as the first, as `SpectralBlocks` needs."""
    return Corpus(np.append(np.int32(0), strings.text), strings.symbols)


def shifted_blocks(
    hankel: csr_array, prefixes: Corpus, rows_of: Callable[[Corpus], csr_array]
) -> SpectralBlocks:
    """Return the block `hankel` together with H_σ[p, s] = f(pσs) for every symbol σ.

    `prefixes` label its rows. `rows_of` looks up any prefixes' rows, on the same columns.
    """
    symbols, height = prefixes.symbols, len(prefixes)
    batch = max(_BATCH_SYMBOLS // (len(prefixes.text) + height), 1)
    parts, numbers = [], []
    for first in range(1, symbols + 1, batch):
        codes = range(first, min(first + batch, symbols + 1))
        texts = [np.insert(prefixes.text, prefixes.bounds[1:], code)[1:] for code in codes]
        rows = rows_of(Corpus(np.concatenate([prefixes.text[:1], *texts]), symbols))
        filled = np.flatnonzero(np.diff(rows.indptr))
        parts.append(rows[filled])
        numbers.append(filled + (first - 1) * height)
    number = np.concatenate([np.empty(0, np.int64), *numbers])
    bounds = np.searchsorted(number, height * np.arange(symbols + 1))
    return SpectralBlocks(hankel, vstack([hankel[:0], *parts], "csr"), number % height, bounds)


def svd_bytes(shape: tuple[int, int], states: int | None) -> int:
    """Estimate the bytes that `block_svd` needs for a block of this shape and these `states`."""
    width = min(shape) if _is_dense(shape, states) else sketch_width(states or 0, shape)
    return 48 * max(shape) * width


def block_svd(block: csr_array, states: int | None) -> tuple[Array, Array, Array]:
    """Return U, Λ and V of a block, cut to `states` and to its numerical rank.

    A large block that is cut to under half of its shorter side goes to `truncated_svd`, which may
    be randomised and has its own tolerance. Any other gets a full SVD, with the tolerance of
    `numpy.linalg.matrix_rank`.
    """
    if states and not _is_dense(block.shape, states):
        return truncated_svd(block.astype(float), states, 0, np.float64)
    left, values, right = scipy.linalg.svd(block.astype(float).toarray(), full_matrices=False)
    rank = int((values > values[0] * max(block.shape) * np.finfo(float).eps).sum())
    kept = min(states or rank, rank)
    return left[:, :kept], values[:kept], right[:kept].T


def factors_of(blocks: SpectralBlocks, left: Array, values: Array, right: Array) -> Factors:
    """Return the automaton of the Hankel `blocks` in factored form, given an SVD (U, Λ, V).

    `left`, `values` and `right` are the SVD of H without its row and column 0. Those belong to the
    empty string, and give only the initial and final vectors.
    """
    left, right = (
        np.ascontiguousarray(np.pad(side, ((1, 0), (0, 0)))) for side in (left / values, right)
    )
    return Factors(blocks, left, right, values)


def _is_dense(shape: tuple[int, int], states: int | None) -> bool:
    """Return whether to take a full dense SVD: if the block is small, or `states` cuts little."""
    return states is None or max(shape) <= _DENSE_SIDE or 2 * states >= min(shape)
