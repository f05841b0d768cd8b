"""Learn a log's durations on top of a sequence model, and predict those of running cases."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.assessment import Assessment, ratio_with_error
from hankelspan.models.base import Predictor
from hankelspan.models.timing.features import CLOCKED, PrefixFeatures
from hankelspan.models.timing.quantiles import LEVELS, QuantileForest
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import draw
from hankelspan.sequences.timed import MAX_EVENTS

_RECENCY = 4  # the log of the weight of the latest case over that of the earliest
_HELD_OUT = 0.2  # the share of the cases, the latest, on which the forecasts are assessed
_FEW_CASES = 20  # with fewer, none are held out
_MAX_CELLS = 400_000_000  # events times outcomes, whose probabilities training computes
_DRAWN_EVENTS = 20_000  # that are kept for drawings


@dataclass(frozen=True)
class Timing:
    """What a model knows of a log's durations, learnt from so many `cases`.

    The forest `clocked` is for prefixes that have times, and `unclocked` for the others. `sample`
    keeps some cases for drawings. `assessment` has the mean absolute error in seconds on the latest
    cases, and `coverage` is the share of their remaining times that the interval held.
    """

    features: PrefixFeatures
    clocked: QuantileForest
    unclocked: QuantileForest
    sample: Corpus
    cases: int
    assessment: Assessment | None = None
    coverage: float | None = None

    @classmethod
    def fit(cls, model: Predictor, log: Corpus, seed: int) -> Timing | None:
        """Fit quantile forests that predict a case's remaining time and its next wait.

        Only cases of `log` with all their times, in order, are used, and only a random sample of a
        large log. Returns None if no time passes in them. Processes drift, so later cases weigh
        more. If the plain median is measurably better than the forest on the latest cases, that is
        the forecast.
        """
        log = _usable_cases(log, min(MAX_EVENTS, _MAX_CELLS // model.outcomes), seed)
        if not (log.waits > 0).any():
            return None
        assert log.times is not None
        positions = np.flatnonzero(log.text)
        cases = np.repeat(np.arange(len(log)), log.lengths)
        remaining = log.times[log.bounds[1:] - 1][cases] - log.times[positions]
        targets = np.column_stack([remaining, np.nan_to_num(log.waits[positions])])
        features = PrefixFeatures.fit(log, remaining)
        rows = features.of(model, log, positions)
        starts = log.times[log.bounds[:-1] + 1]
        recency = (np.searchsorted(np.sort(starts), starts) / len(log))[cases]
        weights = np.exp(_RECENCY * recency)

        assessment, coverage, median_wins = None, None, False
        held = recency >= 1 - _HELD_OUT
        if not held.any():  # the cases all begin at once, as with times from each one's start
            held = draw(np.ones(len(log)), _HELD_OUT * len(log), seed)[cases]
        running = log.text[positions + 1] > 0
        if len(log) >= _FEW_CASES and (held & running).any() and (~held & running).any():
            forest = QuantileForest.fit(rows[~held], targets[~held], weights[~held], seed)
            tested = held & running
            quantiles = np.quantile(remaining[~held & running], LEVELS)
            assessment, coverage, median_wins = _assess(
                forest.predict(rows[tested]), quantiles, remaining[tested], cases[tested]
            )
        if median_wins:
            rows, targets, weights = 0 * rows[running], targets[running], np.ones(running.sum())
        clocked, unclocked = (
            QuantileForest.fit(part, targets, weights, seed)
            for part in (rows, rows[:, :-CLOCKED].copy())
        )
        sample = _sample_of(log, seed)
        return cls(features, clocked, unclocked, sample, len(log), assessment, coverage)

    def predict(self, model: Predictor, prefixes: Corpus) -> Array:
        """Return four durations in seconds for each prefix, counted from its last event.

        They are the 10%, 50% and 90% quantiles of the time until the case's last event, and the
        median wait for its next, capped at the 50% quantile. A prefix that lacks the times needed
        is predicted from its symbols alone. All are NaN for an empty prefix.
        """
        durations, begun = np.full((len(prefixes), 4), np.nan), prefixes.lengths > 0
        if begun.any():
            rows = self.features.of(model, prefixes, prefixes.bounds[1:][begun] - 1)
            clocked = np.isfinite(rows[:, -CLOCKED:]).all(axis=1, keepdims=True)
            guesses = self.unclocked.predict(rows[:, :-CLOCKED].copy())
            durations[begun] = np.where(clocked, self.clocked.predict(rows), guesses)
        durations[:, 3] = np.minimum(durations[:, 3], durations[:, 1])
        return durations


def _usable_cases(log: Corpus, events: int, seed: int) -> Corpus:
    """Return the log's non-empty cases whose times are all known and in order.

    If they have well over `events` events in all, a random sample of about that many is returned. A
    log without times is returned unchanged.
    """
    if log.times is None:
        return log
    faulty = (np.isnan(log.times[1:]) & (log.text[1:] > 0)) | (np.diff(log.times) < 0)
    log = log.select(~np.logical_or.reduceat(faulty, log.bounds[:-1]) & (log.lengths > 0))
    if log.lengths.sum() > 1.1 * events:
        log = log.select(draw(log.lengths, events, seed))
    return log


def _assess(
    forecasts: Array, quantiles: Array, truth: Array, cases: Array
) -> tuple[Assessment, float, bool]:
    """Compare the forest's `forecasts` of remaining times, and constant `quantiles`, with `truth`.

    Returns the mean absolute error of the one to keep, as an `Assessment`; the fraction of `truth`
    inside its intervals; and whether the constant median is better by two standard errors, and so
    is kept. Row i is a prefix of the case `cases[i]`. Both forecasts are at `LEVELS`.
    """
    owners = np.unique(cases, return_inverse=True)[1]
    sizes = np.bincount(owners)
    own, plain = (
        np.bincount(owners, abs(guess - truth)) for guess in (forecasts[:, 1], quantiles[1])
    )
    excess, error = ratio_with_error(own - plain, sizes)
    median_wins = excess > 2 * error
    figures = ratio_with_error(plain if median_wins else own, sizes)
    baseline = ratio_with_error(plain, sizes)[0]
    assessment = Assessment("mae_seconds", *figures, baseline, "the median", len(sizes))
    rounded = truth.astype(np.float32)  # as the quantiles are
    low, _, high = quantiles.astype(np.float32) if median_wins else forecasts[:, :3].T
    covered = (low <= rounded) & (rounded <= high)
    return assessment, float(covered.mean()), median_wins


def _sample_of(log: Corpus, seed: int) -> Corpus:
    """Return a random sample of the log's cases, with about `_DRAWN_EVENTS` events in all.

    Each case's times are shifted so that it starts at 0.
    """
    log = log.select(draw(log.lengths, _DRAWN_EVENTS, seed))
    assert log.times is not None
    starts = np.repeat(log.times[log.bounds[:-1] + 1], log.lengths + 1)
    return Corpus(log.text, log.symbols, log.times - np.append(0, starts))
