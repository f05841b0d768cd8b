"""The detector's commands, options and text output."""

from typing import Any

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, LearnerJob, place_cells
from hankelspan.options.training import TrainOptions
from hankelspan.options.usage import LearnerUseOptions
from hankelspan.text import duration, label


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Return a sequence's anomaly result as a list of one table row.

    Its cells are the line number, any id, the score, "normal" or "anomalous", and any remarks.
    """
    verdict = "anomalous" if result["anomalous"] else "normal"
    cells = [*place_cells(result), f"{result['score']:.4f}", verdict]
    remarks = ["closed"] if result.get("closed") else []
    remarks += _explain_alarm(result) if result["anomalous"] else []
    return [[*cells, "; ".join(remarks)] if remarks else cells]


def _explain_alarm(result: dict[str, Any]) -> list[str]:
    """Return phrases that say why there is an alarm, at which symbol, and what was usual there.

    There are none if the result has no position.
    """
    position, parts = result["position"], [result["reason"]]
    if position is None:
        return []
    symbol = result.get("symbol")  # which only a stream gives, as it has no whole sequences
    if position < len(result.get("sequence", ())):
        symbol = result["sequence"][position]
    if symbol is not None:
        parts.append(f"symbol {position + 1} is {label(symbol)}")
    else:
        parts.append(f"ends after symbol {position}" if position else "the sequence is empty")
    if "wait_seconds" in result:
        wait, usual = duration(result["wait_seconds"]), duration(result["usual_seconds"])
        parts.append(f"after {wait}, where {usual} is usual")
    if expected := result["expected"]:
        names = ("the end" if symbol is None else label(symbol) for symbol in expected)
        parts.append(f"expected {' or '.join(names)}")
    return parts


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
    apply_options=select(LearnerUseOptions, "open", "timeout"),
    evaluate_options=[
        *select(LearnerUseOptions, "anomalies", "open"),
        *select(TrainOptions, "normal"),
    ],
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
        [
            "detector apply d sessions.txt",
            "detector apply d running.csv --open",
            "detector apply d - --open --timeout 2h < events.pipe",
        ],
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
