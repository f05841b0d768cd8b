"""Find the anomalies among a detector's training sequences, lest they be learnt as normal.

Anomalies of one type hide each other. So the search first sets many suspects aside, and then takes
back those that the rest can explain, as a forward search does in robust statistics.
"""

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.detector.calibration import Tails, anomaly_scores
from hankelspan.learners.detector.counts import Relations
from hankelspan.learners.detector.views import REASONS, Views
from hankelspan.learners.examples import Examples
from hankelspan.sequences.corpus import count_vectors

_FOLDS = 3
_SUSPECTS = 0.04  # the share that is set aside at first
_ROUNDS = 5
_FAR = 4  # tail scales beyond every other sequence
_ALONE = 2  # by so much a type that stands alone gains in log norm when it is left out
_BUDGET = 0.75  # the share of the false alarms that the outliers may take, should they be normal
_COMMON = 0.4  # of the false alarms; a type of sequence that would take more is taken as normal
# The distance to the nearest counts is 0 in nearly all of some logs, so its tail has no scale.
_NEIGHBOUR = list(REASONS).index("neighbour")
_RELATIONS = list(REASONS).index("relations")


def find_outliers(examples: Examples, rate: float, seed: int) -> Array:
    """Return a mask of the sequences that are extreme outliers under models fitted without them.

    Their share is below the false-alarm `rate`, so that the rate holds even if all are normal. It
    is also at most 2%. None is marked if that share is less than one independent sequence.
    """
    corpus, share = examples.corpus, min(_BUDGET * rate, _SUSPECTS / 2)
    if share * examples.groups.independent < 1:
        return np.zeros(len(corpus), bool)
    values = np.zeros((len(corpus), len(REASONS) + (corpus.times is not None)))
    for fold in range(_FOLDS):
        fit, held = examples.split(fold, _FOLDS, seed)
        if held.any():
            values[held] = Views.fit(corpus.select(fit), seed).values(corpus.select(held))
    scores = anomaly_scores(Tails.fit(values).rarities(values))
    suspects: Array = scores > np.quantile(scores, 1 - _SUSPECTS)
    # If a share s of the sequences stands alone in some direction, their Mahalanobis norm² is 1/s.
    norms = Relations.fit(count_vectors(corpus)).log_mahalanobis(corpus.text)
    common = norms < -np.log(_COMMON * rate)
    for done in range(1, _ROUNDS + 1):
        if not suspects.any():
            break
        unmasked = Views.fit(corpus.select(~suspects), seed).values(corpus.select(suspects))
        excesses = Tails.fit(values[~suspects]).excesses(unmasked)
        distances = np.zeros(len(corpus))
        distances[suspects] = np.delete(excesses, _NEIGHBOUR, axis=1).sum(axis=1)
        alone = unmasked[:, _RELATIONS] > norms[suspects] + _ALONE
        distances[suspects] *= ~(common[suspects] & alone)
        most = int(len(corpus) * max(_SUSPECTS / 2**done * (done < _ROUNDS), share))
        kept = distances > max(_FAR, np.sort(distances)[-1 - most])
        if (kept == suspects).all() and kept.mean() <= share:
            break
        suspects = kept
    return suspects
