"""A generative expert: the likelihood of a sequence under each class's n-gram model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import MAX_SYMBOLS, Expert, LabelledCorpus
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

_NGRAM_ORDER = 6
_MAX_SUBSTRINGS = 1_000_000  # of one length, in all classes together
_MAX_CLASSES = 100


@dataclass(frozen=True)
class MarkovChains(Expert):
    """A Kneser-Ney model for each class, over one alphabet. Each order gives a score."""

    kind: ClassVar[str] = "chains"

    models: list[KneserNey]

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether there are few enough classes to fit an n-gram model to each."""
        return sample.classes <= _MAX_CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Return a classifier with a Kneser-Ney n-gram model fitted to each class of `sample`.

        A large corpus is subsampled, using `seed`. `earlier` is unused.
        """
        sample = sample.subsample(MAX_SYMBOLS, seed)
        parts = (sample.corpus.select(sample.targets == each) for each in range(sample.classes))
        trees = (
            Substrings.of(part, _NGRAM_ORDER, _MAX_SUBSTRINGS // sample.classes) for part in parts
        )
        return cls([KneserNey(tree, 1 / (sample.corpus.symbols + 2)) for tree in trees])

    def scores(self, corpus: Corpus) -> Array:
        """Return n-gram log-likelihoods, of shape (sequences, classes, n-gram orders).

        Each is divided by √(length + 1), as symbols are not independent evidence.
        """
        starts = corpus.bounds[:-1]
        sums = [np.add.reduceat(model.surprisals(corpus.text), starts) for model in self.models]
        scores: Array = -np.stack(sums, axis=1) / np.sqrt(corpus.lengths + 1)[:, None, None]
        return scores
