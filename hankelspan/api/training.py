"""Train a detector, a classifier, a regressor or a transducer from Python."""

from collections.abc import Iterable
from dataclasses import replace
from io import TextIOBase
from typing import Any, Unpack, cast

from hankelspan.api.parameters import described, whole_seed
from hankelspan.api.runs import _product, _runner
from hankelspan.api.solvers import Classifier, Detector, Layout, Regressor, Transducer, reading_of
from hankelspan.formats.inputs import Sequences, is_path
from hankelspan.formats.opened import bare_lines
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.options.training import OutputFormat, RegressorMethod, TrainOptions


class Keywords(Layout, total=False):
    """What every training takes, besides the layout."""

    validation: Any
    seed: Any
    store: Any
    overwrite: bool
    cluster: Any
    progress: bool


@described
def train_detector(
    sequences: Sequences,
    *,
    false_alarms: float = 0.01,
    normal: Any = None,
    **keywords: Unpack[Keywords],
) -> Detector:
    """Learn what normal sequences are like, so as to flag the others."""
    own = {"false_alarms": false_alarms, "normal": None if normal is None else str(normal)}
    return cast(Detector, _train("detector", sequences, None, own, keywords))


@described
def train_classifier(
    examples: Sequences, labels: Iterable[Any] | None = None, **keywords: Unpack[Keywords]
) -> Classifier:
    """Learn to tell classes of sequences apart.

    examples: Files, a data frame, pairs (sequence, label), a mapping of each class to its
        sequences, or sequences beside `labels`.
    """
    return cast(Classifier, _train("classifier", examples, labels, {}, keywords))


@described
def train_regressor(
    examples: Sequences,
    labels: Iterable[float] | None = None,
    *,
    method: RegressorMethod = "auto",
    states: int | None = None,
    **keywords: Unpack[Keywords],
) -> Regressor:
    """Learn a weighted automaton that gives each sequence its number.

    examples: Files, a data frame, pairs (sequence, number), or sequences beside `labels`.
    labels: Each sequence's number.
    method: "direct" fits the automaton, "completion" completes a Hankel matrix first, and "auto"
        lets held-out data choose.
    states: The number of states. None lets held-out data choose.
    """
    own = {"method": method, "states": states}
    return cast(Regressor, _train("regressor", examples, labels, own, keywords))


@described
def train_transducer(
    examples: Sequences,
    labels: Iterable[Any] | None = None,
    *,
    output_format: OutputFormat | None = None,
    **keywords: Unpack[Keywords],
) -> Transducer:
    """Learn to turn an input into an output of any length, from pairs that are not aligned.

    examples: Files, a data frame, pairs (input, output), a mapping of inputs to outputs, or
        inputs beside `labels`.
    labels: Each input's output.
    """
    own = {"output_format": output_format}
    return cast(Transducer, _train("transducer", examples, labels, own, keywords))


def _is_file(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(data, str | TextIOBase) or is_path(first)


def _train(kind: str, data: Any, labels: Any, own: dict[str, Any], keywords: Keywords) -> object:
    rest: dict[str, Any] = dict(keywords)
    seed = whole_seed(rest.pop("seed", 0))
    options, progress = TrainOptions(kind, seed or 0, **own), rest.pop("progress", False)
    runner = _runner(rest.pop("store", None), rest.pop("cluster", None), progress)
    validation, overwrite = rest.pop("validation", None), rest.pop("overwrite", False)
    asked, padding, lengths = reading_of(cast(Layout, rest))
    needs = needs_of(options, asked.verbatim)
    if validation is not None and not (_is_file(data) and _is_file(validation)):
        blank = asked.keep_blank  # beside values, an open file gives values too
        data, validation = (
            bare_lines(x, blank) if isinstance(x, TextIOBase) else x for x in (data, validation)
        )
    corpus = Labelled.of(data, labels, asked, needs, padding, lengths)
    if validation is not None:
        split = corpus.data.reading.format or ("tokens" if corpus.data.found else "chars")
        like = None if corpus.data.files else replace(corpus.data.reading, format=split)
        validation = Labelled.of(validation, None, asked, replace(needs, own=like), padding)
    request = {"corpus": corpus, "reading": asked, "validation": validation}
    return _product(runner.start(**request, solving=options, overwrite=overwrite), progress)
