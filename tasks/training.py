"""The tasks that train a learner: read its examples, try each setting, and assemble."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.reader import ReadingReport
from hankelspan.formats.records import Needs, excerpt
from hankelspan.labelled.files import examples_in, needs_of, parser_of
from hankelspan.labelled.given import saved_examples
from hankelspan.labelled.labels import Example
from hankelspan.learners.base import Learner, Setting, Sizes, Training, Trial
from hankelspan.learners.examples import Examples
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.shards import sorted_alphabet
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.sources import Source
from hankelspan.storage.store import SEQUENCES_SOURCE_NAME, STRINGS_SOURCE_NAME
from hankelspan.tasks.reading import files_of
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class StoredExamples:
    """`Examples` as a checkpoint holds them.

    `labels` is the bytes of their JSON, which keeps them out of the facts that go to the driver.
    `reading`, `columns` and `skipped` say how they were read. `notes` come from reading them, and
    `advice` from the learner.
    """

    text: Array
    labels: Array
    validation: int
    sizes: Sizes
    training: Training
    reading: Reading
    notes: list[str]
    advice: list[str]
    columns: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    times: Array | None = None  # the corpus's, if it is a log that has any


@dataclass(frozen=True)
class Assembled:
    """The checkpoint of a trained learner."""

    solver: Learner


def read_examples(
    work: Work, sources: list[Source], held: list[Source], asked: Reading, options: TrainOptions
) -> StoredExamples:
    """Read, check and encode the training examples, followed by any validation data in `held`.

    `asked` holds the user's reading options. If labels mark anomalies, the anomalous examples are
    left out. The alphabet includes the validation data's symbols. Raises an `InputError` if the
    learner of `options` cannot train on the examples.
    """
    notes, needs = list[str](), needs_of(options, asked.verbatim)
    fit, found = _read_sources(work, sources, asked, needs, notes)
    name = sources[0].name if len(sources) == 1 else "The training data"
    known = parser_of(needs).training_labels(fit, name)
    if not any(example.symbols for example in fit):
        raise InputError(
            f"Every sequence is empty, so there is nothing to learn. Check {option('column')}."
        )
    symbols = frozenset(chain.from_iterable(example.symbols for example in fit))
    needs = replace(needs_of(options, asked.verbatim, known), own=found.reading, alphabet=symbols)
    validation = _read_sources(work, held, asked, needs, notes)[0] if held else []
    held_labels = [example.label for example in validation]
    if unknown := parser_of(needs).unknown_classes(held_labels):
        finding = (
            f"The validation data has the class {excerpt(min(unknown))}, which the training data "
            "lacks."
        )
        if unknown.issuperset(held_labels):
            raise InputError(f"{finding} Check the labels' spelling, or the names of the files.")
        notes.append(finding)
    sequences, labels = ([example[side] for example in fit + validation] for side in (0, 1))
    alphabet = sorted_alphabet(chain.from_iterable(sequences))
    examples = Examples(Corpus.encode(sequences, alphabet), alphabet, labels, len(validation))
    advice: list[str] = []
    Learner.of_kind(options.kind).check(examples, options, advice.append)
    training = Training(options, _sizes(examples.training), alphabet, known)
    packed = np.frombuffer(json.dumps(labels).encode(), np.uint8)
    text, sizes = examples.corpus.text, replace(_sizes(examples), classes=len(known))
    return StoredExamples(
        text,
        packed,
        len(validation),
        sizes,
        training,
        found.reading,
        notes,
        advice,
        found.columns,
        found.skipped,
        examples.corpus.times,
    )


def _read_sources(
    work: Work, sources: list[Source], asked: Reading, needs: Needs, notes: list[str]
) -> tuple[list[Example], ReadingReport]:
    """Return the examples of some sources, and the report of how they were read.

    `asked` holds the user's reading options, and `needs` what the learner requires. If labels mark
    anomalies, the anomalous examples are left out, with a message appended to `notes`, and the
    others lose their labels.
    """
    backend = work.checkpoints.backend
    if sources[0].name in (STRINGS_SOURCE_NAME, SEQUENCES_SOURCE_NAME):
        with sources[0].open(backend) as stream:
            examples, found = saved_examples(stream, parser_of(needs)), ReadingReport(asked)
    else:
        groups = [source.group for source in sources]
        examples, found = examples_in(files_of(sources, backend), groups, asked, needs)
    if not parser_of(needs).marks_anomalies:
        return examples, found
    kept = [Example(symbols, None) for symbols, anomalous in examples if not anomalous]
    if not kept:
        raise InputError("Every sequence is labelled anomalous; a detector trains on normal ones.")
    if left_out := len(examples) - len(kept):
        notes.append(f"Sequences that are labelled anomalous are left out, {left_out:,} in all.")
    return kept, found


def _sizes(examples: Examples) -> Sizes:
    """Count the examples, their symbols and their alphabet."""
    corpus = examples.corpus
    return Sizes(len(examples), int(corpus.lengths.sum()), len(examples.alphabet))


def attempt(
    work: Work, examples: str, options: TrainOptions, setting: Setting, needs: list[str]
) -> Trial:
    """Train a learner with one hyperparameter setting. `needs` names the trials it builds on."""
    learner = Learner.of_kind(options.kind)
    earlier = [work.load(learner.trial, name) for name in needs]

    def report(activity: str) -> None:
        """Record a progress message for `status`, under the hyperparameter setting's name."""
        work.report(f"{setting.name}: {activity}")

    return learner.attempt(work.cached(_load_examples, examples), options, setting, earlier, report)


def assemble(
    work: Work, examples: str, options: TrainOptions, done: list[Setting], trials: list[str]
) -> Assembled:
    """Build the final model from the checkpoints `trials`, one for each setting in `done`."""
    learner = Learner.of_kind(options.kind)
    loaded = [work.load(learner.trial, name) for name in trials]
    return Assembled(learner.assemble(work.cached(_load_examples, examples), options, done, loaded))


def _load_examples(checkpoints: Checkpoints, name: str) -> Examples:
    """Load the examples from their checkpoint."""
    stored = checkpoints.load(StoredExamples, name)
    alphabet, labels = stored.training.alphabet, json.loads(stored.labels.tobytes())
    corpus = Corpus(stored.text, len(alphabet), stored.times)
    return Examples(corpus, alphabet, labels, stored.validation)
