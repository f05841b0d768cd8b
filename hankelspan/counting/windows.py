"""Find and sort the windows of a corpus.

A *window* is the longest occurrence that a statistic counts from one position, its *origin*. It is
read with `step` +1, or -1 for the reversed corpus. A *key* packs the next symbols of a window into
one integer, so that keys sort as windows do.
"""

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.statistic import UNLIMITED, Hankel

LAST_KEY = 2**63 - 1
_FEW = 32  # below this, insertion sort beats a radix pass


def symbol_bits(corpus: Corpus) -> int:
    return (corpus.symbols + 1).bit_length()


def key_width(corpus: Corpus) -> int:
    """How many symbols a key holds."""
    return 63 // symbol_bits(corpus)


def find_windows(
    corpus: Corpus, hankel: Hankel, backward: bool, low: int = 0, high: int = LAST_KEY
) -> Array:
    """The origins of the windows whose first key is in [low, high)."""
    bits, width = symbol_bits(corpus), key_width(corpus)
    if any(hankel.anchors(backward)):
        origins = _anchored(corpus, hankel, backward)
    else:
        first, shift = corpus.text[:-1] if backward else corpus.text[1:], (width - 1) * bits
        origins = _between(first, low >> shift, (high - 1) >> shift, int(not backward))
    if (low, high) == (0, LAST_KEY):
        return origins
    depth = width
    while depth > 1 and not (low | high % LAST_KEY) % (1 << (width - depth + 1) * bits):
        depth -= 1  # the bounds name no symbol this deep
    keys = _keys(corpus, origins, min(hankel.max_length, depth), backward)
    return origins[np.flatnonzero((keys >= low) & (keys < high))]


def _anchored(corpus: Corpus, hankel: Hankel, backward: bool) -> Array:
    at_start, at_end = hankel.anchors(backward)
    step, lengths = -1 if backward else 1, corpus.lengths
    before, after = corpus.bounds[:-1], corpus.bounds[1:]
    opening, closing = (after, before) if backward else (before, after)
    if at_start:
        keep = lengths <= (hankel.max_length if at_end else UNLIMITED)
        return (opening[keep] + step).astype(np.int32)
    counts = np.minimum(lengths, hankel.max_length) + 1
    distance = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    origins: Array = np.repeat(closing, counts) - step * distance
    return origins.astype(np.int32)


def sort_windows(corpus: Corpus, origins: Array, max_length: int, backward: bool) -> Array:
    """Sort `origins` in place, stably, and return how many symbols each shares with the last.

    A window equal to the one before it gets UNLIMITED.
    """
    return _sort(corpus.text, origins, -1 if backward else 1, symbol_bits(corpus), max_length)


def _keys(corpus: Corpus, origins: Array, length: int, backward: bool) -> Array:
    """The keys of the first `length` symbols at each origin, or of as many as a key holds."""
    keys = np.empty(len(origins), np.int64)
    _pack(corpus.text, origins, 0, -1 if backward else 1, symbol_bits(corpus), length, keys)
    return keys


def prefix_key(corpus: Corpus, origin: int, length: int, backward: bool) -> int:
    """The least key among windows that begin with the `length` symbols at `origin`."""
    return int(_keys(corpus, np.array([origin], np.int32), length, backward)[0])


@kernel
def _pack(
    text: Array, origins: Array, offset: int, step: int, bits: int, count: int, keys: Array
) -> None:
    """Fill `keys` with up to `count` symbols from `offset` on.

    Going a symbol at a time through a batch lets the processor overlap its cache misses.
    """
    last = len(text) - 1
    for first in range(0, len(origins), 128):
        batch, packed = origins[first : first + 128], keys[first : first + 128]
        shift = (63 // bits - 1) * bits
        for i in range(len(batch)):
            packed[i] = text[np.uint64(batch[i] + step * offset)] << shift
        for depth in range(offset + 1, offset + min(count, 63 // bits)):
            going_on = (1 << bits) - 1 << shift
            shift -= bits
            for i in range(len(batch)):
                symbol = text[np.uint64(min(max(batch[i] + step * depth, 0), last))]
                packed[i] |= (symbol << shift) * (packed[i] & going_on != 0)


@kernel
def _between(values: Array, low: int, high: int, offset: int) -> Array:
    found = np.empty(len(values) + 1, np.int32)  # pages that are never written cost nothing
    count, width = np.uint64(0), np.uint64(high - low)
    for i in range(len(values)):  # writing every time costs less than a branch
        found[count] = i + offset
        count += np.uint64(np.uint64(values[i] - low) <= width)
    return found[:count]


@kernel
def _bit_length(value: int) -> int:
    length = 0
    for shift in (32, 16, 8, 4, 2, 1):
        taken = shift * (value >> shift != 0)
        value >>= taken
        length += taken
    return length + value


@kernel
def _insertion_sort(keys: Array, origins: Array, low: int, high: int) -> None:
    for i in range(low + 1, high):
        key, origin, j = keys[i], origins[i], i
        while j > low and keys[j - 1] > key:
            keys[j], origins[j] = keys[j - 1], origins[j - 1]
            j -= 1
        keys[j], origins[j] = key, origin


@kernel
def _sort_keys(
    keys: Array, origins: Array, low: int, high: int, spare_keys: Array, spare: Array, stack: Array
) -> None:
    """Radix sort from the top, on the eight highest bits in which a range's keys differ."""
    ends = np.empty(257, np.int64)
    stack[0, 0], stack[0, 1], top = low, high, 1
    while top:
        top -= 1
        low, high, differing = stack[top, 0], stack[top, 1], 0
        for i in range(low, high):
            differing |= keys[i] ^ keys[low]
        if not differing:
            continue
        shift = max(_bit_length(differing) - 8, 0)
        for digit in range(257):
            ends[digit] = 0
        for i in range(low, high):
            ends[(keys[i] >> shift & 255) + 1] += 1
            spare_keys[i], spare[i] = keys[i], origins[i]
        ends[0] = low
        for digit in range(256):
            ends[digit + 1] += ends[digit]
        for i in range(low, high):
            digit = spare_keys[i] >> shift & 255
            keys[ends[digit]], origins[ends[digit]] = spare_keys[i], spare[i]
            ends[digit] += 1
        for digit in range(256):
            if ends[digit] - low > _FEW:
                stack[top, 0], stack[top, 1] = low, ends[digit]
                top += 1
            elif ends[digit] - low > 1:
                _insertion_sort(keys, origins, low, ends[digit])
            low = ends[digit]


@kernel
def _sort(text: Array, origins: Array, step: int, bits: int, max_length: int) -> Array:
    count, width = len(origins), 63 // bits
    shared = np.full(count, UNLIMITED, np.int32)
    keys, spare_keys = np.empty(count, np.int64), np.empty(count, np.int64)
    spare, stack = np.empty(count, np.int32), np.empty((8 * 256, 2), np.int64)
    ties = np.empty((count // 2 + 1, 3), np.int32)  # ranges that agree on `offset` symbols
    ties[0, 0], ties[0, 1], ties[0, 2], top = 0, count, 0, min(count, 1)
    while top:
        top -= 1
        low, high, offset = ties[top, 0] + 0, ties[top, 1] + 0, ties[top, 2] + 0
        _pack(text, origins[low:high], offset, step, bits, max_length - offset, keys[low:high])
        if high - low > _FEW:
            _sort_keys(keys, origins, low, high, spare_keys, spare, stack)
        else:
            _insertion_sort(keys, origins, low, high)
        for i in range(low + 1, high + 1):
            if i < high and keys[i] == keys[low]:
                continue
            if i < high:
                shared[i] = offset + (width * bits - _bit_length(keys[i] ^ keys[low])) // bits
            if i - low > 1 and keys[low] & (1 << bits) - 1 and offset + width < max_length:
                ties[top, 0], ties[top, 1], ties[top, 2] = low, i, offset + width
                top += 1
            low = i
    if count:
        shared[0] = 0
    return shared


@kernel
def window_lengths(text: Array, origins: Array, shared: Array, step: int, max_length: int) -> Array:
    """The lengths of sorted windows."""
    lengths, length = np.empty(len(origins), np.int32), 0
    for i in range(len(origins)):
        if shared[i] != UNLIMITED:
            length = shared[i]
            while length < max_length and text[origins[i] + step * length]:
                length += 1
        lengths[i] = length
    return lengths
