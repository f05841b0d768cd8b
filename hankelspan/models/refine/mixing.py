"""What `--refine` keeps of its chains: one small automaton if that will do, or else a mixture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.candidates import Candidate
from hankelspan.models.refine.chain import STATE_COST, Rung
from hankelspan.models.refine.pfa import Distinct

_MOST_STATES = 320  # of a mixture
_CELLS = 1 << 25  # of its transitions, which are dense
_LEAST_SHARE = 0.03
_ERRORS = 2  # standard errors by which a model is measurably worse
_LENIENT = 6  # errors on the fitted part, for a loss that is about 2 on a tenth as much
_PLENTY = 10_000  # sequences

Place = tuple[int, int]  # a ladder, and a rung of it


@dataclass(frozen=True)
class MixtureChoice:
    places: list[Place]
    shares: list[float]


def knee(ladder: Sequence[Rung]) -> int:
    """The rung below which a merge costs more than a state is worth."""
    return int(np.argmax([rung.merit for rung in ladder]))


def measurably_worse(losses: Array, weights: Array, allowance: float, errors: float) -> bool:
    """A paired test: whether `losses`, each `weights` times, sum to more than chance explains."""
    total = losses @ weights
    error = np.sqrt((losses - total / weights.sum()) ** 2 @ weights)
    return bool(total > allowance + errors * error)


def outdone(refined: Candidate, rival: Candidate, sequences: int) -> bool:
    """Whether `rival` is measurably better, or is an automaton that is better and no larger.

    The second does not count with plenty of `sequences`: chains then get few sweeps, and gain much
    when they settle, after they were scored.
    """
    if refined.bits is None or rival.bits is None or refined.bits < rival.bits:
        return False
    if len(refined.slices) != len(rival.slices):
        return True
    losses = np.subtract(refined.slices, rival.slices)
    smaller = rival.kind == "automaton" and rival.states <= refined.states and sequences < _PLENTY
    return smaller or measurably_worse(losses, np.ones(len(losses)), 0, _ERRORS)


def choices(
    ladders: Sequence[Sequence[Rung]], fit: Distinct, held: Distinct, single: bool
) -> Iterator[MixtureChoice]:
    """The rungs that are as good as the mixture, fewest states first. Last comes the mixture
    itself or, with `single`, its best member.

    A rung must pass on both parts of the corpus. The held-out part is fair, but noisy. The fitted
    part steadies the verdict and, if it has plenty of sequences, shows finer losses too.
    """
    members = sorted({(i, j) for i, ladder in enumerate(ladders) for j in (0, knee(ladder))})
    rungs = [ladders[i][j] for i, j in members]
    logs = np.array([held.logs(rung.machine) for rung in rungs])
    most = min(_MOST_STATES, math.isqrt(_CELLS // len(rungs[0].counts.emits)))
    shares = mixture(logs, held.weights, [rung.counts.states for rung in rungs], most)
    kept = np.flatnonzero(shares)
    on_held = _mixed(logs[kept], shares[kept])
    on_fit = _mixed(np.array([fit.logs(rungs[i].machine) for i in kept]), shares[kept])
    errors = _ERRORS if fit.weights.sum() >= _PLENTY else _LENIENT
    for i, j in _best_of_each_size(ladders):
        machine = ladders[i][j].machine
        if not (
            measurably_worse(on_held - held.logs(machine), held.weights, 1, _ERRORS)
            or measurably_worse(on_fit - fit.logs(machine), fit.weights, STATE_COST, errors)
        ):
            yield MixtureChoice([(i, j)], [1.0])
    if single:
        yield MixtureChoice([members[np.argmax(logs @ held.weights)]], [1.0])
    else:
        yield MixtureChoice([members[i] for i in kept], shares[kept].tolist())


def _best_of_each_size(ladders: Sequence[Sequence[Rung]]) -> list[Place]:
    """Ascending, up to a little above the best rung: a larger one only fits the noise."""
    rungs = {(i, j): rung for i, ladder in enumerate(ladders) for j, rung in enumerate(ladder)}
    order = sorted(rungs, key=lambda place: rungs[place].merit)
    best, most = {rungs[p].counts.states: p for p in order}, rungs[order[-1]].counts.states
    return [best[states] for states in sorted(best) if states <= most + 6]


def mixture(logs: Array, weights: Array, states: Sequence[int], most: int) -> Array:
    """Each member's share, from `logs[member, sequence]`; `weights` counts each sequence.

    EM fits the shares, each with one pseudo-count, so that members which the data cannot tell
    apart share evenly. The least is dropped while it is negligible, or the states exceed `most`.
    """
    shares, sizes = np.full(len(logs), 1 / len(logs)), np.array(states)
    kept, steps = np.arange(len(logs)), 600
    while True:
        likelihoods = np.exp(logs[kept] - logs[kept].max(0))
        for _ in range(steps):
            shares = shares * (likelihoods @ (weights / (shares @ likelihoods))) + 1
            shares /= shares.sum()
        if len(kept) == 1 or (shares.min() >= _LEAST_SHARE and sizes[kept].sum() <= most):
            return np.bincount(kept, shares, len(logs))
        kept, shares = (np.delete(own, shares.argmin()) for own in (kept, shares))
        steps = 100


def _mixed(logs: Array, shares: Array) -> Array:
    found: Array = np.logaddexp.reduce(logs + np.log(shares)[:, None])
    return found
