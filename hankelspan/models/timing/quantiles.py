"""A quantile regression forest for a case's remaining time, and for its next wait."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.trees import find_leaves, flatten_trees

LEVELS = 0.1, 0.5, 0.9  # of the remaining time: the median, in an 80% interval
_TREES = 30
_LEAF = 30  # rows at least, or a hundredth of few rows
_MAX_LEAVES = 300
_MAX_ROWS = 10_000  # that one tree is grown on
_NEXT_WEIGHT = 0.3  # of the next wait in a split's criterion, beside 1 for the remaining time


@dataclass(frozen=True)
class QuantileForest:
    """Regression trees, as `flatten_trees` gives them, with quantiles of the rows in each leaf.

    A leaf's row of `quantiles` has the remaining time at `LEVELS`, and the median next wait.
    """

    roots: Array
    branches: Array
    thresholds: Array
    quantiles: Array

    @classmethod
    def fit(cls, features: Array, targets: Array, weights: Array, seed: int) -> QuantileForest:
        """Grow a forest on rows of `features`, whose `targets` are (remaining time, next wait).

        The trees split on the targets' ranks, because durations have heavy tails. If all features
        are 0, there is one tree, of one leaf. A row counts as much as its entry of `weights` in the
        leaves' quantiles, and as its square root in growing the trees.
        """
        from scipy.stats import rankdata
        from sklearn.ensemble import RandomForestRegressor

        rows = len(features)
        forest = RandomForestRegressor(
            _TREES if features.any() else 1,
            min_samples_leaf=int(np.clip(rows // 100, 3, _LEAF)),
            max_leaf_nodes=_MAX_LEAVES,
            max_features=0.5,
            max_samples=int(np.clip(0.6 * rows, 1, _MAX_ROWS)),
            random_state=seed,
        )
        ranks = rankdata(targets, axis=0) / rows * [1, _NEXT_WEIGHT]
        forest.fit(features, ranks, sample_weight=np.sqrt(weights))
        trees = flatten_trees([estimator.tree_ for estimator in forest.estimators_])
        quantiles = np.zeros((len(trees[1]), len(LEVELS) + 1), np.float32)
        leaves = find_leaves(*trees, features)
        for column, levels, outputs in ((0, LEVELS, slice(-1)), (1, (0.5,), slice(-1, None))):
            order = np.argsort(targets[:, column], kind="stable")
            values, sorted_weights = targets[order, column], weights[order]
            for tree in leaves[order].T:
                reached, found = _group_quantiles(tree, values, sorted_weights, levels)
                quantiles[reached, outputs] = found
        return cls(*trees, quantiles)

    def predict(self, features: Array) -> Array:
        """Predict durations for each row of `features`, as the median over the trees.

        The columns are the remaining time's 10%, 50% and 90% quantiles, and the median next wait.
        """
        leaves = find_leaves(self.roots, self.branches, self.thresholds, features)
        medians: Array = np.median(self.quantiles[leaves], axis=1).astype(float)
        return medians


def _group_quantiles(
    groups: Array, values: Array, weights: Array, levels: tuple[float, ...]
) -> tuple[Array, Array]:
    """Return the distinct `groups`, and the weighted quantiles at `levels` of each one's `values`.

    The values must ascend.
    """
    order = np.argsort(groups, kind="stable")
    distinct, firsts = np.unique(groups[order], return_index=True)
    totals = np.append(0, weights[order].cumsum())
    before, within = totals[firsts], np.diff(totals[firsts], append=totals[-1])
    rows = np.searchsorted(totals, before[:, None] + within[:, None] * levels) - 1
    return distinct, values[order][rows]
