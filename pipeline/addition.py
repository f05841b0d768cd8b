"""More data for a finished run: the same job, with one more batch of sources."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from os import PathLike

from hankelspan.errors import InputError
from hankelspan.formats.files import format_of
from hankelspan.formats.inputs import Input, Sequences, name_of
from hankelspan.formats.parsing import read_records
from hankelspan.formats.writers import in_format
from hankelspan.options.reading import Reading
from hankelspan.pipeline.admission import check_result
from hankelspan.pipeline.growth import uncounted
from hankelspan.pipeline.request import AS_LISTS, AS_STRINGS, file_sources, result_path, save_lines
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Job, Manifest, Store

_ADDED = "the added sequences"
_REMEDY = "Move it away, or name another file for the result."


def extended(
    store: Store, old: Manifest, corpus: Sequences, output: str | PathLike[str] | None
) -> Manifest:
    """The manifest that adds `corpus` to `old`; or `old` itself, if it was adding just that."""
    job, resume = old.job, f"`hankelspan resume {store.root}`"
    if job.tagging or job.solving:
        kind = job.solving.kind if job.solving else "tagger"
        raise InputError(
            f"Data can be added to a `basis` or a `learn`, and this is a {kind}'s store. Train "
            "again on all the data."
        )
    if not (old.finished or old.adding):
        raise InputError(f"The run in {store.root} has not finished. First run {resume}.")
    given, last = Input.of(corpus), job.sources[-1].batch
    new = _sources(given, job, store)
    target = job.output if output is None else result_path(output, "The result")
    job = replace(job, output=target, overwrite=False, notes=list(given.notes))
    unfinished = [source for source in job.sources if source.batch == last]
    if old.adding and [s.digest for s in new] == [(s.whole or s).digest for s in unfinished]:
        pairs = zip(new, unfinished, strict=True)
        again = [was if was.whole else replace(now, batch=last) for now, was in pairs]
        manifest = replace(old, job=replace(job, sources=job.sources[: -len(again)] + again))
    elif old.finished:
        job = replace(job, sources=job.sources + _batch(uncounted(new, job, store), last + 1))
        manifest = Manifest(job, written=old.written, previous=replace(old, previous=None))
    else:
        raise InputError(
            f"The adding of {unfinished[0].name} has not finished. First run {resume}."
        )
    check_result(store, manifest, _REMEDY)
    return manifest


def _batch(sources: list[Source], number: int) -> list[Source]:
    return [replace(source, batch=number) for source in sources]


def _sources(given: Input, job: Job, store: Store) -> list[Source]:
    if job.sources[0].name in (AS_STRINGS, AS_LISTS):
        return _as_json_lines(given, job, store)
    if not given.files:
        text = in_format([record.symbols for record in given.records(job.reading, [])], job.reading)
        return [store.spool(_ADDED, lambda stream: stream.write(text))]
    format = str(job.reading.format)
    alike = {format, *(format_of([source.name], format, False) for source in job.sources)}
    for name in map(name_of, given.files):
        _check_format(name, format, alike)
    return file_sources(given.files, store)


def _check_format(name: str, format: str, alike: set[str]) -> str:
    if (implied := format_of([name], format, False)) not in alike:
        raise InputError(
            f"The name of {name} implies {implied}, but the store's corpus is read as {format}. "
            "Convert the file, or rename it."
        )
    return implied


def _as_json_lines(given: Input, job: Job, store: Store) -> list[Source]:
    """For a corpus that came from Python. A line of a file is read as its strings were."""
    characters = job.sources[0].name == AS_STRINGS
    format = "tokens" if job.split_strings else "chars" if characters else "jsonl"
    if not given.files:
        if given.strings and format == "jsonl":
            raise InputError(
                "The store's sequences were given as lists of symbols, so a string is ambiguous. "
                "Give lists, such as text.split() or list(text)."
            )
        return [store.spool(_ADDED, partial(save_lines, given.symbols(job.split_strings)))]
    sources = []
    for file, name in ((file, name_of(file)) for file in given.files):
        reading = Reading(_check_format(name, format, {format, "jsonl"}))
        sequences = (record.symbols for record in read_records(file, name, reading, given.notes))
        sources.append(store.spool(name, partial(save_lines, sequences)))
    return sources
