"""Turn a public function's data and keywords into the pipeline's `Request`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from io import TextIOBase
from typing import Any

from hankelspan.api.parameters import DataLayout, whole_seed
from hankelspan.errors import InputError, option
from hankelspan.exchange.bases import read_basis
from hankelspan.formats.inputs import Input, is_path
from hankelspan.formats.opened import bare_lines
from hankelspan.formats.records import Needs, as_symbols
from hankelspan.formats.tagged import TagLabels
from hankelspan.formats.weights import in_memory, read_weighted
from hankelspan.jobs import LEARN, TAGGER
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.options.declaration import INT32_MAX, from_keywords, require_whole
from hankelspan.options.job import JobSpec, LearnerJob
from hankelspan.options.learning import (
    BasisOptions,
    LearnOptions,
    OwnBasisOptions,
    TaggerOptions,
    Vocabulary,
    VocabularyOptions,
)
from hankelspan.options.reading import Reading, WeightOptions
from hankelspan.options.running import RunOptions
from hankelspan.options.training import TrainOptions
from hankelspan.paths import as_path
from hankelspan.pipeline.request import Request


def build_request(job: JobSpec, data: Any, labels: Any, keywords: Mapping[str, Any]) -> Request:
    """Check a call's options, open its data, and return both as the job's `Request`.

    `keywords` are the public function's arguments. `labels` are a learner's labels, if they are
    given apart from `data`.
    """
    keywords = {**keywords, "seed": whole_seed(keywords.get("seed", 0))}
    running, layout = from_keywords(RunOptions, keywords), DataLayout.of(keywords, job is TAGGER)
    options: dict[str, Any]
    if isinstance(job, LearnerJob):
        training = from_keywords(TrainOptions, keywords, kind=job.name, seed=keywords["seed"] or 0)
        options = {"training": training}
        given: Any = _labelled_inputs(data, labels, running.validation, layout, training)
    elif job is TAGGER:
        options = {"tagging": from_keywords(TaggerOptions, keywords)}
        given = _inputs(data, running.validation, layout, Needs(TagLabels(), "required"))
    else:
        options = {"basis": from_keywords(BasisOptions, keywords)}
        if job is LEARN:
            kept = _vocabulary(from_keywords(VocabularyOptions, keywords), layout.reading.encoding)
            options["learning"] = from_keywords(LearnOptions, keywords, vocabulary=kept)
            if (own := from_keywords(OwnBasisOptions, keywords).basis) is not None:
                options["learning"] = _on_own_basis(options["learning"], options["basis"])
                options["own_basis"] = read_basis(own)
                options["already_read"] = [own] if isinstance(own, str) or is_path(own) else []
        if (weighting := from_keywords(WeightOptions, keywords)).given:
            *given, options["weights"] = _weighted_inputs(
                data, running.validation, layout, weighting
            )
        else:
            given = _inputs(data, running.validation, layout, Needs())
    return Request(
        given[0],
        layout.reading,
        validation=given[1],
        output=None if running.output is None else as_path(running.output),
        overwrite=running.overwrite,
        **options,
    )


def _inputs(
    corpus: Any, validation: Any, layout: DataLayout, needs: Needs
) -> tuple[Input, Input | None]:
    """Wrap the user's corpus and validation data as `Input`s; the second is None if absent.

    `layout` has the user's options for reading them, and `needs` what the job requires of them.
    """
    given = Input.of(corpus, layout.reading, needs, layout.padding, layout.lengths)
    if validation is None:
        return given, None
    if not layout.reading.tagged:
        needs = _read_like(given, needs)
    return given, Input.of(validation, layout.reading, needs, layout.padding)


def _weighted_inputs(
    corpus: Any, validation: Any, layout: DataLayout, options: WeightOptions
) -> tuple[Input, Input | None, list[int]]:
    """Read a corpus of weighted sequences, and any validation data, into memory.

    Returns the corpus, the validation data or None, and the weight of each of the corpus's
    sequences.
    """
    given, weights = read_weighted(corpus, layout.reading, options, layout.padding, layout.lengths)
    if validation is None:
        return given, None, weights
    needs = _read_like(given, Needs())
    if given.read_from and given.found and _is_file(validation):
        needs = Needs(own=given.found.reading)
    return given, in_memory(Input.of(validation, layout.reading, needs, layout.padding)), weights


def _on_own_basis(learning: LearnOptions, basis: BasisOptions) -> LearnOptions:
    """Return `learning` with the kind "automaton", for a run on a basis that the user supplies.

    Other kinds are refused, as is any option that would affect the selection of a basis.
    """
    if learning.kind not in ("auto", "automaton"):
        raise InputError(
            f"{option('basis')} gives an automaton; leave out {option('kind', learning.kind)}."
        )
    usual = vars(BasisOptions(basis.statistic, seed=basis.seed)) | {"frequent": None}
    for name, value in (vars(basis) | {"frequent": learning.frequent or None}).items():
        if value != usual[name]:
            raise InputError(f"{option('basis')} decides the block; leave out {option(name)}.")
    return replace(learning, kind="automaton")


def _labelled_inputs(
    examples: Any, labels: Any, validation: Any, layout: DataLayout, options: TrainOptions
) -> tuple[Labelled, Labelled | None]:
    """Return a learner's examples and any validation data as labelled inputs."""
    reading, needs = layout.reading, needs_of(options, layout.reading.verbatim)
    if validation is not None and not (_is_file(examples) and _is_file(validation)):
        examples, validation = (  # beside values, an open file gives values too
            bare_lines(data, reading.keep_blank) if isinstance(data, TextIOBase) else data
            for data in (examples, validation)
        )
    given = Labelled.of(examples, labels, reading, needs, layout.padding, layout.lengths)
    if validation is None:
        return given, None
    needs = _read_like(given.data, needs)
    return given, Labelled.of(validation, None, reading, needs, layout.padding)


def _read_like(corpus: Input, needs: Needs) -> Needs:
    """Return the reader settings `needs`, changed to read validation data as `corpus` was read.

    It is then split into characters or tokens alike. If `corpus` is files and not in memory,
    `needs` is returned unchanged.
    """
    if corpus.files:
        return needs
    format = corpus.reading.format or ("tokens" if corpus.found else "chars")
    return replace(needs, own=replace(corpus.reading, format=format))


def _is_file(data: Any) -> bool:
    """Whether `data` is a path, a list of paths or an open file."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(data, str | TextIOBase) or is_path(first)


def _vocabulary(asked: VocabularyOptions, encoding: str) -> Vocabulary | None:
    """Convert the user's `vocabulary` and `min_count` to a `Vocabulary`, or None to keep all.

    `vocabulary` is a size, a list of symbols, or a file of them, which is read in `encoding`.
    """
    words: Any = asked.vocabulary
    if words is None:
        return None if asked.min_count is None else Vocabulary(asked.min_count)
    min_count = asked.min_count or 0
    if isinstance(words, str) or is_path(words):
        records = Input.of(words, Reading("tokens", encoding, verbatim=True)).records()
        words = [symbol for record in records for symbol in record.symbols]
    elif not isinstance(words, Iterable):
        return Vocabulary(min_count, require_whole("vocabulary", words, 1, INT32_MAX))
    if not (symbols := sorted(set(as_symbols(list(words))))):
        raise InputError(f"{option('vocabulary')} lists no symbol.")
    return Vocabulary(min_count, None, symbols)
