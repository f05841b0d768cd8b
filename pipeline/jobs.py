"""Carry out a job on a running cluster, from reading its corpus to writing its result."""

from dataclasses import replace
from pathlib import Path

from hankelspan.linalg.selection import Reducer
from hankelspan.options.learning import REDUCERS
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import find_basis
from hankelspan.pipeline.legacy import migration
from hankelspan.pipeline.output import holds_own_result, result_file
from hankelspan.pipeline.results import Outcome
from hankelspan.storage.store import AS_STRINGS


def perform(run: Run, keep_strings: bool) -> Outcome:
    job, as_it_was = run.manifest.job, migration.keeps_its_result(run)
    if not as_it_was:
        for reducer in {job.basis.reducer, job.basis.method} & set(REDUCERS):
            Reducer.named(reducer).require()
    if job.command != "basis":
        outcome = _model(run, as_it_was)
    else:
        outcome = (migration.stored_basis if as_it_was else find_basis)(run, keep_strings)
    if not as_it_was:
        migration.drop_format_1(run)
    return outcome


def _model(run: Run, as_it_was: bool) -> Outcome:
    """`basis` needs none of what this imports."""
    from hankelspan.pipeline.graphs.learning import learn_model
    from hankelspan.pipeline.graphs.tagging import train_tagger
    from hankelspan.pipeline.graphs.training import train_solver
    from hankelspan.pipeline.legacy import format2
    from hankelspan.storage.modelfile import SavedModel, pack_model, read_model, write_model

    job, old = run.manifest.job, migration if run.manifest.checkpoint_format == 1 else format2
    if job.solving:
        basis = None
        corpus, product = (
            format2.stored_solver(run) if as_it_was else train_solver(run, job.solving)
        )
        if product.training and job.of_values:
            product = replace(product, reading=_remembered(run, product.training.alphabet))
    elif job.tagging:
        corpus, trained = (old.stored_tagger if as_it_was else train_tagger)(run, job.tagging)
        basis, product = None, SavedModel(_remembered(run, []), trained=trained)
    else:
        corpus, basis, learned = (old.stored_model if as_it_was else learn_model)(run)
        product = SavedModel(_remembered(run, learned.alphabet), learned=learned)
    if job.output and as_it_was and holds_own_result(run.manifest):
        product = read_model(Path(job.output))
    elif job.output:
        with result_file(run) as stream:
            write_model(stream, pack_model(product))
    return Outcome(run.summary(corpus), basis, job.output, model=product)


def _remembered(run: Run, alphabet: list[str]) -> Reading:
    """How the model reads files. After sequences from Python, the plainest format that fits,
    and the columns of any data frame."""
    if not (job := run.manifest.job).of_values:
        return run.found(run.first_read).reading
    if job.tagging:
        return Reading("columns", tagged=True)
    if job.sources[0].name == AS_STRINGS and not {"\r", "\n"} & set(alphabet):
        return replace(job.frame or Reading(), format="chars")
    words = all(symbol.split() == [symbol] for symbol in alphabet)
    return replace(job.frame or Reading(), format="tokens" if words else "jsonl")
