"""A caller's request, and how its input becomes the sources of a stored job."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hankelspan.errors import InputError
from hankelspan.formats.files import STDIN, refuse_other_formats
from hankelspan.formats.inputs import Input
from hankelspan.formats.reader import File, settle_reading
from hankelspan.formats.records import Record
from hankelspan.formats.tables.events import case_hash
from hankelspan.formats.tables.headers import named_columns
from hankelspan.labelled.given import Labelled
from hankelspan.options.learning import BasisOptions, LearnOptions, TaggerOptions
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.paths import is_remote
from hankelspan.sequences.corpus import TimedSequence
from hankelspan.sequences.timed import MAX_EVENTS, lowest_hashes
from hankelspan.storage.guard import check_output, local_output
from hankelspan.storage.sources import Source
from hankelspan.storage.store import SEQUENCES_SOURCE_NAME, STRINGS_SOURCE_NAME, Job, Store
from hankelspan.tasks.reading import files_of

HASHED_BY_DRIVER = 32_000_000  # bytes; workers hash a larger corpus
_LOOKED_AT = 5  # files whose content settles the format


@dataclass(frozen=True)
class Request:
    """A job's data and options. The data is `Labelled` for a learner's `training`.

    `already_read` are other files that went into the request, which the result must not replace.
    """

    corpus: Input | Labelled
    reading: Reading
    basis: BasisOptions = field(default_factory=BasisOptions)
    learning: LearnOptions | None = None
    tagging: TaggerOptions | None = None
    training: TrainOptions | None = None
    validation: Input | Labelled | None = None
    output: str | PathLike[str] | None = None
    overwrite: bool = False
    weights: list[int] | None = None
    counts_only: bool = False
    own_basis: dict[str, list[list[str]]] | None = None
    already_read: list[str | PathLike[str]] = field(default_factory=list)

    def job(self, store: Store) -> Job:
        """Return the `Job` that records this request's options and identifies its input files.

        In-memory data and streams are first copied into `store`. Except for a learner's `training`,
        the files' format is detected now. An output that would replace an input is refused.
        """
        corpus, held = _input_of(self.corpus), self.validation and _input_of(self.validation)
        makes_model = self.learning or self.tagging or self.training
        flag = "--model" if makes_model else "--output"
        output = None if self.output is None else result_path(self.output, flag)
        if output and (
            read := [*self.already_read, *corpus.read_from, *(held.read_from if held else [])]
        ):
            check_output(output, flag, read)
        if held and bool(held.files) != bool(corpus.files):
            raise InputError("Give the training and the validation data both as files, or neither.")
        job = Job(
            _sources(self.corpus, store),
            self.reading if corpus.files else Reading("jsonl"),
            self.basis if makes_model else self.basis.with_default_length(),
            learning=self.learning,
            tagging=self.tagging,
            solving=self.training,
            validation=_sources(self.validation, store) if self.validation else [],
            output=output,
            overwrite=self.overwrite,
            notes=[*corpus.notes, *(held.notes if held else [])],
            frame=_frame_reading(corpus),
            weights=_spool_uint64("the weights", self.weights, store) if self.weights else None,
            counts_only=self.counts_only,
            own_basis=_spool_json("the basis", self.own_basis, store) if self.own_basis else None,
        )
        if self.training:  # whose reading is settled by the task that reads the examples
            return job
        if corpus.files:
            return replace(job, reading=_settle_reading(job, store))
        has_cases = corpus.found and corpus.reading.id_column and not self.tagging
        return replace(
            job,
            split_strings=corpus.reading.format == "tokens",
            case_ids=spooled_ids(corpus.values, store) if has_cases else [],
            timed_cases=spooled_times(corpus.values, store, self.weights) if has_cases else [],
        )


def _input_of(data: Input | Labelled) -> Input:
    """Return the input itself, or the one that labelled data wraps."""
    return data.data if isinstance(data, Labelled) else data


def _settle_reading(job: Job, store: Store) -> Reading:
    """Return the job's reading options, with the format detected from its first files.

    Unless the user gave the format, files whose names show another one are refused.
    """
    reading = settle_reading(files_of(job.sources[:_LOOKED_AT], store.backend), job.reading)
    if not job.reading.format:
        names = [source.name for source in job.sources + job.validation]
        refuse_other_formats(names, reading, names[:1])
    return reading


def _frame_reading(given: Input) -> Reading | None:
    """Return the options that in-memory data, such as a frame, was read with; `format` is unset.

    Return None for files, and for data read with neither named columns nor the option `verbatim`.
    """
    if given.files or not (named_columns(given.reading) or given.reading.verbatim):
        return None
    return replace(given.reading, format=None)


def spooled_ids(records: Iterable[Record], store: Store) -> list[Source]:
    """Write the hashes of the records' ids into the store, and return a list of that one source.

    The list is empty if no record has an id.
    """
    hashes = [case_hash(record.name) for record in records if record.name]
    return [_spool_uint64("the ids of cases", hashes, store)] if hashes else []


def spooled_times(
    records: Iterable[Record], store: Store, weights: list[int] | None = None
) -> list[Source]:
    """Write a sample of an event log's timed cases into the store, and return [its source].

    The list is empty if no case has timestamps. The file is a JSON list of [symbols, seconds]. With
    `weights`, a case is repeated as often as its weight says, or in proportion to it if the sample
    cannot hold so many.
    """
    cases = list(records)
    if not any(isinstance(case.symbols, TimedSequence) for case in cases):
        return []
    lengths = np.array([len(case.symbols) for case in cases])
    if weights:
        expected = np.array(weights) * min(MAX_EVENTS / (lengths @ np.array(weights, float)), 1)
        copies = (expected + np.random.default_rng(0).random(len(cases))).astype(int)
    else:
        hashes = np.array([case_hash(case.name or "") for case in cases], np.uint64)
        copies = lowest_hashes(hashes, lengths).astype(int)
    sample = (cases[index].symbols for index in np.repeat(range(len(cases)), copies))
    pairs = [[case, case.times] for case in sample if isinstance(case, TimedSequence)]
    return [_spool_json("the times of cases", pairs, store)]


def _spool_json(name: str, value: object, store: Store) -> Source:
    """Write a value into the store as JSON, and return that source."""
    return store.spool(name, lambda copy: copy.write(json.dumps(value).encode()))


def _spool_uint64(name: str, numbers: list[int], store: Store) -> Source:
    """Write numbers into the store as little-endian uint64, and return that source."""
    return store.spool(name, lambda copy: copy.write(np.array(numbers, "<u8").tobytes()))


def result_path(given: str | PathLike[str], flag: str) -> str:
    """Return the absolute path of the output `given`, so that `resume` works from any folder.

    A link to a file is followed. `flag` names the option in the error for a path that is not local.
    """
    path = local_output(given, flag)
    return str(path.resolve() if path.is_file() else path.absolute())


def _sources(data: Input | Labelled, store: Store) -> list[Source]:
    """Return a `Source` for each file of `data`, or one for its in-memory sequences.

    Those sequences, and any streams, are copied into the store. Large files may be left without a
    digest, for the workers to hash.
    """
    given = _input_of(data)
    if not given.files:
        name = STRINGS_SOURCE_NAME if given.reading.format == "chars" else SEQUENCES_SOURCE_NAME
        save = data.save if isinstance(data, Labelled) else partial(save_lines, given.values)
        return [store.spool(name, save)]
    if isinstance(data, Input) and _workers_can_hash(given.files, store):
        return [Source.of(str(file), file, hashed=False) for file in given.files]
    sources = file_sources(given.files, store)
    if isinstance(data, Labelled):
        return [replace(s, group=group) for s, group in zip(sources, data.groups, strict=True)]
    return sources


def _workers_can_hash(files: list[Path], store: Store) -> bool:
    """Whether the files are worth hashing on the workers, and no digest is needed before that.

    A store that holds a run must compare digests at once, and one in a bucket names its copies of
    the files by them.
    """
    if store.exists() or is_remote(store.root):
        return False
    if not all(not is_remote(file) and file.is_file() for file in files):
        return False
    return sum(file.stat().st_size for file in files) > HASHED_BY_DRIVER


def file_sources(files: list[Path], store: Store) -> list[Source]:
    """Return a `Source`, which identifies an input by its hash, for each of `files`.

    Threads hash the regular files while standard input and pipes are copied into `store`.
    """
    threads = ThreadPoolExecutor()
    try:
        hashed = {f: threads.submit(Source.of, str(f), f) for f in files if not _is_stream(f)}
        return [
            hashed[file].result()
            if file in hashed
            else store.spool(File.at(file).name, partial(_copy, file))
            for file in files
        ]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _is_stream(file: Path) -> bool:
    """Whether a path is standard input or a named pipe, which can be read only once."""
    return str(file) == STDIN or (not is_remote(file) and file.is_fifo())


def save_lines(records: Iterable[Record], stream: BinaryIO) -> None:
    """Write each record's symbols as a line of JSON, and refuse an empty corpus."""
    stream.writelines(json.dumps(record.symbols).encode() + b"\n" for record in records)
    if not stream.tell():
        raise InputError("The corpus is empty: no sequences were given.")


def _copy(file: Path, stream: BinaryIO) -> None:
    """Copy standard input or a named pipe into `stream`."""
    if str(file) == STDIN:
        shutil.copyfileobj(sys.stdin.buffer, stream)
    else:
        with file.open("rb") as pipe:
            shutil.copyfileobj(pipe, stream)
