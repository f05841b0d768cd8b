"""List the n-grams of a model that backs off by itself: a window, or the n-gram baseline.

Such a model is asked for each n-gram's probability with nothing before it.
"""

from __future__ import annotations

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.arpa.table import NgramIndex, isolate
from hankelspan.models.base import Predictor
from hankelspan.models.ngram import NgramBaseline

_LEAST_COUNT = 0.1  # that an n-gram must be expected to have in the training corpus
_LEAST_CORPUS, _GREATEST_CORPUS = 100_000, 5_000_000  # sizes, for that purpose
_MAX_CELLS = 2e9  # probabilities that are computed for one length
_BATCH_CELLS = 1 << 22


def likely_ngrams(
    model: Predictor, order: int, unigram: Array, corpus_size: int
) -> tuple[NgramIndex, list[Array]]:
    """Return an index of the likely n-grams up to `order`, and their conditional probabilities.

    The list has an array for each length. N-grams grow a symbol at a time, from the corpus's
    `unigram` by the chain rule. One is kept if it is expected `_LEAST_COUNT` times in a corpus of
    `corpus_size` positions, within limits.
    """
    ngrams = NgramIndex(model.outcomes)
    probabilities = [_probabilities(model, ngrams, 1)]
    least_rate = _LEAST_COUNT / np.clip(corpus_size, _LEAST_CORPUS, _GREATEST_CORPUS)
    rates = np.append(unigram, unigram[-1])
    size = max(_BATCH_CELLS // (model.outcomes + order), 1)
    for length in range(1, order):
        unfinished = np.flatnonzero(ngrams.levels[-1].symbols != model.outcomes)
        likeliest = np.argsort(-rates[unfinished], kind="stable")
        contexts = np.sort(unfinished[likeliest[: int(_MAX_CELLS / model.outcomes)]])
        parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        for first in range(0, len(contexts), size):
            batch = contexts[first : first + size]
            rows = _distributions(model, ngrams.spell(length, batch))
            row, outcome = np.nonzero(rates[batch, None] * rows >= least_rate)
            parts.append((batch[row], outcome + 1, rows[row, outcome]))
        parents, symbols, conditionals = map(np.concatenate, zip(*parts, strict=True))
        kept = ngrams.add_level(parents, symbols)
        probabilities.append(conditionals[kept])
        rates = (rates[parents] * conditionals)[kept]
    return ngrams, probabilities


def baseline_ngrams(model: NgramBaseline, order: int) -> tuple[NgramIndex, list[Array]]:
    """Return an index of the model's n-grams up to `order`, and their conditional probabilities.

    The list has an array for each length, of each n-gram's last symbol given the rest.
    """
    ngrams = NgramIndex(model.outcomes)
    first, second, third = model.trigrams.strings().T
    is_inner = second > 0
    first, second = (np.where(part, part, ngrams.start_mark) for part in (first, second))
    third = np.where(third, third, model.outcomes)
    if order > 1:
        ngrams.add_level(*np.unique([second - 1, third], axis=1))
    if order > 2:
        parents = ngrams.find(2, first - 1, second)
        ngrams.add_level(*np.unique([parents[is_inner], third[is_inner]], axis=1))
    return ngrams, [_probabilities(model, ngrams, length) for length in range(1, order + 1)]


def _probabilities(model: Predictor, ngrams: NgramIndex, length: int) -> Array:
    """Return the model's probability of each listed n-gram's last symbol, given only the rest.

    The n-grams are those of that `length`. The start mark, which is never predicted, gets 0.
    """
    parts = [np.zeros(0)]
    for _, rows in ngrams.batches(length):
        text, positions = isolate(rows, model.outcomes)
        parts.append(model.probabilities(text)[positions] * (rows[:, -1] != ngrams.start_mark))
    return np.concatenate(parts)


def _distributions(model: Predictor, contexts: Array) -> Array:
    """Return the model's next-outcome distribution given only each row of `contexts`."""
    ended = np.pad(contexts, ((0, 0), (0, 1)), constant_values=model.outcomes)
    text, positions = isolate(ended, model.outcomes)
    wanted = np.zeros(len(text) - 1, bool)
    wanted[positions] = True
    return np.concatenate(list(model.distributions(text, wanted)))
