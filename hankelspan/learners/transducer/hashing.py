"""64-bit hash keys for short sequences of integers, and a linear-probing table of such keys."""

import numpy as np

from hankelspan.allocation import full
from hankelspan.compiled import Array, inline_kernel, kernel

_MAX_PROBES = 64


@inline_kernel
def extend_key(key: np.uint64, number: int) -> np.uint64:
    """Return the key of a sequence with `number` appended, given the sequence's key.

    Start from 0 for the empty sequence. The result is never 0, which marks a free slot.
    """
    mixed = (key ^ np.uint64(2 * number + 2)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)


@inline_kernel
def find_slot(table: Array, key: np.uint64) -> int:
    """Return the slot that holds `key`, or else the free slot where it belongs.

    The table has 2ⁿ + 1 slots. The last is an overflow slot, which never holds a key and is
    returned when every probed slot holds another key.
    """
    mask = len(table) - 2
    slot = np.int64(key >> np.uint64(32)) & mask
    for _ in range(_MAX_PROBES):
        if table[slot] == key or table[slot] == 0:
            return slot  # type: ignore[return-value]
        slot = (slot + 1) & mask
    return mask + 1


def empty_table(keys: int) -> Array:
    """Return an empty uint64 hash table that `keys` entries will fill at most halfway."""
    return np.zeros((2 << int(keys).bit_length()) + 1, np.uint64)


@kernel
def insert_keys(table: Array, keys: Array) -> Array:
    """Insert distinct `keys`, and return for each slot its index in `keys`, or -1 if it is free.

    A key for which `find_slot` finds no free slot is silently left out.
    """
    indices = full(len(table), -1, np.int32)
    for index in range(len(keys)):
        slot = find_slot(table, keys[index])
        if slot < len(table) - 1:
            table[slot] = keys[index]
            indices[slot] = index
    return indices
