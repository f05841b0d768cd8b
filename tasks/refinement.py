"""The tasks of `--refine`."""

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
from hankelspan.models.refine.pfa import PFA, Distinct, as_recurrent
from hankelspan.models.refine.recipes import Scouted
from hankelspan.tasks.corpora import load_corpus
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Explored:
    ladder: list[Rung]
    scouted: Scouted


@dataclass(frozen=True)
class Mixture:
    """A rung of each of some chains. It is `kept` unless the rival is better."""

    chains: list[int]
    rungs: list[int]
    shares: list[float]
    candidate: Candidate
    kept: bool


def run_chain(work: Work, spectral: str, recipe: ChainRecipe, fit: str, held: str) -> Explored:
    corpus, states = load_corpus(work, fit), recipe.states
    needed = (
        4 * states * (24 * corpus.symbols * states + 3 * min(len(corpus.text), refinement.TRACED))
    )
    require_memory(needed, work.memory, f"Refining {states:,} states", f"Lower {option('states')}")
    ladder = refinement.explore(work.load(AutomatonModel, spectral), corpus, recipe, work.report)
    checked, knee = Distinct.of(load_corpus(work, held)), ladder[mixing.knee(ladder)]
    score = max(checked.logs(rung.machine) @ checked.weights for rung in (ladder[0], knee))
    return Explored(ladder, Scouted(recipe.hidden, knee.counts.states, float(score)))


def mix_chains(
    work: Work, chains: list[str], fit: str, held: str, single: bool, untried: Candidate,
    rival: Candidate,
) -> Mixture:  # fmt: skip
    """The first choice that stands up to `rival`, or else the last."""
    ladders = [work.load(Explored, name).ladder for name in chains]
    fitted, checked = load_corpus(work, fit), load_corpus(work, held)
    unigram = np.roll(ladders[0][0].counts.unigram, -1)
    for choice in mixing.choices(ladders, Distinct.of(fitted), Distinct.of(checked), single):
        machines = [ladders[i][j].machine for i, j in choice.places]
        model = as_recurrent(machines, choice.shares, unigram)
        found = replace(untried, states=model.states).scored(model.probabilities(checked.text))
        if kept := not mixing.outdone(found, rival, len(fitted)):
            break
    numbers, rungs = zip(*choice.places, strict=True)
    return Mixture(list(numbers), list(rungs), choice.shares, found, kept)


def settle(work: Work, chain: str, rung: int, corpus: str, effort: float, seed: int) -> PFA:
    start = work.load(Explored, chain).ladder[rung]
    return refinement.settle(start, load_corpus(work, corpus), effort, seed)


def join_runs(work: Work, runs: list[str], shares: list[float], trigrams: str) -> AutomatonModel:
    machines = [work.load(PFA, name) for name in runs]
    return as_recurrent(machines, shares, work.load(Trigrams, trigrams).unigram)
