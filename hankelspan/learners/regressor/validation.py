"""A regressor's examples in their unit and folds, and the held-out figure of the winning fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.learners.examples import Examples
from hankelspan.learners.regressor.counts import additive
from hankelspan.learners.regressor.fits import HOPELESS, Data, Fit
from hankelspan.learners.regressor.outliers import Fences
from hankelspan.learners.regressor.search import FEW, FOLDS, Recipe
from hankelspan.models.assessment import Assessment, ratio
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus


def unit_of(examples: Examples) -> float:
    labels = np.array(examples.labels, float)
    if not np.isfinite(labels).all():
        raise InputError("A regressor's labels must be finite numbers.")
    return power_of_two(labels)


def power_of_two(values: Array) -> float:
    """One near the largest value, in which unit no square overflows or vanishes."""
    return float(2.0 ** (np.frexp(abs(values).max(initial=0))[1] - 1))


def fences_of(examples: Examples) -> Fences:
    return Fences.of(data_of(examples.training, unit_of(examples)))


def data_of(examples: Examples, unit: float) -> Data:
    return Data(examples.corpus, np.array(examples.labels, float) / unit)


def fold_of(examples: Examples, fold: int, seed: int) -> tuple[Array, Array]:
    return examples.split(fold, FOLDS if len(examples) < FEW else 10, seed)


class HeldOut(NamedTuple):
    """The last three fields of `Regressing`."""

    trusted: int | None
    outliers: int
    assessment: Assessment | None


def held_out(
    examples: Examples,
    options: TrainOptions,
    recipe: Recipe,
    fits: dict[int, Fit],
    members: list[Fit],
    scores: dict[Recipe, float],
) -> HeldOut:
    """Judge the winning recipe by its `fits`, each on its own fold, beside the baseline."""
    data, fences = data_of(examples, unit_of(examples)), fences_of(examples)
    ignored = fences.outlying(data) & recipe.trimmed
    ridges = [each for each in scores if each.way == "counts"] or [Recipe("counts", penalty=1)]
    ridge = max(ridges, key=lambda each: scores.get(each, 0))
    model, baseline, tried = predictions(members, data.corpus), data.values.copy(), ignored & False
    for fold, fit in fits.items():
        fitted, held = fold_of(examples, fold, options.seed)
        corpus, tried = data.corpus.select(held), tried | held
        if not examples.validation:
            model[held] = fit.predict(corpus)
        used = fitted & ~(fences.outlying(data) & ridge.trimmed)
        plain = additive(data.select(used if used.any() else fitted), ridge.penalty)
        baseline[held] = plain.predict(corpus)

    mean, trusted = data.values[~ignored & ~examples.validating].mean(), None
    long = (data.corpus.lengths > fences.longest) & (tried | ignored)
    with np.errstate(over="ignore", invalid="ignore"):
        misses = np.fmin((model - data.values) ** 2, HOPELESS)
    if misses[long].sum() > np.square(data.values[long] - mean).sum():
        model[long], baseline[long], trusted = mean, mean, int(fences.longest)
        misses[long] = np.square(data.values[long] - mean)
    wrong = ignored & fences.is_extreme(data) & (misses > np.square(data.values - mean) / 4)

    tried &= ~wrong
    spread = (
        np.square(data.values[tried] - data.values[tried].mean()) if tried.any() else misses[:0]
    )
    if not spread.any():
        return HeldOut(trusted, int(wrong.sum()), None)
    unexplained, error = ratio(misses[tried], spread, examples.independent_share)
    theirs = 1 - ratio(np.square(baseline - data.values)[tried], spread)[0]
    name, count = "ridge regression on symbol counts", int(tried.sum())
    assessment = Assessment("r2", 1 - unexplained, error, theirs, name, count)
    return HeldOut(trusted, int(wrong.sum()), assessment)


def predictions(members: Sequence[Fit], corpus: Corpus) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        values: Array = np.mean([fit.predict(corpus) for fit in members], 0)
    return values
