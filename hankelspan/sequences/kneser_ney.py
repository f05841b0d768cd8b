"""How surprising each symbol is after those before it, by smoothed counts of substrings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.sequences.substrings import Substrings, extend, start

_GROWTH = 0.35  # a count's discount grows as this power of it
_MAX_COUNT_RATIO = 20  # a symbol this many times rarer than the likeliest is not suggested


@dataclass(frozen=True)
class KneserNey:
    """Interpolated Kneser-Ney models of every order up to the depth of `substrings`.

    Below order 1, each symbol has the probability `floor`.
    """

    substrings: Substrings
    floor: float

    def surprises(self, text: Array) -> Array:
        """−ln p of each entry of `text` but the first (a row), at each order (a column)."""
        tree = self.substrings
        found = _chances(tree.firsts, tree.symbols, tree.depth, self._shares, self.floor, text)
        return np.negative(np.log(found, out=found), out=found)

    def likeliest(self, prefix: Array, count: int) -> Array:
        """The symbols that most often follow the longest known end of `prefix`, which begins with
        a 0. Those far behind the first are left out."""
        tree = self.substrings
        nodes = _nodes(tree.firsts, tree.symbols, tree.depth, prefix[-tree.depth :])
        node = next(n for n in nodes[-2::-1] if n >= 0 and tree.firsts[n + 1] > tree.firsts[n])
        counts = tree.counts[tree.firsts[node] : tree.firsts[node + 1]]
        best = np.argsort(-counts, kind="stable")[:count]
        best = best[counts[best] * _MAX_COUNT_RATIO >= counts.max()]
        found: Array = tree.symbols[tree.firsts[node] + best]
        return found

    @cached_property
    def _shares(self) -> Array:
        """For each node: what it keeps as an outcome and what it passes down as a context, first
        at a model's highest order and then at its lower ones."""
        counts = self.substrings.counts, self._continuations()
        return np.column_stack([part for each in counts for part in self._discounted(each)])

    def _continuations(self) -> Array:
        """How many different symbols precede each substring. One at a start keeps its count."""
        tree = self.substrings
        tails = np.zeros(len(tree), np.int32)
        starting = tree.symbols == 0
        for level in tree.levels[1:]:
            tails[level] = tree.children(tails[tree.parents[level]], tree.symbols[level])
            starting[level] = starting[tree.parents[level]]
        starting[tree.levels[0]] = False
        return np.where(starting, tree.counts, np.bincount(tails[tails > 0], minlength=len(tree)))

    def _discounted(self, counts: Array) -> tuple[Array, Array]:
        tree = self.substrings
        taken = counts**_GROWTH
        parents = np.maximum(tree.parents, 0)
        for level in tree.levels:
            once, twice = (counts[level] == 1).sum(), (counts[level] == 2).sum()
            taken[level] *= np.clip((once + 2) / (once + 2 * twice + 4), 0.4, 0.95)
        totals, passed = (np.bincount(parents, each, len(tree)) for each in (counts, taken))
        divisor = np.maximum(totals, 1)
        kept = (counts - taken) / divisor[parents]
        passed = np.where(totals, passed / divisor, 1)
        return kept.astype(np.float32), passed.astype(np.float32)


@kernel
def _nodes(firsts: Array, symbols: Array, depth: int, text: Array) -> Array:
    before, after = np.empty(depth + 1, np.int32), np.empty(depth + 1, np.int32)
    start(firsts, symbols, before)
    for i in range(1, len(text)):
        extend(firsts, symbols, before, text[i], after)
        before, after = after, before
    return before


@kernel
def _chances(
    firsts: Array, symbols: Array, depth: int, shares: Array, floor: float, text: Array
) -> Array:
    """`lower` is the probability that the orders below k give, as the lower orders of a model."""
    found = np.empty((len(text) - 1, depth), np.float32)
    before, after = np.empty(depth + 1, np.int32), np.empty(depth + 1, np.int32)
    for i in range(1, len(text)):
        if text[i - 1] == 0:
            start(firsts, symbols, before)
        extend(firsts, symbols, before, text[i], after)
        lower = floor
        for k in range(depth):
            context = before[k]
            node = max(after[k + 1], 0)  # node 0 has no probability of its own
            chance = lower
            if context >= 0:
                chance = shares[node, 0] + shares[context, 1] * lower
                lower = shares[node, 2] + shares[context, 3] * lower
            found[i - 1, k] = max(chance, 1e-37)
        before, after = after, before
    return found
