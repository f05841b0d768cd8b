"""The grammar's commands, options and text output."""

from typing import Any

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, LearnerJob, place_cells
from hankelspan.options.training import TrainOptions


def _format_result(result: dict[str, Any], model: Any) -> list[list[str]]:
    """Format a parse as one row of text: the line number, any id, log-probability and tree."""
    number = f"{result['log_probability']:.4f}"
    return [[*place_cells(result), number, result["tree"]]]


JOB = LearnerJob(
    name="grammar",
    summary="Learn a context-free grammar of nested sequences, and parse them.",
    function="train_grammar",
    result="Grammar",
    estimator="HankelGrammar",
    learner="hankelspan.learners.grammar.learner:GrammarLearner",
    labels=None,
    prediction="tree",
    format_result=_format_result,
    options=select(TrainOptions, "nonterminals", "seed"),
    longest=200,
    samples=True,
    files={".pcfg": "hankelspan.exchange.pcfg:PCFG"},
    help=Help(
        "Learn a probabilistic context-free grammar from sequences alone.\n\n"
        "A sequence may have 200 symbols. `sample`, `inspect` and `export` take the model too.",
        [
            "grammar train formulas.txt --model g",
            "grammar train programs.txt --format tokens --model g --nonterminals 12",
        ],
    ),
    apply_help=Help(
        "Give each sequence's natural log-probability, and its likeliest tree.",
        ["grammar apply g formulas.txt", "grammar apply g.pcfg formulas.txt --json"],
    ),
    evaluate_help=Help(
        "Measure bits a symbol, and count the sequences that the grammar cannot derive.",
        ["grammar evaluate g test.txt"],
    ),
)
