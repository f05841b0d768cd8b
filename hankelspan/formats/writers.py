"""Write sequences in any untagged format that can be read."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import zip_longest

from hankelspan.errors import InputError, message_of
from hankelspan.formats.reader import read_records
from hankelspan.formats.records import Record, Sample, excerpt, format_of
from hankelspan.options.reading import Reading


def format_sequences(
    sequences: Iterable[Sequence[str]],
    count: int,
    symbols: int,
    reading: Reading,
    names: Sequence[str] | None = None,
) -> Iterator[str]:
    """Yield the text of a file that holds `sequences`, in the format that `reading` names.

    `count` and `symbols` are the numbers of sequences and of symbols in the alphabet, which some
    formats put in a header. `names` has the ids of an event log's cases; by default they count from
    1.
    """
    write = format_of(reading).write
    assert write, "only tagged formats have no writer, and nothing is sampled in those"
    return write(Sample(sequences, count, symbols, reading, names))


def records_as_file(records: list[Record], reading: Reading) -> bytes:
    """Encode records as a file in a corpus's format, so that they can be added to it.

    Labels are not written. An empty list is refused, and so are records whose symbols would not
    read back alike. Those without an id get a unique one.
    """
    if not records:
        raise InputError("There is nothing to add: no sequences were given.")
    sequences = [record.symbols for record in records]
    unique = uuid.uuid5(uuid.NAMESPACE_OID, repr(records))
    names = [record.name or f"{unique}-{number}" for number, record in enumerate(records)]
    alphabet = {symbol for sequence in sequences for symbol in sequence}
    size = max([len(alphabet), *(int(symbol) + 1 for symbol in alphabet if symbol.isdecimal())])
    cannot = f"The store's corpus is {reading.format} in {reading.encoding}, which cannot hold"
    try:
        text = "".join(format_sequences(sequences, len(sequences), size, reading, names))
        data = text.encode(reading.encoding)
        again = read_records(BytesIO(data), "the added sequences", replace(reading, verbatim=True))
        pairs = list(zip_longest(sequences, (list(record.symbols) for record in again)))
    except (UnicodeError, InputError) as error:
        raise InputError(f"{cannot} these sequences: {message_of(error)}") from None
    for number, (meant, read) in enumerate(pairs, 1):
        if meant is None or list(meant) != read:
            raise InputError(f"{cannot} sequence {number}, {excerpt(meant or sequences[-1])}.")
    return data
