"""Hash sets of strings. Long strings with equal codes are compared, so collisions do no harm."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.hankel.counting.strings import Strings, code_base, exact_length

_BITSET_CODES = 1 << 27  # codes below this take a bit each
HELD_BYTES = 40  # of memory, for a string in a `StringSet`


class StringSet:
    """A hash set that numbers the distinct `strings` in order of first appearance.

    `members` are the distinct strings, `first` is each member's first index in `strings`, and
    `numbers` is the member number of each of `strings`.
    """

    def __init__(self, strings: Strings) -> None:
        """Build a hash set of `strings`.

        `members` are the distinct strings, `first[m]` is the index of member m's first occurrence,
        and `numbers[i]` is the member that string i equals.
        """
        self._exact = exact_length(strings.symbols)
        self._slots = np.full((0, 2), -1, np.int64)
        first = np.empty(len(strings), np.int32)
        self.numbers = np.empty(len(strings), np.int32)
        done = 0
        count = 0
        size = 2 << min(len(strings).bit_length(), 17)
        while done < len(strings) or not len(self._slots):
            larger = np.full((size, 2), -1, np.int64)  # NumPy asks for huge pages; numba does not
            _rehash(self._slots, larger)
            self._slots = larger
            done, count = _insert(
                self._slots,
                self._exact,
                *_kernel_arguments(strings),
                first,
                self.numbers,
                done,
                count,
            )
            size = min(4 * size, 2 << (count + len(strings) - done).bit_length())
        self.first = first[:count]
        self.members = strings if count == len(strings) else strings[self.first]

    def find(self, strings: Strings) -> Array:
        """Return each string's member number, or -1 if it is not in the set."""
        member_text = self.members.start, self.members.text
        return _find(self._slots, self._exact, *member_text, *_kernel_arguments(strings))

    def holds(self, strings: Strings) -> Array:
        """Return a mask of the strings that are in the set."""
        return self.find(strings) >= 0


class Sieve:
    """A set of strings that only tests membership, with a bitset for the shortest strings.

    Most queries are about those. The bitset, `bits`, is indexed by code; it stays in the cache, and
    a kernel can test it directly. The other strings are behind a Bloom filter. If they are few
    enough, they are kept in a `StringSet`. Otherwise each query reads them again, part by part.
    """

    def __init__(self, parts: Sequence[Strings], room: float = math.inf) -> None:
        """Build the set of all the strings in `parts`, of which there must be at least one.

        A part's arrays may be lazy, and only one part is read at a time. At most `room` strings
        are kept outside the bitset.
        """
        self._parts, self._exact = parts, exact_length(parts[0].symbols)
        bits = np.zeros(_BITSET_CODES // 64 + 1, np.uint64)
        kept: list[Strings] = []
        words = count = 0
        self._lengths = np.zeros(1, bool)
        for part in parts:
            small, others = self._split(part)
            words = max(words, _set_bits(bits, small))
            beyond = others.length.max(initial=0) + 1 - len(self._lengths)
            self._lengths = np.append(self._lengths, np.zeros(max(beyond, 0), bool))
            self._lengths[others.length] = True
            count += len(others)
            kept = [*kept, others] if count <= room else []
        self.bits = bits[: words + 1]
        self._rest = StringSet(Strings.concatenate(kept)) if kept else None
        self._filter = np.zeros(1 << min(max(count.bit_length() - 3, 0), 26), np.uint64)
        for others in kept or self._read_others():
            _fill_filter(self._filter, others.code)

    def holds(self, strings: Strings) -> Array:
        """Return a mask of the strings that are in the set."""
        is_member, doubtful = _test_bitset(
            self.bits, self._exact, self._lengths, self._filter, strings.code, strings.length
        )
        if self._rest:
            is_member[doubtful] = self._rest.holds(strings[doubtful])
        elif len(doubtful):
            asked = StringSet(strings[doubtful])
            found = np.zeros(len(asked.members) + 1, bool)  # the last takes those not asked for
            for others in self._read_others():
                found[asked.find(others)] = True
            is_member[doubtful] = found[asked.numbers]
        return is_member

    def _split(self, part: Strings) -> tuple[Array, Strings]:
        """Read a part, and return the codes that belong in the bitset, and its other strings."""
        strings = part[:]
        small = (strings.code < _BITSET_CODES) & (strings.length <= self._exact)
        return strings.code[small], strings[~small]

    def _read_others(self) -> Iterator[Strings]:
        """Yield the members that are not in the bitset, a part at a time."""
        return (self._split(part)[1] for part in self._parts)


def bitset_length(symbols: int) -> int:
    """Return the length up to which a `Sieve` stores every string in its bitset, at one bit each.

    `symbols` is the size of the alphabet.
    """
    return int(math.log(_BITSET_CODES, int(code_base(symbols))))


def buckets_of(codes: Array, count: int) -> Array:
    """Hash each code to one of `count` buckets, evenly and the same way in every task."""
    mixed = codes.astype(np.uint64, copy=False) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32)
    return (mixed * np.uint64(count) >> np.uint64(32)).astype(np.int16)


def by_bucket(buckets: Array, count: int) -> tuple[Array, list[int]]:
    """Return the stable order that sorts items by bucket, and the `count` + 1 offsets in it."""
    edges = np.cumsum(np.bincount(buckets, minlength=count)).tolist()
    return np.argsort(buckets, kind="stable"), [0, *edges]


def _kernel_arguments(strings: Strings) -> tuple[Array, Array, Array, Array]:
    """Return the arrays (code, length, start, text) of `strings`, for the compiled functions."""
    return strings.code, strings.length, strings.start, strings.text


@inline_kernel
def has_bit(bits: Array, code: np.uint64) -> bool:
    """Return whether bit number `code` is set in `bits`, an array of uint64 words.

    The last word must be zero: a code beyond the array is looked up there, and so gives False.
    """
    word = min(code >> np.uint64(6), np.uint64(len(bits) - 1))
    return bits[word] >> (code & np.uint64(63)) & np.uint64(1) != 0  # type: ignore[no-any-return]


@kernel
def _set_bits(bits: Array, codes: Array) -> int:
    """Set the bit of each code in the uint64 array `bits`; return the highest word set, plus 1."""
    words = 0
    for code in codes:
        bits[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
        words = max(words, np.int64(code >> np.uint64(6)) + 1)  # type: ignore[assignment]
    return words


@inline_kernel
def _filter_bits(code: np.uint64, words: int) -> tuple[np.uint64, np.uint64]:
    """Hash a code to one of a Bloom filter's `words`, a power of two, and a mask of two bits."""
    mixed, one = code * np.uint64(0x9E3779B97F4A7C15), np.uint64(1)
    mask = one << (mixed >> np.uint64(58)) | one << (mixed >> np.uint64(52) & np.uint64(63))
    return mixed >> np.uint64(26) & np.uint64(words - 1), mask


@kernel
def _fill_filter(bloom: Array, codes: Array) -> None:
    """Set the bits of each of `codes` in the Bloom filter `bloom`."""
    for code in codes:
        word, mask = _filter_bits(code, len(bloom))
        bloom[word] |= mask


@kernel
def _test_bitset(
    bits: Array, exact: int, lengths: Array, bloom: Array, code: Array, length: Array
) -> tuple[Array, Array]:
    """Return a mask of the strings found in the bitset `bits`, and the indices of those in doubt.

    The strings are given by `code` and `length`, and only those of up to `exact` symbols can be
    found. Any other is in doubt if its length is set in `lengths`, the mask of the lengths of the
    members outside the bitset, and it passes their Bloom filter `bloom`.
    """
    is_member = empty(len(code), np.bool_)
    doubtful = empty(len(code) + 1, np.int64)
    count = 0
    for i in range(len(code)):
        is_member[i] = length[i] <= exact and has_bit(bits, code[i])
        doubtful[count] = i
        if not is_member[i] and length[i] < len(lengths) and lengths[length[i]]:
            word, mask = _filter_bits(code[i], len(bloom))
            count += bloom[word] & mask == mask
    return is_member, doubtful[:count]


@inline_kernel
def home_slot(code: int, slots: int) -> int:
    """Return the first slot to probe for `code` in a table of `slots` slots, a power of two."""
    mixed = np.uint64(code) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(32)) & (slots - 1)  # type: ignore[return-value]


@kernel
def _substrings_equal(
    text: Array, at: int, other: Array, other_at: int, length: int, known: Array
) -> bool:
    """Return whether `length` symbols of `text` from `at` equal those of `other` from `other_at`.

    `known` caches the last match: its offset between the texts, and the range of `text` known to
    match at that offset. All suffixes of one long string then cost its length only once.
    """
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
def _rehash(slots: Array, larger: Array) -> None:
    """Copy the entries of the hash table `slots` to the empty table `larger`."""
    size = len(larger)
    for old in range(len(slots)):
        if slots[old, 1] >= 0:
            slot = home_slot(slots[old, 0], size)
            while larger[slot, 1] >= 0:
                slot = (slot + 1) & (size - 1)
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]


@kernel
def _insert(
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
    """Insert strings into the hash table `slots` from index `begin`, until done or it is half full.

    Returns the next index and the new `count` of members. `numbers[i]` is set to string i's member
    number, and `first[m]` to the index of member m's first string. String i has the hash `code[i]`,
    and `length[i]` symbols from `start[i]` in `text`. Above `exact` symbols, texts are compared as
    well as hashes. A slot is (code, length << 32 | member number), and holds -1 when free.
    """
    known = zeros(3, np.int64)
    for i in range(begin, len(code)):
        if 2 * count >= len(slots):
            return i, count
        slot = home_slot(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                member = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _substrings_equal(
                    text, start[first[member]], text, start[i], length[i], known
                ):
                    numbers[i] = member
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
    member_start: Array,
    member_text: Array,
    code: Array,
    length: Array,
    start: Array,
    text: Array,
) -> Array:
    """Look up strings in the hash table `slots`, and return each one's member number or -1.

    String i has the hash `code[i]`, and `length[i]` symbols from `start[i]` in `text`. Above
    `exact` symbols hashes can collide, so it is also compared with the stored member's symbols,
    which begin at its `member_start` in `member_text`.
    """
    numbers = full(len(code), -1, np.int32)
    known = zeros(3, np.int64)
    for i in range(len(code)):
        slot = home_slot(code[i], len(slots))
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == np.int64(code[i]) and slots[slot, 1] >> 32 == length[i]:
                member = slots[slot, 1] & 0xFFFFFFFF
                if length[i] <= exact or _substrings_equal(
                    member_text, member_start[member], text, start[i], length[i], known
                ):
                    numbers[i] = member
                    break
            slot = (slot + 1) & (len(slots) - 1)
    return numbers
