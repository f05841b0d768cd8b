"""Word and symbol error rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.compiled import Array, kernel

Symbols = Sequence[str]


def error_rates(
    inputs: Sequence[Symbols], outputs: Sequence[Symbols], labels: Sequence[Symbols]
) -> dict[str, Any]:
    """Return the number of distinct inputs, and the word and symbol error rates of `outputs`.

    The word error rate is the share of inputs whose output is not exactly right. The symbol error
    rate is the total edit distance over the total length of the labels.

    An input with several labels counts once, against the label at the least edit distance from its
    output. Ties go to the longest label.
    """
    nearest: dict[tuple[str, ...], tuple[int, int]] = {}
    for key, output, label in zip(map(tuple, inputs), outputs, labels, strict=True):
        candidate = edit_distance(output, label), -len(label)
        nearest[key] = min(candidate, nearest.get(key, candidate))
    distances = [distance for distance, _ in nearest.values()]
    symbols = -sum(negated_length for _, negated_length in nearest.values())
    return {
        "inputs": len(nearest),
        "word_error_rate": sum(distance > 0 for distance in distances) / max(len(nearest), 1),
        "symbol_error_rate": sum(distances) / max(symbols, 1),
    }


def edit_distance(one: Symbols, other: Symbols) -> int:
    """Return the Levenshtein distance between two sequences of symbols."""
    if list(one) == list(other):
        return 0
    codes: dict[str, int] = {}
    a, b = ([codes.setdefault(symbol, len(codes)) for symbol in side] for side in (one, other))
    return _levenshtein(np.array(a, np.int64), np.array(b, np.int64))


@kernel
def _levenshtein(a: Array, b: Array) -> int:
    """Return the Levenshtein distance between two integer arrays.

    After step i, `row[j]` is the distance between `a[: i + 1]` and `b[:j]`.
    """
    row = np.arange(len(b) + 1)
    for i in range(len(a)):
        diagonal = row[0]
        row[0] = i + 1
        for j in range(len(b)):
            substitution = diagonal + (a[i] != b[j])
            diagonal = row[j + 1]
            row[j + 1] = min(substitution, row[j] + 1, diagonal + 1)
    return int(row[-1])
