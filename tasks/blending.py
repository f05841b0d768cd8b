"""The tasks of a `blend`: evidence from folds, the gate, and the experts of the whole corpus."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import Predictor
from hankelspan.models.blend import lowrank
from hankelspan.models.blend.experts import Experts, ranks_of
from hankelspan.models.blend.gate import Evidence, Gate
from hankelspan.models.blend.grams import Grams
from hankelspan.models.blend.lowrank import LowRank
from hankelspan.models.blend.model import Blend
from hankelspan.models.candidates import Candidate, best
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks.corpora import load_corpus
from hankelspan.tasks.tables import CountedTable
from hankelspan.tasks.work import Work

_SHARES = (0.01, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


@dataclass(frozen=True)
class Shape:
    """The longest string that is counted, and the states of the low-rank experts."""

    length: int
    states: int
    seed: int


@dataclass(frozen=True)
class Gated:
    """A gate, the ranks that it knows symbols by, and its probabilities of held-out ones."""

    gate: Gate
    candidate: Candidate
    ranks: Array
    held: Array


@dataclass(frozen=True)
class Built:
    blend: Blend
    singular_values: Array


def observe_fold(work: Work, fit: str, shape: Shape, fold: int, folds: int) -> Evidence:
    """What the experts of the other folds make of this one."""
    corpus = load_corpus(work, fit)
    return _observed(work, *heldout.without_fold(corpus, fold, folds), ranks_of(corpus), shape)


def observe_held(work: Work, fit: str, shape: Shape, held: str) -> Evidence:
    corpus = load_corpus(work, fit)
    return _observed(work, corpus, load_corpus(work, held), ranks_of(corpus), shape)


def train_gate(
    work: Work, fit: str, shape: Shape, folds: list[str], held: str, steps: int, adapt: bool
) -> Gated:
    """With `adapt`, it goes on to learn from `held` too, once that has scored it."""
    seen, checked = [work.load(Evidence, name) for name in folds], work.load(Evidence, held)
    gate = Gate.neutral(checked, shape.seed).trained(seen, steps, shape.seed)
    found = gate.probabilities(checked.single()).astype(float)
    candidate = Candidate("blend", shape.length, shape.states, [[steps]]).scored(found)
    if adapt:
        gate = gate.trained([*seen, checked], steps // 3, shape.seed + 1, rate=0.5)
    return Gated(gate, candidate, ranks_of(load_corpus(work, fit)), found)


def try_automaton(work: Work, gated: str, automaton: str, held: str) -> Candidate:
    """The gate's candidate with the automaton's best share, as a second row of its smoothing."""
    chosen, text = work.load(Gated, gated), load_corpus(work, held).text
    model = work.load(Predictor, automaton)  # type: ignore[type-abstract]
    other, alone = model.probabilities(text)[text[1:] < model.outcomes], chosen.candidate
    mixes = {share: (1 - share) * chosen.held + share * other for share in _SHARES}
    tried = (replace(alone, smoothing=[*alone.smoothing, [s]]).scored(p) for s, p in mixes.items())
    return best(list(tried))


def count_grams(work: Work, tables: list[str], length: int) -> Grams:
    table = WindowTable.merged([work.load(CountedTable, name).table.between(0) for name in tables])
    return Grams.of(table, length, work.memory)


def factor_grams(work: Work, grams: str, length: int, shape: Shape) -> LowRank:
    return LowRank.of(work.peek(Grams, grams).up_to(length), shape.states, shape.seed)


def join_experts(
    work: Work, grams: str, parts: list[str], gated: str | None, automaton: str | None, share: float
) -> Built:
    """Without a gate, the experts keep their prior weights."""
    counts, chosen = work.load(Grams, grams), work.load(Gated, gated) if gated else None
    ranks = chosen.ranks if chosen else np.arange(counts.alphabet - 1)
    experts = Experts(counts, [work.load(LowRank, name) for name in parts], ranks)
    gate = chosen.gate if chosen else Gate.neutral(experts.evidence(np.zeros(2, np.int32)), 0)
    other = work.load(Predictor, automaton) if automaton else None  # type: ignore[type-abstract]
    assert other is None or isinstance(other, AutomatonModel)
    blend = Blend(experts, gate, other, share)
    return Built(blend, lowrank.singular_values(counts, blend.states))


def _observed(work: Work, fit: Corpus, held: Corpus, ranks: Array, shape: Shape) -> Evidence:
    grams = Grams.counted(fit, shape.length, work.memory)
    return Experts.of(grams, ranks, shape.states, shape.seed).evidence(held.text)
