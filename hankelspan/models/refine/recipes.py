"""Which chains `--refine` runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from hankelspan.models.refine.chain import ChainRecipe
from hankelspan.sequences.heldout import TOO_SMALL

_MOST_STATES, _QUICK_STATES = 128, 48
_CELLS = 1 << 22  # of a chain's transitions
_DOUBT = 15  # held-out nats that may be luck
_LARGE = 400_000  # symbols, from which a sweep is dear
_SEEDS = 16  # that one run takes


@dataclass(frozen=True)
class Scouted:
    """A chain's form, the states of its knee, and its best log-likelihood on held-out data."""

    hidden: bool
    states: int
    held: float


@dataclass(frozen=True)
class Budget:
    """A corpus of `size` over `symbols`, and what the user asked for."""

    symbols: int
    size: int
    states: int | None
    hmm: bool
    seed: int
    quick: bool

    def scouts(self, spectral_states: int) -> list[ChainRecipe]:
        """One of each form. A probabilistic automaton needs more states than its rank."""
        states = 2 * spectral_states + 16
        return [self._recipe(0, states, self.hmm), self._recipe(1, states + 16, True)]

    def followers(self, scouted: Sequence[Scouted]) -> list[ChainRecipe]:
        """More chains like the scout that did best, or like each in turn if that is in doubt.
        They have states to spare above those that it needed."""
        best = max(scout.held for scout in scouted)
        good = [scout for scout in scouted if scout.held > best - _DOUBT]
        short = self.states or not 10_000 < self.size < _LARGE
        plain = self.size < 50_000 or good[0].states > 40
        count = 0 if self.quick else 2 if short else 4 if plain else 6
        return [
            self._recipe(number, max(1.4 * scout.states + 10, 32), scout.hidden)
            for number, scout in zip(range(2, 2 + count), cycle(good))
        ]

    def settling(self, members: int) -> float:
        """The effort of the last fit, for each member of the result."""
        return min((12 if self.size < _LARGE else 3) / members, 3) * self._effort

    @property
    def _effort(self) -> float:
        return 0.3 if self.quick else 1.0

    def _recipe(self, number: int, wanted: float, hidden: bool) -> ChainRecipe:
        """A corpus with nothing to hold out gets states enough to spell its own sequences, and
        keeps them. Others get a multiple of 8, which suits vector instructions."""
        tiny = self.size < TOO_SMALL
        supported = self.size if tiny else math.sqrt(self.size) / 2.5
        wanted = 1.5 * self.states + 4 if self.states else _MOST_STATES if tiny else wanted
        most = _QUICK_STATES if self.quick else _MOST_STATES
        fitting = math.isqrt(_CELLS // max(self.symbols, 1))
        states = min(8 * math.ceil(min(wanted, supported) / 8), fitting, most)
        states = max(states, self.states or 2)
        exactly = self.states or (states if tiny else None)
        return ChainRecipe(states, hidden, _SEEDS * self.seed + number, exactly, self._effort)
