"""The transducer as a `Learner`: assemble it from its training tasks, and apply it to inputs."""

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
from hankelspan.learners.transducer.letters import END, Grapheme, Letters, graphemes_of
from hankelspan.learners.transducer.pair_model import PairModel
from hankelspan.learners.transducer.pairs import Pairs
from hankelspan.learners.transducer.search import BeamSearch, best_outputs
from hankelspan.learners.transducer.training import (
    TransducerTrial,
    align_examples,
    check_examples,
    fit_final_model,
    next_settings,
    split_held_out,
    try_penalty,
)
from hankelspan.models.assessment import Assessment, ratio_with_error
from hankelspan.options.training import TrainOptions

_MAX_LISTED = 5  # unseen symbols that a note names


@dataclass(frozen=True)
class TransducerLearner(Learner):
    """A monotone transducer, which emits a run of output symbols for each input letter.

    `readers` holds the forward and the backward `PairModel`, trained with the penalty `tau`. Any
    `swap` is applied to an input first. An unseen symbol is copied to the output if `copies`, and
    otherwise emits nothing. If the baseline beat the models on held-out data, `commonest` holds
    each input symbol's most frequent pair, and is used instead of them.
    """

    kind: ClassVar[str] = "transducer"
    trial: ClassVar[type[Trial]] = TransducerTrial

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
        """Raise InputError if every output is empty, or if an example is too long to align."""
        check_examples(examples.training)

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """Return the next round of tasks: alignments, penalty trials, final fits, then none."""
        return next_settings(sizes, done)

    @classmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> Trial:
        """Run the training task `setting`, and return its result.

        The task aligns inputs with outputs, or uses the alignment in `needs` to score one
        regularisation penalty or to fit a final model.
        """
        if not needs:
            return align_examples(examples.training, report, **setting.values)
        train = fit_final_model if "restart" in setting.values else try_penalty
        return train(needs[0].aligned, examples, options.seed, report, **setting.values)

    @classmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the transducer by averaging the final models, and measure its held-out error rate.

        If the baseline, each symbol's commonest output, errs less there, the transducer uses that
        instead.
        """
        aligned = trials[done[-1].needs[0]].aligned
        fits = [(s, trial.reader) for s, trial in zip(done, trials, strict=True) if trial.reader]
        fitted_on_all = [model for setting, model in fits if not setting.values["part"]]
        fitted_on_part = [model for setting, model in fits if setting.values["part"]]
        transducer = cls(
            aligned.letters,
            aligned.pairs,
            aligned.copies,
            done[-1].values["tau"],
            _average_by_direction(fitted_on_all or fitted_on_part),
            aligned.swap,
        )
        fit, held = split_held_out(examples, options.seed)
        if held is None:
            return transducer

        assessed = transducer
        if not examples.validation:
            assessed = replace(transducer, readers=_average_by_direction(fitted_on_part))
        wrong = assessed._mistakes(held)
        baseline_wrong = replace(transducer, commonest=aligned.commonest_pairs(fit))._mistakes(held)
        if baseline_wrong.sum() < wrong.sum():
            wrong = baseline_wrong
            everything = np.ones(len(fit), bool)
            transducer = replace(transducer, commonest=aligned.commonest_pairs(everything))
        error = ratio_with_error(wrong, independent=min(held.groups.independent / len(wrong), 1))
        baseline = float(baseline_wrong.mean()), "each symbol's commonest output"
        assessment = Assessment("word_error_rate", *error, *baseline, len(wrong))
        return replace(transducer, assessment=assessment)

    def _mistakes(self, examples: Examples) -> Array:
        """Transduce each distinct input of `examples`; return a mask of those with a wrong output.

        An output is right if it equals any of the labels given for that input.
        """
        references: dict[tuple[str, ...], list[list[str]]] = {}
        for symbols, label in zip(examples.sequences(), examples.labels, strict=True):
            references.setdefault(tuple(symbols), []).append(label)
        results = self.apply(list(references), 0, lambda _: None)
        compared = zip(results, references.values(), strict=True)
        return np.array([result["output"] not in labels for result, labels in compared])

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return each input's output and alignment, and up to `top` scored alternatives.

        With a `swap`, the alignment lists the input in its swapped order. The baseline,
        `commonest`, gives one alternative, with the score 0. `note` is told of any input letters
        that training never saw.
        """
        if self.swap:
            sequences = [self.swap.apply(symbols) for symbols in sequences]
        inputs = [graphemes_of(symbols) for symbols in sequences]
        used = {letter for graphemes in inputs for _, letters in graphemes for letter in letters}
        self._note_unseen(sorted(letter for letter in used if letter not in self.letters), note)
        return [self._transduce(graphemes, top) for graphemes in inputs]

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Return the word and symbol error rates of `results`, and the count of distinct inputs."""
        return error_rates(sequences, [result["output"] for result in results], labels)

    def describe(self) -> dict[str, Any]:
        """Return a dict of the model's sizes, penalty `tau`, and whether it reorders inputs."""
        return {
            "input_symbols": len(self.letters.known),
            "output_symbols": len({symbol for run in self.pairs.runs for symbol in run}),
            "aligned_pairs": int(self.pairs.first[-2] - self.pairs.first[END + 1]),
            "longest_run": max(map(len, self.pairs.runs)),
            "contexts": sum(len(model.contexts) for model in self.readers),
            "rank": self.readers[0].left.shape[1],
            "tau": self.tau,
            "fields_swapped": self.swap is not None,
        }

    @cached_property
    def _searches(self) -> list[BeamSearch]:
        """A beam search for the forward model, and one for the backward model."""
        return [BeamSearch.of(self.pairs, model) for model in self.readers]

    def _transduce(self, graphemes: list[Grapheme], top: int) -> Result:
        """Decode one input into its output, its alignment and up to `top` scored alternatives."""
        substitutes = self.letters.substitutes
        graphemes = [
            (text, [known for letter in letters for known in substitutes(letter)])
            for text, letters in graphemes
        ]
        x = self.letters.encode(letter for _, letters in graphemes for letter in letters)
        if self.commonest is None:
            candidates = best_outputs(self.pairs, self._searches, np.array(x, np.int32), top)
            candidates = candidates[: max(top, 1)]
        else:
            candidates = [(self.commonest[x], 0.0)]
        alignments = [self._alignment(graphemes, path) for path, _ in candidates]
        outputs = [[symbol for _, run in each for symbol in run] for each in alignments]
        result: Result = {"output": outputs[0], "alignment": alignments[0]}
        if top:
            result["alternatives"] = [
                {"output": output.copy(), "score": score}
                for output, (_, score) in zip(outputs, candidates, strict=True)
            ]
        return result

    def _alignment(self, graphemes: list[Grapheme], path: Array) -> list[list[Any]]:
        """Return [text, output symbols] for each input grapheme, given a decoded `path`.

        `path` has an (input, output) pair for each letter of the graphemes, and one for the end
        marker. If that emits anything, it comes last, with the text "". If `self.copies` is set, a
        grapheme unseen in training is its own output.
        """
        runs = (self.pairs.runs[run] for run in self.pairs.run_of[path])
        alignment = []
        for text, letters in graphemes:
            emitted = [symbol for run in islice(runs, len(letters)) for symbol in run]
            copied = self.copies and not any(letter in self.letters for letter in letters)
            alignment.append([text, [text] if copied else emitted])
        return alignment + [["", run.copy()] for run in runs if run]

    def _note_unseen(self, unseen: list[str], note: Note) -> None:
        """Tell the user which input letters training never saw, and how they are treated."""
        replaced = [letter for letter in unseen if self.letters.substitutes(letter) != [letter]]
        if replaced:
            substitute = "".join(self.letters.substitutes(replaced[0]))
            note(
                f"Training never saw {_quote_letters(replaced)}. Each is read as another form of "
                f"itself: {replaced[0]!r} as {substitute!r}."
            )
        if others := sorted(set(unseen).difference(replaced)):
            fate = "is copied to the output, unless it is an accent" if self.copies else "is silent"
            note(f"Training never saw {_quote_letters(others)}. Such an input symbol {fate}.")


def _average_by_direction(models: Sequence[PairModel]) -> list[PairModel]:
    """Return the mean of the forward models and the mean of the backward ones."""
    return [
        PairModel.mean([model for model in models if model.backward == backward])
        for backward in (False, True)
    ]


def _quote_letters(letters: list[str]) -> str:
    """Quote the first few letters for a message. A combining mark is shown on a dotted circle."""
    shown = (
        "◌" + letter if len(letter) == 1 and combining(letter) else letter
        for letter in letters[:_MAX_LISTED]
    )
    rest = f" and {len(letters) - _MAX_LISTED:,} more" if len(letters) > _MAX_LISTED else ""
    return ", ".join(map(repr, shown)) + rest
