"""The views: measures of how anomalous a sequence is, and where it went wrong."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel
from hankelspan.learners.detector.balances import Balances
from hankelspan.learners.detector.counts import Neighbours, Relations, unigram_entropies
from hankelspan.learners.detector.lateness import Lateness
from hankelspan.sequences.corpus import Corpus, count_vectors
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

# The views in the order of the columns of `Views.values`, each with the reason for its alarms.
REASONS = {
    "average": "unlikely throughout",
    "symbol": "an unlikely symbol",
    "stretch": "an unlikely stretch",
    "neighbour": "an unusual mix of symbols",
    "relations": "counts that do not fit together",
}
END = "an unlikely end"
LATE = "a late step"  # the reason of the view of timing, which follows those if there are times
ORDER_VIEWS = 3  # the first views, which depend on the order of the symbols
_LOGARITHMIC = [list(REASONS).index(view) for view in ("symbol", "stretch", "relations")]
_NGRAM_ORDER = 6
_MAX_SUBSTRINGS = 1_000_000  # of one length
_FLOOR = 1e-6  # a probability so low that an unseen symbol is the most surprising of all
STRETCH = 8  # symbols
MAX_EXPECTED = 3  # symbols that an explanation suggests


@dataclass(frozen=True)
class Views:
    """The models of normal sequences that give the measures in `REASONS`.

    `order` is an n-gram model. The next three look only at the counts of the symbols, and
    `balances` serves running cases. `lateness` is there if the normal sequences had times.
    """

    order: KneserNey
    neighbours: Neighbours
    relations: Relations
    balances: Balances | None = None
    lateness: Lateness | None = None

    @classmethod
    def fit(cls, corpus: Corpus, seed: int, running: bool = False) -> Views:
        """Fit the n-gram, count and timing models that describe the normal sequences `corpus`.

        With `running`, also fit `Balances`, the model for sequences that have not yet ended.
        """
        vectors = count_vectors(corpus)
        order = KneserNey(Substrings.of(corpus, _NGRAM_ORDER, _MAX_SUBSTRINGS), _FLOOR)
        balances = Balances.fit(corpus) if running else None
        lateness = None if corpus.times is None else Lateness.fit(corpus)
        return cls(order, Neighbours.fit(vectors, seed), Relations.fit(vectors), balances, lateness)

    def values(self, corpus: Corpus) -> Array:
        """Return each sequence's anomaly measures (views) as a row. Higher is more anomalous.

        The columns are the mean surprisal; the surprisals of the worst symbol and of the worst
        stretch; the distance to the nearest normal symbol counts; the counts' log Mahalanobis norm;
        and, if `lateness` was fitted, how unusually late the most delayed step is.

        The entropy of a sequence's own symbols is subtracted from its average surprisal. Otherwise
        a monotonous sequence would pass for normal, as any model finds it easy. Symbols that
        training lacked count as one, whether or not the alphabet has them, so that held-out data is
        like new data.
        """
        text = self.training_codes[corpus.text]
        values = np.empty((len(corpus), len(REASONS) + bool(self.lateness)))
        _summarise_surprisals(self.order.surprisals(text), corpus.bounds, values)
        values[:, 0] -= unigram_entropies(text, len(self.neighbours.weights))
        values[:, 3] = self.neighbours.nearest(text)[0]
        values[:, 4] = self.relations.log_mahalanobis(text)
        if self.lateness and len(corpus):
            late = self.lateness.of(corpus.text[:-1], corpus.text[1:], corpus.waits)
            values[:, 5] = np.maximum.reduceat(late, corpus.bounds[:-1])
        return values

    def extrapolated_values(self, corpus: Corpus, growth: float) -> Array:
        """Estimate each sequence's anomaly measures if training had had `growth` times the data.

        Returns an upper estimate, a row for each sequence. An unseen event would be `growth` times
        less likely, so ln `growth` is added to the logarithmic measures. The step is small, but
        where many sequences tie, it would carry them all across the anomaly threshold.
        """
        values = self.values(corpus)
        values[:, _LOGARITHMIC] += np.log(growth)
        return values

    @cached_property
    def training_codes(self) -> Array:
        """An array that maps each symbol code to itself, or to one shared code if unseen.

        A symbol is unseen if the training data lacked it.
        """
        columns = self.relations.columns
        codes = np.where(columns == columns[-1], len(columns) - 1, np.arange(len(columns)))
        return codes.astype(np.int32)

    def has_unseen_pair(self, corpus: Corpus) -> Array:
        """Return a mask of the sequences that have a bigram which the n-gram model never saw.

        This serves as the baseline anomaly detector.
        """
        tree = self.order.substrings
        first = tree.children(np.zeros(len(corpus.text) - 1, np.int32), corpus.text[:-1])
        unseen = tree.children(first, corpus.text[1:]) < 0
        return np.logical_or.reduceat(unseen, corpus.bounds[:-1])

    def locate_by_order(self, text: Array, high_surprisal: float) -> tuple[int, Array]:
        """Return the position of a sequence's first surprising symbol, and the symbols usual there.

        `text` is one sequence of symbol numbers between zeros. A symbol is surprising if its n-gram
        surprisal is nearly the sequence's highest, or reaches `high_surprisal`.
        """
        surprisals = self.order.surprisals(text)[:, -1]
        position = int(np.argmax(surprisals >= min(0.8 * surprisals.max(), high_surprisal)))
        expected = self.order.likeliest(text[: position + 1], MAX_EXPECTED + 1)
        return position, expected[expected != text[position + 1]][:MAX_EXPECTED]

    def locate_by_counts(self, text: Array) -> tuple[int, Array]:
        """Locate an anomaly by comparing a sequence's symbol counts with the nearest normal ones.

        Returns (position, codes of the expected symbols). `text` is one sequence between zeros. The
        position is that of the first extra occurrence of the symbol most in surplus, or the end if
        missing symbols weigh more. Expected are the missing symbols, or else those usual at that
        position. If the counts are equal, the result is that of `locate_by_order`.
        """
        usual = self.neighbours.counts(self.neighbours.nearest(text)[1][0])
        counts = np.bincount(text[1:], minlength=len(usual))
        surplus = (np.sqrt(counts) - np.sqrt(usual)) * self.neighbours.weights
        if not surplus.any():
            return self.locate_by_order(text, np.inf)
        worst = surplus.argmax()
        if surplus[worst] >= -surplus.min():
            position = int(np.flatnonzero(text[1:] == worst)[int(usual[worst])])
        else:
            position = len(text) - 2
        expected = np.argsort(surplus, kind="stable")[: (surplus < 0).sum()]
        if not len(expected):
            expected = self.order.likeliest(text[: position + 1], MAX_EXPECTED + 1)
        return position, expected[expected != text[position + 1]][:MAX_EXPECTED]


@kernel
def _summarise_surprisals(surprisals: Array, bounds: Array, values: Array) -> None:
    """Write each sequence's mean, highest and highest windowed surprisal into `values[:, :3]`.

    `surprisals` is symbols × n-gram orders, and `bounds` delimits the sequences. The mean and the
    highest use the top order. The windowed value sums `STRETCH` consecutive symbols, and averages
    the orders from 2 up, because the top order stops being surprised once its context is unknown.
    """
    recent = empty(STRETCH)
    for row in range(len(values)):
        worst = worst_stretch = total = 0.0
        recent[:] = 0.0
        for i in range(bounds[row], bounds[row + 1]):
            recent[(i - bounds[row]) % STRETCH] = surprisals[i, 1:].mean()
            worst = max(worst, surprisals[i, -1])
            worst_stretch = max(worst_stretch, recent.sum())
            total += surprisals[i, -1]
        values[row, 0] = total / (bounds[row + 1] - bounds[row])
        values[row, 1] = worst
        values[row, 2] = worst_stretch
