"""Trained detectors, classifiers, regressors and transducers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, ClassVar, TypedDict, Unpack

from hankelspan.api.evaluation import none_seen
from hankelspan.api.moved import exported
from hankelspan.api.parameters import public
from hankelspan.api.saved import Saved
from hankelspan.errors import InputError
from hankelspan.formats.encoding import batches
from hankelspan.formats.frames import is_frame
from hankelspan.formats.inputs import Sequences, name_of
from hankelspan.formats.labelled import LabelledFile
from hankelspan.formats.labelled_labels import Example, Wanted, Written
from hankelspan.formats.labelled_values import Labelled
from hankelspan.formats.records import Record, excerpt
from hankelspan.models.automaton import Automaton
from hankelspan.options.checks import require_whole
from hankelspan.options.reading import Format, Reading
from hankelspan.options.solving import OutputFormat
from hankelspan.solving.solver import Result, Solver
from hankelspan.solving.training import Training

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
    keep_blank: bool
    padding: Any
    lengths: Iterable[int] | None


def arranged(data: Any, labels: Any, wanted: Wanted, layout: Layout) -> tuple[Labelled, Reading]:
    """The data, and how its files are to be read."""
    if unknown := layout.keys() - Layout.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    keywords: dict[str, Any] = dict(layout)
    shape = keywords.pop("padding", None), keywords.pop("lengths", None)
    reading = asked = Reading(**keywords)
    if is_frame(data) and wanted.own:
        present = list(getattr(data, "column_names", data.columns))
        present += [str(name).removeprefix("case:") for name in present]  # as XES's labels stand
        names = "column", "label_column", "id_column", "time_column"
        own = {n: getattr(wanted.own, n) for n in names if getattr(wanted.own, n) in present}
        reading = replace(asked, **{n: getattr(asked, n) or name for n, name in own.items()})
    return Labelled.of(data, labels, reading, wanted, *shape), asked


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

    @public
    def apply(self, sequences: Sequences, **layout: Unpack[Layout]) -> list[Result]:
        """For each sequence, what `apply --json` adds to its line."""
        return list(self._applied(sequences, 0, layout))

    @public
    def evaluate(
        self, examples: Sequences, labels: Iterable[Any] | None = None, **layout: Unpack[Layout]
    ) -> dict[str, Any]:
        """What `evaluate --json` prints.

        examples: Files, a data frame, pairs (sequence, label), or sequences beside `labels`.
        """
        wanted = self._wanted()
        return self._measure(self._examples(*arranged(examples, labels, wanted, layout), wanted))

    @public
    def to_automaton(self) -> Automaton:
        """The automaton whose weight of a string is a regressor's value. The others have none."""
        return self._solver.to_automaton()

    @property
    def _solver(self) -> Solver:
        assert self._saved.solver is not None
        return self._saved.solver

    @property
    def _training(self) -> Training:
        assert self._saved.training is not None
        return self._saved.training

    def _wanted(
        self, labelled: bool = True, output_format: str | None = None, normal: str | None = None
    ) -> Wanted:
        training, options = self._training, self._training.options
        how = output_format or options.output_format, options.normal if normal is None else normal
        seen = frozenset(training.alphabet), frozenset(training.known)
        return Wanted(options.kind, labelled, *how, self._saved.reading, *seen)

    def _applied(self, sequences: Any, top: int, layout: Layout) -> Iterator[Result]:
        given, asked = arranged(sequences, None, self._wanted(labelled=False), layout)
        return (result for _, result in self._results(self._rows(given, asked), top))

    def _rows(self, given: Labelled, asked: Reading) -> Iterator[Written]:
        notes, wanted = list(given.notes), self._wanted(labelled=False)
        for file in given.files:
            yield from LabelledFile(file, name_of(file), asked, wanted, notes).rows()
        yield from given.rows
        for message in notes:
            self._note(message)

    def _examples(self, given: Labelled, asked: Reading, wanted: Wanted) -> list[Example]:
        found = given.examples(wanted)
        for file, group in zip(given.files, given.groups, strict=True):
            found += LabelledFile(file, name_of(file), asked, wanted, given.notes, group).examples()
        for message in given.notes:
            self._note(message)
        return found

    def _results(self, rows: Iterable[Written], top: int) -> Iterator[tuple[Record, Result]]:
        notes: list[str] = []
        require_whole("top", top, 0, _MOST_ALTERNATIVES)
        records = (Record(row.line, row.symbols, row.name) for row in rows)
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
        rows = (Written(0, symbols, None, None) for symbols in sequences)
        results = (result for _, result in self._results(rows, 0))
        return self._solver.measure(sequences, results, labels)

    def _with_anomalies(
        self, given: tuple[Labelled, Reading], anomalies: tuple[Labelled, Reading] | None,
        normal: str | None,
    ) -> dict[str, Any]:  # fmt: skip
        """A sequence without a label is normal."""
        labelled = self._examples(*given, self._wanted(normal=normal))
        found = [Example(symbols, bool(label)) for symbols, label in labelled]
        if anomalies:
            found += [Example(row.symbols, True) for row in self._rows(*anomalies)]
        return self._measure(found)


@exported
class Detector(Solved):
    """Made by `train_detector` and `load`."""

    kind = "detector"

    @public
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
        normal = None if normal is None else str(normal)
        given = arranged(examples, labels, self._wanted(normal=normal), layout)
        bare, rest = self._wanted(labelled=False), layout | {"lengths": None}
        others = None if anomalies is None else arranged(anomalies, None, bare, rest)
        return self._with_anomalies(given, others, normal)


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

    @public
    def apply(
        self, sequences: Sequences, *, top: int | None = None, **layout: Unpack[Layout]
    ) -> list[Result]:
        """For each input, its `output` and the `alignment` of the two.

        top: Also give this many of the best outputs, as `alternatives`.
        """
        count = 0 if top is None else require_whole("top", top, 1)
        return list(self._applied(sequences, count, layout))

    @public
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
        wanted = self._wanted(output_format=output_format)
        return self._measure(self._examples(*arranged(examples, labels, wanted, layout), wanted))


KINDS: dict[str, type[Solved]] = {k.kind: k for k in (Detector, Classifier, Regressor, Transducer)}
