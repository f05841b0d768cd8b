"""scikit-learn's own checks, on every estimator. Those that cannot apply are declared here."""

import zlib

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import hankelspan
from hankelspan.api.learner_estimators import LearnerEstimator


class RowLabels:
    """The checks give one label for each row. This repeats it for each of the row's symbols."""

    def fit(self, X, y):
        return super().fit(X, self.spread(X, y))

    def score(self, X, y):
        return super().score(X, self.spread(X, y))

    def predict(self, X):
        return np.asarray(super().predict(X), object)[:, 0].astype(float)

    @staticmethod
    def spread(X, y):
        if y is None:
            return None
        return [[int(label)] * np.asarray(X).shape[-1] for label in np.asarray(y).real.ravel()]


class Learner(hankelspan.SpectralLearner):
    def predict(self, X):
        """The checks compare predictions as numbers, and ours are symbols or None."""
        return np.array([-1 if symbol is None else int(symbol) for symbol in super().predict(X)])


class Grammar(hankelspan.HankelGrammar):
    def predict(self, X):
        """The checks compare predictions as numbers, and ours are trees."""
        return np.array([zlib.crc32(tree.encode()) for tree in super().predict(X)])


class Tagger(RowLabels, hankelspan.HankelTagger):
    pass


class Transducer(RowLabels, hankelspan.HankelTransducer):
    pass


ESTIMATORS = [
    Learner(kind="window", max_length=2, states=2),
    Tagger(method="hmm"),
    hankelspan.SpectralDetector(),
    hankelspan.SpectralClassifier(),
    hankelspan.HankelRegressor(states=1),
    Transducer(),
    Grammar(nonterminals=2),
]


NO_FEATURES = "Sequences have any length, so there is no number of features."
OWN_WORDS = "The input is refused, but not in the words that the check looks for."
ONE_COLUMN = "One column of symbols is ambiguous without `lengths`, and is refused."
FRACTIONS = "The check gives fractions, which are no symbols."
NOT_ITERABLE = "Data must be iterable."
COLUMN_Y = "A column of labels is read without a warning."
ANY_LABELS = "The check scores with arbitrary classes, and `y` must say what is normal."
CANNOT_APPLY = {
    object: {
        "n_features_in": NO_FEATURES,
        "n_features_in_after_fitting": NO_FEATURES,
        "estimators_empty_data_messages": NO_FEATURES,
        "complex_data": OWN_WORDS,
        "estimators_nan_inf": OWN_WORDS,
        "estimator_sparse_array": OWN_WORDS,
        "estimator_sparse_matrix": OWN_WORDS,
        "fit2d_predict1d": OWN_WORDS,
    },
    (Learner, LearnerEstimator): {"fit2d_1feature": ONE_COLUMN},
    Learner: {"transformer_general": NO_FEATURES, "transformer_data_not_an_array": NOT_ITERABLE},
    hankelspan.SpectralLearner: {
        "sample_weights_pandas_series": "A data frame is a table, and needs its `column`.",
        "sample_weights_not_an_array": NOT_ITERABLE,
        "sample_weight_equivalence_on_dense_data": FRACTIONS,
    },
    RowLabels: {"estimator_sparse_tag": "A sparse row has no symbols to give labels to."},
    Transducer: {"dtype_object": "The check's outputs are not sequences of one length."},
    hankelspan.SpectralDetector: {
        "fit_score_takes_y": ANY_LABELS,
        "pipeline_consistency": ANY_LABELS,
        "outliers_fit_predict": FRACTIONS,
        "outliers_train": FRACTIONS,
        "classifier_data_not_an_array": NOT_ITERABLE,
        "fit2d_1sample": OWN_WORDS,
    },
    hankelspan.SpectralClassifier: {
        "classifiers_train": NO_FEATURES,
        "classifier_data_not_an_array": NOT_ITERABLE,
        "supervised_y_2d": COLUMN_Y,
    },
    hankelspan.HankelRegressor: {
        "regressors_train": "The target is linear in one column's size, which a symbol has not.",
        "regressor_data_not_an_array": NOT_ITERABLE,
        "supervised_y_2d": COLUMN_Y,
        "fit2d_1sample": OWN_WORDS,
    },
}


def cannot_apply(estimator):
    tables = (table for kind, table in CANNOT_APPLY.items() if isinstance(estimator, kind))
    return {f"check_{name}": reason for table in tables for name, reason in table.items()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=cannot_apply)
def test_scikit_learn_s_check(estimator, check):
    check(estimator)
