"""The `detector`, `classifier`, `regressor` and `transducer` commands."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hankelspan.cli import cluster_flags, flags, reading_flags, solver_text
from hankelspan.cli.flags import Command, File, Json, ModelPath, Quiet, with_groups
from hankelspan.cli.output import emit, emit_json, flush, note, place_of
from hankelspan.cli.runs import start
from hankelspan.options.cluster import Cluster
from hankelspan.options.reading import Reading
from hankelspan.options.training import OutputFormat, RegressorMethod, TrainOptions

if TYPE_CHECKING:
    from hankelspan.api.solver_files import SolverFile

Files = Annotated[
    list[str], Argument(metavar="FILE...", help="Files or folders; - is standard input.")
]
Seed = Annotated[int, Option(help="Seeds every random choice.")]
Normal = Annotated[
    str | None, Option(metavar="LABEL", help="In labelled data, the label of normal sequences.")
]
Outputs = Annotated[
    OutputFormat | None,
    Option(case_sensitive=False, help="How an output splits: by default into tokens."),
]
_with_reading = with_groups(reading=reading_flags.labelled_reading)


def _detector(
    false_alarms: Annotated[
        float, Option(help="The share of normal sequences that may raise an alarm.")
    ] = 0.01,
    normal: Normal = None,
    seed: Seed = 0,
) -> TrainOptions:
    """Learn what normal sequences are like.

    \b
    Examples:
      hankelspan detector train normal.txt --format tokens --model d
      hankelspan detector train log.xes --model d --false-alarms 0.001
    """
    return TrainOptions("detector", seed, false_alarms, normal=normal)


def _classifier(seed: Seed = 0) -> TrainOptions:
    """Train on sequence<TAB>label rows, a file or folder for each class, or a label column.

    \b
    Examples:
      hankelspan classifier train rows.tsv --model c
      hankelspan classifier train spam.txt ham.txt --model c
      hankelspan classifier train log.xes --label-column outcome --model c
    """
    return TrainOptions("classifier", seed)


def _regressor(
    method: Annotated[
        RegressorMethod,
        Option(help="direct fits the automaton; completion fills in a Hankel matrix first."),
    ] = "auto",
    states: Annotated[int | None, Option(help="The number of states. By default, chosen.")] = None,
    seed: Seed = 0,
) -> TrainOptions:
    """Train on sequence<TAB>number rows, or on two columns of a table.

    \b
    Examples:
      hankelspan regressor train rows.tsv --model r
      hankelspan regressor train table.csv --column peptide --label-column time --model r
    """
    return TrainOptions("regressor", seed, method=method, states=states)


def _transducer(output_format: Outputs = None, seed: Seed = 0) -> TrainOptions:
    """Train on input<TAB>output rows or a pronunciation dictionary, with no alignment given.

    \b
    Examples:
      hankelspan transducer train cmudict.dict --model t
      hankelspan transducer train names.tsv --output-format chars --model t
    """
    return TrainOptions("transducer", seed, output_format=output_format)


def _train(options: Callable[..., TrainOptions]) -> Command:
    """`options` has the command's own flags, and its help."""

    def train(
        corpus: Files,
        model: flags.NewModel,
        solving: TrainOptions,
        reading: Reading,
        cluster: Cluster,
        validation: flags.Validation = None,
        store: flags.Store = None,
        overwrite: flags.Overwrite = False,
        json: Json = False,
        quiet: Quiet = False,
    ) -> None:
        request = {"corpus": corpus, "reading": reading, "validation": validation, "output": model}
        start(store, cluster, False, json, quiet, solving=solving, overwrite=overwrite, **request)

    train.__doc__ = options.__doc__
    groups = {"reading": reading_flags.labelled_reading, "cluster": cluster_flags.cluster}
    return with_groups(solving=options, **groups)(train)  # type: ignore[arg-type]


def _apply(kind: str, summary: str, example: str) -> Command:
    def apply(
        model: ModelPath, file: File, reading: Reading, json: Json = False, quiet: Quiet = False
    ) -> None:
        opened, live = _open(kind, model, quiet), (kind, file) == ("detector", "-")
        for batch in opened.followed(reading) if live else [opened.results(file, reading, 0)]:
            for record, result in batch:
                if json:
                    emit_json(place_of(record) | result)
                else:
                    emit(solver_text.result_line(kind, record, result))
            flush()

    apply.__doc__ = f"{summary}\n\n\b\nExample:\n  {example}"
    return _with_reading(apply)


def _evaluate(kind: str, summary: str) -> Command:
    def evaluate(
        model: ModelPath, files: Files, reading: Reading, json: Json = False, quiet: Quiet = False
    ) -> None:
        _show(_open(kind, model, quiet).measures(files, reading), json)

    evaluate.__doc__ = f"{summary}\n\n\b\nExample:\n  hankelspan {kind} evaluate {kind[0]} test.tsv"
    return _with_reading(evaluate)


@_with_reading
def _evaluate_detector(
    model: ModelPath,
    files: Files,
    reading: Reading,
    anomalies: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Sequences known to be anomalous; repeatable."),
    ] = None,
    normal: Normal = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure the false-alarm rate; with anomalies or labels, also AUC, precision, recall and F1.

    \b
    Examples:
      hankelspan detector evaluate d normal.txt --anomalies attacks.txt
      hankelspan detector evaluate d labelled.tsv
    """
    _show(_open("detector", model, quiet).detection(files, reading, anomalies or [], normal), json)


@_with_reading
def _apply_transducer(
    model: ModelPath,
    file: File,
    reading: Reading,
    top: Annotated[int | None, Option(min=1, help="Give this many of the best outputs.")] = None,
    alignments: Annotated[
        bool, Option("--alignments", help="Show which input symbols gave which output symbols.")
    ] = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Give each input's output.

    \b
    Example:
      hankelspan transducer apply t words.txt --top 3 --alignments
    """
    opened = _open("transducer", model, quiet)
    for record, result in opened.results(file, reading, top or 0):
        if not alignments:
            del result["alignment"]
        if json:
            emit_json(place_of(record) | result)
        else:
            emit(solver_text.transduction_lines(record, result, opened.joiner))


@_with_reading
def _evaluate_transducer(
    model: ModelPath,
    files: Files,
    reading: Reading,
    output_format: Outputs = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure the word and symbol error rates. Any of an input's outputs counts as right.

    \b
    Example:
      hankelspan transducer evaluate t test.tsv
    """
    _show(_open("transducer", model, quiet).measures(files, reading, output_format), json)


def _open(kind: str, model: str, quiet: bool) -> "SolverFile":
    from hankelspan.api.solver_files import SolverFile

    return SolverFile(kind, model, partial(note, quiet=quiet))


def _show(found: dict[str, Any], json: bool) -> None:
    emit_json(found) if json else emit(solver_text.measures_text(found))


# Each group's help, and its `train`, `apply` and `evaluate`.
GROUPS = {
    "detector": (
        "Find anomalous sequences, from normal ones alone.",
        _train(_detector),
        _apply(
            "detector",
            "Score each sequence, and explain each alarm. Standard input is answered line by line.",
            "tail -f sessions.txt | hankelspan detector apply d -",
        ),
        _evaluate_detector,
    ),
    "classifier": (
        "Tell classes of sequences apart.",
        _train(_classifier),
        _apply(
            "classifier",
            "Give each sequence's likeliest class, and its probability.",
            "hankelspan classifier apply c new.txt --json",
        ),
        _evaluate("classifier", "Measure accuracy, and show the confusion matrix."),
    ),
    "regressor": (
        "Predict a number for each sequence.",
        _train(_regressor),
        _apply("regressor", "Give each sequence's value.", "hankelspan regressor apply r new.txt"),
        _evaluate("regressor", "Measure R² and the size of the errors."),
    ),
    "transducer": (
        "Turn sequences into others, such as spellings into sounds.",
        _train(_transducer),
        _apply_transducer,
        _evaluate_transducer,
    ),
}
