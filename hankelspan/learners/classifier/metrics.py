"""Metrics of a classifier's predicted probabilities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hankelspan.compiled import Array

_MIN_PROBABILITY = 1e-15  # bounds the log loss


def classification_metrics(
    rows: Iterable[Array], truths: Sequence[str], labels: list[str]
) -> dict[str, Any]:
    """Return the accuracies, the log loss, the Brier score and the confusion matrix.

    Each of the `rows` holds one sequence's probability of each of `labels`, and they are read one
    at a time. A true label that is not among `labels` had probability 0. The log loss is in nats,
    and takes no probability as less than `_MIN_PROBABILITY`.
    """
    indices = {label: index for index, label in enumerate(labels)}
    targets = np.array([indices.get(truth, -1) for truth in truths])
    summaries = [
        (row[target] if target >= 0 else 0.0, row.argmax(), row @ row)
        for row, target in zip(rows, targets, strict=True)
    ]
    true_probabilities, predicted, squares = map(np.array, zip(*summaries, strict=True))
    pairs = Counter(zip(truths, predicted.tolist(), strict=True))
    sizes = Counter(truths)
    confusion = {
        truth: {label: pairs[truth, index] for label, index in indices.items()}
        for truth in sorted(sizes)
    }
    recalls = [row.get(truth, 0) / sizes[truth] for truth, row in confusion.items()]
    return {
        "sequences": len(truths),
        "accuracy": float((predicted == targets).mean()),
        "balanced_accuracy": float(np.mean(recalls)),
        "log_loss": float(-np.log(np.maximum(true_probabilities, _MIN_PROBABILITY)).mean()),
        "brier": float((squares - 2 * true_probabilities + 1).mean()),
        "unseen_labels": int((targets < 0).sum()),
        "confusion": confusion,
    }
