"""Linear experts: a weight for each class and each substring, or each fact of the layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.classifier.expert import Expert, LabelledCorpus
from hankelspan.learners.classifier.features import PositionFeatures, rarities, weigh
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

SYMBOLS = 20_000_000  # no expert is fitted on more
_LENGTHS = (7, 3, 1)
_WEIGHTS = 20_000_000
_MOST = 200_000  # substrings of one length
_SMALL = 20_000  # symbols; in fewer, a substring that occurs once is worth a weight
_COSTS = (3.0, 0.1)
_MANY = 10_000  # examples; with more, lower costs do as well and take fewer rounds
_ROUNDS = 30
_ENTRIES = 150_000_000  # a large matrix gets no more rounds than read so many, but at least 5
_TOLERANCE = 0.02


@dataclass(frozen=True)
class Separators:
    """Support vector machines on tf-idf rows: each class against the rest, at each of `_COSTS`."""

    rarity: Array
    weights: Array
    offsets: Array

    @classmethod
    def of(cls, counts: csr_array, sample: LabelledCorpus, seed: int) -> Separators:
        rarity = rarities(counts)
        rows, generator = weigh(counts, rarity), np.random.default_rng(seed)
        owners = np.repeat(np.arange(sample.classes), len(_COSTS))
        costs = np.tile(_COSTS, sample.classes) * min(_MANY / len(sample), 1) ** 0.5
        slack = (0.5 / costs).astype(np.float32)
        weights = np.zeros((rows.shape[1], len(owners)), np.float32)
        offsets, duals = np.zeros_like(slack), np.zeros((len(sample), len(owners)), np.float32)
        for _ in range(min(_ROUNDS, max(_ENTRIES // (rows.nnz + 1), 5))):
            problem = rows.indptr, rows.indices, rows.data, sample.targets, owners, slack
            order = generator.permutation(len(sample))
            if _sweep(*problem, order, duals, weights, offsets) < _TOLERANCE * len(sample):
                break
        return cls(rarity, weights, offsets)

    def margins(self, counts: csr_array) -> Array:
        found: Array = weigh(counts, self.rarity) @ self.weights + self.offsets
        return found.reshape(len(found), len(self.offsets) // len(_COSTS), len(_COSTS))


@dataclass(frozen=True)
class SubstringWeights(Expert):
    """Separators on the substrings up to each of `_LENGTHS`."""

    kind: ClassVar[str] = "substrings"

    substrings: Substrings
    separators: list[Separators]

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        sample = sample.at_most(SYMBOLS, seed)
        most = min(_MOST, _WEIGHTS // (sum(_LENGTHS) * sample.classes * len(_COSTS)))
        least = 1 + (len(sample.corpus.text) > _SMALL)
        tree = Substrings.of(sample.corpus, max(_LENGTHS), most, least)
        views = (tree.occurrences(sample.corpus, length) for length in _LENGTHS)
        return cls(tree, [Separators.of(counts, sample, seed) for counts in views])

    def opinions(self, corpus: Corpus) -> Array:
        views = (self.substrings.occurrences(corpus, length) for length in _LENGTHS)
        return np.dstack(list(map(Separators.margins, self.separators, views)))


@dataclass(frozen=True)
class LayoutWeights(Expert):
    kind: ClassVar[str] = "layout"

    layout: PositionFeatures
    separators: Separators

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        return sample.classes <= 400

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        sample = sample.at_most(SYMBOLS // 10, seed)
        layout = PositionFeatures.of(sample.corpus)
        return cls(layout, Separators.of(layout.occurrences(sample.corpus), sample, seed))

    def opinions(self, corpus: Corpus) -> Array:
        return self.separators.margins(self.layout.occurrences(corpus))


@simd_kernel
def _sweep(
    starts: Array, columns: Array, values: Array, targets: Array, owners: Array, slack: Array,
    order: Array, duals: Array, weights: Array, offsets: Array,
) -> float:  # fmt: skip
    """One round of coordinate descent on the duals of the squared hinge loss, for all machines at
    once. `weights` stays the sum of the rows times their signed duals, and `offsets` is the
    weight of a constant column. Returns the sum of each row's largest violation."""
    steps, violations = np.empty(len(offsets), np.float32), 0.0
    for row in order:
        for k in range(len(steps)):
            steps[k] = offsets[k]
        for at in range(starts[row], starts[row + 1]):
            column, value = np.uint32(columns[at]), values[at]
            for k in range(len(steps)):
                steps[k] += value * weights[column, k]
        worst = 0.0
        for k in range(len(steps)):
            sign, curvature = 1 if owners[k] == targets[row] else -1, 1.1 + slack[k]
            step = max((1 - sign * steps[k] - slack[k] * duals[row, k]) / curvature, -duals[row, k])
            duals[row, k] += step
            offsets[k] += 0.1 * sign * step
            steps[k], worst = sign * step, max(worst, abs(step) * curvature)
        violations += worst
        for at in range(starts[row], starts[row + 1] if worst else 0):
            column, value = np.uint32(columns[at]), values[at]
            for k in range(len(steps)):
                weights[column, k] += value * steps[k]
    return violations
