"""The public classes of trained classifiers, regressors, transducers and grammars."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from hankelspan.api.evaluation import no_known_symbols
from hankelspan.api.frames import frame_of_lines
from hankelspan.api.keywords import LabelledLayout, Sequences
from hankelspan.api.moved import exported
from hankelspan.api.parameters import DataLayout, documented, refuse_unknown, whole_seed
from hankelspan.api.sampling import Sampled, note_cuts
from hankelspan.api.saved import Saved
from hankelspan.api.scoring import locate, named, read_records
from hankelspan.automata.automaton import Automaton
from hankelspan.errors import InputError, option
from hankelspan.formats.records import Needs, Record, excerpt
from hankelspan.formats.writers import format_sequences
from hankelspan.jobs import LEARNERS
from hankelspan.labelled.files import needs_of, parser_of, within_limit
from hankelspan.labelled.given import Labelled
from hankelspan.labelled.labels import Example
from hankelspan.learners.base import Learner, Result, Training
from hankelspan.notes import note
from hankelspan.options.declaration import select
from hankelspan.options.reading import LABELLED_READING, Format, Reading
from hankelspan.options.training import OutputFormat
from hankelspan.options.usage import FrameOptions, LearnerUseOptions, SampleOptions
from hankelspan.sequences.shards import batches

if TYPE_CHECKING:
    from hankelspan.learners.classifier.learner import ClassifierLearner

_BATCH_BYTES = 100_000_000
_SAMPLE_LENGTH = 10_000  # symbols at which a sample is cut by default


class TrainedLearner(Saved):
    """Base of the classes that a learner's training returns."""

    def __repr__(self) -> str:
        sizes = self._training.sizes
        return f"<{type(self).__name__}: {sizes.examples:,} examples, {sizes.alphabet:,} symbols>"

    @property
    def alphabet(self) -> list[str]:
        """The symbols of the training data."""
        return list(self._training.alphabet)

    def describe(self) -> dict[str, Any]:
        """Return a dict of the trained model's properties, with any `held_out` score.

        These are the keys of `inspect --json` that depend on the kind of learner.
        """
        assessment = self._learner.assessment
        return self._learner.describe() | ({"held_out": asdict(assessment)} if assessment else {})

    @documented(select(FrameOptions))
    def apply(
        self, sequences: Sequences, *, as_frame: bool = False, **layout: Unpack[LabelledLayout]
    ) -> list[Result] | Any:
        """Run the model on the sequences, and return a list with a dict of results for each.

        The dicts are those that the command `apply --json` prints, without the key `line`.
        """
        return self._applied(sequences, layout, as_frame)

    @documented()
    def iter_apply(
        self, sequences: Sequences, **layout: Unpack[LabelledLayout]
    ) -> Iterator[dict[str, Any]]:
        """Run the model on the sequences, and yield a dict of results for each.

        It is what the command `apply --json` prints, with the symbols under the key `sequence`.
        Files are read a batch at a time.
        """
        yield from self._lines(self._records(sequences, layout))

    @documented()
    def evaluate(
        self,
        examples: Sequences,
        labels: Iterable[Any] | None = None,
        **layout: Unpack[LabelledLayout],
    ) -> dict[str, Any]:
        """Return the model's metrics on labelled examples, as `evaluate --json` prints them.

        A grammar is measured on sequences alone, and needs no labels.
        """
        return self._measure(self._examples(examples, labels, layout))

    def to_automaton(self) -> Automaton:
        """Return a regressor as a weighted automaton, whose weight for a string is the prediction.

        The two differ on unseen symbols, and on any sequence so long that `apply` gives it the mean
        label. A detector, a transducer or a grammar is no single automaton, and raises
        `InputError`.
        """
        return self._learner.to_automaton()

    @property
    def _learner(self) -> Learner:
        """The trained model that this public object wraps."""
        assert self._saved.solver is not None
        return self._saved.solver

    @property
    def _training(self) -> Training:
        """The record of the training run, with its options, alphabet and labels."""
        assert self._saved.training is not None
        return self._saved.training

    def _needs(self, reading: Reading, labelled: bool, **options: Any) -> Needs:
        """Return the settings for reading this model's input: label parser, format and alphabet.

        Unless `labelled`, labels in the input are ignored. Of `reading`, only `verbatim` matters.
        `options` that are not None replace those that the model was trained with.
        """
        training = self._training
        changes = {name: value for name, value in options.items() if value is not None}
        needs = needs_of(replace(training.options, **changes), reading.verbatim, training.known)
        use = needs.use if labelled else "ignored"
        own, alphabet = self._saved.reading, frozenset(training.alphabet)
        return replace(needs, use=use, own=own, alphabet=alphabet, timed=self._learner.uses_times)

    def _records(self, data: Any, keywords: Mapping[str, Any]) -> Iterator[Record]:
        """Read the sequences of `data` with the layout in `keywords`, and ignore any labels."""
        reading, padding, lengths = layout_of(keywords)
        needs = self._needs(reading, labelled=False)
        return read_records(Labelled.of(data, None, reading, needs, padding, lengths).data)

    def _examples(
        self, data: Any, labels: Any, keywords: Mapping[str, Any], **options: Any
    ) -> list[Example]:
        """Read labelled examples from `data`, with the layout in `keywords`.

        `labels` is None if `data` holds them. `options` that are not None override the training
        options.
        """
        reading, padding, lengths = layout_of(keywords)
        needs = self._needs(reading, labelled=True, **options)
        given = Labelled.of(data, labels, reading, needs, padding, lengths)
        for message in given.data.notes:
            note(message)
        return given.examples()

    def _results(self, records: Iterable[Record], top: int = 0) -> Iterator[tuple[Record, Result]]:
        """Apply the model in batches, and yield each record with its result.

        A result lists `top` alternatives where the learner has any. A sequence above the learner's
        length limit is refused, and the learner's notes are issued at the end.
        """
        notes: list[str] = []
        records = within_limit(records, self._needs(Reading(), labelled=False))
        for batch in batches(records, most=_BATCH_BYTES // self._learner.result_bytes):
            sequences = [record.symbols for record in batch]
            yield from zip(batch, self._learner.apply(sequences, top, notes.append), strict=True)
        for message in dict.fromkeys(notes):
            note(message)

    def _applied(
        self, data: Any, keywords: Mapping[str, Any], as_frame: bool, top: int = 0
    ) -> list[Result] | Any:
        """Run the model on `data`, and return a dict for each sequence: its result and any id.

        With `as_frame`, return a pandas frame instead. `keywords` say how to read `data`, and `top`
        is how many alternatives to give, where the learner has any.
        """
        records = self._records(data, keywords)
        if as_frame:
            return frame_of_lines(self._lines(records, top), data)
        return [named(record) | result for record, result in self._results(records, top)]

    def _lines(self, records: Iterable[Record], top: int = 0) -> Iterator[dict[str, Any]]:
        """Yield a dict for each record: its line number, any id, its result and its symbols.

        `top` is how many alternatives to give, where the learner has any.
        """
        for record, result in self._results(records, top):
            yield locate(record) | result | {"sequence": record.symbols}

    def _measure(self, examples: list[Example]) -> dict[str, Any]:
        """Apply the model to the examples, and return the learner's metrics against their labels.

        Data that shares no symbol with the model is refused, unless it has labelled anomalies.
        """
        if not examples:
            raise InputError("There are no examples to evaluate.")
        sequences = [example.symbols for example in examples]
        labels = [example.label for example in examples]
        parser = parser_of(self._needs(Reading(), labelled=True))
        symbols = {symbol for sequence in sequences for symbol in sequence}
        has_anomalies = parser.marks_anomalies and any(labels)
        if symbols and symbols.isdisjoint(self.alphabet) and not has_anomalies:
            raise no_known_symbols(self.alphabet)
        if unknown := parser.unknown_classes(labels):
            note(
                f"Training never saw {len(unknown):,} of the {len(set(labels)):,} classes, such as "
                f"{excerpt(min(unknown))}; these count as errors."
            )
        results = self._results(Record(0, sequence) for sequence in sequences)
        return self._learner.measure(sequences, (result for _, result in results), labels)


class SamplingLearner(TrainedLearner):
    """Base of the trained learners that are distributions, from which sequences can be drawn."""

    @documented(select(SampleOptions))
    def sample(
        self, count: int = 1, *, seed: Any = None, max_length: int | None = None
    ) -> list[list[str]]:
        """Draw random sequences from the model, each as a list of symbols.

        A list's attribute `cut` is true if it was truncated at the length limit.
        """
        return list(note_cuts(self._draw(SampleOptions(count, whole_seed(seed), max_length))))

    @documented(select(SampleOptions))
    def sample_text(
        self,
        count: int = 1,
        *,
        seed: Any = None,
        max_length: int | None = None,
        prompt: Any = None,
        temperature: float = 1.0,
        format: Format | None = None,
    ) -> Iterator[str]:
        """Draw sequences, and yield the text of a file that holds them, piece by piece.

        prompt: Refused, since a sequence is not drawn symbol by symbol.
        temperature: Must be 1, for the same reason.
        format: The file's format; by default that of the training data.
        """
        if prompt or temperature != 1:
            name = option("prompt" if prompt else "temperature")
            raise InputError(f"{name} needs a model from `learn`, and this is a {self._file_kind}.")
        drawn = note_cuts(self._draw(SampleOptions(count, whole_seed(seed), max_length)))
        reading = Reading(format) if format else self._saved.reading
        return format_sequences(drawn, count, len(self.alphabet), reading)

    def _draw(self, options: SampleOptions) -> Iterator[Sampled]:
        """Yield `options.count` random sequences, each marked `cut` if it hit the length limit."""
        generator = np.random.default_rng(options.seed)
        longest = options.max_length or _SAMPLE_LENGTH
        for symbols, cut in self._learner.sample(options.count, generator, longest):
            sequence = Sampled(symbols)
            sequence.cut = cut
            yield sequence


def layout_of(keywords: Mapping[str, Any]) -> DataLayout:
    """Return the options for reading data among a method's `keywords`; refuse any others."""
    refuse_unknown(keywords, LABELLED_READING)
    return DataLayout.of(keywords)


@exported
class Classifier(TrainedLearner):
    """A trained classifier, made by `train_classifier` and `load`."""

    kind = _file_kind = "classifier"

    @property
    def classes(self) -> list[str]:
        """The labels of the training data."""
        return list(self._training.known)

    def to_automaton(self, label: Any = None) -> Automaton:
        """Return the DFA in the classifier's ensemble, as an automaton that accepts one class.

        Strings of that class weigh 1, and all others 0. Raises `InputError` if there is no DFA.

        label: That class; by default the second of two.
        """
        if label is None:
            return super().to_automaton()
        return cast("ClassifierLearner", self._learner).to_automaton(label)


@exported
class Regressor(TrainedLearner):
    """A trained regressor, made by `train_regressor` and `load`."""

    kind = _file_kind = "regressor"


@exported
class Transducer(TrainedLearner):
    """A trained transducer, made by `train_transducer` and `load`."""

    kind = _file_kind = "transducer"

    @property
    def output_format(self) -> OutputFormat:
        """How the outputs of its training data were split: into "tokens" or "chars"."""
        return self._training.options.output_format or "tokens"

    @documented(select(LearnerUseOptions), select(FrameOptions))
    def apply(
        self,
        sequences: Sequences,
        *,
        top: int | None = None,
        as_frame: bool = False,
        **layout: Unpack[LabelledLayout],
    ) -> list[Result] | Any:
        """Return a dict for each input: its predicted `output`, their `alignment`, and any `id`."""
        return self._applied(sequences, layout, as_frame, LearnerUseOptions(top).top or 0)

    @documented(select(LearnerUseOptions))
    def iter_apply(
        self,
        sequences: Sequences,
        *,
        top: int | None = None,
        alignments: bool = False,
        **layout: Unpack[LabelledLayout],
    ) -> Iterator[dict[str, Any]]:
        """Transduce each input, and yield a dict with its predicted `output`.

        It is what the command `apply --json` prints, with the input under the key `sequence`.
        """
        for result in self._lines(
            self._records(sequences, layout), LearnerUseOptions(top).top or 0
        ):
            if not alignments:
                del result["alignment"]
            yield result

    @documented(LEARNERS["transducer"].evaluate_options)
    def evaluate(
        self,
        examples: Sequences,
        labels: Iterable[Any] | None = None,
        *,
        output_format: OutputFormat | None = None,
        **layout: Unpack[LabelledLayout],
    ) -> dict[str, Any]:
        """Measure the word and symbol error rates.

        examples: Files, a data frame, pairs (input, output), or inputs beside `labels`.
        labels: Each input's output.
        """
        return self._measure(self._examples(examples, labels, layout, output_format=output_format))


@exported
class Grammar(SamplingLearner):
    """A probabilistic context-free grammar, made by `train_grammar`, or by `load` from a model
    file or a .pcfg file."""

    kind = _file_kind = "grammar"
