"""A caller's request, before its input has been looked at."""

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
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.formats.reader import File, settled
from hankelspan.formats.records import Record
from hankelspan.formats.tables.events import case_hash
from hankelspan.formats.tables.headers import flagged
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.options.learning import (
    DEFAULT_MAX_LENGTH,
    BasisOptions,
    LearnOptions,
    TaggerOptions,
)
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.paths import is_remote
from hankelspan.storage.guard import local_output
from hankelspan.storage.sources import Source
from hankelspan.storage.store import AS_LISTS, AS_STRINGS, Job, Store
from hankelspan.tasks.reading import files_of

_LOOKED_AT = 5  # files whose content settles the format


@dataclass(frozen=True)
class Request:
    """Its data names files, or is an `Input`, or for `solving` is `Labelled`."""

    corpus: Sequences
    reading: Reading
    basis: BasisOptions = field(default_factory=BasisOptions)
    learning: LearnOptions | None = None
    tagging: TaggerOptions | None = None
    validation: Sequences | None = None
    output: str | PathLike[str] | None = None
    overwrite: bool = False
    solving: TrainOptions | None = None

    def job(self, store: Store) -> Job:
        """Find and fingerprint the input, copying into `store` whatever has no file."""
        flag = "--model" if self.learning or self.tagging or self.solving else "--output"
        output = None if self.output is None else result_path(self.output, flag)
        if self.solving:
            return self._labelled_job(store, self.solving, output)
        corpus, basis = Input.of(self.corpus, self.reading), self.basis
        held = None if self.validation is None else Input.of(self.validation, self.reading)
        if held and bool(held.files) != bool(corpus.files):
            raise InputError("Give the corpus and the validation data both as files, or both not.")
        if not (self.learning or self.tagging or basis.max_length or basis.statistic == "string"):
            basis = replace(basis, max_length=DEFAULT_MAX_LENGTH)
        sources, reading = _sources(corpus, store), Reading("jsonl")
        validation = _sources(held, store) if held else []
        if corpus.files:
            reading = settled(files_of(sources[:_LOOKED_AT], store.backend), self.reading)
            names = [source.name for source in sources + validation if not self.reading.format]
            refuse_other_formats(names, reading, names[:1])
        return Job(
            sources,
            reading,
            basis,
            self.learning,
            self.tagging,
            validation,
            output,
            self.overwrite,
            [*corpus.notes, *(held.notes if held else [])],
            not corpus.files and corpus.reading.format == "tokens",
            frame=_frame(corpus),
            case_ids=spooled_ids(corpus.values, store)
            if corpus.found and corpus.reading.id_column and not self.tagging
            else [],
        )

    def _labelled_job(self, store: Store, options: TrainOptions, output: str | None) -> Job:
        needs = needs_of(options, self.reading.verbatim)
        corpus, held = (
            None if data is None else Labelled.of(data, None, self.reading, needs)
            for data in (self.corpus, self.validation)
        )
        assert corpus
        if held and bool(held.data.files) != bool(corpus.data.files):
            raise InputError("Give the examples and the validation data both as files, or neither.")

        def sources(given: Labelled) -> list[Source]:
            if not given.data.files:
                return [store.spool(_name_of(given.data), given.save)]
            found = zip(file_sources(given.data.files, store), given.groups, strict=True)
            return [replace(source, group=group) for source, group in found]

        return Job(
            sources(corpus),
            self.reading if corpus.data.files else Reading("jsonl"),
            self.basis,
            validation=sources(held) if held else [],
            output=output,
            overwrite=self.overwrite,
            notes=[*corpus.data.notes, *(held.data.notes if held else [])],
            solving=options,
            frame=_frame(corpus.data),
        )


def _frame(given: Input) -> Reading | None:
    return (
        replace(given.reading, format=None)
        if not given.files and (flagged(given.reading) or given.reading.verbatim)
        else None
    )


def _name_of(values: Input) -> str:
    return AS_STRINGS if values.reading.format == "chars" else AS_LISTS


def spooled_ids(records: Iterable[Record], store: Store) -> list[Source]:
    """A file of the hashes of the records' ids, if they have any."""
    hashes = np.array([case_hash(record.name) for record in records if record.name], "<u8")
    return (
        [store.spool("the ids of cases", lambda copy: copy.write(hashes.tobytes()))]
        if len(hashes)
        else []
    )


def result_path(given: str | PathLike[str], flag: str) -> str:
    """Absolute, for a `resume` elsewhere. A link to a file is followed, as a write would."""
    path = local_output(given, flag)
    return str(path.resolve() if path.is_file() else path.absolute())


def _sources(given: Input, store: Store) -> list[Source]:
    """Streams, and sequences held in memory, are copied into the store."""
    if given.files:
        return file_sources(given.files, store)
    return [store.spool(_name_of(given), partial(save_lines, given.values))]


def file_sources(files: list[Path], store: Store) -> list[Source]:
    """Files are hashed in threads, and meanwhile streams are copied in this one, in order."""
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
    return str(file) == STDIN or (not is_remote(file) and file.is_fifo())


def save_lines(records: Iterable[Record], stream: BinaryIO) -> None:
    stream.writelines(json.dumps(record.symbols).encode() + b"\n" for record in records)
    if not stream.tell():
        raise InputError("The corpus is empty: no sequences were given.")


def _copy(file: Path, stream: BinaryIO) -> None:
    if str(file) == STDIN:
        shutil.copyfileobj(sys.stdin.buffer, stream)
    else:
        with file.open("rb") as pipe:
            shutil.copyfileobj(pipe, stream)
