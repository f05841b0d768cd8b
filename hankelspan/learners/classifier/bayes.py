"""The classifier's baseline: multinomial naive Bayes on the symbols."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.sequences.corpus import Corpus, count_vectors


@dataclass(frozen=True)
class NaiveBayes(Expert):
    """With add-one smoothing. A class gives a symbol that it never had the log-probability
    `floors[class]`, and any other `gains[symbol, class]` more, so that matrix is sparse."""

    kind: ClassVar[str] = "bayes"

    gains: csr_array
    floors: Array
    priors: Array

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        counts = (sample.members @ count_vectors(sample.corpus)[:, 1:-1]).T.tocsr()
        floors = -np.log(counts.sum(axis=0) + np.count_nonzero(np.diff(counts.indptr)) + 1e-9)
        return cls(counts.log1p(), floors, np.log(np.bincount(sample.targets) / len(sample)))

    def opinions(self, corpus: Corpus) -> Array:
        """Log-posteriors, over the root of the length: symbols are not independent evidence."""
        counts = count_vectors(corpus)[:, 1:-1]
        known = counts @ (np.diff(self.gains.indptr) > 0)
        logs = (counts @ self.gains).toarray() + np.outer(known, self.floors) + self.priors
        logs -= logs.max(axis=1, keepdims=True)
        found: Array = (logs / np.sqrt(corpus.lengths + 1)[:, None])[:, :, None]
        return found
