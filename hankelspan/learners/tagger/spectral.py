"""The spectral tagger: a window model of (input, tag) pairs, as a table of log-probabilities."""

from collections.abc import Sequence

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.tagger.lexicon import Lexicon
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.models.window import Window


def table_of_window(
    window: Window, alphabet: Sequence[str], lexicon: Lexicon, order: int
) -> ScoreTable:
    """Return a tagger's score table of log P(pair | the `order` - 1 pairs before it).

    A pair is an input with its tag, and `lexicon` lists those to tabulate. The probabilities come
    from the model `window`, whose symbols are the pairs in `alphabet`. The pair of an unseen input
    scores 0. A sequence's first pair ends no trigram, so at order 3 its log-probability is added to
    the trigram that begins with the boundary.
    """
    codes = {"": 0, **{pair: code for code, pair in enumerate(alphabet, 1)}}
    symbols = np.array(
        [codes.get(name, window.outcomes) for name in lexicon.pair_names()], np.int32
    )

    def log_probabilities(a: int) -> Array:
        """Return the matrix of log P(c | a, b), with a row for each b and a column for each c.

        All three are input-tag pairs, and `a` is given by its number in the window model. The
        column of a pair that the model does not know is 0.
        """
        memory = window.begin(len(symbols))
        memory[:, -1] = a
        logs = np.log(window.advance(memory, symbols)[1])[:, (symbols - 1) % window.outcomes]
        return logs * (symbols < window.outcomes)

    table = ScoreTable.zeros(lexicon.pairs, [order])
    after_boundary = log_probabilities(0)
    if order == 2:
        table.grams[1][:] = after_boundary
    else:
        for pair, symbol in enumerate(symbols):
            table.grams[2][pair] = log_probabilities(symbol)
        table.grams[2][0] += after_boundary[0][:, None]
    return table.rounded()
