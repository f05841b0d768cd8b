"""Measure a model on test sequences, beside the n-gram baselines."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hankelspan.api.scoring import Ranking, encode_batches, rank_outcomes, unseen_counts
from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.exchange.automata import Target, read_solution, read_targets
from hankelspan.formats.records import Record, excerpt
from hankelspan.models.base import Predictor
from hankelspan.models.inference import probabilities_and_errors, sum_by_sequence
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import ORDERS, NgramBaseline
from hankelspan.options.usage import EvaluateOptions
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Evaluation:
    """A model's results on test data, made by `Model.evaluate`. A sequence's end is a symbol.

    bits_per_symbol: The mean of -log₂ of the probabilities. Perplexity is 2 to this power.
    error_rate: How often the likeliest outcome was not the true one.
    sequences: How many were measured.
    symbols: Their symbols and ends.
    unseen_symbols: Those outside the model's alphabet; 0 if it reads them as "<unk>".
    pautomac_score: PAutomaC's perplexity, if a solution was given.
    pautomac_excess: That score over the least possible one, less 1.
    ndcg5: SPiCe's score, if targets were given.
    baselines: The results of n-gram models, by name.
    """

    bits_per_symbol: float
    error_rate: float
    sequences: int
    symbols: int
    unseen_symbols: int
    pautomac_score: float | None = None
    pautomac_excess: float | None = None
    ndcg5: float | None = None
    baselines: dict[str, Evaluation] = field(default_factory=dict)


@dataclass
class _Tally:
    """One model's running totals over the test data.

    `truth` has the sequences' true probabilities from a PAutomaC solution, and `gains` their SPiCe
    targets. `gain` is the sum of the NDCG scores. Each sequence's log-probability is kept in `logs`
    only if there is a `truth`.
    """

    model: Predictor
    truth: Array | None
    gains: list[Target] | None
    sequences: int = 0
    errors: int = 0
    log_likelihood: float = 0.0
    gain: float = 0.0
    logs: list[Array] = field(default_factory=list)

    def add(self, learned: Learned, corpus: Corpus, surcharges: Array) -> None:
        """Score the batch `corpus` with this tally's model, and add the results to the totals.

        `surcharges` has a log penalty for each symbol and end, which is 0 unless the symbol is
        unseen. `learned` supplies the outcomes' names, and the probability that replaces a 0.
        """
        probabilities, errors = probabilities_and_errors(self.model, corpus)
        logs = sum_by_sequence(corpus, learned.log_probabilities(probabilities) + surcharges)
        if self.truth is not None and self.sequences < len(self.truth):
            self.logs.append(logs)
        if gains := (self.gains or [])[self.sequences : self.sequences + len(corpus)]:
            ranked = zip(rank_outcomes(learned, self.model, corpus, 5), gains, strict=False)
            self.gain += sum(_ndcg(ranking, *target) for ranking, target in ranked)
        self.sequences += len(corpus)
        self.errors += errors
        self.log_likelihood += float(logs.sum())

    def result(self, symbols: int, unseen: int) -> Evaluation:
        """Return the totals as an `Evaluation`, with any PAutomaC and SPiCe scores.

        `symbols` counts the test data's symbols and ends, and `unseen` those outside the alphabet.
        """
        bits = float(-self.log_likelihood / np.log(2) / symbols)
        result = Evaluation(bits, self.errors / symbols, self.sequences, symbols, unseen)
        if self.truth is not None:
            score = _pautomac_score(self.truth, np.concatenate(self.logs))
            least = _pautomac_score(self.truth, np.log(np.maximum(self.truth, 1e-300)))
            result = replace(result, pautomac_score=score, pautomac_excess=score / least - 1)
        return replace(result, ndcg5=self.gain / self.sequences) if self.gains else result


def evaluate(learned: Learned, records: Iterable[Record], options: EvaluateOptions) -> Evaluation:
    """Measure a model, and its n-gram baselines if asked, on `records`, a batch at a time.

    An unseen symbol costs the baselines what it costs the model, so that it favours none of them.
    """
    truth = None if options.solution is None else read_solution(as_path(options.solution))
    gains = None if options.targets is None else read_targets(as_path(options.targets))
    models: dict[str, Predictor] = {"": learned.predictor}
    if options.baselines and len(learned.trigrams.keys):  # an imported automaton has no counts
        models |= {name: NgramBaseline(learned.trigrams, order) for name, order in ORDERS.items()}
    tallies = {name: _Tally(model, truth, gains) for name, model in models.items()}
    symbols = unseen = 0
    for _, corpus in encode_batches(learned, records):
        symbols += len(corpus.text) - 1
        unseen += int(unseen_counts(corpus).sum())
        surcharges = learned.unseen_penalties(corpus.text)
        for tally in tallies.values():
            tally.add(learned, corpus, surcharges)
    _check_counts(tallies[""].sequences, truth, gains)
    if unseen and unseen == symbols - tallies[""].sequences:
        raise no_known_symbols(learned.alphabet)
    results = {name: tally.result(symbols, unseen) for name, tally in tallies.items()}
    return replace(results.pop(""), baselines=results)


def no_known_symbols(alphabet: list[str]) -> InputError:
    """Return the error for test data that shares no symbol with the model's `alphabet`."""
    return InputError(
        "No symbol of this data occurred in training, so there is nothing to measure. The model's "
        f"symbols are such as {excerpt(alphabet[:3])}; check {option('format')}, and the "
        "data's layout."
    )


def _pautomac_score(truth: Array, logs: Array) -> float:
    """Return PAutomaC's perplexity of a model's log-probabilities `logs` under the true
    probabilities `truth`. Both are first normalised over the test set."""
    return float(np.exp(-(truth / truth.sum()) @ (logs - np.logaddexp.reduce(logs))))


def _ndcg(ranking: Ranking, best: float, gains: Mapping[str | None, float]) -> float:
    """Return the normalised discounted cumulative gain of a ranking of next symbols, as in SPiCe.

    `gains` has each symbol's true probability, and `best` is the DCG of the ideal ranking.
    """
    gain = sum(gains.get(symbol, 0) / np.log2(k + 2) for k, (symbol, _) in enumerate(ranking))
    return float(gain / best)


def _check_counts(count: int, truth: Array | None, gains: list[Target] | None) -> None:
    """Refuse empty test data, and a PAutomaC solution (`truth`) or SPiCe targets (`gains`) whose
    length is not the `count` of sequences.

    One target too many is allowed, since the file of SPiCe's problem 4 has that.
    """
    if not count:
        raise InputError("There are no sequences to evaluate.")
    if truth is not None and len(truth) != count:
        raise InputError(
            f"{option('solution')} has {len(truth):,} probabilities for {count:,} sequences."
        )
    if gains is not None and len(gains) not in (count, count + 1):
        raise InputError(f"{option('targets')} has {len(gains):,} rows for {count:,} prefixes.")
