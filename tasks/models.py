"""The tasks that turn factors into models: the candidates, and the one that is kept."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hankelspan.hankel.spectral.factors import Factors
from hankelspan.models.base import Design, Predictor
from hankelspan.models.candidates import Candidate
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import ORDERS, NgramBaseline, Trigrams
from hankelspan.sequences.shards import Shard
from hankelspan.tasks.blending import BuiltBlend
from hankelspan.tasks.corpora import load_catalogue, load_corpus, load_shard
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class ScoredCandidates:
    """Candidates with their scores on held-out data."""

    candidates: list[Candidate]


def count_trigrams(work: Work, catalogue: str, shard: int) -> Trigrams:
    """Count the trigrams of shard number `shard`, with each sequence counted by its weight.

    A weighted shard takes one pass for each bit of its largest weight.
    """
    corpus = load_shard(work, catalogue, shard)
    weights = work.load_lazily(Shard, load_catalogue(work, catalogue).shards[shard].name).weights
    if weights is None:
        return Trigrams.of(corpus)
    weights, parts = weights[:], []
    for bit in range(int(weights.max()).bit_length()):
        counted = Trigrams.of(corpus.select(weights >> bit & 1 == 1))
        parts.append(replace(counted, counts=counted.counts * 2**bit))
    return Trigrams.union(parts)


def unite_trigrams(work: Work, parts: list[str]) -> Trigrams:
    """Sum several trigram counts."""
    return Trigrams.union([work.load(Trigrams, name) for name in parts])


def try_candidates(
    work: Work, design: Design, factors: str, counts: list[int], trigrams: str, held: str
) -> ScoredCandidates:
    """Return a scored candidate model for each number of states in `counts`.

    Each is built from the Hankel SVD in the checkpoint `factors`, whose rank caps the numbers;
    repeats are dropped. The held-out corpus `held` scores them, and tunes the smoothing of some or
    all. `design` gives the kind of model, and `trigrams` the unigram distribution that smooths it.
    """
    factored = work.load(Factors, factors)
    unigram = work.load(Trigrams, trigrams).unigram
    untried = [design.candidate(n) for n in sorted({min(n, factored.states) for n in counts})]
    return ScoredCandidates(
        design.model.tune(design, factored, untried, unigram, load_corpus(work, held))
    )


def try_baselines(work: Work, trigrams: str, held: str) -> ScoredCandidates:
    """Return a candidate for each n-gram order, scored on the held-out corpus `held`.

    `trigrams` names the checkpoint of the counts from which the models are built.
    """
    counts = work.load(Trigrams, trigrams)
    text = load_corpus(work, held).text
    models = [NgramBaseline(counts, order) for order in ORDERS.values()]
    untried = [Candidate(model.kind, model.order, model.states, []) for model in models]
    return ScoredCandidates(
        [c.scored(m.probabilities(text)) for c, m in zip(untried, models, strict=True)]
    )


def build_predictor(
    work: Work, design: Design, factors: str, chosen: Candidate, trigrams: str
) -> Predictor:
    """Build and return a next-symbol predictor from the Hankel SVD in the checkpoint `factors`.

    `design` gives the kind of model, and `chosen` its number of states and tuned settings. The
    counts in the checkpoint `trigrams` give the unigram distribution that smooths it.
    """
    unigram = work.load(Trigrams, trigrams).unigram
    return design.model.build(design, work.load(Factors, factors), chosen, unigram)


def finish_model(
    work: Work,
    catalogue: str,
    trigrams: str,
    design: Design,
    factors: str,
    chosen: Candidate,
    candidates: list[Candidate],
    refined: str | None,
    held: str | None,
    baseline: Candidate | None,
) -> Learned:
    """Return the final `Learned` model, with the `candidates` tried and its held-out assessment.

    The string arguments name checkpoints. The predictor is the n-gram baseline if that was
    `chosen`, or else the `refined` one, or else is built from the Hankel SVD `factors` (for a
    blend, the whole blend). `design` gives the kind of model and the statistic counted; if the
    baseline is chosen, it is the runner-up's, and gives only the statistic and singular values.
    There is an assessment only if the held-out corpus `held` and `baseline` are given and `chosen`
    has a score.
    """
    corpus = load_catalogue(work, catalogue)
    predictor: Predictor | None = None
    if design.kind == "blend":
        built = work.load(BuiltBlend, factors)
        predictor, values = built.blend, built.singular_values
    else:
        values = work.load_lazily(Factors, factors).singular_values[:]
    if refined:
        predictor = work.load(Predictor, refined)  # type: ignore[type-abstract]
    if chosen.kind == NgramBaseline.kind:
        predictor = NgramBaseline(work.load(Trigrams, trigrams), chosen.max_length)
    predictor = predictor or build_predictor(work, design, factors, chosen, trigrams)
    learned = Learned(
        corpus.alphabet,
        *corpus.counted,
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
