"""How far apart two automata are, exactly; and two distributions, from samples of both."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array
from hankelspan.models.imported import is_signed, stacked, trimmed

_WORK = 2e8  # symbols times states cubed, which one step of the solver costs
_STATES = 300
_STEPS = 200


class Divergences(NamedTuple):
    """In bits a sequence. `error` is the standard error of `jensen_shannon`."""

    jensen_shannon: float
    error: float
    kl: float
    reverse_kl: float


def l2(first: Automaton, second: Automaton) -> float | None:
    """√Σ (f(x) - g(x))² over all strings; None if they are too large, or that sum diverges."""
    pair = trimmed(first), trimmed(second)
    if any(a.states > _STATES or len(a.transitions) * a.states**3 > _WORK for a in pair):
        return None
    try:
        if not all(_squares_converge(a) for a in pair if is_signed(a)):
            return None
        f, g = pair
        square = _inner(f, f) - 2 * _inner(f, g) + _inner(g, g)
    except np.linalg.LinAlgError:
        return None
    return float(np.sqrt(max(square, 0)))


def divergences(first: Array, second: Array) -> Divergences:
    """From two models' log-probabilities of the same strings, half drawn from each.

    The strings are a sample of the mean m of both. Each divergence is written as the expectation
    under m of a term that is never negative, and is 0 where the models agree.
    """
    ratio = np.subtract(first, second, np.zeros(len(first)), where=first != second)
    p, q = 2 * expit(ratio), 2 * expit(-ratio)  # over m

    def times(share: Array, logarithm: Array) -> Array:
        bits: Array = np.multiply(share, logarithm / np.log(2), 0 * share, where=share > 0)
        return bits

    with np.errstate(divide="ignore"):
        terms = np.maximum(times(p, np.log(p)) + times(q, np.log(q)), 0) / 2
    shift = (q - p) / np.log(2)
    kl, reverse = (times(p, ratio) + shift).mean(), (times(q, -ratio) - shift).mean()
    error = terms.std() / np.sqrt(len(terms))
    return Divergences(*(max(float(x), 0) for x in (terms.mean(), error, kl, reverse)))


def _inner(f: Automaton, g: Automaton) -> float:
    """Σ f(x) g(x): the total weight of the product automaton."""
    return float(f.initial @ _summed(f, g, np.outer(f.final, g.final)) @ g.initial)


def _squares_converge(f: Automaton) -> bool:
    """X ↦ Σ A X Aᵀ keeps matrices positive, so its powers have a sum just if this is positive."""
    return bool(np.linalg.eigvalsh(_summed(f, f, np.eye(f.states))).min() > 0)


def _summed(f: Automaton, g: Automaton, last: Array) -> Array:
    """Solve X = `last` + Σ A_σ X B_σᵀ, without building the product's matrix Σ A_σ ⊗ B_σ."""
    from scipy.sparse.linalg import LinearOperator, gmres

    left, right = stacked(f), np.array([g._matrix(symbol) for symbol in f.alphabet])
    right = right.reshape(-1, g.states, g.states)

    def rest(flat: Array) -> Array:
        moved = np.tensordot(left @ flat.reshape(last.shape), right, ((0, 2), (0, 2)))
        return np.asarray(flat - moved.ravel())

    operator = LinearOperator((last.size, last.size), rest, dtype=float)
    found, _ = gmres(operator, last.ravel(), rtol=1e-14, restart=_STEPS, maxiter=3)
    if not np.linalg.norm(rest(found) - last.ravel()) <= 1e-12 * np.linalg.norm(found):
        raise np.linalg.LinAlgError("the solver did not converge")
    solution: Array = found.reshape(last.shape)
    return solution
