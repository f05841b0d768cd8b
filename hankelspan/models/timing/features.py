"""Describe the prefixes of cases by a sequence model's state, and by the time elapsed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.base import Predictor
from hankelspan.sequences.corpus import Corpus

CLOCKED = 2  # the last features, which need the prefix's times
_STATES = 16  # leading entries of a state vector
_SYMBOLS = 16  # that are counted, and whose probabilities are features


@dataclass(frozen=True)
class PrefixFeatures:
    """The features of a prefix that its durations are predicted from.

    `common` has the codes of the commonest symbols. `ranks` has, for each code, the mean rank of
    the time that remains after that symbol.
    """

    common: Array
    ranks: Array

    @classmethod
    def fit(cls, corpus: Corpus, remaining: Array) -> PrefixFeatures:
        """Return a feature extractor for predicting a case's remaining time, fitted on `corpus`.

        It records the commonest symbols, and each symbol's mean quantile of `remaining`, which has
        the seconds from each event to the end of its case.
        """
        symbols = corpus.text[corpus.text > 0]
        counts = np.bincount(symbols, minlength=corpus.symbols + 2)
        shares = np.searchsorted(np.sort(remaining), remaining) / len(remaining)
        means = (np.bincount(symbols, shares, len(counts)) + 0.5) / (counts + 1)
        common = np.argsort(-counts[1:-1], kind="stable")[:_SYMBOLS] + 1
        return cls(common, means.astype(np.float32))

    def of(self, model: Predictor, corpus: Corpus, positions: Array) -> Array:
        """Return a feature row for the prefix ending at each of the text's ascending `positions`.

        It has the first `_STATES` entries of the model's state vector; its probabilities of the
        common symbols and of the end; the counts of those symbols; the last symbol's mean quantile
        of remaining time; the length; and last, NaN where unknown, the seconds since the first
        event and since the one before. Both are 0 for a prefix of one event.
        """
        text, wanted = corpus.text, np.zeros(len(corpus.text) - 1, bool)
        wanted[positions] = True
        starts = corpus.bounds[np.searchsorted(corpus.bounds, positions) - 1]
        outcomes = np.append(self.common - 1, -1)
        states = np.concatenate([r[:, :_STATES].copy() for r in model.state_vectors(text, wanted)])
        ahead = np.concatenate([rows[:, outcomes] for rows in model.distributions(text, wanted)])
        totals = (np.cumsum(text == symbol, dtype=np.int32) for symbol in self.common)
        counts = [total[positions] - total[starts] for total in totals]
        lengths = positions - starts
        times = np.full(len(text), np.nan) if corpus.times is None else corpus.times
        spans = times[positions] - times[starts + 1], times[positions] - times[positions - 1]
        clocked = [np.where(lengths > 1, span, 0) for span in spans]
        columns = states, ahead, *counts, self.ranks[text[positions]], lengths, *clocked
        return np.column_stack(columns).astype(np.float32)
