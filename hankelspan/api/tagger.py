"""A trained sequence tagger."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from io import TextIOBase
from os import PathLike
from typing import Any, Literal, TypedDict, Unpack

from hankelspan.api import labelling
from hankelspan.api.moved import exported
from hankelspan.api.parameters import described
from hankelspan.api.saved import Saved
from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.cluster.memory import machine_memory
from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.formats.records import Needs
from hankelspan.formats.shards import batches
from hankelspan.formats.tagged import Tags
from hankelspan.learners.tagger.recovery import recover, recovery_bytes, tabulate
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.learners.tagger.trained import TrainedTagger
from hankelspan.limits import gigabytes
from hankelspan.options.learning import TaggerOptions
from hankelspan.options.reading import Reading, TaggedFormat


class Layout(TypedDict, total=False):
    """The keywords that say how a tagger's data is laid out, as they do for `train_tagger`."""

    column: str | None
    id_column: str | None
    input_column: str | None
    verbatim: bool
    padding: Any


@exported
class Tagger(Saved):
    """Made by `train_tagger` and `load`."""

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
        """Its accuracy on held-out data beside the baseline's, as `inspect --json` prints them."""
        return asdict(self._trained.assessment) if self._trained.assessment else None

    def __repr__(self) -> str:
        return f"<Tagger: {self.method}, {len(self.tags)} tags>"

    @described
    def tag(
        self,
        sequences: Iterable[Any] | PathLike[str],
        *,
        format: TaggedFormat | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> list[list[str]]:
        """The best tags for each sequence of inputs.

        sequences: Files as `Path`s, or an iterable. A tagger of words cuts a string at spaces.
        """
        if isinstance(sequences, str | TextIOBase):
            raise InputError("tag takes a list of sequences, or a file as a pathlib.Path.")
        given = self._given(sequences, *_asked(format, encoding, **layout), use="ignored")
        if given.files:
            return [tags for _, tags in labelling.tag_files(self._trained, given, self._note)]
        inputs = ([record.symbols for record in batch] for batch in batches(given.values))
        return [tags for batch in inputs for tags in labelling.tag(self._trained, batch)]

    @described
    def evaluate(
        self,
        examples: Sequences,
        *,
        format: TaggedFormat | None = None,
        encoding: str = "utf-8",
        **layout: Unpack[Layout],
    ) -> dict[str, float]:
        """Accuracy by symbol and by sequence."""
        return self._accuracy(examples, *_asked(format, encoding, **layout))

    @described
    def to_automaton(self, states: int | None = None) -> Automaton:
        """Recover the operator model, whose symbols are "input<TAB>tag" and "" for the boundary.

        Its weight of a k-gram is that k-gram's score.

        states: Cut it down to this size. By default it is exact, or as training was told.
        """
        lexicon, table = self._trained.lexicon, self._table()
        if states is None and self._trained.operators:
            return self._trained.operators.named(lexicon.pair_names())
        states = TaggerOptions(states=states).states
        needed = recovery_bytes(lexicon.pairs, table.lengths[-1], len(table.lengths) > 1, states)
        if needed > machine_memory():
            raise InputError(
                f"The operator model needs about {gigabytes(needed)} of memory, which is more than "
                f"this machine has. Ask for fewer states, or train with {option('states')}."
            )
        return recover(table, states).named(lexicon.pair_names())

    @described
    def with_automaton(self, automaton: Automaton) -> "Tagger":
        """A tagger that scores k-grams by other weights.

        automaton: Those weights, over the symbols of `to_automaton`.
        """
        check_automaton(automaton)
        table = tabulate(automaton, self._trained.lexicon.pair_names(), self._table().lengths)
        trained = replace(self._trained, table=table, operators=None)
        return Tagger(replace(self._saved, trained=trained))

    @property
    def _trained(self) -> TrainedTagger:
        assert self._saved.trained is not None
        return self._saved.trained

    def _given(
        self,
        data: Sequences,
        asked: Reading,
        padding: Any = None,
        *,
        use: Literal["required", "ignored"],
    ) -> Input:
        """A tagger of words cuts strings, as a reading of columns does and one of JSON does not."""
        lexicon, own = self._trained.lexicon, self._saved.reading
        if own.format != "conllu":
            own = replace(own, format="columns" if lexicon.of_words else "jsonl")
        return Input.of(data, asked, Needs(Tags(frozenset(lexicon.tags)), use, own), padding)

    def _accuracy(self, data: Sequences, asked: Reading, padding: Any = None) -> dict[str, float]:
        return labelling.evaluate(
            self._trained, self._given(data, asked, padding, use="required"), self._note
        )

    def _table(self) -> ScoreTable:
        if self._trained.table is None:
            raise InputError(
                f"The {self.method} tagger has no operator model. Train with "
                f"{option('method', 'convex')}."
            )
        return self._trained.table


def _asked(
    format: TaggedFormat | None, encoding: str, padding: Any = None, **layout: Any
) -> tuple[Reading, Any]:
    return Reading(format, encoding, tagged=True, **layout), padding
