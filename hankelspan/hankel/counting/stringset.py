"""Sets of strings. Long strings with equal codes are compared, so no result rests on a hash."""

from __future__ import annotations

import numpy as np

from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.hankel.counting.strings import Strings, exact_length

_SIFTED = 1 << 27  # codes below this take a bit each


class StringSet:
    """The distinct `members` of `strings`, numbered in order of first appearance.

    `first` says where each member first stood, and `numbers` which member each string is.
    """

    def __init__(self, strings: Strings) -> None:
        self._exact = exact_length(strings.symbols)
        self._slots = np.full((0, 2), -1, np.int64)
        first = np.empty(len(strings), np.int32)
        self.numbers = np.empty(len(strings), np.int32)
        done = 0
        count = 0
        size = 2 << min(len(strings).bit_length(), 17)
        while done < len(strings) or not len(self._slots):
            self._slots = _grown(self._slots, size)
            done, count = _fill(
                self._slots, self._exact, *_parts(strings), first, self.numbers, done, count
            )
            size = min(4 * size, 2 << (count + len(strings) - done).bit_length())
        self.first = first[:count]
        self.members = strings if count == len(strings) else strings[self.first]

    def find(self, strings: Strings) -> Array:
        """Each string's number, or -1 where it is no member."""
        held = self.members.start, self.members.text
        return _find(self._slots, self._exact, *held, *_parts(strings))

    def holds(self, strings: Strings) -> Array:
        return self.find(strings) >= 0


class Sieve:
    """A set that only says whether it holds a string. Most are asked about the shortest strings,
    for which it keeps a bit by code: that stays in the cache, and a kernel can test it in passing.
    """

    def __init__(self, strings: Strings) -> None:
        self._exact = exact_length(strings.symbols)
        small = (strings.code < _SIFTED) & (strings.length <= self._exact)
        self.bits = _bits_of(strings.code[small])
        self._rest = StringSet(strings[~small])
        self._lengths = np.bincount(strings.length[~small], minlength=1) > 0

    def holds(self, strings: Strings) -> Array:
        held, doubtful = _sift(self.bits, self._exact, self._lengths, strings.code, strings.length)
        held[doubtful] = self._rest.holds(strings[doubtful])
        return held


def buckets_of(codes: Array, count: int) -> Array:
    """Numbers below `count` that are spread evenly, and the same in every task."""
    mixed = codes.astype(np.uint64, copy=False) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32)
    return (mixed * np.uint64(count) >> np.uint64(32)).astype(np.int16)


def by_bucket(buckets: Array, count: int) -> tuple[Array, list[int]]:
    """The stable order by bucket, and where in it each bucket begins and the last one ends."""
    edges = np.cumsum(np.bincount(buckets, minlength=count)).tolist()
    return np.argsort(buckets, kind="stable"), [0, *edges]


def _parts(strings: Strings) -> tuple[Array, Array, Array, Array]:
    return strings.code, strings.length, strings.start, strings.text


@inline_kernel
def has_bit(bits: Array, code: np.uint64) -> bool:
    """The last word of `bits` is zero, and stands for every code past the others."""
    word = min(code >> np.uint64(6), np.uint64(len(bits) - 1))
    return bits[word] >> (code & np.uint64(63)) & np.uint64(1) != 0  # type: ignore[no-any-return]


@kernel
def _bits_of(codes: Array) -> Array:
    bits = np.zeros((np.int64(codes.max()) if len(codes) else 0) // 64 + 2, np.uint64)
    for code in codes:
        bits[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
    return bits


@kernel
def _sift(
    bits: Array, exact: int, lengths: Array, code: Array, length: Array
) -> tuple[Array, Array]:
    """Which strings have their bit, and which others have a length that the hashed members have."""
    held = np.empty(len(code), np.bool_)
    doubtful = np.empty(len(code) + 1, np.int64)
    count = 0
    for i in range(len(code)):
        held[i] = length[i] <= exact and has_bit(bits, code[i])
        doubtful[count] = i
        count += not held[i] and length[i] < len(lengths) and lengths[length[i]]
    return held, doubtful[:count]


@inline_kernel
def home(code: int, slots: int) -> int:
    mixed = np.uint64(code) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(32)) & (slots - 1)  # type: ignore[return-value]


@kernel
def _same(text: Array, at: int, other: Array, other_at: int, length: int, known: Array) -> bool:
    """`known` holds the last offset between two equal pieces, and the stretch of `text` that is
    known to match there. The suffixes of one long string then cost its length once, not each."""
    low = high = at
    if known[0] == other_at - at and known[1] <= at + length and at <= known[2]:
        low, high = known[1], known[2]
    # Adding 0 gives both pairs one integer type, which numba needs to loop over them.
    for first, last in ((at + 0, low + 0), (high + 0, at + length)):
        for position in range(first, last):
            if text[position] != other[position + other_at - at]:
                return False
    known[0] = other_at - at
    known[1] = min(low, at)
    known[2] = max(high, at + length)
    return True


@kernel
def _grown(slots: Array, size: int) -> Array:
    larger = np.full((size, 2), -1, np.int64)
    for old in range(len(slots)):
        if slots[old, 1] >= 0:
            slot = home(slots[old, 0], size)
            while larger[slot, 1] >= 0:
                slot = (slot + 1) & (size - 1)
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
    return larger


@kernel
def _fill(
    slots: Array,
    exact: int,
    code: Array,
    length: Array,
    start: Array,
    text: Array,
    first: Array,
    numbers: Array,
    begin: int,
    count: int,
) -> tuple[int, int]:
    """Insert from `begin` on, until done or half full. A slot is (code, length << 32 | number)."""
    known = np.zeros(3, np.int64)
    for i in range(begin, len(code)):
        if 2 * count >= len(slots):
            return i, count
        slot = home(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                held = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _same(
                    text, start[first[held]], text, start[i], length[i], known
                ):
                    numbers[i] = held
                    break
            slot = (slot + 1) & (len(slots) - 1)
        else:
            slots[slot, 0] = np.int64(code[i])
            slots[slot, 1] = np.int64(length[i]) << 32 | count
            first[count], numbers[i] = i, count
            count += 1
    return len(code), count


@kernel
def _find(
    slots: Array,
    exact: int,
    held_start: Array,
    held_text: Array,
    code: Array,
    length: Array,
    start: Array,
    text: Array,
) -> Array:
    found = np.full(len(code), -1, np.int32)
    known = np.zeros(3, np.int64)
    for i in range(len(code)):
        slot = home(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                held = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _same(
                    held_text, held_start[held], text, start[i], length[i], known
                ):
                    found[i] = held
                    break
            slot = (slot + 1) & (len(slots) - 1)
    return found
