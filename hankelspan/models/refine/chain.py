"""One chain of `--refine`: from the spectral states to a *ladder* of ever smaller automata."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.refine.ascent import ambiguity, ascend
from hankelspan.models.refine.counts import LOOSE_PRIORS, SPARSE_PRIORS, StateCounts
from hankelspan.models.refine.gibbs import GibbsChain
from hankelspan.models.refine.merges import cheapest_merges, merge_losses, untying_losses
from hankelspan.models.refine.pfa import PFA, DistinctSequences
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.heldout import TOO_SMALL, subsample

TRACED_SYMBOLS = (
    60_000  # symbols whose spectral states are clustered, and on which merges are judged
)
_WORK = 10_000_000  # positions that are drawn at each size of sample
_FIRST_SAMPLE = 9_000  # symbols
_ASCENT_STEPS = 800
_AMBIGUOUS = 1.6  # the `ambiguity` above which gradient ascent is used
_COPIES = 40  # of a tiny corpus
STATE_COST = 15  # nats that a state must earn
_HOPELESS = 150  # nats below the best rung, where a ladder ends


@dataclass(frozen=True)
class ChainRecipe:
    """The settings of one Gibbs chain, which fits a probabilistic automaton.

    It starts with `states`, and merges them down to `exactly`, if that is given. With `hidden` it
    fits an HMM. `effort` scales its number of sweeps.
    """

    states: int
    hidden: bool
    seed: int
    exactly: int | None = None
    effort: float = 1.0


@dataclass(frozen=True)
class Rung:
    """An automaton, as a Gibbs chain's mean counts at one number of states.

    A *ladder* lists a chain's rungs, from the most states to the fewest. `fitted` is the
    automaton's log-likelihood of the corpus that it was fitted on.
    """

    counts: StateCounts
    priors: Array
    fitted: float

    @property
    def pfa(self) -> PFA:
        """The probabilistic automaton of the posterior mean, given the counts and the priors."""
        return self.counts.posterior_mean(self.priors)

    @property
    def merit(self) -> float:
        """The automaton's training log-likelihood, less a penalty of `STATE_COST` nats a state."""
        return self.fitted - STATE_COST * self.counts.states


def explore(
    spectral: AutomatonModel, corpus: Corpus, recipe: ChainRecipe, report: Callable[[str], None]
) -> list[Rung]:
    """Fit ever smaller probabilistic automata to `corpus`, and return them, largest first.

    A Gibbs chain starts from clusters of the `spectral` model's states, and then merges states
    until the fit is far below the best. If the recipe asks for an exact number of states, only that
    automaton is returned. A tiny corpus is first repeated `_COPIES` times, and the log-likelihoods
    count every copy. `report` takes lines of progress.
    """
    generator = np.random.default_rng(recipe.seed)
    sample = subsample(corpus, TRACED_SYMBOLS, recipe.seed)
    counts = _starting_counts(spectral, sample, recipe, generator)
    corpus = _repeat_if_tiny(corpus)
    chain = _burn_in(counts, corpus, sample, recipe, generator, report)
    rungs = []
    for rung in _merge_down(chain, corpus, sample, recipe, generator):
        report(f"merging {rung.counts.states} states")
        rungs.append(rung)
        if not recipe.exactly and rung.merit < max(other.merit for other in rungs) - _HOPELESS:
            break
    return rungs[-1:] if recipe.exactly else rungs


def settle(rung: Rung, corpus: Corpus, effort: float, seed: int) -> PFA:
    """Run the final Gibbs chain on `corpus`, and return the PFA of its posterior mean.

    It starts from the counts of `rung`, and keeps its number of states. `effort` scales the number
    of sweeps. The priors are fitted again, and a tiny corpus is repeated to outweigh them.
    """
    corpus = _repeat_if_tiny(corpus)
    chain = GibbsChain(corpus, rung.counts, np.random.default_rng(seed), rung.priors)
    work = effort * min(max(_WORK, 25 * len(corpus.text)), 2 * _WORK)
    sweeps = _sweep_count(work, len(corpus.text), 8, round(150 * effort))
    chain.run(sweeps // 6)
    return chain.average(sweeps, LOOSE_PRIORS).posterior_mean(chain.priors)


def _burn_in(
    counts: StateCounts,
    corpus: Corpus,
    sample: Corpus,
    recipe: ChainRecipe,
    generator: np.random.Generator,
    report: Callable[[str], None],
) -> GibbsChain:
    """Burn in a Gibbs chain from `counts`, on growing samples; return it on the whole corpus.

    If the corpus makes many minibatches and the state paths of `sample` are ambiguous, gradient
    ascent replaces the sweeps over the largest samples. `report` takes lines of progress.
    """
    whole = len(corpus.text)
    many_batches = whole >= 50_000 and len(corpus) >= 500
    for size, sweeps in _schedule(whole, recipe.effort):
        report(f"sampling paths through {size:,} symbols")
        large = many_batches and size >= min(whole, 200_000)
        if large and ambiguity(counts.posterior_mean(SPARSE_PRIORS), sample.text) > _AMBIGUOUS:
            steps = recipe.effort * min(whole / 200, _ASCENT_STEPS) * min(64 / counts.states, 1)
            return GibbsChain(
                corpus, ascend(counts, corpus, math.ceil(steps), generator), generator
            )
        chain = GibbsChain(subsample(corpus, size, recipe.seed), counts, generator)
        chain.run(sweeps)
        counts = chain.counts
    return chain


def _repeat_if_tiny(corpus: Corpus) -> Corpus:
    """Return the corpus, repeated if it is tiny so that its sequences outweigh the priors."""
    if len(corpus.text) > TOO_SMALL:
        return corpus
    return Corpus(np.insert(np.tile(corpus.text[1:], _COPIES), 0, 0), corpus.symbols)


def _sweep_count(work: float, size: int, minimum: int, maximum: int) -> int:
    """Return how many Gibbs sweeps over `size` positions resample `work` positions in all.

    The result is rounded, and clamped between `minimum` and `maximum`.
    """
    return max(min(round(work / size), maximum), minimum)


def _schedule(size: int, effort: float) -> list[tuple[int, int]]:
    """Return the burn-in's (sample size, sweeps) pairs, with sizes that triple up to `size`.

    `effort` scales the sweeps. The less data, the cheaper a sweep and the further it moves, so a
    chain finds the shape of the source on a small sample, and rare states on the larger ones.
    """
    triplings = max(int(math.log(size / _FIRST_SAMPLE, 3)), 1 if size >= 10 * TOO_SMALL else 0)
    work = effort * min(_WORK, 120 * max(size, 1000))
    samples = [size // 3**power for power in range(triplings, -1, -1)]
    return [(n, _sweep_count(work / 2 if n == size else work, n, 6, 900)) for n in samples]


def _merge_down(
    chain: GibbsChain,
    corpus: Corpus,
    sample: Corpus,
    recipe: ChainRecipe,
    generator: np.random.Generator,
) -> Iterator[Rung]:
    """Yield the automaton of `chain`, and then ever smaller ones made by merging its states.

    Each round merges the pairs that lose the least likelihood on `sample`, and samples `corpus`
    again to recover. The last has `recipe.exactly` states, or else one.
    """
    distinct = DistinctSequences.of(corpus)
    size = len(corpus.text)
    sweeps = _sweep_count(recipe.effort * _WORK / 2, size, 4, round(50 * recipe.effort))
    while True:
        counts = chain.average(sweeps)
        pfa = counts.posterior_mean(chain.priors)
        yield Rung(counts, chain.priors, float(distinct.log_probabilities(pfa) @ distinct.weights))
        spare = counts.states - (recipe.exactly or 1)
        if not spare:
            return
        loss = merge_losses(pfa, sample.text, counts.visits) * size / len(sample.text)
        if counts.hidden:
            loss += untying_losses(counts)
        merges = counts.states // 5 if counts.states > 14 else 1
        labels = cheapest_merges(loss, min(merges, spare))
        chain = GibbsChain(corpus, counts.merge_states(labels), generator, chain.priors)
        sweeps = _sweep_count(recipe.effort * _WORK / 12, size, 2, round(20 * recipe.effort))
        chain.run(sweeps // 2)


def _starting_counts(
    spectral: AutomatonModel, sample: Corpus, recipe: ChainRecipe, generator: np.random.Generator
) -> StateCounts:
    """Return the emission and transition counts from which the Gibbs chain starts.

    Its states are clusters of the `spectral` model's state vectors along `sample`. An HMM's state
    accounts for the symbol that it emits, so there a position takes the cluster of the vector after
    its symbol, and the clusters are split by symbol if `recipe.states` is enough. Random noise is
    added to the transition counts; for a tiny sample, all counts are multiplied by `_COPIES`
    instead.
    """
    symbols = sample.text[1:].astype(np.int64)
    count = recipe.states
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
    """Return each state vector's cluster, by spherical k-means from k-means++ seeds.

    Only a state's direction matters.
    """
    states = states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-300)
    points = states[generator.integers(len(states), size=min(4 * len(states), 8000))]
    seeds = [points[0]]
    distance = np.full(len(points), 2.0)
    while len(seeds) < count:
        distance = np.minimum(distance, np.maximum(1 - points @ seeds[-1], 1e-9))
        seeds.append(generator.choice(points, p=distance / distance.sum()))
    centres = np.array(seeds)
    for _ in range(10):
        np.add.at(centres, (points @ centres.T).argmax(1), points)
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-300)
    labels: Array = (states @ centres.T).argmax(1)
    return labels
