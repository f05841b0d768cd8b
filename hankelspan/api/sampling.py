"""Draw sequences from a learned model, perhaps after a prompt."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import as_symbols, excerpt
from hankelspan.models.learned import Learned
from hankelspan.models.sampling import draw
from hankelspan.options.checks import require_whole
from hankelspan.options.reading import LOGS, Reading

_LISTED = 20


class Sampled(list[str]):
    """A drawn sequence. It was `cut` if it had not ended at the greatest length allowed."""

    cut = False

    def __reduce__(self) -> Any:
        return list, (list(self),)


def samples(
    learned: Learned, count: int, seed: int | None, longest: int | None = None,
    prompt: Sequence[str] = (), temperature: float = 1.0,
) -> Iterator[Sampled]:  # fmt: skip
    """Sequences that begin with `prompt`, cut at `longest`. Bad values are refused at once."""
    for flag, value, least in (("count", count, 0), ("seed", seed, 0), ("max-length", longest, 1)):
        if value is not None:
            require_whole(flag, value, least, math.inf)
    if not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
        raise InputError(
            f"{option('temperature')} is {temperature!r}; it must be a number, at least 0."
        )
    if longest and longest <= len(prompt):
        raise InputError(
            f"{option('max_length', longest)} leaves no room after the prompt, which counts "
            "towards it "
            f"and has length {len(prompt):,}."
        )
    generator, predictor = np.random.default_rng(seed), learned.predictor
    names = np.array(["", *learned.alphabet], object)
    room = longest - len(prompt) if longest else 10 * learned.longest + 1000
    size = max((1 << 21) // max(predictor.outcomes, predictor.states, 256), 1)
    codes = learned.encode([prompt]).text[1:-1]
    known, heat = codes[codes < predictor.outcomes], float(temperature)

    def named(symbols: Array, cut: bool) -> Sampled:
        sequence = Sampled([*prompt, *names[symbols].tolist()])
        sequence.cut = cut
        return sequence

    return (
        named(*drawn)
        for first in range(0, count, size)
        for drawn in draw(predictor, min(size, count - first), generator, room, known, heat)
    )


def with_cuts_noted(drawn: Iterable[Sampled], note: Callable[[str], object]) -> Iterator[Sampled]:
    cut, length = [], 0
    for number, sequence in enumerate(drawn, 1):
        if sequence.cut:
            cut.append(number)
            length = len(sequence)
        yield sequence
    if cut:
        listed = ", ".join(map(str, cut[:_LISTED])) + (", …" if len(cut) > _LISTED else "")
        note(
            f"{len(cut):,} of {number:,} samples did not end, and are cut at {length:,} symbols "
            f"({option('max_length')}): number {listed}."
        )


def prompt_symbols(
    learned: Learned, reading: Reading, prompt: Any, note: Callable[[str], object]
) -> list[str]:
    """Of the ways to cut a string, the first that gives only symbols of the alphabet; failing
    that, the way of the corpus."""
    try:
        ways = [list(as_symbols(way)) for way in _cuts(prompt, reading)]
    except InputError as error:
        raise InputError(f"{option('prompt')} cannot be used: {message_of(error)}") from None
    alphabet = set(learned.alphabet)
    symbols = next(filter(alphabet.issuperset, ways), ways[0])
    codes = learned.encode([symbols]).text[1:-1]
    if unseen := [s for s, code in zip(symbols, codes, strict=True) if code > len(alphabet)]:
        note(
            f"The model passes over what it has never seen in the prompt: {excerpt(unseen)}. "
            f"Its symbols are such as {excerpt(learned.alphabet[:3])}."
        )
    return symbols


def _cuts(prompt: Any, reading: Reading) -> list[Any]:
    """The events of a log may hold spaces, so commas part them, or they come as a JSON array."""
    if not isinstance(prompt, str):
        return [() if prompt is None else prompt]
    if reading.format == "chars" or not prompt:
        return [prompt]
    listed = [part.strip() for part in prompt.split(",")]
    ways: list[Any] = [prompt.split(), listed, [prompt]]
    if reading.id_column and reading.format in LOGS:
        ways.insert(0, listed)
    elif not reading.cuts_strings:
        ways.insert(0, prompt)
    with suppress(ValueError, RecursionError):
        if isinstance(array := json.loads(prompt), list):
            ways.insert(reading.format == "tokens", as_symbols(array))
    return ways
