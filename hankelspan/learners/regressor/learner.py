"""The regressor: a weighted automaton whose weight of a sequence is the predicted number."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from hankelspan.learners.regressor.fits import EXACT, HOPELESS, Fit, side_by_side
from hankelspan.learners.regressor.search import Recipe, next_round, scores_of, winner
from hankelspan.learners.regressor.trials import Fitting, simplest
from hankelspan.learners.regressor.validation import (
    data_of,
    fences_of,
    fold_of,
    held_out,
    power_of_two,
    predictions,
    unit_of,
)
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus

_MOST_WEIGHTS = 5e7
_MOST_STATES = 256


@dataclass(frozen=True)
class FittedAutomaton(Trial):
    """`error` is the held-out squared error over the variance of all labels."""

    fit: Fit | None = None
    error: float = 1.0


@dataclass(frozen=True)
class RegressorLearner(Learner):
    """The prediction is `unit` × the mean of the `members`. `shares` are the symbols' frequencies
    in training, and `mean` and `longest` are of its labels and its sequences.

    If the fit failed on the far longer sequences of training, any above the length `trusted` gets
    the mean. `outliers` counts the extreme labels that it ignores.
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
        data = data_of(examples.training, unit_of(examples))
        if len(data) < 2:
            raise InputError(f"A regressor needs at least 2 examples, and has {len(data)}.")
        if not data.corpus.lengths.any():
            raise InputError("Every training sequence is empty. Check the order of the columns.")
        if (options.states or 0) > _MOST_STATES:
            raise InputError(
                f"{option('states')} is {options.states:,}, and a regressor's limit is "
                f"{_MOST_STATES}, since "
                "its training time grows with their square."
            )
        if (weights := len(examples.alphabet) * (options.states or 1) ** 2) > _MOST_WEIGHTS:
            raise InputError(
                f"{options.states:,} states over {len(examples.alphabet):,} symbols are "
                f"{weights:,} weights, and the limit is {_MOST_WEIGHTS:,.0f}. Lower "
                f"{option('states')}."
            )
        if np.ptp(data.values) == 0:
            note(f"Every label is {examples.labels[0]:g}, so every prediction will be.")
        elif len(data) < 20:
            note(f"{len(data)} examples are too few to choose settings on; expect a rough model.")
        if options.method == "completion":
            inside = int(CompletionBlock.of(data, 50).counts.sum())
            if inside < min(len(data) / 20, 100):
                note(
                    f"Only {inside:,} of {len(data):,} sequences are short enough to lie in the "
                    "Hankel block, and completion learns from no others. Try "
                    f"{option('method', 'direct')}."
                )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        return next_round(sizes, options, done)

    @classmethod
    def attempt(
        cls, examples: Examples, options: TrainOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> FittedAutomaton:  # fmt: skip
        everything, fences = data_of(examples, unit_of(examples)), fences_of(examples)
        outlying = fences.outlying(everything)
        if not setting.values:
            return FittedAutomaton(1 - float(outlying.mean()) if outlying.any() else None)
        recipe, parent = Recipe.of(setting), needs[0].fit if needs else None
        fitted, held = fold_of(examples, setting.values["fold"], options.seed)
        apart, used = held.any(), ~(outlying & recipe.trimmed)
        data = everything.select(fitted & used if (fitted & used).any() else fitted)
        guide = everything.select(held & used) if (held & used).any() else data
        generator = np.random.default_rng([options.seed, crc32(setting.name.encode())])
        fit = Fitting(recipe, data, guide, options.states, generator, parent).best(report)

        checked = everything.select(held) if apart else data
        loss = float(
            np.fmin(fences.losses(checked, predictions([fit], checked.corpus)), HOPELESS).mean()
        )
        constant = np.full(len(everything), everything.values[~outlying].mean())
        error = loss / (float(fences.losses(everything, constant).mean()) or 1.0)
        return FittedAutomaton(1 - error if apart else None, fit, error)

    @classmethod
    def assemble(
        cls, examples: Examples, options: TrainOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        unit, fences, done, trials = unit_of(examples), fences_of(examples), done[1:], trials[1:]
        whole, recipe = data_of(examples.training, unit), _winner(done, trials)
        data = whole.select(~(fences.outlying(whole) & recipe.trimmed))
        pairs = zip(done, trials, strict=True)
        own = {s.values["fold"]: trial.fit for s, trial in pairs if Recipe.of(s) == recipe}
        members = sorted(own.values(), key=lambda fit: fit.error(data))
        if recipe.way != "descent":
            fitting = Fitting(recipe, data, data, options.states, np.random.default_rng(0))
            members = [fitting.refitted(members[0])]
        else:
            most = 2 * members[0].error(data)
            members = [m for m in members if m.error(data) <= most][: 1 if options.states else None]

        held = held_out(examples, options, recipe, own, members, scores_of(done))
        counts = np.bincount(whole.corpus.text, minlength=len(examples.alphabet) + 1)[1:]
        seen = counts > 0
        return cls(
            [symbol for symbol, known in zip(examples.alphabet, seen, strict=True) if known],
            [_restricted(fit, seen) for fit in members],
            counts[seen] / counts.sum(),
            unit,
            unit * float(data.values.mean()),
            int(whole.corpus.lengths.max()),
            recipe.way,
            held.assessment.model if held.assessment else None,
            *held,
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        corpus = Corpus.encode(sequences, self.alphabet)
        if corpus.text.max() > len(self.alphabet):
            note("Some symbols were unseen in training. Each is taken for an average symbol.")
        with np.errstate(over="ignore"):
            values = self.unit * predictions(self._widened, corpus)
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
        """`r2` is None where the labels do not vary, and all are None if a value overflows."""
        truth, values = np.array(labels, float), np.array([r["value"] for r in results], float)
        if overflows := int(np.isnan(values).sum()):
            return {"r2": None, "rmse": None, "mae": None, "overflows": overflows}
        unit = power_of_two(np.append(truth, values))
        truth, misses = truth / unit, values / unit - truth / unit
        rmse, spread = _root_mean_square(misses), _root_mean_square(truth - truth.mean())
        r2 = 1 - min(rmse / spread, 1e150) ** 2 if spread and np.ptp(truth) else None
        rmse, mae = (min(unit * x, sys.float_info.max) for x in (rmse, float(abs(misses).mean())))
        return {"r2": r2, "rmse": rmse, "mae": mae}

    def describe(self) -> dict[str, Any]:
        shifted = any(fit.offset for fit in self.members)
        return {
            "method": "completion" if self.way == "completion" else "direct",
            "states": max(sum(fit.operators.states for fit in self.members) + shifted, 1),
            "held_out_r2": self.held_out_r2,
            "automata": len(self.members),
            "fitted_by": self.way,
            "outliers": self.outliers,
            "longest_trusted": self.trusted,
            "symbols": len(self.alphabet),
        }

    def to_automaton(self) -> Automaton:
        whole = side_by_side(self.members)
        return replace(whole, final=whole.final * self.unit).named(self.alphabet)

    @cached_property
    def _widened(self) -> list[Fit]:
        """The members with one more matrix, the mean one, for unseen symbols."""

        def widened(old: Operators) -> Operators:
            mean = np.tensordot(self.shares, old.matrices, 1)
            return replace(old, matrices=np.concatenate([old.matrices, mean[None]]))

        return [Fit(widened(fit.operators), fit.offset) for fit in self.members]


def _winner(done: Sequence[Setting], trials: Sequence[Any]) -> Recipe:
    """The recipe of the smallest exact fit, if there is one, or else with the best mean score."""
    pairs = zip(done, trials, strict=True)
    exact = [(s, t) for s, t in pairs if t.score is not None and t.score >= 1 - EXACT]
    if exact:
        fit = simplest([t.fit for _, t in exact], [t.error for _, t in exact], 2 * EXACT)
        return Recipe.of(next(setting for setting, trial in exact if trial.fit is fit))
    return winner(done)


def _restricted(fit: Fit, symbols: Array) -> Fit:
    return Fit(replace(fit.operators, matrices=fit.operators.matrices[symbols]), fit.offset)


def _root_mean_square(values: Array) -> float:
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))
