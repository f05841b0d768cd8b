"""An anomaly measure for running cases: which symbols have come more often than which others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.allocation import zeros
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.sequences.corpus import Corpus

_MAX_COLUMNS = 24


@dataclass(frozen=True)
class Balances:
    """How the counts of symbols compare, pair by pair, just before each symbol of normal sequences.

    For example, there have been more opens than closes before any close, and as many before the
    end. `columns` maps a symbol to its column: 0 is the end, whose count is always 0, and the rare
    symbols share the last. `table[s, pair, sign]` is how often s came while the pair's first count
    was below (0), equal to (1) or above (2) its second.
    """

    columns: Array
    table: Array

    @classmethod
    def fit(cls, corpus: Corpus) -> Balances:
        """Learn from `corpus` how the running counts of each pair of symbols usually compare.

        Before each symbol and each end, it tallies whether one is below, equal to or above the
        other.
        """
        totals = np.bincount(corpus.text, minlength=corpus.symbols + 2)[1:]
        width = min(int(np.count_nonzero(totals)) + 2, _MAX_COLUMNS)
        ranks = np.argsort(np.argsort(-totals, kind="stable"))
        columns = np.append(0, np.minimum(ranks + 1, width - 1)).astype(np.int32)
        table = np.zeros((width, width * (width - 1) // 2, 3), np.int32)
        _count_signs(columns[corpus.text], table)
        return cls(columns, table)


@inline_kernel
def imbalance(table: Array, counts: Array) -> float:
    """Return an anomaly score, in nats, for how a prefix's symbol `counts` compare with each other.

    For each pair of symbols, the first's count is below, equal to or above the second's. The score
    is the surprisal of the rarest such comparison. `table[pair, comparison]` has how often each
    held in training, just before the symbol that now comes next.
    """
    total = table[0, 0] + table[0, 1] + table[0, 2]
    rarest, pair = total, 0
    for first in range(len(counts)):
        for second in range(first):
            sign = (counts[first] >= counts[second]) + (counts[first] > counts[second])
            rarest = min(rarest, table[pair, sign])
            pair += 1
    return np.log((total + 1) / (rarest + 0.5))  # type: ignore[no-any-return]


@kernel
def _count_signs(columns: Array, table: Array) -> None:
    """Tally how each pair of running symbol counts compares just before each symbol.

    `columns` is the concatenated sequences, with each symbol as its index in `table` and 0 at the
    boundaries. The zeroed `table[symbol, pair]` is filled with how often the pair's first count was
    below, equal to and above its second.
    """
    counts = zeros(len(table), np.int32)
    for column in columns[1:]:
        signs, pair = table[column], 0
        for first in range(len(counts)):
            for second in range(first):
                sign = (counts[first] >= counts[second]) + (counts[first] > counts[second])
                signs[pair, sign] += 1
                pair += 1
        counts[column] += 1
        if column == 0:
            counts[:] = 0
