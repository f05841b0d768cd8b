"""What each expert adds to a blend."""

from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench, table
from benchmarks.words import wikitext
from hankelspan.models.blend import gate, grams, lowrank
from hankelspan.models.blend.experts import Experts, frequency_ranks
from hankelspan.models.blend.gate import Evidence, Gate
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus


def _bits(seen: Evidence, held: Evidence, without: slice, steps: int) -> str:
    kept = np.ones(seen.priors.shape[1], np.float32)
    kept[without] = 0
    seen, held = (replace(own, priors=own.priors * kept) for own in (seen, held))
    trained = Gate.neutral(seen, 0).trained([seen], steps, 0)
    return f"{-np.log2(trained.probabilities(held.single())).mean():.3f}"


def _column(train: list[list[str]], validation: list[list[str]], length: int) -> list[str]:
    alphabet = sorted(set().union(*train))
    corpus, states = Corpus.encode(train, alphabet), lowrank.default_rank(len(alphabet))
    rest, fold = heldout.split_fold(corpus, 0, 10)
    partial, whole = (
        Experts.of(grams.NgramTree.from_corpus(own, length), frequency_ranks(corpus), states, 0)
        for own in (rest, corpus)
    )
    seen, held = (
        partial.evidence(fold.text),
        whole.evidence(Corpus.encode(validation, alphabet).text),
    )
    counts, recent, low, named = whole.columns
    parts = slice(0), slice(3 * grams.EXPERTS, counts.stop - 1), recent, low, named
    steps = gate.durations(len(seen))[1]
    others = slice(counts.stop, None)
    return [*(_bits(seen, held, p, steps) for p in (*parts, others)), _bits(seen, held, others, 0)]


def experts(bench: Bench) -> str:
    parts = "train", "validation"
    text = ([*map(list, bench.war_and_peace(p).read_text().split("\n")[:-1])] for p in parts)
    files = (wikitext(bench, part).read_text().split("\n")[:-1] for part in ("train", "valid"))
    words = ([line.split() for line in lines] for lines in files)
    columns = (
        _column(next(text), next(text), bench.pick(12, 4)),
        _column(next(words), next(words), 5),
    )
    names = [
        "all",
        "without contexts of 3 symbols or more",
        "without the sequence's own last symbols",
        "without the low-rank factors",
        "without the 32 frequent outcomes",
        "the counts alone",
        "the counts alone, with no gate",
    ]
    return table(["experts", "War and Peace", "WikiText-2"], zip(names, *columns, strict=True))
