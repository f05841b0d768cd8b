"""The tasks that make models of factors: the candidates, and the one that is kept."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hankelspan.hankel.spectral.factors import Factors
from hankelspan.models.base import Design, Predictor
from hankelspan.models.candidates import Candidate
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import ORDERS, Baseline, Trigrams
from hankelspan.tasks.blending import Built
from hankelspan.tasks.corpora import load_catalogue, load_corpus, load_shard
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Tried:
    candidates: list[Candidate]


def count_trigrams(work: Work, catalogue: str, shard: int) -> Trigrams:
    return Trigrams.of(load_shard(work, catalogue, shard))


def unite_trigrams(work: Work, parts: list[str]) -> Trigrams:
    return Trigrams.union([work.load(Trigrams, name) for name in parts])


def try_candidates(
    work: Work, design: Design, factors: str, counts: list[int], trigrams: str, held: str
) -> Tried:
    factored, unigram = work.load(Factors, factors), work.load(Trigrams, trigrams).unigram
    untried = [design.candidate(n) for n in sorted({min(n, factored.states) for n in counts})]
    return Tried(design.model.tune(design, factored, untried, unigram, load_corpus(work, held)))


def try_baselines(work: Work, trigrams: str, held: str) -> Tried:
    counts, text = work.load(Trigrams, trigrams), load_corpus(work, held).text
    models = [Baseline(counts, order) for order in ORDERS.values()]
    untried = [Candidate(model.kind, model.order, model.states, []) for model in models]
    return Tried([c.scored(m.probabilities(text)) for c, m in zip(untried, models, strict=True)])


def build_predictor(
    work: Work, design: Design, factors: str, chosen: Candidate, trigrams: str
) -> Predictor:
    unigram = work.load(Trigrams, trigrams).unigram
    return design.model.build(design, work.load(Factors, factors), chosen, unigram)


def finish_model(
    work: Work, catalogue: str, trigrams: str, design: Design, factors: str, chosen: Candidate,
    candidates: list[Candidate], refined: str | None, held: str | None, baseline: Candidate | None,
) -> Learned:  # fmt: skip
    """For a blend, `factors` holds all of it. Where the baseline is chosen, the design is the
    runner-up's, and gives only the singular values."""
    corpus = load_catalogue(work, catalogue)
    predictor: Predictor | None = None
    if design.kind == "blend":
        built = work.load(Built, factors)
        predictor, values = built.blend, built.singular_values
    else:
        values = work.peek(Factors, factors).singular_values[:]
    if refined:
        predictor = work.load(Predictor, refined)  # type: ignore[type-abstract]
    if chosen.kind == Baseline.kind:
        predictor = Baseline(work.load(Trigrams, trigrams), chosen.max_length)
    predictor = predictor or build_predictor(work, design, factors, chosen, trigrams)
    learned = Learned(
        corpus.alphabet,
        corpus.sequences,
        corpus.symbols,
        corpus.longest,
        design.statistic,
        replace(chosen, states=predictor.states),
        candidates,
        values,
        work.load(Trigrams, trigrams),
        predictor,
    )
    if held and baseline and chosen.bits is not None:
        return learned.with_assessment(load_corpus(work, held), baseline)
    return learned
