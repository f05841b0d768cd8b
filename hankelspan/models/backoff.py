"""Mix the orders of a window model by back-off, with discounts that are fitted on held-out data.

The automaton's weight for a context and a symbol is cut into bins b₁, b₂, … at fixed knots. With S
the bins' sums over the symbols, and N the sum of the negative weights, which measures the noise:

    p ← (w · b + m p) / (w · S + m),  where  m = θ · S + ν N + β.

Each order has its own w, θ, ν and β. Modified Kneser-Ney discounting is a special case.
"""

from __future__ import annotations

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, simd_kernel
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import Groups

DAMPING = 0.5  # counts are factored to this power, which spreads the error evenly over contexts
_COUNTS = np.array([1, 2, 4, 10, 40, 200, 2000, 20_000])
KNOTS = np.concatenate([[0, 0.25, 0.5, 0.75], _COUNTS[:-1] ** DAMPING, [np.inf]])
BINS = len(KNOTS) - 1
_TINY_CORPUS_BACKOFF = 0.02  # the fraction of the usual mass that a tiny corpus backs off
_MAX_POSITIONS = 30_000  # to fit on
_PIECES = 32  # a held-out sequence longer than the text over this is cut, to fill both folds
_L2_PENALTY = 0.25  # pulls the weights' logarithms towards their defaults


def default_weights(orders: int) -> Array:
    """Return the initial back-off smoothing parameters, of shape (orders, 2 BINS + 2).

    An n-gram order's row holds the share kept of each magnitude bin of a next-symbol weight. Then
    come the coefficients of the back-off mass: one for each bin's sum, one for the negative
    weights, and a constant. The shares undo the power `DAMPING` to which counts were raised, and
    discount about 0.8 of a count.
    """
    kept = [0.02, 0.05, 0.2, 0.5, *(np.diff(_COUNTS) / np.diff(_COUNTS**DAMPING))]
    backed_off = np.exp([0, 0, 0, *[-2] * (BINS - 3), -1, 0])
    return np.tile(np.concatenate([kept, backed_off]), (orders, 1))


def tiny_corpus_weights(orders: int) -> Array:
    """Return back-off parameters that hardly discount, for a corpus too small to fit them on.

    Most of its counts are 1, so the usual discount would give nearly everything to sequences that
    it does not hold. Only the unigram keeps the usual one.
    """
    weights = default_weights(orders)
    up_to_one = KNOTS[1:] <= 1
    weights[1:, :BINS][:, up_to_one] = np.linspace(0.4, 1.6, up_to_one.sum())
    weights[1:, BINS : 2 * BINS] *= _TINY_CORPUS_BACKOFF
    weights[1:, -1] *= _TINY_CORPUS_BACKOFF
    return weights


def backoff_probabilities(evidence: Array, weights: Array, outcomes: int) -> Array:
    """Return the probability of the symbol observed at each position, smoothed by n-gram back-off.

    `evidence[position, order]` holds that symbol's weight split into magnitude bins, and then the
    `bin_sums` of all the context's weights, which end with their negative mass. It is zero where
    the position has no context of that order. `weights` are the smoothing parameters, and
    `outcomes` is the number of symbols plus one for the end.
    """
    return _back_off(evidence, weights, outcomes, np.empty((0, 0)))


def two_folds(held: Corpus) -> Array:
    """Split held-out text into two cross-validation folds, and return the mask of one.

    The mask covers the positions of `held.text[1:]` that do not hold an unseen symbol. Copies of a
    sequence stay together, and so do neighbouring sequences, which share contexts. A sequence that
    is a large part of the text is first cut into pieces, so it may be in both folds.
    """
    piece_length = max(len(held.text) // _PIECES, 2)
    pieces = heldout.cut(Corpus(held.text, held.symbols + 1), piece_length)  # + 1 for the unseen
    in_fold = Groups.of(pieces).split_in_runs(1, 2, pieces.lengths + 1)[1]
    last_pieces = np.cumsum(np.maximum(np.ceil(held.lengths / piece_length), 1).astype(int)) - 1
    positions = pieces.lengths.copy()
    positions[last_pieces] += 1  # the other pieces' ends were made by cutting
    folds: Array = np.repeat(in_fold, positions)[held.text[1:] <= held.symbols]
    return folds


def fit_weights(evidence: Array, fold: Array, outcomes: int) -> tuple[Array, Array]:
    """Fit the back-off parameters by two-fold cross-validation; return (weights, probabilities).

    `evidence` is as in `backoff_probabilities`, and `fold` is the mask of one fold's positions. The
    weights are the geometric mean of the two fits. Each position's probability is that under the
    fit on the other fold.
    """
    fitted = [_fit_log_weights(evidence[half], outcomes) for half in (~fold, fold)]
    first, second = (backoff_probabilities(evidence, np.exp(logs), outcomes) for logs in fitted)
    return np.exp(np.mean(fitted, axis=0)), np.where(fold, first, second)


def _fit_log_weights(evidence: Array, outcomes: int) -> Array:
    """Fit the back-off parameters by penalised maximum likelihood, and return their logarithms.

    `evidence` is as in `backoff_probabilities`, and is thinned to `_MAX_POSITIONS`. The penalty is
    for leaving the defaults. L-BFGS works on the logarithms, which keeps the weights positive.
    """
    from scipy.optimize import minimize

    evidence = evidence[:: len(evidence) // _MAX_POSITIONS + 1].copy()
    default = np.log(default_weights(evidence.shape[1]))
    scale = max(len(evidence), 1)

    def objective(shift: Array) -> tuple[float, Array]:
        """Return the mean penalised loss and gradient at parameters default × exp(`shift`)."""
        weights = np.exp(default + shift.reshape(default.shape))
        gradient = np.zeros(default.shape)
        probabilities = _back_off(evidence, weights, outcomes, gradient)
        loss = -np.log(probabilities).sum() + _L2_PENALTY * shift @ shift
        return loss / scale, ((gradient * weights).ravel() + 2 * _L2_PENALTY * shift) / scale

    result = minimize(
        objective,
        np.zeros(default.size),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-12, 12)] * default.size,
        options={"maxiter": 50},
    )
    fitted: Array = default + result.x.reshape(default.shape)
    return fitted


@simd_kernel
def _back_off(evidence: Array, weights: Array, outcomes: int, gradient: Array) -> Array:
    """Return the probability p of the symbol at each position, smoothed by n-gram back-off.

    `evidence[position, order]` holds the symbol's estimated count after that order's context, and
    then the total for all symbols, each split into bins by the counts' sizes. `weights` say how
    much each bin keeps and how much it passes to the order below, down to a uniform choice among
    `outcomes`. Unless `gradient` is empty, the derivative of -Σ log p by `weights` is added to it.
    """
    orders = len(weights)
    probabilities = empty(len(evidence))
    mixed = full(orders + 1, 1 / outcomes)
    masses, totals = empty(orders), empty(orders)
    for i in range(len(evidence)):
        for j in range(orders):
            kept = total = 0.0
            mass = weights[j, -1] + weights[j, 2 * BINS] * evidence[i, j, 2 * BINS]
            for m in range(BINS):
                kept += weights[j, m] * evidence[i, j, m]
                total += weights[j, m] * evidence[i, j, BINS + m]
                mass += weights[j, BINS + m] * evidence[i, j, BINS + m]
            masses[j], totals[j] = mass, total + mass
            mixed[j + 1] = (kept + mass * mixed[j]) / totals[j]
        probabilities[i] = mixed[orders]
        upstream = -1 / mixed[orders]
        for j in range(len(gradient) - 1, -1, -1):
            upstream /= totals[j]
            by_mass, above = upstream * (mixed[j] - mixed[j + 1]), mixed[j + 1]
            for m in range(BINS):
                gradient[j, m] += upstream * (evidence[i, j, m] - above * evidence[i, j, BINS + m])
            for m in range(BINS, 2 * BINS + 1):
                gradient[j, m] += by_mass * evidence[i, j, m]
            gradient[j, -1] += by_mass
            upstream *= masses[j]
    return probabilities


@simd_kernel
def bin_sums(weights: Array) -> Array:
    """Split each next-symbol weight among bins of magnitude; return each row's total in each bin.

    `weights` has a row for each context. Bin m holds the part of a weight between `KNOTS[m]` and
    `KNOTS[m + 1]`, so a weight's bins add up to it, and any piecewise linear discount is linear in
    them. An extra last column holds the absolute sum of the row's negative weights.
    """
    sums = zeros((len(weights), BINS + 1))
    for i in range(len(weights)):
        for weight in weights[i]:
            sums[i, BINS] -= min(weight, 0.0)
            for m in range(BINS):
                if weight <= KNOTS[m]:
                    break
                sums[i, m] += min(weight, KNOTS[m + 1]) - KNOTS[m]
    return sums


@simd_kernel
def apply_order(rows: Array, context: Array, weights: Array, order_weights: Array) -> None:
    """Interpolate the lower-order distributions `rows` with the next n-gram order, in place.

    Row t becomes the discounted next-symbol weights `weights[context[t]]` plus the back-off mass
    times the old row, and still sums to 1. It is unchanged if `context[t]` is -1. `order_weights`
    are this order's smoothing parameters, a row as in `default_weights`.
    """
    sums = bin_sums(weights)
    kept, masses = zeros(weights.shape), empty(len(weights))
    for i in range(len(weights)):
        mass = order_weights[-1] + order_weights[2 * BINS] * sums[i, BINS]
        total = 0.0
        for m in range(BINS):
            mass += order_weights[BINS + m] * sums[i, m]
            total += order_weights[m] * sums[i, m]
        masses[i] = mass / (total + mass)
        for m in range(BINS):
            if sums[i, m]:
                scale = order_weights[m] / (total + mass)
                low, high = KNOTS[m], KNOTS[m + 1]
                for j in range(weights.shape[1]):
                    kept[i, j] += scale * max(min(weights[i, j], high) - low, 0.0)
    for position, i in enumerate(context):
        if i >= 0:
            for j in range(rows.shape[1]):
                rows[position, j] = kept[i, j] + masses[i] * rows[position, j]
