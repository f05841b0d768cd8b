"""The task that learns a log's durations, once its sequence model is known."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

from hankelspan.models.learned import Learned
from hankelspan.models.timing.model import Timing
from hankelspan.sequences.corpus import TimedSequence
from hankelspan.sequences.timed import TimedCases
from hankelspan.storage.sources import Source
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class FittedTiming:
    """The checkpoint of a model's `timing`, which is None if no time passes in the log's cases."""

    timing: Timing | None


def fit_timing(
    work: Work, model: str, unknown: str | None, stored: list[str], given: list[Source], seed: int
) -> FittedTiming:
    """Fit and return a model of the time between events, for the sequence model in `model`.

    It is trained on the timed sequences in the checkpoints `stored` and the JSON files `given`.
    `unknown` is the symbol that stands for any outside the model's vocabulary.
    """
    cases = [case for name in stored for case in work.load(TimedCases, name).sequences()]
    for source in given:
        with source.open(work.checkpoints.backend) as stream:
            cases += (TimedSequence(*pair) for pair in json.load(stream))
    learned = replace(work.load(Learned, model), unknown=unknown)
    return FittedTiming(Timing.fit(learned.predictor, learned.encode(cases), seed))
