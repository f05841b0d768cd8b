"""Word and symbol error rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.compiled import Array, kernel

Symbols = Sequence[str]


def error_rates(
    inputs: Sequence[Symbols], outputs: Sequence[Symbols], labels: Sequence[Symbols]
) -> dict[str, Any]:
    """Each distinct input counts once, against its nearest label; of a tie, the longest."""
    nearest: dict[tuple[str, ...], tuple[int, int]] = {}
    for key, output, label in zip(map(tuple, inputs), outputs, labels, strict=True):
        found = edit_distance(output, label), -len(label)
        nearest[key] = min(found, nearest.get(key, found))
    edits, symbols = [e for e, _ in nearest.values()], -sum(n for _, n in nearest.values())
    return {
        "inputs": len(nearest),
        "word_error_rate": sum(map(bool, edits)) / max(len(nearest), 1),
        "symbol_error_rate": sum(edits) / max(symbols, 1),
    }


def edit_distance(one: Symbols, other: Symbols) -> int:
    if list(one) == list(other):
        return 0
    codes: dict[str, int] = {}
    a, b = ([codes.setdefault(symbol, len(codes)) for symbol in side] for side in (one, other))
    return _levenshtein(np.array(a, np.int64), np.array(b, np.int64))


@kernel
def _levenshtein(a: Array, b: Array) -> int:
    """`row[j]` is the distance from the part of a that has been read to the first j of b."""
    row = np.arange(len(b) + 1)
    for i in range(len(a)):
        diagonal, row[0] = row[0], i + 1
        for j in range(len(b)):
            changed, diagonal = diagonal + (a[i] != b[j]), row[j + 1]
            row[j + 1] = min(changed, row[j] + 1, diagonal + 1)
    return int(row[-1])
