"""Write a run's model or basis to its file, and recognise that file later."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from xxhash import xxh3_128

from hankelspan.paths import first_bytes
from hankelspan.pipeline.engine.run import Run
from hankelspan.storage.durable import atomic_output, write_errors
from hankelspan.storage.store import Job, Manifest

BASIS_OPENING = b'{"prefixes": ['


@contextmanager
def result_file(run: Run) -> Iterator[BinaryIO]:
    """Yield a stream for the job's result, which appears atomically when the context ends.

    It replaces only what `may_replace` allows at that moment. Its checksum is recorded before it
    appears, so that a resumed run recognises the file as its own.
    """

    def record(draft: Path) -> bool:
        """Save the draft's checksum in the manifest; return whether overwriting is allowed."""
        allowed = may_replace(run.manifest)
        run.manifest.written = _checksum(run.manifest.job, draft)
        run.save()
        return allowed

    with atomic_output(Path(str(run.manifest.job.output)), record) as stream:
        yield stream


def may_replace(manifest: Manifest) -> bool:
    """Return whether the job may replace its result file: it has `overwrite`, or wrote the file."""
    return manifest.job.overwrite or holds_own_result(manifest)


def holds_own_result(manifest: Manifest) -> bool:
    """Return whether the result file was written by this run, or by the run that it adds to.

    That is judged by checksum. If a finished `basis` run recorded none (store format 1), any file
    that begins like a basis counts.
    """
    job = manifest.job
    if job.output is None or not (file := Path(job.output)).is_file():
        return False
    runs = [manifest, manifest.previous] if manifest.previous and manifest.adding else [manifest]
    if job.command == "basis" and any(_lacks_checksum(run, job) for run in runs):
        return first_bytes(file, len(BASIS_OPENING)) == BASIS_OPENING
    return _checksum(job, file) in {run.written for run in runs if run.written}


def _lacks_checksum(manifest: Manifest, job: Job) -> bool:
    """Return whether the manifest's run finished writing `job`'s result, but has no checksum.

    Stores of format 1 record none.
    """
    return manifest.finished and not manifest.written and manifest.job.output == job.output


def _checksum(job: Job, file: Path) -> str | None:
    """Return the hash of a basis file's bytes, or the checksum that a model file records.

    The latter is not verified, and is None if the file is no readable model.
    """
    if job.command != "basis":
        from hankelspan.storage.modelfile import checksum_of

        return checksum_of(file)
    with write_errors(file), file.open("rb") as stream:
        return str(hashlib.file_digest(stream, cast(Any, xxh3_128)).hexdigest())
