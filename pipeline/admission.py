"""Whether a job may use a store and write its output, without losing what is there."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hankelspan.errors import InputError
from hankelspan.storage.durable import check_replaceable, check_writable
from hankelspan.storage.modelfile import checksum_of
from hankelspan.storage.store import Job, Manifest, Store


def admit(store: Store, old: Manifest | None, job: Job) -> Manifest:
    """The manifest to go on with. A store keeps to one corpus and one set of basis parameters."""
    changed = difference(old.job, job) if old else None
    if changed and not job.overwrite:
        raise InputError(
            f"The store {store.root} belongs to another run: {changed}. "
            "Give another --store, or --overwrite to discard it."
        )
    same = old is not None and not changed and _asked(old.job) == _asked(job)
    check_output(job, old.written if old and same else None)
    if old is None:
        return Manifest(job)
    if changed:
        store.clear()
        return Manifest(job)
    return replace(old, job=job) if same else Manifest(job, dropped=old.dropped)


def _asked(job: Job) -> list[Any]:
    return [job.learning, job.tagging, [source.digest for source in job.validation], job.output]


def difference(old: Job, new: Job) -> str | None:
    if [source.digest for source in old.sources] != [source.digest for source in new.sources]:
        return f"its corpus, read from {old.sources[0].name}, is another or has changed"
    for before, after in ((old.reading, new.reading), (old.basis, new.basis)):
        for name, value in vars(before).items():
            if value != getattr(after, name):
                was, now = ("unset" if v is None else v for v in (value, getattr(after, name)))
                return f"--{name.replace('_', '-')} was {was}, and is now {now}"
    return None


def check_output(job: Job, written: str | None) -> None:
    """A model may take the place of the one that this very job wrote, and of no other.
    A basis may take the place of any basis."""
    if job.output is None:
        return
    output, is_model = Path(job.output), job.command != "basis"
    flag = "--model" if is_model else "--output"
    check_writable(output, flag)
    if job.output in (source.path for source in job.sources + job.validation):
        raise InputError(f"{flag} {output} is one of the input files.")
    if not (is_model or job.overwrite):
        check_replaceable(output, b'{"prefixes"', "Give another --output, or --overwrite.")
    ours = written is not None and checksum_of(output) == written
    if is_model and output.exists() and not (job.overwrite or ours):
        raise InputError(
            f"{output} already exists. Give another --model, or --overwrite to replace it."
        )
