from collections import Counter

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, log_loss
from sklearn.svm import LinearSVC

import hankelspan
from hankelspan.errors import InputError
from hankelspan.learners.classifier import linear
from hankelspan.learners.classifier.automaton import DFAExpert
from hankelspan.learners.classifier.expert import LabelledCorpus
from hankelspan.learners.classifier.features import PositionFeatures, to_tfidf
from hankelspan.learners.classifier.forest import ExtraTrees
from hankelspan.learners.classifier.merging import merge_states
from hankelspan.learners.classifier.stacking import Stack
from hankelspan.sequences.corpus import Corpus

pytestmark = pytest.mark.filterwarnings("ignore:.*probabilities are rough")
COINS = {"x": [0.5, 0.3, 0.2], "y": [0.3, 0.4, 0.3], "z": [0.2, 0.3, 0.5]}
PRIOR = [0.6, 0.3, 0.1]


def strings(count, seed, letters="abc", shortest=0, longest=12):
    draw = np.random.default_rng(seed)
    lengths = draw.integers(shortest, longest + 1, count)
    return ["".join(draw.choice(list(letters), length)) for length in lengths]


def sample(sequences, rule, letters):
    targets = np.array([int(rule(sequence)) for sequence in sequences])
    return LabelledCorpus(Corpus.encode(sequences, letters), targets, targets.max() + 1)


def tosses(count, seed):
    draw = np.random.default_rng(seed)
    labels = draw.choice(list(COINS), count, p=PRIOR).tolist()
    return ["".join(draw.choice(list("abc"), 12, p=COINS[label])) for label in labels], labels


@pytest.fixture(scope="module")
def classifier():
    return hankelspan.train_classifier(*tosses(600, 0))


def probabilities(model, sequences):
    return np.array([list(result["probabilities"].values()) for result in model.apply(sequences)])


def test_probabilities_are_near_those_of_bayes_rule(classifier):
    tried, _ = tosses(500, 1)
    counts = np.array([[string.count(letter) for letter in "abc"] for string in tried])
    exact = softmax(counts @ np.log(list(COINS.values())).T + np.log(PRIOR), axis=1)
    assert np.abs(probabilities(classifier, tried) - exact).mean() < 0.05


def test_the_measures_are_those_of_scikit_learn(classifier):
    tried, truth = tosses(200, 2)
    found, given = classifier.evaluate(tried, truth), probabilities(classifier, tried)
    chosen = [result["label"] for result in classifier.apply(tried)]
    confusion = [list(row.values()) for row in found["confusion"].values()]
    assert confusion == confusion_matrix(truth, chosen).tolist()
    assert found["accuracy"] == np.trace(confusion) / 200
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, chosen))
    assert found["log_loss"] == pytest.approx(log_loss(truth, given))
    errors = given - (np.array(truth)[:, None] == list(COINS))
    assert found["brier"] == pytest.approx((errors**2).sum() / 200)
    with pytest.warns(UserWarning, match="never saw"):
        stranger = classifier.evaluate(["abc"], ["w"])
    assert (stranger["accuracy"], stranger["unseen_labels"]) == (0, 1)


def test_a_result_depends_on_neither_the_batch_nor_saving(classifier, tmp_path):
    tried = [*tosses(5, 3)[0], "", "abq", "a" * 500]
    classifier.save(tmp_path / "c")
    loaded = hankelspan.load(tmp_path / "c")
    alone = np.vstack([probabilities(loaded, [each]) for each in tried])
    assert np.array_equal(alone, probabilities(classifier, tried))
    assert alone.sum(axis=1) == pytest.approx(1)
    with pytest.warns(UserWarning, match="never occurred"):
        loaded.apply(["qqq"])


def test_the_svms_are_those_of_liblinear(monkeypatch):
    monkeypatch.setattr(linear, "_TOLERANCE", 1e-6)
    monkeypatch.setattr(linear, "_MAX_EPOCHS", 1000)
    counts = random_array((90, 40), density=0.2, rng=0, dtype=np.float32).tocsr()
    targets = np.arange(90) % 3
    found = linear.LinearSVMs.fit(counts.copy(), LabelledCorpus(None, targets, 3), 0)
    rows = to_tfidf(counts.copy(), found.rarity)
    for place, cost in enumerate(linear._COSTS):
        peer = LinearSVC(C=cost, intercept_scaling=0.1**0.5, tol=1e-8).fit(rows, targets)
        ours = found.margins(counts.copy())[:, :, place]
        assert ours == pytest.approx(peer.decision_function(rows), abs=1e-3)


def test_the_forest_votes_as_its_trees_do():
    fitted = sample(strings(20, 0), lambda string: len(string) % 3, "abc")
    forest, tried = ExtraTrees.fit(fitted, 7, []), Corpus.encode(strings(50, 1, "abcz"), "abc")
    peer = ExtraTreesClassifier(len(forest.roots), random_state=7)
    peer.fit(forest.profile.transform(fitted.corpus), fitted.targets)
    votes = peer.predict_proba(forest.profile.transform(tried))
    assert forest.scores(tried)[:, :, 0] == pytest.approx(votes, abs=1e-5)


def test_the_layout_has_a_column_for_each_fact():
    tried = strings(40, 1, "abcz", longest=80)
    layout = PositionFeatures.fit(Corpus.encode(strings(9, 0), "abc"))
    rows = layout.occurrences(Corpus.encode(tried, "abc")).toarray()

    def facts(string):
        known = [(i, letter) for i, letter in enumerate(string) if letter != "z"]
        found = [(0, i, a) for i, a in known if i < 64]
        found += [(1, len(string) - i, a) for i, a in known if len(string) - i <= 64]
        found += [(j - i, a, b) for i, a in known for j, b in known if 2 <= j - i <= 4]
        return Counter([*found, *{(a, b) for i, a in known for j, b in known if i < j}])

    listed = list(map(facts, tried))
    products = [[sum(n * y[fact] for fact, n in x.items()) for y in listed] for x in listed]
    assert (rows @ rows.T).tolist() == products


def test_merging_recovers_a_hidden_automaton():
    moves = np.random.default_rng(3).integers(24, size=(24, 2))

    def rule(string, state=0):
        for letter in string:
            state = moves[state, "ab".index(letter)]
        return state % 3

    fitted, tried = (sample(strings(3000, seed, "ab", 0, 16), rule, "ab") for seed in (0, 1))
    found = merge_states(fitted)
    answers = DFAExpert.from_transitions(found, fitted).scores(tried.corpus)[:, :, 0].argmax(axis=1)
    assert len(found) <= 24 and (answers == tried.targets).mean() > 0.995


def test_a_rule_that_no_substring_shows_is_found_despite_wrong_labels():
    train, tried = strings(400, 0, "abcd", 10, 20), strings(200, 1, "abcd", 30, 60)
    labels = [(string.count("a") + (i % 10 == 0)) % 2 for i, string in enumerate(train)]
    model = hankelspan.train_classifier(train, labels)
    assert model.evaluate(tried, [string.count("a") % 2 for string in tried])["accuracy"] == 1
    assert probabilities(model, tried).max(axis=1).mean() == pytest.approx(0.9, abs=0.04)


def test_the_stack_finds_the_scale_and_ignores_noise():
    draw = np.random.default_rng(0)
    odds = draw.normal(size=(20_000, 3))
    targets = (odds + np.eye(3)[0] + draw.gumbel(size=odds.shape)).argmax(axis=1)
    stack = Stack.fit(np.dstack([odds * 4, draw.normal(size=odds.shape)]), targets)
    assert stack.weights == pytest.approx([0.25, 0], abs=0.02)
    assert stack.offsets[0] - stack.offsets[1:] == pytest.approx([1, 1], abs=0.15)


@pytest.mark.parametrize(
    "classes",
    [
        {"a": ["aaa"], "b": ["bbb"]},
        {"a": ["aaa", "aa"], "b": ["bbb", "bb"], "nothing": ["", ""]},
        {"many": strings(100, 0, "ab", 3), "few": ["xyx", "xxy", "yyx"], "one": ["qrs"]},
    ],
    ids=["one each", "two each", "unbalanced"],
)
def test_tiny_classes_are_told_apart(classes):
    model = hankelspan.train_classifier(classes)
    for label, sequences in classes.items():
        assert model.apply(sequences[:1])[0]["label"] == label


def test_validation_data_calibrates():
    train, held = strings(60, 0, shortest=1), strings(200, 1, shortest=1)
    doubtful = [
        (string, string[0] == "a" if i % 3 else i % 2 == 0) for i, string in enumerate(held)
    ]
    model = hankelspan.train_classifier(train, [s[0] == "a" for s in train], validation=doubtful)
    assert sum(model.describe()["classes"].values()) == 60
    assert probabilities(model, held).max(axis=1).mean() == pytest.approx(5 / 6, abs=0.07)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="has 2,001"):
        hankelspan.train_classifier(["ab"] * 4002, list(range(2001)) * 2)
