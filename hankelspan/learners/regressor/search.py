"""The regressor's model search: which fits are tried, in what order, and which one wins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from hankelspan.learners.base import Setting, Sizes
from hankelspan.learners.regressor.fits import EXACT
from hankelspan.learners.regressor.newton import MAX_PARAMETERS
from hankelspan.options.training import TrainOptions

FEW_EXAMPLES = 1000  # with fewer, every recipe is tried on all folds
FOLDS = 5  # that are tried: all of five for few examples, and otherwise five of ten
_GOOD_SCORE = 0.5  # a lower one may mean that every start has missed the structure
_LUCK = 0.03  # the score that the best of many recipes may gain by chance
_MAX_WEIGHTS = 4e6  # of one automaton, unless the user asks for more


@dataclass(frozen=True)
class Recipe:
    """A method of fitting, with its hyperparameters. The fields are stored in a task's setting.

    `way` is the method: "mean", "counts" (ridge regression), "completion", "newton"
    (Levenberg-Marquardt) or "descent". `size` is the number of states, or a block's side. `penalty`
    is the ridge penalty or the weight decay.

    A `levelled` fit scales the labels by length, and has no offset. `summed` is as in
    `GradientDescent`. A `steady` fit starts from states with a long memory, and an `inherited` one
    from its fold's best descent. A `trimmed` one is fitted without the outliers. Recipes that
    differ in `restart` differ in their seed.
    """

    way: str
    size: int = 0
    penalty: float = 0.0
    levelled: bool = False
    summed: bool = False
    steady: bool = False
    inherited: bool = False
    restart: int = 0
    trimmed: bool = False

    @classmethod
    def from_setting(cls, setting: Setting) -> Recipe:
        """Return the method and hyperparameters stored in a search task; undoes `to_setting`."""
        return cls(**setting.values["recipe"])

    def to_setting(self, fold: int, done: Sequence[Setting]) -> Setting:
        """Return the task that tries this method and its hyperparameters on a fold.

        The task's name also seeds the fit. If the recipe is `inherited`, the task starts from the
        fold's best gradient descent among the tasks `done`, and so depends on it.
        """
        words = [self.way]
        if self.size:
            words.append(str(self.size))
        if self.penalty:
            words.append(f"penalty {self.penalty:g}")
        words += [name for name, value in asdict(self).items() if value is True]
        if self.restart:
            words.append(f"restart {self.restart}")
        words.append(f"fold {fold + 1}")
        needs = [self._best_descent(fold, done)] if self.inherited else []
        return Setting(" ".join(words), {"recipe": asdict(self), "fold": fold}, needs)

    def _best_descent(self, fold: int, done: Sequence[Setting]) -> int:
        """Return the index of the best-scoring gradient descent task on `fold` among those `done`.

        Its result is the starting point of this recipe's fit. Only tasks that keep or drop outliers
        as this recipe does are considered.
        """
        descents = []
        for index, setting in enumerate(done):
            if setting.values.get("fold") == fold:
                recipe = Recipe.from_setting(setting)
                if recipe.way == "descent" and recipe.trimmed == self.trimmed:
                    descents.append((setting.score or 0, index))
        return max(descents)[1]


def is_exact(score: float | None) -> bool:
    """Return whether the held-out R² `score` is 1 up to rounding, so that the fit is exact."""
    return score is not None and score >= 1 - EXACT


def next_round(sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
    """Return the hyperparameter search's next round of tasks, or an empty list when it is over.

    The first task looks for outliers, and has a score only if it finds some. The search is then
    made with them and again without. Cheap and exact methods come first, and an exact fit ends the
    search. Last, the finalists are tried on their remaining folds, if all of them are baselines or
    gradient descents.
    """
    if not done:
        return [Setting("looking for outliers")]
    outlier_check, *fits = done
    if any(is_exact(setting.score) for setting in fits):
        return []
    scores = mean_scores(fits)
    folds = FOLDS if sizes.examples < FEW_EXAMPLES else 1
    trimmings = [False] if outlier_check.score is None else [False, True]
    for trimmed in trimmings:
        known = {
            replace(recipe, trimmed=False): score
            for recipe, score in scores.items()
            if recipe.trimmed == trimmed
        }
        for recipes in _rounds(sizes, options, known):
            if new := [replace(each, trimmed=trimmed) for each in recipes if each not in known]:
                return [recipe.to_setting(fold, done) for recipe in new for fold in range(folds)]
    finalists = _finalists(scores)
    if any(recipe.way not in ("mean", "counts", "descent") for recipe in finalists):
        return []
    tried = {(Recipe.from_setting(setting), setting.values["fold"]) for setting in fits}
    return [
        recipe.to_setting(fold, done)
        for recipe in finalists
        for fold in range(FOLDS)
        if (recipe, fold) not in tried
    ]


def best_recipe(done: Sequence[Setting]) -> Recipe:
    """Return the method and hyperparameters that scored best among the tasks `done`.

    The top scorer, the best ridge regression and the best constant prediction are compared on the
    folds that all three have been tried on. The constant wins unless another beats it by more than
    the best of many tries would by luck.
    """
    finalists = _finalists(mean_scores(done))
    scores = mean_scores([each for each in done if Recipe.from_setting(each) in finalists])
    for recipe in finalists:
        if recipe.way == "mean":
            scores[recipe] += _LUCK
    return max(reversed(finalists), key=scores.__getitem__)


def _finalists(scores: dict[Recipe, float]) -> list[Recipe]:
    """Return the best recipe, the best ridge regression and the best constant, without repeats."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    finalists = ranked[:1]
    for way in ("counts", "mean"):
        finalists += [recipe for recipe in ranked if recipe.way == way][:1]
    return list(dict.fromkeys(finalists))


def mean_scores(done: Sequence[Setting]) -> dict[Recipe, float]:
    """Return the mean score of each method and its hyperparameters (recipe) in `done`.

    Only the folds that all recipes have been tried on count, and a missing score counts as 0.
    """
    folds: dict[Recipe, list[float]] = {}
    for setting in done:
        folds.setdefault(Recipe.from_setting(setting), []).append(setting.score or 0.0)
    shared = min(map(len, folds.values()), default=0)
    return {recipe: fmean(scores[:shared]) for recipe, scores in folds.items()}


def _rounds(sizes: Sizes, options: TrainOptions, scores: dict[Recipe, float]) -> list[list[Recipe]]:
    """Return the methods and hyperparameters (recipes) of every round of the search, in order.

    The later rounds depend on the `scores` so far, and `options.method` may leave some out. The
    baselines come first, then Levenberg-Marquardt and completion, then descent, unless the user
    allows at most 3 states. Under 5 examples get only the baselines, unless the user sets the
    states or asks for completion. With many examples, restarts follow if no score is good or if
    Levenberg-Marquardt leads.
    """
    states = options.states
    both = (True, False)
    completions = [Recipe("completion", side, levelled=how) for side in (8, 20, 50) for how in both]
    if options.method == "completion":
        return [completions]
    ridges = [Recipe("counts", penalty=penalty) for penalty in (0, 1, 10, 100)]
    rounds = [[Recipe("mean"), *ridges]]
    if sizes.examples < FOLDS and states is None:  # too few for any fit to show that it is better
        return rounds

    newton_sizes = _newton_sizes(sizes, states)
    newtons = [Recipe("newton", n, levelled=how) for n in newton_sizes for how in both]
    rounds.append(newtons[:2])
    rounds.append([replace(recipe, steady=True) for recipe in newtons[:2]])
    rounds.append(newtons[2:] + completions if options.method == "auto" else newtons[2:])
    restarted = [newtons[:1]]
    if states is None or states > 3:
        forms, penalties, other_sizes = _descent_rounds(sizes, states, scores)
        inherited = [
            Recipe("newton", n, inherited=True) for n in newton_sizes if n >= (states or 5)
        ]
        rounds += [forms, penalties, inherited, other_sizes]
        restarted = [newtons[:1] + forms[:1], inherited[:1]]

    leader = max(scores, key=scores.__getitem__, default=None)
    if sizes.examples < FEW_EXAMPLES or leader is None:
        return rounds
    if scores[leader] > _GOOD_SCORE:
        restarted = [[leader, *newtons[:1]]] if leader.way == "newton" else []
    for restart in (1, 2, 3):
        for recipes in restarted:
            rounds.append(list(dict.fromkeys(replace(each, restart=restart) for each in recipes)))
    return rounds


def _newton_sizes(sizes: Sizes, states: int | None) -> list[int]:
    """Return the numbers of states to try by Levenberg-Marquardt, as far as they are affordable.

    They exceed the user's `states` if they can: spare states ease the optimisation, and are removed
    afterwards. The list is empty if not even `states`, or without it 2, are affordable.
    """
    max_states = int((min(MAX_PARAMETERS, 2 * sizes.examples) / sizes.alphabet) ** 0.5)
    wanted = (states + 1, states + 3) if states else (6, 3, 13 if sizes.alphabet < 4 else 9)
    return [n for n in dict.fromkeys(min(n, max_states) for n in wanted) if n >= (states or 2)]


def _descent_rounds(
    sizes: Sizes, states: int | None, scores: dict[Recipe, float]
) -> list[list[Recipe]]:
    """Return three rounds of gradient descent settings, each of which varies the best so far.

    The first tries a general automaton and one that only sums local scores along the sequence
    (`summed`). The second tries other weight decays, and the third other numbers of states, unless
    the user has set `states`. `scores` has the held-out scores of the settings tried so far, and
    the data's `sizes` limit the states.
    """
    max_states = max(int((_MAX_WEIGHTS / sizes.alphabet) ** 0.5), 3)
    size = states - 1 if states else min(24 if sizes.examples >= FEW_EXAMPLES else 8, max_states)
    forms = [Recipe("descent", size, 0.15, summed=summed) for summed in (False, True)]
    form = max(forms, key=lambda recipe: scores.get(recipe, 0))
    penalties = [replace(form, penalty=penalty) for penalty in (0.02, 1.0)]
    best = max([form, *penalties], key=lambda recipe: scores.get(recipe, 0))
    others = [replace(best, size=min(n, max_states)) for n in (max(size // 3, 3), size + 16)]
    return [forms, penalties, [] if states else list(dict.fromkeys(others))]
