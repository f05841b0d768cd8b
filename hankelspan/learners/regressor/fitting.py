"""Fit one recipe on one fold, and refit the winner on all training examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.learners.base import Note
from hankelspan.learners.regressor.completion import CompletionBlock, spectral_automata
from hankelspan.learners.regressor.descent import GradientDescent
from hankelspan.learners.regressor.fits import EXACT, Fit, LabelScaling, RegressionData
from hankelspan.learners.regressor.newton import LevenbergMarquardt
from hankelspan.learners.regressor.ridge import fit_ridge
from hankelspan.learners.regressor.search import Recipe

_NEWTON_EXAMPLES = 6000  # at most
_NEWTON_SYMBOLS = 200_000  # at most
_NEWTON_BUDGET = 5e10  # multiplications
_RANKS = 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24  # that are read off a completed block
_SLACK = 1.03  # a smaller automaton is preferred up to this multiple of the least error


@dataclass(frozen=True)
class RecipeFitter:
    """Fits the automata of one recipe to `data`, and chooses among them on `held_out`.

    `max_states` is the user's limit, if any. `parent` is the start of an inherited recipe.
    """

    recipe: Recipe
    data: RegressionData
    held_out: RegressionData
    max_states: int | None
    generator: np.random.Generator
    parent: Fit | None = None

    def best_fit(self, report: Note) -> Fit:
        """Fit automata; return the one with the fewest states and about the least held-out error.

        The constant mean competes too, as does each fit without its additive offset. Fits above
        `max_states` are dropped. A ridge regression within that limit is returned without
        comparison.
        """
        mean = Fit(Operators.zero(self.data.corpus.symbols), float(self.data.values.mean()))
        fits = [mean, *map(self._scaling.unscale_fit, self._candidates(report))]
        fits += [Fit(fit.operators) for fit in fits[1:] if fit.offset]
        allowed = [fit for fit in fits if not self.max_states or fit.states <= self.max_states]
        if self.recipe.way == "counts":  # the baseline is judged as it is
            return allowed[-1]
        rounding = EXACT * float(self.data.values.var())
        return simplest_fit(allowed, [fit.error(self.held_out) for fit in allowed], rounding)

    def refit(self, fit: Fit) -> Fit:
        """Refit `fit` on all of `data`; return the old or the new fit, whichever errs less there.

        `data` now includes what was held out. The result has no more states than `fit`. A constant,
        or a fit found by gradient descent, is returned unchanged.
        """
        scaling = self._scaling
        way = self.recipe.way
        candidates: Iterable[Fit] = []
        if way == "newton" and fit.operators.states:
            optimiser = LevenbergMarquardt(fit.offset != 0, _NEWTON_BUDGET)
            if not fit.offset:
                scaling = replace(scaling, centre=0.0)
            candidates = [optimiser.minimise(scaling.scale_fit(fit), scaling.scale(self.data), 10)]
        elif way == "completion":
            candidates = self._completion_fits([fit.operators.states])
        elif way == "counts" and fit.operators.states:
            candidates = [fit_ridge(self.data, self.recipe.penalty)]
        fits = [each for each in map(scaling.unscale_fit, candidates) if each.states <= fit.states]
        return min([fit, *fits], key=lambda each: each.error(self.data))

    @property
    def _scaling(self) -> LabelScaling:
        """The transform that is applied to the regression targets before fitting.

        Ridge regression has none. A `levelled` recipe evens out their size across sequence
        lengths, and any other standardises them.
        """
        if self.recipe.way == "counts":  # its own first state carries the offset
            return LabelScaling(0.0, 1.0)
        if self.recipe.levelled:
            return LabelScaling.by_length(self.data)
        return LabelScaling.standard(self.data)

    @property
    def _operator_states(self) -> int:
        """The most states that the fitted automaton may have, or 0 for no limit.

        It is `max_states`, less one if a state is reserved to add back the labels' mean.
        """
        if not self.max_states:
            return 0
        return self.max_states if self.recipe.levelled else self.max_states - 1

    def _candidates(self, report: Note) -> Iterable[Fit]:
        """Run the recipe's fitting method on the scaled labels, and return the fitted automata.

        The method "mean", which predicts a constant, returns an empty list.
        """
        recipe = self.recipe
        if recipe.way == "mean":
            return []
        if recipe.way == "counts":
            return [fit_ridge(self.data, recipe.penalty)]
        if recipe.way == "completion":
            return self._completion_fits([self._operator_states] if self.max_states else _RANKS)
        if recipe.way == "newton":
            return self._newton_fits()
        descent = GradientDescent(recipe.size, recipe.penalty, recipe.summed)
        data, held_out = map(self._scaling.scale, (self.data, self.held_out))
        return [descent.fit(data, held_out, self.generator, report)]

    def _completion_fits(self, ranks: Sequence[int]) -> Iterator[Fit]:
        """Yield automata learned by SVD from a Hankel matrix of labels with its gaps filled in.

        There is one for each penalty of the matrix completion and each number of states in `ranks`.
        """
        block = CompletionBlock.from_data(self._scaling.scale(self.data), self.recipe.size)
        for completed in block.completions():
            yield from map(Fit, spectral_automata(completed, ranks))

    def _newton_fits(self) -> Iterator[Fit]:
        """Yield a Levenberg-Marquardt fit to a data sample, then fits with ever fewer states.

        The first starts from `parent` if there is one, and otherwise at random. They end at the
        user's limit on states, or without one when the held-out error rises by a fifth.
        """
        scaling = self._scaling
        count = int(min(_NEWTON_SYMBOLS / len(self.data.corpus.text), 1) * len(self.data))
        sample = self.data.sample(min(max(count, 10), _NEWTON_EXAMPLES), self.generator)
        data, held_out = scaling.scale(sample), scaling.scale(self.held_out)
        size = self.recipe.size
        optimiser = LevenbergMarquardt(not self.recipe.levelled, _NEWTON_BUDGET)
        if self.parent and self.parent.operators.states:
            fit = optimiser.from_larger_fit(scaling.scale_fit(self.parent), data, size)
        else:
            fit = optimiser.from_random_start(data, size, self.recipe.steady, self.generator)
        yield fit
        least_error = fit.error(held_out)
        optimiser.budget = _NEWTON_BUDGET * (1 if self.max_states or least_error < 1e-3 else 0.3)
        for smaller in optimiser.smaller_fits(fit, data):
            yield smaller
            error = smaller.error(held_out)
            least_error = min(least_error, error)
            if smaller.operators.states <= self._operator_states:
                return
            if not self.max_states and error > max(1.2 * least_error, EXACT):
                return


def simplest_fit(fits: Sequence[Fit], errors: Sequence[float], rounding: float) -> Fit:
    """Return the fit with the fewest states among those whose error is about the least.

    Any error up to `rounding` counts as the least.
    """
    limit = max(_SLACK * min(errors), rounding)
    close = (i for i, error in enumerate(errors) if error <= limit)
    return fits[min(close, key=lambda i: (fits[i].states, errors[i]))]
