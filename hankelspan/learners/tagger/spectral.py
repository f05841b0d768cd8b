"""The classic baseline: a spectral model of sequences of pairs, as a table of log-probabilities."""

from collections.abc import Sequence

import numpy as np

from hankelspan.learners.tagger.lexicon import Lexicon
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.models.window import Window


def table_of_window(
    window: Window, alphabet: Sequence[str], lexicon: Lexicon, order: int
) -> ScoreTable:
    """log P(c | the `order` - 1 pairs before). The pair of an unseen input costs nothing."""
    codes = {"": 0, **{pair: code for code, pair in enumerate(alphabet, 1)}}
    symbols = np.array(
        [codes.get(name, window.outcomes) for name in lexicon.pair_names()], np.int32
    )

    def after(before: int) -> np.ndarray:
        memory = window.begin(len(symbols))
        memory[:, -1] = before
        logs = np.log(window.advance(memory, symbols)[1])[:, (symbols - 1) % window.outcomes]
        return logs * (symbols < window.outcomes)

    table, opening = ScoreTable.zeros(lexicon.pairs, [order]), after(0)
    if order == 2:
        table.grams[1][:] = opening
    else:
        for pair, symbol in enumerate(symbols):
            table.grams[2][pair] = after(symbol)
        table.grams[2][0] += opening[0][:, None]
    return table.rounded()
