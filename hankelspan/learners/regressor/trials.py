"""Carry out one recipe on one fold, and finish the one that wins."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.learners.base import Note
from hankelspan.learners.regressor.completion import CompletionBlock, spectral
from hankelspan.learners.regressor.counts import additive
from hankelspan.learners.regressor.descent import Descent
from hankelspan.learners.regressor.fits import EXACT, Data, Fit, Units
from hankelspan.learners.regressor.newton import Newton
from hankelspan.learners.regressor.search import Recipe

_NEWTON_EXAMPLES = 6000
_NEWTON_SYMBOLS = 200_000
_NEWTON_WORK = 5e10
_RANKS = 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24
_SLACK = 1.03  # a smaller automaton is preferred up to this multiple of the least error


@dataclass(frozen=True)
class Fitting:
    """`states` is the user's, and bounds every fit's. `parent` is an inherited recipe's start."""

    recipe: Recipe
    data: Data
    held: Data
    states: int | None
    generator: np.random.Generator
    parent: Fit | None = None

    def best(self, report: Note) -> Fit:
        """The recipe's best fit on the held-out data, or the mean if that is no worse."""
        mean = Fit(Operators.zero(self.data.corpus.symbols), float(self.data.values.mean()))
        fits = [mean, *map(self._units.out_of, self._fits(report))]
        fits += [Fit(fit.operators) for fit in fits[1:] if fit.offset]
        allowed = [fit for fit in fits if fit.states <= (self.states or fit.states)]
        if self.recipe.way == "counts":  # the baseline is judged as it is
            return allowed[-1]
        return simplest(allowed, [fit.error(self.held) for fit in allowed], self._rounding)

    def refitted(self, fit: Fit) -> Fit:
        """`fit`, or a better one of its kind now that `data` includes what was held out."""
        units, way = self._units, self.recipe.way
        found: Iterable[Fit] = []
        if way == "newton" and fit.operators.states:
            newton = Newton(fit.offset != 0, _NEWTON_WORK)
            units = units if fit.offset else replace(units, centre=0.0)
            found = [newton.polish(units.into(fit), units.of(self.data), 10)]
        elif way == "completion":
            found = self._completed([fit.operators.states])
        elif way == "counts" and fit.operators.states:
            found = self._fits(str)
        fits = [each for each in map(units.out_of, found) if each.states <= fit.states]
        return min([fit, *fits], key=lambda each: each.error(self.data))

    @property
    def _units(self) -> Units:
        if self.recipe.way == "counts":  # its own first state carries the offset
            return Units(0.0, 1.0)
        return (Units.levelled if self.recipe.levelled else Units.centred)(self.data)

    @property
    def _rounding(self) -> float:
        return EXACT * float(self.data.values.var())

    def _fits(self, report: Note) -> Iterable[Fit]:
        recipe, units = self.recipe, self._units
        if recipe.way == "mean":
            return []
        if recipe.way == "counts":
            return [additive(self.data, recipe.penalty)]
        if recipe.way == "completion":
            return self._completed([self._wanted] if self.states else _RANKS)
        if recipe.way == "newton":
            return self._shrinking()
        descent = Descent(recipe.size, recipe.penalty, recipe.summed)
        return [descent.fit(units.of(self.data), units.of(self.held), self.generator, report)]

    @property
    def _wanted(self) -> int:
        """The states that the user leaves to the operators."""
        return self.states - (not self.recipe.levelled) if self.states else 0

    def _completed(self, ranks: Sequence[int]) -> Iterator[Fit]:
        for block in CompletionBlock.of(self._units.of(self.data), self.recipe.size).completions():
            yield from map(Fit, spectral(block, ranks))

    def _shrinking(self) -> Iterator[Fit]:
        """A fit, then smaller ones while they do about as well."""
        count = int(min(_NEWTON_SYMBOLS / len(self.data.corpus.text), 1) * len(self.data))
        data = self.data.sample(min(max(count, 10), _NEWTON_EXAMPLES), self.generator)
        data, held = self._units.of(data), self._units.of(self.held)
        newton = Newton(not self.recipe.levelled, _NEWTON_WORK)
        if self.parent and self.parent.operators.states:
            fit = newton.inherit(self._units.into(self.parent), data, self.recipe.size)
        else:
            fit = newton.grow(data, self.recipe.size, self.recipe.steady, self.generator)
        yield fit
        least = fit.error(held)
        newton.work = _NEWTON_WORK * (1 if self.states or least < 1e-3 else 0.3)
        for smaller in newton.shrink(fit, data):
            yield smaller
            least = min(least, error := smaller.error(held))
            if smaller.operators.states <= self._wanted or (
                not self.states and error > max(1.2 * least, EXACT)
            ):
                return


def simplest(fits: Sequence[Fit], errors: Sequence[float], rounding: float) -> Fit:
    """The fewest states among the fits whose error is about the least."""
    enough = max(_SLACK * min(errors), rounding)
    close = (place for place, error in enumerate(errors) if error <= enough)
    return fits[min(close, key=lambda place: (fits[place].states, errors[place]))]
