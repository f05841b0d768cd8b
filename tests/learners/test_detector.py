import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

import hankelspan
from hankelspan.errors import InputError
from hankelspan.learners.detector.calibration import alarm_threshold
from hankelspan.learners.detector.counts import Neighbours, Relations
from hankelspan.sequences.corpus import Corpus, count_vectors
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to measure")


def strings(count, seed, letters="abc", longest=9):
    draw = np.random.default_rng(seed)
    return ["".join(draw.choice(list(letters), draw.integers(longest))) for _ in range(count)]


def sessions(count, seed):
    """As many closes as opens, with a run of reads between them that hides it from any window."""
    draw = np.random.default_rng(seed)
    return [
        ["login", *["open"] * files, *["read"] * draw.integers(7, 12), *["close"] * files, "logout"]
        for files in draw.integers(1, 5, count)
    ]


@pytest.fixture(scope="module")
def detector():
    return hankelspan.train_detector(sessions(600, 0))


def substrings_of(string, depth):
    marked = f"#{string}#"
    ends = range(2, len(marked) + 1)
    return Counter(marked[end - k : end] for end in ends for k in range(1, min(depth, end) + 1))


def test_substrings_are_counted_as_slices_are():
    known, others = strings(60, 0), strings(30, 1, "abcz")
    tree, names = Substrings.of(Corpus.encode(known, "abc"), 4, 1000, least=2), [""]
    for parent, symbol in zip(tree.parents[1:], tree.symbols[1:], strict=True):
        names.append(names[parent] + "#abc"[symbol])
    total = sum((substrings_of(string, 4) for string in known), Counter())
    assert dict(zip(names[1:], tree.counts[1:], strict=True)) == {
        name: count for name, count in total.items() if count > 1
    }
    corpus = Corpus.encode(others, "abc")
    for string, row in zip(others, tree.occurrences(corpus, 3).toarray(), strict=True):
        assert row.tolist() == [substrings_of(string, 3)[n] for n in names if len(n) <= 3]


@pytest.mark.parametrize("most", [3, 1000])
def test_every_order_gives_a_distribution_after_any_prefix(most):
    model = KneserNey(Substrings.of(Corpus.encode(strings(80, 0), "abc"), 5, most), 1 / 5)
    for prefix in strings(20, 1, "abcz"):
        texts = (Corpus.encode([prefix + next_], "abc").text for next_ in ["", *"abcz"])
        total = sum(np.exp(-model.surprisals(text)[len(prefix)]) for text in texts)
        assert total == pytest.approx(np.ones(5), abs=1e-5)


def test_the_count_views_are_the_distances_that_they_claim():
    known, tried = (Corpus.encode(s, "abcd") for s in (strings(50, 0), strings(20, 1, "abcz")))
    vectors, counts = count_vectors(known), count_vectors(tried).toarray()
    neighbours = Neighbours.fit(vectors, 0)
    a, b = (np.sqrt(each) * neighbours.weights for each in (counts[:, None], vectors.toarray()))
    distances = 1 - np.minimum(a, b).sum(axis=2) / np.maximum(a, b).sum(axis=2)
    assert neighbours.nearest(tried.text)[0] == pytest.approx(distances.min(axis=1))
    inverse = np.linalg.inv(((vectors.T @ vectors).toarray() + 0.01 * np.eye(6)) / 50)
    squares = np.einsum("ij,jk,ik->i", counts, inverse, counts)
    assert Relations.fit(vectors).log_mahalanobis(tried.text) == pytest.approx(np.log(squares))


@pytest.mark.parametrize("size, rate", [(99, 0.01), (400, 0.05), (4000, 0.005), (100_000, 0.01)])
def test_the_threshold_leaves_between_half_the_rate_and_all_of_it(size, rate):
    rank = size - alarm_threshold(np.arange(size, dtype=float), rate, size)
    assert rate / 2 <= (rank + 0.5) / (size + 1) and rank / (size + 1) <= rate
    if rank > math.ceil(size * rate / 2):
        assert binom.cdf(rank - 1, size, rate) <= 0.01 < binom.cdf(rank, size, rate)


@pytest.mark.parametrize(
    "source, size, runs, least",
    [(strings, 2000, 2, 0.025), (strings, 30, 8, 0), (sessions, 500, 1, 0)],
    ids=["varied", "few", "tied"],
)
def test_new_normal_sequences_raise_no_more_alarms_than_asked(source, size, runs, least):
    fresh, rate = source(20_000 // runs, 99), 0.05
    models = (
        hankelspan.train_detector(source(size, seed), false_alarms=rate) for seed in range(runs)
    )
    assert least <= np.mean([model.evaluate(fresh)["alarm_rate"] for model in models]) <= rate


def test_validation_data_sets_the_threshold():
    train, later = strings(500, 0), strings(500, 1, longest=14)
    alone = hankelspan.train_detector(train, false_alarms=0.05)
    told = hankelspan.train_detector(train, false_alarms=0.05, validation=later)
    fresh = strings(1000, 2, longest=14)
    assert told.evaluate(fresh)["alarm_rate"] <= 0.05 < alone.evaluate(fresh)["alarm_rate"]


READS = "read " * 8


@pytest.mark.parametrize(
    "line, position, expected",
    [
        (f"login open {READS} close sudo logout", 11, "logout"),
        (f"login {READS} close logout", 1, "open"),
        (f"login open {READS} close", 11, "logout"),
        (f"login open {READS} close logout logout", 12, None),
        ("", 0, "login"),
    ],
)
def test_an_alarm_says_where_and_what_was_expected(detector, line, position, expected):
    [result] = detector.apply([line.split()])
    assert result["anomalous"] and result["position"] == position
    assert expected in result["expected"]


@pytest.mark.parametrize("opens, closes, missing", [(3, 2, "close"), (2, 3, "open")])
def test_counts_that_disagree_across_a_long_gap_are_caught(detector, opens, closes, missing):
    """The nearest normal counts are three of each, so one symbol is missing and none is extra."""
    session = f"login {'open ' * opens} {READS} {'close ' * closes} logout".split()
    [result] = detector.apply([session])
    assert result["anomalous"]
    assert result["reason"] == "counts that do not fit together"
    assert result["position"] == len(session)
    assert result["expected"] == [missing]


def test_a_result_depends_on_neither_the_batch_nor_saving(detector, tmp_path):
    tried = [*sessions(5, 1), [], ["what"], ["login", "logout"]]
    detector.save(tmp_path / "d")
    loaded = hankelspan.load(tmp_path / "d")
    assert [loaded.apply([each])[0] for each in tried] == detector.apply(tried)
    located = [result["position"] is not None for result in loaded.apply(tried)]
    assert located == [False] * 5 + [True] * 3


def test_the_measures_are_those_of_scikit_learn():
    model = hankelspan.train_detector(strings(300, 0), false_alarms=0.2)
    tried, truth = strings(100, 1) + strings(50, 2, "aabcz"), [False] * 100 + [True] * 50
    metrics, results = model.evaluate(tried, truth), model.apply(tried)
    scores, alarms = ([result[key] for result in results] for key in ("score", "anomalous"))
    assert metrics["auc"] == pytest.approx(roc_auc_score(truth, scores))
    for key, oracle in {
        "precision": precision_score,
        "recall": recall_score,
        "f1": f1_score,
    }.items():
        assert metrics[key] == pytest.approx(oracle(truth, alarms))
    assert metrics["false_alarm_rate"] == pytest.approx(np.mean(alarms[:100]))


@pytest.mark.parametrize("normal", [["ab", "ab"], ["", "", "ab"], ["abc"] * 500])
def test_the_least_data_passes_what_it_saw_and_ranks_the_rest_higher(normal):
    *seen, strange = hankelspan.train_detector(normal).apply([*normal, "zzzzba"])
    assert not any(result["anomalous"] or result["score"] >= strange["score"] for result in seen)


def test_too_little_is_refused_or_noted():
    with pytest.raises(InputError, match="at least 2"):
        hankelspan.train_detector(["abc"])
    with pytest.warns(UserWarning, match="takes 999"):
        hankelspan.train_detector(strings(50, 0), false_alarms=0.001)
