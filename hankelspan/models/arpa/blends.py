"""Distil a blend into a back-off model on the n-grams of its training corpus.

A blend's gate relies on what an n-gram model cannot see: longer contexts, the caches and the
position. So it is trained further, on sequences drawn from the blend, in which it is shown only the
longest listed context at each position. That minimises the divergence from the blend.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.arpa.table import NgramIndex, isolate
from hankelspan.models.blend.gate import Evidence, Gate, durations
from hankelspan.models.blend.grams import NgramTree
from hankelspan.models.blend.model import Blend
from hankelspan.models.sampling import draw_symbols

_MAX_POSITIONS = 300_000  # that are drawn
_MIN_POSITIONS = 20_000
_MAX_CELLS = 1e9  # probabilities that drawing may cost
_STREAM_LENGTH = 500  # at least, so that the beginnings of sequences do not dominate
_MAX_STREAMS = 1024
_BATCH = 2048
_RATE = 0.5  # of the gate's first learning rate


def distil_blend(blend: Blend, order: int, corpus_size: int) -> tuple[NgramIndex, list[Array]]:
    """Approximate a mixture of sequence models (a blend) by an n-gram model up to `order`.

    Returns the n-grams that the blend counted and, for each length, an array of their last symbols'
    probabilities. Unigrams go by Kneser-Ney's continuation counts, or by plain counts if `order` is
    1. Longer ones get the blend's, without any automaton that it mixes in, after its gate (which
    weighs the models) is retrained to see only their context, on about `corpus_size` sampled
    positions, within limits.
    """
    tree = blend.experts.grams
    ngrams = _counted_ngrams(tree, order)
    counts = (tree.continuations if order > 1 else tree.counts)[1 : tree.levels[2] - 1]
    unigram = np.bincount(tree.symbols[1 : len(counts) + 1] - 1, counts, blend.outcomes + 1)
    unigram[:-1] = np.maximum(unigram[:-1], 0.5)
    probabilities = [unigram / unigram.sum()]
    if order > 1:
        positions = min(corpus_size, _MAX_POSITIONS, _MAX_CELLS / blend.outcomes)
        drawn = _draw_windows(blend, order, int(max(positions, _MIN_POSITIONS)))
        gate = _retrained_gate(blend, _longest_contexts(ngrams, drawn))
        for length in range(2, order + 1):
            parts = [
                gate.probabilities(evidence)
                for _, rows in ngrams.batches(length)
                for evidence in _evidence(blend, rows)
            ]
            probabilities.append(np.concatenate([[], *parts]))
    return ngrams, probabilities


def _counted_ngrams(tree: NgramTree, order: int) -> NgramIndex:
    """Return the strings of the count tree, up to `order` symbols, as an `NgramIndex`."""
    ngrams = NgramIndex(tree.alphabet - 1)
    numbers = tree.symbols[1 : tree.levels[2]].astype(np.int64) - 1
    for length in range(2, order + 1):
        below, first, last = tree.levels[length - 1 : length + 2]
        parents = np.repeat(numbers, tree.children[below:first].astype(np.int64))
        ngrams.add_level(parents, tree.symbols[first:last].astype(np.int32))
        numbers = np.arange(last - first)
    return ngrams


def _draw_windows(blend: Blend, order: int, positions: int) -> Array:
    """Sample about `positions` symbols from the blend; return the n-gram that ends with each.

    Each is a row of `order` codes, where a sequence's start and end have codes of their own, and
    zeros pad before the start. Many streams are drawn side by side, and in each a new sequence
    follows the one that ends.
    """
    generator = np.random.default_rng(0)
    streams = max(min(positions // _STREAM_LENGTH, _MAX_STREAMS), 1)
    start = np.append(np.zeros(order - 1, np.int32), np.int32(blend.outcomes + 1))
    memory, symbols = blend.begin(streams), np.zeros(streams, np.int32)
    recent, windows = np.tile(start, (streams, 1)), []
    for _ in range(positions // streams):
        memory, rows = blend.advance(memory, symbols)
        symbols = draw_symbols(rows, 1.0, generator)
        ended = symbols == 0
        recent = np.column_stack([recent[:, 1:], np.where(ended, blend.outcomes, symbols)])
        windows.append(recent.copy())
        memory[ended], recent[ended] = blend.begin(1), start
    return np.concatenate(windows)


def _longest_contexts(ngrams: NgramIndex, windows: Array) -> Array:
    """Cut each row of `windows` down to its last symbol and its longest context in `ngrams`.

    The symbols before that context are set to 0 in place, and `windows` is returned.
    """
    order = windows.shape[1]
    for first in range(order - 2):
        node = np.zeros(len(windows), np.int64)
        for length, column in enumerate(range(first, order - 1), 1):
            node = ngrams.find(length, node, windows[:, column])
        windows[node < 0, first] = 0
    return windows


def _retrained_gate(blend: Blend, examples: Array) -> Gate:
    """Return the gate that weighs the blend's component models, fine-tuned on `examples`.

    Each row of `examples` is an n-gram, whose last symbol is to be predicted from the rest.
    """
    evidence = Evidence.joined([part.single(np.float16) for part in _evidence(blend, examples)])
    return blend.gate.trained([evidence], durations(len(evidence))[0], seed=0, rate=_RATE)


def _evidence(blend: Blend, ngrams: Array) -> Iterator[Evidence]:
    """Yield, in batches, each expert's probability of each n-gram's last symbol, given the rest.

    The experts are the blend's component models. A batch also has their prior weights, and the
    features from which the gate weighs them.
    """
    for first in range(0, len(ngrams), _BATCH):
        text, positions = isolate(ngrams[first : first + _BATCH], blend.outcomes)
        yield blend.experts.observe(text, positions).evidence
