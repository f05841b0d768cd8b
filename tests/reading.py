"""Read files and values as the jobs do, without a store."""

from io import BytesIO

from hankelspan.formats.inputs import Input
from hankelspan.formats.reader import File, Reader
from hankelspan.formats.records import Needs
from hankelspan.formats.tagged import TagLabels
from hankelspan.labelled.files import examples_in, needs_of
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions


def records(source, **options):
    """Return the records of a path or of Python values."""
    needs = Needs(TagLabels(), "required") if options.get("tagged") else Needs()
    return list(Input.of(source, Reading(**options), needs).records())


def read(source, **options):
    """Return each sequence of a path or of Python values as a list."""
    return [list(record.symbols) for record in records(source, **options)]


def as_file(text, name):
    """Return a text as a file of that name, in memory."""
    return File.at(BytesIO(text.encode()), name)


def read_text(text, name="log", **options):
    """Return each sequence of a text as a list."""
    found = Reader([as_file(text, name)], Reading(**options)).records()
    return [list(record.symbols) for record in found]


def examples(kind, text, name="rows.txt", job=None, **options):
    """Return a text's (symbols, label) pairs, as read for a `kind` of job with options `job`."""
    needs = needs_of(TrainOptions(kind, **job or {}), options.get("verbatim", False))
    found, _ = examples_in([as_file(text, name)], [None], Reading(**options), needs)
    return [(list(symbols), label) for symbols, label in found]
