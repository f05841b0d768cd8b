"""The blocks H[p, s] = f(ps) and H_σ[p, s] = f(pσs) on a basis, counted branch by branch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, indices, kernel
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet
from hankelspan.hankel.counting.trie import Trie


def gather_entries(trie: Trie, prefixes: StringSet, suffixes: StringSet) -> Array:
    """Return the entries of the Hankel blocks H and H_σ that the counts in `trie` supply.

    The four int64 rows are p, σ, s and the count of the string pσs. p and s are indices in
    `prefixes` and `suffixes`, and σ is a symbol, or 0 for an entry of H itself. Entries from the
    tries of different key ranges add up.
    """
    number = np.full(len(trie.depth), -1, np.int32)
    number[trie.rows] = prefixes.find(trie.nodes[trie.rows])
    extends = (number[trie.parent] >= 0) & (trie.depth > 0)
    rows, nodes = trie.entries(indices((number >= 0) | extends))
    suffix = suffixes.find(trie.columns(rows, nodes))
    plain = indices((number >= 0)[rows] & (suffix >= 0))
    shifted = indices(extends[rows] & (suffix >= 0))
    longer = rows[shifted]
    both = np.append(plain, shifted)
    last = trie.last_symbols(longer)
    prefix = number[np.append(rows[plain], trie.parent[longer])]
    symbol = np.append(np.zeros_like(plain), last)
    return np.stack([prefix, symbol, suffix[both], trie.value[nodes[both]]])


def frequent_rows(trie: Trie, count: int) -> tuple[Strings, Array]:
    """Return the `count` most frequent prefixes (Hankel rows) in a trie, and their counts.

    A prefix's count is the number of counted windows of the corpus that begin with it.
    """
    weight = trie.value[trie.rows]
    if trie.hankel.at_end:
        total = np.append(0, np.cumsum(trie.value))
        weight = total[trie.end[trie.rows]] - total[trie.rows]
    best = np.argsort(-weight, kind="stable")[:count]
    return trie.nodes[trie.rows[best]], weight[best]


@dataclass(frozen=True)
class SpectralBlocks:
    """The sparse blocks H and H_σ that the spectral step needs.

    `hankel` is H, with ε as row and column 0. `shifted` stacks the non-zero rows of every H_σ: its
    row i is row `prefix[i]` of H_σ, for the σ with `bounds[σ - 1]` ≤ i < `bounds[σ]`.
    """

    hankel: csr_array
    shifted: csr_array
    prefix: Array
    bounds: Array

    @classmethod
    def assemble(cls, entries: Array, shape: tuple[int, int], symbols: int) -> SpectralBlocks:
        """Build the Hankel block H, of shape `shape`, and a shifted block H_σ for each symbol σ.

        The four rows of `entries` are the prefix index, σ (0 for H), the suffix index and the
        count. Duplicates are summed. `symbols` is the size of the alphabet.
        """
        prefix, symbol, suffix, value = entries
        changes = (prefix[1:] != prefix[:-1]) | (symbol[1:] != symbol[:-1])
        firsts = np.flatnonzero(np.append(True, changes)[: len(prefix)])  # entries come in runs
        keys = symbol[firsts].astype(np.int64) * shape[0] + prefix[firsts]
        pairs = np.unique(keys[keys >= shape[0]])
        rows = np.where(keys < shape[0], keys, shape[0] + np.searchsorted(pairs, keys))
        order = np.argsort(rows, kind="stable")
        runs = rows[order], firsts[order], np.append(firsts[1:], len(prefix))[order]
        indptr, column_indices, values = _add_runs(
            *runs, suffix, value, shape[0] + len(pairs), shape[1]
        )
        split = indptr[shape[0]]
        hankel = csr_array((values[:split], column_indices[:split], indptr[: shape[0] + 1]), shape)
        rest = values[split:], column_indices[split:], indptr[shape[0] :] - split
        bounds = np.searchsorted(pairs, shape[0] * np.arange(1, symbols + 2))
        return cls(hankel, csr_array(rest, (len(pairs), shape[1])), pairs % shape[0], bounds)

    def damped(self, power: float) -> SpectralBlocks:
        """Return the blocks with every count raised to `power`."""
        hankel, shifted = (part.power(power, float) for part in (self.hankel, self.shifted))
        return SpectralBlocks(hankel, shifted, self.prefix, self.bounds)


@kernel
def _add_runs(
    rows: Array, firsts: Array, lasts: Array, columns: Array, counts: Array, height: int, width: int
) -> tuple[Array, Array, Array]:
    """Return the CSR arrays (indptr, indices, data) of a `height` × `width` matrix, from runs.

    Run k is the entries `firsts[k]:lasts[k]` of `columns` and `counts`, and belongs to row
    `rows[k]`. `rows` must ascend. Duplicate entries are summed.
    """
    indptr = zeros(height + 1, np.int32)
    latest = full(width, -1, np.int32)
    column_indices, values = empty(len(columns), np.int32), empty(len(columns), counts.dtype)
    row = size = 0
    for run in range(len(rows)):
        while row < rows[run]:
            row += 1
            indptr[row] = size
        for at in range(firsts[run], lasts[run]):
            if latest[columns[at]] < indptr[row]:
                latest[columns[at]] = size
                column_indices[size] = columns[at]
                values[size] = 0
                size += 1
            values[latest[columns[at]]] += counts[at]
    indptr[row + 1 :] = size
    return indptr, column_indices[:size], values[:size]
