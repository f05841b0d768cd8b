"""Decision trees that scikit-learn has grown, as plain arrays that a model file can store."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel


def flatten_trees(trees: Sequence[Any]) -> tuple[Array, Array, Array]:
    """Number the nodes of scikit-learn's `tree_` objects end to end; return three arrays of them.

    They are each tree's root; a row for each node with its feature, left child and right child; and
    each node's threshold. A leaf has a negative feature.
    """
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    branches = [
        np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
        for tree, root in zip(trees, roots, strict=True)
    ]
    thresholds = np.concatenate([tree.threshold for tree in trees])
    return roots, np.vstack(branches).astype(np.int32), thresholds


@kernel
def find_leaves(roots: Array, branches: Array, thresholds: Array, features: Array) -> Array:
    """Return the leaf that each row of `features` reaches in each tree, as rows × trees.

    The first three arguments are the result of `flatten_trees`.
    """
    leaves = empty((len(features), len(roots)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(features)):
            node = roots[tree]
            while branches[node, 0] >= 0:
                goes_right = features[row, branches[node, 0]] > thresholds[node]
                node = branches[node, 1 + goes_right]
            leaves[row, tree] = node
    return leaves
