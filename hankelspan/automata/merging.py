"""Summarise any model in a few states, by merging the prefixes after which it predicts alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hankelspan.automata.diagram import MarkovChain
from hankelspan.compiled import Array

_NAMED_SYMBOLS = 100  # the commonest symbols are told apart; the others count as one
_MAX_WIDTH = 1000  # prefixes of one length
_MAX_WORK = 2e9  # bounds the width times the cost of a prefix
_MAX_CELLS = 1 << 22  # in the distributions of one length's prefixes
_MAX_DEPTH = 200
_MIN_WEIGHT = 1e-4  # of a prefix, as a fraction of all that are shorter
_LOOKAHEAD = 3  # positions whose outcomes tell prefixes apart
_MIN_GAIN = 0.002  # in visits times distance, for which a state is made


class Steppable(Protocol):
    """A model that reads many sequences one symbol at a time, as `Predictor` describes."""

    @property
    def states(self) -> int:
        """The number of states, from which the cost of a step is estimated."""
        ...

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end of a sequence."""
        ...

    def begin(self, count: int, /) -> Array:
        """Return the model's initial state (its memory) for `count` new sequences, a row each."""

    def advance(self, memory: Array, symbols: Array, /) -> tuple[Array, Array]:
        """Feed one symbol (0 for the start) to each sequence, whose state is a row of `memory`.

        Returns the new states, and each sequence's distribution over its next outcome.
        """


@dataclass(frozen=True)
class _PrefixSample:
    """A tree of a model's prefixes, parents first, with the empty prefix at index 0.

    `weights` are their probabilities, or unbiased estimates. `distributions` has a column for each
    named symbol, one for all others, and one for the end. `last_symbols` holds such columns.
    """

    parents: Array
    last_symbols: Array
    weights: Array
    distributions: Array

    @classmethod
    def of(cls, model: Steppable, named: Array) -> _PrefixSample:
        """Return a tree of the model's likely prefixes and a sample of others, built breadth first.

        Each has its probability and next-symbol distribution. In that, the symbols in `named`
        (numbered from 0) get a column each, and all others share one. Prefixes are shorter than
        `_MAX_DEPTH`.
        """
        cost = _MAX_DEPTH * model.states * (model.states + model.outcomes)
        width = min(_MAX_WIDTH, max(_MAX_WORK / cost, 100), _MAX_CELLS / model.outcomes)
        width = int(max(width, 16))
        column = np.full(model.outcomes - 1, len(named))
        column[named] = np.arange(len(named))
        generator = np.random.default_rng(0)
        memory, symbols = model.begin(1), np.zeros(1, np.int32)
        parents, weights = np.full(1, -1), np.ones(1)
        levels: list[tuple[Array, ...]] = []
        level_start = 0
        total_weight = 0.0
        while len(weights) and len(levels) < _MAX_DEPTH:
            memory, rows = model.advance(memory, symbols)
            others = np.maximum(rows[:, :-1].sum(1) - rows[:, named].sum(1), 0)
            pooled = np.column_stack([rows[:, named], others, rows[:, -1]])
            levels.append((parents, np.append(0, column)[symbols], weights, pooled))
            child_weights = (weights[:, None] * rows[:, :-1]).ravel()
            total_weight += weights.sum()
            min_weight = max(child_weights.sum() / width, total_weight * _MIN_WEIGHT)
            kept, weights = _resample(child_weights, min_weight, generator)
            parent_rows, outcomes = np.divmod(kept, max(model.outcomes - 1, 1))
            memory, symbols = memory[parent_rows], outcomes.astype(np.int32) + 1
            parents = level_start + parent_rows
            level_start += len(rows)
        return cls(*map(np.concatenate, zip(*levels, strict=True)))

    def futures(self) -> Array:
        """Return what each prefix predicts for the next few positions, to compare prefixes by.

        Those outcome probabilities are multiplied by the prefix's weight. The shape is (prefixes,
        `_LOOKAHEAD` positions, outcomes), where the outcomes are the individually tracked symbols,
        all other symbols together, and the end of the sequence.
        """
        ahead = [self.distributions * self.weights[:, None]]
        for _ in range(_LOOKAHEAD - 1):
            ahead.append(np.zeros_like(self.distributions))
            np.add.at(ahead[-1], self.parents[1:], ahead[-2][1:])
            ahead[-1][:, -1] += ahead[0][:, -1]  # a sequence that has ended stays ended
        return np.stack(ahead, axis=1)


def merge_prefixes(
    model: Steppable, alphabet: Sequence[str], unigram: Array, max_states: float
) -> MarkovChain:
    """Return a deterministic automaton of at most `max_states` states that approximates `model`.

    A state's probabilities are the model's mean over a sample of the prefixes that lead there, each
    weighted by its probability. Only the `_NAMED_SYMBOLS` commonest symbols by `unigram` get edges.
    """
    named = np.argsort(-unigram[:-1], kind="stable")[:_NAMED_SYMBOLS]
    tree = _PrefixSample.of(model, named)
    futures = tree.futures()
    min_gain = _MIN_GAIN
    while (assignment := _assign_states(tree, futures, min_gain, max_states)) is None:
        min_gain *= 1.5
    states, targets = assignment
    sums = np.zeros((states.max() + 1, tree.distributions.shape[1]))
    np.add.at(sums, states, futures[:, 0])
    visits = sums.sum(1)
    rows = sums / visits[:, None]
    moves = np.zeros((len(named), len(sums), len(sums)))
    for (state, symbol), target in targets.items():
        if symbol < len(named):
            moves[symbol, state, target] = rows[state, symbol]
    unnamed = rows[:, :-1].sum(1) - moves.sum((0, 2))
    names = [alphabet[symbol] for symbol in named]
    return MarkovChain(names, np.eye(len(sums))[0], moves, rows[:, -1], visits, unnamed)


def _resample(
    weights: Array, min_weight: float, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Thin out `weights` by systematic sampling, and return the kept indices and their new weights.

    A weight below `min_weight` is either raised to it or dropped, which keeps its expectation.
    """
    steps = np.floor(np.cumsum(np.minimum(weights / min_weight, 1)) + generator.random())
    kept = np.flatnonzero(np.diff(steps, prepend=0))
    return kept, np.maximum(weights[kept], min_weight)


def _assign_states(
    tree: _PrefixSample, futures: Array, min_gain: float, max_states: float
) -> tuple[Array, dict[tuple[int, int], int]] | None:
    """Greedily cluster the prefixes into the states of a deterministic automaton.

    Returns each prefix's state and each (state, symbol)'s target, or None if `max_states` is too
    few. Edges get targets in order of the weight of the prefixes that take them. The target is the
    state nearest to those prefixes, by squared Hellinger distance between `futures` (predictions of
    the next few symbols), or a new state if weight times distance exceeds `min_gain`.
    """
    children = defaultdict(list)
    for node, parent in enumerate(tree.parents.tolist()):
        children[parent].append(node)
    last_symbols, weights = tree.last_symbols.tolist(), tree.weights.tolist()
    states = np.zeros(len(futures), int)
    state_futures: list[Array] = []
    targets: dict[tuple[int, int], int] = {}
    entry = -1, 0  # the edge by which the empty prefix arrives
    waiting = defaultdict(list, {entry: [0]})
    traffic = defaultdict(float, {entry: 1.0})
    while traffic:
        edge = max(traffic, key=traffic.__getitem__)
        nodes, weight = waiting.pop(edge), traffic.pop(edge)
        distances = _hellinger_distances(futures[nodes].sum(0), state_futures)
        if not state_futures or weight * distances.min() > min_gain:
            if len(state_futures) + 1 > max_states:
                return None
            state_futures.append(np.zeros(futures.shape[1:]))
            targets[edge] = len(state_futures) - 1
        else:
            targets[edge] = int(distances.argmin())
        states[nodes] = targets[edge]
        for node in nodes:  # grows, as children follow the edges that have a target
            for child in children[node]:
                next_edge = int(states[node]), last_symbols[child]
                if next_edge in targets:
                    states[child] = targets[next_edge]
                    nodes.append(child)
                else:
                    waiting[next_edge].append(child)
                    traffic[next_edge] += weights[child]
        for state in np.unique(states[nodes]):
            state_futures[state] += futures[np.compress(states[nodes] == state, nodes)].sum(0)
    del targets[entry]
    return states, targets


def _hellinger_distances(future: Array, others: list[Array]) -> Array:
    """Return the squared Hellinger distance from the prediction `future` to each of `others`.

    A prediction has a row of outcome weights for each of the next few positions. The normalised
    rows' distances are summed, each counting half as much as the one before.
    """
    futures = np.array([future, *others])
    roots = np.sqrt(futures / np.maximum(futures.sum(2, keepdims=True), 1e-300))
    distances: Array = ((roots[1:] - roots[0]) ** 2).sum(2) @ 0.5 ** np.arange(1, _LOOKAHEAD + 1)
    return distances
