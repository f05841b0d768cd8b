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
    """Multinomial naive Bayes with add-one smoothing.

    `floors[c]` is the log-probability of a symbol that class c never had. `gains[symbol, c]` is
    what any other symbol has on top of that, so the matrix is sparse. `priors` are logarithms.
    """

    kind: ClassVar[str] = "bayes"

    gains: csr_array
    floors: Array
    priors: Array

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Estimate the class priors, and each class's add-one smoothed symbol probabilities."""
        counts = (sample.membership @ count_vectors(sample.corpus)[:, 1:-1]).T.tocsr()
        floors = -np.log(counts.sum(axis=0) + np.count_nonzero(np.diff(counts.indptr)) + 1e-9)
        return cls(counts.log1p(), floors, np.log(np.bincount(sample.targets) / len(sample)))

    def scores(self, corpus: Corpus) -> Array:
        """Return each class's scaled log-posterior, shaped (sequences, classes, 1).

        A sequence's highest value is subtracted, and the result is divided by √(length + 1), since
        symbols are not independent evidence. Symbols unseen in training are ignored.
        """
        counts = count_vectors(corpus)[:, 1:-1]
        known = counts @ (np.diff(self.gains.indptr) > 0)
        logs = (counts @ self.gains).toarray() + np.outer(known, self.floors) + self.priors
        logs -= logs.max(axis=1, keepdims=True)
        scores: Array = (logs / np.sqrt(corpus.lengths + 1)[:, None])[:, :, None]
        return scores
