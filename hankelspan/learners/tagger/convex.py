"""Max-margin completion of a Hankel matrix by FOBOS (Quattoni, Balle, Carreras and Globerson).

The objective is the structured hinge loss, summed over sequences, plus τ times the nuclear norm
of H, or τ/2 times its squared L2 norm. The weighted penalty is the nuclear norm of H W, for a
diagonal W that grows with each column's frequency; FOBOS then steps in the cells of H W.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.sequences.corpus import Corpus

_BATCH_SYMBOLS = 20_000
_STEPS = 240
_RATE = 1.5
_HANKEL_RATE = 0.4  # single pairs are frequent, so their gradients are large
_WEIGHT_POWER = 0.3


@dataclass(frozen=True)
class Fobos:
    """With `hankel`, the basis holds ε and all shorter grams, whose equal cells are tied.
    Otherwise H has one cell for each gram of length `order`."""

    tau: float
    order: int = 3
    penalty: str = "nuclear"
    hankel: bool = False
    epochs: int | None = None
    seed: int = 0


def shrink(matrix: Array, amount: float, weights: Array) -> Array:
    """Lower each singular value of H W by `amount`, down to 0, and return the new H.

    This is the nuclear norm's proximal step. H is tall, so the right singular vectors come from the
    small matrix W Hᵀ H W, and the left ones are never formed.
    """
    squares, vectors = np.linalg.eigh((matrix.T @ matrix) * np.outer(weights, weights))
    kept = squares > amount**2
    vectors, scale = vectors[:, kept], 1 - amount / np.sqrt(squares[kept])
    operator = weights[:, None] * (vectors * scale @ vectors.T) / weights
    shrunk: Array = matrix @ operator.astype(matrix.dtype)
    return shrunk


def column_weights(lexicon: Lexicon, examples: TaggedCorpus, penalty: str) -> Array:
    """The diagonal of W, whose geometric mean is 1."""
    counts = np.maximum(np.bincount(examples.pairs, minlength=lexicon.pairs), 1)
    logs = np.log(counts) * (_WEIGHT_POWER if penalty == "weighted" else 0)
    weights: Array = np.exp(logs - logs.mean())
    return weights


def hankel_of(table: ScoreTable) -> Array:
    """Rows are the grams one shorter than the longest; or, on a Hankel basis, all up to that
    length. Columns are single pairs, and on a Hankel basis first ε."""
    pairs = max(map(len, table.grams))
    rows = [table.grams[k - 1].reshape(-1, pairs) for k in table.lengths]
    if len(rows) == 1:
        return rows[0]
    empty = np.concatenate([[0], *(row.ravel() for row in rows[:-1])], dtype=np.float32)
    return np.column_stack([empty, np.concatenate(rows)])


def _table_of(matrix: Array, like: ScoreTable) -> ScoreTable:
    """The nearest table: the two cells of one string are averaged."""
    grams, row = list(like.grams), 0
    for k in like.lengths:
        count = grams[k - 1].size // len(grams[k - 1])
        cells = matrix[row : row + count, -len(grams[k - 1]) :]
        row += count
        if k < like.lengths[-1]:
            cells = (cells.ravel() + matrix[row : row + cells.size, 0]) / 2
        grams[k - 1] = np.ascontiguousarray(cells).reshape(grams[k - 1].shape)
    return ScoreTable(grams)


def train_convex(
    lexicon: Lexicon, examples: TaggedCorpus, how: Fobos, report: Callable[[str], None]
) -> ScoreTable:
    """The average of the tables after each epoch of the second half."""
    batches = _batches(examples, np.random.default_rng(how.seed))
    epochs = how.epochs or max(_STEPS // len(batches), 4)
    lengths = list(range(1 if how.hankel else how.order, how.order + 1))
    table, total = (
        ScoreTable.zeros(lexicon.pairs, lengths),
        ScoreTable.zeros(lexicon.pairs, lengths),
    )
    weights = column_weights(lexicon, examples, how.penalty)
    rate, columns = (_HANKEL_RATE, np.append(1, weights)) if how.hankel else (_RATE, weights)
    # W shortens the moves of frequent pairs. This keeps the mean move that of the plain norm.
    rate /= np.mean(weights[examples.pairs] ** -2)
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        for number, batch in enumerate(batches, epoch * len(batches) + 1):
            step = rate / np.sqrt(number * len(batches))
            moves = (step / weights**2).astype(np.float32)
            table.add(table.decode(batch.inputs, lexicon.first, batch.pairs), -moves)
            table.add(batch.pairs, moves)
            amount, matrix = float(step * how.tau / len(batches)), hankel_of(table)
            if how.penalty == "l2":
                table = _table_of(matrix / (1 + amount), table)
            else:
                table = _table_of(shrink(matrix, amount, columns), table)
        if epoch >= epochs // 2:
            for gram, summed in zip(table.grams, total.grams, strict=True):
                summed += gram
    return ScoreTable([gram / (epochs - epochs // 2) for gram in total.grams]).rounded()


def _batches(examples: TaggedCorpus, generator: np.random.Generator) -> list[TaggedCorpus]:
    """Whole sequences, dealt at random into batches of about equal size."""
    inputs, pairs = Corpus(examples.inputs, 0), Corpus(examples.pairs, 0)
    count = min(-(-len(examples.inputs) // _BATCH_SYMBOLS), len(inputs))
    owner = generator.permutation(len(inputs)) % count
    return [
        TaggedCorpus(inputs.select(owner == i).text, pairs.select(owner == i).text)
        for i in range(count)
    ]
