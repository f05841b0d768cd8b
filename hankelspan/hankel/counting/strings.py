"""Strings that carry their symbols, so that they mean the same in every task.

A string's *code* is its value as a number in an odd base, modulo 2⁶⁴. A short string is nothing but
its code and its length. Only a longer one, whose code is a mere hash, points into a text.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array, kernel

NO_TEXT, NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)


def code_base(symbols: int) -> np.uint64:
    return np.uint64(max(symbols + 1, 3) | 1)


def exact_length(symbols: int) -> int:
    """The longest string that its code tells from all others."""
    return int(63.9 / math.log2(code_base(symbols)))


def powers_of(base: np.uint64, highest: int) -> Array:
    factors = np.full(highest + 1, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


@dataclass(frozen=True)
class Strings:
    """Strings over 1..`symbols`, by uint64 `code` and int32 `length`. A long string i is also
    `text[start[i] : start[i] + length[i]]`; where none is long, both arrays may be empty."""

    symbols: int
    code: Array
    length: Array
    start: Array
    text: Array

    @classmethod
    def at(cls, text: Array, symbols: int, start: Array, length: Array) -> Strings:
        """Pieces of an int32 text, in time that does not depend on how much they overlap."""
        start, length = start.astype(np.int64), length.astype(np.int32)
        base = code_base(symbols)
        running = _running_codes(text, base)
        powers = powers_of(base, int(length.max(initial=0)))
        code = running[start + length] - running[start] * powers[length]
        return cls(symbols, code, length, start, text).compacted()

    @classmethod
    def concatenate(cls, parts: Sequence[Strings]) -> Strings:
        code = np.concatenate([part.code for part in parts])
        length = np.concatenate([part.length for part in parts])
        if not any(len(part.text) for part in parts):
            return cls(parts[0].symbols, code, length, NO_STARTS, NO_TEXT)
        offsets = np.cumsum([0, *(len(part.text) for part in parts)])
        starts = [
            part.start + offset if len(part.text) else np.zeros(len(part), np.int64)
            for part, offset in zip(parts, offsets, strict=False)
        ]
        text = np.concatenate([part.text for part in parts])
        return cls(parts[0].symbols, code, length, np.concatenate(starts), text)

    def __len__(self) -> int:
        return len(self.code)

    def __getitem__(self, which: Array | slice) -> Strings:
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)
        start, text = (self.start[which], self.text[:]) if len(self.text) else (NO_STARTS, NO_TEXT)
        return Strings(self.symbols, self.code[which], self.length[which], start, text)

    @property
    def long(self) -> Array:
        return np.flatnonzero(self.length > exact_length(self.symbols))

    def compacted(self) -> Strings:
        """As they are stored: with only those parts of the text that long strings cover."""
        if not len(self.text) or not len(long := self.long):
            return replace(self, start=NO_STARTS, text=NO_TEXT)
        start = np.zeros(len(self), np.int64)
        text, start[long] = _covered(self.text, self.start[long], self.length[long])
        return replace(self, start=start, text=text)

    def reversed(self) -> Strings:
        strings = self.compacted()
        long = self.long
        code = _reverse_digits(self.code, code_base(self.symbols))
        if not len(long):
            return replace(strings, code=code)
        text = strings.text[::-1].copy()
        start = len(strings.text) - strings.start - self.length
        code[long] = Strings.at(text, self.symbols, start[long], self.length[long]).code
        return Strings(self.symbols, code, self.length, start, text)

    def shortened(self) -> Strings:
        """Each without its last symbol. The base is odd, so even a hash can be divided by it."""
        base = code_base(self.symbols)
        long = self.long
        code = self.code // base
        if len(long):
            last = self.text[self.start[long] + self.length[long] - 1].astype(np.uint64)
            code[long] = (self.code[long] - last) * np.uint64(pow(int(base), -1, 2**64))
        return replace(self, code=code, length=np.maximum(self.length - 1, 0))

    def heads(self, length: int) -> Array:
        """The codes of the first `length` symbols of strings that have as many. It is short."""
        powers = powers_of(code_base(self.symbols), exact_length(self.symbols))
        long = self.long
        codes: Array = self.code // powers[np.minimum(self.length - length, len(powers) - 1)]
        if len(long):
            symbols = self.text[self.start[long, None] + np.arange(length)]
            codes[long] = symbols.astype(np.uint64) @ powers[:length][::-1]
        return codes

    def spelled(self, length: int) -> Array:
        """The symbols of strings that are all that long, a row for each."""
        if length > exact_length(self.symbols):
            return self.text[self.start[:, None] + np.arange(length)]
        base = code_base(self.symbols)
        digits: Array = self.code[:, None] // powers_of(base, length)[:length][::-1] % base
        return digits.astype(np.int32)


@kernel
def _running_codes(text: Array, base: np.uint64) -> Array:
    codes = np.zeros(len(text) + 1, np.uint64)
    for i in range(len(text)):
        codes[i + 1] = codes[i] * base + np.uint64(text[i])
    return codes


@kernel
def _reverse_digits(codes: Array, base: np.uint64) -> Array:
    """No symbol is 0, so a short string's digits end where its code does."""
    found = np.zeros(len(codes), np.uint64)
    for i in range(len(codes)):
        rest = codes[i]
        while rest:
            found[i] = found[i] * base + rest % base
            rest = rest // base
    return found


@kernel
def _covered(text: Array, start: Array, length: Array) -> tuple[Array, Array]:
    """The union of the pieces, and where each begins in it. `place` first holds how many pieces
    begin at a position less how many end there, and then the position's new place."""
    place = np.zeros(len(text) + 1, np.int32)
    kept = np.empty(len(text), np.int32)
    for i in range(len(start)):
        place[start[i]] += 1
        place[start[i] + length[i]] -= 1
    size = depth = 0
    for i in range(len(text)):
        depth += place[i]
        place[i] = size
        kept[size] = text[i]
        size += depth > 0
    return kept[:size].copy(), place[start]
