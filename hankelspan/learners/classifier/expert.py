"""The base class of the experts that the classifier stacks, and the data that they fit."""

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

MAX_SYMBOLS = 20_000_000  # a larger corpus is subsampled for the experts that are costly to fit

EXPERTS = {
    "substrings": "hankelspan.learners.classifier.linear:SubstringWeights",
    "layout": "hankelspan.learners.classifier.linear:LayoutWeights",
    "chains": "hankelspan.learners.classifier.chains:MarkovChains",
    "forest": "hankelspan.learners.classifier.forest:ExtraTrees",
    "automaton": "hankelspan.learners.classifier.automaton:DFAExpert",
    "centroids": "hankelspan.learners.classifier.centroids:Centroids",
    "bayes": "hankelspan.learners.classifier.bayes:NaiveBayes",
}


@dataclass(frozen=True)
class LabelledCorpus:
    """Sequences with their classes, which `targets` numbers from 0 to `classes` − 1.

    A corpus that an expert is fitted on must have an example of every class.
    """

    corpus: Corpus
    targets: Array
    classes: int

    def __len__(self) -> int:
        """Return the number of sequences."""
        return len(self.targets)

    @property
    def membership(self) -> csr_array:
        """The indicator matrix of classes × sequences."""
        entries = np.ones(len(self), np.float32), (self.targets, np.arange(len(self)))
        return csr_array(entries, (self.classes, len(self)))

    def select(self, keep: Array) -> LabelledCorpus:
        """Return the examples where the mask `keep` is true."""
        return LabelledCorpus(self.corpus.select(keep), self.targets[keep], self.classes)

    def first(self, order: Array, count: int) -> LabelledCorpus:
        """Return the examples with the indices `order[:count]`, in their original order."""
        return self.select(np.isin(np.arange(len(self)), order[:count]))

    def _order_by_class(self, seed: int) -> Array:
        """Return the examples' indices, sorted by class and shuffled within each class."""
        return np.lexsort((np.random.default_rng(seed).random(len(self)), self.targets))

    def subsample(self, symbols: float, seed: int) -> LabelledCorpus:
        """Return a stratified sample of about so many `symbols`, or the whole if it is no larger.

        Each class keeps at least two sequences, if it has them.
        """
        if len(self.corpus.text) <= symbols:
            return self
        order = self._order_by_class(seed)
        sizes = np.bincount(self.targets)
        quotas = np.maximum(sizes * symbols / len(self.corpus.text), 2)
        taken = np.arange(len(self)) < (sizes.cumsum() - sizes + quotas)[self.targets[order]]
        return self.first(order[taken], len(self))


class Expert(ABC):
    """A base classifier, whose scores the stack combines with those of the others.

    A subclass is a frozen dataclass, whose fields are stored, and has a line in `EXPERTS`.
    """

    kind: ClassVar[str]  # its key in EXPERTS
    reuses_folds: ClassVar[bool] = False  # whether the final fit is given the fits of the folds

    @staticmethod
    def of_kind(kind: str) -> type[Expert]:
        """Import and return the base classifier class that `EXPERTS` lists under `kind`."""
        expert: type[Expert] = resolve_name(EXPERTS[kind])
        return expert

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether this base classifier is worth trying on `sample`; by default, true."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Train this base classifier on `sample`.

        In the final fit, `earlier` holds its cross-validation fits, if the class sets
        `reuses_folds`.
        """

    @abstractmethod
    def scores(self, corpus: Corpus) -> Array:
        """Score each sequence for each class, as an array of sequences × classes × scores.

        Higher means more likely. An expert may give several scores, each on a scale of its own.
        """
