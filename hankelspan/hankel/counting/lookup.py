"""Look up a block H[P, S] in a window table, by sums over ranges of its sorted windows.

The windows that begin with a string are consecutive, so f of it is a difference of running totals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.hankel.counting.keys import LAST_KEY, Packing
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.sequences.corpus import Corpus

SEGMENT = 1 << 19  # about how many windows are read at a time
_FIRST_CAPACITY = 1 << 18  # entries; a segment with more is searched twice


class BlockQuery:
    """The prefixes and suffixes of a block, prepared for searching tables.

    With `at_end`, a window counts only for the string that it spells, and otherwise for all its
    prefixes. Strings may repeat, and may hold the code after the alphabet's last.
    """

    def __init__(self, prefixes: Corpus, suffixes: Corpus, at_end: bool) -> None:
        """Prepare to look up H[`prefixes`, `suffixes`]: sort the suffixes, and find key ranges.

        `at_end` says whether the statistic counts only occurrences that end their sequence.
        """
        self._prefixes, self._at_end = prefixes, at_end
        self._packing = Packing(prefixes.symbols)
        self._prefix_starts = prefixes.bounds[:-1] + 1
        self._prefix_keys = _key_ranges(prefixes, self._packing, exact=False)
        self._suffix_keys = _key_ranges(suffixes, self._packing, exact=at_end)
        spelled = suffixes.text.astype(">u4")  # whose bytes sort as the strings do
        strings = [spelled[a + 1 : b].tobytes() for a, b in pairwise(suffixes.bounds.tolist())]
        self._columns = np.array(sorted(range(len(strings)), key=strings.__getitem__), np.int64)
        starts = suffixes.bounds[:-1][self._columns] + 1
        self._suffixes = suffixes.text, starts, int(suffixes.lengths.max(initial=0))

    def entries(self, table: WindowTable, admit: Callable[[int], None]) -> Iterator[Array]:
        """Yield the block's entries that come from `table`, one segment of its windows at a time.

        Each array has three rows: prefix index, suffix index and count. Counts at the same position
        add up. Only the segments that can hold an entry are read. `admit` is called with each
        array's number of entries before a large one is built, and may raise.
        """
        if not (len(table.keys) and len(self._columns)):
            return
        fences = table.fences[:]
        stride = max(len(fences) * SEGMENT // len(table.keys), 1)
        last = int(table.keys[len(table.keys) - 1 :][0])
        bounds = [*np.unique(fences[::stride]).tolist(), min(last + 1, LAST_KEY)]
        for low, high in pairwise(bounds):
            if len(rows := self._rows_within(low, high)):
                yield self._search(table.between(low, high), rows, admit)

    def _rows_within(self, low: int, high: int) -> Array:
        """Return the indices of the prefixes that may have an entry among keys in [low, high)."""
        first, last = self._prefix_keys
        overlaps = (first < high) & (last >= low)
        for row in np.flatnonzero(overlaps & ((first < low) | (last >= high))):
            length = self._prefixes.bounds[row + 1] - self._prefix_starts[row]
            lows, highs = first[row] | self._suffix_keys >> length * self._packing.bits
            overlaps[row] = ((lows < high) & (highs >= low)).any()
        return np.flatnonzero(overlaps)

    def _search(self, segment: WindowTable, rows: Array, admit: Callable[[int], None]) -> Array:
        """Return the entries of the prefixes `rows` in a loaded `segment` of a window table.

        The result has three rows: prefix index, suffix index and count. `admit` is called with the
        number of entries before a large result is built, and may raise.
        """
        totals = np.zeros(len(segment.keys) + 1, np.int64)
        np.cumsum(segment.counts, out=totals[1:])
        windows = segment.keys, segment.tails, segment.ends, totals, self._packing.bits
        prefixes = self._prefixes.text, self._prefix_starts[rows]
        arguments = *windows, self._at_end, *prefixes, *self._suffixes
        entries = np.empty((3, _FIRST_CAPACITY), np.int64)
        admit(count := _join(*arguments, entries))
        if count > _FIRST_CAPACITY:
            entries = np.empty((3, count), np.int64)
            _join(*arguments, entries)
        row, column, value = entries[:, :count]
        return np.stack([rows[row], self._columns[column], value])


def count_nonzeros(table: WindowTable, at_end: bool) -> int:
    """Return how many non-zero entries a loaded table of windows gives the Hankel matrix.

    A string gives one for each split into prefix and suffix. The strings are the windows themselves
    with `at_end`, and otherwise all their distinct prefixes.
    """
    shared, lengths = (array.astype(np.int64) for array in table.shared_and_lengths())
    if at_end:
        return int((lengths + 1).sum())
    return 1 + int((lengths * (lengths + 3) - shared * (shared + 3)).sum()) // 2


def _key_ranges(strings: Corpus, packing: Packing, exact: bool) -> Array:
    """Return the lowest and the highest key of windows that begin with each string, as two rows.

    Each string is first cut to `packing.width` symbols, so the range of a longer one may hold other
    windows too. With `exact`, both rows are the key of the cut string itself.
    """
    starts, lengths = strings.bounds[:-1] + 1, np.minimum(strings.lengths, packing.width)
    keys = np.zeros(len(strings), np.int64)
    for depth in range(int(lengths.max(initial=0))):
        symbols = strings.text[np.minimum(starts + depth, strings.bounds[1:])]
        keys |= symbols.astype(np.int64) << (packing.width - 1 - depth) * packing.bits
    free_bits = LAST_KEY >> 63 - (packing.width - lengths) * packing.bits
    return np.stack([keys, keys if exact else keys | free_bits])


@inline_kernel
def _symbol_at(keys: Array, tails: Array, ends: Array, bits: int, window: int, depth: int) -> int:
    """Return a window's symbol at `depth`, or 0 past its end.

    `window` is an index into the `WindowTable` arrays `keys`, `tails` and `ends`, `depth` counts
    from 0, and `bits` is the size of a symbol in a key.
    """
    width = 63 // bits
    if depth < width:
        return keys[window] >> (width - 1 - depth) * bits & (1 << bits) - 1  # type: ignore[no-any-return]
    if len(ends) and ends[window] + depth - width < ends[window + 1]:
        return np.int64(tails[ends[window] + depth - width])  # type: ignore[return-value]
    return 0


@kernel
def _first_window(
    keys: Array, tails: Array, ends: Array, bits: int, low: int, high: int, depth: int, symbol: int
) -> int:
    """Bisect for the first window in [low, high) whose symbol at `depth` is at least `symbol`.

    Returns `high` if there is none. Those windows must agree before `depth`. The first four
    arguments are as for `_symbol_at`.
    """
    while low < high:
        middle = (low + high) >> 1
        if _symbol_at(keys, tails, ends, bits, middle, depth) < symbol:
            low = middle + 1
        else:
            high = middle
    return low


@inline_kernel
def _first_suffix(text: Array, starts: Array, low: int, high: int, depth: int, symbol: int) -> int:
    """Bisect for the first suffix in [low, high) whose symbol at `depth` is at least `symbol`.

    Returns `high` if there is none. Suffix i begins at `text[starts[i]]`. Those suffixes must be
    sorted, and agree before `depth`.
    """
    while low < high:
        middle = (low + high) >> 1
        if text[starts[middle] + depth] < symbol:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _join(
    keys: Array,
    tails: Array,
    ends: Array,
    totals: Array,
    bits: int,
    at_end: bool,
    prefix_text: Array,
    prefix_starts: Array,
    text: Array,
    starts: Array,
    longest: int,
    entries: Array,
) -> int:
    """Find a Hankel block's non-zeros by a merge join of sorted windows and sorted suffixes.

    Returns the number of entries. Those that fit are written to the three rows of `entries`, as
    (prefix, suffix, count). `keys`, `tails` and `ends` are a `WindowTable`'s, and `totals` its
    running counts. The prefixes begin at `prefix_starts` in `prefix_text`, and the suffixes, of up
    to `longest` symbols, at `starts` in `text`. With `at_end`, ps must be a whole window.

    Row n of `stack` holds the ranges of windows and of suffixes that agree on n symbols after the
    prefix, and are still to be joined. Each side skips to the other's next symbol, so zeros of the
    block cost little.
    """
    stack = empty((longest + 1, 4), np.int64)
    count = 0
    for row in range(len(prefix_starts)):
        low, high, length = np.int64(0), len(keys), np.int64(0)
        while low < high and prefix_text[prefix_starts[row] + length]:
            symbol = np.int64(prefix_text[prefix_starts[row] + length])
            low = _first_window(keys, tails, ends, bits, low, high, length, symbol)  # type: ignore[arg-type, assignment]
            high = _first_window(keys, tails, ends, bits, low, high, length, symbol + 1)  # type: ignore[arg-type]
            length += 1
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = low, high, 0, len(starts)
        level = 0
        while level >= 0:
            begin, end, first, last = stack[level]
            if begin == end or first == last:
                level -= 1
                continue
            depth = length + level
            wanted = np.int64(text[starts[first] + level])
            present = _symbol_at(keys, tails, ends, bits, begin, depth)  # type: ignore[arg-type]
            if wanted == 0:
                if present == 0 or not at_end:
                    if count < entries.shape[1]:
                        entries[0, count], entries[1, count] = row, first
                        entries[2, count] = totals[begin + 1 if at_end else end] - totals[begin]
                    count += 1
                stack[level, 2] = first + 1
            elif present < wanted:
                stack[level, 0] = _first_window(keys, tails, ends, bits, begin, end, depth, wanted)  # type: ignore[arg-type]
            elif present > wanted:
                stack[level, 2] = _first_suffix(text, starts, first, last, level, present)
            else:
                end = _first_window(keys, tails, ends, bits, begin, end, depth, present + 1)  # type: ignore[arg-type]
                last = _first_suffix(text, starts, first, last, level, present + 1)
                stack[level, 0], stack[level, 2] = end, last
                level += 1
                stack[level, 0], stack[level, 1] = begin, end
                stack[level, 2], stack[level, 3] = first, last
    return count
