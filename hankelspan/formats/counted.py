"""PAutomaC's and Abbadingo's layout: a header that counts the rows, and rows that state their
length. The header's alphabet size is often wrong, and unused."""

import re
from collections.abc import Iterator
from functools import partial

from hankelspan.errors import option
from hankelspan.formats.records import Document, FileFormat, Record, Sample, excerpt

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*")


def _states_length(fields: list[str]) -> bool:
    return fields[:1] == [str(len(fields) - 1)]


def _parse(labelled: bool, document: Document) -> Iterator[Record]:
    lines, rows = document.filled(), 0
    for first, header in lines:
        if re.fullmatch(r"\s*[0-9]+\s+[0-9]+:\S+\s*", header):
            problem = "the header announces attributes of symbols, which are not read."
            raise document.error(first, f"{problem} Remove each colon and what follows it.")
        if not (match := _HEADER.fullmatch(header)):
            raise document.error(
                first,
                f"expected the header 'count alphabet-size', found {excerpt(header)}. "
                f"Remove what stands above the header, or check {option('format')}.",
            )
        for rows, (number, line) in enumerate(lines, 1):  # noqa: B007
            fields = line.split()
            label = fields.pop(0) if labelled else None
            if not _states_length(fields):
                raise document.error(
                    number,
                    f"the row states the length {excerpt(''.join(fields[:1]))} and holds "
                    f"{len(fields[1:])} symbols. Mend the row, or check {option('format')}.",
                )
            yield Record(number, fields[1:], label=label)
        if rows != int(match[1]):
            problem = f"the header counts {int(match[1]):,} rows, and {rows:,} follow."
            raise document.error(first, f"{problem} Is the file cut short, or joined to another?")


def _write(labelled: bool, sample: Sample) -> Iterator[str]:
    yield f"{sample.size} {sample.symbols}\n"
    for sequence in sample.sequences:
        yield " ".join(["1"] * labelled + [str(len(sequence)), *sequence]) + "\n"


def _signature(labelled: bool, lines: list[str]) -> bool:
    header, rows = _HEADER.fullmatch(lines[0]), [line.split()[labelled:] for line in lines[1:]]
    return bool(header and 1 < len(rows) <= int(header[1]) and all(map(_states_length, rows)))


PAUTOMAC = FileFormat(
    partial(_parse, False),
    partial(_write, False),
    r"\.(pautomac|spice)",
    partial(_signature, False),
    options=(),
)
ABBADINGO = FileFormat(
    partial(_parse, True),
    partial(_write, True),
    signature=partial(_signature, True),
    options=("label_column",),
)
