"""The anomaly detector: models of normal sequences, calibrated by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.detector.calibration import (
    Alarm,
    Tails,
    alarm_threshold,
    anomaly_scores,
    calibrate,
)
from hankelspan.learners.detector.monitor import lifetime_values
from hankelspan.learners.detector.screening import find_outliers
from hankelspan.learners.detector.views import END, LATE, ORDER_VIEWS, REASONS, Views
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus, numbering

_SCREENING = Setting("screening")
_FOLDS = 10
_LARGE_CORPUS = 2_000_000  # symbols; a larger corpus has half as many folds
_ENOUGH_ALARMS = 200  # no more folds are run than it takes to hold so many false alarms
_ORDER_RARITY = 30  # the order of the symbols explains an alarm if it alone is as rare as this


@dataclass(frozen=True)
class FoldScores(Trial):
    """The result of one of the detector's tasks.

    The screening leaves the mask `outliers`, and the task for all training sequences `views`. A
    fold's task leaves its `values` under the views of the other folds, those that it reaches while
    `running`, and in `unseen_pairs` the baseline's alarms.
    """

    views: Views | None = None
    values: Array | None = None
    unseen_pairs: Array | None = None
    running: Array | None = None
    outliers: Array | None = None


@dataclass(frozen=True)
class DetectorLearner(Learner):
    """An anomaly detector, which raises an alarm for a score above `threshold`.

    It was trained on so many `sequences`, of which it left out so many `outliers`. The threshold
    was set for the rate `false_alarms` on so many as `calibrated`. `tails`, `threshold` and
    `beyond_all` are the `Alarm` for whole sequences, and `running` is the one for open ones.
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
    running: Alarm | None = None
    outliers: int = 0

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
        """Return the next round of training tasks, given those `done`, or [] after the second.

        The first screens for outliers. The second fits on the other sequences, and cross-validates
        on as many folds as should hold `_ENOUGH_ALARMS` false alarms, but at least two.
        """
        if len(done) != 1:
            return [] if done else [_SCREENING]
        folds = min(_FOLDS // 2 if sizes.symbols > _LARGE_CORPUS else _FOLDS, sizes.examples)
        enough = math.ceil(_ENOUGH_ALARMS / options.false_alarms * folds / sizes.examples)
        fold_settings = [
            Setting(f"fold {fold + 1} of {folds}", {"fold": fold, "folds": folds}, [0])
            for fold in range(min(max(enough, 2), folds))
        ]
        return [Setting("all sequences", needs=[0]), *fold_settings]

    @classmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> FoldScores:
        """Run the training task `setting`, and return its results.

        One task finds the outliers. The others fit the models of normal behaviour without them:
        either on all the data, returning the models, or without one fold, returning that fold's
        anomaly measures.
        """
        training = examples.training
        if setting == _SCREENING:
            return FoldScores(outliers=find_outliers(training, options.false_alarms, options.seed))
        normal = ~needs[0].outliers
        if not setting.values:
            return FoldScores(views=Views.fit(training.corpus.select(normal), options.seed, True))
        fit, held = training.split(**setting.values, seed=options.seed)
        views = Views.fit(training.corpus.select(fit & normal), options.seed, running=True)
        held_out, growth = training.corpus.select(held), len(training) / fit.sum()
        return FoldScores(
            values=views.extrapolated_values(held_out, growth),
            unseen_pairs=views.has_unseen_pair(held_out),
            running=lifetime_values(views, held_out, growth),
        )

    @classmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the detector: calibrate its anomaly measures on the folds, and set the thresholds.

        Validation data sets the threshold alone if there is enough of it, and otherwise together
        with the folds.
        """
        training, validation = examples.training, examples.select(examples.validation_mask)
        outliers, views, tested = trials[0].outliers, trials[1].views, trials[2:]
        rate = options.false_alarms
        folds = [training.split(**each.values, seed=options.seed)[1] for each in done[2:]]
        units = np.concatenate([training.groups.units[fold] for fold in folds])
        # The folds' sequences that take part in setting the threshold.
        used = len(units) * (validation.groups.independent < _sequences_needed(rate))
        effective_size = training.groups.independent_share * used + validation.groups.independent
        discounted = sum(int(outliers[fold].sum()) for fold in folds) if used else 0

        def set_alarm(held: list[Array], measure: Callable[[Corpus], Array]) -> tuple[Alarm, Array]:
            """Calibrate anomaly measures; return an `Alarm` and the scores that set its threshold.

            `held` has the measures of each fold's held-out sequences. `measure` computes the same
            measures for a corpus with the final models.
            """
            in_sample = [measure(training.corpus.select(fold)) for fold in folds]
            tails, scores = calibrate(held, in_sample, units, bool(views.lateness))
            given = anomaly_scores(tails.rarities(measure(validation.corpus)))
            scores = np.append(scores[:used], given)
            threshold = alarm_threshold(scores, rate, effective_size, discounted)
            return Alarm(tails, threshold, round(threshold + 0.01, 6)), scores

        alarm, scores = set_alarm([trial.values for trial in tested], views.values)
        running, _ = set_alarm([trial.running for trial in tested], partial(lifetime_values, views))
        baseline = np.concatenate([trial.unseen_pairs for trial in tested])[:used]
        baseline = np.append(baseline, views.has_unseen_pair(validation.corpus))
        alarm_rate = float(np.mean(scores > alarm.threshold))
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
            tails=alarm.tails,
            threshold=alarm.threshold,
            false_alarms=rate,
            sequences=len(training),
            calibrated=len(scores),
            beyond_all=alarm.beyond_all,
            assessment=assessment,
            running=running,
            outliers=int(outliers.sum()),
        )

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return each sequence's anomaly `score`, and whether it is `anomalous`.

        An alarm also gets a `position`, the symbols `expected` there and a `reason`. One for a late
        event expects no symbols, and adds `wait_seconds` and `usual_seconds`. `top` is ignored.
        """
        corpus = Corpus.from_codes(sequences, self.codes)
        scores, rarities = self.alarm.judge(self.views.values(corpus))
        results = [self.verdict(score) for score in scores.tolist()]
        waits = corpus.waits
        for row in np.flatnonzero(scores > self.threshold).tolist():
            first, last = corpus.bounds[row : row + 2]
            text = corpus.text[first : last + 1]
            late = self._explain_lateness(text, waits[first:last], rarities[row])
            results[row] |= late or self._explain(text, rarities[row, : len(REASONS)])
        return results

    def verdict(self, score: float) -> Result:
        """Return a result dict with the `score` and whether it is `anomalous` (over the threshold).

        Its `position`, `expected` and `reason` are left empty.
        """
        anomalous = score > self.threshold
        return {
            "score": score,
            "anomalous": anomalous,
            "position": None,
            "expected": [],
            "reason": None,
        }

    def late_step(self, position: int, previous: int, symbol: int, wait: float) -> Result:
        """Return a dict that explains an alarm: `symbol` came `wait` seconds after `previous`.

        It has the `position`, the `reason`, `wait_seconds` and `usual_seconds`.
        """
        assert self.views.lateness
        seconds = {
            "wait_seconds": wait,
            "usual_seconds": self.views.lateness.usual(previous, symbol),
        }
        return {"position": position, "reason": LATE} | seconds

    def _explain_lateness(self, text: Array, waits: Array, rarities: Array) -> Result | None:
        """Explain an alarm by its most overdue step, or return None if timing is not the cause.

        The dict has the step's `position`, the `reason`, and the actual and usual waits. `text` is
        one sequence between zeros, `waits` has the seconds before each of its symbols, and
        `rarities` its inverse p-value under each anomaly measure. A sequence with an unseen symbol
        gives None.
        """
        lateness = self.views.lateness
        if not lateness or rarities.argmax() < len(REASONS) or text.max() > len(self.alphabet):
            return None
        step = int(lateness.of(text[:-1], text[1:], waits).argmax())
        return self.late_step(step, text[step], text[step + 1], float(waits[step]))

    def _explain(self, text: Array, rarities: Array) -> Result:
        """Return a dict of where a sequence is anomalous, the symbols expected there, and why.

        `text` is one sequence between zeros, and `rarities` has its inverse p-value under each
        anomaly measure. The n-gram model locates the anomaly if one of its measures is rare enough
        or a symbol is unseen; otherwise the sequence's symbol counts do. Among the expected
        symbols, None stands for the sequence's end.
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
        return self.wrong_symbol(position, text[position + 1], codes, list(REASONS.values())[view])

    def wrong_symbol(self, position: int, symbol: int, expected: Array, reason: str) -> Result:
        """Return a dict that explains an alarm at `symbol`: `position`, `expected` and `reason`.

        `expected` has the codes of the symbols that would be usual there, and is decoded to names.
        `reason` is made more specific for an unseen symbol, and for 0, the end.
        """
        if reason == REASONS["symbol"] and symbol == 0:
            reason = END
        return {
            "position": position,
            "expected": [self.alphabet[code - 1] if code else None for code in expected],
            "reason": "an unseen symbol" if symbol > len(self.alphabet) else reason,
        }

    @property
    def alarm(self) -> Alarm:
        """The calibration and threshold that turn anomaly measures into scores and alarms."""
        return Alarm(self.tails, self.threshold, self.beyond_all)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each symbol, from 1 up."""
        return numbering(self.alphabet)

    @property
    def uses_times(self) -> bool:
        """Whether the detector also judges the waiting times between events."""
        return self.views.lateness is not None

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
        """Return the target false-alarm rate, the thresholds, and the sizes of data and models."""
        return {
            "false_alarms": self.false_alarms,
            "threshold": self.threshold,
            "open_threshold": self.running and self.running.threshold,
            "timing": bool(self.views.lateness),
            "sequences": self.sequences,
            "outliers": self.outliers,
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
