import pickle

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from hankelspan import HankelTagger, InputError, SpectralLearner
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
    with pytest.raises(InputError, match="Sequence 1 has 2 inputs and 1 tags"):
        HankelTagger().fit(["ab"], ["x"])
