"""Each learner's held-out figure agrees with a fresh test set, and is no worse than a baseline's.

The training data has copies, outliers, many classes or long sequences. The fresh data is clean.
"""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import hankelspan
from tests.sources import LETTERS, markov_words, random_words

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TROUBLES = "copies", "outliers", "many classes", "long sequences"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def check(held_out, fresh, baseline, higher_is_better=True, rounding=0.01):
    """`fresh` and `baseline` are measured on fresh data, whose own error is within `rounding`."""
    sign, noise = 1 if higher_is_better else -1, 3 * held_out["standard_error"] + rounding
    assert held_out["model"] == pytest.approx(fresh, abs=noise)
    assert sign * (held_out["model"] - held_out["baseline"]) >= -rounding
    assert sign * (fresh - baseline) >= -2 * rounding


@pytest.mark.parametrize("trouble", TROUBLES)
def test_learn(rng, trouble):
    def draw(count):
        if trouble == "many classes":
            return rng.zipf(1.4, (count, 12)).astype(str).tolist()
        return (
            markov_words(rng, count // 100, 2000) if "long" in trouble else markov_words(rng, count)
        )

    train = draw(600) * (3 if trouble == "copies" else 1)
    model = hankelspan.learn(train + [["0"] * 200] * (trouble == "outliers"))
    fresh = model.evaluate(draw(1500))
    baseline = min(each.bits_per_symbol for each in fresh.baselines.values())
    check(model.held_out, fresh.bits_per_symbol, baseline, False, 0.01 * baseline)


def keyword_rows(rng, classes, size):
    """A row is three of its class's twenty keywords, and five common words."""
    labels = np.repeat(range(classes), size)
    return [
        [*(f"{c}:{k}" for k in rng.choice(20, 3, replace=False)), *map(str, rng.choice(5, 5))]
        for c in labels
    ], list(map(str, labels))


@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_classifier(rng, trouble):
    def draw(count):
        if trouble == "many classes":
            return keyword_rows(rng, 500, 15 if count == 300 else 2)
        words = random_words(rng, count, *((300, 600) if "long" in trouble else ()))
        truth = [word.count("a") + word.count("b") > len(word) / 13 for word in words]
        return words, list(
            map(str, truth ^ (rng.random(count) < (0.5 if trouble == "copies" else 0.1)))
        )

    (words, labels), test = draw(300), draw(2000)
    if trouble == "copies":
        words, labels = words * 2, labels * 2
    if trouble == "outliers":
        words, labels = [*words, "a" * 3000], [*labels, "False"]
    model = hankelspan.train_classifier(words, labels)
    bayes = make_pipeline(CountVectorizer(analyzer=list), MultinomialNB()).fit(words, labels)
    fresh = model.evaluate(*test)["accuracy"]
    check(model.describe()["held_out"], fresh, bayes.score(*test), rounding=0.015)
    assert trouble != "many classes" or fresh > 0.97


@pytest.mark.parametrize("trouble", [*TROUBLES, "one long row"])
def test_the_regressor(rng, trouble):
    letters = [chr(0x400 + n) for n in range(150)] if "many" in trouble else LETTERS
    weights = dict(zip(letters, rng.normal(size=len(letters)), strict=True))

    def draw(count):
        words = random_words(
            rng, count, *((60, 90) if "sequences" in trouble else (7, 15)), letters
        )
        noise = 4 if trouble == "copies" else 1
        return words, [sum(map(weights.get, word)) + noise * rng.normal() for word in words]

    (words, values), test = draw(300), draw(2000)
    ridge = make_pipeline(CountVectorizer(analyzer=list), Ridge()).fit(words, values)
    more = {
        "copies": (words, values),
        "outliers": (random_words(rng, 2), [1e4, -500]),
        "one long row": (random_words(rng, 1, 1000, 1000), [1.0]),
    }.get(trouble, ([], []))
    model = hankelspan.train_regressor(words + more[0], values + more[1])
    fresh = model.evaluate(*test)["r2"]
    check(model.describe()["held_out"], fresh, ridge.score(*test), rounding=0.02)
    assert model.describe()["outliers"] == 2 * (trouble == "outliers")


def test_a_rare_large_effect_is_no_outlier(rng):
    words = [word + "z" * (rng.random() < 0.04) for word in random_words(rng, 200, letters="abc")]
    values = [word.count("a") + 1000 * word.count("z") + rng.normal() for word in words]
    model = hankelspan.train_regressor(words, values, states=2)
    assert model.apply(["abcabcz"])[0]["value"] == pytest.approx(1002, abs=3)


def tagged_runs(rng, count, length, tags, stay):
    """Each tag has its own frequencies of symbols, and tends to stay."""
    emissions = np.random.default_rng(0).dirichlet([3 / tags] * 2 * tags, tags).cumsum(axis=1)
    changes = rng.random((count, length)) > stay
    drawn = rng.integers(tags, size=(count, length + 1))
    states = np.take_along_axis(drawn, changes.cumsum(axis=1), axis=1)
    symbols = (rng.random((count, length, 1)) > emissions[states][:, :, :-1]).sum(axis=2)
    return list(zip(symbols.astype(str).tolist(), states.astype(str).tolist(), strict=True))


@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_tagger(rng, trouble):
    shape = {"many classes": (8, 15, 0.5), "long sequences": (1500, 2, 0.99)}.get(
        trouble, (8, 3, 0.7)
    )
    train = tagged_runs(rng, 2400 // shape[0] + 10, *shape) * (3 if trouble == "copies" else 1)
    train += [(["0"] * 150, ["1", "2"] * 75)] * (trouble == "outliers")
    test = tagged_runs(rng, 30_000 // shape[0], *shape)
    model, plain = (hankelspan.train_tagger(train, method=m) for m in ("factored", "hmm"))
    check(model.held_out, *(each.evaluate(test)["symbol_accuracy"] for each in (model, plain)))


def test_the_counted_hmm_agrees_with_hmmlearn(rng):
    from hmmlearn.hmm import CategoricalHMM

    tagger = hankelspan.train_tagger(tagged_runs(rng, 10, 15, 3, 0.7), method="hmm")
    lexicon, counted = tagger._trained.lexicon, tagger._trained.hmm
    peer, size = CategoricalHMM(len(counted.transitions)), len(lexicon.first) - 1
    peer.startprob_, peer.transmat_ = counted.transitions[0], counted.transitions
    peer.emissionprob_ = np.zeros((len(counted.transitions), size))
    owners = np.repeat(range(size), np.diff(lexicon.first))
    peer.emissionprob_[lexicon.tag_of, owners] = counted.emissions
    assert counted.levels == []
    for symbols, _ in tagged_runs(rng, 20, 15, 3, 0.7):
        posteriors = peer.predict_proba(np.roll(lexicon.numbers(symbols), -1)[:, None])
        assert tagger.tag([symbols])[0] == [lexicon.tags[t - 1] for t in posteriors[:-1].argmax(1)]


def test_the_tagger_on_dna(data):
    tagger = hankelspan.train_tagger(data / "dna" / "train.tsv.gz", epochs=1)
    assert tagger.evaluate(data / "dna" / "test.tsv.gz")["symbol_accuracy"] >= 0.79


@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_transducer(rng, trouble):
    letters = [chr(0x4E00 + n) for n in range(80)] if "many" in trouble else "abcdefgh"

    def draw(count):
        """A letter gives itself, but the first is silent before the second, and noise adds one."""
        words = random_words(rng, count, *((30, 40) if "long" in trouble else (5, 8)), letters)
        outputs = (word.replace(letters[0] + letters[1], letters[1]) for word in words)
        return [
            (x, [*y, *["!"] * (rng.random() < 0.2)]) for x, y in zip(words, outputs, strict=True)
        ]

    train, test = draw(400) * (3 if trouble == "copies" else 1), draw(1000)
    model = hankelspan.train_transducer(
        train + [("a" * 100, ["?"] * 200)] * (trouble == "outliers")
    )
    copying = np.mean([list(word) != output for word, output in test])
    fresh = model.evaluate(test)["word_error_rate"]
    check(model.describe()["held_out"], fresh, copying, False, 0.02)


@pytest.mark.parametrize("separator", [[], ["|"]])
def test_features_may_stand_before_or_after_a_lemma(rng, separator):
    endings = {"PL": ("lar", "ler"), "ABL": ("dan", "den"), "GEN": ("un", "in")}
    rows = [
        (list(lemma), [case], list(lemma + endings[case][lemma[-2] == "e"]))
        for stem in random_words(rng, 400, 7, 9, "klmnt")
        for lemma, case in [(stem + rng.choice(["at", "et"]), rng.choice(list(endings)))]
    ]
    for order in (1, -1):
        pairs = [([*row[:2][::order][0], *separator, *row[:2][::order][1]], row[2]) for row in rows]
        model = hankelspan.train_transducer(pairs[:300])
        assert model.evaluate(pairs[300:])["word_error_rate"] < 0.03


@pytest.mark.parametrize("trouble", [*TROUBLES, "step 1", "step 10"])
def test_the_detector(rng, trouble):
    def draw(count, step=None):
        length = 300 if "long" in trouble else 20
        step = step or length
        stream = rng.zipf(1.2 if "many" in trouble else 1.8, count * step + length).astype(str)
        return [stream[n * step :][:length].tolist() for n in range(count)]

    train = draw(3000, int(trouble[5:])) if "step" in trouble else draw(1000)
    train = train * 2 if trouble == "copies" else train + [["x"] * 900] * (trouble == "outliers")
    model = hankelspan.train_detector(train)
    fresh, held_out = model.evaluate(draw(3000))["false_alarm_rate"], model.describe()["held_out"]
    check(held_out, fresh, held_out["baseline"], False, 0.003)
    assert fresh < 0.02


@pytest.mark.parametrize("seed", range(8))
def test_a_detector_of_few_sequences_fires_on_what_is_stranger_than_all(seed):
    rng = np.random.default_rng(seed)
    train = [*random_words(rng, 16, 3, 6, "ab"), random_words(rng, 1, 5, 40, "abcdef")[0]]
    (result,) = hankelspan.train_detector(train, false_alarms=0.1).apply(["z" * 5000])
    assert result["anomalous"]


def test_a_grid_search_does_not_reward_unknown_words(rng):
    lines = rng.zipf(1.6, (400, 8)).astype(str).tolist()
    learner = hankelspan.SpectralLearner(kind="window", max_length=2, states=8)
    assert GridSearchCV(learner, {"min_count": [2, 300]}, cv=2).fit(lines).best_params_ == {
        "min_count": 2
    }


def test_every_method_gets_the_same_frequent_strings(cli, text):
    def learnt(*flags):
        how = "--kind", "automaton", "-T", 7, "--states", 8, "-m", "m", "--overwrite", "--json"
        return cli("learn", text, *how, *flags)

    span, matching = (learnt("--method", method) for method in ("span", "matching"))
    assert span.json["factored"] == matching.json["factored"]
    assert "{:,} × {:,}".format(*span.json["factored"]) in span.err
    bare = learnt("--frequent", 0).json
    assert (
        bare["prefixes"] <= bare["factored"][0] <= bare["prefixes"] + 1 < span.json["factored"][0]
    )


def test_the_baseline_is_returned_where_it_is_better(rng, monkeypatch, tmp_path):
    lines = markov_words(rng, 500)
    monkeypatch.setattr("hankelspan.pipeline.graphs.learning.is_as_good", lambda *_: False)
    hankelspan.learn(lines).save(tmp_path / "m")
    model = hankelspan.load(tmp_path / "m")
    assert (model.kind, model.held_out["model"]) == ("ngram", model.held_out["baseline"])
    found = model.evaluate(lines)
    assert found.bits_per_symbol == found.baselines["trigram"].bits_per_symbol
    probes = [*lines[:5], *map(list, random_words(rng, 30, 0, 6, "01234"))]
    assert list(map(model.to_automaton().weight, probes)) == pytest.approx(
        np.exp(model.score(probes))
    )
