"""Carry out a job on a running cluster, from reading its corpus to writing its result.

Each job's declaration names one of the `perform_` functions. They import their graphs late, since
`basis` needs nothing of the models.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hankelspan.jobs import job_named
from hankelspan.linalg.selection import Reducer
from hankelspan.options.learning import REDUCERS, BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import find_basis
from hankelspan.pipeline.graphs.matrix import count_matrix
from hankelspan.pipeline.legacy import basis2, migration
from hankelspan.pipeline.output import holds_own_result, result_file
from hankelspan.pipeline.results import BasisSummary, CorpusSummary, Outcome
from hankelspan.storage.store import STRINGS_SOURCE_NAME

if TYPE_CHECKING:
    from hankelspan.storage.modelfile import SavedModel


def perform(run: Run) -> Outcome:
    """Carry out the run's job, by the `perform_` function that its declaration names.

    A finished, intact store of an earlier format gives its stored result; in any other old store
    the job runs again. After a job that ran, leftover checkpoints of store format 1 are deleted.
    """
    job, is_legacy = run.manifest.job, migration.keeps_its_result(run)
    if not is_legacy:
        require_reducers(job.basis)
    outcome: Outcome = resolve_name(job_named(job.command).graph)(run, is_legacy)
    if not is_legacy:
        migration.drop_format_1(run)
    return outcome


def require_reducers(options: BasisOptions) -> None:
    """Raise an error if the chosen row-reduction algorithm needs a library that is missing."""
    for reducer in {options.reducer, options.method} & set(REDUCERS):
        Reducer.named(reducer).require()


def perform_basis(run: Run, is_legacy: bool) -> Outcome:
    """Carry out `basis`: select a basis, or for a `counts_only` job only count the matrix.

    With `is_legacy`, the basis is loaded from an earlier release's finished store instead.
    """
    if run.manifest.job.counts_only:
        return count_matrix(run)
    legacy = migration if run.manifest.checkpoint_format == 1 else basis2
    return (legacy.stored_basis if is_legacy else find_basis)(run, run.keep_strings)


def perform_learning(run: Run, is_legacy: bool) -> Outcome:
    """Carry out `learn`, and write the model to the job's output, if it has one.

    With `is_legacy`, nothing is trained: the model is loaded from an earlier release's store.
    """
    from hankelspan.pipeline.graphs.learning import learn_model
    from hankelspan.pipeline.legacy import format2
    from hankelspan.storage.modelfile import SavedModel

    legacy = migration if run.manifest.checkpoint_format == 1 else format2
    corpus, basis, learned = (legacy.stored_model if is_legacy else learn_model)(run)
    model = SavedModel(_model_reading(run, learned.alphabet), learned=learned)
    return _write_model(run, is_legacy, model, corpus, basis)


def perform_tagging(run: Run, is_legacy: bool) -> Outcome:
    """Carry out `tagger train`, and write the tagger to the job's output, if it has one.

    With `is_legacy`, nothing is trained: the tagger is loaded from an earlier release's store.
    """
    from hankelspan.pipeline.graphs.tagging import train_tagger
    from hankelspan.pipeline.legacy import format2
    from hankelspan.storage.modelfile import SavedModel

    job = run.manifest.job
    assert job.tagging
    legacy = migration if run.manifest.checkpoint_format == 1 else format2
    corpus, trained = (legacy.stored_tagger if is_legacy else train_tagger)(run, job.tagging)
    reading = Reading("columns", tagged=True) if job.from_python else _model_reading(run, [])
    return _write_model(run, is_legacy, SavedModel(reading, trained=trained), corpus)


def perform_training(run: Run, is_legacy: bool) -> Outcome:
    """Carry out a learner's `train`, and write the model to the job's output, if it has one.

    With `is_legacy`, nothing is trained: the model is loaded from an earlier release's store.
    """
    from hankelspan.pipeline.graphs.training import train_learner
    from hankelspan.pipeline.legacy import format2

    job = run.manifest.job
    assert job.solving
    corpus, model = format2.stored_learner(run) if is_legacy else train_learner(run, job.solving)
    if model.training and job.from_python:
        model = replace(model, reading=_model_reading(run, model.training.alphabet))
    return _write_model(run, is_legacy, model, corpus)


def _write_model(
    run: Run,
    is_legacy: bool,
    model: SavedModel,
    corpus: CorpusSummary,
    basis: BasisSummary | None = None,
) -> Outcome:
    """Write the model to the job's output, if it has one, and return the job's outcome.

    With `is_legacy`, a file that the earlier release wrote there is kept, and its model is returned
    in place of `model`.
    """
    from hankelspan.storage.modelfile import pack_model, read_model, write_model

    output = run.manifest.job.output
    if output and is_legacy and holds_own_result(run.manifest):
        model = read_model(Path(output))
    elif output:
        with result_file(run) as stream:
            write_model(stream, pack_model(model))
    return Outcome(run.summary(corpus), basis, output, model=model)


def _model_reading(run: Run, alphabet: list[str]) -> Reading:
    """Return the reading options to save with a model: those that its corpus was read with.

    If the corpus was Python values, the format is "chars" for strings without line breaks, or else
    "tokens" if every symbol is one word, or else "jsonl". The column names are those of any data
    frame.
    """
    job = run.manifest.job
    if not job.from_python:
        return run.detected_reading(run.first_read).reading
    if job.sources[0].name == STRINGS_SOURCE_NAME and not {"\r", "\n"} & set(alphabet):
        return replace(job.frame or Reading(), format="chars")
    are_words = all(symbol.split() == [symbol] for symbol in alphabet)
    return replace(job.frame or Reading(), format="tokens" if are_words else "jsonl")
