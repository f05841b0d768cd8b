"""Compare two models, or else hand two corpora to the test for drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from hankelspan.api import importing, sampling, scoring
from hankelspan.api.drift import Drift, compare_corpora, shared_symbols
from hankelspan.api.keywords import SequenceLayout, Sequences
from hankelspan.api.model import Model
from hankelspan.api.moved import exported
from hankelspan.api.parameters import DataLayout, documented, refuse_unknown, whole_seed
from hankelspan.api.saved import Saved
from hankelspan.automata import distance
from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array
from hankelspan.errors import InputError, message_of
from hankelspan.exchange.automata import holds_automaton
from hankelspan.formats.inputs import is_path
from hankelspan.formats.records import Record
from hankelspan.models import imported
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.inference import sum_by_sequence
from hankelspan.models.learned import Learned
from hankelspan.notes import note
from hankelspan.options.declaration import select
from hankelspan.options.reading import SEQUENCE_READING, Format, Reading
from hankelspan.options.usage import CompareOptions, SampleOptions
from hankelspan.paths import as_path, first_bytes

_ROUNDING = 1e-9  # a smaller difference of logarithms is none


@exported
@dataclass(frozen=True)
class Comparison:
    """The distances between two models, made by `compare`.

    l2: The exact Euclidean distance between the weights of all strings, which are not normalised
        first. None unless both are automata, and small enough.
    jensen_shannon: In bits a sequence, from 0 (the same) to 1 (no sequence in common).
    jensen_shannon_error: Its standard error from drawing sequences. It leaves out the noise of
        learning: models of two samples of one source differ too.
    kl: The Kullback-Leibler divergence KL(first ‖ second) in bits a sequence, estimated likewise.
        Infinite if one drew what the other rules out.
    reverse_kl: The same the other way round.
    samples: How many sequences were drawn.
    differences: Triples of a drawn sequence and its probability under each, the widest gap first.
    only_first: The symbols that the second lacks.
    only_second: Those that the first lacks.
    """

    l2: float | None
    jensen_shannon: float
    jensen_shannon_error: float
    kl: float
    reverse_kl: float
    samples: int
    differences: list[tuple[list[str], float, float]]
    only_first: list[str]
    only_second: list[str]


class _Side(NamedTuple):
    """A model that is compared, with its automaton if it has one."""

    learned: Learned
    automaton: Automaton | None


@documented(select(CompareOptions))
def compare(
    first: Model | Automaton | Sequences,
    second: Model | Automaton | Sequences,
    *,
    top: int = 10,
    count: int | None = None,
    seed: Any = 0,
    format: Format | None = None,
    encoding: str = "utf-8",
    **layout: Unpack[SequenceLayout],
) -> Comparison | Drift:
    """Measure how two models differ, as a `Comparison`; or test two corpora for `Drift`.

    first: A model, an automaton, or the path of either; a symbol that it lacks has probability 0.
        Or a corpus or log, as `learn` takes it.
    second: Another of the same kind.
    """
    refuse_unknown(layout, SEQUENCE_READING)
    options = CompareOptions(top, count, whole_seed(seed))
    keywords = {**layout, "format": format, "encoding": encoding}
    if not (_is_model(first) or _is_model(second)):
        return compare_corpora(first, second, options, keywords)
    for name in (str(each) for each in (first, second) if isinstance(each, str) or is_path(each)):
        if as_path(name).exists() and not _is_model(name):
            raise InputError(f"{name} is no model, and the other is. Give two of a kind.")
    one, other = _side(first, "The first"), _side(second, "The second")
    if DataLayout.of(keywords).reading != Reading():
        raise InputError("The options for reading are for corpora, and these are models.")
    return _compare_models(one, other, options)


def _is_model(given: Any) -> bool:
    """Return whether `given` is a trained model of any job, an automaton, or the file of either.

    A file is judged only by its name and beginning, so any zip file counts as a model.
    """
    if not (isinstance(given, str) or is_path(given)):
        return isinstance(given, Saved | Automaton)
    if not (path := as_path(given)).is_file():
        return False
    opening = first_bytes(path, 4096)
    is_log = opening.lstrip().startswith(b"{") and b'"automaton"' not in opening
    return opening.startswith(b"PK\x03\x04") or (holds_automaton(path) and not is_log)


def _compare_models(one: _Side, other: _Side, options: CompareOptions) -> Comparison:
    """Estimate the distances between two models from sequences drawn from each."""
    alphabets = one.learned.alphabet, other.learned.alphabet
    shared = shared_symbols(*alphabets)
    count = options.count or min(sampling.affordable_count(side.learned) for side in (one, other))
    seeds = options.seed, None if options.seed is None else options.seed + 1
    numbers = dict[tuple[str, ...], int]()
    drawn = [
        numbers.setdefault(tuple(sequence), len(numbers))
        for side, side_seed in zip((one, other), seeds, strict=True)
        for sequence in sampling.draw_sequences(side.learned, SampleOptions(count, side_seed))
    ]
    sequences = list(numbers)
    p, q = _log_probabilities(one.learned, sequences), _log_probabilities(other.learned, sequences)
    only_first, only_second = ([s for s in each if s not in shared] for each in alphabets)
    return Comparison(
        distance.l2(one.automaton, other.automaton) if one.automaton and other.automaton else None,
        *distance.divergences(p[drawn], q[drawn]),
        len(drawn),
        _largest_differences(sequences, p, q, options.top),
        only_first,
        only_second,
    )


def _side(given: Any, name: str) -> _Side:
    """Load a model, an automaton or the path of either, as one of the two to be compared.

    An automaton is normalised to a distribution for sampling, and also kept as it was given.
    Errors and notes call it `name`, or by its path if it has one.
    """
    if isinstance(given, str) or is_path(given):
        name, path = str(given), as_path(given)
        given = importing.automaton_in(path) or Model.load(path)
    if isinstance(given, Model):
        has_weights = isinstance(given._learned.predictor, AutomatonModel)
        return _Side(given._learned, given.to_automaton() if has_weights else None)
    if not isinstance(given, Automaton):
        problem = f"{name} is a {type(given).__name__}, not a Model, Automaton or path."
        raise InputError(f"{problem} Give two models, or two corpora.")
    try:
        learned = imported.import_automaton(given)
    except InputError as error:
        raise InputError(f"{name}: {message_of(error)}") from None
    for doubt in imported.import_warnings(given):
        note(f"{name}: {doubt}")
    return _Side(learned, given)


def _log_probabilities(learned: Learned, sequences: Sequence[Sequence[str]]) -> Array:
    """Return each sequence's log-probability, which is minus infinity if it has an unknown symbol
    or an imported automaton rules it out."""
    parts, least = [], learned.least_probability
    literal = replace(learned, unknown=None)  # or many strings would each get the whole of <unk>
    for _, corpus in scoring.encode_batches(literal, (Record(0, symbols) for symbols in sequences)):
        probabilities = learned.predictor.probabilities(corpus.text)
        logs = np.log(
            probabilities, np.full(len(probabilities), -np.inf), where=probabilities > least
        )
        parts.append(sum_by_sequence(corpus, logs))
    return np.concatenate(parts)


def _largest_differences(
    sequences: Sequence[Sequence[str]], first: Array, second: Array, top: int
) -> list[tuple[list[str], float, float]]:
    """Return the `top` sequences whose probabilities differ most, each with both probabilities.

    `first` and `second` are the sequences' log-probabilities under the two models. The gaps are
    ranked as logarithms too, since long sequences' probabilities underflow. Sequences on which the
    models agree are left out.
    """
    differing = np.flatnonzero(~np.isclose(first, second, rtol=0, atol=_ROUNDING))
    p, q = first[differing], second[differing]
    gaps = np.maximum(p, q) + np.log(-np.expm1(-abs(p - q)))
    chosen = differing[np.argsort(-gaps, kind="stable")[:top]]
    return [(list(sequences[i]), float(np.exp(first[i])), float(np.exp(second[i]))) for i in chosen]
