"""Learn an automaton from a function that weighs sequences."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from hankelspan.api.keywords import Where
from hankelspan.api.launch import open_session
from hankelspan.api.moved import exported
from hankelspan.api.parameters import documented, whole_seed
from hankelspan.automata.automaton import Automaton
from hankelspan.errors import InputError
from hankelspan.formats.records import excerpt
from hankelspan.notes import note
from hankelspan.options.declaration import from_keywords, select
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.running import Path, RunOptions

if TYPE_CHECKING:
    from hankelspan.learners.distill.learner import Distillate


@exported
class Distilled(Automaton):
    """The automaton that `distill` returns.

    `queries` is the number of sequences whose weights it used. `error` and `worst_error` are the
    mean and the largest relative error, from 0 to 1, on `tested` sequences that it was not fitted
    to; NaN if there were none. `converged` says that the search for mistakes found no more.

    initial: As for any `Automaton`.
    transitions: As for any `Automaton`.
    final: As for any `Automaton`.
    """

    queries: int
    converged: bool
    tested: int
    error: float
    worst_error: float

    def __repr__(self) -> str:
        """Return a summary with the numbers of states, symbols and queries."""
        return f"{super().__repr__()[:-1]}, from {self.queries:,} queries>"


@documented(select(DistillOptions))
def distill(
    function: Callable[[list[list[Any]]], Any],
    alphabet: Iterable[Any],
    *,
    budget: int = DistillOptions.budget,
    states: int | None = None,
    tolerance: float = DistillOptions.tolerance,
    sequences: Iterable[Iterable[Any]] = (),
    sample_length: int = DistillOptions.sample_length,
    batch_size: int = DistillOptions.batch_size,
    seed: Any = 0,
    store: Path | None = None,
    overwrite: bool = False,
    cluster: Where = None,
    progress: bool = False,
) -> Distilled:
    """Learn a weighted automaton by asking a function for weights, never twice for one sequence.

    function: Takes a list of sequences, each a list of symbols, and returns a number for each.
    alphabet: The symbols, which reach the function as they are given here.
    sequences: Sequences that matter, such as real data. They are tried beside the random ones.
    store: A folder for the function's answers, which a later call reuses. That call asks again
        for about 100 of them, and refuses the store if they differ.
    overwrite: Discard what the store holds.
    """
    if not callable(function):
        raise InputError(
            f"The function is {excerpt(function)}, which cannot be called. For an automaton, give "
            "`lambda batch: [automaton.weight(sequence) for sequence in batch]`."
        )
    keywords, symbols = dict(locals()), _list_symbols(alphabet)
    options = from_keywords(
        DistillOptions,
        keywords,
        alphabet=[str(symbol) for symbol in symbols],
        seed=whole_seed(seed) or 0,
        function=_function_name(function),
    )
    given = _encode_sequences(sequences, options.alphabet)
    with open_session(from_keywords(RunOptions, keywords)) as session:
        from hankelspan.pipeline.graphs import distilling
        from hankelspan.tasks.distilling import BlackBox

        box = BlackBox(function, symbols)
        distillate, notes = distilling.distill(session, box, options, given, overwrite)
    if not progress:  # which has shown them already
        for message in notes:
            note(message)
    return _as_distilled(distillate, options.alphabet)


def _as_distilled(distillate: Distillate, alphabet: list[str]) -> Distilled:
    """Wrap the learner's result as a public `Distilled` automaton, with its measured errors.

    A result without states becomes an automaton of one state that gives every string weight 0.
    """
    initial, matrices, final = distillate.automaton.arrays
    if not len(initial):  # not every reader of automata takes one without states
        initial, matrices, final = np.ones(1), np.zeros((len(alphabet), 1, 1)), np.zeros(1)
    automaton = Distilled(initial, dict(zip(alphabet, matrices, strict=True)), final)
    automaton.queries, automaton.converged, automaton.tested = (
        distillate.queries,
        distillate.converged,
        len(distillate.errors),
    )
    errors = distillate.errors if automaton.tested else np.array([np.nan])
    automaton.error, automaton.worst_error = float(errors.mean()), float(errors.max())
    return automaton


def _list_symbols(alphabet: Iterable[Any]) -> list[Any]:
    """Return the alphabet as a list. A set is sorted, since its order differs between processes."""
    if not isinstance(alphabet, Iterable):
        raise InputError(f"The alphabet is {alphabet!r}; list its symbols, as in range(10).")
    symbols = alphabet.tolist() if isinstance(alphabet, np.ndarray) else list(alphabet)
    return sorted(symbols, key=str) if isinstance(alphabet, set | frozenset) else symbols


def _function_name(function: Any) -> str:
    """Return the qualified name of a callable, or of its class, by which a store remembers it."""
    function = getattr(function, "func", function)  # of a partial
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _encode_sequences(sequences: Iterable[Iterable[Any]], alphabet: list[str]) -> list[str]:
    """Return the distinct sequences as strings in which symbol i is the character i + 1."""
    if isinstance(sequences, str | PathLike):
        raise InputError("`sequences` is one string or path; give a list of sequences.")
    codes = {symbol: chr(code) for code, symbol in enumerate(alphabet, 1)}
    try:
        return list(dict.fromkeys("".join(codes[str(s)] for s in each) for each in sequences))
    except KeyError as error:
        raise InputError(
            f"`sequences` has the symbol {error}, which is not in the alphabet. A string counts as "
            "its characters; give words as lists."
        ) from None
    except TypeError:
        raise InputError("`sequences` must hold strings, or lists of symbols.") from None
