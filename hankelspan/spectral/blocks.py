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
    kept = indices(suffix >= 0)
    rows, suffix, value = rows[kept], suffix[kept], trie.value[nodes[kept]]
    last = trie.corpus.text[trie.nodes.start[rows] + trie.depth[rows] - 1]
    plain = np.stack([number[rows], np.zeros_like(last), suffix, value])
    shifted = np.stack([number[trie.parent[rows]], last, suffix, value])
    return np.concatenate([plain[:, number[rows] >= 0], shifted[:, extends[rows]]], axis=1)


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
        prefix, symbol, suffix, value = entries[:, entries[1] > 0]
        pairs, row = np.unique(symbol.astype(np.int64) * shape[0] + prefix, return_inverse=True)
        shifted = csr_array((value.astype(float), (row, suffix)), (len(pairs), shape[1]))
        bounds = np.searchsorted(pairs, shape[0] * np.arange(1, symbols + 2))
        prefix, _, suffix, value = entries[:, entries[1] == 0]
        hankel = csr_array((value.astype(float), (prefix, suffix)), shape)
        return cls(hankel, shifted, pairs % shape[0], bounds)

    def damped(self, power: float) -> Blocks:
        """The blocks of f to that power."""
        return Blocks(self.hankel.power(power), self.shifted.power(power), self.prefix, self.bounds)
