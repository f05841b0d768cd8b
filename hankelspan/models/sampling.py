"""Draw sequences from a model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.models.base import Predictor, choose

_SIDE_BY_SIDE = 256  # symbols of each sequence


def draw(
    model: Predictor,
    count: int,
    generator: np.random.Generator,
    longest: int,
    prompt: Array,
    temperature: float,
) -> Iterator[tuple[Array, bool]]:
    """Yield what follows the known symbols of `prompt`, and whether it was cut at `longest`.

    The first symbols of all sequences are drawn side by side, which suits BLAS. The few that go on
    are finished one at a time, in the model's own kernel.
    """
    steps = min(longest + 1, _SIDE_BY_SIDE)
    for symbols in _side_by_side(model, count, generator, steps, prompt, temperature):
        text = np.concatenate([[0], prompt, symbols], dtype=np.int32)
        while text[-1] and (room := longest + len(prompt) + 2 - len(text)):
            uniforms = generator.random(min(len(text), room))
            text = np.append(text, model.extend(text, uniforms, temperature))
        yield text[1 + len(prompt) : -1], bool(text[-1])


def _side_by_side(
    model: Predictor,
    count: int,
    generator: np.random.Generator,
    steps: int,
    prompt: Array,
    temperature: float,
) -> list[Array]:
    """Up to `steps` symbols of each sequence, and a 0 after one that has ended."""
    memory, symbols = model.begin(1), np.zeros(1, np.int32)
    for symbol in prompt:
        memory, symbols = model.advance(memory, symbols)[0], np.array([symbol], np.int32)
    memory, symbols = memory.repeat(count, axis=0), symbols.repeat(count)
    going, owners, drawn = np.arange(count), list[Array](), list[Array]()
    while len(going) and len(drawn) < steps:
        memory, rows = model.advance(memory, symbols)
        symbols = _choose_each(rows, temperature, generator.random(len(rows)))
        owners.append(going)
        drawn.append(symbols)
        going, memory, symbols = going[symbols > 0], memory[symbols > 0], symbols[symbols > 0]
    owner = np.concatenate(owners)
    flat = np.concatenate(drawn)[np.argsort(owner, kind="stable")]
    return np.split(flat, np.cumsum(np.bincount(owner, minlength=count))[:-1])


@kernel
def _choose_each(rows: Array, temperature: float, uniforms: Array) -> Array:
    symbols = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        symbols[i] = choose(rows[i], temperature, uniforms[i])
    return symbols
