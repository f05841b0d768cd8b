"""What a detector, a classifier, a regressor or a transducer is trained with."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.checks import check_choices, check_whole

RegressorMethod = Literal["auto", "direct", "completion"]
OutputFormat = Literal["tokens", "chars"]

# Each line names a `Solver`, which is imported only once it is used.
LEARNERS = {
    "detector": "hankelspan.learners.detector.learner:DetectorLearner",
    "classifier": "hankelspan.learners.classifier.learner:ClassifierLearner",
    "regressor": "hankelspan.learners.regressor.learner:RegressorLearner",
    "transducer": "hankelspan.learners.transducer.learner:TransducerLearner",
}


@dataclass(frozen=True)
class TrainOptions:
    """`false_alarms` and `normal`, the label of normal sequences, are the detector's; `method` and
    `states` are the regressor's; `output_format` is the transducer's."""

    kind: str
    seed: int = 0
    false_alarms: float = 0.01
    method: RegressorMethod = "auto"
    states: int | None = None
    output_format: OutputFormat | None = None
    normal: str | None = None

    def __post_init__(self) -> None:
        check_choices(self, method=RegressorMethod, output_format=OutputFormat)
        check_whole(self, 1, "states", most=limits.STATES)
        check_whole(self, 0, "seed", most=2**32 - 1)
        if not (isinstance(self.false_alarms, Real) and 1e-9 <= self.false_alarms < 1):
            raise InputError(
                f"{option('false_alarms')} is {self.false_alarms!r}; it must be a share "
                "between 1e-9 and "
                "1, such as 0.01."
            )
