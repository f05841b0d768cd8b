"""Write sequences in any format that can be read."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import zip_longest

from hankelspan.errors import InputError
from hankelspan.formats.parsing import format_named, read_records
from hankelspan.formats.records import Sample, excerpt
from hankelspan.options.reading import Reading


def formatted(
    sequences: Iterable[Sequence[str]], count: int, symbols: int, reading: Reading
) -> Iterator[str]:
    """The text of `count` sequences over an alphabet of `symbols`, which some headers state."""
    write = format_named(reading).write
    assert write, "only taggers have formats without a writer, and they draw no samples"
    return write(Sample(sequences, count, symbols, reading))


def in_format(sequences: list[Sequence[str]], reading: Reading) -> bytes:
    """A file in the corpus's format, which has been seen to read back as `sequences`."""
    if not sequences:
        raise InputError("There is nothing to add: no sequences were given.")
    alphabet = {symbol for sequence in sequences for symbol in sequence}
    size = max([len(alphabet), *(int(symbol) + 1 for symbol in alphabet if symbol.isdecimal())])
    cannot = f"The store's corpus is {reading.format} in {reading.encoding}, which cannot hold"
    try:
        text = "".join(formatted(sequences, len(sequences), size, reading)).encode(reading.encoding)
        again: Iterable[Sequence[str]] = [
            record.symbols
            for record in read_records(BytesIO(text), "the added sequences", reading, [])
        ]
    except (UnicodeError, InputError) as error:
        raise InputError(f"{cannot} these sequences: {error}") from None
    for number, (meant, found) in enumerate(zip_longest(sequences, again), 1):
        if meant is None or found is None or list(meant) != list(found):
            raise InputError(f"{cannot} sequence {number}, {excerpt(meant or sequences[-1])}.")
    return text
