"""An expert for classes that no linear model separates: extremely randomised trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.features import (
    PositionFeatures,
    inverse_document_frequencies,
    to_tfidf,
)
from hankelspan.linalg.svd import truncated_svd
from hankelspan.models.trees import find_leaves, flatten_trees
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

_MAX_EXAMPLES = 20_000
_MAX_SYMBOLS = 2_000_000
_MAX_CLASSES = 100
_MAX_LENGTH = 3  # of a substring
_MAX_SUBSTRINGS = 150  # of one length
_RANK = 32


@dataclass(frozen=True)
class ForestFeatures:
    """The dense features that the trees split on.

    They are a sequence's share of each common substring, its length, where its symbols first and
    last stand, and the projection of its tf-idf vector on the leading singular vectors, `axes`.
    `rarity` holds the substrings' idf.
    """

    substrings: Substrings
    layout: PositionFeatures
    rarity: Array
    axes: Array

    @classmethod
    def fit(cls, corpus: Corpus, seed: int) -> ForestFeatures:
        """Return a feature extractor for the tree classifier, fitted on `corpus`.

        It holds the common substrings and symbols, and the SVD axes of the substrings' tf-idf
        matrix.
        """
        tree = Substrings.of(corpus, _MAX_LENGTH, _MAX_SUBSTRINGS)
        counts = tree.occurrences(corpus, _MAX_LENGTH)
        idf = inverse_document_frequencies(counts)
        axes = truncated_svd(to_tfidf(counts, idf), _RANK, seed, np.float32)[2][:, :_RANK]
        return cls(tree, PositionFeatures.fit(corpus), idf, axes.astype(np.float32, order="C"))

    def transform(self, corpus: Corpus) -> Array:
        """Return the matrix of sequences × features, for the tree classifier.

        The features are the square roots of substring frequencies, the logarithms of the length and
        of symbol positions, and tf-idf projections.
        """
        counts = self.substrings.occurrences(corpus, _MAX_LENGTH)
        lengths = corpus.lengths[:, None] + 1
        shares = np.sqrt(counts.toarray() / lengths)
        positions = np.log1p(np.hstack([lengths, *self.layout.extents(corpus)]))
        projections = to_tfidf(counts, self.rarity) @ self.axes
        return np.hstack([shares, positions, projections], dtype=np.float32)


@dataclass(frozen=True)
class ExtraTrees(Expert):
    """A forest grown by scikit-learn, and kept as plain arrays that a model file can store.

    The nodes of all trees are numbered end to end. A row of `branches` holds a node's feature, its
    left child and its right child. A leaf has a negative feature, and its class distribution in
    `shares`.
    """

    kind: ClassVar[str] = "forest"

    profile: ForestFeatures
    roots: Array
    branches: Array
    thresholds: Array
    shares: csr_array

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether there are at most `_MAX_CLASSES` classes."""
        return sample.classes <= _MAX_CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Grow 30 to 150 extremely randomised trees with scikit-learn, and flatten them to arrays.

        A large corpus is subsampled.
        """
        from sklearn.ensemble import ExtraTreesClassifier

        symbols = min(_MAX_SYMBOLS, len(sample.corpus.text) * _MAX_EXAMPLES / len(sample))
        sample = sample.subsample(symbols, seed)
        features = ForestFeatures.fit(sample.corpus, seed)
        tree_count = int(np.clip(min(100_000 // len(sample), 5 * len(sample)), 30, 150))
        forest = ExtraTreesClassifier(
            tree_count, min_samples_leaf=1 + len(sample) // 4000, random_state=seed
        )
        forest.fit(features.transform(sample.corpus), sample.targets)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        leaves = [tree.value[:, 0] * (tree.feature < 0)[:, None] for tree in trees]
        shares = csr_array(np.vstack(leaves, dtype=np.float32))
        return cls(features, *flatten_trees(trees), shares)

    def scores(self, corpus: Corpus) -> Array:
        """Return the trees' mean vote and its smoothed log, shaped (sequences, classes, 2)."""
        features = self.profile.transform(corpus)
        leaves = find_leaves(self.roots, self.branches, self.thresholds, features)
        starts = np.arange(len(corpus) + 1) * len(self.roots)
        entries = np.full(leaves.size, 1 / len(self.roots), np.float32), leaves.ravel(), starts
        votes = (csr_array(entries, (len(corpus), len(self.branches))) @ self.shares).toarray()
        return np.dstack([votes, np.log(votes + 0.1 / votes.shape[1])])
