"""The fold splitter of every job, which keeps copies and overlapping sequences in one fold.

Not every repeat is a copy. A short or common sequence recurs in new data too, and a model should
get credit for knowing it. So repeats count as copies only as far as chance cannot explain them, and
the rest are assigned to folds like any other sequences.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.overlaps import fingerprints, overlaps
from hankelspan.sequences.substrings import Substrings

_UNLIKELY = 1e-3  # expected occurrences of a sequence, below which any repeat of it is a copy
_ORDER = 4  # of the n-gram model that estimates those
_MAX_MODEL_SYMBOLS = 300_000  # symbols that it is fitted on, at most
# A sequence that exceeds both this count and this share of the corpus is common, not copied.
_MAX_COPIES = 8
_MAX_COPY_SHARE = 0.02
# From this many distinct sequences on, a common divisor of their counts is no accident.
_MIN_DISTINCT_FOR_GCD = 20
_RUNS = 8  # in a fold that is made of runs


@dataclass(frozen=True)
class Groups:
    """The dependencies between the sequences of a corpus, and splits that respect them.

    `units` has a number for each sequence, which its copies share. `links` is the symmetric
    adjacency matrix of units that overlap. `independent` is the effective sample size.
    """

    units: Array
    links: csr_array
    independent: float

    @classmethod
    def of(cls, corpus: Corpus, labels: Array | None = None) -> Groups:
        """Group a corpus's duplicate and overlapping sequences, so that splits keep them together.

        A sequence that is likely enough to recur by chance has its repeats divided into sets that
        may be split apart (`units`), one for each estimated independent draw. With `labels`, one
        for each sequence, repeats of equal label share a unit where possible.
        """
        if not len(corpus):
            return cls(np.zeros(0, np.int64), csr_array((0, 0)), 0.0)
        _, first, distinct_index = np.unique(
            fingerprints(corpus), return_index=True, return_inverse=True
        )
        # Renumber the distinct sequences in order of first appearance.
        distinct_index = np.argsort(np.argsort(first))[distinct_index]
        counts = np.bincount(distinct_index)
        distinct = corpus.select(np.isin(np.arange(len(distinct_index)), first))
        draws = _independent_draws(distinct, counts)
        order = np.lexsort((distinct_index if labels is None else labels, distinct_index))
        occurrence = np.argsort(order) - (counts.cumsum() - counts)[distinct_index]
        starts = draws.cumsum() - draws
        units = (
            starts[distinct_index] + occurrence * draws[distinct_index] // counts[distinct_index]
        )

        overlapping = overlaps(distinct)
        before, after, lengths = overlapping[(draws[overlapping[:, :2]] == 1).all(axis=1)].T
        shared = np.zeros(len(counts))
        np.maximum.at(shared, before, lengths / distinct.lengths[before])
        pairs = (starts[before], starts[after])
        size = int(draws.sum())
        links = csr_array((np.ones(len(before), bool), pairs), (size, size))
        return cls(units, links + links.T, max(size - float(shared.sum()), 1.0))

    def __len__(self) -> int:
        """Return the number of sequences."""
        return len(self.units)

    @property
    def independent_share(self) -> float:
        """The effective sample size as a fraction of the number of sequences."""
        return self.independent / max(len(self), 1)

    def split(
        self, fold: int, folds: int, seed: int, strata: Array | None = None
    ) -> tuple[Array, Array]:
        """Return masks of the training sequences and of the held-out ones, for a random `fold`.

        `strata` gives each sequence a stratum, such as its class, to spread evenly over the folds.
        With fewer groups than folds, the last folds are empty. Training omits what overlaps a
        held-out sequence, so the masks need not cover all.
        """
        groups = self.assign_groups(folds)
        sizes = np.bincount(groups)
        stratum = np.zeros(len(sizes), np.int64)
        if strata is not None:
            stratum[groups] = strata
        shuffled = np.random.default_rng(seed).random(len(sizes))
        large = self._is_large(sizes, folds)
        positions = np.argsort(np.lexsort((shuffled, stratum * ~large, ~large)))
        return self._purge_overlaps(positions[groups] % folds == fold)

    def split_in_runs(self, fold: int, folds: int, weights: Array) -> tuple[Array, Array]:
        """Return training and held-out masks, where a fold is a few runs of consecutive sequences.

        Neighbours may share a topic that new data will not. `weights` has each sequence's size, and
        runs have equal totals of it. If `fold` would hold all or nothing, a random fold is
        returned. Training omits what overlaps a held-out sequence.
        """
        groups = self.assign_groups(folds)
        totals = np.bincount(groups, weights)
        large = self._is_large(np.bincount(groups), folds)
        runs = (totals.cumsum() - totals) * (_RUNS * folds) // totals.sum()
        held = np.where(large, large.cumsum(), runs)[groups] % folds == fold
        if held.all() or not held.any():
            return self.split(fold % min(folds, len(totals)), folds, 0)
        return self._purge_overlaps(held)

    def hold_out(self, quota: float, weights: Array, seed: int, fold: int) -> tuple[Array, Array]:
        """Return training and held-out masks, where the held-out `weights` sum to about `quota`.

        `weights` has each sequence's size. Whole groups are drawn at random, and with the same
        `seed`, each `fold` draws different ones. Training omits what overlaps a held-out sequence.
        """
        groups = self.assign_groups(round(weights.sum() / quota))
        return self._purge_overlaps(draw(np.bincount(groups, weights), quota, seed, fold)[groups])

    def assign_groups(self, folds: int) -> Array:
        """Return a group number for each sequence, such that a group can go whole into one fold.

        Copies and overlapping sequences form one group, but a chain of overlaps that would fill
        more than a fold is cut into stretches. Groups are numbered in order of first appearance. If
        there would be only one group, each sequence is its own, copies included.
        """
        sizes = np.bincount(self.units)
        group = np.arange(self.links.shape[0])
        if self.links.nnz:
            from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

            chain = connected_components(self.links, directed=False)[1]
            order = reverse_cuthill_mckee(self.links, symmetric_mode=True)
            order = order[np.argsort(chain[order], kind="stable")]
            totals = np.bincount(chain, sizes)
            offset = sizes[order].cumsum() - sizes[order] - (totals.cumsum() - totals)[chain[order]]
            stretches = np.ceil(totals * folds / len(self)).astype(np.int64)
            stretch = offset * stretches[chain[order]] // totals[chain[order]]
            group[order] = (stretches.cumsum() - stretches)[chain[order]] + stretch
        _, first, groups = np.unique(group[self.units], return_index=True, return_inverse=True)
        if len(first) < 2:  # a single group cannot be split, so treat each sequence as one
            return np.arange(len(self))
        return np.argsort(np.argsort(first))[groups]

    def _is_large(self, sizes: Array, folds: int) -> Array:
        """Return a mask of the groups whose `sizes` exceed both a quarter fold and `_MAX_COPIES`.

        Those are assigned to folds first, to spread them evenly.
        """
        return sizes > max(len(self) / folds / 4, _MAX_COPIES)

    def _purge_overlaps(self, held: Array) -> tuple[Array, Array]:
        """Return masks (training, `held`), where training omits what overlaps a held-out sequence.

        Such overlaps arise where a run of overlapping sequences was cut between folds. Nothing is
        left out if training would then be empty.
        """
        touched = self.links @ np.bincount(self.units, held, self.links.shape[0]) > 0
        fit = ~held & ~touched[self.units]
        if not fit.any():
            fit = ~held
        return fit, held


def draw(weights: Array, quota: float, seed: int, turn: int = 0) -> Array:
    """Return a mask of at least one random item, whose `weights` sum to about `quota`.

    With the same `seed`, each `turn` takes the next items of the same shuffle.
    """
    order = np.random.default_rng(seed).permutation(len(weights))
    first, last = np.searchsorted(np.cumsum(weights[order]), quota * np.array([turn, turn + 1]))
    first = min(max(first, turn), len(weights) - 1)
    drawn = np.zeros(len(weights), bool)
    drawn[order[first : max(last, first + 1)]] = True
    return drawn


def _independent_draws(distinct: Corpus, counts: Array) -> Array:
    """Estimate how many of each distinct sequence's `counts` occurrences are independent draws.

    Sequences that are too unlikely to occur twice show how often the data copies a sequence. The
    counts of the likely ones are divided by that factor, up to a cap, and those of the unlikely
    ones by the cap itself. Each result is at least 1.
    """
    if counts.max() == 1:
        return counts
    max_copies = max(_MAX_COPIES, int(_MAX_COPY_SHARE * counts.sum()))
    unlikely = _log_probabilities(distinct) < np.log(_UNLIKELY / counts.sum())
    copies = int(np.quantile(counts[unlikely], 0.95, method="lower")) if unlikely.any() else 1
    if len(counts) >= _MIN_DISTINCT_FOR_GCD:
        copies = max(copies, np.gcd.reduce(counts))
    draws: Array = np.maximum(counts // np.where(unlikely, max_copies, min(copies, max_copies)), 1)
    return draws


def _log_probabilities(corpus: Corpus) -> Array:
    """Return each sequence's log-probability under an n-gram model that was not fitted on it.

    The odd-numbered sequences are scored by a model of the even-numbered ones, and the reverse. A
    corpus of one sequence gives 0.
    """
    log_probabilities = np.zeros(len(corpus))
    odd = np.arange(len(corpus)) % 2 == 1
    if len(corpus) < 2:
        return log_probabilities
    for half in (odd, ~odd):
        training, scored = corpus.select(~half), corpus.select(half)
        if len(training.text) > _MAX_MODEL_SYMBOLS:
            training = training.select(draw(training.lengths + 1, _MAX_MODEL_SYMBOLS, 0))
        model = KneserNey(
            Substrings.of(training, _ORDER, _MAX_MODEL_SYMBOLS), 1 / (corpus.symbols + 1)
        )
        log_probabilities[half] = -np.add.reduceat(
            model.surprisals(scored.text)[:, -1], scored.bounds[:-1]
        )
    return log_probabilities
