"""What declares a job. `hankelspan/jobs.py` has the table of them.

Declarations name their code as "module:name", so that listing the commands imports none of it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hankelspan.options.declaration import Option, select
from hankelspan.options.reading import LABELLED_READING
from hankelspan.options.running import RunOptions
from hankelspan.options.training import TrainOptions


@dataclass(frozen=True)
class Help:
    """A command's description, and example command lines without the word `hankelspan`."""

    text: str
    examples: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """A job that runs as a task graph.

    `function` names its public function, and `result` the public class that this returns. `graph`
    names the function that carries out a `Run`. The job takes its own `options`, and those for
    `reading` and `running`. A job that is `incremental` can be given more data by `add`.
    """

    name: str
    function: str
    result: str
    graph: str
    help: Help
    options: Sequence[Option]
    reading: Sequence[Option]
    running: Sequence[Option] = tuple(select(RunOptions))
    incremental: bool = False


@dataclass(frozen=True, kw_only=True)
class LearnerJob(JobSpec):
    """A learner's job, which has the commands `train`, `apply` and `evaluate`.

    `learner` names its subclass of `Learner`, and `labels` the `LabelParser` that gives its labels
    their meaning, if it has any. `prediction` is the key of a result that `predict` returns.
    `format_result` turns a result, with its `line`, `sequence` and any `id`, into the rows of cells
    that `apply` prints; it is also given the model. With `follows`, `apply` answers standard input
    line by line.

    A sequence of more than `longest` symbols is refused. A learner that `samples` implements
    `Learner.sample`. `files` names a `LearnerFile` for each suffix that `export` writes, and that
    is read as a model.

    If the package has no public `function`, `result` or `estimator` of that name, a plain one is
    derived from this declaration.
    """

    summary: str
    learner: str
    labels: str | None
    estimator: str
    prediction: str
    format_result: Callable[[dict[str, Any], Any], list[list[str]]]
    apply_help: Help
    evaluate_help: Help
    apply_options: Sequence[Option] = ()
    evaluate_options: Sequence[Option] = ()
    follows: bool = False
    longest: int | None = None
    samples: bool = False
    files: Mapping[str, str] = field(default_factory=dict)
    graph: str = "hankelspan.pipeline.jobs:perform_training"
    options: Sequence[Option] = field(default_factory=lambda: select(TrainOptions, "seed"))
    reading: Sequence[Option] = tuple(LABELLED_READING)


def place_cells(result: dict[str, Any]) -> list[str]:
    """Return the first cells of a result's output row: its input line number, and any id."""
    return [str(result["line"]), *([result["id"]] if "id" in result else [])]
