"""The classifier: several experts, weighed by how they did on folds that they had not seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.classifier.expert import EXPERTS, Expert, LabelledCorpus
from hankelspan.learners.classifier.folds import (
    FOLDS,
    VALIDATION,
    fold_count,
    labels_of,
    sample_of,
    split,
    validates,
)
from hankelspan.learners.classifier.metrics import measures
from hankelspan.learners.classifier.stacking import Stack, cross_fitted
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment, ratio
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus

_ENOUGH = 3000  # held-out examples; no further fold is run for more
_MOST_FOLDS = 10
_BASELINE = "bayes"
_CLASSES = 2000
_FEW = 100  # examples


@dataclass(frozen=True)
class FittedExpert(Trial):
    """A fold leaves `opinions` and a score: its accuracy less that of the commonest class.
    The weighing leaves `stack`, and a `summary` that names the experts that it uses.
    A final fit leaves `expert`, unless the weighing has no use for it.
    Where nothing can be held out, the opinions are on examples that the expert has `seen`."""

    opinions: Array | None = None
    targets: Array | None = None
    expert: Expert | None = None
    stack: Stack | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    assessment: Assessment | None = None
    seen: bool = False


@dataclass(frozen=True)
class ClassifierLearner(Learner):
    kind: ClassVar[str] = "classifier"
    trial: ClassVar[type[Trial]] = FittedExpert

    alphabet: list[str]
    labels: list[str]
    sizes: list[int]
    experts: list[Expert]
    stack: Stack
    summary: dict[str, Any]
    assessment: Assessment | None = None

    @classmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        sizes = Counter(examples.training.labels)
        if not 2 <= len(sizes) <= _CLASSES:
            raise InputError(
                f"A classifier tells from 2 to {_CLASSES:,} classes apart, and the training data "
                f"has {len(sizes):,}. Check which column holds the labels: "
                f"{option('label_column')}."
            )
        if few := sorted(label for label, size in sizes.items() if size < FOLDS):
            note(
                f"{len(few):,} of the {len(sizes):,} classes, such as {few[0]!r}, have fewer than "
                f"{FOLDS} examples. Their probabilities are rough."
            )
        elif (count := sizes.total()) < _FEW:
            note(f"{count} examples are too few to calibrate on; probabilities may be too sure.")
        if examples.validation > 0 and not validates(examples):
            note(
                f"The validation data has fewer than {VALIDATION} examples of the known classes, "
                "so folds of the training data are held out instead."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """One fold of every expert; the other folds of those with promise; the weighing of
        these; and their final fits."""
        folds = fold_count(sizes.examples, sizes.classes)
        if not done:
            return [_fold(expert, 0, folds) for expert in EXPERTS]
        kept = _promising(done[: len(EXPERTS)], sizes.examples / folds)
        run = min(math.ceil(_ENOUGH * folds / sizes.examples), folds, _MOST_FOLDS, sizes.examples)
        if len(done) == len(EXPERTS) and run > 1:
            return [_fold(expert, fold, folds) for expert in kept for fold in range(1, run)]
        places = [[i for i, s in enumerate(done) if s.values.get("expert") == e] for e in kept]
        if "fold" in done[-1].values:
            needs = [place for own in places for place in own]
            return [Setting("weighing the experts", {"experts": kept}, needs)]
        if "experts" in done[-1].values:
            return [
                Setting(f"{expert}, all examples", {"expert": expert}, [len(done) - 1, *own])
                for expert, own in zip(kept, places, strict=True)
            ]
        return []

    @classmethod
    def attempt(
        cls, examples: Examples, options: TrainOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> FittedExpert:  # fmt: skip
        if "experts" in setting.values:
            return _weigh(setting.values["experts"], needs, examples)
        kind, seed = Expert.of_kind(setting.values["expert"]), options.seed
        if "fold" in setting.values:
            fold = setting.values["fold"]
            if parts := split(examples, fold, setting.values["folds"], seed):
                return _try(kind, *parts, seed)
            whole = sample_of(examples.training, labels_of(examples))
            return FittedExpert() if fold else replace(_try(kind, whole, whole, seed), seen=True)
        if kind.kind not in needs[0].summary["experts"]:
            return FittedExpert()
        earlier = [trial.expert for trial in needs[1:] if trial.expert]
        return FittedExpert(
            expert=kind.fit(sample_of(examples.training, labels_of(examples)), seed, earlier)
        )

    @classmethod
    def assemble(
        cls, examples: Examples, options: TrainOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        at = next(i for i, trial in enumerate(trials) if trial.stack)
        experts = [trial.expert for trial in trials[at + 1 :] if trial.expert]
        labels, sizes = labels_of(examples), Counter(examples.training.labels)
        counts = [sizes[label] for label in labels]
        weighed = trials[at].stack, trials[at].summary, trials[at].assessment
        return cls(examples.alphabet, labels, counts, experts, *weighed)

    @property
    def result_bytes(self) -> int:
        return 8000 + 400 * len(self.labels)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        if not sequences:
            return []
        corpus = Corpus.coded(sequences, self._codes)
        if (corpus.text > corpus.symbols).sum() > corpus.lengths.sum() / 2:
            note(
                "Most symbols never occurred in training, so the labels are guesses. "
                f"Check {option('format')}: it says how a line splits into symbols."
            )
        opinions = np.dstack([expert.opinions(corpus) for expert in self.experts])
        chances = self.stack.probabilities(opinions)
        return [
            {"label": self.labels[best], "probabilities": dict(zip(self.labels, row, strict=True))}
            for best, row in zip(chances.argmax(axis=1).tolist(), chances.tolist(), strict=True)
        ]

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.alphabet, 1)}

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        rows = (np.fromiter(result["probabilities"].values(), float) for result in results)
        return measures(rows, labels, self.labels)

    def describe(self) -> dict[str, Any]:
        return {
            "classes": dict(zip(self.labels, self.sizes, strict=True)),
            **self.summary,
            "symbols": len(self.alphabet),
        }


def _fold(expert: str, fold: int, folds: int) -> Setting:
    return Setting(f"{expert}, fold {fold + 1}", {"expert": expert, "fold": fold, "folds": folds})


def _promising(first: Sequence[Setting], held: float) -> list[str]:
    """The experts that may gain two thirds of what the best one does, and last the baseline."""
    gains = {each.values["expert"]: each.score for each in first if each.score is not None}
    bar = max(gains.values()) * 2 / 3 - 0.5 / math.sqrt(held)
    kept = [expert for expert, gain in gains.items() if gain >= min(bar, max(gains.values()))]
    return [*(expert for expert in kept if expert != _BASELINE), _BASELINE]


def _try(
    kind: type[Expert], fitted: LabelledCorpus, held: LabelledCorpus, seed: int
) -> FittedExpert:
    if not len(held) or not kind.suits(fitted):
        return FittedExpert()
    expert = kind.fit(fitted, seed, [])
    opinions = expert.opinions(held.corpus).astype(np.float32)
    right = (opinions.argmax(axis=1) == held.targets[:, None]).mean(axis=0).max()
    gain = right - (held.targets == np.bincount(fitted.targets).argmax()).mean()
    return FittedExpert(float(gain), opinions, held.targets, expert if kind.reused else None)


def _weigh(experts: list[str], trials: Sequence[Any], examples: Examples) -> FittedExpert:
    """Fit the stack, or take the baseline alone if that is more accurate.

    `trials` has each expert's folds in turn. An expert's sway is its share in how far the log-odds
    spread, and one with none is left out.
    """
    folds, labels = [trial for trial in trials if trial.opinions is not None], labels_of(examples)
    each = len(folds) // len(experts)
    targets = np.concatenate([trial.targets for trial in folds[:each]])
    parts = [
        np.vstack([trial.opinions for trial in folds[at : at + each]])
        for at in range(0, len(folds), each)
    ]
    opinions, plain = np.dstack(parts), parts[-1]
    stack, chances = Stack.of(opinions, targets), cross_fitted(opinions, targets)
    baseline = float(np.mean(plain[:, :, 0].argmax(axis=1) == targets))
    if np.mean(chances.argmax(axis=1) == targets) < baseline:
        weights = np.append(np.zeros(opinions.shape[2] - 1), Stack.of(plain, targets).weights)
        stack = Stack(weights, np.zeros(len(labels)))
        chances = stack.probabilities(opinions)

    owners = np.repeat(np.arange(len(experts)), [part.shape[2] for part in parts])
    sway = np.bincount(owners, stack.weights * (opinions.std(axis=1).mean(axis=0) + 1e-9))
    used = {experts[i]: round(float(sway[i] / sway.sum()), 3) for i in np.flatnonzero(sway)}
    stack = Stack(stack.weights[sway[owners] > 0], stack.offsets)
    if folds[0].seen:
        return FittedExpert(stack=stack, summary={"experts": used})
    found = measures(chances, [labels[target] for target in targets], labels)
    summary = {f"held_out_{key}": found[key] for key in ("accuracy", "log_loss")}
    share = (examples if validates(examples) else examples.training).independent_share
    accuracy = ratio(chances.argmax(axis=1) == targets, independent=share)
    assessment = Assessment("accuracy", *accuracy, baseline, "naive Bayes", len(targets))
    return FittedExpert(
        accuracy[0], stack=stack, summary=summary | {"experts": used}, assessment=assessment
    )
