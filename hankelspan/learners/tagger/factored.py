"""The wide low-rank model: H = U Vᵀ with the penalty τ/2 (‖U‖² + ‖V‖²), the nuclear norm factored.

A cut scores (the sum of its prefixes' rows of U) · (the sum of its suffixes' rows of V).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.learners.tagger.features import MOST_ROWS, Features, context_rows, find_edge
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus
from hankelspan.learners.tagger.viterbi import begin_step, lattice, offer, trace

RANK = 64
LONGEST = 200  # training takes a step for each sequence, so longer ones are cut
_STEP = 0.07
_BEAM = 2.0  # in training, a path this far behind the best is dropped; tagging is exact
_SHRINKINGS = 6  # in each epoch


class _Layout(NamedTuple):
    first: Array
    tag_of: Array
    tags: int
    left_first: Array
    left_labels: Array
    right_first: Array
    right_labels: Array
    previous_first: Array
    previous_labels: Array
    previous_row: int
    suffix_row: int


class _Room(NamedTuple):
    """The lattice of some sequences, their `path` once it is found, and scratch space."""

    widths: Array
    offsets: Array
    back: Array
    path: Array
    scores: Array
    sums: Array
    base: Array
    rows: Array
    slots: Array
    touched: Array
    gradient: Array


def _room(lexicon: Lexicon, inputs: Array, weights: Array) -> _Room:
    widest, (count, rank) = int(np.diff(lexicon.first).max()), weights.shape
    touched = min(4 * MOST_ROWS * int(np.diff(np.flatnonzero(inputs == 0)).max()), count)
    return _Room(
        *lattice(inputs, lexicon.first),
        path=np.zeros(len(inputs), np.int32),
        scores=np.empty((2, widest, widest)),
        sums=np.empty((widest + 1, rank), np.float32),
        base=np.empty(widest, np.float32),
        rows=np.empty((2, MOST_ROWS), np.int64),
        slots=np.full(count, -1, np.int32),
        touched=np.empty(touched, np.int64),
        gradient=np.empty((touched, rank), np.float32),
    )


@dataclass(frozen=True)
class Factored:
    """`weights` holds U, and below it V, as float32."""

    features: Features
    weights: Array

    def decode(self, lexicon: Lexicon, inputs: Array) -> Array:
        layout, bounds = _layout(lexicon, self.features), np.flatnonzero(inputs == 0)
        order, nothing = np.arange(len(bounds) - 1), np.empty(0, np.float32)
        room = _room(lexicon, inputs, self.weights)
        _sweep(layout, room, self.weights, nothing, inputs, inputs[:0], bounds, order)
        return room.path


def _layout(lexicon: Lexicon, f: Features) -> _Layout:
    forests = (part for side in (f.left, f.right, f.previous) for part in (side.first, side.labels))
    rows = 1 + f.tags + f.left.nodes, f.shape[0]
    return _Layout(lexicon.first, lexicon.tag_of, f.tags, *forests, *rows)  # type: ignore[call-arg, arg-type]


def usual_epochs(examples: TaggedCorpus) -> int:
    return 12 if len(examples.inputs) < 100_000 else 6


def train_factored(
    lexicon: Lexicon,
    examples: TaggedCorpus,
    features: Features,
    tau: float,
    rank: int,
    epochs: int,
    seed: int,
    report: Callable[[str], None],
) -> Factored:
    """AdaGrad by row, a sequence at a time; the average over the last three quarters."""
    generator, layout = np.random.default_rng(seed), _layout(lexicon, features)
    weights = 0.03 * generator.standard_normal((sum(features.shape), rank), np.float32)
    squares, total = np.full(len(weights), 0.01, np.float32), np.zeros_like(weights)
    room = _room(lexicon, examples.inputs, weights)
    data = examples.inputs, examples.pairs, examples.bounds
    averaged = 0
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        parts = np.array_split(generator.permutation(len(examples.bounds) - 1), _SHRINKINGS)
        for number, order in enumerate(parts):
            _sweep(layout, room, weights, squares, *data, order)
            weights *= (1 / (1 + _STEP * tau / _SHRINKINGS / np.sqrt(squares)))[:, None]
            if epoch >= epochs // 4 and number % 2:
                total += weights
                averaged += 1
    return Factored(features, total / averaged)


@inline_kernel
def _prefix_rows(layout: _Layout, x: Array, t: int, pair: int, rows: Array) -> int:
    """List in `rows` the rows of U for `pair` at place t, and count them."""
    first, labels = layout.left_first, layout.left_labels
    return context_rows(first, labels, layout.tag_of, layout.tags, x, t, -1, pair, rows)


@inline_kernel
def _suffix_rows(layout: _Layout, x: Array, t: int, pair: int, rows: Array) -> int:
    """The same for V, whose rows follow U's in one array."""
    first, labels = layout.right_first, layout.right_labels
    count = context_rows(first, labels, layout.tag_of, layout.tags, x, t, 1, pair, rows)
    for i in range(count):
        rows[i] += layout.suffix_row
    return count


@inline_kernel
def _add_up(weights: Array, rows: Array, count: int, sums: Array, into: int) -> None:
    """`sums[into]` becomes the sum of `count` rows. There are always three, which spares a pass."""
    a, b, c = rows[0], rows[1], rows[2]
    for j in range(weights.shape[1]):
        sums[into, j] = weights[a, j] + weights[b, j] + weights[c, j]
    for i in range(3, count):
        a = rows[i]
        for j in range(weights.shape[1]):
            sums[into, j] += weights[a, j]


@inline_kernel
def _dot(one: Array, row: int, other: Array, other_row: int) -> float:
    total = np.float32(0)
    for j in range(one.shape[1]):
        total += one[row, j] * other[other_row, j]
    return total  # type: ignore[return-value]


@bare_kernel
def _search(
    layout: _Layout, room: _Room, weights: Array, x: Array, gold: Array, start: int
) -> None:
    """Viterbi on the sequence at `start`; loss-augmented, within the beam, if `gold` is given.

    A cut's score is bilinear, and only one row of its prefix depends on a. So the sums for b and c
    and their product are computed once, and each a adds one more product.

    The gold path is never dropped. Otherwise a step could lower a path that gold already beats, and
    the weights would grow without bound.
    """
    widths, offsets, back, sums = room.widths[start:], room.offsets[start:], room.back, room.sums
    best, ahead = room.scores[0], room.scores[1]
    rows, base, own = room.rows[0], room.base, len(room.base)
    best[0, 0], floor = 0, -np.inf
    for t in range(len(x) - 1):
        begin_step(ahead, widths[t], widths[t + 1])
        last = max(t - 1, 0)
        before, here = layout.first[x[last]], layout.first[x[t]]
        for c in range(widths[t + 1]):
            count = _suffix_rows(layout, x, t + 1, layout.first[x[t + 1]] + c, rows)
            _add_up(weights, rows, count, sums, c)
        top = -np.inf
        for b in range(widths[t]):
            at, ready = offsets[t] + b * widths[t + 1], False
            for a in range(widths[last]):
                behind = len(gold) > 0 and best[a, b] <= floor
                if behind and (before + a != gold[last] or here + b != gold[t]):
                    continue
                if not ready:
                    _add_up(weights, rows, _prefix_rows(layout, x, t, here + b, rows), sums, own)
                    for c in range(widths[t + 1]):
                        missed = len(gold) > 0 and gold[t + 1] != layout.first[x[t + 1]] + c
                        base[c] = _dot(sums, own, sums, c) + missed
                    ready = True
                edge = find_edge(
                    layout.previous_first, layout.previous_labels, here + b, before + a
                )
                for c in range(widths[t + 1]):
                    score = best[a, b] + base[c]
                    if edge >= 0:
                        score += _dot(weights, layout.previous_row + edge, sums, c)
                    offer(ahead, back, at, a, b, c, score)
                    top = max(top, score)
        best, ahead, floor = ahead, best, top - _BEAM
    trace(x, layout.first, widths, offsets, back, best, room.path[start:])


@bare_kernel
def _learn(
    layout: _Layout, room: _Room, weights: Array, squares: Array, x: Array, gold: Array, path: Array
) -> None:
    """One AdaGrad step towards `gold` and away from `path`, at the cuts where they differ.

    A row's gradient is the sum of the other side's rows. All gradients are gathered before any
    weight moves. `slots` gives each touched row its place in `gradient`, and is all -1 between
    calls, so a step costs only what it touches.
    """
    rows, sums = room.rows, room.sums
    slots, touched, gradient = room.slots, room.touched, room.gradient
    rank, used = weights.shape[1], 0
    for t in range(len(x) - 1):
        last = max(t - 1, 0)
        if gold[last] == path[last] and gold[t] == path[t] and gold[t + 1] == path[t + 1]:
            continue
        for pairs, sign in ((gold, np.float32(1)), (path, np.float32(-1))):
            prefixes = _prefix_rows(layout, x, t, pairs[t], rows[0])
            edge = find_edge(layout.previous_first, layout.previous_labels, pairs[t], pairs[last])
            rows[0, prefixes] = layout.previous_row + edge
            counts = prefixes + (edge >= 0), _suffix_rows(layout, x, t + 1, pairs[t + 1], rows[1])
            for side in range(2):
                _add_up(weights, rows[side], counts[side], sums, side)
            for side in range(2):
                for row in rows[side, : counts[side]]:
                    if slots[row] < 0:
                        slots[row], touched[used] = used, row
                        for j in range(rank):
                            gradient[used, j] = 0
                        used += 1
                    slot = slots[row]
                    for j in range(rank):
                        gradient[slot, j] += sign * sums[1 - side, j]
    for slot in range(used):
        row = touched[slot]
        squares[row] += _dot(gradient, slot, gradient, slot) / rank
        step = np.float32(_STEP / np.sqrt(squares[row]))
        for j in range(rank):
            weights[row, j] += step * gradient[slot, j]
        slots[row] = -1


@bare_kernel
def _sweep(
    layout: _Layout, room: _Room, weights: Array, squares: Array, inputs: Array, gold: Array,
    bounds: Array, order: Array,
) -> None:  # fmt: skip
    """Tag the sequences in `order`, and learn from each if `gold` is not empty."""
    for n in order:
        low, high = bounds[n], bounds[n + 1] + 1
        x, wanted = inputs[low:high], gold[low:high]
        _search(layout, room, weights, x, wanted, low)
        if len(gold):
            _learn(layout, room, weights, squares, x, wanted, room.path[low:high])
