"""Stream sequences through a learned model, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.options import Reading
from hankelspan.pipeline.inputs import Input, Sequences
from hankelspan.results import Evaluation
from hankelspan.spectral import contests
from hankelspan.spectral.inference import (
    Forecaster,
    assess,
    by_sequence,
    draw,
    logarithms,
    rank_next,
)
from hankelspan.spectral.learned import Learned
from hankelspan.spectral.ngram import ORDERS, Baseline
from hankelspan.storage.encoding import batches
from hankelspan.storage.exchange import read_solution, read_targets
from hankelspan.storage.records import Record

Ranking = list[tuple[str | None, float]]


def records_of(
    data: Sequences, own: Reading, asked: Reading, note: Callable[[str], object]
) -> Iterator[Record]:
    """Read as the model's `own` corpus was, but for what is `asked` or a file's name implies."""
    given, notes = Input.of(data), list[str]()
    columns = {"column": asked.column or own.column, "id_column": asked.id_column or own.id_column}
    reading = replace(asked, format=asked.format or own.format, **columns)  # type: ignore[arg-type]
    if given.files and not asked.format:
        implied = given.reading(asked, str(own.format)).format
        reading = (
            replace(reading, format=implied) if implied != "csv" or reading.id_column else reading
        )
    yield from given.records(reading, notes)
    for message in notes:
        note(message)


def samples(
    learned: Learned, count: int, seed: int | None, longest: int | None
) -> Iterator[list[str]]:
    if min(count, seed or 0) < 0 or (longest is not None and longest < 1):
        raise InputError("--count and --seed must be at least 0, and --max-length at least 1.")
    generator, predictor = np.random.default_rng(seed), learned.predictor
    names, longest = (
        np.array(["", *learned.alphabet], object),
        longest or 10 * learned.longest + 1000,
    )
    size = max((1 << 21) // max(predictor.outcomes, predictor.states, 256), 1)
    for first in range(0, count, size):
        for symbols in draw(predictor, min(size, count - first), generator, longest):
            yield names[symbols].tolist()


def encoded(learned: Learned, records: Iterable[Record]) -> Iterator[tuple[list[Record], Corpus]]:
    for batch in batches(records, 1 << 19):
        yield batch, Corpus.encode([record.symbols for record in batch], learned.alphabet)


def symbol_scores(learned: Learned, corpus: Corpus) -> Array:
    return logarithms(learned.predictor.probabilities(corpus.text), learned.unseen)


def unseen_counts(corpus: Corpus) -> Array:
    return by_sequence(corpus, (corpus.text[1:] > corpus.symbols).astype(np.int64))


def rankings(learned: Learned, model: Forecaster, prefixes: Corpus, top: int) -> list[Ranking]:
    if top < 1:
        raise InputError(f"--top is {top}; it must be at least 1.")
    outcomes, probabilities = rank_next(model, prefixes, top)
    names = np.array(learned.outcomes, object)[outcomes].tolist()
    return [list(zip(*row, strict=True)) for row in zip(names, probabilities.tolist(), strict=True)]


@dataclass
class _Tally:
    model: Forecaster
    errors: int = 0
    logs: list[Array] = field(default_factory=list)
    ranked: list[Ranking] = field(default_factory=list)


def evaluate(
    learned: Learned,
    records: Iterable[Record],
    solution: Path | None,
    targets: Path | None,
    baselines: bool,
) -> Evaluation:
    truth = None if solution is None else read_solution(solution)
    gains = None if targets is None else read_targets(targets)
    tallies = {"": _Tally(learned.predictor)}
    for name, order in ORDERS.items() if baselines else ():
        tallies[name] = _Tally(Baseline(learned.trigrams, order))
    sequences = symbols = unseen = 0
    for batch, corpus in encoded(learned, records):
        sequences, symbols = sequences + len(batch), symbols + len(corpus.text) - 1
        unseen += int(unseen_counts(corpus).sum())
        for tally in tallies.values():
            probabilities, errors = assess(tally.model, corpus)
            tally.errors += errors
            tally.logs.append(by_sequence(corpus, logarithms(probabilities, learned.unseen)))
            tally.ranked += rankings(learned, tally.model, corpus, 5) if gains else []
    if not sequences:
        raise InputError("There are no sequences to evaluate.")
    if truth is not None and len(truth) != sequences:
        raise InputError(
            f"--solution has {len(truth):,} probabilities for {sequences:,} sequences."
        )
    if gains is not None and len(gains) not in (
        sequences,
        sequences + 1,
    ):  # as in SPiCe's problem 4
        raise InputError(f"--targets has {len(gains):,} rows for {sequences:,} prefixes.")

    def result(tally: _Tally) -> Evaluation:
        logs = np.concatenate(tally.logs)
        bits = float(-logs.sum() / np.log(2) / symbols)
        found = Evaluation(bits, tally.errors / symbols, sequences, symbols, unseen)
        if truth is not None:
            score = contests.pautomac_score(truth, logs)
            least = contests.pautomac_score(truth, np.log(np.maximum(truth, 1e-300)))
            found = replace(found, pautomac_score=score, pautomac_excess=score / least - 1)
        if gains:
            pairs = zip(tally.ranked, gains, strict=False)
            earned = [contests.ndcg([s for s, _ in ranking], *target) for ranking, target in pairs]
            found = replace(found, ndcg5=float(np.mean(earned)))
        return found

    results = {name: result(tally) for name, tally in tallies.items()}
    return replace(results.pop(""), baselines=results)
