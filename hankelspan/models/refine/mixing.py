"""What `--refine` keeps of its chains: one small automaton if that will do, or else a mixture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.candidates import Candidate
from hankelspan.models.refine.chain import STATE_COST, Rung
from hankelspan.models.refine.pfa import DistinctSequences

_MAX_STATES = 320  # of a mixture
_MAX_CELLS = 1 << 25  # of its transitions, which are dense
_MIN_SHARE = 0.03
_STANDARD_ERRORS = 2  # by which a model is measurably worse
_LENIENT_ERRORS = 6  # on the fitted part, for a loss that is about 2 on a tenth as much
_MANY_SEQUENCES = 10_000

RungIndex = tuple[int, int]  # a ladder, and a rung of it


@dataclass(frozen=True)
class MixtureChoice:
    """A mixture's automata, each as (chain, index among that chain's automata), and weights."""

    members: list[RungIndex]
    shares: list[float]


def knee(ladder: Sequence[Rung]) -> int:
    """Return the index in `ladder` of the automaton with the best size-penalised log-likelihood."""
    return int(np.argmax([rung.merit for rung in ladder]))


def measurably_worse(losses: Array, weights: Array, allowance: float, errors: float) -> bool:
    """Return whether the total of paired `losses` exceeds `allowance` by `errors` standard errors.

    Each loss counts `weights` times.
    """
    total = losses @ weights
    error = np.sqrt((losses - total / weights.sum()) ** 2 @ weights)
    return bool(total > allowance + errors * error)


def loses_to(refined: Candidate, rival: Candidate, sequences: int) -> bool:
    """Return whether `rival` should be chosen over `refined`, judged by their held-out losses.

    It should if it is measurably better, or is an automaton that is no worse and no larger. The
    second rule is dropped if the number of training `sequences` is large: refinement then gets few
    sweeps before it is scored, and improves much in the final fit.

    It is False if either is unscored. If their `slices` cannot be paired, a `rival` that is no
    worse wins.
    """
    if refined.bits is None or rival.bits is None or refined.bits < rival.bits:
        return False
    if len(refined.slices) != len(rival.slices):
        return True
    losses = np.subtract(refined.slices, rival.slices)
    smaller = (
        rival.kind == "automaton" and rival.states <= refined.states and sequences < _MANY_SEQUENCES
    )
    return smaller or measurably_worse(losses, np.ones(len(losses)), 0, _STANDARD_ERRORS)


def choices(
    ladders: Sequence[Sequence[Rung]], fit: DistinctSequences, held: DistinctSequences, single: bool
) -> Iterator[MixtureChoice]:
    """Yield candidate models, simplest first, each as (ladder, rung) indices and mixture weights.

    A ladder holds one sampling chain's automata (rungs), largest first. Each ladder's largest and
    best automata are mixed, with weights fitted on the held-out sequences `held`. First come the
    single automata that are not measurably worse than this mixture, fewest states first. Last comes
    the mixture itself or, with `single`, its best member.

    An automaton is compared with the mixture on both parts of the corpus. `held` is fair, but
    noisy. The training part `fit` steadies the verdict and, if large, shows finer losses too.
    """
    members = sorted({(i, j) for i, ladder in enumerate(ladders) for j in (0, knee(ladder))})
    rungs = [ladders[i][j] for i, j in members]
    logs = np.array([held.log_probabilities(rung.pfa) for rung in rungs])
    max_states = min(_MAX_STATES, math.isqrt(_MAX_CELLS // len(rungs[0].counts.emits)))
    shares = fit_shares(logs, held.weights, [rung.counts.states for rung in rungs], max_states)
    kept = np.flatnonzero(shares)
    on_held = _mixture_logs(logs[kept], shares[kept])
    on_fit = _mixture_logs(
        np.array([fit.log_probabilities(rungs[i].pfa) for i in kept]), shares[kept]
    )
    errors = _STANDARD_ERRORS if fit.weights.sum() >= _MANY_SEQUENCES else _LENIENT_ERRORS
    for i, j in _best_of_each_size(ladders):
        pfa = ladders[i][j].pfa
        if not (
            measurably_worse(
                on_held - held.log_probabilities(pfa), held.weights, 1, _STANDARD_ERRORS
            )
            or measurably_worse(
                on_fit - fit.log_probabilities(pfa), fit.weights, STATE_COST, errors
            )
        ):
            yield MixtureChoice([(i, j)], [1.0])
    if single:
        yield MixtureChoice([members[np.argmax(logs @ held.weights)]], [1.0])
    else:
        yield MixtureChoice([members[i] for i in kept], shares[kept].tolist())


def _best_of_each_size(ladders: Sequence[Sequence[Rung]]) -> list[RungIndex]:
    """Return the (ladder, rung) index of the best automaton of each number of states, ascending.

    The best has the highest `merit`. Sizes more than 6 above that of the best of all are left out,
    since they only fit the noise.
    """
    rungs = {(i, j): rung for i, ladder in enumerate(ladders) for j, rung in enumerate(ladder)}
    order = sorted(rungs, key=lambda index: rungs[index].merit)
    best = {rungs[index].counts.states: index for index in order}
    best_states = rungs[order[-1]].counts.states
    return [best[states] for states in sorted(best) if states <= best_states + 6]


def fit_shares(logs: Array, weights: Array, states: Sequence[int], max_states: int) -> Array:
    """Fit mixture weights by EM to the log-probabilities `logs[member, sequence]`.

    `weights` counts each sequence. Each member has one pseudo-count, so members that the data
    cannot tell apart share evenly. The smallest share is set to 0 while it is negligible, or while
    the members' `states` add up to more than `max_states`.
    """
    shares = np.full(len(logs), 1 / len(logs))
    sizes = np.array(states)
    kept = np.arange(len(logs))
    steps = 600
    while True:
        likelihoods = np.exp(logs[kept] - logs[kept].max(0))
        for _ in range(steps):
            shares = shares * (likelihoods @ (weights / (shares @ likelihoods))) + 1
            shares /= shares.sum()
        if len(kept) == 1 or (shares.min() >= _MIN_SHARE and sizes[kept].sum() <= max_states):
            return np.bincount(kept, shares, len(logs))
        kept, shares = (np.delete(array, shares.argmin()) for array in (kept, shares))
        steps = 100


def _mixture_logs(logs: Array, shares: Array) -> Array:
    """Return each sequence's log-probability under a mixture, from `logs[member, sequence]`."""
    mixed: Array = np.logaddexp.reduce(logs + np.log(shares)[:, None])
    return mixed
