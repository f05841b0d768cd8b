"""Draw sequences from a model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel
from hankelspan.models.base import Predictor, choose

_BATCHED_STEPS = 256  # symbols of each sequence that are drawn for all sequences at once
_FEW = 4  # sequences, for which the compiled step beats a batch


def advance_all(model: Predictor, memory: Array, symbols: Array) -> tuple[Array, Array]:
    """Feed `symbols[i]` to sequence i; return the new model states and next-symbol distributions.

    `memory` has a row of model state for each sequence. A few sequences take the compiled step one
    by one; more go as a batch.
    """
    if len(symbols) > _FEW:
        return model.advance(memory, symbols)
    steps = [model.step(memory[i : i + 1], symbol) for i, symbol in enumerate(symbols)]
    return np.concatenate([after for after, _ in steps]), np.array([row for _, row in steps])


def batch_size(model: Predictor) -> int:
    """Return how many sequences to run through `model` at once, so that memory stays bounded."""
    return max((1 << 21) // max(model.outcomes, model.states, 256), 1)


def draw(
    model: Predictor,
    count: int,
    generator: np.random.Generator,
    longest: int,
    prompt: Array,
    temperature: float,
) -> Iterator[tuple[Array, bool]]:
    """Draw `count` continuations of `prompt`; yield each, and whether it was cut at `longest`.

    A continuation is an array of symbol codes, without the prompt or the end. The prompt's symbols
    must be known. The first symbols of all sequences are drawn in a batch, which suits BLAS. The
    few that go on are finished one at a time, in the model's own kernel.
    """
    steps = min(longest + 1, _BATCHED_STEPS)
    for symbols in _draw_batched(model, count, generator, steps, prompt, temperature):
        text = np.concatenate([[0], prompt, symbols], dtype=np.int32)
        while text[-1] and (room := longest + len(prompt) + 2 - len(text)):
            uniforms = generator.random(min(len(text), room))
            text = np.append(text, model.extend(text, uniforms, temperature))
        yield text[1 + len(prompt) : -1], bool(text[-1])


def _draw_batched(
    model: Predictor,
    count: int,
    generator: np.random.Generator,
    steps: int,
    prompt: Array,
    temperature: float,
) -> list[Array]:
    """Draw `count` continuations of `prompt` side by side, each of up to `steps` symbols.

    Returns an array of symbol codes for each. If the sequence ended, its last code is 0.
    """
    text = np.append(0, prompt).astype(np.int32)
    memory, symbols = model.memory_after(text[:-1]).repeat(count, axis=0), text[-1:].repeat(count)
    active = np.arange(count)
    owners: list[Array] = []
    drawn: list[Array] = []
    while len(active) and len(drawn) < steps:
        memory, rows = advance_all(model, memory, symbols)
        symbols = draw_symbols(rows, temperature, generator)
        owners.append(active)
        drawn.append(symbols)
        active, memory, symbols = active[symbols > 0], memory[symbols > 0], symbols[symbols > 0]
    owner = np.concatenate(owners)
    flat = np.concatenate(drawn)[np.argsort(owner, kind="stable")]
    return np.split(flat, np.cumsum(np.bincount(owner, minlength=count))[:-1])


def draw_symbols(rows: Array, temperature: float, generator: np.random.Generator) -> Array:
    """Draw a symbol, or 0 for the end, in proportion to each of `rows`, which are overwritten.

    The weights are first raised to the power 1 / `temperature`, and 0 takes the likeliest outcome.
    """
    return _choose_each(rows, temperature, generator.random(len(rows)))


@kernel
def _choose_each(rows: Array, temperature: float, uniforms: Array) -> Array:
    """Draw a symbol, or 0 for the end, from each of the distributions `rows`, overwriting them.

    Row i uses the random number `uniforms[i]`, and the `temperature` is as in `choose`.
    """
    symbols = empty(len(rows), np.int32)
    for i in range(len(rows)):
        symbols[i] = choose(rows[i], temperature, uniforms[i])
    return symbols
