"""Five measures of how strange a sequence is, and the place where a strange one went wrong."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.learners.detector.counts import Neighbours, Relations, entropies
from hankelspan.sequences.corpus import Corpus, count_vectors
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

# In the order of the columns of `Views.values`, each with what an alarm of its own means.
REASONS = {
    "average": "unlikely throughout",
    "symbol": "an unlikely symbol",
    "stretch": "an unlikely stretch",
    "neighbour": "an unusual mix of symbols",
    "relations": "counts that do not fit together",
}
ORDER_VIEWS = 3
_LOGARITHMIC = np.isin(list(REASONS), ["symbol", "stretch", "relations"])
_DEPTH = 6
_MOST = 1_000_000  # substrings of one length
_FLOOR = 1e-6  # so low that an unseen symbol is the most surprising of all
_STRETCH = 8
_EXPECTED = 3


@dataclass(frozen=True)
class Views:
    order: KneserNey
    neighbours: Neighbours
    relations: Relations

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> Views:
        vectors = count_vectors(corpus)
        order = KneserNey(Substrings.of(corpus, _DEPTH, _MOST), _FLOOR)
        return cls(order, Neighbours.of(vectors, seed), Relations.of(vectors))

    def values(self, corpus: Corpus) -> Array:
        """A row a sequence and a column a view. Higher is stranger.

        The average is taken less the entropy of the sequence's own symbols. Otherwise a monotonous
        sequence would pass for normal, as any model finds it easy. Symbols that training lacked
        count as one, whether or not the alphabet has them, so that held-out data is like new data.
        """
        text, found = self._seen[corpus.text], np.empty((len(corpus), len(REASONS)))
        _summarise(self.order.surprises(text), corpus.bounds, found)
        found[:, 0] -= entropies(text, len(self.neighbours.weights))
        found[:, 3], found[:, 4] = self.neighbours.nearest(text)[0], self.relations.departures(text)
        return found

    def values_as_if_grown(self, corpus: Corpus, growth: float) -> Array:
        """`values`, as views of `growth` times as much data would give them at most.

        What never happened is as much less likely then. The step is small, but where many
        sequences tie, it would carry them all across the threshold.
        """
        found: Array = self.values(corpus) + np.log(growth) * _LOGARITHMIC
        return found

    @cached_property
    def _seen(self) -> Array:
        columns = self.relations.columns
        codes = np.where(columns == columns[-1], len(columns) - 1, np.arange(len(columns)))
        return codes.astype(np.int32)

    def has_unseen_pair(self, corpus: Corpus) -> Array:
        """The baseline: whether a sequence has two neighbours that never were such in training."""
        tree = self.order.substrings
        first = tree.children(np.zeros(len(corpus.text) - 1, np.int32), corpus.text[:-1])
        unseen = tree.children(first, corpus.text[1:]) < 0
        return np.logical_or.reduceat(unseen, corpus.bounds[:-1])

    def wrong_order(self, text: Array, telling: float) -> tuple[int, Array]:
        """In one sequence: the first symbol that is nearly the most surprising, or more so than
        `telling`; and the codes that usually stand there."""
        surprises = self.order.surprises(text)[:, -1]
        position = int(np.argmax(surprises >= min(0.8 * surprises.max(), telling)))
        expected = self.order.likeliest(text[: position + 1], _EXPECTED + 1)
        return position, expected[expected != text[position + 1]][:_EXPECTED]

    def wrong_counts(self, text: Array) -> tuple[int, Array]:
        """In one sequence: the first symbol too many for the nearest normal counts, or else the
        end; and the codes that it is short of, or else those that usually stand there."""
        usual = self.neighbours.counts(self.neighbours.nearest(text)[1][0])
        own = np.bincount(text[1:], minlength=len(usual))
        gaps = (np.sqrt(own) - np.sqrt(usual)) * self.neighbours.weights
        if not gaps.any():
            return self.wrong_order(text, np.inf)
        position, worst = len(text) - 2, gaps.argmax()
        if gaps[worst] >= -gaps.min():
            position = int(np.flatnonzero(text[1:] == worst)[int(usual[worst])])
        expected = np.argsort(gaps, kind="stable")[: (gaps < 0).sum()]
        if not len(expected):
            expected = self.order.likeliest(text[: position + 1], _EXPECTED + 1)
        return position, expected[expected != text[position + 1]][:_EXPECTED]


@kernel
def _summarise(surprises: Array, bounds: Array, found: Array) -> None:
    """The mean, the worst symbol and the worst stretch. A stretch takes the mean of the orders
    from 2 up, because the highest one stops being surprised once its context is unknown."""
    recent = np.empty(_STRETCH)
    for row in range(len(found)):
        worst = worst_stretch = total = recent[:] = 0.0
        for i in range(bounds[row], bounds[row + 1]):
            recent[(i - bounds[row]) % _STRETCH] = surprises[i, 1:].mean()
            worst, worst_stretch = max(worst, surprises[i, -1]), max(worst_stretch, recent.sum())
            total += surprises[i, -1]
        found[row, 1], found[row, 2] = worst, worst_stretch
        found[row, 0] = total / (bounds[row + 1] - bounds[row])
