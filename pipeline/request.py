"""A caller's request, before its input has been looked at."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import InputError
from hankelspan.formats.files import STDIN
from hankelspan.formats.inputs import Input, Sequences, name_of
from hankelspan.formats.labelled_labels import Wanted
from hankelspan.formats.labelled_values import Labelled
from hankelspan.formats.parsing import check_reading
from hankelspan.formats.tagged import join_example
from hankelspan.options.learning import (
    DEFAULT_MAX_LENGTH,
    BasisOptions,
    LearnOptions,
    TaggerOptions,
)
from hankelspan.options.reading import Reading
from hankelspan.options.solving import SolverOptions
from hankelspan.paths import is_remote
from hankelspan.storage.guard import local_output
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Job, Store

AS_STRINGS, AS_LISTS = "the given strings", "the given sequences"


@dataclass(frozen=True)
class Request:
    corpus: Sequences
    reading: Reading
    basis: BasisOptions = field(default_factory=BasisOptions)
    learning: LearnOptions | None = None
    tagging: TaggerOptions | None = None
    validation: Sequences | None = None
    output: str | PathLike[str] | None = None
    overwrite: bool = False
    solving: SolverOptions | None = None
    frame: Reading | None = None

    def job(self, store: Store) -> Job:
        """Find and fingerprint the input, copying into `store` whatever has no file."""
        flag = "--model" if self.learning or self.tagging or self.solving else "--output"
        output = None if self.output is None else result_path(self.output, flag)
        if self.solving:
            return self._labelled_job(store, self.solving, output)
        corpus, basis = Input.of(self.corpus), self.basis
        reading = corpus.reading(self.reading, "columns" if self.tagging else None)
        check_reading(reading if corpus.files else self.reading)
        held = None if self.validation is None else Input.of(self.validation)
        if held and bool(held.files) != bool(corpus.files):
            raise InputError("Give the corpus and the validation data both as files, or both not.")
        if held and (other := held.reading(self.reading, str(reading.format))) != reading:
            raise InputError(
                f"The names imply that the corpus is {reading.format} and the validation data "
                f"{other.format}, but both are read alike. Convert one, or give --format."
            )
        if not (self.learning or self.tagging or basis.max_length or basis.statistic == "string"):
            basis = replace(basis, max_length=DEFAULT_MAX_LENGTH)
        return Job(
            _sources(corpus, store, self.reading),
            reading,
            basis,
            self.learning,
            self.tagging,
            _sources(held, store, self.reading) if held else [],
            output,
            self.overwrite,
            [*corpus.notes, *(held.notes if held else [])],
            not corpus.files and self.reading.format == "tokens",
            frame=self.frame,
        )

    def _labelled_job(self, store: Store, options: SolverOptions, output: str | None) -> Job:
        """Its data is `Labelled` already, or names files. Each of those settles its own format."""
        wanted = Wanted(options.kind, True, options.output_format, options.normal)
        corpus = _labelled(self.corpus, wanted)
        held = None if self.validation is None else _labelled(self.validation, wanted)
        if held and bool(held.files) != bool(corpus.files):
            raise InputError("Give the examples and the validation data both as files, or neither.")
        name = AS_STRINGS if corpus.strings and self.reading.format != "tokens" else AS_LISTS

        def sources(given: Labelled) -> list[Source]:
            if not given.files:
                return [store.spool(name, partial(given.save, wanted))]
            found = zip(file_sources(given.files, store), given.groups, strict=True)
            return [replace(source, group=group) for source, group in found]

        return Job(
            sources(corpus),
            self.reading if corpus.files else Reading("jsonl"),
            self.basis,
            validation=sources(held) if held else [],
            output=output,
            overwrite=self.overwrite,
            notes=[*corpus.notes, *(held.notes if held else [])],
            solving=options,
            frame=self.frame,
        )


def _labelled(data: Any, wanted: Wanted) -> Labelled:
    if isinstance(data, Labelled):
        return data
    return Labelled.of_files(data if isinstance(data, list) else [data], wanted)


def result_path(given: str | PathLike[str], flag: str) -> str:
    """Absolute, for a `resume` elsewhere. A link to a file is followed, as a write would."""
    path = local_output(given, flag)
    return str(path.resolve() if path.is_file() else path.absolute())


def _sources(given: Input, store: Store, asked: Reading) -> list[Source]:
    """Streams, and sequences held in memory, are copied into the store."""
    if not given.files:
        words = asked.format == "tokens"
        pairs = (join_example(number, item) for number, item in enumerate(given.sequences, 1))
        name = AS_STRINGS if given.strings and not words else AS_LISTS
        sequences = pairs if asked.tagged else given.symbols(words)
        return [store.spool(name, partial(save_lines, sequences))]
    return file_sources(given.files, store)


def file_sources(files: list[Path], store: Store) -> list[Source]:
    """Files are hashed in threads, and meanwhile streams are copied in this one, in order."""
    threads = ThreadPoolExecutor()
    try:
        hashed = {f: threads.submit(Source.of, str(f), f) for f in files if not _is_stream(f)}
        return [
            hashed[file].result()
            if file in hashed
            else store.spool(name_of(file), partial(_copy, file))
            for file in files
        ]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _is_stream(file: Path) -> bool:
    return str(file) == STDIN or (not is_remote(file) and file.is_fifo())


def save_lines(sequences: Iterable[Sequence[str]], stream: BinaryIO) -> None:
    stream.writelines(json.dumps(symbols).encode() + b"\n" for symbols in sequences)
    if not stream.tell():
        raise InputError("The corpus is empty: no sequences were given.")


def _copy(file: Path, stream: BinaryIO) -> None:
    if str(file) == STDIN:
        shutil.copyfileobj(sys.stdin.buffer, stream)
    else:
        with file.open("rb") as pipe:
            shutil.copyfileobj(pipe, stream)
