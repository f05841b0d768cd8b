"""The public class of a trained detector, for whole sequences, running cases and live streams."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any, Self, Unpack, cast

from hankelspan.api.keywords import LabelledLayout, Sequences
from hankelspan.api.learners import TrainedLearner, layout_of
from hankelspan.api.moved import exported
from hankelspan.api.parameters import documented
from hankelspan.errors import InputError, option
from hankelspan.formats.files import STDIN
from hankelspan.formats.inputs import is_path
from hankelspan.formats.reader import File, Reader
from hankelspan.jobs import LEARNERS
from hankelspan.labelled.labels import Example
from hankelspan.learners.base import Result
from hankelspan.learners.detector.following import OpenCases
from hankelspan.learners.detector.learner import DetectorLearner
from hankelspan.learners.detector.running import RunningDetector
from hankelspan.options.declaration import select
from hankelspan.options.usage import FrameOptions, LearnerUseOptions
from hankelspan.streams.arrivals import BadLines
from hankelspan.streams.events import stream_events
from hankelspan.streams.sequences import NAME, standard_input, stream_records


@exported
class Detector(TrainedLearner):
    """A trained anomaly detector, made by `train_detector` and `load`."""

    kind = _file_kind = "detector"

    @documented(select(LearnerUseOptions), select(FrameOptions))
    def apply(
        self,
        sequences: Sequences,
        *,
        open: bool = False,
        as_frame: bool = False,
        **layout: Unpack[LabelledLayout],
    ) -> list[Result] | Any:
        """Return a dict for each sequence: its anomaly `score`, if it is `anomalous`, and any `id`.

        An anomaly is explained by its `reason`, its `position` and the symbols `expected` there.

        open: Judge sequences that have not ended.
        """
        return self._judge(open)._applied(sequences, layout, as_frame)

    @documented(select(LearnerUseOptions))
    def iter_apply(
        self,
        sequences: Sequences,
        *,
        open: bool = False,
        timeout: float | str | timedelta | None = None,
        **layout: Unpack[LabelledLayout],
    ) -> Iterator[dict[str, Any]]:
        """Yield a dict for each sequence: its anomaly `score`, verdict and symbols (`sequence`).

        The dicts are the lines of `apply --json`. Files are read a batch at a time. Standard input,
        "-", is scored line by line as it arrives. There, `open` gives a result for each `event` of
        an unfinished case, and `timeout` closes idle cases. A bad line of standard input gives a
        warning, and an `InputError` at the end.
        """
        seconds, judge = LearnerUseOptions(timeout=timeout).timeout_seconds, self._judge(open)
        is_stdin = (isinstance(sequences, str) or is_path(sequences)) and str(sequences) == STDIN
        if seconds and not (open and is_stdin):
            raise InputError(
                f"{option('timeout')} closes the cases of a stream, so it needs "
                f"{option('open', True)} and standard input, -."
            )
        if is_stdin:
            return judge._follow(layout, seconds)
        return TrainedLearner.iter_apply(judge, sequences, **layout)

    @documented(LEARNERS["detector"].evaluate_options)
    def evaluate(
        self,
        examples: Sequences,
        labels: Iterable[Any] | None = None,
        *,
        anomalies: "Sequences | None" = None,
        normal: Any = None,
        open: bool = False,
        **layout: Unpack[LabelledLayout],
    ) -> dict[str, Any]:
        """Measure the false-alarm rate; with `labels` or `anomalies`, also AUC, precision, recall
        and F1.

        examples: Normal sequences, or labelled ones.
        labels: True, 1 or "anomaly" for each anomaly. If -1 occurs, it marks them and 1 is normal.
        open: Count the alarms that are raised before a sequence is known to have ended.
        """
        labelled = self._examples(examples, labels, layout, normal=normal)
        judged = [Example(symbols, bool(label)) for symbols, label in labelled]
        if anomalies is not None:
            records = self._records(anomalies, {**layout, "lengths": None})
            judged += [Example(record.symbols, True) for record in records]
        return self._judge(open)._measure(judged)

    def _judge(self, open: bool) -> Self:
        """Return this detector or, with `open`, its counterpart for unfinished sequences."""
        if not open:
            return self
        running = RunningDetector.of(cast(DetectorLearner, self._learner))
        return type(self)(replace(self._saved, solver=running))

    def _follow(self, keywords: Mapping[str, Any], timeout: float | None) -> Iterator[Result]:
        """Yield a result for each line of standard input as it arrives, and each timed-out case.

        `keywords` are the options for reading. XES and Parquet are read to their end first.
        """
        asked, learner = layout_of(keywords).reading, self._learner
        needs, bad = self._needs(asked, labelled=False), BadLines(NAME, asked.encoding)
        with standard_input(asked) as source:
            if isinstance(source, File):
                yield from self._lines(Reader([source], asked, needs).records())
            elif isinstance(learner, RunningDetector):
                cases = OpenCases(learner, timeout)
                for rows in stream_events(source, asked, needs, bad):
                    yield from cases.follow(rows)
                yield from cases.finish()
            else:
                for records in stream_records(source, asked, needs, bad):
                    yield from self._lines(records)
        bad.finish()
