"""An expert for classes that no weighted sum separates: randomised decision trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.features import PositionFeatures, rarities, weigh
from hankelspan.linalg.svd import truncated_svd
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

_ROWS = 20_000
_SYMBOLS = 2_000_000
_DEPTH = 3
_MOST = 150  # substrings of one length
_RANK = 32


@dataclass(frozen=True)
class Profile:
    """What the trees ask about: a sequence's length, its share of each common substring, where its
    symbols first and last stand, and its place along the `axes` of a low-rank factorisation."""

    substrings: Substrings
    layout: PositionFeatures
    rarity: Array
    axes: Array

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> Profile:
        tree = Substrings.of(corpus, _DEPTH, _MOST)
        counts = tree.occurrences(corpus, _DEPTH)
        rarity = rarities(counts)
        axes = truncated_svd(weigh(counts, rarity), _RANK, seed, np.float32)[2][:, :_RANK]
        return cls(tree, PositionFeatures.of(corpus), rarity, axes.astype(np.float32, order="C"))

    def table(self, corpus: Corpus) -> Array:
        counts, lengths = self.substrings.occurrences(corpus, _DEPTH), corpus.lengths[:, None] + 1
        shares = np.sqrt(counts.toarray() / lengths)
        places = np.log1p(np.hstack([lengths, *self.layout.extents(corpus)]))
        return np.hstack([shares, places, weigh(counts, self.rarity) @ self.axes], dtype=np.float32)


@dataclass(frozen=True)
class Forest(Expert):
    """The nodes of all trees, end to end. A row of `branches` is a node's column of the profile,
    its lower child and its upper one; a leaf has a negative column, and its classes in `shares`."""

    kind: ClassVar[str] = "forest"

    profile: Profile
    roots: Array
    branches: Array
    thresholds: Array
    shares: csr_array

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return sample.classes <= 100

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier

        sample = sample.at_most(min(_SYMBOLS, len(sample.corpus.text) * _ROWS / len(sample)), seed)
        profile = Profile.of(sample.corpus, seed)
        count = int(np.clip(min(100_000 // len(sample), 5 * len(sample)), 30, 150))
        grown = ExtraTreesClassifier(count, min_samples_leaf=1 + len(sample) // 4000)
        grown.set_params(random_state=seed).fit(profile.table(sample.corpus), sample.targets)
        trees = [each.tree_ for each in grown.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        branches = [
            np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
            for tree, root in zip(trees, roots, strict=True)
        ]
        leaves = [tree.value[:, 0] * (tree.feature < 0)[:, None] for tree in trees]
        shares = csr_array(np.vstack(leaves, dtype=np.float32))
        thresholds = np.concatenate([tree.threshold for tree in trees])
        return cls(profile, roots, np.vstack(branches).astype(np.int32), thresholds, shares)

    def opinions(self, corpus: Corpus) -> Array:
        leaves = _leaves(self.roots, self.branches, self.thresholds, self.profile.table(corpus))
        starts = np.arange(len(corpus) + 1) * len(self.roots)
        entries = np.full(leaves.size, 1 / len(self.roots), np.float32), leaves.ravel(), starts
        votes = (csr_array(entries, (len(corpus), len(self.branches))) @ self.shares).toarray()
        return np.dstack([votes, np.log(votes + 0.1 / votes.shape[1])])


@kernel
def _leaves(roots: Array, branches: Array, thresholds: Array, table: Array) -> Array:
    found = np.empty((len(table), len(roots)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(table)):
            node = roots[tree]
            while branches[node, 0] >= 0:
                node = branches[node, 1 + (table[row, branches[node, 0]] > thresholds[node])]
            found[row, tree] = node
    return found
