"""The reducers and `verify`'s elimination, against FLINT's exact ranks."""

from importlib.util import find_spec

import numpy as np
import pytest
from flint import fmpz, fmpz_mat, nmod_mat
from scipy.sparse import block_array, block_diag, csgraph, csr_array, random_array

from hankelspan.hankel.selection.row_span import Reduction
from hankelspan.linalg import bordered, dense, exact, primes, split
from hankelspan.linalg.peel import peel
from hankelspan.linalg.sparse import eliminate_sparse, modulo
from hankelspan.linalg.threads import limit_threads
from tests.helpers import missing

PRIME, ROOMY = 2097143, exact.dense_eliminator(np.inf)


def sparse(rng, height, width, density):
    """Return a random sparse matrix with entries from 1 to 3."""
    matrix = random_array((height, width), density=density, rng=rng, format="csr")
    matrix.data = rng.integers(1, 4, matrix.nnz).astype(np.int32)
    return matrix


def deficient(rng, height, width, inner, density):
    """Return a random sparse matrix of rank at most `inner`."""
    return csr_array(sparse(rng, height, inner, density) @ sparse(rng, inner, width, density))


def rank(matrix, prime=None):
    """Return the exact rank, over the rationals or modulo `prime`."""
    rows = matrix.toarray().tolist()
    return (nmod_mat(rows, prime) if prime else fmpz_mat(rows)).rank() if matrix.nnz else 0


def assert_minimal(matrix, selection, prime=None):
    """Check that the selected block is square, non-singular and of the matrix's rank."""
    block = matrix[selection.rows][:, selection.columns]
    assert (
        len(selection.rows) == len(selection.columns) == rank(block, prime) == rank(matrix, prime)
    )


@pytest.mark.parametrize("prime", [2, 3, 7, PRIME])
def test_dense_elimination(prime, monkeypatch):
    monkeypatch.setattr(dense, "_TERMS", 7)
    monkeypatch.setattr(dense, "_STRIP", 5)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        matrix = modulo(deficient(rng, *rng.integers(1, 90, 3), rng.uniform(0.03, 0.6)), prime)
        assert_minimal(matrix, dense.eliminate_dense(matrix, prime), prime)


def test_dense_elimination_is_exact_on_the_largest_residues():
    rng, prime = np.random.default_rng(0), PRIME
    left, right = rng.integers(prime, size=(300, 200)), rng.integers(prime, size=(200, 320))
    assert len(dense.eliminate_dense(csr_array(left @ right % prime), prime).rows) == 200


@pytest.mark.parametrize("prime", [3, PRIME])
def test_sparse_elimination_keeps_the_rank(prime):
    for seed in range(3):
        matrix = deficient(np.random.default_rng(seed), 900, 850, 700, 0.0017)
        pivots, rest = eliminate_sparse(matrix, prime)
        assert len(pivots.rows) > 50
        assert len(pivots.rows) + rank(rest.matrix, prime) == rank(matrix, prime)
        assert_minimal(matrix, exact.reduce_modulo(matrix, prime, ROOMY), prime)


def test_the_structural_rank_and_the_components_are_scipys(monkeypatch):
    monkeypatch.setattr(split, "_SMALL", 1)
    for seed in range(200):
        rng = np.random.default_rng(seed)
        matrix = sparse(rng, *rng.integers(1, 60, 2), rng.choice([0.02, 0.05, 0.3]))
        assert split.structural_rank(matrix) == csgraph.structural_rank(matrix)
        graph = block_array([[None, matrix], [matrix.T, None]])
        count, labels = csgraph.connected_components(graph)
        parts = (np.flatnonzero(labels == label).tolist() for label in range(count))
        found = [[*rows, *(matrix.shape[0] + cols)] for rows, cols in split.components(matrix)]
        assert found == [part for part in parts if len(part) > 1]


def test_peeling_leaves_no_lone_entry():
    for seed in range(40):
        matrix = sparse(np.random.default_rng(seed), 60, 60, 0.045)
        pivots, core = peel(matrix)
        assert len(pivots.rows) + rank(core.matrix) == rank(matrix)
        assert (core.matrix != matrix[core.rows][:, core.columns]).nnz == 0
        assert all((core.matrix.count_nonzero(axis) > 1).all() for axis in (0, 1))


@pytest.mark.parametrize("inner", [12, 40])
def test_block_triangular_cores(inner, monkeypatch):
    """With a singular block on the diagonal, the blocks' ranks no longer add up."""
    monkeypatch.setattr(exact, "_WORTH_SPLITTING", 0)
    monkeypatch.setattr(exact, "_cost", lambda height, _: height > 40)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        blocks = [
            sparse(rng, 8, 20, 0.7),
            deficient(rng, 20, 20, inner, 0.7),
            sparse(rng, 25, 9, 0.7),
        ]
        above = [sparse(rng, 8, 20, 0.3), sparse(rng, 20, 9, 0.3)]
        layout = [[blocks[0], above[0], None], [None, blocks[1], above[1]], [None, None, blocks[2]]]
        matrix = csr_array(block_diag([block_array(layout), sparse(rng, 6, 6, 0.8)]))
        assert_minimal(matrix, exact.reduce_exactly(matrix, ROOMY))


def test_a_determinant_that_the_first_prime_divides(monkeypatch):
    monkeypatch.setattr(exact, "primes_for", lambda _: [PRIME, 2097133])
    selection = exact.reduce_exactly(csr_array([[1, 1], [1, 1 + PRIME]]), ROOMY)
    assert (len(selection.rows), selection.evidence) == (2, "proved")


def test_primes_repeat_for_a_matrix_and_change_with_it():
    matrices = [csr_array([[1, 1], [1, n]]) for n in range(200)]
    drawn = [prime for matrix in matrices for prime in primes.primes_for(matrix)]
    assert drawn[:2] == primes.primes_for(matrices[0])
    assert len(set(drawn)) > 390
    assert all(fmpz(prime).is_prime() and 2**20 < prime < 2**21 for prime in drawn)
    assert len(primes.prime_pool()) == 73_586  # π(2²¹) − π(2²⁰)


@pytest.mark.parametrize("prime", [2, 5, PRIME])
def test_the_checkers_own_elimination(prime, monkeypatch):
    monkeypatch.setattr(bordered, "_STEP", 7)
    gaps = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        size, density = (300, 0.006) if seed % 4 == 0 else (40, rng.uniform(0.05, 0.5))
        matrix = deficient(rng, *rng.integers(2, size, 3), density).astype(np.int64).toarray()
        matrix[-1, rng.integers(matrix.shape[1])] += rng.integers(2)
        matrix[rng.integers(len(matrix)), -1] += rng.integers(2)
        expected = tuple(rank(csr_array(part), prime) for part in (matrix[:-1, :-1], matrix))
        assert bordered.bordered_rank(csr_array(matrix), prime, np.inf) == expected
        gaps.add(expected[1] - expected[0])
    assert gaps == {0, 1, 2}


def test_a_core_too_large_for_memory_is_kept_whole():
    matrix = deficient(np.random.default_rng(0), 40, 50, 10, 0.9)
    selection = exact.reduce_exactly(matrix, exact.dense_eliminator(1000))
    assert (len(selection.rows), len(selection.columns)) == (40, 50)
    assert_minimal(
        matrix, exact.reduce_exactly(matrix, exact.dense_eliminator(selection.unfinished))
    )


@pytest.mark.parametrize("reducer", ["exact", "qr", "gauss", "random"])
def test_every_reducer_finds_a_minimal_block(reducer):
    if reducer == "qr" and not find_spec("sparseqr"):
        missing("the qr extra is not installed")
    for seed in range(25):
        rng = np.random.default_rng(seed)
        matrix = deficient(rng, rng.integers(2, 80), rng.integers(2, 400), rng.integers(1, 60), 0.1)
        assert_minimal(matrix, Reduction(reducer, seed=seed).row_basis(matrix, np.inf, np.inf))


@pytest.mark.parametrize("room", [0, 1 << 26])
def test_both_primes_at_once_choose_what_one_after_the_other_does(monkeypatch, room):
    monkeypatch.setattr(exact, "_LARGE", 0)
    monkeypatch.setattr(exact, "_SMALL_BYTES", room)
    matrix = deficient(np.random.default_rng(0), 900, 850, 700, 0.0025)
    with limit_threads(2):
        both = exact.reduce_exactly(matrix, ROOMY)
    assert both.rows.tolist() == exact.reduce_exactly(matrix, ROOMY).rows.tolist()
    assert (both.evidence, len(both.rows)) == ("two primes", rank(matrix, PRIME))
