"""An expert that asks how likely each class is to produce a sequence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.linear import SYMBOLS
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

_DEPTH = 6
_MOST = 1_000_000  # substrings of one length, in all classes together


@dataclass(frozen=True)
class Chains(Expert):
    """A smoothed Markov chain for each class, over one alphabet. Each order is an opinion."""

    kind: ClassVar[str] = "chains"

    models: list[KneserNey]

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return sample.classes <= 100

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        sample = sample.at_most(SYMBOLS, seed)
        parts = (sample.corpus.select(sample.targets == each) for each in range(sample.classes))
        trees = (Substrings.of(part, _DEPTH, _MOST // sample.classes) for part in parts)
        return cls([KneserNey(tree, 1 / (sample.corpus.symbols + 2)) for tree in trees])

    def opinions(self, corpus: Corpus) -> Array:
        """Log-likelihoods, over the root of the length: symbols are not independent evidence."""
        starts = corpus.bounds[:-1]
        sums = [np.add.reduceat(model.surprises(corpus.text), starts) for model in self.models]
        found: Array = -np.stack(sums, axis=1) / np.sqrt(corpus.lengths + 1)[:, None, None]
        return found
