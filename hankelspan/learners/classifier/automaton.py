"""An expert for classes that follow a rule: a deterministic automaton that tells them apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.annealing import annealed
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.merging import merged
from hankelspan.sequences.corpus import Corpus

_ALPHABET = 64
_CELLS = 8_000_000  # of the prefix tree that is merged


@dataclass(frozen=True)
class DFAExpert(Expert):
    """A symbol leads from state q to `moves[q, symbol]`, and the start is state 0. `counts` says
    how many sequences of each class ended in each state."""

    kind: ClassVar[str] = "automaton"
    reused: ClassVar[bool] = True

    moves: Array
    counts: Array

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return 0 < sample.corpus.symbols <= _ALPHABET and sample.classes <= 100

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Of those that merging, annealing and the folds found, the one that says it shortest."""
        shortest = np.argsort(sample.corpus.lengths, kind="stable")
        cells = np.cumsum(sample.corpus.lengths[shortest] + 1) * (sample.corpus.symbols + 2)
        found = [each.moves for each in earlier]
        found += merged(sample.first(shortest, int(np.searchsorted(cells, _CELLS))))
        if not any(cls._labelled(moves, sample).is_exact for moves in found):
            found += annealed(sample, seed)
        return min((cls._labelled(moves, sample) for moves in found), key=lambda each: each.length)

    @classmethod
    def _labelled(cls, moves: Array, sample: LabelledCorpus) -> Self:
        cells = _ends(moves, sample.corpus.text) * sample.classes + sample.targets
        counts = np.bincount(cells, minlength=len(moves) * sample.classes)
        return cls(moves, counts.reshape(len(moves), -1))

    @property
    def is_exact(self) -> bool:
        """Whether it tells every class right, and is far shorter than a list of them."""
        listed = _code_length(self.counts.sum(axis=0, keepdims=True))
        return bool((self.counts > 0).sum(axis=1).max() == 1 and self.length < listed / 2)

    @property
    def length(self) -> float:
        """The nats that it takes to write the moves that change the state, and then the classes."""
        states, symbols = len(self.moves), self.moves.shape[1] - 2
        changes = (self.moves != np.arange(states)[:, None]).sum()
        moves = states * symbols * np.log(2) + changes * np.log(max(states - 1, 1))
        return float(moves - gammaln(states) + _code_length(self.counts))

    def opinions(self, corpus: Corpus) -> Array:
        smoothed = self.counts + (self.counts.sum(axis=0) + 1) / self.counts.sum()
        logs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        found: Array = logs[_ends(self.moves, corpus.text), :, None]
        return found


def _code_length(counts: Array) -> float:
    """Of the classes in each row, under a Dirichlet prior whose weights sum to 1."""
    prior = 1 / counts.shape[1]
    return float(
        gammaln(counts.sum(axis=1) + 1).sum() - (gammaln(counts + prior) - gammaln(prior)).sum()
    )


@kernel
def _ends(moves: Array, text: Array) -> Array:
    found, row, state = np.empty((text == 0).sum() - 1, np.int64), 0, 0
    for symbol in text[1:]:
        if symbol:
            state = moves[state, symbol]
        else:
            found[row], row, state = state, row + 1, 0
    return found
