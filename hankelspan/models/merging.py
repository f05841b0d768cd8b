"""Sum up any model in a few states, by merging the prefixes after which it predicts alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.diagram import MarkovChain
from hankelspan.compiled import Array
from hankelspan.models.base import Predictor

_NAMED = 100  # the commonest symbols; the others count as one
_WIDTH = 1000  # prefixes of one length, at most
_WORK = 2e9  # bounds the width times a prefix's cost
_CELLS = 1 << 22
_DEPTH = 200
_LIGHTEST = 1e-4  # of a prefix, as a share of all that are shorter
_AHEAD = 3  # places whose outcomes tell prefixes apart
_FINEST = 0.002  # the least gain, in visits times distance, for which a state is made


@dataclass(frozen=True)
class Tree:
    """Prefixes, parents first, the empty one at 0. `weights` are their probabilities, or unbiased
    estimates. `rows` are over the named symbols, all others, and the end; `last` is such a column.
    """

    parents: Array
    last: Array
    weights: Array
    rows: Array

    @classmethod
    def of(cls, model: Predictor, named: Array) -> Tree:
        """All the likely prefixes of each length, and a sample of the rest."""
        cost = _DEPTH * model.states * (model.states + model.outcomes)
        width = int(max(min(_WIDTH, max(_WORK / cost, 100), _CELLS / model.outcomes), 16))
        column = np.full(model.outcomes - 1, len(named))
        column[named] = np.arange(len(named))
        memory, symbols, generator = model.begin(1), np.zeros(1, np.int32), np.random.default_rng(0)
        parents, weights, first, levels = np.full(1, -1), np.ones(1), 0, list[tuple[Array, ...]]()
        visited = 0.0
        while len(weights) and len(levels) < _DEPTH:
            memory, rows = model.advance(memory, symbols)
            others = np.maximum(rows[:, :-1].sum(1) - rows[:, named].sum(1), 0)
            short = np.column_stack([rows[:, named], others, rows[:, -1]])
            levels.append((parents, np.append(0, column)[symbols], weights, short))
            flows = (weights[:, None] * rows[:, :-1]).ravel()
            visited += weights.sum()
            least = max(flows.sum() / width, visited * _LIGHTEST)
            kept, weights = _thinned(flows, least, generator)
            which, outcomes = np.divmod(kept, max(model.outcomes - 1, 1))
            memory, symbols = memory[which], outcomes.astype(np.int32) + 1
            parents, first = first + which, first + len(rows)
        return cls(*map(np.concatenate, zip(*levels, strict=True)))

    def futures(self) -> Array:
        """For each prefix, its weight times the chances of each outcome at the next few places."""
        ahead = [self.rows * self.weights[:, None]]
        for _ in range(_AHEAD - 1):
            ahead.append(np.zeros_like(self.rows))
            np.add.at(ahead[-1], self.parents[1:], ahead[-2][1:])
            ahead[-1][:, -1] += ahead[0][:, -1]  # what has ended stays so
        return np.stack(ahead, axis=1)


def merged(model: Predictor, alphabet: Sequence[str], unigram: Array, most: float) -> MarkovChain:
    """A deterministic automaton of at most `most` states. A state's probabilities are the model's
    mean over the prefixes that lead there, each weighted by how often it comes."""
    named = np.argsort(-unigram[:-1], kind="stable")[:_NAMED]
    tree = Tree.of(model, named)
    futures, gain = tree.futures(), _FINEST
    while (found := _merge(tree, futures, gain, most)) is None:
        gain *= 1.5
    states, targets = found
    sums = np.zeros((states.max() + 1, tree.rows.shape[1]))
    np.add.at(sums, states, futures[:, 0])
    visits = sums.sum(1)
    rows, moves = sums / visits[:, None], np.zeros((len(named), len(sums), len(sums)))
    for (state, symbol), target in targets.items():
        if symbol < len(named):
            moves[symbol, state, target] = rows[state, symbol]
    unnamed = rows[:, :-1].sum(1) - moves.sum((0, 2))
    names = [alphabet[symbol] for symbol in named]
    return MarkovChain(names, np.eye(len(sums))[0], moves, rows[:, -1], visits, unnamed)


def _thinned(weights: Array, least: float, generator: np.random.Generator) -> tuple[Array, Array]:
    """The places of some `weights`, and new ones with the same expectation: any below `least` is
    raised to it or dropped, by systematic sampling."""
    steps = np.floor(np.cumsum(np.minimum(weights / least, 1)) + generator.random())
    kept = np.flatnonzero(np.diff(steps, prepend=0))
    return kept, np.maximum(weights[kept], least)


def _merge(
    tree: Tree, futures: Array, gain: float, most: float
) -> tuple[Array, dict[tuple[int, int], int]] | None:
    """Each prefix's state, and where each (state, symbol) leads; None if `most` states are too few.

    The busiest open edge goes to the state whose future is nearest to that of the prefixes that
    wait on it, or to a new one if their weight times that distance is above `gain`.
    """
    children = defaultdict(list)
    for node, parent in enumerate(tree.parents.tolist()):
        children[parent].append(node)
    last, weights, states = tree.last.tolist(), tree.weights.tolist(), np.zeros(len(futures), int)
    sums, targets = list[Array](), dict[tuple[int, int], int]()
    waiting, traffic = defaultdict(list, {(-1, 0): [0]}), defaultdict(float, {(-1, 0): 1.0})
    while traffic:
        edge = max(traffic, key=traffic.__getitem__)
        nodes, weight = waiting.pop(edge), traffic.pop(edge)
        distances = _distances(futures[nodes].sum(0), sums)
        if not sums or weight * distances.min() > gain:
            if len(sums) + 1 > most:
                return None
            sums.append(np.zeros(futures.shape[1:]))
            targets[edge] = len(sums) - 1
        else:
            targets[edge] = int(distances.argmin())
        states[nodes] = targets[edge]
        for node in nodes:  # grows, as children pass along the edges that are settled
            for child in children[node]:
                if (onward := (int(states[node]), last[child])) in targets:
                    states[child] = targets[onward]
                    nodes.append(child)
                else:
                    waiting[onward].append(child)
                    traffic[onward] += weights[child]
        for state in np.unique(states[nodes]):
            sums[state] += futures[np.compress(states[nodes] == state, nodes)].sum(0)
    del targets[-1, 0]
    return states, targets


def _distances(future: Array, others: list[Array]) -> Array:
    """Squared Hellinger distances, summed over the places ahead, of which later ones count less."""
    every = np.array([future, *others])
    roots = np.sqrt(every / np.maximum(every.sum(2, keepdims=True), 1e-300))
    distances: Array = ((roots[1:] - roots[0]) ** 2).sum(2) @ 0.5 ** np.arange(1, _AHEAD + 1)
    return distances
