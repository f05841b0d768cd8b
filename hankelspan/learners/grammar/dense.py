"""The grammar that training works on: the expected counts of all rules in Chomsky normal form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from hankelspan.compiled import Array

FLOOR = 1e-7  # the least probability of a rule, so that every string keeps a derivation
_DEAD_PAIR = 2e-6  # uses a string, below which a pair of children is left out of the charts


@dataclass(frozen=True)
class RuleCounts:
    """How often each rule is used, for each string on average.

    `root[A]` counts derivations that begin with A, `binary[A, B, C]` the rule A → B C, and
    `lexical[A, a]` the rule A → a, for the symbol with the code a.
    """

    root: Array
    binary: Array
    lexical: Array

    @property
    def size(self) -> int:
        """The number of nonterminals."""
        return len(self.root)

    @property
    def rules(self) -> int:
        """The number of rules that have a count."""
        return sum(map(np.count_nonzero, (self.root, self.binary, self.lexical)))

    @property
    def uses(self) -> Array:
        """How often each nonterminal is expanded."""
        uses: Array = self.binary.sum((1, 2)) + self.lexical.sum(1)
        return uses

    @property
    def live_pairs(self) -> Array:
        """The child pairs (B, C) of rules A → B C whose total count is not negligible.

        Each is encoded as the integer B × `size` + C. There is at least one.
        """
        uses = self.binary.sum(0).ravel()
        return np.flatnonzero(uses >= min(_DEAD_PAIR, uses.max()))

    def normalised(self) -> RuleCounts:
        """Return the rules' probabilities, which is the M-step of EM."""
        uses = np.maximum(self.uses, 1e-30)
        return RuleCounts(
            self.root / self.root.sum(),
            self.binary / uses[:, None, None],
            self.lexical / uses[:, None],
        )

    def towards(self, other: RuleCounts, step: float) -> RuleCounts:
        """Return the interpolated counts (1 - `step`) × these + `step` × `other`."""
        return RuleCounts(
            self.root + step * (other.root - self.root),
            self.binary + step * (other.binary - self.binary),
            self.lexical + step * (other.lexical - self.lexical),
        )

    def mapped(self, shares: Array) -> RuleCounts:
        """Return the counts over a new set of nonterminals, to merge, split or drop old ones.

        The new nonterminal B gets the fraction `shares[A, B]` of each occurrence of the old one A.
        """
        binary = self.binary
        for _ in range(3):
            binary = np.tensordot(binary, shares, (0, 0))
        return RuleCounts(self.root @ shares, binary, shares.T @ self.lexical)

    def merged(self, kept: int, gone: int) -> RuleCounts:
        """Return the grammar with the nonterminal `gone` merged into `kept`, and renumbered."""
        shares = np.eye(self.size)
        shares[gone, kept] = 1
        return self.mapped(np.delete(shares, gone, 1))

    def without(self, gone: Array | int) -> RuleCounts:
        """Return the grammar without some nonterminals and the rules that name them."""
        counts = self.mapped(np.delete(np.eye(self.size), gone, 1))
        return RuleCounts(counts.root + 1e-12, counts.binary, counts.lexical)

    def merge_losses(self) -> Array:
        """Return a matrix whose [A, B] estimates the log-likelihood lost by merging A and B.

        A and B are nonterminals. The estimate adds up the losses from merging them as parents, as
        left children and as right children of binary rules separately, and in lexical and root use.
        """
        places = [np.moveaxis(self.binary, axis, 0).reshape(self.size, -1) for axis in range(3)]
        features = np.hstack([*places, self.lexical, self.root[:, None]])
        features = features[:, np.sort(features, 0)[-2] > 1e-4]  # the others hardly contribute
        return _pooling_gains(self.uses[:, None]) - _pooling_gains(features)

    def length_probabilities(self, longest: int) -> Array:
        """Return the probability of each length of string from 0 to `longest`."""
        rules = self.normalised()
        by_length = np.zeros((longest + 1, self.size))
        by_length[1] = rules.lexical.sum(1)
        for length in range(2, longest + 1):
            pairs = by_length[1:length].T @ by_length[length - 1 : 0 : -1]
            by_length[length] = rules.binary.reshape(self.size, -1) @ pairs.ravel()
        probabilities: Array = by_length @ rules.root
        return probabilities


def _pooling_gains(counts: Array) -> Array:
    """Return a matrix whose [i, j] is the rise in Σ c log c if rows i and j are added together."""
    alone = xlogy(counts, counts).sum(1)
    pooled = np.array([xlogy(counts + row, counts + row).sum(1) for row in counts])
    gains: Array = pooled - alone - alone[:, None]
    return gains
