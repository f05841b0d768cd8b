"""The detector: views of normal sequences, calibrated on folds that they did not see."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.detector.calibration import Tails, calibrate, scores_of, threshold_of
from hankelspan.learners.detector.views import ORDER_VIEWS, REASONS, Views
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus

_FOLDS = 10
_LARGE = 2_000_000  # symbols; a larger corpus has half as many folds
_ALARMS = 200  # no more folds are run than it takes to hold so many false alarms
_TELLING = 30  # the order explains an alarm, if it alone is as rare as 1 in so many


@dataclass(frozen=True)
class FoldScores(Trial):
    """The views of all training sequences, or the values of one fold by those of the others,
    with the alarms of the baseline."""

    views: Views | None = None
    values: Array | None = None
    unseen_pairs: Array | None = None


@dataclass(frozen=True)
class DetectorLearner(Learner):
    """A score above `threshold` is an alarm. It was set on `calibrated` sequences.

    One outlier among few of those can put the threshold out of reach. So a sequence that is
    stranger than all of them gets at least the score `beyond_all`.
    """

    kind: ClassVar[str] = "detector"
    trial: ClassVar[type[Trial]] = FoldScores

    alphabet: list[str]
    views: Views
    tails: Tails
    threshold: float
    false_alarms: float
    sequences: int
    calibrated: int
    beyond_all: float = 0.0
    assessment: Assessment | None = None

    @classmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        if (count := len(examples) - examples.validation) < 2:
            raise InputError(
                f"A detector needs at least 2 normal sequences, and there is {count or 'none'}. "
                "Cut a long log into sessions or windows, a line each."
            )
        parts = examples.training, examples.select(examples.validating)
        independent = round(sum(part.groups.independent for part in parts))
        if independent < (needed := _needed(options.false_alarms)):
            worth = ""
            if independent < 0.9 * len(examples):
                worth = f", worth {independent:,} without their copies and overlaps,"
            note(
                f"{len(examples):,} sequences{worth} are too few to measure a false-alarm rate of "
                f"{options.false_alarms:g}, which takes {needed:,}. The threshold is a cautious "
                "guess and may miss anomalies: give more sequences, or raise "
                f"{option('false_alarms')}."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        if done:
            return []
        folds = min(_FOLDS // 2 if sizes.symbols > _LARGE else _FOLDS, sizes.examples)
        enough = math.ceil(_ALARMS / options.false_alarms * folds / sizes.examples)
        held = [
            Setting(f"fold {fold + 1} of {folds}", {"fold": fold, "folds": folds})
            for fold in range(min(max(enough, 2), folds))
        ]
        return [Setting("all sequences"), *held]

    @classmethod
    def attempt(
        cls, examples: Examples, options: TrainOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> FoldScores:  # fmt: skip
        training = examples.training
        if not setting.values:
            return FoldScores(views=Views.of(training.corpus, options.seed))
        fit, held = map(training.corpus.select, training.split(**setting.values, seed=options.seed))
        views = Views.of(fit, options.seed)
        values = views.values_as_if_grown(held, len(training) / len(fit))
        return FoldScores(values=values, unseen_pairs=views.has_unseen_pair(held))

    @classmethod
    def assemble(
        cls, examples: Examples, options: TrainOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        training, views, rate = examples.training, trials[0].views, options.false_alarms
        folds = [training.split(**each.values, seed=options.seed)[1] for each in done[1:]]
        finished = [views.values(training.corpus.select(held)) for held in folds]
        units = np.concatenate([training.groups.units[held] for held in folds])
        tails, scores = calibrate([trial.values for trial in trials[1:]], finished, units)
        baseline = np.concatenate([trial.unseen_pairs for trial in trials[1:]])
        independent = training.groups.independent_share * len(scores)

        validation = examples.select(examples.validating)
        if validation.groups.independent >= _needed(rate):
            scores, baseline, independent = scores[:0], baseline[:0], 0
        scores = np.append(scores, scores_of(tails.rarities(views.values(validation.corpus))))
        baseline = np.append(baseline, views.has_unseen_pair(validation.corpus))
        independent += validation.groups.independent

        threshold = threshold_of(scores, rate, independent)
        alarms = float(np.mean(scores > threshold))
        error = math.sqrt(max(alarms, 1 / independent) * (1 - alarms) / independent)
        assessment = Assessment(
            "false_alarm_rate",
            alarms,
            error,
            float(baseline.mean()),
            "any unseen pair",
            len(scores),
        )
        sizes, beyond_all = (len(training), len(scores)), round(threshold + 0.01, 6)
        return cls(examples.alphabet, views, tails, threshold, rate, *sizes, beyond_all, assessment)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        corpus = Corpus.coded(sequences, self._codes)
        values = self.views.values(corpus)
        rarities, results = self.tails.rarities(values), []
        scores = np.maximum(scores_of(rarities), self.tails.exceeded(values) * self.beyond_all)
        for row, score in enumerate(scores.tolist()):
            result = {"score": score, "anomalous": score > self.threshold}
            result |= {"position": None, "expected": [], "reason": None}
            if result["anomalous"]:
                text = corpus.text[corpus.bounds[row] : corpus.bounds[row + 1] + 1]
                result |= self._explain(text, rarities[row])
            results.append(result)
        return results

    def _explain(self, text: Array, rarities: Array) -> Result:
        unseen = text[1:] > len(self.alphabet)
        by_order = rarities[:ORDER_VIEWS].max() >= min(_TELLING, rarities.max()) or unseen.any()
        if by_order:
            worst = self.tails.normal[list(REASONS).index("symbol")]
            position, codes = self.views.wrong_order(text, worst[-1 - len(worst) // 200] + 0.01)
        else:
            position, codes = self.views.wrong_counts(text)
        reason = list(REASONS.values())[rarities[: ORDER_VIEWS if by_order else None].argmax()]
        if reason == REASONS["symbol"] and position == len(unseen) - 1:
            reason = "an unlikely end"
        return {
            "position": position,
            "expected": [self.alphabet[code - 1] if code else None for code in codes],
            "reason": "an unseen symbol" if unseen[position] else reason,
        }

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.alphabet, 1)}

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        scores = np.array([result["score"] for result in results])
        alarms = scores > self.threshold
        known = np.array([label is not None for label in labels], bool)
        strange = np.array([bool(label) for label in labels], bool)
        normal, hits = known & ~strange, int((alarms & strange).sum())
        found: dict[str, Any] = {"sequences": len(scores), "alarms": int(alarms.sum())}
        found["alarm_rate"] = found["alarms"] / max(len(scores), 1)
        if normal.any():
            found["false_alarm_rate"] = float(alarms[normal].mean())
        if strange.any():
            found["recall"] = float(alarms[strange].mean())
        if normal.any() and strange.any():
            raised = int(alarms[known].sum())
            found["precision"] = hits / max(raised, 1)
            found["f1"] = 2 * hits / (raised + int(strange.sum()))
            found["auc"] = _auc(scores[normal], scores[strange])
        return found

    def describe(self) -> dict[str, Any]:
        return {
            "false_alarms": self.false_alarms,
            "threshold": self.threshold,
            "sequences": self.sequences,
            "calibration_sequences": self.calibrated,
            "symbols": len(self.alphabet),
            "substrings": len(self.views.order.substrings) - 1,
            "count_vectors": int(self.views.neighbours.usual.shape[1]),
        }


def _needed(rate: float) -> int:
    """So many normal sequences have a highest score that is exceeded at most at that rate."""
    return math.ceil(1 / rate) - 1


def _auc(normal: Array, strange: Array) -> float:
    """The chance that an anomaly outscores a normal sequence. A tie counts half."""
    normal = np.sort(normal)
    below = np.searchsorted(normal, strange, "left") + np.searchsorted(normal, strange, "right")
    return float(below.mean() / (2 * len(normal)))
