"""scikit-learn estimators. `X` is an iterable of sequences, which may differ in length."""

from collections.abc import Iterable, Iterator, Sized
from io import StringIO, TextIOBase
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hankelspan.api.cross_validation import Probabilities, TagLists
from hankelspan.api.model import Floats
from hankelspan.api.moved import exported
from hankelspan.api.parameters import documented
from hankelspan.api.runs import learn, train_tagger
from hankelspan.errors import InputError
from hankelspan.formats.tables.typed import is_frame
from hankelspan.formats.values import is_column, pairs_of, sides_of
from hankelspan.jobs import LEARN, TAGGER
from hankelspan.options.declaration import select
from hankelspan.options.learning import Kind, Penalty, Statistic, TableBasis, TaggerMethod
from hankelspan.options.reading import Format
from hankelspan.options.running import Path
from hankelspan.options.usage import Pooling, TransformOptions


class SequenceEstimator(BaseEstimator):  # type: ignore[misc]
    """Base of the estimators, whose `X` is sequences and not a table of features."""

    padding: Any = None  # defaults for the pickles of earlier releases
    verbatim: bool = False

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that `X` may hold strings and categories."""
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


@exported
@documented(LEARN, select(TransformOptions))
class SpectralLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SequenceEstimator):  # type: ignore[misc]
    """`learn` as an estimator and a transformer. After `fit`, `model_` is the `Model`, and
    `classes_` names the columns of `predict_proba`, with None for the end of a sequence."""

    min_count: int | None = None  # defaults for the pickles of earlier releases
    vocabulary: int | Path | Iterable[Any] | None = None
    format: Format | None = None
    column: str | None = None
    id_column: str | None = None
    time_column: str | None = None
    pooling: Pooling = "mean"

    def __init__(
        self,
        *,
        kind: Kind = "auto",
        states: int | Literal["auto"] = "auto",
        max_length: int | None = None,
        statistic: Statistic = "substring",
        refine: bool = False,
        hmm: bool = False,
        min_count: int | None = None,
        vocabulary: int | Path | Iterable[Any] | None = None,
        seed: Any = 0,
        padding: Any = None,
        format: Format | None = None,
        column: str | None = None,
        id_column: str | None = None,
        time_column: str | None = None,
        verbatim: bool = False,
        pooling: Pooling = "mean",
    ) -> None:
        """Store the options of `learn` and `Model.transform` unchecked; `fit` checks them."""
        self.kind, self.states, self.max_length = kind, states, max_length
        self.statistic, self.refine, self.hmm, self.seed = statistic, refine, hmm, seed
        self.min_count, self.vocabulary, self.padding = min_count, vocabulary, padding
        self.format, self.column, self.verbatim = format, column, verbatim
        self.id_column, self.time_column, self.pooling = id_column, time_column, pooling

    @documented()
    def fit(
        self,
        X: Iterable[Any],
        y: Any = None,
        *,
        lengths: Iterable[int] | None = None,
        sample_weight: Iterable[int] | None = None,
    ) -> Self:
        """Learn a model.

        y: Ignored, unless `X` is one column of symbols and `y` differs from it in length. Then it
            is the default for `lengths`, as in hmmlearn.
        sample_weight: A whole number for each sequence, which counts as that many copies.
        """
        keywords = self.get_params()
        TransformOptions(keywords.pop("pooling"))  # a bad one is refused before the work
        self.model_ = learn(X, lengths=_lengths(X, y, lengths), weights=sample_weight, **keywords)
        self.classes_ = np.array([*self.model_.alphabet, None], object)
        return self

    @documented()
    def score_samples(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Floats:
        """Return each sequence's log-probability.

        The words that are read as "<unk>" share its probability equally, so that the scores of
        different vocabularies can be compared.
        """
        check_is_fitted(self)
        records = self.model_._read(X, self.format, "utf-8", self._layout(X) | {"lengths": lengths})
        return self.model_._open_vocabulary_scores(records)

    @documented()
    def score(
        self, X: Iterable[Any], y: Any = None, *, lengths: Iterable[int] | None = None
    ) -> float:
        """Return the mean log-probability of a sequence.

        y: As in `fit`.
        """
        return float(self.score_samples(X, _lengths(X, y, lengths)).mean())

    @documented()
    def predict_proba(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Floats:
        """Return the next symbol's distribution after each sequence in `X`, read as a prefix."""
        check_is_fitted(self)
        rows = self.model_.predict_proba(X, lengths=lengths, **self._layout(X))
        return Probabilities.of(rows, self.model_.alphabet)

    @documented()
    def predict(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Any:
        """Return the likeliest next symbol after each sequence in `X`, read as a prefix.

        None stands for the end of the sequence.
        """
        best = np.asarray(self.predict_proba(X, lengths)).argmax(axis=1)
        return np.asarray(self.classes_)[best]

    @documented()
    def transform(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Floats:
        """Return a row of features for each sequence, as `Model.transform` does."""
        check_is_fitted(self)
        return self.model_.transform(X, pooling=self.pooling, lengths=lengths, **self._layout(X))

    @documented()
    def fit_transform(
        self, X: Iterable[Any], y: Any = None, *, lengths: Iterable[int] | None = None, **more: Any
    ) -> Floats:
        """Learn a model, and return the features of its training sequences.

        y: As in `fit`, which takes any other keywords.
        """
        lengths = _lengths(X, y, None if lengths is None else list(lengths))
        first, second = _read_twice(X)
        features: Floats = self.fit(first, lengths=lengths, **more).transform(second, lengths)
        return features

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that `transform` does not preserve the input's dtype."""
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []  # symbols go in, and floats come out
        return tags

    @property
    def _n_features_out(self) -> int:
        """The number of columns of `transform`, for `get_feature_names_out`."""
        return int(self.model_.transform([[]]).shape[1])

    def _layout(self, X: Any) -> dict[str, Any]:
        """Return the keywords with which the fitted model should read `X`.

        Column names are passed only for data frames, since the model remembers those of a file. A
        time column that the frame lacks is left out.
        """
        layout = {"format": self.format, "padding": self.padding, "verbatim": self.verbatim}
        if is_frame(X):
            timed = self.time_column in list(getattr(X, "column_names", X.columns))
            layout |= {"column": self.column, "id_column": self.id_column}
            layout["time_column"] = self.time_column if timed or not self.time_column else None
        elif (hasattr(X, "agg") and not hasattr(X, "dtype")) or (
            isinstance(X, list | tuple) and X and is_frame(X[0])
        ):  # a groupby, or a list of frames
            layout["column"] = self.column
        return layout


@exported
@documented(TAGGER)
class HankelTagger(SequenceEstimator):
    """`train_tagger` as an estimator. After `fit`, `tagger_` is the `Tagger`."""

    def __init__(
        self,
        *,
        method: TaggerMethod = "factored",
        tau: float | None = None,
        states: int | None = None,
        epochs: int | None = None,
        order: int = 3,
        penalty: Penalty | None = None,
        basis: TableBasis = "grams",
        seed: Any = 0,
        padding: Any = None,
        verbatim: bool = False,
    ) -> None:
        """Store the options of `train_tagger` unchecked; `fit` checks them."""
        self.method, self.tau, self.states, self.epochs = method, tau, states, epochs
        self.order, self.penalty, self.basis, self.seed = order, penalty, basis, seed
        self.padding, self.verbatim = padding, verbatim

    @documented()
    def fit(
        self, X: Iterable[Any], y: Iterable[Any], *, lengths: Iterable[int] | None = None
    ) -> Self:
        """Train a tagger.

        y: Each sequence's tags, laid out as `X` is.
        """
        examples = self._pairs(X, y, lengths)
        self.tagger_ = train_tagger(examples, **self.get_params())
        self._labels = {str(tag): tag for _, tags in examples for tag in tags}
        return self

    @documented()
    def predict(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> list[list[Any]]:
        """Return each sequence's tags, of the type that `fit` was given."""
        check_is_fitted(self)
        inputs = X if lengths is None else sides_of(X, lengths)
        predicted = self.tagger_.tag(inputs, padding=self.padding, verbatim=self.verbatim)
        return TagLists([self._labels.get(tag, tag) for tag in tags] for tags in predicted)

    @documented()
    def score(
        self, X: Iterable[Any], y: Iterable[Any], *, lengths: Iterable[int] | None = None
    ) -> float:
        """Return the share of symbols that are tagged right.

        y: The right tags.
        """
        check_is_fitted(self)
        accuracy = self.tagger_.evaluate(self._pairs(X, y, lengths), verbatim=self.verbatim)
        return accuracy["symbol_accuracy"]

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that `fit` requires `y`."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _pairs(self, X: Any, y: Any, lengths: Iterable[int] | None) -> list[Any]:
        """Return (inputs, tags) for each sequence of `X` and `y`, without padding.

        With `lengths`, `X` and `y` are flat columns, which are cut into sequences of those lengths.
        """
        if y is None:
            raise InputError("HankelTagger requires y to be passed, but the target y is None.")
        inputs, tags = sides_of(X, lengths), sides_of(y, lengths)
        if len(inputs) != len(tags):
            raise InputError(f"X has {len(inputs):,} sequences, and y has {len(tags):,}.")
        return list(pairs_of(zip(inputs, tags, strict=True), self.padding))


def _lengths(X: Any, y: Any, lengths: Iterable[int] | None) -> Any:
    """Return the sequences' lengths, which hmmlearn's `fit(X, lengths)` passes in place of `y`.

    That is `lengths` if given; else `y`, if `X` is one column and `y` differs from it in length;
    else None.
    """
    if lengths is not None or not (isinstance(X, Sized) and isinstance(y, Sized)):
        return lengths
    return y if not isinstance(X, str) and len(X) != len(y) and is_column(X) else None


def _read_twice(X: Any) -> tuple[Any, Any]:
    """Return two versions of `X` that can each be read in full.

    An iterator or an open text file is copied, as reading uses it up; anything else is `X` itself.
    """
    if isinstance(X, TextIOBase):
        text = X.read()
        copies = StringIO(text), StringIO(text)
        for copy in copies:
            vars(copy)["name"] = getattr(X, "name", None)  # which may say the format
        return copies
    return (list(X),) * 2 if isinstance(X, Iterator) else (X, X)
