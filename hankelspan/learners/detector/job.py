"""The detector's commands, options and text output."""

from typing import Any

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, LearnerJob, id_cells
from hankelspan.options.training import TrainOptions
from hankelspan.options.usage import LearnerUseOptions
from hankelspan.text import label


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Format a result as one table row: line, score, verdict, any id, and an alarm's cause."""
    verdict = "anomalous" if result["anomalous"] else "normal"
    cells = [str(result["line"]), f"{result['score']:.4f}", verdict, *id_cells(result)]
    if result["anomalous"]:
        cells.append(_explain_alarm(result))
    return [cells]


def _explain_alarm(result: dict[str, Any]) -> str:
    """Say why a sequence raised an alarm, at which symbol, and what was expected there."""
    symbols, position = result["sequence"], result.get("position")
    parts = [result.get("reason")]
    if not symbols:
        parts.append("the sequence is empty")
    elif position is not None and position >= len(symbols):
        parts.append(f"ends after symbol {position}")
    elif position is not None:
        parts.append(f"symbol {position + 1} is {label(symbols[position])}")
    if expected := result.get("expected"):
        names = ("the end" if symbol is None else label(symbol) for symbol in expected)
        parts.append(f"expected {' or '.join(names)}")
    return "; ".join(filter(None, parts))


JOB = LearnerJob(
    name="detector",
    summary="Find anomalous sequences, from normal ones alone.",
    function="train_detector",
    result="Detector",
    estimator="SpectralDetector",
    learner="hankelspan.learners.detector.learner:DetectorLearner",
    labels="hankelspan.labelled.labels:Normality",
    prediction="anomalous",
    format_result=_format_result,
    options=select(TrainOptions, "false_alarms", "normal", "seed"),
    evaluate_options=[*select(LearnerUseOptions, "anomalies"), *select(TrainOptions, "normal")],
    follows=True,
    help=Help(
        "Learn what normal sequences are like.",
        [
            "detector train normal.txt --format tokens --model d",
            "detector train log.xes --model d --false-alarms 0.001",
        ],
    ),
    apply_help=Help(
        "Score each sequence, and explain each alarm. Standard input is answered line by line.",
        ["detector apply d sessions.txt", "detector apply d - < live.pipe"],
    ),
    evaluate_help=Help(
        "Measure the false-alarm rate; with anomalies or labels, also AUC, precision, recall "
        "and F1.",
        [
            "detector evaluate d normal.txt --anomalies attacks.txt",
            "detector evaluate d labelled.tsv",
        ],
    ),
)
