"""Labelled sequences as Python values: pairs, two columns, a frame, or a mapping of classes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import InputError
from hankelspan.formats.frames import as_list, columns_of, is_frame, is_log, is_missing
from hankelspan.formats.inputs import Input, cuts_strings, is_path
from hankelspan.formats.labelled_labels import NOUNS, Example, Wanted, Written, examples_in
from hankelspan.formats.labelled_places import groups_of, known_as, names_of
from hankelspan.formats.opened import opened
from hankelspan.formats.records import as_symbols, excerpt
from hankelspan.formats.values import sequences_of, unpadded
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path


@dataclass(frozen=True)
class Labelled:
    """Files, each with the class that its place names; or else examples. With `strings`, those
    were given as strings."""

    files: list[Path] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)
    rows: list[Written] = field(default_factory=list)
    strings: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, data: Any, labels: Any, reading: Reading, wanted: Wanted, padding: Any = None,
        lengths: Any = None,
    ) -> Labelled:  # fmt: skip
        """`labels` is None where `data` holds them, or needs none."""
        if labels is None and padding is None and lengths is None:
            data = opened(data, reading, wanted.own, tables=True)
        if paths := _paths(data := _listed(data)):
            if labels is not None or padding is not None or lengths is not None:
                raise InputError("labels, padding and lengths are for values; files were given.")
            return cls.of_files(paths, wanted)
        if reading.format not in (None, "chars", "tokens"):
            raise InputError(f"--format {reading.format} is for files; sequences were given.")
        unlabelled = replace(reading, label_column=None)
        by_case = is_frame(data) and is_log(data, unlabelled) and bool(reading.label_column)
        by_case = by_case and labels is None and wanted.labelled
        if labels is None and wanted.labelled and not by_case:
            data, labels = _parted(data, reading, wanted)
        cut = cuts_strings(wanted.own) if wanted.own and not reading.format else False
        arranged: Any = sequences_of(
            data, reading if by_case else unlabelled, padding, lengths, cut
        )
        plain = list(arranged.data)
        given, labels = Input.of(plain), [case.label for case in plain] if by_case else labels
        sequences = list(given.symbols(split=cut or reading.format == "tokens"))
        if wanted.kind == "transducer" and labels is not None and padding is not None:
            labels = _unpadded_outputs(values_of(labels), padding)
        found = [None] * len(sequences) if labels is None else labels_of(labels, wanted.kind)
        if len(found) != len(sequences):
            noun = NOUNS[wanted.kind]
            raise InputError(f"There are {len(sequences):,} sequences, and {len(found):,} {noun}s.")
        pairs = enumerate(zip(sequences, found, strict=True), 1)
        return cls(
            rows=[Written(n, s, None, label) for n, (s, label) in pairs], strings=given.strings
        )

    @classmethod
    def of_files(cls, paths: Sequence[Any], wanted: Wanted) -> Labelled:
        """A lone file or folder is a class only to a model that knows its name."""
        given = Input.of(paths[0] if len(paths) == 1 else paths)
        files, places = given.files, list(map(as_path, paths))
        groups: list[str | None] = [None] * len(files)
        if wanted.kind == "classifier":
            own = (places[0].name, *names_of(files[0])) if len(files) == 1 else (places[0].name,)
            known = next((name for name in own if known_as(name, wanted.known)), None)
            alone = len(places) == 1 and (known or len(files) == 1)
            groups = [known] * len(files) if alone else list(groups_of(places, files))
        return cls(given.files, groups, notes=given.notes)

    def examples(self, wanted: Wanted) -> list[Example]:
        def refuse(number: int, problem: str) -> InputError:
            return InputError(f"Example {number}: {problem.replace('the row', 'it')}")

        return examples_in(self.rows, wanted, refuse, self.notes.append)

    def save(self, wanted: Wanted, stream: BinaryIO) -> None:
        """As the JSON lines that `LabelledFile` reads. A detector's labels stay as they were
        given, because `normal` names one of those."""
        if not self.rows:
            raise InputError("There are no examples: no sequences were given.")
        examples = self.examples(wanted)
        if wanted.kind == "detector":
            examples = [Example(row.symbols, row.label) for row in self.rows]
        for symbols, label in examples:
            stream.write(json.dumps({"sequence": symbols, "label": label}).encode() + b"\n")


def _listed(data: Any) -> Any:
    """An iterator can be looked into only once."""
    return list(data) if isinstance(data, Iterator) and not hasattr(data, "read") else data


def _paths(data: Any) -> list[Any]:
    if isinstance(data, str) or is_path(data):
        return [data]
    return list(data) if isinstance(data, list | tuple) and data and is_path(data[0]) else []


def _parted(data: Any, reading: Reading, wanted: Wanted) -> tuple[Any, Any]:
    """The sequences, and their labels."""
    noun = NOUNS[wanted.kind]
    if is_frame(data) and reading.label_column:
        return data, columns_of(data, [reading.label_column])[0]
    if wanted.kind == "detector":
        return data, None
    if isinstance(data, Mapping):
        pairs = list(_pairs_in(data, wanted.kind))
    elif is_frame(data) and len(data.columns) == 2 and not (reading.column or reading.id_column):
        names = list(getattr(data, "column_names", data.columns))
        pairs = list(zip(*columns_of(data, names), strict=True))
    elif is_frame(data):
        raise InputError(f"Name the data frame's column of {noun}s with --label-column.")
    elif isinstance(data, Iterable):
        pairs = as_list(data)
    else:
        raise InputError(f"Expected a path or an iterable of examples, not {excerpt(data)}.")
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(
                f"Example {number} is {excerpt(pair)}, and must be a pair (sequence, {noun}). "
                f"Or give the {noun}s as the second argument."
            )
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _pairs_in(data: Mapping[Any, Any], kind: str) -> Iterator[tuple[Any, Any]]:
    """A classifier's mapping may be of each class to its sequences, and a transducer's, as NLTK's
    CMUdict is, of each input to a list of outputs."""
    for key, value in data.items():
        several = isinstance(value, Iterable) and not isinstance(value, str)
        if kind == "classifier" and several:
            yield from ((sequence, key) for sequence in value)
        elif kind == "transducer" and several and isinstance(next(iter(value), ""), list | tuple):
            yield from ((key, output) for output in value)
        else:
            yield key, value


def _unpadded_outputs(outputs: list[Any], padding: Any) -> list[Any]:
    """Only rows of one width can have been filled up. In others, `padding` is a symbol."""
    rows = [as_list(o) for o in outputs if isinstance(o, Iterable) and not isinstance(o, str)]
    if len(rows) < len(outputs) or len(set(map(len, rows))) > 1:
        return outputs
    return [row[unpadded(row, padding)] for row in rows]


def values_of(labels: Any) -> list[Any]:
    """Python's own values, from a list, a column, or an array or frame of one column."""
    if isinstance(labels, str | Mapping) or not isinstance(labels, Iterable):
        raise InputError(f"Give a label for each sequence, not {excerpt(labels)}.")
    return columns_of(labels, [None])[0] if is_frame(labels) else as_list(labels)


def labels_of(labels: Any, kind: str) -> list[Any]:
    return [_label(number, label, kind) for number, label in enumerate(values_of(labels), 1)]


def _label(number: int, label: Any, kind: str) -> Any:
    """As a file would hold it."""
    if isinstance(label, str):
        return label
    if is_missing(label):
        return "" if kind != "regressor" else "nan"
    if kind == "transducer":
        try:
            return list(as_symbols(label))
        except InputError as error:
            raise InputError(f"Output {number}: {error}") from None
    if getattr(label, "ndim", None) == 0:
        label = label.item()
    if isinstance(label, Iterable):
        only, *more = chain(islice(label, 2), [None])
        if len(more) != 1:
            raise InputError(f"Example {number}: a label is one value, not {excerpt(label)}.")
        return _label(number, only, kind)
    if kind == "regressor" and isinstance(label, Real):
        return repr(float(label))
    if kind == "classifier" and isinstance(label, float) and not math.isfinite(label):
        raise InputError(f"Example {number}: {label} is no class.")
    return str(label)
