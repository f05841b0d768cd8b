"""Operations on a weighted automaton that is given as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError

# The initial weights, the matrices as (symbols, from, to), and the final weights.
AutomatonArrays: TypeAlias = tuple[Array, Array, Array]

DIVERGENT_RADIUS = 1 - 1e-12  # from this spectral radius on, the sum over all strings diverges


def spectral_radius(matrix: Array) -> float:
    """Return the largest modulus of a square matrix's eigenvalues, or 0 if it is empty.

    For the sum of an automaton's matrices, it bounds the factor by which, in the long run, the
    total weight of the strings of one length grows from each length to the next.
    """
    return float(abs(np.linalg.eigvals(matrix)).max(initial=0))


def closure(step: Array) -> Array:
    """Return Σ `step`ᵏ over all k ≥ 0, or raise `InputError` if that diverges."""
    radius = spectral_radius(step)
    if radius >= DIVERGENT_RADIUS:
        raise InputError(f"The sum over all strings diverges: the spectral radius is {radius:.4g}.")
    return np.linalg.inv(np.eye(len(step)) - step).astype(np.float64)


def has_negative_weights(automaton: AutomatonArrays) -> bool:
    """Return whether any initial, transition or final weight is negative."""
    return any((array < 0).any() for array in automaton)


def trim(automaton: AutomatonArrays) -> AutomatonArrays:
    """Remove the states that lie on no path from a start to an end.

    No string's weight changes, but a loop in such a state can no longer make a sum diverge.
    """
    initial, matrices, final = automaton
    kept = np.flatnonzero(useful_states(automaton))
    return initial[kept], matrices.take(kept, axis=1).take(kept, axis=2), final[kept]


def useful_states(automaton: AutomatonArrays) -> Array:
    """Return a mask of the states that lie on some path from a start to an end."""
    initial, matrices, final = automaton
    adjacency = (matrices != 0).any(0)
    useful: Array = _reachable(initial != 0, adjacency) & _reachable(final != 0, adjacency.T)
    return useful


def direct_sum(automata: Sequence[AutomatonArrays]) -> AutomatonArrays:
    """Return the automaton whose weights are the sum of those of `automata`.

    They must number their symbols alike. The result's matrices are block diagonal, in float64.
    """
    initials, blocks, finals = zip(*automata, strict=True)
    offsets = np.cumsum([0, *map(len, initials)])
    matrices = np.zeros((len(blocks[0]), offsets[-1], offsets[-1]))
    for block, (start, stop) in zip(blocks, pairwise(offsets), strict=True):
        matrices[:, start:stop, start:stop] = block
    return np.concatenate(initials), matrices, np.concatenate(finals)


def tensor_product(first: AutomatonArrays, second: AutomatonArrays) -> AutomatonArrays:
    """Return the automaton that gives each string its weight in `first` times that in `second`.

    Its states are pairs of their states. They must number their symbols alike.
    """
    states = len(first[0]) * len(second[0])
    matrices = np.einsum("sij,skl->sikjl", first[1], second[1])
    shape = len(matrices), states, states
    return np.kron(first[0], second[0]), matrices.reshape(shape), np.kron(first[2], second[2])


def totals_with_pattern(automaton: AutomatonArrays, pattern: Sequence[int]) -> Array:
    """Return, for each state, the total weight of the strings from it that contain `pattern`.

    `pattern` indexes the matrices. Let G sum the matrices of all strings, F of those that end with
    their first occurrence of the pattern w, and N of those with none. Then N = (I - F) G, and
    N A_w = F C, where C sums A_v over each v by which w can be shifted onto itself, ε included
    (Guibas and Odlyzko's equations, with matrices for numbers). So F = G A_w (C + G A_w)⁻¹.
    """
    _, matrices, final = automaton
    pattern, everything = list(pattern), closure(matrices.sum(0))
    tail, overlaps = np.eye(len(final)), np.zeros_like(everything)
    for border in range(len(pattern), 0, -1):
        if pattern[:border] == pattern[-border:]:
            overlaps += tail
        tail = matrices[pattern[border - 1]] @ tail
    ending = everything @ tail
    totals: Array = ending @ np.linalg.solve(overlaps + ending, everything @ final)
    return totals


def _reachable(sources: Array, adjacency: Array) -> Array:
    """Return the mask of the states that can be reached from those in the mask `sources`."""
    reached = frontier = sources
    while frontier.any():
        frontier = adjacency[frontier].any(0) & ~reached
        reached = reached | frontier
    return reached
