"""Fit a small automaton by Levenberg-Marquardt, which finds an exact one to the last digits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.regressor.fits import EXACT, Data, Fit

PARAMETERS = 700  # a step costs their square for each sequence
_ROWS = 1024  # of the Jacobian at a time
_PRIOR = 0.5  # the precision of a weight's Gaussian prior


@dataclass
class Newton:
    """Minimises log(squared error) plus a penalty on the weights, which is the posterior's mode
    when the noise is unknown: the penalty fades as the fit becomes exact.

    `shifted` says that fits have an offset. `work` is the multiplications that it may still spend.
    """

    shifted: bool
    work: float

    def grow(self, data: Data, states: int, steady: bool, generator: np.random.Generator) -> Fit:
        """From a random start, which soon forgets unless it is `steady`. Short sequences come
        first: their error has fewer local minima."""
        shape = data.corpus.symbols, states, states
        initial, final = generator.normal(0, states**-0.25, (2, states))
        matrices = generator.normal(0, 0.5 * states**-0.5, shape)
        if steady:
            calm = min(1 / max(data.corpus.lengths.mean(), 1) ** 0.5, 0.3)
            matrices = np.diag(np.linspace(1, 0.2, states)) + calm * matrices
        fit = Fit(Operators(initial, matrices, final))
        for share in (16, 8, 4, 2):
            if len(data) // share >= 50:
                fit = self.polish(fit, data.shortest(len(data) // share), 20, 1e-6)
        return self.polish(fit, data, 40)

    def inherit(self, fit: Fit, data: Data, states: int) -> Fit:
        """From the strongest states of a larger fit."""
        kept = min(states, fit.operators.states)
        return self.polish(Fit(_truncated(fit.operators, data, kept), fit.offset), data, 60)

    def shrink(self, fit: Fit, data: Data) -> Iterator[Fit]:
        """Fits with one state fewer each."""
        while fit.operators.states > 1:
            smaller = _truncated(fit.operators, data, fit.operators.states - 1)
            fit = self.polish(Fit(smaller, fit.offset), data, 25)
            yield fit

    def polish(self, fit: Fit, data: Data, steps: int, enough: float = EXACT**2) -> Fit:
        """At most `steps` steps, which end at a mean squared error of `enough`."""
        weights, error, damping = _packed(fit), fit.error(data), 1e-3
        penalised = np.append(np.ones(len(weights) - 1), 0)
        for _ in range(steps):
            if error <= enough or self.work <= 0:
                break
            curvature, slope = self._normal_equations(fit, data)
            if not np.isfinite(curvature).all():
                break
            ridge = _PRIOR * error / len(data) * penalised
            before, size = error + ridge @ weights**2, np.trace(curvature) / len(weights)
            while damping < 1e4:
                moved = weights + _solved(
                    curvature, ridge + damping * size, slope - ridge * weights
                )
                tried = _unpacked(moved, fit.operators.matrices.shape)
                if (after := (found := tried.error(data)) + ridge @ moved**2) < before:
                    break
                damping *= 5
            else:
                break
            fit, weights, error, damping = tried, moved, found, max(damping / 5, 1e-14)
            if after > before * (1 - 2e-4):
                break
        return fit

    def _normal_equations(self, fit: Fit, data: Data) -> tuple[Array, Array]:
        """JᵀJ and Jᵀr over the number of sequences, for the residuals r and their Jacobian J."""
        corpus, size = data.corpus, len(_packed(fit))
        curvature, slope = np.zeros((size, size)), np.zeros(size)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(data), _ROWS):
                bounds = corpus.bounds[start : start + _ROWS + 1]
                rows, found, _ = _derivatives(corpus.text, bounds, *fit.operators.arrays)
                rows[:, -1] = self.shifted
                curvature += rows.T @ rows
                slope += (data.values[start : start + _ROWS] - found - fit.offset) @ rows
        self.work -= (len(data) + size) * size**2 + 300 * len(corpus.text) * fit.states**2 + 1e7
        return curvature / len(data), slope / len(data)


def _solved(matrix: Array, diagonal: Array, right: Array) -> Array:
    try:
        factor = cho_factor(matrix + np.diag(diagonal), overwrite_a=True, check_finite=False)
    except LinAlgError:
        return np.zeros(len(right))
    return np.asarray(cho_solve(factor, right, check_finite=False))


def _packed(fit: Fit) -> Array:
    return np.concatenate([*(part.ravel() for part in fit.operators.arrays), [fit.offset]])


def _unpacked(weights: Array, shape: tuple[int, ...]) -> Fit:
    n = shape[-1]
    operators = Operators(weights[:n], weights[n : -n - 1].reshape(shape), weights[-n - 1 : -1])
    return Fit(operators, float(weights[-1]))


def _truncated(operators: Operators, data: Data, states: int) -> Operators:
    """Balanced truncation: the SVD of the automaton's own Hankel block over the data's prefixes
    and suffixes, from the Gram matrices of its two factors."""
    corpus = data.corpus
    chunks = (corpus.bounds[start : start + 65] for start in range(0, len(data), 64))
    with np.errstate(over="ignore", invalid="ignore"):
        grams = np.sum([_derivatives(corpus.text, c, *operators.arrays)[2] for c in chunks], 0)
    if not np.isfinite(grams).all():
        return operators.projected(
            np.eye(operators.states)[:states], np.eye(operators.states, states)
        )
    values, vectors = np.linalg.eigh(grams / len(corpus.text))
    before, after = vectors * np.sqrt(values.clip(0))[:, None]
    left, singular, right = np.linalg.svd(before.T @ after)
    root = np.sqrt(singular[:states].clip(1e-16 * singular[0] + 1e-300))
    return operators.projected(
        (before @ left[:, :states] / root).T, after @ right[:states].T / root
    )


@simd_kernel
def _derivatives(
    text: Array, bounds: Array, initial: Array, matrices: Array, final: Array
) -> tuple[Array, Array, Array]:
    """Each weight's gradient in the order of `_packed`; the weights; and the Gram matrices of all
    forward and all backward vectors. `forward[t]` @ `backward` is the weight at every cut t."""
    n, count, longest = len(initial), len(bounds) - 1, 0
    for number in range(count):
        longest = max(longest, bounds[number + 1] - bounds[number])
    rows, weights = np.zeros((count, 2 * n + matrices.size + 1)), np.zeros(count)
    forward, backward, earlier = np.zeros((longest, n)), np.zeros(n), np.zeros(n)
    grams = np.zeros((2, n, n))
    for number in range(count):
        start, length = bounds[number] + 1, bounds[number + 1] - bounds[number] - 1
        for i in range(n):
            forward[0, i], backward[i] = initial[i], final[i]
        for t in range(length):
            symbol = text[start + t] - 1
            for j in range(n):
                total = 0.0
                for i in range(n):
                    total += forward[t, i] * matrices[symbol, i, j]
                forward[t + 1, j] = total
        for t in range(length - 1, -1, -1):
            symbol = text[start + t] - 1
            for i in range(n):
                total, first = 0.0, n + (symbol * n + i) * n
                for j in range(n):
                    total += matrices[symbol, i, j] * backward[j]
                    rows[number, first + j] += forward[t, i] * backward[j]
                    grams[0, i, j] += forward[t, i] * forward[t, j]
                    grams[1, i, j] += backward[i] * backward[j]
                earlier[i] = total
            for i in range(n):
                backward[i] = earlier[i]
        for i in range(n):
            rows[number, i], rows[number, n + matrices.size + i] = backward[i], forward[length, i]
            weights[number] += initial[i] * backward[i]
    return rows, weights, grams
