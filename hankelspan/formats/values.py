"""Python values, as other libraries' users hold them, made into plain sequences."""

from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, Set
from io import TextIOBase
from itertools import chain, islice
from numbers import Integral
from typing import Any, cast

from hankelspan.errors import InputError, option
from hankelspan.formats.opened import bare_lines
from hankelspan.formats.records import Needs, excerpt
from hankelspan.formats.shapes import why_no_sequence, why_no_symbol
from hankelspan.formats.tables.cells import as_list, is_missing, whole
from hankelspan.formats.tables.typed import column_at, is_frame, names_of
from hankelspan.options.reading import Reading

_SAMPLE = 1000  # sequences that show the layout


def items_of(data: Any, asked: Reading, lengths: Any, needs: Needs) -> Iterator[Any]:
    """What stands for each sequence, or in tagged data for each pair, and is not yet checked."""
    column = asked.input_column if asked.tagged else asked.column
    if asked.tagged and needs.use != "ignored":
        names = column, asked.column
        return (
            zip(*(column_of(data, n) for n in names), strict=True)
            if is_frame(data)
            else _iterate(data)
        )
    if lengths is not None:
        return _cut(_column(data, column), lengths)
    return _items(data, column, asked.keep_blank)


def column_of(frame: Any, name: str | None) -> list[Any]:
    """A column's values as they are. A frame's only column needs no name."""
    present = list(map(str, names_of(frame)))
    if name is None and len(present) > 1:
        raise InputError(
            f"A data frame with the columns {excerpt(present)} is ambiguous. Name "
            f"{option('column')}, with "
            f"{option('id_column')} if a row is one event; or give its column of sequences, or "
            "frame.to_numpy() if each row is a sequence."
        )
    if name is not None and present.count(name) != 1:
        count = present.count(name) or "no"
        raise InputError(
            f"The data frame has {count} columns named {name!r}; it has {excerpt(present)}."
        )
    return as_list(column_at(frame, 0 if name is None else present.index(name)))


def sides_of(data: Any, lengths: Any) -> list[Any]:
    """Inputs, or their tags: a sequence each, and not yet checked."""
    if isinstance(data, str) or hasattr(type(data), "joinpath"):
        raise InputError(f"Expected an iterable of sequences, not {excerpt(data)}.")
    return list(items_of(data, Reading(), lengths, Needs()))


def pairs_of(
    items: Iterable[Any],
    padding: Any,
    names: Sequence[str | None] = (None, None),
    by_word: bool = False,
) -> Iterator[tuple[Any, Any]]:
    """Plain (inputs, tags). With `by_word`, each item is a sentence of (input, tag) pairs."""
    return (_example(n, item, names, padding, by_word) for n, item in enumerate(items, 1))


def are_sentences_of_pairs(examples: Sequence[Any], verbatim: bool) -> bool:
    """Whether examples are NLTK's [(input, tag), …]. One of two words fits (inputs, tags) too."""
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
    return isinstance(item, list | tuple) and all(
        isinstance(word, list | tuple) and len(word) == 2 for word in item
    )


def is_column(data: Any) -> bool:
    """Whether each row holds one value."""
    if is_frame(data):
        return len(data.columns) == 1
    return all(not _is_list(row) or len(row) == 1 for row in islice(_iterate(data), _SAMPLE))


def sample_of(sequences: Iterator[Any]) -> list[Any]:
    """The first sequences, and few if they are long."""
    sample, symbols = [], 0
    for sequence in islice(sequences, _SAMPLE):
        sample.append(sequence)
        if (symbols := symbols + len(sequence)) > 100 * _SAMPLE:
            break
    return sample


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


def _items(data: Any, name: str | None, keep_blank: bool) -> Iterator[Any]:
    """An open text file gives its lines, and a column of strings its cells."""
    if isinstance(data, TextIOBase):
        return bare_lines(data, keep_blank)
    if is_frame(data):
        return iter(column_of(data, name))
    if type(data).__name__ == "matrix":  # whose rows are matrices too
        data = data.A
    if (
        hasattr(data, "dtype")
        and not hasattr(data, "nnz")
        and getattr(data, "shape", ())[1:] == (1,)
    ):
        return (row[0] if isinstance(row[0], Iterable) else row for row in as_list(data))
    return _iterate(data)


def _column(data: Any, name: str | None) -> list[Any]:
    cells = column_of(data, name) if is_frame(data) else list(_iterate(data))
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


def ungrouped(item: Any) -> Any:
    """A `groupby` of a frame, or of its column, gives (key, rows)."""
    pair = isinstance(item, tuple) and len(item) == 2
    return item[1] if pair and (is_frame(item[1]) or hasattr(item[1], "iloc")) else item


def sequence_of(number: int, item: Any, name: str | None, padding: Any) -> Any:
    symbols = _symbols(number, ungrouped(item), name)
    return _checked(number, symbols[unpadded(symbols, padding)])


def _example(
    number: int, item: Any, names: Sequence[str | None], padding: Any, by_word: bool
) -> tuple[Any, Any]:
    if isinstance(item, tuple) and len(item) == 2 and is_frame(item[1]):
        item = item[1]
    if isinstance(item, Mapping):
        raise InputError(
            f"Sequence {number} has the keys {excerpt(list(item))}. Give a pair (inputs, tags)."
        )
    if is_frame(item):
        if None in names:
            raise InputError(
                f"Name the columns of the data frames with {option('input_column')} and "
                f"{option('column')}."
            )
        item = [column_of(item, name) for name in names]
    elif by_word:
        if not _holds_pairs(item):
            raise InputError(f"Sequence {number} is {excerpt(item)}, not (input, tag) pairs.")
        item = [[word[side] for word in item] for side in (0, 1)]
    if not _is_list(item) or len(sides := list(item)) != 2:
        raise InputError(
            f"Sequence {number} is {excerpt(item)}, not a pair (inputs, tags). Give "
            "zip(X, y), or files as pathlib.Path."
        )
    inputs, tags = (_symbols(number, side, None) for side in sides)
    kept = unpadded(inputs, padding)
    tags = tags[kept] if len(tags) == len(inputs) else tags
    return _checked(number, inputs[kept]), _checked(number, tags)


def _symbols(number: int, item: Any, name: str | None) -> Any:
    if isinstance(item, str):
        return item
    if is_frame(item):
        return column_of(item, name)
    if not _is_list(item):
        raise InputError(f"Sequence {number}: {why_no_sequence(item)}")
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
            raise InputError(f"Sequence {number}: {why_no_symbol(symbol)}")
    return list(map(whole, symbols))
