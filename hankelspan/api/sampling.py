"""Draw sequences from a learned model, perhaps after a prompt."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import as_symbols, excerpt
from hankelspan.models.learned import Learned
from hankelspan.models.sampling import batch_size, draw
from hankelspan.notes import note
from hankelspan.options.reading import LOGS, Reading
from hankelspan.options.usage import SampleOptions

_LISTED = 20
_CELLS = 3e8  # probabilities that drawing may cost by default


class Sampled(list[str]):
    """A drawn sequence. It was `cut` if it had not ended at the greatest length allowed."""

    cut = False

    def __reduce__(self) -> Any:
        """Pickle and copy as a plain list, without `cut`."""
        return list, (list(self),)


def draw_sequences(
    learned: Learned, options: SampleOptions, prompt: Sequence[str] = ()
) -> Iterator[Sampled]:
    """Draw `options.count` sequences that begin with the symbols of `prompt`, a batch at a time.

    The prompt counts towards `options.max_length`. Its unseen symbols stay in the output, but do
    not condition the draw. `options.prompt` is not used.
    """
    count, max_length = options.count, options.max_length
    if max_length and max_length <= len(prompt):
        raise InputError(
            f"{option('max_length', max_length)} leaves no room after the prompt, which counts "
            f"towards it and has length {len(prompt):,}."
        )
    generator, predictor = np.random.default_rng(options.seed), learned.predictor
    names = np.array(["", *learned.alphabet], object)
    room = max_length - len(prompt) if max_length else learned.length_limit
    batch = batch_size(predictor)
    codes = learned.encode([prompt]).text[1:-1]
    known, temperature = codes[codes < predictor.outcomes], float(options.temperature)

    def spell(symbols: Array, cut: bool) -> Sampled:
        """Return the prompt followed by the names of the drawn `symbols`; `cut` if unfinished."""
        sequence = Sampled([*prompt, *names[symbols].tolist()])
        sequence.cut = cut
        return sequence

    return (
        spell(*drawn)
        for first in range(0, count, batch)
        for drawn in draw(predictor, min(batch, count - first), generator, room, known, temperature)
    )


def affordable_count(learned: Learned) -> int:
    """Return how many sequences to draw by default, from 3 to 2,000, so as to bound the work.

    It is fewer for long sequences or a large alphabet, since each symbol costs a whole
    distribution.
    """
    length = 1 + learned.symbols / max(learned.sequences, 1)
    return int(np.clip(_CELLS / (length * (learned.predictor.outcomes + 1000)), 3, 2000))


def note_cuts(drawn: Iterable[Sampled]) -> Iterator[Sampled]:
    """Yield the sequences, and then tell the user which were cut at the length limit."""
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


def split_symbols(learned: Learned, reading: Reading, given: Any, name: str) -> list[str]:
    """Split `given`, the value of the option `name`, into symbols.

    The first way of splitting that gives only known symbols wins. If there is none, it is split as
    the corpus was.
    """
    try:
        splits = [list(as_symbols(split)) for split in _candidate_splits(given, reading)]
    except InputError as error:
        raise InputError(f"{option(name)} cannot be used: {message_of(error)}") from None
    return next((split for split in splits if all(map(learned.knows, split))), splits[0])


def split_prompt(learned: Learned, reading: Reading, prompt: Any, name: str) -> list[str]:
    """Split a prompt into symbols as `split_symbols` does, and warn of any unseen ones.

    Messages call the prompt `name`.
    """
    symbols = split_symbols(learned, reading, prompt, name)
    if unseen := [s for s in symbols if learned.code_of(s) > len(learned.alphabet)]:
        note(
            f"The model passes over what it has never seen in the {name}: {excerpt(unseen)}. "
            f"Its symbols are such as {excerpt(learned.alphabet[:3])}."
        )
    return symbols


def _candidate_splits(prompt: Any, reading: Reading) -> list[Any]:
    """Return each way to split a prompt into symbols, starting with how the corpus was split.

    Each is a list of symbols, or a string that stands for its characters. The events of a log may
    hold spaces, so they are separated by commas or given as a JSON array. Such an array comes
    before all other splits, unless the format is "tokens" or "chars".
    """
    if not isinstance(prompt, str):
        return [() if prompt is None else prompt]
    if reading.format == "chars" or not prompt:
        return [prompt]
    at_commas = [part.strip() for part in prompt.split(",")]
    splits: list[Any] = [prompt.split(), at_commas, [prompt]]
    if reading.id_column and reading.format in LOGS:
        splits.insert(0, at_commas)
    elif not reading.cuts_strings:
        splits.insert(0, prompt)
    with suppress(ValueError, RecursionError):
        if isinstance(array := json.loads(prompt), list):
            splits.insert(1 if reading.format == "tokens" else 0, as_symbols(array))
    return splits
