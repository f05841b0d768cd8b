"""A learned distribution over sequences."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from hankelspan.api import evaluation, exports, importing, sampling, scoring
from hankelspan.api.evaluation import Evaluation
from hankelspan.api.moved import exported
from hankelspan.api.parameters import described, whole_seed
from hankelspan.api.saved import Saved
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.diagram import Diagram
from hankelspan.automata.drawing import Drawn
from hankelspan.errors import InputError, option, warn
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.formats.records import Needs, Record, excerpt
from hankelspan.models import outline
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.inference import next_distributions
from hankelspan.models.learned import Learned
from hankelspan.options.reading import Format, Reading
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import Corpus

Floats = NDArray[np.float64]


class Layout(TypedDict, total=False):
    """The keywords that say how a model's data is laid out, as they do for `learn`."""

    column: str | None
    id_column: str | None
    time_column: str | None
    time_format: str | None
    keep_blank: bool
    verbatim: bool
    padding: Any
    lengths: Iterable[int] | None


@exported
class Model(Saved, Drawn):
    """Made by `learn`, `load` and `from_automaton`. A notebook shows it as a drawing.

    Methods take a path or an iterable of sequences, as `learn` does. A file is read as the corpus
    was, unless its name or `format` says otherwise. Logarithms are natural, and None stands for
    the end of a sequence.
    """

    @staticmethod
    @described
    def from_automaton(automaton: Automaton) -> "Model":
        """The model whose probabilities are an automaton's weights, divided by their sum.

        automaton: Of whole strings, as `read_automaton` gives. Its weights must have a sum.
        """
        return Model(importing.as_saved(automaton, warn))

    @property
    def alphabet(self) -> list[str]:
        """The symbols that it knows, in the order of `predict_proba`."""
        return list(self._learned.alphabet)

    @property
    def kind(self) -> str:
        """Which it is: "blend", "window", "automaton", or "ngram" where the baseline won."""
        return self._learned.predictor.kind

    @property
    def states(self) -> int:
        """The states of an automaton or a window, or of a blend's low-rank experts."""
        return self._learned.chosen.states

    @property
    def max_length(self) -> int:
        """The longest string that was counted, with the marks at a sequence's ends."""
        return self._learned.chosen.max_length

    @property
    def held_out(self) -> dict[str, Any] | None:
        """Its bits on held-out data beside the baseline's, as `inspect --json` prints them."""
        return asdict(self._learned.assessment) if self._learned.assessment else None

    def __repr__(self) -> str:
        return f"<Model: {self.kind} of {self.states} states over {len(self.alphabet)} symbols>"

    @described
    def score(
        self,
        sequences: Sequences,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> Floats:
        """Each sequence's log-probability, its end included."""
        batches = self._scores(self._read(sequences, format, encoding, **layout))
        return np.concatenate([np.empty(0), *(batch.totals for batch in batches)])

    @described
    def score_symbols(
        self,
        sequences: Sequences,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> list[Floats]:
        """For each sequence, the log-probability of each symbol and then of its end."""
        batches = self._scores(self._read(sequences, format, encoding, **layout))
        return [each for batch in batches for each in np.split(batch.symbols, batch.bounds[1:-1])]

    @described
    def predict(
        self,
        prefixes: Sequences,
        top: int = 5,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> list[list[tuple[str | None, float]]]:
        """For each prefix, the likeliest next symbols with their probabilities.

        top: How many symbols to list.
        """
        records = self._read(prefixes, format, encoding, **layout)
        return [ranking for _, ranking in self._rankings(records, top)]

    @described
    def predict_proba(
        self,
        prefixes: Sequences,
        *,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> Floats:
        """A row for each prefix: the probabilities of the `alphabet`, and last of the end."""
        predictor = self._learned.predictor
        batches = self._encoded(self._read(prefixes, format, encoding, **layout))
        rows = (block for _, corpus in batches for block in next_distributions(predictor, corpus))
        return np.concatenate([np.empty((0, predictor.outcomes)), *rows])

    @described
    def evaluate(
        self,
        sequences: Sequences,
        *,
        solution: str | PathLike[str] | None = None,
        targets: str | PathLike[str] | None = None,
        baselines: bool = True,
        format: Format | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> Evaluation:
        """Bits a symbol and next-symbol error.

        solution: A PAutomaC solution file for the sequences.
        targets: A SPiCe target file for the sequences.
        baselines: Measure n-gram models too.
        """
        records = self._read(sequences, format, encoding, **layout)
        return self._evaluation(records, solution, targets, baselines)

    @described
    def sample(
        self,
        count: int = 1,
        *,
        seed: Any = None,
        max_length: int | None = None,
        prompt: str | Iterable[Any] | None = None,
        temperature: float = 1.0,
    ) -> list[list[str]]:
        """Draw sequences. Each list has the attribute `cut`, which is true if it did not end.

        count: How many.
        max_length: Cut them at this length; by default, far above the corpus's longest.
        prompt: What each sequence begins with: a string, or a list of symbols.
        temperature: Below 1 favours likely symbols, and above 1 rare ones; 0 takes the likeliest.
        """
        return list(self._samples(count, whole_seed(seed), max_length, prompt, temperature))

    @described
    def draw(
        self, path: str | PathLike[str], *, threshold: float = 0.01, overwrite: bool = False
    ) -> None:
        """Draw a few states, with the likely edges and their probabilities.

        path: Ends in .dot or .gv or, if Graphviz is installed, in .svg, .png or .pdf.
        threshold: Leave out edges whose probability is below this. Lower it to see more states too.
        overwrite: Replace a file that is there.
        """
        exports.write(self, None, path, threshold, overwrite)

    @described
    def to_automaton(self) -> Automaton:
        """The weights of whole strings. A refined model's are its probabilities. A spectral
        model's are the raw estimates, before they are made positive and normalised."""
        return self._learned.predictor.to_automaton(self.alphabet)

    @described
    def to_hmm(self) -> tuple[Floats, Floats, Floats]:
        """Start, transition and emission matrices. The last emission column is the end."""
        model = self._learned.predictor
        if not isinstance(model, AutomatonModel) or self._learned.chosen.kind != "hmm":
            raise InputError(
                f"This is not a hidden Markov model. Learn it with {option('hmm', True)}."
            )
        moves = model.transitions.sum(0)
        return model.initial.copy(), moves / moves.sum(1, keepdims=True), model.readout.T.copy()

    @property
    def _learned(self) -> Learned:
        assert self._saved.learned is not None
        return self._saved.learned

    def _diagram(self, threshold: float) -> Diagram:
        return outline.of_model(self._learned, threshold)

    def _read(
        self, data: Sequences, format: Format | None, encoding: str, **layout: Any
    ) -> Iterator[Record]:
        shape = layout.pop("padding", None), layout.pop("lengths", None)
        return self._records(data, Reading(format, encoding, **layout), *shape)

    def _records(self, data: Sequences, asked: Reading, *shape: Any) -> Iterator[Record]:
        needs = Needs(own=self._saved.reading, alphabet=self._symbols)
        return scoring.records_of(Input.of(data, asked, needs, *shape), self._note)

    @cached_property
    def _symbols(self) -> frozenset[str]:
        return frozenset(self._learned.alphabet)

    def _encoded(self, records: Iterable[Record]) -> Iterator[tuple[list[Record], Corpus]]:
        symbols = unseen = 0
        for batch, corpus in scoring.encoded(self._learned, records):
            symbols += int(corpus.lengths.sum())
            unseen += int(scoring.unseen_counts(corpus).sum())
            yield batch, corpus
        if 2 * unseen > symbols > 4:
            self._note(
                f"{unseen:,} of {symbols:,} symbols were unseen in training. The model's symbols "
                f"are such as {excerpt(self.alphabet[:3])}."
            )

    def _scores(self, records: Iterable[Record]) -> Iterator[scoring.Scores]:
        return (scoring.scores(self._learned, *batch) for batch in self._encoded(records))

    def _word_scores(self, records: Iterable[Record]) -> Floats:
        """As `score`, but a symbol that is read as <unk> gets only its share of that."""
        known, share = set(self.alphabet), np.log(self._learned.pooled + 1)
        parts = [np.empty(0)]
        for batch in self._scores(records):
            pooled = [sum(s not in known for s in r.symbols) if share else 0 for r in batch.records]
            parts.append(batch.totals - share * np.array(pooled))
        return np.concatenate(parts)

    def _rankings(
        self, records: Iterable[Record], top: int
    ) -> Iterator[tuple[Record, scoring.Ranking]]:
        for batch, corpus in self._encoded(records):
            found = scoring.rankings(self._learned, self._learned.predictor, corpus, top)
            yield from zip(batch, found, strict=True)

    def _samples(
        self, count: int, seed: int | None, longest: int | None, prompt: Any, temperature: float
    ) -> Iterator[list[str]]:
        symbols = sampling.prompt_symbols(self._learned, self._saved.reading, prompt, self._note)
        drawn = sampling.samples(self._learned, count, seed, longest, symbols, temperature)
        return sampling.with_cuts_noted(drawn, self._note)

    def _evaluation(
        self, records: Iterable[Record], solution: Any, targets: Any, baselines: bool
    ) -> Evaluation:
        solved, aimed = (None if path is None else as_path(path) for path in (solution, targets))
        return evaluation.evaluate(self._learned, records, solved, aimed, baselines)
