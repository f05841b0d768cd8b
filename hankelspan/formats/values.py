"""Python values, as other libraries' users hold them, made into plain sequences."""

from collections.abc import Iterable, Iterator, KeysView, Mapping, Set
from functools import partial
from io import TextIOBase
from itertools import chain, islice
from numbers import Integral
from typing import Any, NamedTuple, cast

from hankelspan.errors import InputError
from hankelspan.formats import doubts
from hankelspan.formats.frames import (
    Names,
    as_case,
    as_list,
    columns_of,
    grouped,
    is_frame,
    is_log,
    is_missing,
    warned_cases,
    whole,
)
from hankelspan.formats.inputs import Sequences, is_path
from hankelspan.formats.opened import bare_lines, opened
from hankelspan.formats.records import Record, excerpt
from hankelspan.options.reading import Reading, Recalled

_SAMPLE = 1000  # sequences that show the layout


class Arranged(NamedTuple):
    """Paths as they were given, or an iterator of strings and lists; and how to read that."""

    data: Sequences
    reading: Reading


def sequences_of(
    data: Any, reading: Reading, padding: Any = None, lengths: Any = None, cut: bool = False
) -> Arranged:
    """An iterator of strings and of lists of symbols, unless `data` names files.

    `cut` tells that strings will be cut at white space, whatever `reading` says.
    """
    if padding is None and lengths is None:
        data = opened(data, reading)
    if isinstance(data, str) or is_path(data):
        return _files(data, reading, padding, lengths)
    names = [reading.input_column if reading.tagged else reading.column]
    records: list[Record] = []
    if is_frame(data) and reading.tagged and reading.id_column is not None:
        items: Iterator[Any] = (own for (own,) in grouped(data, names, reading.id_column))
    elif is_frame(data) and not reading.tagged and lengths is None and is_log(data, reading):
        records = warned_cases(data, reading)
        items = (record.symbols for record in records)
    elif reading.time_column and not isinstance(reading.time_column, Recalled) and is_frame(data):
        raise InputError("--time-column orders the rows of a case. Name --id-column too.")
    elif lengths is not None:
        items = _cut(_column(data, names), lengths)
    else:
        items = _items(data, names, reading.keep_blank)
    head = list(islice(items, 1))
    if head and is_path(head[0]):
        return _files([*head, *items], reading, padding, lengths)
    plain = (_sequence(n, item, names, padding) for n, item in enumerate(chain(head, items), 1))
    sample = _sample(plain)
    doubts.of_sequences(sample, data, reading.format or ("tokens" if cut else None), padding)
    sequences = chain(sample, plain)
    named = map(partial(as_case, reading.format == "tokens" or cut), sequences, records)
    return _in_memory(named if records else sequences, reading, [data, *head[:1]])


def examples_of(data: Any, reading: Reading, padding: Any = None) -> Arranged:
    """An iterator of pairs (inputs, tags), unless `data` names files."""
    data = opened(data, reading, tables=True)
    if isinstance(data, str) or is_path(data):
        return _files(data, reading, padding, None)
    names = [reading.input_column, reading.column]
    if is_frame(data) and reading.id_column is not None:
        items: Iterator[Any] = grouped(data, names, reading.id_column)
    else:
        items = zip(*columns_of(data, names), strict=True) if is_frame(data) else _iterate(data)
    head = list(islice(items, _SAMPLE))
    if head and is_path(head[0]):
        return _files([*head, *items], reading, padding, None)
    by_word = not is_frame(data) and doubts.are_sentences_of_pairs(head)
    pairs = pairs_of(chain(head, items), padding, names, by_word)
    sample = list(islice(pairs, _SAMPLE))
    doubts.of_examples(sample, padding)
    return _in_memory(chain(sample, pairs), reading, [data, *head[:1]])


def sides_of(data: Any, lengths: Any) -> list[Any]:
    """A tagger's inputs, or its tags: a sequence each, and not yet checked."""
    if isinstance(data, str) or is_path(data):
        raise InputError(f"Expected an iterable of sequences, not {excerpt(data)}.")
    if lengths is None:
        return list(_items(data, [None], keep_blank=False))
    return list(_cut(_column(data, [None]), lengths))


def pairs_of(
    items: Iterable[Any], padding: Any, names: Names = (None, None), by_word: bool = False
) -> Iterator[Any]:
    """Plain (inputs, tags). With `by_word`, each item is a sentence of (input, tag) pairs."""
    return (_example(n, item, names, padding, by_word) for n, item in enumerate(items, 1))


def is_column(data: Any) -> bool:
    """Whether each row holds one value."""
    if is_frame(data):
        return len(data.columns) == 1
    return all(not _is_list(row) or len(row) == 1 for row in islice(_iterate(data), _SAMPLE))


def _sample(sequences: Iterator[Any]) -> list[Any]:
    """The first sequences, and few if they are long."""
    sample, symbols = [], 0
    for sequence in islice(sequences, _SAMPLE):
        sample.append(sequence)
        if (symbols := symbols + len(sequence)) > 100 * _SAMPLE:
            break
    return sample


def _files(paths: Any, reading: Reading, padding: Any, lengths: Any) -> Arranged:
    if padding is not None or lengths is not None:
        raise InputError("padding and lengths are for arrays and lists; files were given.")
    return Arranged(paths, reading)


def _in_memory(items: Iterator[Any], reading: Reading, holders: list[Any]) -> Arranged:
    if reading.time_column and not is_frame(holders[0]):
        raise InputError("--time-column is for event logs: files, and whole data frames.")
    named = any(n is not None for n in (reading.column, reading.id_column, reading.input_column))
    if named and not any(is_frame(_ungrouped(holder)) for holder in holders):
        raise InputError("--column and --id-column are for files and data frames.")
    return Arranged(items, Reading(reading.format, reading.encoding, tagged=reading.tagged))


def _iterate(data: Any) -> Iterator[Any]:
    if isinstance(data, Mapping):
        part = "elements" if hasattr(data, "elements") else "values"
        entry = ", or the one entry that holds the sequences" * (part == "values")
        raise InputError(f"A {type(data).__name__} is ambiguous. Give its .{part}(){entry}.")
    if hasattr(data, "nnz"):
        raise InputError("A sparse matrix holds counts, not sequences. Give lists of symbols.")
    try:
        if not isinstance(data, bytes):
            return (
                iter(as_list(data))
                if hasattr(data, "to_pylist")
                else cast(Iterator[Any], iter(data))
            )
    except TypeError:
        pass
    raise InputError(f"Expected a path or an iterable of sequences, not {excerpt(data)}.")


def _items(data: Any, names: Names, keep_blank: bool) -> Iterator[Any]:
    """An open text file gives its lines, and a column of strings its cells."""
    if isinstance(data, TextIOBase):
        return bare_lines(data, keep_blank)
    if is_frame(data):
        return iter(columns_of(data, names)[0])
    if type(data).__name__ == "matrix":  # whose rows are matrices too
        data = data.A
    if (
        hasattr(data, "dtype")
        and not hasattr(data, "nnz")
        and getattr(data, "shape", ())[1:] == (1,)
    ):
        return (row[0] if isinstance(row[0], Iterable) else row for row in as_list(data))
    return _iterate(data)


def _column(data: Any, names: Names) -> list[Any]:
    cells = columns_of(data, names)[0] if is_frame(data) else list(_iterate(data))
    rows = [as_list(cell) if _is_list(cell) else [cell] for cell in cells]
    if wide := next((row for row in rows if len(row) != 1), None):
        raise InputError(f"With lengths, the data is one column; {excerpt(wide)} is a wider row.")
    return list(chain.from_iterable(rows))


def _cut(symbols: list[Any], lengths: Any) -> Iterator[list[Any]]:
    sizes = list(map(whole, as_list(lengths))) if _is_list(lengths) else [None]
    if not all(isinstance(size, Integral) and int(size) >= 0 for size in sizes):
        raise InputError(f"lengths is {excerpt(lengths)}; it must be a list of whole numbers.")
    if (total := sum(sizes)) != len(symbols):  # type: ignore[arg-type]
        raise InputError(f"The lengths add up to {total:,}, and there are {len(symbols):,} rows.")
    rest = iter(symbols)
    return (list(islice(rest, size)) for size in sizes)


def _is_list(value: Any) -> bool:
    unordered = isinstance(value, Set) and not isinstance(value, KeysView)
    plain = unordered or isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    indexed = hasattr(value, "__getitem__") and hasattr(value, "__len__")
    return (indexed or isinstance(value, Iterable)) and not plain


def _ungrouped(item: Any) -> Any:
    """A `groupby` of a frame, or of its column, gives (key, rows)."""
    pair = isinstance(item, tuple) and len(item) == 2
    return item[1] if pair and (is_frame(item[1]) or hasattr(item[1], "iloc")) else item


def _sequence(number: int, item: Any, names: Names, padding: Any) -> Any:
    symbols = _symbols(number, _ungrouped(item), names)
    return _checked(number, symbols[unpadded(symbols, padding)])


def _example(number: int, item: Any, names: Names, padding: Any, by_word: bool) -> Any:
    """What is no pair is passed on, for `join_example` to refuse."""
    if isinstance(item, tuple) and len(item) == 2 and is_frame(item[1]):
        item = item[1]
    if isinstance(item, Mapping):
        raise InputError(
            f"Sequence {number} has the keys {excerpt(list(item))}. Give a pair (inputs, tags)."
        )
    if is_frame(item):
        item = columns_of(item, names)
    elif by_word:
        if not doubts.holds_pairs(item):
            raise InputError(f"Sequence {number} is {excerpt(item)}, not (input, tag) pairs.")
        item = [[word[side] for word in item] for side in (0, 1)]
    if not _is_list(item) or len(sides := list(item)) != 2:
        return item
    inputs, tags = (_symbols(number, side, [None]) for side in sides)
    kept = unpadded(inputs, padding)
    tags = tags[kept] if len(tags) == len(inputs) else tags
    return _checked(number, inputs[kept]), _checked(number, tags)


def _symbols(number: int, item: Any, names: Names) -> Any:
    if isinstance(item, str):
        return item
    if is_frame(item):
        return columns_of(item, names)[0]
    if not _is_list(item):
        raise InputError(f"Sequence {number}: {doubts.why_no_sequence(item)}")
    if hasattr(item, "compressed"):  # a masked array
        item = item.compressed()
    if getattr(getattr(item, "dtype", None), "kind", None) in ("m", "M"):
        raise InputError(f"Sequence {number} holds times, not symbols. Give the events.")
    shape = tuple(getattr(item, "shape", ()))
    if shape[1:] not in ((), (1,)):
        raise InputError(
            f"Sequence {number} is an array of shape {shape}, and must have one symbol a step. "
            "If it is one-hot, give its argmax(-1)."
        )
    return [row[0] for row in as_list(item)] if shape[1:] else as_list(item)


def unpadded(symbols: Any, padding: Any) -> slice:
    def fills(symbol: Any) -> bool:
        return is_missing(padding) if is_missing(symbol) else bool(symbol == padding)

    first, last = 0, len(symbols)
    if padding is not None:
        while last and fills(symbols[last - 1]):
            last -= 1
        while first < last and fills(symbols[first]):
            first += 1
    return slice(first, last)


def _checked(number: int, symbols: Any) -> Any:
    """Floats that are whole numbers are those numbers."""
    if isinstance(symbols, str) or set(map(type, symbols)) <= {str, int}:
        return symbols
    for symbol in symbols:
        if is_missing(symbol) or _is_list(symbol):
            raise InputError(f"Sequence {number}: {doubts.why_no_symbol(symbol)}")
    return list(map(whole, symbols))
