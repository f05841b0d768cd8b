"""Tables of distinct windows and their counts, which are all that the Hankel matrix depends on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, kernel, trailing_zeros
from hankelspan.hankel.counting.keys import LAST_KEY, Packing, common_prefix_length
from hankelspan.hankel.counting.sorting import keys_at, sort_windows
from hankelspan.hankel.counting.statistic import UNLIMITED
from hankelspan.sequences.corpus import Corpus

_FENCES = 1024  # about how many keys index a table


@dataclass(frozen=True)
class WindowTable:
    """Distinct windows in sorted order, with their `counts`.

    Window i begins with the symbols of `keys[i]`, and has at most `longest` symbols. If that is
    more than a key holds, it continues with `tails[ends[i] : ends[i + 1]]`; otherwise both arrays
    are empty. `fences` is an index of evenly spaced keys, which lets `between` read only part of a
    stored table.
    """

    symbols: int
    longest: int
    keys: Array
    counts: Array
    fences: Array
    tails: Array
    ends: Array

    @classmethod
    def short(cls, symbols: int, longest: int, keys: Array, counts: Array) -> WindowTable:
        """Build a table of windows (substrings) short enough to be packed into one integer each.

        `keys` are those integers, sorted and distinct, and `counts` their frequencies.
        """
        fences = keys[:: _spacing(len(keys))]
        return cls(symbols, longest, keys, counts, fences, np.empty(0, np.int32), keys[:0])

    @classmethod
    def of(
        cls, corpus: Corpus, origins: Array, max_length: int, weights: Array | None = None
    ) -> WindowTable:
        """Sort and count the windows of up to `max_length` symbols at the positions `origins`.

        `origins` index the corpus's text, in any order. With `weights`, a window counts as often as
        the weight of its sequence says.
        """
        origins, shared, lengths = sort_windows(corpus, origins, max_length)
        firsts = np.flatnonzero(shared != UNLIMITED)
        if weights is None:
            counts = np.diff(firsts, append=len(origins))
        else:
            counts = np.add.reduceat(weights[np.searchsorted(corpus.bounds, origins) - 1], firsts)
        return cls._of_sorted(corpus, origins[firsts], lengths[firsts], counts)

    @classmethod
    def _of_sorted(
        cls, corpus: Corpus, origins: Array, lengths: Array, counts: Array
    ) -> WindowTable:
        """Build a table from windows (substrings of `corpus`) that are already sorted and distinct.

        Window i starts at `origins[i]` of the text, has `lengths[i]` symbols and occurs `counts[i]`
        times.
        """
        longest = int(lengths.max(initial=0))
        width = Packing(corpus.symbols).width
        table = cls.short(corpus.symbols, longest, keys_at(corpus, origins, longest), counts)
        if longest <= width:
            return table
        ends = np.cumsum(np.append(0, np.maximum(lengths - width, 0)))
        return replace(table, tails=_tails(corpus.text, origins, ends, width), ends=ends)

    @classmethod
    def merged(cls, tables: Sequence[WindowTable]) -> WindowTable:
        """Merge tables over the same alphabet, adding the counts of equal windows."""
        if len(tables) == 1:
            return tables[0]
        one, other = cls.merged(tables[: len(tables) // 2]), cls.merged(tables[len(tables) // 2 :])
        longest = max(one.longest, other.longest)
        if longest <= one.packing.width:
            merged = _merge(one.keys, one.counts, other.keys, other.counts)
            return cls.short(one.symbols, longest, *merged)
        keys, counts, tails, ends = _merge_long(*one._long_form, *other._long_form)
        return replace(cls.short(one.symbols, longest, keys, counts), tails=tails, ends=ends)

    @property
    def _long_form(self) -> tuple[Array, Array, Array, Array]:
        """The arrays (keys, counts, tails, ends), with `ends` all zeros if no window has a tail.

        Window i's tail, the symbols that do not fit in its key, is `tails[ends[i] : ends[i + 1]]`.
        """
        ends = self.ends if len(self.ends) else np.zeros(len(self.keys) + 1, np.int64)
        return self.keys, self.counts, self.tails, ends

    @property
    def packing(self) -> Packing:
        """The bit layout of the keys."""
        return Packing(self.symbols)

    @property
    def work(self) -> int:
        """The estimated cost of merging this table; a substring that fits in one key costs 1."""
        return len(self.keys) + len(self.ends) + len(self.tails) // 4

    def compacted(self) -> WindowTable:
        """Return a copy to store, with its arrays (but not the keys) in narrower integer types."""
        counts = self.counts.astype(np.uint32) if self.counts.sum() < 2**32 else self.counts
        tails = self.tails.astype(np.min_scalar_type(self.symbols))
        ends = self.ends.astype(np.uint32) if len(tails) < 2**32 else self.ends
        return replace(self, counts=counts, tails=tails, ends=ends)

    def between(self, low: int, high: int = LAST_KEY) -> WindowTable:
        """Return the windows with keys in [low, high), reading only that part from the store."""
        below, above = np.searchsorted(self.fences[:], [low, high]).tolist()
        start, stop = (fence * _spacing(len(self.keys)) for fence in (max(below - 1, 0), above))
        keys = self.keys[start:stop]
        first, last = np.searchsorted(keys, [low, high]).tolist()
        counts = self.counts[start + first : start + last].astype(np.int64, copy=False)
        table = WindowTable.short(self.symbols, self.longest, keys[first:last], counts)
        if not len(self.ends):
            return table
        ends = self.ends[start + first : start + last + 1].astype(np.int64, copy=False)
        tails = self.tails[int(ends[0]) : int(ends[-1])].astype(np.int32, copy=False)
        return replace(table, tails=tails, ends=ends - ends[0])

    def renumbered(self, codes: Array, symbols: int) -> WindowTable:
        """Return the table over a larger alphabet, with each symbol s replaced by `codes[s]`.

        `codes` must ascend, so that the windows stay sorted.
        """
        if self.longest <= Packing(symbols).width:
            keys = self.packing.renumbered(self.keys, codes, Packing(symbols), self.longest)
            return WindowTable.short(symbols, self.longest, keys, self.counts)
        corpus = Corpus(codes.astype(np.int32)[self.to_corpus().text], symbols)
        origins = (corpus.bounds[:-1] + 1).astype(np.int32)
        return WindowTable._of_sorted(corpus, origins, corpus.lengths, self.counts)

    def shared_and_lengths(self) -> tuple[Array, Array]:
        """Return each window's common prefix length with the previous one, and its length."""
        return _shared_and_lengths(self.keys, self.tails, self.ends, self.packing.bits)

    def to_corpus(self) -> Corpus:
        """Return the windows as the sequences of a corpus."""
        lengths = self.shared_and_lengths()[1]
        text = np.zeros(lengths.sum() + len(lengths) + 1, np.int32)
        _unpack_windows(self.keys, self.tails, self.ends, lengths, self.packing.bits, text)
        return Corpus(text, self.symbols)


def _spacing(keys: int) -> int:
    """Return the stride at which a table of `keys` sorted keys is sampled for its sparse index."""
    return max(keys // _FENCES, 1)


@kernel
def _merge(
    keys: Array, counts: Array, other_keys: Array, other_counts: Array
) -> tuple[Array, Array]:
    """Merge two sorted arrays of distinct keys; return the keys and their summed counts.

    Each step takes the smaller key, or both on a tie, with no branch to mispredict.
    """
    merged = empty(len(keys) + len(other_keys), np.int64)
    sums = empty(len(merged), np.int64)
    i = j = size = np.uint64(0)
    while i < np.uint64(len(keys)) and j < np.uint64(len(other_keys)):
        first, second = keys[i] <= other_keys[j], other_keys[j] <= keys[i]
        merged[size] = min(keys[i], other_keys[j])
        sums[size] = counts[i] * first + other_counts[j] * second
        i, j, size = i + np.uint64(first), j + np.uint64(second), size + np.uint64(1)
    for rest, amounts in ((keys[i:], counts[i:]), (other_keys[j:], other_counts[j:])):
        for k in range(len(rest)):
            merged[size], sums[size] = rest[k], amounts[k]
            size += np.uint64(1)
    return merged[:size], sums[:size]


@kernel
def _merge_long(
    keys: Array,
    counts: Array,
    tails: Array,
    ends: Array,
    other_keys: Array,
    other_counts: Array,
    other_tails: Array,
    other_ends: Array,
) -> tuple[Array, Array, Array, Array]:
    """Merge two sorted tables of substring counts; return (keys, counts, tails, ends) of the sum.

    Substring i has its first symbols packed in `keys[i]`, and the rest in its tail, `tails[ends[i]
    : ends[i + 1]]`. Where keys tie, the tails decide, and a tail sorts before any that extends it.
    """
    merged = empty(len(keys) + len(other_keys), np.int64)
    sums = empty(len(merged), np.int64)
    merged_tails = empty(len(tails) + len(other_tails), np.int32)
    merged_ends = zeros(len(sums) + 1, np.int64)
    i = j = size = 0
    while i < len(keys) or j < len(other_keys):
        if i == len(keys) or j == len(other_keys):
            order = 1 if i == len(keys) else -1
        elif keys[i] != other_keys[j]:
            order = keys[i] - other_keys[j]
        else:
            order = (ends[i + 1] - ends[i]) - (other_ends[j + 1] - other_ends[j])
            for k in range(min(ends[i + 1] - ends[i], other_ends[j + 1] - other_ends[j])):
                differ = tails[ends[i] + k] - other_tails[other_ends[j] + k]
                if differ:
                    order = differ
                    break
        if order <= 0:
            merged[size] = keys[i]
            sums[size] = counts[i] + (other_counts[j] if order == 0 else 0)
            merged_ends[size + 1] = merged_ends[size] + ends[i + 1] - ends[i]
            for k in range(ends[i + 1] - ends[i]):
                merged_tails[merged_ends[size] + k] = tails[ends[i] + k]
        else:
            merged[size], sums[size] = other_keys[j], other_counts[j]
            merged_ends[size + 1] = merged_ends[size] + other_ends[j + 1] - other_ends[j]
            for k in range(other_ends[j + 1] - other_ends[j]):
                merged_tails[merged_ends[size] + k] = other_tails[other_ends[j] + k]
        i, j, size = i + (order <= 0), j + (order >= 0), size + 1
    return merged[:size], sums[:size], merged_tails[: merged_ends[size]], merged_ends[: size + 1]


@kernel
def _shared_and_lengths(keys: Array, tails: Array, ends: Array, bits: int) -> tuple[Array, Array]:
    """Return each sorted substring's common prefix length with the previous one, and its length.

    Substring i has its first symbols packed in `keys[i]`, at `bits` a symbol, and the rest in
    `tails[ends[i] : ends[i + 1]]`. Distinct substrings with equal keys differ in those tails.
    """
    shared = zeros(len(keys), np.int32)
    lengths = zeros(len(keys), np.int32)
    width = 63 // bits
    for i in range(len(keys)):
        if keys[i]:
            lengths[i] = width - np.uint8(trailing_zeros(keys[i])) // np.uint8(bits)
        if i:
            shared[i] = common_prefix_length(keys[i], keys[i - 1], bits)
    for i in range(len(ends) - 1):
        lengths[i] += ends[i + 1] - ends[i]
        while width <= shared[i] < min(lengths[i], lengths[i - 1]) and (
            tails[ends[i] + shared[i] - width] == tails[ends[i - 1] + shared[i] - width]
        ):
            shared[i] += 1
    return shared, lengths


@kernel
def _unpack_windows(
    keys: Array, tails: Array, ends: Array, lengths: Array, bits: int, text: Array
) -> None:
    """Unpack windows into the zeros `text`, leaving one before the first and after each."""
    width = 63 // bits
    at = 1
    for i in range(len(keys)):
        for depth in range(min(lengths[i], width)):
            text[at + depth] = keys[i] >> (width - 1 - depth) * bits & (1 << bits) - 1
        for depth in range(width, lengths[i]):
            text[at + depth] = tails[ends[i] + depth - width]
        at += lengths[i] + 1


@kernel
def _tails(text: Array, origins: Array, ends: Array, width: int) -> Array:
    """Return the concatenated symbols that the windows at `origins` have beyond the first `width`.

    Window i fills `ends[i] : ends[i + 1]` of the result.
    """
    tails = empty(ends[-1], np.int32)
    for i in range(len(origins)):
        for offset in range(ends[i + 1] - ends[i]):
            tails[ends[i] + offset] = text[origins[i] + width + offset]
    return tails
