"""Count substring windows that are a few symbols longer than a key.

Those few symbols, a window's *head*, choose its bucket. The rest then fit in one int64, so each
bucket is sorted as plain integers, several times as fast as sorting positions in the text.
"""

from dataclasses import replace

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.sequences.corpus import Corpus

_HEAD_BITS = 21
_FEW = 48  # windows in a bucket, up to which insertion beats a call of NumPy's sort


def fits_buckets(symbols: int, length: int) -> bool:
    """Return whether `count_in_buckets` can count substrings of `length` symbols.

    Packed for an alphabet of size `symbols`, they must overflow an int64, by at most `_HEAD_BITS`.
    """
    packing = Packing(symbols)
    return 0 < (length - packing.width) * packing.bits <= _HEAD_BITS


def count_in_buckets(corpus: Corpus, length: int, first: int, last: int) -> WindowTable:
    """Count the substrings of up to `length` symbols that start in a range of `corpus.text`.

    The range is `first` + 1 to `last`, inclusive. The result has the distinct substrings, sorted,
    and their counts. `fits_buckets` must hold for `length`.
    """
    packing = Packing(corpus.symbols)
    head = length - packing.width
    text = corpus.text[first + 1 : last + 1 + length].astype(np.int32)
    edges = np.zeros((1 << head * packing.bits) + 1, np.int32)
    rests = np.empty(last - first, np.int64)
    _distribute(text, packing.bits, head, edges, rests)
    for bucket in np.flatnonzero(np.diff(edges) > _FEW).tolist():
        rests[edges[bucket] : edges[bucket + 1]].sort()
    counts, ends = np.empty(len(rests), np.int64), np.zeros(len(rests) + 1, np.int64)
    tails = np.empty(head * len(rests) + 1, np.int32)
    size = _sum_buckets(rests, edges, packing.bits, head, counts, tails, ends)
    table = WindowTable.short(corpus.symbols, length, rests[:size], counts[:size])
    if not ends[size]:
        return replace(table, longest=int(table.shared_and_lengths()[1].max(initial=0)))
    ends = ends[: size + 1]
    longest = packing.width + int(np.diff(ends).max())
    return replace(table, longest=longest, tails=tails[: ends[-1]], ends=ends)


@kernel
def _distribute(text: Array, bits: int, head: int, edges: Array, rests: Array) -> None:
    """Counting-sort the windows at the first `len(rests)` positions of `text` by their heads.

    A head is the first `head` symbols, at `bits` each. Afterwards `rests[edges[h] : edges[h + 1]]`
    has the keys of what follows the head h in its windows; `edges` must come zeroed. Going from the
    right, each window is its symbol followed by the next position's window.
    """
    below = (63 // bits - head) * bits
    for is_placing in range(2):
        key = beyond = 0  # the window's first symbols, and the `head` that follow those
        for i in range(len(text) - 1, -1, -1):
            symbol = text[np.uint64(i)]
            live = -1 if symbol else 0
            beyond = ((key & (1 << bits) - 1) << (head - 1) * bits | beyond >> bits) & live
            key = (symbol << (63 // bits - 1) * bits | key >> bits) & live
            if i >= len(rests):
                continue
            bucket = np.uint64(key >> below)
            edges[bucket] += 1 - 2 * is_placing
            if is_placing:
                rests[np.uint32(edges[bucket])] = (key & (1 << below) - 1) << head * bits | beyond
        for i in range(1, 0 if is_placing else len(edges)):
            edges[i] += edges[i - 1]


@kernel
def _sum_buckets(
    rests: Array, edges: Array, bits: int, head: int, counts: Array, tails: Array, ends: Array
) -> int:
    """Count the copies of each substring that `_distribute` bucketed; return how many are distinct.

    Bucket h, `rests[edges[h] : edges[h + 1]]`, has what follows the first `head` symbols h, packed
    at `bits` each. Each distinct substring's int64 key overwrites the front of `rests`, its count
    goes in `counts`, and its symbols beyond the key in `tails`, delimited by `ends`. Buckets of up
    to `_FEW` substrings are sorted here, and the others must be sorted already.
    """
    below = (63 // bits - head) * bits
    size = filled = 0
    for bucket in range(len(edges) - 1):
        low, high = np.int64(edges[bucket]), np.int64(edges[bucket + 1])
        for i in range(low + 1, high if high - low <= _FEW else 0):
            while i > low and rests[i - 1] > rests[i]:
                rests[i - 1], rests[i] = rests[i], rests[i - 1]
                i -= 1
        previous = -1
        for i in range(low, high):
            rest = rests[np.uint64(i)]
            if rest != previous:
                for shift in range((head - 1) * bits, -1, -bits):
                    symbol = rest >> shift & (1 << bits) - 1
                    tails[np.uint64(filled)] = symbol
                    filled += symbol != 0
                rests[np.uint64(size)] = bucket << below | rest >> head * bits
                counts[np.uint64(size)], ends[np.uint64(size + 1)] = 0, filled
                size, previous = size + 1, rest
            counts[np.uint64(size - 1)] += 1
    return size
