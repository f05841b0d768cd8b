"""Encode sequences of symbols as integers, in shards of bounded size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Protocol, TypeVar

import numpy as np

from hankelspan import limits
from hankelspan.allocation import zeros
from hankelspan.compiled import Array, kernel
from hankelspan.errors import InputError, option
from hankelspan.sequences.corpus import Corpus, numbering


class _HasSymbols(Protocol):
    """A sequence with whatever came with it, such as a reader's record."""

    @property
    def symbols(self) -> Sequence[str]:
        """The symbols of the sequence, in order."""
        ...


R = TypeVar("R", bound=_HasSymbols)
_LAST_SPACE = 0x3000  # the highest code point that is white space


@dataclass(frozen=True)
class Shard:
    """Part of a corpus: a `Corpus.text` in the smallest dtype, over its own sorted alphabet.

    `sequences` and `symbols` are counts, and `longest` is the length of the longest sequence. With
    `weights`, each sequence stands for that many copies, at least one; the counts leave those out.
    """

    text: Array
    alphabet: list[str]
    sequences: int
    symbols: int
    longest: int
    weights: Array | None = None

    @classmethod
    def of(cls, corpus: Corpus, alphabet: list[str]) -> Shard:
        """Return the shard of a corpus whose code i stands for `alphabet[i - 1]`."""
        text, lengths = corpus.text.astype(np.min_scalar_type(len(alphabet))), corpus.lengths
        return cls(text, alphabet, len(lengths), int(lengths.sum()), int(lengths.max(initial=0)))

    @classmethod
    def join(cls, shards: Sequence[Shard]) -> Shard:
        """Concatenate shards that have no `weights`, recoding them over their alphabets' union."""
        if len(shards) == 1:
            return shards[0]
        alphabet = sorted_alphabet(chain.from_iterable(shard.alphabet for shard in shards))
        dtype, codes = np.min_scalar_type(len(alphabet)), numbering(alphabet)
        texts = [codes_in(codes, s.alphabet).astype(dtype)[s.text[1:]] for s in shards]
        return cls(
            np.concatenate([np.zeros(1, dtype), *texts]),
            alphabet,
            sum(shard.sequences for shard in shards),
            sum(shard.symbols for shard in shards),
            max(shard.longest for shard in shards),
        )

    @property
    def corpus(self) -> Corpus:
        """The shard's sequences as a `Corpus`, with its codes widened to int32."""
        return Corpus(self.text.astype(np.int32), len(self.alphabet))


def batches(
    records: Iterable[R], symbols: int = 1 << 20, *, most: float = np.inf
) -> Iterator[list[R]]:
    """Group consecutive records into lists of about `symbols` symbols, or `most` records."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.symbols) + 1
        if size >= symbols or len(batch) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encode_shards(records: Iterable[_HasSymbols]) -> Iterator[Shard]:
    """Encode records' symbols as integers, in shards of about a million symbols each."""
    for batch in batches(records):
        items = [record.symbols for record in batch]
        codes = defaultdict[str, int](count(1).__next__)
        flat, lengths = _flat_codes(items, codes), np.fromiter(map(len, items), np.int64)
        alphabet = sorted_alphabet(codes)
        flat = codes_in(numbering(alphabet), codes)[flat]
        yield Shard.of(Corpus.from_flat(flat, lengths, len(alphabet)), alphabet)


def join_small_shards(shards: Iterable[Shard], most: int) -> Iterator[Shard]:
    """Join consecutive shards while they stay within `most` symbols, counting sequences' ends."""
    group, size = list[Shard](), 0
    for shard in shards:
        if group and size + len(shard.text) > most:
            yield Shard.join(group)
            group, size = [], 0
        group.append(shard)
        size += len(shard.text)
    if group:
        yield Shard.join(group)


def _flat_codes(items: list[Sequence[str]], codes: dict[str, int]) -> Array:
    """Return the codes of all the sequences' symbols, concatenated.

    `codes` is a `defaultdict`, which gains a code for each new symbol. If all `items` are `str`,
    their characters are translated through a table, which is faster.
    """
    if set(map(type, items)) != {str}:
        return np.fromiter(map(codes.__getitem__, chain.from_iterable(items)), np.int32)
    joined = "".join(items).encode("utf-32-le", "surrogatepass")  # type: ignore[arg-type]
    points = np.frombuffer(joined, "<u4")
    table = np.bincount(points).astype(np.int32)
    present = np.flatnonzero(table)
    table[present] = [codes[chr(point)] for point in present]
    return table.take(points)


def sorted_alphabet(symbols: Iterable[str]) -> list[str]:
    """Return the distinct symbols: whole numbers first, then the rest by code point.

    Numbers sort by length and then value, so "10" precedes "007". More than `limits.ALPHABET`
    symbols raise an `InputError`.
    """

    def key(symbol: str) -> tuple[float, str]:
        """Return a sort key that puts whole numbers first, shorter before longer."""
        return len(symbol) if re.fullmatch("[0-9]+", symbol) else np.inf, symbol

    if len(distinct := set(symbols)) > limits.ALPHABET:
        raise InputError(
            f"The corpus has more than {limits.ALPHABET:,} distinct symbols, which is the limit. "
            f"Check {option('format')} and {option('column')}, or map rare symbols to one."
        )
    return sorted(distinct, key=key)


def codes_in(codes: dict[str, int], symbols: Iterable[str]) -> Array:
    """Return the array that translates a text over the alphabet `symbols` into `codes`.

    Entry 0 is 0, and entry i is the code of the i-th symbol, or `len(codes) + 1` if it has none.
    """
    return np.array([0, *(codes.get(symbol, len(codes) + 1) for symbol in symbols)], np.int32)


def encode_lines(points: Array) -> tuple[Shard, int, int] | None:
    """Encode lines of text, given as code points without NULs, with each character as a symbol.

    Return the shard, the number of blank or all-space lines left out, and the number of others that
    end in white space, which is kept. Return None if every line is blank, or if one is longer than
    the limit.
    """
    highest = int(points.max())
    spaces = np.array([chr(point).isspace() for point in range(min(highest, _LAST_SPACE) + 1)])
    kept, sequences, longest, blank, padded = _lay_out_lines(points, np.append(spaces, False))
    if longest > limits.SEQUENCE_LENGTH or not sequences:
        return None
    table = _mark_present(kept, np.zeros(highest + 1, points.dtype))
    alphabet = sorted_alphabet(map(chr, np.flatnonzero(table[1:]) + 1))
    table[[0, *map(ord, alphabet)]] = np.arange(len(alphabet) + 1)
    text = _translate(kept, table).astype(np.min_scalar_type(len(alphabet)), copy=False)
    return Shard(text, alphabet, sequences, len(kept) - sequences - 1, longest), blank, padded


@kernel
def _lay_out_lines(points: Array, spaces: Array) -> tuple[Array, int, int, int, int]:
    """Return the code points of the non-blank lines, with a 0 before and after each line.

    Also return the number of lines kept, the longest's length, the number that were blank, and the
    number that end in white space. `spaces` marks white space; its last entry is for higher points.
    """
    kept, size, first = zeros(len(points) + 2, points.dtype), np.uint64(1), 0
    sequences = longest = blank = padded = 0
    while first < len(points):
        last = np.uint64(first)
        while last < np.uint64(len(points)) and points[last] != 10 and points[last] != 13:
            kept[size + last - np.uint64(first)] = points[last]
            last += np.uint64(1)
        end = filled = int(np.int64(last))
        while filled > first and spaces[min(points[filled - 1], len(spaces) - 1)]:
            filled -= 1
        if filled > first:
            kept[int(np.int64(size)) + end - first] = 0
            size += np.uint64(end - first + 1)
            sequences, longest = sequences + 1, max(longest, end - first)
        blank, padded = blank + (filled == first), padded + (first < filled < end)
        first = end + 1 + (end + 1 < len(points) and points[end] == 13 and points[end + 1] == 10)
    return kept[:size], sequences, longest, blank, padded


@kernel
def _mark_present(points: Array, table: Array) -> Array:
    """Set `table[point]` to 1 for each code point, and return the table."""
    for point in points:
        table[point] = 1
    return table


@kernel
def _translate(points: Array, table: Array) -> Array:
    """Replace each Unicode code point in `points` by its entry in `table`; return `points`.

    It works in place. NumPy's `table[points]` would widen each index to 64 bits.
    """
    for i in range(len(points)):
        points[i] = table[points[i]]
    return points
