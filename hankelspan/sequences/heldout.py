"""Held-out splits and subsamples, for jobs that may cut a long sequence into pieces."""

import numpy as np

from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import Groups, draw

SHARE = 0.1  # of the corpus that is held out
ENOUGH = 100_000  # symbols held out, at most; more would cost time and change no choice
TOO_SMALL = 200  # a corpus of fewer symbols has none to spare
_FEW = 20  # sequences, below which they are cut into pieces


def split(corpus: Corpus, seed: int, fold: int = 0) -> tuple[Corpus, Corpus]:
    """Return the training part and a random held-out part, keeping copies and overlaps together.

    About `quota(corpus)` symbols are held out, and sequences that are too few or too long are first
    cut into pieces. With the same `seed`, each `fold` holds out different sequences. A sequence
    that overlaps a held-out one may be in neither part.
    """
    corpus = make_divisible(corpus)
    fit, held = Groups.of(corpus).hold_out(quota(corpus), corpus.lengths + 1, seed, fold)
    return corpus.select(fit), corpus.select(held)


def make_divisible(corpus: Corpus) -> Corpus:
    """Cut the sequences into pieces if they are too few or too long to hold some out."""
    if len(corpus) < _FEW or corpus.lengths.max() > ENOUGH // 2:
        return cut(corpus, min(max(len(corpus.text) // _FEW, 2), ENOUGH // 10))
    return corpus


def quota(corpus: Corpus) -> float:
    """Return how many symbols to hold out: a share of the corpus, up to `ENOUGH`, counting ends."""
    return min(SHARE * len(corpus.text), ENOUGH)


def split_fold(corpus: Corpus, fold: int, folds: int) -> tuple[Corpus, Corpus]:
    """Return the training part and the held-out part of `fold`, of a cross-validation in `folds`.

    Sequences longer than half a fold are first cut. A fold is a few long runs of consecutive
    sequences. If the corpus looks sorted, judging by the first symbols, folds are random instead.
    Copies stay together, and a sequence that overlaps a held-out one may be in neither part.
    """
    corpus = cut(corpus, max(len(corpus.text) // (2 * folds), 2))
    groups = Groups.of(corpus)
    first_symbols = corpus.text[corpus.bounds[:-1] + 1]
    changes = np.count_nonzero(np.diff(first_symbols))
    distinct = len(np.unique(first_symbols))
    fit, held = groups.split_in_runs(fold, folds, corpus.lengths + 1)
    looks_sorted = distinct > 1 and changes < min(2 * distinct, len(first_symbols) // 4)
    if looks_sorted:
        shuffled = groups.split(fold, folds, 0)
        if shuffled[1].any():
            fit, held = shuffled
    return corpus.select(fit), corpus.select(held)


def subsample(corpus: Corpus, symbols: int, seed: int) -> Corpus:
    """Return a random subsample of about `symbols` symbols, or the corpus if it is no larger.

    Sequences longer than a tenth of that are first cut into pieces.
    """
    if len(corpus.text) <= symbols:
        return corpus
    corpus = cut(corpus, symbols // 10)
    return corpus.select(draw(corpus.lengths + 1, symbols, seed))


def cut(corpus: Corpus, piece: int) -> Corpus:
    """Cut each sequence that is longer than `piece` into sequences of at most that length.

    The result has no `times`.
    """
    long = np.flatnonzero(corpus.lengths > piece)
    positions = [np.arange(corpus.bounds[i] + 1 + piece, corpus.bounds[i + 1], piece) for i in long]
    return Corpus(np.insert(corpus.text, np.concatenate([long[:0], *positions]), 0), corpus.symbols)
