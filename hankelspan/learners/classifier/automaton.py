"""An expert for classes that follow a rule: a deterministic automaton that tells them apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from hankelspan.allocation import empty
from hankelspan.automata.automaton import Automaton, trimmed
from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.annealing import anneal_dfas
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.merging import merge_states
from hankelspan.sequences.corpus import Corpus

_MAX_ALPHABET = 64
_MAX_CLASSES = 100
_MAX_CELLS = 8_000_000  # of the prefix tree that is merged


@dataclass(frozen=True)
class DFAExpert(Expert):
    """A DFA that predicts the class from the state in which a sequence ends.

    The start is state 0, and a symbol leads from state q to `moves[q, symbol]`. Column 0 is unused,
    and the last column is for unseen symbols. `counts[q, c]` is the number of training sequences of
    class c that end in q.
    """

    kind: ClassVar[str] = "automaton"
    reuses_folds: ClassVar[bool] = True

    moves: Array
    counts: Array

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether there are symbols, and few enough symbols and classes for a DFA."""
        return 0 < sample.corpus.symbols <= _MAX_ALPHABET and sample.classes <= _MAX_CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Find candidate DFAs, and return the one with the minimum description length.

        The candidates come from the `earlier` cross-validation fits, from state merging on the
        shortest examples and, unless one of those `is_exact`, from simulated annealing.
        """
        shortest = np.argsort(sample.corpus.lengths, kind="stable")
        cells = np.cumsum(sample.corpus.lengths[shortest] + 1) * (sample.corpus.symbols + 2)
        tables = [expert.moves for expert in earlier]
        merged = merge_states(sample.first(shortest, int(np.searchsorted(cells, _MAX_CELLS))))
        if merged is not None:
            tables.append(merged)
        candidates = [cls.from_transitions(table, sample) for table in tables]
        if not any(candidate.is_exact for candidate in candidates):
            annealed = anneal_dfas(sample, seed)
            candidates += [cls.from_transitions(table, sample) for table in annealed]
        return min(candidates, key=lambda candidate: candidate.description_length)

    @classmethod
    def from_transitions(cls, transitions: Array, sample: LabelledCorpus) -> Self:
        """Return the DFA with these transitions, counting the classes that end in each state."""
        cells = _final_states(transitions, sample.corpus.text) * sample.classes + sample.targets
        counts = np.bincount(cells, minlength=len(transitions) * sample.classes)
        return cls(transitions, counts.reshape(len(transitions), -1))

    @property
    def is_exact(self) -> bool:
        """Whether the DFA gets every example right, and compresses the labels by more than half.

        That compares `description_length` with the cost of encoding the labels without a DFA.
        """
        labels_alone = _code_length(self.counts.sum(axis=0, keepdims=True))
        is_pure = (self.counts > 0).sum(axis=1).max() == 1
        return bool(is_pure and self.description_length < labels_alone / 2)

    @property
    def description_length(self) -> float:
        """The nats needed to encode the transitions, and then the labels given the final states.

        A transition costs a bit that says whether it is a self-loop, plus its target if it is not.
        The numbering of the states is free.
        """
        states = len(self.moves)
        symbols = self.moves.shape[1] - 2
        changes = (self.moves != np.arange(states)[:, None]).sum()
        table_length = states * symbols * np.log(2) + changes * np.log(max(states - 1, 1))
        return float(table_length - gammaln(states) + _code_length(self.counts))

    def scores(self, corpus: Corpus) -> Array:
        """Return the smoothed log-probability of each class in each sequence's final state."""
        scores: Array = self._log_probabilities[_final_states(self.moves, corpus.text), :, None]
        return scores

    def acceptor(self, alphabet: Sequence[str], accepted: int) -> Automaton:
        """Return the DFA as a weighted automaton that accepts the class with index `accepted`.

        A string weighs 1 if that class is the likeliest in its final state, and otherwise 0.
        """
        identity = np.eye(len(self.moves))
        transitions = {s: identity[self.moves[:, code]] for code, s in enumerate(alphabet, 1)}
        final = self._log_probabilities.argmax(axis=1) == accepted
        return trimmed(Automaton(identity[0], transitions, final))

    @property
    def _log_probabilities(self) -> Array:
        """The smoothed log-probability of each class in each state."""
        smoothed = self.counts + (self.counts.sum(axis=0) + 1) / self.counts.sum()
        logs: Array = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        return logs


def _code_length(counts: Array) -> float:
    """Return the nats needed to encode the labels that `counts`, of states × classes, tallies.

    Each state has its own Dirichlet prior, whose weights sum to 1.
    """
    prior = 1 / counts.shape[1]
    return float(
        gammaln(counts.sum(axis=1) + 1).sum() - (gammaln(counts + prior) - gammaln(prior)).sum()
    )


@kernel
def _final_states(transitions: Array, text: Array) -> Array:
    """Return the state in which each sequence of a corpus's `text` ends."""
    final_states = empty((text == 0).sum() - 1, np.int64)
    row = state = 0
    for symbol in text[1:]:
        if symbol:
            state = transitions[state, symbol]
        else:
            final_states[row] = state
            row += 1
            state = 0
    return final_states
