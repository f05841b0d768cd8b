"""Accept examples as a caller gives them: files, pairs, two columns, a frame, or a mapping."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from numbers import Real
from typing import Any, BinaryIO

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.inputs import Input, is_path
from hankelspan.formats.opened import path_or_lines
from hankelspan.formats.reader import File
from hankelspan.formats.records import ConflictingLabels, Needs, Record, as_symbols, excerpt
from hankelspan.formats.tables.cells import as_list, is_missing
from hankelspan.formats.tables.typed import is_frame, names_of
from hankelspan.formats.values import column_of, unpad
from hankelspan.labelled.files import examples_in, parser_of, within_limit
from hankelspan.labelled.groups import groups_of, known_as, names_of_file
from hankelspan.labelled.labels import Classes, Example, LabelParser, Normality, Numbers
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import TimedSequence


@dataclass(frozen=True)
class Labelled:
    """Labelled data. `groups` has the class that each file's name or folder implies, if any."""

    data: Input
    groups: list[str | None]

    @classmethod
    def of(
        cls,
        data: Any,
        labels: Any,
        asked: Reading,
        needs: Needs,
        padding: Any = None,
        lengths: Any = None,
    ) -> Labelled:
        """Wrap the user's examples (paths, pairs, a frame, a mapping, or sequences) as `Labelled`.

        `labels` has one for each sequence, or is None where `data` holds them or needs none. The
        other arguments are as for `Input.of`. Values are read into memory now, and files later.
        """
        if isinstance(data, Labelled):
            return data
        parser = parser_of(needs)
        plain = labels is None and padding is None and lengths is None
        data = path_or_lines(data, asked, needs) if plain else data
        data = list(data) if isinstance(data, Iterator) and not hasattr(data, "read") else data
        if paths := _paths(data):
            if not plain:
                raise InputError("labels, padding and lengths are for values; files were given.")
            given = Input.of(paths[0] if len(paths) == 1 else paths, asked, needs)
            return cls(given, _groups(given, paths, parser))
        whole_table = is_frame(data) and lengths is None and (padding is None or asked.id_column)
        embedded = labels is None and needs.use != "ignored"
        if embedded and not (whole_table and len(names_of(data)) > 1):
            data, labels = _separate_labels(data, asked, parser)
        if labels is not None:
            asked = replace(asked, label_column=None)
            needs = replace(needs, use="ignored" if is_frame(data) else needs.use)
        given = Input.of(data, asked, needs, padding, lengths)
        if hasattr(data, "read") and given.files:
            raise InputError("labels are for values; a file of another format was given.")
        records = list(within_limit(given.values, needs))
        if labels is not None:
            if parser.dictionary and padding is not None:
                labels = _unpad_outputs(values_of(labels), padding)
            if len(labels := labels_of(labels, parser)) != len(records):
                raise InputError(
                    f"There are {len(records):,} sequences, and {len(labels):,} {parser.noun}s."
                )
            records = [
                Record(n, r.symbols, r.name, label, "Example")
                for n, (r, label) in enumerate(zip(records, labels, strict=True), 1)
            ]
        return cls(replace(given, values=records), [])

    def examples(self) -> list[Example]:
        """Read all the examples into memory, with their labels parsed."""
        data = self.data
        if files := list(map(File.at, data.files)):
            return examples_in(files, self.groups, data.reading, data.needs)[0]
        return parser_of(data.needs).examples(list(data.values))

    def save(self, stream: BinaryIO) -> None:
        """Write the examples as the JSON lines that `saved_examples` reads.

        They must have been given as values, not as files, and there must be at least one. A
        detector's labels are written as they were given, and all others parsed.
        """
        if not (examples := self.examples()):
            raise InputError("There are no examples: no sequences were given.")
        if isinstance(self.data.needs.labels, Normality):  # `normal` names a label as it was given
            examples = [Example(record.symbols, record.label) for record in self.data.values]
        for symbols, label in examples:
            times = {"times": symbols.times} if isinstance(symbols, TimedSequence) else {}
            stream.write(json.dumps({"sequence": symbols, "label": label} | times).encode() + b"\n")


def saved_examples(stream: BinaryIO, parser: LabelParser) -> list[Example]:
    """Read the examples that `Labelled.save` wrote.

    Only a detector's labels, which are saved as they were given, go through `parser`.
    """
    examples = []
    for row in map(json.loads, stream):
        symbols = (
            TimedSequence(row["sequence"], row["times"]) if "times" in row else row["sequence"]
        )
        examples.append(Example(symbols, row["label"]))
    if not isinstance(parser, Normality):
        return examples
    labels = (
        ConflictingLabels(e.label) if isinstance(e.label, list) else e.label for e in examples
    )
    return parser.examples(
        [Record(0, e.symbols, None, label) for e, label in zip(examples, labels, strict=True)]
    )


def _paths(data: Any) -> list[Any]:
    """Return `data` as a list if it is one or more paths, or [] if it holds the examples itself."""
    if isinstance(data, str) or is_path(data):
        return [data]
    return list(data) if isinstance(data, list | tuple) and data and is_path(data[0]) else []


def _groups(given: Input, paths: list[Any], parser: LabelParser) -> list[str | None]:
    """Return, for each input file, the class label that its name or folder implies, or None.

    `paths` are those that the user gave. All are None unless `parser` is a classifier's. A single
    file or folder is one class if the model knows its name. Otherwise a single file has no class,
    and in a single folder each subfolder or file is a class.
    """
    files, roots = given.files, list(map(as_path, paths))
    if not isinstance(parser, Classes):
        return [None] * len(files)
    names = (roots[0].name, *names_of_file(files[0])) if len(files) == 1 else (roots[0].name,)
    known = next((name for name in names if known_as(name, parser.known)), None)
    alone = len(roots) == 1 and (known or len(files) == 1)
    return [known] * len(files) if alone else list(groups_of(roots, files))


def _separate_labels(data: Any, asked: Reading, parser: LabelParser) -> tuple[Any, Any]:
    """Split a frame, a mapping or (sequence, label) pairs into (sequences, labels).

    A detector's data is returned with None for labels, unless it is a frame with `label_column`.
    """
    if is_frame(data) and asked.label_column:
        return data, column_of(data, asked.label_column)
    if isinstance(parser, Normality):
        return data, None
    if isinstance(data, Mapping):
        pairs = list(_pairs_in(data, parser))
    elif is_frame(data):
        raise InputError(
            f"Name the data frame's column of {parser.noun}s with {option('label_column')}."
        )
    elif isinstance(data, Iterable):
        pairs = as_list(data)
    else:
        raise InputError(f"Expected a path or an iterable of examples, not {excerpt(data)}.")
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(
                f"Example {number} is {excerpt(pair)}, and must be a pair (sequence, "
                f"{parser.noun}). Or give the {parser.noun}s as the second argument."
            )
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _pairs_in(data: Mapping[Any, Any], parser: LabelParser) -> Iterator[tuple[Any, Any]]:
    """Yield a mapping's (sequence, label) pairs.

    It may also map each class to its sequences or, as NLTK's CMUdict does, an input to its outputs.
    """
    for key, value in data.items():
        several = isinstance(value, Iterable) and not isinstance(value, str)
        if isinstance(parser, Classes) and several:
            yield from ((sequence, key) for sequence in value)
        elif parser.dictionary and several and isinstance(next(iter(value), ""), list | tuple):
            yield from ((key, output) for output in value)
        else:
            yield key, value


def _unpad_outputs(outputs: list[Any], padding: Any) -> list[Any]:
    """Return a transducer's outputs without `padding`, if all are lists or arrays of one length.

    Otherwise they are returned unchanged, and `padding` is a symbol in them.
    """
    rows = [as_list(o) for o in outputs if isinstance(o, Iterable) and not isinstance(o, str)]
    if len(rows) < len(outputs) or len(set(map(len, rows))) > 1:
        return outputs
    return [unpad(row, padding) for row in rows]


def values_of(labels: Any) -> list[Any]:
    """Return labels as a plain list, from a list, a column, or an array or frame of one column."""
    if isinstance(labels, str | Mapping) or not isinstance(labels, Iterable):
        raise InputError(f"Give a label for each sequence, not {excerpt(labels)}.")
    return column_of(labels, None) if is_frame(labels) else as_list(labels)


def labels_of(labels: Any, parser: LabelParser) -> list[Any]:
    """Return labels given in Python as a list of strings; a transducer's outputs may be lists.

    That is the form in which labels are read from a file.
    """
    return [_label(number, label, parser) for number, label in enumerate(values_of(labels), 1)]


def _label(number: int, label: Any, parser: LabelParser) -> Any:
    """Convert the Python label of example `number` to text, or a transducer's output to a list.

    A missing label becomes "", or "nan" for a regressor. A collection of one value is unwrapped.
    """
    if isinstance(label, str):
        return label
    if is_missing(label):
        return "nan" if isinstance(parser, Numbers) else ""
    if parser.dictionary:
        try:
            return list(as_symbols(label))
        except InputError as error:
            raise InputError(f"Output {number}: {message_of(error)}") from None
    if getattr(label, "ndim", None) == 0:
        label = label.item()
    if isinstance(label, Iterable):
        only, *more = chain(islice(label, 2), [None])
        if len(more) != 1:
            raise InputError(f"Example {number}: a label is one value, not {excerpt(label)}.")
        return _label(number, only, parser)
    if isinstance(parser, Numbers) and isinstance(label, Real):
        return repr(float(label))
    if isinstance(parser, Classes) and isinstance(label, float) and not math.isfinite(label):
        raise InputError(f"Example {number}: {label} is no class.")
    return str(label)
