"""The anomaly measure of timing: how far a wait exceeds the normal waits for the same step."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

_ENOUGH = 5  # waits, from which a step has a limit of its own
_LATE = 200  # one normal wait in so many reaches the limit
_LEAST_SCALE = 0.05  # in natural logarithms: waits that never vary may still grow by a few percent
_RECORD_SCALE = 0.1  # the same, for a wait that is longer than any in training


@dataclass(frozen=True)
class Lateness:
    """The upper tail of the normal waits for each step, on a logarithmic scale.

    A step is a pair of consecutive symbols; or, where that is rare, any arrival of the second; or
    else any event at all. `steps` has their sorted keys. For each, `medians` is in seconds, and a
    log wait is late by its excess over `limits`, in units of `scales`. `resolution`, the shortest
    positive wait, is added to every wait before its logarithm is taken. A step whose waits vary
    widely has a large scale, so a log wait is also late by its excess over the `longest` of all.
    """

    steps: Array
    medians: Array
    limits: Array
    scales: Array
    resolution: float
    longest: float

    @classmethod
    def fit(cls, corpus: Corpus) -> Lateness:
        """Learn the median wait between consecutive symbols, and the limit beyond which it is late.

        The limit is the 99.5th percentile. A pair with under `_ENOUGH` waits gets none of its own.
        `corpus` holds normal cases. Waits whose times are unknown are ignored.
        """
        known = np.isfinite(corpus.waits)
        waits = corpus.waits[known]
        resolution = float(waits[waits > 0].min()) if waits.any() else 1.0
        keys = np.concatenate(_step_keys(corpus.text[:-1][known], corpus.text[1:][known]))
        waits = np.tile(waits, 3)
        order = np.lexsort((waits, keys))
        steps, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        kept = sizes >= _ENOUGH
        steps, sizes, ends, waits = steps[kept], sizes[kept], (firsts + sizes)[kept], waits[order]
        logs = np.log(waits + resolution)
        # An exponential tail's scale is the mean excess of its highest values over the next one.
        top = np.maximum(np.sqrt(sizes), 2 * sizes / _LATE).astype(int)
        totals = np.append(0, logs.cumsum())
        excess = (totals[ends] - totals[ends - top]) / top - logs[ends - top - 1]
        scales = np.maximum(excess, _LEAST_SCALE) + 2 / sizes
        limits = logs[ends - 1 - sizes // _LATE]
        return cls(
            steps,
            waits[ends - 1 - sizes // 2],
            limits,
            scales,
            resolution,
            float(logs.max()) if len(logs) else 0.0,
        )

    def of(self, previous: Array, symbols: Array, waits: Array) -> Array:
        """Return a lateness score for each of `symbols`, seen `waits` seconds after `previous`.

        The score is the log wait's excess over the normal limit, divided by the scale of the normal
        waits' tail; or, if that is higher, its excess over `longest`, divided by `_RECORD_SCALE`.
        It is 0 for a wait that is within the limit, or is NaN.
        """
        if not len(self.steps):
            return np.zeros(len(waits))
        rows = self._rows(previous, symbols)
        logs = np.log(waits + self.resolution)
        excess = (logs - self.limits[rows]) / self.scales[rows]
        return np.asarray(np.fmax(np.fmax(excess, (logs - self.longest) / _RECORD_SCALE), 0))

    def usual(self, previous: int, symbol: int) -> float:
        """Return the median seconds that normal cases wait for `symbol` after `previous`.

        For a rare pair, it is the median of all waits for `symbol`, or else of all waits.
        """
        return float(self.medians[self._rows(np.array([previous]), np.array([symbol]))[0]])

    def _rows(self, previous: Array, symbols: Array) -> Array:
        """Return the index in `steps` of the wait statistics to use for each pair of symbols.

        They are the pair's own if it has any, or else the second symbol's, or else all events'.
        """
        rows = np.zeros(len(symbols), np.int64)
        for keys in _step_keys(previous, symbols):
            found = np.minimum(np.searchsorted(self.steps, keys), len(self.steps) - 1)
            rows = np.where(self.steps[found] == keys, found, rows)
        return rows


def _step_keys(previous: Array, symbols: Array) -> list[Array]:
    """Return three arrays of lookup keys for the pairs (`previous[i]`, `symbols[i]`).

    From general to specific, they stand for any event (0), the second symbol, and the whole pair.
    """
    second = symbols.astype(np.int64)
    return [0 * second, second, previous.astype(np.int64) << 32 | second]
