"""Find the states that an automaton can do without."""

from __future__ import annotations

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.refine.counts import StateCounts
from hankelspan.models.refine.pfa import PFA

_PRESENT = 0.01  # the forward weight from which a state is taken to be at a place
_PLACES = 800  # of a state, at most


def losses(machine: PFA, text: Array, visits: Array) -> Array:
    """About how much log-likelihood `text` loses if two states are merged, for each pair.

    The merged state is entered as either was, and goes on as their mean, weighted by `visits`.
    Doing that at one place scales the likelihood by some 1 + δ. The mean of δ is zero, so
    δ − log(1 + δ) sums to the loss too, with less noise.
    """
    (forward, backward), visits = machine.passes(text), visits + np.float32(0.01)
    present, found = (forward > _PRESENT).T.copy(), np.zeros((len(visits), len(visits)))
    for state, mask in enumerate(present):
        places = np.flatnonzero(mask)
        step, share = len(places) // _PLACES + 1, visits[state] / (visits[state] + visits)
        before, after = forward[places[::step]], backward[places[::step]]
        moved = (1 - share) * before[:, state, None] - share * before
        change = np.clip(moved * (after - after[:, state, None]), -0.9999, 1)
        twice = 1 + (before > _PRESENT).astype(np.float32)  # the other state counts this place too
        found[state] = step * ((change - np.log1p(change)) / twice).sum(0)
    return found + found.T


def untying_losses(counts: StateCounts) -> Array:
    """What a hidden Markov model loses besides: a merged state's move cannot depend on its symbol.

    That is the mutual information of the two, taken as half of their χ².
    """
    visits = counts.emits[1:].sum(0) + 0.01
    pooled = visits[:, None] + visits

    def distances(rows: Array) -> Array:
        shares = rows / visits[:, None]
        parts = (
            ((share - shares) ** 2 / (row + rows + 0.01)).sum(1)
            for row, share in zip(rows, shares, strict=True)
        )
        found: Array = np.array(list(parts)) * np.outer(visits, visits) / pooled
        return found

    found: Array = distances(counts.emits[1:].T) * distances(counts.moves[1:]) * pooled / 2
    return found


def cheapest_merges(loss: Array, most: int) -> Array:
    """New labels that merge up to `most` separate pairs, none far dearer than the cheapest."""
    labels, taken = np.arange(len(loss)), set[int]()
    ones, others = np.triu_indices(len(loss), 1)
    costs = loss[ones, others]
    order = np.argsort(costs, kind="stable")
    for pair in order[costs[order] <= 3 * costs.min() + 15]:
        if len(taken) < 2 * most and not taken & (both := {ones[pair], others[pair]}):
            taken |= both
            labels[others[pair]] = ones[pair]
    return np.unique(labels, return_inverse=True)[1]
