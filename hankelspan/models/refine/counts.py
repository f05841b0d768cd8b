"""The emission and transition counts of hidden states, and the PFA that they estimate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from hankelspan.compiled import Array
from hankelspan.models.refine.pfa import PFA

SPARSE_PRIORS = np.full(3, 1.5)  # the priors under which chains search
LOOSE_PRIORS = np.full(3, 6.0)  # the greatest that the last fit may choose
_SCALES = np.geomspace(0.003, 1, 16)  # the fractions of the greatest priors that are tried


@dataclass(frozen=True)
class StateCounts:
    """How often each hidden state emits each outcome, and moves to each state.

    `emits` is (outcome, state), with the end first. `moves` has a row for the start, and then one
    for each symbol and state. If `hidden`, the model is an HMM, whose moves do not depend on the
    symbol, and `moves` has one for each state instead.

    *Priors* are three Dirichlet concentrations: the total pseudo-counts of a state's outcomes, of
    the start, and of any other row of `moves`. The first is spread as `unigram` is, and the others
    evenly.
    """

    emits: Array
    moves: Array
    hidden: bool

    @property
    def states(self) -> int:
        """The number of hidden states."""
        return len(self.moves[0])

    @property
    def visits(self) -> Array:
        """How often each state was visited."""
        visits: Array = self.emits.sum(0)
        return visits

    @property
    def unigram(self) -> Array:
        """The smoothed distribution over a sequence's end (index 0) and the symbols; never 0."""
        totals: Array = self.emits.sum(1, dtype=float) + 0.5
        return totals / float(totals.sum())

    def likeliest_priors(self, max_priors: Array = SPARSE_PRIORS) -> Array:
        """Return the three Dirichlet concentrations that maximise the counts' marginal likelihood.

        They are for the emissions, the initial state and the transitions. Each is chosen from a
        grid of fractions of its entry in `max_priors`.
        """
        uniform = np.full(self.states, 1 / self.states)
        tables = (self.emits.T, self.unigram), (self.moves[:1], uniform), (self.moves[1:], uniform)
        tried = np.outer(max_priors, _SCALES)
        pairs = zip(tables, tried, strict=True)
        return np.array([priors[_log_evidence(*table, priors).argmax()] for table, priors in pairs])

    def posterior_mean(self, priors: Array) -> PFA:
        """Return the probabilistic automaton that is the posterior mean, given these counts.

        `priors` are the Dirichlet concentrations of the emissions, initial state and transitions.
        """
        states = self.states
        emits = self.emits + priors[0] * self.unigram[:, None]
        initial, moves = self.moves[0] + priors[1] / states, self.moves[1:] + priors[2] / states
        emits, moves = emits / emits.sum(0), moves / moves.sum(1, keepdims=True)
        transitions = emits[1:, :, None] * moves.reshape(-1, states, states)
        parts = initial / initial.sum(), transitions, emits[0]
        return PFA(*(part.astype(np.float32, order="C") for part in parts))

    def merge_states(self, labels: Array) -> StateCounts:
        """Return the counts with state i renamed to `labels[i]`, which merges equal labels."""
        membership = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        moves = self.moves @ membership
        remaining = membership.shape[1]
        rows = membership.T @ moves[1:].reshape(-1, self.states, remaining)
        return StateCounts(
            self.emits @ membership, np.vstack([moves[0], rows.reshape(-1, remaining)]), self.hidden
        )


def _log_evidence(rows: Array, base: Array, priors: Array) -> Array:
    """Return the Dirichlet-multinomial log-likelihood of the counts `rows`, for each of `priors`.

    A prior is a concentration, which is spread over the columns by the distribution `base`.
    """
    totals = rows.sum(1, dtype=float)
    row, column = np.nonzero(rows)
    cell_priors, row_priors = np.outer(priors, base[column]), priors[:, None]
    cells = (gammaln(rows[row, column] + cell_priors) - gammaln(cell_priors)).sum(1)
    evidence: Array = cells - (gammaln(totals[totals > 0] + row_priors) - gammaln(row_priors)).sum(
        1
    )
    return evidence
