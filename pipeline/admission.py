"""Decide whether a job may use a store and write its result without losing earlier work."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.files import STDIN
from hankelspan.formats.reader import File
from hankelspan.paths import as_path
from hankelspan.pipeline.output import may_replace
from hankelspan.storage.durable import refuse_existing_file
from hankelspan.storage.guard import check_output
from hankelspan.storage.store import Job, Manifest, Store


def admit(store: Store, old: Manifest | None, job: Job) -> Manifest:
    """Return the manifest to run `job` with, given the store's `old` one, or refuse the job.

    A store holds one corpus and one set of basis options; changing either needs `overwrite`, unless
    the old run was refused for lack of memory or disk. Other settings may change, and the run then
    reuses what checkpoints it can. A result file that cannot be written, or may not be replaced, is
    refused too.
    """
    if old is None or not all(source.digest for source in old.job.sources):  # it has read nothing
        manifest = Manifest(job)
    elif not (changed := _difference(old.job, job)):
        pairs = zip(job.sources, old.job.sources, strict=True)
        job = replace(job, sources=[replace(new, batch=stored.batch) for new, stored in pairs])
        if _result_settings(old.job) != _result_settings(job):
            manifest = Manifest(job, dropped=old.dropped)
        elif old.checkpoint_format == 2 and not old.adding and job.command != "basis":
            # Its learners had faults, so they run again.
            manifest = Manifest(job, dropped=old.dropped, written=old.written)
        else:
            manifest = replace(old, job=job)
    elif old.refused:
        manifest = Manifest(job)
    elif job.overwrite:
        manifest = Manifest(job, previous=old)
    else:
        raise foreign_store_error(store, changed)
    remedy = f"Give another {_output_flag(job)}, or {option('overwrite', True)} to replace it."
    check_result(store, manifest, remedy)
    return manifest


def foreign_store_error(store: Store, difference: str) -> InputError:
    """Return the error for a store whose run differs from this one as `difference` says."""
    return InputError(
        f"The store {store.root} belongs to another run: {difference}. "
        f"Give another {option('store')}, or {option('overwrite', True)} to discard it."
    )


def _result_settings(job: Job) -> list[Any]:
    """Return a list of the job's settings that affect its result, to compare with another job's.

    It has only those that may change between runs in one store, such as the learning options and
    the result file's path.
    """
    validation = [(source.digest, source.group) for source in job.validation]
    groups = [source.group for source in job.sources]
    basis = job.counts_only, job.own_basis and job.own_basis.digest
    times = [source.digest for source in job.timed_cases]
    return [job.learning, job.tagging, job.solving, validation, groups, job.output, basis, times]


def _difference(old: Job, new: Job) -> str | None:
    """Describe the first difference in two jobs' corpus, weights, reading or basis options.

    Return None if there is none.
    """
    digests = [source.digest for source in new.sources]
    if digests != [source.digest for source in old.sources]:
        if (
            digests == [source.digest for source in old.sources[: len(digests)]]
            and (added := old.sources[len(digests)]).batch
        ):
            return f"{added.name} has been added to it, so `hankelspan resume` gives its result"
        return f"its corpus, read from {old.sources[0].name}, is a different one or has changed"
    if (old.weights and old.weights.digest) != (new.weights and new.weights.digest):
        return "its sequences have other weights"
    for before, after in ((old.reading, new.reading), (old.basis, new.basis)):
        for name, value in vars(before).items():
            if value != getattr(after, name):
                was, now = ("unset" if v is None else v for v in (value, getattr(after, name)))
                return f"{option(name)} was {was}, and is now {now}"
    return None


def check_result(store: Store, manifest: Manifest, remedy: str) -> None:
    """Refuse, before any work, a result file that cannot be written or may not be replaced.

    `remedy` ends the message about a file that is in the way.
    """
    job = manifest.job
    if job.output is not None:
        check_output(job.output, _output_flag(job), _inputs(job), store.root)
        if not may_replace(manifest):
            whose = "" if store.temporary else "This store did not write it. "
            refuse_existing_file(Path(job.output), whose + remedy)


def check_report(store: Store, job: Job, report: str) -> None:
    """Refuse a path for Dask's performance report that is unwritable or would replace a file.

    With the job's `overwrite` it may replace one, but never an input, the result or a store's file.
    """
    protected = _inputs(job)
    if job.output:
        protected.append(job.output)
    check_output(report, option("Cluster.report"), protected, store.root)
    if not job.overwrite:
        refuse_existing_file(
            as_path(report), f"Give another {option('Cluster.report')}, or move it away."
        )


def _inputs(job: Job) -> list[str]:
    """Return the paths of the job's local corpus and validation files, and any standard input.

    A relative path is the store's copy of a stream, and is left out.
    """
    sources = job.sources + job.validation
    paths = [source.path for source in sources if Path(source.path).is_absolute()]
    if any(source.name == File.at(Path(STDIN)).name for source in sources):
        paths.append(STDIN)
    return paths


def _output_flag(job: Job) -> str:
    """Return the command-line flag that names the job's result file."""
    return "--output" if job.command == "basis" else "--model"
