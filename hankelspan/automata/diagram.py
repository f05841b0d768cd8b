"""What a drawing shows: a few states, their likely edges, and the rest summed up."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.text import visible

THRESHOLD = 0.01
START, END = -1, -2  # stand where an edge has no state
_STATES = 12
_EDGES = 30
_ADDED = 40  # edges that are drawn only to show their symbol; further symbols are listed
_MAIN = 0.2  # so likely an edge is drawn even from a state that is seldom visited


class Edge(NamedTuple):
    """`symbol` is None from the start and to the end. `traffic` is its uses in a mean sequence."""

    source: int
    symbol: str | None
    target: int
    weight: float
    traffic: float


@dataclass(frozen=True)
class Diagram:
    """`rest` has the weight that leaves each state of `edges`, or the start, by none of them."""

    edges: list[Edge]
    rest: dict[int, float]
    caption: str


@dataclass(frozen=True)
class MarkovChain:
    """Weights of starting, of (symbol, from, to) moves and of ending; none is negative.

    `visits` is how often a mean sequence is in each state, and `unnamed` the weight of the symbols
    that `moves` leaves out.
    """

    symbols: Sequence[str]
    start: Array
    moves: Array
    end: Array
    visits: Array
    unnamed: Array | float = 0.0

    def diagram(self, threshold: float, caption: str, common: Sequence[str] = ()) -> Diagram:
        """The states are numbered from 1, in the order in which the main paths reach them.

        Each of the `common` symbols appears, on an edge if there is room and else in the caption.
        """
        leaving = self.moves.sum((0, 2)) + self.end + self.unnamed
        rate = self.visits / np.maximum(leaving, 1e-300)
        edges = _likely(self._edges(threshold, rate), threshold)
        edges += self._showing(common, edges, rate)
        shown = {edge.symbol for edge in edges}
        if others := ", ".join(visible(symbol) for symbol in common if symbol not in shown):
            caption += "\n" + textwrap.fill(f"Common too, and not drawn: {others}.", 110)
        states = dict.fromkeys(edge.target for edge in edges if edge.target != END)
        if all(edge.target != END for edge in edges):  # long sequences end seldom, but they do
            last = max(states, key=lambda q: self.end[q] * rate[q])
            if self.end[last] > (threshold if threshold > THRESHOLD else 0):
                edges.append(Edge(last, None, END, self.end[last], self.end[last] * rate[last]))
        rest = {START: float(self.start.sum())} | {q: float(leaving[q]) for q in states}
        for edge in edges:
            rest[edge.source] -= edge.weight
        number = {START: START, END: END} | {q: n for n, q in enumerate(states, 1)}
        edges = [e._replace(source=number[e.source], target=number[e.target]) for e in edges]
        return Diagram(edges, {number[q]: max(float(x), 0) for q, x in rest.items()}, caption)

    def _showing(self, common: Sequence[str], edges: list[Edge], rate: Array) -> list[Edge]:
        """The busiest edge of each common symbol that `edges` lack, from a state that they reach.
        A new state gets its likeliest way on."""
        states, added = {edge.target for edge in edges} - {END}, list[Edge]()
        shown, numbers = {e.symbol for e in edges}, {x: s for s, x in enumerate(self.symbols)}

        def add(s: int, sources: list[int]) -> int:
            traffic = self.moves[s, sources] * rate[sources, None]
            row, r = divmod(int(traffic.argmax()), len(rate))
            weight = self.moves[s, sources[row], r]
            if weight > 0:
                added.append(Edge(sources[row], self.symbols[s], r, weight, traffic[row, r]))
                shown.add(self.symbols[s])
            return r if weight > 0 else sources[0]

        for symbol in common:
            if symbol in shown or symbol not in numbers or len(added) >= _ADDED:
                continue
            q = add(numbers[symbol], sorted(states))
            while q not in states:
                states.add(q)
                onward = self.moves[:, q].max(axis=1)
                if self.end[q] >= onward.max():
                    added.append(Edge(q, None, END, self.end[q], self.end[q] * rate[q]))
                else:
                    q = add(int(onward.argmax()), [q])
        return added

    def _edges(self, threshold: float, rate: Array) -> list[Edge]:
        """Those that reach `threshold`, the busiest first."""
        least = max(threshold, 1e-12)
        edges = [
            Edge(q, self.symbols[s], r, self.moves[s, q, r], self.moves[s, q, r] * rate[q])
            for s, q, r in np.argwhere(self.moves >= least).tolist()
        ]
        for q in np.flatnonzero(self.end >= least).tolist():
            edges.append(Edge(q, None, END, self.end[q], self.end[q] * rate[q]))
        for q in np.flatnonzero(self.start >= min(least, self.start.max())).tolist():
            edges.append(Edge(START, None, q, self.start[q], self.start[q] / self.start.sum()))
        return sorted(edges, key=lambda edge: -round(edge.traffic, 9))


def most_states(threshold: float) -> float:
    return _STATES * _room(threshold)


def _room(threshold: float) -> float:
    """A threshold below the default asks for more than fits a page."""
    return max(THRESHOLD / threshold, 1) if threshold else math.inf


def _likely(edges: list[Edge], threshold: float) -> list[Edge]:
    """Grow the picture from the start, by the busiest edge of a state that it already has.

    A new state brings its likeliest way on, and so forth, so that no path stops short.
    """
    leaving = defaultdict(list)
    for rank, edge in enumerate(edges):
        leaving[edge.source].append(rank)
    chosen, shown, waiting = dict[int, Edge](), set[int](), list[int]()

    def follow(state: int) -> None:
        while state not in shown:
            shown.add(state)
            for rank in leaving[state]:
                if edges[rank].traffic >= min(threshold, THRESHOLD) or edges[rank].weight >= _MAIN:
                    heappush(waiting, rank)
            for rank in [r for r in leaving[state] if edges[r].target != state][:1]:
                chosen[rank], state = edges[rank], edges[rank].target

    follow(START)
    while waiting and len(chosen) < _EDGES * _room(threshold):
        rank = heappop(waiting)
        follow(chosen.setdefault(rank, edges[rank]).target)
    return list(chosen.values())
