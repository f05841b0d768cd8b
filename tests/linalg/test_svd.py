"""The randomised SVD and the sparse products under it, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.sparse import random_array

from hankelspan.linalg import products
from hankelspan.linalg.svd import truncated_svd
from hankelspan.linalg.threads import limit_threads


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_randomised_svd_is_near_the_best(dtype):
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, 701)
    matrix = (random_array((700, 600), density=0.05, rng=rng) * weights[:, None]).tocsr()
    left, values, right = truncated_svd(matrix, 30, 0, dtype)
    true = np.linalg.svd(matrix.toarray(), compute_uv=False)
    assert values == pytest.approx(true[:30], rel=1e-2)
    assert np.linalg.norm(matrix - left * values @ right.T) < 1.01 * np.linalg.norm(true[30:])


@pytest.mark.parametrize("threads", [1, 3])
def test_sparse_products_against_scipy(threads, monkeypatch):
    monkeypatch.setattr(products, "_WORTH_A_THREAD", 10)
    rng = np.random.default_rng(0)
    sparse, dense = random_array((40, 9), density=0.2, rng=rng).tocsr(), rng.random((9, 5))
    with limit_threads(threads):
        assert products.sparse_times_dense(sparse, dense) == pytest.approx(sparse @ dense)
