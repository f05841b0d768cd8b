"""An automaton over numbered symbols, in the form that kernels take and stores keep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, simd_kernel
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Operators:
    """`matrices[a - 1]` is the matrix of a corpus's symbol a."""

    initial: Array
    matrices: Array
    final: Array

    @classmethod
    def zero(cls, symbols: int) -> Operators:
        return cls(np.zeros(0), np.zeros((symbols, 0, 0)), np.zeros(0))

    @property
    def states(self) -> int:
        return len(self.initial)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """In the one layout that kernels are compiled for."""
        parts = self.initial, self.matrices, self.final
        initial, matrices, final = (np.require(part, np.float64, ["C", "W"]) for part in parts)
        return initial, matrices, final

    def weights(self, corpus: Corpus) -> Array:
        """Each sequence's weight, which is not finite if it overflows."""
        return _weights(corpus.text, corpus.bounds, *self.arrays)

    def total(self) -> float:
        """The sum of all weights, where it converges."""
        step = np.eye(self.states) - self.matrices.sum(0)
        return float(self.initial @ np.linalg.lstsq(step, self.final, rcond=None)[0])

    def projected(self, left: Array, right: Array) -> Operators:
        """In other coordinates: each matrix A becomes `left` A `right`."""
        return Operators(self.initial @ right, left @ self.matrices @ right, left @ self.final)

    def named(self, names: Sequence[str]) -> Automaton:
        return Automaton(self.initial, dict(zip(names, self.matrices, strict=True)), self.final)


@simd_kernel
def _weights(text: Array, bounds: Array, initial: Array, matrices: Array, final: Array) -> Array:
    """`state` is the row vector of the part of the sequence that has been read."""
    n = len(initial)
    weights, state, after = np.zeros(len(bounds) - 1), np.empty(n), np.empty(n)
    for number in range(len(weights)):
        for i in range(n):
            state[i] = initial[i]
        for place in range(bounds[number] + 1, bounds[number + 1]):
            symbol = text[place] - 1
            for i in range(n):
                for j in range(n):
                    after[j] = state[i] * matrices[symbol, i, j] + (after[j] if i else 0.0)
            for i in range(n):
                state[i] = after[i]
        for i in range(n):
            weights[number] += state[i] * final[i]
    return weights
