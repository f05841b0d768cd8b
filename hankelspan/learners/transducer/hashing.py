"""Short runs of numbers as 64-bit keys, and a table that finds them by linear probing."""

import numpy as np

from hankelspan.compiled import Array, inline_kernel, kernel

_PROBES = 64


@inline_kernel
def extended(key: np.uint64, number: int) -> np.uint64:
    """The key of a run with one more number. No key is 0, which marks a free slot."""
    mixed = (key ^ np.uint64(2 * number + 2)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)


@inline_kernel
def slot_of(table: Array, key: np.uint64) -> int:
    """The slot that holds `key`, or else the free one where it belongs. Where all that it may take
    are taken, the last slot, which is no key's own. The table has 2ⁿ + 1 slots."""
    mask = len(table) - 2
    slot = np.int64(key >> np.uint64(32)) & mask
    for _ in range(_PROBES):
        if table[slot] == key or table[slot] == 0:
            return slot  # type: ignore[return-value]
        slot = (slot + 1) & mask
    return mask + 1


def empty_table(keys: int) -> Array:
    """With room for that many keys, and as much to spare."""
    return np.zeros((2 << int(keys).bit_length()) + 1, np.uint64)


@kernel
def enter(table: Array, keys: Array) -> Array:
    """Put in the distinct `keys`, and give each slot's place among them, or -1."""
    places = np.full(len(table), -1, np.int32)
    for place in range(len(keys)):
        slot = slot_of(table, keys[place])
        if slot < len(table) - 1:
            table[slot], places[slot] = keys[place], place
    return places
