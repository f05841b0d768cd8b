"""The tagger's baseline: a hidden Markov model whose probabilities are counted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus

ORDERS = 0, 2  # how many inputs before an emission it may depend on
_SMOOTHING = 0.1
_PLACES = 1 << 16  # whose emissions are looked up at a time
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Level:
    """Sorted hashes of contexts (a tag and some inputs before), and of contexts with an input.

    By Witten-Bell smoothing, an event has the probability `kept` + `passed` × that of the level
    below.
    """

    contexts: Array
    passed: Array
    events: Array
    kept: Array

    @classmethod
    def of(cls, contexts: Array, inputs: Array) -> Level:
        known, which, totals = np.unique(contexts, return_inverse=True, return_counts=True)
        keys = _extended(contexts, inputs)
        events, first, counts = np.unique(keys, return_index=True, return_counts=True)
        kinds = np.bincount(which[first])
        return cls(known, kinds / (totals + kinds), events, counts / (totals + kinds)[which[first]])

    def probabilities(self, contexts: Array, inputs: Array, below: Array) -> Array:
        kept = _looked_up(self.events, self.kept, _extended(contexts, inputs), 0.0)
        found: Array = kept + _looked_up(self.contexts, self.passed, contexts, 1.0) * below
        return found


@dataclass(frozen=True)
class HiddenMarkov:
    """`transitions[a, b]` is the probability of tag b after a, with 0 for the boundary.

    `emissions[pair]` is that of the pair's input given its tag, and each of `levels` refines it by
    one more input before.
    """

    transitions: Array
    emissions: Array
    levels: list[Level]

    @classmethod
    def counted(cls, lexicon: Lexicon, examples: TaggedCorpus, order: int) -> HiddenMarkov:
        tags, size = lexicon.tag_of[examples.pairs], len(lexicon.tags) + 1
        moves = np.bincount(tags[:-1] * size + tags[1:], minlength=size**2) + _SMOOTHING
        moves = moves.reshape(size, size)
        counts = np.bincount(examples.pairs, minlength=lexicon.pairs) + _SMOOTHING
        emissions = counts / np.bincount(lexicon.tag_of, counts)[lexicon.tag_of]
        places = np.flatnonzero(examples.inputs)
        contexts = _contexts(tags[places], examples.inputs, places, order)
        levels = [Level.of(each, examples.inputs[places]) for each in contexts]
        return cls(moves / moves.sum(axis=1, keepdims=True), emissions, levels)

    def decode(self, lexicon: Lexicon, inputs: Array) -> Array:
        """The pair of the greatest posterior probability at each place."""
        widths = np.diff(lexicon.first)[inputs]
        starts = np.append(0, widths.cumsum())
        emitted = np.empty(starts[-1], np.float32)
        for first in range(0, len(inputs), _PLACES):
            last = min(first + _PLACES, len(inputs))
            places = np.repeat(np.arange(first, last), widths[first:last])
            cells = np.arange(starts[first], starts[last])
            pairs = lexicon.first[inputs[places]] + cells - starts[places]
            found = self.emissions[pairs]
            contexts = _contexts(lexicon.tag_of[pairs], inputs, places, len(self.levels))
            for level, own in zip(self.levels, contexts, strict=True):
                found = level.probabilities(own, inputs[places], found)
            emitted[cells] = found
        return _decode(lexicon.first[inputs], starts, lexicon.tag_of, self.transitions, emitted)


def _contexts(tags: Array, inputs: Array, places: Array, order: int) -> list[Array]:
    """The hash of each tag with 1 to `order` inputs before its place, back to the boundary."""
    found, keys = [], _extended(np.zeros(len(tags), np.uint64), tags)
    for _ in range(order):
        places = places - (inputs[places] > 0)
        found.append(keys := _extended(keys, inputs[places]))
    return found


def _extended(keys: Array, numbers: Array) -> Array:
    mixed = (keys + numbers.astype(np.uint64) + np.uint64(1)) * _MIXER
    found: Array = mixed ^ (mixed >> np.uint64(29))
    return found


def _looked_up(keys: Array, values: Array, wanted: Array, default: float) -> Array:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], default)


@kernel
def _decode(firsts: Array, starts: Array, tag_of: Array, moves: Array, emitted: Array) -> Array:
    """Forward-backward, scaled at each place. Place t has the pairs from `firsts[t]` on, in the
    cells from `starts[t]` on. A boundary has one pair, so sequences do not affect each other."""
    forward, backward = np.ones(len(emitted)), np.ones(len(emitted))
    for t in range(1, len(firsts)):
        for b in range(starts[t + 1] - starts[t]):
            total, tag = 0.0, tag_of[firsts[t] + b]
            for a in range(starts[t] - starts[t - 1]):
                total += forward[starts[t - 1] + a] * moves[tag_of[firsts[t - 1] + a], tag]
            forward[starts[t] + b] = total * emitted[starts[t] + b]
        _normalise(forward[starts[t] : starts[t + 1]])
    path = np.zeros(len(firsts), np.int32)
    for t in range(len(firsts) - 2, 0, -1):
        best = -1.0
        for a in range(starts[t + 1] - starts[t]):
            total, tag = 0.0, tag_of[firsts[t] + a]
            for b in range(starts[t + 2] - starts[t + 1]):
                cell = starts[t + 1] + b
                total += moves[tag, tag_of[firsts[t + 1] + b]] * emitted[cell] * backward[cell]
            backward[starts[t] + a] = total
            if total * forward[starts[t] + a] > best:
                best, path[t] = total * forward[starts[t] + a], firsts[t] + a
        _normalise(backward[starts[t] : starts[t + 1]])
    return path


@kernel
def _normalise(values: Array) -> None:
    total = 0.0
    for value in values:
        total += value
    for i in range(len(values)):
        values[i] /= total
