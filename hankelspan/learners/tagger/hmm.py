"""The tagger's baseline: a hidden Markov model (HMM) estimated from counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.allocation import full, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus

ORDERS = 0, 2  # the baselines tried: how many earlier inputs an emission depends on
_SMOOTHING = 0.1
_CHUNK = 1 << 16  # positions whose emissions are looked up at a time
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class EmissionLevel:
    """One order of the Witten-Bell estimate of P(input | tag, earlier inputs).

    `contexts` holds the sorted hashes of a tag with the earlier inputs, and `passed` each one's
    backoff weight. `events` holds the sorted hashes of a context with the next input, and `kept`
    each one's discounted probability. An event has the probability `kept` + `passed` × its
    probability at the order below.
    """

    contexts: Array
    passed: Array
    events: Array
    kept: Array

    @classmethod
    def of(cls, contexts: Array, inputs: Array) -> EmissionLevel:
        """Estimate Witten-Bell probabilities from each position's context hash and input."""
        distinct, inverse, totals = np.unique(contexts, return_inverse=True, return_counts=True)
        keys = _extend_keys(contexts, inputs)
        events, first, counts = np.unique(keys, return_index=True, return_counts=True)
        context_of = inverse[first]
        types = np.bincount(context_of)
        return cls(
            distinct, types / (totals + types), events, counts / (totals + types)[context_of]
        )

    def probabilities(self, contexts: Array, inputs: Array, lower: Array) -> Array:
        """Return the smoothed emission probability of each of `inputs` in its hashed context.

        `lower` has their probabilities under the next shorter context, which are interpolated in.
        """
        kept = _look_up(self.events, self.kept, _extend_keys(contexts, inputs), 0.0)
        interpolated: Array = kept + _look_up(self.contexts, self.passed, contexts, 1.0) * lower
        return interpolated


@dataclass(frozen=True)
class HiddenMarkov:
    """An HMM whose states are the tags, with 0 for the boundary.

    `transitions[a, b]` is the probability of tag b after tag a. `emissions[pair]` is that of the
    pair's input given its tag, and each of `levels` conditions it on one more earlier input.
    """

    transitions: Array
    emissions: Array
    levels: list[EmissionLevel]

    @classmethod
    def estimate(cls, lexicon: Lexicon, examples: TaggedCorpus, order: int) -> HiddenMarkov:
        """Estimate an HMM from smoothed counts. Emissions depend on `order` earlier inputs."""
        tags = lexicon.tag_of[examples.pairs]
        size = len(lexicon.tags) + 1
        bigrams = np.bincount(tags[:-1] * size + tags[1:], minlength=size**2) + _SMOOTHING
        bigrams = bigrams.reshape(size, size)
        counts = np.bincount(examples.pairs, minlength=lexicon.pairs) + _SMOOTHING
        emissions = counts / np.bincount(lexicon.tag_of, counts)[lexicon.tag_of]
        positions = np.flatnonzero(examples.inputs)
        contexts = _context_keys(tags[positions], examples.inputs, positions, order)
        levels = [EmissionLevel.of(keys, examples.inputs[positions]) for keys in contexts]
        return cls(bigrams / bigrams.sum(axis=1, keepdims=True), emissions, levels)

    def decode(self, lexicon: Lexicon, inputs: Array) -> Array:
        """Tag `inputs`: return the index of the likeliest (input, tag) pair at each position.

        `lexicon` numbers the pairs and the input symbols. `inputs` holds the latter numbers for all
        sequences, concatenated, with a 0 before and after each. Likeliest is by posterior marginal.
        """
        widths = np.diff(lexicon.first)[inputs]
        starts = np.append(0, widths.cumsum())
        emissions = np.empty(starts[-1], np.float32)
        for low in range(0, len(inputs), _CHUNK):
            high = min(low + _CHUNK, len(inputs))
            positions = np.repeat(np.arange(low, high), widths[low:high])
            cells = np.arange(starts[low], starts[high])
            pairs = lexicon.first[inputs[positions]] + cells - starts[positions]
            probabilities = self.emissions[pairs]
            contexts = _context_keys(lexicon.tag_of[pairs], inputs, positions, len(self.levels))
            for level, keys in zip(self.levels, contexts, strict=True):
                probabilities = level.probabilities(keys, inputs[positions], probabilities)
            emissions[cells] = probabilities
        firsts = lexicon.first[inputs]
        return _posterior_decode(firsts, starts, lexicon.tag_of, self.transitions, emissions)


def _context_keys(tags: Array, inputs: Array, positions: Array, order: int) -> list[Array]:
    """Return for k = 1 to `order` the hash of each tag with the k inputs before its position.

    A context that reaches the boundary repeats it, and so stays within its sequence.
    """
    keys = _extend_keys(np.zeros(len(tags), np.uint64), tags)
    by_order = []
    for _ in range(order):
        positions = positions - (inputs[positions] > 0)
        keys = _extend_keys(keys, inputs[positions])
        by_order.append(keys)
    return by_order


def _extend_keys(keys: Array, numbers: Array) -> Array:
    """Return the 64-bit hashes `keys`, each with its entry of `numbers` mixed in.

    Model files store these hashes, so the formula must not change.
    """
    mixed = (keys + numbers.astype(np.uint64) + np.uint64(1)) * _HASH_MULTIPLIER
    extended: Array = mixed ^ (mixed >> np.uint64(29))
    return extended


def _look_up(keys: Array, values: Array, queries: Array, default: float) -> Array:
    """Return the value of each query among the sorted `keys`, or `default` if it is absent."""
    indices = np.minimum(np.searchsorted(keys, queries), len(keys) - 1)
    return np.where(keys[indices] == queries, values[indices], default)


@kernel
def _posterior_decode(
    firsts: Array, starts: Array, tag_of: Array, transitions: Array, emissions: Array
) -> Array:
    """Return the number of the likeliest (input, tag) pair at each position, by forward-backward.

    The candidates at position t are the pairs numbered from `firsts[t]`, and their probabilities
    are `emissions[starts[t]:starts[t + 1]]`. `tag_of` gives a pair's tag. Each step is rescaled. A
    sequence boundary has one candidate, so sequences do not affect each other.
    """
    forward, backward = full(len(emissions), 1), full(len(emissions), 1)
    for t in range(1, len(firsts)):
        for b in range(starts[t + 1] - starts[t]):
            tag = tag_of[firsts[t] + b]
            total = 0.0
            for a in range(starts[t] - starts[t - 1]):
                total += forward[starts[t - 1] + a] * transitions[tag_of[firsts[t - 1] + a], tag]
            forward[starts[t] + b] = total * emissions[starts[t] + b]
        _normalise(forward[starts[t] : starts[t + 1]])
    path = zeros(len(firsts), np.int32)
    for t in range(len(firsts) - 2, 0, -1):
        best = -1.0
        for a in range(starts[t + 1] - starts[t]):
            tag = tag_of[firsts[t] + a]
            total = 0.0
            for b in range(starts[t + 2] - starts[t + 1]):
                cell = starts[t + 1] + b
                transition = transitions[tag, tag_of[firsts[t + 1] + b]]
                total += transition * emissions[cell] * backward[cell]
            backward[starts[t] + a] = total
            posterior = total * forward[starts[t] + a]
            if posterior > best:
                best = posterior
                path[t] = firsts[t] + a
        _normalise(backward[starts[t] : starts[t + 1]])
    return path


@kernel
def _normalise(values: Array) -> None:
    """Scale `values` in place so that they sum to 1."""
    total = 0.0
    for value in values:
        total += value
    for i in range(len(values)):
        values[i] /= total
