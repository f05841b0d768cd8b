"""The grammar learner: its rounds of tasks, and the trained model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.learners.base import Learner, Note, Result, Setting, Sizes, Trial
from hankelspan.learners.examples import Examples
from hankelspan.learners.grammar import search, starts
from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.notation import rule_lines
from hankelspan.learners.grammar.parser import Parser
from hankelspan.learners.grammar.rules import Pcfg
from hankelspan.learners.grammar.search import GrammarSearch, ScoredGrammar
from hankelspan.linalg.threads import limit_threads
from hankelspan.models.assessment import Assessment, ratio_with_error
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.kneser_ney import KneserNey
from hankelspan.sequences.substrings import Substrings

_ALPHABET = 20_000  # symbols at most, since every nonterminal has a rule for each
_SLOW_LENGTH = 50  # symbols in the median string, above which the user is warned
_FULL_SEARCH = 5_000  # symbols, below which there are fewer and smaller starts
_FULL_LENGTH = 40  # symbols in the mean string, above which there are too
_START_SIZE, _MOST_SIZE = 32, 48  # nonterminals of the first starts, and of any by default
_REPEATS = 4  # of each kind of start
_SHRUNK, _REGROWN = 4, 2  # tasks in the second round, and in each later one
_MOST_GROWTH = 16  # nonterminals that a round adds
_ROUNDS = 8  # of growing again, at most
_PROGRESS = 0.003  # bits a symbol that a round must gain for another to follow
_ENOUGH = 2_500  # strings; with fewer, it must gain more in proportion
_ASSESSED_WORK = 1_500_000  # of the strings that give the held-out figure, at most
_BASELINE_ORDER = 3


@dataclass(frozen=True)
class GrammarTrial(Trial):
    """The grammars that a task found.

    A task of the first round gives one. A later task gives its best, and a few smaller ones that
    score nearly as well.
    """

    grammars: list[ScoredGrammar] = field(default_factory=list)


@dataclass(frozen=True)
class GrammarLearner(Learner):
    """A grammar. The strings that it cannot derive share the probability `underivable`.

    They get their part of it, and their trees, from a lenient parse.
    """

    kind: ClassVar[str] = "grammar"
    trial: ClassVar[type[Trial]] = GrammarTrial

    grammar: Pcfg
    underivable: float = 1e-12
    assessment: Assessment | None = None

    @classmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        """Raise InputError if the alphabet is too large, and warn if the sequences are long."""
        if len(examples.alphabet) > _ALPHABET:
            raise InputError(
                f"The data has {len(examples.alphabet):,} distinct symbols, and a grammar may have "
                f"{_ALPHABET:,}. Replace the rare ones by their classes, or check "
                f"{option('format')}."
            )
        if (median := np.median(examples.corpus.lengths)) > _SLOW_LENGTH:
            note(
                f"Half of the sequences have {median:.0f} symbols or more. Time grows with the "
                "cube of the length, so training may take many minutes."
            )

    @classmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """Return the next round of training tasks, or an empty list when the search is over.

        The first round fits several initial grammars by EM. The second removes nonterminals from
        the best of those. Later rounds add nonterminals and remove them again, while the held-out
        score improves. A small corpus, or one of long strings, gets fewer and smaller tasks.
        """
        mean_length = sizes.symbols / sizes.examples
        effort = min(sizes.symbols / _FULL_SEARCH, (_FULL_LENGTH / mean_length) ** 1.5, 1.0)
        size = max(round(_START_SIZE * math.sqrt(effort)), 4, options.nonterminals or 0)
        if not done:
            return _start_settings(math.ceil(_REPEATS * effort), size)
        last = done[-1].values["round"]
        scores = np.array([setting.score for setting in done])
        rounds = np.array([setting.values["round"] for setting in done])
        if last == 0:
            return [
                Setting(f"{done[index].name}, shrunk", {"round": 1, "turn": index}, [index])
                for index in np.argsort(-scores)[: math.ceil(_SHRUNK * effort)].tolist()
            ]
        progress = _PROGRESS * max(_ENOUGH / sizes.examples, 1)
        good = rounds[(rounds > 0) & (scores > scores[rounds > 0].max() - progress)]
        starts_agree = np.count_nonzero(good == 1) > 1
        patience = 1 if starts_agree or last > _ROUNDS // 2 else 2
        if last > _ROUNDS * effort or last - good.min() >= patience:
            return []
        values = {"round": last + 1, "size": size * _MOST_SIZE // _START_SIZE}
        needs = np.flatnonzero(rounds).tolist()
        return [
            Setting(f"grown and shrunk {last}.{turn + 1}", values | {"turn": turn}, needs)
            for turn in range(_REGROWN)
        ]

    @classmethod
    @limit_threads(1)  # the charts' matrix products are too small for more
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> GrammarTrial:
        """Run one task of the search, and return the grammars that it finds.

        `needs` holds the earlier trials that it builds on. With none, it fits a new initial grammar
        by EM. Otherwise it takes their smallest grammar that is about as good as the best, adds
        nonterminals if the setting has a "size", and then removes nonterminals one by one.
        """
        values = setting.values
        rng = np.random.default_rng([options.seed, values["round"], values["turn"]])
        task = GrammarSearch(examples, options.seed, rng)
        if not needs:
            start = starts.STARTS[values["start"]](task.fit, values["size"], rng)
            grammar = task.scored(task.explore(start))
            return GrammarTrial(grammar.score, [grammar])
        counts = _chosen(needs)
        if "size" in values:
            more = max(min(counts.size + 2, values["size"] - counts.size, _MOST_GROWTH), 4)
            grown = (task.scored(task.explore(each)) for each in starts.regrown(counts, more, rng))
            counts = max(grown, key=lambda each: each.score).counts
        grammars = task.shrink(counts, options.nonterminals or _MOST_SIZE, report)
        return GrammarTrial(max(each.score for each in grammars), grammars)

    @classmethod
    @limit_threads(1)
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the model: choose a grammar, prune it, and measure it on the held-out strings.

        It is then refitted to all the training strings, unless a separate validation set was given.
        If no strings can be held out, the model has no `assessment`.
        """
        seed, training = options.seed, examples.training.corpus
        shrunk = [trial for trial, setting in zip(trials, done, strict=True) if setting.needs]
        task = GrammarSearch(examples, seed, np.random.default_rng(seed))
        counts = task.simplify(_chosen(shrunk))
        if not (parts := search.split(examples, seed)):
            return cls._fitted(counts, training, examples.alphabet, seed)
        fit, held_out = parts[0], search.within_work(parts[1], _ASSESSED_WORK, seed)
        model = cls._fitted(counts, fit, examples.alphabet, seed)
        model = model._assessed(fit, held_out, examples.independent_share)
        if examples.validation:
            return model
        return replace(model, grammar=search.refit(counts, training, examples.alphabet, seed))

    @classmethod
    def _fitted(cls, counts: RuleCounts, corpus: Corpus, alphabet: list[str], seed: int) -> Self:
        """Return a model of the grammar `counts`, refitted to `corpus`.

        Strings that it cannot derive share the probability of half a training string.
        """
        return cls(search.refit(counts, corpus, alphabet, seed), 0.5 / (len(corpus) + 1))

    def _assessed(self, fit: Corpus, held_out: Corpus, independent: float) -> Self:
        """Return the model with an `assessment`: its bits a symbol on the strings `held_out`.

        The baseline is a Kneser-Ney model of the strings `fit`, of the order up to 3 that does best
        on `held_out`. `underivable` becomes the smoothed share of held-out strings that have no
        derivation. `independent` is the share of the strings that count as independent, for the
        standard error.
        """
        sequences = Examples(held_out, self.grammar.alphabet, [None] * len(held_out)).sequences()
        results = self.apply(sequences, 0, lambda _: None)
        missed = np.array([not result["derivable"] for result in results])
        share = (missed.sum() + 0.5) / (len(missed) + 1)
        logs = np.array([result["log_probability"] for result in results])
        logs += np.log(np.where(missed, share / self.underivable, (1 - share) / self._derivable))
        bits, error = ratio_with_error(-logs / math.log(2), held_out.lengths + 1, independent)

        ngrams = KneserNey(Substrings.of(fit, _BASELINE_ORDER, 1 << 22), 1 / (fit.symbols + 2))
        by_order = ngrams.surprisals(held_out.text).mean(0, dtype=float) / math.log(2)
        name = f"Kneser-Ney of order {by_order.argmin() + 1}"
        figure = Assessment("bits_per_symbol", bits, error, by_order.min().item(), name, len(logs))
        return replace(self, underivable=float(share), assessment=figure)

    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Parse each sequence, and return its log-probability and its likeliest tree.

        A result also counts the unseen symbols, and says whether the sequence is derivable. If it
        is, its probability is the sum over all its trees, times 1 − `underivable`. If not, it is
        that of a fallback parser that accepts any string, times `underivable`. `top` is ignored.
        """
        keys = list(map(tuple, sequences))
        distinct = list(dict.fromkeys(keys))
        corpus = Corpus.encode(distinct, self.grammar.alphabet)
        results = {}
        for symbols, start in zip(distinct, corpus.bounds.tolist(), strict=False):
            codes = corpus.text[start + 1 : start + 1 + len(symbols)]
            exact = self._parser.parse(codes, symbols)
            parse = exact or self._lenient_parser.parse(codes, symbols)
            assert parse
            share = self._derivable if exact else self.underivable
            results[symbols] = {
                "log_probability": parse[0] + math.log(share),
                "tree": parse[1],
                "derivable": bool(exact),
                "unseen_symbols": int(np.count_nonzero(codes > corpus.symbols)),
            }
        if corpus.text.max() > corpus.symbols:
            advice = ""
            if " " not in self.grammar.alphabet and any(" " in key for key in distinct):
                advice = f" If spaces separate the symbols, give {option('format', 'tokens')}."
            note(f"Some symbols are not in the grammar; each is charged as very rare.{advice}")
        return [dict(results[key]) for key in keys]

    @property
    def _derivable(self) -> float:
        """The total probability given to the strings that the grammar can derive."""
        return 1 - self.underivable

    @cached_property
    def _parser(self) -> Parser:
        """The parser that uses only the grammar's own rules."""
        return Parser.exact(self.grammar)

    @cached_property
    def _lenient_parser(self) -> Parser:
        """The fallback parser, which accepts strings that the grammar cannot derive."""
        return Parser.lenient(self.grammar)

    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Summarise the `results` of `apply` as a dict of bits per symbol and of counts.

        The counts are of sequences, symbols, underivable sequences and unseen symbols. Each
        sequence's end counts as a symbol. `labels` is ignored.
        """
        rows = [(r["log_probability"], not r["derivable"], r["unseen_symbols"]) for r in results]
        total, underivable, unseen = map(sum, zip(*rows, strict=True))
        symbols = sum(map(len, sequences)) + len(sequences)
        return {
            "sequences": len(sequences),
            "symbols": symbols,
            "bits_per_symbol": -total / math.log(2) / symbols,
            "underivable_sequences": underivable,
            "unseen_symbols": unseen,
        }

    def describe(self) -> dict[str, Any]:
        """Return a dict of the numbers of nonterminals, rules and symbols, and the rules as text.

        "underivable_share" is the probability reserved for strings that the grammar cannot derive.
        """
        return {
            "nonterminals": len(self.grammar.names),
            "rules": len(self.grammar.rules),
            "symbols": len(self.grammar.alphabet),
            "underivable_share": self.underivable,
            "productions": "\n".join(rule_lines(self.grammar)),
        }

    def sample(
        self, count: int, generator: np.random.Generator, longest: int
    ) -> Iterator[tuple[list[str], bool]]:
        """Yield `count` random strings, each with whether it was cut at `longest` symbols."""
        return self.grammar.sample(count, generator, longest)


def _start_settings(repeats: int, size: int) -> list[Setting]:
    """Return the settings of the search's first round: `repeats` for each way to start a grammar.

    `size` is the number of nonterminals to start with.
    """
    return [
        Setting(f"{start} {turn + 1}", {"round": 0, "turn": turn, "size": size, "start": start})
        for turn in range(repeats)
        for start in starts.STARTS
    ]


def _chosen(trials: Sequence[GrammarTrial]) -> RuleCounts:
    """Return the smallest grammar of some trials that is not measurably worse than their best."""
    return search.smallest_as_good([each for trial in trials for each in trial.grammars]).counts
