"""Piecewise scores: a sequence's score is the sum of a table's cells over its k-grams of pairs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.errors import InputError, option
from hankelspan.learners.tagger.viterbi import begin_step, lattice, offer, trace
from hankelspan.limits import require_memory

MOST_PAIRS = 1500


@dataclass(frozen=True)
class ScoreTable:
    """`grams[k - 1]` holds the float32 scores of k-grams, or is empty if they are not scored."""

    grams: list[Array]

    @classmethod
    def zeros(cls, pairs: int, lengths: list[int]) -> ScoreTable:
        return cls([np.zeros((pairs * (k in lengths),) * k, np.float32) for k in (1, 2, 3)])

    @property
    def lengths(self) -> list[int]:
        return [k for k, gram in enumerate(self.grams, 1) if gram.size]

    def rounded(self) -> ScoreTable:
        """On a grid far above rounding error, so that equal tables break ties alike."""
        return ScoreTable(
            [(np.rint(gram * 4096.0) / 4096).astype(np.float32) for gram in self.grams]
        )

    def decode(self, inputs: Array, first: Array, gold: Array | None = None) -> Array:
        """The best pair at each place. With `gold`, each other pair gains 1: the Hamming loss."""
        against = inputs[:0] if gold is None else gold
        path, scores = np.zeros(len(inputs), np.int32), np.empty((2, *[np.diff(first).max()] * 2))
        sequences = inputs, np.flatnonzero(inputs == 0), first, against
        _decode(*sequences, *self.grams, *lattice(inputs, first), scores, path)  # type: ignore[call-arg]
        return path

    def add(self, path: Array, amounts: Array) -> None:
        """Add to the cell of every k-gram of the sequences in `path` its last pair's amount.

        A shorter gram has two tied cells in H, so the same step along H moves it half as far.
        """
        a, b, c = path[:-2], path[1:-1], path[2:]
        cells = (path[1:],), (path[:-1], path[1:]), (a[b > 0], b[b > 0], c[b > 0])
        for k in self.lengths:
            flat = np.ravel_multi_index(cells[k - 1], self.grams[k - 1].shape)
            moved = amounts[cells[k - 1][-1]] / (1 if k == self.lengths[-1] else 2)
            np.add.at(self.grams[k - 1].reshape(-1), flat, moved)


def check_table(pairs: int, order: int, memory: float, method: str) -> None:
    """Refuse before training a table that is too large."""
    if pairs > MOST_PAIRS:
        raise InputError(
            f"{option('method', method)} holds a table over all {pairs:,} (input, tag) pairs, "
            "and its limit "
            f"is {MOST_PAIRS:,}. Use {option('method', 'factored')}, which has no such table."
        )
    work = f"{option('method', method)}'s table of {pairs:,} pairs at order {order}"
    require_memory(32 * pairs**order, memory, work, f"Use {option('method', 'factored')}")


@bare_kernel
def _decode(
    inputs: Array, bounds: Array, first: Array, gold: Array, one: Array, two: Array, three: Array,
    all_widths: Array, all_offsets: Array, back: Array, scores: Array, path: Array,
) -> None:  # fmt: skip
    """Fill `path` by Viterbi search, a sequence at a time.

    Only a trigram's score depends on a, so the shorter grams' are added once a has been chosen. The
    loss for place t is added at step t, where b stands on it.
    """
    best, ahead = scores[0], scores[1]
    for n in range(len(bounds) - 1):
        start = bounds[n]
        x = inputs[start : bounds[n + 1] + 1]
        widths, offsets = all_widths[start:], all_offsets[start:]
        best[0, 0] = 0
        for t in range(len(x) - 1):
            begin_step(ahead, widths[t], widths[t + 1])
            before, here, after = first[x[max(t - 1, 0)]], first[x[t]], first[x[t + 1]]
            for b in range(widths[t]):
                loss = len(gold) > 0 and gold[start + t] != here + b
                at = offsets[t] + b * widths[t + 1]
                for a in range(widths[max(t - 1, 0)]):
                    for c in range(widths[t + 1]):
                        score = three[before + a, here + b, after + c] if t and len(three) else 0.0
                        offer(ahead, back, at, a, b, c, best[a, b] + loss + score)
                for c in range(widths[t + 1]):
                    ahead[b, c] += one[after + c] if len(one) else 0.0
                    ahead[b, c] += two[here + b, after + c] if len(two) else 0.0
            best, ahead = ahead, best
        trace(x, first, widths, offsets, back, best, path[start:])
