"""Turn Python values, as the users of other libraries hold them, into plain sequences."""

from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, Set
from contextlib import suppress
from io import TextIOBase
from itertools import chain, islice
from numbers import Integral, Number
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.misreadings import IF_EVENTS
from hankelspan.formats.opened import bare_lines
from hankelspan.formats.records import OPENING, Needs, excerpt
from hankelspan.formats.tables.cells import as_list, as_whole, is_missing
from hankelspan.formats.tables.typed import column_at, is_frame, names_of
from hankelspan.options.reading import Reading

_INSTEAD_OF_SEQUENCE = {  # advice, by the type that was given
    bytes: " Decode it.",
    Set: " Give only its symbols, in their order.",
    Mapping: " Make records a data frame, and give column.",
    Number: f" Put a single sequence in a list. {IF_EVENTS}",
}


def raw_items(data: Any, asked: Reading, lengths: Any, needs: Needs) -> Iterator[Any]:
    """Iterate over Python data (a frame, array, list or open file), one sequence at a time.

    With `lengths`, the data is one column of symbols, which is cut into sequences. In tagged data
    an item is (inputs, tags), unless `needs` ignores tags. Items are not yet checked or converted.
    """
    column = asked.input_column if asked.tagged else asked.column
    if asked.tagged and needs.use != "ignored":
        if is_frame(data):
            return zip(column_of(data, column), column_of(data, asked.column), strict=True)
        return _iterate(data)
    if lengths is not None:
        return _cut(column_of(data, column) if is_frame(data) else _iterate(data), lengths)
    if isinstance(data, TextIOBase):
        return bare_lines(data, asked.keep_blank)
    if is_frame(data):
        return iter(column_of(data, column))
    if type(data).__name__ == "matrix":  # whose rows are matrices too
        data = data.A
    dense = hasattr(data, "dtype") and not hasattr(data, "nnz")
    if dense and getattr(data, "shape", ())[1:] == (1,):  # a column of strings gives its cells
        return (row[0] if isinstance(row[0], Iterable) else row for row in as_list(data))
    return _iterate(data)


def column_of(frame: Any, name: str | None) -> list[Any]:
    """Return the values in a data frame's column. Its only column needs no name."""
    names = list(map(str, names_of(frame)))
    if name is None and len(names) > 1:
        raise InputError(
            f"A data frame with the columns {excerpt(names)} is ambiguous. Name "
            f"{option('column')}, with {option('id_column')} if a row is one event; or give its "
            "column of sequences, or frame.to_numpy() if each row is a sequence."
        )
    if name is not None and (count := names.count(name)) != 1:
        problem = f"The data frame has {count or 'no'} columns named {name!r}"
        raise InputError(f"{problem}; it has {excerpt(names)}.")
    return as_list(column_at(frame, 0 if name is None else names.index(name)))


def sides_of(data: Any, lengths: Any) -> list[Any]:
    """Return `data`, either the inputs or the tags of a tagged data set, as a list of sequences.

    With `lengths`, `data` is one column, which is cut into sequences of those lengths. The symbols
    are not validated. A path is refused.
    """
    if isinstance(data, str) or hasattr(type(data), "joinpath"):
        raise InputError(f"Expected an iterable of sequences, not {excerpt(data)}.")
    return list(raw_items(data, Reading(), lengths, Needs()))


def pairs_of(
    items: Iterable[Any], padding: Any, names: Sequence[Any] = (None, None), by_word: bool = False
) -> Iterator[tuple[Any, Any]]:
    """Yield each tagged example as (inputs, tags), with `padding` stripped from the ends.

    An item is such a pair, or a data frame whose input and tag columns are `names`. With `by_word`,
    it is a list of (input, tag) pairs instead. Padding is looked for only in the inputs, and tags
    of the same length lose the same positions. Whole floats become integers, and a missing or
    nested symbol is refused.
    """
    for number, item in enumerate(items, 1):
        if isinstance(item, tuple) and len(item) == 2 and is_frame(item[1]):
            item = item[1]
        if isinstance(item, Mapping):
            keys = excerpt(list(item))
            raise InputError(f"Sequence {number} has the keys {keys}. Give a pair (inputs, tags).")
        if is_frame(item):
            if None in names:
                flags = f"{option('input_column')} and {option('column')}"
                raise InputError(f"Name the columns of the data frames with {flags}.")
            item = [column_of(item, name) for name in names]
        elif by_word:
            if not _holds_pairs(item):
                raise InputError(f"Sequence {number} is {excerpt(item)}, not (input, tag) pairs.")
            item = [[word[side] for word in item] for side in (0, 1)]
        if not _is_list(item) or len(sides := list(item)) != 2:
            problem = f"Sequence {number} is {excerpt(item)}, not a pair (inputs, tags)."
            raise InputError(f"{problem} Give zip(X, y), or files as pathlib.Path.")
        inputs, tags = (_unwrap(number, side, None) for side in sides)
        tags = unpad(inputs, padding, tags) if len(tags) == len(inputs) else tags
        yield _check_symbols(number, unpad(inputs, padding)), _check_symbols(number, tags)


def are_sentences_of_pairs(examples: Sequence[Any], verbatim: bool) -> bool:
    """Return whether each example is a list of (input, tag) pairs, as NLTK has them.

    If all have two items, they could also be (inputs, tags), and the answer is False. Lists of two
    tuples are then refused as ambiguous, unless `verbatim`.
    """
    if not examples or not all(map(_holds_pairs, examples)):
        return False
    if any(len(example) != 2 for example in examples):
        return True
    if isinstance(examples[0], list) and isinstance(examples[0][0], tuple) and not verbatim:
        raise InputError(
            f"The example {excerpt(examples[0])} could be (inputs, tags), or two (input, tag) "
            "pairs. Give each example as a tuple (inputs, tags), such as tuple(zip(*pairs))."
        )
    return False


def _holds_pairs(item: Any) -> bool:
    """Return whether a value is a list or tuple of pairs."""
    kinds = list, tuple
    return isinstance(item, kinds) and all(isinstance(x, kinds) and len(x) == 2 for x in item)


def is_column(data: Any) -> bool:
    """Return whether each row of an array, a list or a frame holds one value.

    Only the first `OPENING` rows are checked, and a string of any length is one value.
    """
    if is_frame(data):
        return len(data.columns) == 1
    return all(not _is_list(row) or len(row) == 1 for row in islice(_iterate(data), OPENING))


def sample_of(sequences: Iterator[Any]) -> list[Any]:
    """Consume and return the first `OPENING` sequences to inspect, or fewer if they are long."""
    sample, symbols = [], 0
    for sequence in islice(sequences, OPENING):
        sample.append(sequence)
        if (symbols := symbols + len(sequence)) > 100 * OPENING:
            break
    return sample


def _iterate(data: Any) -> Iterator[Any]:
    """Iterate over a collection, refusing mappings, sparse matrices and bytes."""
    if isinstance(data, Mapping):
        values = ".values(), or the one entry that holds the sequences"
        part = ".elements()" if hasattr(data, "elements") else values
        raise InputError(f"A {type(data).__name__} is ambiguous. Give its {part}.")
    if hasattr(data, "nnz"):
        raise InputError("A sparse matrix holds counts, not sequences. Give lists of symbols.")
    if not isinstance(data, bytes):
        with suppress(TypeError):
            return iter(as_list(data) if hasattr(data, "to_pylist") else data)
    raise InputError(f"Expected a path or an iterable of sequences, not {excerpt(data)}.")


def _cut(column: Iterable[Any], lengths: Any) -> Iterator[list[Any]]:
    """Cut one column of symbols into sequences of the given lengths, as hmmlearn does."""
    rows = [as_list(cell) if _is_list(cell) else [cell] for cell in column]
    if wide := next((row for row in rows if len(row) != 1), None):
        raise InputError(f"With lengths, the data is one column; {excerpt(wide)} is a wider row.")
    sizes: list[Any] = list(map(as_whole, as_list(lengths))) if _is_list(lengths) else [None]
    if not all(isinstance(size, Integral) and int(size) >= 0 for size in sizes):
        raise InputError(f"lengths is {excerpt(lengths)}; it must be a list of whole numbers.")
    if sum(sizes) != (count := sum(map(len, rows))):
        raise InputError(f"The lengths add up to {sum(sizes):,}, and there are {count:,} rows.")
    symbols = chain.from_iterable(rows)
    return (list(islice(symbols, size)) for size in sizes)


def _is_list(value: Any) -> bool:
    """Return whether a value is an ordered collection, other than a string or a mapping."""
    unordered = isinstance(value, Set) and not isinstance(value, KeysView)
    plain = unordered or isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    indexed = hasattr(value, "__getitem__") and hasattr(value, "__len__")
    return (indexed or isinstance(value, Iterable)) and not plain


def ungroup(item: Any) -> Any:
    """Return the rows of a `groupby`'s (key, rows) pair, and any other item unchanged."""
    pair = isinstance(item, tuple) and len(item) == 2
    return item[1] if pair and (is_frame(item[1]) or hasattr(item[1], "iloc")) else item


def sequence_of(number: int, item: Any, column: str | None, padding: Any) -> Any:
    """Convert one input sequence to a string or a list of symbols, with `padding` stripped.

    If `item` is a data frame, or a `groupby`'s (key, frame) pair, its symbols are read from
    `column`. Whole floats become integers. A missing or nested symbol raises an `InputError`, whose
    message refers to the item as sequence `number`.
    """
    return _check_symbols(number, unpad(_unwrap(number, ungroup(item), column), padding))


def _unwrap(number: int, item: Any, column: str | None) -> Any:
    """Convert one input sequence to a list, or return it unchanged if it is a string.

    `item` may be a collection, an array, or a data frame, from which `column` is read. Anything
    else, or an array of times or vectors, raises an `InputError` that cites sequence `number`. A
    masked array loses its masked entries.
    """
    if isinstance(item, str):
        return item
    if is_frame(item):
        return column_of(item, column)
    if not _is_list(item):
        fitting = (text for kind, text in _INSTEAD_OF_SEQUENCE.items() if isinstance(item, kind))
        advice = " Drop the missing values." if is_missing(item) else next(fitting, "")
        problem = f"a sequence is a string or a list of symbols, not {excerpt(item)}."
        raise InputError(f"Sequence {number}: {problem}{advice}")
    if getattr(getattr(item, "dtype", None), "kind", None) in ("m", "M"):
        raise InputError(f"Sequence {number} holds times, not symbols. Give the events.")
    if (shape := tuple(getattr(item, "shape", ())))[1:] not in ((), (1,)):
        problem = f"is an array of shape {shape}, and must have one symbol a step."
        raise InputError(f"Sequence {number} {problem} If it is one-hot, give its argmax(-1).")
    if hasattr(item, "compressed"):  # a masked array
        return as_list(item.compressed())
    return [row[0] for row in as_list(item)] if shape[1:] else as_list(item)


def unpad(symbols: Any, padding: Any, aligned: Any = None) -> Any:
    """Return `symbols` without the `padding` values at its start and end.

    If a parallel sequence `aligned` is given, such as the tags, return that slice of it instead.
    """

    def is_padding(symbol: Any) -> bool:
        """Return whether a symbol is the padding. All missing values count as equal."""
        return is_missing(padding) if is_missing(symbol) else bool(symbol == padding)

    first, last = 0, len(symbols)
    if padding is not None:
        while last and is_padding(symbols[last - 1]):
            last -= 1
        while first < last and is_padding(symbols[first]):
            first += 1
    return (symbols if aligned is None else aligned)[first:last]


def _check_symbols(number: int, symbols: Any) -> Any:
    """Return `symbols` with whole floats as integers; raise if any is missing or is a list.

    The error message refers to them as sequence `number`.
    """
    if isinstance(symbols, str) or set(map(type, symbols)) <= {str, int}:
        return symbols
    for symbol in symbols:
        if is_missing(symbol) or _is_list(symbol):
            nested = "Take one field of each step, or of a pair (id, sequence) the sequence."
            advice = "If it pads the row, give padding=np.nan." if is_missing(symbol) else nested
            problem = f"a symbol is a string or a whole number, not {excerpt(symbol)}."
            raise InputError(f"Sequence {number}: {problem} {advice}")
    return list(map(as_whole, symbols))
