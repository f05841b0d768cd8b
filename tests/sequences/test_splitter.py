"""The splitter, against the origins that generated sequences are known to have."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.overlaps import overlaps
from hankelspan.sequences.splitter import Groups
from tests.sources import random_words


def encoded(sequences):
    return Corpus.encode(sequences, sorted({symbol for each in sequences for symbol in each}))


@pytest.mark.parametrize(
    "copies", [lambda _: 2, lambda r: r.integers(1, 6), lambda r: 1 + 19 * (r.random() < 0.1)]
)
def test_copies_share_a_fold(copies):
    generator = np.random.default_rng(0)
    words = random_words(generator, 1000, 10, 14, "acgt")
    origins = generator.permutation([n for n in range(1000) for _ in range(copies(generator))])
    groups = Groups.of(encoded([words[n] for n in origins]))
    for fold in range(5):
        fit, held = groups.split(fold, 5, seed=1)
        assert not set(origins[fit]) & set(origins[held])
        assert held.mean() == pytest.approx(0.2, abs=0.08)
    assert groups.independent == pytest.approx(1000, rel=0.05)


def test_sequences_that_recur_by_chance_are_dealt_out():
    words = random_words(np.random.default_rng(0), 2000, 1, 8, "ab")
    groups = Groups.of(encoded(words))
    fit, held = (np.array(words)[mask] for mask in groups.split(0, 10, 0))
    assert groups.independent > 1950
    assert np.isin(held, fit).mean() > 0.85


@pytest.mark.parametrize("step", [1, 5, 10])
def test_shuffled_windows_of_a_stream_share_no_stretch_across_folds(step):
    generator = np.random.default_rng(0)
    stream, starts = generator.zipf(1.3, 20_000).astype(str), step * generator.permutation(1000)
    groups = Groups.of(encoded([stream[start : start + 20] for start in starts]))
    for fold in range(10):
        fit, held = groups.split(fold, 10, 0)
        nearest = abs(starts[held][:, None] - starts[fit]).min(axis=1)
        assert np.mean(nearest < 14) < 0.05
        assert fit.sum() > 700 and held.sum() > 40
    assert groups.independent == pytest.approx(1000 * step / 20, rel=0.1)


def test_prefixes_of_one_case_share_a_fold():
    cases = random_words(np.random.default_rng(0), 100, 30, 30)
    origins, lengths = np.divmod(np.arange(2000), 20)
    groups = Groups.of(encoded([cases[n][: k + 11] for n, k in zip(origins, lengths, strict=True)]))
    fit, held = groups.split(0, 5, 0)
    assert not set(origins[fit]) & set(origins[held])


@given(st.lists(st.text("abc", max_size=14), min_size=2, max_size=30), st.integers(2, 6))
def test_folds_part_the_corpus_and_every_listed_overlap_is_real(words, folds):
    groups = Groups.of(encoded(words))
    parts = [groups.split(fold, folds, 0) for fold in range(folds)]
    assert (sum(held for _, held in parts) == 1).all()
    assert all(fit.any() and not (fit & held).any() for fit, held in parts)
    distinct = sorted(set(words))
    for first, second, length in overlaps(encoded(distinct)):
        assert distinct[first][-length:] == distinct[second][:length]


def test_learn_s_splits_keep_copies_together():
    corpus = encoded(random_words(np.random.default_rng(0), 300, 10, 20) * 3)
    for parts in (heldout.split(corpus, 0), heldout.split_fold(corpus, 3, 10)):
        fit, held = ({x.tobytes() for x in np.split(p.text[:-1], p.bounds[1:-1])} for p in parts)
        assert len(held) > 15 and not fit & held
