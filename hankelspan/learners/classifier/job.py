"""The classifier's commands and text output."""

from typing import Any

from hankelspan.options.job import Help, LearnerJob, place_cells


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Format a prediction as one table row: line, any id, likeliest class and its probability."""
    probability = result["probabilities"][result["label"]]
    return [[*place_cells(result), result["label"], f"{probability:.3f}"]]


JOB = LearnerJob(
    name="classifier",
    summary="Tell classes of sequences apart.",
    function="train_classifier",
    result="Classifier",
    estimator="SpectralClassifier",
    learner="hankelspan.learners.classifier.learner:ClassifierLearner",
    labels="hankelspan.labelled.labels:Classes",
    prediction="label",
    format_result=_format_result,
    help=Help(
        "Train on sequence<TAB>label rows, a file or folder for each class, or a label column.",
        [
            "classifier train rows.tsv --model c",
            "classifier train spam.txt ham.txt --model c",
            "classifier train log.xes --label-column outcome --model c",
        ],
    ),
    apply_help=Help(
        "Give each sequence's likeliest class, and its probability.",
        ["classifier apply c new.txt --json"],
    ),
    evaluate_help=Help(
        "Measure accuracy, and show the confusion matrix.", ["classifier evaluate c test.tsv"]
    ),
)
