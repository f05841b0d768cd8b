"""scikit-learn's own checks, on every estimator. Those that cannot apply are declared here."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import hankelspan

ESTIMATORS = [
    hankelspan.SpectralLearner(kind="window", max_length=2, states=2),
    hankelspan.HankelTagger(method="hmm"),
    hankelspan.SpectralDetector(),
    hankelspan.SpectralClassifier(),
    hankelspan.HankelRegressor(states=1),
    hankelspan.HankelTransducer(),
]


def cannot_apply(estimator):
    return {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=cannot_apply)
def test_scikit_learn_s_check(estimator, check):
    check(estimator)
