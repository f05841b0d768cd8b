"""Which chains `--refine` runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from hankelspan.models.refine.chain import ChainRecipe
from hankelspan.sequences.heldout import TOO_SMALL

_MAX_STATES = 128
_QUICK_STATES = 48
_MAX_CELLS = 1 << 22  # of a chain's transitions
_NOISE = 15  # held-out nats that may be luck
_LARGE = 400_000  # symbols, from which a sweep is expensive
_SEEDS = 16  # that one run takes


@dataclass(frozen=True)
class Scouted:
    """The result of a first-round chain.

    `hidden` says whether it fitted an HMM, and `states` is the size of its automaton with the best
    size-penalised likelihood. `held` is the held-out log-likelihood of that or of its largest,
    whichever is higher.
    """

    hidden: bool
    states: int
    held: float


@dataclass(frozen=True)
class ChainPlanner:
    """Plans the chains for a corpus of `size` positions over an alphabet of `symbols`.

    `states`, `hmm` and `seed` are the user's options. A `quick` run has only two short chains.
    """

    symbols: int
    size: int
    states: int | None
    hmm: bool
    seed: int
    quick: bool

    def scouts(self, spectral_states: int) -> list[ChainRecipe]:
        """Return the settings of the first two Gibbs chains, which probe model type and size.

        The first fits a probabilistic automaton (PFA), or an HMM if `hmm` is set; the second, an
        HMM. Both aim to start well above `spectral_states`, as a PFA needs more states than its
        rank. The corpus's size, memory and the user's `states` can override that; see `_recipe`.
        """
        states = 2 * spectral_states + 16
        return [self._recipe(0, states, self.hmm), self._recipe(1, states + 16, True)]

    def followers(self, scouted: Sequence[Scouted]) -> list[ChainRecipe]:
        """Return the settings of the second round of Gibbs chains, given the first's results.

        They fit the type of model, HMM or PFA, that did best on held-out data, or each if they tie,
        and start with more states than it needed, if limits allow. There are up to six, and none in
        a `quick` run.
        """
        best = max(scout.held for scout in scouted)
        good = [scout for scout in scouted if scout.held > best - _NOISE]
        if self.quick:
            count = 0
        elif self.states or not 10_000 < self.size < _LARGE:
            count = 2
        elif self.size < 50_000 or good[0].states > 40:
            count = 4
        else:
            count = 6
        return [
            self._recipe(number, max(1.4 * scout.states + 10, 32), scout.hidden)
            for number, scout in zip(range(2, 2 + count), cycle(good))
        ]

    def settling_effort(self, members: int) -> float:
        """Return the multiplier of the number of Gibbs sweeps in each automaton's final fit.

        `members` is the number of automata in the mixture, which share the budget.
        """
        return min((12 if self.size < _LARGE else 3) / members, 3) * self._effort

    @property
    def _effort(self) -> float:
        """The multiplier of every number of Gibbs sweeps: 0.3 in a `quick` run, and otherwise 1."""
        return 0.3 if self.quick else 1.0

    def _recipe(self, number: int, wanted: float, hidden: bool) -> ChainRecipe:
        """Return the settings of Gibbs chain `number`, with about `wanted` states if limits allow.

        With `hidden` it fits an HMM. If the user gave `states`, `wanted` is ignored: it starts with
        at least that many and merges down to it. Otherwise a corpus too small for held-out data
        gets about a state for each position, up to the limit, to memorise its sequences, and none
        are merged. Sizes are rounded up to multiples of 8, for vector instructions, before the
        limits apply.
        """
        tiny = self.size < TOO_SMALL
        supported = self.size if tiny else math.sqrt(self.size) / 2.5
        if self.states:
            wanted = 1.5 * self.states + 4
        elif tiny:
            wanted = _MAX_STATES
        max_states = _QUICK_STATES if self.quick else _MAX_STATES
        fitting = math.isqrt(_MAX_CELLS // max(self.symbols, 1))
        states = min(8 * math.ceil(min(wanted, supported) / 8), fitting, max_states)
        states = max(states, self.states or 2)
        exactly = self.states or (states if tiny else None)
        return ChainRecipe(states, hidden, _SEEDS * self.seed + number, exactly, self._effort)
