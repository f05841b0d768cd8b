"""Cut the prefix tree into leaves of equal work, from a sample of the windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.statistic import UNLIMITED, Hankel
from hankelspan.counting.strings import Strings
from hankelspan.counting.windows import (
    LAST_KEY,
    find_windows,
    key_width,
    prefix_key,
    sort_windows,
    window_lengths,
)

SAMPLE = 1 << 16


@dataclass(frozen=True)
class Branch:
    """The windows from the string `low` up to, but not including, `high`, in sorted order.

    A bound is (origin, length), or None for no bound.
    """

    backward: bool = False
    low: Sequence[int] | None = None
    high: Sequence[int] | None = None

    def windows(self, corpus: Corpus, hankel: Hankel) -> Array:
        low, high = (
            prefix_key(corpus, bound[0], bound[1], self.backward) if bound else default
            for bound, default in ((self.low, 0), (self.high, LAST_KEY))
        )
        return find_windows(corpus, hankel, self.backward, low, high)

    def shared_rows(self, corpus: Corpus) -> Strings:
        """The rows that have entries outside this branch too: the bounds' proper prefixes."""
        parts = [self.rows_across(corpus, bound) for bound in (self.low, self.high)]
        return Strings.concatenate(parts)

    def rows_across(self, corpus: Corpus, bound: Sequence[int] | None) -> Strings:
        origin, length = bound or (0, 0)
        lengths = np.arange(length)
        start = origin + 1 - lengths if self.backward else np.full(length, origin)
        return Strings.at(corpus, start, lengths)


class Sample:
    """Evenly spread windows, sorted. It depends on the corpus and the statistic alone."""

    def __init__(self, corpus: Corpus, hankel: Hankel, backward: bool) -> None:
        anchored = any(hankel.anchors(backward))
        pool = find_windows(corpus, hankel, backward) if anchored else None
        self.windows = len(corpus.text) - 1 if pool is None else len(pool)
        size = min(SAMPLE, self.windows)
        edges = np.arange(size + 1) * self.windows // max(size, 1)
        picks = edges[:-1] + np.arange(size) * 2654435761 % 2**32 * np.diff(edges) // 2**32
        self.origins = (picks + (not backward) if pool is None else pool[picks]).astype(np.int32)
        self.shared = sort_windows(corpus, self.origins, hankel.max_length, backward)
        self.lengths = window_lengths(
            corpus.text, self.origins, self.shared, -1 if backward else 1, hankel.max_length
        )
        self._key_width = key_width(corpus)
        self._symbols = corpus.symbols

    def cuts(self, leaves: int) -> list[list[int]]:
        """Up to `leaves` - 1 bounds: near each quantile, the shortest string that parts it."""
        size, chosen = len(self.origins), set()
        reach = max(size // (4 * leaves), 1)
        for quantile in range(1, leaves) if size > 1 else ():
            centre = max(quantile * size // leaves, 1)
            near = np.arange(max(centre - reach, 1), min(centre + reach + 1, size))
            best = near[np.lexsort((abs(near - centre), self.shared[near]))[0]]
            if self.shared[best] < self._key_width:
                chosen.add(best)
        return [[int(self.origins[i]), int(self.shared[i]) + 1] for i in sorted(chosen)]

    def distinct(self) -> Array:
        """Estimates, on the high side, of how many distinct prefixes the windows have by length.

        The count is taken to grow as a power of the sample's size; the exponent is the share of
        prefixes that the sample holds once.
        """
        if not self.windows:
            return np.zeros(1)
        top = int(self.lengths.max()) + 2

        def longer_than(depths: Array) -> Array:
            opened = np.bincount(np.minimum(depths, self.lengths) + 1, minlength=top)
            return np.cumsum(opened - np.bincount(self.lengths + 1, minlength=top))[:-1]

        shared = np.minimum(self.shared, UNLIMITED - 1)
        seen = np.maximum(longer_than(shared), 1)
        once = longer_than(np.maximum(shared, np.append(shared[1:], 0)))
        estimate = seen * (self.windows / len(self.origins)) ** (once / seen)
        possible = np.exp(np.minimum(np.arange(top - 1) * np.log(max(self._symbols, 1)), 50))
        capped: Array = np.minimum(estimate, possible)
        return capped
