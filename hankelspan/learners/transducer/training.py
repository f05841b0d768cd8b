"""The tasks that train a transducer, and the plan that orders them.

The examples are aligned once as given, and once for each way to swap the input's fields. Held-out
trials then choose the alignment and the penalty τ. Last, pair models are fitted in both directions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.base import Note, Setting, Sizes, Trial
from hankelspan.learners.examples import Examples
from hankelspan.learners.transducer.alignment import MAX_EDGES, lattice_sizes
from hankelspan.learners.transducer.fields import Swap, possible_swaps
from hankelspan.learners.transducer.letters import END, Letters, decompose
from hankelspan.learners.transducer.pair_model import PairModel, train_pair_model
from hankelspan.learners.transducer.pairs import Pairs, build_pairs
from hankelspan.learners.transducer.search import BeamSearch, best_outputs
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.heldout import SHARE

_TAUS = 0.1, 0.5, 1.5, 3.0  # the first is used if too few examples can be held out
_RANK = 64
_RESTARTS = 3
_LARGE_CORPUS = 200_000  # input symbols, from which one wide model replaces the restarts
_WIDE_RANK = 192
_TRIAL_POSITIONS = 100_000  # a penalty is tried on at most this many
_MIN_SWAP_EXAMPLES = 200
_MIN_HELD_OUT = 20  # fewer examples are not worth holding out
_TARGET_HELD_OUT = 1_000  # about this many are scored, at most
_SPARED_SHARE = 0.02  # a held-out set this small stays out of the final models too
_PROBABILITY_FLOOR = 0.01  # added to held-out probabilities, so that no wrong label decides alone


@dataclass(frozen=True)
class AlignedExamples:
    """The training examples after alignment.

    `path` holds the pair at each input position, laid out like `Corpus.text`. If there is a `swap`,
    it was applied to the inputs first.
    """

    letters: Letters
    pairs: Pairs
    path: Array
    swap: Swap | None = None

    def path_of(self, keep: Array) -> Array:
        """Return the index of the (letter, output) pair aligned at each input position.

        The examples that the mask `keep` selects are joined in one flat array, delimited by zeros.
        """
        return Corpus(self.path, len(self.pairs.run_of)).select(keep).text

    def commonest_pairs(self, keep: Array) -> Array:
        """Return, for each input symbol, the index of its most frequent (input, output) pair.

        Only the examples that the mask `keep` selects are counted. This is the baseline model.
        """
        counts = np.bincount(self.path_of(keep), minlength=len(self.pairs.run_of))
        return np.lexsort((-counts, self.pairs.input_of))[self.pairs.first[:-1]]

    @property
    def copies(self) -> bool:
        """Whether most input positions emit their own letter."""
        pairs = self.pairs
        names = dict(enumerate(self.letters.known, END + 1))
        both = zip(pairs.input_of.tolist(), pairs.run_of, strict=True)
        is_copy = np.array([pairs.runs[run] == [names.get(x)] for x, run in both])
        return bool(2 * is_copy[self.path].sum() > (pairs.input_of[self.path] > END).sum())


@dataclass(frozen=True)
class TransducerTrial(Trial):
    """The result of one task: an alignment, a penalty's score, or a pair model."""

    aligned: AlignedExamples | None = None
    reader: PairModel | None = None


def next_settings(sizes: Sizes, done: Sequence[Setting]) -> list[Setting]:
    """Return the training tasks to run after those `done`, or [] when training is complete.

    The rounds align the examples, try values of the penalty τ, and fit the final models. The first
    task's score is the number of ways to swap the input's two fields. If there are any, each is
    aligned too, all are compared at the first τ, and the other values are tried on the best.
    """
    if not done:
        return [Setting("alignment", {"swap": None})]
    swaps = int(done[0].score or 0)
    if len(done) == 1 and swaps:
        return [Setting(f"alignment, swap {swap + 1}", {"swap": swap}) for swap in range(swaps)]
    trials = [s for s in done if "tau" in s.values and "restart" not in s.values]
    if not trials:
        taus = _TAUS[:1] if swaps else _TAUS
        return [_penalty_setting(tau, alignment) for alignment in range(len(done)) for tau in taus]
    best = max(trials, key=lambda setting: setting.score or 0)
    if swaps and len(trials) == swaps + 1:
        return [_penalty_setting(tau, best.needs[0]) for tau in _TAUS[1:]]
    if "restart" in done[-1].values:
        return []
    return _final_settings(sizes, best)


def _penalty_setting(tau: float, alignment: int) -> Setting:
    """Describe the task that fits a transducer with regularisation `tau`, and scores it.

    `alignment` is the index of the earlier task whose aligned examples it uses. Task 0 aligns the
    inputs as given, and the others first swap their two fields.
    """
    name = f"tau {tau:g}, swap {alignment}" if alignment else f"tau {tau:g}"
    return Setting(name, {"tau": tau}, [alignment])


def _final_settings(sizes: Sizes, best: Setting) -> list[Setting]:
    """Describe the tasks that fit the final models, with the alignment and penalty τ of `best`.

    Each restart has a forward and a backward model. If `sizes` has many symbols, one wider model
    each way replaces the restarts. If it has many examples, all leave out the held-out ones (their
    setting `part` is true). Otherwise they use every example, and if any were held out, two extra
    tasks leave those out, only to measure the error.
    """
    rank, restarts = (_WIDE_RANK, 1) if sizes.symbols >= _LARGE_CORPUS else (_RANK, _RESTARTS)
    can_spare = _SPARED_SHARE * sizes.examples >= _TARGET_HELD_OUT
    fits = [(str(restart + 1), restart, can_spare) for restart in range(restarts)]
    if best.score is not None and not can_spare:
        fits.append(("without the held-out pairs", _RESTARTS, True))
    settings = []
    for name, restart, part in fits:
        for direction in ("forward", "backward"):
            backward = direction == "backward"
            values = {"backward": backward, "rank": rank, "restart": restart, "part": part}
            settings.append(Setting(f"{direction} {name}", best.values | values, best.needs))
    return settings


def check_examples(examples: Examples) -> None:
    """Raise InputError if every output is empty, or if an example is too long to align."""
    if not any(examples.labels):
        raise InputError("Every output is empty, so a transducer has nothing to learn.")
    input_lengths = examples.corpus.lengths
    output_lengths = np.fromiter(map(len, examples.labels), np.int64)
    sizes = lattice_sizes(input_lengths + 1, output_lengths)
    worst = int(sizes.argmax())
    if sizes[worst] > MAX_EDGES:
        raise InputError(
            f"Pair {worst + 1:,} has {input_lengths[worst]:,} input symbols and "
            f"{output_lengths[worst]:,} output symbols, which can be aligned in too many ways. Cut "
            f"it into shorter pairs, or read larger symbols with {option('format')} or "
            f"{option('output_format')}."
        )


def align_examples(examples: Examples, report: Note, swap: int | None) -> TransducerTrial:
    """Align each input letter with the output symbols that it emits.

    The alignment is the result's `aligned`. `swap` is the index in `possible_swaps` of a rule that
    first exchanges the input's two fields, such as a lemma and its features. With None, nothing is
    exchanged, and the result's `score` is the number of such rules, if there are any. With fewer
    than `_MIN_SWAP_EXAMPLES` examples, no rule is sought.
    """
    inputs = examples.sequences()
    swaps = possible_swaps(inputs, examples.labels) if len(examples) >= _MIN_SWAP_EXAMPLES else []
    chosen = None if swap is None else swaps[swap]
    words = [_input_letters(symbols, chosen) for symbols in inputs]
    letters = Letters(sorted(set(chain.from_iterable(words))))
    flat = np.fromiter(chain.from_iterable(map(letters.encode, words)), np.int32)
    corpus = Corpus.from_flat(flat, np.array([len(word) + 1 for word in words]), letters.unseen - 1)
    pairs, path = build_pairs(corpus, examples.labels, report)
    score = len(swaps) if swaps and swap is None else None
    return TransducerTrial(score, AlignedExamples(letters, pairs, path, chosen))


def split_held_out(examples: Examples, seed: int) -> tuple[Array, Examples | None]:
    """Return a mask of the training examples to fit on, and the held-out examples to score.

    The latter are thinned to at most 1,500. If there is no validation data and too few would be
    held out, the mask selects everything and the second result is None.
    """
    folds = max(round(1 / SHARE), len(examples) // _TARGET_HELD_OUT)
    fit, held = examples.split(0, folds, seed)
    if not examples.validation and held.sum() < _MIN_HELD_OUT:
        return np.ones(len(examples), bool), None
    stride = math.ceil(held.sum() / _TARGET_HELD_OUT / 1.5)
    held = held & (held.cumsum() % stride == 0)
    return fit[: len(examples.training)], examples.select(held)


def try_penalty(
    aligned: AlignedExamples, examples: Examples, seed: int, report: Note, tau: float
) -> TransducerTrial:
    """Fit a forward model with penalty `tau`, and score its mean held-out log-probability.

    Each label's probability is 0 unless the beam search finds it, and has `_PROBABILITY_FLOOR`
    added. A large corpus is subsampled. The trial has no score if too few examples can be held out.
    """
    fit, held = split_held_out(examples, seed)
    if held is None:
        return TransducerTrial()
    fit = fit & (fit.cumsum() % (1 + len(aligned.path) // _TRIAL_POSITIONS) == 0)
    pairs = aligned.pairs
    model = train_pair_model(pairs, aligned.path_of(fit), False, tau, _RANK, [seed], report)
    search = BeamSearch.of(pairs, model)
    logs = []
    for symbols, label in zip(held.sequences(), held.labels, strict=True):
        x = np.array(aligned.letters.encode(_input_letters(symbols, aligned.swap)), np.int32)
        scores = {pairs.output(path): score for path, score in best_outputs(pairs, [search], x, 1)}
        logs.append(np.logaddexp(scores.get(tuple(label), -np.inf), math.log(_PROBABILITY_FLOOR)))
    return TransducerTrial(float(np.mean(logs)))


def fit_final_model(
    aligned: AlignedExamples,
    examples: Examples,
    seed: int,
    report: Note,
    backward: bool,
    tau: float,
    rank: int,
    restart: int,
    part: bool,
) -> TransducerTrial:
    """Fit a sequence model of aligned (letter, output) pairs; return it in the result's `reader`.

    It uses all training examples or, with `part`, those not held out. It reads from the right if
    `backward`, and has the penalty `tau` and a hidden state of size `rank`. `restart` varies the
    random seed.
    """
    path = aligned.path_of(split_held_out(examples, seed)[0]) if part else aligned.path
    seeds = [seed, restart, backward]
    model = train_pair_model(aligned.pairs, path, backward, tau, rank, seeds, report)
    return TransducerTrial(reader=model)


def _input_letters(symbols: Sequence[str], swap: Swap | None) -> list[str]:
    """Return the letters of an input in the order in which they are read, after any `swap`."""
    return decompose(swap.apply(symbols) if swap else symbols)
