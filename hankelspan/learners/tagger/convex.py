"""Max-margin completion of a Hankel matrix H by FOBOS (Quattoni, Balle, Carreras and Globerson).

The objective is the structured hinge loss, summed over sequences, plus τ times the nuclear norm
of H, or τ/2 times its squared L2 norm. FOBOS (forward-backward splitting) alternates a subgradient
step on the loss with the penalty's proximal step. The weighted penalty is the nuclear norm of H W,
for a diagonal W that grows with each column's frequency; FOBOS then steps in the cells of H W.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.sequences.corpus import Corpus

_BATCH_SYMBOLS = 20_000
_DEFAULT_STEPS = 240
_MIN_EPOCHS = 4
_LEARNING_RATE = 1.5
_HANKEL_LEARNING_RATE = 0.4  # single pairs are frequent, so their gradients are large
_WEIGHT_POWER = 0.3


@dataclass(frozen=True)
class FobosSettings:
    """The settings of one FOBOS run. `penalty` is "nuclear", "weighted" or "l2".

    With `hankel`, the basis holds ε and all shorter grams, and cells of the same string are tied.
    Otherwise H has one cell for each gram of length `order`.
    """

    tau: float
    order: int = 3
    penalty: str = "nuclear"
    hankel: bool = False
    epochs: int | None = None
    seed: int = 0


def shrink_singular_values(matrix: Array, amount: float, weights: Array) -> Array:
    """Lower each singular value of H W by `amount`, down to 0, and return the new H.

    This is the nuclear norm's proximal step, with W = diag(`weights`). H is tall, so the right
    singular vectors come from the small matrix W Hᵀ H W, and the left ones are never formed.
    """
    squares, vectors = np.linalg.eigh((matrix.T @ matrix) * np.outer(weights, weights))
    kept = squares > amount**2
    vectors = vectors[:, kept]
    scale = 1 - amount / np.sqrt(squares[kept])
    operator = weights[:, None] * (vectors * scale @ vectors.T) / weights
    shrunk: Array = matrix @ operator.astype(matrix.dtype)
    return shrunk


def column_weights(lexicon: Lexicon, examples: TaggedCorpus, penalty: str) -> Array:
    """Return a weight for each (input, tag) pair, to scale its Hankel column in the norm penalty.

    The weights are a power of the pairs' frequencies in `examples`, scaled to geometric mean 1.
    They are all 1 unless `penalty` is "weighted".
    """
    counts = np.maximum(np.bincount(examples.pairs, minlength=lexicon.pairs), 1)
    logs = np.log(counts) * (_WEIGHT_POWER if penalty == "weighted" else 0)
    weights: Array = np.exp(logs - logs.mean())
    return weights


def hankel_of(table: ScoreTable) -> Array:
    """Arrange a table's n-gram scores as the Hankel matrix H, whose norm is penalised.

    Each row is an n-gram of (input, tag) pairs, and each column is the pair that follows it. If the
    table scores n-grams of several lengths, their rows are stacked, and a column for the empty
    suffix comes first.
    """
    pairs = max(map(len, table.grams))
    rows = [table.grams[k - 1].reshape(-1, pairs) for k in table.lengths]
    if len(rows) == 1:
        return rows[0]
    empty_suffix = np.concatenate([[0], *(row.ravel() for row in rows[:-1])], dtype=np.float32)
    return np.column_stack([empty_suffix, np.concatenate(rows)])


def _table_of(matrix: Array, like: ScoreTable) -> ScoreTable:
    """Convert a Hankel matrix back to a score table shaped as `like`, inverting `hankel_of`.

    An n-gram that has two cells in the matrix gets their mean.
    """
    grams = list(like.grams)
    row = 0
    for k in like.lengths:
        count = grams[k - 1].size // len(grams[k - 1])
        cells = matrix[row : row + count, -len(grams[k - 1]) :]
        row += count
        if k < like.lengths[-1]:
            cells = (cells.ravel() + matrix[row : row + cells.size, 0]) / 2
        grams[k - 1] = np.ascontiguousarray(cells).reshape(grams[k - 1].shape)
    return ScoreTable(grams)


def train_convex(
    lexicon: Lexicon, examples: TaggedCorpus, settings: FobosSettings, report: Callable[[str], None]
) -> ScoreTable:
    """Train a tagger's table of n-gram scores on the penalised hinge loss, by mini-batch FOBOS.

    FOBOS is proximal subgradient descent. The result is the table's average over the second half of
    the epochs.
    """
    batches = _random_batches(examples, np.random.default_rng(settings.seed))
    epochs = settings.epochs or max(_DEFAULT_STEPS // len(batches), _MIN_EPOCHS)
    lengths = list(range(1 if settings.hankel else settings.order, settings.order + 1))
    table = ScoreTable.zeros(lexicon.pairs, lengths)
    total = ScoreTable.zeros(lexicon.pairs, lengths)
    weights = column_weights(lexicon, examples, settings.penalty)
    diagonal = np.append(1, weights) if settings.hankel else weights
    learning_rate = _HANKEL_LEARNING_RATE if settings.hankel else _LEARNING_RATE
    # W shortens the steps of frequent pairs. This keeps the mean step that of the plain norm.
    learning_rate /= np.mean(weights[examples.pairs] ** -2)
    for epoch in range(epochs):
        report(f"epoch {epoch + 1} of {epochs}")
        for number, batch in enumerate(batches, epoch * len(batches) + 1):
            step = learning_rate / np.sqrt(number * len(batches))
            pair_steps = (step / weights**2).astype(np.float32)
            table.add(table.decode(batch.inputs, lexicon.first, batch.pairs), -pair_steps)
            table.add(batch.pairs, pair_steps)
            amount = float(step * settings.tau / len(batches))
            matrix = hankel_of(table)
            if settings.penalty == "l2":
                table = _table_of(matrix / (1 + amount), table)
            else:
                table = _table_of(shrink_singular_values(matrix, amount, diagonal), table)
        if epoch >= epochs // 2:
            for gram, summed in zip(table.grams, total.grams, strict=True):
                summed += gram
    return ScoreTable([gram / (epochs - epochs // 2) for gram in total.grams]).rounded()


def _random_batches(examples: TaggedCorpus, generator: np.random.Generator) -> list[TaggedCorpus]:
    """Deal whole sequences at random into batches of about equal size."""
    inputs, pairs = Corpus(examples.inputs, 0), Corpus(examples.pairs, 0)
    count = min(math.ceil(len(examples.inputs) / _BATCH_SYMBOLS), len(inputs))
    batch_of = generator.permutation(len(inputs)) % count
    return [
        TaggedCorpus(inputs.select(batch_of == i).text, pairs.select(batch_of == i).text)
        for i in range(count)
    ]
