"""A trained tagger, and the settings that training tries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.tagger.factored import FactoredTagger
from hankelspan.learners.tagger.hmm import HiddenMarkov
from hankelspan.learners.tagger.lexicon import Lexicon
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
    """A penalty weight τ to try, and once tried its accuracy by symbol on held-out data."""

    tau: float
    accuracy: float | None = None


def settings_to_try(options: TaggerOptions) -> list[TaggerSetting]:
    """Return a setting for each penalty weight τ to compare, or only for the user's τ if given.

    The first is the one to use if no data is held out.
    """
    taus = _TAUS["factored" if options.method == "factored" else str(options.penalty)]
    return list(map(TaggerSetting, taus if options.tau is None else [float(options.tau)]))


@dataclass(frozen=True)
class TrainedTagger:
    """A tagger of any method, as a model file stores it.

    Exactly one of `table`, `factored` and `hmm` is set. `chosen` is the best of the settings
    `tried`. If there are `operators`, with a matrix for each pair, `table` holds their weights.
    """

    method: str
    lexicon: Lexicon
    table: ScoreTable | None = None
    factored: FactoredTagger | None = None
    chosen: TaggerSetting | None = None
    tried: list[TaggerSetting] = field(default_factory=list)
    operators: Operators | None = None
    hmm: HiddenMarkov | None = None
    assessment: Assessment | None = None

    def tag_numbers(self, text: Array, symbols: Sequence[str]) -> Array:
        """Return the predicted tag's number at each position of `text`, a `Corpus.text`.

        `symbols` is the alphabet of `text`. Tags count from 1, and a sequence boundary gets 0.
        """
        inputs = self.lexicon.numbers(symbols)[text]
        if model := self.factored or self.hmm:
            return self.lexicon.tag_of[model.decode(self.lexicon, inputs)]
        assert self.table is not None
        return self.lexicon.tag_of[self.table.decode(inputs, self.lexicon.first)]

    def mistakes(self, corpus: Corpus, pairs: Sequence[str]) -> Array:
        """Tag a labelled corpus, and return the number of wrong tags in each sequence.

        `pairs` is the corpus's alphabet, whose symbols are each an input joined with its correct
        tag.
        """
        numbers = {tag: number for number, tag in enumerate(self.lexicon.tags, 1)}
        split = list(map(split_pair, pairs))
        gold = np.array([0, *(numbers.get(tag, -1) for _, tag in split)])[corpus.text]
        predicted = self.tag_numbers(corpus.text, [symbol for symbol, _ in split])
        return np.add.reduceat(predicted != gold, corpus.bounds[:-1], dtype=np.int64)
