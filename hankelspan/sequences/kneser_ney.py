"""Interpolated Kneser-Ney n-gram models on a trie of substring counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.sequences.substrings import Substrings, advance_nodes, start_nodes

_DISCOUNT_EXPONENT = 0.35  # a count's discount grows as this power of it
_MAX_COUNT_RATIO = 20  # a symbol this many times rarer than the likeliest is not suggested


@dataclass(frozen=True)
class KneserNey:
    """Interpolated Kneser-Ney models of every order up to the depth of `substrings`.

    The discount is not the textbook constant: it grows as a power of the count. `floor` is each
    symbol's probability in the base distribution, below order 1.
    """

    substrings: Substrings
    floor: float

    def surprisals(self, text: Array) -> Array:
        """Return the surprisal −ln p of each entry of `text` but the first, under each order.

        The shape is (len(text) - 1, depth), and column k is the model of order k + 1.
        """
        tree = self.substrings
        probabilities = _probabilities(
            tree.firsts, tree.symbols, tree.depth, self.interpolation_weights, self.floor, text
        )
        return np.negative(np.log(probabilities, out=probabilities), out=probabilities)

    def likeliest(self, prefix: Array, count: int) -> Array:
        """Return up to `count` symbols that most often follow the longest known suffix of `prefix`.

        `prefix` begins with a 0. The commonest symbol is first, and far rarer ones are left out.
        """
        tree = self.substrings
        nodes = _suffix_nodes(tree.firsts, tree.symbols, tree.depth, prefix[-tree.depth :])
        node = next(n for n in nodes[-2::-1] if n >= 0 and tree.firsts[n + 1] > tree.firsts[n])
        return self.likeliest_after(node, count)

    def likeliest_after(self, node: int, count: int) -> Array:
        """Return up to `count` symbols that most often follow the substring of a trie `node`.

        The commonest is first, and far rarer ones are left out.
        """
        tree = self.substrings
        counts = tree.counts[tree.firsts[node] : tree.firsts[node + 1]]
        best = np.argsort(-counts, kind="stable")[:count]
        best = best[counts[best] * _MAX_COUNT_RATIO >= counts.max()]
        symbols: Array = tree.symbols[tree.firsts[node] + best]
        return symbols

    @cached_property
    def interpolation_weights(self) -> Array:
        """Each node's discounted probability as an n-gram, and its back-off weight as a context.

        The shape is (nodes, 4). Columns 0 and 1 come from counts, for a model's highest order, and
        columns 2 and 3 from continuation counts, for its lower orders.
        """
        counts = self.substrings.counts, self._continuation_counts()
        return np.column_stack([part for each in counts for part in self._discount(each)])

    def _continuation_counts(self) -> Array:
        """Return how many distinct symbols precede each substring.

        A substring at the start of a sequence has no predecessor, and keeps its ordinary count.
        """
        tree = self.substrings
        suffix_links = np.zeros(len(tree), np.int32)
        at_start = tree.symbols == 0
        for level in tree.levels[1:]:
            suffix_links[level] = tree.children(
                suffix_links[tree.parents[level]], tree.symbols[level]
            )
            at_start[level] = at_start[tree.parents[level]]
        at_start[tree.levels[0]] = False
        return np.where(
            at_start, tree.counts, np.bincount(suffix_links[suffix_links > 0], minlength=len(tree))
        )

    def _discount(self, counts: Array) -> tuple[Array, Array]:
        """Return each trie node's discounted probability as an n-gram, and its back-off weight.

        `counts` has an ordinary or a continuation count for each node. The back-off weight is the
        mass that discounting takes from the node's children, or 1 if they have no counts.
        """
        tree = self.substrings
        discounts = counts**_DISCOUNT_EXPONENT
        parents = np.maximum(tree.parents, 0)
        for level in tree.levels:
            once, twice = (counts[level] == 1).sum(), (counts[level] == 2).sum()
            discounts[level] *= np.clip((once + 2) / (once + 2 * twice + 4), 0.4, 0.95)
        totals, backoff = (np.bincount(parents, each, len(tree)) for each in (counts, discounts))
        divisor = np.maximum(totals, 1)
        discounted = (counts - discounts) / divisor[parents]
        backoff = np.where(totals, backoff / divisor, 1)
        return discounted.astype(np.float32), backoff.astype(np.float32)


@kernel
def _suffix_nodes(firsts: Array, symbols: Array, depth: int, text: Array) -> Array:
    """Return the trie node of the last k symbols of `text` for k = 0..depth, or -1 if absent.

    `firsts` and `symbols` give each trie node's first child and last symbol. `text[0]` is taken as
    a sequence's start.
    """
    before, after = empty(depth + 1, np.int32), empty(depth + 1, np.int32)
    start_nodes(firsts, symbols, before)
    for i in range(1, len(text)):
        advance_nodes(firsts, symbols, before, text[i], after)
        before, after = after, before
    return before


@kernel
def _probabilities(
    firsts: Array, symbols: Array, depth: int, weights: Array, floor: float, text: Array
) -> Array:
    """Return the Kneser-Ney probability of each entry of `text` but the first, under each order.

    The shape is (len(text) - 1, depth), for orders 1 to `depth`. For each node of the n-gram trie,
    `firsts` has its first child, `symbols` its last symbol, and `weights` its discounted
    probabilities and back-off weights. Unigrams back off to the constant probability `floor`.
    """
    probabilities = empty((len(text) - 1, depth), np.float32)
    before, after = empty(depth + 1, np.int32), empty(depth + 1, np.int32)
    for i in range(1, len(text)):
        if text[i - 1] == 0:
            start_nodes(firsts, symbols, before)
        advance_nodes(firsts, symbols, before, text[i], after)
        interpolate(weights, floor, before, after, probabilities[i - 1])
        before, after = after, before
    return probabilities


@inline_kernel
def interpolate(weights: Array, floor: float, before: Array, after: Array, out: Array) -> None:
    """Write one symbol's Kneser-Ney probability under each order to `out`.

    `before[k]` and `after[k]` are the trie nodes of the last k symbols before and after it is read.
    `weights` has each node's discounted probabilities and back-off weights. Unigrams back off to
    the constant probability `floor`.
    """
    lower = floor  # the probability from the shorter contexts, by continuation counts
    for k in range(len(out)):
        context = before[k]
        node = max(after[k + 1], 0)  # node 0 has no probability of its own
        probability = lower
        if context >= 0:
            probability = weights[node, 0] + weights[context, 1] * lower
            lower = weights[node, 2] + weights[context, 3] * lower
        out[k] = max(probability, 1e-37)
