"""Which fits are tried, in what order, and which of them make the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from hankelspan.learners.base import Setting, Sizes
from hankelspan.learners.regressor.fits import EXACT
from hankelspan.learners.regressor.newton import PARAMETERS
from hankelspan.options.training import TrainOptions

FEW = 1000  # examples, below which every recipe is tried on all folds
FOLDS = 5  # that are tried: all of five for few examples, and otherwise five of ten
_FOUND = 0.5  # a lower score may mean that every start has missed the structure
_LUCK = 0.03
_WEIGHTS = 4e6  # of one automaton, unless the user asks for more


@dataclass(frozen=True)
class Recipe:
    """`way` is "mean", "counts", "completion", "newton" or "descent".

    `size` is the states, or a block's side. A `levelled` fit has no offset, an `inherited` one
    starts from its fold's best descent, and a `trimmed` one is fitted without the outliers.
    Recipes that differ in `restart` differ in their seed.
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
    def of(cls, setting: Setting) -> Recipe:
        return cls(**setting.values["recipe"])

    def on(self, fold: int, done: Sequence[Setting]) -> Setting:
        words = [self.way, self.size, self.penalty and f"penalty {self.penalty:g}"]
        words += [name for name, value in asdict(self).items() if value is True]
        words += [self.restart and f"restart {self.restart}", f"fold {fold + 1}"]
        name = " ".join(str(word) for word in words if word)
        descents = [
            (setting.score or 0, place)
            for place, setting in enumerate(done)
            if setting.values.get("fold") == fold
            and (Recipe.of(setting).way, Recipe.of(setting).trimmed) == ("descent", self.trimmed)
        ]
        needs = [max(descents)[1]] if self.inherited else []
        return Setting(name, {"recipe": asdict(self), "fold": fold}, needs)


def next_round(sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
    """Cheap and exact ways come first, and an exact fit ends the search. The first task finds
    whether there are outliers. If so, the search is made with them and again without."""
    if not done:
        return [Setting("looking for outliers")]
    outliers, fits = done[0].score is not None, done[1:]
    if any(setting.score is not None and setting.score >= 1 - EXACT for setting in fits):
        return []
    scores, folds = scores_of(fits), FOLDS if sizes.examples < FEW else 1
    for trimmed in (False, True) if outliers else (False,):
        own = {replace(r, trimmed=False): x for r, x in scores.items() if r.trimmed == trimmed}
        for recipes in _rounds(sizes, options, own):
            if new := [replace(r, trimmed=trimmed) for r in recipes if r not in own]:
                return [recipe.on(fold, done) for recipe in new for fold in range(folds)]
    best, tried = _finalists(scores), {(Recipe.of(s), s.values["fold"]) for s in fits}
    wanted = [(recipe, fold) for recipe in best for fold in range(FOLDS)]
    repeated = all(recipe.way in ("mean", "counts", "descent") for recipe in best)
    return [
        recipe.on(fold, done) for recipe, fold in wanted if repeated and (recipe, fold) not in tried
    ]


def winner(done: Sequence[Setting]) -> Recipe:
    """The best finalist on the folds that all finalists have been tried on. It has to beat the
    constant by more than the best of many recipes does by luck."""
    finalists = _finalists(scores_of(done))
    scores = scores_of([setting for setting in done if Recipe.of(setting) in finalists])
    return max(reversed(finalists), key=lambda r: scores[r] + _LUCK * (r.way == "mean"))


def _finalists(scores: dict[Recipe, float]) -> list[Recipe]:
    """The best recipe, and the best of each baseline."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    baselines = [r for way in ("counts", "mean") for r in [r for r in ranked if r.way == way][:1]]
    return list(dict.fromkeys([ranked[0], *baselines]))


def scores_of(done: Sequence[Setting]) -> dict[Recipe, float]:
    """Each recipe's mean score on the folds that all recipes have been tried on."""
    folds: dict[Recipe, list[float]] = {}
    for setting in done:
        folds.setdefault(Recipe.of(setting), []).append(setting.score or 0.0)
    shared = min(map(len, folds.values()), default=0)
    return {recipe: fmean(scores[:shared]) for recipe, scores in folds.items()}


def _rounds(sizes: Sizes, options: TrainOptions, scores: dict[Recipe, float]) -> list[list[Recipe]]:
    states, both = options.states, (True, False)
    blocks = [Recipe("completion", side, levelled=how) for side in (8, 20, 50) for how in both]
    if options.method == "completion":
        return [blocks]
    sides = _small(sizes, states)
    small = [Recipe("newton", n, levelled=how) for n in sides for how in both]
    ridges = [Recipe("counts", penalty=penalty) for penalty in (0, 1, 10, 100)]
    rounds = [[Recipe("mean"), *ridges], small[:2]]
    if sizes.examples < FOLDS and states is None:  # too few for any fit to show that it is better
        return rounds[:1]
    rounds += [[replace(recipe, steady=True) for recipe in small[:2]]]
    rounds += [small[2:] + blocks * (options.method == "auto")]
    again = [small[:1]]
    if states is None or states > 3:
        forms, penalties, others = _descents(sizes, states, scores)
        heirs = [Recipe("newton", n, inherited=True) for n in sides if n >= (states or 5)]
        rounds += [forms, penalties, heirs, others]
        again = [small[:1] + forms[:1], heirs[:1]]
    leader = max(scores, key=scores.__getitem__, default=None)
    if sizes.examples < FEW or leader is None:
        return rounds
    if scores[leader] > _FOUND:
        again = [[leader, *small[:1]]] if leader.way == "newton" else []
    restarts = ([replace(r, restart=n) for r in each] for n in (1, 2, 3) for each in again)
    return rounds + [list(dict.fromkeys(each)) for each in restarts]


def _small(sizes: Sizes, states: int | None) -> list[int]:
    """Sizes for Levenberg-Marquardt. Spare states smooth its way, and are removed afterwards."""
    most = int((min(PARAMETERS, 2 * sizes.examples) / sizes.alphabet) ** 0.5)
    wanted = (states + 1, states + 3) if states else (6, 3, 9 + 4 * (sizes.alphabet < 4))
    return [n for n in dict.fromkeys(min(n, most) for n in wanted) if n >= (states or 2)]


def _descents(sizes: Sizes, states: int | None, scores: dict[Recipe, float]) -> list[list[Recipe]]:
    """Both forms with a usual penalty; then the better one with others, and with other sizes."""
    most = max(int((_WEIGHTS / sizes.alphabet) ** 0.5), 3)
    usual = states - 1 if states else min(24 if sizes.examples >= FEW else 8, most)
    forms = [Recipe("descent", usual, 0.15, summed=summed) for summed in (False, True)]
    form = max(forms, key=lambda recipe: scores.get(recipe, 0))
    penalties = [replace(form, penalty=penalty) for penalty in (0.02, 1.0)]
    best = max([form, *penalties], key=lambda recipe: scores.get(recipe, 0))
    others = [replace(best, size=min(n, most)) for n in (max(usual // 3, 3), usual + 16)]
    return [forms, penalties, [] if states else list(dict.fromkeys(others))]
