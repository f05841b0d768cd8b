"""The options of the commands and methods that use a trained model."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, Literal

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.declaration import Flag, Options, declare
from hankelspan.options.running import PATH_FLAG, Path
from hankelspan.paths import as_path

Pooling = Literal["mean", "last"]

_DURATION = re.compile(
    r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)?"
)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class ScoreOptions(Options):
    """The options of `score`."""

    by_symbol: bool = declare(False, "Add each symbol's log-probability.")


@dataclass(frozen=True)
class PredictOptions(Options):
    """The options of `predict`."""

    top: int = declare(5, "How many symbols, or continuations, to list.", least=1, most=math.inf)
    complete: bool = declare(False, "List the likeliest whole continuations, not next symbols.")
    beam: int | None = declare(
        None,
        "How many unfinished continuations of each length to keep: by default 1,000, or fewer "
        "for a large model.",
        least=1,
        most=1_000_000,
    )
    max_length: int | None = declare(
        None,
        "The most symbols in a continuation; by default, far above the corpus's longest.",
        least=0,
        most=math.inf,
    )
    eventually: Any = declare(
        None,
        "Give the probability that the rest of the sequence holds these symbols in a row. Commas "
        "separate the events of a log.",
        flag=Flag(metavar="PATTERN", type=str | None),
    )
    count: int | None = declare(
        None,
        "How many continuations to draw for a pattern's probability, where it is not exact: by "
        "default 2,000, or fewer if they are long.",
        least=1,
        most=100_000_000,
        flag=Flag("-n"),
    )
    seed: int | None = declare(0, "Seeds the draw.", least=0, most=math.inf)

    def __post_init__(self) -> None:
        """Raise an `InputError` if both `complete` and `eventually` are set.

        Also raise one for `beam` or `max_length` without `complete`, or `count` without
        `eventually`.
        """
        super().__post_init__()
        if self.complete and self.eventually is not None:
            raise InputError(
                f"Give {option('complete', True)} or {option('eventually')}, not both."
            )
        for name in ("beam", "max_length"):
            if getattr(self, name) is not None and not self.complete:
                raise InputError(f"{option(name)} needs {option('complete', True)}.")
        if self.count is not None and self.eventually is None:
            raise InputError(f"{option('count')} needs {option('eventually')}.")


@dataclass(frozen=True)
class TransformOptions(Options):
    """The options of `transform`."""

    pooling: Pooling = declare(
        "mean", "Take the mean of the states along a sequence, or only the last.", flag=None
    )


@dataclass(frozen=True)
class EvaluateOptions(Options):
    """The options of a sequence model's `evaluate`."""

    solution: Path | None = declare(
        None, "A PAutomaC solution file for the sequences.", flag=PATH_FLAG
    )
    targets: Path | None = declare(None, "A SPiCe target file for the sequences.", flag=PATH_FLAG)
    baselines: bool = declare(True, "Measure n-gram models too.", flag=Flag(negatable=True))


@dataclass(frozen=True)
class SampleOptions(Options):
    """The options of `sample`."""

    count: int = declare(
        1, "How many sequences to draw.", least=0, most=math.inf, flag=Flag("-n", default=10)
    )
    seed: int | None = declare(None, "Makes the draw repeatable.", least=0, most=math.inf)
    max_length: int | None = declare(
        None,
        "Cut sequences at this length; by default, far above the corpus's longest.",
        least=1,
        most=math.inf,
    )
    prompt: Any = declare(
        None,
        "What each sequence begins with. Commas separate the events of a log.",
        flag=Flag(metavar="TEXT", type=str | None),
    )
    temperature: float = declare(
        1.0, "Below 1 favours likely symbols, and above 1 rare ones; 0 takes the likeliest."
    )

    def __post_init__(self) -> None:
        """Check that `temperature` is finite and not negative."""
        super().__post_init__()
        _require_not_negative("temperature", self.temperature)


@dataclass(frozen=True)
class CompareOptions(Options):
    """The options of `compare`."""

    top: int = declare(10, "How many sequences, or transitions, to list.", least=0, most=math.inf)
    count: int | None = declare(
        None,
        "How many sequences to draw from each model: by default 2,000, or fewer if they are long. "
        "For two corpora, how many permutations to try: by default 1,999.",
        least=1,
        most=1_000_000,
        flag=Flag("-n"),
    )
    seed: int | None = declare(0, "Seeds the draw.", least=0, most=math.inf)


@dataclass(frozen=True)
class FrameOptions(Options):
    """The option of the methods that give a result for each sequence."""

    as_frame: bool = declare(
        False, "Return a pandas data frame with a row for each sequence, indexed by id.", flag=None
    )


@dataclass(frozen=True)
class InspectOptions(Options):
    """The options of `inspect`."""

    plot: Path | None = declare(
        None,
        "Draw the singular values, the validation curve and the leading states to this .png, .svg "
        "or .pdf file.",
        flag=PATH_FLAG,
    )
    overwrite: bool = declare(False, "Replace the plot's file.")


@dataclass(frozen=True)
class ExportOptions(Options):
    """The options of `export`, and of the methods that write a file."""

    threshold: float = declare(
        0.01, "A drawing leaves out edges less likely than this. Lower it to see more states too."
    )
    overwrite: bool = declare(False, "Replace a file that is there.")
    order: int | None = declare(
        None,
        "The longest n-grams of an .arpa file: by default the model's, up to 6.",
        least=1,
        most=limits.MAX_LENGTH,
    )
    label: str | None = declare(
        None, "The class that a classifier's automaton accepts; by default the second of two."
    )

    def __post_init__(self) -> None:
        """Check that `threshold` is finite and not negative."""
        super().__post_init__()
        _require_not_negative("threshold", self.threshold)


def _as_paths(names: list[str]) -> list[Path]:
    """Parse the values of a repeatable flag that names files."""
    return [as_path(name) for name in names]


@dataclass(frozen=True)
class LearnerUseOptions(Options):
    """The options of the learners' `apply` and `evaluate`. A `LearnerJob` selects its own."""

    top: int | None = declare(
        None, "Also give this many of the best outputs, as alternatives.", least=1, most=1000
    )
    alignments: bool = declare(False, "Show which input symbols gave which output symbols.")
    anomalies: Any = declare(
        None,
        "Sequences that are known to be anomalous.",
        flag=Flag(metavar="FILE", type=list[str] | None, parse=_as_paths),
    )
    open: bool = declare(
        False,
        "Judge sequences that have not ended. On standard input, `apply` follows rows of id, "
        "event and any time, and answers each.",
    )
    timeout: Any = declare(
        None,
        "Close a followed case, and judge its end, once it has been silent for so long: seconds, "
        "or such as 90m, 2h or 30d.",
        flag=Flag(metavar="TIME", type=str | None),
    )

    @property
    def timeout_seconds(self) -> float | None:
        """`timeout` in seconds. It may be a number, a `timedelta`, or text with a unit."""
        if (given := self.timeout) is None:
            return None
        text = str(given.total_seconds() if isinstance(given, timedelta) else given).lower()
        if not (match := _DURATION.fullmatch(text.strip())) or not float(match[1]):
            raise InputError(
                f"{option('timeout')} is {given!r}; give seconds above 0, or a number and a unit, "
                "such as 90m, 2h or 30d."
            )
        return float(match[1]) * _UNIT_SECONDS[(match[2] or "s")[0]]


def _require_not_negative(name: str, value: object) -> None:
    """Refuse a value of the option `name` that is not a finite number, at least 0."""
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise InputError(f"{option(name)} is {value!r}; it must be a number, at least 0.")
