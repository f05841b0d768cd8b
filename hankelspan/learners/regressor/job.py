"""The regressor's commands, options and text output."""

import json
from typing import Any

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, LearnerJob, place_cells
from hankelspan.options.training import TrainOptions


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Format a prediction as one table row: line, any id, and the value with all its digits."""
    value = json.dumps(result["value"]).removesuffix(".0")
    return [[*place_cells(result), value]]


JOB = LearnerJob(
    name="regressor",
    summary="Predict a number for each sequence.",
    function="train_regressor",
    result="Regressor",
    estimator="HankelRegressor",
    learner="hankelspan.learners.regressor.learner:RegressorLearner",
    labels="hankelspan.labelled.labels:Numbers",
    prediction="value",
    format_result=_format_result,
    options=select(TrainOptions, "method", "states", "seed"),
    help=Help(
        "Train on sequence<TAB>number rows, or on two columns of a table.",
        [
            "regressor train rows.tsv --model r",
            "regressor train table.csv --column peptide --label-column time --model r",
        ],
    ),
    apply_help=Help("Give each sequence's value.", ["regressor apply r new.txt"]),
    evaluate_help=Help("Measure R² and the size of the errors.", ["regressor evaluate r test.tsv"]),
)
