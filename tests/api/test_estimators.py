import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from hankelspan import (
    HankelRegressor,
    HankelTagger,
    HankelTransducer,
    InputError,
    SpectralClassifier,
    SpectralDetector,
    SpectralLearner,
)
from tests.helpers import sentences


def test_the_learner_works_in_a_grid_search_and_pickles():
    corpus, learner = sentences(90), SpectralLearner(kind="window", max_length=3)
    with pytest.raises(NotFittedError):
        learner.score(corpus)
    search = GridSearchCV(learner, {"states": [1, 20]}, cv=2, error_score="raise").fit(corpus)
    assert search.best_params_ == {"states": 20}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert copy.score_samples(corpus).tolist() == search.score_samples(corpus).tolist()
    assert copy.predict_proba(["the ca"]).shape == (1, len(copy.classes_))
    assert copy.predict(["the ca"]).tolist() == ["t"]


def test_the_tagger_works_in_a_grid_search_and_pickles():
    inputs = [list(sentence) for sentence in sentences(40)]
    tags = [[1, *(int(c == " ") for c in x[:-1])] for x in inputs]
    search = GridSearchCV(HankelTagger(), {"tau": [1, 1e6]}, cv=2, error_score="raise").fit(
        inputs, tags
    )
    assert search.best_params_ == {"tau": 1}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).predict(inputs) == tags
    with pytest.raises(InputError, match="40 sequences"):
        HankelTagger().fit(inputs, tags[1:])
    with pytest.raises(InputError, match="Sequence 1: there are 2 inputs and 1 tags"):
        HankelTagger().fit(["ab"], ["x"])


def test_lengths_are_honoured_as_hmmlearn_takes_them():
    lists = [[0, 1, 1, 2], [2, 0], [1, 1, 2]] * 10
    column, lengths = np.concatenate(lists)[:, None], list(map(len, lists))
    learner = SpectralLearner(kind="window", max_length=3, states=3)
    expected = learner.fit(lists).score_samples(lists).tolist()
    assert learner.fit(column, lengths).score_samples(column, lengths).tolist() == expected
    assert learner.score(column, lengths) == pytest.approx(np.mean(expected))
    assert learner.fit(lists, np.arange(30) % 2).score_samples(lists).tolist() == expected
    with pytest.raises(InputError, match="add up"):
        learner.fit(column, lengths[1:])


def test_a_column_transformer_passes_sequences():
    frame = pd.DataFrame({"text": sentences(30), "other": 1})
    learner = SpectralLearner(kind="window", max_length=3, states=3)
    steps = make_pipeline(make_column_transformer(("passthrough", ["text"])), clone(learner))
    assert steps.fit(frame).score(frame) == learner.fit(sentences(30)).score(sentences(30))


@pytest.mark.parametrize("corpus", [["ab", "ba", "bc", "cb"], ["ab", "ba", "bcd", "db"]])
def test_folds_with_other_alphabets_line_up(corpus):
    learner = SpectralLearner(kind="window", max_length=2, states=2)
    found = cross_val_predict(learner, corpus, cv=2, method="predict_proba")
    classes = clone(learner).fit(corpus).classes_.tolist()
    for test, train in ((slice(2), slice(2, 4)), (slice(2, 4), slice(2))):
        rows = pickle.loads(pickle.dumps(learner.fit(corpus[train]).predict_proba(corpus[test])))
        assert rows.alphabet == learner.model_.alphabet
        assert found[test, list(map(classes.index, learner.classes_))].tolist() == rows.tolist()
    assert found.sum(1) == pytest.approx(1)
    assert type(rows.sum(1)) is type(found) is np.ndarray


def test_tags_of_unequal_lengths_are_cross_validated():
    inputs = [list(sentence) for sentence in sentences(20)]
    tags = [[int(c == " ") for c in x] for x in inputs]
    found = cross_val_predict(HankelTagger(tau=1), inputs, tags, cv=2)
    assert found.tolist() == tags
    flat, lengths = (np.concatenate(inputs), np.concatenate(tags)), list(map(len, inputs))
    predicted = HankelTagger(tau=1).fit(*flat, lengths=lengths).predict(flat[0], lengths)
    assert predicted == tags
    assert np.concatenate(predicted).tolist() == flat[1].tolist()


def test_labels_beside_a_learner_change_nothing():
    corpus, learner = (
        ["ab", "ba", "bc", "cb"] * 2,
        SpectralLearner(kind="window", max_length=2, states=2),
    )
    plain = cross_val_predict(learner, corpus, cv=2)
    assert cross_val_predict(learner, corpus, list("xyxyxyxy"), cv=2).tolist() == plain.tolist()


WORDS = ["ab", "abb", "ba", "bab"] * 2


@pytest.mark.usefixtures("toy_learners")
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SpectralDetector(), [1] * 8),
        (SpectralClassifier(), [10, 9, 10, 9] * 2),
        (SpectralClassifier(), [True, True, False, False] * 2),
        (SpectralClassifier(), pd.Series(list("yxzx") * 2, dtype="category")),
        (HankelRegressor(), np.array([0.5, 1, -2, 3] * 2)),
        (HankelTransducer(), [[1], [1, 2], [2, 2], [3]] * 2),
        (HankelTransducer(output_format="chars"), ["x", "xy", "yy", "z"] * 2),
    ],
)
def test_solvers_in_pipelines_searches_and_folds(estimator, y):
    """The toy solvers remember their examples, and each fold holds all four."""
    steps = make_pipeline(FunctionTransformer(np.char.lower), clone(estimator))
    inputs, folds = np.char.upper(WORDS), KFold(2)
    assert cross_val_predict(steps, inputs, y, cv=folds).tolist() == list(y)
    grid = {f"{steps.steps[1][0]}__seed": [1]}
    search = GridSearchCV(steps, grid, cv=folds, error_score="raise").fit(inputs, y)
    assert search.best_score_ == 1
    pickled = pickle.dumps(search)
    assert list(pickle.loads(pickled).predict(inputs)) == list(y)
    assert b"hankelspan.api" not in pickled


@pytest.mark.usefixtures("toy_learners")
def test_the_columns_of_probabilities_and_the_signs_of_outliers():
    classifier = SpectralClassifier().fit(["a", "b", "c"], [10, 9, 100])
    assert classifier.classes_.tolist() == [9, 10, 100]
    assert classifier.predict_proba(["a", "c"]).tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="continuous"):
        classifier.fit(["a", "b"], [0.5, 0.7])
    detector = SpectralDetector().fit(WORDS)
    assert detector.predict(["ab", "c"]).tolist() == [1, -1]
    assert detector.decision_function(["ab", "c"]).tolist() == [0.5, -0.5]
    assert detector.score(["ab", "ba", "ab", "c"], [1, 1, -1, -1]) == 0.75
    folded = cross_val_predict(detector, WORDS, [0, 1] * 4, cv=2, method="decision_function")
    assert folded.tolist() == [0.5] * 8
