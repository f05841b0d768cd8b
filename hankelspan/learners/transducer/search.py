"""The likeliest paths of pairs for an input, by beam search, and the probability of given ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array, bare_kernel, kernel
from hankelspan.learners.transducer.contexts import (
    OF_INPUT,
    OF_OUTPUT,
    VIEW,
    Index,
    look_around,
    move_on,
    rows_in_view,
)
from hankelspan.learners.transducer.pairs import Pairs
from hankelspan.learners.transducer.reader import PairModel

_WIDTH, _MARGIN = 8, 10.0
_WIDENINGS = 4


@dataclass(frozen=True)
class BeamSearch:
    """A reader, ready for use. Inputs and paths are in the user's order, whichever way it reads."""

    index: Index
    left: Array
    right: Array
    step: int

    @classmethod
    def of(cls, pairs: Pairs, reader: PairModel) -> BeamSearch:
        index = Index.of(pairs, reader.contexts, reader.backward)
        return cls(index, reader.left, reader.right, -1 if reader.backward else 1)

    def best(self, x: Array, width: int, margin: float) -> Array:
        """Up to `width` paths as rows, best first. One that falls `margin` nats behind is lost."""
        x = x[:: self.step].copy()
        paths = _beam(self.index, self.left, self.right, OF_INPUT, OF_OUTPUT, x, width, margin)
        return paths[:, :: self.step]

    def weigh(self, x: Array, paths: Array) -> Array:
        """Each path's log-probability."""
        x, paths = x[:: self.step].copy(), paths[:, :: self.step].copy()
        return _weigh(self.index, self.left, self.right, OF_INPUT, OF_OUTPUT, x, paths)


def ranked(
    pairs: Pairs, searches: Sequence[BeamSearch], x: Array, top: int
) -> list[tuple[Array, float]]:
    """Distinct outputs, best first: each one's best path, and its score. There are `top` or more,
    if that many can be found.

    A path's score is the mean of its log-probabilities, and an output's is the log of the sum over
    those of its paths that any search finds.
    """
    width, margin = (max(_WIDTH, 2 * top), np.inf) if top > 1 else (_WIDTH, _MARGIN)
    for _ in range(_WIDENINGS):
        found = {path.tobytes(): path for each in searches for path in each.best(x, width, margin)}
        paths = np.array(list(found.values()))
        scores = np.mean([search.weigh(x, paths) for search in searches], axis=0)
        outputs = _merged(pairs, paths, scores)
        if len(outputs) >= top or len(paths) < width:
            break
        width *= 4
    return outputs


def _merged(pairs: Pairs, paths: Array, scores: Array) -> list[tuple[Array, float]]:
    outputs: dict[tuple[str, ...], tuple[Array, float]] = {}
    for n in np.argsort(-scores, kind="stable"):
        output = pairs.output(paths[n])
        best, total = outputs.get(output, (paths[n], -np.inf))
        outputs[output] = best, float(np.logaddexp(total, scores[n]))
    return sorted(outputs.values(), key=lambda entry: -entry[1])


@bare_kernel
def _add_rows(
    index: Index, left: Array, templates: Array, view: Array, rows: Array, base: Array, into: Array
) -> None:
    """`into` becomes `base` plus the rows of the contexts in view."""
    for j in range(len(into)):
        into[j] = base[j]
    for i in range(rows_in_view(index, templates, view, rows)):
        row = rows[i]
        for j in range(len(into)):
            into[j] += np.float32(left[row, j])


@bare_kernel
def _choose(right: Array, state: Array, low: int, logs: Array) -> None:
    """`logs` become the log-probabilities of the pairs from `low` on."""
    top, total = -np.inf, 0.0
    for c in range(len(logs)):
        score, pair = np.float32(0), low + c
        for j in range(len(state)):
            score += max(state[j], np.float32(0)) * right[pair, j]
        logs[c] = score
        top = max(top, logs[c])
    for c in range(len(logs)):
        total += np.exp(logs[c] - top)
    for c in range(len(logs)):
        logs[c] -= top + np.log(total)


@kernel
def _next_logs(
    index: Index, left: Array, right: Array, of_input: Array, of_output: Array, x: Array, t: int,
    views: Array,
) -> Array:  # fmt: skip
    """For each view of the output so far, the log-probability of each pair of `x[t]`."""
    low = index.first[x[t]]
    logs = np.zeros((len(views), index.first[x[t] + 1] - low))
    if logs.shape[1] > 1:
        sums = np.zeros((2, left.shape[1]), np.float32)
        rows = np.empty(len(of_input) + len(of_output), np.uint16)
        look_around(x, t, views[0])
        _add_rows(index, left, of_input, views[0], rows, sums[1], sums[0])
        for b in range(len(views)):
            _add_rows(index, left, of_output, views[b], rows, sums[0], sums[1])
            _choose(right, sums[1], low, logs[b])
    return logs


@kernel
def _leaders(scores: Array, logs: Array, width: int, margin: float) -> tuple[Array, Array]:
    """The best sums of `scores[b]` and `logs[b, c]`, best first, and their flat places."""
    best, places, count = np.empty(width + 1), np.empty(width + 1, np.int64), 0
    for b in range(len(logs)):
        for c in range(logs.shape[1]):
            score, at = scores[b] + logs[b, c], count
            while at and best[at - 1] < score:
                best[at], places[at] = best[at - 1], places[at - 1]
                at -= 1
            best[at], places[at], count = score, b * logs.shape[1] + c, min(count + 1, width)
    while best[count - 1] < best[0] - margin:
        count -= 1
    return best[:count], places[:count]


@kernel
def _beam(
    index: Index, left: Array, right: Array, of_input: Array, of_output: Array, x: Array,
    width: int, margin: float,
) -> Array:  # fmt: skip
    """After place t, entry b of the beam has the pair `chosen[t, b]`, and came of `back[t, b]`."""
    chosen, back = np.empty((len(x), width), np.int32), np.empty((len(x), width), np.int32)
    views, scores = np.zeros((1, VIEW), np.int32), np.zeros(1)
    for t in range(len(x)):
        logs = _next_logs(index, left, right, of_input, of_output, x, t, views)
        scores, places = _leaders(scores, logs, width, margin)
        before, views = views, np.empty((len(places), VIEW), np.int32)
        for b in range(len(places)):
            back[t, b] = places[b] // logs.shape[1]
            chosen[t, b] = index.first[x[t]] + places[b] % logs.shape[1]
            for i in range(VIEW):
                views[b, i] = before[back[t, b], i]
            move_on(index, chosen[t, b], views[b])
    paths = np.empty((len(scores), len(x)), np.int32)
    for b in range(len(scores)):
        at = b
        for t in range(len(x) - 1, -1, -1):
            paths[b, t], at = chosen[t, at], back[t, at]
    return paths


@kernel
def _weigh(
    index: Index, left: Array, right: Array, of_input: Array, of_output: Array, x: Array,
    paths: Array,
) -> Array:  # fmt: skip
    views, scores = np.zeros((len(paths), VIEW), np.int32), np.zeros(len(paths))
    for t in range(len(x)):
        logs = _next_logs(index, left, right, of_input, of_output, x, t, views)
        for b in range(len(paths)):
            scores[b] += logs[b, paths[b, t] - index.first[x[t]]]
            move_on(index, paths[b, t], views[b])
    return scores
