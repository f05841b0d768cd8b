"""Write sequences in any format that can be read."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import zip_longest

from hankelspan.errors import InputError, message_of
from hankelspan.formats.reader import read_records
from hankelspan.formats.records import Record, Sample, excerpt, format_named
from hankelspan.options.reading import Reading


def formatted(
    sequences: Iterable[Sequence[str]],
    count: int,
    symbols: int,
    reading: Reading,
    names: Sequence[str] | None = None,
) -> Iterator[str]:
    """The text of `count` sequences over an alphabet of `symbols`, which some headers state."""
    write = format_named(reading).write
    assert write, "only tagged formats have no writer, and nothing is drawn in those"
    return write(Sample(sequences, count, symbols, reading, names))


def in_format(records: list[Record], reading: Reading) -> bytes:
    """A file in the corpus's format, which has been seen to read back as the records' sequences.

    A case without an id gets one that no other case has.
    """
    sequences = [record.symbols for record in records]
    unique = uuid.uuid5(uuid.NAMESPACE_OID, repr(records))
    names = [record.name or f"{unique}-{number}" for number, record in enumerate(records)]
    if not sequences:
        raise InputError("There is nothing to add: no sequences were given.")
    alphabet = {symbol for sequence in sequences for symbol in sequence}
    size = max([len(alphabet), *(int(symbol) + 1 for symbol in alphabet if symbol.isdecimal())])
    cannot = f"The store's corpus is {reading.format} in {reading.encoding}, which cannot hold"
    try:
        text = "".join(formatted(sequences, len(sequences), size, reading, names)).encode(
            reading.encoding
        )
        again: Iterable[Sequence[str]] = [
            record.symbols
            for record in read_records(
                BytesIO(text), "the added sequences", replace(reading, verbatim=True)
            )
        ]
    except (UnicodeError, InputError) as error:
        raise InputError(f"{cannot} these sequences: {message_of(error)}") from None
    for number, (meant, found) in enumerate(zip_longest(sequences, again), 1):
        if meant is None or found is None or list(meant) != list(found):
            raise InputError(f"{cannot} sequence {number}, {excerpt(meant or sequences[-1])}.")
    return text
