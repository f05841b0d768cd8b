"""Stacking: a multinomial logistic model that turns the experts' scores into probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from hankelspan.compiled import Array
from hankelspan.sequences.splitter import Groups

_L1_PENALTY = 1.0  # nats for a weight of 1: a score that earns less is dropped
_L2_PENALTY = 0.5
_MANY_SCORES = 1_000_000  # with more, cross-validation takes two folds instead of five


@dataclass(frozen=True)
class Stack:
    """A model whose logits are a sum of scores with non-negative `weights`, plus `offsets`.

    The weights are shared by all classes, and each class has its offset. The methods take `scores`
    of shape sequences × classes × scores.
    """

    weights: Array
    offsets: Array

    @classmethod
    def fit(cls, scores: Array, targets: Array) -> Stack:
        """Fit a softmax combination of the base classifiers' held-out `scores`, by L-BFGS.

        `scores` is examples × classes × scores, of which a classifier may give several. The
        penalties favour the first score alone, which prevails if examples are few. Labels are
        smoothed: with n examples, the target for the true class is at most (n + 1) / (n + 2).
        """
        rows, classes, count = scores.shape
        centred = scores - scores.mean(axis=1, keepdims=True)
        scales = np.sqrt((centred**2).mean(axis=(0, 1))) + 1e-6
        features = (centred / scales).reshape(-1, count).astype(float)
        soft_targets = np.full((rows, classes), 2 / (rows + 2) / classes)
        soft_targets[np.arange(rows), targets] += rows / (rows + 2)
        prior = np.zeros(count + classes)
        prior[0] = 1
        l1 = np.zeros(count + classes)
        l1[1:count] = _L1_PENALTY

        def loss(parameters: Array) -> tuple[float, Array]:
            """Return the penalised mean cross-entropy and its gradient.

            `parameters` holds the scores' weights, and then the classes' offsets.
            """
            logits = (features @ parameters[:count]).reshape(rows, classes) + parameters[count:]
            logs = log_softmax(logits, axis=1)
            residuals = np.exp(logs) - soft_targets
            shift = parameters - prior
            gradient = np.append(residuals.ravel() @ features, residuals.sum(axis=0))
            value = _L2_PENALTY * shift @ shift + l1 @ parameters - (soft_targets * logs).sum()
            return value / rows, (gradient + 2 * _L2_PENALTY * shift + l1) / rows

        bounds = [(min(3 / rows, 1), None)] + [(0, None)] * (count - 1) + [(None, None)] * classes
        parameters = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(parameters[:count] / scales, parameters[count:])

    def probabilities(self, scores: Array) -> Array:
        """Return the softmax of the weighted `scores` plus the offsets, as sequences × classes."""
        logits = (scores * self.weights).sum(axis=2) + self.offsets
        probabilities: Array = np.exp(log_softmax(logits, axis=1))
        return probabilities


def cross_validated_probabilities(scores: Array, targets: Array) -> Array:
    """Return each example's probabilities under a stack that was fitted without its fold.

    The folds are stratified, and treat the examples as independent. A single example gets
    uniform probabilities.
    """
    count = len(targets)
    folds = min(2 if scores.size > _MANY_SCORES else 5, count)
    probabilities = np.ones(scores.shape[:2])
    if folds > 1:
        groups = Groups(np.arange(count), csr_array((count, count)), count)
        for fold in range(folds):
            train, held_out = groups.split(fold, folds, 0, targets)
            stack = Stack.fit(scores[train], targets[train])
            probabilities[held_out] = stack.probabilities(scores[held_out])
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
