"""The model of P(pair | the whole input, the earlier pairs) in one direction, and its training.

As in the factored tagger, a matrix of contexts by pairs is kept as two thin factors, under the
penalty τ/2 (‖left‖² + ‖right‖²). A position's hidden state is the ReLU of the sum of its contexts'
rows of `left`. A pair's score is the dot product of that state with its row of `right`, and a
softmax over the pairs of the position's input symbol turns the scores into probabilities.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel
from hankelspan.learners.transducer.contexts import (
    TEMPLATES,
    ContextIndex,
    frequent_contexts,
    rows_by_position,
)
from hankelspan.learners.transducer.pairs import Pairs
from hankelspan.linalg.adagrad import initial_squares, mean_square, shrink_rows, update_row

_LEARNING_RATE = 0.05
_INITIAL_SCALE = 0.05  # the standard deviation of the initial weights
_DROPOUT = 0.2  # of the contexts, and of the state's entries
_MIN_RESIDUAL = 1e-3  # a probability this close to its target causes no update
_TARGET_STEPS = 450_000  # positions visited in all epochs, within the limits below
_MIN_EPOCHS, _MAX_EPOCHS = 6, 40
_MASK_OFFSETS = 2**16


@dataclass(frozen=True)
class PairModel:
    """A trained model that reads its input from left to right, or `backward`.

    `left` is int8, with a row for each hash key in `contexts`. `right` is float32, with a row for
    each pair. Both have a column for each entry of the hidden state.
    """

    backward: bool
    contexts: Array
    left: Array
    right: Array

    @classmethod
    def mean(cls, models: Sequence[PairModel]) -> PairModel:
        """Return one model with the mean scores of `models`, which must share their contexts."""
        left = np.hstack([model.left for model in models])
        right = np.hstack([model.right for model in models])
        return cls(models[0].backward, models[0].contexts, left, right / len(models))


class _Factor(NamedTuple):
    """One factor during training: its weights, and AdaGrad's accumulator for each row."""

    weights: Array
    squares: Array

    @classmethod
    def random(cls, generator: np.random.Generator, rows: int, rank: int) -> _Factor:
        """Return a `rows` × `rank` matrix of small Gaussian weights, with its AdaGrad state."""
        weights = _INITIAL_SCALE * generator.standard_normal((rows, rank), np.float32)
        return cls(weights, initial_squares(rows))


class _EpochBuffers(NamedTuple):
    """One epoch's dropout masks, which each step reads from a random offset, and scratch arrays."""

    context_mask: Array
    state_mask: Array  # 0, or the scale that makes up for the dropped entries
    rows: Array
    state: Array
    gradient: Array
    scores: Array

    @classmethod
    def random(cls, generator: np.random.Generator, rank: int, max_pairs: int) -> _EpochBuffers:
        """Draw an epoch's dropout masks, and allocate scratch arrays for a state of size `rank`.

        `max_pairs` is the most outputs that any input symbol can choose from.
        """
        masks = generator.random((2, _MASK_OFFSETS + rank + len(TEMPLATES))) >= _DROPOUT
        return cls(
            context_mask=masks[0],
            state_mask=masks[1] / np.float32(1 - _DROPOUT),
            rows=np.empty(len(TEMPLATES), np.int64),
            state=np.empty(rank, np.float32),
            gradient=np.empty(rank, np.float32),
            scores=np.empty(max_pairs, np.float32),
        )


def train_pair_model(
    pairs: Pairs,
    path: Array,
    backward: bool,
    tau: float,
    rank: int,
    seed: Sequence[int],
    report: Callable[[str], object],
) -> PairModel:
    """Train a model that predicts each input symbol's output from the features of its position.

    `path` holds the examples' aligned (input, output) pair at each position, which is read from the
    right if `backward`. `rank` is the size of the hidden state, and `tau` the weight of the L2
    penalty.

    Row-wise AdaGrad takes one position a step, with dropout. The learning rate falls linearly over
    the second half of the epochs. During training, `right` has a row for each pair and then one for
    each run (output substring). A pair is scored by the sum of its two rows, so pairs with the same
    run share what they learn.
    """
    generator = np.random.default_rng(seed)
    path = path[:: -1 if backward else 1].copy()
    text = pairs.input_of[path]
    contexts = frequent_contexts(pairs, path, backward)
    index = ContextIndex.of(pairs, contexts, backward)
    rows = rows_by_position(index, TEMPLATES, text, path, np.flatnonzero(text == 0))
    choices = np.diff(pairs.first)
    positions = np.flatnonzero(choices[text] > 1)
    pair_count = len(pairs.run_of)
    left = _Factor.random(generator, len(contexts), rank)
    right = _Factor.random(generator, pair_count + len(pairs.runs), rank)
    epochs = int(np.clip(_TARGET_STEPS // len(path), _MIN_EPOCHS, _MAX_EPOCHS))
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        rate = _LEARNING_RATE * min(1, 2 * (1 - epoch / epochs))
        order = generator.permutation(positions)
        offsets = generator.integers(_MASK_OFFSETS, size=len(positions))
        buffers = _EpochBuffers.random(generator, rank, choices.max())
        _train_epoch(index, left, right, buffers, rows, text, path, order, offsets, rate)
        shrink_rows(left.weights, left.squares, rate * tau)
        shrink_rows(right.weights, right.squares, rate * tau)
    by_pair = right.weights[:pair_count] + right.weights[pair_count + pairs.run_of]
    return PairModel(backward, contexts, *_quantise(left.weights * (1 - _DROPOUT), by_pair))


def _quantise(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the factors of the scores `left @ right.T`, with `left` rounded to int8.

    Each column of `left` is rescaled to fit, and that of `right` inversely, to keep the product.
    """
    scales = np.abs(left).max(axis=0, initial=1) / np.float32(127)
    return np.rint(left / scales).astype(np.int8), right * scales


@inline_kernel
def _hidden_state(left: Array, buffers: _EpochBuffers, contexts: Array, offset: int) -> int:
    """Set `buffers.state` to the ReLU of the sum of a position's feature embeddings, with dropout.

    The embeddings are rows of `left`: `contexts` holds their count, and then their indices.
    `offset` says where to read the dropout masks. Returns how many rows dropout kept, and leaves
    their indices in `buffers.rows`.
    """
    state = buffers.state
    mask = buffers.state_mask[offset:]
    count = 0
    for i in range(contexts[0]):
        buffers.rows[count] = contexts[1 + i]
        count += buffers.context_mask[offset + i]
    for j in range(len(state)):
        state[j] = 0
    for i in range(count):
        row = buffers.rows[i]
        for j in range(len(state)):
            state[j] += left[row, j]
    for j in range(len(state)):
        state[j] = max(state[j], np.float32(0)) * mask[j]
    return count


@inline_kernel
def _softmax(run_of: Array, right: Array, state: Array, first_pair: int, out: Array) -> None:
    """Fill `out` with the probabilities of one input symbol's outputs, given the hidden `state`.

    These are the (input, output) pairs from `first_pair` on. `right` is laid out for training: a
    pair is scored by its own row plus that of its output substring, `run_of[pair]`.
    """
    top = np.float32(-np.inf)
    for c in range(len(out)):
        pair_row = first_pair + c
        run_row = len(run_of) + run_of[pair_row]
        score = np.float32(0)
        for j in range(len(state)):
            score += state[j] * (right[pair_row, j] + right[run_row, j])
        out[c] = score
        top = max(top, score)
    total = np.float32(0)
    for c in range(len(out)):
        out[c] = np.exp(out[c] - top)
        total += out[c]
    for c in range(len(out)):
        out[c] /= total


@bare_kernel
def _train_epoch(
    index: ContextIndex,
    left: _Factor,
    right: _Factor,
    buffers: _EpochBuffers,
    rows: Array,
    text: Array,
    path: Array,
    order: Array,
    offsets: Array,
    rate: float,
) -> None:
    """Train the input and output embeddings `left` and `right` in place, for one epoch of AdaGrad.

    There is a step at each position in `order`. It raises the log-probability of the position's
    aligned (input, output) pair in `path`, given its input in `text` and its features in `rows`.
    `index` lists each input's pairs. `offsets` says where each step reads the dropout masks.

    `gradient` is first taken with respect to the state. Once passed back through dropout and the
    ReLU, it is the gradient of every row of `left` that the state sums.
    """
    state, gradient = buffers.state, buffers.gradient
    left_weights, left_squares = left
    right_weights, right_squares = right
    run_of = index.run_of
    for step in range(len(order)):
        position = order[step]
        mask = buffers.state_mask[offsets[step] :]
        count = _hidden_state(left_weights, buffers, rows[position], offsets[step])
        first_pair = index.first[text[position]]
        probabilities = buffers.scores[: index.first[text[position] + 1] - first_pair]
        _softmax(run_of, right_weights, state, first_pair, probabilities)
        if probabilities[path[position] - first_pair] > 1 - _MIN_RESIDUAL:
            continue

        state_square = mean_square(state)
        for j in range(len(gradient)):
            gradient[j] = 0
        for c in range(len(probabilities)):
            pair = first_pair + c
            residual = np.float32(pair == path[position]) - probabilities[c]
            if abs(residual) > _MIN_RESIDUAL:
                square = residual * residual * state_square
                scaled_rate = np.float32(rate * residual)
                for row in (pair, len(run_of) + run_of[pair]):
                    for j in range(len(gradient)):
                        gradient[j] += residual * right_weights[row, j]
                    update_row(right_weights, right_squares, row, state, square, scaled_rate)

        for j in range(len(gradient)):
            gradient[j] *= mask[j] * np.float32(state[j] > 0)
        square = mean_square(gradient)
        for i in range(count):
            row = buffers.rows[i]
            update_row(left_weights, left_squares, row, gradient, square, np.float32(rate))
