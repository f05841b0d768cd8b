"""Between a table of k-gram scores and the operator model that computes it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.tagger.table import ScoreTable


@dataclass(frozen=True)
class TaggerOperators:
    """An operator model in the form that is stored, with a matrix for each pair's number."""

    initial: Array
    matrices: Array
    final: Array

    def named(self, names: Sequence[str]) -> Automaton:
        return Automaton(self.initial, dict(zip(names, self.matrices, strict=True)), self.final)


def recovery_bytes(pairs: int, order: int, hankel: bool, states: int | None) -> int:
    """The memory of the operators, and of their copy in an `Automaton`. Refuses too few states."""
    if not hankel and states is not None and states <= order:
        raise InputError(f"{option('states')} must be at least {order + 1} for this table.")
    full = pairs + 1 if hankel else (order - 1) * pairs + 2
    return 16 * pairs * min(states or full, full) ** 2


def recover(table: ScoreTable, states: int | None) -> TaggerOperators:
    """A model of at most `states` states; with None, one that gives the table exactly."""
    one, two, three = (gram.astype(np.float64) for gram in table.grams)
    if len(table.lengths) > 1:
        return _spectral(one, two, three, states or len(one) + 1)
    grams = three if three.size else two
    return _layered(grams, len(grams) if states is None else (states - 2) // (grams.ndim - 1))


def tabulate(automaton: Automaton, names: Sequence[str], lengths: list[int]) -> ScoreTable:
    """The automaton's weights of all grams of those lengths."""
    if missing := set(names) - set(automaton.alphabet):
        raise InputError(f"The automaton has no matrix for the pair {min(missing)!r}.")
    operators = [automaton.transitions[name] for name in names]
    after = np.array([automaton.initial @ operator for operator in operators])
    before = np.array([operator @ automaton.final for operator in operators]).T
    table = ScoreTable.zeros(len(names), lengths)
    if 1 in lengths:
        table.grams[0] = after @ automaton.final
    if 2 in lengths:
        table.grams[1] = after @ before
    if 3 in lengths:
        table.grams[2] = np.stack([after @ operator @ before for operator in operators], axis=1)
    return ScoreTable([np.ascontiguousarray(gram) for gram in table.grams]).rounded()


def _spectral(one: Array, two: Array, three: Array, states: int) -> TaggerOperators:
    """The textbook formula, on the basis of ε and the single pairs."""
    hankel = np.block([[np.zeros((1, 1)), one[None]], [one[:, None], two]])
    left, values, right = np.linalg.svd(hankel)
    kept = max(min(states, int((values > 1e-10 * values[0]).sum())), 1)
    left, right = left[:, :kept] / np.maximum(values[:kept], 1e-300), right[:kept].T
    shifted, matrices = np.zeros_like(hankel), np.empty((len(one), kept, kept))
    for pair in range(len(one)):
        shifted[0, 0], shifted[0, 1:], shifted[1:, 0] = one[pair], two[pair], two[:, pair]
        if three.size:
            shifted[1:, 1:] = three[:, pair]
        matrices[pair] = left.T @ shifted @ right
    return TaggerOperators(hankel[0] @ right, matrices, hankel[:, 0] @ left)


def _layered(grams: Array, width: int) -> TaggerOperators:
    """A basis of whole k-grams has no shorter ones, so the formula would give zero. Instead a gram
    walks from a start state through one layer a symbol to an end state."""
    pairs, width = len(grams), min(width, len(grams))
    last = _leading(grams.reshape(-1, pairs), width)
    states = (grams.ndim - 1) * width + 2
    operators = np.zeros((pairs, states, states))
    operators[:, -1 - width : -1, -1] = last
    if grams.ndim == 2:
        operators[:, 0, 1:-1] = grams @ last
    else:
        first = _leading(grams.reshape(pairs, -1).T, width)
        operators[:, 0, 1 : width + 1] = first
        operators[:, 1 : width + 1, width + 1 : -1] = first.T @ grams.transpose(1, 0, 2) @ last
    return TaggerOperators(np.eye(states)[0], operators, np.eye(states)[-1])


def _leading(matrix: Array, count: int) -> Array:
    """The leading right singular vectors."""
    return np.linalg.eigh(matrix.T @ matrix)[1][:, ::-1][:, :count]
