"""Count the windows of a corpus.

A *window* is the longest occurrence that a statistic counts from one position, its *origin*.
"""

import math

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.bucketed import count_in_buckets, fits_buckets
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.packed import SubstringCounter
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
    cost = 1 if light else 4 if fits_buckets(alphabet, length) else 3 + length / 4
    return max(math.ceil(size * cost / PIECE), 1)


def is_packed(hankel: HankelSpec, symbols: int) -> bool:
    """Return whether `hankel` counts substrings that are short enough to pack into one integer.

    `symbols` is the size of the alphabet.
    """
    return hankel.statistic == "substring" and hankel.max_length <= Packing(symbols).width


def piece_of(origins: int, piece: int, pieces: int) -> tuple[int, int]:
    """Return (start, stop) of share `piece`, when `origins` items make `pieces` equal shares."""
    return origins * piece // pieces, origins * (piece + 1) // pieces


def tally(
    corpus: Corpus,
    hankel: HankelSpec,
    piece: int = 0,
    pieces: int = 1,
    weights: Array | None = None,
) -> WindowTable:
    """Count a corpus's windows, and return a table of the distinct ones with their counts.

    A window is the longest substring that the statistic `hankel` counts from one position. The
    positions are divided into `pieces` equal shares, and only share `piece` is counted. A window
    may reach into the next share, so a long sequence needs no overlap. `weights` say how often each
    sequence counts.
    """
    origins = anchored_origins(corpus, hankel)
    first, last = piece_of(len(corpus.text) - 1 if origins is None else len(origins), piece, pieces)
    length, width = hankel.max_length, Packing(corpus.symbols).width
    if length > width:
        length = min(length, int(corpus.lengths.max(initial=0)))
    if origins is None and length <= width and weights is None:
        counter = SubstringCounter(corpus.symbols, length)
        counter.add(corpus.text, np.arange(corpus.symbols + 1), first, last)
        return counter.take()[0]
    if origins is None and weights is None and fits_buckets(corpus.symbols, length):
        return count_in_buckets(corpus, length, first, last)
    piece_origins = (
        np.arange(first + 1, last + 1, dtype=np.int32) if origins is None else origins[first:last]
    )
    widened = Corpus(corpus.text.astype(np.int32, copy=False), corpus.symbols)
    return WindowTable.of(widened, piece_origins, length, weights)


def anchored_origins(corpus: Corpus, hankel: HankelSpec) -> Array | None:
    """Return the positions in `corpus.text` where the strings that `hankel` counts begin.

    They are the sequences' starts, or for suffixes the positions within `max_length` of an end.
    Whole strings that are longer than that are left out. For substrings it returns None, since they
    begin at every position but the first.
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
