"""The commands that use a trained tagger or learner."""

import hankelspan
from hankelspan.cli.flags import Command, File, Files, Json, Keywords, ModelPath, command
from hankelspan.cli.output import emit, emit_json, emit_row, flush, streamed_input
from hankelspan.cli.tables import measures_text
from hankelspan.jobs import TAGGER
from hankelspan.options.job import Help, LearnerJob
from hankelspan.paths import as_path


def apply_command(job: LearnerJob) -> Command:
    """Return a learner's `apply` command."""

    @command(job.apply_help, job.apply_options, job.reading)
    def apply(model: ModelPath, file: File, keywords: Keywords, json: Json = False) -> None:
        """Print the results of the trained learner's `iter_apply` on a file."""
        trained = getattr(hankelspan, job.result).load(model)
        for result in trained.iter_apply(streamed_input(file), **keywords):
            if json:
                result.pop("sequence", None)
                emit_json(result)
            else:
                for row in job.format_result(result, trained):
                    emit_row(row)
            if job.follows and file == "-":
                flush()

    return apply


def evaluate_command(job: LearnerJob) -> Command:
    """Return a learner's `evaluate` command."""

    @command(job.evaluate_help, job.evaluate_options, job.reading)
    def evaluate(model: ModelPath, files: Files, keywords: Keywords, json: Json = False) -> None:
        """Print the results of the trained learner's `evaluate` on labelled files."""
        trained = getattr(hankelspan, job.result).load(model)
        measures = trained.evaluate([as_path(name) for name in files], **keywords)
        emit_json(measures) if json else emit(measures_text(measures))

    return evaluate


@command(
    Help(
        "Tag a file, with or without a gold column, and write it in the same layout.",
        ["tagger tag t words.tsv > tagged.tsv"],
    ),
    TAGGER.reading,
)
def tag(model: ModelPath, file: File, keywords: Keywords) -> None:
    """Tag a file with `Tagger.tag_text`, and print the tagged text."""
    for text in hankelspan.Tagger.load(model).tag_text(streamed_input(file), **keywords):
        emit(text)


@command(
    Help("Measure accuracy by symbol and by sequence.", ["tagger evaluate t test.conllu"]),
    TAGGER.reading,
)
def evaluate_tagger(model: ModelPath, file: File, keywords: Keywords, json: Json = False) -> None:
    """Print the results of `Tagger.evaluate` on a tagged file."""
    measures = hankelspan.Tagger.load(model).evaluate(as_path(file), **keywords)
    emit_json(measures) if json else emit(measures_text(measures))
