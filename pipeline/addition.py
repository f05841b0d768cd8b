"""Add data to a finished run: the same job, with one more batch of sources."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from os import PathLike

from hankelspan.errors import InputError
from hankelspan.formats.files import refuse_other_formats
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.formats.reader import Reader
from hankelspan.formats.records import Needs, Record
from hankelspan.formats.tables.events import case_hash
from hankelspan.formats.writers import records_as_file
from hankelspan.jobs import job_named
from hankelspan.options.reading import LOGS, Reading
from hankelspan.pipeline.admission import check_result
from hankelspan.pipeline.growth import uncounted_sources
from hankelspan.pipeline.request import (
    file_sources,
    result_path,
    save_lines,
    spooled_ids,
    spooled_times,
)
from hankelspan.storage.sources import READER_VERSION, Source
from hankelspan.storage.store import ADDED_SOURCE_NAME, Job, Manifest, Store
from hankelspan.tasks.logs import ALREADY_COUNTED
from hankelspan.tasks.reading import files_of

_REMEDY = "Move it away, or name another file for the result."


def manifest_with_addition(
    store: Store, old: Manifest, corpus: Sequences | Input, output: str | PathLike[str] | None
) -> Manifest:
    """Return the manifest of the `old` run with `corpus` added as a new batch of sources.

    Of a file that has grown, only the new part is added, and content that the store already has is
    refused. If `old` is an interrupted addition of the same data, the manifest continues it.
    `output`, if given, becomes the result file. Any other unfinished run is refused, as is a job
    that has weights or cannot take more data, and a result file that may not be written.
    """
    job, resume = old.job, f"`hankelspan resume {store.root}`"
    if not (spec := job_named(job.command)).incremental:
        raise InputError(
            f"Data can be added to a `basis` or a `learn`, and this is a {spec.name}'s store. "
            "Train again on all the data."
        )
    if job.weights:
        raise InputError("Data cannot be added to a corpus with weights. Run again on all of it.")
    if not (old.finished or old.adding):
        raise InputError(f"The run in {store.root} has not finished. First run {resume}.")
    given, last = (
        Input.of(corpus, Reading(), Needs(own=job.reading_for_added_files)),
        job.sources[-1].batch,
    )
    new, records = _sources(given, job, store)
    target = job.output if output is None else result_path(output, "The result")
    job = replace(job, output=target, overwrite=False, notes=list(given.notes))
    unfinished = [source for source in job.sources if source.batch == last]
    if old.adding and [s.digest for s in new] == [(s.whole or s).digest for s in unfinished]:
        pairs = zip(new, unfinished, strict=True)
        again = [was if was.whole else replace(now, batch=last) for now, was in pairs]
        manifest = replace(old, job=replace(job, sources=job.sources[: -len(again)] + again))
    elif old.finished:
        job = replace(
            job, sources=job.sources + _batch(uncounted_sources(new, job, store), last + 1)
        )
        job = replace(job, case_ids=job.case_ids + _case_ids(old.job, records, store, job.notes))
        job = replace(job, timed_cases=job.timed_cases + spooled_times(records, store))
        manifest = Manifest(job, written=old.written, previous=replace(old, previous=None))
    else:
        raise InputError(
            f"The adding of {unfinished[0].name} has not finished. First run {resume}."
        )
    check_result(store, manifest, _REMEDY)
    return manifest


def _batch(sources: list[Source], number: int) -> list[Source]:
    """Tag input files with a batch number, which tells one addition of data from another."""
    return [replace(source, batch=number) for source in sources]


def _sources(given: Input, job: Job, store: Store) -> tuple[list[Source], list[Record]]:
    """Return (the sources of the data to add, its records), in the format of the store's corpus.

    Data that is not already in files of that format is copied into the store. The records are [] if
    both the store's corpus and the added data are files.
    """
    stored, names = job.reading_for_added_files, list(map(str, given.files))
    if not job.from_python:
        if given.files:
            refuse_other_formats(names, stored, (source.name for source in job.sources))
            return file_sources(given.files, store), []
        records = list(given.values)
        text = records_as_file(records, stored)
        return [store.spool(ADDED_SOURCE_NAME, lambda stream: stream.write(text))], records
    if given.reading.format == "chars" and stored.format == "jsonl":
        raise InputError(
            "The store's sequences were given as lists of symbols, so a string is ambiguous. "
            "Give lists, such as text.split() or list(text)."
        )
    refuse_other_formats(names, stored, [".jsonl"])
    records = list(given.records())
    return [
        store.spool(names[0] if names else ADDED_SOURCE_NAME, partial(save_lines, records))
    ], records


def _case_ids(job: Job, records: list[Record], store: Store, notes: list[str]) -> list[Source]:
    """Save to `store` the hashed case ids that `job` has not recorded; return the files written.

    They serve to detect added events whose case (a sequence of an event log) is already counted.
    For a corpus from Python that had ids, they are those of the new `records`, and a known id is
    refused. For a log read by a release that kept no ids, the log's files are read again; if they
    are gone, a message is appended to `notes`.
    """
    if job.from_python and job.case_ids:
        known = {
            number for each in job.case_ids for number in each.read_uint64(store.backend).tolist()
        }
        for record in (r for r in records if r.name and case_hash(r.name) in known):
            raise record.error(f"the row {ALREADY_COUNTED}")
        return spooled_ids(records, store)
    old = [source for source in job.sources if source.reader < READER_VERSION]
    if job.case_ids or not old or job.reading.format not in LOGS:
        return []
    try:
        lenient = replace(job.reading, verbatim=True, time_column="")
        reader = Reader(files_of(old, store.backend), lenient, Needs(own=job.reading))
        return spooled_ids(reader.records(), store)
    except InputError:
        notes.append(
            "The store's first files are gone and it has no ids of their cases, so each "
            "added case counts as new."
        )
        return []
