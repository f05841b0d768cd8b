"""The three rounds of tasks: the alignment, the penalties to choose from, and the restarts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.heldout import SHARE
from hankelspan.errors import InputError
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Setting, Sizes, Trial
from hankelspan.transduction.alignment import MOST_STEPS, lattice_sizes
from hankelspan.transduction.letters import END, Letters, parts_of
from hankelspan.transduction.pairs import Pairs, paired
from hankelspan.transduction.reader import Reader, train_reader
from hankelspan.transduction.search import Search, ranked

_TAUS = 0.1, 0.5, 1.5, 3.0  # the first serves where too little can be held out
_RANK, _RESTARTS = 64, 3
_LARGE = 200_000  # input symbols, from which one wide reader takes the place of the restarts
_WIDE = 192
_SAMPLE = 100_000  # places that a penalty is tried on, at most
_HELD = 20, 1_000  # the fewest pairs that are worth holding out, and the most that are scored
_FLOOR = 0.01  # is added to a held-out probability, so that no wrong label decides alone


@dataclass(frozen=True)
class Aligned:
    """`path` has the pair of each place of the training inputs, laid out like `Corpus.text`."""

    letters: Letters
    pairs: Pairs
    path: Array

    @property
    def copies(self) -> bool:
        """Whether most input symbols give themselves."""
        names, pairs = [None] * (END + 1) + [*self.letters.known, None], self.pairs
        both = zip(pairs.input_of, pairs.run_of, strict=True)
        same = np.array([pairs.runs[run] == [names[x]] for x, run in both])
        return bool(2 * same[self.path].sum() > (pairs.input_of[self.path] > END).sum())


@dataclass(frozen=True)
class Step(Trial):
    aligned: Aligned | None = None
    reader: Reader | None = None


def next_settings(sizes: Sizes, done: Sequence[Setting]) -> list[Setting]:
    if not done:
        return [Setting("alignment")]
    if len(done) == 1:
        return [Setting(f"tau {tau:g}", {"tau": tau}, [0]) for tau in _TAUS]
    if len(done) > 1 + len(_TAUS):
        return []
    tau = max(done[1:], key=lambda setting: setting.score or 0).values["tau"]
    rank, restarts = (_WIDE, 1) if sizes.symbols >= _LARGE else (_RANK, _RESTARTS)
    return [
        Setting(
            f"{way} {restart + 1}",
            {"backward": way == "backward", "tau": tau, "rank": rank, "restart": restart},
            [0],
        )
        for restart in range(restarts)
        for way in ("forward", "backward")
    ]


def check_pairs(examples: Examples) -> None:
    if not any(examples.labels):
        raise InputError("Every output is empty, so a transducer has nothing to learn.")
    lengths = examples.corpus.lengths, np.fromiter(map(len, examples.labels), np.int64)
    sizes = lattice_sizes(lengths[0] + 1, lengths[1])
    if sizes[worst := int(sizes.argmax())] > MOST_STEPS:
        raise InputError(
            f"Pair {worst + 1:,} has {lengths[0][worst]:,} input symbols and "
            f"{lengths[1][worst]:,} output symbols, which can be aligned in too many ways. Cut it "
            "into shorter pairs, or read larger symbols with --format or --output-format."
        )


def aligned(examples: Examples, report: Note) -> Aligned:
    parts = _parts(examples)
    letters = Letters(sorted(set(chain.from_iterable(parts))))
    flat = np.fromiter(chain.from_iterable([*letters.numbers(p), END] for p in parts), np.int32)
    inputs = Corpus.from_flat(flat, np.array([len(p) + 1 for p in parts]), letters.unseen - 1)
    return Aligned(letters, *paired(inputs, examples.labels, report))


def tried_penalty(found: Aligned, examples: Examples, seed: int, report: Note, tau: float) -> Step:
    """Scored by the mean log-probability of held-out outputs."""
    fit = np.ones(len(examples) - examples.validation, bool)
    held = examples.select(examples.validating)
    if not examples.validation:
        fit = examples.folds(round(1 / SHARE), seed) > 0
        held = examples.select(~fit)
        if len(held) < _HELD[0] or not fit.any():
            return Step()
    sample = np.zeros(len(fit), bool)
    sample[np.flatnonzero(fit)[:: 1 + len(found.path) // _SAMPLE]] = True
    path = Corpus(found.path, len(found.pairs.run_of)).select(sample).text
    reader = train_reader(found.pairs, path, False, tau, _RANK, [seed], report)
    return Step(_score(found, Search.of(found.pairs, reader), held))


def _score(found: Aligned, search: Search, held: Examples) -> float:
    logs, every = [], math.ceil(len(held) / _HELD[1])
    for parts, label in islice(zip(_parts(held), held.labels, strict=True), 0, None, every):
        x = np.array([*found.letters.numbers(parts), END], np.int32)
        scores = {found.pairs.output(p): score for p, score in ranked(found.pairs, [search], x, 1)}
        logs.append(np.logaddexp(scores.get(tuple(label), -np.inf), math.log(_FLOOR)))
    return float(np.mean(logs))


def final_reader(
    found: Aligned, seed: int, report: Note, backward: bool, tau: float, rank: int, restart: int
) -> Step:
    own = [seed, restart, backward]
    return Step(reader=train_reader(found.pairs, found.path, backward, tau, rank, own, report))


def _parts(examples: Examples) -> list[list[str]]:
    corpus = examples.corpus
    symbols = np.array(["", *examples.alphabet], object)[corpus.text].tolist()
    bounds = corpus.bounds.tolist()
    return [parts_of(symbols[low + 1 : high]) for low, high in pairwise(bounds)]
