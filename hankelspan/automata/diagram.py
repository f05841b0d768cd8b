"""Choose what a drawing shows: a few states, their likely edges, and the weight that is left."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from hankelspan.automata.waits import EdgeWaits
from hankelspan.compiled import Array
from hankelspan.sequences.timed import TimedCases
from hankelspan.text import visible

THRESHOLD = 0.01  # by default, lighter edges are left out
START, END = -1, -2  # the source of an edge that starts a sequence, and the target of a last one
_PAGE_STATES = 12
_PAGE_EDGES = 30
_MAX_SYMBOL_EDGES = 40  # drawn only to show their symbol; further symbols go in the caption
_MAIN_WEIGHT = 0.2  # so likely an edge is drawn even from a state that is seldom visited
_CAPTION_WIDTH = 110


class Edge(NamedTuple):
    """An arrow of a diagram. `traffic` is how often a mean sequence takes it.

    `symbol` is None on an edge from `START` or to `END`.
    """

    source: int
    symbol: str | None
    target: int
    weight: float
    traffic: float
    wait: float | None = None  # the median seconds before the symbol, if times are known


@dataclass(frozen=True)
class Diagram:
    """The edges to draw. `rest` maps each state, and `START`, to the weight of its other edges."""

    edges: list[Edge]
    rest: dict[int, float]
    caption: str


@dataclass(frozen=True)
class MarkovChain:
    """Non-negative weights of starting, of (symbol, from, to) moves and of ending.

    `visits` is how often a mean sequence is in each state, and `unnamed` is each state's weight of
    the symbols that `moves` leaves out.
    """

    symbols: Sequence[str]
    start: Array
    moves: Array
    end: Array
    visits: Array
    unnamed: Array | float = 0.0

    def diagram(
        self,
        threshold: float,
        caption: str,
        common: Sequence[str] = (),
        cases: TimedCases | None = None,
    ) -> Diagram:
        """Return a diagram of the likely edges, with states numbered from 1 along the main paths.

        Edges lighter than `threshold` are left out, though the best start and one end may stay.
        Only the busiest of the others are drawn, and a threshold below the default allows more.
        Each of the `common` symbols appears anyway, on an edge if there is room and else in a line
        added to `caption`. With timed `cases`, each edge gets its median wait.
        """
        out_weight = self.moves.sum((0, 2)) + self.end + self.unnamed
        rate = self.visits / np.maximum(out_weight, 1e-300)  # traffic per unit of weight
        edges = _main_paths(self._heavy_edges(threshold, rate), threshold)
        edges += self._edges_for_symbols(common, edges, rate)
        shown = {edge.symbol for edge in edges}
        if others := ", ".join(visible(symbol) for symbol in common if symbol not in shown):
            caption += "\n" + textwrap.fill(f"Common too, and not drawn: {others}.", _CAPTION_WIDTH)
        states = dict.fromkeys(edge.target for edge in edges if edge.target != END)
        if all(edge.target != END for edge in edges):  # long sequences end seldom, but they do
            last = max(states, key=lambda state: self.end[state] * rate[state])
            if self.end[last] > (threshold if threshold > THRESHOLD else 0):
                edges.append(self._end_edge(last, rate))
        if cases:
            waits = EdgeWaits(cases, self.symbols, self.start, self.moves, self.end)
            edges = [
                e._replace(wait=waits.median(e.source, e.symbol, e.target)) if e.symbol else e
                for e in edges
            ]
            caption += "\nIn brackets is the median wait since the event before."
        rest = {START: float(self.start.sum())} | {q: float(out_weight[q]) for q in states}
        for edge in edges:
            rest[edge.source] -= edge.weight
        number = {START: START, END: END} | {state: n for n, state in enumerate(states, 1)}
        edges = [e._replace(source=number[e.source], target=number[e.target]) for e in edges]
        return Diagram(edges, {number[q]: max(float(x), 0) for q, x in rest.items()}, caption)

    def _edges_for_symbols(
        self, common: Sequence[str], edges: list[Edge], rate: Array
    ) -> list[Edge]:
        """Return further edges that show the `common` symbols which `edges` lack.

        Until `_MAX_SYMBOL_EDGES` are added, each symbol gets its busiest edge from a state that is
        drawn already, if it has one. A new state brings its likeliest outgoing edge, so that no
        path stops short. An edge's traffic is its weight times `rate[source]`.
        """
        states = {edge.target for edge in edges} - {END}
        shown = {edge.symbol for edge in edges}
        numbers = {name: symbol for symbol, name in enumerate(self.symbols)}
        added: list[Edge] = []

        def add_busiest(symbol: int, sources: list[int]) -> int:
            """Append to `added` the symbol's busiest edge from one of the states `sources`.

            Returns its target, or `sources[0]` if the symbol has no such edge.
            """
            traffic = self.moves[symbol, sources] * rate[sources, None]
            row, target = divmod(int(traffic.argmax()), len(rate))
            weight = self.moves[symbol, sources[row], target]
            if weight > 0:
                name = self.symbols[symbol]
                added.append(Edge(sources[row], name, target, weight, traffic[row, target]))
                shown.add(name)
                return target
            return sources[0]

        for name in common:
            if name in shown or name not in numbers or len(added) >= _MAX_SYMBOL_EDGES:
                continue
            state = add_busiest(numbers[name], sorted(states))
            while state not in states:
                states.add(state)
                heaviest = self.moves[:, state].max(axis=1)
                if self.end[state] >= heaviest.max():
                    added.append(self._end_edge(state, rate))
                else:
                    state = add_busiest(int(heaviest.argmax()), [state])
        return added

    def _heavy_edges(self, threshold: float, rate: Array) -> list[Edge]:
        """Return the edges whose weight reaches `threshold`, and the best start, busiest first.

        An edge's traffic, by which they are sorted, is its weight times `rate[source]`.
        """
        min_weight = max(threshold, 1e-12)
        edges = []
        for symbol, source, target in np.argwhere(self.moves >= min_weight).tolist():
            weight = self.moves[symbol, source, target]
            edges.append(Edge(source, self.symbols[symbol], target, weight, weight * rate[source]))
        for state in np.flatnonzero(self.end >= min_weight).tolist():
            edges.append(self._end_edge(state, rate))
        for state in np.flatnonzero(self.start >= min(min_weight, self.start.max())).tolist():
            weight = self.start[state]
            edges.append(Edge(START, None, state, weight, weight / self.start.sum()))
        return sorted(edges, key=lambda edge: -round(edge.traffic, 9))

    def _end_edge(self, state: int, rate: Array) -> Edge:
        """Return the diagram's edge for ending a sequence in `state`, whose target is `END`.

        Its traffic, which measures how much it is used, is its weight times `rate[state]`.
        """
        return Edge(state, None, END, self.end[state], self.end[state] * rate[state])


def max_states(threshold: float) -> float:
    """Return how many states a diagram may show, given the edge-weight cutoff `threshold`.

    A threshold below the default allows more states, and 0 gives infinity.
    """
    return _PAGE_STATES * _pages(threshold)


def _pages(threshold: float) -> float:
    """Return the factor by which a diagram's size limits grow at a threshold below the default."""
    return max(THRESHOLD / threshold, 1) if threshold else math.inf


def _main_paths(edges: list[Edge], threshold: float) -> list[Edge]:
    """Return the connected subset of `edges` to draw. They must be sorted busiest first.

    The subset grows from the start, always by the busiest edge out of a state already reached. From
    each new state it follows the busiest edges onward, so that no path stops short. A lower
    `threshold` allows more edges, and admits improbable side edges with less traffic.
    """
    outgoing = defaultdict(list)
    for rank, edge in enumerate(edges):
        outgoing[edge.source].append(rank)
    chosen: dict[int, Edge] = {}
    shown: set[int] = set()
    waiting: list[int] = []

    def follow(state: int) -> None:
        """Add `state` and the path of most used edges from it to the diagram; queue side edges."""
        while state not in shown:
            shown.add(state)
            for rank in outgoing[state]:
                edge = edges[rank]
                if edge.traffic >= min(threshold, THRESHOLD) or edge.weight >= _MAIN_WEIGHT:
                    heappush(waiting, rank)
            exits = [rank for rank in outgoing[state] if edges[rank].target != state]
            if exits:
                chosen[exits[0]] = edges[exits[0]]
                state = edges[exits[0]].target

    follow(START)
    while waiting and len(chosen) < _PAGE_EDGES * _pages(threshold):
        rank = heappop(waiting)
        follow(chosen.setdefault(rank, edges[rank]).target)
    return list(chosen.values())
