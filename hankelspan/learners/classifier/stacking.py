"""From the experts' opinions to probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hankelspan.compiled import Array

_SPARSE = 1.0  # nats for a weight of 1: an opinion that earns less is dropped
_RIDGE = 0.5
_LARGE = 1_000_000  # opinions


@dataclass(frozen=True)
class Stack:
    """The log-odds are a sum of opinions with `weights` that are not negative, plus `offsets`."""

    weights: Array
    offsets: Array

    @classmethod
    def of(cls, opinions: Array, targets: Array) -> Stack:
        """Fitted to opinions on examples that the experts had not seen. With few examples it stays
        near the first opinion alone, and n of them never make it surer than n + 1 in n + 2."""
        rows, classes, count = opinions.shape
        centred = opinions - opinions.mean(axis=1, keepdims=True)
        scales = np.sqrt((centred**2).mean(axis=(0, 1))) + 1e-6
        table = (centred / scales).reshape(-1, count).astype(float)
        wanted = np.full((rows, classes), 2 / (rows + 2) / classes)
        wanted[np.arange(rows), targets] += rows / (rows + 2)
        usual = np.eye(1, count + classes)[0]
        sparse = np.where((np.arange(count + classes) < count) & (usual == 0), _SPARSE, 0)

        def loss(both: Array) -> tuple[float, Array]:
            logs = log_softmax((table @ both[:count]).reshape(rows, classes) + both[count:], axis=1)
            errors, away = np.exp(logs) - wanted, both - usual
            slope = np.append(errors.ravel() @ table, errors.sum(axis=0))
            value = _RIDGE * away @ away + sparse @ both - (wanted * logs).sum()
            return value / rows, (slope + 2 * _RIDGE * away + sparse) / rows

        bounds = [(min(3 / rows, 1), None)] + [(0, None)] * (count - 1) + [(None, None)] * classes
        both = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(both[:count] / scales, both[count:])

    def probabilities(self, opinions: Array) -> Array:
        found: Array = np.exp(log_softmax((opinions * self.weights).sum(axis=2) + self.offsets, 1))
        return found


def cross_fitted(opinions: Array, targets: Array) -> Array:
    """Each example's probabilities under a stack that was fitted without it."""
    count = min(2 if opinions.size > _LARGE else 5, len(targets))
    parts = np.argsort(np.argsort(targets, kind="stable")) % count
    found = np.ones(opinions.shape[:2])
    for own in (parts == part for part in range(count if count > 1 else 0)):
        found[own] = Stack.of(opinions[~own], targets[~own]).probabilities(opinions[own])
    found /= found.sum(axis=1, keepdims=True)
    return found
