"""All the experts of a corpus side by side, and what the gate sees of a place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, simd_kernel
from hankelspan.models.blend import cache, grams
from hankelspan.models.blend.gate import PLACES, Evidence
from hankelspan.models.blend.grams import Grams
from hankelspan.models.blend.lowrank import LowRank, lengths
from hankelspan.sequences.corpus import Corpus

REACH = cache.SPAN + cache.MATCH
NAMED = 32  # outcomes that have an expert each, which is sure of them
KNOWN = 128  # symbols that the gate tells apart
_LAST = 3  # symbols that it sees
_FREQUENT = 1000
_FADED, _FADING = 20, 0.85


def ranks_of(corpus: Corpus) -> Array:
    counts = np.bincount(corpus.text[1:], minlength=corpus.symbols + 1)
    return np.argsort(np.argsort(-counts, kind="stable"))


class Look(NamedTuple):
    """What the experts found after each `text[place]`."""

    evidence: Evidence
    text: Array
    places: Array
    nodes: Array
    posteriors: list[Array]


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

    @classmethod
    def of(cls, counts: Grams, ranks: Array, states: int, seed: int) -> Experts:
        parts = [
            LowRank.of(counts.up_to(length), states, seed) for length in lengths(counts.length)
        ]
        return cls(counts, parts, ranks)

    @property
    def outcomes(self) -> int:
        return self.grams.alphabet - 1

    def evidence(self, text: Array) -> Evidence:
        """What a gate is trained on: the places whose symbol is in the alphabet."""
        places = np.flatnonzero(text[1:] < self.outcomes)
        batches = np.split(places, range(2048, len(places), 2048))
        return Evidence.joined(
            [self.look(text, own).evidence.single(np.float16) for own in batches]
        )

    def look(self, text: Array, places: Array) -> Look:
        targets, named = (text[places + 1] - 1) % self.outcomes, len(self.named)
        _, rest, low, sure = self.columns
        counted, count = grams.FEATURES * self.grams.length, len(places)
        features = np.ones((count, counted + cache.FEATURES + named), np.float32)
        priors, chances = np.tile(self.priors, (count, 1)), np.zeros((count, sure.stop))
        nodes = self.grams.observe(text, places, features, priors, chances)
        seen = features[:, counted:], priors[:, rest], chances[:, rest]
        cache.observe(text, places, targets, self.rarity, *seen)
        posteriors = [part.posteriors(text, places) for part in self.parts]
        for column, (part, states) in enumerate(zip(self.parts, posteriors, strict=True)):
            chances[:, low.start + column] = part.chances(states, targets)
        ranks = self.known_ranks[text[places + 1]]
        chances[ranks < named, sure.start + ranks[ranks < named]] = 1
        keys = describe(text, places, self.known_ranks, self.known, features[:, -named:])
        np.log(features, out=features)
        features *= self.scales
        evidence = Evidence(features, keys, priors, chances, _LAST * (self.known + 1) + PLACES)
        return Look(evidence, text, places, nodes, posteriors)

    def mixed(self, look: Look, shares: Array) -> Array:
        """The whole distributions, given the experts' shares."""
        rows = self._counted(look, shares)
        for part, states in self._weighted(look, shares):
            rows += part.spread(states, slice(None))
        return rows

    def likeliest(self, look: Look, shares: Array) -> Array:
        """The argmax of `mixed`. The low-rank experts cost the most, so at first only the frequent
        outcomes get their part; the others need it only where its ceiling could make one win."""
        rows, weighted = self._counted(look, shares), self._weighted(look, shares)
        frequent, ceilings = self._frequent
        leaders = rows[:, frequent] + sum(part.spread(own, frequent) for part, own in weighted)
        rows[:, frequent] = 0
        most = sum(own @ ceiling for (_, own), ceiling in zip(weighted, ceilings, strict=True))
        unsure = np.flatnonzero(rows.max(axis=1) + most >= leaders.max(axis=1))
        rows = rows[unsure] + sum(part.spread(own[unsure], slice(None)) for part, own in weighted)
        rows[:, frequent] = leaders[unsure]
        found: Array = frequent[leaders.argmax(axis=1)]
        found[unsure] = rows.argmax(axis=1)
        return found

    def _counted(self, look: Look, shares: Array) -> Array:
        """The part of all experts but those of low rank."""
        own, rest, _, sure = self.columns
        rows = self.grams.spread(look.nodes, shares[:, own].copy())
        cache.spread(look.text, look.places, self.rarity, shares[:, rest].copy(), rows)
        rows[:, self.named] += shares[:, sure]
        return rows

    def _weighted(self, look: Look, shares: Array) -> list[tuple[LowRank, Array]]:
        each = zip(self.parts, look.posteriors, shares[:, self.columns[2]].T, strict=True)
        return [(part, states * share[:, None]) for part, states, share in each]

    @cached_property
    def _frequent(self) -> tuple[Array, list[Array]]:
        """Those outcomes, and each low-rank expert's ceilings for the rest."""
        order = (np.argsort(self.ranks) - 1) % self.outcomes
        return np.sort(order[:_FREQUENT]), [part.ceilings(order[_FREQUENT:]) for part in self.parts]

    @cached_property
    def columns(self) -> list[slice]:
        sizes = grams.EXPERTS * self.grams.length + 1, cache.EXPERTS, len(self.parts)
        ends = np.cumsum([0, *sizes, len(self.named)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def priors(self) -> Array:
        """Of the experts whose prior weight is the same everywhere."""
        priors = np.zeros(self.columns[3].stop)
        priors[self.columns[2]], priors[self.columns[3]] = 0.02, 0.001
        return priors

    @cached_property
    def scales(self) -> Array:
        """Of the features' logarithms. Those of counts are the largest."""
        sizes = grams.FEATURES * self.grams.length, cache.FEATURES + len(self.named)
        return np.repeat(np.float32([0.25, 1]), sizes)  # type: ignore[arg-type]

    @property
    def known(self) -> int:
        return min(KNOWN, self.outcomes)

    @cached_property
    def named(self) -> Array:
        named: Array = (np.argsort(self.ranks)[:NAMED] - 1) % self.outcomes
        return named

    @cached_property
    def known_ranks(self) -> Array:
        """With one more entry, for an unseen symbol."""
        return np.append(np.minimum(self.ranks, self.known), self.known).astype(np.int32)

    @cached_property
    def rarity(self) -> Array:
        return np.append(np.log(2.0 + self.ranks) ** 3 / 100, 0)


@simd_kernel
def describe(text: Array, places: Array, ranks: Array, known: int, faded: Array) -> Array:
    """The keys of the last symbols and of the place in its sequence. Each recent symbol that is
    named adds to its column of `faded`, less the further back it is."""
    keys, back = np.empty((len(places), _LAST + 1), np.int32), 0
    for i in range(len(places)):
        at, weight = places[i], 2.0
        for k in range(_LAST):
            keys[i, k] = k * (known + 1) + ranks[text[at]]
            at -= text[at] > 0
        if i and places[i] == places[i - 1] + 1:
            back = min(back + 1, 2 * PLACES - 1) if text[places[i]] else 0
        else:
            back = 0
            while back < 2 * PLACES - 1 and text[places[i] - back]:
                back += 1
        for at in range(places[i], places[i] - min(back, _FADED), -1):
            rank = np.uint64(ranks[np.uint64(text[np.uint64(at)])])
            if rank < faded.shape[1]:
                faded[i, rank] += weight
            weight *= _FADING
        keys[i, _LAST] = _LAST * (known + 1) + (back if back < 24 else 16 + back // 3)
    return keys
