"""Primes for elimination: small enough for exact floating-point sums, and hard to predict."""

from functools import cache

import numpy as np
from scipy.sparse import csr_array
from xxhash import xxh3_128

from hankelspan.compiled import Array

_LOW, _HIGH = 1 << 20, 1 << 21


@cache
def prime_pool() -> Array:
    """Return every prime between 2²⁰ and 2²¹, in order."""
    is_prime = np.ones(_HIGH // 2, bool)  # the odd numbers
    for factor in range(3, int(_HIGH**0.5) + 1, 2):
        if is_prime[factor // 2]:
            is_prime[factor * factor // 2 :: factor] = False
    return 2 * np.flatnonzero(is_prime[_LOW // 2 :]) + _LOW + 1


def draw_primes(generator: np.random.Generator, count: int) -> list[int]:
    """Return `count` distinct random primes between 2²⁰ and 2²¹."""
    return list(map(int, generator.choice(prime_pool(), count, replace=False)))


def primes_for(matrix: csr_array) -> list[int]:
    """Return two random primes for modular elimination, seeded by a hash of the matrix.

    The same matrix always gets the same primes, so runs are repeatable. A matrix is hard to craft
    so that its primes divide a minor and hide rank, since changing an entry redraws them.
    """
    digest = xxh3_128()
    for part in (matrix.indptr, matrix.indices, matrix.data):
        digest.update(part.astype(np.int64).tobytes())
    return draw_primes(np.random.default_rng(digest.intdigest()), 2)
