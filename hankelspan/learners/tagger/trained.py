"""A trained tagger, and the settings that training tries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.tagger.factored import Factored
from hankelspan.learners.tagger.hmm import HiddenMarkov
from hankelspan.learners.tagger.lexicon import Lexicon
from hankelspan.learners.tagger.recovery import TaggerOperators
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.models.assessment import Assessment
from hankelspan.options.learning import TaggerOptions
from hankelspan.sequences.corpus import Corpus, split_pair

_TAUS = {
    "factored": [8.0, 2.0, 4.0, 16.0],
    "weighted": [5.0, 2.0, 3.5, 7.0],
    "nuclear": [6.0, 1.5, 3.0, 9.0],
    "l2": [1.0, 0.1, 0.3, 3.0],
}


@dataclass(frozen=True)
class TaggerSetting:
    """The penalty's weight, and its accuracy by symbol on held-out data."""

    tau: float
    accuracy: float | None = None


def settings_to_try(options: TaggerOptions) -> list[TaggerSetting]:
    """The first is the one to use where no data can be held out."""
    taus = _TAUS["factored" if options.method == "factored" else str(options.penalty)]
    return list(map(TaggerSetting, taus if options.tau is None else [float(options.tau)]))


@dataclass(frozen=True)
class TrainedTagger:
    """One of `table`, `factored` and `hmm` is set. `chosen` is the winner among `tried`.

    With `operators`, the table holds that model's weights.
    """

    method: str
    lexicon: Lexicon
    table: ScoreTable | None = None
    factored: Factored | None = None
    chosen: TaggerSetting | None = None
    tried: list[TaggerSetting] = field(default_factory=list)
    operators: TaggerOperators | None = None
    hmm: HiddenMarkov | None = None
    assessment: Assessment | None = None

    def tag_numbers(self, text: Array, symbols: Sequence[str]) -> Array:
        """Each place's tag, counted from 1, for a `Corpus.text` over the input `symbols`."""
        inputs = self.lexicon.numbers(symbols)[text]
        if model := self.factored or self.hmm:
            return self.lexicon.tag_of[model.decode(self.lexicon, inputs)]
        assert self.table is not None
        return self.lexicon.tag_of[self.table.decode(inputs, self.lexicon.first)]

    def mistakes(self, corpus: Corpus, pairs: Sequence[str]) -> Array:
        """How many tags are wrong in each sequence of a corpus of `pairs`."""
        numbers = {tag: number for number, tag in enumerate(self.lexicon.tags, 1)}
        parted = list(map(split_pair, pairs))
        gold = np.array([0, *(numbers.get(tag, -1) for _, tag in parted)])[corpus.text]
        found = self.tag_numbers(corpus.text, [symbol for symbol, _ in parted])
        return np.add.reduceat(found != gold, corpus.bounds[:-1], dtype=np.int64)
