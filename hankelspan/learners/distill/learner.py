"""Learn an automaton by asking: try it on samples, and add the states that its mistakes reveal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.distill.growth import grown
from hankelspan.learners.distill.judge import ROUNDING, SMALL, Judge
from hankelspan.learners.distill.oracle import Oracle, joined, lengths_of
from hankelspan.learners.distill.positive import positive_fit
from hankelspan.learners.distill.samples import Sampler
from hankelspan.learners.distill.table import ObservationTable, sides_of
from hankelspan.options.distilling import DistillOptions

_SAMPLE = 300  # strings a round
_THOROUGH = 3000  # strings, at least, before an automaton is believed
_SEARCH = 12_000  # strings in each further sample
_TEST = 1000  # strings for the reported error
_FITTING = 0.25  # of the budget, for a positive fit
_FITTED_SYMBOLS = 5000  # with more, such a fit is slow and has next to no states


@dataclass(frozen=True)
class Distillate:
    """`errors` are of strings that the automaton was not fitted to."""

    automaton: Operators
    errors: Array
    queries: int
    converged: bool


class ActiveLearner:
    """Its course depends on the options and the answers alone, so a second run retraces it."""

    def __init__(
        self, ask: Callable[[list[str]], Array], options: DistillOptions, given: list[str],
        note: Callable[[str], object],
    ) -> None:  # fmt: skip
        self.options, self.note = options, note
        self.oracle = Oracle(ask, len(options.alphabet), options.budget)
        self.judge = Judge(self.oracle, options.tolerance)
        self.generator = np.random.default_rng(options.seed)
        self.sampler = Sampler(self.oracle, given, options.sample_length, self.generator)
        self.table, self.best = (
            ObservationTable(self.oracle, [], []),
            Operators.zero(len(options.alphabet)),
        )
        self.tests = min(_TEST, max(options.budget // 40, 2))

    def distill(self) -> Distillate:
        converged, judge = self._grow(), self.judge
        found = self.best = judge.smallest(self.table, self.best)
        if not converged and self._rough and self.oracle.left > self.tests:
            found = self._better_of_two()
        strings = self._unfitted(found)
        converged &= bool((judge.errors(found, strings) <= max(10 * judge.tolerance, 1e-6)).all())
        self._warn(found, converged)
        errors = judge.errors(found, strings, ROUNDING)
        return Distillate(found, errors, len(self.oracle.known), converged)

    @property
    def _rough(self) -> bool:
        """Whether a positive fit may yet do better than the table."""
        suited = self.oracle.positive and self.oracle.symbols <= _FITTED_SYMBOLS
        return suited and [0, *self.judge.history][-1] > SMALL

    @property
    def _spare(self) -> int:
        """The queries that the table must leave."""
        return self.tests + self._rough * int(_FITTING * self.options.budget)

    @property
    def _free(self) -> int:
        return max(self.oracle.left - self._spare, 0)

    def _grow(self) -> bool:
        """Whether it ended for want of mistakes. Small ones that show no state are rounding."""
        failures, judge = 0, self.judge
        while failures < 4:
            wrong, worst = self._mistakes()
            if not wrong:
                return self._free > 0
            if (table := self._grown(wrong)) is None:
                return False
            if table is self.table:
                failures += 1
                judge.tolerance = max(judge.tolerance, min(3 * worst, SMALL))
            else:
                failures, self.table = 0, table
                self._choose(wrong)
                judge.record(self.best)
        return False

    def _grown(self, wrong: list[str]) -> ObservationTable | None:
        """By half; towards the end of the budget by less, and from the shortest mistakes. Where
        the states are limited, a table of twice their number still improves them."""
        size, states = len(self.table), self.options.states
        affordable = (size**2 + self._free / (self.oracle.symbols + 1)) ** 0.5 - size
        wanted = int(min(max(size // 2, 4), affordable + 1))
        wanted = min(wanted, 2 * states + 4 - size) if states else wanted
        while wanted > 0:
            if (table := grown(self.table, wrong, wanted, self._spare)) is not None:
                return table
            wrong, wanted = sorted(wrong, key=len), wanted // 2
        return None

    def _choose(self, wrong: list[str]) -> None:
        self.judge.witnesses += wrong[:3]
        self.best = self.judge.best(self.table, self.best, self.options.states)

    def _mistakes(self) -> tuple[list[str], float]:
        """From the first sample that has any, the gross and short first; and the worst error."""
        for strings in self._samples():
            errors = self._tried(strings)
            if len(wrong := np.flatnonzero(errors > self.judge.tolerance)):
                chance = self.generator.random(len(errors))
                urge = np.minimum(errors, 0.1) * chance / (lengths_of(strings) + 3)
                return [strings[i] for i in wrong[np.argsort(-urge[wrong])]], float(errors.max())
        return [], 0.0

    def _samples(self) -> Iterator[list[str]]:
        """A small one, then a large one. More follow if states may be hiding among zeros, and
        more still if the function looks like a distribution of which a part is missing."""
        if count := min(_SAMPLE, self.options.budget // 60 + 3, -(-self._free // 2)):
            yield self.sampler.typical(self.best, count)
        counts = [max(_THOROUGH, len(self.table) ** 2 * self.oracle.symbols // 4)]
        if self.oracle.sparse and abs(self.best.total() - 1) > 1e-7:
            counts += [_SEARCH] * (12 if self._missing(self.best) else 2)
        for wanted in counts:
            if count := min(wanted, -(-self._free // 4)):
                yield self.sampler.thorough(self.best, self.table, count)

    def _missing(self, automaton: Operators) -> bool:
        return self.oracle.sparse and not self.oracle.signed and 0 < automaton.total() < 1 - 1e-6

    def _tried(self, strings: list[str]) -> Array:
        """The best automaton's errors, after it has been given back states that they call for."""
        judge, size = self.judge, len(self.table)
        errors = judge.errors(self.best, strings)
        judge.remember(strings)
        if self.best.states < size and (wrong := errors > judge.tolerance).any():
            whole = judge.errors(self.table.automaton(size), strings)
            if len(mended := np.flatnonzero(wrong & (whole <= judge.tolerance))):
                self._choose([strings[place] for place in mended])
                return judge.errors(self.best, strings)
        return errors

    def _better_of_two(self) -> Operators:
        """The table's automaton or a positive fit, by their errors on new samples of both."""
        oracle, recent = self.oracle, self.judge.recent
        queries = 4 * (oracle.left - self.tests) // 5
        rivals = self.best, positive_fit(self.sampler, recent, queries, self.options.states)
        count = min(oracle.left - self.tests, _TEST) // 2
        new = oracle.unknown(s for each in rivals for s in self.sampler.typical(each, count))
        return min(rivals, key=lambda each: self.judge.errors(each, new or recent).mean())

    def _unfitted(self, automaton: Operators) -> list[str]:
        """New strings. If the samples hold none, those in no block will do for a table's."""
        count = min(self.tests, self.oracle.left)
        drawn = self.sampler.typical(automaton, 2 * count + 20)
        if (new := self.oracle.unknown(drawn)[:count]) or automaton is not self.best:
            return new
        sides = sides_of(self.oracle, self.table.prefixes, self.table.suffixes)
        fitted = {string for pair in sides for string in joined(*pair)}
        return [string for string in drawn if string in self.oracle.known and string not in fitted]

    def _warn(self, automaton: Operators, converged: bool) -> None:
        if not self.oracle.nonzero:
            self.note(
                f"All {len(self.oracle.known):,} sequences that were tried weigh 0, and so does "
                "the automaton. Give some that weigh more as `sequences`."
            )
        elif not automaton.states:
            self.note("No automaton was found that does better than 0. Raise `budget`.")
        elif converged and self._missing(automaton):
            self.note(
                f"The weights add up to {automaton.total():.6g}. If they should add up to 1, the "
                "rest lies on sequences that were not found; give some as `sequences`."
            )
