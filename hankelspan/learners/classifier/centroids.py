"""An expert for many classes: how near a sequence is to each one's mean tf-idf vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.features import weigh
from hankelspan.learners.classifier.linear import SYMBOLS
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

_CLASSES = 30  # with fewer, the linear experts have room for every substring that matters
_LENGTHS = (1, 3, 6)
_MOST = 1_000_000  # substrings of one length


@dataclass(frozen=True)
class Centroids(Expert):
    """Cosines to the centroids, over the substrings up to each of `_LENGTHS`.

    A centroid is sparse, so no rare substring has to be dropped. `rarity` is higher for one that
    fewer classes have.
    """

    kind: ClassVar[str] = "centroids"

    substrings: Substrings
    rarity: Array
    centroids: list[csr_array]

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return sample.classes >= _CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        sample = sample.at_most(SYMBOLS // 4, seed)
        tree = Substrings.of(sample.corpus, max(_LENGTHS), _MOST)
        counts = tree.occurrences(sample.corpus, max(_LENGTHS))
        holders = np.bincount((sample.members @ counts).indices, minlength=counts.shape[1])
        rarity = np.log((sample.classes + 1) / np.maximum(holders, 1)).astype(np.float32)
        sums, centroids = sample.members @ weigh(counts, rarity), []
        for length in _LENGTHS:
            own = sums[:, : tree.levels[length - 1].stop]
            norms = np.sqrt(own.power(2).sum(axis=1))
            centroids.append((diags_array(1 / np.maximum(norms, 1e-20)) @ own).T.tocsr())
        return cls(tree, rarity, centroids)

    def opinions(self, corpus: Corpus) -> Array:
        rows = (weigh(self.substrings.occurrences(corpus, n), self.rarity) for n in _LENGTHS)
        pairs = zip(rows, self.centroids, strict=True)
        return np.dstack([(own @ centroids).toarray() for own, centroids in pairs])
