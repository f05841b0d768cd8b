"""Answer `complete` and `eventually` for batches of prefixes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hankelspan.api import sampling
from hankelspan.api.scoring import locate
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.records import Record, excerpt
from hankelspan.models import continuations
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.inference import pooled_states
from hankelspan.models.learned import Learned
from hankelspan.models.sampling import batch_size
from hankelspan.notes import note
from hankelspan.options.reading import Reading
from hankelspan.options.usage import PredictOptions
from hankelspan.sequences.corpus import Corpus

Batches = Iterable[tuple[list[Record], Corpus]]
Completions = list[tuple[list[str], float]]

_BEAM = 1000
_MAX_BEAM_CELLS = 1 << 27  # probabilities that a beam holds at a time
_LEAST_COUNT = 100  # of the continuations that are drawn by default


def complete(
    learned: Learned, batches: Batches, options: PredictOptions
) -> Iterator[tuple[Record, Completions, bool]]:
    """Beam-search the `options.top` likeliest whole continuations of each prefix.

    Yield (record, continuations, proven). A continuation is its symbols and log-probability, and
    `proven` says that the beam cannot have missed a likelier one. Continuations longer than
    `options.max_length`, or by default the model's length limit, are not considered.
    """
    model = learned.predictor
    beam = options.beam or max(min(_BEAM, batch_size(model)), options.top)
    widest = _MAX_BEAM_CELLS // max(model.outcomes, model.begin(1).size)
    if beam > widest:
        name = "beam" if options.beam else "top"
        raise InputError(f"{option(name)} is {beam:,}; for this model the limit is {widest:,}.")
    longest = learned.length_limit if options.max_length is None else options.max_length
    total = unproven = 0
    for records, corpus in batches:
        for record, text in zip(records, continuations.unfinished_texts(corpus), strict=True):
            found, proven = continuations.beam_search(
                model, text, options.top, beam, longest, learned.least_probability
            )
            total += 1
            unproven += not proven
            named = [([learned.alphabet[s - 1] for s in each], score) for each, score in found]
            yield record, named, proven
    if unproven:
        note(
            f"For {unproven:,} of {total:,} prefixes, a likelier continuation may have been "
            f"missed. A {option('beam')} above {beam:,} searches further."
        )


def eventually(
    learned: Learned, reading: Reading, batches: Batches, options: PredictOptions, name: str
) -> Iterator[tuple[Record, float, float]]:
    """Yield each prefix's record, the probability that the pattern `options.eventually` occurs
    later in the sequence, and the standard error.

    It is exact, with error 0, for a probabilistic automaton, and otherwise estimated by sampling.
    `reading` says how to split the pattern, and `name` is what messages call it.
    """
    model, pattern = learned.predictor, _encode_pattern(learned, reading, options, name)
    if isinstance(model, AutomatonModel) and model.is_probabilistic:
        readout = continuations.pattern_readout(model, pattern)
        for records, corpus in batches:
            exact = np.clip(pooled_states(model, corpus, mean=False) @ readout, 0, 1)
            yield from zip(records, exact.tolist(), [0.0] * len(records), strict=True)
        return
    count = options.count or max(sampling.affordable_count(learned), _LEAST_COUNT)
    for records, corpus in batches:
        for record, text in zip(records, continuations.unfinished_texts(corpus), strict=True):
            probability, error = continuations.sample_pattern(
                model, text, pattern, count, options.seed, learned.length_limit
            )
            yield record, probability, error


def lines(
    learned: Learned, reading: Reading, batches: Batches, options: PredictOptions
) -> Iterator[dict[str, Any]]:
    """Yield a dictionary for each prefix, as `predict --json` prints it.

    With `options.complete` it holds the likeliest continuations. Otherwise it holds the probability
    that the pattern `options.eventually` occurs later, and its standard error.
    """
    if options.complete:
        for record, found, proven in complete(learned, batches, options):
            yield locate(record) | {
                "continuations": [symbols for symbols, _ in found],
                "log_probabilities": [score for _, score in found],
                "proven": proven,
            }
    else:
        estimates = eventually(learned, reading, batches, options, "eventually")
        for record, probability, error in estimates:
            yield locate(record) | {"probability": probability, "standard_error": error}


def _encode_pattern(
    learned: Learned, reading: Reading, options: PredictOptions, name: str
) -> Array:
    """Split the pattern `options.eventually` into symbols, and return their integer codes.

    An empty pattern or an unknown symbol is refused, in a message that calls the option `name`.
    """
    symbols = sampling.split_symbols(learned, reading, options.eventually, name)
    if not symbols:
        raise InputError(f"{option(name)} needs at least one symbol.")
    if not all(map(learned.knows, symbols)):
        raise InputError(
            f"{option(name)} is {excerpt(options.eventually)}, which is not made of the model's "
            f"symbols. Those are such as {excerpt(learned.alphabet[:3])}."
        )
    return learned.encode([symbols]).text[1:-1]
