"""Simulated annealing: a search for a small DFA whose states tell the classes apart.

Unlike state merging, it tolerates wrong labels, and needs no examples that share long prefixes.
"""

import numpy as np

from hankelspan.allocation import zeros
from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.expert import LabelledCorpus

_STATES = (2, 2, 3, 3, 4, 4, 6, 6, 8, 12)  # of each search
_EXAMPLES = 300  # about so many short examples judge a change
_PROPOSALS = 500  # for each state
_MAX_SYMBOLS_READ = 40_000_000  # in one search
_TEMPERATURE = 2  # nats, for a change of one transition
_MIN_GAIN = 3  # nats, for a change of all transitions by one symbol


def anneal_dfas(sample: LabelledCorpus, seed: int) -> list[Array]:
    """Search for DFAs that predict the class, by simulated annealing; return their tables.

    They are scored on at most `_EXAMPLES` short examples. The one-state DFA is included, with the
    best DFA of each search. The searches start alternately from self-loops, which ignore all
    symbols, and from random transitions. `table[state, symbol]` is the next state.
    """
    generator = np.random.default_rng(seed)
    symbols = sample.corpus.symbols
    columns, starts, targets = _by_position(_short_examples(sample))
    tables = [np.zeros((1, symbols + 2), np.int32)]
    for search, states in enumerate(_STATES):
        transitions = np.repeat(np.arange(states, dtype=np.int32), symbols + 2).reshape(states, -1)
        if search % 2:
            transitions[:, 1:-1] = generator.integers(states, size=(states, symbols))
        proposals = min(_PROPOSALS * states, _MAX_SYMBOLS_READ // max(len(columns), 1))
        draws = generator.random((proposals, states + 3))
        tables.append(_anneal(transitions, columns, starts, targets, sample.classes, draws))
    return tables


def _short_examples(sample: LabelledCorpus) -> LabelledCorpus:
    """Return a subsample of short examples, on which annealing scores its DFAs.

    Half are the shortest, where a rule shows most plainly. The others are spread over the shorter
    half of the rest.
    """
    order = np.argsort(sample.corpus.lengths, kind="stable")
    rest = order[_EXAMPLES // 2 :]
    spread = rest[:: max(len(rest) // _EXAMPLES, 1)]
    return sample.first(np.append(order[: _EXAMPLES // 2], spread), _EXAMPLES)


def _by_position(sample: LabelledCorpus) -> tuple[Array, Array, Array]:
    """Transpose the sequences, as reading them side by side is several times quicker.

    Returns all first symbols, all second symbols and so on, with the longest sequence first; the
    index at which each position starts; and the sequences' classes in that order.
    """
    corpus = sample.corpus
    order = np.argsort(-corpus.lengths, kind="stable")
    rows = np.repeat(np.arange(len(corpus)), corpus.lengths)
    indices = np.flatnonzero(corpus.text)
    positions = indices - corpus.bounds[rows] - 1
    transposed = indices[np.lexsort((np.argsort(order)[rows], positions))]
    starts = np.append(0, np.bincount(positions).cumsum())
    return corpus.text[transposed].astype(np.uint8), starts, sample.targets[order]


@kernel
def _conditional_entropy(
    transitions: Array, columns: Array, starts: Array, targets: Array, counts: Array, n_log_n: Array
) -> float:
    """Run a DFA on the examples; return the entropy of the class given the final state.

    The entropy is in nats, summed over the examples. `columns`, `starts` and `targets` are the
    result of `_by_position`. `counts` is scratch space of states × classes, and `n_log_n[n]` is n
    ln n.
    """
    states = zeros(len(targets), np.uint32)
    for position in range(len(starts) - 1):
        column = columns[starts[position] : starts[position + 1]]
        for row in range(len(column)):
            states[row] = transitions[states[row], column[row]]
    counts[:] = 0
    for row in range(len(targets)):
        counts[states[row], targets[row]] += 1
    entropy = 0.0
    for state in range(len(counts)):
        total = 0
        for count in counts[state]:
            total += count
            entropy -= n_log_n[count]
        entropy += n_log_n[total]
    return entropy


@kernel
def _anneal(
    transitions: Array, columns: Array, starts: Array, targets: Array, classes: int, draws: Array
) -> Array:
    """Anneal a DFA from the table `transitions`, and return the best table that was met.

    The best has the least entropy of the class given the final state, on the examples `columns`,
    `starts` and `targets` from `_by_position`.

    A row of `draws` holds the uniform random numbers of one proposal. Two proposals in three redraw
    one transition, and are accepted by the Metropolis rule at a fixed temperature. The others
    redraw all transitions by one symbol, and are accepted only if they clearly help.
    """
    states = len(transitions)
    symbols = transitions.shape[1] - 2
    counts = zeros((states, classes), np.int64)
    n_log_n = zeros(len(targets) + 1)
    for n in range(1, len(n_log_n)):
        n_log_n[n] = n * np.log(n)
    best = transitions.copy()
    entropy = lowest = _conditional_entropy(transitions, columns, starts, targets, counts, n_log_n)
    for draw in draws:
        symbol = 1 + int(draw[-1] * symbols)
        state = int(draw[-2] * states * 1.5)
        all_states = state >= states
        proposal = transitions.copy()
        for source in range(states):
            if source == state or all_states:
                proposal[source, symbol] = int(draw[source] * states)
        proposed = _conditional_entropy(proposal, columns, starts, targets, counts, n_log_n)
        if proposed <= entropy - (_MIN_GAIN if all_states else _TEMPERATURE * np.log(draw[-3])):
            transitions, entropy = proposal, proposed
        if entropy < lowest:
            best, lowest = transitions, entropy
        if lowest < 1e-9:
            break
    return best
