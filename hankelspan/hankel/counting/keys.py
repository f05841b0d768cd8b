"""A *key* packs a window's first symbols into one int64, so that keys sort as windows do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.allocation import zeros
from hankelspan.compiled import Array, inline_kernel, kernel, leading_zeros

LAST_KEY = 2**63 - 1
_BATCH = 1024  # keys that are renumbered together


@dataclass(frozen=True)
class Packing:
    """The bit layout of keys over the symbols 1..`symbols`.

    The first symbol takes the highest bits, and zeros pad a short window. There is room for one
    extra symbol, so that a bound can lie past all the others.
    """

    symbols: int

    @property
    def bits(self) -> int:
        """The number of bits that each symbol takes."""
        return (self.symbols + 1).bit_length()

    @property
    def width(self) -> int:
        """The number of symbols that a key holds."""
        return 63 // self.bits

    def key(self, string: Sequence[int]) -> int:
        """Pack a string of at most `width` symbols into a key."""
        return sum(int(s) << (self.width - 1 - i) * self.bits for i, s in enumerate(string))

    def string(self, key: int) -> list[int]:
        """Return the symbol codes packed in `key`; [] for the open range ends 0 and `LAST_KEY`."""
        shifts = range((self.width - 1) * self.bits, -1, -self.bits)
        symbols = ((key % LAST_KEY) >> shift & (1 << self.bits) - 1 for shift in shifts)
        return [symbol for symbol in symbols if symbol]

    def renumbered(self, keys: Array, codes: Array, to: Packing, longest: int) -> Array:
        """Repack keys in the layout `to`, with each symbol s replaced by the ascending `codes[s]`.

        Symbols beyond its width are dropped. `longest` is the most symbols that any key holds. If
        nothing would change, `keys` itself is returned.
        """
        if self.bits == to.bits and codes[-1] == len(codes) - 1:
            return keys
        return _renumber(keys, codes, self.bits, to.bits, min(longest, self.width, to.width))

    def bound_among(self, bound: int, codes: Array) -> int:
        """Translate `bound`, a packed string that bounds a key range, to a smaller alphabet's key.

        A string over that alphabet sorts below the result if and only if it sorted below `bound`.
        `codes[s]` is this packing's code for the smaller alphabet's symbol s, and ascends from 0.
        The first symbol of `bound` that the alphabet lacks becomes the next higher one, and the
        symbols after it are dropped.
        """
        local = []
        for symbol in self.string(bound):
            local.append(int(np.searchsorted(codes, symbol)))
            if local[-1] == len(codes) or codes[local[-1]] != symbol:
                break
        return Packing(len(codes) - 1).key(local) if local else bound


@inline_kernel
def common_prefix_length(one: int, other: int, bits: int) -> int:
    """Return how many leading symbols two keys share, at `bits` a symbol, counting zero padding."""
    unused_bits = 64 - 63 // bits * bits
    return np.uint8(leading_zeros(np.uint64(one ^ other)) - unused_bits) // np.uint8(bits)  # type: ignore[return-value]


@kernel
def _renumber(keys: Array, codes: Array, bits: int, new_bits: int, length: int) -> Array:
    """Repack the first `length` symbols of each key at `new_bits` each, mapped through `codes`.

    It goes a symbol at a time through a batch, which stays in the cache and vectorises.
    """
    new_keys = zeros(len(keys), np.int64)
    mask = (1 << bits) - 1
    for first in range(0, len(keys), _BATCH):
        old, new = keys[first : first + _BATCH], new_keys[first : first + _BATCH]
        for depth in range(1, length + 1):
            shift, new_shift = (63 // bits - depth) * bits, (63 // new_bits - depth) * new_bits
            for i in range(len(old)):
                new[i] |= codes[np.uint64(old[i] >> shift & mask)] << new_shift
    return new_keys
