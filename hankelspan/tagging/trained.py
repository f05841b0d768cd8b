"""A trained tagger, and the settings that training tries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus, split_pair
from hankelspan.models.assessment import Assessment
from hankelspan.options.learning import TaggerOptions
from hankelspan.tagging.factored import Factored
from hankelspan.tagging.hmm import HiddenMarkov
from hankelspan.tagging.lexicon import Lexicon
from hankelspan.tagging.recovery import Operators
from hankelspan.tagging.table import Table

_TAUS = {
    "factored": [8.0, 2.0, 4.0, 16.0],
    "weighted": [5.0, 2.0, 3.5, 7.0],
    "nuclear": [6.0, 1.5, 3.0, 9.0],
    "l2": [1.0, 0.1, 0.3, 3.0],
}


@dataclass(frozen=True)
class Setting:
    """The penalty's weight, and its accuracy by symbol on held-out data."""

    tau: float
    accuracy: float | None = None


def settings_to_try(options: TaggerOptions) -> list[Setting]:
    """The first is the one to use where no data can be held out."""
    taus = _TAUS["factored" if options.method == "factored" else str(options.penalty)]
    return list(map(Setting, taus if options.tau is None else [float(options.tau)]))


@dataclass(frozen=True)
class Trained:
    """One of `table`, `factored` and `hmm` is set. `chosen` is the winner among `tried`.

    With `operators`, the table holds that model's weights.
    """

    method: str
    lexicon: Lexicon
    table: Table | None = None
    factored: Factored | None = None
    chosen: Setting | None = None
    tried: list[Setting] = field(default_factory=list)
    operators: Operators | None = None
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
