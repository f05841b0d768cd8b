"""The detector: views of normal sequences, calibrated on folds that they did not see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.detection.calibration import Tails, calibrate, scores_of, threshold_of
from hankelspan.detection.views import ORDER_VIEWS, REASONS, Views
from hankelspan.errors import InputError
from hankelspan.options.solving import SolverOptions
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Result, Setting, Sizes, Solver, Trial

_FOLDS = 10
_LARGE = 2_000_000  # symbols; a larger corpus has half as many folds
_ALARMS = 200  # no more folds are run than it takes to hold so many false alarms
_TELLING = 30  # the order explains an alarm, if it alone is as rare as 1 in so many


@dataclass(frozen=True)
class Viewed(Trial):
    """The views of all training sequences, or the values of one fold by those of the others."""

    views: Views | None = None
    values: Array | None = None


@dataclass(frozen=True)
class Detecting(Solver):
    """A score above `threshold` is an alarm. It was set on `calibrated` sequences."""

    kind: ClassVar[str] = "detector"
    trial: ClassVar[type[Trial]] = Viewed

    alphabet: list[str]
    views: Views
    tails: Tails
    threshold: float
    false_alarms: float
    sequences: int
    calibrated: int

    @classmethod
    def check(cls, examples: Examples, options: SolverOptions, note: Note) -> None:
        if (count := len(examples) - examples.validation) < 2:
            raise InputError(
                f"A detector needs at least 2 normal sequences, and there is {count or 'none'}. "
                "Cut a long log into sessions or windows, a line each."
            )
        if len(examples) < (needed := _needed(options.false_alarms)):
            note(
                f"{len(examples):,} sequences are too few to measure a false-alarm rate of "
                f"{options.false_alarms:g}, which takes {needed:,}. The threshold is a cautious "
                "guess and may miss anomalies: give more sequences, or raise --false-alarms."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: SolverOptions, done: Sequence[Setting]) -> list[Setting]:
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
        cls, examples: Examples, options: SolverOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Viewed:  # fmt: skip
        training = examples.training
        if not setting.values:
            return Viewed(views=Views.of(training.corpus, options.seed))
        held = _held(training, setting, options)
        views = Views.of(training.corpus.select(~held), options.seed)
        return Viewed(values=views.values(training.corpus.select(held)))

    @classmethod
    def assemble(
        cls, examples: Examples, options: SolverOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        training, views, rate = examples.training, trials[0].views, options.false_alarms
        parts = [training.corpus.select(_held(training, each, options)) for each in done[1:]]
        tails, scores = calibrate([t.values for t in trials[1:]], list(map(views.values, parts)))
        validation = examples.corpus.select(examples.validating)
        given = scores_of(tails.rarities(views.values(validation)))
        scores = given if len(given) >= _needed(rate) else np.append(scores, given)
        threshold = threshold_of(scores, rate)
        return cls(examples.alphabet, views, tails, threshold, rate, len(training), len(scores))

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        corpus = Corpus.coded(sequences, self._codes)
        rarities = self.tails.rarities(self.views.values(corpus))
        results = []
        for row, score in enumerate(scores_of(rarities).tolist()):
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
        self, sequences: Sequence[Sequence[str]], results: Sequence[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        alarms = np.array([result["anomalous"] for result in results], bool)
        scores = np.array([result["score"] for result in results])
        known = np.array([label is not None for label in labels], bool)
        strange = np.array([bool(label) for label in labels], bool)
        normal, hits = known & ~strange, int((alarms & strange).sum())
        found: dict[str, Any] = {"sequences": len(results), "alarms": int(alarms.sum())}
        found["alarm_rate"] = found["alarms"] / max(len(results), 1)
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


def _held(training: Examples, setting: Setting, options: SolverOptions) -> Array:
    """Equal sequences are drawn apart, as a new sequence may well equal a known one."""
    folds = training.folds(setting.values["folds"], options.seed, apart=True)
    held: Array = folds == setting.values["fold"]
    return held


def _auc(normal: Array, strange: Array) -> float:
    """The chance that an anomaly outscores a normal sequence. A tie counts half."""
    normal = np.sort(normal)
    below = np.searchsorted(normal, strange, "left") + np.searchsorted(normal, strange, "right")
    return float(below.mean() / (2 * len(normal)))
