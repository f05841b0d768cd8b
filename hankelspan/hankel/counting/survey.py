"""Estimate the size of a Hankel matrix from a sample of windows, before any is counted."""

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.hankel.counting.sorting import sort_windows
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.counting.tally import anchored_origins
from hankelspan.sequences.corpus import Corpus

_SAMPLE = 1 << 16  # windows
_JITTER = 2654435761  # near 2³² / the golden ratio; scatters the picks within their strata


def estimate_strings(corpus: Corpus, hankel: HankelSpec) -> Array:
    """Estimate how many distinct prefixes of each length the windows of `corpus` have.

    The windows are the longest substrings that `hankel` counts. The result is indexed by length, up
    to the longest window sampled, and errs high. It is extrapolated from the prefixes of a sample
    of windows, as a power of the sample size. The exponent is the fraction of those prefixes that
    occur once.
    """
    anchored = anchored_origins(corpus, hankel)
    windows = len(corpus.text) - 1 if anchored is None else len(anchored)
    if not windows:
        return np.zeros(1)
    size = min(_SAMPLE, windows)
    edges = np.arange(size + 1) * windows // size
    picks = edges[:-1] + np.arange(size) * _JITTER % 2**32 * np.diff(edges) // 2**32
    origins = (picks + 1 if anchored is None else anchored[picks]).astype(np.int32)
    _, shared, lengths = sort_windows(corpus, origins, hankel.max_length)
    shared = np.minimum(shared, UNLIMITED - 1)
    seen = np.maximum(strings_by_length(shared, lengths), 1)
    once = strings_by_length(np.maximum(shared, np.append(shared[1:], np.int32(0))), lengths)
    estimate = seen * (windows / size) ** (once / seen)
    possible = np.exp(np.minimum(np.arange(len(seen)) * np.log(max(corpus.symbols, 1)), 50))
    capped: Array = np.minimum(estimate, possible)
    return capped


def strings_by_length(shared: Array, lengths: Array) -> Array:
    """Return how many prefixes of each length the windows have, given the windows' `lengths`.

    Window i adds only its prefixes of more than `shared[i]` symbols. If that is its common prefix
    with the previous window in sorted order, this counts the distinct non-empty prefixes.
    """
    top = int(lengths.max(initial=0)) + 2
    changes = np.zeros(top, np.int64)
    _mark_length_ranges(shared, lengths, changes)
    return np.cumsum(changes)[:-1]


@kernel
def _mark_length_ranges(shared: Array, lengths: Array, changes: Array) -> None:
    """Add each window's range of lengths, `shared[i]` + 1 to `lengths[i]`, to a difference array.

    `changes` gains 1 at the range's start and -1 after its end, so its running sum counts ranges.
    """
    for i in range(len(lengths)):
        changes[np.uint32(min(shared[i], lengths[i]) + 1)] += 1
        changes[np.uint32(lengths[i] + 1)] -= 1
