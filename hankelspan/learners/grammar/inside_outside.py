"""The inside-outside algorithm, on one chart for all the distinct substrings of some strings.

A substring's inside vector does not depend on where it stands, so it is computed once. The outside
pass is the gradient of the inside pass. Vectors are float32 and sum to 1, beside the logarithm of
their scale. The kernels take a block of substrings of one length at a time, one in each SIMD lane.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg  # noqa: F401  (loads the kernels' BLAS, so that a task can limit its threads)

from hankelspan.allocation import empty
from hankelspan.compiled import Array, bare_kernel, kernel
from hankelspan.learners.grammar.dense import FLOOR, RuleCounts
from hankelspan.sequences.corpus import Corpus

_LANES = 128  # substrings in a block, at most
_VECTOR = 8  # a block's width is a multiple of this
_NEGLIGIBLE = -32.0  # the log-weight of a split, beside the best, below which it is dropped
_TINY = 1e-30


@dataclass(frozen=True)
class Chart:
    """The distinct substrings of some strings, none of them empty, numbered in order of length.

    `nodes[n, p]` is the number of the substring of length n at position p of the text, and
    `positions` has one position of each. Those of length n begin at `levels[n - 1]`. The first are
    the single `symbols`. `roots` has each whole string's number.
    """

    nodes: Array
    positions: Array
    levels: Array
    symbols: Array
    roots: Array

    @classmethod
    def of(cls, corpus: Corpus, longest: int | None = None) -> Chart:
        """Build the chart of a corpus by numbering its distinct substrings.

        With `longest`, only substrings of up to that length are numbered, and a longer string's
        root is its prefix of that length.
        """
        text = corpus.text
        lengths = np.minimum(corpus.lengths, longest or len(text))
        nodes = np.zeros((lengths.max() + 1, len(text)), np.int32)
        starts, levels, positions = np.flatnonzero(text), [0], []
        for length in range(1, len(nodes)):
            starts = starts[text[starts + length - 1] > 0]
            keys = nodes[length - 1, starts].astype(np.int64) << 32 | text[starts + length - 1]
            _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
            nodes[length, starts] = levels[-1] + numbers
            levels.append(levels[-1] + len(first))
            positions.append(starts[first])
        roots = nodes[lengths, corpus.bounds[:-1] + 1]
        return cls(nodes, np.concatenate(positions), np.array(levels), text[positions[0]], roots)

    def log_probabilities(self, counts: RuleCounts) -> Array:
        """Return each string's log-probability under the grammar of these counts.

        Binary rules outside `counts.live_pairs` are dropped, and `FLOOR` is added to every other
        rule's probability, so the result is always finite.
        """
        return _Pass(self, counts).log_probabilities

    def expected_counts(self, counts: RuleCounts) -> RuleCounts:
        """Return each rule's expected count, averaged over the strings: the E-step of EM."""
        return _Pass(self, counts).expected_counts()


class _Pass:
    """A chart with its inside vectors under one grammar."""

    def __init__(self, chart: Chart, counts: RuleCounts) -> None:
        """Run the inside pass on `chart` under the grammar `counts`; set `log_probabilities`."""
        self.chart, self.counts, self.pairs = chart, counts, counts.live_pairs
        rules, size = counts.normalised(), counts.size
        binary = rules.binary.reshape(size, -1)[:, self.pairs]
        self.binary = np.ascontiguousarray(binary + FLOOR, np.float32)
        self.root = rules.root + FLOOR
        leaves = rules.lexical[:, chart.symbols].T + FLOOR
        self.inside = np.empty((chart.levels[-1], size), np.float32)
        self.scales = np.empty(chart.levels[-1])
        self.inside[: len(leaves)] = leaves / leaves.sum(1, keepdims=True)
        self.scales[: len(leaves)] = np.log(leaves.sum(1))
        self._sweep(self.inside[:0])
        self.totals = np.maximum(self.inside[chart.roots] @ self.root, _TINY)
        self.log_probabilities: Array = np.log(self.totals) + self.scales[chart.roots]

    def expected_counts(self) -> RuleCounts:
        """Run the outside pass, and return each rule's mean expected count in a string."""
        chart, size = self.chart, self.counts.size
        outside = np.zeros_like(self.inside)
        at_roots = self.root / self.totals[:, None] / len(chart.roots)
        np.add.at(outside, chart.roots, at_roots.astype(np.float32))
        binary = np.zeros((size, size * size))
        binary[:, self.pairs] = self._sweep(outside) * self.binary
        leaves = slice(len(chart.symbols))
        lexical = np.zeros_like(self.counts.lexical)
        lexical[:, chart.symbols] = (outside[leaves] * self.inside[leaves]).T
        root = (at_roots * self.inside[chart.roots]).sum(0)
        return RuleCounts(root + _TINY, binary.reshape(size, size, size), lexical)

    def _sweep(self, outside: Array) -> Array:
        """Run the inside pass if `outside` is empty, or else the outside pass, which fills it.

        Returns the log-likelihood's gradient with respect to `self.binary`; the inside pass leaves
        it 0.
        """
        chart = self.chart
        lefts, rights = np.divmod(self.pairs, self.counts.size)
        gradient = np.zeros_like(self.binary)
        arrays = self.binary, lefts, rights, self.inside, self.scales, outside, gradient
        _sweep(chart.nodes, chart.positions, chart.levels, *arrays)
        return gradient


@kernel
def _sweep(
    nodes: Array,
    positions: Array,
    levels: Array,
    binary: Array,
    lefts: Array,
    rights: Array,
    inside: Array,
    scales: Array,
    outside: Array,
    gradient: Array,
) -> None:
    """Run the inside pass over a chart or, if `outside` is not empty, the outside pass.

    The first three arguments are a `Chart`'s, and `binary[A, p]` is the probability of A →
    `lefts[p]` `rights[p]`. The inside pass fills `inside` and the log-`scales` upwards from the
    single symbols. The outside pass fills `outside` downwards from the whole strings, and adds the
    log-likelihood's derivative by `binary` to `gradient`. It skips substrings that no derivation is
    likely to use.
    """
    size, pairs = binary.shape
    longest, downwards = len(levels) - 1, len(outside) > 0
    children = empty((longest, 2, size, _LANES), np.float32)
    weights = empty((longest, _LANES), np.float32)
    pushed = empty((2, size, _LANES), np.float32)
    sums_space = empty(pairs * _LANES, np.float32)
    parents_space = empty(size * _LANES, np.float32)
    part = empty((size, pairs), np.float32)
    block, peaks = empty(_LANES, np.int64), empty(_LANES)
    for turn in range(2, longest + 1):
        length = longest + 2 - turn if downwards else turn
        node = levels[length - 1]
        while node < levels[length]:
            count = 0
            while node < levels[length] and count < _LANES:
                if not downwards or _is_used(inside, outside, node):
                    block[count] = node
                    count += 1
                node += 1
            if count == 0:
                break
            width = (count + _VECTOR - 1) // _VECTOR * _VECTOR
            sums = sums_space[: pairs * width].reshape(pairs, width)
            parents = parents_space[: size * width].reshape(size, width)
            members = block[:count]
            _gather(
                nodes, positions, members, length, width, inside, scales, peaks, weights, children
            )
            _sum_pairs(children, length, lefts, rights, sums)
            if not downwards:
                np.dot(binary, sums, parents)
                _store(parents, members, peaks, inside, scales)
                continue
            _load_outside(outside, members, peaks, scales, parents)
            np.dot(parents, sums.T, part)
            _accumulate(gradient, part)
            np.dot(binary.T, parents, sums)
            for split in range(1, length):
                _push(sums, children[split], lefts, rights, pushed)
                _scatter(nodes, positions, members, length, split, weights, pushed, outside)


@bare_kernel
def _is_used(inside: Array, outside: Array, node: int) -> bool:
    """Return whether the substring `node` has a non-negligible expected count as a constituent."""
    uses = np.float32(0)
    for a in range(inside.shape[1]):
        uses += inside[node, a] * outside[node, a]
    return bool(uses > 1e-8)


@bare_kernel
def _gather(
    nodes: Array,
    positions: Array,
    block: Array,
    length: int,
    width: int,
    inside: Array,
    scales: Array,
    peaks: Array,
    weights: Array,
    children: Array,
) -> None:
    """Copy the inside vectors of both parts of each split of some substrings into `children`.

    `block` lists substrings of one `length`, each of which gets a SIMD lane; the other lanes up to
    `width` get zeros. `children` is indexed by [split, left or right, nonterminal, lane].
    `peaks[lane]` gets the greatest log-scale among a substring's splits, and `weights[split, lane]`
    each split's scale relative to that. The left part is multiplied by this weight.
    """
    size = inside.shape[1]
    for lane in range(len(block)):
        start, peak = positions[block[lane]], -1e300
        for split in range(1, length):
            scale = scales[nodes[split, start]] + scales[nodes[length - split, start + split]]
            peak = max(peak, scale)
        peaks[lane] = peak
    for split in range(1, length):
        for lane in range(len(block)):
            start = positions[block[lane]]
            left, right = nodes[split, start], nodes[length - split, start + split]
            scale = scales[left] + scales[right] - peaks[lane]
            weight = np.exp(np.float32(scale)) if scale > _NEGLIGIBLE else np.float32(0)
            weights[split, lane] = weight
            for a in range(size):
                children[split, 0, a, lane] = weight * inside[left, a]
                children[split, 1, a, lane] = inside[right, a]
        for lane in range(len(block), width):
            for a in range(size):
                children[split, 0, a, lane] = children[split, 1, a, lane] = 0


@bare_kernel
def _sum_pairs(children: Array, length: int, lefts: Array, rights: Array, sums: Array) -> None:
    """Set `sums[p, lane]` to the sum over splits of inside(`lefts[p]`) × inside(`rights[p]`).

    Each lane is a substring of that `length`, whose parts' inside vectors are in `children`.
    """
    pairs, width = sums.shape
    for pair in range(pairs):
        for lane in range(width):
            sums[pair, lane] = 0
    for split in range(1, length):
        for pair in range(pairs):
            left, right = children[split, 0, lefts[pair]], children[split, 1, rights[pair]]
            for lane in range(width):
                sums[pair, lane] += left[lane] * right[lane]


@bare_kernel
def _store(parents: Array, block: Array, peaks: Array, inside: Array, scales: Array) -> None:
    """Copy column i of `parents`, the inside vector of the substring `block[i]`, to `inside`.

    Each is scaled to sum to 1. `scales` gets the logarithm of the whole factor removed: that of the
    sum, plus `peaks[i]`, the log-scale that the column already had.
    """
    for lane in range(len(block)):
        node, total = block[lane], np.float32(_TINY)
        for a in range(len(parents)):
            total += parents[a, lane]
        for a in range(len(parents)):
            inside[node, a] = parents[a, lane] / total
        scales[node] = peaks[lane] + np.log(total)


@bare_kernel
def _load_outside(
    outside: Array, block: Array, peaks: Array, scales: Array, parents: Array
) -> None:
    """Copy the outside vectors of the substrings `block` into the columns of `parents`.

    Column i is multiplied by exp(`peaks[i]` - `scales[block[i]]`), which undoes the normalisation
    of that substring's inside vector. Unused columns get zeros.
    """
    for lane in range(parents.shape[1]):
        node = block[min(lane, len(block) - 1)]
        factor = np.exp(peaks[lane] - scales[node]) if lane < len(block) else 0.0
        for a in range(len(parents)):
            parents[a, lane] = min(factor * outside[node, a], 1 / _TINY)


@bare_kernel
def _accumulate(total: Array, part: Array) -> None:
    """Add the matrix `part` to `total`, in place."""
    for row in range(total.shape[0]):
        for column in range(total.shape[1]):
            total[row, column] += part[row, column]


@bare_kernel
def _push(by_pair: Array, children: Array, lefts: Array, rights: Array, pushed: Array) -> None:
    """Pass outside weights down to the two parts of a split substring, writing them to `pushed`.

    `pushed[0]` is for the left part and `pushed[1]` for the right; `children` holds their inside
    vectors. `by_pair[p]` is the outside weight of the pair of child nonterminals (`lefts[p]`,
    `rights[p]`). The last axis of these weight arrays runs over a batch of substrings.
    """
    pairs, width = by_pair.shape
    for a in range(pushed.shape[1]):
        for lane in range(width):
            pushed[0, a, lane] = pushed[1, a, lane] = 0
    for pair in range(pairs):
        left, right = children[0, lefts[pair]], children[1, rights[pair]]
        to_left, to_right = pushed[0, lefts[pair]], pushed[1, rights[pair]]
        for lane in range(width):
            to_left[lane] += by_pair[pair, lane] * right[lane]
        for lane in range(width):
            to_right[lane] += by_pair[pair, lane] * left[lane]


@bare_kernel
def _scatter(
    nodes: Array,
    positions: Array,
    block: Array,
    length: int,
    split: int,
    weights: Array,
    pushed: Array,
    outside: Array,
) -> None:
    """Add the outside weights in `pushed` to the rows of `outside` for both parts of one split.

    `block` lists substrings of one `length`, each cut after `split` symbols. `positions` gives
    their starts, and `nodes[length, start]` a substring's row. `weights[split]` scales the left
    parts; a split of weight 0 is skipped.
    """
    for lane in range(len(block)):
        start, weight = positions[block[lane]], weights[split, lane]
        if weight > 0:
            left, right = nodes[split, start], nodes[length - split, start + split]
            for a in range(outside.shape[1]):
                outside[left, a] += weight * pushed[0, a, lane]
                outside[right, a] += pushed[1, a, lane]
