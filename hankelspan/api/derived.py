"""Derive the function, result class and estimator of a learner that has none written for it."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Self, Unpack

from hankelspan.api import launch
from hankelspan.api.keywords import TrainKeywords
from hankelspan.api.parameters import documented
from hankelspan.options.job import LearnerJob

_ESTIMATOR_KEYWORDS = {"format": None, "padding": None, "verbatim": False}


def derive(job: LearnerJob, name: str) -> Any:
    """Build the public object called `name` for a learner that has no handwritten one.

    `name` is the job's `function`, `result` (the trained model's class) or `estimator`.
    """
    makers = {job.function: _function, job.result: _result_class, job.estimator: _estimator}
    return makers[name](job)


def _function(job: LearnerJob) -> Callable[..., Any]:
    """Return a function that trains the learner, with the job's options as keywords."""

    def train(examples: Any, labels: Any = None, **keywords: Unpack[TrainKeywords]) -> Any:
        """Train the learner on `examples` and `labels`, and return the trained model.

        The job's summary replaces this docstring at run time.
        """
        return launch.train(job, examples, labels, keywords)

    *data, rest = inspect.signature(train).parameters.values()
    options = _keyword_parameters({each.name: each.default for each in job.options})
    train.__signature__ = inspect.Signature([*data, *options, rest])  # type: ignore[attr-defined]
    train.__name__ = train.__qualname__ = job.function
    train.__doc__ = job.summary
    return documented(job)(train)


def _result_class(job: LearnerJob) -> type:
    """Create the public class of the learner's trained models, with `sample` if the job samples."""
    from hankelspan.api.learners import SamplingLearner, TrainedLearner

    doc = f"A trained {job.name}, made by `{job.function}` and `load`."
    members = {"__doc__": doc, "kind": job.name, "_file_kind": job.name}
    return type(job.result, (SamplingLearner if job.samples else TrainedLearner,), members)


def _estimator(job: LearnerJob) -> type:
    """Create the learner's scikit-learn estimator class, with the job's options as parameters.

    Its `predict` returns the key `job.prediction` of each sequence's result.
    """
    import numpy as np
    from sklearn.metrics import accuracy_score, r2_score

    from hankelspan.api.learner_estimators import LearnerEstimator

    defaults = {each.name: each.default for each in job.options} | _ESTIMATOR_KEYWORDS

    class Estimator(LearnerEstimator):
        def __init__(self, **parameters: Any) -> None:
            """Store each parameter, or its default, as an attribute, and refuse unknown ones."""
            if unknown := parameters.keys() - defaults.keys():
                raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
            for name, value in (defaults | parameters).items():
                setattr(self, name, value)

        @documented()
        def fit(self, X: Iterable[Any], y: Any = None) -> Self:
            """Train the learner.

            y: Each sequence's label.
            """
            self.model_ = launch.train(job, X, y, self.get_params())
            return self

        @documented()
        def predict(self, X: Iterable[Any]) -> Any:
            """Return each sequence's prediction."""
            return np.array(self._apply(X, job.prediction))

        @documented()
        def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
            """Return R² if the predictions are real numbers, and otherwise the accuracy.

            y: Each sequence's label.
            """
            predicted = self.predict(X)
            if predicted.dtype.kind == "f":
                return float(r2_score(y, predicted))
            return float(accuracy_score([str(label) for label in y], predicted.astype(str)))

    instance = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    signature = inspect.Signature([instance, *_keyword_parameters(defaults)])
    Estimator.__init__.__signature__ = signature  # type: ignore[attr-defined]
    Estimator.__name__ = Estimator.__qualname__ = job.estimator
    Estimator.__doc__ = f"`{job.function}` as an estimator. After `fit`, `model_` is the model."
    return documented(job)(Estimator)


def _keyword_parameters(defaults: dict[str, Any]) -> list[inspect.Parameter]:
    """Return a keyword-only parameter for each name, with its default."""
    kind = inspect.Parameter.KEYWORD_ONLY
    return [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
