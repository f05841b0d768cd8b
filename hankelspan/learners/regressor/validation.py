"""The regressor's scaled examples and folds, and the held-out assessment of the winning fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.learners.examples import Examples
from hankelspan.learners.regressor.fits import MAX_ERROR, Fit, RegressionData, mean_prediction
from hankelspan.learners.regressor.outliers import Fences
from hankelspan.learners.regressor.ridge import fit_ridge
from hankelspan.learners.regressor.search import FEW_EXAMPLES, FOLDS, Recipe
from hankelspan.models.assessment import Assessment, ratio_with_error
from hankelspan.options.training import TrainOptions


def label_unit(examples: Examples) -> float:
    """Return the power of two that labels are divided by. Raise if a label is not finite."""
    labels = np.array(examples.labels, float)
    if not np.isfinite(labels).all():
        raise InputError("A regressor's labels must be finite numbers.")
    return power_of_two(labels)


def power_of_two(values: Array) -> float:
    """Return a power of two near the largest magnitude: a unit in which squares stay in range."""
    return float(2.0 ** (np.frexp(abs(values).max(initial=0))[1] - 1))


def training_fences(examples: Examples) -> Fences:
    """Return the limits beyond which a training example is an outlier, in units of `label_unit`."""
    return Fences.fit(scaled_data(examples.training, label_unit(examples)))


def scaled_data(examples: Examples, unit: float) -> RegressionData:
    """Return the examples with their labels divided by `unit`."""
    return RegressionData(examples.corpus, np.array(examples.labels, float) / unit)


def fold_masks(examples: Examples, fold: int, seed: int) -> tuple[Array, Array]:
    """Return masks of the examples to fit on and to hold out in a cross-validation fold.

    A fifth is held out, or a tenth from `FEW_EXAMPLES` up, or the validation data if there is any.
    """
    return examples.split(fold, FOLDS if len(examples) < FEW_EXAMPLES else 2 * FOLDS, seed)


class RegressorVerdict(NamedTuple):
    """What the held-out examples show: the `RegressorLearner` fields of the same names."""

    trusted: int | None
    outliers: int
    assessment: Assessment | None


def assess(
    examples: Examples,
    options: TrainOptions,
    recipe: Recipe,
    fold_fits: dict[int, Fit],
    members: list[Fit],
    scores: dict[Recipe, float],
) -> RegressorVerdict:
    """Measure the held-out R² of the winning `recipe`, beside that of the best ridge regression.

    Returns the sequence length above which the model should predict the mean label, or None; the
    number of outliers; and both R², or None if the held-out labels do not vary.

    Each of `fold_fits` predicts its own fold, but validation data is predicted by the final
    ensemble, `members`. The recipes' `scores` pick the ridge penalty. The mean label is used for
    unusually long sequences if it predicts them better. An outlier is an extreme label that the
    recipe left out of its fit and predicts badly; it does not count in R².
    """
    data = scaled_data(examples, label_unit(examples))
    fences = training_fences(examples)
    is_outlier = fences.is_outlier(data)
    ignored = is_outlier & recipe.trimmed
    ridges = [each for each in scores if each.way == "counts"] or [Recipe("counts", penalty=1)]
    ridge = max(ridges, key=lambda each: scores.get(each, 0))

    predictions = mean_prediction(members, data.corpus)
    baseline = data.values.copy()
    tested = np.zeros(len(data), bool)
    for fold, fit in fold_fits.items():
        train, held_out = fold_masks(examples, fold, options.seed)
        corpus = data.corpus.select(held_out)
        tested |= held_out
        if not examples.validation:
            predictions[held_out] = fit.predict(corpus)
        used = train & ~(is_outlier & ridge.trimmed)
        ridge_fit = fit_ridge(data.select(used if used.any() else train), ridge.penalty)
        baseline[held_out] = ridge_fit.predict(corpus)

    mean = data.values[~ignored & ~examples.validation_mask].mean()
    errors_of_mean = np.square(data.values - mean)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.fmin((predictions - data.values) ** 2, MAX_ERROR)
    too_long = (data.corpus.lengths > fences.longest) & (tested | ignored)
    trusted = None
    if errors[too_long].sum() > errors_of_mean[too_long].sum():
        trusted = int(fences.longest)
        baseline[too_long] = mean
        errors[too_long] = errors_of_mean[too_long]
    missed = ignored & fences.has_extreme_label(data) & (errors > errors_of_mean / 4)
    outliers = int(missed.sum())

    tested &= ~missed
    values = data.values[tested]
    deviations = np.square(values - values.mean()) if len(values) else values
    if not deviations.any():
        return RegressorVerdict(trusted, outliers, None)
    unexplained, standard_error = ratio_with_error(
        errors[tested], deviations, examples.independent_share
    )
    baseline_r2 = 1 - ratio_with_error(np.square(baseline - data.values)[tested], deviations)[0]
    name = "ridge regression on symbol counts"
    assessment = Assessment("r2", 1 - unexplained, standard_error, baseline_r2, name, len(values))
    return RegressorVerdict(trusted, outliers, assessment)
