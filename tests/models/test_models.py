import tracemalloc
import warnings
import zipfile
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

import hankelspan
from hankelspan.api import evaluation
from hankelspan.models import automaton as recurrent
from hankelspan.models import window
from hankelspan.models.base import CorpusProfile
from hankelspan.models.ngram import Trigrams
from hankelspan.models.refine.pfa import DistinctSequences
from hankelspan.pipeline.graphs import designs
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage import modelfile
from tests.helpers import sentences

START, MOVES = [0.7, 0.2, 0.1], [[0.1, 0.8, 0.1], [0.1, 0.2, 0.7], [0.6, 0.1, 0.3]]
EMITS = [[0.8, 0.05, 0.05, 0.1], [0.05, 0.7, 0.1, 0.15], [0.1, 0.05, 0.55, 0.3]]
TRUTH = hankelspan.Automaton.from_hmm(START, MOVES, EMITS, "abc")
KINDS = {
    "window": {"kind": "window", "max_length": 4},
    "automaton": {"kind": "automaton", "max_length": 5},
    "prefix": {"statistic": "prefix", "max_length": 7},
    "suffix": {"statistic": "suffix", "max_length": 7},
    "string": {"statistic": "string", "max_length": 9},
    "hmm": {"hmm": True, "states": 3, "max_length": 5},
}
TINY = [["123"], ["hello"], ["abab", "abba", "baab"], ["cat", "dog", "bird", "cat", "fish"]]


def drawn(count, seed=0):
    rng, sequences = np.random.default_rng(seed), []
    states, texts = rng.choice(3, count, p=START), [""] * count
    for n, state in enumerate(states):
        while (symbol := np.searchsorted(np.cumsum(EMITS[state]), rng.random())) < 3:
            texts[n] += "abc"[symbol]
            state = np.searchsorted(np.cumsum(MOVES[state]), rng.random())
        sequences.append(texts[n])
    return sequences


def divergence(model):
    test = drawn(1500, seed=99)
    return np.mean(np.log([TRUTH.weight(x) for x in test]) - model.score(test))


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    with warnings.catch_warnings(action="ignore"):
        return hankelspan.learn(drawn(4000), **KINDS[request.param])


@pytest.fixture(scope="module", params=["window", "automaton", "hmm"])
def strict(request):
    """A model of a corpus in which everything else is out of place."""
    with warnings.catch_warnings(action="ignore"):
        return hankelspan.learn(["abc"] * 1000, **KINDS[request.param])


def test_models_are_near_the_truth(model):
    """An automaton beats the bigram, which knows no hidden state. A window is far nearer to the
    truth than a unigram is."""
    rival, share = ("unigram", 0.2) if model.kind == "window" else ("bigram", 0.7)
    test = drawn(1500, seed=99)
    found = model.evaluate(test).baselines[rival]
    nats = found.bits_per_symbol * np.log(2) * found.symbols / len(test)
    gap = np.mean(np.log([TRUTH.weight(x) for x in test])) + nats
    assert -0.01 < divergence(model) < share * gap


def substitutions(text, alphabet):
    """Every way to put known symbols in the place of some of the question marks."""
    options = (f"?{alphabet}" if symbol == "?" else symbol for symbol in text)
    return list(map("".join, product(*options)))[1:]


def check_unseen(model):
    for text in ("?", "a?c", "?bc", "ab?", "a??", "?b?abc", "???", "abcab?abcabc"):
        own, *others = model.score([text, *substitutions(text, "abc")])
        assert own < min(others), text


def test_an_unseen_symbol_is_less_likely_than_any_known_one(model):
    check_unseen(model)


def test_an_unseen_symbol_is_less_likely_than_one_out_of_place(strict):
    check_unseen(strict)


def test_an_unseen_symbol_costs_no_more_than_its_stand_ins_do(strict):
    """Each place takes its worst stand-in, and the unseen symbol is half as likely again."""
    own, *others = strict.score_symbols(["ab?abc", *substitutions("ab?abc", "abc")])
    least = np.min([np.where(np.arange(7) == 2, -np.log(4001), own), *others], axis=0)
    assert own.sum() == pytest.approx(least.sum() - np.log(2))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_unseen_word_is_less_likely_than_a_word_out_of_place():
    corpus = [["the", f"noun{i}", "ends", "here"] for i in range(300)] * 3
    model = hankelspan.learn(corpus, kind="window", max_length=3, states=16)
    own, *others = model.score([["the", "noun1", x, "here"] for x in ["new", *model.alphabet]])
    assert own < min(others)


def test_score_evaluate_and_predict_agree_on_unseen_symbols(model):
    texts = ["ab?ca", "", "??", "cab", "abc" * 200 + "?" + "abc" * 200]
    result = model.evaluate(texts)
    assert result.bits_per_symbol * result.symbols == pytest.approx(
        -model.score(texts).sum() / np.log(2)
    )
    assert model.score(texts) == pytest.approx([model.score([text])[0] for text in texts])
    after = np.log(model.predict_proba(["ab?"])[0, 2])
    assert model.score_symbols(texts)[0][3] == pytest.approx(after)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("corpus", TINY, ids=" ".join)
@pytest.mark.parametrize("kind", ["auto", "automaton", "string", "hmm"])
def test_a_tiny_corpus_holds_its_models_likeliest_sequences(corpus, kind):
    option = {"hmm": True} if kind == "hmm" else {"kind" if "auto" in kind else "statistic": kind}
    model = hankelspan.learn(corpus, **option)
    drawn = {"", *map("".join, model.sample(2000, seed=0))} - set(corpus)
    assert model.score(corpus).min() > model.score(sorted(drawn)).max()
    assert np.exp(model.score(sorted(set(corpus)))).sum() > 0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tiny_corpus_is_reproduced_by_its_saved_window(tmp_path):
    """Its counts have rank 10, and their square roots a higher one."""
    hankelspan.learn(corpus := ["abab", "abba", "baab"]).save(tmp_path / "m")
    assert np.exp(hankelspan.load(tmp_path / "m").score(corpus)) == pytest.approx(1 / 3, rel=0.05)


def test_evaluating_keeps_nothing_for_each_sequence(strict, monkeypatch):
    def batches(learned, records):
        """What memory holds must not grow from the second batch to the last."""
        corpus = Corpus.encode(["ab"] * 5000, "abc")
        for _ in range(12):
            yield [], corpus
            held.append(tracemalloc.get_traced_memory()[0])

    held = []
    monkeypatch.setattr(evaluation, "encode_batches", batches)
    tracemalloc.start()
    try:
        assert strict.evaluate(["ab"]).sequences == 60_000
    finally:
        tracemalloc.stop()
    assert held[-1] - held[1] < 100_000


def test_next_symbol_probabilities_sum_to_one(model):
    rows = model.predict_proba(["", "a", "cccccc", "ab?", "?", "abc" * 500])
    assert rows.min() > 0
    assert rows.sum(axis=1) == pytest.approx(1, abs=1e-12)


def test_scores_are_products_of_predictions(model):
    sequence = "abccbaab"
    rows = model.predict_proba([sequence[:i] for i in range(len(sequence) + 1)])
    expected = np.log(rows[np.arange(len(rows)), [*map("abc".index, sequence), 3]])
    assert model.score_symbols([sequence])[0] == pytest.approx(expected, abs=1e-9)
    assert model.score([sequence])[0] == pytest.approx(expected.sum())
    result = model.evaluate([sequence])
    assert result.bits_per_symbol == pytest.approx(-expected.mean() / np.log(2))
    assert result.error_rate == np.mean(rows.max(axis=1) > np.exp(expected) + 1e-12)
    assert model.predict([sequence], top=1)[0][0][1] == pytest.approx(rows[-1].max())


def test_a_score_is_the_same_alone_in_a_batch_and_in_pieces(model, monkeypatch):
    others, sequence = drawn(1000, seed=1), "abcab?cc" * 9
    alone, whole = model.score([sequence])[0], model.evaluate(others[:50])
    assert model.score([*others[:500], sequence, *others[500:]])[500] == pytest.approx(
        alone, abs=1e-9
    )
    monkeypatch.setattr(window, "_CELLS", 200)
    monkeypatch.setattr(recurrent, "_CELLS", 20)
    assert model.score([sequence])[0] == pytest.approx(alone, abs=1e-9)
    assert model.evaluate(others[:50]).bits_per_symbol == pytest.approx(whole.bits_per_symbol)


def test_long_and_unseen_sequences_get_finite_scores(model):
    assert np.isfinite(model.score(["cb" * 50_000, "xyz", ""])).all()
    assert model.evaluate(["axb", "yy"]).unseen_symbols == 3


def test_samples_follow_the_probabilities(model):
    samples = Counter(map("".join, model.sample(20_000, seed=0)))
    common = [string for string, _ in samples.most_common(12)]
    expected = 20_000 * np.exp(model.score(common))
    assert (abs([samples[string] for string in common] - expected) < 4.5 * np.sqrt(expected)).all()
    assert model.sample(5, seed=1) == model.sample(5, seed=1) != model.sample(5, seed=2)


def test_a_saved_model_scores_the_same(model, tmp_path):
    model.save(tmp_path / "m")
    assert (
        hankelspan.load(tmp_path / "m").score(drawn(50)).tolist() == model.score(drawn(50)).tolist()
    )
    with pytest.raises(hankelspan.InputError, match="already exists"):
        model.save(tmp_path / "m")


def test_the_error_falls_as_the_sample_grows():
    sizes = (200, 2000, 20_000)
    errors = [
        divergence(hankelspan.learn(drawn(n), kind="automaton", max_length=5, states=5))
        for n in sizes
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.01


def test_hmmlearn_accepts_the_hidden_markov_model():
    model, peer = hankelspan.learn(drawn(1500), hmm=True, states=3, max_length=5), CategoricalHMM(3)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = model.to_hmm()
    assert peer.score([[0], [1], [2], [2], [3]]) == pytest.approx(
        model.score(["abcc"])[0], abs=1e-5
    )
    automaton = model.to_automaton()
    assert automaton.total() == pytest.approx(1)
    assert np.log(automaton.weight("abcc")) == pytest.approx(model.score(["abcc"])[0])


def test_auto_chooses_by_the_data():
    assert hankelspan.learn(drawn(3000)).kind == "automaton"
    assert hankelspan.learn(sentences(400)).score(["the cat", "teh cta"]).argmax() == 0


def test_a_source_with_more_states_than_are_tried_keeps_its_frequent_ones():
    """Ten frequent symbols tend to go round in order, and 230 rare ones always repeat."""
    steps = np.random.default_rng(0).choice(3, (3000, 50), p=[0.3, 0.5, 0.2])
    corpus = [*(steps.cumsum(axis=1) % 10), *([symbol] * 400 for symbol in range(10, 240))]
    model = hankelspan.learn(corpus, kind="automaton", max_length=3, states=20)
    best = [ranking[0][0] for ranking in model.predict([[1, 2, symbol] for symbol in (2, 3, 4)])]
    assert best == ["3", "4", "5"]


def test_auto_stays_within_budget_on_a_large_alphabet():
    survey = CorpusProfile(
        "substring", None, np.cumsum([1, 60_000, 3_000_000, *[9_000_000] * 10]), 80
    )
    proposed = designs.propose_designs(survey, "auto", refining=False)
    assert [(design.kind, design.max_length) for design in proposed] == [("window", 2)]


def test_a_large_corpus_is_searched_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(designs, "SEARCH_SYMBOLS", 1500)
    learn = partial(hankelspan.learn, drawn(5000), kind="automaton", max_length=5, states=5)
    model, searched = learn(), learn(validation=(test := drawn(50, 1)))
    assert searched.score(test).sum() == pytest.approx(model.score(test).sum(), rel=0.01)
    assert divergence(searched) < 0.03


def test_damaged_and_foreign_models_are_refused(cli, text, write, monkeypatch):
    cli("learn", text, "-m", "m", "-T", 2)
    good = (text.parent / "m").read_bytes()
    with zipfile.ZipFile("m") as source, zipfile.ZipFile("lacking", "w") as copy:
        for name in [name for name in source.namelist() if "/c." not in name or "left" not in name]:
            copy.writestr(name, source.read(name).replace(b'"longest"', b'"longesT"'))
    middle = len(good) // 2
    flipped = write(
        "flipped",
        good[:middle] + bytes(b ^ 1 for b in good[middle : middle + 99]) + good[middle + 99 :],
    )
    for path in (write("cut", good[:middle]), flipped, "lacking"):
        cli("score", path, text).refused(path, "damaged")
    cli("score", text, text).refused("not a hankelspan model")
    cli("score", "absent", text).refused("does not exist")
    monkeypatch.setattr(modelfile, "MODEL_FORMAT", 0)
    cli("score", "m", text).refused("format 4", "Upgrade")


def test_the_competitions_scores(cli, write):
    cli("learn", write("t.spice", "3 2\n2 0 1\n1 0\n2 0 1\n"), "-m", "m")
    model, test = hankelspan.load("m"), write("test.spice", "2 2\n1 0\n2 0 1")
    own = np.exp(model.score(test)) / np.exp(model.score(test)).sum()
    solution, targets = write("s", "2\n0.1\n0.3\n"), write("g", "1.0 1 1.0\n0.8 -1 0.6 0 0.4\n")
    found = cli("evaluate", "m", test, "--solution", solution, "--targets", targets, "--json").json
    assert found["pautomac_score"] == pytest.approx(2 ** -(np.log2(own) @ [0.25, 0.75]))
    first, second = ([symbol for symbol, _ in ranking] for ranking in model.predict(test))
    gains = (
        1 / np.log2(first.index("1") + 2),
        0.6 / np.log2(second.index(None) + 2) + 0.4 / np.log2(second.index("0") + 2),
    )
    assert found["ndcg5"] == pytest.approx((gains[0] + gains[1] / 0.8) / 2)
    assert set(found["baselines"]) == {"unigram", "bigram", "trigram"}
    cli("evaluate", "m", test, "--solution", write("short", "1\n1\n")).refused("--solution")


def test_trigrams_counted_by_shard_are_those_of_the_whole():
    sequences = [*drawn(90), ""]
    whole, *shards = (
        Corpus.encode(part, "abcd") for part in (sequences, sequences[:7], [], sequences[7:])
    )
    union, direct = Trigrams.union(map(Trigrams.of, shards)), Trigrams.of(whole)
    assert union.keys.tolist() == direct.keys.tolist()
    assert union.counts.tolist() == direct.counts.tolist()
    assert (union.keys.dtype, union.counts.dtype) == (np.int64, np.float64)
    counts = np.array([*map("".join(sequences).count, "abcd"), len(sequences)]) + 0.5
    assert union.unigram.tolist() == Trigrams.of(whole).unigram.tolist()
    assert union.unigram == pytest.approx(counts / counts.sum())


def test_distinct_sequences_are_counted_in_order_of_first_occurrence():
    found = DistinctSequences.of(Corpus.encode(["ba", "", "b", "ba", "", "ba"], "ab"))
    assert (found.text.tolist(), found.weights.tolist()) == ([0, 2, 1, 0, 0, 2, 0], [3, 2, 1])
