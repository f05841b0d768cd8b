"""Measure an automaton's errors against the oracle, and choose how many states to keep."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.distill.oracle import Oracle, corpus_of
from hankelspan.learners.distill.table import ObservationTable

ROUNDING = 1e-14
MAX_NOISE = 1e-3  # a median error below this, which more states do not lower, is taken for noise
_NOISE_MARGIN = 300  # for a noisy function, the tolerance is this many times the median error
_MAX_TOLERANCE = 0.05
_RECENT = 1200  # sampled strings that are kept for comparing automata
_RANK_SHARES = 1, 0.85, 0.7, 0.55, 0.4, 0.25  # of the highest rank allowed


@dataclass
class Judge:
    """The standard by which automata are compared, which adapts to a noisy function.

    A string whose error is above `tolerance` is a counterexample. If the function proves noisy,
    `tolerance` and `noise` (see `Oracle.errors`) rise. Automata are compared on the `recent`
    samples and on the `witnesses`, which are counterexamples that called for more states.
    `history` holds the median error after each round.
    """

    oracle: Oracle
    tolerance: float
    noise: float = ROUNDING
    recent: list[str] = field(default_factory=list)
    witnesses: list[str] = field(default_factory=list)
    history: list[float] = field(default_factory=list)

    def errors(self, automaton: Operators, strings: list[str], noise: float | None = None) -> Array:
        """Return the relative error of the automaton's weight for each string, against the oracle.

        Errors are capped at 1, and new strings cost a query each. `noise` is the noise level to
        assume in the oracle's answers; by default, `self.noise`.
        """
        predictions = automaton.weights(corpus_of(strings, self.oracle.symbols))
        return self.oracle.errors(strings, predictions, self.noise if noise is None else noise)

    def remember(self, strings: list[str]) -> None:
        """Add the first 300 `strings` to the validation set `recent`, which keeps the last 1200."""
        self.recent = (self.recent + strings[: _RECENT // 4])[-_RECENT:]

    def end_round(self, automaton: Operators) -> None:
        """Append the automaton's median error on recent strings of nonzero weight to `history`.

        If that error is small and has stopped falling, the function is taken to be noisy, and
        `noise` and `tolerance` are raised to match.
        """
        nonzero = [string for string in self.recent if self.oracle.known[string]]
        median = float(np.median(self.errors(automaton, nonzero, 0))) if nonzero else 1.0
        self.history.append(median)
        if len(self.history) > 2 and self.history[-3] / 4 < median < MAX_NOISE:
            self.tolerance = max(self.tolerance, min(_NOISE_MARGIN * median, _MAX_TOLERANCE))
            self.noise = max(self.noise, median)

    def best(self, table: ObservationTable, old: Operators, max_states: int | None) -> Operators:
        """Return the automaton with the lowest validation error: `old`, or one built from `table`.

        The numbers of states tried are evenly spaced up to `max_states`, or lie at the two widest
        gaps between singular values. Ties go to the largest one built from `table`.
        """
        limit = min(len(table), max_states or len(table))
        singular = table.singular_values
        at_gaps = np.argsort(singular[1:] / singular[:-1])[:2] + 1
        spaced = np.ceil(limit * np.array(_RANK_SHARES)).astype(int)
        ranks = sorted({rank for rank in (*at_gaps, *spaced) if rank <= limit}, reverse=True)
        candidates = [*map(table.automaton, ranks), old]
        return min(candidates, key=lambda automaton: self._validation_errors(automaton).mean())

    def smallest(self, table: ObservationTable, best: Operators) -> Operators:
        """Return the table's smallest automaton that does about as well as `best`, or else `best`.

        The number of states is found by bisection, comparing errors on the recent samples and the
        kept counterexamples.
        """
        best_error = self._validation_errors(best).mean()
        acceptable = 1.5 * best_error if best_error < MAX_NOISE else best_error
        too_few = 0
        while best.states - too_few > 1:
            smaller = table.automaton((too_few + best.states) // 2)
            errors = self._validation_errors(smaller)
            if errors.mean() <= acceptable or errors.max() <= self.tolerance:
                best = smaller
            else:
                too_few = smaller.states
        return best

    def _validation_errors(self, automaton: Operators) -> Array:
        """Return the automaton's errors on the recent samples and the kept counterexamples."""
        return self.errors(automaton, self.recent + self.witnesses)
