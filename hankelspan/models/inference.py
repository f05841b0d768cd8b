"""Score and rank encoded sequences with any model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.base import Predictor
from hankelspan.sequences.corpus import Corpus


def sum_by_sequence(corpus: Corpus, values: Array) -> Array:
    """Return each sequence's sum of `values`, which has an entry per symbol and sequence end."""
    return np.add.reduceat(values, corpus.bounds[:-1])


def next_distributions(model: Predictor, prefixes: Corpus) -> Iterator[Array]:
    """Yield blocks of the distributions of what follows each prefix, a row each."""
    return model.distributions(prefixes.text, prefixes.text[1:] == 0)


def pooled_states(model: Predictor, corpus: Corpus, mean: bool) -> Array:
    """Return a state vector for each sequence of `corpus`, a row each.

    It is the state after the last symbol or, with `mean`, the mean of the initial state and those
    after each symbol.
    """
    if not mean:
        return np.concatenate(list(model.state_vectors(corpus.text, corpus.text[1:] == 0)))
    owners = np.repeat(np.arange(len(corpus)), corpus.lengths + 1)
    sums = None
    for rows in model.state_vectors(corpus.text, np.ones(len(owners), bool)):
        sums = np.zeros((len(corpus), rows.shape[1])) if sums is None else sums
        sequences, firsts = np.unique(owners[: len(rows)], return_index=True)
        sums[sequences] += np.add.reduceat(rows, firsts)
        owners = owners[len(rows) :]
    means: Array = sums / (corpus.lengths[:, None] + 1)
    return means


def rank_next(model: Predictor, prefixes: Corpus, top: int) -> tuple[Array, Array]:
    """Return the `top` likeliest outcomes after each prefix, and their probabilities.

    Both arrays have a row for each prefix, the likeliest first. An outcome is given by its index.
    """
    outcomes, probabilities = [], []
    for rows in next_distributions(model, prefixes):
        outcomes.append(_top_columns(rows, min(top, model.outcomes)))
        probabilities.append(np.take_along_axis(rows, outcomes[-1], axis=1))
    return np.concatenate(outcomes), np.concatenate(probabilities)


def _top_columns(rows: Array, top: int) -> Array:
    """Return the columns of each row's `top` greatest values, descending; ties go to the first."""
    cutoff = np.partition(rows, -top, axis=1)[:, -top, None]
    above, at_cutoff = rows > cutoff, rows == cutoff
    room = top - above.sum(axis=1)
    tied = np.flatnonzero(at_cutoff.sum(axis=1) > room)
    at_cutoff[tied] &= at_cutoff[tied].cumsum(axis=1) <= room[tied, None]
    columns = np.flatnonzero(above | at_cutoff).reshape(-1, top) % rows.shape[1]
    order = np.argsort(-np.take_along_axis(rows, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def probabilities_and_errors(model: Predictor, corpus: Corpus) -> tuple[Array, int]:
    """Return the probability of each of `corpus.text[1:]`, and the number of wrong predictions.

    A prediction is the likeliest outcome. An unseen symbol has probability 0, and is an error.
    """
    text = corpus.text
    seen = text[1:] < model.outcomes
    targets = (text[1:] - 1) % model.outcomes
    if type(model).likeliest is not Predictor.likeliest:  # it needs no whole distributions
        probabilities, likeliest = model.probabilities(text), model.likeliest(text)
    else:
        probabilities, likeliest = np.empty(len(targets)), np.empty_like(targets)
        done = 0
        for rows in model.distributions(text, np.ones(len(targets), bool)):
            block = slice(done, done + len(rows))
            done += len(rows)
            probabilities[block] = rows[np.arange(len(rows)), targets[block]] * seen[block]
            likeliest[block] = rows.argmax(axis=1)
    return probabilities, len(targets) - int(((likeliest == targets) & seen).sum())
