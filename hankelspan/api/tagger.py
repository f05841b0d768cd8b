"""A trained sequence tagger."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from io import TextIOBase
from itertools import chain, islice
from os import PathLike
from typing import Any, Literal, Unpack

import numpy as np

from hankelspan.api.keywords import Sequences, TaggedLayout
from hankelspan.api.moved import exported
from hankelspan.api.parameters import DataLayout, documented, refuse_unknown
from hankelspan.api.saved import Saved
from hankelspan.api.scoring import read_records
from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.cluster.memory import machine_memory
from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Needs, excerpt
from hankelspan.formats.tagged import Sentence, TagLabels
from hankelspan.learners.tagger.recovery import recover, recovery_bytes, tabulate
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.learners.tagger.trained import TrainedTagger
from hankelspan.limits import format_bytes
from hankelspan.notes import note
from hankelspan.options.learning import TaggerOptions
from hankelspan.options.reading import TAGGED_READING, TaggedFormat
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import Corpus, split_pair
from hankelspan.sequences.shards import batches

_BATCH_SENTENCES = 2000


@exported
class Tagger(Saved):
    """A trained tagger, made by `train_tagger` and `load`."""

    _file_kind = "tagger"

    @property
    def method(self) -> str:
        """How it was trained: "factored", "convex", "spectral" or "hmm"."""
        return self._trained.method

    @property
    def tags(self) -> list[str]:
        """The tags of the training data."""
        return list(self._trained.lexicon.tags)

    @property
    def held_out(self) -> dict[str, Any] | None:
        """The held-out accuracy of the tagger and of a baseline; None if unmeasured.

        The keys are those that `inspect --json` prints.
        """
        return asdict(self._trained.assessment) if self._trained.assessment else None

    def __repr__(self) -> str:
        return f"<Tagger: {self.method}, {len(self.tags)} tags>"

    @documented(TAGGED_READING)
    def tag(
        self,
        sequences: Iterable[Any] | PathLike[str],
        *,
        format: TaggedFormat | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[TaggedLayout],
    ) -> list[list[str]]:
        """Return the best tags for each sequence of inputs.

        sequences: Files as `Path`s, or an iterable. A tagger of words cuts a string at spaces.
        """
        if isinstance(sequences, str | TextIOBase):
            raise InputError("tag takes a list of sequences, or a file as a pathlib.Path.")
        given = self._input(sequences, format, encoding, layout, "ignored")
        if given.files:
            return [tags for _, tags in self._tag_files(given)]
        inputs = ([record.symbols for record in batch] for batch in batches(given.values))
        return [tags for batch in inputs for tags in self._tag_batch(batch)]

    @documented(TAGGED_READING)
    def tag_text(
        self,
        path: str | PathLike[str],
        *,
        format: TaggedFormat | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[TaggedLayout],
    ) -> Iterator[str]:
        """Tag a file, and yield its text a sentence at a time, with the tags filled in or replaced.

        path: The file, with or without a column of tags.
        """
        given = self._input(as_path(path), format, encoding, layout, "ignored")
        inputs = unseen = 0
        for sentence, tags in self._tag_files(given):
            inputs += len(tags)
            unseen += len(tags) - sum(map(self._trained.lexicon.knows, sentence.inputs))
            yield sentence.retagged(tags)
        if unseen:
            note(f"{unseen:,} of {inputs:,} inputs were unseen in training.")

    @documented(TAGGED_READING)
    def evaluate(
        self,
        examples: Sequences,
        *,
        format: TaggedFormat | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[TaggedLayout],
    ) -> dict[str, float]:
        """Measure accuracy by symbol and by sequence.

        examples: Files, pairs (inputs, tags), or sentences of (input, tag) pairs.
        """
        given = self._input(examples, format, encoding, layout, "required")
        trained, totals, gold = self._trained, Counter[str](), set[str]()
        for batch in batches(read_records(given)):
            corpus, pairs = _encode([record.symbols for record in batch])
            mistakes = trained.mistakes(corpus, pairs)
            unseen = [False, *(not trained.lexicon.knows(split_pair(pair)[0]) for pair in pairs)]
            gold.update(split_pair(pair)[1] for pair in pairs)
            totals.update(
                sequences=len(corpus),
                symbols=int(corpus.lengths.sum()),
                wrong_symbols=int(mistakes.sum()),
                wrong_sequences=int((mistakes > 0).sum()),
                unseen_symbols=int(np.take(unseen, corpus.text).sum()),
            )
        if not totals["symbols"]:
            raise InputError("There are no tagged symbols to evaluate.")
        self._check_gold_tags(gold)
        return {
            "symbol_accuracy": 1 - totals.pop("wrong_symbols") / totals["symbols"],
            "sequence_accuracy": 1 - totals.pop("wrong_sequences") / totals["sequences"],
            **totals,
        }

    def to_automaton(self, states: int | None = None) -> Automaton:
        """Return a weighted automaton whose weight for a k-gram is the tagger's score for it.

        Its symbols are "input<TAB>tag", and "" for the boundary of a sequence. Only "convex" and
        "spectral" taggers have k-gram scores; the others raise `InputError`.

        states: The most states to keep. By default, the `states` given in training; if none were,
            as many as reproduce the scores exactly.
        """
        lexicon, table = self._trained.lexicon, self._table()
        if states is None and self._trained.operators:
            return self._trained.operators.with_names(lexicon.pair_names())
        states = TaggerOptions(states=states).states
        needed = recovery_bytes(lexicon.pairs, table.lengths[-1], len(table.lengths) > 1, states)
        if needed > machine_memory():
            raise InputError(
                f"The operator model needs about {format_bytes(needed)} of memory, which is "
                "more than "
                f"this machine has. Ask for fewer states, or train with {option('states')}."
            )
        return recover(table, states).with_names(lexicon.pair_names())

    def with_automaton(self, automaton: Automaton) -> "Tagger":
        """Return a copy of the tagger that takes its k-gram scores from an automaton's weights.

        Only a "convex" or "spectral" tagger has such scores; the others raise `InputError`.

        automaton: An automaton over the symbols of `to_automaton`.
        """
        check_automaton(automaton)
        table = tabulate(automaton, self._trained.lexicon.pair_names(), self._table().lengths)
        trained = replace(self._trained, table=table, operators=None)
        return Tagger(replace(self._saved, trained=trained))

    @property
    def _trained(self) -> TrainedTagger:
        """The trained tagger that the file holds, with its lexicon and scores."""
        assert self._saved.trained is not None
        return self._saved.trained

    def _input(
        self,
        data: Sequences,
        format: TaggedFormat | None,
        encoding: str,
        layout: Mapping[str, Any],
        tags: Literal["required", "ignored"],
    ) -> Input:
        """Open data to be read as the training data was, unless the other arguments say otherwise.

        `tags` says whether gold tags are required or ignored. If the tagger was trained on words, a
        sequence given as one string is split at spaces.
        """
        refuse_unknown(layout, TAGGED_READING)
        asked = DataLayout.of({**layout, "format": format, "encoding": encoding}, tagged=True)
        lexicon, stored = self._trained.lexicon, self._saved.reading
        if stored.format != "conllu":
            stored = replace(stored, format="columns" if lexicon.has_word_inputs else "jsonl")
        needs = Needs(TagLabels(frozenset(lexicon.tags)), tags, stored)
        return Input.of(data, asked.reading, needs, asked.padding)

    def _tag_batch(self, sequences: Sequence[Sequence[str]]) -> list[list[str]]:
        """Return the best tags of each sequence."""
        corpus, symbols = _encode(sequences)
        numbers = self._trained.tag_numbers(corpus.text, symbols)
        names = np.array(["", *self._trained.lexicon.tags], object)[numbers]
        return [tags[1:].tolist() for tags in np.split(names, corpus.bounds[1:])[:-1]]

    def _tag_files(self, given: Input) -> Iterator[tuple[Sentence, list[str]]]:
        """Yield each sentence of the files with its best tags."""
        sentences = given.reader().sentences()
        while batch := list(islice(sentences, _BATCH_SENTENCES)):
            yield from zip(batch, self._tag_batch([each.inputs for each in batch]), strict=True)
        for message in given.notes:
            note(message)

    def _check_gold_tags(self, gold: set[str]) -> None:
        """Warn of gold tags that training never saw, and refuse the data if it saw none of them."""
        new = gold.difference(self.tags)
        if new == gold:
            raise InputError(
                f"Training saw none of the tags, such as {excerpt(min(new))}. Check their "
                f"letter case, and {option('column')}."
            )
        if new:
            note(
                f"Training never saw {len(new):,} of the {len(gold):,} gold tags, such as "
                f"{excerpt(min(new))}; these count as errors."
            )

    def _table(self) -> ScoreTable:
        """Return the table of k-gram scores, or raise `InputError` if the method has none."""
        if self._trained.table is None:
            raise InputError(
                f"The {self.method} tagger has no operator model. Train with "
                f"{option('method', 'convex')}."
            )
        return self._trained.table


def _encode(sequences: Sequence[Sequence[str]]) -> tuple[Corpus, list[str]]:
    """Return the sequences as a corpus over their own symbols, and that alphabet."""
    alphabet = list(dict.fromkeys(chain.from_iterable(sequences)))
    return Corpus.encode(sequences, alphabet), alphabet
