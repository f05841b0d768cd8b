"""The regressor: a weighted automaton whose weight of a sequence is the predicted number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.models.automaton import Automaton
from hankelspan.models.operators import Operators
from hankelspan.options.solving import SolverOptions
from hankelspan.regression.completion import Block
from hankelspan.regression.fits import EXACT, Data, Fit, side_by_side
from hankelspan.regression.search import FEW, FOLDS, Recipe, next_round, scores_of
from hankelspan.regression.trials import Fitting, simplest
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Result, Setting, Sizes, Solver, Trial

_MOST_WEIGHTS = 5e7


@dataclass(frozen=True)
class Fitted(Trial):
    """`error` is the held-out squared error over the variance of all labels."""

    fit: Fit | None = None
    error: float = 1.0


@dataclass(frozen=True)
class Regressing(Solver):
    """The prediction is `unit` × the mean of the `members`. `shares` are the symbols' frequencies
    in training, and `mean` and `longest` are of its labels and its sequences."""

    kind: ClassVar[str] = "regressor"
    trial: ClassVar[type[Trial]] = Fitted

    alphabet: list[str]
    members: list[Fit]
    shares: Array
    unit: float
    mean: float
    longest: int
    way: str
    held_out_r2: float | None

    @classmethod
    def check(cls, examples: Examples, options: SolverOptions, note: Note) -> None:
        data = _data(examples.training, _unit(examples))
        if len(data) < 2:
            raise InputError(f"A regressor needs at least 2 examples, and has {len(data)}.")
        if not data.corpus.lengths.any():
            raise InputError("Every training sequence is empty. Check the order of the columns.")
        if (weights := len(examples.alphabet) * (options.states or 1) ** 2) > _MOST_WEIGHTS:
            raise InputError(
                f"{options.states:,} states over {len(examples.alphabet):,} symbols are "
                f"{weights:,} weights, and the limit is {_MOST_WEIGHTS:,.0f}. Lower --states."
            )
        if np.ptp(data.values) == 0:
            note(f"Every label is {examples.labels[0]:g}, so every prediction will be.")
        elif len(data) < 20:
            note(f"{len(data)} examples are too few to choose settings on; expect a rough model.")
        if options.method == "completion":
            inside = int(Block.of(data, 50).counts.sum())
            if inside < min(len(data) / 20, 100):
                note(
                    f"Only {inside:,} of {len(data):,} sequences are short enough to lie in the "
                    "Hankel block, and completion learns from no others. Try --method direct."
                )

    @classmethod
    def plan(cls, sizes: Sizes, options: SolverOptions, done: Sequence[Setting]) -> list[Setting]:
        return next_round(sizes, options, done)

    @classmethod
    def attempt(
        cls, examples: Examples, options: SolverOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Fitted:  # fmt: skip
        everything = _data(examples, _unit(examples))
        held = _held(examples, setting.values["fold"], options.seed)
        apart = held.any() and not held.all()
        data, checked = (everything.select(part | (not apart)) for part in (~held, held))
        generator = np.random.default_rng([options.seed, crc32(setting.name.encode())])
        recipe, parent = Recipe.of(setting), needs[0].fit if needs else None
        fit = Fitting(recipe, data, checked, options.states, generator, parent).best(report)
        error = fit.error(checked) / (float(everything.values.var()) or 1.0)
        return Fitted(1 - error if apart else None, fit, error)

    @classmethod
    def assemble(
        cls, examples: Examples, options: SolverOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        unit = _unit(examples)
        data, recipe = _data(examples.training, unit), _winner(done, trials)
        own = [t for setting, t in zip(done, trials, strict=True) if Recipe.of(setting) == recipe]
        errors = [trial.fit.error(data) for trial in own]
        members = [own[place].fit for place in np.argsort(errors, kind="stable")]
        if recipe.way != "descent":
            fitting = Fitting(recipe, data, data, options.states, np.random.default_rng(0))
            members = [fitting.refitted(members[0])]
        else:
            members = members[: 1 if options.states else sum(e <= 2 * min(errors) for e in errors)]
        counts = np.bincount(data.corpus.text, minlength=len(examples.alphabet) + 1)[1:]
        seen, scores = counts > 0, [trial.score for trial in own if trial.score is not None]
        return cls(
            [symbol for symbol, known in zip(examples.alphabet, seen, strict=True) if known],
            [_restricted(fit, seen) for fit in members],
            counts[seen] / counts.sum(),
            unit,
            unit * float(data.values.mean()),
            int(data.corpus.lengths.max()),
            recipe.way,
            float(np.mean(scores)) if scores else None,
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        corpus = Corpus.encode(sequences, self.alphabet)
        if corpus.text.max() > len(self.alphabet):
            note("Some symbols were unseen in training. Each is taken for an average symbol.")
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.unit * np.mean([fit.predict(corpus) for fit in self._widened], 0)
        if not (finite := np.isfinite(values)).all():
            note(
                "Some values overflow, and the mean of the training labels stands in for them. "
                f"The longest training sequence had {self.longest:,} symbols."
            )
        return [{"value": value} for value in np.where(finite, values, self.mean).tolist()]

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Sequence[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """`r2` is None where the labels do not vary."""
        truth = np.array(labels, float)
        misses = np.array([result["value"] for result in results]) - truth
        rmse, spread = _root_mean_square(misses), _root_mean_square(truth - truth.mean())
        r2 = 1 - min(rmse / spread, 1e150) ** 2 if np.ptp(truth) else None
        return {"r2": r2, "rmse": rmse, "mae": float(abs(misses).mean())}

    def describe(self) -> dict[str, Any]:
        shifted = any(fit.offset for fit in self.members)
        return {
            "method": "completion" if self.way == "completion" else "direct",
            "states": max(sum(fit.operators.states for fit in self.members) + shifted, 1),
            "held_out_r2": self.held_out_r2,
            "automata": len(self.members),
            "fitted_by": self.way,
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


def _unit(examples: Examples) -> float:
    """A power of two near the largest label, so that no square overflows or vanishes."""
    largest = np.abs(np.array(examples.labels, float)).max(initial=0)
    if not np.isfinite(largest):
        raise InputError("A regressor's labels must be finite numbers.")
    return float(2.0 ** (np.frexp(largest)[1] - 1))


def _data(examples: Examples, unit: float) -> Data:
    return Data(examples.corpus, np.array(examples.labels, float) / unit)


def _held(examples: Examples, fold: int, seed: int) -> Array:
    if examples.validation:
        return np.arange(len(examples)) >= len(examples) - examples.validation
    return np.asarray(examples.folds(FOLDS if len(examples) < FEW else 10, seed) == fold)


def _winner(done: Sequence[Setting], trials: Sequence[Any]) -> Recipe:
    """The recipe of the smallest exact fit, if there is one, or else with the best mean score."""
    pairs = zip(done, trials, strict=True)
    exact = [(s, t) for s, t in pairs if t.score is not None and t.score >= 1 - EXACT]
    if exact:
        fit = simplest([t.fit for _, t in exact], [t.error for _, t in exact], 2 * EXACT)
        return Recipe.of(next(setting for setting, trial in exact if trial.fit is fit))
    scores = scores_of(done)
    return max(scores, key=scores.__getitem__)


def _restricted(fit: Fit, symbols: Array) -> Fit:
    return Fit(replace(fit.operators, matrices=fit.operators.matrices[symbols]), fit.offset)


def _root_mean_square(values: Array) -> float:
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))
