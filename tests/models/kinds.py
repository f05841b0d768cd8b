"""A small model of every kind, on one corpus, and brute-force answers from their scores."""

import random
import warnings
from dataclasses import replace
from functools import cache
from itertools import product

import hankelspan
from hankelspan.models.ngram import NgramBaseline
from tests.models.test_imported import stochastic

KINDS = ["blend", "both", "window", "tiny", "automaton", "refined", "hmm", "imported", "ngram"]
PROBABILISTIC = ["refined", "hmm", "imported"]
CORPUS = random.Random(0).choices(
    ["ab", "abb", "a", "bab", "baa", "b", "", "aabab", "abab"], [9, 5, 4, 4, 3, 3, 2, 1, 1], k=500
)
_OPTIONS = {
    "blend": {"kind": "blend", "max_length": 4},
    "window": {"kind": "window", "max_length": 4, "states": 8},
    "automaton": {"kind": "automaton", "max_length": 5, "states": 5},
    "refined": {"kind": "automaton", "max_length": 5, "states": 4, "refine": True},
    "hmm": {"kind": "automaton", "max_length": 5, "states": 3, "hmm": True},
}


def with_predictor(model, predictor):
    learned = replace(model._learned, predictor=predictor)
    return hankelspan.Model(replace(model._saved, learned=learned))


@cache
def model_of(kind):
    if kind == "imported":
        return hankelspan.Model.from_automaton(stochastic(0))
    if kind == "ngram":
        return with_predictor(m := model_of("window"), NgramBaseline(m._learned.trigrams, 3))
    if kind == "both":
        blend, automaton = (model_of(part)._learned.predictor for part in ("blend", "automaton"))
        return with_predictor(model_of("blend"), replace(blend, automaton=automaton, share=0.3))
    with warnings.catch_warnings(action="ignore"):
        if kind == "tiny":
            return hankelspan.learn(CORPUS[:12], kind="window", max_length=3)
        return hankelspan.learn(CORPUS, **_OPTIONS[kind])


def strings(longest, alphabet="ab"):
    return ["".join(x) for n in range(longest + 1) for x in product(alphabet, repeat=n)]


def continuations(model, prefix, longest):
    """The log-probability of every continuation of up to `longest` symbols, given the prefix."""
    rests = strings(longest)
    scores = model.score_symbols([prefix + rest for rest in rests])
    return {rest: each[len(prefix) :].sum() for rest, each in zip(rests, scores, strict=True)}
