"""The tasks that make models of factors: the candidates, and the one that is kept."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hankelspan.models.choice import Candidate
from hankelspan.models.kind import Design, Predictor
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import Trigrams
from hankelspan.spectral.factors import Factors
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


def build_predictor(
    work: Work, design: Design, factors: str, chosen: Candidate, trigrams: str
) -> Predictor:
    unigram = work.load(Trigrams, trigrams).unigram
    return design.model.build(design, work.load(Factors, factors), chosen, unigram)


def finish_model(
    work: Work, catalogue: str, trigrams: str, design: Design, factors: str, chosen: Candidate,
    candidates: list[Candidate], refined: str | None,
) -> Learned:  # fmt: skip
    """For a blend, `factors` holds all of it."""
    corpus = load_catalogue(work, catalogue)
    predictor: Predictor | None = None
    if design.kind == "blend":
        built = work.load(Built, factors)
        predictor, values = built.blend, built.singular_values
    else:
        values = work.peek(Factors, factors).singular_values[:]
    if refined:
        predictor = work.load(Predictor, refined)  # type: ignore[type-abstract]
    predictor = predictor or build_predictor(work, design, factors, chosen, trigrams)
    return Learned(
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
