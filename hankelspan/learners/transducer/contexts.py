"""The contexts of a place: pieces of the input on both sides, and of the output so far.

A *view* lays out what can be seen from a place as one row of numbers. A *template* is a slice of
that row, and templates of one group share their contexts, which makes a bag of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, kernel
from hankelspan.learners.transducer.hashing import empty_table, enter, extended, slot_of
from hankelspan.learners.transducer.pairs import Pairs

_REACH, _SPOKEN, _TAIL = 6, 8, 3
_HERE = _REACH  # the view begins with the input symbols from -_REACH to _REACH
_ENDS = 2 * _REACH + 1  # the symbols at the far end, and the distances to both ends
_PAIRS = _ENDS + _TAIL + 2  # the last three pairs
_RUNS = _PAIRS + 3  # the last runs that are not empty
_EDGES = _RUNS + _SPOKEN  # the symbols that end the last two of those
VIEW = _EDGES + 2
_FAR = 12
_MOST_CONTEXTS = 50_000  # their numbers are uint16
_FEW_PLACES = 5_000  # up to here, a context that occurs once is kept


def _inputs(*spans: tuple[int, int]) -> list[list[tuple[int, int]]]:
    """A group for each stretch of the input, by the offsets of its first and last symbols."""
    return [[(_HERE + low, _HERE + high + 1)] for low, high in spans]


def _templates(groups: list[list[tuple[int, int]]], first: int) -> Array:
    """As rows (group, start, stop)."""
    return np.array([(n, *span) for n, spans in enumerate(groups, first) for span in spans])


_OF_INPUT = [
    *_inputs(*((i, i) for i in range(-4, 6))),
    *_inputs((-2, -1), (-1, 0), (0, 1), (1, 2), (2, 3)),
    *_inputs((-2, 0), (-1, 1), (0, 2), (1, 3)),
    *_inputs((-2, 1), (-1, 2), (0, 3)),
    [(i, i + 1) for i in range(_HERE - _REACH, _HERE)],
    [(i, i + 1) for i in range(_HERE + 1, _ENDS)],
    [(_ENDS, _ENDS + _TAIL)],
    [(_ENDS + _TAIL, _ENDS + _TAIL + 1)],
    [(_ENDS + _TAIL + 1, _PAIRS)],
]
_OF_OUTPUT = [
    [(_PAIRS, _PAIRS + 1)],
    [(_PAIRS, _PAIRS + 2)],
    [(_PAIRS + 1, _PAIRS + 2)],
    *([(i, i + 1)] for i in range(_RUNS, _RUNS + 3)),
    [(i, i + 1) for i in range(_RUNS, _EDGES)],
    [(_EDGES, _EDGES + 1)],
    [(_EDGES, VIEW)],
]
OF_INPUT, OF_OUTPUT = _templates(_OF_INPUT, 0), _templates(_OF_OUTPUT, len(_OF_INPUT))
TEMPLATES = np.concatenate([OF_INPUT, OF_OUTPUT])


class Index(NamedTuple):
    """What the kernels need of the pairs and the contexts. `rows[slot]` is the number of the
    context in that slot of `table`."""

    first: Array
    run_of: Array
    edges: Array
    table: Array
    rows: Array

    @classmethod
    def of(cls, pairs: Pairs, contexts: Array, backward: bool) -> Index:
        table = empty_table(len(contexts))
        return cls(pairs.first, pairs.run_of, pairs.edges(backward), table, enter(table, contexts))


def common_contexts(pairs: Pairs, path: Array, backward: bool) -> Array:
    """The keys of the commonest contexts. `path` is in reading order."""
    index, text = Index.of(pairs, np.empty(0, np.uint64), backward), pairs.input_of[path]
    bounds, found = np.flatnonzero(text == 0), []
    for group in np.unique(TEMPLATES[:, 0]):
        templates = TEMPLATES[TEMPLATES[:, 0] == group]
        found.append(np.unique(_keys(index, templates, text, path, bounds), return_counts=True))
    keys, counts = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-counts, kind="stable")[:_MOST_CONTEXTS]
    common: Array = keys[order[counts[order] >= (2 if len(path) > _FEW_PLACES else 1)]]
    return common


@bare_kernel
def look_around(x: Array, t: int, view: Array) -> None:
    """Fill the input's part of the view from place t."""
    for i in range(2 * _REACH + 1):
        view[i] = x[t + i - _REACH] if 0 <= t + i - _REACH < len(x) else 0
    for i in range(_TAIL):
        view[_ENDS + i] = x[len(x) - 1 - i] if i < len(x) else 0
    view[_ENDS + _TAIL], view[_ENDS + _TAIL + 1] = min(t, _FAR), min(len(x) - t, _FAR)


@bare_kernel
def move_on(index: Index, pair: int, view: Array) -> None:
    """Add a pair to the output's part of the view, which begins as zeros."""
    view[_PAIRS + 2], view[_PAIRS + 1], view[_PAIRS] = view[_PAIRS + 1], view[_PAIRS], pair
    run = index.run_of[pair]
    if run > 0:
        for i in range(_EDGES - 1, _RUNS, -1):
            view[i] = view[i - 1]
        view[_RUNS], view[_EDGES + 1], view[_EDGES] = run, view[_EDGES], index.edges[run]


@bare_kernel
def _key(templates: Array, number: int, view: Array) -> np.uint64:
    key = extended(np.uint64(0), templates[number, 0])
    for i in range(templates[number, 1], templates[number, 2]):
        key = extended(key, view[i])
    return key


@bare_kernel
def rows_in_view(index: Index, templates: Array, view: Array, rows: Array) -> int:
    """List in `rows` the known contexts that the templates find, each once, and count them."""
    count = group = 0
    for number in range(len(templates)):
        row = index.rows[slot_of(index.table, _key(templates, number, view))]
        if number == 0 or templates[number, 0] != templates[number - 1, 0]:
            group = count
        for i in range(group, count):
            if rows[i] == row:
                row = -1
        if row >= 0:
            rows[count] = row
            count += 1
    return count


@kernel
def _keys(index: Index, templates: Array, text: Array, path: Array, bounds: Array) -> Array:
    """The contexts of every place where there is a choice."""
    keys, count = np.empty(len(text) * len(templates), np.uint64), 0
    for n in range(len(bounds) - 1):
        x, view = text[bounds[n] + 1 : bounds[n + 1]], np.zeros(VIEW, np.int32)
        for t in range(len(x)):
            if index.first[x[t] + 1] - index.first[x[t]] > 1:
                look_around(x, t, view)
                for number in range(len(templates)):
                    keys[count] = _key(templates, number, view)
                    count += 1
            move_on(index, path[bounds[n] + 1 + t], view)
    return keys[:count]


@kernel
def rows_of_places(
    index: Index, templates: Array, text: Array, path: Array, bounds: Array
) -> Array:
    """For each place: how many known contexts it has, and then those."""
    rows = np.zeros((len(text), 1 + len(templates)), np.uint16)
    for n in range(len(bounds) - 1):
        x, view = text[bounds[n] + 1 : bounds[n + 1]], np.zeros(VIEW, np.int32)
        for t in range(len(x)):
            place = bounds[n] + 1 + t
            look_around(x, t, view)
            rows[place, 0] = rows_in_view(index, templates, view, rows[place, 1:])
            move_on(index, path[place], view)
    return rows
