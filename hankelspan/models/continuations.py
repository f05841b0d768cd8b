"""Look ahead from a prefix: its likeliest continuations, and whether a pattern is to come."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hankelspan.automata.algebra import totals_with_pattern
from hankelspan.compiled import Array
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import Predictor
from hankelspan.models.sampling import advance_all, batch_size, draw_symbols
from hankelspan.sequences.corpus import Corpus

_NEGLIGIBLE = 1e-9  # a drawn sequence with less weight left than this is not followed further


class BeamResult(NamedTuple):
    """Continuations with their log-probabilities, the likeliest first.

    They are `proven` to be the likeliest if the beam never dropped a prefix that could beat them.
    The proof covers only continuations within the search's length limit.
    """

    continuations: list[tuple[list[int], float]]
    proven: bool


def beam_search(
    model: Predictor, text: Array, top: int, beam: int, longest: int, least_probability: float
) -> BeamResult:
    """Find the `top` likeliest ways to end the unfinished sequence `text`, by beam search.

    Returns them with their log-probabilities, best first, and whether they are provably the best.

    A continuation has at most `longest` symbols. None is likelier than its prefixes, so those that
    fall below the `top`-th that has ended are pruned without loss. Of the others, the best `beam`
    of each length are kept. An outcome of `least_probability` or less is ruled out.
    """
    memory, row = model.step(model.memory_after(text[:-1]), text[-1])
    rows, scores = row[None], np.zeros(1)
    links: list[tuple[Array, Array]] = []  # each kept prefix's parent and last symbol, by length
    ended: list[tuple[float, int, int]] = []  # cost, length and number in the beam
    cutoff = best_dropped = -np.inf
    while True:
        totals = np.log(rows, np.full(rows.shape, -np.inf), where=rows > least_probability)
        totals += scores[:, None]
        ending = np.flatnonzero(totals[:, -1] > cutoff)
        ended += [(-float(totals[i, -1]), len(links), i) for i in ending.tolist()]
        ended = sorted(ended)[:top]
        cutoff = -ended[-1][0] if len(ended) == top else -np.inf
        parents, outcomes = np.nonzero(totals[:, :-1] > cutoff)
        if len(links) == longest or not len(parents):
            break
        scores = totals[parents, outcomes]
        if len(scores) > beam:
            ranked = np.argpartition(-scores, beam)
            best_dropped, kept = max(best_dropped, scores[ranked[beam]]), np.sort(ranked[:beam])
            parents, outcomes, scores = parents[kept], outcomes[kept], scores[kept]
        links.append((parents, outcomes.astype(np.int32) + 1))
        memory, rows = advance_all(model, memory[parents], links[-1][1])
    found = [(_trace_back(links[:length], number), -cost) for cost, length, number in ended]
    return BeamResult(found, bool(best_dropped <= cutoff))


def _trace_back(links: Sequence[tuple[Array, Array]], number: int) -> list[int]:
    """Follow the beam's back-pointers from hypothesis `number`, and return its symbols.

    `links` holds, for each step, every hypothesis's parent and last symbol.
    """
    symbols = []
    for parents, last_symbols in reversed(links):
        symbols.append(int(last_symbols[number]))
        number = parents[number]
    return symbols[::-1]


def pattern_readout(model: AutomatonModel, pattern: Array) -> Array:
    """Return the vector whose product with a state vector is the probability of `pattern` to come.

    The automaton must be probabilistic.
    """
    arrays = model.initial, model.transitions, model.readout[-1]
    return totals_with_pattern(arrays, (pattern - 1).tolist())


def sample_pattern(
    model: Predictor, text: Array, pattern: Array, count: int, seed: int | None, longest: int
) -> tuple[float, float]:
    """Estimate the probability that `pattern` occurs later in the unfinished sequence `text`.

    Returns the estimate from `count` sampled continuations, and its standard error. The pattern's
    symbols must be consecutive, and all come after `text`.

    The samples are drawn so as never to complete the pattern. At each step where one could, the
    probability of that is added to its estimate and taken from its weight. This is unbiased, and
    far less noisy for a rare last symbol. The error is at least 1 / `count`, to allow for paths
    that were never sampled, and includes all the weight that is left after `longest` symbols.
    """
    generator, size = np.random.default_rng(seed), batch_size(model)
    start = model.step(model.memory_after(text[:-1]), text[-1])
    batches = [
        _draw_avoiding(model, start, pattern, min(size, count - first), generator, longest)
        for first in range(0, count, size)
    ]
    credits, unfinished = map(np.concatenate, zip(*batches, strict=True))
    error = np.sqrt(credits.var() / count + 1 / count**2) + unfinished.mean()
    return float(credits.mean()), min(float(error), 1.0)


def _draw_avoiding(
    model: Predictor,
    start: tuple[Array, Array],
    pattern: Array,
    count: int,
    generator: np.random.Generator,
    longest: int,
) -> tuple[Array, Array]:
    """Sample `count` continuations that never complete `pattern`, to estimate its probability.

    Returns two arrays with an entry for each: the probability of completing the pattern, summed
    over the steps where it could have, and the probability left undecided if it was cut at
    `longest` symbols. `start` is the model's state and next-symbol distribution after the prefix.
    `matches[i, k]` says whether sequence i ends with the pattern's first k symbols.
    """
    memory, rows = start[0].repeat(count, axis=0), np.tile(start[1], (count, 1))
    credits, active = np.zeros(count), np.arange(count)
    matches = np.tile(np.arange(len(pattern)) == 0, (count, 1))
    for _ in range(longest):
        near = np.flatnonzero(matches[:, -1])
        credits[active[near]] += (1 - credits[active[near]]) * rows[near, pattern[-1] - 1]
        rows[near, pattern[-1] - 1] = 0
        symbols = draw_symbols(rows, 1.0, generator)
        matches[:, 1:] = matches[:, :-1] & (symbols[:, None] == pattern[:-1])
        going = (symbols > 0) & (credits[active] < 1 - _NEGLIGIBLE)
        active, matches = active[going], matches[going]
        if not len(active):
            break
        memory, rows = advance_all(model, memory[going], symbols[going])
    return credits, np.bincount(active, 1 - credits[active], count)


def unfinished_texts(prefixes: Corpus) -> Iterator[Array]:
    """Yield each prefix's symbol codes as an array, with the 0 before it but none after."""
    return iter(np.split(prefixes.text[:-1], prefixes.bounds[1:-1]))
