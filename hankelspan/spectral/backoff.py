"""Mix the orders of a window model by back-off, with discounts that are fitted on held-out data.

The automaton's weight for a context and a symbol is cut into bins b₁, b₂, … at fixed knots. With S
the bins' sums over the symbols, and N the sum of the negative weights, which measures the noise:

    p ← (w · b + m p) / (w · S + m),  where  m = θ · S + ν N + β.

Each order has its own w, θ, ν and β. Modified Kneser-Ney discounting is a special case.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, simd_kernel

DAMPING = 0.5  # counts are factored to this power, which spreads the error evenly over contexts
_COUNTS = np.array([1, 2, 4, 10, 40, 200, 2000, 20_000])
KNOTS = np.concatenate([[0, 0.25, 0.5, 0.75], _COUNTS[:-1] ** DAMPING, [np.inf]])
BINS = len(KNOTS) - 1
_PULL = 0.25  # of the logarithms towards their defaults


def default_weights(orders: int) -> Array:
    """(orders, 2 BINS + 2): w undoes the damping and discounts about 0.8 of a count."""
    kept = [0.02, 0.05, 0.2, 0.5, *(np.diff(_COUNTS) / np.diff(_COUNTS**DAMPING))]
    passed = np.exp([0, 0, 0, *[-2] * (BINS - 3), -1, 0])
    return np.tile(np.concatenate([kept, passed]), (orders, 1))


@dataclass(frozen=True)
class Evidence:
    """For each order and place: the `bins` of the symbol that came, and the context's S and N.

    Both are zero where the place has no context of that order.
    """

    bins: Array
    sums: Array

    def at(self, places: Array) -> Evidence:
        return Evidence(self.bins[:, places], self.sums[:, places])

    def probabilities(self, weights: Array, outcomes: int) -> Array:
        return self._unrolled(weights, outcomes)[0][-1]

    def _unrolled(
        self, weights: Array, outcomes: int
    ) -> tuple[list[Array], list[Array], list[Array]]:
        probabilities, masses, totals = [np.full(self.bins.shape[1], 1 / outcomes)], [], []
        for bins, sums, own in zip(self.bins, self.sums, weights, strict=True):
            masses.append(sums @ own[BINS:-1] + own[-1])
            totals.append(sums @ np.append(own[:BINS], 0) + masses[-1])
            probabilities.append((bins @ own[:BINS] + masses[-1] * probabilities[-1]) / totals[-1])
        return probabilities, masses, totals

    def loss(self, logarithms: Array, outcomes: int) -> tuple[float, Array]:
        """The negative log-likelihood, and its gradient in the logarithms of the weights."""
        weights = np.exp(logarithms)
        probabilities, masses, totals = self._unrolled(weights, outcomes)
        slope, gradient = -1 / probabilities[-1], np.empty_like(weights)
        for order in reversed(range(len(weights))):
            slope = slope / totals[order]
            below, mixed, sums = probabilities[order], probabilities[order + 1], self.sums[order]
            by_mass = slope * (below - mixed)
            kept = slope @ self.bins[order] - ((slope * mixed) @ sums)[:BINS]
            gradient[order] = np.concatenate([kept, by_mass @ sums, [by_mass.sum()]])
            slope = slope * masses[order]
        return float(-np.log(probabilities[-1]).sum()), gradient * weights


def fit_weights(evidence: Evidence, outcomes: int) -> tuple[Array, Array]:
    """The weights, and each place's probability under weights that were fitted without it."""
    orders, places = evidence.bins.shape[:2]
    fold = np.arange(places) * 16 // places % 2 == 1
    halves = evidence.at(~fold), evidence.at(fold)
    fitted = [_fit(half, np.log(default_weights(orders)), outcomes) for half in halves]
    probabilities = np.empty(places)
    probabilities[~fold] = halves[0].probabilities(np.exp(fitted[1]), outcomes)
    probabilities[fold] = halves[1].probabilities(np.exp(fitted[0]), outcomes)
    return np.exp(np.mean(fitted, axis=0)), probabilities


def _fit(evidence: Evidence, default: Array, outcomes: int) -> Array:
    from scipy.optimize import minimize

    scale = max(evidence.bins.shape[1], 1)

    def objective(shift: Array) -> tuple[float, Array]:
        loss, gradient = evidence.loss(default + shift.reshape(default.shape), outcomes)
        return (loss + _PULL * shift @ shift) / scale, (
            gradient.ravel() + 2 * _PULL * shift
        ) / scale

    found = minimize(
        objective,
        np.zeros(default.size),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-12, 12)] * default.size,
        options={"maxiter": 50},
    )
    fitted: Array = default + found.x.reshape(default.shape)
    return fitted


@simd_kernel
def bin_sums(weights: Array) -> Array:
    """For each row, S and then N."""
    sums = np.zeros((len(weights), BINS + 1))
    for i in range(len(weights)):
        for weight in weights[i]:
            sums[i, BINS] -= min(weight, 0.0)
            for m in range(BINS):
                if weight <= KNOTS[m]:
                    break
                sums[i, m] += min(weight, KNOTS[m + 1]) - KNOTS[m]
    return sums


def step_terms(weights: Array, own: Array) -> tuple[Array, Array]:
    """One order's step for whole distributions, by context: p ← first + second × p."""
    knots = np.append(KNOTS[:-1], 1e30)
    kept = np.interp(weights, knots, np.append(0, np.cumsum(np.diff(knots) * own[:BINS])))
    mass = bin_sums(weights) @ own[BINS:-1] + own[-1]
    total = kept.sum(axis=1) + mass
    return kept / total[:, None], (mass / total)[:, None]
