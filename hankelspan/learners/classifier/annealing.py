"""Search for a small automaton whose states tell the classes apart.

Unlike merging, this bears wrong labels, and needs no examples that share long prefixes.
"""

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.expert import LabelledCorpus

_STATES = (2, 2, 3, 3, 4, 4, 6, 6, 8, 12)
_ROWS = 300  # the shortest examples of each class, about so many in all, judge a change
_TRIES = 500  # for each state
_STEPS = 40_000_000  # symbols read in one search, at most


def annealed(sample: LabelledCorpus, seed: int) -> list[Array]:
    """The moves that each search ends with. Every second one starts with all symbols ignored."""
    generator, symbols = np.random.default_rng(seed), sample.corpus.symbols
    columns, starts, targets = _by_place(_shortest(sample))
    found = [np.zeros((1, symbols + 2), np.int32)]
    for search, states in enumerate(_STATES):
        moves = np.repeat(np.arange(states, dtype=np.int32), symbols + 2).reshape(states, -1)
        if search % 2:
            moves[:, 1:-1] = generator.integers(states, size=(states, symbols))
        tries = min(_TRIES * states, _STEPS // max(len(columns), 1))
        draws = generator.random((tries, states + 3))
        found.append(_anneal(moves, columns, starts, targets, sample.classes, draws))
    return found


def _shortest(sample: LabelledCorpus) -> LabelledCorpus:
    """Half from the shortest, where a rule shows most plainly, and half from the shorter half."""
    order = np.argsort(sample.corpus.lengths, kind="stable")
    rest = order[_ROWS // 2 :]
    spread = rest[:: max(len(rest) // _ROWS, 1)]
    return sample.first(np.append(order[: _ROWS // 2], spread), _ROWS)


def _by_place(sample: LabelledCorpus) -> tuple[Array, Array, Array]:
    """All first symbols, all second ones and so on, the longest sequence first; where each place
    starts; and the classes in that order. Reading sequences side by side is several times quicker.
    """
    corpus = sample.corpus
    order = np.argsort(-corpus.lengths, kind="stable")
    rows = np.repeat(np.arange(len(corpus)), corpus.lengths)
    at = np.flatnonzero(corpus.text)
    places = at - corpus.bounds[rows] - 1
    columns = corpus.text[at[np.lexsort((np.argsort(order)[rows], places))]].astype(np.uint8)
    return columns, np.append(0, np.bincount(places).cumsum()), sample.targets[order]


@kernel
def _doubt(
    moves: Array, columns: Array, starts: Array, targets: Array, counts: Array, spread: Array
) -> float:
    """The entropy of the classes given the last state, summed. `spread[n]` is n ln n."""
    states = np.zeros(len(targets), np.uint32)
    for place in range(len(starts) - 1):
        column = columns[starts[place] : starts[place + 1]]
        for row in range(len(column)):
            states[row] = moves[states[row], column[row]]
    counts[:] = 0
    for row in range(len(targets)):
        counts[states[row], targets[row]] += 1
    doubt = 0.0
    for state in range(len(counts)):
        total = 0
        for count in counts[state]:
            total, doubt = total + count, doubt - spread[count]
        doubt += spread[total]
    return doubt


@kernel
def _anneal(
    moves: Array, columns: Array, starts: Array, targets: Array, classes: int, draws: Array
) -> Array:
    """The best moves met. A change redraws one move, or all moves by one symbol. After one of
    those that did not help the moves are put back; a single move may also make things worse."""
    states, symbols = len(moves), moves.shape[1] - 2
    counts, spread = np.zeros((states, classes), np.int64), np.zeros(len(targets) + 1)
    for n in range(1, len(spread)):
        spread[n] = n * np.log(n)
    best = moves.copy()
    doubt = lowest = _doubt(moves, columns, starts, targets, counts, spread)
    for draw in draws:
        symbol, state = 1 + int(draw[-1] * symbols), int(draw[-2] * states * 1.5)
        changed = moves.copy()
        for each in range(states):
            if each == state or state >= states:
                changed[each, symbol] = int(draw[each] * states)
        now = _doubt(changed, columns, starts, targets, counts, spread)
        if now <= doubt - (3 if state >= states else 2 * np.log(draw[-3])):
            moves, doubt = changed, now
        if doubt < lowest:
            best, lowest = moves, doubt
        if lowest < 1e-9:
            break
    return best
