"""What the models that a classifier combines have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus

EXPERTS = {
    "substrings": "hankelspan.learners.classifier.linear:SubstringWeights",
    "layout": "hankelspan.learners.classifier.linear:LayoutWeights",
    "chains": "hankelspan.learners.classifier.chains:Chains",
    "forest": "hankelspan.learners.classifier.forest:Forest",
    "automaton": "hankelspan.learners.classifier.automaton:DFAExpert",
    "centroids": "hankelspan.learners.classifier.centroids:Centroids",
    "bayes": "hankelspan.learners.classifier.bayes:NaiveBayes",
}


@dataclass(frozen=True)
class LabelledCorpus:
    """Sequences and their `targets`, which are below `classes`. One to fit has every class."""

    corpus: Corpus
    targets: Array
    classes: int

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def members(self) -> csr_array:
        """Classes by sequences, with a 1 where a sequence is of the class."""
        entries = np.ones(len(self), np.float32), (self.targets, np.arange(len(self)))
        return csr_array(entries, (self.classes, len(self)))

    def select(self, keep: Array) -> LabelledCorpus:
        return LabelledCorpus(self.corpus.select(keep), self.targets[keep], self.classes)

    def first(self, order: Array, count: int) -> LabelledCorpus:
        return self.select(np.isin(np.arange(len(self)), order[:count]))

    def by_class(self, seed: int) -> Array:
        """The sequences' numbers, class by class and otherwise shuffled."""
        return np.lexsort((np.random.default_rng(seed).random(len(self)), self.targets))

    def at_most(self, symbols: float, seed: int) -> LabelledCorpus:
        """A random part of about that size, with two sequences or more of each class."""
        if len(self.corpus.text) <= symbols:
            return self
        order, sizes = self.by_class(seed), np.bincount(self.targets)
        quotas = np.maximum(sizes * symbols / len(self.corpus.text), 2)
        taken = np.arange(len(self)) < (sizes.cumsum() - sizes + quotas)[self.targets[order]]
        return self.first(order[taken], len(self))


class Expert(ABC):
    """A subclass is a frozen dataclass, whose fields are stored, and a line in `EXPERTS`."""

    kind: ClassVar[str]
    reused: ClassVar[bool] = False  # whether its final fit wants those of the folds

    @staticmethod
    def of_kind(kind: str) -> type[Expert]:
        found: type[Expert] = resolve_name(EXPERTS[kind])
        return found

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return True

    @classmethod
    @abstractmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self: ...

    @abstractmethod
    def opinions(self, corpus: Corpus) -> Array:
        """Sequences × classes × its opinions, each on a scale of its own. Higher is likelier."""
