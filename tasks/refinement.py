"""The tasks of `--refine`, which improves a spectral automaton by Gibbs sampling."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.errors import option
from hankelspan.limits import require_memory
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.candidates import Candidate
from hankelspan.models.ngram import Trigrams
from hankelspan.models.refine import chain as refinement
from hankelspan.models.refine import mixing
from hankelspan.models.refine.chain import ChainRecipe, Rung
from hankelspan.models.refine.pfa import PFA, DistinctSequences, mixture_model
from hankelspan.models.refine.recipes import Scouted
from hankelspan.tasks.corpora import load_corpus
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class ChainResult:
    """A chain's automata at each size, largest first, and the summary that plans later chains."""

    ladder: list[Rung]
    scouted: Scouted


@dataclass(frozen=True)
class Mixture:
    """The automata chosen from the chains: rung `rungs[i]` of chain `chains[i]`, by `shares[i]`.

    A rung is one of a chain's automata. `kept` is false if the model that refinement would replace
    is to be preferred.
    """

    chains: list[int]
    rungs: list[int]
    shares: list[float]
    candidate: Candidate
    kept: bool


def run_chain(work: Work, spectral: str, recipe: ChainRecipe, fit: str, held: str) -> ChainResult:
    """Run one Gibbs chain on the corpus `fit`, from clusters of the states of the model `spectral`.

    Returns its automata of decreasing size (only one with `recipe.exactly`), and a summary with a
    log-likelihood on the corpus `held`: the higher of the largest automaton's and that of the best
    one after a size penalty. Refuses a chain that would exceed the task's memory.
    """
    corpus = load_corpus(work, fit)
    states = recipe.states
    needed = (
        4
        * states
        * (24 * corpus.symbols * states + 3 * min(len(corpus.text), refinement.TRACED_SYMBOLS))
    )
    require_memory(needed, work.memory, f"Refining {states:,} states", f"Lower {option('states')}")
    ladder = refinement.explore(work.load(AutomatonModel, spectral), corpus, recipe, work.report)
    held_out = DistinctSequences.of(load_corpus(work, held))
    knee = ladder[mixing.knee(ladder)]
    score = max(
        held_out.log_probabilities(rung.pfa) @ held_out.weights for rung in (ladder[0], knee)
    )
    return ChainResult(ladder, Scouted(recipe.hidden, knee.counts.states, float(score)))


def mix_chains(
    work: Work,
    chains: list[str],
    fit: str,
    held: str,
    single: bool,
    untried: Candidate,
    rival: Candidate,
) -> Mixture:
    """Choose the smallest automaton, or mixture of automata, from the Gibbs `chains`' results.

    The single automata that are not measurably worse than a mixture of the chains' automata are
    tried by increasing size, and then that mixture (with `single`, its best member). The first that
    does not lose on held-out data to `rival`, the model to replace, is returned; if all lose, the
    last one tried is, with `kept` false. `fit` and `held` name the training and held-out corpora.
    The result lists the chosen automata, their weights, and a copy of the candidate `untried` with
    their score.
    """
    ladders = [work.load(ChainResult, name).ladder for name in chains]
    fitted, held_out = load_corpus(work, fit), load_corpus(work, held)
    unigram = np.roll(ladders[0][0].counts.unigram, -1)
    for choice in mixing.choices(
        ladders, DistinctSequences.of(fitted), DistinctSequences.of(held_out), single
    ):
        machines = [ladders[i][j].pfa for i, j in choice.members]
        model = mixture_model(machines, choice.shares, unigram)
        scored = replace(untried, states=model.states).scored(model.probabilities(held_out.text))
        if kept := not mixing.loses_to(scored, rival, len(fitted)):
            break
    numbers, rungs = zip(*choice.members, strict=True)
    return Mixture(list(numbers), list(rungs), choice.shares, scored, kept)


def fit_rung(work: Work, chain: str, rung: int, corpus: str, effort: float, seed: int) -> PFA:
    """Resume Gibbs sampling on `corpus` from a chain's automaton number `rung`.

    Returns the automaton of the posterior mean. `effort` scales how long it samples.
    """
    start = work.load(ChainResult, chain).ladder[rung]
    return refinement.settle(start, load_corpus(work, corpus), effort, seed)


def join_automata(
    work: Work, runs: list[str], shares: list[float], trigrams: str
) -> AutomatonModel:
    """Combine the probabilistic automata in `runs` into one model, with the weights `shares`.

    `runs` and `trigrams` name checkpoints; the latter supplies the unigram distribution. The model
    is not smoothed.
    """
    machines = [work.load(PFA, name) for name in runs]
    return mixture_model(machines, shares, work.load(Trigrams, trigrams).unigram)
