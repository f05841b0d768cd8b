"""A corpus as the pipeline takes it: files, or plain sequences that the caller holds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from hankelspan.errors import InputError
from hankelspan.formats.files import STDIN, expand, format_of
from hankelspan.formats.frames import Case
from hankelspan.formats.parsing import format_within, read_records
from hankelspan.formats.records import Record, as_symbols
from hankelspan.options.reading import LOGS, Reading
from hankelspan.paths import as_path, is_remote

Sequences: TypeAlias = "str | PathLike[str] | Iterable[Any]"
"""A path, a list of `Path`s, or an iterable of sequences."""


@dataclass(frozen=True)
class Input:
    """Files, or sequences as `values` makes them. `notes` tell of files that were left out."""

    files: list[Path]
    sequences: Iterable[Any] = ()
    strings: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Any) -> Input:
        if isinstance(data, str):
            path = as_path(data)
            if data != STDIN and not (is_remote(path) or os.path.lexists(path)):
                raise InputError(
                    f"The file {data} does not exist. If it is a sequence, put it in a list."
                )
            data = path
        items = iter([data] if is_path(data) else data)
        head, notes = list(islice(items, 1)), list[str]()
        if head and is_path(head[0]):
            return cls(expand(chain(head, items), notes), notes=notes)
        return cls([], chain(head, items), bool(head) and isinstance(head[0], str))

    def reading(self, asked: Reading, default: str | None = None) -> Reading:
        """`asked`, with the format settled. Sequences in memory are saved as JSON lines.

        Where names say nothing, files have the `default` format; without one, what their content
        leaves no doubt of, or else `chars`.
        """
        if self.files:
            return replace(asked, format=asked.format or self._format(asked, default))
        if asked.format not in (None, "chars", "tokens"):
            raise InputError(f"--format {asked.format} is for files; sequences were given.")
        return Reading("jsonl")

    def _format(self, asked: Reading, default: str | None) -> str:
        names = list(map(str, self.files))
        if asked.id_column and not asked.tagged and default not in LOGS:
            unnamed = any(format_of([name], "chars", False) == "chars" for name in names)
            default = "csv" if unnamed else "chars"
        format = format_of(names, default or "chars", asked.tagged)
        if default is None and format == "chars":
            found = {format_within(f, asked) if f.is_file() else None for f in self.files[:20]}
            return found.pop() or format if len(found) == 1 else format
        return format

    def records(self, reading: Reading, notes: list[str]) -> Iterator[Record]:
        """Stream the sequences, without a store."""
        for file in self.files:
            yield from read_records(file, name_of(file), reading, notes)
        split = cuts_strings(reading)
        for number, item in enumerate(self.sequences, 1):
            own = (item.name, item.label) if isinstance(item, Case) else (None, None)
            yield Record(number, _symbols(number, item, split), *own)

    def symbols(self, split: bool) -> Iterator[Sequence[str]]:
        """The caller's sequences. With `split`, a string is cut at white space."""
        return (_symbols(number, item, split) for number, item in enumerate(self.sequences, 1))


def _symbols(number: int, item: Any, split: bool) -> Sequence[str]:
    try:
        return as_symbols(item.split() if split and isinstance(item, str) else item)
    except InputError as error:
        raise InputError(f"Sequence {number}: {error}") from None


def is_path(value: object) -> bool:
    """A `UPath` of a bucket is no `PathLike`."""
    return isinstance(value, PathLike) or hasattr(type(value), "joinpath")


def cuts_strings(reading: Reading) -> bool:
    """Whether the symbols of this format are words, so that a given string is cut into them."""
    return reading.format not in ("chars", "fasta", "fastq", "jsonl")


def name_of(file: Path) -> str:
    return "standard input" if str(file) == STDIN else str(file)
