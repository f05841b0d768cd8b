"""The detector for sequences that have not ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Note, Result
from hankelspan.learners.detector.learner import DetectorLearner
from hankelspan.learners.detector.monitor import RUNNING_REASONS, Arrivals, Monitor
from hankelspan.learners.detector.views import END, LATE, MAX_EXPECTED
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class RunningDetector(DetectorLearner):
    """A detector that judges prefixes, by measures that never fall as a sequence goes on.

    Its threshold is set on the highest scores that normal sequences ever reach. So the false-alarm
    rate holds for a sequence's whole life, however often it is judged.
    """

    @classmethod
    def of(cls, detector: DetectorLearner) -> RunningDetector:
        """Return the version of a trained detector that scores unfinished sequences.

        Raises an `InputError` if the detector was saved without a threshold for those.
        """
        if detector.running is None:
            raise InputError(
                f"{option('open', True)} needs a threshold that this detector, from an earlier "
                "release, lacks. Train it again."
            )
        own = {field.name: getattr(detector, field.name) for field in fields(detector)}
        return cls(**own | vars(detector.running))

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Score unfinished sequences; return a dict for each, with "score" and "anomalous".

        For an anomalous one, "position" and "reason" describe the first event that took the score
        over the threshold. `top` and `note` are unused.
        """
        corpus = Corpus.from_codes(sequences, self.codes)
        arrivals = Arrivals.of(corpus)
        values, contexts = Monitor(self.views).advance(arrivals)
        latest = values[corpus.bounds[1:] - 2] * (corpus.lengths > 0)[:, None]
        scores = self.alarm.judge(latest)[0]
        results = [self.verdict(score) for score in scores.tolist()]
        for row in np.flatnonzero((scores > self.threshold) & (corpus.lengths > 0)).tolist():
            first, last = corpus.bounds[row : row + 2]
            running, rarities = self.alarm.judge(values[first : last - 1])
            step = int(np.argmax(running > self.threshold))
            event = first + step
            results[row] |= self.explain_event(arrivals, event, contexts[event], rarities[step])
        return results

    def explain_event(
        self, arrivals: Arrivals, event: int, context: int, rarities: Array
    ) -> Result:
        """Return a dict that explains the alarm raised by the event at index `event` of `arrivals`.

        It has "position", "reason", and the expected symbols or, for a late event, the actual and
        usual waits. `context` is the n-gram model's node before the event, and `rarities` has the
        inverse p-value of each anomaly measure after it.
        """
        _, position, symbol, previous, wait = (each[event].item() for each in arrivals)
        reason = RUNNING_REASONS[rarities.argmax()]
        if reason == LATE and symbol <= len(self.alphabet) and wait > 0:
            return self.late_step(position, previous, symbol, wait)
        usual = self.views.order.likeliest_after(context, MAX_EXPECTED + 1)
        expected = usual[usual != symbol][:MAX_EXPECTED]
        reason = RUNNING_REASONS[rarities[:3].argmax()] if symbol else END
        return self.wrong_symbol(position, symbol, expected, reason)
