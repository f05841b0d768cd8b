"""Data as a caller gives it: files, an open file, a data frame, or sequences in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats import values
from hankelspan.formats.files import STDIN, expand
from hankelspan.formats.opened import opened
from hankelspan.formats.reader import File, Found, Reader
from hankelspan.formats.records import VERBATIM, Needs, Record, as_symbols, excerpt
from hankelspan.formats.shapes import padding_in, refuse_shapes
from hankelspan.formats.tables.cells import are_codes, are_lists, items_of
from hankelspan.formats.tables.headers import flagged
from hankelspan.formats.tables.typed import frame_table, is_frame, names_of
from hankelspan.formats.tagged import Sentence, checked_tags
from hankelspan.options.reading import PLAIN, Reading
from hankelspan.paths import as_path, is_remote

Sequences: TypeAlias = "str | PathLike[str] | Iterable[Any]"
"""A path, a list of `Path`s, or an iterable of sequences."""


@dataclass
class Input:
    """Files, to be read as `reading` asks; or else `values`, which have been read.

    For values, `reading` has the format "chars" or "tokens" if strings were split, and any data
    frame's columns. `notes` name the files that were left out, and count the blank lines.
    """

    files: list[Path]
    reading: Reading
    needs: Needs = field(default_factory=Needs)
    values: Iterable[Record] = ()
    notes: list[str] = field(default_factory=list)
    found: Found | None = None

    @classmethod
    def of(
        cls, data: Any, asked: Reading | None = None, needs: Needs | None = None,
        padding: Any = None, lengths: Any = None,
    ) -> Input:  # fmt: skip
        """In tagged data, the values are pairs (inputs, tags), unless `needs` ignores the tags."""
        if isinstance(data, Input):
            return data
        asked = asked or Reading()
        needs = needs or Needs()
        shaped = not (padding is lengths is None)
        data = data if shaped else opened(data, asked, needs)
        tabular = is_frame(data) and lengths is None and (padding is None or asked.id_column)
        if tabular and (len(names_of(data)) > 1 or flagged(asked)):
            return cls._of_frame(data, asked, needs, padding)
        if isinstance(data, str) or is_path(data):
            items: Iterator[Any] = iter([_existing(data)])
        else:
            items = values.items_of(data, asked, lengths, needs)
        head = list(islice(items, 1))
        if head and is_path(head[0]):
            if shaped:
                raise InputError("padding and lengths are for arrays and lists; files were given.")
            notes: list[str] = []
            return cls(expand(chain(head, items), notes), asked, needs, notes=notes)
        if asked.format not in (None, *PLAIN) and not asked.tagged:
            raise InputError(
                f"{option('format', asked.format)} is for files; sequences were given."
            )
        if flagged(asked) and not any(is_frame(values.ungrouped(each)) for each in [data, *head]):
            raise InputError(
                f"{option('column')}, {option('id_column')} and {option('time_column')} are "
                "for files and data frames."
            )
        if asked.tagged and needs.use != "ignored":
            return cls(
                [], Reading(tagged=True), needs, _pairs(chain(head, items), asked, needs, padding)
            )
        return cls._of_sequences(chain(head, items), data, asked, needs, padding)

    @classmethod
    def _of_frame(cls, frame: Any, asked: Reading, needs: Needs, padding: Any) -> Input:
        if asked.format not in (None, *PLAIN) and not asked.tagged:
            raise InputError(
                f"{option('format', asked.format)} is for files; a data frame was given."
            )
        reader = Reader([], asked, needs)
        parts = reader.of_table(frame_table(frame)) if len(frame) else None
        if parts and asked.tagged and needs.use == "ignored":
            records = [Record(each.line, each.inputs) for each in reader.sentences(parts)]
        else:
            records = list(reader.records(parts)) if parts else []
        if padding is not None and not asked.tagged:
            records = [
                r._replace(symbols=r.symbols[values.unpadded(r.symbols, str(padding))])
                for r in records
            ]
        own = reader.found.reading
        own = replace(own, format=own.format if own.format in PLAIN else None)
        return cls([], own, needs, records, found=reader.found)

    @classmethod
    def _of_sequences(
        cls, items: Iterator[Any], data: Any, asked: Reading, needs: Needs, padding: Any
    ) -> Input:
        column = asked.input_column if asked.tagged else asked.column
        plain = (values.sequence_of(n, item, column, padding) for n, item in enumerate(items, 1))
        sample = values.sample_of(plain)
        refuse_shapes(sample, data, asked, needs, padding)
        texts = [item for item in sample if isinstance(item, str)]
        format = asked.format if asked.format in PLAIN else None
        if format is None and needs.own:
            format = "tokens" if needs.own.cuts_strings else "chars"
        free = asked.format is None and not asked.verbatim
        listed = free and are_lists(texts) and not needs.knows(texts[0])
        if format is None and sample and isinstance(sample[0], str) and not listed:
            format = "tokens" if are_codes(texts) and not asked.verbatim else "chars"
        records = (
            Record(number, _symbols(number, item, "lists" if listed else format))
            for number, item in enumerate(chain(sample, plain), 1)
        )
        strings = bool(sample) and isinstance(sample[0], str)
        format = format if strings or format == "tokens" else None
        return cls([], Reading(format, verbatim=asked.verbatim), needs, records)

    def reader(self) -> Reader:
        return Reader(map(File.at, self.files), self.reading, self.needs)

    def records(self) -> Iterator[Record]:
        """Stream the sequences, without a store."""
        if self.files:
            yield from (reader := self.reader()).records()
            self.notes += blank_lines(reader.counts["blank"])
        yield from self.values


def blank_lines(count: int) -> list[str]:
    note = (
        f"Blank lines are left out, {count:,} in all. With {option('keep_blank', True)}, each is "
        "a sequence."
    )
    return [note] * (count > 0)


def _existing(data: Any) -> Any:
    path = as_path(data)
    if isinstance(data, str) and data != STDIN and not (is_remote(path) or os.path.lexists(path)):
        raise InputError(f"The file {data} does not exist. If it is a sequence, put it in a list.")
    return path


def _symbols(number: int, item: Any, split: str | None) -> Sequence[str]:
    try:
        if isinstance(item, str) and split in ("tokens", "lists"):
            item = item.split() if split == "tokens" or not item else items_of(item.strip())
        return as_symbols(item)
    except InputError as error:
        raise InputError(f"Sequence {number}: {message_of(error)}") from None
    except ValueError as error:
        raise InputError(f"Sequence {number}: {excerpt(item)} {message_of(error)}.") from None


def _pairs(items: Iterator[Any], asked: Reading, needs: Needs, padding: Any) -> Iterator[Record]:
    """Records whose symbols are (input, tag) pairs."""
    head = list(islice(items, 1000))
    by_word = values.are_sentences_of_pairs(head, asked.verbatim)
    pairs = values.pairs_of(
        chain(head, items), padding, (asked.input_column, asked.column), by_word
    )
    sample = list(islice(pairs, 1000))
    if sample and not (asked.verbatim or (needs.own and needs.own.verbatim)):
        problem = padding is None and padding_in([inputs for inputs, _ in sample], needs)
        if not problem and any(isinstance(tags, list) and -100 in tags for _, tags in sample):
            problem = "The tag -100 marks inputs to ignore. Leave those out."
        if problem:
            raise InputError(f"{problem} {VERBATIM}")
    split = "tokens" if needs.own and needs.own.cuts_strings else None

    def record(number: int, pair: tuple[Any, Any]) -> Record:
        inputs, tags = (_symbols(number, side, split) for side in pair)
        try:
            return Sentence(number, inputs, checked_tags(inputs, tags, True), str).record()
        except InputError as error:
            raise InputError(f"Sequence {number}: {message_of(error)}") from None

    return (record(*each) for each in enumerate(chain(sample, pairs), 1))


def is_path(value: object) -> bool:
    """A `UPath` of a bucket is no `PathLike`."""
    return isinstance(value, PathLike) or hasattr(type(value), "joinpath")
