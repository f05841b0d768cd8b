"""The quick ways to the likeliest outcomes, against whole distributions."""

import numpy as np
import pytest

from hankelspan.models.inference import probabilities_and_errors, rank_next
from hankelspan.models.ngram import NgramBaseline, Trigrams
from hankelspan.sequences.corpus import Corpus


def corpus(rng, count, symbols, unseen=0):
    lengths = rng.integers(0, 8, count)
    flat = rng.zipf(1.3, lengths.sum()) % (symbols + unseen) + 1
    return Corpus.from_flat(flat, lengths, symbols)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("count", "symbols"), [(3, 2), (40, 30), (400, 12)])
def test_baselines_and_rankings(order, count, symbols):
    rng = np.random.default_rng(count)
    model = NgramBaseline(Trigrams.of(corpus(rng, count, symbols)), order)
    test = corpus(rng, 200, symbols, unseen=1)
    came = test.text[1:]
    rows = np.concatenate(list(model.distributions(test.text, np.ones(len(came), bool))))
    expected = [row[code - 1] * (code <= symbols) for row, code in zip(rows, came, strict=True)]
    probabilities, errors = probabilities_and_errors(model, test)
    assert probabilities == pytest.approx(expected, rel=1e-12)
    assert model.likeliest(test.text).tolist() == rows.argmax(1).tolist()
    assert errors == ((rows.argmax(1) + 1) % (symbols + 1) != came).sum()
    for top in (1, 5, 100):
        ranked = np.argsort(-rows[came == 0], axis=1, kind="stable")[:, :top]
        assert rank_next(model, test, top)[0].tolist() == ranked.tolist()


def test_a_huge_alphabet_is_assessed_without_distributions(monkeypatch):
    rng = np.random.default_rng(0)
    train = corpus(rng, 20_000, 500_000)
    monkeypatch.delattr(NgramBaseline, "distributions")
    probabilities, errors = probabilities_and_errors(NgramBaseline(Trigrams.of(train), 3), train)
    assert probabilities.min() > 0
    assert 0 < errors < len(probabilities)
