"""An expert for many classes: the cosine of a sequence's tf-idf vector to each class's mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import MAX_SYMBOLS, Expert, LabelledCorpus
from hankelspan.learners.classifier.features import to_tfidf
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

_MIN_CLASSES = 30  # with fewer, the linear experts have room for every substring that matters
_LENGTHS = (1, 3, 6)
_MAX_SUBSTRINGS = 1_000_000  # of one length


@dataclass(frozen=True)
class Centroids(Expert):
    """A nearest-centroid classifier on the substrings up to each of `_LENGTHS`.

    `centroids` has a matrix of substrings × classes for each length. They are sparse, so no rare
    substring has to be dropped. `rarity` is the idf, with the classes as the documents.
    """

    kind: ClassVar[str] = "centroids"

    substrings: Substrings
    rarity: Array
    centroids: list[csr_array]

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether there are at least `_MIN_CLASSES` classes."""
        return sample.classes >= _MIN_CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Return a classifier that holds each class's unit-norm mean tf-idf vector of substrings.

        There is one for each maximum substring length in `_LENGTHS`. A large corpus is subsampled.
        `earlier` is unused.
        """
        sample = sample.subsample(MAX_SYMBOLS // 4, seed)
        tree = Substrings.of(sample.corpus, max(_LENGTHS), _MAX_SUBSTRINGS)
        counts = tree.occurrences(sample.corpus, max(_LENGTHS))
        class_frequencies = np.bincount(
            (sample.membership @ counts).indices, minlength=counts.shape[1]
        )
        idf = np.log((sample.classes + 1) / np.maximum(class_frequencies, 1)).astype(np.float32)
        class_sums = sample.membership @ to_tfidf(counts, idf)
        centroids = []
        for length in _LENGTHS:
            sums = class_sums[:, : tree.levels[length - 1].stop]
            norms = np.sqrt(sums.power(2).sum(axis=1))
            centroids.append((diags_array(1 / np.maximum(norms, 1e-20)) @ sums).T.tocsr())
        return cls(tree, idf, centroids)

    def scores(self, corpus: Corpus) -> Array:
        """Return the cosine similarity of each sequence's tf-idf vector to each class's centroid.

        The shape is sequences × classes × the maximum substring lengths in `_LENGTHS`.
        """
        rows = (to_tfidf(self.substrings.occurrences(corpus, n), self.rarity) for n in _LENGTHS)
        pairs = zip(rows, self.centroids, strict=True)
        return np.dstack([(tfidf @ centroids).toarray() for tfidf, centroids in pairs])
