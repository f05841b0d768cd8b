"""The tasks of a `blend`: evidence from folds, the gate, and the experts of the whole corpus."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import Predictor
from hankelspan.models.blend import lowrank
from hankelspan.models.blend.experts import Experts, frequency_ranks
from hankelspan.models.blend.gate import Evidence, Gate
from hankelspan.models.blend.grams import NgramTree
from hankelspan.models.blend.lowrank import LowRank
from hankelspan.models.blend.model import Blend
from hankelspan.models.candidates import Candidate, best
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks.corpora import load_corpus
from hankelspan.tasks.tables import CountedTable
from hankelspan.tasks.work import Work

_SHARES = (0.01, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)  # mixture weights to try for the automaton


@dataclass(frozen=True)
class BlendShape:
    """A blend's longest counted string, the states of its low-rank experts, and its seed."""

    length: int
    states: int
    seed: int


@dataclass(frozen=True)
class TrainedGate:
    """A trained gate and its scored candidate.

    `ranks` are the frequency ranks that it knows symbols by, and `held` its probability of each
    held-out symbol.
    """

    gate: Gate
    candidate: Candidate
    ranks: Array
    held: Array


@dataclass(frozen=True)
class BuiltBlend:
    """A finished blend, and the singular values that its summary shows."""

    blend: Blend
    singular_values: Array


def observe_fold(work: Work, fit: str, shape: BlendShape, fold: int, folds: int) -> Evidence:
    """Predict one fold with component models fitted on the others, as data to train their gate.

    The gate is the model that weighs the components (experts) of a blend.
    """
    corpus = load_corpus(work, fit)
    return _expert_evidence(
        work, *heldout.split_fold(corpus, fold, folds), frequency_ranks(corpus), shape
    )


def observe_held(work: Work, fit: str, shape: BlendShape, held: str) -> Evidence:
    """Predict the held-out corpus with a blend's component models, fitted on all of `fit`."""
    corpus = load_corpus(work, fit)
    return _expert_evidence(work, corpus, load_corpus(work, held), frequency_ranks(corpus), shape)


def train_gate(
    work: Work, fit: str, shape: BlendShape, folds: list[str], held: str, steps: int, adapt: bool
) -> TrainedGate:
    """Train the gate, which weighs a blend's components, for `steps` steps, and score it.

    `folds` name the components' predictions to train on, and `held` those to score on. The corpus
    `fit` gives the symbols' frequency ranks. With `adapt`, the gate goes on to learn from `held`
    too, once that has scored it.
    """
    training = [work.load(Evidence, name) for name in folds]
    held_out = work.load(Evidence, held)
    gate = Gate.neutral(held_out, shape.seed).trained(training, steps, shape.seed)
    probabilities = gate.probabilities(held_out.single()).astype(float)
    candidate = Candidate("blend", shape.length, shape.states, [[steps]]).scored(probabilities)
    if adapt:
        gate = gate.trained([*training, held_out], steps // 3, shape.seed + 1, rate=0.5)
    return TrainedGate(gate, candidate, frequency_ranks(load_corpus(work, fit)), probabilities)


def try_automaton(work: Work, gated: str, automaton: str, held: str) -> Candidate:
    """Score mixtures of a blend with an automaton on `held`, and return the best candidate.

    `gated` names the blend's `TrainedGate`. The automaton's mixture weight becomes the second row
    of the candidate's `smoothing`. The blend alone is not among those tried, so the result may be
    worse than it.
    """
    chosen = work.load(TrainedGate, gated)
    text = load_corpus(work, held).text
    model = work.load(Predictor, automaton)  # type: ignore[type-abstract]
    other = model.probabilities(text)[text[1:] < model.outcomes]
    alone = chosen.candidate
    mixes = {share: (1 - share) * chosen.held + share * other for share in _SHARES}
    tried = (replace(alone, smoothing=[*alone.smoothing, [s]]).scored(p) for s, p in mixes.items())
    return best(list(tried))


def count_grams(work: Work, tables: list[str], length: int) -> NgramTree:
    """Return a tree of the corpus's counts of all substrings of up to `length` symbols.

    `tables` names the checkpoints that hold the partial counts to merge.
    """
    table = WindowTable.merged([work.load(CountedTable, name).table.between(0) for name in tables])
    return NgramTree.of(table, length, work.memory)


def factor_grams(work: Work, grams: str, length: int, shape: BlendShape) -> LowRank:
    """Fit a blend's low-rank component to the counts `grams` of up to `length` symbols."""
    return LowRank.of(work.load_lazily(NgramTree, grams).up_to(length), shape.states, shape.seed)


def join_experts(
    work: Work, grams: str, parts: list[str], gated: str | None, automaton: str | None, share: float
) -> BuiltBlend:
    """Assemble a blend from its n-gram counts `grams`, low-rank `parts`, gate and any automaton.

    `gated` names the trained gate, which weighs the components; without one, they keep their prior
    weights. `share` is the automaton's mixture weight.
    """
    counts = work.load(NgramTree, grams)
    chosen = work.load(TrainedGate, gated) if gated else None
    ranks = chosen.ranks if chosen else np.arange(counts.alphabet - 1)
    experts = Experts(counts, [work.load(LowRank, name) for name in parts], ranks)
    gate = chosen.gate if chosen else Gate.neutral(experts.evidence(np.zeros(2, np.int32)), 0)
    other = work.load(Predictor, automaton) if automaton else None  # type: ignore[type-abstract]
    assert other is None or isinstance(other, AutomatonModel)
    blend = Blend(experts, gate, other, share)
    return BuiltBlend(blend, lowrank.singular_values(counts, blend.states))


def _expert_evidence(
    work: Work, fit: Corpus, held: Corpus, ranks: Array, shape: BlendShape
) -> Evidence:
    """Fit a blend's component models on `fit`, and return their predictions on `held`.

    `ranks` are the symbols' frequency ranks, by which the gate knows them.
    """
    grams = NgramTree.from_corpus(fit, shape.length, work.memory)
    return Experts.of(grams, ranks, shape.states, shape.seed).evidence(held.text)
