"""A caller's request, before its input has been looked at."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from hankelspan.errors import InputError
from hankelspan.options import (
    DEFAULT_MAX_LENGTH,
    BasisOptions,
    LearnOptions,
    Reading,
    TaggerOptions,
)
from hankelspan.pipeline.inputs import Input, Sequences
from hankelspan.storage.store import Job, Store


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

    def job(self, store: Store) -> Job:
        """Find and fingerprint the input, copying into `store` whatever has no file."""
        corpus, basis = Input.of(self.corpus), self.basis
        reading = corpus.reading(self.reading, "columns" if self.tagging else "chars")
        _check_columns(reading if corpus.files else self.reading)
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
            corpus.sources(store, self.reading),
            reading,
            basis,
            self.learning,
            self.tagging,
            held.sources(store, self.reading) if held else [],
            None if self.output is None else str(_absolute(Path(self.output))),
            self.overwrite,
        )


def _check_columns(reading: Reading) -> None:
    if reading.id_column and reading.format != "csv":
        raise InputError("--id-column applies to event logs only. Give --format csv, or drop it.")
    if reading.column and reading.format not in ("csv", "conllu"):
        raise InputError("--column applies to csv and conllu only. Give --format, or drop it.")


def _absolute(path: Path) -> Path:
    """A link to a file is followed, so that the file is what gets replaced."""
    return path.resolve() if path.is_file() else path.absolute()
