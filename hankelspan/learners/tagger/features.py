"""The rows and columns of the factored tagger's Hankel matrix, at the cut after position t.

Prefixes (rows): ε; the tag at t; the pair at t with the 0 to 4 inputs before it; and the pairs at
t - 1 and t. Suffixes (columns): ε; the tag at t + 1; and the pair at t + 1 with the 0 to 4 inputs
after it. Only the contexts seen in training get a row or a column.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, inline_kernel
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus

CONTEXT = 4  # inputs on each side of a pair
MAX_ACTIVE_ROWS = CONTEXT + 4  # on one side of a cut: those, ε, the tag, the pair, and two pairs


@dataclass(frozen=True)
class ContextTries:
    """One trie for each pair, of the contexts seen on one side of it.

    Node p is the root for pair p. Node n has the edges `first[n]` to `first[n + 1]` - 1, sorted by
    `labels`, and edge e leads to the node numbered e plus the number of pairs.
    """

    first: Array
    labels: Array

    @classmethod
    def build(
        cls, examples: TaggedCorpus, pairs: int, labels: Array, direction: int, depth: int
    ) -> ContextTries:
        """Build a trie of the contexts in `examples` for each of the `pairs` (input, tag) pairs.

        A context is the up to `depth` labels before (`direction` -1) or after (1) an occurrence of
        the pair, up to the sequence's boundary. `labels` has one for each position of `examples`.
        Nodes are numbered level by level, so edges come out sorted by parent and then by label.
        """
        positions = np.flatnonzero(examples.inputs)
        nodes = examples.pairs[positions].astype(np.int64)
        count = pairs
        edges = []
        for _ in range(depth):
            positions = positions + direction
            keys, inverse = np.unique(nodes << 32 | labels[positions], return_inverse=True)
            inside = examples.inputs[positions] > 0
            positions = positions[inside]
            nodes = (count + inverse)[inside]
            count += len(keys)
            edges.append(keys)
        keys = np.concatenate(edges)
        first = np.searchsorted(keys >> 32, np.arange(count + 1))
        return cls(first.astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32))

    @property
    def nodes(self) -> int:
        """The number of nodes, including the roots."""
        return len(self.first) - 1


@dataclass(frozen=True)
class Features:
    """The numbering of the prefixes and of the suffixes.

    On either side, row 0 is ε. A row for each of `tags` follows, counting the boundary's, and then
    the nodes of `left` or `right`. The prefixes end with the edges of `previous`, which lead from a
    pair to the pair before it.
    """

    left: ContextTries
    right: ContextTries
    previous: ContextTries
    tags: int

    @classmethod
    def of(cls, lexicon: Lexicon, examples: TaggedCorpus) -> Features:
        """Build the tagger's feature index: a number for each context that `examples` contain.

        A context is an (input, tag) pair with the inputs to its left, the inputs to its right, or
        the previous pair.
        """
        return cls(
            ContextTries.build(examples, lexicon.pairs, examples.inputs, -1, CONTEXT),
            ContextTries.build(examples, lexicon.pairs, examples.inputs, 1, CONTEXT),
            ContextTries.build(examples, lexicon.pairs, examples.pairs, -1, 1),
            len(lexicon.tags) + 1,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the Hankel matrix: the numbers of prefix features and of suffix features."""
        prefixes = self.left.nodes + len(self.previous.labels)
        return 1 + self.tags + prefixes, 1 + self.tags + self.right.nodes


@inline_kernel
def find_edge(first: Array, labels: Array, node: int, label: int) -> int:
    """Return the index of the trie edge that leaves `node` with `label`, or -1 if there is none.

    The node's edges have the sorted `labels[first[node]:first[node + 1]]`. In the branchless binary
    search, unsigned indices spare numba's test for a negative one, and `+ 0` widens an int32 to the
    type that the loop keeps.
    """
    edge = first[node] + 0
    count = first[node + 1] - first[node]
    while count > 1:
        half = count >> 1
        edge += half * (labels[np.uint64(edge + half)] <= label)
        count -= half
    return edge if count and labels[edge] == label else -1


@inline_kernel
def context_rows(
    first: Array,
    labels: Array,
    tag_of: Array,
    tags: int,
    x: Array,
    t: int,
    direction: int,
    pair: int,
    rows: Array,
) -> int:
    """Write to `rows` the indices of the features on one side of position t; return how many.

    `pair` numbers the (input, tag) pair at t, and `tag_of[pair]` is its tag, one of `tags` in all.
    The features are the empty context, the tag, the pair, and each node of the trie (`first`,
    `labels`) reached by reading the inputs `x` leftwards (`direction` -1) or rightwards (1). The
    previous pair's feature is not included.
    """
    rows[0] = 0
    rows[1] = 1 + tag_of[pair]
    rows[2] = 1 + tags + pair
    count = 3
    node = pair + 0
    while count < 3 + CONTEXT and x[t]:
        t += direction
        edge = find_edge(first, labels, node, x[t])
        if edge < 0:
            break
        node = len(tag_of) + edge
        rows[count] = 1 + tags + node
        count += 1
    return count
