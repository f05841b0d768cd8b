"""Formats with a sequence on each line: characters, tokens and JSON."""

import json
import re
from collections.abc import Iterator, Sequence

from hankelspan.errors import InputError
from hankelspan.formats.ids import have_ids, with_id
from hankelspan.formats.records import Document, FileFormat, Record, Sample, as_symbols, excerpt

_CODE = re.compile(r".|(?=[^\W\d_]*+[\d_])\w++|-?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|-[0-9]+")
_PROSE = re.compile(
    r"(?i)[^\W\d]{2,}[.,;:!?]\W*|the|an|and|of|is|are|was|it|that|with|he|she|we|you|they"
)


def _kept(document: Document) -> Iterator[tuple[int, str]]:
    """A line of white space alone is blank. Where blank lines are kept, it stays as it is."""
    keep = document.reading.keep_blank
    for number, line in document:
        if keep or (line and not line.isspace()):
            if line[-1:] == "\x1a":
                document.counts["ctrl-z"] += 1
            yield number, line
        else:
            document.counts["blank"] += 1


def _parse_chars(document: Document) -> Iterator[Record]:
    for number, line in _kept(document):
        if line[-1:].isspace():
            document.counts["padded"] += 1
        yield Record(number, line)


def _parse_tokens(document: Document) -> Iterator[Record]:
    if not (have_ids(document.first_lines()) if document.ids is None else document.ids):
        return (Record(number, line.split()) for number, line in _kept(document))
    return filter(None, (with_id(document, *pair) for pair in _kept(document)))


def _resembles_tokens(lines: list[str]) -> bool:
    """Unlike the words of prose, tokens are codes or come from a small set, with few of the
    marks and little words that bind a sentence."""
    tokens = " ".join(lines).split()
    codes = sum(1 for token in tokens if _CODE.fullmatch(token))
    kinds = len(set(tokens))
    few = len(tokens) >= (8 if kinds > 20 else 1.5) * kinds
    prose = 10 * sum(1 for token in tokens if _PROSE.fullmatch(token)) >= len(tokens)
    return len(tokens) >= 1.5 * len(lines) and ((few and not prose) or codes >= 0.9 * len(tokens))


def json_of(document: Document, number: int, line: str, expected: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        problem = f"{excerpt(line)} is not {expected}, whole on one line. Check --format."
        raise document.error(number, problem) from None


def _parse_jsonl(document: Document) -> Iterator[Record]:
    for number, line in document.lines:
        if line.strip():
            value = json_of(document, number, line, "a JSON string or array")
            try:
                symbols = as_symbols(value)
            except InputError as error:
                advice = " Save only the field that holds it." * isinstance(value, dict)
                raise document.error(number, f"{error}{advice}") from None
            if len(document.opening) == 1 and _are_texts(symbols):
                document.note(number, "this array is one sequence. For several, give each a line.")
            yield Record(number, symbols)


def _are_texts(symbols: Sequence[str]) -> bool:
    return len(symbols) > 1 and sum(map(len, set(symbols))) > 4 * len(symbols)


def _resembles_jsonl(lines: list[str]) -> bool:
    return bool(re.fullmatch(r'\s*\[\s*["0-9-].*\]\s*', lines[0]))


def _write_jsonl(sample: Sample) -> Iterator[str]:
    return (json.dumps(list(sequence)) + "\n" for sequence in sample.sequences)


CHARS = FileFormat(
    _parse_chars,
    lambda sample: ("".join(sequence) + "\n" for sequence in sample.sequences),
    options=("keep_blank",),
    splits=True,
    takes_anything=True,
)
TOKENS = FileFormat(
    _parse_tokens,
    lambda sample: (" ".join(sequence) + "\n" for sequence in sample.sequences),
    resembles=_resembles_tokens,
    options=("keep_blank",),
    splits=True,
    takes_anything=True,
)
JSONL = FileFormat(_parse_jsonl, _write_jsonl, r"\.jsonl$", _resembles_jsonl, splits=True)
