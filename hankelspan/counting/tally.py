"""Sort short windows by way of a hash table: most are repeats, which need no sorting."""

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.windows import key_width, sort_windows, symbol_bits

_REPETITIVE = 7  # in text, longer windows recur too seldom for the table to pay


def distinct_windows(
    corpus: Corpus, origins: Array, max_length: int, backward: bool
) -> tuple[Array, Array, Array]:
    """Sorted origins, the symbols that each shares with the last, and how many each stands for.

    Long windows are left with their repeats, as `sort_windows` leaves them.
    """
    if max_length > min(_REPETITIVE, key_width(corpus)):
        return origins, sort_windows(corpus, origins, max_length, backward), np.ones_like(origins)
    step, bits = -1 if backward else 1, symbol_bits(corpus)
    size = 2 << min(len(origins).bit_length(), bits * max_length)
    keys, firsts, repeats = _tally(corpus.text, origins, step, bits, max_length, size)
    order = np.argsort(keys)
    return firsts[order], _shared(keys[order], bits, max_length), repeats[order]


@kernel
def _tally(
    text: Array, origins: Array, step: int, bits: int, length: int, size: int
) -> tuple[Array, Array, Array]:
    """Each distinct window's key, first origin and count. A slot holds a number from 1 on."""
    slots, keys = np.zeros(size, np.uint32), np.empty(len(origins) + 1, np.uint64)
    firsts, repeats = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    count, mask, last = 0, np.uint64(size - 1), len(text) - 1
    for origin in origins:
        packed, going_on = 0, 1
        for depth in range(length):
            symbol = text[np.uint64(min(max(origin + step * depth, 0), last))] * going_on
            packed, going_on = packed << bits | symbol, int(symbol != 0)
        key = np.uint64(packed)
        slot = (key ^ key >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & mask
        while slots[slot] and keys[slots[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            count += 1
            slots[slot], keys[count], firsts[count], repeats[count] = count, key, origin, 0
        repeats[slots[slot]] += 1
    return keys[1 : count + 1], firsts[1 : count + 1], repeats[1 : count + 1]


@kernel
def _shared(keys: Array, bits: int, length: int) -> Array:
    shared = np.zeros(len(keys), np.int32)
    for i in range(1, len(keys)):
        for rest in range(1, length):
            shared[i] += (keys[i] ^ keys[i - 1]) >> np.uint64(rest * bits) == 0
    return shared
