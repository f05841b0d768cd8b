"""The short substrings of a corpus, as a tree that other sequences can be looked up in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Substrings:
    """Node 0 is the empty string, and node i is the string `parents[i]` followed by `symbols[i]`.

    Nodes are sorted by parent and symbol, and so by length. The symbol 0 is a sequence's start
    where it stands first, and its end where it stands last.
    """

    parents: Array
    symbols: Array
    counts: Array
    depth: int

    @classmethod
    def of(cls, corpus: Corpus, depth: int, most: int, least: int = 1) -> Substrings:
        """Of each length up to `depth`, the `most` commonest that occur at `least` so often."""
        text = corpus.text
        base = corpus.symbols + 1
        found = cls(np.array([-1], np.int32), np.zeros(1, np.int32), np.zeros(1, np.int64), 0)
        before = np.zeros(len(text) - 1, np.int32)  # the longest node that each symbol follows
        for length in range(1, depth + 1):
            keys = (before.astype(np.int64) * base + text[1:])[before >= 0]
            keys, counts = np.unique(keys, return_counts=True)
            kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())])
            found = found._with(keys[kept] // base, keys[kept] % base, counts[kept])
            reached = found.children(before, text[1:])
            before = np.roll(reached, 1)  # the text ends as it begins, with a 0
            if length > 1:
                before[text[:-1] == 0] = -1
        return found

    def _with(self, parents: Array, symbols: Array, counts: Array) -> Substrings:
        return Substrings(
            np.append(self.parents, parents).astype(np.int32),
            np.append(self.symbols, symbols).astype(np.int32),
            np.append(self.counts, counts),
            self.depth + 1,
        )

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def firsts(self) -> Array:
        """The children of node i are the nodes from `firsts[i]` up to `firsts[i + 1]`."""
        return np.searchsorted(self.parents, np.arange(len(self) + 1)).astype(np.int32)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each length, from 1 up."""
        edges = [1]
        for _ in range(self.depth):
            edges.append(int(self.firsts[edges[-1]]))
        return list(map(slice, edges, edges[1:]))

    def children(self, nodes: Array, symbols: Array) -> Array:
        """Each node followed by its symbol. -1 stands for a string that is not in the tree."""
        return _children(self.firsts, self.symbols, nodes, symbols)

    def occurrences(self, corpus: Corpus, depth: int) -> csr_array:
        """How often each sequence (a row) holds each substring (a column) of up to that length."""
        parts = _occurrences(self.firsts, self.symbols, depth, corpus.text, len(corpus))
        return csr_array(parts, (len(corpus), self.levels[depth - 1].stop))


@inline_kernel
def _child(firsts: Array, symbols: Array, node: int, symbol: int) -> int:
    if node < 0:
        return -1
    low = np.int64(firsts[node])
    left = firsts[node + 1] - firsts[node]
    while left > 1:
        half = left >> 1
        low += half * (symbols[low + half] <= symbol)
        left -= half
    return int(low) if left and symbols[low] == symbol else -1


@kernel
def extend(firsts: Array, symbols: Array, before: Array, symbol: int, after: Array) -> None:
    """`before[k]` is the node of the last k symbols read, and `after[k]` is that with one more."""
    after[0] = 0
    for k in range(1, len(after)):
        after[k] = _child(firsts, symbols, before[k - 1], symbol)


@kernel
def start(firsts: Array, symbols: Array, nodes: Array) -> None:
    """The nodes of the last k symbols read, where a sequence starts."""
    nodes[:] = -1
    nodes[0] = 0
    nodes[1] = _child(firsts, symbols, 0, 0)


@kernel
def _children(firsts: Array, symbols: Array, nodes: Array, following: Array) -> Array:
    found = np.empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        found[i] = _child(firsts, symbols, nodes[i], following[i])
    return found


@kernel
def _occurrences(
    firsts: Array, symbols: Array, depth: int, text: Array, rows: int
) -> tuple[Array, Array, Array]:
    """`cell[node]` is where the node was last written: in this row, if at or after its start."""
    counts, columns = np.empty(len(text) * depth, np.float32), np.empty(len(text) * depth, np.int32)
    starts, cell = np.zeros(rows + 1, np.int32), np.zeros(len(symbols), np.int32)
    before, after = np.empty(depth + 1, np.int32), np.empty(depth + 1, np.int32)
    row = filled = 0
    for i in range(1, len(text)):
        if text[i - 1] == 0:
            start(firsts, symbols, before)
        extend(firsts, symbols, before, text[i], after)
        for k in range(1, depth + 1):
            node = after[k]
            if node > 0 and cell[node] > starts[row]:
                counts[cell[node] - 1] += 1
            elif node > 0:
                counts[filled], columns[filled] = 1, node
                filled += 1
                cell[node] = filled
        before, after = after, before
        if text[i] == 0:
            row += 1
            starts[row] = filled
    return counts[:filled], columns[:filled], starts
