"""PAutomaC's and Abbadingo's layout: a header that counts the rows, and rows that state their
length. The header's alphabet size is often wrong, and unused."""

import re
from collections.abc import Iterator
from functools import partial

from hankelspan.formats.records import Document, FileFormat, Record, Sample, excerpt

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*")


def _states_length(fields: list[str]) -> bool:
    return fields[:1] == [str(len(fields) - 1)]


def _parse(labelled: bool, document: Document) -> Iterator[Record]:
    lines, labels, rows = document.filled(), set(), 0
    for first, header in lines:
        if not (match := _HEADER.fullmatch(header)):
            raise document.error(
                first,
                f"expected the header 'count alphabet-size', found {excerpt(header)}. "
                "Remove what stands above the header, or check --format.",
            )
        for rows, (number, line) in enumerate(lines, 1):  # noqa: B007
            fields = line.split()
            labels.add(label := fields.pop(0) if labelled else None)
            if not _states_length(fields):
                raise document.error(
                    number,
                    f"the row states the length {excerpt(''.join(fields[:1]))} and holds "
                    f"{len(fields[1:])} symbols. Mend the row, or check --format.",
                )
            yield Record(number, fields[1:], label=label)
        if rows != int(match[1]):
            problem = f"the header counts {int(match[1]):,} rows, and {rows:,} follow."
            raise document.error(first, f"{problem} Is the file cut short, or joined to another?")
    if len(labels) > 1 and not document.reading.label_column:
        document.notes.append(f"{document.name}: labels are not used; every row is a sequence.")


def _write(labelled: bool, sample: Sample) -> Iterator[str]:
    yield f"{sample.size} {sample.symbols}\n"
    for sequence in sample.sequences:
        yield " ".join(["1"] * labelled + [str(len(sequence)), *sequence]) + "\n"


def _resembles(labelled: bool, lines: list[str]) -> bool:
    header, rows = _HEADER.fullmatch(lines[0]), [line.split()[labelled:] for line in lines[1:]]
    return bool(header and 0 < len(rows) <= int(header[1]) and all(map(_states_length, rows)))


PAUTOMAC = FileFormat(
    partial(_parse, False),
    partial(_write, False),
    r"\.(pautomac|spice)",
    partial(_resembles, False),
)
ABBADINGO = FileFormat(
    partial(_parse, True),
    partial(_write, True),
    resembles=partial(_resembles, True),
    options=("label_column",),
)
