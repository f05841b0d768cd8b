"""Count the windows of a corpus.

A *window* is the longest occurrence that a statistic counts from one position, its *origin*.
"""

import math

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.sequences.corpus import Corpus

PIECE = 1 << 24  # short windows that are sorted at once


def pieces_for(hankel: HankelSpec, alphabet: int, size: int, longest: int) -> int:
    """Return how many pieces to tally a corpus in, so that each fits in bounded memory.

    The corpus has `alphabet` distinct symbols, `size` symbols and sequence ends in all, and
    sequences of up to `longest` symbols.
    """
    length = min(hankel.max_length, longest)
    light = hankel.at_start or length <= Packing(alphabet).width
    return max(math.ceil(size * (1 if light else 3 + length / 4) / PIECE), 1)


def tally(corpus: Corpus, hankel: HankelSpec, piece: int = 0, pieces: int = 1) -> WindowTable:
    """Count the distinct windows in one of `pieces` equal shares of the origins.

    A window may reach into the next share, so a long sequence needs no overlap. The text may have
    any dtype. Large arrays are allocated here, not in the kernels, since NumPy asks for huge pages.
    """
    packing = Packing(corpus.symbols)
    origins = anchored_origins(corpus, hankel)
    count = len(corpus.text) - 1 if origins is None else len(origins)
    first, last = (count * edge // pieces for edge in (piece, piece + 1))
    length = hankel.max_length
    if length > packing.width:
        length = min(length, int(corpus.lengths.max(initial=0)))
    if origins is None and length <= packing.width:
        text = corpus.text[first + 1 : last + 1 + length]
        keys = _rolling_keys(text, packing.bits, length, np.empty(len(text), np.int64))[
            : last - first
        ]
        keys.sort()
        keys, counts = _count_runs(keys, np.empty(len(keys) + 1, np.int64))
        return WindowTable.short(corpus.symbols, length, keys, counts)
    piece_origins = (
        np.arange(first + 1, last + 1, dtype=np.int32) if origins is None else origins[first:last]
    )
    widened = Corpus(corpus.text.astype(np.int32, copy=False), corpus.symbols)
    return WindowTable.of(widened, piece_origins, length)


def anchored_origins(corpus: Corpus, hankel: HankelSpec) -> Array | None:
    """Return the origins for a statistic that is anchored to a sequence's start or end.

    For substrings it returns None, since every position but the first is an origin.
    """
    if hankel.at_start:
        keep = corpus.lengths <= (hankel.max_length if hankel.at_end else UNLIMITED)
        return (corpus.bounds[:-1][keep] + 1).astype(np.int32)
    if not hankel.at_end:
        return None
    counts = np.minimum(corpus.lengths, hankel.max_length) + 1
    distance = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    origins: Array = np.repeat(corpus.bounds[1:], counts) - distance
    return origins.astype(np.int32)


@kernel
def _rolling_keys(text: Array, bits: int, length: int, keys: Array) -> Array:
    """Fill and return `keys` with the key of up to `length` symbols at every position of `text`.

    Going from the right, each key is its position's symbol followed by the next position's key.
    """
    key = 0
    top = (63 // bits - 1) * bits
    kept = (1 << length * bits) - 1 << (63 // bits - length) * bits
    for i in range(len(text) - 1, -1, -1):
        symbol = int(np.int64(text[np.uint64(i)]))
        key = (symbol << top | key >> bits) & (kept if symbol else 0)
        keys[np.uint64(i)] = key
    return keys


@kernel
def _count_runs(keys: Array, ends: Array) -> tuple[Array, Array]:
    """Deduplicate sorted `keys` in place; return the distinct keys and their counts.

    The counts are written to `ends`. Writing at every step and advancing only at a change is faster
    than a branch.
    """
    size = np.uint64(0)
    for i in range(len(keys)):
        key = keys[i]
        keys[size] = key
        ends[size] = i + 1
        size += np.uint64(i + 1 == len(keys) or keys[i + 1] != key)
    for run in range(np.int64(size) - 1, 0, -1):
        ends[run] -= ends[run - 1]
    return keys[:size], ends[:size]
