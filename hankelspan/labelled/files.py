"""Read examples from files that hold labels, or from a file or folder for each class."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pkgutil import resolve_name

from hankelspan.errors import InputError, option
from hankelspan.formats.reader import File, Reader, ReadingReport
from hankelspan.formats.records import Needs, Record
from hankelspan.jobs import LEARNERS
from hankelspan.labelled.groups import known_as
from hankelspan.labelled.labels import Classes, Example, LabelParser, Normality, Unlabelled
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions


@dataclass(frozen=True)
class LearnerNeeds(Needs):
    """What a learner needs from its input, with the most symbols that a sequence may have."""

    longest: int | None = None


def needs_of(options: TrainOptions, verbatim: bool, known: Sequence[str] = ()) -> Needs:
    """Return a learner's requirements for the reader: its label parser and length limit.

    `verbatim` turns off the checks for suspicious labels, such as two spellings of one class.
    `known` has the classes or output symbols of a model that is already trained.
    """
    job = LEARNERS[options.kind]
    if job.labels is None:
        return LearnerNeeds(longest=job.longest)
    kind: type[LabelParser] = resolve_name(job.labels)
    parser = kind.for_training(options, frozenset(known), verbatim)
    return LearnerNeeds(
        parser, "optional" if parser.marks_anomalies else "required", longest=job.longest
    )


def within_limit(records: Iterable[Record], needs: Needs) -> Iterator[Record]:
    """Yield the records, and refuse one that is longer than the learner takes."""
    longest = needs.longest if isinstance(needs, LearnerNeeds) else None
    for record in records:
        if longest and len(record.symbols) > longest:
            raise record.error(
                f"the sequence has {len(record.symbols):,} symbols, and this job takes up to "
                f"{longest:,}. Split it or leave it out, or check {option('format')}."
            )
        yield record


def parser_of(needs: Needs) -> LabelParser:
    """Return the parser of the labels that a job needs, or `Unlabelled` if it takes none."""
    if needs.labels is None:
        return Unlabelled()
    assert isinstance(needs.labels, LabelParser)
    return needs.labels


def examples_in(
    files: list[File], groups: Sequence[str | None], asked: Reading, needs: Needs
) -> tuple[list[Example], ReadingReport]:
    """Return the files' examples, and how they were read.

    `groups` has the class that each file's name or folder implies, for files without labels. In
    Abbadingo files, a detector takes the label 1 as normal, unless the user named another.
    """
    if any(groups) and not asked.label_column and (read := _by_group(files, groups, asked, needs)):
        return read
    reader, parser = Reader(files, asked, needs), parser_of(needs)
    records = list(within_limit(reader.records(), needs))
    abbadingo = reader.found.reading.format == "abbadingo"
    if abbadingo and isinstance(parser, Normality) and parser.normal is None:
        parser = replace(parser, normal="1")  # the strings that are accepted
    if isinstance(parser, Classes) and records[0].label is None:
        raise records[0].error(
            "the row has no label. Put it after the sequence and a tab, name its column with "
            f"{option('label_column')}, or give a file or a folder for each class."
        )
    return parser.examples(records), reader.found


def _by_group(
    files: list[File], groups: Sequence[str | None], asked: Reading, needs: Needs
) -> tuple[list[Example], ReadingReport] | None:
    """Label each file's sequences with its class in `groups`; return (examples, reading report).

    A class takes the model's name for it, if `known_as` finds one. Return None if any file holds
    labels of its own. Each class's files are a separate table, so cases of two classes may have one
    id.
    """
    needs = replace(needs, use="optional")
    examples: list[Example] = []
    found = None
    with suppress(InputError):  # the files of several classes need not be one table
        first = next(Reader(files, asked, needs).parts(), None) if files[1:] else None
        if first and first.layout and first.layout.roles.label:
            return None
    for group, pairs in groupby(zip(files, groups, strict=True), lambda pair: str(pair[1])):
        reader = Reader([file for file, _ in pairs], asked, needs)
        label = known_as(group, parser_of(needs).known) or group
        for record in within_limit(reader.records(), needs):
            if record.label is not None:
                return None
            examples.append(Example(record.symbols, label))
        found = found or reader.found
        needs = replace(needs, own=needs.own or found.reading)
    return (examples, found) if found else None
