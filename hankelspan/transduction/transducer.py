"""The transducer: align the pairs, choose the penalty, and train readers in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self
from unicodedata import combining

import numpy as np

from hankelspan.compiled import Array
from hankelspan.options.solving import SolverOptions
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Note, Result, Setting, Sizes, Solver, Trial
from hankelspan.transduction.letters import END, Letters, pieces_of
from hankelspan.transduction.pairs import Pairs
from hankelspan.transduction.rates import error_rates
from hankelspan.transduction.reader import Reader
from hankelspan.transduction.search import Search, ranked
from hankelspan.transduction.training import (
    Step,
    aligned,
    check_pairs,
    final_reader,
    next_settings,
    tried_penalty,
)

_NAMED = 5  # unseen symbols in a note


@dataclass(frozen=True)
class Transducing(Solver):
    """It `copies` an unseen symbol to the output if training mostly copied; else that is silent."""

    kind: ClassVar[str] = "transducer"
    trial: ClassVar[type[Trial]] = Step

    letters: Letters
    pairs: Pairs
    copies: bool
    tau: float
    readers: list[Reader] = field(default_factory=list)

    @classmethod
    def check(cls, examples: Examples, options: SolverOptions, note: Note) -> None:
        check_pairs(examples.training)

    @classmethod
    def plan(cls, sizes: Sizes, options: SolverOptions, done: Sequence[Setting]) -> list[Setting]:
        return next_settings(sizes, done)

    @classmethod
    def attempt(
        cls, examples: Examples, options: SolverOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Trial:  # fmt: skip
        if not needs:
            return Step(aligned=aligned(examples.training, report))
        if "restart" in setting.values:
            return final_reader(needs[0].aligned, options.seed, report, **setting.values)
        return tried_penalty(needs[0].aligned, examples, options.seed, report, **setting.values)

    @classmethod
    def assemble(
        cls, examples: Examples, options: SolverOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        found, readers = trials[0].aligned, [trial.reader for trial in trials if trial.reader]
        means = [Reader.mean([r for r in readers if r.backward == way]) for way in (False, True)]
        return cls(found.letters, found.pairs, found.copies, done[-1].values["tau"], means)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        pieces = list(map(pieces_of, sequences))
        parts = {part for each in pieces for _, parts in each for part in parts}
        self._tell_unseen(sorted(part for part in parts if part not in self.letters), note)
        return [self._result(each, top) for each in pieces]

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Sequence[Result], labels: Sequence[Any]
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
        }

    @cached_property
    def _searches(self) -> list[Search]:
        return [Search.of(self.pairs, reader) for reader in self.readers]

    def _result(self, pieces: list[tuple[str, list[str]]], top: int) -> Result:
        stand_ins = self.letters.stand_ins
        read = [(piece, [s for p in parts for s in stand_ins(p)]) for piece, parts in pieces]
        x = [*self.letters.numbers(part for _, parts in read for part in parts), END]
        found = ranked(self.pairs, self._searches, np.array(x, np.int32), top)[: max(top, 1)]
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


def _listed(parts: list[str]) -> str:
    rest = f" and {len(parts) - _NAMED:,} more" if len(parts) > _NAMED else ""
    shown = ("◌" + part if len(part) == 1 and combining(part) else part for part in parts[:_NAMED])
    return ", ".join(map(repr, shown)) + rest
