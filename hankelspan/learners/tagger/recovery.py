"""Convert between a table of k-gram scores and an operator model that gives each gram its score."""

from collections.abc import Sequence

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.tagger.table import ScoreTable

_RANK_TOLERANCE = 1e-10  # relative to the largest singular value


def recovery_bytes(pairs: int, order: int, hankel: bool, states: int | None) -> int:
    """Return the bytes needed to convert a tagger's score table to an `Automaton`, with a copy.

    `pairs` is the number of distinct (input, tag) pairs. The table scores their n-grams of length
    `order`, and with `hankel` the shorter ones too. `states` limits the automaton's states. Without
    `hankel`, raises InputError if that limit is not above `order`.
    """
    if not hankel and states is not None and states <= order:
        raise InputError(f"{option('states')} must be at least {order + 1} for this table.")
    full = pairs + 1 if hankel else (order - 1) * pairs + 2
    return 16 * pairs * min(states or full, full) ** 2


def recover(table: ScoreTable, states: int | None) -> Operators:
    """Convert a tagger's table of n-gram scores to an automaton that weighs n-grams by them.

    Its symbols are the (input, tag) pairs, with a transition matrix each. It has at most `states`
    states. With None, it has as many as the table's matrix allows. With fewer, its weights only
    approximate the scores.
    """
    unigrams, bigrams, trigrams = (gram.astype(np.float64) for gram in table.grams)
    if len(table.lengths) > 1:
        return _recover_spectral(unigrams, bigrams, trigrams, states or len(unigrams) + 1)
    grams = trigrams if trigrams.size else bigrams
    width = len(grams) if states is None else (states - 2) // (grams.ndim - 1)
    return _recover_layered(grams, width)


def tabulate(automaton: Automaton, names: Sequence[str], lengths: list[int]) -> ScoreTable:
    """Convert an automaton to a score table: its weight of each n-gram of the symbols `names`.

    `lengths` lists the values of n. The scores are rounded, as by `ScoreTable.rounded`. Raises
    InputError if the automaton lacks one of `names`.
    """
    if missing := set(names) - set(automaton.alphabet):
        raise InputError(f"The automaton has no matrix for the pair {min(missing)!r}.")
    matrices = [automaton.transitions[name] for name in names]
    forward = np.array([automaton.initial @ matrix for matrix in matrices])
    backward = np.array([matrix @ automaton.final for matrix in matrices]).T
    table = ScoreTable.zeros(len(names), lengths)
    if 1 in lengths:
        table.grams[0] = forward @ automaton.final
    if 2 in lengths:
        table.grams[1] = forward @ backward
    if 3 in lengths:
        table.grams[2] = np.stack([forward @ matrix @ backward for matrix in matrices], axis=1)
    return ScoreTable([np.ascontiguousarray(gram) for gram in table.grams]).rounded()


def _recover_spectral(unigrams: Array, bigrams: Array, trigrams: Array, states: int) -> Operators:
    """Convert n-gram scores to an automaton of at most `states` states, by the spectral step.

    That is A(a) = (H V)⁺ H(a) V, on the basis of ε and the single (input, tag) pairs. `trigrams`
    may be empty.
    """
    hankel = np.block([[np.zeros((1, 1)), unigrams[None]], [unigrams[:, None], bigrams]])
    left, singular, right = np.linalg.svd(hankel)
    rank = max(min(states, int((singular > _RANK_TOLERANCE * singular[0]).sum())), 1)
    left = left[:, :rank] / np.maximum(singular[:rank], 1e-300)
    right = right[:rank].T
    shifted = np.zeros_like(hankel)
    matrices = np.empty((len(unigrams), rank, rank))
    for pair in range(len(unigrams)):
        shifted[0, 0] = unigrams[pair]
        shifted[0, 1:] = bigrams[pair]
        shifted[1:, 0] = bigrams[:, pair]
        if trigrams.size:
            shifted[1:, 1:] = trigrams[:, pair]
        matrices[pair] = left.T @ shifted @ right
    return Operators(hankel[0] @ right, matrices, hankel[:, 0] @ left)


def _recover_layered(grams: Array, width: int) -> Operators:
    """Convert the scores of all bigrams, or of all trigrams, to an automaton that gives them.

    Without shorter grams the spectral step would give zero. Instead, a k-gram moves one layer for
    each symbol: from a start state, through k - 1 layers of at most `width` states, to an end
    state. If `width` is below the number of symbols, the scores are approximated by SVD.
    """
    pairs = len(grams)
    width = min(width, pairs)
    last = _right_singular_vectors(grams.reshape(-1, pairs), width)
    states = (grams.ndim - 1) * width + 2
    matrices = np.zeros((pairs, states, states))
    matrices[:, -1 - width : -1, -1] = last
    if grams.ndim == 2:
        matrices[:, 0, 1:-1] = grams @ last
    else:
        first = _right_singular_vectors(grams.reshape(pairs, -1).T, width)
        matrices[:, 0, 1 : width + 1] = first
        matrices[:, 1 : width + 1, width + 1 : -1] = first.T @ grams.transpose(1, 0, 2) @ last
    return Operators(np.eye(states)[0], matrices, np.eye(states)[-1])


def _right_singular_vectors(matrix: Array, count: int) -> Array:
    """Return the `count` leading right singular vectors of a tall matrix, as columns."""
    return np.linalg.eigh(matrix.T @ matrix)[1][:, ::-1][:, :count]
