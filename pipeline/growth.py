"""Find the part of added files that a store has not counted yet."""

import hashlib
import shutil
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

from hankelspan.errors import InputError, option
from hankelspan.formats.blocks import is_splittable
from hankelspan.formats.files import compression_of
from hankelspan.formats.reader import File, Reader
from hankelspan.formats.records import Needs, Record
from hankelspan.formats.writers import records_as_file
from hankelspan.storage.sources import READER_VERSION, Source
from hankelspan.storage.store import Job, Store

_MIN_PREFIX_BYTES = 256  # a file under another name may begin with a shorter one by chance
_READ_BYTES = 1 << 20


def uncounted_sources(new: list[Source], job: Job, store: Store) -> list[Source]:
    """Return the `new` sources without what the store has already counted.

    A file that begins with a stored file's bytes is replaced by a copy of the rest of it, and a
    note is appended to `job.notes`. A file that the store already holds, or that it read with other
    content, is refused.
    """
    known = [source.whole or source for source in job.sources]
    additions = []
    paths = {source.path for source in known}
    for source in new:
        for twin in known + job.validation:
            if source.same_content(twin, store.backend):
                raise InputError(
                    f"The content of {source.name} is already in the store, as {twin.name}, and "
                    "would be counted twice. Leave it out."
                )
        if start := _longest_prefix(source, known, store):
            additions.append(replace(_copy_new_part(source, start.size, job, store), whole=source))
            job.notes.append(
                f"{source.name} begins with the {start.size:,} bytes that the store has as "
                f"{start.name}, so only the rest is added."
            )
        elif source.path in paths:
            raise InputError(
                f"{source.name} was read before, and does not begin with what it held then, so "
                "its new lines cannot be told from the old. Add a file of the new lines alone, "
                f"under another name; or start again with {option('overwrite', True)}."
            )
        else:
            additions.append(source)
        known.append(source)
    return additions


def _longest_prefix(source: Source, known: list[Source], store: Store) -> Source | None:
    """Return the largest known file whose bytes `source` begins with, or None.

    A file at another path counts only if it has at least `_MIN_PREFIX_BYTES`. All candidates are
    checked in one pass over `source`.
    """
    shorter = [
        old
        for old in known
        if old.size < source.size and (old.path == source.path or old.size >= _MIN_PREFIX_BYTES)
    ]
    longest = None
    digest = hashlib.sha256()
    with source.open(store.backend) as stream:
        for old in sorted(shorter, key=lambda old: old.size):
            while block := stream.read(min(old.size - stream.tell(), _READ_BYTES)):
                digest.update(block)
            if digest.hexdigest() == old.digest:
                longest = old
    return longest


def _copy_new_part(source: Source, start: int, job: Job, store: Store) -> Source:
    """Copy what follows the first `start` bytes of a file into the store, and return the copy.

    The copy has the file's format. A new part that continues an old sequence is refused.
    """
    with source.open(store.backend) as stream:
        if is_splittable(job.reading) and not compression_of(stream):
            stream.seek(start - 1)
            if not set(stream.read(2)) & set(b"\r\n"):
                raise _continued_sequence_error(source)
            stream.seek(start)
            return store.spool(source.name, lambda copy: shutil.copyfileobj(stream, copy))
        old = _read_records(BytesIO(stream.read(start)), source, job)
    with source.open(store.backend) as stream:
        sequences = _read_records(stream, source, job)
    reread = [list(record.symbols) for record in sequences[: len(old)]]
    if reread != [list(record.symbols) for record in old]:
        raise _continued_sequence_error(source)
    text = records_as_file(sequences[len(old) :], job.reading)
    return store.spool(f"the end of {source.name} ({job.reading.format})", lambda c: c.write(text))


def _read_records(stream: BinaryIO, source: Source, job: Job) -> list[Record]:
    """Parse a stream into records, the way that the job's first files were read."""
    needs = Needs(own=job.reading if job.sources[0].reader < READER_VERSION else None)
    return list(Reader([File.at(stream, source.name)], job.reading, needs).records())


def _continued_sequence_error(source: Source) -> InputError:
    """Return the error for a grown file whose new part extends an already counted sequence."""
    return InputError(
        f"{source.name} has grown, and its new part continues a sequence that the store has "
        f"already counted. Start again on the whole file, with {option('overwrite', True)}."
    )
