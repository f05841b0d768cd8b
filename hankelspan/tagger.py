"""A trained sequence tagger."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.options import Reading, TaggedFormat
from hankelspan.pipeline.inputs import Input, Sequences
from hankelspan.storage.encoding import batches
from hankelspan.storage.modelfile import SavedModel, save_model
from hankelspan.storage.records import Record
from hankelspan.storage.tagged import join_example
from hankelspan.tagging.lexicon import split_pair
from hankelspan.tagging.recovery import recover, tabulate
from hankelspan.tagging.table import Table
from hankelspan.tagging.trained import Trained


class Tagger:
    """Made by `train_tagger` and `load`."""

    def __init__(self, trained: Trained, reading: Reading) -> None:
        self._trained, self._reading = trained, reading

    @property
    def method(self) -> str:
        return self._trained.method

    @property
    def tags(self) -> list[str]:
        return list(self._trained.lexicon.tags)

    def __repr__(self) -> str:
        return f"<Tagger: {self.method}, {len(self.tags)} tags>"

    def tag(self, sequences: Iterable[Any]) -> list[list[str]]:
        """The best tags for each sequence of inputs."""
        if isinstance(sequences, str | PathLike):
            raise InputError("tag takes a list of sequences; put a single one in a list.")
        records = Input([], sequences).records(Reading("chars"), [])
        return [
            tags for batch in batches(records) for tags in self._tag([r.symbols for r in batch])
        ]

    def evaluate(
        self, examples: Sequences, *, format: TaggedFormat | None = None, encoding: str = "utf-8"
    ) -> dict[str, float]:
        """Accuracy by symbol and by sequence, on files or an iterable of (inputs, tags)."""
        return self._evaluate(examples, Reading(format, encoding, tagged=True))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        save_model(Path(path), SavedModel(self._reading, trained=self._trained), overwrite)

    def to_automaton(self, states: int | None = None) -> Automaton:
        """Recover the operator model, whose symbols are "input<TAB>tag" and "" for the boundary.

        Its weight of a k-gram is that k-gram's score. `states` cuts it down to that size.
        """
        return recover(self._table(), self._trained.lexicon.pair_names(), states)

    def with_automaton(self, automaton: Automaton) -> Tagger:
        """A tagger that scores k-grams by `automaton`."""
        table = tabulate(automaton, self._trained.lexicon.pair_names(), self._table().lengths)
        return Tagger(replace(self._trained, table=table), self._reading)

    def _table(self) -> Table:
        if self._trained.table is None:
            raise InputError("A factored tagger has no operator model. Train with --method convex.")
        return self._trained.table

    def _tag(self, sequences: list[Sequence[str]]) -> list[list[str]]:
        corpus, symbols = _encoded(sequences)
        numbers = self._trained.tag_numbers(corpus.text, symbols)
        names = np.array(["", *self.tags], object)
        return [
            names[tags].tolist()
            for tags in np.split(numbers[corpus.text > 0], np.cumsum(corpus.lengths)[:-1])
        ]

    def _file_reading(self, given: Input, asked: Reading) -> Reading:
        """A name's suffix decides the format; without one, it is the training data's."""
        asked = replace(asked, column=asked.column or self._reading.column)
        return given.reading(
            asked, "columns" if any(f.suffix for f in given.files) else str(self._reading.format)
        )

    def _examples(self, examples: Sequences, asked: Reading) -> Iterator[Record]:
        given = Input.of(examples)
        if given.files:
            return given.records(self._file_reading(given, asked), [])
        return (Record(n, join_example(n, item)) for n, item in enumerate(given.sequences, 1))

    def _evaluate(self, examples: Sequences, asked: Reading) -> dict[str, float]:
        totals = np.zeros(5, np.int64)
        for batch in batches(self._examples(examples, asked)):
            corpus, pairs = _encoded([record.symbols for record in batch])
            mistakes = self._trained.mistakes(corpus, pairs)
            unseen = np.array(
                [0, *(not self._trained.lexicon.knows(split_pair(p)[0]) for p in pairs)]
            )
            totals += (
                len(corpus),
                corpus.lengths.sum(),
                unseen[corpus.text].sum(),
                mistakes.sum(),
                (mistakes > 0).sum(),
            )
        sequences, symbols, unseen_inputs, wrong_symbols, wrong_sequences = totals.tolist()
        if not symbols:
            raise InputError("There are no tagged symbols to evaluate.")
        return {
            "symbol_accuracy": 1 - wrong_symbols / symbols,
            "sequence_accuracy": 1 - wrong_sequences / sequences,
            "sequences": sequences,
            "symbols": symbols,
            "unseen_symbols": unseen_inputs,
        }


def _encoded(sequences: list[Sequence[str]]) -> tuple[Corpus, list[str]]:
    alphabet = list(dict.fromkeys(chain.from_iterable(sequences)))
    return Corpus.encode(sequences, alphabet), alphabet
