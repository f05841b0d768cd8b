"""Whether a job may use a store and write its result, without losing what is there."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.files import STDIN
from hankelspan.formats.reader import File
from hankelspan.paths import as_path
from hankelspan.pipeline.output import may_replace
from hankelspan.storage.durable import check_free
from hankelspan.storage.guard import check_output
from hankelspan.storage.store import Job, Manifest, Store


def admit(store: Store, old: Manifest | None, job: Job) -> Manifest:
    """The manifest to go on with. A store keeps to one corpus and one set of basis parameters."""
    if old is None:
        manifest = Manifest(job)
    elif not (changed := _difference(old.job, job)):
        pairs = zip(job.sources, old.job.sources, strict=True)
        sources = [replace(new, batch=was.batch) for new, was in pairs]
        job = replace(job, sources=sources)
        same = _asked(old.job) == _asked(job)
        manifest = replace(old, job=job) if same else Manifest(job, dropped=old.dropped)
        if same and old.checkpoint_format == 2 and not old.adding:  # its learners had faults
            manifest = Manifest(job, dropped=old.dropped, written=old.written)
    elif old.refused:
        manifest = Manifest(job)
    elif job.overwrite:
        manifest = Manifest(job, previous=old)
    else:
        raise InputError(
            f"The store {store.root} belongs to another run: {changed}. "
            f"Give another {option('store')}, or {option('overwrite', True)} to discard it."
        )
    check_result(
        store, manifest, f"Give another {_flag(job)}, or {option('overwrite', True)} to replace it."
    )
    return manifest


def _asked(job: Job) -> list[Any]:
    held = [(source.digest, source.group) for source in job.validation]
    groups = [source.group for source in job.sources]
    return [job.learning, job.tagging, job.solving, held, groups, job.output]


def _difference(old: Job, new: Job) -> str | None:
    digests = [source.digest for source in new.sources]
    if digests != [source.digest for source in old.sources]:
        if (
            digests == [source.digest for source in old.sources[: len(digests)]]
            and (added := old.sources[len(digests)]).batch
        ):
            return f"{added.name} has been added to it, so `hankelspan resume` gives its result"
        return f"its corpus, read from {old.sources[0].name}, is another or has changed"
    for before, after in ((old.reading, new.reading), (old.basis, new.basis)):
        for name, value in vars(before).items():
            if value != getattr(after, name):
                was, now = ("unset" if v is None else v for v in (value, getattr(after, name)))
                return f"{option(name)} was {was}, and is now {now}"
    return None


def check_result(store: Store, manifest: Manifest, remedy: str) -> None:
    """Refuse, before any work, a result that could not be written or would replace another file."""
    job = manifest.job
    if job.output is not None:
        check_output(job.output, _flag(job), _inputs(job), store.root)
        if not may_replace(manifest):
            whose = "" if store.temporary else "This store did not write it. "
            check_free(Path(job.output), whose + remedy)


def check_report(store: Store, job: Job, report: str) -> None:
    check_output(
        report, option("Cluster.report"), [*_inputs(job), *filter(None, [job.output])], store.root
    )
    if not job.overwrite:
        check_free(as_path(report), f"Give another {option('Cluster.report')}, or move it away.")


def _inputs(job: Job) -> list[str]:
    """The local files that the job reads. A relative path is the store's copy of a stream."""
    sources = job.sources + job.validation
    piped = any(source.name == File.at(Path(STDIN)).name for source in sources)
    return [source.path for source in sources if Path(source.path).is_absolute()] + [STDIN] * piped


def _flag(job: Job) -> str:
    return "--output" if job.command == "basis" else "--model"
