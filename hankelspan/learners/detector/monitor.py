"""Anomaly measures of running cases, which are updated at each event and never fall."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.learners.detector.balances import imbalance
from hankelspan.learners.detector.views import END, LATE, REASONS, STRETCH, Views
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.kneser_ney import interpolate
from hankelspan.sequences.substrings import advance_nodes, start_nodes

# The reason for an alarm of each measure, in the order of their columns. The end has a measure of
# its own, since in many logs it is the most surprising step, and would hide those before it.
RUNNING_REASONS = REASONS["symbol"], REASONS["stretch"], REASONS["relations"], END, LATE
_MEASURES = len(RUNNING_REASONS)


class Arrivals(NamedTuple):
    """Events of several cases, in the order in which they came. The symbol 0 ends a case.

    For each there is its case's slot in a `Monitor`, its position in that case, its symbol, the
    symbol before, and the seconds since that one or NaN.
    """

    slots: Array
    positions: Array
    symbols: Array
    previous: Array
    waits: Array

    @classmethod
    def of(cls, corpus: Corpus) -> Arrivals:
        """Convert a corpus to a stream of events: each sequence's symbols, and then its end.

        The sequences follow one another, so all of them use the monitor's case slot 0.
        """
        text = corpus.text
        positions = np.arange(len(text) - 1) - np.repeat(corpus.bounds[:-1], corpus.lengths + 1)
        return cls(np.zeros_like(positions), positions, text[1:], text[:-1], corpus.waits)


class Monitor:
    """What a detector's `Views` need to remember of some running cases: a fixed amount for each."""

    def __init__(self, views: Views) -> None:
        """Create a monitor that scores running cases with the models `views`, and has no case yet.

        Each case will get a row in the four arrays of `_state`: the n-gram model's nodes, the
        counts of symbols, the latest surprisals, and the highest value of each anomaly score so
        far.
        """
        assert views.balances
        self._views = views
        widths = views.order.substrings.depth + 1, len(views.balances.table), STRETCH, _MEASURES
        kinds = np.int32, np.int32, np.float32, np.float64
        self._state = [np.zeros((0, n), kind) for n, kind in zip(widths, kinds, strict=True)]

    def advance(self, arrivals: Arrivals) -> tuple[Array, Array]:
        """Feed events to their cases; return (anomaly scores, n-gram context) for each event.

        The scores have a column for each of `RUNNING_REASONS`, with its highest value in the case
        so far. The last, lateness, is left out if the detector has no times. A context is the trie
        node of the symbols before the event, for `KneserNey.likeliest_after`. An event at position
        0 starts a new case in its slot.
        """
        views, tree = self._views, self._views.order.substrings
        assert views.balances
        if (missing := int(arrivals.slots.max(initial=0)) + 1 - len(self._state[0])) > 0:
            more = max(missing, len(self._state[0]) // 2)
            self._state = [np.pad(each, ((0, more), (0, 0))) for each in self._state]
        values = np.zeros((len(arrivals.slots), _MEASURES))
        if views.lateness:
            values[:, -1] = views.lateness.of(arrivals.previous, arrivals.symbols, arrivals.waits)
        symbols = views.training_codes[arrivals.symbols]
        ngrams = tree.firsts, tree.symbols, views.order.interpolation_weights, views.order.floor
        balances = views.balances.columns, views.balances.table
        events = arrivals.slots, arrivals.positions, symbols
        nodes, counts, recent, highest = self._state
        contexts = _advance(*ngrams, *balances, nodes, counts, recent, highest, *events, values)
        return values if views.lateness else values[:, :-1], contexts

    def copy(self) -> Monitor:
        """Return a monitor of the same cases, whose `advance` leaves this one unchanged."""
        other = Monitor(self._views)
        other._state = [each.copy() for each in self._state]
        return other


def lifetime_values(views: Views, corpus: Corpus, growth: float = 1.0) -> Array:
    """Return the peak of each running anomaly score in each sequence, as sequences × scores.

    `views` are the models that score. With `growth`, the peaks are raised to upper estimates for
    models fitted on that many times as much data.
    """
    values: Array = Monitor(views).advance(Arrivals.of(corpus))[0][corpus.bounds[1:] - 1]
    values[:, : _MEASURES - 1] += np.log(growth)
    return values


@kernel
def _advance(
    firsts: Array,
    trie_symbols: Array,
    weights: Array,
    floor: float,
    columns: Array,
    table: Array,
    nodes: Array,
    counts: Array,
    recent: Array,
    highest: Array,
    slots: Array,
    positions: Array,
    symbols: Array,
    values: Array,
) -> Array:
    """Score a batch of events for anomalies; return the n-gram trie node of each one's context.

    Event i is `symbols[i]` at `positions[i]` of the case (sequence) `slots[i]`. `values[i]` gets
    that case's highest scores so far; on entry, its last column holds the event's lateness. The
    cases' state, `nodes` to `highest`, is updated in place. `firsts` to `floor` are a `KneserNey`
    n-gram model, and `columns` and `table` a `Balances` model of symbol counts.
    """
    contexts = zeros(len(slots), np.int32)
    after = empty(nodes.shape[1], np.int32)
    probabilities = empty(len(after) - 1, np.float32)
    for i in range(len(slots)):
        slot, symbol = slots[i], symbols[i]
        before = nodes[slot]
        if positions[i] == 0:
            start_nodes(firsts, trie_symbols, before)
            counts[slot], recent[slot], highest[slot] = 0, 0, 0
        advance_nodes(firsts, trie_symbols, before, symbol, after)
        interpolate(weights, floor, before, after, probabilities)
        logs = 0.0
        for k in range(1, len(probabilities)):
            logs += np.log(probabilities[k])
            if before[k] >= 0 and firsts[before[k] + 1] > firsts[before[k]]:
                contexts[i] = before[k]
        for k in range(len(after)):
            before[k] = after[k]
        recent[slot, positions[i] % STRETCH] = -logs / (len(probabilities) - 1)
        values[i, 0] = -np.log(probabilities[-1])
        for k in range(STRETCH):
            values[i, 1] += recent[slot, k]
        values[i, 2] = imbalance(table[columns[symbol]], counts[slot])
        counts[slot, columns[symbol]] += 1
        if symbol == 0:
            values[i, 3] = max(values[i, 0], values[i, 2])
            values[i, 0] = values[i, 1] = values[i, 2] = 0
        for k in range(_MEASURES):
            highest[slot, k] = values[i, k] = max(values[i, k], highest[slot, k])
    return contexts
