"""Sort windows of any length lexicographically, one key's worth of symbols at a time.

A window is given by its origin: its int32 position in the corpus's text.
"""

import numpy as np

from hankelspan.allocation import empty, full
from hankelspan.compiled import Array, kernel, leading_zeros
from hankelspan.hankel.counting.keys import Packing, common_prefix_length
from hankelspan.hankel.counting.statistic import UNLIMITED
from hankelspan.sequences.corpus import Corpus

_FEW = 32  # below this, insertion sort beats a radix pass
_BATCH = 128  # windows that are packed together


def sort_windows(corpus: Corpus, origins: Array, max_length: int) -> tuple[Array, Array, Array]:
    """Sort the substrings (windows) of up to `max_length` symbols at the text indices `origins`.

    Returns the sorted origins; each window's common prefix length with the previous one, or
    `UNLIMITED` if the two are equal; and each window's length. NumPy's vectorised sort orders them
    by their first symbols, and a kernel resolves the ties.
    """
    keys = keys_at(corpus, origins, max_length)
    order = np.argsort(keys)
    origins = origins[order]
    bits = Packing(corpus.symbols).bits
    shared = _sort(corpus.text, origins, keys[order], bits, max_length)
    return origins, shared, _lengths(corpus.text, origins, shared, max_length)


def keys_at(corpus: Corpus, origins: Array, max_length: int) -> Array:
    """Return an int64 sort key for the substring of `corpus.text` at each index in `origins`.

    A key packs up to `max_length` symbols, the first in its highest bits, but no more than
    `Packing.width`. So longer substrings that differ may have equal keys.
    """
    keys = np.empty(len(origins), np.int64)
    _pack(corpus.text, origins, 0, Packing(corpus.symbols).bits, max_length, keys)
    return keys


@kernel
def _pack(text: Array, origins: Array, offset: int, bits: int, count: int, keys: Array) -> None:
    """Fill `keys` with up to `count` symbols of `text` from each of `origins` plus `offset`.

    A symbol takes `bits` bits, and a key stops at a zero. Going a symbol at a time through a batch
    lets the processor overlap its cache misses.
    """
    last = len(text) - 1
    for first in range(0, len(origins), _BATCH):
        batch, packed = origins[first : first + _BATCH], keys[first : first + _BATCH]
        shift = (63 // bits - 1) * bits
        for i in range(len(batch)):
            packed[i] = text[np.uint64(batch[i] + offset)] << shift
        for depth in range(offset + 1, offset + min(count, 63 // bits)):
            previous_mask = (1 << bits) - 1 << shift
            shift -= bits
            for i in range(len(batch)):
                symbol = text[np.uint64(min(batch[i] + depth, last))]
                packed[i] |= (symbol << shift) * (packed[i] & previous_mask != 0)


@kernel
def _insertion_sort(keys: Array, origins: Array, low: int, high: int) -> None:
    """Sort `keys[low:high]` in place by insertion, and `origins` with them."""
    for i in range(low + 1, high):
        key = keys[i]
        origin = origins[i]
        j = i
        while j > low and keys[j - 1] > key:
            keys[j], origins[j] = keys[j - 1], origins[j - 1]
            j -= 1
        keys[j], origins[j] = key, origin


@kernel
def _sort_keys(
    keys: Array,
    origins: Array,
    low: int,
    high: int,
    spare_keys: Array,
    spare_origins: Array,
    stack: Array,
) -> None:
    """Sort `keys[low:high]` in place by MSD radix sort, and `origins` with them.

    A range's digit is the eight highest bits in which its keys differ. The last three arguments are
    scratch space.
    """
    ends = empty(257, np.int64)
    stack[0, 0], stack[0, 1] = low, high
    top = 1
    while top:
        top -= 1
        low = stack[top, 0]
        high = stack[top, 1]
        differing = 0
        for i in range(low, high):
            differing |= keys[i] ^ keys[low]
        if not differing:
            continue
        shift = max(56 - leading_zeros(differing), 0)
        for digit in range(257):
            ends[digit] = 0
        for i in range(low, high):
            ends[(keys[i] >> shift & 255) + 1] += 1
            spare_keys[i], spare_origins[i] = keys[i], origins[i]
        ends[0] = low
        for digit in range(256):
            ends[digit + 1] += ends[digit]
        for i in range(low, high):
            digit = spare_keys[i] >> shift & 255
            keys[ends[digit]], origins[ends[digit]] = spare_keys[i], spare_origins[i]
            ends[digit] += 1
        for digit in range(256):
            if ends[digit] - low > _FEW:
                stack[top, 0] = low
                stack[top, 1] = ends[digit]
                top += 1
            elif ends[digit] - low > 1:
                _insertion_sort(keys, origins, low, ends[digit])
            low = ends[digit]


@kernel
def _sort(text: Array, origins: Array, keys: Array, bits: int, max_length: int) -> Array:
    """Finish sorting `origins` in place, by the substrings of `text` that start there.

    They are already ordered by `keys`, which pack their first symbols in `bits` bits each and are
    overwritten. Returns each substring's common prefix length with the previous one, or `UNLIMITED`
    if they are equal up to `max_length`. Each range (low, high, offset) on the stack `ties` agrees
    on `offset` symbols, and is sorted by its next key.
    """
    count = len(origins)
    width = 63 // bits
    shared = full(count, UNLIMITED, np.int32)
    spare_keys = empty(count, np.int64)  # pages that are never written cost nothing
    spare, stack = empty(count, np.int32), empty((8 * 256, 2), np.int64)
    ties = empty((count // 2 + 1, 3), np.int32)
    ties[0, 0], ties[0, 1], ties[0, 2] = 0, count, 0
    top = min(count, 1)
    while top:
        top -= 1
        # Adding 0 widens to int64, so that the kernels below compile for one type only.
        low, high, offset = ties[top, 0] + 0, ties[top, 1] + 0, ties[top, 2] + 0
        if offset:
            _pack(text, origins[low:high], offset, bits, max_length - offset, keys[low:high])
            if high - low > _FEW:
                _sort_keys(keys, origins, low, high, spare_keys, spare, stack)
            else:
                _insertion_sort(keys, origins, low, high)
        for i in range(low + 1, high + 1):
            if i < high and keys[i] == keys[low]:
                continue
            if i < high:
                shared[i] = offset + common_prefix_length(keys[i], keys[low], bits)
            if i - low > 1 and keys[low] & (1 << bits) - 1 and offset + width < max_length:
                ties[top, 0] = low
                ties[top, 1] = i
                ties[top, 2] = offset + width
                top += 1
            low = i
    if count:
        shared[0] = 0
    return shared


@kernel
def _lengths(text: Array, origins: Array, shared: Array, max_length: int) -> Array:
    """Return the length of the substring of `text` that starts at each of the sorted `origins`.

    It ends at a 0 or after `max_length` symbols. `shared` has the length of its common prefix with
    the previous substring, which need not be scanned again.
    """
    lengths = empty(len(origins), np.int32)
    length = 0
    for i in range(len(origins)):
        if shared[i] != UNLIMITED:
            length = shared[i]
            while length < max_length and text[origins[i] + length]:
                length += 1
        lengths[i] = length
    return lengths
