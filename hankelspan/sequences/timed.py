"""The sample of a log's cases that `learn` keeps with their times, to learn durations from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus, TimedSequence

MAX_EVENTS = 100_000


@dataclass(frozen=True)
class TimedCases:
    """Cases with their times, as a `corpus` whose code i stands for `alphabet[i - 1]`."""

    corpus: Corpus
    alphabet: list[str]

    def sequences(self) -> list[TimedSequence]:
        """Return each case as a list of symbols with their times."""
        assert self.corpus.times is not None
        symbols = np.array(["", *self.alphabet], object)[self.corpus.text].tolist()
        times, bounds = self.corpus.times.tolist(), pairwise(self.corpus.bounds.tolist())
        return [TimedSequence(symbols[a + 1 : b], times[a + 1 : b]) for a, b in bounds]


def lowest_hashes(hashes: Array, lengths: Array | Sequence[int]) -> Array:
    """Return a mask of the cases with the lowest `hashes`, until they hold `MAX_EVENTS` events.

    `lengths` has each case's number of events. The sample is as good as random, and does not depend
    on the order of the rows.
    """
    order = np.argsort(hashes, kind="stable")
    sizes = np.asarray(lengths)[order]
    chosen = np.zeros(len(order), bool)
    chosen[order] = sizes.cumsum() - sizes < MAX_EVENTS
    return chosen
