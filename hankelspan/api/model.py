"""A learned distribution over sequences."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from hankelspan.api import evaluation, exports, importing, lookahead, sampling, scoring
from hankelspan.api.evaluation import Evaluation
from hankelspan.api.frames import frame_of_lines
from hankelspan.api.keywords import SequenceLayout, Sequences
from hankelspan.api.moved import exported
from hankelspan.api.parameters import DataLayout, documented, refuse_unknown, whole_seed
from hankelspan.api.saved import Saved
from hankelspan.api.states import PrefixState, state_after
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.diagram import Diagram
from hankelspan.automata.drawing import Drawn
from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Needs, Record, excerpt
from hankelspan.formats.writers import format_sequences
from hankelspan.models import outline
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.inference import next_distributions, pooled_states
from hankelspan.models.learned import Learned
from hankelspan.notes import note
from hankelspan.options.declaration import from_keywords, select
from hankelspan.options.reading import SEQUENCE_READING, Format, Reading
from hankelspan.options.usage import (
    EvaluateOptions,
    ExportOptions,
    FrameOptions,
    Pooling,
    PredictOptions,
    SampleOptions,
    ScoreOptions,
    TransformOptions,
)
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import Corpus

Floats = NDArray[np.float64]


@exported
class Model(Saved, Drawn):
    """A distribution over sequences, made by `learn`, `load` and `from_automaton`.

    Methods take a path or an iterable of sequences, as `learn` does. A file is read as the corpus
    was, unless its name or `format` says otherwise. Logarithms are natural, and None stands for
    the end of a sequence. A notebook shows a model as a drawing.
    """

    _file_kind = "sequence model"

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a sequence model's file, or an automaton's as `from_automaton` would take it.

        path: A model file, OpenFst's .att, a PAutomaC model file, or scikit-splearn's JSON.
        """
        if automaton := importing.automaton_in(as_path(path)):
            return cls(importing.as_saved(automaton, numbered=True))
        return super().load(path)

    @staticmethod
    def from_automaton(automaton: Automaton) -> "Model":
        """Return the model whose probabilities are an automaton's weights, divided by their sum.

        A negative next-symbol weight is made positive. A string of weight 0 gets a tiny
        probability, so that its score is finite.

        automaton: Weighs whole strings, as `read_automaton` gives. The weights' sum must converge,
            and be positive.
        """
        return Model(importing.as_saved(automaton))

    @property
    def alphabet(self) -> list[str]:
        """The symbols that it knows, in the order of `predict_proba`."""
        return list(self._learned.alphabet)

    @property
    def kind(self) -> str:
        """The kind of model: "blend", "window", "automaton", or "ngram" where the baseline won."""
        return self._learned.predictor.kind

    @property
    def states(self) -> int:
        """The automaton's number of states or, for other models, the rank of their factors."""
        return self._learned.chosen.states

    @property
    def max_length(self) -> int:
        """The length of the longest substrings counted in training, with start and end marks.

        It is 0 for an imported automaton.
        """
        return self._learned.chosen.max_length

    @property
    def held_out(self) -> dict[str, Any] | None:
        """The held-out bits per symbol of the model and an n-gram baseline; None if unmeasured.

        The keys are those that `inspect --json` prints.
        """
        return asdict(self._learned.assessment) if self._learned.assessment else None

    def __repr__(self) -> str:
        """Return the model's kind and its numbers of states and symbols."""
        return f"<Model: {self.kind} of {self.states} states over {len(self.alphabet)} symbols>"

    @documented(select(FrameOptions))
    def score(
        self,
        sequences: Sequences,
        *,
        as_frame: bool = False,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Floats | Any:
        """Return each sequence's log-probability, its end included.

        A symbol outside the alphabet gets a small probability, not 0, or that of "<unk>" if the
        model has a limited vocabulary.
        """
        batches = self._scores(self._read(sequences, format, encoding, layout))
        if as_frame:
            lines = (line for batch in batches for line in batch.lines(by_symbol=False))
            return frame_of_lines(lines, sequences)
        return np.concatenate([np.empty(0), *(batch.totals for batch in batches)])

    @documented()
    def score_symbols(
        self,
        sequences: Sequences,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> list[Floats]:
        """Return, for each sequence, the log-probability of each symbol and then of its end."""
        batches = self._scores(self._read(sequences, format, encoding, layout))
        return [each for batch in batches for each in np.split(batch.symbols, batch.bounds[1:-1])]

    @documented(select(ScoreOptions))
    def iter_scores(
        self,
        sequences: Sequences,
        *,
        by_symbol: bool = False,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Iterator[dict[str, Any]]:
        """Yield a dict for each sequence, with its log-probability and count of unseen symbols.

        The dicts are the lines of `score --json`. Files are read a batch at a time.
        """
        for batch in self._scores(self._read(sequences, format, encoding, layout)):
            yield from batch.lines(by_symbol)

    @documented(select(PredictOptions))
    def predict(
        self,
        prefixes: Sequences,
        top: int = 5,
        *,
        as_frame: bool = False,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> list[list[tuple[str | None, float]]] | Any:
        """Return, for each prefix, the likeliest next symbols with their probabilities.

        as_frame: Return a pandas data frame indexed by id, with the keys of `iter_predictions` as
            its columns. For a log with times, those include the remaining time.
        """
        records = self._read(prefixes, format, encoding, layout, timed=as_frame)
        if as_frame:
            return frame_of_lines(self._prediction_lines(records, top), prefixes)
        learned, top = self._learned, PredictOptions(top).top
        corpora = (corpus for _, corpus in self._encode(records))
        return [
            r for c in corpora for r in scoring.rank_outcomes(learned, learned.predictor, c, top)
        ]

    @documented(select(PredictOptions))
    def complete(
        self,
        prefixes: Sequences,
        top: int = 5,
        *,
        beam: int | None = None,
        max_length: int | None = None,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> list[list[tuple[list[str], float]]]:
        """Return, for each prefix, the likeliest whole continuations with their log-probabilities.

        The probabilities are conditional on the prefix, and include the sequence's end. A note says
        if the beam was too narrow to prove that there is no likelier continuation.
        """
        options = PredictOptions(top, complete=True, beam=beam, max_length=max_length)
        batches = self._encode(self._read(prefixes, format, encoding, layout))
        return [found for _, found, _ in lookahead.complete(self._learned, batches, options)]

    @documented(select(PredictOptions))
    def eventually(
        self,
        prefixes: Sequences,
        pattern: str | Iterable[Any],
        *,
        count: int | None = None,
        seed: Any = 0,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> list[tuple[float, float]]:
        """Return, for each prefix, the probability that `pattern` occurs later, and its error.

        It is exact, with the error 0, for an automaton whose weights are its probabilities. For any
        other model, continuations are drawn, and the error is the standard error.

        pattern: Symbols that must come in a row, all after the prefix.
        """
        pattern = () if pattern is None else pattern
        options = PredictOptions(eventually=pattern, count=count, seed=whole_seed(seed))
        batches = self._encode(self._read(prefixes, format, encoding, layout))
        found = lookahead.eventually(
            self._learned, self._saved.reading, batches, options, "pattern"
        )
        return [(probability, error) for _, probability, error in found]

    @documented(select(PredictOptions))
    def iter_predictions(
        self,
        prefixes: Sequences,
        top: int = 5,
        *,
        complete: bool = False,
        beam: int | None = None,
        max_length: int | None = None,
        eventually: str | Iterable[Any] | None = None,
        count: int | None = None,
        seed: Any = 0,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Iterator[dict[str, Any]]:
        """Yield a dict for each prefix, with the likeliest next symbols and their probabilities.

        A model of a log with times adds `remaining_seconds`, its 80% `remaining_interval` and
        `next_seconds`. With `complete` or `eventually`, a dict holds that method's result. These
        are the lines of `predict --json`. Files are read a batch at a time.
        """
        options = from_keywords(PredictOptions, locals(), seed=whole_seed(seed))
        looks_ahead = complete or eventually is not None
        records = self._read(prefixes, format, encoding, layout, timed=not looks_ahead)
        if looks_ahead:
            reading = self._saved.reading
            yield from lookahead.lines(self._learned, reading, self._encode(records), options)
        else:
            yield from self._prediction_lines(records, top)

    def start(self, prefix: str | Iterable[Any] = ()) -> PrefixState:
        """Read a prefix, and return a `PrefixState` that `step` extends one symbol at a time.

        The state has the next symbol's probabilities, and the prefix's log-probability.

        prefix: One sequence. A string is split into symbols as the corpus was.
        """
        symbols = sampling.split_prompt(self._learned, self._saved.reading, prefix, "prefix")
        return state_after(self._learned, symbols)

    @documented(select(TransformOptions))
    def transform(
        self,
        sequences: Sequences,
        *,
        pooling: Pooling = "mean",
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Floats:
        """Return a row of features for each sequence, from the model's state vectors along it.

        There is a column for each of the `states`. An n-gram model uses its next-symbol
        distributions as the vectors, so it has the columns of `predict_proba`.
        """
        predictor, mean = self._learned.predictor, TransformOptions(pooling).pooling == "mean"
        batches = self._encode(self._read(sequences, format, encoding, layout))
        rows = [pooled_states(predictor, corpus, mean) for _, corpus in batches]
        no_rows = pooled_states(predictor, self._learned.encode([[]]), mean=False)[:0]
        return np.concatenate([no_rows, *rows])

    @documented()
    def predict_proba(
        self,
        prefixes: Sequences,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Floats:
        """Return a row for each prefix: the probabilities of the `alphabet`, then of the end."""
        predictor = self._learned.predictor
        batches = self._encode(self._read(prefixes, format, encoding, layout))
        rows = (block for _, corpus in batches for block in next_distributions(predictor, corpus))
        return np.concatenate([np.empty((0, predictor.outcomes)), *rows])

    @documented(select(EvaluateOptions))
    def evaluate(
        self,
        sequences: Sequences,
        *,
        solution: str | PathLike[str] | None = None,
        targets: str | PathLike[str] | None = None,
        baselines: bool = True,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[SequenceLayout],
    ) -> Evaluation:
        """Measure cross-entropy in bits per symbol, and next-symbol error, on test `sequences`.

        The result also has those of n-gram `baselines`, except for an imported automaton. A
        `solution` file adds the PAutomaC competition's score, and a `targets` file adds SPiCe's.
        """
        records = self._read(sequences, format, encoding, layout)
        options = EvaluateOptions(solution, targets, baselines)
        return evaluation.evaluate(self._learned, records, options)

    @documented(select(SampleOptions))
    def sample(
        self,
        count: int = 1,
        *,
        seed: Any = None,
        max_length: int | None = None,
        prompt: str | Iterable[Any] | None = None,
        temperature: float = 1.0,
    ) -> list[list[str]]:
        """Draw random sequences from the model, each as a list of symbols.

        A list's attribute `cut` is true if it was truncated at the length limit.
        """
        return list(self._draw_sequences(locals()))

    @documented(select(SampleOptions))
    def sample_text(
        self,
        count: int = 1,
        *,
        seed: Any = None,
        max_length: int | None = None,
        prompt: str | Iterable[Any] | None = None,
        temperature: float = 1.0,
        format: Format | None = None,
    ) -> Iterator[str]:
        """Draw sequences, and yield the text of a file that holds them, piece by piece.

        format: The file's format; by default that of the model's corpus.
        """
        reading = Reading(format) if format else self._saved.reading
        return format_sequences(self._draw_sequences(locals()), count, len(self.alphabet), reading)

    @documented(select(ExportOptions))
    def draw(
        self, path: str | PathLike[str], *, threshold: float = 0.01, overwrite: bool = False
    ) -> None:
        """Write a state diagram of the model: a few states, and the likely edges' probabilities.

        path: Ends in .dot or .gv or, if Graphviz is installed, in .svg, .png or .pdf.
        """
        exports.draw(self, path, ExportOptions(threshold, overwrite))

    def to_automaton(self) -> Automaton:
        """Return the automaton that weighs whole strings.

        A refined model's weights are its probabilities. A spectral model's are the raw estimates,
        before they are made positive and normalised. A blend gives only its automaton component.
        A window model, a blend without that component and a large n-gram model raise `InputError`.
        """
        return self._learned.predictor.to_automaton(self.alphabet)

    def to_hmm(self) -> tuple[Floats, Floats, Floats]:
        """Return the start, transition and emission matrices of a model learnt with `hmm`.

        The last emission column is the end of a sequence.
        """
        model = self._learned.predictor
        if not isinstance(model, AutomatonModel) or self._learned.chosen.kind != "hmm":
            raise InputError(
                f"This is not a hidden Markov model. Learn it with {option('hmm', True)}."
            )
        moves = model.transitions.sum(0)
        return model.initial.copy(), moves / moves.sum(1, keepdims=True), model.readout.T.copy()

    @property
    def _learned(self) -> Learned:
        """The trained model that the file holds, with its alphabet and statistics."""
        assert self._saved.learned is not None
        return self._saved.learned

    def _diagram(self, threshold: float) -> Diagram:
        """Return the model's state diagram, without the edges less likely than `threshold`."""
        return outline.model_diagram(self._learned, threshold)

    def _read(
        self,
        data: Sequences,
        format: Format | None,
        encoding: str,
        layout: Mapping[str, Any],
        timed: bool = False,
    ) -> Iterator[Record]:
        """Read sequences as the model's corpus was read, unless the keywords say otherwise.

        With `timed`, ambiguous times are refused if the model predicts durations.
        """
        refuse_unknown(layout, SEQUENCE_READING)
        reading, padding, lengths = DataLayout.of(
            {**layout, "format": format, "encoding": encoding}
        )
        timed = timed and self._learned.timing is not None
        needs = Needs(own=self._saved.reading, alphabet=self._symbols, timed=timed)
        return scoring.read_records(Input.of(data, reading, needs, padding, lengths))

    @cached_property
    def _symbols(self) -> frozenset[str]:
        """The alphabet as a set."""
        return frozenset(self._learned.alphabet)

    def _encode(self, records: Iterable[Record]) -> Iterator[tuple[list[Record], Corpus]]:
        """Yield batches of records with their integer codes; warn if most symbols are unseen.

        A model of a log also warns of an event that it knows only in another letter case or width.
        """
        symbols = unseen = 0
        twins: dict[str, str] = {}
        for batch, corpus in scoring.encode_batches(self._learned, records):
            symbols += int(corpus.lengths.sum())
            unseen += int(scoring.unseen_counts(corpus).sum())
            if unseen and self._saved.reading.id_column and not twins:
                twins = scoring.known_twins(batch, self._symbols)
            yield batch, corpus
        for given, known in list(twins.items())[:1]:
            note(f"The event {excerpt(given)} was unseen in training, which had {excerpt(known)}.")
        if 2 * unseen > symbols > 4:
            note(
                f"{unseen:,} of {symbols:,} symbols were unseen in training. The model's symbols "
                f"are such as {excerpt(self.alphabet[:3])}."
            )

    def _scores(self, records: Iterable[Record]) -> Iterator[scoring.Scores]:
        """Yield a `Scores` for each batch of `records`, with its sequences' log-probabilities."""
        return (scoring.Scores.of(self._learned, *batch) for batch in self._encode(records))

    def _open_vocabulary_scores(self, records: Iterable[Record]) -> Floats:
        """Return each record's log-probability, comparable between different vocabularies.

        Unlike in `score`, a symbol that is read as <unk> gets only an equal share of that
        probability: one share for each training symbol that was pooled, and one for all new ones.
        """
        log_pooled = np.log(self._learned.pooled + 1)
        parts = [np.empty(0)]
        for batch in self._scores(records):
            parts.append(batch.totals)
            if log_pooled:
                pooled = [sum(s not in self._symbols for s in r.symbols) for r in batch.records]
                parts[-1] -= log_pooled * np.array(pooled)
        return np.concatenate(parts)

    def _prediction_lines(self, records: Iterable[Record], top: int) -> Iterator[dict[str, Any]]:
        """Yield each prefix's line of `predict --json`, with its `top` likeliest next symbols."""
        top = PredictOptions(top).top
        for batch, corpus in self._encode(records):
            yield from scoring.prediction_lines(self._learned, batch, corpus, top)

    def _draw_sequences(self, keywords: Mapping[str, Any]) -> Iterator[list[str]]:
        """Draw sequences with the keywords of `sample`; warn of those cut at the length limit."""
        options = from_keywords(SampleOptions, keywords, seed=whole_seed(keywords["seed"]))
        prompt = sampling.split_prompt(self._learned, self._saved.reading, options.prompt, "prompt")
        return sampling.note_cuts(sampling.draw_sequences(self._learned, options, prompt))
