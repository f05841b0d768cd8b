"""Trained detectors, classifiers, regressors and transducers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, ClassVar, TypedDict, Unpack

from hankelspan.api.evaluation import none_seen
from hankelspan.api.moved import exported
from hankelspan.api.parameters import described
from hankelspan.api.saved import Saved
from hankelspan.api.scoring import records_of
from hankelspan.automata.automaton import Automaton
from hankelspan.errors import InputError
from hankelspan.formats.inputs import Sequences
from hankelspan.formats.records import Needs, Record, excerpt
from hankelspan.formats.shards import batches
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.labelled.labels import Example
from hankelspan.learners.base import Learner, Result
from hankelspan.learners.training import Training
from hankelspan.options.checks import require_whole
from hankelspan.options.reading import Format, Reading
from hankelspan.options.training import OutputFormat

_BATCH_BYTES = 100_000_000
_MOST_ALTERNATIVES = 1000


class Layout(TypedDict, total=False):
    """The keywords that say how sequences and their labels are laid out."""

    format: Format | None
    encoding: str
    column: str | None
    label_column: str | None
    id_column: str | None
    time_column: str | None
    time_format: str | None
    keep_blank: bool
    verbatim: bool
    padding: Any
    lengths: Iterable[int] | None


def reading_of(layout: Layout) -> tuple[Reading, Any, Any]:
    """The keywords as a reading, the padding and the lengths."""
    if unknown := layout.keys() - Layout.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    keywords: dict[str, Any] = dict(layout)
    shape = keywords.pop("padding", None), keywords.pop("lengths", None)
    return Reading(**keywords), *shape


class Solved(Saved):
    """What the four share."""

    kind: ClassVar[str]

    def __repr__(self) -> str:
        sizes = self._training.sizes
        return f"<{type(self).__name__}: {sizes.examples:,} examples, {sizes.alphabet:,} symbols>"

    @property
    def alphabet(self) -> list[str]:
        """The symbols of the training data."""
        return list(self._training.alphabet)

    def describe(self) -> dict[str, Any]:
        """What `inspect --json` prints of the model itself."""
        assessment = self._solver.assessment
        return self._solver.describe() | ({"held_out": asdict(assessment)} if assessment else {})

    @described
    def apply(self, sequences: Sequences, **layout: Unpack[Layout]) -> list[Result]:
        """For each sequence, what `apply --json` adds to its line."""
        return list(self._applied(sequences, 0, layout))

    @described
    def evaluate(
        self, examples: Sequences, labels: Iterable[Any] | None = None, **layout: Unpack[Layout]
    ) -> dict[str, Any]:
        """What `evaluate --json` prints.

        examples: Files, a data frame, pairs (sequence, label), or sequences beside `labels`.
        """
        return self._measure(self._examples(self._labelled(examples, labels, *reading_of(layout))))

    @described
    def to_automaton(self) -> Automaton:
        """The automaton whose weight of a string is a regressor's value. The others have none."""
        return self._solver.to_automaton()

    @property
    def _solver(self) -> Learner:
        assert self._saved.solver is not None
        return self._saved.solver

    @property
    def _training(self) -> Training:
        assert self._saved.training is not None
        return self._saved.training

    def _needs(self, asked: Reading, labelled: bool = True, **options: Any) -> Needs:
        """`options` that are not None stand in for those of the training."""
        training = self._training
        own = replace(training.options, **{k: v for k, v in options.items() if v is not None})
        needs = needs_of(own, asked.verbatim, training.known)
        use = needs.use if labelled else "ignored"
        return Needs(needs.labels, use, self._saved.reading, frozenset(training.alphabet))

    def _labelled(
        self, data: Any, labels: Any, asked: Reading, *shape: Any, **how: Any
    ) -> Labelled:
        return Labelled.of(data, labels, asked, self._needs(asked, **how), *shape)

    def _applied(self, sequences: Any, top: int, layout: Layout) -> Iterator[Result]:
        return (
            result for _, result in self._results(self._rows(sequences, *reading_of(layout)), top)
        )

    def _rows(self, data: Any, asked: Reading, *shape: Any) -> Iterator[Record]:
        return records_of(
            self._labelled(data, None, asked, *shape, labelled=False).data, self._note
        )

    def _examples(self, given: Labelled) -> list[Example]:
        for message in given.data.notes:
            self._note(message)
        return given.examples()

    def _results(self, records: Iterable[Record], top: int) -> Iterator[tuple[Record, Result]]:
        notes: list[str] = []
        require_whole("top", top, 0, _MOST_ALTERNATIVES)
        for batch in batches(records, most=_BATCH_BYTES // self._solver.result_bytes):
            sequences = [record.symbols for record in batch]
            yield from zip(batch, self._solver.apply(sequences, top, notes.append), strict=True)
        for message in dict.fromkeys(notes):
            self._note(message)

    def _measure(self, examples: list[Example]) -> dict[str, Any]:
        if not examples:
            raise InputError("There are no examples to evaluate.")
        sequences, labels = [e.symbols for e in examples], [e.label for e in examples]
        given = {symbol for sequence in sequences for symbol in sequence}
        anomalies = self._solver.kind == "detector" and any(labels)
        if given and not anomalies and given.isdisjoint(self.alphabet):
            raise none_seen(self.alphabet)
        if self._solver.kind == "classifier" and (new := set(labels) - set(self._training.known)):
            self._note(
                f"Training never saw {len(new):,} of the {len(set(labels)):,} classes, such as "
                f"{excerpt(min(new))}; these count as errors."
            )
        rows = (Record(0, symbols) for symbols in sequences)
        results = (result for _, result in self._results(rows, 0))
        return self._solver.measure(sequences, results, labels)

    def _with_anomalies(self, given: Labelled, anomalies: Iterable[Record]) -> dict[str, Any]:
        """A sequence without a label is normal."""
        found = [Example(symbols, bool(label)) for symbols, label in self._examples(given)]
        return self._measure(found + [Example(record.symbols, True) for record in anomalies])


@exported
class Detector(Solved):
    """Made by `train_detector` and `load`."""

    kind = "detector"

    @described
    def evaluate(
        self,
        examples: Sequences,
        labels: Iterable[Any] | None = None,
        *,
        anomalies: "Sequences | None" = None,
        normal: Any = None,
        **layout: Unpack[Layout],
    ) -> dict[str, Any]:
        """The false-alarm rate; with `labels` or `anomalies`, also AUC, precision, recall and F1.

        examples: Normal sequences, or labelled ones.
        labels: True, 1 or "anomaly" for each anomaly; beside -1, which marks one, 1 is normal.
        anomalies: Sequences that are all anomalous.
        """
        asked, padding, lengths = reading_of(layout)
        normal = None if normal is None else str(normal)
        given = self._labelled(examples, labels, asked, padding, lengths, normal=normal)
        return self._with_anomalies(
            given, () if anomalies is None else self._rows(anomalies, asked, padding)
        )


@exported
class Classifier(Solved):
    """Made by `train_classifier` and `load`."""

    kind = "classifier"

    @property
    def classes(self) -> list[str]:
        """The labels of the training data."""
        return list(self._training.known)


@exported
class Regressor(Solved):
    """Made by `train_regressor` and `load`."""

    kind = "regressor"


@exported
class Transducer(Solved):
    """Made by `train_transducer` and `load`."""

    kind = "transducer"

    @described
    def apply(
        self, sequences: Sequences, *, top: int | None = None, **layout: Unpack[Layout]
    ) -> list[Result]:
        """For each input, its `output` and the `alignment` of the two.

        top: Also give this many of the best outputs, as `alternatives`.
        """
        count = 0 if top is None else require_whole("top", top, 1)
        return list(self._applied(sequences, count, layout))

    @described
    def evaluate(
        self,
        examples: Sequences,
        labels: Iterable[Any] | None = None,
        *,
        output_format: OutputFormat | None = None,
        **layout: Unpack[Layout],
    ) -> dict[str, Any]:
        """Word and symbol error rates.

        examples: Files, a data frame, pairs (input, output), or inputs beside `labels`.
        labels: Each input's output.
        """
        given = self._labelled(examples, labels, *reading_of(layout), output_format=output_format)
        return self._measure(self._examples(given))


KINDS: dict[str, type[Solved]] = {k.kind: k for k in (Detector, Classifier, Regressor, Transducer)}
