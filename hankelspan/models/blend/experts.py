"""All the experts of a blend together, and the evidence that they give its gate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, simd_kernel
from hankelspan.models.blend import cache, grams
from hankelspan.models.blend.gate import PLACES, Evidence
from hankelspan.models.blend.grams import NgramTree
from hankelspan.models.blend.lowrank import LowRank, factored_lengths
from hankelspan.sequences.corpus import Corpus

REACH = cache.SPAN + cache.MATCH  # symbols that the cache experts look back
_CONSTANT_EXPERTS = 32  # the commonest outcomes each have an expert that always predicts them
_KEYED_SYMBOLS = 128  # symbols that the gate tells apart
_KEYED_HISTORY = 3  # last symbols that it sees
_FREQUENT = 1000  # outcomes that `likeliest` tries first
_BATCH_POSITIONS = 2048
_RECENT_SPAN = 20  # symbols in the gate's decayed counts of the commonest outcomes
_RECENT_DECAY = 0.85


def frequency_ranks(corpus: Corpus) -> Array:
    """Return each symbol's rank by frequency, from 0 for the commonest. Index 0 is the end."""
    counts = np.bincount(corpus.text[1:], minlength=corpus.symbols + 1)
    return np.argsort(np.argsort(-counts, kind="stable"))


class Observation(NamedTuple):
    """The gate's evidence at some `positions` of a `text`, and what `Experts.mix` can reuse.

    That is the contexts' `nodes` in the count tree, and each low-rank expert's `posteriors`.
    """

    evidence: Evidence
    text: Array
    positions: Array
    nodes: Array
    posteriors: list[Array]


@dataclass(frozen=True)
class Experts:
    """The count experts `grams`, the low-rank experts `parts`, and the cache and constant ones.

    `ranks` is from `frequency_ranks`. The gate knows symbols by their ranks, so those stay the same
    when the counts are made again.
    """

    grams: NgramTree
    parts: list[LowRank]
    ranks: Array

    @classmethod
    def of(cls, counts: NgramTree, ranks: Array, states: int, seed: int) -> Experts:
        """Return the set of next-symbol predictors (experts) built on the n-gram `counts`.

        The low-rank ones are fitted here, with `states` states each. `ranks` has each symbol's rank
        by frequency.
        """
        parts = [
            LowRank.of(counts.up_to(length), states, seed)
            for length in factored_lengths(counts.length)
        ]
        return cls(counts, parts, ranks)

    @property
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""
        return self.grams.alphabet - 1

    def evidence(self, text: Array) -> Evidence:
        """Return the data that trains the gate, the network that weighs the experts, from `text`.

        It has a row of features and of the experts' probabilities for each position whose next
        symbol is in the alphabet or is the end.
        """
        positions = np.flatnonzero(text[1:] < self.outcomes)
        batches = np.split(positions, range(_BATCH_POSITIONS, len(positions), _BATCH_POSITIONS))
        return Evidence.joined(
            [self.observe(text, batch).evidence.single(np.float16) for batch in batches]
        )

    def observe(self, text: Array, positions: Array) -> Observation:
        """Evaluate every expert on the outcome after each `text[position]`. The positions ascend.

        The result has the gate's features and keys, each expert's prior weight and its probability
        of that outcome, and the lookups that `mix` reuses. Where the next symbol is unseen, the
        probabilities are meaningless, and the caller must discard them.
        """
        targets = (text[positions + 1] - 1) % self.outcomes
        _, cached, low_rank, constant = self.columns
        constants = len(self.constant_outcomes)
        count_features = grams.FEATURES * self.grams.length
        features = np.ones(
            (len(positions), count_features + cache.FEATURES + constants), np.float32
        )
        priors = np.tile(self.priors, (len(positions), 1))
        probabilities = np.zeros((len(positions), constant.stop))

        nodes = self.grams.observe(text, positions, features, priors, probabilities)
        cache_views = features[:, count_features:], priors[:, cached], probabilities[:, cached]
        cache.observe(text, positions, targets, self.rarity, *cache_views)
        posteriors = [part.posteriors(text, positions) for part in self.parts]
        for column, (part, states) in enumerate(zip(self.parts, posteriors, strict=True)):
            probabilities[:, low_rank.start + column] = part.probabilities(states, targets)
        ranks = self.keyed_ranks[text[positions + 1]]
        probabilities[ranks < constants, constant.start + ranks[ranks < constants]] = 1

        recent_counts = features[:, -constants:]
        keys = context_keys(text, positions, self.keyed_ranks, self.keyed_symbols, recent_counts)
        np.log(features, out=features)
        features *= self.scales
        evidence = Evidence(
            features,
            keys,
            priors,
            probabilities,
            _KEYED_HISTORY * (self.keyed_symbols + 1) + PLACES,
        )
        return Observation(evidence, text, positions, nodes, posteriors)

    def mix(self, observation: Observation, shares: Array) -> Array:
        """Return the experts' mixed distribution of the next outcome, as positions × outcomes.

        `shares` holds the mixing weights, as positions × experts.
        """
        rows = self._mix_without_low_rank(observation, shares)
        for part, states in self._weighted_posteriors(observation, shares):
            rows += part.distributions(states, slice(None))
        return rows

    def likeliest(self, observation: Observation, shares: Array) -> Array:
        """Return the likeliest next outcome at each position, with the experts mixed by `shares`.

        This is the argmax of each row of `mix`, but cheaper. The low-rank experts cost the most, so
        they score the rarer outcomes only where an upper bound shows that one of those could win.
        """
        rows = self._mix_without_low_rank(observation, shares)
        weighted = self._weighted_posteriors(observation, shares)
        frequent, ceilings = self._frequent
        leaders = rows[:, frequent] + sum(
            part.distributions(states, frequent) for part, states in weighted
        )
        rows[:, frequent] = 0
        bound = sum(
            states @ ceiling for (_, states), ceiling in zip(weighted, ceilings, strict=True)
        )
        unsure = np.flatnonzero(rows.max(axis=1) + bound >= leaders.max(axis=1))
        rows = rows[unsure] + sum(
            part.distributions(states[unsure], slice(None)) for part, states in weighted
        )
        rows[:, frequent] = leaders[unsure]
        outcomes: Array = frequent[leaders.argmax(axis=1)]
        outcomes[unsure] = rows.argmax(axis=1)
        return outcomes

    def _mix_without_low_rank(self, observation: Observation, shares: Array) -> Array:
        """Sum the next-outcome distributions of all but the low-rank experts, weighted by `shares`.

        The result is positions × outcomes.
        """
        counted, cached, _, constant = self.columns
        rows = self.grams.weighted_sum(observation.nodes, shares[:, counted].copy())
        cache.add_distributions(
            observation.text, observation.positions, self.rarity, shares[:, cached].copy(), rows
        )
        rows[:, self.constant_outcomes] += shares[:, constant]
        return rows

    def _weighted_posteriors(
        self, observation: Observation, shares: Array
    ) -> list[tuple[LowRank, Array]]:
        """Return each low-rank expert with its posterior over states at each observed position.

        Each row is multiplied by the expert's mixing weight there, from `shares`.
        """
        each = zip(self.parts, observation.posteriors, shares[:, self.columns[2]].T, strict=True)
        return [(part, states * share[:, None]) for part, states, share in each]

    @cached_property
    def _frequent(self) -> tuple[Array, list[Array]]:
        """The commonest outcomes, sorted, and bounds on the probabilities of all the others.

        There is an array of bounds for each low-rank expert, with an entry for each of its states.
        """
        order = (np.argsort(self.ranks) - 1) % self.outcomes
        return np.sort(order[:_FREQUENT]), [part.ceilings(order[_FREQUENT:]) for part in self.parts]

    @cached_property
    def columns(self) -> list[slice]:
        """Four slices that pick each kind of expert from an array with a column per expert.

        The kinds are, in order: n-gram count, cache, low-rank and constant.
        """
        sizes = grams.EXPERTS * self.grams.length + 1, cache.EXPERTS, len(self.parts)
        ends = np.cumsum([0, *sizes, len(self.constant_outcomes)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def priors(self) -> Array:
        """The prior mixing weight of each expert, that is, each of the blend's component models.

        It is 0 for the n-gram count and cache experts, whose priors vary by position.
        """
        priors = np.zeros(self.columns[3].stop)
        priors[self.columns[2]], priors[self.columns[3]] = 0.02, 0.001
        return priors

    @cached_property
    def scales(self) -> Array:
        """The multiplier of each log feature that is fed to the gate, which weighs the experts.

        It is 0.25 for the features of n-gram counts, which are the largest, and 1 for the rest.
        """
        sizes = grams.FEATURES * self.grams.length, cache.FEATURES + len(self.constant_outcomes)
        return np.repeat(np.float32([0.25, 1]), sizes)  # type: ignore[arg-type]

    @property
    def keyed_symbols(self) -> int:
        """The number of commonest outcomes that have their own embedding in the gating network."""
        return min(_KEYED_SYMBOLS, self.outcomes)

    @cached_property
    def constant_outcomes(self) -> Array:
        """The indices of the commonest outcomes (symbols or the end), commonest first.

        Each has a constant expert: a component of the blend that always predicts it.
        """
        outcomes: Array = (np.argsort(self.ranks)[:_CONSTANT_EXPERTS] - 1) % self.outcomes
        return outcomes

    @cached_property
    def keyed_ranks(self) -> Array:
        """Each symbol's frequency rank, capped at `keyed_symbols` so that rare ones share a rank.

        One more entry, at the end, gives an unseen symbol that rank too.
        """
        return np.append(np.minimum(self.ranks, self.keyed_symbols), self.keyed_symbols).astype(
            np.int32
        )

    @cached_property
    def rarity(self) -> Array:
        """Each symbol's weight in the cache experts: higher if it is rarer, and 0 if unseen."""
        return np.append(np.log(2.0 + self.ranks) ** 3 / 100, 0)


@simd_kernel
def context_keys(
    text: Array, positions: Array, ranks: Array, keyed_symbols: int, recent_counts: Array
) -> Array:
    """Return the embedding indices that describe each position to the expert-weighting network.

    The result has a row for each of `positions` in `text`: an index for each of the last three
    symbols, by its frequency rank in `ranks` (at most `keyed_symbols`), and one for the offset
    within the sequence. `recent_counts` (positions × ranks) is filled in place: each recent symbol
    adds to its rank's column, if there is one, a weight that decays with its distance.
    """
    keys = empty((len(positions), _KEYED_HISTORY + 1), np.int32)
    offset = 0  # from the start of the sequence
    for i in range(len(positions)):
        position = positions[i]
        weight = 2.0
        for k in range(_KEYED_HISTORY):
            keys[i, k] = k * (keyed_symbols + 1) + ranks[text[position]]
            position -= text[position] > 0
        if i and positions[i] == positions[i - 1] + 1:
            offset = min(offset + 1, 2 * PLACES - 1) if text[positions[i]] else 0
        else:
            offset = 0
            while offset < 2 * PLACES - 1 and text[positions[i] - offset]:
                offset += 1
        for position in range(positions[i], positions[i] - min(offset, _RECENT_SPAN), -1):
            rank = np.uint64(ranks[np.uint64(text[np.uint64(position)])])
            if rank < recent_counts.shape[1]:
                recent_counts[i, rank] += weight
            weight *= _RECENT_DECAY
        bucket = offset if offset < 24 else 16 + offset // 3
        keys[i, _KEYED_HISTORY] = _KEYED_HISTORY * (keyed_symbols + 1) + bucket
    return keys
