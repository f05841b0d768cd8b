"""Set part of a corpus aside, to choose settings on."""

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus

SHARE = 0.1
ENOUGH = 100_000  # symbols; more would cost time and change no choice
TOO_SMALL = 200  # a corpus of fewer symbols has none to spare
_FEW = 20
_RUNS = 8


def split(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """(the part to fit, the part held out). A few long sequences are first cut into pieces."""
    if len(corpus) < _FEW or corpus.lengths.max() > ENOUGH // 2:
        piece = min(max(len(corpus.text) // _FEW, 2), ENOUGH // 10)
        corpus = _cut(corpus, piece)
    held = _draw(corpus, min(SHARE * len(corpus.text), ENOUGH), seed)
    return corpus.select(~held), corpus.select(held)


def without_fold(corpus: Corpus, fold: int, folds: int) -> tuple[Corpus, Corpus]:
    """(the other folds, that one). A fold is a few long runs of sequences, since neighbours share
    a subject that new data will not. Sorted sequences are dealt out one by one."""
    if corpus.lengths.max() > len(corpus.text) // (2 * folds):
        corpus = _cut(corpus, max(len(corpus.text) // (2 * folds), 2))
    size, firsts = len(corpus.text), corpus.text[corpus.bounds[:-1] + 1]
    changes, kinds = np.count_nonzero(np.diff(firsts)), len(np.unique(firsts))
    in_order = kinds > 1 and changes < min(2 * kinds, len(firsts) // 4)
    runs = np.arange(len(corpus)) if in_order else corpus.bounds[:-1] * (_RUNS * folds) // size
    held = runs % folds == fold
    return corpus.select(~held), corpus.select(held)


def at_most(corpus: Corpus, symbols: int, seed: int) -> Corpus:
    """A random part of about that size, or the corpus itself if it is no larger."""
    if len(corpus.text) <= symbols:
        return corpus
    corpus = _cut(corpus, symbols // 10)
    return corpus.select(_draw(corpus, symbols, seed))


def _draw(corpus: Corpus, symbols: float, seed: int) -> Array:
    order = np.random.default_rng(seed).permutation(len(corpus))
    count = np.searchsorted(np.cumsum(corpus.lengths[order] + 1), symbols)
    drawn = np.zeros(len(corpus), bool)
    drawn[order[: max(int(count), 1)]] = True
    return drawn


def _cut(corpus: Corpus, piece: int) -> Corpus:
    long = np.flatnonzero(corpus.lengths > piece)
    places = [np.arange(corpus.bounds[i] + 1 + piece, corpus.bounds[i + 1], piece) for i in long]
    return Corpus(np.insert(corpus.text, np.concatenate([long[:0], *places]), 0), corpus.symbols)
