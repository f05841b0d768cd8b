"""Set part of a corpus aside, for jobs that may cut a long sequence into pieces."""

import numpy as np

from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import Groups, draw

SHARE = 0.1  # of the corpus that is held out
ENOUGH = 100_000  # symbols held out, at most; more would cost time and change no choice
TOO_SMALL = 200  # a corpus of fewer symbols has none to spare
_FEW = 20  # sequences, below which they are cut into pieces


def split(corpus: Corpus, seed: int, fold: int = 0) -> tuple[Corpus, Corpus]:
    """(the part to fit, the part held out)."""
    corpus = divisible(corpus)
    fit, held = Groups.of(corpus).hold_out(quota(corpus), corpus.lengths + 1, seed, fold)
    return corpus.select(fit), corpus.select(held)


def divisible(corpus: Corpus) -> Corpus:
    """The corpus, cut into pieces if its sequences are too few or too long to hold some out."""
    if len(corpus) < _FEW or corpus.lengths.max() > ENOUGH // 2:
        return cut(corpus, min(max(len(corpus.text) // _FEW, 2), ENOUGH // 10))
    return corpus


def quota(corpus: Corpus) -> float:
    return min(SHARE * len(corpus.text), ENOUGH)


def without_fold(corpus: Corpus, fold: int, folds: int) -> tuple[Corpus, Corpus]:
    """(the other folds, that one). A fold is a few long runs, unless the sequences are sorted."""
    corpus = cut(corpus, max(len(corpus.text) // (2 * folds), 2))
    groups = Groups.of(corpus)
    firsts = corpus.text[corpus.bounds[:-1] + 1]
    changes = np.count_nonzero(np.diff(firsts))
    kinds = len(np.unique(firsts))
    fit, held = groups.split_in_runs(fold, folds, corpus.lengths + 1)
    looks_sorted = kinds > 1 and changes < min(2 * kinds, len(firsts) // 4)
    if looks_sorted:
        dealt = groups.split(fold, folds, 0)
        if dealt[1].any():
            fit, held = dealt
    return corpus.select(fit), corpus.select(held)


def at_most(corpus: Corpus, symbols: int, seed: int) -> Corpus:
    """A random part of about that size, or the corpus itself if it is no larger."""
    if len(corpus.text) <= symbols:
        return corpus
    corpus = cut(corpus, symbols // 10)
    return corpus.select(draw(corpus.lengths + 1, symbols, seed))


def cut(corpus: Corpus, piece: int) -> Corpus:
    """Each sequence that is longer than `piece`, as several of at most that length."""
    long = np.flatnonzero(corpus.lengths > piece)
    places = [np.arange(corpus.bounds[i] + 1 + piece, corpus.bounds[i + 1], piece) for i in long]
    return Corpus(np.insert(corpus.text, np.concatenate([long[:0], *places]), 0), corpus.symbols)
