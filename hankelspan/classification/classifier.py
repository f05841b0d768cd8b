"""The classifier: several experts, weighed by how they did on folds that they had not seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.classification.expert import EXPERTS, Expert, Sample
from hankelspan.classification.measures import measures
from hankelspan.classification.stacking import Stack
from hankelspan.compiled import Array
from hankelspan.counting.numbering import Numbering
from hankelspan.errors import InputError
from hankelspan.options.solving import SolverOptions
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Result, Setting, Sizes, Solver, Trial

_FOLDS = 5
_ENOUGH = 3000  # held-out examples; no further fold is run for more
_CELLS = 400_000  # held-out examples × classes in one fold, at most
_VALIDATION = 30  # fewer validation examples than this are not used
_CLASSES = 2000


@dataclass(frozen=True)
class Fitted(Trial):
    """A fold leaves `opinions` and a score: its accuracy less that of the commonest class.
    The weighing leaves `stack`, `widths` (each expert's opinions in it) and `held_out`.
    A final fit leaves `expert`, unless the weighing has no use for it."""

    opinions: Array | None = None
    targets: Array | None = None
    expert: Expert | None = None
    stack: Stack | None = None
    widths: list[int] = field(default_factory=list)
    held_out: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Classifying(Solver):
    kind: ClassVar[str] = "classifier"
    trial: ClassVar[type[Trial]] = Fitted

    alphabet: list[str]
    labels: list[str]
    sizes: list[int]
    experts: list[Expert]
    stack: Stack
    held_out: dict[str, Any]

    @classmethod
    def check(cls, examples: Examples, options: SolverOptions, note: Note) -> None:
        sizes = Counter(examples.training.labels)
        if len(sizes) < 2:
            found = f"every example has the label {next(iter(sizes))!r}" if sizes else "it has none"
            raise InputError(f"A classifier needs two classes or more, and {found}.")
        if len(sizes) > _CLASSES or (len(sizes) > 20 and len(sizes) > 0.8 * sizes.total()):
            raise InputError(
                f"{sizes.total():,} examples have {len(sizes):,} different labels, too many for a "
                "classifier. Check that the labels are not ids or the sequences themselves; "
                "`hankelspan regressor` learns numbers."
            )
        if not examples.training.corpus.lengths.any():
            raise InputError("Every sequence is empty, so there is nothing to learn.")
        if few := sorted(label for label, size in sizes.items() if size < _FOLDS):
            note(
                f"{len(few):,} of the {len(sizes):,} classes, such as {few[0]!r}, have fewer than "
                f"{_FOLDS} examples. Their probabilities are rough."
            )
        if examples.validation > 0 and not _validates(examples):
            note(
                f"The validation data has fewer than {_VALIDATION} examples of the known classes, "
                "so folds of the training data are held out instead."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: SolverOptions, done: Sequence[Setting]) -> list[Setting]:
        """One fold of every expert; the other folds of those with promise; the weighing of
        these; and their final fits."""
        if not done:
            return [_fold(expert, 0) for expert in EXPERTS]
        kept = _promising(done[: len(EXPERTS)], sizes.examples)
        folds = min(math.ceil(_ENOUGH * _FOLDS / sizes.examples), _FOLDS, sizes.examples)
        if len(done) == len(EXPERTS) and folds > 1:
            return [_fold(expert, fold) for expert in kept for fold in range(1, folds)]
        places = [[i for i, s in enumerate(done) if s.values.get("expert") == e] for e in kept]
        if "fold" in done[-1].values:
            needs = [place for own in places for place in own]
            return [Setting("weighing the experts", {"experts": kept}, needs)]
        if "experts" in done[-1].values:
            return [
                Setting(f"{expert}, all examples", {"expert": expert, "place": place}, needs)
                for place, (expert, own) in enumerate(zip(kept, places, strict=True))
                for needs in [[len(done) - 1, *own]]
            ]
        return []

    @classmethod
    def attempt(
        cls, examples: Examples, options: SolverOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Fitted:  # fmt: skip
        if "experts" in setting.values:
            return _weigh(setting.values["experts"], needs, _labels(examples))
        kind, seed = Expert.of_kind(setting.values["expert"]), options.seed
        if "fold" in setting.values:
            return _try(kind, *_split(examples, setting.values["fold"], seed), seed)
        if not needs[0].widths[setting.values["place"]]:
            return Fitted()
        earlier = [trial.expert for trial in needs[1:] if trial.expert]
        return Fitted(expert=kind.fit(_sample(examples.training, _labels(examples)), seed, earlier))

    @classmethod
    def assemble(
        cls, examples: Examples, options: SolverOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        at = next(i for i, trial in enumerate(trials) if trial.stack)
        experts = [trial.expert for trial in trials[at + 1 :] if trial.expert]
        labels, sizes = _labels(examples), Counter(examples.training.labels)
        counts = [sizes[label] for label in labels]
        return cls(
            examples.alphabet, labels, counts, experts, trials[at].stack, trials[at].held_out
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        if not sequences:
            return []
        corpus = self._numbering.corpus(sequences)
        if (corpus.text > corpus.symbols).sum() > corpus.lengths.sum() / 2:
            note(
                "Most symbols never occurred in training, so the labels are guesses. "
                "Check --format: it says how a line splits into symbols."
            )
        opinions = np.dstack([expert.opinions(corpus) for expert in self.experts])
        chances = self.stack.probabilities(opinions)
        return [
            {"label": self.labels[best], "probabilities": dict(zip(self.labels, row, strict=True))}
            for best, row in zip(chances.argmax(axis=1).tolist(), chances.tolist(), strict=True)
        ]

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.alphabet)

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Sequence[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        rows = [[result["probabilities"][label] for label in self.labels] for result in results]
        return measures(np.array(rows).reshape(-1, len(self.labels)), labels, self.labels)

    def describe(self) -> dict[str, Any]:
        return {
            "classes": dict(zip(self.labels, self.sizes, strict=True)),
            **self.held_out,
            "symbols": len(self.alphabet),
        }


def _fold(expert: str, fold: int) -> Setting:
    return Setting(f"{expert}, fold {fold + 1}", {"expert": expert, "fold": fold})


def _promising(first: Sequence[Setting], examples: int) -> list[str]:
    """The first expert, and those that may gain two thirds of what the best one does."""
    gains = {each.values["expert"]: each.score for each in first if each.score is not None}
    bar = max(gains.values(), default=0) * 2 / 3 - math.sqrt(_FOLDS / examples) / 2
    main = next(iter(EXPERTS))
    return [main, *(expert for expert, gain in gains.items() if gain >= bar and expert != main)]


def _labels(examples: Examples) -> list[str]:
    return sorted(set(examples.labels[: len(examples) - examples.validation]))


def _validates(examples: Examples) -> bool:
    known, given = set(_labels(examples)), examples.labels[len(examples) - examples.validation :]
    return sum(label in known for label in given) >= _VALIDATION


def _sample(examples: Examples, labels: list[str]) -> Sample:
    """A label that is not among `labels` gets the class −1."""
    numbers = {label: number for number, label in enumerate(labels)}
    targets = np.array([numbers.get(label, -1) for label in examples.labels], np.int64)
    return Sample(examples.corpus, targets, len(labels))


def _split(examples: Examples, fold: int, seed: int) -> tuple[Sample, Sample]:
    """The part to fit and the part held out. Each class is spread evenly over the folds, but for
    one with a single example, which is never held out. Validation data is the only fold."""
    whole = _sample(examples, _labels(examples))
    fitted = np.arange(len(whole)) < len(whole) - examples.validation
    if _validates(examples):
        return whole.select(fitted), whole.select(~fitted & (whole.targets >= 0) & (fold == 0))
    whole = whole.select(fitted)
    order = whole.by_class(seed)
    order = order[np.bincount(whole.targets)[whole.targets[order]] > 1][fold::_FOLDS]
    order = np.random.default_rng(seed).permutation(order)[: max(_CELLS // whole.classes, 1000)]
    held = np.isin(np.arange(len(whole)), order)
    return whole.select(~held), whole.select(held)


def _try(kind: type[Expert], fitted: Sample, held: Sample, seed: int) -> Fitted:
    if not len(held) or not kind.suits(fitted):
        return Fitted()
    expert = kind.fit(fitted, seed, [])
    opinions = expert.opinions(held.corpus).astype(np.float32)
    right = (opinions.argmax(axis=1) == held.targets[:, None]).mean(axis=0).max()
    gain = right - (held.targets == np.bincount(fitted.targets).argmax()).mean()
    return Fitted(float(gain), opinions, held.targets, expert if kind.reused else None)


def _weigh(experts: list[str], trials: Sequence[Fitted], labels: list[str]) -> Fitted:
    """`trials` has each expert's folds in turn. An expert with no weight is left out."""
    folds = [trial for trial in trials if trial.opinions is not None]
    each = len(folds) // len(experts)
    targets = np.concatenate([trial.targets for trial in folds[:each]])
    parts = [
        np.vstack([t.opinions for t in folds[at : at + each]]) for at in range(0, len(folds), each)
    ]
    opinions = np.dstack(parts)
    stack = Stack.of(opinions, targets)
    owners = np.repeat(np.arange(len(experts)), [part.shape[2] for part in parts])
    sway = np.bincount(owners, stack.weights * opinions.std(axis=1).mean(axis=0))
    used = (sway > 0) | (np.arange(len(sway)) == sway.argmax())
    found = measures(stack.probabilities(opinions), [labels[t] for t in targets], labels)
    shares = sway / (sway.sum() or 1)
    held_out = {
        "held_out_accuracy": found["accuracy"],
        "held_out_log_loss": found["log_loss"],
        "experts": {experts[i]: round(float(shares[i]), 3) for i in np.argsort(-sway) if used[i]},
    }
    stack = Stack(stack.weights[used[owners]], stack.offsets)
    return Fitted(
        found["accuracy"],
        stack=stack,
        widths=(np.bincount(owners) * used).tolist(),
        held_out=held_out,
    )
