"""The factored tagger: a wide Hankel matrix H = U Vᵀ of low rank, trained with a hinge loss.

The penalty τ/2 (‖U‖² + ‖V‖²) is the factored form of the nuclear norm. A tagging's score is a sum
over the cuts between positions. A cut scores the dot product of two sums: its prefixes' rows of U,
and its suffixes' rows of V. `features.py` lists those prefixes and suffixes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.learners.tagger.features import MAX_ACTIVE_ROWS, Features, context_rows, find_edge
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus
from hankelspan.learners.tagger.viterbi import allocate_trellis, backtrack, relax, reset_scores
from hankelspan.linalg.adagrad import initial_squares, mean_square, shrink_rows, update_row

DEFAULT_RANK = 64
MAX_SEQUENCE_LENGTH = 200  # training takes one step for each sequence, so longer ones are cut
_LEARNING_RATE = 0.07
_INITIAL_SCALE = 0.03  # the standard deviation of the initial weights
_BEAM = 2.0  # in training, a path this far behind the best is pruned; tagging is exact
_PENALTY_STEPS = 6  # in each epoch


class _FeatureIndex(NamedTuple):
    """The lexicon and the features, as the arrays that kernels take.

    In the weights, the rows for the edges of `Features.previous` begin at `previous_row`, and those
    of V at `suffix_row`.
    """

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

    @classmethod
    def of(cls, lexicon: Lexicon, features: Features) -> _FeatureIndex:
        """Bundle the lookup arrays of `lexicon` and `features`, uncopied, for compiled code."""
        return cls(
            lexicon.first,
            lexicon.tag_of,
            features.tags,
            features.left.first,
            features.left.labels,
            features.right.first,
            features.right.labels,
            features.previous.first,
            features.previous.labels,
            previous_row=1 + features.tags + features.left.nodes,
            suffix_row=features.shape[0],
        )


class _SweepBuffers(NamedTuple):
    """The Viterbi trellis of a corpus, the `path` that the search finds, and scratch arrays."""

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

    @classmethod
    def of(cls, lexicon: Lexicon, inputs: Array, weights: Array) -> _SweepBuffers:
        """Allocate buffers that are large enough for every sequence in `inputs`."""
        count, rank = weights.shape
        widest = int(np.diff(lexicon.first).max())
        longest = int(np.diff(np.flatnonzero(inputs == 0)).max())
        touched = min(4 * MAX_ACTIVE_ROWS * longest, count)  # two sides of two paths
        return cls(
            *allocate_trellis(inputs, lexicon.first),
            path=np.zeros(len(inputs), np.int32),
            scores=np.empty((2, widest, widest)),
            sums=np.empty((widest + 1, rank), np.float32),
            base=np.empty(widest, np.float32),
            rows=np.empty((2, MAX_ACTIVE_ROWS), np.int64),
            slots=np.full(count, -1, np.int32),
            touched=np.empty(touched, np.int64),
            gradient=np.empty((touched, rank), np.float32),
        )


@dataclass(frozen=True)
class FactoredTagger:
    """A trained factored tagger. `weights` is float32, and holds the rows of U and then of V."""

    features: Features
    weights: Array

    def decode(self, lexicon: Lexicon, inputs: Array) -> Array:
        """Tag `inputs` by Viterbi search; return the (input, tag) pair's number at each position.

        The `lexicon` numbers the input symbols and the pairs. `inputs` has the sequences' symbols
        end to end, with a 0 before and after each sequence.
        """
        index = _FeatureIndex.of(lexicon, self.features)
        buffers = _SweepBuffers.of(lexicon, inputs, self.weights)
        bounds = np.flatnonzero(inputs == 0)
        order = np.arange(len(bounds) - 1)
        no_squares, no_gold = np.empty(0, np.float32), inputs[:0]
        _sweep(index, buffers, self.weights, no_squares, inputs, no_gold, bounds, order)
        return buffers.path


def default_epochs(examples: TaggedCorpus) -> int:
    """Return the default number of epochs, which is lower for a large corpus."""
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
) -> FactoredTagger:
    """Train and return a sequence tagger of low `rank`, on the structured hinge loss.

    Its weights are embeddings of the left-context and right-context `features`. Row-wise AdaGrad
    takes one step for each sequence. The L2 penalty, of weight `tau`, is applied a few times an
    epoch. The result is the average of the weights over the last three quarters of the epochs.
    """
    generator = np.random.default_rng(seed)
    weights = _INITIAL_SCALE * generator.standard_normal((sum(features.shape), rank), np.float32)
    squares = initial_squares(len(weights))
    index = _FeatureIndex.of(lexicon, features)
    buffers = _SweepBuffers.of(lexicon, examples.inputs, weights)
    corpus = examples.inputs, examples.pairs, examples.bounds
    total = np.zeros_like(weights)
    averaged = 0
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        parts = np.array_split(generator.permutation(len(examples.bounds) - 1), _PENALTY_STEPS)
        for number, order in enumerate(parts):
            _sweep(index, buffers, weights, squares, *corpus, order)
            shrink_rows(weights, squares, _LEARNING_RATE * tau / _PENALTY_STEPS)
            if epoch >= epochs // 4 and number % 2:
                total += weights
                averaged += 1
    return FactoredTagger(features, total / averaged)


@inline_kernel
def _prefix_rows(index: _FeatureIndex, x: Array, t: int, pair: int, rows: Array) -> int:
    """Write to `rows` the left-context features of an (input, tag) `pair`; return how many.

    The pair stands at position t of the inputs `x`. Each feature is written as the index of its row
    in the tagger's weight matrix.
    """
    first, labels = index.left_first, index.left_labels
    return context_rows(first, labels, index.tag_of, index.tags, x, t, -1, pair, rows)


@inline_kernel
def _suffix_rows(index: _FeatureIndex, x: Array, t: int, pair: int, rows: Array) -> int:
    """Write to `rows` the right-context features of an (input, tag) `pair`; return how many.

    The pair stands at position t of the inputs `x`. Each feature is written as the index of its row
    in the tagger's weight matrix, where these rows follow those of the left contexts.
    """
    first, labels = index.right_first, index.right_labels
    count = context_rows(first, labels, index.tag_of, index.tags, x, t, 1, pair, rows)
    for i in range(count):
        rows[i] += index.suffix_row
    return count


@inline_kernel
def _sum_rows(weights: Array, rows: Array, count: int, sums: Array, target: int) -> None:
    """Set `sums[target]` to the sum of `weights[rows[:count]]`.

    There are always at least three rows, and adding those in one loop saves passes.
    """
    a, b, c = rows[0], rows[1], rows[2]
    for j in range(weights.shape[1]):
        sums[target, j] = weights[a, j] + weights[b, j] + weights[c, j]
    for i in range(3, count):
        row = rows[i]
        for j in range(weights.shape[1]):
            sums[target, j] += weights[row, j]


@inline_kernel
def _dot(one: Array, row: int, other: Array, other_row: int) -> float:
    """Return the dot product of `one[row]` and `other[other_row]`."""
    total = np.float32(0)
    for j in range(one.shape[1]):
        total += one[row, j] * other[other_row, j]
    return total  # type: ignore[return-value]


@bare_kernel
def _viterbi(
    index: _FeatureIndex, buffers: _SweepBuffers, weights: Array, x: Array, gold: Array, start: int
) -> None:
    """Write the best (input, tag) pairs for the sequence `x` to `buffers.path`, from `start` on.

    Unless `gold`, the correct pairs, is empty, the search is loss-augmented and pruned to the beam.
    The gold path is never pruned. Otherwise a step could lower a path that gold already beats, and
    the weights would grow without bound.

    Below, a, b and c are the pairs at t - 1, t and t + 1. The step from t scores the dot product of
    its summed left-context and right-context rows of `weights`. Only one row depends on a, so the
    sums for b and c and their product are computed once, and each a adds one more product.
    """
    widths, offsets = buffers.widths[start:], buffers.offsets[start:]
    best, ahead = buffers.scores[0], buffers.scores[1]
    back, sums, base = buffers.back, buffers.sums, buffers.base
    rows = buffers.rows[0]
    prefix = len(base)  # the last row of `sums` is for b; the others are for each c
    best[0, 0] = 0
    threshold = -np.inf
    for t in range(len(x) - 1):
        reset_scores(ahead, widths[t], widths[t + 1])
        previous = max(t - 1, 0)
        before, here = index.first[x[previous]], index.first[x[t]]
        for c in range(widths[t + 1]):
            count = _suffix_rows(index, x, t + 1, index.first[x[t + 1]] + c, rows)
            _sum_rows(weights, rows, count, sums, c)
        top = -np.inf
        for b in range(widths[t]):
            offset = offsets[t] + b * widths[t + 1]
            has_base = False
            for a in range(widths[previous]):
                pruned = len(gold) > 0 and best[a, b] <= threshold
                if pruned and (before + a != gold[previous] or here + b != gold[t]):
                    continue
                if not has_base:
                    count = _prefix_rows(index, x, t, here + b, rows)
                    _sum_rows(weights, rows, count, sums, prefix)
                    for c in range(widths[t + 1]):
                        loss = len(gold) > 0 and gold[t + 1] != index.first[x[t + 1]] + c
                        base[c] = _dot(sums, prefix, sums, c) + loss
                    has_base = True
                edge = find_edge(index.previous_first, index.previous_labels, here + b, before + a)
                for c in range(widths[t + 1]):
                    score = best[a, b] + base[c]
                    if edge >= 0:
                        score += _dot(weights, index.previous_row + edge, sums, c)
                    relax(ahead, back, offset, a, b, c, score)
                    top = max(top, score)
        best, ahead = ahead, best
        threshold = top - _BEAM
    backtrack(x, index.first, widths, offsets, back, best, buffers.path[start:])


@bare_kernel
def _update(
    index: _FeatureIndex,
    buffers: _SweepBuffers,
    weights: Array,
    squares: Array,
    x: Array,
    gold: Array,
    path: Array,
) -> None:
    """Take one AdaGrad step on `weights`, towards the tagging `gold` of `x` and away from `path`.

    Only the gaps between positions near which they differ count. A gap scores the dot product of
    its summed left-context and right-context rows of `weights`, so each sum is the gradient of the
    other's rows. `squares` holds AdaGrad's accumulators. All gradients are gathered before any
    weight moves. `buffers.slots` maps each touched row to its row of `buffers.gradient`, and is all
    -1 between calls, so a step costs only what it touches.
    """
    rows, sums = buffers.rows, buffers.sums
    slots, touched, gradient = buffers.slots, buffers.touched, buffers.gradient
    rank = weights.shape[1]
    used = 0
    for t in range(len(x) - 1):
        previous = max(t - 1, 0)
        if gold[previous] == path[previous] and gold[t] == path[t] and gold[t + 1] == path[t + 1]:
            continue
        for pairs, sign in ((gold, np.float32(1)), (path, np.float32(-1))):
            prefixes = _prefix_rows(index, x, t, pairs[t], rows[0])
            edge = find_edge(index.previous_first, index.previous_labels, pairs[t], pairs[previous])
            rows[0, prefixes] = index.previous_row + edge  # counted only if there is such an edge
            counts = prefixes + (edge >= 0), _suffix_rows(index, x, t + 1, pairs[t + 1], rows[1])
            for side in range(2):
                _sum_rows(weights, rows[side], counts[side], sums, side)
            for side in range(2):
                for row in rows[side, : counts[side]]:
                    if slots[row] < 0:
                        slots[row] = used
                        touched[used] = row
                        for j in range(rank):
                            gradient[used, j] = 0
                        used += 1
                    slot = slots[row]
                    for j in range(rank):
                        gradient[slot, j] += sign * sums[1 - side, j]
    for slot in range(used):
        row, direction = touched[slot], gradient[slot]
        update_row(weights, squares, row, direction, mean_square(direction), _LEARNING_RATE)
        slots[row] = -1


@bare_kernel
def _sweep(
    index: _FeatureIndex,
    buffers: _SweepBuffers,
    weights: Array,
    squares: Array,
    inputs: Array,
    gold: Array,
    bounds: Array,
    order: Array,
) -> None:
    """Tag the sequences numbered in `order`, writing their best taggings to `buffers.path`.

    A tagging has the number of an (input, tag) pair at each position. Unless `gold`, the correct
    tagging, is empty, an AdaGrad step after each sequence updates `weights` and `squares`.
    """
    for n in order:
        low, high = bounds[n], bounds[n + 1] + 1
        x, y = inputs[low:high], gold[low:high]
        _viterbi(index, buffers, weights, x, y, low)
        if len(gold):
            _update(index, buffers, weights, squares, x, y, buffers.path[low:high])
