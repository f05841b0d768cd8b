"""Decode an input by beam search over paths of pairs, and score given paths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, bare_kernel, kernel
from hankelspan.learners.transducer.contexts import (
    INPUT_TEMPLATES,
    OUTPUT_TEMPLATES,
    VIEW_SIZE,
    ContextIndex,
    fill_input_view,
    push_pair,
    rows_in_view,
)
from hankelspan.learners.transducer.pair_model import PairModel
from hankelspan.learners.transducer.pairs import Pairs

_BEAM_WIDTH = 8
_BEAM_MARGIN = 10.0  # nats
_MAX_SEARCHES = 4  # each with four times the width of the one before


@dataclass(frozen=True)
class BeamSearch:
    """A `PairModel` indexed for decoding.

    Inputs and paths are given and returned from left to right, whichever way the model reads.
    `direction` is 1 or -1.
    """

    index: ContextIndex
    left: Array
    right: Array
    direction: int

    @classmethod
    def of(cls, pairs: Pairs, model: PairModel) -> BeamSearch:
        """Prepare `model` for decoding, by building the hash table of its contexts."""
        index = ContextIndex.of(pairs, model.contexts, model.backward)
        return cls(index, model.left, model.right, -1 if model.backward else 1)

    def best_paths(self, x: Array, width: int, margin: float) -> Array:
        """Decode the input `x` by beam search, and return up to `width` paths as rows, best first.

        A path has the number of an (input, output) pair for each position. A hypothesis that falls
        more than `margin` nats behind the best is pruned.
        """
        x = x[:: self.direction].copy()
        paths = _beam_search(
            self.index, self.left, self.right, INPUT_TEMPLATES, OUTPUT_TEMPLATES, x, width, margin
        )
        return paths[:, :: self.direction]

    def log_probabilities(self, x: Array, paths: Array) -> Array:
        """Return the log-probability of each row of `paths`, given the input `x`."""
        x = x[:: self.direction].copy()
        paths = paths[:, :: self.direction].copy()
        return _score_paths(
            self.index, self.left, self.right, INPUT_TEMPLATES, OUTPUT_TEMPLATES, x, paths
        )


def best_outputs(
    pairs: Pairs, searches: Sequence[BeamSearch], x: Array, top: int
) -> list[tuple[Array, float]]:
    """Decode the input `x`; return (best path, score) for each distinct output found, best first.

    A path has an (input, output) pair for each position. The beam is widened a few times if it
    yields fewer than `top` outputs; more may be returned. A path's score is the mean of its
    log-probabilities under `searches`. An output's score is the log-sum-exp over those of its paths
    that any search finds.
    """
    width = max(_BEAM_WIDTH, 2 * top)
    margin = np.inf if top > 1 else _BEAM_MARGIN
    for _ in range(_MAX_SEARCHES):
        distinct = {
            path.tobytes(): path
            for search in searches
            for path in search.best_paths(x, width, margin)
        }
        paths = np.array(list(distinct.values()))
        scores = np.mean([search.log_probabilities(x, paths) for search in searches], axis=0)
        outputs = _merge_by_output(pairs, paths, scores)
        if len(outputs) >= top or len(paths) < width:
            break
        width *= 4
    return outputs


def _merge_by_output(pairs: Pairs, paths: Array, scores: Array) -> list[tuple[Array, float]]:
    """Group paths by output; return each group's best path and log-sum-exp score, best first."""
    outputs: dict[tuple[str, ...], tuple[Array, float]] = {}
    for n in np.argsort(-scores, kind="stable"):
        output = pairs.output(paths[n])
        best, total = outputs.get(output, (paths[n], -np.inf))
        outputs[output] = best, float(np.logaddexp(total, scores[n]))
    return sorted(outputs.values(), key=lambda entry: -entry[1])


@bare_kernel
def _add_context_rows(
    index: ContextIndex,
    left: Array,
    templates: Array,
    view: Array,
    rows: Array,
    base: Array,
    out: Array,
) -> None:
    """Set `out` to `base` plus the embeddings (rows of `left`) of one position's features.

    `templates` says which features to read from `view`, the symbols around the position, and
    `index` maps them to rows. `rows` is scratch space.
    """
    for j in range(len(out)):
        out[j] = base[j]
    for i in range(rows_in_view(index, templates, view, rows)):
        row = rows[i]
        for j in range(len(out)):
            out[j] += np.float32(left[row, j])


@bare_kernel
def _log_softmax(right: Array, state: Array, first_pair: int, out: Array) -> None:
    """Fill `out` with the log-probabilities of one input symbol's possible outputs.

    These are the (input, output) pairs from `first_pair` on, each scored by its row of `right`.
    `state` is the hidden state before the ReLU.
    """
    top = -np.inf
    for c in range(len(out)):
        pair = first_pair + c
        score = np.float32(0)
        for j in range(len(state)):
            score += max(state[j], np.float32(0)) * right[pair, j]
        out[c] = score
        top = max(top, out[c])
    total = 0.0
    for c in range(len(out)):
        total += np.exp(out[c] - top)
    for c in range(len(out)):
        out[c] -= top + np.log(total)


@kernel
def _next_log_probabilities(
    index: ContextIndex,
    left: Array,
    right: Array,
    input_templates: Array,
    output_templates: Array,
    x: Array,
    t: int,
    views: Array,
) -> Array:
    """Return the log-probability of each output of `x[t]` (columns) for each hypothesis (rows).

    The arguments before `x` are the model's feature index, weights and feature templates. `views`
    holds each beam hypothesis's earlier outputs. The input's features are the same for all of them,
    so they are written to `views[0]` and summed once, in `sums[0]`.
    """
    first_pair = index.first[x[t]]
    logs = zeros((len(views), index.first[x[t] + 1] - first_pair))
    if logs.shape[1] > 1:
        sums = zeros((2, left.shape[1]), np.float32)
        rows = empty(len(input_templates) + len(output_templates), np.uint16)
        fill_input_view(x, t, views[0])
        _add_context_rows(index, left, input_templates, views[0], rows, sums[1], sums[0])
        for b in range(len(views)):
            _add_context_rows(index, left, output_templates, views[b], rows, sums[0], sums[1])
            _log_softmax(right, sums[1], first_pair, logs[b])
    return logs


@kernel
def _best_extensions(scores: Array, logs: Array, width: int, margin: float) -> tuple[Array, Array]:
    """Return the best sums `scores[b] + logs[b, c]`, best first, and their flat indices in `logs`.

    There are at most `width`, all within `margin` of the best. They are kept by insertion sort.
    """
    best = empty(width + 1)
    cells = empty(width + 1, np.int64)
    count = 0
    for b in range(len(logs)):
        for c in range(logs.shape[1]):
            score = scores[b] + logs[b, c]
            at = count
            while at and best[at - 1] < score:
                best[at] = best[at - 1]
                cells[at] = cells[at - 1]
                at -= 1
            best[at] = score
            cells[at] = b * logs.shape[1] + c
            count = min(count + 1, width)
    while best[count - 1] < best[0] - margin:
        count -= 1
    return best[:count], cells[:count]


@kernel
def _beam_search(
    index: ContextIndex,
    left: Array,
    right: Array,
    input_templates: Array,
    output_templates: Array,
    x: Array,
    width: int,
    margin: float,
) -> Array:
    """Decode the input `x` by beam search, and return the final beam's paths as rows, best first.

    A path has the number of an (input, output) pair for each position. The arguments before `x` are
    the model's feature index, weights and feature templates. The beam keeps up to `width`
    hypotheses within `margin` nats of the best. After position t, hypothesis b ends with the pair
    `chosen[t, b]` and extends `back[t, b]`.
    """
    chosen = empty((len(x), width), np.int32)
    back = empty((len(x), width), np.int32)
    views = zeros((1, VIEW_SIZE), np.int32)
    scores = zeros(1)
    for t in range(len(x)):
        logs = _next_log_probabilities(
            index, left, right, input_templates, output_templates, x, t, views
        )
        scores, cells = _best_extensions(scores, logs, width, margin)
        previous = views
        views = empty((len(cells), VIEW_SIZE), np.int32)
        for b in range(len(cells)):
            back[t, b] = cells[b] // logs.shape[1]
            chosen[t, b] = index.first[x[t]] + cells[b] % logs.shape[1]
            for i in range(VIEW_SIZE):
                views[b, i] = previous[back[t, b], i]
            push_pair(index, chosen[t, b], views[b])
    paths = empty((len(scores), len(x)), np.int32)
    for b in range(len(scores)):
        at = b
        for t in range(len(x) - 1, -1, -1):
            paths[b, t] = chosen[t, at]
            at = back[t, at]
    return paths


@kernel
def _score_paths(
    index: ContextIndex,
    left: Array,
    right: Array,
    input_templates: Array,
    output_templates: Array,
    x: Array,
    paths: Array,
) -> Array:
    """Return the log-probability of each row of `paths`, given the input symbols `x`.

    A path has the number of an (input, output) pair for each position. The paths and `x` are in the
    order in which the model reads them.
    """
    views = zeros((len(paths), VIEW_SIZE), np.int32)
    scores = zeros(len(paths))
    for t in range(len(x)):
        logs = _next_log_probabilities(
            index, left, right, input_templates, output_templates, x, t, views
        )
        for b in range(len(paths)):
            scores[b] += logs[b, paths[b, t] - index.first[x[t]]]
            push_pair(index, paths[b, t], views[b])
    return scores
