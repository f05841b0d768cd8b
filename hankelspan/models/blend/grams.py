"""The counts of every string up to a length, as a prefix tree, and the experts that they make.

A context of each length gives three distributions over what followed it: by the discounted counts,
by the discounted *continuation counts*, and uniformly. A string's continuation count is the number
of distinct symbols that came before it. Any mixture of the three discounts counts by up to one, so
Kneser-Ney is among the mixtures, and it is what the prior weights give. A last expert is uniform
over all outcomes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, bare_kernel, inline_kernel, kernel
from hankelspan.errors import option
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import pieces_for, tally
from hankelspan.limits import require_memory
from hankelspan.sequences.bisection import find_child
from hankelspan.sequences.corpus import Corpus

EXPERTS = 3  # for each length of context
FEATURES = 4  # likewise
NODE_BYTES = 70  # at the peak of building a tree
_EXPERT_DISCOUNT = 0.95  # what an expert subtracts from each count
_PRIOR_DISCOUNT = 0.8  # the Kneser-Ney discount that the prior weights amount to
_SYMBOL, _FIRST, _COUNT, _CONTINUATIONS, _TOTAL, _SINGLETONS = range(
    6
)  # the columns of `NgramTree.tree`


@dataclass(frozen=True)
class NgramTree:
    """The n-gram counts of a marked corpus, as a prefix tree in breadth-first order.

    Node 0 is ε, and the strings of length n are the nodes from `levels[n]` on. For each node,
    `symbols` has its last symbol and `children` the number of its children, which follow those of
    the node before it. `alphabet` is the number of symbols, of which the last two are the end and
    start marks.
    """

    alphabet: int
    levels: list[int]
    symbols: Array
    children: Array
    counts: Array
    continuations: Array

    @classmethod
    def from_corpus(cls, corpus: Corpus, length: int, memory: float = np.inf) -> NgramTree:
        """Count the strings of up to `length` symbols in a corpus, in this process.

        Each sequence first gets a start and an end mark, which count as symbols. It raises
        `CapacityError` if the tree would take more than `memory` bytes.
        """
        marked = corpus.marked()
        hankel = HankelSpec("substring", length)
        pieces = pieces_for(hankel, marked.symbols, len(marked.text), int(marked.lengths.max()))
        tables = [tally(marked, hankel, piece, pieces) for piece in range(pieces)]
        return cls.of(WindowTable.merged(tables), length, memory)

    @classmethod
    def of(cls, table: WindowTable, length: int, memory: float) -> NgramTree:
        """Build the tree from a table of counted windows of up to `length` symbols.

        It raises `CapacityError` if that would take more than `memory` bytes.
        """
        shared, lengths = table.shared_and_lengths()
        nodes = int((lengths - shared).sum())
        work = f"A blend of {nodes:,} strings"
        require_memory(NODE_BYTES * nodes, memory, work, f"Lower {option('max_length')}")
        level_growth = np.bincount(shared, minlength=length + 1) - np.bincount(
            lengths, None, length + 1
        )
        levels = np.cumsum([0, 1, *np.cumsum(level_growth)[:length]])
        symbols, children, counts = _build_nodes(
            table.to_corpus().text, table.counts, shared, levels
        )
        continuations = _continuation_counts(symbols, _first_children(children), counts, levels)
        return cls(table.symbols, levels.tolist(), symbols, children, counts, continuations)

    @property
    def length(self) -> int:
        """The length of the longest strings."""
        return len(self.levels) - 2

    def compacted(self) -> NgramTree:
        """Return the form that is stored, with each array in the smallest dtype that holds it."""
        names = "symbols", "children", "counts", "continuations"
        arrays = {name: getattr(self, name) for name in names}
        smallest = {k: a.astype(np.min_scalar_type(a.max()), copy=False) for k, a in arrays.items()}
        return replace(self, **smallest)

    def up_to(self, length: int) -> NgramTree:
        """Return the tree cut to strings of up to `length` symbols, loading only those nodes.

        The longest of them keep their children and continuation counts, so the result is good only
        for `strings` and `counts`.
        """
        arrays = self.symbols, self.children, self.counts, self.continuations
        size = self.levels[length + 1]
        return NgramTree(self.alphabet, self.levels[: length + 2], *(a[:size] for a in arrays))

    def strings(self, length: int) -> tuple[Array, Array]:
        """Return the strings of that length as rows of symbols, and their nodes."""
        rows = np.zeros((1, 0), np.int32)
        for level in range(1, length + 1):
            parents, start, stop = self.levels[level - 1 : level + 2]
            rows = np.repeat(rows, self.children[parents:start].astype(np.int64), axis=0)
            rows = np.column_stack([rows, self.symbols[start:stop].astype(np.int32)])
        return rows, np.arange(self.levels[length], self.levels[length + 1])

    def observe(
        self, text: Array, positions: Array, features: Array, priors: Array, probabilities: Array
    ) -> Array:
        """Evaluate the n-gram predictors (experts) after each `text[positions[i]]`.

        Row i of three arrays is filled: `features` with count statistics for the gate that mixes
        the experts, `priors` with each expert's prior weight, and `probabilities` with its
        probability of the actual next symbol. The columns of a context that never occurred are left
        as they are. The positions ascend.

        Returns the contexts: `nodes[n, i]` is the node of the n symbols that end there, or -1.
        """
        first = max(positions[0] - self.length, 0)
        if positions[-1] - first < self.length * len(positions):
            excerpt, positions = text[first : positions[-1] + 2], positions - first
        else:
            excerpt = text[np.maximum(positions[:, None] + np.arange(-self.length, 2), 0)].ravel()
            positions = np.arange(self.length, len(excerpt), self.length + 2)
        nodes, hits = find_contexts(excerpt, self.tree, self.length, self.alphabet)
        observe_counts(
            nodes, hits, positions, self.tree, self.alphabet, features, priors, probabilities
        )
        return nodes.take(positions, axis=1)

    def weighted_sum(self, nodes: Array, weights: Array) -> Array:
        """Return the weighted sum of the n-gram experts' next-symbol distributions, by position.

        It is not normalised. `weights[i]` has a weight for each expert, and `nodes[:, i]` are the
        contexts, as `observe` returns them. The empty context's distributions are dense and the
        same everywhere, so they take one matrix product.
        """
        rows: Array = weights[:, [*range(EXPERTS), -1]] @ self._unconditional
        add_count_distributions(nodes, weights, self.tree, 1, rows)
        return rows

    @cached_property
    def _unconditional(self) -> Array:
        """The four next-symbol distributions that use no context, as rows.

        They go by discounted counts, by discounted continuation counts, uniformly over the outcomes
        seen, and uniformly over all outcomes.
        """
        rows = np.zeros((EXPERTS + 1, self.alphabet - 1))
        empty = np.zeros((1, EXPERTS), np.int32)
        add_count_distributions(empty, np.eye(EXPERTS), self.tree, 0, rows[:-1])
        rows[-1] = 1 / rows.shape[1]
        return rows

    @cached_property
    def tree(self) -> Array:
        """The nodes as rows of a table, so that a step down the tree reads memory once.

        The columns are a node's symbol, first child, count and continuation count, the total
        continuation count of its children, and how many of them occurred once. A last row ends the
        children of the last node.
        """
        dtype = np.uint32 if self.counts[: self.levels[2]].sum() < 2**32 else np.int64
        tree = np.zeros((len(self.symbols) + 1, 6), dtype)
        tree[:, _FIRST], tree[:-1, _SYMBOL] = _first_children(self.children), self.symbols
        tree[:-1, _COUNT], tree[:-1, _CONTINUATIONS] = self.counts, self.continuations
        _sum_children(tree)
        return tree


def _first_children(children: Array) -> Array:
    """Return the index of each node's first child, given how many `children` each node has.

    The nodes are in breadth-first order. One extra entry at the end holds the number of nodes.
    """
    firsts = np.ones(len(children) + 1, np.int32)
    firsts[1:] += np.cumsum(children, dtype=np.int32)
    return firsts


@kernel
def _build_nodes(
    text: Array, window_counts: Array, shared: Array, levels: Array
) -> tuple[Array, Array, Array]:
    """Return each node's symbol, number of children and count, from the sorted windows in `text`.

    `window_counts` counts each window, and `levels[n]` is the first node of length n. A window
    shares its first `shared[window]` symbols with the one before it, and adds a node for each of
    the rest. `last[n]` is the node of the current window's first n symbols.
    """
    symbols, children = zeros(levels[-1], np.int32), zeros(levels[-1], np.int32)
    counts = zeros(levels[-1], np.int64)
    last = levels[:-1] - 1
    last[0] = 0
    position = 1
    for window in range(len(window_counts)):
        depth = 0
        while text[position + depth]:
            depth += 1
            if depth > shared[window]:
                last[depth] += 1
                symbols[last[depth]] = text[position + depth - 1]
                children[last[depth - 1]] += 1
            counts[last[depth]] += window_counts[window]
        position += depth + 1
    return symbols, children, counts


@kernel
def _continuation_counts(symbols: Array, firsts: Array, counts: Array, levels: Array) -> Array:
    """Return, for each node of the count tree, how many distinct symbols came before its string.

    `firsts` has each node's first child, and the other arrays are the `NgramTree`'s. A string that
    nothing counted can precede, being the longest or at the start, keeps its count.
    `suffix_links[node]` is the node of the string without its first symbol.
    """
    suffix_links, continuations = zeros(len(symbols), np.int32), zeros(len(symbols), np.int64)
    for parent in range(1, levels[-2]):
        for node in range(firsts[parent], firsts[parent + 1]):
            suffix = suffix_links[parent]
            suffix_links[node] = find_child(
                symbols, firsts[suffix], firsts[suffix + 1], symbols[node]
            )
            continuations[suffix_links[node]] += 1
    for node in range(len(continuations)):
        continuations[node] = continuations[node] or counts[node]
    return continuations


@inline_kernel
def _followers(tree: Array, node: int) -> tuple[int, int]:
    """Return the range [first, last) of a node's children in `tree`.

    The root's last child is the start mark, which follows nothing and is left out.
    """
    row = np.uint64(node)
    return np.int64(tree[row, _FIRST]), np.int64(tree[row + np.uint64(1), _FIRST]) - (node == 0)  # type: ignore[return-value]


@kernel
def _sum_children(tree: Array) -> None:
    """Fill in each node's total continuation count and number of children seen once, in place.

    The root's count is set to the sum of its children's. Any other context's count already equals
    that sum, since the end mark counts as a child.
    """
    for node in range(len(tree) - 1):
        first, last = _followers(tree, node)
        count = total = singletons = 0
        for child in range(first, last):
            count += tree[child, _COUNT]
            total += tree[child, _CONTINUATIONS]
            singletons += tree[child, _COUNT] == 1
        tree[node, _TOTAL], tree[node, _SINGLETONS] = total, singletons
        if node == 0:
            tree[node, _COUNT] = count


@kernel
def find_contexts(text: Array, tree: Array, length: int, start_mark: int) -> tuple[Array, Array]:
    """Look up the contexts of every length at each position of `text`; return (nodes, hits).

    `nodes[n, i]` is the context of n symbols that ends at i, and `hits[n, i]` is that context with
    the next symbol. Either is -1 if it never occurred. So a hit is the next position's longer
    context.

    The tree is far larger than the CPU's cache. Each length's rows are first read in a loop without
    branches, in which the reads overlap. That already settles the contexts with one follower.
    """
    size = len(text) - 1
    symbols = tree[:, _SYMBOL]
    nodes, hits = full((length, size), -1, np.int32), full((length, size), -1, np.int32)
    firsts, lasts, first_symbols = empty((3, size), np.int64)
    nodes[0] = 0
    for n in range(length):
        for i in range(size):
            firsts[i], lasts[i] = _followers(tree, max(nodes[n, i], 0))
            first_symbols[i] = symbols[np.uint64(firsts[i])]
        for i in range(size):
            symbol = text[i + 1] or start_mark - 1
            if nodes[n, i] >= 0 and text[i + 1] < start_mark - 1:
                is_first = first_symbols[i] == symbol
                hits[n, i] = (
                    firsts[i] if is_first else find_child(symbols, firsts[i], lasts[i], symbol)
                )
        if n + 1 == length:
            break
        for i in range(size):
            if i and text[i]:
                nodes[n + 1, i] = hits[n, i - 1]
            elif n == 0 and not text[i]:
                nodes[1, i] = tree[1, _FIRST] - 1
    return nodes, hits


@bare_kernel
def observe_counts(
    nodes: Array,
    hits: Array,
    positions: Array,
    tree: Array,
    start_mark: int,
    features: Array,
    priors: Array,
    probabilities: Array,
) -> None:
    """Fill row i of the last three arrays from the n-gram counts at `positions[i]` of a text.

    `nodes` and `hits`, from `find_contexts`, locate the contexts in `tree`. Each length of context
    has three next-symbol predictors (experts). `features` takes four statistics of its counts,
    `priors` the experts' Kneser-Ney weights, and `probabilities` their probabilities of the actual
    next symbol. A last expert is uniform over the `start_mark` - 1 outcomes.

    The arrays must come filled with the values for a missing context. The loop goes from the
    longest context down, and `backoff` is the prior mass that the longer ones left.
    """
    for i in range(len(positions)):
        backoff = 1.0
        raw_share = 0.8  # the longest context relies on raw counts, the others on continuations
        for n in range(len(nodes) - 1, -1, -1):
            node, hit = nodes[n, positions[i]], hits[n, positions[i]]
            if node < 0:
                continue
            first, last = _followers(tree, node)
            row, hit_row = np.uint64(node), np.uint64(max(hit, 0))
            followers = float(last - first)
            count = float(tree[row, _COUNT])
            total = float(tree[row, _TOTAL])
            column = FEATURES * n
            features[i, column], features[i, column + 1] = 1 + count, 1 + followers
            features[i, column + 2], features[i, column + 3] = 1 + total, 1 + tree[row, _SINGLETONS]
            column = EXPERTS * n
            by_count, by_total = followers / count, followers / total
            priors[i, column] = backoff * raw_share * (1 - _EXPERT_DISCOUNT * by_count)
            priors[i, column + 1] = backoff * (1 - raw_share) * (1 - _EXPERT_DISCOUNT * by_total)
            backoff *= raw_share * by_count + (1 - raw_share) * by_total
            priors[i, column + 2] = backoff * (_EXPERT_DISCOUNT - _PRIOR_DISCOUNT)
            backoff *= _PRIOR_DISCOUNT
            raw_share = 0.1
            occurred = hit >= 0
            probabilities[i, column] = (
                occurred
                * (tree[hit_row, _COUNT] - _EXPERT_DISCOUNT)
                / (count - _EXPERT_DISCOUNT * followers)
            )
            probabilities[i, column + 1] = (
                occurred
                * (tree[hit_row, _CONTINUATIONS] - _EXPERT_DISCOUNT)
                / (total - _EXPERT_DISCOUNT * followers)
            )
            probabilities[i, column + 2] = occurred / followers
        priors[i, EXPERTS * len(nodes)] = backoff
        probabilities[i, EXPERTS * len(nodes)] = 1 / (start_mark - 1)


@kernel
def add_count_distributions(
    nodes: Array, weights: Array, tree: Array, shortest: int, rows: Array
) -> None:
    """Add to `rows[i]` a mixture of n-gram next-symbol distributions, weighted by `weights[i]`.

    `nodes[n, i]` is the node in `tree` of the context of n symbols, or -1. Each context of at least
    `shortest` symbols gives three distributions: by counts, by continuation counts, and uniform
    over its followers. All are linear in those counts, so one pass adds the three.
    """
    for i in range(len(rows)):
        for n in range(shortest, len(nodes)):
            node = nodes[n, i]
            column = EXPERTS * n
            if node < 0:
                break
            first, last = _followers(tree, node)
            per_count = weights[i, column] / (
                tree[node, _COUNT] - _EXPERT_DISCOUNT * (last - first)
            )
            per_continuation = weights[i, column + 1] / (
                tree[node, _TOTAL] - _EXPERT_DISCOUNT * (last - first)
            )
            constant = weights[i, column + 2] / (last - first) - _EXPERT_DISCOUNT * (
                per_count + per_continuation
            )
            for child in range(first, last):
                weight = (
                    per_count * tree[child, _COUNT] + per_continuation * tree[child, _CONTINUATIONS]
                )
                rows[i, tree[child, _SYMBOL] - 1] += weight + constant
