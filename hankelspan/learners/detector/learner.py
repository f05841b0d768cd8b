"""The anomaly detector: models of normal sequences, calibrated by cross-validation."""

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
from hankelspan.learners.detector.calibration import (
    Tails,
    alarm_threshold,
    anomaly_scores,
    calibrate,
)
from hankelspan.learners.detector.views import ORDER_VIEWS, REASONS, Views
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus

_FOLDS = 10
_LARGE_CORPUS = 2_000_000  # symbols; a larger corpus has half as many folds
_ENOUGH_ALARMS = 200  # no more folds are run than it takes to hold so many false alarms
_ORDER_RARITY = 30  # the order of the symbols explains an alarm if it alone is as rare as this


@dataclass(frozen=True)
class FoldScores(Trial):
    """The result of one of the detector's tasks.

    The task for all training sequences leaves `views`. A fold's task leaves its `values` under the
    views of the other folds, and in `unseen_pairs` the baseline's alarms.
    """

    views: Views | None = None
    values: Array | None = None
    unseen_pairs: Array | None = None


@dataclass(frozen=True)
class DetectorLearner(Learner):
    """An anomaly detector, which raises an alarm for a score above `threshold`.

    The views were fitted on so many `sequences`. The threshold was set for the rate `false_alarms`
    on so many as `calibrated`. One outlier among few of those can put it out of reach, so a
    sequence that is far more anomalous than all of them gets at least the score `beyond_all`.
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
        """Refuse fewer than 2 sequences, and warn if too few to measure the false-alarm rate."""
        if (count := len(examples) - examples.validation) < 2:
            raise InputError(
                f"A detector needs at least 2 normal sequences, and there is {count or 'none'}. "
                "Cut a long log into sessions or windows, one on each line."
            )
        parts = examples.training, examples.select(examples.validation_mask)
        independent = round(sum(part.groups.independent for part in parts))
        if independent < (needed := _sequences_needed(options.false_alarms)):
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
        """Return all tasks in one round: a fit on all sequences, and the cross-validation folds.

        Only as many folds are run as should hold `_ENOUGH_ALARMS` false alarms, but at least two.
        """
        if done:
            return []
        folds = min(_FOLDS // 2 if sizes.symbols > _LARGE_CORPUS else _FOLDS, sizes.examples)
        enough = math.ceil(_ENOUGH_ALARMS / options.false_alarms * folds / sizes.examples)
        fold_settings = [
            Setting(f"fold {fold + 1} of {folds}", {"fold": fold, "folds": folds})
            for fold in range(min(max(enough, 2), folds))
        ]
        return [Setting("all sequences"), *fold_settings]

    @classmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> FoldScores:
        """Fit the models of normal data on all sequences, or on all but a fold to score it."""
        training = examples.training
        if not setting.values:
            return FoldScores(views=Views.fit(training.corpus, options.seed))
        masks = training.split(**setting.values, seed=options.seed)
        train, held_out = map(training.corpus.select, masks)
        views = Views.fit(train, options.seed)
        values = views.extrapolated_values(held_out, len(training) / len(train))
        return FoldScores(values=values, unseen_pairs=views.has_unseen_pair(held_out))

    @classmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the detector: calibrate its anomaly measures on the folds, and set the threshold.

        Validation data sets the threshold alone if there is enough of it, and otherwise together
        with the folds.
        """
        training = examples.training
        views = trials[0].views
        rate = options.false_alarms
        folds = [training.split(**each.values, seed=options.seed)[1] for each in done[1:]]
        in_sample = [views.values(training.corpus.select(fold)) for fold in folds]
        units = np.concatenate([training.groups.units[fold] for fold in folds])
        tails, scores = calibrate([trial.values for trial in trials[1:]], in_sample, units)
        baseline = np.concatenate([trial.unseen_pairs for trial in trials[1:]])
        effective_size = training.groups.independent_share * len(scores)

        validation = examples.select(examples.validation_mask)
        if validation.groups.independent >= _sequences_needed(rate):
            scores, baseline = scores[:0], baseline[:0]
            effective_size = 0
        scores = np.append(scores, anomaly_scores(tails.rarities(views.values(validation.corpus))))
        baseline = np.append(baseline, views.has_unseen_pair(validation.corpus))
        effective_size += validation.groups.independent

        threshold = alarm_threshold(scores, rate, effective_size)
        alarm_rate = float(np.mean(scores > threshold))
        variance = max(alarm_rate, 1 / effective_size) * (1 - alarm_rate) / effective_size
        assessment = Assessment(
            "false_alarm_rate",
            alarm_rate,
            math.sqrt(variance),
            float(baseline.mean()),
            "any unseen pair",
            len(scores),
        )
        return cls(
            alphabet=examples.alphabet,
            views=views,
            tails=tails,
            threshold=threshold,
            false_alarms=rate,
            sequences=len(training),
            calibrated=len(scores),
            beyond_all=round(threshold + 0.01, 6),
            assessment=assessment,
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return each sequence's anomaly `score`, and whether it is `anomalous`.

        An alarm also gets a `position`, the symbols `expected` there and a `reason`. `top` is
        ignored.
        """
        corpus = Corpus.from_codes(sequences, self._codes)
        values = self.views.values(corpus)
        rarities = self.tails.rarities(values)
        least_scores = np.where(self.tails.far_exceeded(values), self.beyond_all, 0.0)
        scores = np.maximum(anomaly_scores(rarities), least_scores)
        results = []
        for row, score in enumerate(scores.tolist()):
            result = {"score": score, "anomalous": score > self.threshold}
            result |= {"position": None, "expected": [], "reason": None}
            if result["anomalous"]:
                text = corpus.text[corpus.bounds[row] : corpus.bounds[row + 1] + 1]
                result |= self._explain(text, rarities[row])
            results.append(result)
        return results

    def _explain(self, text: Array, rarities: Array) -> Result:
        """Return an alarm's position, the symbols expected there, and its reason.

        `text` is one sequence between zeros, and `rarities` has its inverse p-value under each
        anomaly measure. The n-gram model explains the alarm if one of its measures is rare enough
        or a symbol is unseen, and otherwise the counts do. An expected None is the sequence's end.
        """
        unseen = text[1:] > len(self.alphabet)
        if rarities[:ORDER_VIEWS].max() >= min(_ORDER_RARITY, rarities.max()) or unseen.any():
            normal = self.tails.normal[list(REASONS).index("symbol")]
            high_surprisal = normal[-1 - len(normal) // 200] + 0.01  # above the 99.5th percentile
            position, codes = self.views.locate_by_order(text, high_surprisal)
            view = rarities[:ORDER_VIEWS].argmax()
        else:
            position, codes = self.views.locate_by_counts(text)
            view = rarities.argmax()
        reason = list(REASONS.values())[view]
        if reason == REASONS["symbol"] and position == len(unseen) - 1:
            reason = "an unlikely end"
        return {
            "position": position,
            "expected": [self.alphabet[code - 1] if code else None for code in codes],
            "reason": "an unseen symbol" if unseen[position] else reason,
        }

    @cached_property
    def _codes(self) -> dict[str, int]:
        """The code of each symbol, from 1 up."""
        return {symbol: code for code, symbol in enumerate(self.alphabet, 1)}

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Return the alarm rate, and whichever detection metrics the labels allow.

        A label is true for an anomaly, false for a normal sequence, and None if that is unknown.
        """
        scores = np.array([result["score"] for result in results])
        alarms = scores > self.threshold
        known = np.array([label is not None for label in labels], bool)
        anomalous = np.array([bool(label) for label in labels], bool)
        normal = known & ~anomalous
        hits = int((alarms & anomalous).sum())
        metrics: dict[str, Any] = {"sequences": len(scores), "alarms": int(alarms.sum())}
        metrics["alarm_rate"] = metrics["alarms"] / max(len(scores), 1)
        if normal.any():
            metrics["false_alarm_rate"] = float(alarms[normal].mean())
        if anomalous.any():
            metrics["recall"] = float(alarms[anomalous].mean())
        if normal.any() and anomalous.any():
            raised = int(alarms[known].sum())
            metrics["precision"] = hits / max(raised, 1)
            metrics["f1"] = 2 * hits / (raised + int(anomalous.sum()))
            metrics["auc"] = _auc(scores[normal], scores[anomalous])
        return metrics

    def describe(self) -> dict[str, Any]:
        """Return the false-alarm rate, the threshold, and the sizes of the data and the models."""
        return {
            "false_alarms": self.false_alarms,
            "threshold": self.threshold,
            "sequences": self.sequences,
            "calibration_sequences": self.calibrated,
            "symbols": len(self.alphabet),
            "substrings": len(self.views.order.substrings) - 1,
            "count_vectors": int(self.views.neighbours.usual.shape[1]),
        }


def _sequences_needed(rate: float) -> int:
    """Return how many normal sequences it takes to measure a false-alarm `rate`.

    A new sequence exceeds the highest of n scores with probability 1 / (n + 1).
    """
    return math.ceil(1 / rate) - 1


def _auc(normal: Array, anomalous: Array) -> float:
    """Return the area under the ROC curve for two sets of scores. A tie counts half."""
    normal = np.sort(normal)
    below = np.searchsorted(normal, anomalous, "left") + np.searchsorted(normal, anomalous, "right")
    return float(below.mean() / (2 * len(normal)))
