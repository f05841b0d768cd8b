"""The tasks that train a detector, a classifier, a regressor or a transducer."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.formats.encoding import sorted_alphabet
from hankelspan.formats.labelled import LabelledFile
from hankelspan.formats.labelled_labels import Example, Wanted, plain
from hankelspan.formats.records import excerpt
from hankelspan.options.reading import Reading
from hankelspan.options.solving import SolverOptions
from hankelspan.solving.examples import Examples
from hankelspan.solving.solver import Setting, Sizes, Solver, Trial
from hankelspan.solving.training import Training
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.sources import Source
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Read:
    """`Examples` as they are stored. `labels` is the bytes of their JSON, to stay out of the facts.
    `reading` is how the first file was read. `notes` are on files; `advice` is the solver's."""

    text: Array
    labels: Array
    validation: int
    sizes: Sizes
    training: Training
    reading: Reading
    notes: list[str]
    advice: list[str]


@dataclass(frozen=True)
class Assembled:
    solver: Solver


def read_examples(
    work: Work, sources: list[Source], held: list[Source], asked: Reading, options: SolverOptions
) -> Read:
    notes, wanted = list[str](), Wanted(options.kind, True, options.output_format, options.normal)
    fit, reading = _read(work, sources, asked, wanted, notes)
    known = _known(fit, options.kind)
    if options.kind == "classifier":
        _check_classes(fit, known, sources[0].name if len(sources) == 1 else "The training data")
        notes += _twins(known)
    if not any(example.symbols for example in fit):
        raise InputError("Every sequence is empty, so there is nothing to learn. Check --column.")
    validation = _read(work, held, asked, replace(wanted, known=frozenset(known)), notes)[0]
    if options.kind == "classifier" and (new := {e.label for e in validation}.difference(known)):
        finding = (
            f"The validation data has the class {excerpt(min(new))}, which the training data "
            "lacks. Check the labels' spelling, or the names of the files."
        )
        if all(example.label in new for example in validation):
            raise InputError(finding)
        notes.append(finding)
    sequences, labels = ([example[side] for example in fit + validation] for side in (0, 1))
    alphabet = sorted_alphabet(chain.from_iterable(sequences))
    examples = Examples(Corpus.encode(sequences, alphabet), alphabet, labels, len(validation))
    advice: list[str] = []
    Solver.of_kind(options.kind).check(examples, options, advice.append)
    training = Training(options, _sizes(examples.training), alphabet, known)
    packed = np.frombuffer(json.dumps(labels).encode(), np.uint8)
    text, sizes = examples.corpus.text, replace(_sizes(examples), classes=len(known))
    return Read(text, packed, len(validation), sizes, training, reading, notes, advice)


def _read(
    work: Work, sources: list[Source], asked: Reading, wanted: Wanted, notes: list[str]
) -> tuple[list[Example], Reading]:
    found, readings = list[Example](), list[Reading]()
    for source in sources:
        with source.opened(work.checkpoints.backend) as stream:
            file = LabelledFile(stream, source.name, asked, wanted, notes, source.group)
            examples = file.examples()
        found += _normal(examples, source.name, notes) if wanted.kind == "detector" else examples
        readings.append(file.reading)
    if sources and not found:
        raise InputError("Every sequence is labelled anomalous; a detector trains on normal ones.")
    return found, readings[0] if readings else asked


def _normal(examples: list[Example], name: str, notes: list[str]) -> list[Example]:
    kept = [Example(symbols, None) for symbols, anomalous in examples if not anomalous]
    if left_out := len(examples) - len(kept):
        notes.append(
            f"{name}: sequences that are labelled anomalous are left out, {left_out:,} in all."
        )
    return kept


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
            f"{excerpt(examples[0].label)}. If the label stands first, give --column 2 "
            "--label-column 1; if it is a quantity, train a regressor."
        )


def _twins(classes: list[str]) -> list[str]:
    """A note, if two classes differ only as one label that was typed twice would."""
    first: dict[str, str] = {}
    for name in classes:
        if (twin := first.setdefault(plain(name), name)) != name:
            return [
                f"{excerpt(twin)} and {excerpt(name)} are two classes. "
                "If they are one, spell them alike."
            ]
    return []


def _sizes(examples: Examples) -> Sizes:
    corpus = examples.corpus
    return Sizes(len(examples), int(corpus.lengths.sum()), len(examples.alphabet))


def attempt(
    work: Work, examples: str, options: SolverOptions, setting: Setting, needs: list[str]
) -> Trial:
    solver = Solver.of_kind(options.kind)
    earlier = [work.load(solver.trial, name) for name in needs]

    def report(activity: str) -> None:
        work.report(f"{setting.name}: {activity}")

    return solver.attempt(work.remembered(_examples, examples), options, setting, earlier, report)


def assemble(
    work: Work, examples: str, options: SolverOptions, done: list[Setting], trials: list[str]
) -> Assembled:
    solver = Solver.of_kind(options.kind)
    loaded = [work.load(solver.trial, name) for name in trials]
    return Assembled(solver.assemble(work.remembered(_examples, examples), options, done, loaded))


def _examples(checkpoints: Checkpoints, name: str) -> Examples:
    read = checkpoints.load(Read, name)
    alphabet, labels = read.training.alphabet, json.loads(read.labels.tobytes())
    return Examples(Corpus(read.text, len(alphabet)), alphabet, labels, read.validation)
