"""scikit-learn estimators. `X` is an iterable of sequences, which may differ in length."""

from collections.abc import Iterable, Sized
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hankelspan.api.folds import Outcomes, Probabilities, Tags
from hankelspan.api.model import Floats
from hankelspan.api.moved import exported
from hankelspan.api.parameters import described
from hankelspan.api.runs import learn, train_tagger
from hankelspan.api.vocabulary import Words
from hankelspan.errors import InputError
from hankelspan.formats.tables.typed import is_frame
from hankelspan.formats.values import is_column, pairs_of, sides_of
from hankelspan.options.learning import Kind, Penalty, Statistic, TableBasis, TaggerMethod
from hankelspan.options.reading import Format


class _OfSequences(BaseEstimator):  # type: ignore[misc]
    padding: Any = None  # these for earlier releases' pickles, which lack them
    verbatim: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.categorical = True
        tags.input_tags.two_d_array = False  # no table of features
        return tags


@exported
@described
class SpectralLearner(_OfSequences):
    """`learn` as an estimator. After `fit`, `model_` is the `Model`, and `classes_` names the
    columns of `predict_proba`, with None for the end of a sequence."""

    min_count: int | None = None  # these for earlier releases' pickles, which lack them
    vocabulary: Words = None
    format: Format | None = None
    column: str | None = None
    id_column: str | None = None
    time_column: str | None = None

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
        vocabulary: Words = None,
        seed: Any = 0,
        padding: Any = None,
        format: Format | None = None,
        column: str | None = None,
        id_column: str | None = None,
        time_column: str | None = None,
        verbatim: bool = False,
    ) -> None:
        self.kind, self.states, self.max_length = kind, states, max_length
        self.statistic, self.refine, self.hmm, self.seed = statistic, refine, hmm, seed
        self.min_count, self.vocabulary, self.padding = min_count, vocabulary, padding
        self.format, self.column, self.verbatim = format, column, verbatim
        self.id_column, self.time_column = id_column, time_column

    @described
    def fit(self, X: Iterable[Any], y: Any = None, *, lengths: Iterable[int] | None = None) -> Self:
        """Learn a model.

        y: Ignored if it has an entry for each row. Otherwise it is `lengths`, as in hmmlearn.
        """
        self.model_ = learn(X, lengths=_lengths(X, y, lengths), **self.get_params())
        self.classes_ = np.array([*self.model_.alphabet, None], object)
        if isinstance(y, np.ndarray) and y.dtype.kind == "i":
            self.classes_ = self.classes_.view(Outcomes)
        return self

    @described
    def score_samples(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Floats:
        """Each sequence's log-probability. The words that are read as "<unk>" share its
        probability equally, so that the scores of different vocabularies can be compared."""
        check_is_fitted(self)
        records = self.model_._read(X, encoding="utf-8", lengths=lengths, **self._layout(X))
        return self.model_._word_scores(records)

    @described
    def score(
        self, X: Iterable[Any], y: Any = None, *, lengths: Iterable[int] | None = None
    ) -> float:
        """The mean log-probability of a sequence.

        y: As in `fit`.
        """
        return float(self.score_samples(X, _lengths(X, y, lengths)).mean())

    @described
    def predict_proba(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Floats:
        """For each prefix, the distribution of what comes next."""
        check_is_fitted(self)
        rows = self.model_.predict_proba(X, lengths=lengths, **self._layout(X))
        return Probabilities.of(rows, self.model_.alphabet)

    @described
    def predict(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> Any:
        """For each prefix, the likeliest next symbol."""
        best = np.asarray(self.predict_proba(X, lengths)).argmax(axis=1)
        return np.asarray(self.classes_)[best]

    def _layout(self, X: Any) -> dict[str, Any]:
        """Columns are for frames. The model remembers a file's, and lists have none."""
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
@described
class HankelTagger(_OfSequences):
    """`train_tagger` as an estimator. After `fit`, `tagger_` is the `Tagger`.

    method: "factored", "convex", "spectral" or "hmm". The first gives way to the last, a counted
        hidden Markov model, where that is more accurate on held-out data.
    states: The rank of a factored tagger, or the states to recover for the others.
    """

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
        self.method, self.tau, self.states, self.epochs = method, tau, states, epochs
        self.order, self.penalty, self.basis, self.seed = order, penalty, basis, seed
        self.padding, self.verbatim = padding, verbatim

    @described
    def fit(
        self, X: Iterable[Any], y: Iterable[Any], *, lengths: Iterable[int] | None = None
    ) -> Self:
        """Train a tagger.

        y: Each sequence's tags, laid out as `X` is.
        """
        examples = self._paired(X, y, lengths)
        self.tagger_ = train_tagger(examples, **self.get_params())
        self._labels = {str(tag): tag for _, tags in examples for tag in tags}
        return self

    @described
    def predict(self, X: Iterable[Any], lengths: Iterable[int] | None = None) -> list[list[Any]]:
        """Each sequence's tags, of the type that `fit` was given."""
        check_is_fitted(self)
        inputs = X if lengths is None else sides_of(X, lengths)
        found = self.tagger_.tag(inputs, padding=self.padding, verbatim=self.verbatim)
        return Tags([self._labels.get(tag, tag) for tag in tags] for tags in found)

    @described
    def score(
        self, X: Iterable[Any], y: Iterable[Any], *, lengths: Iterable[int] | None = None
    ) -> float:
        """The share of symbols that are tagged right.

        y: The right tags.
        """
        check_is_fitted(self)
        return self.tagger_.evaluate(self._paired(X, y, lengths), verbatim=self.verbatim)[
            "symbol_accuracy"
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _paired(self, X: Any, y: Any, lengths: Iterable[int] | None) -> list[Any]:
        if y is None:
            raise InputError("HankelTagger requires y to be passed, but the target y is None.")
        inputs, tags = sides_of(X, lengths), sides_of(y, lengths)
        if len(inputs) != len(tags):
            raise InputError(f"X has {len(inputs):,} sequences, and y has {len(tags):,}.")
        return list(pairs_of(zip(inputs, tags, strict=True), self.padding))


def _lengths(X: Any, y: Any, lengths: Iterable[int] | None) -> Any:
    """Labels have an entry for each row, so a `y` of another size beside a column is none."""
    if lengths is not None or not (isinstance(X, Sized) and isinstance(y, Sized)):
        return lengths
    return y if not isinstance(X, str) and len(X) != len(y) and is_column(X) else None
