"""The `blend` kind: counts of every length, their low-rank factors and the sequence's own last
symbols are experts, and a small gate weighs them at each place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import ClassVar

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, simd_kernel
from hankelspan.errors import InputError, option
from hankelspan.linalg.threads import mapped
from hankelspan.models.automaton import AutomatonModel, Parts, step
from hankelspan.models.base import LONGEST, CorpusProfile, Predictor, choose
from hankelspan.models.blend.experts import REACH, Experts
from hankelspan.models.blend.gate import Gate
from hankelspan.models.blend.stepping import Stepper, distribution

_PLACES = 2048  # whose evidence stays in the processor's cache
_CELLS = 1 << 21
_UNIQUE = 0.8  # once this share of the places begin strings of their own, longer ones add nothing
_NO_AUTOMATON = AutomatonModel(
    np.zeros(0), np.zeros((0, 0, 0)), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0), 0.0
)


@dataclass(frozen=True)
class Blend(Predictor):
    """Where a hidden state matters too, a `share` of each probability is an `automaton`'s."""

    experts: Experts
    gate: Gate
    automaton: AutomatonModel | None = None
    share: float = 0.0

    kind: ClassVar[str] = "blend"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """The longest that still tells something, and whose strings there is room for."""
        if survey.statistic != "substring":
            if asked:
                raise InputError(
                    f"{option('kind', 'blend')} needs {option('statistic', 'substring')}; use "
                    f"{option('kind', 'automaton')}."
                )
            return []
        if survey.max_length:
            return [min(survey.max_length, survey.longest + 2)]
        lengths, new = range(3, min(LONGEST, survey.longest + 2) + 1), np.diff(survey.within)
        useful = takewhile(lambda t: t <= 3 or new[t - 3] < _UNIQUE * survey.size, lengths)
        return [max((t for t in useful if survey.within[t] <= survey.room), default=2)]

    @property
    def states(self) -> int:
        """Those of the low-rank experts."""
        return max((part.states for part in self.experts.parts), default=1)

    @property
    def outcomes(self) -> int:
        return self.experts.outcomes

    @property
    def reach(self) -> int:
        return max(REACH, self.experts.grams.length)

    def probabilities(self, text: Array) -> Array:
        def at(places: Array) -> Array:
            return self.gate.probabilities(self.experts.look(text, places).evidence)

        found = np.concatenate([[], *mapped(at, _batches(np.arange(len(text) - 1), _PLACES))])
        found *= text[1:] < self.outcomes
        return self._mixed(found, self.automaton.probabilities(text)) if self.automaton else found

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        places = np.flatnonzero(wanted)
        if not self.automaton:
            yield from self._distributions(text, places)
            return
        for rows in filter(len, self.automaton.distributions(text, wanted)):
            own, places = np.split(places, [len(rows)])
            yield self._mixed(np.concatenate(list(self._distributions(text, own))), rows)

    def likeliest(self, text: Array) -> Array:
        if self.automaton:
            return super().likeliest(text)

        def at(places: Array) -> Array:
            look = self.experts.look(text, places)
            return self.experts.likeliest(look, self.gate.shares(look.evidence))

        return np.concatenate(mapped(at, _batches(np.arange(len(text) - 1), self._rows)))

    def begin(self, count: int) -> Array:
        """The last symbols, and then any automaton's state."""
        states = [self.automaton.begin(count)] if self.automaton else []
        return np.column_stack([np.zeros((count, self.reach + 1)), *states])

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """A row's first entry stays 0, so that no row sees into the one before it."""
        last, states = np.split(memory, [self.reach + 1], axis=1)
        last = np.column_stack([last[:, :1], last[:, 2:], symbols])
        text, places = np.append(last, 0), np.arange(self.reach, last.size, self.reach + 1)
        rows = np.concatenate(list(self._distributions(text.astype(np.int32), places)))
        if self.automaton:
            states, other = self.automaton.advance(states.copy(), symbols)
            rows = self._mixed(rows, other)
        return np.column_stack([last, states]), rows

    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        automaton = self.automaton or _NO_AUTOMATON
        state = automaton.state_after(text[:-1]) if self.automaton else automaton.initial
        recent = np.append(np.int32(0), text[1:][-self.reach :])
        other = state, automaton.parts, self.share if self.automaton else 0.0
        return _extend(self._stepper, recent, *other, uniforms, temperature)

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper.of(self.experts, self.gate)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """That of the automaton beside it."""
        if self.automaton is None:
            return super().to_automaton(alphabet)
        return self.automaton.to_automaton(alphabet)

    def leading(self, count: int) -> tuple[Array, Array]:
        if not self.experts.parts:
            return super().leading(count)
        transitions = self.experts.parts[0].leading(count)
        return np.arange(transitions.shape[1]), transitions

    def _distributions(self, text: Array, places: Array) -> Iterator[Array]:
        for own in _batches(places, self._rows):
            look = self.experts.look(text, own)
            yield self.experts.mixed(look, self.gate.shares(look.evidence))

    def _mixed(self, own: Array, other: Array) -> Array:
        return (1 - self.share) * own + self.share * other

    @property
    def _rows(self) -> int:
        """How many whole distributions are made at a time."""
        return max(min(_CELLS // self.outcomes, _PLACES), 16)


def _batches(places: Array, size: int) -> list[Array]:
    return [places[first : first + size] for first in range(0, len(places), size)]


@simd_kernel
def _extend(
    blend: Stepper,
    recent: Array,
    state: Array,
    automaton: Parts,
    share: float,
    uniforms: Array,
    temperature: float,
) -> Array:
    text = np.concatenate((recent, np.zeros(len(uniforms), np.int32)))
    other = np.zeros(blend.alphabet - 1)
    for place in range(len(recent) - 1, len(text) - 1):
        row = distribution(blend, text, place)
        if share:
            step(state, text[place], automaton, other)
            for j in range(len(row)):
                row[j] += share * (other[j] - row[j])
        text[place + 1] = choose(row, temperature, uniforms[place + 1 - len(recent)])
        if not text[place + 1]:
            return text[len(recent) : place + 2]
    return text[len(recent) :]
