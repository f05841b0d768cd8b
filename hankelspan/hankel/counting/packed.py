"""Count and reverse substring windows that fit in one key, with each count in the key's spare bits.

A window of fewer symbols than a key holds leaves the lowest bits free. An *entry* is a key with a
count, less one, in those bits, so that a plain sort of int64 values sorts windows with their
counts.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.table import WindowTable

_CACHE_BITS = 18  # a larger cache of recent windows costs more than it saves the sort
_MANY = 4  # tables
_BUFFER = 1 << 24  # entries that are sorted at once
_CHUNK = 1 << 19  # positions that one call of the kernel scans
_BLOCK = 1024  # positions that it takes through each step together


class _EntrySum:
    """A growing sum of entries: a buffer, and the table of all that earlier buffers held."""

    def __init__(self, symbols: int, length: int) -> None:
        """Start an empty sum of windows of up to `length` symbols, over the codes 1..`symbols`."""
        self._symbols, self._length = symbols, length
        self._buffer = np.empty(_BUFFER, np.int64)
        self._tables: list[WindowTable] = []
        self.size = 0

    @property
    def windows(self) -> int:
        """The number of distinct windows so far, not counting those still in the buffer."""
        return sum(len(table.keys) for table in self._tables)

    def room(self, entries: int) -> Array:
        """Return a view of the buffer's next `entries` slots, first flushing it if they do not fit.

        The caller adds to `size` the number of slots that it writes.
        """
        if self.size + entries > len(self._buffer):
            self._tables = [self.take()]
        return self._buffer[self.size : self.size + entries]

    def take(self) -> WindowTable:
        """Return the table of all windows added so far, with summed counts, and reset to empty."""
        latest = _table_of_entries(self._buffer[: self.size], self._symbols, self._length)
        table = WindowTable.merged([*self._tables, latest])
        self._buffer, self._tables, self.size = np.empty(_BUFFER, np.int64), [], 0
        return table


class SubstringCounter:
    """Count the windows of up to `length` symbols in any number of texts.

    Memory grows with the distinct windows, and not with the texts. A direct-mapped cache sums the
    repeats of recent windows, so that most positions never reach the sort. The windows that begin a
    sequence are also counted apart, for `reversed_prefixes`.
    """

    def __init__(self, symbols: int, length: int) -> None:
        """Start with no counts, for windows of up to `length` symbols over 1..`symbols`.

        `length` symbols must fit in one key.
        """
        self._packing, self._length = Packing(symbols), length
        self._cache = np.full(1 << _CACHE_BITS, -1, np.int64)
        self._all, self._starts = _EntrySum(symbols, length), _EntrySum(symbols, length)

    @property
    def windows(self) -> int:
        """The number of distinct windows so far, not counting those still cached or buffered."""
        return self._all.windows

    def add(self, text: Array, codes: Array, first: int, last: int) -> None:
        """Count the windows at the positions `first` + 1 to `last` of a `Corpus.text`.

        Each symbol s is counted as `codes[s]`. A window may reach past `last`.
        """
        bits, length = self._packing.bits, self._length
        shifted = codes.astype(np.int64) << (self._packing.width - 1) * bits
        spare = _spare_mask(self._packing, length)
        for start in range(first, last, _CHUNK):
            count = min(_CHUNK, last - start)
            chunk = text[start : start + 1 + count + length]
            outputs = self._all.room(count), self._starts.room(count)
            evicted, starts = scan_windows(
                chunk, count, shifted, bits, length, spare, self._cache, *outputs
            )
            self._all.size += evicted
            self._starts.size += starts

    def take(self) -> tuple[WindowTable, WindowTable]:
        """Return the tables of all windows and of those that begin a sequence, and start again."""
        cached = self._cache[self._cache >= 0]
        self._all.room(len(cached))[:] = cached
        self._all.size += len(cached)
        self._cache[:] = -1
        return self._all.take(), self._starts.take()


def reversed_prefixes(table: WindowTable, lengths: Iterable[int], longest: int) -> WindowTable:
    """Return a count table of the reversed prefixes, of the given `lengths`, of `table`'s strings.

    This derives the reversed corpus's windows (substrings of up to `longest` symbols) without
    recounting. Those of full length are the forward ones reversed, and the shorter ones are the
    reversed prefixes of the sequences' first windows.
    """
    all_keys, all_counts = [], []
    for length in lengths:
        keys, counts = np.empty_like(table.keys), np.empty_like(table.counts)
        size = _reverse_prefixes(table.keys, table.counts, table.packing.bits, length, keys, counts)
        all_keys.append(keys[:size])
        all_counts.append(counts[:size])
    return _sum_by_key(all_keys, all_counts, table.symbols, longest)


def sum_tables(tables: Sequence[WindowTable]) -> WindowTable:
    """Merge tables of substring counts into one, adding the counts of equal substrings.

    Many tables of short substrings are sorted together, which is quicker than merging them.
    """
    symbols, longest = tables[0].symbols, max(table.longest for table in tables)
    if len(tables) < _MANY or longest >= Packing(symbols).width:
        return WindowTable.merged(tables)
    keys, counts = [table.keys for table in tables], [table.counts for table in tables]
    return _sum_by_key(keys, counts, symbols, longest)


def _sum_by_key(keys: list[Array], counts: list[Array], symbols: int, length: int) -> WindowTable:
    """Return the window table of unsorted arrays of `keys`, summing the `counts` of equal keys.

    A key holds up to `length` symbols from 1..`symbols`, and must not repeat within one array.
    Counts are sorted along in the keys' spare bits, and what does not fit there is added
    afterwards.
    """
    most = _spare_mask(Packing(symbols), length) + 1
    entries, filled = np.empty(sum(map(len, keys)), np.int64), 0
    for part, amounts in zip(keys, counts, strict=True):
        room = entries[filled : filled + len(part)]
        np.minimum(amounts, most, out=room)
        room += part
        room -= 1
        filled += len(part)
    table = _table_of_entries(entries, symbols, length)
    for part, amounts in zip(keys, counts, strict=True):
        large = np.flatnonzero(amounts > most)
        table.counts[np.searchsorted(table.keys, part[large])] += amounts[large] - most
    return table


def _spare_mask(packing: Packing, length: int) -> int:
    """Return the mask of the low bits, at most 30, that a key of `length` symbols leaves free.

    They hold a count.
    """
    return (1 << min((packing.width - length) * packing.bits, 30)) - 1


def _table_of_entries(entries: Array, symbols: int, length: int) -> WindowTable:
    """Sort `entries`, and return a table of their distinct substrings with summed counts.

    An entry is an integer that packs up to `length` symbols from 1..`symbols`, with a count less
    one in the low bits. The array is overwritten, and becomes the table's keys.
    """
    entries.sort()
    counts = np.empty(len(entries), np.int64)
    size = _sum_runs(entries, _spare_mask(Packing(symbols), length), counts)
    return WindowTable.short(symbols, length, entries[:size], counts[:size])


@kernel
def scan_windows(
    text: Array,
    count: int,
    shifted: Array,
    bits: int,
    length: int,
    spare: int,
    cache: Array,
    evicted: Array,
    starts: Array,
) -> tuple[int, int]:
    """Count the substrings of up to `length` symbols at positions 1 to `count`, in a hash cache.

    A slot of `cache` holds -1, or a key with its count less one in the bits of the mask `spare`. It
    is moved to `evicted` when another key takes the slot, or when its count is full. The keys of
    substrings that begin a sequence are written to `starts`. Returns how many items it wrote to
    each. `shifted[s]` is the key of the single symbol s, at `bits` a symbol.

    Going from the right, each key is its symbol followed by the next position's key. The cache is
    probed in a loop of its own, with no branch, so that many of its misses overlap.
    """
    kept = (1 << length * bits) - 1 << (63 // bits - length) * bits
    key = 0
    for i in range(len(text) - 1, count, -1):
        key = (shifted[text[i]] | key >> bits) & (kept if text[i] else 0)
    evictions = sequences = np.uint64(0)
    block = empty(_BLOCK, np.int64)
    for last in range(count, 0, -_BLOCK):
        size = min(last, _BLOCK)
        for i in range(size):
            symbol = text[np.uint64(last - i)]
            key = (shifted[np.uint64(symbol)] | key >> bits) & (kept if symbol else 0)
            block[i] = key
        for i in range(size):
            if text[np.uint64(last - i - 1)] == 0:
                starts[sequences] = block[i]
                sequences += np.uint64(1)
        for i in range(size if spare else 0):  # with no room for counts, every key passes through
            new = block[i]
            slot = np.uint64(new) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _CACHE_BITS)
            old = cache[slot]
            hit = -np.int64(np.uint64(old ^ new) < np.uint64(spare))
            cache[slot] = new + (((old ^ new) + 1) & hit)
            block[i] = old | hit  # -1 if nothing is evicted
        for i in range(size):
            old = block[i]
            evicted[evictions] = old
            evictions += np.uint64(old >= 0)
    return np.int64(evictions), np.int64(sequences)  # type: ignore[return-value]


@kernel
def _sum_runs(entries: Array, spare: int, counts: Array) -> int:
    """Overwrite the front of sorted `entries` with their distinct keys, and return how many.

    An entry holds its count less one in the bits of the mask `spare`. Each key's total is written
    to `counts`.
    """
    size = np.uint64(0)
    total = 0
    for i in range(len(entries)):
        entry = entries[i]
        total += (entry & spare) + 1
        entries[size], counts[size] = entry & ~spare, total
        last = np.int64(i + 1 == len(entries) or entries[i + 1] ^ entry > spare)
        size += np.uint64(last)
        total &= last - 1
    return np.int64(size)  # type: ignore[return-value]


@kernel
def _reverse_prefixes(
    keys: Array, counts: Array, bits: int, length: int, reversed_keys: Array, sums: Array
) -> int:
    """Reverse each distinct prefix of `length` symbols of sorted `keys`; return how many there are.

    The results go to `reversed_keys`, and the total `counts` of each prefix to `sums`. Shorter
    windows are skipped.
    """
    below = (63 // bits - length) * bits
    mask = (1 << bits) - 1
    size, previous = 0, -1
    for i in range(len(keys)):
        prefix = keys[i] >> below
        if prefix == previous:
            sums[size - 1] += counts[i]
        elif prefix & mask or not length:
            previous, mirrored = prefix, 0
            for _ in range(length):
                mirrored = mirrored << bits | prefix & mask
                prefix >>= bits
            reversed_keys[size], sums[size] = mirrored << below, counts[i]
            size += 1
    return size
