"""PAutomaC's and Abbadingo's formats: a header counts the rows, and each row states its length.

Abbadingo's rows begin with a label. The header's alphabet size is often wrong, and is not used.
"""

import re
from collections.abc import Iterator
from functools import partial

from hankelspan.formats.records import CHECK_FORMAT, Document, FileFormat, Record, Sample, excerpt

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*")


def _parse(document: Document, labelled: bool) -> Iterator[Record]:
    """Yield a record for each row, checking its stated length and the header's count of rows.

    If `labelled`, each row begins with a label, as in Abbadingo's format.
    """
    lines, rows = document.filled(), 0
    for first, header in lines:
        if re.fullmatch(r"\s*[0-9]+\s+[0-9]+:\S+\s*", header):
            problem = "the header announces attributes of symbols, which are not read."
            raise document.error(f"{problem} Remove each colon and what follows it.", first)
        if not (match := _HEADER.fullmatch(header)):
            problem = f"expected the header 'count alphabet-size', found {excerpt(header)}."
            raise document.error(f"{problem} Remove what is above it. {CHECK_FORMAT}", first)
        for rows, (number, line) in enumerate(lines, 1):  # noqa: B007
            fields = line.split()
            label = fields.pop(0) if labelled else None
            length, symbols = "".join(fields[:1]), fields[1:]
            if length != str(len(symbols)):
                problem = f"states the length {excerpt(length)} and holds {len(symbols)} symbols"
                raise document.error(f"the row {problem}. Fix it. {CHECK_FORMAT}", number)
            yield Record(number, symbols, label=label)
        if rows != int(match[1]):
            problem = f"the header counts {int(match[1]):,} rows, and {rows:,} follow."
            raise document.error(f"{problem} Is the file cut short, or joined to another?", first)


def _write(sample: Sample, labelled: bool) -> Iterator[str]:
    """Yield the lines of a file in which each row is a sequence's length and then its symbols.

    The header gives the number of sequences and the alphabet's size. If `labelled`, every row
    begins with the label 1.
    """
    yield f"{sample.size} {sample.symbols}\n"
    for sequence in sample.sequences:
        yield ("1 " if labelled else "") + " ".join([str(len(sequence)), *sequence]) + "\n"


def _signature(lines: list[str], labelled: bool) -> bool:
    """Return whether a file's first lines look like this format: a header, then counted rows.

    There must be several rows, each of which gives its own length before its symbols. If
    `labelled`, a label comes first.
    """
    header, rows = _HEADER.fullmatch(lines[0]), [line.split()[labelled:] for line in lines[1:]]
    stated = all(row[:1] == [str(len(row) - 1)] for row in rows)
    return bool(header and 1 < len(rows) <= int(header[1]) and stated)


def _format(labelled: bool, names: str | None) -> FileFormat:
    """Build the `FileFormat` for rows that give their length, after a label if `labelled`.

    `names` is a pattern for the file names that imply the format.
    """
    parse, write = partial(_parse, labelled=labelled), partial(_write, labelled=labelled)
    options = ("label_column",) if labelled else ()
    return FileFormat(parse, write, names, partial(_signature, labelled=labelled), options)


PAUTOMAC = _format(labelled=False, names=r"\.(pautomac|spice)")
ABBADINGO = _format(labelled=True, names=None)
