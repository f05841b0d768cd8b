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
from hankelspan.classification.folds import (
    FOLDS,
    VALIDATION,
    labels_of,
    sample_of,
    split,
    validates,
)
from hankelspan.classification.measures import measures
from hankelspan.classification.stacking import Stack
from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.options.solving import SolverOptions
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Result, Setting, Sizes, Solver, Trial

_ENOUGH = 3000  # held-out examples; no further fold is run for more
_CLASSES = 2000
_FEW = 100  # examples


@dataclass(frozen=True)
class Fitted(Trial):
    """A fold leaves `opinions` and a score: its accuracy less that of the commonest class.
    The weighing leaves `stack`, and a `summary` that names the experts that it uses.
    A final fit leaves `expert`, unless the weighing has no use for it."""

    opinions: Array | None = None
    targets: Array | None = None
    expert: Expert | None = None
    stack: Stack | None = None
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Classifying(Solver):
    kind: ClassVar[str] = "classifier"
    trial: ClassVar[type[Trial]] = Fitted

    alphabet: list[str]
    labels: list[str]
    sizes: list[int]
    experts: list[Expert]
    stack: Stack
    summary: dict[str, Any]

    @classmethod
    def check(cls, examples: Examples, options: SolverOptions, note: Note) -> None:
        sizes = Counter(examples.training.labels)
        if not 2 <= len(sizes) <= _CLASSES:
            raise InputError(
                f"A classifier tells from 2 to {_CLASSES:,} classes apart, and the training data "
                f"has {len(sizes):,}. Check which column holds the labels: --label-column."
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
    def plan(cls, sizes: Sizes, options: SolverOptions, done: Sequence[Setting]) -> list[Setting]:
        """One fold of every expert; the other folds of those with promise; the weighing of
        these; and their final fits."""
        if not done:
            return [_fold(expert, 0) for expert in EXPERTS]
        kept = _promising(done[: len(EXPERTS)], sizes.examples)
        folds = min(math.ceil(_ENOUGH * FOLDS / sizes.examples), FOLDS, sizes.examples)
        if len(done) == len(EXPERTS) and folds > 1:
            return [_fold(expert, fold) for expert in kept for fold in range(1, folds)]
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
        cls, examples: Examples, options: SolverOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Fitted:  # fmt: skip
        if "experts" in setting.values:
            return _weigh(setting.values["experts"], needs, labels_of(examples))
        kind, seed = Expert.of_kind(setting.values["expert"]), options.seed
        if "fold" in setting.values:
            return _try(kind, *split(examples, setting.values["fold"], seed), seed)
        if kind.kind not in needs[0].summary["experts"]:
            return Fitted()
        earlier = [trial.expert for trial in needs[1:] if trial.expert]
        return Fitted(
            expert=kind.fit(sample_of(examples.training, labels_of(examples)), seed, earlier)
        )

    @classmethod
    def assemble(
        cls, examples: Examples, options: SolverOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        at = next(i for i, trial in enumerate(trials) if trial.stack)
        experts = [trial.expert for trial in trials[at + 1 :] if trial.expert]
        labels, sizes = labels_of(examples), Counter(examples.training.labels)
        counts = [sizes[label] for label in labels]
        return cls(examples.alphabet, labels, counts, experts, trials[at].stack, trials[at].summary)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        if not sequences:
            return []
        corpus = Corpus.coded(sequences, self._codes)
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
    def _codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.alphabet, 1)}

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Sequence[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        rows = [[result["probabilities"][label] for label in self.labels] for result in results]
        return measures(np.array(rows).reshape(-1, len(self.labels)), labels, self.labels)

    def describe(self) -> dict[str, Any]:
        held_out = max(self.sizes) > 1
        return {
            "classes": dict(zip(self.labels, self.sizes, strict=True)),
            **{key: value for key, value in self.summary.items() if held_out or key == "experts"},
            "symbols": len(self.alphabet),
        }


def _fold(expert: str, fold: int) -> Setting:
    return Setting(f"{expert}, fold {fold + 1}", {"expert": expert, "fold": fold})


def _promising(first: Sequence[Setting], examples: int) -> list[str]:
    """The first expert, and those that may gain two thirds of what the best one does."""
    gains = {each.values["expert"]: each.score for each in first if each.score is not None}
    bar = max(gains.values(), default=0) * 2 / 3 - math.sqrt(FOLDS / examples) / 2
    main = next(iter(EXPERTS))
    return [main, *(expert for expert, gain in gains.items() if gain >= bar and expert != main)]


def _try(kind: type[Expert], fitted: Sample, held: Sample, seed: int) -> Fitted:
    if not len(held) or not kind.suits(fitted):
        return Fitted()
    expert = kind.fit(fitted, seed, [])
    opinions = expert.opinions(held.corpus).astype(np.float32)
    right = (opinions.argmax(axis=1) == held.targets[:, None]).mean(axis=0).max()
    gain = right - (held.targets == np.bincount(fitted.targets).argmax()).mean()
    return Fitted(float(gain), opinions, held.targets, expert if kind.reused else None)


def _weigh(experts: list[str], trials: Sequence[Any], labels: list[str]) -> Fitted:
    """`trials` has each expert's folds in turn. An expert's sway is its share in how far the
    log-odds spread, and one with none is left out."""
    folds = [trial for trial in trials if trial.opinions is not None]
    each = len(folds) // len(experts)
    targets = np.concatenate([trial.targets for trial in folds[:each]])
    parts = [
        np.vstack([trial.opinions for trial in folds[at : at + each]])
        for at in range(0, len(folds), each)
    ]
    opinions = np.dstack(parts)
    stack = Stack.of(opinions, targets)
    owners = np.repeat(np.arange(len(experts)), [part.shape[2] for part in parts])
    sway = np.bincount(owners, stack.weights * (opinions.std(axis=1).mean(axis=0) + 1e-9))
    used = {experts[i]: round(float(sway[i] / sway.sum()), 3) for i in np.flatnonzero(sway)}
    found = measures(stack.probabilities(opinions), [labels[t] for t in targets], labels)
    summary = {f"held_out_{key}": found[key] for key in ("accuracy", "log_loss")}
    stack = Stack(stack.weights[sway[owners] > 0], stack.offsets)
    return Fitted(found["accuracy"], stack=stack, summary=summary | {"experts": used})
