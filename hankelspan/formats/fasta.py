"""FASTA and FASTQ, the formats of biological sequences. Letters are read in upper case."""

import re
from collections.abc import Iterator

from hankelspan import limits
from hankelspan.errors import option
from hankelspan.formats.records import VERBATIM, Document, FileFormat, Record, Sample, excerpt


class _Entry:
    """The letters read so far under the header on line `number`."""

    def __init__(self, document: Document, number: int, header: str) -> None:
        """Begin a record at line `number`, named by the first word after `header`'s '>' or '@'."""
        self._document, self._number, self._name = document, number, "".join(header[1:].split()[:1])
        self._pieces: list[str] = []
        self.length = 0

    def extend(self, line: str) -> None:
        """Append a line's letters in upper case, without white space. Refuse too long a record."""
        self._pieces.append("".join(line.split()).upper())
        self.length += len(self._pieces[-1])
        if self.length > limits.SEQUENCE_LENGTH:
            problem = f"the record is longer than the limit of {limits.SEQUENCE_LENGTH:,}."
            raise self._document.error(f"{problem} Break it into shorter records.", self._number)

    def record(self) -> Record:
        """Return the FASTA or FASTQ sequence read so far as a `Record`.

        Unless reading `verbatim`, only letters, alignment gaps (- or .) and stops (*) are allowed.
        """
        letters = "".join(self._pieces)
        accepted = letters.isalpha() or self._document.reading.verbatim
        if not accepted and (odd := re.search(r"[^A-Z*.-]", letters)):
            problem = f"the record holds {odd[0]!r}, which is no letter. Remove digits and marks."
            raise self._document.error(f"{problem} {VERBATIM}", self._number)
        return Record(self._number, letters, self._name)


def _parse_fasta(document: Document) -> Iterator[Record]:
    """Yield a record for each '>' header. Lines that begin with ';' or '#' are comments."""
    entry = None
    for number, line in document.filled():
        line = line.lstrip()
        if line[0] == ">":
            if entry:
                yield entry.record()
            entry = _Entry(document, number, line)
        elif line[0] not in ";#":
            if not entry:
                raise document.error(f"text before any header. Check {option('format')}.", number)
            if ">" in line:
                problem = "a '>' stands among the letters. Were files joined without a line break?"
                raise document.error(problem, number)
            entry.extend(line)
    if entry:
        yield entry.record()


def _parse_fastq(document: Document) -> Iterator[Record]:
    """Yield a record for each read of a FASTQ file. Its qualities are counted and discarded.

    Wrapped qualities may begin with '@' or '+', so only their count shows where a read ends.
    """
    lines = ((number, line.strip()) for number, line in document.filled())
    for number, header in lines:
        if header[0] != "@":
            problem = f"expected a read's '@' header, found {excerpt(header)}."
            raise document.error(f"{problem} Check {option('format')}.", number)
        entry, qualities = _Entry(document, number, header), 0
        while (line := next(lines, (0, "@"))[1])[0] not in "+@":
            entry.extend(line)
        if line[0] != "+":
            raise document.error("the read has no '+' line. Is the file cut short?", number)
        while qualities < entry.length and (line := next(lines, (0, ""))[1]):
            qualities += len(line)
        if qualities != entry.length:
            problem = f"the read has {entry.length:,} letters, but not as many qualities."
            raise document.error(f"{problem} Is it cut short?", number)
        yield entry.record()


def _write_fasta(sample: Sample) -> Iterator[str]:
    """Yield a numbered record for each sequence."""
    return (f">sample{n}\n{''.join(letters)}\n" for n, letters in enumerate(sample.sequences, 1))


def _write_fastq(sample: Sample) -> Iterator[str]:
    """Yield a numbered read for each sequence. A model knows no qualities, so all are equal."""
    for number, letters in enumerate(map("".join, sample.sequences), 1):
        yield f"@sample{number}\n{letters}\n+\n{'I' * len(letters)}\n"


def _is_fasta(lines: list[str]) -> bool:
    """Return whether the lines are '>' headers, each above lines of letters alone."""
    text = "".join(line.strip() + "\n" for line in lines if line[0] not in ";#")
    return bool(re.fullmatch(r"(>.*\n(?:[A-Za-z*.-]+\n)++)++(>.*\n)?", text))


def _is_fastq(lines: list[str]) -> bool:
    """Return whether the lines begin with an '@' header, letters, a '+' line and qualities."""
    text = "\n".join(map(str.strip, lines))
    return bool(re.match(r"@.*\n([A-Za-z.*-]+\n)+\+.*\n\S+(\n|$)", text))


FASTA = FileFormat(_parse_fasta, _write_fasta, r"\.(fasta|fa|fna|faa)$", _is_fasta, ())
FASTQ = FileFormat(_parse_fastq, _write_fastq, r"\.(fastq|fq)$", _is_fastq, ())
