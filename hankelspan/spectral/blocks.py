"""The blocks H and H_σ on a basis, counted branch by branch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.counting.strings import Strings, StringSet
from hankelspan.counting.trie import Trie


def gather(trie: Trie, prefixes: StringSet, suffixes: StringSet) -> Array:
    """A branch's share of the entries, as the four int32 rows (p, σ, s, f(pσs)).

    σ is 0 for an entry of H itself. Branches add up.
    """
    number = np.full(len(trie.depth), -1, np.int32)
    number[trie.rows] = prefixes.find(trie.nodes[trie.rows])
    extends = (number[trie.parent] >= 0) & (trie.depth > 0)
    rows, nodes = trie.entries(indices((number >= 0) | extends))
    suffix = suffixes.find(trie.columns(rows, nodes))
    plain, shifted = (indices(mask[rows] & (suffix >= 0)) for mask in (number >= 0, extends))
    longer, both = rows[shifted], np.append(plain, shifted)
    last = trie.corpus.text[trie.nodes.start[longer] + trie.depth[longer] - 1]
    prefix = number[np.append(rows[plain], trie.parent[longer])]
    symbol = np.append(np.zeros_like(plain), last)
    return np.stack([prefix, symbol, suffix[both], trie.value[nodes[both]]])


def frequent_rows(trie: Trie, count: int) -> tuple[Strings, Array]:
    """The `count` rows of a branch that begin the most windows, and how many each begins."""
    weight = trie.value[trie.rows]
    if trie.whole_windows_only:
        total = np.append(0, np.cumsum(trie.value))
        weight = total[trie.end[trie.rows]] - total[trie.rows]
    best = np.argsort(-weight, kind="stable")[:count]
    return trie.nodes[trie.rows[best]], weight[best]


@dataclass(frozen=True)
class Blocks:
    """`hankel` is H, with ε as row and column 0. Row i of `shifted` is row `prefix[i]` of H_σ,
    for the σ with `bounds[σ - 1]` ≤ i < `bounds[σ]`; rows of zeros are left out."""

    hankel: csr_array
    shifted: csr_array
    prefix: Array
    bounds: Array

    @classmethod
    def assemble(cls, entries: Array, shape: tuple[int, int], symbols: int) -> Blocks:
        prefix, symbol, suffix, value = entries
        keys = symbol.astype(np.int64) * shape[0] + prefix
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))  # a row's entries come in runs
        pairs = np.union1d(np.arange(shape[0]), keys[firsts])
        rows = np.searchsorted(pairs, keys[firsts]).astype(np.int32)
        places = np.repeat(rows, np.diff(firsts, append=len(keys))), suffix
        stacked = csr_array((value, places), (len(pairs), shape[1]))
        pairs = pairs[shape[0] :]
        bounds = np.searchsorted(pairs, shape[0] * np.arange(1, symbols + 2))
        return cls(stacked[: shape[0]], stacked[shape[0] :], pairs % shape[0], bounds)

    def damped(self, power: float) -> Blocks:
        """The blocks of f to that power."""
        hankel, shifted = (part.power(power, float) for part in (self.hankel, self.shifted))
        return Blocks(hankel, shifted, self.prefix, self.bounds)
