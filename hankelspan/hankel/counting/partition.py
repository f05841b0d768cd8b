"""Partition the sorted windows into branches of the prefix tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.keys import LAST_KEY, Packing
from hankelspan.hankel.counting.strings import Strings


@dataclass(frozen=True)
class Branch:
    """A range of the sorted windows: those whose key is in [low, high).

    Each bound is the key of a prefix of some window.
    """

    low: int = 0
    high: int = LAST_KEY

    @classmethod
    def joined(cls, branches: Sequence[Branch]) -> Branch:
        """Merge the consecutive key ranges `branches`, and return the one range that they cover."""
        return cls(branches[0].low, branches[-1].high)

    def cut(self, bounds: Sequence[int]) -> list[Branch]:
        """Split this key range at the ascending keys `bounds`; return the consecutive ranges."""
        return [Branch(low, high) for low, high in pairwise([self.low, *bounds, self.high])]

    def shared_rows(self, symbols: int) -> Strings:
        """Return the prefixes (rows of H) that may also have entries outside this branch.

        They are the proper prefixes of its two bounds. `symbols` is the size of the alphabet.
        """
        return Strings.concatenate([rows_across(key, symbols) for key in (self.low, self.high)])


def rows_across(bound: int, symbols: int) -> Strings:
    """Return the proper prefixes of the string that is packed in the integer `bound`.

    They are the Hankel rows whose entries can lie on both sides of that bound between key ranges.
    `symbols` is the size of the alphabet.
    """
    string = np.array(Packing(symbols).string(bound), np.int32)
    return Strings.at(string, symbols, np.zeros(len(string)), np.arange(len(string)))


def even_bounds(keys: Array, weights: Array, parts: int, packing: Packing) -> list[int]:
    """Return up to `parts` - 1 bounds that split sorted `keys` into ranges of about equal weight.

    Near each quantile, the shortest string that separates two keys is taken, so that few rows are
    shared between ranges.
    """
    if len(keys) < 2:
        return []
    totals = np.cumsum(weights)
    quantiles = (np.arange(parts) * (totals[-1] / parts)).astype(totals.dtype)
    reach = max(len(keys) // (16 * parts), 1)
    bounds = set()
    for part in range(1, parts):
        centre = int(np.searchsorted(totals, quantiles[part]))
        low = max(centre - reach, 0)
        high = min(centre + reach, len(keys) - 1)
        if differing := int(keys[low] ^ keys[high]):
            shift = (differing.bit_length() - 1) // packing.bits * packing.bits
            heads = keys[low : high + 1] >> shift
            bounds.add(int(max(heads[centre - low], heads[heads > heads[0]][0])) << shift)
    return sorted(bounds)
