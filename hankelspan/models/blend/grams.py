"""The counts of every string up to a length, as a prefix tree, and the experts that they make.

A context of each length gives three distributions over what followed it: by the counts less
nearly one, by the *continuations* less nearly one, and evenly. A string's continuations are the
distinct symbols that came before it. Any mixture of these discounts counts by up to one, so
Kneser-Ney is among the mixtures, and it is what the prior weights give.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array, bare_kernel, inline_kernel, kernel
from hankelspan.errors import option
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import pieces_for, tally
from hankelspan.limits import require_memory
from hankelspan.sequences.corpus import Corpus

EXPERTS = 3  # for each length of context
FEATURES = 4
NODE_BYTES = 70  # at the peak of building a tree
_LESS = 0.95  # what is taken from each count
_DISCOUNT = 0.8  # of the prior
_SYMBOL, _FIRST, _COUNT, _CONTINUED, _TOTAL, _SINGLES = range(6)  # the columns of a tree


@dataclass(frozen=True)
class Grams:
    """The strings of a marked corpus by length, and then in order. Node 0 is ε.

    Those of length n are the nodes from `levels[n]`. A node's last symbol is in `symbols`, and its
    `children` follow those of the node before it. The marks are the last two of `alphabet` symbols.
    """

    alphabet: int
    levels: list[int]
    symbols: Array
    children: Array
    counts: Array
    continuations: Array

    @classmethod
    def counted(cls, corpus: Corpus, length: int, memory: float = np.inf) -> Grams:
        marked, hankel = corpus.marked(), HankelSpec("substring", length)
        pieces = pieces_for(hankel, marked.symbols, len(marked.text), int(marked.lengths.max()))
        tables = [tally(marked, hankel, piece, pieces) for piece in range(pieces)]
        return cls.of(WindowTable.merged(tables), length, memory)

    @classmethod
    def of(cls, table: WindowTable, length: int, memory: float) -> Grams:
        """From the windows of up to `length` symbols."""
        shared, lengths = table.measures()
        nodes = int((lengths - shared).sum())
        work = f"A blend of {nodes:,} strings"
        require_memory(NODE_BYTES * nodes, memory, work, f"Lower {option('max_length')}")
        begun = np.bincount(shared, minlength=length + 1) - np.bincount(lengths, None, length + 1)
        levels = np.cumsum([0, 1, *np.cumsum(begun)[:length]])
        symbols, children, counts = _grow(table.spelled().text, table.counts, shared, levels)
        continuations = _continue(symbols, _firsts(children), counts, levels)
        return cls(table.symbols, levels.tolist(), symbols, children, counts, continuations)

    @property
    def length(self) -> int:
        return len(self.levels) - 2

    def compacted(self) -> Grams:
        """As it is stored: in the least dtypes."""
        names = "symbols", "children", "counts", "continuations"
        arrays = {name: getattr(self, name) for name in names}
        least = {k: a.astype(np.min_scalar_type(a.max()), copy=False) for k, a in arrays.items()}
        return replace(self, **least)

    def up_to(self, length: int) -> Grams:
        """The shorter strings alone, read from the store if the tree is there. Those of the new
        greatest length keep their children and continuations, so only `strings` holds."""
        arrays = self.symbols, self.children, self.counts, self.continuations
        size = self.levels[length + 1]
        return Grams(self.alphabet, self.levels[: length + 2], *(a[:size] for a in arrays))

    def strings(self, length: int) -> tuple[Array, Array]:
        """Those of that length as rows of symbols, and their nodes."""
        rows = np.zeros((1, 0), np.int32)
        for level in range(1, length + 1):
            above, own, below = self.levels[level - 1 : level + 2]
            rows = np.repeat(rows, self.children[above:own].astype(np.int64), axis=0)
            rows = np.column_stack([rows, self.symbols[own:below].astype(np.int32)])
        return rows, np.arange(self.levels[length], self.levels[length + 1])

    def observe(
        self, text: Array, places: Array, features: Array, priors: Array, chances: Array
    ) -> Array:
        """For what follows `text[places[i]]`, fill row i of the others: what the gate sees, each
        expert's prior weight, and the probability that it gives what came. The places ascend.

        Returns the contexts: `nodes[n, i]` is the node of the n symbols that end there, or -1.
        """
        first = max(places[0] - self.length, 0)
        if places[-1] - first < self.length * len(places):
            near, places = text[first : places[-1] + 2], places - first
        else:
            near = text[np.maximum(places[:, None] + np.arange(-self.length, 2), 0)].ravel()
            places = np.arange(self.length, len(near), self.length + 2)
        nodes, hits = walk(near, self.tree, self.length, self.alphabet)
        observe_counts(nodes, hits, places, self.tree, self.alphabet, features, priors, chances)
        return nodes.take(places, axis=1)

    def spread(self, nodes: Array, weights: Array) -> Array:
        """The sum of the experts' distributions after `nodes[:, i]`, times `weights[i]`. Those of ε
        are dense, and the same everywhere."""
        rows: Array = weights[:, [*range(EXPERTS), -1]] @ self._unconditional
        spread_counts(nodes, weights, self.tree, 1, rows)
        return rows

    @cached_property
    def _unconditional(self) -> Array:
        rows, empty = np.zeros((EXPERTS + 1, self.alphabet - 1)), np.zeros((1, EXPERTS), np.int32)
        spread_counts(empty, np.eye(EXPERTS), self.tree, 0, rows[:-1])
        rows[-1] = 1 / rows.shape[1]
        return rows

    @cached_property
    def tree(self) -> Array:
        """A row for each node and one more, so that a step down the tree reads one place."""
        whole = np.uint32 if self.counts[: self.levels[2]].sum() < 2**32 else np.int64
        tree = np.zeros((len(self.symbols) + 1, 6), whole)
        tree[:, _FIRST], tree[:-1, _SYMBOL] = _firsts(self.children), self.symbols
        tree[:-1, _COUNT], tree[:-1, _CONTINUED] = self.counts, self.continuations
        _sum_children(tree)
        return tree


def _firsts(children: Array) -> Array:
    firsts = np.ones(len(children) + 1, np.int32)
    firsts[1:] += np.cumsum(children, dtype=np.int32)
    return firsts


@inline_kernel
def _find(symbols: Array, first: int, last: int, symbol: int) -> int:
    """By a bisection without branches; -1 if it is not there."""
    low, size = np.int64(first), np.int64(last) - np.int64(first)
    while size > 1:
        half = size >> 1
        low += half * (symbols[np.uint64(low + half)] <= symbol)
        size -= half
    return low if size and symbols[np.uint64(low)] == symbol else -1  # type: ignore[return-value]


@kernel
def _grow(text: Array, times: Array, shared: Array, levels: Array) -> tuple[Array, Array, Array]:
    """`text` spells sorted windows, so each adds nodes from where it leaves the one before it.
    `last[n]` is the node of the current window's first n symbols."""
    symbols, children = np.zeros(levels[-1], np.int32), np.zeros(levels[-1], np.int32)
    counts, last, at = np.zeros(levels[-1], np.int64), levels[:-1] - 1, 1
    last[0] = 0
    for window in range(len(times)):
        depth = 0
        while text[at + depth]:
            depth += 1
            if depth > shared[window]:
                last[depth] += 1
                symbols[last[depth]] = text[at + depth - 1]
                children[last[depth - 1]] += 1
            counts[last[depth]] += times[window]
        at += depth + 1
    return symbols, children, counts


@kernel
def _continue(symbols: Array, firsts: Array, counts: Array, levels: Array) -> Array:
    """`rest[node]` is the node of its string without the first symbol. A string that nothing
    counted can precede, being the longest or at the start, keeps its count."""
    rest, found = np.zeros(len(symbols), np.int32), np.zeros(len(symbols), np.int64)
    for parent in range(1, levels[-2]):
        for node in range(firsts[parent], firsts[parent + 1]):
            shorter = rest[parent]
            rest[node] = _find(symbols, firsts[shorter], firsts[shorter + 1], symbols[node])
            found[rest[node]] += 1
    for node in range(len(found)):
        found[node] = found[node] or counts[node]
    return found


@inline_kernel
def _followers(tree: Array, node: int) -> tuple[int, int]:
    """A node's children, but for the start mark, which is the last child of ε."""
    at = np.uint64(node)
    return np.int64(tree[at, _FIRST]), np.int64(tree[at + np.uint64(1), _FIRST]) - (node == 0)  # type: ignore[return-value]


@kernel
def _sum_children(tree: Array) -> None:
    """A context's count is that of its followers, since the end mark is one; ε needs the sum."""
    for node in range(len(tree) - 1):
        first, last = _followers(tree, node)
        count = total = singles = 0
        for child in range(first, last):
            count += tree[child, _COUNT]
            total += tree[child, _CONTINUED]
            singles += tree[child, _COUNT] == 1
        tree[node, _TOTAL], tree[node, _SINGLES] = total, singles
        if node == 0:
            tree[node, _COUNT] = count


@kernel
def walk(text: Array, tree: Array, length: int, start: int) -> tuple[Array, Array]:
    """`nodes[n, i]` is the context of n symbols that ends at i, and `hits[n, i]` that context with
    what came next; -1 if it never occurred. So a hit is the next place's longer context.

    The tree is far larger than the cache. Each length's rows are first read in a loop without
    branches, in which the reads overlap; what it finds settles the contexts of one follower.
    """
    size, symbols = len(text) - 1, tree[:, _SYMBOL]
    nodes, hits = np.full((length, size), -1, np.int32), np.full((length, size), -1, np.int32)
    firsts, lasts, leading = np.empty((3, size), np.int64)
    nodes[0] = 0
    for n in range(length):
        for i in range(size):
            firsts[i], lasts[i] = _followers(tree, max(nodes[n, i], 0))
            leading[i] = symbols[np.uint64(firsts[i])]
        for i in range(size):
            symbol = text[i + 1] or start - 1
            if nodes[n, i] >= 0 and text[i + 1] < start - 1:
                found = leading[i] == symbol
                hits[n, i] = firsts[i] if found else _find(symbols, firsts[i], lasts[i], symbol)
        for i in range(size if n + 1 < length else 0):
            if i and text[i]:
                nodes[n + 1, i] = hits[n, i - 1]
            elif n == 0 and not text[i]:
                nodes[1, i] = tree[1, _FIRST] - 1
    return nodes, hits


@bare_kernel
def observe_counts(
    nodes: Array, hits: Array, places: Array, tree: Array, start: int, features: Array,
    priors: Array, chances: Array,
) -> None:  # fmt: skip
    """From the longest context down; `passed` is the prior mass that the longer ones left.
    The three arrays come filled with what stands for no context."""
    for i in range(len(places)):
        passed, plain = 1.0, 0.8
        for n in range(len(nodes) - 1, -1, -1):
            node, hit = nodes[n, places[i]], hits[n, places[i]]
            if node < 0:
                continue
            first, last = _followers(tree, node)
            row, own = np.uint64(node), np.uint64(max(hit, 0))
            kinds = float(last - first)
            count = float(tree[row, _COUNT])
            total = float(tree[row, _TOTAL])
            at = FEATURES * n
            features[i, at], features[i, at + 1] = 1 + count, 1 + kinds
            features[i, at + 2], features[i, at + 3] = 1 + total, 1 + tree[row, _SINGLES]
            at, by_count, by_total = EXPERTS * n, kinds / count, kinds / total
            priors[i, at] = passed * plain * (1 - _LESS * by_count)
            priors[i, at + 1] = passed * (1 - plain) * (1 - _LESS * by_total)
            passed *= plain * by_count + (1 - plain) * by_total
            priors[i, at + 2] = passed * (_LESS - _DISCOUNT)
            passed, plain, came = passed * _DISCOUNT, 0.1, hit >= 0
            chances[i, at] = came * (tree[own, _COUNT] - _LESS) / (count - _LESS * kinds)
            chances[i, at + 1] = came * (tree[own, _CONTINUED] - _LESS) / (total - _LESS * kinds)
            chances[i, at + 2] = came / kinds
        priors[i, EXPERTS * len(nodes)], chances[i, EXPERTS * len(nodes)] = passed, 1 / (start - 1)


@kernel
def spread_counts(nodes: Array, weights: Array, tree: Array, shortest: int, rows: Array) -> None:
    """Each expert is linear in a follower's count and continuations, so one pass adds all three."""
    for i in range(len(rows)):
        for n in range(shortest, len(nodes)):
            node, at = nodes[n, i], EXPERTS * n
            if node < 0:
                break
            first, last = _followers(tree, node)
            plain = weights[i, at] / (tree[node, _COUNT] - _LESS * (last - first))
            continued = weights[i, at + 1] / (tree[node, _TOTAL] - _LESS * (last - first))
            even = weights[i, at + 2] / (last - first) - _LESS * (plain + continued)
            for child in range(first, last):
                own = plain * tree[child, _COUNT] + continued * tree[child, _CONTINUED]
                rows[i, tree[child, _SYMBOL] - 1] += own + even
