"""How wrong an automaton is, what counts as a mistake, and how many states are worth keeping."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.distill.oracle import Oracle, corpus_of
from hankelspan.learners.distill.table import ObservationTable

ROUNDING = 1e-14
SMALL = 1e-3  # a typical error below this, which more states do not lower, is the function's noise
_RECENT = 1200


@dataclass
class Judge:
    """An error above `tolerance` is a mistake; it rises, with `noise`, if the function is noisy.

    Automata are compared on the `recent` samples, and on the `witnesses`: mistakes that called for
    more states. `history` holds the median error after each round.
    """

    oracle: Oracle
    tolerance: float
    noise: float = ROUNDING
    recent: list[str] = field(default_factory=list)
    witnesses: list[str] = field(default_factory=list)
    history: list[float] = field(default_factory=list)

    def errors(self, automaton: Operators, strings: list[str], noise: float | None = None) -> Array:
        guesses = automaton.weights(corpus_of(strings, self.oracle.symbols))
        return self.oracle.errors(strings, guesses, self.noise if noise is None else noise)

    def remember(self, strings: list[str]) -> None:
        self.recent = (self.recent + strings[: _RECENT // 4])[-_RECENT:]

    def record(self, automaton: Operators) -> None:
        """End a round. Small errors that two rounds have hardly lowered are taken for noise."""
        weighty = [string for string in self.recent if self.oracle.known[string]]
        median = float(np.median(self.errors(automaton, weighty, 0))) if weighty else 1.0
        self.history.append(median)
        if len(self.history) > 2 and self.history[-3] / 4 < median < SMALL:
            self.tolerance = max(self.tolerance, min(300 * median, 0.05))
            self.noise = max(self.noise, median)

    def best(self, table: ObservationTable, old: Operators, most: int | None) -> Operators:
        """Of the `old` automaton and a few of the table's, which have at `most` that many states:
        at even steps, and at the widest gaps between singular values. Of equals, the largest."""
        most, singular = min(len(table), most or len(table)), table.singular
        gaps = np.argsort(singular[1:] / singular[:-1])[:2] + 1
        steps = np.ceil(most * np.array([1, 0.85, 0.7, 0.55, 0.4, 0.25])).astype(int)
        ranks = sorted({rank for rank in (*gaps, *steps) if rank <= most}, reverse=True)
        return min([*map(table.automaton, ranks), old], key=lambda each: self._own(each).mean())

    def smallest(self, table: ObservationTable, best: Operators) -> Operators:
        """The fewest states that do as well as the `best` automaton, by bisection."""
        least, low = self._own(best).mean(), 0
        enough = least * (1.5 if least < SMALL else 1)
        while best.states - low > 1:
            errors = self._own(smaller := table.automaton((low + best.states) // 2))
            if errors.mean() <= enough or errors.max() <= self.tolerance:
                best = smaller
            else:
                low = smaller.states
        return best

    def _own(self, automaton: Operators) -> Array:
        return self.errors(automaton, self.recent + self.witnesses)
