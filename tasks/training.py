"""The tasks that train a detector, a classifier, a regressor or a transducer."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.reader import Found
from hankelspan.formats.records import Needs, excerpt
from hankelspan.formats.shards import sorted_alphabet
from hankelspan.labelled.files import examples_in, needs_of, parser_of
from hankelspan.labelled.given import saved_examples
from hankelspan.labelled.labels import Example
from hankelspan.learners.base import Learner, Setting, Sizes, Trial
from hankelspan.learners.examples import Examples
from hankelspan.learners.training import Training
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.sources import Source
from hankelspan.storage.store import AS_LISTS, AS_STRINGS
from hankelspan.tasks.reading import files_of
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Read:
    """`Examples` as they are stored. `labels` is the bytes of their JSON, to stay out of the facts.
    `reading`, `columns` and `skipped` say how they were read. `notes` are on files; `advice` is the
    solver's."""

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


@dataclass(frozen=True)
class Assembled:
    solver: Learner


def read_examples(
    work: Work, sources: list[Source], held: list[Source], asked: Reading, options: TrainOptions
) -> Read:
    notes = list[str]()
    fit, found = _read(work, sources, asked, needs_of(options, asked.verbatim), notes)
    known = _known(fit, options.kind)
    if options.kind == "classifier":
        _check_classes(fit, known, sources[0].name if len(sources) == 1 else "The training data")
    if not any(example.symbols for example in fit):
        raise InputError(
            f"Every sequence is empty, so there is nothing to learn. Check {option('column')}."
        )
    symbols = frozenset(chain.from_iterable(example.symbols for example in fit))
    needs = replace(needs_of(options, asked.verbatim, known), own=found.reading, alphabet=symbols)
    validation = _read(work, held, asked, needs, notes)[0] if held else []
    if options.kind == "classifier" and (new := {e.label for e in validation}.difference(known)):
        finding = (
            f"The validation data has the class {excerpt(min(new))}, which the training data lacks."
        )
        if all(example.label in new for example in validation):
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
    return Read(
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
    )


def _read(
    work: Work, sources: list[Source], asked: Reading, needs: Needs, notes: list[str]
) -> tuple[list[Example], Found]:
    """Where labels are optional, they mark the anomalies, which are left out."""
    backend = work.checkpoints.backend
    if sources[0].name in (AS_STRINGS, AS_LISTS):
        with sources[0].opened(backend) as stream:
            examples, found = saved_examples(stream, parser_of(needs)), Found(asked)
    else:
        groups = [source.group for source in sources]
        examples, found = examples_in(files_of(sources, backend), groups, asked, needs)
    if needs.use != "optional":
        return examples, found
    kept = [Example(symbols, None) for symbols, anomalous in examples if not anomalous]
    if not kept:
        raise InputError("Every sequence is labelled anomalous; a detector trains on normal ones.")
    if left_out := len(examples) - len(kept):
        notes.append(f"Sequences that are labelled anomalous are left out, {left_out:,} in all.")
    return kept, found


def _known(examples: list[Example], kind: str) -> list[str]:
    if kind == "transducer":
        return sorted_alphabet(chain.from_iterable(example.label for example in examples))
    return sorted_alphabet(example.label for example in examples) if kind == "classifier" else []


def _check_classes(examples: list[Example], classes: list[str], name: str) -> None:
    if len(classes) < 2:
        raise InputError(
            f"{name} has one class only, {excerpt(classes[0])}, and a classifier needs two or "
            "more. To learn from one, train a detector."
        )
    alone = sum(count == 1 for count in Counter(e.label for e in examples).values())
    if alone > max(len(examples) / 2, 10):
        raise InputError(
            f"{name} has {len(classes):,} classes for {len(examples):,} examples, such as "
            f"{excerpt(examples[0].label)}. If the label stands first, give {option('column', 2)} "
            f"{option('label_column', 1)}; if it is a quantity, train a regressor."
        )


def _sizes(examples: Examples) -> Sizes:
    corpus = examples.corpus
    return Sizes(len(examples), int(corpus.lengths.sum()), len(examples.alphabet))


def attempt(
    work: Work, examples: str, options: TrainOptions, setting: Setting, needs: list[str]
) -> Trial:
    solver = Learner.of_kind(options.kind)
    earlier = [work.load(solver.trial, name) for name in needs]

    def report(activity: str) -> None:
        work.report(f"{setting.name}: {activity}")

    return solver.attempt(work.remembered(_examples, examples), options, setting, earlier, report)


def assemble(
    work: Work, examples: str, options: TrainOptions, done: list[Setting], trials: list[str]
) -> Assembled:
    solver = Learner.of_kind(options.kind)
    loaded = [work.load(solver.trial, name) for name in trials]
    return Assembled(solver.assemble(work.remembered(_examples, examples), options, done, loaded))


def _examples(checkpoints: Checkpoints, name: str) -> Examples:
    read = checkpoints.load(Read, name)
    alphabet, labels = read.training.alphabet, json.loads(read.labels.tobytes())
    return Examples(Corpus(read.text, len(alphabet)), alphabet, labels, read.validation)
