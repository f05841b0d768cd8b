"""Strings as references into the corpus, compared in constant time.

A string's *code* is its value as a number in an odd base, modulo 2⁶⁴. Codes tell short strings
apart exactly. Longer strings with equal codes are compared symbol by symbol, so no result rests
on a hash.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.counting.corpus import Corpus


def code_base(corpus: Corpus) -> np.uint64:
    return np.uint64(max(corpus.symbols + 1, 3) | 1)


@dataclass(frozen=True)
class Strings:
    """String i is `text[start[i] : start[i] + length[i]]`. Dtypes: int32, int32, uint64."""

    start: Array
    length: Array
    code: Array

    @classmethod
    def at(cls, corpus: Corpus, start: Array, length: Array) -> Strings:
        start, length = start.astype(np.int32), length.astype(np.int32)
        return cls(start, length, _codes(corpus.text, start, length, code_base(corpus)))

    @classmethod
    def concatenate(cls, parts: Sequence[Strings]) -> Strings:
        return cls(
            np.concatenate([part.start for part in parts]),
            np.concatenate([part.length for part in parts]),
            np.concatenate([part.code for part in parts]),
        )

    def to_array(self) -> Array:
        """The stored form, int32: a row for each string of its start, length and code."""
        return np.column_stack(
            [self.start, self.length, self.code.astype("<u8").view("<i4").reshape(-1, 2)]
        )

    @classmethod
    def from_array(cls, table: Array) -> Strings:
        return cls(
            table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy().view("<u8")[:, 0].copy()
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: Array | slice) -> Strings:
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)
        return Strings(self.start[which], self.length[which], self.code[which])

    def spelled(self, corpus: Corpus) -> Array:
        """The symbols of all the strings, end to end."""
        offsets = np.cumsum(self.length, dtype=np.int64) - self.length
        shift = np.repeat(self.start - offsets, self.length)
        return corpus.text.take(shift + np.arange(len(shift)))


class StringSet:
    """The distinct members of `strings`, numbered in order of first appearance."""

    def __init__(self, corpus: Corpus, strings: Strings) -> None:
        self._text = corpus.text
        self._exact = int(63.9 / math.log2(code_base(corpus)))
        self._slots, self.first, self.numbers = _insert(
            self._text, self._exact, strings.start, strings.length, strings.code
        )
        self.members = strings[self.first]

    def find(self, strings: Strings) -> Array:
        """Each string's number, or -1 where it is no member."""
        held = self._slots, self.members.start, self._text, self._exact
        return _find(*held, strings.start, strings.length, strings.code)

    def holds(self, strings: Strings) -> Array:
        return self.find(strings) >= 0


@kernel
def _codes(text: Array, start: Array, length: Array, base: np.uint64) -> Array:
    codes = np.zeros(len(start), np.uint64)
    for i in range(len(start)):
        for position in range(start[i], start[i] + length[i]):
            codes[i] = codes[i] * base + np.uint64(text[position])
    return codes


@inline_kernel
def _home(code: int, slots: int) -> int:
    mixed = np.uint64(code) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(32)) & (slots - 1)  # type: ignore[return-value]


@kernel
def _same(text: Array, one: int, other: int, length: int) -> bool:
    matched = length if one == other else 0
    while matched < length and text[one + matched] == text[other + matched]:
        matched += 1
    return matched == length


@kernel
def _grown(slots: Array) -> Array:
    larger = np.full((4 * len(slots), 2), -1, np.int64)
    for old in range(len(slots)):
        if slots[old, 1] >= 0:
            slot = _home(slots[old, 0], len(larger))
            while larger[slot, 1] >= 0:
                slot = (slot + 1) & (len(larger) - 1)
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
    return larger


@kernel
def _fill(
    slots: Array, text: Array, exact: int, start: Array, length: Array, code: Array,
    first: Array, numbers: Array, begin: int, count: int,
) -> tuple[int, int]:  # fmt: skip
    """Insert from `begin` on, until done or half full. A slot is (code, length << 32 | number)."""
    for i in range(begin, len(start)):
        if 2 * count >= len(slots):
            return i, count
        slot = _home(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                held = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _same(text, start[first[held]], start[i], length[i]):
                    numbers[i] = held
                    break
            slot = (slot + 1) & (len(slots) - 1)
        else:
            slots[slot, 0], slots[slot, 1] = np.int64(code[i]), np.int64(length[i]) << 32 | count
            first[count], numbers[i] = i, count
            count += 1
    return len(start), count


def _insert(
    text: Array, exact: int, start: Array, length: Array, code: Array
) -> tuple[Array, Array, Array]:
    slots = np.full((1024, 2), -1, np.int64)
    first, numbers = np.empty(len(start), np.int32), np.empty(len(start), np.int32)
    done, count = 0, 0
    while True:
        done, count = _fill(slots, text, exact, start, length, code, first, numbers, done, count)
        if done == len(start):
            return slots, first[:count].copy(), numbers
        slots = _grown(slots)


@kernel
def _find(
    slots: Array, held_start: Array, text: Array, exact: int,
    start: Array, length: Array, code: Array,
) -> Array:  # fmt: skip
    found = np.full(len(start), -1, np.int32)
    for i in range(len(start)):
        slot = _home(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                held = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _same(text, held_start[held], start[i], length[i]):
                    found[i] = held
                    break
            slot = (slot + 1) & (len(slots) - 1)
    return found
