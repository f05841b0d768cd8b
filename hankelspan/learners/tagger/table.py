"""A table of k-gram scores. A tagging's score is the sum over its k-grams of (input, tag) pairs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.errors import InputError, option
from hankelspan.learners.tagger.viterbi import allocate_trellis, backtrack, relax, reset_scores
from hankelspan.limits import require_memory

_MAX_PAIRS = 1500
_BYTES_PER_CELL = 32  # in training, which holds several copies of the table
_GRID = 4096.0  # scores are rounded to multiples of its reciprocal


@dataclass(frozen=True)
class ScoreTable:
    """Scores of unigrams, bigrams and trigrams of pairs.

    `grams[k - 1]` is a float32 array with k axes, which is empty if k-grams are not scored.
    """

    grams: list[Array]

    @classmethod
    def zeros(cls, pairs: int, lengths: list[int]) -> ScoreTable:
        """Return an all-zero table of scores for the n-grams of these `lengths`.

        The n-grams are made of (input, tag) pairs, and `pairs` is the number of distinct ones.
        """
        return cls([np.zeros([pairs if k in lengths else 0] * k, np.float32) for k in (1, 2, 3)])

    @property
    def lengths(self) -> list[int]:
        """The lengths of the grams that are scored, in ascending order."""
        return [k for k, gram in enumerate(self.grams, 1) if gram.size]

    def rounded(self) -> ScoreTable:
        """Return a copy with every score rounded to a multiple of 1 / `_GRID`.

        Floating-point error then cannot change how ties between taggings break.
        """
        return ScoreTable(
            [(np.rint(gram * _GRID) / _GRID).astype(np.float32) for gram in self.grams]
        )

    def decode(self, inputs: Array, first: Array, gold: Array | None = None) -> Array:
        """Tag `inputs` by Viterbi search; return each position's chosen (input, tag) pair id.

        `inputs` is the sequences' symbols, concatenated with a 0 before and after each. Symbol x
        may take the ids `first[x]` to `first[x + 1] - 1`, one per candidate tag. Given the true ids
        `gold`, the search is loss-augmented: each wrong id gains 1, which is the Hamming loss.
        """
        if gold is None:
            gold = inputs[:0]
        bounds = np.flatnonzero(inputs == 0)
        unigrams, bigrams, trigrams = self.grams
        trellis = allocate_trellis(inputs, first)
        widest = np.diff(first).max()
        scores = np.empty((2, widest, widest))
        path = np.zeros(len(inputs), np.int32)
        _viterbi(inputs, bounds, first, gold, unigrams, bigrams, trigrams, *trellis, scores, path)
        return path

    def add(self, path: Array, amounts: Array) -> None:
        """Add `amounts[p]` to the score of each n-gram of `path` that ends with p.

        `path` holds the numbers of (input, tag) pairs. A trigram that spans two sequences is
        skipped. N-grams shorter than the longest get half the amount, since each has two tied cells
        in the Hankel matrix along which the step is taken.
        """
        a, b, c = path[:-2], path[1:-1], path[2:]
        cells = (path[1:],), (path[:-1], path[1:]), (a[b > 0], b[b > 0], c[b > 0])
        for k in self.lengths:
            flat = np.ravel_multi_index(cells[k - 1], self.grams[k - 1].shape)
            steps = amounts[cells[k - 1][-1]] / (1 if k == self.lengths[-1] else 2)
            np.add.at(self.grams[k - 1].reshape(-1), flat, steps)


def check_table(pairs: int, order: int, memory: float, method: str) -> None:
    """Raise an error if the tagger's table of n-gram scores would be too large to train.

    It has `pairs` ** `order` cells, where `pairs` is the number of distinct (input, tag) pairs.
    That number has a fixed limit, and the table must fit in `memory` bytes.
    """
    if pairs > _MAX_PAIRS:
        raise InputError(
            f"{option('method', method)} holds a table over all {pairs:,} (input, tag) pairs, "
            f"and its limit is {_MAX_PAIRS:,}. Use {option('method', 'factored')}, which has no "
            "such table."
        )
    needed = _BYTES_PER_CELL * pairs**order
    work = f"{option('method', method)}'s table of {pairs:,} pairs at order {order}"
    require_memory(needed, memory, work, f"Use {option('method', 'factored')}")


@bare_kernel
def _viterbi(
    inputs: Array,
    bounds: Array,
    first: Array,
    gold: Array,
    unigrams: Array,
    bigrams: Array,
    trigrams: Array,
    all_widths: Array,
    all_offsets: Array,
    back: Array,
    scores: Array,
    path: Array,
) -> None:
    """Tag by Viterbi search, writing the best (input, tag) pair's id at each position to `path`.

    `inputs` holds sequences separated by zeros, at the indices `bounds`. Symbol x's pairs have ids
    from `first[x]`, which index the three n-gram score tables. Unless `gold`, the true ids, is
    empty, each wrong id gains 1. `all_widths` has the number of pairs at each position, and
    `all_offsets` where its back-pointers begin in `back`. `back` and `scores` are scratch.

    Below, a, b and c are the pairs at t - 1, t and t + 1. Only a trigram's score depends on a, so
    the shorter grams are added once a has been chosen. The loss for position t is added at step t.
    """
    best, ahead = scores[0], scores[1]
    for n in range(len(bounds) - 1):
        start = bounds[n]
        x = inputs[start : bounds[n + 1] + 1]
        widths, offsets = all_widths[start:], all_offsets[start:]
        best[0, 0] = 0
        for t in range(len(x) - 1):
            reset_scores(ahead, widths[t], widths[t + 1])
            before, here, after = first[x[max(t - 1, 0)]], first[x[t]], first[x[t + 1]]
            for b in range(widths[t]):
                loss = len(gold) > 0 and gold[start + t] != here + b
                offset = offsets[t] + b * widths[t + 1]
                for a in range(widths[max(t - 1, 0)]):
                    for c in range(widths[t + 1]):
                        score = (
                            trigrams[before + a, here + b, after + c]
                            if t and len(trigrams)
                            else 0.0
                        )
                        relax(ahead, back, offset, a, b, c, best[a, b] + loss + score)
                for c in range(widths[t + 1]):
                    ahead[b, c] += unigrams[after + c] if len(unigrams) else 0.0
                    ahead[b, c] += bigrams[here + b, after + c] if len(bigrams) else 0.0
            best, ahead = ahead, best
        backtrack(x, first, widths, offsets, back, best, path[start:])
