"""Find sequences that overlap, such as sliding windows of one stream or prefixes of one case."""

import math

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.sequences.corpus import Corpus

_BASE = 0x9E3779B97F4A7C15  # of the polynomial hash
_LEAST_SHARE = 0.25  # of the longer sequence, that an overlap has to cover
_SPARE_BITS = 5  # so about one sequence in 32 has an overlap by chance


def fingerprints(corpus: Corpus) -> Array:
    """Return a 64-bit hash of each sequence."""
    return _fingerprints(corpus.text, corpus.bounds)


def overlaps(corpus: Corpus) -> Array:
    """Return rows (a, b, length) where sequence a ends with the first `length` symbols of b.

    The sequences must be distinct. Only overlaps that chance does not explain are listed, by a test
    that needs no model of the source. Among n sequences, the shortest prefix that distinguishes one
    from all others carries about log₂ n bits, and so does the shortest such suffix. An overlap
    counts if it is longer than one of those by enough to carry `_SPARE_BITS` more. It must also
    cover `_LEAST_SHARE` of both sequences. For each a and `length`, only the shortest b is
    considered.
    """
    order = np.argsort(corpus.lengths, kind="stable")
    size = 3 * len(corpus.text) // 2
    backward = corpus.reversed()
    table = np.zeros(size, np.uint64), np.zeros(size, np.int32)
    suffixes = _index_prefixes(backward.text, backward.bounds, len(corpus) - 1 - order, *table)[0][
        ::-1
    ]
    table[0][:] = 0
    prefixes, extensions = _index_prefixes(corpus.text, corpus.bounds, order, *table)
    margin = 1 + _SPARE_BITS / math.log2(len(corpus) + 1)
    needed = margin * prefixes, margin * suffixes
    return _overlaps(corpus.text, corpus.bounds, *table, extensions, *needed)


@inline_kernel
def _hash_symbol(symbol: int) -> np.uint64:
    """Return a well-mixed 64-bit hash of a symbol."""
    mixed = np.uint64(symbol) * np.uint64(_BASE)
    return (mixed ^ (mixed >> np.uint64(31))) * np.uint64(_BASE)


@kernel
def _find_slot(keys: Array, key: np.uint64) -> int:
    """Return the slot that holds `key`, or else the free slot for it, by linear probing."""
    slot = np.int64((key >> np.uint64(20)) % np.uint64(len(keys)))
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) % len(keys)
    return slot  # type: ignore[return-value]


@kernel
def _fingerprints(text: Array, bounds: Array) -> Array:
    """Return the hash of each sequence of a corpus's `text`."""
    hashes = zeros(len(bounds) - 1, np.uint64)
    for row in range(len(hashes)):
        for position in range(bounds[row] + 1, bounds[row + 1]):
            key = hashes[row] * np.uint64(_BASE) + _hash_symbol(text[position])
            hashes[row] = key ^ (key >> np.uint64(29))
    return hashes


@kernel
def _index_prefixes(
    text: Array, bounds: Array, order: Array, keys: Array, owners: Array
) -> tuple[Array, Array]:
    """Fill a hash table with every prefix: its hash in `keys`, its shortest sequence in `owners`.

    `order` lists the sequences by length. Returns two arrays with an entry per sequence: the length
    of its shortest prefix that no other has, and the shortest other sequence that extends it, or
    -1.
    """
    unique = full(len(order), 1, np.int64)
    extensions = full(len(order), -1, np.int64)
    for row in order:
        key = np.uint64(0)
        for length in range(1, bounds[row + 1] - bounds[row]):
            key = key * np.uint64(_BASE) + _hash_symbol(text[bounds[row] + length])
            slot = _find_slot(keys, key)
            if keys[slot] == 0:
                keys[slot], owners[slot] = key, row
                continue
            owner = owners[slot]
            unique[row], unique[owner] = length + 1, max(unique[owner], length + 1)
            if extensions[owner] < 0 and length == bounds[owner + 1] - bounds[owner] - 1:
                extensions[owner] = row
    return unique, extensions


@kernel
def _overlaps(
    text: Array,
    bounds: Array,
    keys: Array,
    owners: Array,
    extensions: Array,
    by_prefix: Array,
    by_suffix: Array,
) -> Array:
    """Return rows (a, b, length) where sequence a ends with the first `length` symbols of b.

    Each suffix is looked up in `keys` and `owners`, and a whole sequence in `extensions`, all from
    `_index_prefixes`. A match must be at least as long as `by_prefix[b]` or `by_suffix[a]`, and
    cover `_LEAST_SHARE` of both sequences.
    """
    matches = empty((len(text), 3), np.int32)
    count = 0
    for row in range(len(bounds) - 1):
        key = np.uint64(0)
        power = np.uint64(1)
        size = bounds[row + 1] - bounds[row] - 1
        for length in range(1, size + 1):
            key += power * _hash_symbol(text[bounds[row + 1] - length])
            power *= np.uint64(_BASE)
            if length < _LEAST_SHARE * size:
                continue
            slot = _find_slot(keys, key)
            other = extensions[row]
            if length < size:
                other = owners[slot] if keys[slot] else -1
            if other < 0 or other == row or length < min(by_prefix[other], by_suffix[row]):
                continue
            if length >= _LEAST_SHARE * (bounds[other + 1] - bounds[other] - 1):
                matches[count, 0], matches[count, 1], matches[count, 2] = row, other, length
                count += 1
    return matches[:count]
