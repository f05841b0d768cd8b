"""Run the pipeline from Python."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from hankelspan.api.parameters import described, whole_seed
from hankelspan.api.sessions import Runner
from hankelspan.api.vocabulary import Words, vocabulary_of
from hankelspan.cluster.connect import current_client
from hankelspan.errors import InputError, as_parameters, warn
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.formats.records import Needs
from hankelspan.formats.tagged import Tags
from hankelspan.options import learning as o
from hankelspan.options.cluster import Cluster
from hankelspan.options.reading import Format, Reading, TaggedFormat
from hankelspan.pipeline.results import Basis, Outcome

if TYPE_CHECKING:
    from distributed import Client

    from hankelspan.api.model import Model
    from hankelspan.api.solvers import Solved
    from hankelspan.api.tagger import Tagger

Where: TypeAlias = "Cluster | str | Client | None"
Folder: TypeAlias = "str | PathLike[str] | None"


@described
def basis(
    corpus: Sequences,
    *,
    statistic: o.Statistic = "substring",
    max_length: int | None = None,
    method: o.Method = "span",
    reducer: o.Reducer = "exact",
    alpha: int = 1,
    gamma: int | None = None,
    doubling: bool = False,
    size: int | None = None,
    seed: Any = 0,
    format: Format | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    keep_blank: bool = False,
    verbatim: bool = False,
    padding: Any = None,
    lengths: Iterable[int] | None = None,
    store: Folder = None,
    overwrite: bool = False,
    cluster: Where = None,
    progress: bool = False,
) -> Basis:
    """Choose prefixes and suffixes whose Hankel block has the complete matrix's rank.

    max_length: The longest string that is counted: by default 5, or any with "string".
    """
    seed = whole_seed(seed)
    how = o.BasisOptions(statistic, max_length, method, reducer, alpha, gamma, doubling, size, seed)
    asked = Reading(
        format,
        encoding,
        column,
        id_column,
        keep_blank=keep_blank,
        time_column=time_column,
        time_format=time_format,
        verbatim=verbatim,
    )
    data = _data(corpus, None, asked, Needs(), padding, lengths)
    runner = _runner(store, cluster, progress)
    outcome = runner.start(**data, basis=how, overwrite=overwrite)
    return cast(Basis, _product(outcome, progress))


@described
def learn(
    corpus: Sequences,
    *,
    kind: o.Kind = "auto",
    states: int | Literal["auto"] = "auto",
    max_length: int | None = None,
    validation: Sequences | None = None,
    refine: bool = False,
    hmm: bool = False,
    min_count: int | None = None,
    vocabulary: Words = None,
    frequent: int | None = None,
    statistic: o.Statistic = "substring",
    method: o.Method = "span",
    reducer: o.Reducer = "exact",
    alpha: int = 1,
    gamma: int | None = None,
    doubling: bool = False,
    size: int | None = None,
    seed: Any = 0,
    format: Format | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    keep_blank: bool = False,
    verbatim: bool = False,
    padding: Any = None,
    lengths: Iterable[int] | None = None,
    store: Folder = None,
    overwrite: bool = False,
    cluster: Where = None,
    progress: bool = False,
) -> Model:
    """Learn a distribution over sequences. What is not given is chosen on held-out data."""
    seed = whole_seed(seed)
    how = o.BasisOptions(statistic, max_length, method, reducer, alpha, gamma, doubling, size, seed)
    kept = vocabulary_of(min_count, vocabulary, encoding)
    count = None if states == "auto" else states
    learning = o.LearnOptions(kind, count, refine, hmm, kept, frequent)
    asked = Reading(
        format,
        encoding,
        column,
        id_column,
        keep_blank=keep_blank,
        time_column=time_column,
        time_format=time_format,
        verbatim=verbatim,
    )
    data = _data(corpus, validation, asked, Needs(), padding, lengths)
    runner = _runner(store, cluster, progress)
    outcome = runner.start(**data, basis=how, learning=learning, overwrite=overwrite)
    return cast("Model", _product(outcome, progress))


@described
def train_tagger(
    examples: Sequences,
    *,
    method: o.TaggerMethod = "factored",
    validation: Sequences | None = None,
    tau: float | None = None,
    states: int | None = None,
    epochs: int | None = None,
    order: int = 3,
    penalty: o.Penalty | None = None,
    basis: o.TableBasis = "grams",
    seed: Any = 0,
    format: TaggedFormat | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    id_column: str | None = None,
    input_column: str | None = None,
    verbatim: bool = False,
    padding: Any = None,
    store: Folder = None,
    overwrite: bool = False,
    cluster: Where = None,
    progress: bool = False,
) -> Tagger:
    """Train a tagger.

    method: "factored", "convex", "spectral" or "hmm". The first gives way to the last, a counted
        hidden Markov model, where that is more accurate on held-out data.
    states: The rank of a factored tagger, or the states to recover for the others.
    """
    tagging = o.TaggerOptions(method, tau, states, epochs, order, penalty, basis, whole_seed(seed))
    asked = Reading(
        format,
        encoding,
        column,
        id_column,
        tagged=True,
        input_column=input_column,
        verbatim=verbatim,
    )
    data = _data(examples, validation, asked, Needs(Tags(), "required"), padding, None)
    outcome = _runner(store, cluster, progress).start(**data, tagging=tagging, overwrite=overwrite)
    return cast("Tagger", _product(outcome, progress))


@described
def resume(
    store: str | PathLike[str], *, cluster: Where = None, progress: bool = False
) -> Basis | Model | Tagger | Solved:
    """Finish a run, reusing its checkpoints, and return what it was to return.

    store: The run's folder.
    """
    return _product(_runner(store, cluster, progress).resume(), progress)


@described
def add(
    store: str | PathLike[str],
    corpus: Sequences,
    *,
    column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    verbatim: bool = False,
    padding: Any = None,
    lengths: Iterable[int] | None = None,
    cluster: Where = None,
    progress: bool = False,
) -> Basis | Model:
    """Give a finished `basis` or `learn` more data, and return its result on all the data.

    store: The run's folder. Its earlier files are not needed.
    corpus: More files, which are read as the first were, or more sequences.
    column: The column of symbols in a data frame.
    id_column: The column that groups a data frame's rows into sequences.
    """
    runner = _runner(store, cluster, progress)
    own = runner.reading()
    asked = Reading(
        None,
        own.encoding,
        column,
        id_column,
        time_column=time_column,
        time_format=time_format,
        verbatim=verbatim,
    )
    data = Input.of(corpus, asked, Needs(own=own), padding, lengths)
    if data.files and asked != Reading(encoding=own.encoding):
        raise InputError("More files are read as the first were; leave out the columns.")
    outcome = runner.add(data)
    return cast("Basis | Model", _product(outcome, progress))


def _data(
    corpus: Sequences, validation: Sequences | None, asked: Reading, needs: Needs, padding: Any,
    lengths: Iterable[int] | None,
) -> dict[str, Any]:  # fmt: skip
    """Validation data in memory is split as the corpus was."""
    given = Input.of(corpus, asked, needs, padding, lengths)
    own = (
        None
        if given.files or asked.tagged
        else replace(
            given.reading, format=given.reading.format or ("tokens" if given.found else "chars")
        )
    )
    held = (
        None
        if validation is None
        else Input.of(validation, asked, replace(needs, own=own), padding)
    )
    return {"corpus": given, "reading": asked, "validation": held}


def _runner(store: Folder, cluster: Where, progress: bool) -> Runner:
    cluster = cluster or current_client() or "none"
    where = Cluster(cluster) if isinstance(cluster, str) else cluster
    return Runner(store, where, progress, keep_strings=True, reword=as_parameters)


def _product(outcome: Outcome, notes_shown: bool) -> Basis | Model | Tagger | Solved:
    for note in () if notes_shown else outcome.run.notes:
        warn(note)
    if outcome.model is None:
        return cast(Basis, outcome.spelled)
    from hankelspan.api.files import wrap

    return wrap(outcome.model)
