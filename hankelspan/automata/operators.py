"""An automaton over numbered symbols, in the form that kernels take and stores keep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.algebra import AutomatonArrays
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.forward import string_weights
from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Operators:
    """A weighted automaton in which `matrices[a - 1]` is the matrix of a corpus's symbol a."""

    initial: Array
    matrices: Array
    final: Array

    @classmethod
    def zero(cls, symbols: int) -> Operators:
        """Return the automaton without states, which gives every string the weight 0."""
        return cls(np.zeros(0), np.zeros((symbols, 0, 0)), np.zeros(0))

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.initial)

    @property
    def arrays(self) -> AutomatonArrays:
        """(initial, matrices, final) as writable, C-ordered float64, as compiled kernels need."""
        parts = self.initial, self.matrices, self.final
        initial, matrices, final = (np.require(part, np.float64, ["C", "W"]) for part in parts)
        return initial, matrices, final

    def weights(self, corpus: Corpus) -> Array:
        """Return each sequence's weight, which is not finite if it overflows."""
        return string_weights(corpus.text, corpus.bounds, *self.arrays)

    def total(self) -> float:
        """Return the sum of the weights of all strings. It means nothing if that sum diverges."""
        step = np.eye(self.states) - self.matrices.sum(0)
        return float(self.initial @ np.linalg.lstsq(step, self.final, rcond=None)[0])

    def projected(self, left: Array, right: Array) -> Operators:
        """Return the automaton in other coordinates: each matrix A becomes `left` A `right`.

        The initial vector is multiplied by `right`, and the final one by `left`.
        """
        return Operators(self.initial @ right, left @ self.matrices @ right, left @ self.final)

    def with_names(self, names: Sequence[str]) -> Automaton:
        """Return the public `Automaton` in which `names[a - 1]` is the name of symbol a."""
        return Automaton(self.initial, dict(zip(names, self.matrices, strict=True)), self.final)
