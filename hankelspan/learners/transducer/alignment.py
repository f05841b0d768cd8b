"""Align inputs with outputs by expectation maximisation (EM) over monotone alignments.

An alignment gives each input symbol a *run*: zero or more consecutive output symbols. The model is
P(run | input symbol). Every input ends with an end marker that can emit a run too, so any two
sequences have an alignment, even if the user's input is empty.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.learners.transducer.hashing import empty_table, extend_key, find_slot
from hankelspan.sequences.corpus import Corpus

# Nats for each symbol of a run after its first. Without it, rare input symbols take all the output.
LONG_RUN_PENALTY = 1.0
MAX_EDGES = 30_000_000  # in one example's lattice, at 24 bytes each
_BAND = 24  # output symbols that an alignment may stray from the diagonal, plus one longest run
_ROUNDS = 10
_FULL_ROUNDS = 2  # the last rounds use every example
_SAMPLE = 20_000  # the earlier rounds use at most this many
_MIN_RUN_LIMIT = 4
_MAX_KEYS = 2**23 - 1
_SMOOTHING = 1e-3
_MIN_POSTERIOR = 1e-12  # the backward pass skips nodes that are less likely
_TIE = 1e-9  # log-weights this close are equal but for rounding


class RunTable(NamedTuple):
    """A hash table keyed by (input symbol, run), with each slot's input symbol and log-weight."""

    keys: Array
    symbols: Array
    weights: Array


def align(inputs: Corpus, outputs: Corpus, report: Callable[[str], object]) -> Array:
    """Align inputs with outputs by EM, and return how many output symbols each input emits.

    There is one such run length for each position of `inputs.text`. The lengths are those of each
    example's Viterbi alignment, among those near the diagonal; long runs are limited and penalised.
    No input may be empty.
    """
    runs = empty_run_table(inputs, outputs)
    sampled = np.arange(len(inputs)) % (1 + len(inputs) // _SAMPLE) == 0
    sample = inputs.select(sampled), outputs.select(sampled)
    for number in range(_ROUNDS):
        report(f"aligning, round {number + 1} of {_ROUNDS}")
        examples = sample if number < _ROUNDS - _FULL_ROUNDS else (inputs, outputs)
        _maximise(runs, expected_counts(runs, *examples) + _SMOOTHING / outputs.symbols**2)
    return viterbi_lengths(runs, inputs, outputs)


def _maximise(runs: RunTable, counts: Array) -> None:
    """Do the M-step: set `runs.weights` to log P(output substring | input symbol), from `counts`.

    `counts` has an entry for each slot of the hash table. Free slots get the lowest weight in the
    table, which a substring inherits when it is first seen.
    """
    used = np.flatnonzero(runs.keys)
    symbols, counts = runs.symbols[used], counts[used]
    log_probabilities = np.log(counts / np.bincount(symbols, counts)[symbols])
    runs.weights[:] = log_probabilities.min()
    runs.weights[used] = log_probabilities


def empty_run_table(inputs: Corpus, outputs: Corpus) -> RunTable:
    """Return an empty hash table for the weights of (input symbol, output substring) pairs.

    It is sized for these examples, up to a limit; pairs that find no slot share one weight. A
    substring (run) is inserted when seen. All log-weights start at 0.
    """
    edges = lattice_sizes(inputs.lengths, outputs.lengths)
    keys = empty_table(min(int(edges.sum()), _MAX_KEYS) // 2 + 256)
    return RunTable(keys, np.zeros(len(keys), np.int32), np.zeros(len(keys)))


def lattice_sizes(input_lengths: Array, output_lengths: Array) -> Array:
    """Estimate the number of edges in each example's alignment lattice."""
    longest = longest_runs(input_lengths, output_lengths)
    nodes = 1 + (input_lengths - 1) * np.minimum(output_lengths + 1, 2 * (_BAND + longest))
    edges: Array = nodes * (longest + 1)
    return edges


def longest_runs(input_lengths: Array, output_lengths: Array) -> Array:
    """Return, for each example, the most output symbols that one input symbol may emit.

    The limit is well above the mean, so that the output fits.
    """
    mean = output_lengths / np.maximum(input_lengths - 1, 1)
    longest: Array = np.maximum(np.ceil(2.5 * mean).astype(np.int64), _MIN_RUN_LIMIT)
    return np.minimum(longest, output_lengths)


def expected_counts(runs: RunTable, inputs: Corpus, outputs: Corpus) -> Array:
    """Do the E-step: return the expected count of each (input symbol, output substring) pair.

    The counts are indexed by the slots of the hash table `runs`, into which new pairs are inserted.
    """
    counts = np.zeros(len(runs.keys))
    _sweep(runs, *_sweep_arguments(inputs, outputs), counts, np.empty(0, np.int32))
    return counts


def viterbi_lengths(runs: RunTable, inputs: Corpus, outputs: Corpus) -> Array:
    """Return how many output symbols each position of `inputs.text` emits in the best alignment."""
    lengths = np.zeros(len(inputs.text), np.int32)
    _sweep(runs, *_sweep_arguments(inputs, outputs), np.empty(0), lengths)
    return lengths


def _sweep_arguments(inputs: Corpus, outputs: Corpus) -> tuple[Array, Array, Array, Array, Array]:
    """Return the arrays that the compiled aligner `_sweep` needs from the examples.

    They are the inputs' text and bounds, the outputs' text and bounds, and for each example the
    most output symbols that one input symbol may emit.
    """
    longest = longest_runs(inputs.lengths, outputs.lengths)
    return inputs.text, inputs.bounds, outputs.text, outputs.bounds, longest


@inline_kernel
def _band(i: int, n: int, m: int, longest: int) -> tuple[int, int]:
    """Return the fewest and most of m output symbols that the first i of n inputs may emit.

    One input emits at most `longest`, and an alignment must stay in a band around the diagonal.
    """
    diagonal = i * m // n
    low = max(0, m - (n - i) * longest, diagonal - _BAND - longest)
    high = min(m, i * longest, diagonal + _BAND + longest)
    return low, high


@kernel
def _lattice(runs: RunTable, x: Array, y: Array, longest: int) -> tuple[Array, Array, int]:
    """Build the lattice of alignments of input `x` with output `y`, adding new runs to `runs`.

    Returns the edges as rows (source, target, slot, run length), their log-weights less the penalty
    for long runs, and the number of nodes. A node stands for i input and j output symbols consumed.
    Edges are sorted by source and lead to later nodes; the first node is the start and the last is
    the end.
    """
    n, m = len(x), len(y)
    size = 0
    for i in range(n):
        low, high = _band(i, n, m, longest)
        size += (high - low + 1) * (longest + 1)
    edges = empty((size, 4), np.int32)
    weights = empty(size)
    keys = runs.keys
    count = node = 0
    for i in range(n):
        low, high = _band(i, n, m, longest)
        next_low, next_high = _band(i + 1, n, m, longest)
        next_offset = node + high - low + 1 - next_low  # node (i + 1, j) is this plus j
        for j in range(low, high + 1):
            key = extend_key(np.uint64(0), x[i])
            for k in range(min(longest, next_high - j) + 1):
                if k:
                    key = extend_key(key, y[j + k - 1])
                if j + k >= next_low:
                    slot = find_slot(keys, key)
                    if keys[slot] == 0 and slot < len(keys) - 1:
                        keys[slot] = key
                        runs.symbols[slot] = x[i]
                    edges[count, 0] = node
                    edges[count, 1] = next_offset + j + k
                    edges[count, 2] = slot
                    edges[count, 3] = k
                    weights[count] = runs.weights[slot] - LONG_RUN_PENALTY * max(k - 1, 0)
                    count += 1
            node += 1
    return edges[:count], weights[:count], node + 1


@inline_kernel
def _log_add(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b)), ignoring a term that is 20 nats or more below the other."""
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low - high > -20 else high


@kernel
def _forward_backward(edges: Array, weights: Array, nodes: int, counts: Array) -> None:
    """Add the posterior probability of each edge of an alignment lattice to its slot in `counts`.

    `edges` has rows (source, target, slot, output length), with the log-`weights`, among `nodes`
    nodes. `forward[v]` is the log-weight of all paths to node v, and `posterior[v]` the probability
    that an alignment passes through v.
    """
    forward = full(nodes, -np.inf)
    forward[0] = 0
    for e in range(len(edges)):
        source, target = edges[e, 0], edges[e, 1]
        forward[target] = _log_add(forward[target], forward[source] + weights[e])
    posterior = zeros(nodes)
    posterior[-1] = 1
    for e in range(len(edges) - 1, -1, -1):
        source, target = edges[e, 0], edges[e, 1]
        if posterior[target] > _MIN_POSTERIOR:
            flow = posterior[target] * np.exp(forward[source] + weights[e] - forward[target])
            posterior[source] += flow
            counts[edges[e, 2]] += flow


@kernel
def _viterbi(edges: Array, weights: Array, nodes: int, lengths: Array) -> None:
    """Fill `lengths` with how many output symbols each input emits on a lattice's best path.

    `edges` has rows (source, target, slot, output length), with the log-`weights`, among `nodes`
    nodes. Of paths that tie, the one that emits its output earliest wins.
    """
    best = full(nodes, -np.inf)
    best[0] = 0
    back = zeros(nodes, np.int64)
    for e in range(len(edges)):
        source, target = edges[e, 0], edges[e, 1]
        score = best[source] + weights[e]
        if score > best[target] - _TIE:
            best[target] = score
            back[target] = e
    node = nodes - 1
    for i in range(len(lengths) - 1, -1, -1):
        lengths[i] = edges[back[node], 3]
        node = edges[back[node], 0]


@kernel
def _sweep(
    runs: RunTable,
    x: Array,
    x_bounds: Array,
    y: Array,
    y_bounds: Array,
    longest: Array,
    counts: Array,
    lengths: Array,
) -> None:
    """Align each input in the text `x` with its output in `y`, under the weights in `runs`.

    Forward-backward adds the expected count of each slot of `runs` to `counts`. If `counts` is
    empty, Viterbi instead writes to `lengths` how many symbols each position of `x` emits. In
    example n, that is at most `longest[n]`.
    """
    for n in range(len(longest)):
        low, high = x_bounds[n] + 1, x_bounds[n + 1]
        output = y[y_bounds[n] + 1 : y_bounds[n + 1]]
        edges, weights, nodes = _lattice(runs, x[low:high], output, longest[n])
        if len(counts):
            _forward_backward(edges, weights, nodes, counts)
        else:
            _viterbi(edges, weights, nodes, lengths[low:high])
