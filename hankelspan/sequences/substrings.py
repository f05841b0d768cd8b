"""A trie of the short substrings of a corpus, in which other sequences can be looked up."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.sequences.bisection import find_child
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Substrings:
    """A trie of substrings of up to `depth` symbols, with their `counts`.

    Node 0 is the empty string, and node i is the string `parents[i]` followed by `symbols[i]`.
    Nodes are sorted by parent and symbol, and so by length. The symbol 0 is a sequence's start when
    it comes first, and its end when it comes last.
    """

    parents: Array
    symbols: Array
    counts: Array
    depth: int

    @classmethod
    def of(cls, corpus: Corpus, depth: int, most: int, least: int = 1) -> Substrings:
        """Count the substrings of up to `depth` symbols.

        Of each length, the `most` commonest are kept, if they occur at least `least` times. A
        substring is counted only if it extends one that was kept.
        """
        text = corpus.text
        base = corpus.symbols + 1
        trie = cls(np.array([-1], np.int32), np.zeros(1, np.int32), np.zeros(1, np.int64), 0)
        before = np.zeros(len(text) - 1, np.int32)  # the longest node that each symbol follows
        for length in range(1, depth + 1):
            keys = (before.astype(np.int64) * base + text[1:])[before >= 0]
            keys, counts = np.unique(keys, return_counts=True)
            kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())])
            trie = trie._add_level(keys[kept] // base, keys[kept] % base, counts[kept])
            reached = trie.children(before, text[1:])
            before = np.roll(reached, 1)  # the text ends as it begins, with a 0
            if length > 1:
                before[text[:-1] == 0] = -1
        return trie

    def _add_level(self, parents: Array, symbols: Array, counts: Array) -> Substrings:
        """Return the trie with one more level of nodes appended."""
        return Substrings(
            np.append(self.parents, parents).astype(np.int32),
            np.append(self.symbols, symbols).astype(np.int32),
            np.append(self.counts, counts),
            self.depth + 1,
        )

    def __len__(self) -> int:
        """Return the number of nodes, including the root."""
        return len(self.parents)

    @cached_property
    def firsts(self) -> Array:
        """Offsets of the children: node i has the nodes `firsts[i]:firsts[i + 1]`."""
        return np.searchsorted(self.parents, np.arange(len(self) + 1)).astype(np.int32)

    @cached_property
    def levels(self) -> list[slice]:
        """The slice of nodes of each length, from length 1 up."""
        edges = [1]
        for _ in range(self.depth):
            edges.append(int(self.firsts[edges[-1]]))
        return list(map(slice, edges, edges[1:]))

    def children(self, nodes: Array, symbols: Array) -> Array:
        """Return the child of each `nodes[i]` for `symbols[i]`, or -1 if it has none or is -1."""
        return _children(self.firsts, self.symbols, nodes, symbols)

    def occurrences(self, corpus: Corpus, depth: int) -> csr_array:
        """Return a sparse matrix of how often each sequence contains each of the trie's strings.

        Its shape is (sequences, nodes of up to `depth` symbols).
        """
        parts = _occurrences(self.firsts, self.symbols, depth, corpus.text, len(corpus))
        return csr_array(parts, (len(corpus), self.levels[depth - 1].stop))


@inline_kernel
def _child(firsts: Array, symbols: Array, node: int, symbol: int) -> int:
    """Return a node's child for `symbol` by binary search, or -1 if it has none or is -1 itself."""
    if node < 0:
        return -1
    return find_child(symbols, firsts[node], firsts[node + 1], symbol)


@kernel
def advance_nodes(firsts: Array, symbols: Array, before: Array, symbol: int, after: Array) -> None:
    """Read `symbol`, and set `after[k]` to the trie node of the last k symbols read, or to -1.

    `before` holds the same nodes before that symbol. `firsts` and `symbols` are those of a
    `Substrings`.
    """
    after[0] = 0
    for k in range(1, len(after)):
        after[k] = _child(firsts, symbols, before[k - 1], symbol)


@kernel
def start_nodes(firsts: Array, symbols: Array, nodes: Array) -> None:
    """Set `nodes[k]` to the trie node of the last k symbols read, at the start of a sequence.

    `nodes[0]` is the root, `nodes[1]` the node of the start symbol 0, and the rest are -1. `firsts`
    and `symbols` are the arrays of the `Substrings` trie.
    """
    nodes[:] = -1
    nodes[0] = 0
    nodes[1] = _child(firsts, symbols, 0, 0)


@kernel
def _children(firsts: Array, symbols: Array, nodes: Array, following: Array) -> Array:
    """Return the child of each of `nodes` for the matching symbol of `following`, or -1."""
    children = empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        children[i] = _child(firsts, symbols, nodes[i], following[i])
    return children


@kernel
def _occurrences(
    firsts: Array, symbols: Array, depth: int, text: Array, rows: int
) -> tuple[Array, Array, Array]:
    """Return the CSR arrays (data, indices, indptr) of each sequence's substring counts.

    `text` has `rows` sequences. The columns are the nodes of up to `depth` symbols in the trie
    `firsts`, `symbols`. The local `cell[node]` is one past the index of the node's latest entry,
    which shows whether the current row has an entry for it yet.
    """
    counts, columns = empty(len(text) * depth, np.float32), empty(len(text) * depth, np.int32)
    starts, cell = zeros(rows + 1, np.int32), zeros(len(symbols), np.int32)
    before, after = empty(depth + 1, np.int32), empty(depth + 1, np.int32)
    row = filled = 0
    for i in range(1, len(text)):
        if text[i - 1] == 0:
            start_nodes(firsts, symbols, before)
        advance_nodes(firsts, symbols, before, text[i], after)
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
