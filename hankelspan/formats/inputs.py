"""Accept data as a caller gives it: files, an open file, a data frame, or sequences in memory."""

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
from hankelspan.formats.misreadings import refuse_misread_pairs, refuse_misread_values
from hankelspan.formats.opened import path_or_lines
from hankelspan.formats.reader import File, Reader, ReadingReport
from hankelspan.formats.records import OPENING, Needs, Record, as_symbols
from hankelspan.formats.tables.cells import are_codes, are_lists, fold, items_of
from hankelspan.formats.tables.headers import named_columns
from hankelspan.formats.tables.names import CASE
from hankelspan.formats.tables.typed import frame_table, is_frame, names_of
from hankelspan.formats.tagged import Sentence, check_tags
from hankelspan.options.reading import PLAIN, Reading
from hankelspan.paths import as_path, is_remote

Sequences: TypeAlias = "str | PathLike[str] | Iterable[Any]"  # a path, `Path`s, or sequences


@dataclass
class Input:
    """A job's data: `files`, to be read as `reading` asks, or else `values`, already read.

    For values, `reading` has the format "chars" or "tokens" if strings were split, and any data
    frame's columns. `notes` name the files that were left out, and count the blank lines.
    `read_from` lists the files that the values came from, if any, and `found` reports how a data
    frame was read.
    """

    files: list[Path]
    reading: Reading
    needs: Needs = field(default_factory=Needs)
    values: Iterable[Record] = ()
    notes: list[str] = field(default_factory=list)
    found: ReadingReport | None = None
    read_from: list[Path] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        data: Any,
        asked: Reading | None = None,
        needs: Needs | None = None,
        padding: Any = None,
        lengths: Any = None,
    ) -> "Input":
        """Wrap the user's data (paths, an open file, a frame, arrays or lists) as an `Input`.

        A lone `str` is a path, but a `str` in a list is a sequence. `asked` is the user's reading
        options, and `needs` what the job requires. `padding` is a symbol to strip from the ends of
        sequences, and `lengths` cuts one column into sequences. Tagged values are (inputs, tags),
        unless the job ignores tags.
        """
        if isinstance(data, Input):
            return data
        asked, needs = asked or Reading(), needs or Needs()
        shaped = padding is not None or lengths is not None
        data = data if shaped else path_or_lines(data, asked, needs)
        data = _with_index_of_ids(data, asked, needs)
        tabular = is_frame(data) and lengths is None and (padding is None or asked.id_column)
        if tabular and (len(names_of(data)) > 1 or named_columns(asked)):
            return _frame_input(data, asked, needs, padding)
        if isinstance(data, str) or is_path(data):
            items: Iterator[Any] = iter([_existing_path(data)])
        else:
            items = values.raw_items(data, asked, lengths, needs)
        head = list(islice(items, 1))
        items = chain(head, items)
        if head and is_path(head[0]):
            if shaped:
                raise InputError("padding and lengths are for arrays and lists; files were given.")
            notes: list[str] = []
            return cls(expand(items, notes), asked, needs, notes=notes)
        _refuse_file_format(asked, "sequences were")
        if named_columns(asked) and not any(
            is_frame(values.ungroup(each)) for each in [data, *head]
        ):
            flags = f"{option('column')}, {option('id_column')} and {option('time_column')}"
            if named_columns(asked) == [asked.label_column]:
                raise InputError(f"{option('label_column')} is for files and data frames.")
            raise InputError(f"{flags} are for files and data frames.")
        if asked.tagged and needs.use != "ignored":
            return cls([], Reading(tagged=True), needs, _tagged(items, asked, needs, padding))
        column = asked.input_column if asked.tagged else asked.column
        plain = (values.sequence_of(n, item, column, padding) for n, item in enumerate(items, 1))
        return _sequences_input(plain, data, asked, needs, padding)

    def reader(self) -> Reader:
        """Return a new reader of the files."""
        return Reader(map(File.at, self.files), self.reading, self.needs)

    def records(self) -> Iterator[Record]:
        """Yield the sequences of the files or values, and count blank lines in `notes`."""
        if self.files:
            yield from (reader := self.reader()).records()
            self.notes += blank_line_notes(reader.counts["blank"])
        yield from self.values


def blank_line_notes(count: int) -> list[str]:
    """Return the note on `count` blank lines that were left out, or no note for 0."""
    advice = f"With {option('keep_blank', True)}, each is a sequence."
    return [f"Blank lines are left out, {count:,} in all. {advice}"] if count else []


def is_path(value: object) -> bool:
    """Return whether a value is a path object. A bucket's `UPath` is one, but not a `PathLike`."""
    return isinstance(value, PathLike) or hasattr(type(value), "joinpath")


def _existing_path(data: Any) -> Path:
    """Convert `data` to a `Path`, raising an `InputError` for a string that names no file.

    Such a string may have been meant as a sequence.
    """
    path = as_path(data)
    if isinstance(data, str) and data != STDIN and not (is_remote(path) or os.path.lexists(path)):
        raise InputError(f"The file {data} does not exist. If it is a sequence, put it in a list.")
    return path


def _refuse_file_format(asked: Reading, given: str) -> None:
    """Raise an `InputError` if in-memory data was given with a format that only files have.

    `given` describes the data in the message, for example "a data frame was".
    """
    if asked.format not in (None, *PLAIN) and not asked.tagged:
        raise InputError(f"{option('format', asked.format)} is for files; {given} given.")


def _with_index_of_ids(data: Any, asked: Reading, needs: Needs) -> Any:
    """Move the index levels of a pandas frame that the reader needs into its columns.

    A level is needed if an option or the model names it, or if it looks like the case ids of an
    event log. Returns the new frame, or `data` itself if there is nothing to move.
    """
    if not (is_frame(data) and hasattr(type(data), "reset_index")):
        return data
    readings = [asked, needs.own] if needs.own else [asked]
    named = {fold(x) for each in readings for name in named_columns(each) for x in name.split("+")}
    levels = [level for level in data.index.names if level and level not in data.columns]
    roles = [x for x in levels if fold(str(x)) in named or _groups_rows(data.index, x)]
    return data.reset_index(roles) if roles else data


def _groups_rows(index: Any, level: Any) -> bool:
    """Return whether a pandas index level has a name like "case_id" and repeated values."""
    return bool(CASE.fullmatch(fold(str(level))) and index.get_level_values(level).has_duplicates)


def _frame_input(frame: Any, asked: Reading, needs: Needs, padding: Any) -> Input:
    """Read a data frame's sequences into an `Input`, stripping `padding` from their ends."""
    _refuse_file_format(asked, "a data frame was")
    reader = Reader([], asked, needs)
    parts = reader.table_parts(frame_table(frame)) if len(frame) else None
    filler = None if padding is None else str(padding)
    records = []
    if parts and asked.tagged:
        for each in reader.sentences(parts):
            record = Record(each.line, each.inputs) if needs.use == "ignored" else each.record()
            records.append(
                record._replace(symbols=values.unpad(each.inputs, filler, record.symbols))
            )
    elif parts:
        records = list(reader.records(parts))
        if filler is not None:
            records = [r._replace(symbols=values.unpad(r.symbols, filler)) for r in records]
    reading = reader.found.reading
    reading = replace(reading, format=reading.format if reading.format in PLAIN else None)
    return Input([], reading, needs, records, found=reader.found)


def _sequences_input(
    sequences: Iterator[Any], data: Any, asked: Reading, needs: Needs, padding: Any
) -> Input:
    """Wrap sequences from Python as an `Input`.

    Strings are split by the format in `asked`. Without one, printed lists are parsed, and other
    strings are split as a trained model's were, or else as the first few suggest.

    `data` is the object that the sequences came from and `padding` what was already stripped. Both
    serve only to refuse values that are plainly not sequences.
    """
    sample = values.sample_of(sequences)
    refuse_misread_values(sample, data, asked, needs, padding)
    texts = [item for item in sample if isinstance(item, str)]
    strings = bool(sample) and isinstance(sample[0], str)
    format = asked.format if asked.format in PLAIN else None
    if format is None and needs.own:
        format = "tokens" if needs.own.cuts_strings else "chars"
    listed = not (asked.format or asked.verbatim) and are_lists(texts) and not needs.knows(texts[0])
    if format is None and strings and not listed:
        format = "tokens" if are_codes(texts) and not asked.verbatim else "chars"
    split, numbered = "lists" if listed else format, enumerate(chain(sample, sequences), 1)
    records = (Record(number, _symbols(number, item, split)) for number, item in numbered)
    reading = Reading(format if strings or format == "tokens" else None, verbatim=asked.verbatim)
    return Input([], reading, needs, records)


def _symbols(number: int, item: Any, split: str | None) -> Sequence[str]:
    """Return the symbols of the sequence `item`. Error messages refer to it by `number`.

    A string is cut at white space if `split` is "tokens", parsed as a printed list if it is
    "lists", and otherwise taken as characters.
    """
    try:
        if isinstance(item, str) and split in ("tokens", "lists"):
            item = item.split() if split == "tokens" or not item else items_of(item.strip())
        return as_symbols(item)
    except ValueError as error:
        raise InputError(f"Sequence {number}: {message_of(error)}") from None


def _tagged(items: Iterator[Any], asked: Reading, needs: Needs, padding: Any) -> Iterator[Record]:
    """Convert tagged examples from Python to records whose symbols are (input, tag) pairs.

    The first few are checked at once for a misread layout. Tags that do not fit their inputs raise
    an `InputError` as the example is read. `padding` is a symbol to strip.
    """
    head = list(islice(items, OPENING))
    by_word = values.are_sentences_of_pairs(head, asked.verbatim)
    names = asked.input_column, asked.column
    pairs = values.pairs_of(chain(head, items), padding, names, by_word)
    sample = list(islice(pairs, OPENING))
    refuse_misread_pairs(sample, asked, needs, padding)
    split = "tokens" if needs.own and needs.own.cuts_strings else None

    def record(number: int, pair: tuple[Any, Any]) -> Record:
        """Convert an (inputs, tags) `pair` to record `number`, refusing tags that do not fit."""
        inputs, tags = (_symbols(number, side, split) for side in pair)
        try:
            return Sentence(number, inputs, check_tags(inputs, tags, True), str).record()
        except InputError as error:
            raise InputError(f"Sequence {number}: {message_of(error)}") from None

    return (record(*each) for each in enumerate(chain(sample, pairs), 1))
