"""Fit a small automaton by Levenberg-Marquardt, which finds an exact one to the last digits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from hankelspan.allocation import zeros
from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.regressor.fits import EXACT, Fit, RegressionData

MAX_PARAMETERS = 700  # a step costs their square for each sequence
_JACOBIAN_ROWS = 1024  # at a time
_PRIOR = 0.5  # the precision of a weight's Gaussian prior


@dataclass
class LevenbergMarquardt:
    """An optimiser of log(squared error) plus a penalty on the weights.

    That minimum is the posterior's mode when the noise is unknown: the penalty fades as the fit
    becomes exact. `fit_offset` says whether fits have an offset. `budget` is the number of
    multiplications that the optimiser may still spend.
    """

    fit_offset: bool
    budget: float

    def from_random_start(
        self, data: RegressionData, states: int, steady: bool, generator: np.random.Generator
    ) -> Fit:
        """Fit an automaton of so many `states` to `data`, starting from random weights.

        With `steady`, the matrices start near a diagonal with a long memory; otherwise they soon
        forget a symbol. Short sequences are fitted first, because their error has fewer local
        minima.
        """
        initial, final = generator.normal(0, states**-0.25, (2, states))
        matrices = generator.normal(0, 0.5 * states**-0.5, (data.corpus.symbols, states, states))
        if steady:
            noise = min(1 / max(data.corpus.lengths.mean(), 1) ** 0.5, 0.3)
            matrices = np.diag(np.linspace(1, 0.2, states)) + noise * matrices
        fit = Fit(Operators(initial, matrices, final))
        for divisor in (16, 8, 4, 2):
            if len(data) // divisor >= 50:
                fit = self.minimise(fit, data.shortest(len(data) // divisor), 20, 1e-6)
        return self.minimise(fit, data, 40)

    def from_larger_fit(self, fit: Fit, data: RegressionData, states: int) -> Fit:
        """Fit an automaton of at most so many `states`, starting from a truncation of `fit`."""
        start = _balanced_truncation(fit.operators, data, min(states, fit.operators.states))
        return self.minimise(Fit(start, fit.offset), data, 60)

    def smaller_fits(self, fit: Fit, data: RegressionData) -> Iterator[Fit]:
        """Repeatedly truncate `fit` by one state, refit it to `data` and yield it, down to one."""
        while fit.operators.states > 1:
            smaller = _balanced_truncation(fit.operators, data, fit.operators.states - 1)
            fit = self.minimise(Fit(smaller, fit.offset), data, 25)
            yield fit

    def minimise(
        self, fit: Fit, data: RegressionData, steps: int, tolerance: float = EXACT**2
    ) -> Fit:
        """Return `fit` improved on `data` by at most so many Levenberg-Marquardt `steps`.

        The search ends sooner at a mean squared error of `tolerance`, when a step hardly helps, or
        when the budget is spent.
        """
        weights = _pack(fit)
        error = fit.error(data)
        damping = 1e-3
        penalised = np.append(np.ones(len(weights) - 1), 0)
        for _ in range(steps):
            if error <= tolerance or self.budget <= 0:
                break
            hessian, descent = self._normal_equations(fit, data)
            if not np.isfinite(hessian).all():
                break
            ridge = _PRIOR * error / len(data) * penalised
            loss = error + ridge @ weights**2
            scale = np.trace(hessian) / len(weights)
            while damping < 1e4:
                step = _solve_damped(hessian, ridge + damping * scale, descent - ridge * weights)
                new_weights = weights + step
                new_fit = _unpack(new_weights, fit.operators.matrices.shape)
                new_error = new_fit.error(data)
                new_loss = new_error + ridge @ new_weights**2
                if new_loss < loss:
                    break
                damping *= 5
            else:
                break
            fit, weights, error = new_fit, new_weights, new_error
            damping = max(damping / 5, 1e-14)
            if new_loss > loss * (1 - 2e-4):
                break
        return fit

    def _normal_equations(self, fit: Fit, data: RegressionData) -> tuple[Array, Array]:
        """Return JᵀJ / n and Jᵀr / n, and charge their cost to the budget.

        J is the Jacobian of the n predictions, and r holds the labels less the predictions.
        """
        corpus = data.corpus
        size = len(_pack(fit))
        hessian = np.zeros((size, size))
        descent = np.zeros(size)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(data), _JACOBIAN_ROWS):
                bounds = corpus.bounds[start : start + _JACOBIAN_ROWS + 1]
                jacobian, values, _ = _derivatives(corpus.text, bounds, *fit.operators.arrays)
                jacobian[:, -1] = self.fit_offset
                residuals = data.values[start : start + _JACOBIAN_ROWS] - values - fit.offset
                hessian += jacobian.T @ jacobian
                descent += residuals @ jacobian
        self.budget -= (len(data) + size) * size**2 + 300 * len(corpus.text) * fit.states**2 + 1e7
        return hessian / len(data), descent / len(data)


def _solve_damped(matrix: Array, diagonal: Array, right: Array) -> Array:
    """Solve (`matrix` + diag(`diagonal`)) x = `right` by Cholesky. Return zeros if that fails."""
    try:
        factor = cho_factor(matrix + np.diag(diagonal), overwrite_a=True, check_finite=False)
    except LinAlgError:
        return np.zeros(len(right))
    return np.asarray(cho_solve(factor, right, check_finite=False))


def _pack(fit: Fit) -> Array:
    """Return the initial vector, the matrices, the final vector and the offset as one vector."""
    return np.concatenate([*(part.ravel() for part in fit.operators.arrays), [fit.offset]])


def _unpack(weights: Array, shape: tuple[int, ...]) -> Fit:
    """Return the `Fit` (an automaton and an output offset) stored in the flat vector `weights`.

    The vector holds the initial vector, the matrices of `shape` symbols × states × states, the
    final vector and the offset, as `_pack` wrote them.
    """
    n = shape[-1]
    operators = Operators(weights[:n], weights[n : -n - 1].reshape(shape), weights[-n - 1 : -1])
    return Fit(operators, float(weights[-1]))


def _balanced_truncation(operators: Operators, data: RegressionData, states: int) -> Operators:
    """Reduce an automaton to the `states` that matter most on `data`.

    This takes the SVD of the automaton's own Hankel block over the data's prefixes and suffixes,
    from the Gram matrices of its two factors. If those overflow, the first states are kept.
    """
    corpus = data.corpus
    chunks = (corpus.bounds[start : start + 65] for start in range(0, len(data), 64))
    with np.errstate(over="ignore", invalid="ignore"):
        grams = np.sum([_derivatives(corpus.text, c, *operators.arrays)[2] for c in chunks], 0)
    if not np.isfinite(grams).all():
        return operators.projected(
            np.eye(operators.states)[:states], np.eye(operators.states, states)
        )
    values, vectors = np.linalg.eigh(grams / len(corpus.text))
    forward, backward = vectors * np.sqrt(values.clip(0))[:, None]
    left, singular, right = np.linalg.svd(forward.T @ backward)
    root = np.sqrt(singular[:states].clip(1e-16 * singular[0] + 1e-300))
    return operators.projected(
        (forward @ left[:, :states] / root).T, backward @ right[:states].T / root
    )


@simd_kernel
def _derivatives(
    text: Array, bounds: Array, initial: Array, matrices: Array, final: Array
) -> tuple[Array, Array, Array]:
    """Return the Jacobian of the sequences' weights, the weights, and two Gram matrices.

    The weights are those that the automaton (`initial`, `matrices`, `final`) gives the sequences
    between `bounds`. The Jacobian has a row for each, and columns in the order of `_pack`; the
    offset's is left zero. The Gram matrices sum the outer products of the forward vectors before
    each symbol, and of the backward vectors after it.
    """
    n = len(initial)
    count = len(bounds) - 1
    longest = 0
    for row in range(count):
        longest = max(longest, bounds[row + 1] - bounds[row])
    jacobian = zeros((count, 2 * n + matrices.size + 1))
    weights = zeros(count)
    forward = zeros((longest, n))
    backward, earlier = zeros(n), zeros(n)
    grams = zeros((2, n, n))
    for row in range(count):
        start, length = bounds[row] + 1, bounds[row + 1] - bounds[row] - 1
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
                total = 0.0
                first = n + (symbol * n + i) * n
                for j in range(n):
                    total += matrices[symbol, i, j] * backward[j]
                    jacobian[row, first + j] += forward[t, i] * backward[j]
                    grams[0, i, j] += forward[t, i] * forward[t, j]
                    grams[1, i, j] += backward[i] * backward[j]
                earlier[i] = total
            for i in range(n):
                backward[i] = earlier[i]
        for i in range(n):
            jacobian[row, i] = backward[i]
            jacobian[row, n + matrices.size + i] = forward[length, i]
            weights[row] += initial[i] * backward[i]
    return jacobian, weights, grams
