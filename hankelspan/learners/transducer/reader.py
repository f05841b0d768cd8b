"""P(pair | the whole input, the pairs before), for one direction of reading.

As in the factored tagger, a matrix of contexts by pairs is kept as two thin factors, under the
penalty τ/2 (‖left‖² + ‖right‖²). A place's state is the sum of its contexts' rows of `left`, with
negative entries set to 0, and a pair scores that state times its row of `right`. A softmax over the
pairs of the place's input symbol makes probabilities of the scores.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.learners.transducer.contexts import (
    TEMPLATES,
    Index,
    common_contexts,
    rows_of_places,
)
from hankelspan.learners.transducer.pairs import Pairs

_STEP = 0.05
_DROPPED = 0.2  # of the contexts, and of the state's entries, in each step
_SETTLED = 1e-3  # a probability that is this close to its target moves no weight
_VISITS = 450_000  # of places, in all epochs, where the limits on those allow it
_EPOCHS = 6, 40
_DRAWS = 2**16


@dataclass(frozen=True)
class PairModel:
    """`left` has a row for each of `contexts`, as int8; `right` has one for each pair."""

    backward: bool
    contexts: Array
    left: Array
    right: Array

    @classmethod
    def mean(cls, readers: Sequence[PairModel]) -> PairModel:
        """The reader whose scores are the mean of theirs. They have the same contexts."""
        left, right = np.hstack([r.left for r in readers]), np.hstack([r.right for r in readers])
        return cls(readers[0].backward, readers[0].contexts, left, right / len(readers))


class _Factor(NamedTuple):
    """Weights, and AdaGrad's sum of squared gradients for each row."""

    weights: Array
    squares: Array

    @classmethod
    def drawn(cls, generator: np.random.Generator, rows: int, rank: int) -> _Factor:
        weights = 0.05 * generator.standard_normal((rows, rank), np.float32)
        return cls(weights, np.full(rows, 0.01, np.float32))

    def shrink(self, amount: float) -> None:
        self.weights[:] *= (1 / (1 + amount / np.sqrt(self.squares)))[:, None]


class _Room(NamedTuple):
    """Dropout's masks, of which each step reads a stretch, and scratch space."""

    keeps_row: Array
    scales: Array
    rows: Array
    state: Array
    slope: Array
    scores: Array

    @classmethod
    def drawn(cls, generator: np.random.Generator, rank: int, widest: int) -> _Room:
        keeps_row, keeps = generator.random((2, _DRAWS + rank + len(TEMPLATES))) >= _DROPPED
        scratch = (np.empty(size, np.float32) for size in (rank, rank, widest))
        scales = keeps / np.float32(1 - _DROPPED)
        return cls(keeps_row, scales, np.empty(len(TEMPLATES), np.int64), *scratch)


def train_reader(
    pairs: Pairs, path: Array, backward: bool, tau: float, rank: int, seed: Sequence[int],
    report: Callable[[str], object],
) -> PairModel:  # fmt: skip
    """AdaGrad by row, a place at a time, with a step that dies away over the second half.

    In training a pair's row is the sum of its own and its run's, so that pairs with one run share
    what they learn.
    """
    generator, path = np.random.default_rng(seed), path[:: -1 if backward else 1].copy()
    contexts, text = common_contexts(pairs, path, backward), pairs.input_of[path]
    index, widths = Index.of(pairs, contexts, backward), np.diff(pairs.first)
    rows = rows_of_places(index, TEMPLATES, text, path, np.flatnonzero(text == 0))
    places, count = np.flatnonzero(widths[text] > 1), len(pairs.run_of)
    left = _Factor.drawn(generator, len(contexts), rank)
    right = _Factor.drawn(generator, count + len(pairs.runs), rank)
    epochs = int(np.clip(_VISITS // len(path), *_EPOCHS))
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        step = _STEP * min(1, 2 * (1 - epoch / epochs))
        order, draws = generator.permutation(places), generator.integers(_DRAWS, size=len(places))
        room = _Room.drawn(generator, rank, widths.max())
        _epoch(index, left, right, room, rows, text, path, order, draws, step)
        left.shrink(step * tau)
        right.shrink(step * tau)
    by_pair = right.weights[:count] + right.weights[count + pairs.run_of]
    return PairModel(backward, contexts, *_rounded(left.weights * (1 - _DROPPED), by_pair))


def _rounded(left: Array, right: Array) -> tuple[Array, Array]:
    """`left` in bytes. Each column's unit moves into `right`, which changes no score."""
    units = np.abs(left).max(axis=0, initial=1) / np.float32(127)
    return np.rint(left / units).astype(np.int8), right * units


@inline_kernel
def _sum_rows(left: Array, room: _Room, listed: Array, draw: int) -> int:
    """Find the state from those of the `listed` rows that dropout keeps, and count them."""
    state, scales, count = room.state, room.scales[draw:], 0
    for i in range(listed[0]):
        room.rows[count] = listed[1 + i]
        count += room.keeps_row[draw + i]
    for j in range(len(state)):
        state[j] = 0
    for i in range(count):
        row = room.rows[i]
        for j in range(len(state)):
            state[j] += left[row, j]
    for j in range(len(state)):
        state[j] = max(state[j], np.float32(0)) * scales[j]
    return count


@inline_kernel
def _softmax(run_of: Array, right: Array, state: Array, low: int, scores: Array) -> None:
    top, total = np.float32(-np.inf), np.float32(0)
    for c in range(len(scores)):
        score, own, shared = np.float32(0), low + c, len(run_of) + run_of[low + c]
        for j in range(len(state)):
            score += state[j] * (right[own, j] + right[shared, j])
        scores[c], top = score, max(top, score)
    for c in range(len(scores)):
        scores[c] = np.exp(scores[c] - top)
        total += scores[c]
    for c in range(len(scores)):
        scores[c] /= total


@inline_kernel
def _mean_square(vector: Array) -> float:
    total = np.float32(0)
    for j in range(len(vector)):
        total += vector[j] * vector[j]
    return total / len(vector)  # type: ignore[return-value]


@inline_kernel
def _move(factor: _Factor, row: int, along: Array, square: float, step: float) -> None:
    """One AdaGrad step, for a gradient with that mean `square`."""
    weights, squares = factor
    squares[row] += square
    length = np.float32(step) / np.sqrt(squares[row])
    for j in range(len(along)):
        weights[row, j] += length * along[j]


@bare_kernel
def _epoch(
    index: Index, left: _Factor, right: _Factor, room: _Room, rows: Array, text: Array,
    path: Array, order: Array, draws: Array, step: float,
) -> None:  # fmt: skip
    """Raise the log-probability of `path` at each place of `order`. `slope` is its gradient by the
    state, and then by every row that the state sums."""
    state, slope, run_of, weights = room.state, room.slope, index.run_of, right.weights
    for visit in range(len(order)):
        place, scales = order[visit], room.scales[draws[visit] :]
        count, low = (
            _sum_rows(left.weights, room, rows[place], draws[visit]),
            index.first[text[place]],
        )
        shares = room.scores[: index.first[text[place] + 1] - low]
        _softmax(run_of, weights, state, low, shares)
        if shares[path[place] - low] > 1 - _SETTLED:
            continue
        square = _mean_square(state)
        for j in range(len(slope)):
            slope[j] = 0
        for c in range(len(shares)):
            error = np.float32(low + c == path[place]) - shares[c]
            if abs(error) > _SETTLED:
                for row in (low + c, len(run_of) + run_of[low + c]):
                    for j in range(len(slope)):
                        slope[j] += error * weights[row, j]
                    _move(right, row, state, error * error * square, step * error)
        for j in range(len(slope)):
            slope[j] *= scales[j] * np.float32(state[j] > 0)
        square = _mean_square(slope)
        for i in range(count):
            _move(left, room.rows[i], slope, square, step)
