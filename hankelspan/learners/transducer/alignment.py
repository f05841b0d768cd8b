"""Which run of output symbols each input symbol gives, found by EM over all monotone alignments.

The model is P(run | input symbol). Every input ends with a mark that can give a run as well, so
any two sequences have an alignment, even where the input is empty.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.learners.transducer.hashing import empty_table, extended, slot_of
from hankelspan.sequences.corpus import Corpus

ROUNDS = 10
BAND = 24  # how many output symbols an alignment may stray from the diagonal, beside a longest run
UNEVEN = 1.0  # nats for each symbol of a run after its first; without it rare symbols take all
MOST_STEPS = 30_000_000  # of one pair's lattice, at 24 bytes each
_SAMPLE, _WHOLE_ROUNDS = 20_000, 2  # all rounds but the last few count that many pairs at most
_LEAST_RUN = 4
_MOST_KEYS = 2**23 - 1
_SMOOTHING = 1e-3


class Runs(NamedTuple):
    """A hash table of (input symbol, run), with each one's input symbol and log-weight."""

    keys: Array
    owners: Array
    weights: Array


def align(inputs: Corpus, outputs: Corpus, report: Callable[[str], object]) -> Array:
    """The length of the run of each place of `inputs.text`. No input is empty."""
    runs, some = (
        no_runs(inputs, outputs),
        np.arange(len(inputs)) % (1 + len(inputs) // _SAMPLE) == 0,
    )
    sample = inputs.select(some), outputs.select(some)
    for number in range(ROUNDS):
        report(f"aligning, round {number + 1} of {ROUNDS}")
        counted = sample if number < ROUNDS - _WHOLE_ROUNDS else (inputs, outputs)
        _reweigh(runs, expected_counts(runs, *counted) + _SMOOTHING / outputs.symbols**2)
    return best_lengths(runs, inputs, outputs)


def _reweigh(runs: Runs, counts: Array) -> None:
    """A run that has not been met yet gets the least weight of any that has."""
    used = np.flatnonzero(runs.keys)
    owners, counts = runs.owners[used], counts[used]
    logs = np.log(counts / np.bincount(owners, counts)[owners])
    runs.weights[:] = logs.min()
    runs.weights[used] = logs


def no_runs(inputs: Corpus, outputs: Corpus) -> Runs:
    """Runs enter as they are met. At first each has the weight 1."""
    steps = lattice_sizes(inputs.lengths, outputs.lengths)
    keys = empty_table(min(int(steps.sum()), _MOST_KEYS) // 2 + 256)
    return Runs(keys, np.zeros(len(keys), np.int32), np.zeros(len(keys)))


def lattice_sizes(inputs: Array, outputs: Array) -> Array:
    """About how many steps the alignments of pairs of these lengths are made of."""
    longest = longest_runs(inputs, outputs)
    nodes = 1 + (inputs - 1) * np.minimum(outputs + 1, 2 * (BAND + longest))
    steps: Array = nodes * (longest + 1)
    return steps


def longest_runs(inputs: Array, outputs: Array) -> Array:
    """For pairs of these lengths: well above the mean run, so that the output always fits."""
    mean = outputs / np.maximum(inputs - 1, 1)
    longest: Array = np.maximum(np.ceil(2.5 * mean).astype(np.int64), _LEAST_RUN)
    return np.minimum(longest, outputs)


def expected_counts(runs: Runs, inputs: Corpus, outputs: Corpus) -> Array:
    """How often each slot of `runs` is used, over the posterior of every pair's alignments."""
    counts = np.zeros(len(runs.keys))
    _sweep(runs, *_arrays(inputs, outputs), counts, np.empty(0, np.int32))
    return counts


def best_lengths(runs: Runs, inputs: Corpus, outputs: Corpus) -> Array:
    lengths = np.zeros(len(inputs.text), np.int32)
    _sweep(runs, *_arrays(inputs, outputs), np.empty(0), lengths)
    return lengths


def _arrays(inputs: Corpus, outputs: Corpus) -> tuple[Array, Array, Array, Array, Array]:
    longest = longest_runs(inputs.lengths, outputs.lengths)
    return inputs.text, inputs.bounds, outputs.text, outputs.bounds, longest


@inline_kernel
def _reach(i: int, n: int, m: int, longest: int) -> tuple[int, int]:
    """The least and the most of m output symbols that the first i of n input symbols may give."""
    middle = i * m // n
    low = max(0, m - (n - i) * longest, middle - BAND - longest)
    return low, min(m, i * longest, middle + BAND + longest)


@kernel
def _lattice(runs: Runs, x: Array, y: Array, longest: int) -> tuple[Array, Array, int]:
    """The steps as rows (from, to, slot, length), their log-weights, and the number of nodes.

    A node is a count of input and of output symbols. Steps are in the order of the nodes that they
    leave, and lead to later ones; the first node is the start, and the last one the end.
    """
    n, m, size = len(x), len(y), 0
    for i in range(n):
        low, high = _reach(i, n, m, longest)
        size += (high - low + 1) * (longest + 1)
    steps, weights = np.empty((size, 4), np.int32), np.empty(size)
    keys, count, node = runs.keys, 0, 0
    for i in range(n):
        low, high = _reach(i, n, m, longest)
        least, most = _reach(i + 1, n, m, longest)
        ahead = node + high - low + 1 - least
        for j in range(low, high + 1):
            key = extended(np.uint64(0), x[i])
            for k in range(min(longest, most - j) + 1):
                if k:
                    key = extended(key, y[j + k - 1])
                if j + k >= least:
                    slot = slot_of(keys, key)
                    if keys[slot] == 0 and slot < len(keys) - 1:
                        keys[slot], runs.owners[slot] = key, x[i]
                    steps[count, 0], steps[count, 1] = node, ahead + j + k
                    steps[count, 2], steps[count, 3] = slot, k
                    weights[count] = runs.weights[slot] - UNEVEN * max(k - 1, 0)
                    count += 1
            node += 1
    return steps[:count], weights[:count], node + 1


@inline_kernel
def _log_sum(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low - high > -20 else high


@kernel
def _count(steps: Array, weights: Array, nodes: int, counts: Array) -> None:
    """Forward, then backward: `share[v]` is the posterior of passing through v."""
    forward, share = np.full(nodes, -np.inf), np.zeros(nodes)
    forward[0], share[-1] = 0, 1
    for s in range(len(steps)):
        forward[steps[s, 1]] = _log_sum(forward[steps[s, 1]], forward[steps[s, 0]] + weights[s])
    for s in range(len(steps) - 1, -1, -1):
        source, target = steps[s, 0], steps[s, 1]
        if share[target] > 1e-12:
            part = share[target] * np.exp(forward[source] + weights[s] - forward[target])
            share[source] += part
            counts[steps[s, 2]] += part


@kernel
def _trace(steps: Array, weights: Array, nodes: int, lengths: Array) -> None:
    """Viterbi. Of paths that tie but for rounding, the one that gives its symbols first wins."""
    best, back = np.full(nodes, -np.inf), np.zeros(nodes, np.int64)
    best[0] = 0
    for s in range(len(steps)):
        score = best[steps[s, 0]] + weights[s]
        if score > best[steps[s, 1]] - 1e-9:
            best[steps[s, 1]], back[steps[s, 1]] = score, s
    node = nodes - 1
    for i in range(len(lengths) - 1, -1, -1):
        lengths[i], node = steps[back[node], 3], steps[back[node], 0]


@kernel
def _sweep(
    runs: Runs, x: Array, x_bounds: Array, y: Array, y_bounds: Array, longest: Array,
    counts: Array, lengths: Array,
) -> None:  # fmt: skip
    """Fill whichever of `counts` and `lengths` is not empty."""
    for n in range(len(longest)):
        low, high = x_bounds[n] + 1, x_bounds[n + 1]
        output = y[y_bounds[n] + 1 : y_bounds[n + 1]]
        steps, weights, nodes = _lattice(runs, x[low:high], output, longest[n])
        if len(counts):
            _count(steps, weights, nodes, counts)
        else:
            _trace(steps, weights, nodes, lengths[low:high])
