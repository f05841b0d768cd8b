"""The rows and columns of the wide Hankel matrix, at the cut after place t.

Prefixes: ε; the tag at t; the pair at t after 0 to 4 bare inputs; the pairs at t - 1 and t.
Suffixes: ε; the tag at t + 1; the pair at t + 1 before 0 to 4 bare inputs.
Only those seen in training exist.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, inline_kernel
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus

CONTEXT = 4
MOST_ROWS = CONTEXT + 4


@dataclass(frozen=True)
class Forest:
    """A tree for each pair. Node n's children are the edges `first[n]` to `first[n + 1]` - 1, in
    order of `labels`, and edge e leads to the node `pairs` + e."""

    first: Array
    labels: Array

    @classmethod
    def grow(
        cls, examples: TaggedCorpus, pairs: int, labels: Array, step: int, depth: int
    ) -> Forest:
        """The trees of the `labels` met in up to `depth` steps of `step` from each place of
        `examples`.

        Nodes are numbered a level at a time, so edges come out sorted by parent and then by label.
        """
        places = np.flatnonzero(examples.inputs)
        nodes, count, edges = examples.pairs[places].astype(np.int64), pairs, []
        for _ in range(depth):
            places = places + step
            keys, which = np.unique(nodes << 32 | labels[places], return_inverse=True)
            inside = examples.inputs[places] > 0
            places, nodes, count = places[inside], (count + which)[inside], count + len(keys)
            edges.append(keys)
        keys = np.concatenate(edges)
        first = np.searchsorted(keys >> 32, np.arange(count + 1))
        return cls(first.astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32))

    @property
    def nodes(self) -> int:
        return len(self.first) - 1


@dataclass(frozen=True)
class Features:
    """On either side, row 0 is ε and a row for each tag follows, then the nodes of `left` or
    `right`. The prefixes end with the edges of `previous`."""

    left: Forest
    right: Forest
    previous: Forest
    tags: int

    @classmethod
    def of(cls, lexicon: Lexicon, examples: TaggedCorpus) -> Features:
        return cls(
            Forest.grow(examples, lexicon.pairs, examples.inputs, -1, CONTEXT),
            Forest.grow(examples, lexicon.pairs, examples.inputs, 1, CONTEXT),
            Forest.grow(examples, lexicon.pairs, examples.pairs, -1, 1),
            len(lexicon.tags) + 1,
        )

    @property
    def shape(self) -> tuple[int, int]:
        prefixes = self.left.nodes + len(self.previous.labels)
        return 1 + self.tags + prefixes, 1 + self.tags + self.right.nodes


@inline_kernel
def find_edge(first: Array, labels: Array, node: int, label: int) -> int:
    """The edge from `node` with that label, or -1, by a binary search without branches.

    If there is such an edge, it is among the `count` from `edge` on. Unsigned indices spare numba's
    test for a negative one, and `+ 0` widens an int32 to the type that the loop keeps.
    """
    edge, count = first[node] + 0, first[node + 1] - first[node]
    while count > 1:
        half = count >> 1
        edge += half * (labels[np.uint64(edge + half)] <= label)
        count -= half
    return edge if count and labels[edge] == label else -1


@inline_kernel
def context_rows(
    first: Array, labels: Array, tag_of: Array, tags: int, x: Array, t: int, step: int, pair: int,
    rows: Array,
) -> int:  # fmt: skip
    """List in `rows` one side's rows for `pair` at place t, but for the pair before; count them."""
    rows[0], rows[1], rows[2], count, node = 0, 1 + tag_of[pair], 1 + tags + pair, 3, pair + 0
    while count < 3 + CONTEXT and x[t]:
        t += step
        edge = find_edge(first, labels, node, x[t])
        if edge < 0:
            break
        node = len(tag_of) + edge
        rows[count] = 1 + tags + node
        count += 1
    return count
