"""How good a classifier's probabilities were."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hankelspan.compiled import Array

_LEAST = 1e-15  # the log loss counts no lower probability


def measures(rows: Iterable[Array], truths: Sequence[str], labels: list[str]) -> dict[str, Any]:
    """A row has the probability of each of `labels`. A truth outside them had probability 0."""
    numbers = {label: number for number, label in enumerate(labels)}
    targets = np.array([numbers.get(truth, -1) for truth in truths])
    found = [
        (row[t] * (t >= 0), row.argmax(), row @ row) for row, t in zip(rows, targets, strict=True)
    ]
    given, chosen, squares = map(np.array, zip(*found, strict=True))
    pairs, sizes = Counter(zip(truths, chosen.tolist(), strict=True)), Counter(truths)
    confusion = {
        truth: {label: pairs[truth, number] for label, number in numbers.items()}
        for truth in sorted(sizes)
    }
    recalls = [row.get(truth, 0) / sizes[truth] for truth, row in confusion.items()]
    return {
        "sequences": len(truths),
        "accuracy": float((chosen == targets).mean()),
        "balanced_accuracy": float(np.mean(recalls)),
        "log_loss": float(-np.log(np.maximum(given, _LEAST)).mean()),
        "brier": float((squares - 2 * given + 1).mean()),
        "unseen_labels": int((targets < 0).sum()),
        "confusion": confusion,
    }
