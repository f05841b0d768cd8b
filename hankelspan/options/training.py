"""The options of the learners that share one training graph."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.declaration import Flag, Options, declare, declare_seed

RegressorMethod = Literal["auto", "direct", "completion"]
OutputFormat = Literal["tokens", "chars"]


@dataclass(frozen=True)
class TrainOptions(Options):
    """The training options of all learners. `kind` is the learner's name, and its `LearnerJob`
    selects the options that it takes."""

    kind: str
    seed: int = declare_seed()
    false_alarms: float = declare(0.01, "The share of normal sequences that may raise an alarm.")
    method: RegressorMethod = declare(
        "auto",
        "direct fits the automaton, completion completes a Hankel matrix first, and auto lets "
        "held-out data choose.",
    )
    states: int | None = declare(
        None,
        "The number of states. By default held-out data chooses.",
        least=1,
        most=limits.STATES,
    )
    output_format: OutputFormat | None = declare(
        None, "How an output is split into symbols; by default into tokens."
    )
    normal: str | None = declare(
        None, "In labelled data, the label of normal sequences.", flag=Flag(metavar="LABEL")
    )
    nonterminals: int | None = declare(
        None,
        "The most nonterminals, in Chomsky normal form. Held-out data chooses how many, by default "
        "up to 48.",
        least=1,
        most=64,
    )

    def __post_init__(self) -> None:
        """Check that `false_alarms` is a rate below 1, and convert `normal` to text."""
        super().__post_init__()
        if self.normal is not None:  # labels are compared as text
            object.__setattr__(self, "normal", str(self.normal))
        if not (isinstance(self.false_alarms, Real) and 1e-9 <= self.false_alarms < 1):
            raise InputError(
                f"{option('false_alarms')} is {self.false_alarms!r}; it must be a share between "
                "1e-9 and 1, such as 0.01."
            )
