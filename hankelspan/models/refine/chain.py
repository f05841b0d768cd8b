"""One chain of `--refine`: from the spectral states to a ladder of ever smaller automata."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.refine.ascent import ambiguity, ascend
from hankelspan.models.refine.counts import LOOSE, SPARSE, StateCounts
from hankelspan.models.refine.gibbs import GibbsChain
from hankelspan.models.refine.pfa import PFA, Distinct
from hankelspan.models.refine.shrinking import cheapest_merges, losses, untying_losses
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.heldout import TOO_SMALL, at_most

TRACED = 60_000  # symbols whose spectral states are clustered, and on which merges are judged
_WORK = 10_000_000  # places that are drawn at each size of sample
_SMALLEST = 9_000  # symbols of the first sample
_STEPS = 800  # of gradient ascent
_AMBIGUOUS = 1.6  # states that a place may be in
_COPIES = 40
STATE_COST = 15  # nats that a state must earn
_HOPELESS = 150  # nats below the best rung, where a ladder ends


@dataclass(frozen=True)
class ChainRecipe:
    """A chain starts with `states`, and merges them down to `exactly`, if that is given.
    `effort` scales its sweeps."""

    states: int
    hidden: bool
    seed: int
    exactly: int | None = None
    effort: float = 1.0


@dataclass(frozen=True)
class Rung:
    """A chain's mean counts at one size, and the log-likelihood of the part that it fitted."""

    counts: StateCounts
    priors: Array
    fitted: float

    @property
    def machine(self) -> PFA:
        return self.counts.mean(self.priors)

    @property
    def merit(self) -> float:
        return self.fitted - STATE_COST * self.counts.states


def explore(
    spectral: AutomatonModel, corpus: Corpus, recipe: ChainRecipe, report: Callable[[str], None]
) -> list[Rung]:
    """The ladder, largest first; or only the rung that the recipe asks for."""
    generator, sample = np.random.default_rng(recipe.seed), at_most(corpus, TRACED, recipe.seed)
    counts, corpus = _starting_counts(spectral, sample, recipe, generator), _ample(corpus)
    chain = _grown(counts, corpus, sample, recipe, generator, report)
    rungs = []
    for rung in _ladder(chain, corpus, sample, recipe, generator):
        report(f"merging {rung.counts.states} states")
        rungs.append(rung)
        if not recipe.exactly and rung.merit < max(other.merit for other in rungs) - _HOPELESS:
            break
    return rungs[-1:] if recipe.exactly else rungs


def settle(rung: Rung, corpus: Corpus, effort: float, seed: int) -> PFA:
    """The posterior mean on `corpus`, near `rung`."""
    corpus = _ample(corpus)
    chain = GibbsChain(corpus, rung.counts, np.random.default_rng(seed), rung.priors)
    work = effort * min(max(_WORK, 25 * len(corpus.text)), 2 * _WORK)
    sweeps = _sweeps(work, len(corpus.text), 8, round(150 * effort))
    chain.run(sweeps // 6)
    return chain.average(sweeps, LOOSE).mean(chain.priors)


def _grown(
    counts: StateCounts,
    corpus: Corpus,
    sample: Corpus,
    recipe: ChainRecipe,
    generator: np.random.Generator,
    report: Callable[[str], None],
) -> GibbsChain:
    """A chain on the whole corpus. If the corpus has many batches and its paths are in doubt,
    gradient steps replace the sweeps over the largest samples."""
    whole = len(corpus.text)
    batches = whole >= 50_000 and len(corpus) >= 500
    for size, sweeps in _schedule(whole, recipe.effort):
        report(f"sampling paths through {size:,} symbols")
        large = batches and size >= min(whole, 200_000)
        if large and ambiguity(counts.mean(SPARSE), sample.text) > _AMBIGUOUS:
            steps = recipe.effort * min(whole / 200, _STEPS) * min(64 / counts.states, 1)
            return GibbsChain(
                corpus, ascend(counts, corpus, math.ceil(steps), generator), generator
            )
        chain = GibbsChain(at_most(corpus, size, recipe.seed), counts, generator)
        chain.run(sweeps)
        counts = chain.counts
    return chain


def _ample(corpus: Corpus) -> Corpus:
    """A tiny corpus is repeated, so that its own sequences outweigh the priors."""
    if len(corpus.text) > TOO_SMALL:
        return corpus
    return Corpus(np.insert(np.tile(corpus.text[1:], _COPIES), 0, 0), corpus.symbols)


def _sweeps(work: float, size: int, fewest: int, most: int) -> int:
    return max(min(round(work / size), most), fewest)


def _schedule(size: int, effort: float) -> list[tuple[int, int]]:
    """Growing samples, and the sweeps over each.

    The less data, the cheaper a sweep and the further it moves, so a chain finds the shape of the
    source on a small sample, and rare states on the larger ones.
    """
    steps = max(int(math.log(size / _SMALLEST, 3)), size >= 10 * TOO_SMALL)
    work = effort * min(_WORK, 120 * max(size, 1000))
    sizes = [size // 3**step for step in range(steps, -1, -1)]
    return [(part, _sweeps(work / (1 + (part == size)), part, 6, 900)) for part in sizes]


def _ladder(
    chain: GibbsChain,
    corpus: Corpus,
    sample: Corpus,
    recipe: ChainRecipe,
    generator: np.random.Generator,
) -> Iterator[Rung]:
    """Merge a few states, let the chain recover, and so on."""
    distinct, size = Distinct.of(corpus), len(corpus.text)
    sweeps = _sweeps(recipe.effort * _WORK / 2, size, 4, round(50 * recipe.effort))
    while True:
        counts = chain.average(sweeps)
        machine = counts.mean(chain.priors)
        yield Rung(counts, chain.priors, float(distinct.logs(machine) @ distinct.weights))
        if not (spare := counts.states - (recipe.exactly or 1)):
            return
        loss = losses(machine, sample.text, counts.visits) * size / len(sample.text)
        loss += untying_losses(counts) if counts.hidden else 0
        labels = cheapest_merges(loss, min(counts.states // 5 if counts.states > 14 else 1, spare))
        chain = GibbsChain(corpus, counts.relabelled(labels), generator, chain.priors)
        sweeps = _sweeps(recipe.effort * _WORK / 12, size, 2, round(20 * recipe.effort))
        chain.run(sweeps // 2)


def _starting_counts(
    spectral: AutomatonModel, sample: Corpus, recipe: ChainRecipe, generator: np.random.Generator
) -> StateCounts:
    """Cluster the spectral forward states, and count the moves between clusters.

    A hidden Markov model's state accounts for the symbol that it emits, so there a place takes
    the cluster of the state after its symbol. If there are states enough, it is split by symbol.
    """
    symbols, count = sample.text[1:].astype(np.int64), recipe.states
    labels = _cluster(spectral.forward_states(sample.text), count, generator)
    if recipe.hidden:
        labels = np.where(symbols > 0, np.roll(labels, -1), 0)
        pairs, split = np.unique(symbols * count + labels, return_inverse=True)
        labels = split if len(pairs) <= count else labels
    stride = 0 if recipe.hidden else count
    emits = np.zeros((sample.symbols + 1, count))
    moves = np.zeros((1 + count + (sample.symbols - 1) * stride, count))
    rows = np.where(symbols > 0, 1 + (symbols - 1) * stride + labels, 0)
    np.add.at(emits, (symbols, labels), 1)
    np.add.at(moves, (rows, np.roll(labels, -1)), 1)
    if len(symbols) >= TOO_SMALL:  # blur them, so that the chain can leave them
        moves += 0.3 * moves.mean(1, keepdims=True) * generator.exponential(size=moves.shape)
    else:
        emits, moves = _COPIES * emits, _COPIES * moves
    return StateCounts(emits, moves, recipe.hidden)


def _cluster(states: Array, count: int, generator: np.random.Generator) -> Array:
    """Spherical k-means from k-means++ seeds: only a state's direction matters."""
    states = states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-300)
    points = states[generator.integers(len(states), size=min(4 * len(states), 8000))]
    seeds, distance = [points[0]], np.full(len(points), 2.0)
    while len(seeds) < count:
        distance = np.minimum(distance, np.maximum(1 - points @ seeds[-1], 1e-9))
        seeds.append(generator.choice(points, p=distance / distance.sum()))
    centres = np.array(seeds)
    for _ in range(10):
        np.add.at(centres, (points @ centres.T).argmax(1), points)
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-300)
    labels: Array = (states @ centres.T).argmax(1)
    return labels
