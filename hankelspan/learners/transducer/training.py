"""The rounds of tasks: alignments, the orders and penalties to choose from, and the readers."""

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
from hankelspan.learners.transducer.alignment import MOST_STEPS, lattice_sizes
from hankelspan.learners.transducer.fields import Swap, possible_swaps
from hankelspan.learners.transducer.letters import END, Letters, parts_of
from hankelspan.learners.transducer.pairs import Pairs, paired
from hankelspan.learners.transducer.reader import PairModel, train_reader
from hankelspan.learners.transducer.search import BeamSearch, ranked
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.heldout import SHARE

_TAUS = 0.1, 0.5, 1.5, 3.0  # the first serves where too little can be held out
_RANK, _RESTARTS = 64, 3
_LARGE = 200_000  # input symbols, from which one wide reader takes the place of the restarts
_WIDE = 192
_SAMPLE = 100_000  # places that a penalty is tried on, at most
_HELD = 20, 1_000  # the fewest pairs that are worth holding out, and the most that are scored
_SPARED = 0.02  # of the pairs; so few that are held out stay out of the final readers too
_FLOOR = 0.01  # is added to a held-out probability, so that no wrong label decides alone


@dataclass(frozen=True)
class Aligned:
    """`path` has the pair of each place of the training inputs, laid out like `Corpus.text`.

    The inputs are read after any `swap`.
    """

    letters: Letters
    pairs: Pairs
    path: Array
    swap: Swap | None = None

    def path_of(self, keep: Array) -> Array:
        return Corpus(self.path, len(self.pairs.run_of)).select(keep).text

    def commonest_pairs(self, keep: Array) -> Array:
        """The baseline: for each input symbol, the pair that those examples use most."""
        counts = np.bincount(self.path_of(keep), minlength=len(self.pairs.run_of))
        return np.lexsort((-counts, self.pairs.input_of))[self.pairs.first[:-1]]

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
    reader: PairModel | None = None


def next_settings(sizes: Sizes, done: Sequence[Setting]) -> list[Setting]:
    """The first task's score is the number of ways to swap an input's fields."""
    if not done:
        return [Setting("alignment", {"swap": None})]
    swaps = range(int(done[0].score or 0))
    if len(done) == 1 and swaps:
        return [Setting(f"alignment, swap {swap + 1}", {"swap": swap}) for swap in swaps]
    trials = [s for s in done if "tau" in s.values and "restart" not in s.values]
    if not trials:
        taus = _TAUS[:1] if swaps else _TAUS
        return [_penalty(tau, order) for order in range(len(done)) for tau in taus]
    best = max(trials, key=lambda setting: setting.score or 0)
    if swaps and len(trials) == len(swaps) + 1:
        return [_penalty(tau, best.needs[0]) for tau in _TAUS[1:]]
    if "restart" in done[-1].values:
        return []
    rank, restarts = (_WIDE, 1) if sizes.symbols >= _LARGE else (_RANK, _RESTARTS)
    fits = [(f"{restart + 1}", restart, _spares(sizes.examples)) for restart in range(restarts)]
    fits += [("without the held-out pairs", _RESTARTS, True)] * (best.score is not None)
    return [
        Setting(
            f"{way} {name}",
            {
                **best.values,
                "backward": way == "backward",
                "rank": rank,
                "restart": n,
                "part": part,
            },
            best.needs,
        )
        for name, n, part in fits[: restarts if _spares(sizes.examples) else None]
        for way in ("forward", "backward")
    ]


def _penalty(tau: float, order: int) -> Setting:
    return Setting(f"tau {tau:g}" + (f", swap {order}" if order else ""), {"tau": tau}, [order])


def _spares(examples: int) -> bool:
    return _HELD[1] <= _SPARED * examples


def check_pairs(examples: Examples) -> None:
    if not any(examples.labels):
        raise InputError("Every output is empty, so a transducer has nothing to learn.")
    lengths = examples.corpus.lengths, np.fromiter(map(len, examples.labels), np.int64)
    sizes = lattice_sizes(lengths[0] + 1, lengths[1])
    if sizes[worst := int(sizes.argmax())] > MOST_STEPS:
        raise InputError(
            f"Pair {worst + 1:,} has {lengths[0][worst]:,} input symbols and "
            f"{lengths[1][worst]:,} output symbols, which can be aligned in too many ways. Cut it "
            f"into shorter pairs, or read larger symbols with {option('format')} or "
            f"{option('output_format')}."
        )


def aligned(examples: Examples, report: Note, swap: int | None) -> Step:
    inputs = examples.sequences()
    swaps = possible_swaps(inputs, examples.labels) if len(examples) >= 10 * _HELD[0] else []
    chosen = None if swap is None else swaps[swap]
    parts = [_parts(symbols, chosen) for symbols in inputs]
    letters = Letters(sorted(set(chain.from_iterable(parts))))
    flat = np.fromiter(chain.from_iterable([*letters.numbers(p), END] for p in parts), np.int32)
    corpus = Corpus.from_flat(flat, np.array([len(p) + 1 for p in parts]), letters.unseen - 1)
    found = Aligned(letters, *paired(corpus, examples.labels, report), chosen)
    return Step(len(swaps) if swaps and swap is None else None, found)


def held_out(examples: Examples, seed: int) -> tuple[Array, Examples | None]:
    """A mask of the training pairs to fit on, and the pairs held out, unless those are too few."""
    fit, held = examples.split(0, max(round(1 / SHARE), len(examples) // _HELD[1]), seed)
    if not examples.validation and held.sum() < _HELD[0]:
        return np.ones(len(examples), bool), None
    held = held & (held.cumsum() % math.ceil(held.sum() / _HELD[1] / 1.5) == 0)
    return fit[: len(examples.training)], examples.select(held)


def tried_penalty(found: Aligned, examples: Examples, seed: int, report: Note, tau: float) -> Step:
    """Scored by the mean log-probability of held-out outputs."""
    fit, held = held_out(examples, seed)
    if held is None:
        return Step()
    fit = fit & (fit.cumsum() % (1 + len(found.path) // _SAMPLE) == 0)
    reader = train_reader(found.pairs, found.path_of(fit), False, tau, _RANK, [seed], report)
    search, logs = BeamSearch.of(found.pairs, reader), []
    for symbols, label in zip(held.sequences(), held.labels, strict=True):
        x = np.array([*found.letters.numbers(_parts(symbols, found.swap)), END], np.int32)
        scores = {found.pairs.output(p): score for p, score in ranked(found.pairs, [search], x, 1)}
        logs.append(np.logaddexp(scores.get(tuple(label), -np.inf), math.log(_FLOOR)))
    return Step(float(np.mean(logs)))


def final_reader(
    found: Aligned,
    examples: Examples,
    seed: int,
    report: Note,
    backward: bool,
    tau: float,
    rank: int,
    restart: int,
    part: bool,
) -> Step:
    """Trained on all pairs or, with `part`, without the held-out ones."""
    path = found.path_of(held_out(examples, seed)[0]) if part else found.path
    own = [seed, restart, backward]
    return Step(reader=train_reader(found.pairs, path, backward, tau, rank, own, report))


def _parts(symbols: Sequence[str], swap: Swap | None) -> list[str]:
    return parts_of(swap.applied(symbols) if swap else symbols)
