"""The classifier: several experts, stacked by their scores on held-out folds."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan import notes
from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.classifier.automaton import DFAExpert
from hankelspan.learners.classifier.expert import EXPERTS, Expert, LabelledCorpus
from hankelspan.learners.classifier.folds import (
    FOLDS,
    MIN_VALIDATION,
    class_labels,
    encode_labels,
    fold_count,
    stratified_split,
    uses_validation,
)
from hankelspan.learners.classifier.metrics import classification_metrics
from hankelspan.learners.classifier.stacking import Stack, cross_validated_probabilities
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment, ratio_with_error
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus, numbering

_ENOUGH_HELD_OUT = 3000  # examples; no further fold is run for more
_MAX_FOLDS_RUN = 10
_BASELINE = "bayes"
_MAX_CLASSES = 2000
_FEW_EXAMPLES = 100
_DECISIVE_SHARE = 0.9  # of the logits; an expert with less may be outvoted


@dataclass(frozen=True)
class FittedExpert(Trial):
    """The result of one of the classifier's tasks.

    A fold leaves the expert's scores in `opinions`, and the true classes in `targets`. Its `score`
    is the accuracy less that of guessing the commonest class. `seen` is true if nothing could be
    held out, so that the scores are of training examples.

    The stacking task leaves `stack`, `assessment`, and a `summary` that names the experts in use.
    A final fit leaves `expert`, unless the stack has no use for it.
    """

    opinions: Array | None = None
    targets: Array | None = None
    expert: Expert | None = None
    stack: Stack | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    assessment: Assessment | None = None
    seen: bool = False


@dataclass(frozen=True)
class ClassifierLearner(Learner):
    """A classifier whose `stack` turns the scores of its `experts` into calibrated probabilities.

    `labels` is sorted, and `sizes` holds the number of training examples of each. `summary` holds
    the held-out metrics and each expert's share in the logits.
    """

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
        """Refuse too few or too many classes; warn of scarce training or validation examples."""
        sizes = Counter(examples.training.labels)
        if not 2 <= len(sizes) <= _MAX_CLASSES:
            raise InputError(
                f"A classifier needs from 2 to {_MAX_CLASSES:,} classes, and the training data "
                f"has {len(sizes):,}. Check which column holds the labels: "
                f"{option('label_column')}."
            )
        if few := sorted(label for label, size in sizes.items() if size < FOLDS):
            note(
                f"{len(few):,} of the {len(sizes):,} classes, such as {few[0]!r}, have fewer than "
                f"{FOLDS} examples. Their probabilities are rough."
            )
        elif (count := sizes.total()) < _FEW_EXAMPLES:
            note(f"{count} examples are too few to calibrate on; probabilities may be too sure.")
        if examples.validation > 0 and not uses_validation(examples):
            note(
                f"The validation data has fewer than {MIN_VALIDATION} examples of the known "
                "classes, so folds of the training data are held out instead."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """Return the next round of training tasks, given those `done`, or none at the end.

        The four rounds are: one cross-validation fold of every expert (base classifier); more folds
        of the promising ones; the stacking of those; and their final fits on all examples.
        """
        folds = fold_count(sizes.examples, sizes.classes)
        if not done:
            return [_fold_setting(expert, 0, folds) for expert in EXPERTS]
        kept = _promising_experts(done[: len(EXPERTS)], sizes.examples / folds)
        enough = math.ceil(_ENOUGH_HELD_OUT * folds / sizes.examples)
        folds_run = min(enough, folds, _MAX_FOLDS_RUN, sizes.examples)
        if len(done) == len(EXPERTS) and folds_run > 1:
            return [
                _fold_setting(expert, fold, folds)
                for expert in kept
                for fold in range(1, folds_run)
            ]
        tasks = {
            expert: [i for i, setting in enumerate(done) if setting.values.get("expert") == expert]
            for expert in kept
        }
        if "fold" in done[-1].values:
            needs = [index for expert in kept for index in tasks[expert]]
            return [Setting("weighing the experts", {"experts": kept}, needs)]
        if "experts" in done[-1].values:
            stacking = len(done) - 1
            return [
                Setting(f"{expert}, all examples", {"expert": expert}, [stacking, *tasks[expert]])
                for expert in kept
            ]
        return []

    @classmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> FittedExpert:
        """Run one training task, and return its held-out scores, stacking weights or classifier.

        With "fold" in `setting.values`, it tries a base classifier on that fold; if no example can
        be held out, fold 0 is scored on the training data. With "experts", it fits the weights that
        combine those classifiers. Otherwise it fits one on all data, unless its weight is 0.
        `needs` holds the results of the tasks that this one depends on.
        """
        if "experts" in setting.values:
            return _stack_experts(setting.values["experts"], needs, examples)
        expert_class = Expert.of_kind(setting.values["expert"])
        seed = options.seed
        if "fold" in setting.values:
            fold = setting.values["fold"]
            if parts := stratified_split(examples, fold, setting.values["folds"], seed):
                return _try_expert(expert_class, *parts, seed)
            if fold > 0:
                return FittedExpert()
            sample = encode_labels(examples.training, class_labels(examples))
            return replace(_try_expert(expert_class, sample, sample, seed), seen=True)
        stacking, *fold_trials = needs
        if expert_class.kind not in stacking.summary["experts"]:
            return FittedExpert()
        earlier = [trial.expert for trial in fold_trials if trial.expert]
        sample = encode_labels(examples.training, class_labels(examples))
        return FittedExpert(expert=expert_class.fit(sample, seed, earlier))

    @classmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the trained ensemble from `trials`, the results of the finished training tasks.

        They hold the base classifiers fitted on all `examples`, and the weights that combine them.
        """
        index = next(i for i, trial in enumerate(trials) if trial.stack)
        stacking, *final_fits = trials[index:]
        labels = class_labels(examples)
        sizes = Counter(examples.training.labels)
        return cls(
            alphabet=examples.alphabet,
            labels=labels,
            sizes=[sizes[label] for label in labels],
            experts=[trial.expert for trial in final_fits if trial.expert],
            stack=stacking.stack,
            summary=stacking.summary,
            assessment=stacking.assessment,
        )

    @property
    def result_bytes(self) -> int:
        """The bytes that `apply` needs for each sequence, which grow with the number of classes."""
        return 8000 + 400 * len(self.labels)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return each sequence's likeliest `label`, and the `probabilities` of all classes.

        Warns if most symbols never occurred in training. `top` is ignored.
        """
        if not sequences:
            return []
        corpus = Corpus.from_codes(sequences, self._codes)
        if (corpus.text > corpus.symbols).sum() > corpus.lengths.sum() / 2:
            note(
                "Most symbols never occurred in training, so the labels are guesses. "
                f"Check {option('format')}: it says how a line splits into symbols."
            )
        scores = np.dstack([expert.scores(corpus) for expert in self.experts])
        probabilities = self.stack.probabilities(scores)
        predicted = probabilities.argmax(axis=1).tolist()
        return [
            {"label": self.labels[best], "probabilities": dict(zip(self.labels, row, strict=True))}
            for best, row in zip(predicted, probabilities.tolist(), strict=True)
        ]

    @cached_property
    def _codes(self) -> dict[str, int]:
        """The code of each symbol, from 1 up."""
        return numbering(self.alphabet)

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Return the accuracies, log loss, Brier score and confusion matrix of the `results`."""
        rows = (np.fromiter(result["probabilities"].values(), float) for result in results)
        return classification_metrics(rows, labels, self.labels)

    def describe(self) -> dict[str, Any]:
        """Return the class sizes, held-out metrics, base classifiers' shares and alphabet size."""
        return {
            "classes": dict(zip(self.labels, self.sizes, strict=True)),
            **self.summary,
            "symbols": len(self.alphabet),
        }

    def to_automaton(self, label: object = None) -> Automaton:
        """Return the DFA among the base classifiers, as an acceptor of the class `label`.

        Of two classes, the default is the second. Raises `InputError` if there is no DFA or no such
        class, and warns if the other base classifiers may outvote the DFA.
        """
        dfa = next((expert for expert in self.experts if isinstance(expert, DFAExpert)), None)
        if dfa is None:
            raise InputError(
                "This classifier is no single automaton, and no DFA is among its experts, so it "
                "has none to export."
            )
        accepted = self.labels[1] if label is None and len(self.labels) == 2 else str(label)
        if accepted not in self.labels:
            listed = ", ".join(map(repr, self.labels[:10])) + (", …" if self.labels[10:] else "")
            raise InputError(f"{option('label')} must name the class to accept: one of {listed}.")
        if (share := self.summary["experts"][dfa.kind]) < _DECISIVE_SHARE:
            notes.note(
                f"The DFA has {share:.0%} of the weight among the classifier's experts, so the two "
                "may disagree."
            )
        return dfa.acceptor(self.alphabet, self.labels.index(accepted))


def _fold_setting(expert: str, fold: int, folds: int) -> Setting:
    """Return the task that tries the base classifier `expert` on one cross-validation fold."""
    return Setting(f"{expert}, fold {fold + 1}", {"expert": expert, "fold": fold, "folds": folds})


def _promising_experts(first_round: Sequence[Setting], fold_size: float) -> list[str]:
    """Return the base classifiers that are worth more folds, with naive Bayes always last.

    One is kept if its gain in accuracy over guessing is at least two thirds of the best one's, less
    a standard error for `fold_size` held-out examples.
    """
    gains = {each.values["expert"]: each.score for each in first_round if each.score is not None}
    best = max(gains.values())
    cutoff = min(best * 2 / 3 - 0.5 / math.sqrt(fold_size), best)
    kept = [expert for expert, gain in gains.items() if gain >= cutoff and expert != _BASELINE]
    return [*kept, _BASELINE]


def _try_expert(
    expert_class: type[Expert], train: LabelledCorpus, held_out: LabelledCorpus, seed: int
) -> FittedExpert:
    """Fit a base classifier on `train`; return its scores and gain in accuracy on `held_out`.

    The gain is that of its most accurate score over guessing the commonest class. The result is
    empty if nothing is held out, or if the classifier does not suit the data.
    """
    if not len(held_out) or not expert_class.suits(train):
        return FittedExpert()
    expert = expert_class.fit(train, seed, [])
    scores = expert.scores(held_out.corpus).astype(np.float32)
    accuracy = (scores.argmax(axis=1) == held_out.targets[:, None]).mean(axis=0).max()
    gain = accuracy - (held_out.targets == np.bincount(train.targets).argmax()).mean()
    kept = expert if expert_class.reuses_folds else None
    return FittedExpert(float(gain), scores, held_out.targets, kept)


def _stack_experts(experts: list[str], trials: Sequence[Any], examples: Examples) -> FittedExpert:
    """Fit the weights that combine the base classifiers' held-out scores into probabilities.

    The result has the weights in `stack`, each classifier's share in `summary` and, if anything was
    held out, the cross-validated accuracy. A share is the classifier's fraction of the spread of
    the logits; those with none are left out. Naive Bayes, the baseline, is used alone if that is
    more accurate.

    `trials` has the folds of each of `experts` in turn, with the baseline's last.
    """
    labels = class_labels(examples)
    folds = [trial for trial in trials if trial.opinions is not None]
    per_expert = len(folds) // len(experts)
    targets = np.concatenate([trial.targets for trial in folds[:per_expert]])
    expert_scores = [
        np.vstack([trial.opinions for trial in folds[start : start + per_expert]])
        for start in range(0, len(folds), per_expert)
    ]
    scores = np.dstack(expert_scores)
    stack = Stack.fit(scores, targets)
    probabilities = cross_validated_probabilities(scores, targets)

    baseline_scores = expert_scores[-1]
    baseline = float(np.mean(baseline_scores[:, :, 0].argmax(axis=1) == targets))
    if np.mean(probabilities.argmax(axis=1) == targets) < baseline:
        baseline_weight = Stack.fit(baseline_scores, targets).weights
        weights = np.append(np.zeros(scores.shape[2] - 1), baseline_weight)
        stack = Stack(weights, np.zeros(len(labels)))
        probabilities = stack.probabilities(scores)

    owners = np.repeat(np.arange(len(experts)), [each.shape[2] for each in expert_scores])
    influence = np.bincount(owners, stack.weights * (scores.std(axis=1).mean(axis=0) + 1e-9))
    shares = {
        experts[i]: round(float(influence[i] / influence.sum()), 3)
        for i in np.flatnonzero(influence)
    }
    stack = Stack(stack.weights[influence[owners] > 0], stack.offsets)
    if folds[0].seen:
        return FittedExpert(stack=stack, summary={"experts": shares})

    metrics = classification_metrics(probabilities, [labels[target] for target in targets], labels)
    summary = {
        "held_out_accuracy": metrics["accuracy"],
        "held_out_log_loss": metrics["log_loss"],
        "experts": shares,
    }
    independent = (examples if uses_validation(examples) else examples.training).independent_share
    accuracy, error = ratio_with_error(
        probabilities.argmax(axis=1) == targets, independent=independent
    )
    assessment = Assessment("accuracy", accuracy, error, baseline, "naive Bayes", len(targets))
    return FittedExpert(accuracy, stack=stack, summary=summary, assessment=assessment)
