"""The public functions that run a job: `basis`, `learn` and the trainings."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

from hankelspan.api.keywords import Sequences, TrainKeywords, Where
from hankelspan.api.launch import open_session, run_job, train
from hankelspan.api.parameters import documented, refuse_unknown
from hankelspan.jobs import BASIS, LEARN, LEARNERS, TAGGER, job_named
from hankelspan.options.cluster import Cluster
from hankelspan.options.declaration import from_keywords, require_choice
from hankelspan.options.learning import (
    Kind,
    Method,
    Penalty,
    Reducer,
    Statistic,
    TableBasis,
    TaggerMethod,
)
from hankelspan.options.reading import Format, TaggedFormat
from hankelspan.options.running import Path, RunOptions
from hankelspan.options.training import OutputFormat, RegressorMethod
from hankelspan.pipeline.results import Basis

if TYPE_CHECKING:
    from hankelspan.api.detector import Detector
    from hankelspan.api.learners import Classifier, Grammar, Regressor, Transducer
    from hankelspan.api.model import Model
    from hankelspan.api.tagger import Tagger


@documented(BASIS)
def basis(
    corpus: Sequences,
    *,
    statistic: Statistic = "substring",
    max_length: int | None = None,
    method: Method = "span",
    reducer: Reducer = "exact",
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
    weights: Iterable[int] | None = None,
    weight_column: str | None = None,
    strings: bool = True,
    store: Path | None = None,
    overwrite: bool = False,
    output: Path | None = None,
    cluster: Where = None,
    progress: bool = False,
) -> Basis:
    """Choose prefixes and suffixes whose Hankel block has the complete matrix's rank.

    A `method` other than the default, such as "frequent", may give a block of lower rank.

    strings: List the prefixes and suffixes. Without this both lists are empty, which saves memory
        where only the rank or the `output` file is wanted.
    """
    return cast(Basis, run_job(BASIS, corpus, locals(), strings=strings))


@documented(LEARN)
def learn(
    corpus: Sequences,
    *,
    kind: Kind = "auto",
    states: int | Literal["auto"] = "auto",
    max_length: int | None = None,
    validation: Sequences | None = None,
    refine: bool = False,
    hmm: bool = False,
    min_count: int | None = None,
    vocabulary: int | Path | Iterable[Any] | None = None,
    frequent: int | None = None,
    basis: Path | Basis | tuple[Iterable[Any], Iterable[Any]] | None = None,
    statistic: Statistic = "substring",
    method: Method = "span",
    reducer: Reducer = "exact",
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
    weights: Iterable[int] | None = None,
    weight_column: str | None = None,
    store: Path | None = None,
    overwrite: bool = False,
    output: Path | None = None,
    cluster: Where = None,
    progress: bool = False,
) -> "Model":
    """Learn a distribution over sequences.

    Unless they are given, `kind`, `states` and `max_length` are chosen on held-out data.
    """
    return cast("Model", run_job(LEARN, corpus, locals()))


def dry_run(job: Literal["basis", "learn"], corpus: Sequences, **keywords: Any) -> dict[str, Any]:
    """Estimate a run's tasks, memory and disk space in this process, as `--dry-run --json` does.

    job: "basis" or "learn". The keywords are those of that function.
    corpus: Its corpus.
    """
    from hankelspan.api.requests import build_request
    from hankelspan.pipeline.preview import preview

    require_choice("job", job, (BASIS.name, LEARN.name))
    spec = job_named(job)
    refuse_unknown(keywords, [*spec.options, *spec.reading, *spec.running])
    running, request = (
        from_keywords(RunOptions, keywords),
        build_request(spec, corpus, None, keywords),
    )
    cluster = Cluster(running.cluster) if isinstance(running.cluster, str) else running.cluster
    with open_session(replace(running, cluster="none")) as session:
        return asdict(preview(session, cluster, request.job))


@documented(TAGGER)
def train_tagger(
    examples: Sequences,
    *,
    method: TaggerMethod = "factored",
    validation: Sequences | None = None,
    tau: float | None = None,
    states: int | None = None,
    epochs: int | None = None,
    order: int = 3,
    penalty: Penalty | None = None,
    basis: TableBasis = "grams",
    seed: Any = 0,
    format: TaggedFormat | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    id_column: str | None = None,
    input_column: str | None = None,
    verbatim: bool = False,
    padding: Any = None,
    store: Path | None = None,
    overwrite: bool = False,
    output: Path | None = None,
    cluster: Where = None,
    progress: bool = False,
) -> "Tagger":
    """Train a tagger, which gives each symbol of a sequence a tag.

    examples: Files, pairs (inputs, tags), or sentences of (input, tag) pairs.
    """
    return cast("Tagger", run_job(TAGGER, examples, locals()))


@documented(LEARNERS["detector"])
def train_detector(
    sequences: Sequences,
    *,
    false_alarms: float = 0.01,
    normal: Any = None,
    **keywords: Unpack[TrainKeywords],
) -> "Detector":
    """Learn what normal sequences are like, so as to flag the others."""
    options = {"false_alarms": false_alarms, "normal": normal, **keywords}
    return cast("Detector", train(LEARNERS["detector"], sequences, None, options))


@documented(LEARNERS["grammar"])
def train_grammar(
    sequences: Sequences, *, nonterminals: int | None = None, **keywords: Unpack[TrainKeywords]
) -> "Grammar":
    """Learn a probabilistic context-free grammar from sequences, without their derivations."""
    options = {"nonterminals": nonterminals, **keywords}
    return cast("Grammar", train(LEARNERS["grammar"], sequences, None, options))


@documented(LEARNERS["classifier"])
def train_classifier(
    examples: Sequences, labels: Iterable[Any] | None = None, **keywords: Unpack[TrainKeywords]
) -> "Classifier":
    """Learn to tell classes of sequences apart.

    examples: Files, a data frame, pairs (sequence, label), a mapping of each class to its
        sequences, or sequences beside `labels`.
    """
    return cast("Classifier", train(LEARNERS["classifier"], examples, labels, keywords))


@documented(LEARNERS["regressor"])
def train_regressor(
    examples: Sequences,
    labels: Iterable[float] | None = None,
    *,
    method: RegressorMethod = "auto",
    states: int | None = None,
    **keywords: Unpack[TrainKeywords],
) -> "Regressor":
    """Learn to predict a number for each sequence, as its weight in a weighted automaton.

    examples: Files, a data frame, pairs (sequence, number), or sequences beside `labels`.
    labels: Each sequence's number.
    """
    options = {"method": method, "states": states, **keywords}
    return cast("Regressor", train(LEARNERS["regressor"], examples, labels, options))


@documented(LEARNERS["transducer"])
def train_transducer(
    examples: Sequences,
    labels: Iterable[Any] | None = None,
    *,
    output_format: OutputFormat | None = None,
    **keywords: Unpack[TrainKeywords],
) -> "Transducer":
    """Learn to turn an input into an output of any length, from pairs that are not aligned.

    examples: Files, a data frame, pairs (input, output), a mapping of inputs to outputs, or
        inputs beside `labels`.
    labels: Each input's output.
    """
    options = {"output_format": output_format, **keywords}
    return cast("Transducer", train(LEARNERS["transducer"], examples, labels, options))
