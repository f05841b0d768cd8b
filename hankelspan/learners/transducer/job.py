"""The transducer's commands, options and text output."""

from typing import Any

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, LearnerJob, place_cells
from hankelspan.options.training import TrainOptions
from hankelspan.options.usage import LearnerUseOptions
from hankelspan.text import label


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Format one input's result as table rows of [input, output], one for each alternative.

    The table thus reads as a dictionary. Scored alternatives add their score, and the first row
    adds any alignment. If the input has an id, each row starts with its line number and that id, as
    in the other commands.
    """
    symbols = result["sequence"]
    given = symbols if isinstance(symbols, str) else " ".join(symbols)
    separator = "" if model.output_format == "chars" else " "
    rows = []
    for alternative in result.get("alternatives") or [result]:
        rows.append([given, separator.join(alternative["output"])])
        if "score" in alternative:
            rows[-1].append(f"{alternative['score']:.4f}")
    if pairs := result.get("alignment"):
        rows[0].append(" ".join(f"{_spell(read, '')}:{_spell(run, '+')}" for read, run in pairs))
    return [[*place_cells(result), *row] for row in rows] if "id" in result else rows


def _spell(symbols: list[str], separator: str) -> str:
    """Join one side of an aligned pair, with ∅ for no symbols."""
    return separator.join(map(label, symbols)) or "∅"


JOB = LearnerJob(
    name="transducer",
    summary="Turn sequences into others, such as spellings into sounds.",
    function="train_transducer",
    result="Transducer",
    estimator="HankelTransducer",
    learner="hankelspan.learners.transducer.learner:TransducerLearner",
    labels="hankelspan.labelled.outputs:Outputs",
    prediction="output",
    format_result=_format_result,
    options=select(TrainOptions, "output_format", "seed"),
    apply_options=select(LearnerUseOptions, "top", "alignments"),
    evaluate_options=select(TrainOptions, "output_format"),
    help=Help(
        "Train on input<TAB>output rows or a pronunciation dictionary, with no alignment given.",
        [
            "transducer train cmudict.dict --model t",
            "transducer train names.tsv --output-format chars --model t",
        ],
    ),
    apply_help=Help(
        "Give each input's output.", ["transducer apply t words.txt --top 3 --alignments"]
    ),
    evaluate_help=Help(
        "Measure the word and symbol error rates. Any of an input's outputs counts as right.",
        ["transducer evaluate t test.tsv"],
    ),
)
