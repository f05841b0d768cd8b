"""A permutation test of whether two corpora come from one source, by their transitions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import Groups

_STRETCHES = 50  # into which a chain of overlapping sequences, or one long sequence, is cut
_SHORTEST_PIECE = 100  # symbols
_CELLS = 1 << 22  # permutations times features or blocks, at a time


class Changes(NamedTuple):
    """The test's `p_value`, and arrays with an entry for each transition, the most changed first.

    `pairs` has its two symbols, where 0 is the start or the end. `rates` has how often a sequence
    of each corpus takes it on average. `p_values` allow for the number of transitions.
    """

    p_value: float
    pairs: Array
    rates: Array
    p_values: Array


def find_changes(first: Corpus, second: Corpus, permutations: int, seed: int | None) -> Changes:
    """Test whether two corpora over one alphabet differ more than random halves of their union do.

    Returns the p-value from `permutations` shuffles, and the bigrams, most changed first, with
    their rates in both corpora and their own p-values.

    A sequence's features are the square roots of its counts of each symbol and each bigram. The
    test takes both the largest and the sum of their squared standardised differences, so that it
    finds one large change and many small ones. Copies and overlapping sequences change sides
    together. If either corpus has few sequences, both are first cut into pieces.
    """
    sizes = np.array([len(first), len(second)])
    piece = max(min(len(first.text), len(second.text)) // _STRETCHES, _SHORTEST_PIECE)
    whole = _pair_keys(first), _pair_keys(second)
    if sizes.min() < _STRETCHES // 2:
        first, second = heldout.cut(first, piece), heldout.cut(second, piece)
    union = Corpus(np.append(first.text, second.text[1:]), first.symbols)
    sides = np.arange(len(union)) >= len(first)
    dependencies = Groups.of(union, sides.astype(np.int64))
    # Neighbouring stretches of a chain overlap, so each must be worth several sequences.
    groups = dependencies.assign_groups(int(np.clip(dependencies.independent / 6, 10, _STRETCHES)))
    names, blocks = np.unique(2 * groups + sides, return_inverse=True)
    distinct, features = _features(union, blocks)
    squares, largest, sums = _permute(
        features, np.bincount(blocks), names % 2 == 1, permutations, seed
    )
    least = np.minimum(_share_as_high(largest, largest), _share_as_high(sums, sums))
    order = np.argsort(-squares[: len(distinct)], kind="stable")
    counts = np.column_stack([_count_among(distinct, keys) for keys in whole])[order]
    real = counts.any(axis=1)  # the others are only the ends of pieces
    pairs = np.column_stack(np.divmod(distinct[order], union.symbols + 2))
    p_values = _share_as_high(squares[order], largest)
    return Changes(
        float((least <= least[0]).mean()), pairs[real], counts[real] / sizes, p_values[real]
    )


def _pair_keys(corpus: Corpus) -> Array:
    """Return an integer key for each bigram in the corpus, counting sequence ends as symbols."""
    return np.asarray(corpus.text[:-1].astype(np.int64) * (corpus.symbols + 2) + corpus.text[1:])


def _count_among(distinct: Array, keys: Array) -> Array:
    """Return how often each of the sorted numbers `distinct` occurs in `keys`."""
    keys = np.sort(keys)
    return np.asarray(np.searchsorted(keys, distinct, "right") - np.searchsorted(keys, distinct))


def _features(corpus: Corpus, blocks: Array) -> tuple[Array, csr_array]:
    """Return the keys of the corpus's distinct bigrams, and a features × blocks matrix.

    The features are those bigrams and then the symbols. `blocks` assigns each sequence to a group
    (block). An entry sums, over the block's sequences, the square root of the feature's count.
    """
    distinct, pairs = np.unique(_pair_keys(corpus), return_inverse=True)
    owners = np.repeat(np.arange(len(corpus)), corpus.lengths + 1)
    entries = np.append(pairs, len(distinct) + corpus.text[1:]), np.tile(owners, 2)
    counts = csr_array((np.ones(2 * len(owners)), entries))
    members = csr_array((np.ones(len(corpus)), (np.arange(len(corpus)), blocks)))
    return distinct, counts.sqrt() @ members


def _permute(
    features: csr_array, sizes: Array, sides: Array, permutations: int, seed: int | None
) -> tuple[Array, Array, Array]:
    """Compute the statistics of a permutation test between two groups of blocks of sequences.

    `features` is features × blocks. `sizes` has each block's number of sequences, and `sides` its
    group, 0 or 1. Returns three arrays: each feature's squared standardised difference between the
    groups; the maximum of those, for the real grouping and then each of `permutations` shuffles;
    and likewise their sum.
    """
    means = features.sum(axis=1) / sizes.sum()
    spread = features.power(2).sum(axis=1) - 2 * means * (features @ sizes)
    spread += means**2 * (sizes @ sizes)
    # Adding 1 keeps a feature that is in only a sequence or two from standing out.
    variances = sides.mean() * (1 - sides.mean()) * spread + 1

    def squares(assignments: Array) -> Array:
        """Return each feature's squared standardised difference between two groups of blocks.

        Each column of `assignments` puts every block of sequences in group 0 or 1. The result is
        features × assignments.
        """
        differences = features @ assignments - np.outer(means, sizes @ assignments)
        return np.asarray(differences**2 / variances[:, None])

    generator, step = np.random.default_rng(seed), max(_CELLS // max(features.shape), 1)
    real = squares(sides[:, None].astype(float))
    largest, sums = [real.max(axis=0)], [real.sum(axis=0)]
    for done in range(0, permutations, step):
        copies = np.tile(sides, (min(step, permutations - done), 1))
        shuffled = squares(generator.permuted(copies, axis=1).T.astype(float, order="C"))
        largest.append(shuffled.max(axis=0))
        sums.append(shuffled.sum(axis=0))
    return real[:, 0], np.concatenate(largest), np.concatenate(sums)


def _share_as_high(values: Array, among: Array) -> Array:
    """Return, for each of `values`, the share of `among` at least as large, up to rounding."""
    below = np.searchsorted(np.sort(among), values * (1 - 1e-9) - 1e-12)
    return np.asarray((len(among) - below) / len(among))
