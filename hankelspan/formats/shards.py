"""Turn sequences into integers, in shards of bounded size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from hankelspan import limits
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.records import Record
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Shard:
    """Some of a corpus: a `Corpus.text` in the least dtype, over a sorted alphabet of its own."""

    text: Array
    alphabet: list[str]
    sequences: int
    symbols: int
    longest: int

    @classmethod
    def of(cls, corpus: Corpus, alphabet: list[str]) -> Shard:
        text, lengths = corpus.text.astype(np.min_scalar_type(len(alphabet))), corpus.lengths
        return cls(text, alphabet, len(lengths), int(lengths.sum()), int(lengths.max(initial=0)))

    @classmethod
    def join(cls, shards: Sequence[Shard]) -> Shard:
        if len(shards) == 1:
            return shards[0]
        alphabet = sorted_alphabet(chain.from_iterable(shard.alphabet for shard in shards))
        dtype, codes = np.min_scalar_type(len(alphabet)), numbering(alphabet)
        texts = [codes_in(codes, s.alphabet).astype(dtype)[s.text[1:]] for s in shards]
        sizes = (sum(getattr(shard, size) for shard in shards) for size in ("sequences", "symbols"))
        text = np.concatenate([np.zeros(1, dtype), *texts])
        return cls(text, alphabet, *sizes, max(shard.longest for shard in shards))  # type: ignore[call-arg]

    @property
    def corpus(self) -> Corpus:
        return Corpus(self.text.astype(np.int32), len(self.alphabet))


def batches(
    records: Iterable[Record], symbols: int = 1 << 20, *, most: float = np.inf
) -> Iterator[list[Record]]:
    """Lists of about that many `symbols`, or of at `most` so many records."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.symbols) + 1
        if size >= symbols or len(batch) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encoded(records: Iterable[Record]) -> Iterator[Shard]:
    for batch in batches(records):
        items = [record.symbols for record in batch]
        codes = defaultdict[str, int](count(1).__next__)
        flat, lengths = _numbers(items, codes), np.fromiter(map(len, items), np.int64)
        alphabet = sorted_alphabet(codes)
        flat = codes_in(numbering(alphabet), codes)[flat]
        yield Shard.of(Corpus.from_flat(flat, lengths, len(alphabet)), alphabet)


def gathered(shards: Iterable[Shard], most: int) -> Iterator[Shard]:
    """Neighbours joined, for as long as they stay within `most` symbols and ends."""
    group, size = list[Shard](), 0
    for shard in shards:
        if group and size + len(shard.text) > most:
            yield Shard.join(group)
            group, size = [], 0
        group.append(shard)
        size += len(shard.text)
    if group:
        yield Shard.join(group)


def _numbers(items: list[Sequence[str]], codes: dict[str, int]) -> Array:
    if set(map(type, items)) != {str}:
        return np.fromiter(map(codes.__getitem__, chain.from_iterable(items)), np.int32)
    joined = "".join(items).encode("utf-32-le", "surrogatepass")  # type: ignore[arg-type]
    points = np.frombuffer(joined, "<u4")
    table = np.bincount(points).astype(np.int32)
    present = np.flatnonzero(table)
    table[present] = [codes[chr(point)] for point in present]
    return table.take(points)


def sorted_alphabet(symbols: Iterable[str]) -> list[str]:
    """Distinct symbols: whole numbers first, by value, then the rest by code point."""

    def place(symbol: str) -> tuple[float, str]:
        return len(symbol) if re.fullmatch("[0-9]+", symbol) else np.inf, symbol

    if len(distinct := set(symbols)) > limits.ALPHABET:
        raise InputError(
            f"The corpus has more than {limits.ALPHABET:,} distinct symbols, which is the limit. "
            f"Check {option('format')} and {option('column')}, or map rare symbols to one."
        )
    return sorted(distinct, key=place)


def numbering(alphabet: Iterable[str]) -> dict[str, int]:
    return {symbol: code for code, symbol in enumerate(alphabet, 1)}


def codes_in(codes: dict[str, int], symbols: Iterable[str]) -> Array:
    """0, and then each symbol's code. One that has none gets the next number."""
    return np.array([0, *(codes.get(symbol, len(codes) + 1) for symbol in symbols)], np.int32)
