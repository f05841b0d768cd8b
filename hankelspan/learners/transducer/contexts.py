"""The features, or *contexts*, of a position: the input on both sides, and the output so far.

A *view* is one row of integers with everything that is visible from a position. A *template* is a
slice of the view, and a context is the hash of a template's group and its contents. Templates in
one group therefore share their contexts, which makes the group a bag of features.

Model files store these hashes, so the view's layout and the order of the groups must not change.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, bare_kernel, kernel
from hankelspan.learners.transducer.hashing import empty_table, extend_key, find_slot, insert_keys
from hankelspan.learners.transducer.pairs import Pairs

_RADIUS = 6  # input symbols on each side of the position
_TAIL_LENGTH = 3
_RUN_HISTORY = 8
_MAX_DISTANCE = 12

# Offsets into the view. It begins with the input symbols from -_RADIUS to _RADIUS.
_CENTRE = _RADIUS
_TAIL = 2 * _RADIUS + 1  # the last symbols of the input
_DISTANCES = _TAIL + _TAIL_LENGTH  # to the start and to the end of the input
_PAIRS = _DISTANCES + 2  # the last three pairs, latest first
_RUNS = _PAIRS + 3  # the last non-empty runs, latest first
_RUN_ENDS = _RUNS + _RUN_HISTORY  # the final symbols of the last two of those
VIEW_SIZE = _RUN_ENDS + 2

_MAX_CONTEXTS = 50_000  # their numbers must fit in uint16
_FEW_POSITIONS = 5_000  # up to this many, a context that occurs once is kept

_Group = list[tuple[int, int]]  # the start and stop of each of its templates


def _input_windows(*spans: tuple[int, int]) -> list[_Group]:
    """Return a feature group for each span (first, last) of input offsets from a position.

    Each group is a list of one (start, stop) slice of the view, the array that holds the position's
    context.
    """
    return [[(_CENTRE + low, _CENTRE + high + 1)] for low, high in spans]


def _templates(groups: list[_Group], first: int) -> Array:
    """Return an array of feature templates, with a row (group number, start, stop) for each slice.

    Each of `groups` lists (start, stop) slices of a position's context. Groups count from `first`.
    """
    return np.array([(n, *span) for n, spans in enumerate(groups, first) for span in spans])


_INPUT_GROUPS = [
    *_input_windows(*((i, i) for i in range(-4, 6))),
    *_input_windows((-2, -1), (-1, 0), (0, 1), (1, 2), (2, 3)),
    *_input_windows((-2, 0), (-1, 1), (0, 2), (1, 3)),
    *_input_windows((-2, 1), (-1, 2), (0, 3)),
    [(i, i + 1) for i in range(_CENTRE)],
    [(i, i + 1) for i in range(_CENTRE + 1, _TAIL)],
    [(_TAIL, _DISTANCES)],
    [(_DISTANCES, _DISTANCES + 1)],
    [(_DISTANCES + 1, _PAIRS)],
]
_OUTPUT_GROUPS = [
    [(_PAIRS, _PAIRS + 1)],
    [(_PAIRS, _PAIRS + 2)],
    [(_PAIRS + 1, _PAIRS + 2)],
    *([(i, i + 1)] for i in range(_RUNS, _RUNS + 3)),
    [(i, i + 1) for i in range(_RUNS, _RUN_ENDS)],
    [(_RUN_ENDS, _RUN_ENDS + 1)],
    [(_RUN_ENDS, VIEW_SIZE)],
]
INPUT_TEMPLATES = _templates(_INPUT_GROUPS, 0)
OUTPUT_TEMPLATES = _templates(_OUTPUT_GROUPS, len(_INPUT_GROUPS))
TEMPLATES = np.concatenate([INPUT_TEMPLATES, OUTPUT_TEMPLATES])


class ContextIndex(NamedTuple):
    """The pairs and the known contexts, as the arrays that kernels take.

    `first`, `run_of` and `run_ends` come from `Pairs`. `table` is a hash table of the contexts, and
    `rows[slot]` is the number of the context in that slot, or -1.
    """

    first: Array
    run_of: Array
    run_ends: Array
    table: Array
    rows: Array

    @classmethod
    def of(cls, pairs: Pairs, contexts: Array, backward: bool) -> ContextIndex:
        """Return an index of `pairs`, with a hash table from the feature hashes `contexts` to rows.

        The rows are those of the weights. `backward` is for a model that reads right to left.
        """
        table = empty_table(len(contexts))
        rows = insert_keys(table, contexts)
        return cls(pairs.first, pairs.run_of, pairs.run_ends(backward), table, rows)


def frequent_contexts(pairs: Pairs, path: Array, backward: bool) -> Array:
    """Select a model's features: return the hashes of the most frequent ones in the training data.

    `path` holds the aligned pair at each position, in reading order. Only positions whose symbol
    has a choice of outputs count. At most `_MAX_CONTEXTS` are kept, and one that occurs once only
    if the data is small.
    """
    index = ContextIndex.of(pairs, np.empty(0, np.uint64), backward)
    text = pairs.input_of[path]
    bounds = np.flatnonzero(text == 0)
    tallies = []
    for group in np.unique(TEMPLATES[:, 0]):
        templates = TEMPLATES[TEMPLATES[:, 0] == group]
        occurrences = _context_keys(index, templates, text, path, bounds)
        tallies.append(np.unique(occurrences, return_counts=True))
    keys, counts = map(np.concatenate, zip(*tallies, strict=True))
    order = np.argsort(-counts, kind="stable")[:_MAX_CONTEXTS]
    min_count = 2 if len(path) > _FEW_POSITIONS else 1
    frequent: Array = keys[order[counts[order] >= min_count]]
    return frequent


@bare_kernel
def fill_input_view(x: Array, t: int, view: Array) -> None:
    """Write the input around position t of `x` into `view`, from which features are hashed.

    That is a window of symbols, the last symbols, and the distances to both ends, capped at
    `_MAX_DISTANCE`. Positions beyond either end give 0.
    """
    for i in range(2 * _RADIUS + 1):
        view[i] = x[t + i - _RADIUS] if 0 <= t + i - _RADIUS < len(x) else 0
    for i in range(_TAIL_LENGTH):
        view[_TAIL + i] = x[len(x) - 1 - i] if i < len(x) else 0
    view[_DISTANCES] = min(t, _MAX_DISTANCE)
    view[_DISTANCES + 1] = min(len(x) - t, _MAX_DISTANCE)


@bare_kernel
def push_pair(index: ContextIndex, pair: int, view: Array) -> None:
    """Add an emitted (input, output) pair to the history in `view`, which features are hashed from.

    The history starts as zeros.
    """
    view[_PAIRS + 2] = view[_PAIRS + 1]
    view[_PAIRS + 1] = view[_PAIRS]
    view[_PAIRS] = pair
    run = index.run_of[pair]
    if run > 0:
        for i in range(_RUN_ENDS - 1, _RUNS, -1):
            view[i] = view[i - 1]
        view[_RUNS] = run
        view[_RUN_ENDS + 1] = view[_RUN_ENDS]
        view[_RUN_ENDS] = index.run_ends[run]


@bare_kernel
def _context_key(templates: Array, number: int, view: Array) -> np.uint64:
    """Return a feature's hash: of template `number`'s group, and of the slice of `view` it selects.

    `templates` has rows (group, start, stop), and `view` holds the context of one position.
    """
    key = extend_key(np.uint64(0), templates[number, 0])
    for i in range(templates[number, 1], templates[number, 2]):
        key = extend_key(key, view[i])
    return key


@bare_kernel
def rows_in_view(index: ContextIndex, templates: Array, view: Array, rows: Array) -> int:
    """Look up the features active at a position, write their weight rows to `rows`, and count them.

    `view` holds what is visible from the position. Unknown and repeated features are skipped.
    """
    count = group_start = 0
    for number in range(len(templates)):
        row = index.rows[find_slot(index.table, _context_key(templates, number, view))]
        if number == 0 or templates[number, 0] != templates[number - 1, 0]:
            group_start = count
        for i in range(group_start, count):
            if rows[i] == row:
                row = -1
        if row >= 0:
            rows[count] = row
            count += 1
    return count


@kernel
def _context_keys(
    index: ContextIndex, templates: Array, text: Array, path: Array, bounds: Array
) -> Array:
    """Return the hashes of the features that occur in the aligned examples, repeats included.

    There is one for each of `templates`, at each position of `text` whose symbol has a choice of
    outputs. `path` holds the aligned (input, output) pair at each position.
    """
    keys = empty(len(text) * len(templates), np.uint64)
    count = 0
    for n in range(len(bounds) - 1):
        x = text[bounds[n] + 1 : bounds[n + 1]]
        view = zeros(VIEW_SIZE, np.int32)
        for t in range(len(x)):
            if index.first[x[t] + 1] - index.first[x[t]] > 1:
                fill_input_view(x, t, view)
                for number in range(len(templates)):
                    keys[count] = _context_key(templates, number, view)
                    count += 1
            push_pair(index, path[bounds[n] + 1 + t], view)
    return keys[:count]


@kernel
def rows_by_position(
    index: ContextIndex, templates: Array, text: Array, path: Array, bounds: Array
) -> Array:
    """Return the features that are active at each position of the aligned examples.

    Row p has their count at position p of `text`, then their numbers, which are rows of the
    weights. `path` holds the aligned (input, output) pair at each position.
    """
    rows = zeros((len(text), 1 + len(templates)), np.uint16)
    for n in range(len(bounds) - 1):
        x = text[bounds[n] + 1 : bounds[n + 1]]
        view = zeros(VIEW_SIZE, np.int32)
        for t in range(len(x)):
            position = bounds[n] + 1 + t
            fill_input_view(x, t, view)
            rows[position, 0] = rows_in_view(index, templates, view, rows[position, 1:])
            push_pair(index, path[position], view)
    return rows
