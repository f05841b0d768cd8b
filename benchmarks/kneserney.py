"""Interpolated modified Kneser-Ney (Chen and Goodman): the peer for models of text."""

from collections.abc import Iterator, Sequence

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

_FALLBACK = np.array([0, 0.5, 1, 1.5])


def discounts(counts: Array) -> Array:
    """For counts of 0, 1, 2 and more. Fixed ones stand in where the estimate is not valid."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if not n.all():
        return _FALLBACK
    found = np.arange(1, 4) - np.arange(2, 5) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return np.append(0, found) if (found > 0).all() else _FALLBACK


def probabilities(train: Sequence[str], test: Sequence[str], longest: int) -> Iterator[Array]:
    """For each order from 1 to `longest`, the probability of each symbol and end of `test`.

    A model's highest order counts occurrences. Its lower ones count the distinct symbols that came
    before a gram, unless the gram begins its sequence. Unseen symbols share one more outcome.
    """
    corpus = Corpus.encode([*train, *test], sorted(set().union(*train)))
    text, outcomes = corpus.text.astype(np.int64), corpus.symbols + 2
    size, places = corpus.bounds[len(train)], np.arange(1, len(text))
    depth = places - np.repeat(corpus.bounds[:-1], corpus.lengths + 1)
    context, lower = np.zeros(len(places), np.int64), np.full(len(places) - size, 1 / outcomes)
    for order in range(1, longest + 1):
        grams, gram = np.unique(context * outcomes + text[places], return_inverse=True)
        learnt, longer = places <= size, depth >= order
        asked = places[~learnt] - size - 1, gram[~learnt], grams // outcomes
        yield _interpolated(lower, np.bincount(gram[learnt], minlength=len(grams)), *asked)
        before = text[places - order] * longer
        extended = np.unique((gram * outcomes + before)[learnt & longer]) // outcomes
        counts = np.bincount(np.append(extended, gram[learnt & ~longer]), minlength=len(grams))
        lower = _interpolated(lower, counts, *asked)
        context = np.unique((context * outcomes + before)[longer], return_inverse=True)[1]
        places, depth = places[longer], depth[longer]


def _interpolated(lower: Array, counts: Array, where: Array, gram: Array, context: Array) -> Array:
    """`lower`, taken one order up `where` there is a `gram`. `context` is each gram's."""
    taken = discounts(counts)[np.minimum(counts, 3)]
    total, freed = (np.bincount(context, each)[context[gram]] for each in (counts, taken))
    mixed = ((counts - taken)[gram] + freed * lower[where]) / np.maximum(total, 1)
    found = lower.copy()
    found[where] = np.where(total > 0, mixed, lower[where])
    return found


def best_order(
    train: Sequence[str], validation: Sequence[str], test: Sequence[str], longest: int
) -> tuple[int, float]:
    """The order that is best on `validation`, and its bits a symbol on `test`."""
    cut = sum(map(len, validation)) + len(validation)
    costs = (-np.log2(each) for each in probabilities(train, [*validation, *test], longest))
    scores = [(cost[:cut].mean(), order, cost[cut:].mean()) for order, cost in enumerate(costs, 1)]
    return min(scores)[1], float(min(scores)[2])
