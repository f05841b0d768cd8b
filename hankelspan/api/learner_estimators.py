"""The learners as scikit-learn estimators. `X` is an iterable of sequences."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from hankelspan.api.cross_validation import TagLists
from hankelspan.api.estimators import SequenceEstimator
from hankelspan.api.moved import exported
from hankelspan.api.parameters import documented
from hankelspan.api.runs import (
    train_classifier,
    train_detector,
    train_grammar,
    train_regressor,
    train_transducer,
)
from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.tables.cells import as_list
from hankelspan.jobs import LEARNERS
from hankelspan.labelled.given import labels_of, values_of
from hankelspan.labelled.labels import Classes, Normality, is_number, normal_among, normalise_label
from hankelspan.options.training import OutputFormat, RegressorMethod

Split = Literal["chars", "tokens"] | None


class LearnerEstimator(SequenceEstimator):
    """Base of the learners' estimators. After `fit`, `model_` is the trained learner."""

    format: Split

    def __init__(
        self, *, format: Split = None, seed: Any = 0, padding: Any = None, verbatim: bool = False
    ) -> None:
        """Store the seed and the options for reading `X` unchecked, as scikit-learn requires."""
        self.format, self.seed, self.padding, self.verbatim = format, seed, padding, verbatim

    def _apply(self, X: Iterable[Any], key: str, convert: Any = lambda value: value) -> list[Any]:
        """Apply the fitted model to `X`, and return `convert(result[key])` for each sequence."""
        check_is_fitted(self)
        records = self.model_._records(X, self._layout())
        return [convert(result[key]) for _, result in self.model_._results(records)]

    def _layout(self) -> dict[str, Any]:
        """Return the estimator's keywords for reading `X`."""
        return {"format": self.format, "padding": self.padding, "verbatim": self.verbatim}

    def _targets(self, y: Any) -> list[Any]:
        """Return `y` as a list. For None, raise the error that scikit-learn's checks expect."""
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        return values_of(y)


@exported
@documented(LEARNERS["detector"])
class SpectralDetector(OutlierMixin, LearnerEstimator):  # type: ignore[misc]
    """`train_detector` as an estimator of novelty: `fit` takes normal sequences, and `predict`
    gives 1 for a normal one and -1 for an anomaly. After `fit`, `model_` is the `Detector`.

    format: "tokens" cuts strings at white space.
    """

    def __init__(
        self,
        *,
        false_alarms: float = 0.01,
        format: Split = None,
        seed: Any = 0,
        padding: Any = None,
        verbatim: bool = False,
    ) -> None:
        """Store the options of `train_detector` unchecked; `fit` checks them."""
        super().__init__(format=format, seed=seed, padding=padding, verbatim=verbatim)
        self.false_alarms = false_alarms

    @documented()
    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Train a detector.

        y: Ignored.
        """
        self.model_ = train_detector(X, **self.get_params())
        self.offset_ = -self.model_.describe()["threshold"]
        self.classes_ = np.array([-1, 1])  # `cross_val_predict` asks for them if it has a y
        return self

    @documented()
    def score_samples(self, X: Iterable[Any]) -> Array:
        """Return the detector's scores, negated: lower is more anomalous."""
        return -np.array(self._apply(X, "score"), float)

    @documented()
    def decision_function(self, X: Iterable[Any]) -> Array:
        """Return `score_samples(X) - offset_` for each sequence; negative means anomalous."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @documented()
    def predict(self, X: Iterable[Any]) -> Array:
        """Return 1 for each normal sequence, and -1 for each anomaly."""
        return np.where(self._apply(X, "anomalous"), -1, 1)

    @documented()
    def score(self, X: Iterable[Any], y: Iterable[Any] | None = None) -> float:
        """Return the balanced accuracy: the mean of the accuracies on normal and on anomalous data.

        y: 1 for a normal sequence and -1 for an anomaly, as `predict` gives; or True for an
            anomaly. Without it, all are taken to be normal.
        """
        alarms = self.predict(X) < 0
        labels = ["1"] * len(alarms) if y is None else labels_of(y, Normality())
        if len(labels) != len(alarms):
            raise InputError(f"X has {len(alarms):,} sequences, and y has {len(labels):,}.")
        numbers = {normalise_label(label) for label in labels if is_number(label)}
        if numbers - {"1", "-1"}:
            raise InputError(
                f"y holds {min(numbers - {'1', '-1'})}. Give 1 for a normal sequence and -1 for an "
                "anomaly, as `predict` does. If 1 marks your anomalies, give y == 1."
            )
        normal = "1" if "1" in numbers else None
        usual = normal_among(labels, normal, lambda _, problem: InputError(f"In y, {problem}"))
        anomalous = np.array([label not in usual for label in labels], bool)
        return float(
            np.mean([(alarms[anomalous == side] == side).mean() for side in set(anomalous)])
        )


@exported
@documented(LEARNERS["classifier"])
class SpectralClassifier(ClassifierMixin, LearnerEstimator):  # type: ignore[misc]
    """`train_classifier` as an estimator. After `fit`, `model_` is the `Classifier`, and `classes_`
    names the columns of `predict_proba`.

    format: "tokens" cuts strings at white space.
    """

    @documented()
    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        """Train a classifier.

        y: Each sequence's class.
        """
        targets = self._targets(y)
        names = labels_of(targets, Classes())
        values = np.asarray(y if hasattr(y, "dtype") else targets).ravel()
        if "" not in names:  # training says which is missing
            check_classification_targets(values if values.dtype.kind == "f" else names)
        self.model_ = train_classifier(X, names, **self.get_params())
        self.classes_, first = np.unique(values, return_index=True)
        self._names = [names[index] for index in first]
        return self

    @documented()
    def predict_proba(self, X: Iterable[Any]) -> Array:
        """Return each sequence's probability of each class."""
        rows = self._apply(X, "probabilities", lambda p: np.array([p[n] for n in self._names]))
        return np.array(rows, float).reshape(-1, len(self._names))

    @documented()
    def predict(self, X: Iterable[Any]) -> Array:
        """Return each sequence's likeliest class, of the type that `fit` was given."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


@exported
@documented(LEARNERS["regressor"])
class HankelRegressor(RegressorMixin, LearnerEstimator):  # type: ignore[misc]
    """`train_regressor` as an estimator. After `fit`, `model_` is the `Regressor`.

    format: "tokens" cuts strings at white space.
    """

    def __init__(
        self,
        *,
        method: RegressorMethod = "auto",
        states: int | None = None,
        format: Split = None,
        seed: Any = 0,
        padding: Any = None,
        verbatim: bool = False,
    ) -> None:
        """Store the options of `train_regressor` unchecked; `fit` checks them."""
        super().__init__(format=format, seed=seed, padding=padding, verbatim=verbatim)
        self.method, self.states = method, states

    @documented()
    def fit(self, X: Iterable[Any], y: Iterable[float]) -> Self:
        """Train a regressor.

        y: Each sequence's numeric target.
        """
        self.model_ = train_regressor(X, self._targets(y), **self.get_params())
        return self

    @documented()
    def predict(self, X: Iterable[Any]) -> Array:
        """Return each sequence's predicted value, or NaN where the computation overflows."""
        return np.array(self._apply(X, "value"), float)


@exported
@documented(LEARNERS["transducer"])
class HankelTransducer(LearnerEstimator):
    """`train_transducer` as an estimator. After `fit`, `model_` is the `Transducer`.

    format: "tokens" cuts inputs that are strings at white space.
    """

    def __init__(
        self,
        *,
        format: Split = None,
        output_format: OutputFormat | None = None,
        seed: Any = 0,
        padding: Any = None,
        verbatim: bool = False,
    ) -> None:
        """Store the options of `train_transducer` unchecked; `fit` checks them."""
        super().__init__(format=format, seed=seed, padding=padding, verbatim=verbatim)
        self.output_format = output_format

    @documented()
    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        """Train a transducer.

        y: Each input's output: a list of symbols, or a string.
        """
        outputs = self._outputs(y)
        self.model_ = train_transducer(X, outputs, **self.get_params())
        lists = [output for output in outputs if not isinstance(output, str)]
        self._symbols = {str(s): s for output in lists for s in output} if lists else None
        return self

    @documented()
    def predict(self, X: Iterable[Any]) -> Any:
        """Return each input's best output, of the type that `fit` was given."""
        results = self._apply(X, "output")
        if (symbols := self._symbols) is not None:
            return TagLists(
                [symbols.get(symbol, symbol) for symbol in output] for output in results
            )
        separator = "" if self.output_format == "chars" else " "
        return np.array([separator.join(output) for output in results], object)

    @documented()
    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Return the share of distinct inputs whose output is right: 1 less the word error rate.

        y: The right outputs. If an input occurs several times, any of its outputs counts as right.
        """
        check_is_fitted(self)
        results = self.model_.evaluate(X, self._outputs(y), **self._layout())
        return 1 - float(results["word_error_rate"])

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that `fit` requires `y`."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _outputs(self, y: Any) -> list[Any]:
        """Return the outputs in `y` as strings or lists."""
        return [as_list(o) if hasattr(o, "tolist") else o for o in self._targets(y)]


@exported
@documented(LEARNERS["grammar"])
class HankelGrammar(LearnerEstimator):
    """`train_grammar` as an estimator of density. After `fit`, `model_` is the `Grammar`.

    format: "tokens" cuts strings at white space.
    """

    def __init__(
        self,
        *,
        nonterminals: int | None = None,
        format: Split = None,
        seed: Any = 0,
        padding: Any = None,
        verbatim: bool = False,
    ) -> None:
        """Store the options of `train_grammar` unchecked; `fit` checks them."""
        super().__init__(format=format, seed=seed, padding=padding, verbatim=verbatim)
        self.nonterminals = nonterminals

    @documented()
    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Train a grammar.

        y: Ignored.
        """
        self.model_ = train_grammar(X, **self.get_params())
        return self

    @documented()
    def predict(self, X: Iterable[Any]) -> Array:
        """Return each sequence's likeliest tree, as a bracketed string."""
        return np.array(self._apply(X, "tree"), object)

    @documented()
    def score_samples(self, X: Iterable[Any]) -> Array:
        """Return each sequence's log-probability."""
        return np.array(self._apply(X, "log_probability"), float)

    @documented()
    def score(self, X: Iterable[Any], y: Any = None) -> float:
        """Return the mean log-probability of a sequence.

        y: Ignored.
        """
        return float(self.score_samples(X).mean())
