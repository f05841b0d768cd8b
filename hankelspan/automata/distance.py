"""The exact distance between two automata, and divergences estimated from samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hankelspan.automata.automaton import Automaton, arrays_of, is_signed, trimmed
from hankelspan.compiled import Array

_MAX_WORK = 2e8  # symbols times states cubed, which is the cost of one step of the solver
_MAX_STATES = 300
_GMRES_RESTART = 200


class Divergences(NamedTuple):
    """Divergences in bits per sequence. `error` is the standard error of `jensen_shannon`."""

    jensen_shannon: float
    error: float
    kl: float
    reverse_kl: float


def l2(first: Automaton, second: Automaton) -> float | None:
    """Return the L2 distance √Σ (f(x) - g(x))² over all strings.

    It is None if the automata are too large, or if the solver fails. Convergence of the sum is
    checked only for an automaton with negative weights, and the result is None if it diverges.
    """
    pair = trimmed(first), trimmed(second)
    if any(a.states > _MAX_STATES or len(a.transitions) * a.states**3 > _MAX_WORK for a in pair):
        return None
    try:
        if not all(_is_square_summable(a) for a in pair if is_signed(a)):
            return None
        f, g = pair
        square = _inner_product(f, f) - 2 * _inner_product(f, g) + _inner_product(g, g)
    except np.linalg.LinAlgError:
        return None
    return float(np.sqrt(max(square, 0)))


def divergences(first: Array, second: Array) -> Divergences:
    """Estimate the divergences of two models from their log-probabilities of the same strings.

    Half of the strings must be drawn from each model, which makes them a sample of the mean m of
    both. Each divergence is written as the expectation under m of a term that is never negative,
    and is 0 where the models agree.
    """
    log_ratio = np.subtract(first, second, np.zeros(len(first)), where=first != second)
    p, q = 2 * expit(log_ratio), 2 * expit(-log_ratio)  # each model's probability over m
    with np.errstate(divide="ignore"):
        terms = np.maximum(_weighted_bits(p, np.log(p)) + _weighted_bits(q, np.log(q)), 0) / 2
    shift = (q - p) / np.log(2)
    kl = (_weighted_bits(p, log_ratio) + shift).mean()
    reverse_kl = (_weighted_bits(q, -log_ratio) - shift).mean()
    error = terms.std() / np.sqrt(len(terms))
    return Divergences(*(max(float(x), 0) for x in (terms.mean(), error, kl, reverse_kl)))


def _weighted_bits(weights: Array, nats: Array) -> Array:
    """Return `weights` times `nats` in bits, taking 0 times infinity as 0."""
    bits: Array = np.multiply(weights, nats / np.log(2), 0 * weights, where=weights > 0)
    return bits


def _inner_product(f: Automaton, g: Automaton) -> float:
    """Return Σ f(x) g(x), which is the total weight of the product automaton."""
    return float(f.initial @ _solve_stein(f, g, np.outer(f.final, g.final)) @ g.initial)


def _is_square_summable(f: Automaton) -> bool:
    """Return whether Σ f(x)² converges, whatever the initial and final weights.

    The map X ↦ Σ A_σ X A_σᵀ keeps matrices positive semidefinite, so the sum of its powers
    converges just if X = I + Σ A_σ X A_σᵀ has a positive definite solution.
    """
    return bool(np.linalg.eigvalsh(_solve_stein(f, f, np.eye(f.states))).min() > 0)


def _solve_stein(f: Automaton, g: Automaton, constant: Array) -> Array:
    """Solve X = `constant` + Σ A_σ X B_σᵀ, where A_σ and B_σ are the matrices of `f` and `g`.

    GMRES avoids building the product's matrix Σ A_σ ⊗ B_σ. Raises `LinAlgError` if it fails.
    """
    from scipy.sparse.linalg import LinearOperator, gmres

    left, right = arrays_of(f)[1], arrays_of(g, f.alphabet)[1]

    def apply(flat: Array) -> Array:
        """Return X - Σ A_σ X B_σᵀ, with both matrices flattened."""
        moved = np.tensordot(left @ flat.reshape(constant.shape), right, ((0, 2), (0, 2)))
        return np.asarray(flat - moved.ravel())

    operator = LinearOperator((constant.size, constant.size), apply, dtype=float)
    flat, _ = gmres(operator, constant.ravel(), rtol=1e-14, restart=_GMRES_RESTART, maxiter=3)
    if not np.linalg.norm(apply(flat) - constant.ravel()) <= 1e-12 * np.linalg.norm(flat):
        raise np.linalg.LinAlgError("the solver did not converge")
    solution: Array = flat.reshape(constant.shape)
    return solution
