"""Linear experts: support vector machines on substrings, and on positional features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.classifier.expert import MAX_SYMBOLS, Expert, LabelledCorpus
from hankelspan.learners.classifier.features import (
    PositionFeatures,
    inverse_document_frequencies,
    to_tfidf,
)
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.substrings import Substrings

_LENGTHS = (7, 3, 1)
_MAX_WEIGHTS = 20_000_000
_MAX_SUBSTRINGS = 200_000  # of one length
_MAX_LAYOUT_CLASSES = 400
_SMALL_CORPUS = 20_000  # symbols; in fewer, a substring that occurs once is worth a weight
_COSTS = (3.0, 0.1)  # the SVM's parameter C
_MANY_EXAMPLES = 10_000  # with more, lower costs do as well and take fewer epochs
_MAX_EPOCHS = 30
_MAX_ENTRIES_READ = 150_000_000  # bounds the epochs on a large matrix, but leaves at least 5
_TOLERANCE = 0.02  # the mean violation at which a fit stops


@dataclass(frozen=True)
class LinearSVMs:
    """One-vs-rest linear SVMs on tf-idf rows: one for each class and each of `_COSTS`.

    `weights` is features × machines, with the machines of a class side by side. `offsets` holds
    their intercepts, and `rarity` the features' idf.

    scikit-learn's `LinearSVC` reaches the same solution, but reads the matrix once for each machine
    in each epoch. Here all machines share one pass, which is faster: 1.7 to 3.4 times on 5,000
    texts in 8 classes, depending on `LinearSVC`'s tolerance.
    """

    rarity: Array
    weights: Array
    offsets: Array

    @classmethod
    def fit(cls, counts: csr_array, sample: LabelledCorpus, seed: int) -> LinearSVMs:
        """Fit the one-vs-rest SVMs to the classes of `sample`, by dual coordinate descent.

        `counts` is sequences × features, and is overwritten with its tf-idf weights.
        """
        generator = np.random.default_rng(seed)
        idf = inverse_document_frequencies(counts)
        rows = to_tfidf(counts, idf)
        machine_classes = np.repeat(np.arange(sample.classes), len(_COSTS))
        costs = np.tile(_COSTS, sample.classes) * min(_MANY_EXAMPLES / len(sample), 1) ** 0.5
        ridges = (0.5 / costs).astype(np.float32)
        weights = np.zeros((rows.shape[1], len(costs)), np.float32)
        offsets = np.zeros(len(costs), np.float32)
        duals = np.zeros((len(sample), len(costs)), np.float32)
        problem = rows.indptr, rows.indices, rows.data, sample.targets, machine_classes, ridges
        for _ in range(min(_MAX_EPOCHS, max(_MAX_ENTRIES_READ // (rows.nnz + 1), 5))):
            order = generator.permutation(len(sample))
            violation = _dual_descent_epoch(*problem, order, duals, weights, offsets)
            if violation < _TOLERANCE * len(sample):
                break
        return cls(idf, weights, offsets)

    def margins(self, counts: csr_array) -> Array:
        """Return the SVMs' decision values, as sequences × classes × values of the cost C.

        `counts` is sequences × features, and is overwritten with its tf-idf weights.
        """
        margins: Array = to_tfidf(counts, self.rarity) @ self.weights + self.offsets
        return margins.reshape(len(margins), len(self.offsets) // len(_COSTS), len(_COSTS))


@dataclass(frozen=True)
class SubstringWeights(Expert):
    """Linear SVMs on the substrings up to each of `_LENGTHS`."""

    kind: ClassVar[str] = "substrings"

    substrings: Substrings
    separators: list[LinearSVMs]

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Return a classifier of linear SVMs, fitted to the counts of the commonest substrings.

        There is a set of SVMs for each maximum substring length in `_LENGTHS`. A large corpus is
        subsampled. `earlier` is unused.
        """
        sample = sample.subsample(MAX_SYMBOLS, seed)
        affordable = _MAX_WEIGHTS // (sum(_LENGTHS) * sample.classes * len(_COSTS))
        max_substrings = min(_MAX_SUBSTRINGS, affordable)
        min_count = 2 if len(sample.corpus.text) > _SMALL_CORPUS else 1
        tree = Substrings.of(sample.corpus, max(_LENGTHS), max_substrings, min_count)
        matrices = (tree.occurrences(sample.corpus, length) for length in _LENGTHS)
        return cls(tree, [LinearSVMs.fit(counts, sample, seed) for counts in matrices])

    def scores(self, corpus: Corpus) -> Array:
        """Return the SVMs' decision values, as sequences × classes × settings.

        A setting is a maximum substring length together with a value of the SVM's cost C.
        """
        matrices = (self.substrings.occurrences(corpus, length) for length in _LENGTHS)
        return np.dstack(list(map(LinearSVMs.margins, self.separators, matrices)))


@dataclass(frozen=True)
class LayoutWeights(Expert):
    """Linear SVMs on the positions of symbols, their precedence and gapped pairs."""

    kind: ClassVar[str] = "layout"

    layout: PositionFeatures
    separators: LinearSVMs

    @classmethod
    def suits(cls, sample: LabelledCorpus) -> bool:
        """Return whether there are at most `_MAX_LAYOUT_CLASSES` classes."""
        return sample.classes <= _MAX_LAYOUT_CLASSES

    @classmethod
    def fit(cls, sample: LabelledCorpus, seed: int, earlier: Sequence[Any]) -> Self:
        """Return a classifier of linear SVMs, fitted to features of where symbols stand.

        The features are a symbol's position, which symbol precedes which, and which two stand a few
        positions apart. A large corpus is subsampled. `earlier` is unused.
        """
        sample = sample.subsample(MAX_SYMBOLS // 10, seed)
        layout = PositionFeatures.fit(sample.corpus)
        return cls(layout, LinearSVMs.fit(layout.occurrences(sample.corpus), sample, seed))

    def scores(self, corpus: Corpus) -> Array:
        """Return the SVMs' decision values, as sequences × classes × values of the cost C."""
        return self.separators.margins(self.layout.occurrences(corpus))


@simd_kernel
def _dual_descent_epoch(
    starts: Array,
    columns: Array,
    values: Array,
    targets: Array,
    machine_classes: Array,
    ridges: Array,
    order: Array,
    duals: Array,
    weights: Array,
    offsets: Array,
) -> float:
    """Run one epoch of dual coordinate descent on the squared hinge loss, for all SVMs at once.

    The first three arguments are a CSR matrix with rows of unit norm, visited in `order`. SVM k
    tells the class `machine_classes[k]` from the other `targets`, and `ridges[k]` is its 1 / 2C.

    Updates `duals`, `weights` and `offsets` in place. `weights` stays the sum of the rows times
    their signed duals, and `offsets` is the contribution of a constant feature whose square is 0.1.
    Returns the sum of each row's largest violation of the optimality conditions.
    """
    steps = empty(len(offsets), np.float32)  # first a row's margins, then its signed steps
    violations = 0.0
    for row in order:
        for k in range(len(steps)):
            steps[k] = offsets[k]
        for entry in range(starts[row], starts[row + 1]):
            column, value = np.uint32(columns[entry]), values[entry]
            for k in range(len(steps)):
                steps[k] += value * weights[column, k]
        worst = 0.0
        for k in range(len(steps)):
            sign = 1 if machine_classes[k] == targets[row] else -1
            curvature = 1.1 + ridges[k]
            unconstrained = (1 - sign * steps[k] - ridges[k] * duals[row, k]) / curvature
            step = max(unconstrained, -duals[row, k])
            duals[row, k] += step
            offsets[k] += 0.1 * sign * step
            steps[k] = sign * step
            worst = max(worst, abs(step) * curvature)
        violations += worst
        if worst:
            for entry in range(starts[row], starts[row + 1]):
                column, value = np.uint32(columns[entry]), values[entry]
                for k in range(len(steps)):
                    weights[column, k] += value * steps[k]
    return violations
