"""Learn an automaton actively: test it on samples, and add the states that its errors reveal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.errors import option
from hankelspan.learners.distill.growth import grow_table
from hankelspan.learners.distill.judge import MAX_NOISE, ROUNDING, Judge
from hankelspan.learners.distill.oracle import Oracle, concatenations, lengths_of
from hankelspan.learners.distill.positive import fit_positive
from hankelspan.learners.distill.samples import Sampler
from hankelspan.learners.distill.table import ObservationTable, table_bases
from hankelspan.options.distilling import DistillOptions

_QUICK_SAMPLE = 300  # strings in the first sample of each round
_THOROUGH_SAMPLE = 3000  # at least this many strings are tried before an automaton is accepted
_SEARCH_SAMPLE = 12_000  # strings in each further sample of a sparse function
_TEST_SAMPLE = 1000  # strings for the reported error
_MAX_STALLS = 4  # rounds in a row whose counterexamples reveal no new state
_POSITIVE_FIT_SHARE = 0.25  # of the budget
_POSITIVE_FIT_SYMBOLS = 5000  # with more, a positive fit is slow and has next to no states


@dataclass(frozen=True)
class Distillate:
    """The result of distillation.

    `errors` are the relative errors on strings that the automaton was not fitted to. It `converged`
    if the search ended with no counterexample and queries to spare, and none of those strings errs
    by more than 10 times the tolerance, or 1e-6 if that is more. The search may have raised the
    tolerance.
    """

    automaton: Operators
    errors: Array
    queries: int
    converged: bool


class ActiveLearner:
    """One run of distillation of the function `ask`. `given` are strings that the user supplied.

    The queries depend only on the options and the answers, so a resumed run repeats them exactly.
    """

    def __init__(
        self,
        ask: Callable[[list[str]], Array],
        options: DistillOptions,
        given: list[str],
        note: Callable[[str], object],
    ) -> None:
        """Start with an empty observation table and the zero automaton; nothing is queried yet.

        `ask` weighs a batch of strings, `given` are the user's strings to test on, and `note`
        receives warnings.
        """
        self.options = options
        self.note = note
        self.oracle = Oracle(ask, len(options.alphabet), options.budget)
        self.judge = Judge(self.oracle, options.tolerance)
        self.generator = np.random.default_rng(options.seed)
        self.sampler = Sampler(self.oracle, given, options.sample_length, self.generator)
        self.table = ObservationTable(self.oracle, [], [])
        self.best = Operators.zero(len(options.alphabet))
        self.test_size = min(_TEST_SAMPLE, max(options.budget // 40, 2))

    def distill(self) -> Distillate:
        """Learn an automaton from queries to the function, and return it with its test errors.

        It grows the table, drops needless states, and tries a fit with positive weights if that may
        help.
        """
        judge = self.judge
        converged = self._grow()
        automaton = self.best = judge.smallest(self.table, self.best)
        if not converged and self._positive_fit_may_help and self.oracle.remaining > self.test_size:
            automaton = self._try_positive_fit()
        strings = self._test_strings(automaton)
        allowed = max(10 * judge.tolerance, 1e-6)
        converged &= bool((judge.errors(automaton, strings) <= allowed).all())
        self._warn(automaton, converged)
        errors = judge.errors(automaton, strings, ROUNDING)
        return Distillate(automaton, errors, len(self.oracle.known), converged)

    @property
    def _positive_fit_may_help(self) -> bool:
        """Whether it is worth also fitting an automaton whose weights are all positive.

        It is if the target function is positive, its alphabet is small, and the error of the
        automaton from the observation table is still more than noise.
        """
        suited = self.oracle.positive and self.oracle.symbols <= _POSITIVE_FIT_SYMBOLS
        history = self.judge.history
        return suited and len(history) > 0 and history[-1] > MAX_NOISE

    @property
    def _reserve(self) -> int:
        """The queries set aside for the final test, and for any fit with positive weights."""
        if self._positive_fit_may_help:
            return self.test_size + int(_POSITIVE_FIT_SHARE * self.options.budget)
        return self.test_size

    @property
    def _available(self) -> int:
        """The number of queries that growing the table may still use."""
        return max(self.oracle.remaining - self._reserve, 0)

    def _grow(self) -> bool:
        """Grow the table from counterexamples, in rounds, keeping the best automaton in `best`.

        Returns True if no counterexample is left, and False if the budget or the limit on states is
        reached or growth stalls. Errors below `MAX_NOISE` that reveal no new state are taken for
        rounding, and raise the tolerance to 3 times the largest, but no higher than that bound.
        """
        judge = self.judge
        stalls = 0
        while stalls < _MAX_STALLS:
            counterexamples, worst = self._find_counterexamples()
            if not counterexamples:
                return self._available > 0
            table = self._larger_table(counterexamples)
            if table is None:
                return False
            if table is self.table:
                stalls += 1
                if worst < MAX_NOISE:
                    judge.tolerance = max(judge.tolerance, min(3 * worst, MAX_NOISE))
            else:
                stalls = 0
                self.table = table
                self._update_best(counterexamples)
                judge.end_round(self.best)
        return False

    def _larger_table(self, counterexamples: list[str]) -> ObservationTable | None:
        """Return the observation table with states added from `counterexamples`.

        Returns the same table if they reveal no new state, and None if the query budget or the
        limit on states forbids growth. It grows by up to half its states, or by 4 if that is more;
        near the end of the budget, by fewer, from the shortest counterexamples. It may reach about
        twice the limit on states, since a larger table still improves the smaller automaton.
        """
        size = len(self.table)
        affordable = (size**2 + self._available / (self.oracle.symbols + 1)) ** 0.5 - size
        new_states = int(min(max(size // 2, 4), affordable + 1))
        if self.options.states:
            new_states = min(new_states, 2 * self.options.states + 4 - size)
        while new_states > 0:
            table = grow_table(self.table, counterexamples, new_states, self._reserve)
            if table is not None:
                return table
            counterexamples = sorted(counterexamples, key=len)
            new_states //= 2
        return None

    def _update_best(self, counterexamples: list[str]) -> None:
        """Set `best` to the best of itself and the automata from the current observation table.

        The first 3 `counterexamples` are first added to the strings on which they are compared.
        """
        self.judge.witnesses += counterexamples[:3]
        self.best = self.judge.best(self.table, self.best, self.options.states)

    def _find_counterexamples(self) -> tuple[list[str], float]:
        """Test the best automaton on samples until one has strings that it weighs wrongly.

        Returns those strings and their largest error, or ([], 0.0) if no sample has any. Their
        order is random, but favours large errors and short strings.
        """
        for strings in self._samples():
            errors = self._test_best(strings)
            wrong = np.flatnonzero(errors > self.judge.tolerance)
            if len(wrong):
                jitter = self.generator.random(len(errors))
                priority = np.minimum(errors, 0.1) * jitter / (lengths_of(strings) + 3)
                order = wrong[np.argsort(-priority[wrong])]
                return [strings[i] for i in order], float(errors.max())
        return [], 0.0

    def _samples(self) -> Iterator[list[str]]:
        """Yield batches of random strings to search for counterexamples, within the query budget.

        A small batch is followed by a large one. More follow for a sparse function, whose states
        may hide among its zeros, and more still if it looks like a distribution with missing mass.
        """
        quick = min(_QUICK_SAMPLE, self.options.budget // 60 + 3)
        if count := min(quick, math.ceil(self._available / 2)):
            yield self.sampler.typical(self.best, count)
        sizes = [max(_THOROUGH_SAMPLE, len(self.table) ** 2 * self.oracle.symbols // 4)]
        if self.oracle.sparse and abs(self.best.total() - 1) > 1e-7:
            sizes += [_SEARCH_SAMPLE] * (12 if self._lacks_mass(self.best) else 2)
        for size in sizes:
            if count := min(size, math.ceil(self._available / 4)):
                yield self.sampler.thorough(self.best, self.table, count)

    def _lacks_mass(self, automaton: Operators) -> bool:
        """Return whether `automaton` sums to under 1, though the function seems a distribution.

        That is assumed only of a sparse function whose weights have one sign.
        """
        return self.oracle.sparse and not self.oracle.signed and 0 < automaton.total() < 1 - 1e-6

    def _test_best(self, strings: list[str]) -> Array:
        """Return the error of the best automaton so far on each of `strings`.

        If the observation table's full automaton is right where the best one is wrong, too many
        states were dropped, and the best is first chosen anew. Some of the strings join the judge's
        validation set.
        """
        judge = self.judge
        errors = judge.errors(self.best, strings)
        judge.remember(strings)
        wrong = errors > judge.tolerance
        if self.best.states < len(self.table) and wrong.any():
            full_errors = judge.errors(self.table.automaton(len(self.table)), strings)
            fixable = np.flatnonzero(wrong & (full_errors <= judge.tolerance))
            if len(fixable):
                self._update_best([strings[i] for i in fixable])
                return judge.errors(self.best, strings)
        return errors

    def _try_positive_fit(self) -> Operators:
        """Fit a positive automaton, and return it or the table's, whichever errs less.

        They are compared on new strings sampled from both.
        """
        oracle, recent = self.oracle, self.judge.recent
        queries = 4 * (oracle.remaining - self.test_size) // 5
        rivals = self.best, fit_positive(self.sampler, recent, queries, self.options.states)
        count = min(oracle.remaining - self.test_size, _TEST_SAMPLE) // 2
        new = oracle.unknown(s for rival in rivals for s in self.sampler.typical(rival, count))
        return min(rivals, key=lambda rival: self.judge.errors(rival, new or recent).mean())

    def _test_strings(self, automaton: Operators) -> list[str]:
        """Return test strings that `automaton` was not fitted to, on which to report its error.

        They are sampled strings that have never been queried. If the sample has none, and the
        automaton comes from the observation table, its queried strings outside the table are used.
        """
        count = min(self.test_size, self.oracle.remaining)
        sample = self.sampler.typical(automaton, 2 * count + 20)
        new = self.oracle.unknown(sample)[:count]
        if new or automaton is not self.best:
            return new
        bases = table_bases(self.oracle, self.table.prefixes, self.table.suffixes)
        fitted = {string for basis in bases for string in concatenations(*basis)}
        return [string for string in sample if string in self.oracle.known and string not in fitted]

    def _warn(self, automaton: Operators, converged: bool) -> None:
        """Tell the user if the result is the zero function, or seems to lack probability mass."""
        if not self.oracle.nonzero:
            self.note(
                f"All {len(self.oracle.known):,} sequences that were tried weigh 0, and so does "
                f"the automaton. Pass some that have a nonzero weight as {option('sequences')}."
            )
        elif not automaton.states:
            self.note(f"No automaton was found that does better than 0. Raise {option('budget')}.")
        elif converged and self._lacks_mass(automaton):
            self.note(
                f"The weights add up to {automaton.total():.6g}. If they should add up to 1, the "
                f"rest lies on sequences that were not found; pass some as {option('sequences')}."
            )
