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

from hankelspan.allocation import zeros
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.filtering import StateFilter, advance_state
from hankelspan.compiled import Array, simd_kernel
from hankelspan.errors import InputError, option
from hankelspan.linalg.threads import map_in_threads
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import (
    MAX_PROFILED_LENGTH,
    CorpusProfile,
    Predictor,
    Walk,
    draw_next,
    last_symbols,
    push_symbol,
)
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
    """A mixture of next-symbol predictors (`experts`), weighted by a small network (`gate`).

    Where a hidden state matters too, a `share` of each probability comes from an `automaton`.
    """

    experts: Experts
    gate: Gate
    automaton: AutomatonModel | None = None
    share: float = 0.0

    kind: ClassVar[str] = "blend"

    @classmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return, as a list of one, the maximum length of the substrings to count for a blend.

        It is the user's `max_length`, or else the greatest, up to `MAX_PROFILED_LENGTH`, at which
        substrings still repeat and fit in memory. Either is capped at the longest sequence with its
        start and end marks. For a statistic other than `substring` the list is empty, or
        `InputError` is raised if the user `asked` for a blend.
        """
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
        """The number of latent states in the blend's low-rank n-gram models, or 1 if none."""
        return max((part.states for part in self.experts.parts), default=1)

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""
        return self.experts.outcomes

    @property
    def reach(self) -> int:
        """How many past symbols the blend's cache and n-gram count models use to predict."""
        return max(REACH, self.experts.grams.length)

    def probabilities(self, text: Array) -> Array:
        """Return the probability of each of `text[1:]` after its prefix; 0 for an unseen symbol."""

        def for_batch(positions: Array) -> Array:
            """Return the expert mixture's probability of the symbol after each of `positions`."""
            return self.gate.probabilities(self.experts.observe(text, positions).evidence)

        batches = _batches(np.arange(len(text) - 1), _BATCH_POSITIONS)
        probabilities = np.concatenate([[], *map_in_threads(for_batch, batches)])
        probabilities *= text[1:] < self.outcomes
        if self.automaton:
            return self._mix_in_automaton(probabilities, self.automaton.probabilities(text))
        return probabilities

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield next-outcome distributions in blocks, a row for each position that is `wanted`."""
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
        """Return the index of the likeliest symbol (or end) after each entry of `text[:-1]`.

        Unless an automaton is mixed in, most of each distribution is never computed.
        """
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
        """Return the model's state before any symbol, as a row for each of `count` sequences.

        A row holds a 0, the last `reach` symbols (all 0 so far), and the mixed-in automaton's
        state, if any.
        """
        states = [self.automaton.begin(count)] if self.automaton else []
        return np.column_stack([np.zeros((count, self.reach + 1)), *states])

    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol to each sequence; return their new memory and next-symbol distributions.

        `memory` has a row for each sequence. The rows are joined and scored as one text, so each
        keeps a leading 0 as a separator.
        """
        history, states = np.split(memory, [self.reach + 1], axis=1)
        history = np.column_stack([history[:, :1], history[:, 2:], symbols])
        text = np.append(history, 0)
        positions = np.arange(self.reach, history.size, self.reach + 1)
        rows = np.concatenate(list(self._distributions(text.astype(np.int32), positions)))
        if self.automaton:
            states, automaton_rows = self.automaton.advance(states.copy(), symbols)
            rows = self._mix_in_automaton(rows, automaton_rows)
        return np.column_stack([history, states]), rows

    def memory_after(self, text: Array) -> Array:
        """Return the model's state after reading `text`, as an array of one row.

        The row holds a 0, the last `reach` symbols, and the mixed-in automaton's state, if any.
        """
        states = self.automaton.memory_after(text)[0] if self.automaton else np.zeros(0)
        return np.concatenate([[0.0], last_symbols(text, self.reach), states])[None]

    def walk(self, memory: Array, walk: Walk) -> None:
        """Feed `walk.symbols[0]` to one sequence, then sample its next symbols into `walk.symbols`.

        One is drawn for each of `walk.uniforms`, until the sequence ends. Its state, `memory[0]`,
        is updated in place.
        """
        mixed_in = (self.automaton.filter, self.share) if self.automaton else (_NO_AUTOMATON, 0.0)
        _walk(self._arrays, *mixed_in, memory[0], walk)

    def state_vectors(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield blocks of state vectors, a row for each position that is `wanted`.

        A row is the posterior over the states of the low-rank expert with the longest context, or a
        single 1 if there is no such expert.
        """
        for batch in _batches(np.flatnonzero(wanted), _BATCH_POSITIONS):
            parts = self.experts.parts
            rows = parts[-1].posteriors(text, batch) if parts else np.ones((len(batch), 1))
            yield rows / rows.sum(axis=1, keepdims=True)

    @cached_property
    def _arrays(self) -> BlendArrays:
        """The component models and the gate that weights them, as arrays for `_walk`."""
        return BlendArrays.of(self.experts, self.gate)

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """Return the blend's automaton component alone, or raise `InputError` if it has none."""
        if self.automaton is None:
            return super().to_automaton(alphabet)
        return self.automaton.to_automaton(alphabet)

    def leading(self, count: int) -> tuple[Array, Array]:
        """Return the indices of up to `count` states to plot, and their transition weights.

        The weights are indexed by [symbol, from, to]. The states are the heaviest of the blend's
        low-rank bigram model, if it has one.
        """
        if not self.experts.parts:
            return super().leading(count)
        transitions = self.experts.parts[0].leading(count)
        return np.arange(transitions.shape[1]), transitions

    def _distributions(self, text: Array, positions: Array) -> Iterator[Array]:
        """Yield next-symbol distributions in blocks, a row for each of `positions` in `text`.

        They mix the component models (experts), and leave out the blend's optional automaton.
        """
        for batch in _batches(positions, self._batch_rows):
            observation = self.experts.observe(text, batch)
            yield self.experts.mix(observation, self.gate.shares(observation.evidence))

    def _mix_in_automaton(self, of_experts: Array, of_automaton: Array) -> Array:
        """Return the weighted mean of the probabilities from the blend's two parts.

        `of_automaton`, from its automaton, has the weight `self.share`. `of_experts`, from the
        mixture of its other component models, has the rest.
        """
        return (1 - self.share) * of_experts + self.share * of_automaton

    @property
    def _batch_rows(self) -> int:
        """How many next-symbol distributions to compute in one batch, to bound memory."""
        return max(min(_CELLS // self.outcomes, _BATCH_POSITIONS), 16)


def _batches(positions: Array, size: int) -> list[Array]:
    """Split `positions` into consecutive batches of at most `size`."""
    return [positions[first : first + size] for first in range(0, len(positions), size)]


@simd_kernel
def _walk(
    blend: BlendArrays, automaton: StateFilter, share: float, memory: Array, walk: Walk
) -> None:
    """Advance `memory` through `walk.symbols` in place, sampling each next one if asked.

    This is the compiled loop of `Predictor.walk`, and `memory` is a row of `Blend.begin`. A `share`
    of each distribution comes from `automaton`, which is ignored if that is 0.
    """
    size = len(memory) - len(automaton.initial)
    history, state = memory[1:size], memory[size:]
    text = zeros(size + 1, np.int32)
    for position in range(len(walk.symbols)):
        push_symbol(history, walk.symbols[position])
        for j in range(len(history)):
            text[j + 1] = history[j]
        row = next_distribution(blend, text, size - 1)
        if share:
            advance_state(state, walk.symbols[position], automaton, walk.row)
        for j in range(len(row)):
            walk.row[j] = row[j] + share * (walk.row[j] - row[j]) if share else row[j]
        if not draw_next(walk, position):
            break
