"""Find the median wait on each edge of a drawn chain, by running timed cases through it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hankelspan.allocation import full
from hankelspan.compiled import Array, kernel
from hankelspan.sequences.corpus import numbering
from hankelspan.sequences.shards import codes_in
from hankelspan.sequences.timed import TimedCases

_FLOOR = 1e-12  # added to the weight of each state, so that a case survives a move that is missing
_LEAST_CASES = 0.5  # expected passes of an edge, below which it has no median


class EdgeWaits:
    """The waits of some cases' events, with the probability that each event took each edge."""

    def __init__(
        self, cases: TimedCases, symbols: Sequence[str], start: Array, moves: Array, end: Array
    ) -> None:
        """Run the forward-backward algorithm on timed `cases`, to find the edges their events take.

        The automaton over `symbols` has the initial weights `start`, the transition weights
        `moves[symbol, source, target]` and the final weights `end`.
        """
        self._moves, self._codes = moves, numbering(symbols)
        self._text = codes_in(self._codes, [*cases.alphabet, ""])[cases.corpus.text]
        self._waits = cases.corpus.waits
        steps = np.concatenate([moves, np.zeros((1, *moves.shape[1:]))])
        self._before = _sweep(self._text, start.astype(float), steps)
        backward = steps.transpose(0, 2, 1).copy()
        self._after = _sweep(self._text[::-1].copy(), end.astype(float), backward)[::-1]

    def median(self, source: int, symbol: str, target: int) -> float | None:
        """Return the median seconds before `symbol` on the edge between two states, or None.

        Each event is weighted by the probability that it took the edge. None means that too few
        timed events take the edge. A case's first event has no wait.
        """
        code = self._codes[symbol]
        events = np.flatnonzero((self._text[1:] == code) & np.isfinite(self._waits))
        events = events[np.argsort(self._waits[events], kind="stable")]
        before, after, move = self._before[events], self._after[events + 2], self._moves[code - 1]
        totals = np.maximum(((before @ move) * after).sum(axis=1), 1e-300)
        shares = np.cumsum(before[:, source] * move[source, target] * after[:, target] / totals)
        if not len(events) or shares[-1] < _LEAST_CASES:
            return None
        return float(self._waits[events[np.searchsorted(shares, shares[-1] / 2)]])


@kernel
def _sweep(text: Array, initial: Array, steps: Array) -> Array:
    """Run the forward recursion over `text`; return the normalised state vector after each entry.

    `text` holds sequences of symbol numbers, separated by zeros. A zero resets the vector to
    `initial`, and symbol s multiplies it by the matrix `steps[s - 1]`.
    """
    vectors = full((len(text), len(initial)), _FLOOR)
    for i in range(len(text)):
        for source in range(len(initial)):
            if text[i] == 0:
                vectors[i, source] += initial[source]
                continue
            for target in range(len(initial)):
                vectors[i, target] += vectors[i - 1, source] * steps[text[i] - 1, source, target]
        total = vectors[i].sum()
        for state in range(len(initial)):
            vectors[i, state] /= total
    return vectors
