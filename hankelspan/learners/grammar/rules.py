"""A probabilistic context-free grammar with rules of any shape, and its sampler."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, kernel

_EXPANSIONS = 100  # for each symbol allowed, after which a derivation is cut


class Production(NamedTuple):
    """A rule. A child is a nonterminal's number, or minus the code of a symbol."""

    parent: int
    children: tuple[int, ...]
    probability: float


@dataclass(frozen=True)
class Pcfg:
    """A grammar over `alphabet`, whose symbols have the codes from 1. The start is `names[0]`.

    Rule r rewrites `parents[r]` as `children[bounds[r] : bounds[r + 1]]`. Rules are sorted by their
    parents. Every nonterminal derives some string. Only the start may have an empty rule, and then
    it is no rule's child.
    """

    alphabet: list[str]
    names: list[str]
    parents: Array
    children: Array
    bounds: Array
    probabilities: Array

    @classmethod
    def of(cls, alphabet: list[str], names: list[str], rules: Iterable[Production]) -> Pcfg:
        """Build a grammar from `rules`, over the terminals `alphabet` and nonterminals `names`.

        Each nonterminal's rules are stored likeliest first.
        """
        ordered = sorted(rules, key=lambda rule: (rule.parent, -rule.probability))
        return cls(
            alphabet,
            names,
            np.array([rule.parent for rule in ordered], np.int64),
            np.array([child for rule in ordered for child in rule.children], np.int64),
            np.cumsum([0, *(len(rule.children) for rule in ordered)]),
            np.array([rule.probability for rule in ordered]),
        )

    @cached_property
    def rules(self) -> list[Production]:
        """The rules, in order."""
        children = self.children.tolist()
        sides = (tuple(children[low:high]) for low, high in pairwise(self.bounds.tolist()))
        return list(map(Production, self.parents.tolist(), sides, self.probabilities.tolist()))

    def sample(
        self, count: int, generator: np.random.Generator, longest: int
    ) -> Iterator[tuple[list[str], bool]]:
        """Yield `count` random strings, each with whether it was cut short.

        A derivation is cut at `longest` symbols, or sooner if it takes too many expansions.
        """
        firsts = np.searchsorted(self.parents, np.arange(len(self.names) + 1))
        cumulative = np.append(0, np.cumsum(self.probabilities))
        symbols = np.array(["", *self.alphabet], object)
        longest = min(longest, 1 << 50)
        for seed in (int(generator.integers(1 << 32)) for _ in range(count)):
            codes, cut = _derive(firsts, cumulative, self.children, self.bounds, longest, seed)
            yield symbols[codes].tolist(), cut


def productive(rules: Sequence[Production]) -> set[int]:
    """Return the nonterminals that derive at least one string."""
    ending: set[int] = set()
    while more := {
        rule.parent
        for rule in rules
        if rule.parent not in ending and all(c < 0 or c in ending for c in rule.children)
    }:
        ending |= more
    return ending


@kernel
def _derive(
    firsts: Array, cumulative: Array, children: Array, bounds: Array, longest: int, seed: int
) -> tuple[Array, bool]:
    """Draw a leftmost derivation, and return its symbols' codes and whether it is unfinished.

    Nonterminal A has the rules `firsts[A]` to `firsts[A + 1]` - 1, and `cumulative` is the running
    sum of all rules' probabilities. `children` and `bounds` are a `Pcfg`'s. It stops at `longest`
    symbols, or after too many expansions.
    """
    np.random.seed(seed)  # numba's generator, of which each thread has its own
    stack, codes = [0], [0]
    expansions = 0
    while len(stack) and len(codes) <= longest and expansions < _EXPANSIONS * (longest + 100):
        item = stack.pop()
        if item < 0:
            codes.append(-item)
            continue
        expansions += 1
        low, high = firsts[item], firsts[item + 1]
        drawn = np.random.uniform(cumulative[low], cumulative[high])
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if cumulative[middle] <= drawn else (low, middle)
        for index in range(bounds[low + 1] - 1, bounds[low] - 1, -1):
            stack.append(children[index])
    return np.array(codes)[1:], len(stack) > 0
