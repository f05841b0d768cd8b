"""The regressor: a weighted automaton whose weight of a sequence is the predicted number."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.examples import Examples
from hankelspan.learners.regressor.completion import CompletionBlock
from hankelspan.learners.regressor.fits import (
    EXACT,
    MAX_ERROR,
    Fit,
    mean_automaton,
    mean_prediction,
)
from hankelspan.learners.regressor.fitting import RecipeFitter, simplest_fit
from hankelspan.learners.regressor.search import (
    Recipe,
    best_recipe,
    is_exact,
    mean_scores,
    next_round,
)
from hankelspan.learners.regressor.validation import (
    assess,
    fold_masks,
    label_unit,
    power_of_two,
    scaled_data,
    training_fences,
)
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus

_MAX_WEIGHTS = 5e7
_MAX_STATES = 256


@dataclass(frozen=True)
class FittedAutomaton(Trial):
    """The result of one recipe on one fold.

    `error` is the held-out squared error over the variance of all labels, and `score` is 1 less
    that. Where nothing is held out, the error is on the training data and there is no score.
    """

    fit: Fit | None = None
    error: float = 1.0


@dataclass(frozen=True)
class RegressorLearner(Learner):
    """A regressor that predicts `unit` × the mean value of the automata in `members`.

    `shares` holds the symbols' frequencies in training, `mean` the mean label, and `longest` the
    greatest length. `way` is the method of the winning `Recipe`.

    If the fit failed on the far longer sequences of training, any above the length `trusted` gets
    the mean. `outliers` counts the extreme labels that the fit ignores.
    """

    kind: ClassVar[str] = "regressor"
    trial: ClassVar[type[Trial]] = FittedAutomaton

    alphabet: list[str]
    members: list[Fit]
    shares: Array
    unit: float
    mean: float
    longest: int
    way: str
    held_out_r2: float | None
    trusted: int | None = None
    outliers: int = 0
    assessment: Assessment | None = None

    @classmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        """Refuse too few examples, only empty ones, non-finite labels, or too many states.

        Warns through `note` of constant labels, of under 20 examples, and of sequences too long for
        the Hankel matrix completion method, if that was chosen.
        """
        data = scaled_data(examples.training, label_unit(examples))
        if len(data) < 2:
            raise InputError(f"A regressor needs at least 2 examples, and has {len(data)}.")
        if not data.corpus.lengths.any():
            raise InputError("Every training sequence is empty. Check the order of the columns.")
        if (options.states or 0) > _MAX_STATES:
            raise InputError(
                f"{option('states')} is {options.states:,}, and a regressor's limit is "
                f"{_MAX_STATES}, since its training time grows with their square."
            )
        if (weights := len(examples.alphabet) * (options.states or 1) ** 2) > _MAX_WEIGHTS:
            raise InputError(
                f"{options.states:,} states over {len(examples.alphabet):,} symbols are "
                f"{weights:,} weights, and the limit is {_MAX_WEIGHTS:,.0f}. Lower "
                f"{option('states')}."
            )
        if np.ptp(data.values) == 0:
            note(f"Every label is {examples.labels[0]:g}, so every prediction will be.")
        elif len(data) < 20:
            note(f"{len(data)} examples are too few to choose settings on; expect a rough model.")
        if options.method == "completion":
            inside = int(CompletionBlock.from_data(data, 50).counts.sum())
            if inside < min(len(data) / 20, 100):
                note(
                    f"Only {inside:,} of {len(data):,} sequences are short enough to lie in the "
                    "Hankel block, and completion learns from no others. Try "
                    f"{option('method', 'direct')}."
                )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """Return the next round of methods and hyperparameters to try, or [] to end the search."""
        return next_round(sizes, options, done)

    @classmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> FittedAutomaton:
        """Fit one method with its hyperparameters on one fold; return the fit and its held-out R².

        That R² is relative to the variance of all labels, and outliers' errors are bounded in it.
        It is None if nothing is held out.

        The first task, whose `setting` is empty, only looks for outliers. Its score is the fraction
        of examples that are not outliers, or None if there are no outliers.
        """
        data = scaled_data(examples, label_unit(examples))
        fences = training_fences(examples)
        is_outlier = fences.is_outlier(data)
        if not setting.values:
            return FittedAutomaton(1 - float(is_outlier.mean()) if is_outlier.any() else None)
        recipe = Recipe.from_setting(setting)
        parent = needs[0].fit if needs else None
        in_train, held_out = fold_masks(examples, setting.values["fold"], options.seed)
        used = ~(is_outlier & recipe.trimmed)
        train = data.select(in_train & used if (in_train & used).any() else in_train)
        tuning = data.select(held_out & used) if (held_out & used).any() else train
        generator = np.random.default_rng([options.seed, crc32(setting.name.encode())])
        fitter = RecipeFitter(recipe, train, tuning, options.states, generator, parent)
        fit = fitter.best_fit(report)

        test = data.select(held_out) if held_out.any() else train
        losses = fences.losses(test, mean_prediction([fit], test.corpus))
        constant = np.full(len(data), data.values[~is_outlier].mean())
        variance = float(fences.losses(data, constant).mean()) or 1.0
        error = float(np.fmin(losses, MAX_ERROR).mean()) / variance
        return FittedAutomaton(1 - error if held_out.any() else None, fit, error)

    @classmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the regressor from the winning method's fits, and assess it on held-out data.

        Of gradient descent, the folds' fits within twice the least error are averaged, or the best
        is taken if the user limits the states. Of any other method, the best fit is refitted.
        Errors and the refit use all training examples, less the outliers if the winning method
        leaves them out.
        """
        done, trials = done[1:], trials[1:]  # the first task only looked for outliers
        recipe = _winning_recipe(done, trials)
        unit = label_unit(examples)
        training = scaled_data(examples.training, unit)
        data = training.select(~(training_fences(examples).is_outlier(training) & recipe.trimmed))
        fold_fits = {
            setting.values["fold"]: trial.fit
            for setting, trial in zip(done, trials, strict=True)
            if Recipe.from_setting(setting) == recipe
        }
        ranked = sorted(fold_fits.values(), key=lambda fit: fit.error(data))
        if recipe.way != "descent":
            fitter = RecipeFitter(recipe, data, data, options.states, np.random.default_rng(0))
            members = [fitter.refit(ranked[0])]
        elif options.states:
            members = ranked[:1]
        else:
            max_error = 2 * ranked[0].error(data)
            members = [fit for fit in ranked if fit.error(data) <= max_error]

        verdict = assess(examples, options, recipe, fold_fits, members, mean_scores(done))
        counts = np.bincount(training.corpus.text, minlength=len(examples.alphabet) + 1)[1:]
        seen = counts > 0
        return cls(
            alphabet=list(compress(examples.alphabet, seen)),
            members=[_keep_symbols(fit, seen) for fit in members],
            shares=counts[seen] / counts.sum(),
            unit=unit,
            mean=unit * float(data.values.mean()),
            longest=int(training.corpus.lengths.max()),
            way=recipe.way,
            held_out_r2=verdict.assessment.model if verdict.assessment else None,
            trusted=verdict.trusted,
            outliers=verdict.outliers,
            assessment=verdict.assessment,
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return a dict for each sequence with its predicted `value`, which is None on overflow.

        An unseen symbol acts as the average one, and a sequence over the length limit
        `self.trusted` gets the mean label. Each of these cases sends a warning to `note`. `top` is
        ignored.
        """
        corpus = Corpus.encode(sequences, self.alphabet)
        if corpus.text.max() > len(self.alphabet):
            note("Some symbols were unseen in training. Each is taken for an average symbol.")
        with np.errstate(over="ignore"):
            values = self.unit * mean_prediction(self._members_with_unseen, corpus)
        if self.trusted is not None and (long := corpus.lengths > self.trusted).any():
            values[long] = self.mean
            note(
                f"Sequences of over {self.trusted:,} symbols get the mean label, which in training "
                "predicted such sequences better than the automaton did."
            )
        if not np.isfinite(values).all():
            note(
                "Some values overflow, and are null. "
                f"The longest training sequence had {self.longest:,} symbols."
            )
        return [{"value": value if math.isfinite(value) else None} for value in values.tolist()]

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Return R², the root mean squared error and the mean absolute error.

        R² is None where the labels do not vary, and all three are None if a value overflows. The
        key `overflows` then counts such values.
        """
        truth = np.array(labels, float)
        values = np.array([result["value"] for result in results], float)
        if overflows := int(np.isnan(values).sum()):
            return {"r2": None, "rmse": None, "mae": None, "overflows": overflows}
        unit = power_of_two(np.append(truth, values))
        truth = truth / unit
        residuals = values / unit - truth
        rmse = _root_mean_square(residuals)
        spread = _root_mean_square(truth - truth.mean())
        return {
            "r2": 1 - min(rmse / spread, 1e150) ** 2 if spread and np.ptp(truth) else None,
            "rmse": min(unit * rmse, sys.float_info.max),
            "mae": min(unit * float(abs(residuals).mean()), sys.float_info.max),
        }

    def describe(self) -> dict[str, Any]:
        """Return the fitting method, the model's size, its held-out R² and its outlier handling."""
        states = sum(fit.operators.states for fit in self.members)
        if any(fit.offset for fit in self.members):
            states += 1
        return {
            "method": "completion" if self.way == "completion" else "direct",
            "states": max(states, 1),
            "held_out_r2": self.held_out_r2,
            "automata": len(self.members),
            "fitted_by": self.way,
            "outliers": self.outliers,
            "longest_trusted": self.trusted,
            "symbols": len(self.alphabet),
        }

    def to_automaton(self) -> Automaton:
        """Return the mean of the fitted automata as one automaton, in the labels' own units.

        It does not give the mean label to sequences longer than `trusted`, as `apply` does.
        """
        mean = mean_automaton(self.members)
        return replace(mean, final=mean.final * self.unit).with_names(self.alphabet)

    @cached_property
    def _members_with_unseen(self) -> list[Fit]:
        """The fitted automata, each with its mean transition matrix appended for unseen symbols."""

        def with_unseen(old: Operators) -> Operators:
            """Return `old` plus a matrix for unseen symbols: the frequency-weighted mean one."""
            mean = np.tensordot(self.shares, old.matrices, 1)
            return replace(old, matrices=np.concatenate([old.matrices, mean[None]]))

        return [Fit(with_unseen(fit.operators), fit.offset) for fit in self.members]


def _winning_recipe(done: Sequence[Setting], trials: Sequence[Any]) -> Recipe:
    """Choose the method and hyperparameters for the final model, from the search's results.

    That is the recipe of the smallest exact fit if there is one, and otherwise the best one.
    """
    exact = [i for i, trial in enumerate(trials) if is_exact(trial.score)]
    if not exact:
        return best_recipe(done)
    fit = simplest_fit([trials[i].fit for i in exact], [trials[i].error for i in exact], 2 * EXACT)
    return Recipe.from_setting(next(done[i] for i in exact if trials[i].fit is fit))


def _keep_symbols(fit: Fit, symbols: Array) -> Fit:
    """Return a fitted automaton with only the transition matrices that the mask `symbols` keeps."""
    return Fit(replace(fit.operators, matrices=fit.operators.matrices[symbols]), fit.offset)


def _root_mean_square(values: Array) -> float:
    """Return the root mean square, scaled on the way so that it cannot overflow or underflow."""
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))
