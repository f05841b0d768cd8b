"""The search for a grammar: fit a start, shrink it, and compare the sizes on held-out strings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.examples import Examples
from hankelspan.learners.grammar import em
from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.em import Batches
from hankelspan.learners.grammar.pruning import as_pcfg, discounted, pruned
from hankelspan.learners.grammar.rules import Pcfg
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import draw

_FOLDS = 5
_SHORT = 30  # symbols; the search leaves out longer strings, unless they are most
_FIT_WORK, _HELD_OUT_WORK = 600_000, 150_000  # of the strings that the search uses, at most
_EXPLORING_STEPS, _EXPLORING_STEP = 60, 0.8
_FINALISTS = 3  # the smallest good sizes, which get full passes of EM before they are compared
_NEGLIGIBLE, _MARGIN = 0.0005, 0.004  # bits a symbol that are never measurable, and that always are
_ENOUGH = 500  # held-out strings; with fewer, that margin is wider in proportion
_HOPELESS = 5  # margins behind the best size, at which shrinking stops
_RULE_COST = 2.0  # the log-likelihood that a rule must add to be worth keeping
_RARE_USES = 1.0, 4.0, 12.0, 36.0  # the discounts that are tried, in uses by all the strings
_UNUSED = 0.1  # uses by all the strings, below which a rule is left out in the end


@dataclass(frozen=True)
class ScoredGrammar:
    """A grammar, and for each held-out string its log2-probability over the mean length."""

    counts: RuleCounts
    scores: Array

    @property
    def score(self) -> float:
        """The held-out log2-probability per symbol; higher is better."""
        return float(self.scores.mean())

    def is_behind(self, other: ScoredGrammar, margins: float = 1) -> bool:
        """Return whether its held-out score trails `other`'s by over `margins` times a tolerance.

        The tolerance is wider when few strings are held out.
        """
        return other.score - self.score > margins * _MARGIN * max(_ENOUGH / len(self.scores), 1)


def smallest_as_good(
    grammars: Sequence[ScoredGrammar], size: Callable[[RuleCounts], float] = lambda c: c.size
) -> ScoredGrammar:
    """Return the smallest grammar whose held-out score is not measurably below the best.

    It must be within two standard errors, and not `is_behind`. `size` is the measure to minimise,
    by default the number of nonterminals.
    """
    best = max(grammars, key=lambda each: each.score)

    def is_as_good(grammar: ScoredGrammar) -> bool:
        """Return whether `grammar` trails the best by at most noise, and is not `is_behind` it."""
        losses = best.scores - grammar.scores
        noise = max(2 * float(losses.std()) / math.sqrt(len(losses)), _NEGLIGIBLE)
        return best.score - grammar.score <= noise and not grammar.is_behind(best)

    return min(filter(is_as_good, grammars), key=lambda each: (size(each.counts), -each.score))


def non_empty(corpus: Corpus) -> Corpus:
    """Return the corpus without its empty strings."""
    return corpus.select(corpus.lengths > 0)


def within_work(corpus: Corpus, work: int, seed: int) -> Corpus:
    """Return a random subset of strings whose cost, by `em.work`, is at most about `work`."""
    return corpus.select(draw(em.work(corpus), work, seed))


def split(examples: Examples, seed: int) -> tuple[Corpus, Corpus] | None:
    """Return the strings to fit and those held out, or None if one part would have no symbol."""
    fit, held_out = map(examples.corpus.select, examples.split(0, _FOLDS, seed))
    return (fit, held_out) if fit.lengths.any() and held_out.lengths.any() else None


class GrammarSearch:
    """One task's view of the strings. All tasks with one `seed` fit and hold out the same ones."""

    def __init__(self, examples: Examples, seed: int, rng: np.random.Generator) -> None:
        """Split the examples into strings to fit and to hold out, and batch both for EM.

        Empty and long strings are left out, and a large corpus is subsampled. If the examples
        cannot be split, both parts are the training strings. `rng` only shuffles the batches.
        """
        parts = split(examples, seed) or (examples.training.corpus,) * 2
        fit, held_out = map(non_empty, parts)
        cut = max(_SHORT, np.median(fit.lengths), np.median(held_out.lengths))
        self.fit = within_work(fit.select(fit.lengths <= cut), _FIT_WORK, seed)
        self.held_out = within_work(held_out.select(held_out.lengths <= cut), _HELD_OUT_WORK, seed)
        self._longest = int(max(self.fit.lengths.max(), self.held_out.lengths.max()))
        self._small, self._medium = (Batches(self.fit, size, rng) for size in (em.SMALL, em.MEDIUM))
        self._all, self._held = Batches(self.fit, em.LARGE), Batches(self.held_out, em.LARGE)

    def scored(self, counts: RuleCounts) -> ScoredGrammar:
        """Return the grammar `counts` with a score for each held-out string.

        A score is the string's log2-probability, divided by the mean length plus 1. Probabilities
        are conditioned on a length of at most `self._longest`. Otherwise, where the search left out
        long strings, a grammar would gain by spending nonterminals on modelling that cut-off.
        """
        short = max(counts.length_probabilities(self._longest).sum(), 1e-300)
        logs = self._held.log_probabilities(counts) - math.log(short)
        return ScoredGrammar(counts, logs / math.log(2) / (self.held_out.lengths.mean() + 1))

    def explore(self, start: RuleCounts) -> RuleCounts:
        """Return the initial grammar `start` fitted by stepwise EM, without unused nonterminals.

        Long steps on small batches shake it out of poor optima.
        """
        steps = min(_EXPLORING_STEPS, 30 + 10 * len(self._small))
        counts = em.stepwise(start, self._small, steps, _EXPLORING_STEP)
        return em.stepwise(em.without_unused(counts), self._medium, 4, 0.6)

    def shrink(
        self, counts: RuleCounts, most: int, report: Callable[[str], object]
    ) -> list[ScoredGrammar]:
        """Remove nonterminals one by one, refitting by EM, until the held-out score falls badly.

        Returns the best grammar on the way and the few smallest that come close to it. Each has at
        most `most` nonterminals.
        """
        path = [self.scored(em.stepwise(counts, self._medium, 6, 0.6))]
        while (counts := path[-1].counts).size > 1:
            report(f"{counts.size - 1} nonterminals")
            counts = em.stepwise(em.one_smaller(counts, self._small), self._medium, 2, 0.6)
            latest = self.scored(em.without_unused(counts))
            if latest.is_behind(path[-1]):  # EM may only need longer
                latest = self.scored(em.stepwise(latest.counts, self._medium, 8, 0.7))
            path = [each for each in path if each.counts.size <= most] + [latest]
            if any(latest.is_behind(each, _HOPELESS) for each in path):
                break
        best = max(path, key=lambda each: each.score)
        close = [each for each in path if not each.is_behind(best, 2)]
        finalists = {each.counts.size: each.counts for each in (best, *close[-_FINALISTS:])}
        return [self.scored(em.full_passes(each, self._all, 3)) for each in finalists.values()]

    def simplify(self, counts: RuleCounts) -> RuleCounts:
        """Return the grammar fitted further by EM, with the counts of rare rules driven to zero.

        Ever larger amounts are subtracted from the rule counts. Of the results that score as well
        on the held-out strings, the one with the least `penalised_loss` wins.
        """
        grammars = [self.scored(em.full_passes(counts, self._all, 10))]
        for uses in _RARE_USES:
            counts = grammars[-1].counts
            for _ in range(8):
                counts = em.full_passes(discounted(counts, uses / len(self.fit)), self._all, 1)
            grammars.append(self.scored(em.full_passes(counts, self._all, 2)))
            if grammars[-1].is_behind(grammars[0]):
                break

        def penalised_loss(each: RuleCounts) -> float:
            """Return the negative log-likelihood of the fitted strings, plus a cost for each rule.

            The held-out strings would not do, since none of them may use a rare rule.
            """
            rules = pruned(each, _UNUSED / len(self.fit)).rules
            return _RULE_COST * rules - float(self._all.log_probabilities(each).sum())

        return smallest_as_good(grammars, penalised_loss).counts


def refit(counts: RuleCounts, corpus: Corpus, alphabet: list[str], seed: int) -> Pcfg:
    """Refit the grammar `counts` by EM on all of `corpus`; return a PCFG without unused rules."""
    empty = float(np.mean(corpus.lengths == 0))
    corpus = non_empty(corpus)
    sample = within_work(corpus, 4 * _FIT_WORK, seed)
    counts = em.full_passes(counts, Batches(sample, em.LARGE), 6)
    if len(sample) < len(corpus):
        counts = em.full_passes(counts, Batches(corpus, em.LARGE), 1)
    return as_pcfg(counts, _UNUSED / len(corpus), alphabet, empty)
