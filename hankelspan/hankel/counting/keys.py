"""A *key* packs the first symbols of a window into one int64, so that keys sort as windows do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from hankelspan.compiled import Array, inline_kernel, kernel

LAST_KEY = 2**63 - 1
_BATCH = 1024  # keys that are renumbered together

# These compile to one instruction each, and work only inside kernels.
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


@dataclass(frozen=True)
class Packing:
    """Keys over the symbols 1..`symbols`. The first is highest, and zeros pad a short window.

    There is room for one symbol more, so that a bound can lie past all of them.
    """

    symbols: int

    @property
    def bits(self) -> int:
        return (self.symbols + 1).bit_length()

    @property
    def width(self) -> int:
        """How many symbols a key holds."""
        return 63 // self.bits

    def key(self, string: Sequence[int]) -> int:
        return sum(int(s) << (self.width - 1 - i) * self.bits for i, s in enumerate(string))

    def string(self, key: int) -> list[int]:
        """The empty string for 0 and for LAST_KEY, which stand for no bound."""
        shifts = range((self.width - 1) * self.bits, -1, -self.bits)
        found = ((key % LAST_KEY) >> shift & (1 << self.bits) - 1 for shift in shifts)
        return [symbol for symbol in found if symbol]

    def renumbered(self, keys: Array, codes: Array, to: Packing, longest: int) -> Array:
        """With each symbol s as `codes[s]`, and cut to the width of `to`."""
        if self.bits == to.bits and codes[-1] == len(codes) - 1:
            return keys
        return _renumber(keys, codes, self.bits, to.bits, min(longest, self.width, to.width))

    def bound_among(self, bound: int, codes: Array) -> int:
        """The key that parts windows over `codes` alone, in their own numbering, as `bound` does.

        `codes` ascends from 0. A symbol that it lacks is rounded up, and what follows is dropped.
        """
        own = []
        for symbol in self.string(bound):
            own.append(int(np.searchsorted(codes, symbol)))
            if own[-1] == len(codes) or codes[own[-1]] != symbol:
                break
        return Packing(len(codes) - 1).key(own) if own else bound


@inline_kernel
def agreeing(one: int, other: int, bits: int) -> int:
    """How many symbols two keys have in common before they differ, padding included."""
    spare = 64 - 63 // bits * bits
    return np.uint8(leading_zeros(np.uint64(one ^ other)) - spare) // np.uint8(bits)  # type: ignore[return-value]


@kernel
def _renumber(keys: Array, codes: Array, bits: int, new_bits: int, length: int) -> Array:
    """A symbol at a time through a batch, which stays in the cache and makes a vector loop."""
    found = np.zeros(len(keys), np.int64)
    mask = (1 << bits) - 1
    for first in range(0, len(keys), _BATCH):
        old, new = keys[first : first + _BATCH], found[first : first + _BATCH]
        for depth in range(1, length + 1):
            shift, new_shift = (63 // bits - depth) * bits, (63 // new_bits - depth) * new_bits
            for i in range(len(old)):
                new[i] |= codes[np.uint64(old[i] >> shift & mask)] << new_shift
    return found
