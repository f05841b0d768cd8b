"""The splitter that every job uses: it keeps copies and overlapping sequences in one fold.

Not every repeat is a copy. A short or common sequence comes again in new data too, and a model
should get the credit for knowing it. So repeats count as copies as far as chance cannot explain
them, and the rest are dealt out like any other sequences.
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
_MODELLED = 300_000  # symbols that it is fitted on, at most
# A sequence that exceeds both this count and this share of the corpus is common, not copied.
_MAX_COPIES = 8
_MAX_COPY_SHARE = 0.02
_TELLING = 20  # distinct sequences, from which a common divisor of their counts is no accident
_RUNS = 8  # in a fold that is made of runs


@dataclass(frozen=True)
class Groups:
    """Which sequences of a corpus depend on each other.

    Copies share a number in `units`, and `links` joins the units that overlap. `independent` is
    how many independent sequences the corpus is worth.
    """

    units: Array
    links: csr_array
    independent: float

    @classmethod
    def of(cls, corpus: Corpus, labels: Array | None = None) -> Groups:
        """Among the repeats of a common sequence, those with equal `labels` are taken together."""
        if not len(corpus):
            return cls(np.zeros(0, np.int64), csr_array((0, 0)), 0.0)
        _, first, which = np.unique(fingerprints(corpus), return_index=True, return_inverse=True)
        which = np.argsort(np.argsort(first))[which]  # in order of first appearance
        counts = np.bincount(which)
        distinct = corpus.select(np.isin(np.arange(len(which)), first))
        draws = _independent_draws(distinct, counts)
        order = np.lexsort((which if labels is None else labels, which))
        turn = np.argsort(order) - (counts.cumsum() - counts)[which]
        starts = draws.cumsum() - draws
        units = starts[which] + turn * draws[which] // counts[which]

        found = overlaps(distinct)
        before, after, lengths = found[(draws[found[:, :2]] == 1).all(axis=1)].T
        shared = np.zeros(len(counts))
        np.maximum.at(shared, before, lengths / distinct.lengths[before])
        pairs = (starts[before], starts[after])
        size = int(draws.sum())
        links = csr_array((np.ones(len(before), bool), pairs), (size, size))
        return cls(units, links + links.T, max(size - float(shared.sum()), 1.0))

    def __len__(self) -> int:
        return len(self.units)

    @property
    def independent_share(self) -> float:
        return self.independent / max(len(self), 1)

    def split(
        self, fold: int, folds: int, seed: int, strata: Array | None = None
    ) -> tuple[Array, Array]:
        """Masks of the sequences to fit on, and of those in `fold`.

        Each of the `strata`, such as a class, is spread evenly over the folds. With fewer groups
        than folds, the last folds are empty.
        """
        groups = self._groups(folds)
        sizes = np.bincount(groups)
        stratum = np.zeros(len(sizes), np.int64)
        if strata is not None:
            stratum[groups] = strata
        shuffled = np.random.default_rng(seed).random(len(sizes))
        large = self._large(sizes, folds)
        places = np.argsort(np.lexsort((shuffled, stratum * ~large, ~large)))
        return self._purged(places[groups] % folds == fold)

    def split_in_runs(self, fold: int, folds: int, weights: Array) -> tuple[Array, Array]:
        """As `split`, but a fold is a few runs of neighbours, which may share a subject that new
        data will not. Runs are of equal `weights`, and no fold is empty."""
        groups = self._groups(folds)
        totals = np.bincount(groups, weights)
        large = self._large(np.bincount(groups), folds)
        runs = (totals.cumsum() - totals) * (_RUNS * folds) // totals.sum()
        held = np.where(large, large.cumsum(), runs)[groups] % folds == fold
        if held.all() or not held.any():
            return self.split(fold % min(folds, len(totals)), folds, 0)
        return self._purged(held)

    def hold_out(self, quota: float, weights: Array, seed: int, fold: int) -> tuple[Array, Array]:
        """As `split`, for folds whose `weights` add up to about `quota` each."""
        groups = self._groups(round(weights.sum() / quota))
        return self._purged(draw(np.bincount(groups, weights), quota, seed, fold)[groups])

    def _groups(self, folds: int) -> Array:
        """Each sequence's group, numbered in order of first appearance. Overlapping units make one,
        but a chain of them that would fill more than a fold is cut into stretches."""
        sizes = np.bincount(self.units)
        group = np.arange(self.links.shape[0])
        if self.links.nnz:
            from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

            chain = connected_components(self.links, directed=False)[1]
            order = reverse_cuthill_mckee(self.links, symmetric_mode=True)
            order = order[np.argsort(chain[order], kind="stable")]
            totals = np.bincount(chain, sizes)
            along = sizes[order].cumsum() - sizes[order] - (totals.cumsum() - totals)[chain[order]]
            stretches = np.ceil(totals * folds / len(self)).astype(np.int64)
            stretch = along * stretches[chain[order]] // totals[chain[order]]
            group[order] = (stretches.cumsum() - stretches)[chain[order]] + stretch
        _, first, groups = np.unique(group[self.units], return_index=True, return_inverse=True)
        if len(first) < 2:  # a single group cannot be split, so treat each sequence as one
            return np.arange(len(self))
        return np.argsort(np.argsort(first))[groups]

    def _large(self, sizes: Array, folds: int) -> Array:
        """Large groups are dealt out first, so that no fold gets several while another has none."""
        return sizes > max(len(self) / folds / 4, _MAX_COPIES)

    def _purged(self, held: Array) -> tuple[Array, Array]:
        """Where a chain was cut, what overlaps the held-out part is in neither part."""
        touched = self.links @ np.bincount(self.units, held, self.links.shape[0]) > 0
        fit = ~held & ~touched[self.units]
        if not fit.any():
            fit = ~held
        return fit, held


def draw(weights: Array, quota: float, seed: int, turn: int = 0) -> Array:
    """A mask of random items whose `weights` add up to about `quota`, and of at least one. Each
    `turn` takes those that follow the last one's."""
    order = np.random.default_rng(seed).permutation(len(weights))
    first, last = np.searchsorted(np.cumsum(weights[order]), quota * np.array([turn, turn + 1]))
    first = min(max(first, turn), len(weights) - 1)
    drawn = np.zeros(len(weights), bool)
    drawn[order[first : max(last, first + 1)]] = True
    return drawn


def _independent_draws(distinct: Corpus, counts: Array) -> Array:
    """How many of each sequence's `counts` occurrences are taken to be independent.

    The sequences that are too unlikely to come twice show how often the data copies a sequence,
    and the counts of the likely ones are divided by that.
    """
    if counts.max() == 1:
        return counts
    most = max(_MAX_COPIES, int(_MAX_COPY_SHARE * counts.sum()))
    unlikely = _log_probabilities(distinct) < np.log(_UNLIKELY / counts.sum())
    copies = int(np.quantile(counts[unlikely], 0.95, method="lower")) if unlikely.any() else 1
    if len(counts) >= _TELLING:
        copies = max(copies, np.gcd.reduce(counts))
    draws: Array = np.maximum(counts // np.where(unlikely, most, min(copies, most)), 1)
    return draws


def _log_probabilities(corpus: Corpus) -> Array:
    """Each sequence's, under an n-gram model of the half of the corpus that it is not in."""
    found = np.zeros(len(corpus))
    odd = np.arange(len(corpus)) % 2 == 1
    if len(corpus) < 2:
        return found
    for half in (odd, ~odd):
        other, own = corpus.select(~half), corpus.select(half)
        if len(other.text) > _MODELLED:
            other = other.select(draw(other.lengths + 1, _MODELLED, 0))
        model = KneserNey(Substrings.of(other, _ORDER, _MODELLED), 1 / (corpus.symbols + 1))
        found[half] = -np.add.reduceat(model.surprises(own.text)[:, -1], own.bounds[:-1])
    return found
