"""How often hidden states emit and move, and the automaton that Dirichlet priors make of that."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from hankelspan.compiled import Array
from hankelspan.models.refine.pfa import PFA

SPARSE = np.full(3, 1.5)  # the priors under which chains search
LOOSE = np.full(3, 6.0)  # the most that a last fit takes
_SCALES = np.geomspace(0.003, 1, 16)


@dataclass(frozen=True)
class StateCounts:
    """`emits` is (outcome, state), with the end first. `moves` has a row for the start, and then
    one for each symbol and state; if `hidden`, as in a hidden Markov model, one for each state.

    *Priors* are the total pseudo-counts of a state's outcomes, of the start, and of another row of
    `moves`. The first is spread as `unigram` is, and the others evenly.
    """

    emits: Array
    moves: Array
    hidden: bool

    @property
    def states(self) -> int:
        return len(self.moves[0])

    @property
    def visits(self) -> Array:
        found: Array = self.emits.sum(0)
        return found

    @property
    def unigram(self) -> Array:
        totals: Array = self.emits.sum(1, dtype=float) + 0.5
        return totals / float(totals.sum())

    def likeliest_priors(self, most: Array = SPARSE) -> Array:
        """Those, up to `most`, that give the counts the most evidence."""
        even = np.full(self.states, 1 / self.states)
        tables = (self.emits.T, self.unigram), (self.moves[:1], even), (self.moves[1:], even)
        tried = np.outer(most, _SCALES)
        pairs = zip(tables, tried, strict=True)
        return np.array([own[_evidence(*table, own).argmax()] for table, own in pairs])

    def mean(self, priors: Array) -> PFA:
        """The posterior mean."""
        emits, states = self.emits + priors[0] * self.unigram[:, None], self.states
        initial, moves = self.moves[0] + priors[1] / states, self.moves[1:] + priors[2] / states
        emits, moves = emits / emits.sum(0), moves / moves.sum(1, keepdims=True)
        transitions = emits[1:, :, None] * moves.reshape(-1, states, states)
        parts = initial / initial.sum(), transitions, emits[0]
        return PFA(*(part.astype(np.float32, order="C") for part in parts))

    def relabelled(self, labels: Array) -> StateCounts:
        """States of one label are merged."""
        onto = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        moves, left = self.moves @ onto, onto.shape[1]
        rows = onto.T @ moves[1:].reshape(-1, self.states, left)
        return StateCounts(
            self.emits @ onto, np.vstack([moves[0], rows.reshape(-1, left)]), self.hidden
        )


def _evidence(rows: Array, spread: Array, priors: Array) -> Array:
    """The log-probability of draws with these counts, under each of `priors`."""
    totals, (row, column) = rows.sum(1, dtype=float), np.nonzero(rows)
    each, whole = np.outer(priors, spread[column]), priors[:, None]
    cells = (gammaln(rows[row, column] + each) - gammaln(each)).sum(1)
    found: Array = cells - (gammaln(totals[totals > 0] + whole) - gammaln(whole)).sum(1)
    return found
