"""A weighted automaton as a list of arcs, the form in which finite-state toolkits keep it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.automata.automaton import Automaton, arrays_of, trimmed
from hankelspan.compiled import Array


@dataclass(frozen=True)
class Acceptor:
    """Arc k leads from `sources[k]` to `targets[k]` on `alphabet[symbols[k]]`, with `weights[k]`.

    `initial` and `final` have a weight for each state. Parallel arcs add up.
    """

    alphabet: list[str]
    initial: Array
    sources: Array
    symbols: Array
    targets: Array
    weights: Array
    final: Array

    @classmethod
    def of(cls, automaton: Automaton) -> Acceptor:
        """List the arcs of an automaton that lie on a path from a start to an end.

        States on no such path are dropped, and the others renumbered.
        """
        initial, matrices, final = arrays_of(trimmed(automaton))
        symbols, sources, targets = np.nonzero(matrices)
        weights = matrices[symbols, sources, targets]
        return cls(automaton.alphabet, initial, sources, symbols, targets, weights, final)

    @property
    def is_signed(self) -> bool:
        """Whether any weight is negative."""
        return any((part < 0).any() for part in (self.initial, self.weights, self.final))

    def to_automaton(self) -> Automaton:
        """Return the same automaton with a dense matrix for each symbol."""
        matrices = np.zeros((len(self.alphabet), len(self.initial), len(self.initial)))
        np.add.at(matrices, (self.symbols, self.sources, self.targets), self.weights)
        return Automaton(self.initial, dict(zip(self.alphabet, matrices, strict=True)), self.final)
