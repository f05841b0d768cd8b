"""What any model can be asked, on encoded sequences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.base import Predictor
from hankelspan.sequences.corpus import Corpus


def by_sequence(corpus: Corpus, values: Array) -> Array:
    """Add up values that are given for each symbol and each end."""
    return np.add.reduceat(values, corpus.bounds[:-1])


def next_distributions(model: Predictor, prefixes: Corpus) -> Iterator[Array]:
    return model.distributions(prefixes.text, prefixes.text[1:] == 0)


def rank_next(model: Predictor, prefixes: Corpus, top: int) -> tuple[Array, Array]:
    """The likeliest outcomes after each prefix, and their probabilities."""
    outcomes, probabilities = [], []
    for rows in next_distributions(model, prefixes):
        outcomes.append(_greatest(rows, min(top, model.outcomes)))
        probabilities.append(np.take_along_axis(rows, outcomes[-1], axis=1))
    return np.concatenate(outcomes), np.concatenate(probabilities)


def _greatest(rows: Array, top: int) -> Array:
    """Each row's `top` columns from the greatest down, and of equal ones the first."""
    least = np.partition(rows, -top, axis=1)[:, -top, None]
    above, level = rows > least, rows == least
    room = top - above.sum(axis=1)
    tied = np.flatnonzero(level.sum(axis=1) > room)
    level[tied] &= level[tied].cumsum(axis=1) <= room[tied, None]
    columns = np.flatnonzero(above | level).reshape(-1, top) % rows.shape[1]
    order = np.argsort(-np.take_along_axis(rows, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def assess(model: Predictor, corpus: Corpus) -> tuple[Array, int]:
    """Each symbol's probability, and how often the likeliest outcome was not the one that came."""
    text = corpus.text
    seen, targets = text[1:] < model.outcomes, (text[1:] - 1) % model.outcomes
    if type(model).likeliest is not Predictor.likeliest:  # it needs no whole distributions
        probabilities, likeliest = model.probabilities(text), model.likeliest(text)
    else:
        probabilities, likeliest, done = np.empty(len(targets)), np.empty_like(targets), 0
        for rows in model.distributions(text, np.ones(len(targets), bool)):
            here = slice(done, done := done + len(rows))
            probabilities[here] = rows[np.arange(len(rows)), targets[here]] * seen[here]
            likeliest[here] = rows.argmax(axis=1)
    return probabilities, len(targets) - int(((likeliest == targets) & seen).sum())
