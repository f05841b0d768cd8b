"""The `blend` kind: a mixture of experts, weighted at each position by a small network.

The experts are the counts of every length, their low-rank factors, and the sequence's own last
symbols.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import ClassVar

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.filtering import StateFilter, advance_state
from hankelspan.compiled import Array, simd_kernel
from hankelspan.errors import InputError, option
from hankelspan.linalg.threads import map_in_threads
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import MAX_PROFILED_LENGTH, CorpusProfile, Predictor, choose
from hankelspan.models.blend.experts import REACH, Experts
from hankelspan.models.blend.gate import Gate
from hankelspan.models.blend.stepping import BlendArrays, next_distribution

_BATCH_POSITIONS = 2048  # whose evidence stays in the processor's cache
_CELLS = 1 << 21  # in a block of distributions
_UNIQUE_FRACTION = 0.8  # once so many positions begin a unique string, longer strings add nothing
_NO_AUTOMATON = StateFilter(
    np.zeros(0), np.zeros((0, 0, 0)), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0), 0.0
)


@dataclass(frozen=True)
class Blend(Predictor):
    """Experts under a gate.

    Where a hidden state matters too, a `share` of each probability comes from an `automaton`.
    """

    experts: Experts
    gate: Gate
    automaton: AutomatonModel | None = None
    share: float = 0.0

    kind: ClassVar[str] = "blend"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return the greatest length at which strings still repeat, and still fit in memory."""
        if survey.statistic != "substring":
            if asked:
                raise InputError(
                    f"{option('kind', 'blend')} needs {option('statistic', 'substring')}; use "
                    f"{option('kind', 'automaton')}."
                )
            return []
        if survey.max_length:
            return [min(survey.max_length, survey.longest + 2)]
        lengths = range(3, min(MAX_PROFILED_LENGTH, survey.longest + 2) + 1)
        distinct = np.diff(survey.within)
        useful = takewhile(
            lambda t: t <= 3 or distinct[t - 3] < _UNIQUE_FRACTION * survey.size, lengths
        )
        return [max((t for t in useful if survey.within[t] <= survey.room), default=2)]

    @property
    def states(self) -> int:
        """The rank of the low-rank experts."""
        return max((part.states for part in self.experts.parts), default=1)

    @property
    def outcomes(self) -> int:
        return self.experts.outcomes

    @property
    def reach(self) -> int:
        return max(REACH, self.experts.grams.length)

    def probabilities(self, text: Array) -> Array:
        def for_batch(positions: Array) -> Array:
            """Return the gated experts' probability at each of `positions`."""
            return self.gate.probabilities(self.experts.observe(text, positions).evidence)

        batches = _batches(np.arange(len(text) - 1), _BATCH_POSITIONS)
        probabilities = np.concatenate([[], *map_in_threads(for_batch, batches)])
        probabilities *= text[1:] < self.outcomes
        if self.automaton:
            return self._mix_in_automaton(probabilities, self.automaton.probabilities(text))
        return probabilities

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        positions = np.flatnonzero(wanted)
        if not self.automaton:
            yield from self._distributions(text, positions)
            return
        for rows in filter(len, self.automaton.distributions(text, wanted)):
            batch, positions = np.split(positions, [len(rows)])
            yield self._mix_in_automaton(
                np.concatenate(list(self._distributions(text, batch))), rows
            )

    def likeliest(self, text: Array) -> Array:
        if self.automaton:
            return super().likeliest(text)

        def for_batch(positions: Array) -> Array:
            """Return the likeliest outcome at each of `positions`."""
            observation = self.experts.observe(text, positions)
            return self.experts.likeliest(observation, self.gate.shares(observation.evidence))

        return np.concatenate(
            map_in_threads(for_batch, _batches(np.arange(len(text) - 1), self._batch_rows))
        )

    def begin(self, count: int) -> Array:
        """Return rows that hold a 0, the last `reach` symbols, and then any automaton's state."""
        states = [self.automaton.begin(count)] if self.automaton else []
        return np.column_stack([np.zeros((count, self.reach + 1)), *states])

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed the symbols. A row's first entry stays 0, so it sees nothing of the row above."""
        history, states = np.split(memory, [self.reach + 1], axis=1)
        history = np.column_stack([history[:, :1], history[:, 2:], symbols])
        text = np.append(history, 0)
        positions = np.arange(self.reach, history.size, self.reach + 1)
        rows = np.concatenate(list(self._distributions(text.astype(np.int32), positions)))
        if self.automaton:
            states, automaton_rows = self.automaton.advance(states.copy(), symbols)
            rows = self._mix_in_automaton(rows, automaton_rows)
        return np.column_stack([history, states]), rows

    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        recent = np.append(np.int32(0), text[1:][-self.reach :])
        if self.automaton:
            mixed_in = self.automaton.state_after(text[:-1]), self.automaton.filter, self.share
        else:
            mixed_in = _NO_AUTOMATON.initial, _NO_AUTOMATON, 0.0
        return _sample_symbols(self._arrays, recent, *mixed_in, uniforms, temperature)

    @cached_property
    def _arrays(self) -> BlendArrays:
        """The experts and the gate, in the form that `_sample_symbols` takes."""
        return BlendArrays.of(self.experts, self.gate)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """Return the weights of the automaton beside the experts; an error if there is none."""
        if self.automaton is None:
            return super().to_automaton(alphabet)
        return self.automaton.to_automaton(alphabet)

    def leading(self, count: int) -> tuple[Array, Array]:
        if not self.experts.parts:
            return super().leading(count)
        transitions = self.experts.parts[0].leading(count)
        return np.arange(transitions.shape[1]), transitions

    def _distributions(self, text: Array, positions: Array) -> Iterator[Array]:
        """Yield blocks of the experts' mixed distributions at `positions`, with no automaton."""
        for batch in _batches(positions, self._batch_rows):
            observation = self.experts.observe(text, batch)
            yield self.experts.mix(observation, self.gate.shares(observation.evidence))

    def _mix_in_automaton(self, of_experts: Array, of_automaton: Array) -> Array:
        """Return the mean of the two, weighted by the automaton's `share`."""
        return (1 - self.share) * of_experts + self.share * of_automaton

    @property
    def _batch_rows(self) -> int:
        """How many whole distributions are made at a time."""
        return max(min(_CELLS // self.outcomes, _BATCH_POSITIONS), 16)


def _batches(positions: Array, size: int) -> list[Array]:
    """Split `positions` into consecutive batches of at most `size`."""
    return [positions[first : first + size] for first in range(0, len(positions), size)]


@simd_kernel
def _sample_symbols(
    blend: BlendArrays,
    recent: Array,
    state: Array,
    automaton: StateFilter,
    share: float,
    uniforms: Array,
    temperature: float,
) -> Array:
    """Draw symbols after the `recent` ones, as `Predictor.extend` does.

    `state` is the automaton's before the last of them. A `share` of 0 leaves the automaton out.
    """
    text = np.concatenate((recent, np.zeros(len(uniforms), np.int32)))
    automaton_row = np.zeros(blend.alphabet - 1)
    for position in range(len(recent) - 1, len(text) - 1):
        row = next_distribution(blend, text, position)
        if share:
            advance_state(state, text[position], automaton, automaton_row)
            for j in range(len(row)):
                row[j] += share * (automaton_row[j] - row[j])
        text[position + 1] = choose(row, temperature, uniforms[position + 1 - len(recent)])
        if not text[position + 1]:
            return text[len(recent) : position + 2]
    return text[len(recent) :]
