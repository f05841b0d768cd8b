"""How good a classifier's probabilities were."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError

_LEAST = 1e-15  # the log loss counts no lower probability


def measures(chances: Array, truths: Sequence[str], labels: list[str]) -> dict[str, Any]:
    """`chances` has a column for each of `labels`. A truth outside them had probability 0."""
    if not len(truths):
        raise InputError("There are no labelled sequences to evaluate on.")
    numbers = {label: number for number, label in enumerate(labels)}
    targets = np.array([numbers.get(truth, -1) for truth in truths])
    given, chosen = chances[np.arange(len(targets)), targets] * (targets >= 0), chances.argmax(1)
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
        "brier": float(((chances**2).sum(axis=1) - 2 * given + 1).mean()),
        "unseen_labels": int((targets < 0).sum()),
        "confusion": confusion,
    }
