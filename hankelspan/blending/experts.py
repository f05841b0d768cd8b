"""All the experts of a corpus side by side, and what the gate sees of a place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.blending import grams, recent
from hankelspan.blending.gate import Evidence
from hankelspan.blending.grams import Grams
from hankelspan.blending.lowrank import LowRank
from hankelspan.compiled import Array, simd_kernel

REACH = recent.SPAN + recent.MATCH
NAMED = 32  # outcomes that have an expert each, which is sure of them
KNOWN = 128  # symbols that the gate tells apart
_LAST = 3  # symbols that it sees
_PLACES = 48
_FADING = 0.85


@dataclass(frozen=True)
class Experts:
    """`ranks[σ]` is the place of a symbol, or at 0 of the end, in order of frequency. It is what
    the gate knows symbols by, so it stays the same when the counts are made again.

    The columns of the evidence are those of the grams, of the recent symbols, of each low-rank
    part, and of the `NAMED` outcomes.
    """

    grams: Grams
    parts: list[LowRank]
    ranks: Array

    @property
    def outcomes(self) -> int:
        return self.grams.alphabet - 1

    @property
    def keys(self) -> int:
        return _LAST * (self._known + 1) + _PLACES

    def evidence(self, text: Array, places: Array) -> tuple[Evidence, Array, list[Array]]:
        """For what follows each `text[place]`; also the contexts' nodes and posteriors."""
        nodes, count = self.grams.follow(text)[:, places].copy(), len(places)
        targets, named = (text[places + 1] - 1) % self.outcomes, len(self._named)
        own, rest, low, sure = self._columns
        counted = grams.FEATURES * self.grams.length
        features = np.ones((count, counted + recent.FEATURES + named))
        priors, chances = np.zeros((2, count, sure.stop))
        self.grams.observe(nodes, targets, features, priors[:, own], chances[:, own])
        seen = features[:, counted:], priors[:, rest], chances[:, rest]
        recent.observe(text, places, targets, self._rarity, *seen)
        posteriors = [part.posteriors(text, places) for part in self.parts]
        for column, (part, states) in enumerate(zip(self.parts, posteriors, strict=True)):
            chances[:, low.start + column] = part.chances(states, targets)
        priors[:, low], priors[:, sure] = 0.02, 0.001
        chances[:, sure] = targets[:, None] == self._named
        keys = _describe(text, places, self._ranks, self._known, features[:, -named:])
        np.log(features, out=features)
        features[:, :counted] *= 0.25
        return Evidence(features, keys, priors, chances), nodes, posteriors

    def mixed(
        self, text: Array, places: Array, nodes: Array, posteriors: list[Array], weights: Array
    ) -> Array:
        """The whole distributions, given what `evidence` found, and the experts' shares."""
        own, rest, low, sure = self._columns
        rows = np.zeros((len(places), self.outcomes))
        for part, states, share in zip(self.parts, posteriors, weights[:, low].T, strict=True):
            rows += part.spread(states * share[:, None])
        self.grams.spread(nodes, weights[:, own].copy(), rows)
        recent.spread(text, places, self._rarity, weights[:, rest].copy(), rows)
        rows[:, self._named] += weights[:, sure]
        return rows

    @cached_property
    def _columns(self) -> list[slice]:
        sizes = grams.EXPERTS * self.grams.length + 1, recent.EXPERTS, len(self.parts)
        ends = np.cumsum([0, *sizes, len(self._named)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def _known(self) -> int:
        return min(KNOWN, self.outcomes)

    @cached_property
    def _named(self) -> Array:
        named: Array = (np.argsort(self.ranks)[:NAMED] - 1) % self.outcomes
        return named

    @cached_property
    def _ranks(self) -> Array:
        """With one more entry, for an unseen symbol."""
        return np.append(np.minimum(self.ranks, self._known), self._known).astype(np.int32)

    @cached_property
    def _rarity(self) -> Array:
        return np.append(np.log(2.0 + self.ranks) ** 3 / 100, 0)


@simd_kernel
def _describe(text: Array, places: Array, ranks: Array, known: int, faded: Array) -> Array:
    """The keys of the last symbols and of the place in its sequence. Each recent symbol that is
    named adds to its column of `faded`, less the further back it is."""
    keys = np.empty((len(places), _LAST + 1), np.int32)
    for i in range(len(places)):
        at, back, weight = places[i], 0, 2.0
        for k in range(_LAST):
            keys[i, k] = k * (known + 1) + ranks[text[at]]
            at -= text[at] > 0
        while back < 2 * _PLACES - 1 and text[places[i] - back]:
            if ranks[text[places[i] - back]] < faded.shape[1]:
                faded[i, ranks[text[places[i] - back]]] += weight
            back, weight = back + 1, weight * _FADING
        keys[i, _LAST] = _LAST * (known + 1) + (back if back < 24 else 16 + back // 3)
    return keys
