"""The transducer: align the pairs, choose the penalty, and train readers in both directions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self
from unicodedata import combining

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.examples import Examples
from hankelspan.learners.transducer.error_rates import error_rates
from hankelspan.learners.transducer.fields import Swap
from hankelspan.learners.transducer.letters import END, Letters, pieces_of
from hankelspan.learners.transducer.pairs import Pairs
from hankelspan.learners.transducer.reader import PairModel
from hankelspan.learners.transducer.search import BeamSearch, ranked
from hankelspan.learners.transducer.training import (
    Step,
    aligned,
    check_pairs,
    final_reader,
    held_out,
    next_settings,
    tried_penalty,
)
from hankelspan.models.assessment import Assessment, ratio
from hankelspan.options.training import TrainOptions

_NAMED = 5  # unseen symbols in a note


@dataclass(frozen=True)
class TransducerLearner(Learner):
    """It `copies` an unseen symbol to the output if training mostly copied; else that is silent.

    Inputs are read after any `swap`. Where the baseline was better than the readers, each input
    symbol gives its `commonest` pair.
    """

    kind: ClassVar[str] = "transducer"
    trial: ClassVar[type[Trial]] = Step

    letters: Letters
    pairs: Pairs
    copies: bool
    tau: float
    readers: list[PairModel] = field(default_factory=list)
    swap: Swap | None = None
    commonest: Array | None = None
    assessment: Assessment | None = None

    @classmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        check_pairs(examples.training)

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        return next_settings(sizes, done)

    @classmethod
    def attempt(
        cls, examples: Examples, options: TrainOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Trial:  # fmt: skip
        if not needs:
            return aligned(examples.training, report, **setting.values)
        train = final_reader if "restart" in setting.values else tried_penalty
        return train(needs[0].aligned, examples, options.seed, report, **setting.values)

    @classmethod
    def assemble(
        cls, examples: Examples, options: TrainOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        found, pairs = trials[done[-1].needs[0]].aligned, zip(done, trials, strict=True)
        readers: dict[bool, list[PairModel]] = {}
        for setting, trial in pairs:
            if trial.reader:
                readers.setdefault(setting.values["part"], []).append(trial.reader)
        final = readers.get(False) or readers[True]
        parts = found.letters, found.pairs, found.copies, done[-1].values["tau"]
        model = cls(*parts, _by_direction(final), found.swap)
        fit, held = held_out(examples, options.seed)
        if held is None:
            return model

        tried = (
            model if examples.validation else replace(model, readers=_by_direction(readers[True]))
        )
        baseline = replace(model, commonest=found.commonest_pairs(fit))
        wrong, theirs = tried._mistakes(held), baseline._mistakes(held)
        if theirs.sum() < wrong.sum():
            wrong, everything = theirs, np.ones(len(fit), bool)
            model = replace(model, commonest=found.commonest_pairs(everything))
        error = ratio(wrong, independent=min(held.groups.independent / len(wrong), 1))
        name = "each symbol's commonest output"
        figures = Assessment("word_error_rate", *error, float(theirs.mean()), name, len(wrong))
        return replace(model, assessment=figures)

    def _mistakes(self, examples: Examples) -> Array:
        """For each distinct input, whether its output is none of those that are given for it."""
        right: dict[tuple[str, ...], list[list[str]]] = {}
        for symbols, label in zip(examples.sequences(), examples.labels, strict=True):
            right.setdefault(tuple(symbols), []).append(label)
        results = zip(self.apply(list(right), 0, str), right.values(), strict=True)
        return np.array([result["output"] not in labels for result, labels in results])

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        pieces = list(map(pieces_of, map(self.swap.applied, sequences) if self.swap else sequences))
        parts = {part for each in pieces for _, parts in each for part in parts}
        self._tell_unseen(sorted(part for part in parts if part not in self.letters), note)
        return [self._result(each, top) for each in pieces]

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        return error_rates(sequences, [result["output"] for result in results], labels)

    def describe(self) -> dict[str, Any]:
        return {
            "input_symbols": len(self.letters.known),
            "output_symbols": len({symbol for run in self.pairs.runs for symbol in run}),
            "aligned_pairs": int(self.pairs.first[-2] - self.pairs.first[END + 1]),
            "longest_run": max(map(len, self.pairs.runs)),
            "contexts": sum(len(reader.contexts) for reader in self.readers),
            "rank": self.readers[0].left.shape[1],
            "tau": self.tau,
            "fields_swapped": self.swap is not None,
        }

    @cached_property
    def _searches(self) -> list[BeamSearch]:
        return [BeamSearch.of(self.pairs, reader) for reader in self.readers]

    def _result(self, pieces: list[tuple[str, list[str]]], top: int) -> Result:
        stand_ins = self.letters.stand_ins
        read = [(piece, [s for p in parts for s in stand_ins(p)]) for piece, parts in pieces]
        x = [*self.letters.numbers(part for _, parts in read for part in parts), END]
        if self.commonest is None:
            found = ranked(self.pairs, self._searches, np.array(x, np.int32), top)[: max(top, 1)]
        else:
            found = [(self.commonest[x], 0.0)]
        alignments = [self._alignment(read, path) for path, _ in found]
        outputs = [[symbol for _, run in each for symbol in run] for each in alignments]
        result: Result = {"output": outputs[0], "alignment": alignments[0]}
        if top:
            scored = zip(outputs, found, strict=True)
            result["alternatives"] = [{"output": o[:], "score": score} for o, (_, score) in scored]
        return result

    def _alignment(self, read: list[tuple[str, list[str]]], path: Array) -> list[list[Any]]:
        """What the end mark gives, if anything, stands beside an empty piece."""
        runs, found = (self.pairs.runs[run] for run in self.pairs.run_of[path]), []
        for piece, parts in read:
            given = [symbol for run in islice(runs, len(parts)) for symbol in run]
            copied = self.copies and not any(part in self.letters for part in parts)
            found.append([piece, [piece] if copied else given])
        return found + [["", run[:]] for run in runs if run]

    def _tell_unseen(self, parts: list[str], note: Note) -> None:
        alike = [part for part in parts if self.letters.stand_ins(part) != [part]]
        if alike:
            such = "".join(self.letters.stand_ins(alike[0]))
            note(
                f"Training never saw {_listed(alike)}. Each is read as another form of itself: "
                f"{alike[0]!r} as {such!r}."
            )
        if others := sorted(set(parts).difference(alike)):
            fate = "is copied to the output, unless it is an accent" if self.copies else "is silent"
            note(f"Training never saw {_listed(others)}. Such an input symbol {fate}.")


def _by_direction(readers: Sequence[PairModel]) -> list[PairModel]:
    return [PairModel.mean([r for r in readers if r.backward == way]) for way in (False, True)]


def _listed(parts: list[str]) -> str:
    rest = f" and {len(parts) - _NAMED:,} more" if len(parts) > _NAMED else ""
    shown = ("◌" + part if len(part) == 1 and combining(part) else part for part in parts[:_NAMED])
    return ", ".join(map(repr, shown)) + rest
