"""Arrays of strings that carry their own symbols, so that they mean the same in every task.

A string's *code* is its value as a number in an odd base, modulo 2⁶⁴. A *short* string is fully
determined by its code and length. A *long* one, whose code is only a hash, also points into a text.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, kernel

NO_TEXT, NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)


def code_base(symbols: int) -> np.uint64:
    """Return the base of string codes: the smallest odd number above `symbols`, and at least 3."""
    return np.uint64(max(symbols + 1, 3) | 1)


def exact_length(symbols: int) -> int:
    """Return the greatest length up to which strings have unique 64-bit integer codes.

    `symbols` is the size of the alphabet.
    """
    return int(63.9 / math.log2(code_base(symbols)))


def powers_of(base: np.uint64, highest: int) -> Array:
    """Return `base` to the powers 0..`highest`, modulo 2⁶⁴."""
    factors = np.full(highest + 1, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


@dataclass(frozen=True)
class Strings:
    """An array of strings over 1..`symbols`, each with a uint64 `code` and an int32 `length`.

    A long string i is also `text[start[i] : start[i] + length[i]]`. If no string is long, `start`
    and `text` may be empty.
    """

    symbols: int
    code: Array
    length: Array
    start: Array
    text: Array

    @classmethod
    def at(cls, text: Array, symbols: int, start: Array, length: Array) -> Strings:
        """Return the substrings of an int32 `text` with the given starts and lengths.

        The time taken does not depend on how much they overlap.
        """
        start, length = start.astype(np.int64), length.astype(np.int32)
        base = code_base(symbols)
        running = _running_codes(text, base)
        powers = powers_of(base, int(length.max(initial=0)))
        code = running[start + length] - running[start] * powers[length]
        return cls(symbols, code, length, start, text).compacted()

    @classmethod
    def concatenate(cls, parts: Sequence[Strings]) -> Strings:
        """Join arrays of strings over the same alphabet, in order."""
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
        """Return the number of strings."""
        return len(self.code)

    def __getitem__(self, which: Array | slice) -> Strings:
        """Select strings by indices, a mask or a slice. The text is shared, not compacted."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)
        start, text = (self.start[which], self.text[:]) if len(self.text) else (NO_STARTS, NO_TEXT)
        return Strings(self.symbols, self.code[which], self.length[which], start, text)

    @property
    def long(self) -> Array:
        """The indices of the strings that are too long to have a unique 64-bit integer code."""
        return np.flatnonzero(self.length > exact_length(self.symbols))

    def compacted(self) -> Strings:
        """Return the same strings with their shared text buffer cut to a minimum, for storage.

        Only the strings that are too long for their integer code to identify them need any text.
        """
        if not len(self.text) or not len(long := self.long):
            return replace(self, start=NO_STARTS, text=NO_TEXT)
        start = np.zeros(len(self), np.int64)
        text, start[long] = _compact_text(self.text, self.start[long], self.length[long])
        return replace(self, start=start, text=text)

    def reversed(self) -> Strings:
        """Return each string reversed, in the same order."""
        strings = self.compacted()
        long = self.long
        code = _reverse_digits(self.code, code_base(self.symbols))
        if not len(long):
            return replace(strings, code=code)
        text = strings.text[::-1].copy()
        start = len(strings.text) - strings.start - self.length
        code[long] = Strings.at(text, self.symbols, start[long], self.length[long]).code
        return Strings(self.symbols, code, self.length, start, text)

    def without_last_symbol(self) -> Strings:
        """Return each string without its last symbol. The empty string stays empty.

        A string's code is its symbols read as the digits of a number, modulo 2⁶⁴. The base is odd,
        and so invertible: the last digit can be divided out even of a code that has overflowed.
        """
        base = code_base(self.symbols)
        long = self.long
        code = self.code // base
        if len(long):
            last = self.text[self.start[long] + self.length[long] - 1].astype(np.uint64)
            code[long] = (self.code[long] - last) * np.uint64(pow(int(base), -1, 2**64))
        return replace(self, code=code, length=np.maximum(self.length - 1, 0))

    def heads(self, length: int) -> Array:
        """Return the code of each string's first `length` symbols.

        Every string must be at least that long, and `length` at most `exact_length`.
        """
        powers = powers_of(code_base(self.symbols), exact_length(self.symbols))
        long = self.long
        codes: Array = self.code // powers[np.minimum(self.length - length, len(powers) - 1)]
        if len(long):
            symbols = self.text[self.start[long, None] + np.arange(length)]
            codes[long] = symbols.astype(np.uint64) @ powers[:length][::-1]
        return codes

    def to_array(self, length: int) -> Array:
        """Return the symbols of strings that all have that length, of shape (strings, length)."""
        if length > exact_length(self.symbols):
            return self.text[self.start[:, None] + np.arange(length)]
        base = code_base(self.symbols)
        digits: Array = self.code[:, None] // powers_of(base, length)[:length][::-1] % base
        return digits.astype(np.int32)


@kernel
def _running_codes(text: Array, base: np.uint64) -> Array:
    """Return every prefix of `text`, from the empty one, as a number in `base` modulo 2⁶⁴."""
    codes = zeros(len(text) + 1, np.uint64)
    for i in range(len(text)):
        codes[i + 1] = codes[i] * base + np.uint64(text[i])
    return codes


@kernel
def _reverse_digits(codes: Array, base: np.uint64) -> Array:
    """Return each code with its digits in `base` reversed: the code of the reversed string.

    This holds for short strings only. No symbol is 0, so no length is needed.
    """
    reversed_codes = zeros(len(codes), np.uint64)
    for i in range(len(codes)):
        rest = codes[i]
        while rest:
            reversed_codes[i] = reversed_codes[i] * base + rest % base
            rest = rest // base
    return reversed_codes


@kernel
def _compact_text(text: Array, start: Array, length: Array) -> tuple[Array, Array]:
    """Return the text that the substrings cover, and each substring's start in it.

    `offsets` first holds the number of substrings that begin at a position minus those that end
    there, and is then overwritten with the position's index in the result.
    """
    offsets = zeros(len(text) + 1, np.int32)
    kept = empty(len(text), np.int32)
    for i in range(len(start)):
        offsets[start[i]] += 1
        offsets[start[i] + length[i]] -= 1
    size = coverage = 0
    for i in range(len(text)):
        coverage += offsets[i]
        offsets[i] = size
        kept[size] = text[i]
        size += coverage > 0
    return kept[:size].copy(), offsets[start]
