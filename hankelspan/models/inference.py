"""What any model can be asked, on encoded sequences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.models.kind import Predictor


class Forecaster(Protocol):
    """Distributions over the outcomes: the symbols in order, then the end of the sequence."""

    @property
    def outcomes(self) -> int: ...

    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]: ...

    def probabilities(self, text: Array) -> Array: ...

    def likeliest(self, text: Array) -> Array: ...


def by_sequence(corpus: Corpus, values: Array) -> Array:
    """Add up values that are given for each symbol and each end."""
    return np.add.reduceat(values, corpus.bounds[:-1])


def next_distributions(model: Forecaster, prefixes: Corpus) -> Iterator[Array]:
    return model.distributions(prefixes.text, prefixes.text[1:] == 0)


def rank_next(model: Forecaster, prefixes: Corpus, top: int) -> tuple[Array, Array]:
    """The likeliest outcomes after each prefix, and their probabilities."""
    outcomes, probabilities = [], []
    for rows in next_distributions(model, prefixes):
        outcomes.append(_greatest(rows, min(top, model.outcomes)))
        probabilities.append(np.take_along_axis(rows, outcomes[-1], axis=1))
    return np.concatenate(outcomes), np.concatenate(probabilities)


def _greatest(rows: Array, top: int) -> Array:
    """Each row's `top` columns from the greatest down, and of equal ones the first."""
    least = np.partition(rows, -top, axis=1)[:, -top, None]
    above, level = rows > least, rows == least
    room = top - above.sum(axis=1)
    tied = np.flatnonzero(level.sum(axis=1) > room)
    level[tied] &= level[tied].cumsum(axis=1) <= room[tied, None]
    columns = np.flatnonzero(above | level).reshape(-1, top) % rows.shape[1]
    order = np.argsort(-np.take_along_axis(rows, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def assess(model: Forecaster, corpus: Corpus) -> tuple[Array, int]:
    """Each symbol's probability, and how often the likeliest outcome was not the one that came."""
    text = corpus.text
    seen, targets = text[1:] < model.outcomes, (text[1:] - 1) % model.outcomes
    if type(model).likeliest is not Predictor.likeliest:  # it needs no whole distributions
        probabilities, likeliest = model.probabilities(text), model.likeliest(text)
    else:
        probabilities, likeliest, done = np.empty(len(targets)), np.empty_like(targets), 0
        for rows in model.distributions(text, np.ones(len(targets), bool)):
            here = slice(done, done := done + len(rows))
            probabilities[here] = rows[np.arange(len(rows)), targets[here]] * seen[here]
            likeliest[here] = rows.argmax(axis=1)
    return probabilities, len(targets) - int(((likeliest == targets) & seen).sum())


def draw(
    model: Predictor, count: int, generator: np.random.Generator, longest: int,
    prompt: Iterable[int] = (), temperature: float = 1.0,
) -> list[Array]:  # fmt: skip
    """Sample what follows the known symbols of `prompt`, side by side, a symbol of each sequence
    at a time; cut that at `longest`."""
    memory, symbols = model.begin(1), np.zeros(1, np.int32)
    for symbol in prompt:
        memory, symbols = model.advance(memory, symbols)[0], np.array([symbol], np.int32)
    memory, symbols = memory.repeat(count, axis=0), symbols.repeat(count)
    going, owners, drawn = np.arange(count), list[Array](), list[Array]()
    while len(going) and len(drawn) < longest:
        memory, rows = model.advance(memory, symbols)
        symbols = _choose(rows, temperature, generator).astype(np.int32) + 1
        on = symbols < model.outcomes
        going, memory, symbols = going[on], memory[on], symbols[on]
        owners.append(going)
        drawn.append(symbols)
    owner = np.concatenate(owners)
    flat = np.concatenate(drawn)[np.argsort(owner, kind="stable")]
    return np.split(flat, np.cumsum(np.bincount(owner, minlength=count))[:-1])


def _choose(rows: Array, temperature: float, generator: np.random.Generator) -> Array:
    """An outcome of each row, in proportion to its probability to the power 1 / `temperature`."""
    if temperature == 0:
        return np.asarray(rows.argmax(axis=1))
    if temperature != 1:
        rows = (rows / rows.max(axis=1, keepdims=True)) ** (1 / temperature)
    ceilings = np.cumsum(rows, axis=1, dtype=float)
    drawn = generator.random((len(rows), 1)) * ceilings[:, -1:]
    chosen: Array = (ceilings[:, :-1] <= drawn).sum(axis=1)
    return chosen
