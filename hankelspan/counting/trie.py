"""The prefix tree of one branch: its nodes are rows, and a row's subtree holds its entries."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hankelspan.compiled import Array, indices, kernel
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.partition import Branch
from hankelspan.counting.statistic import Hankel
from hankelspan.counting.strings import Strings, StringSet, code_base
from hankelspan.counting.tally import distinct_windows
from hankelspan.counting.windows import window_lengths


class Trie:
    """Nodes in sorted order, with node i's subtree at i..`end[i]` - 1 and f at `value[i]`.

    A backward trie counts the reversed corpus: its rows are the columns of H. The strings that it
    hands out read forwards all the same. The values of the branch's shared rows are partial sums.
    """

    def __init__(self, corpus: Corpus, hankel: Hankel, branch: Branch) -> None:
        self.corpus, self.hankel, self.branch = corpus, hankel, branch
        self.whole_windows_only = hankel.anchors(branch.backward)[1]
        step, base = -1 if branch.backward else 1, code_base(corpus)
        origins, shared, repeats = distinct_windows(
            corpus, branch.windows(corpus, hankel), hankel.max_length, branch.backward
        )
        lengths = window_lengths(corpus.text, origins, shared, step, hankel.max_length)
        size = int(np.maximum(lengths - shared, 0).sum(dtype=np.int64)) + bool(len(origins))
        factor = pow(int(base), -1, 2**64) if branch.backward else base
        longest = int(lengths.max(initial=0))
        self._scale = _powers(np.uint64(factor), longest)
        start, self.depth, code, self.parent, self.value = _grow(
            corpus.text, origins, shared, lengths, repeats, step, _powers(base, longest + 1), size
        )
        self.nodes = Strings(start, self.depth, code)
        self.end = _close(self.parent, self.value, not self.whole_windows_only)

    @cached_property
    def rows(self) -> Array:
        return indices(self.depth <= self.hankel.side)

    def among(self, strings: Strings) -> Array:
        """A mask of the nodes that spell one of `strings`."""
        mask = np.zeros(len(self.depth), bool)
        short = indices(self.depth <= strings.length.max(initial=-1))
        mask[short] = StringSet(self.corpus, strings).holds(self.nodes[short])
        return mask

    def size(self) -> tuple[int, int]:
        """(rows, non-zeros). A shared node counts in one branch alone, so branches add up."""
        owned = ~self.among(self.branch.rows_across(self.corpus, self.branch.high))
        by_length = np.bincount(self.depth[self.value > 0 if self.whole_windows_only else owned])
        length, side = np.arange(len(by_length)), self.hankel.side
        splits = np.minimum(length, side) - np.maximum(length - side, 0) + 1
        return int(owned[self.rows].sum()), int(by_length @ np.maximum(splits, 0))

    @cached_property
    def _following(self) -> Array:
        """For each node, and one past the last, the first node from there on with f ≠ 0."""
        size = len(self.value)
        following = np.arange(size + 1, dtype=np.int32)
        if self.whole_windows_only:
            following[:-1][self.value == 0] = size
            following = np.minimum.accumulate(following[::-1])[::-1].copy()
        return following

    def entries(self, rows: Array) -> tuple[Array, Array]:
        """The non-zeros of `rows`, in order: each one's row p, and the node that spells ps."""
        tree = rows, self.depth, self.end, self._following, self.hankel.side
        nothing = np.empty(0, np.int32)
        count = _walk(*tree, nothing, nothing)
        owners, nodes = np.empty(count, np.int32), np.empty(count, np.int32)
        _walk(*tree, owners, nodes)
        return owners, nodes

    def chains(self, rows: Array) -> tuple[Array, Array]:
        """Those `rows` whose entries lie on one path, and the last node of each path.

        Where only whole windows count, a path must have a single entry.
        """
        last = _chain_ends(
            rows, self.depth, self.end, self._following, self.hankel.side, self.whole_windows_only
        )
        found = indices(last >= 0)
        return rows[found], last[found]

    def columns(self, rows: Array, nodes: Array) -> Strings:
        """What is left of each node's string without its row's."""
        known = self.nodes.start, self.depth, self.nodes.code
        return Strings(*_remainders(*known, self._scale, self.branch.backward, rows, nodes))


def _powers(base: np.uint64, highest: int) -> Array:
    factors = np.full(highest + 1, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


@kernel
def _grow(
    text: Array, origins: Array, shared: Array, lengths: Array, repeats: Array, step: int,
    powers: Array, size: int,
) -> tuple[Array, Array, Array, Array, Array]:  # fmt: skip
    start, depth = np.zeros(size, np.int32), np.zeros(size, np.int32)
    parent, value = np.zeros(size, np.int32), np.zeros(size, np.int32)
    code, path = np.zeros(size, np.uint64), np.zeros(len(powers), np.int32)
    node = 0
    for i in range(len(origins)):
        for offset in range(shared[i], lengths[i]):
            node += 1
            position, above = origins[i] + step * offset, path[offset]
            symbol = np.uint64(text[position])
            if step > 0:
                start[node], code[node] = origins[i], code[above] * powers[1] + symbol
            else:
                start[node], code[node] = position, code[above] + symbol * powers[offset]
            depth[node], parent[node], path[offset + 1] = offset + 1, above, node
        value[path[lengths[i]]] += repeats[i]
    return start, depth, code, parent, value


@kernel
def _close(parent: Array, value: Array, accumulate: bool) -> Array:
    end = np.zeros(len(parent), np.int32)
    for node in range(len(parent) - 1, -1, -1):
        end[node] = max(end[node], node + 1)
        end[parent[node]] = max(end[parent[node]], end[node])
        if accumulate and node:
            value[parent[node]] += value[node]
    return end


@kernel
def _walk(
    rows: Array, depth: Array, end: Array, following: Array, side: int, owners: Array, nodes: Array
) -> int:
    """Count the entries of `rows`, and list them if `owners` and `nodes` have room."""
    count = 0
    for row in rows:
        node = following[row]
        while node < end[row]:
            if depth[node] - depth[row] <= side:
                if len(nodes):
                    owners[count], nodes[count] = row, node
                count += 1
            node = following[node + 1 if depth[node] - depth[row] < side else end[node]]
    return count


@kernel
def _chain_ends(
    rows: Array, depth: Array, end: Array, following: Array, side: int, single: bool
) -> Array:
    last = np.full(len(rows), -1, np.int32)
    for i, row in enumerate(rows):
        node = following[row]
        while node < end[row]:
            if depth[node] - depth[row] <= side:
                if last[i] >= 0 and (single or node >= end[last[i]]):
                    last[i] = -1
                    break
                last[i] = node
            node = following[node + 1 if depth[node] - depth[row] < side else end[node]]
    return last


@kernel
def _remainders(
    start: Array, depth: Array, code: Array, scale: Array, backward: bool, rows: Array, nodes: Array
) -> tuple[Array, Array, Array]:
    starts, lengths = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    codes = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        row, node = rows[i], nodes[i]
        lengths[i] = depth[node] - depth[row]
        if backward:
            starts[i], codes[i] = start[node], (code[node] - code[row]) * scale[depth[row]]
        else:
            starts[i] = start[node] + depth[row]
            codes[i] = code[node] - code[row] * scale[lengths[i]]
    return starts, lengths, codes
