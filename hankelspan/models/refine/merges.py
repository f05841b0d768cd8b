"""Choose the pairs of states whose merging costs the least likelihood."""

from __future__ import annotations

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.refine.counts import StateCounts
from hankelspan.models.refine.pfa import PFA

_PRESENT = 0.01  # the forward weight from which a state is taken to be at a position
_MAX_POSITIONS = 800  # that are looked at for each state


def merge_losses(pfa: PFA, text: Array, visits: Array) -> Array:
    """Estimate, for each pair of states, the log-likelihood that `text` loses if they are merged.

    Returns a symmetric (states, states) matrix. The merged state takes the incoming transitions of
    both, and the mean of their emissions and outgoing transitions, weighted by `visits`. Merging at
    one position scales the likelihood by some 1 + δ. The mean of δ is zero, so δ − log(1 + δ) is
    summed in place of −log(1 + δ), for less noise.
    """
    forward, backward = pfa.forward_backward(text)
    visits = visits + np.float32(0.01)
    present = (forward > _PRESENT).T.copy()
    losses = np.zeros((len(visits), len(visits)))
    for state, mask in enumerate(present):
        positions = np.flatnonzero(mask)
        step = len(positions) // _MAX_POSITIONS + 1
        share = visits[state] / (visits[state] + visits)
        before, after = forward[positions[::step]], backward[positions[::step]]
        moved = (1 - share) * before[:, state, None] - share * before
        change = np.clip(moved * (after - after[:, state, None]), -0.9999, 1)
        twice = 1 + (before > _PRESENT).astype(np.float32)  # the other state counts it too
        losses[state] = step * ((change - np.log1p(change)) / twice).sum(0)
    return losses + losses.T


def untying_losses(counts: StateCounts) -> Array:
    """Return a matrix of the extra log-likelihood that an HMM loses if two states are merged.

    It adds to `merge_losses`, because in an HMM the next state cannot depend on the emitted symbol.
    The loss is the mutual information of the two, estimated as half of their χ² statistic.
    """
    visits = counts.emits[1:].sum(0) + 0.01
    pooled = visits[:, None] + visits

    def distances(rows: Array) -> Array:
        """Return a matrix of the χ² statistic between each two states' `rows` of counts.

        Each is divided by the two states' total number of visits.
        """
        shares = rows / visits[:, None]
        parts = (
            ((share - shares) ** 2 / (row + rows + 0.01)).sum(1)
            for row, share in zip(rows, shares, strict=True)
        )
        weighted: Array = np.array(list(parts)) * np.outer(visits, visits) / pooled
        return weighted

    losses: Array = distances(counts.emits[1:].T) * distances(counts.moves[1:]) * pooled / 2
    return losses


def cheapest_merges(loss: Array, max_merges: int) -> Array:
    """Choose up to `max_merges` disjoint pairs of states to merge; return each state's new label.

    `loss[i, j]` is the cost of merging i and j. The cheapest go first, and none is taken whose cost
    is far above the least.
    """
    labels = np.arange(len(loss))
    taken: set[int] = set()
    firsts, seconds = np.triu_indices(len(loss), 1)
    costs = loss[firsts, seconds]
    order = np.argsort(costs, kind="stable")
    for pair in order[costs[order] <= 3 * costs.min() + 15]:
        both = {firsts[pair], seconds[pair]}
        if len(taken) < 2 * max_merges and not taken & both:
            taken |= both
            labels[seconds[pair]] = firsts[pair]
    return np.unique(labels, return_inverse=True)[1]
