"""Expectation maximisation on batches of strings, and the removal of nonterminals one by one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.inside_outside import Chart
from hankelspan.sequences.corpus import Corpus

SMALL, MEDIUM, LARGE = 3_000, 15_000, 120_000  # the work of a batch
_KEPT_CELLS = 20_000_000  # of the charts that a `Batches` keeps for the next pass
_UNUSED = 2e-4  # uses a string, below which a nonterminal is removed without a trial
_MERGES, _DELETIONS = 3, 2  # tried for each nonterminal that is removed


def work(corpus: Corpus) -> Array:
    """Estimate the cost of running inside-outside on each string.

    The unit is one substring (span); those of a long string count for several.
    """
    lengths = corpus.lengths
    costs: Array = lengths * (lengths + 1) // 2 * (1 + lengths // 30) + 1
    return costs


class Batches:
    """The strings of a corpus, none of them empty, in batches of about so much work.

    A batch's chart is built when it is first needed. Without `rng`, they are sorted by length.
    """

    def __init__(self, corpus: Corpus, size: int, rng: np.random.Generator | None = None) -> None:
        """Divide the strings into batches that each cost about `size`, in the units of `work`.

        With `rng` the batches are random, and otherwise the strings are sorted by length.
        """
        self._corpus, self._turn = corpus, 0
        order = rng.permutation(len(corpus)) if rng else np.argsort(corpus.lengths, kind="stable")
        count = int(np.clip(work(corpus).sum() // size, 1, max(len(corpus) // 4, 1)))
        if rng:
            self._members = np.array_split(order, count)
        else:
            done = work(corpus)[order].cumsum()
            ends = np.searchsorted(done, done[-1] * np.arange(1, count) / count)
            self._members = [each for each in np.split(order, ends) if len(each)]
        self._charts: dict[int, Chart] = {}
        self.frequencies = np.bincount(corpus.text, minlength=corpus.symbols + 1) / len(corpus)

    def __len__(self) -> int:
        """Return the number of batches."""
        return len(self._members)

    def __iter__(self) -> Iterator[Chart]:
        """Yield each batch's chart, once."""
        return map(self._chart, range(len(self)))

    def take(self) -> Chart:
        """Advance to the next batch of strings, cyclically, and return its inside-outside chart."""
        self._turn += 1
        return self._chart(self._turn % len(self))

    def _chart(self, index: int) -> Chart:
        """Return the chart of batch `index`, built if needed and cached if there is room."""
        if index in self._charts:
            return self._charts[index]
        keep = np.zeros(len(self._corpus), bool)
        keep[self._members[index]] = True
        chart = Chart.of(self._corpus.select(keep))
        if sum(each.nodes.size for each in self._charts.values()) < _KEPT_CELLS:
            self._charts[index] = chart
        return chart

    def log_probabilities(self, counts: RuleCounts) -> Array:
        """Return each string's log-probability under the grammar `counts`, in batch order."""
        return np.concatenate([chart.log_probabilities(counts) for chart in self])


def stepwise(counts: RuleCounts, batches: Batches, steps: int, step: float) -> RuleCounts:
    """Return the counts after `steps` steps of stepwise (online) EM, one batch a step.

    Each step moves the counts by the fraction `step` towards the batch's expected counts. It then
    rescales each symbol's lexical counts to that symbol's frequency in all the batches.
    """
    for _ in range(steps):
        counts = _step(counts, batches.take(), step, batches.frequencies)
    return counts


def _step(counts: RuleCounts, chart: Chart, step: float, frequencies: Array) -> RuleCounts:
    """Return the counts moved by the fraction `step` towards those expected on one batch.

    Each symbol's lexical counts are then rescaled to sum to its entry in `frequencies`, its mean
    count in a string, so that rare symbols do not fade.
    """
    counts = counts.towards(chart.expected_counts(counts), step)
    totals = np.maximum(counts.lexical.sum(0), 1e-300)
    return replace(counts, lexical=counts.lexical / totals * frequencies)


def full_passes(counts: RuleCounts, batches: Batches, passes: int) -> RuleCounts:
    """Return the rule counts after `passes` steps of plain EM, each over all the batches."""
    for _ in range(passes):
        mean, strings = counts, 0
        for chart in batches:
            strings += len(chart.roots)
            mean = mean.towards(chart.expected_counts(counts), len(chart.roots) / strings)
        counts = mean
    return counts


def without_unused(counts: RuleCounts) -> RuleCounts:
    """Return the grammar without the nonterminals that derivations hardly use."""
    return counts.without(np.flatnonzero(counts.uses < _UNUSED))


def one_smaller(counts: RuleCounts, batches: Batches) -> RuleCounts:
    """Return the best grammar with one nonterminal fewer, refitted by a step of EM.

    The candidates are the most promising merges of two, and the deletions of the least used. They
    are refitted on the next batch, and compared by their likelihood on the one after.
    """
    kept, gone = np.triu_indices(counts.size, 1)
    merges = np.argsort(counts.merge_losses()[kept, gone], kind="stable")[:_MERGES]
    candidates = [counts.merged(kept[merge], gone[merge]) for merge in merges]
    candidates += map(counts.without, np.argsort(counts.uses, kind="stable")[:_DELETIONS])
    fit, check = batches.take(), batches.take()
    refitted = [_step(each, fit, 0.3, batches.frequencies) for each in candidates]
    return max(refitted, key=lambda each: check.log_probabilities(each).sum())
