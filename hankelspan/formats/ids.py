"""Lines of tokens that begin with an id, as in `blk_7,open read close`."""

import re
from string import digits

from hankelspan.formats.records import Document, Record, excerpt

_LINE = re.compile(r'\s*("?)([^\s,"]++)\1 *,(.*)', re.DOTALL)
_HEADER = re.compile(
    r'(?i)\s*"?(\w*[ _]?id|key|name|block|case|session|trace|user|label)"?, ?"?'
    r'(\w*[ _]?(sequences?|events|tokens|symbols|calls|features)|seq|trace|activities|actions)"?\s*'
)
_NO_ROW = re.compile(r"\s*+(sep=)?,[\s,]*")  # as spreadsheets leave them
_PROSE = re.compile(r"(?i)[^\W\d]{2,}[.,;:!?]\W*|the|an|and|of|is|are|was|it|that|with|he|she|we")
LACKS_ID = "does not begin with an id and a comma, as the other lines do. Fix or remove it."


def have_ids(lines: list[str]) -> bool:
    """Return whether a file's first lines, none blank, have the form `id,tokens`.

    Nine in ten must, apart from a header and rows of bare commas. In prose, a comma is followed by
    a space or stands in a number, and is not confined to the first word of every line. The fewer
    the lines, the more their ids must look like ids.
    """
    lines = [line for line in lines if not _NO_ROW.fullmatch(line)]
    headed = bool(lines and _HEADER.fullmatch(lines[0]))
    matches = [_LINE.fullmatch(line) for line in lines[headed:]]
    ids, rests = [m[2] for m in matches if m], [_unquote(m[3]) for m in matches if m]
    if not ids or len(ids) < 0.9 * len(matches) or 10 * sum("," in r for r in rests) > len(ids):
        return False
    rows, tokens = [rest.split() for rest in rests], " ".join(rests).split()
    if headed or not tokens or _begin_with_numbers(ids, rows):
        return headed
    numbered = all(re.search("[0-9]", name) for name in ids)
    if all(len(row) < 2 for row in rows):
        stems = {name.rstrip(digits) for name in ids}  # E1,E2 is two symbols of one kind
        lettered = all(re.search(r"[^\W\d]", stem) for stem in stems)
        return numbered and lettered and stems.isdisjoint(token.rstrip(digits) for token in tokens)
    convincing = len(ids) > 2 or all(token[-1].isdigit() for token in tokens)
    if any(row and rest[0].isspace() for rest, row in zip(rests, rows, strict=True)):
        return numbered and convincing and not _are_prose(tokens)
    return numbered or convincing


def surely_have_ids(lines: list[str]) -> bool:
    """Return whether lines are so clearly `id,tokens` that they can be read so without a flag.

    The ids must all differ, and the tokens must repeat.
    """
    ids = [line.partition(",")[0] for line in lines]
    tokens = " ".join(line.partition(",")[2] for line in lines).split()
    listed = len(tokens) >= max(2 * len(lines), 2 * len(set(tokens))) and not _are_prose(tokens)
    return len(set(ids)) == len(ids) > 2 and listed and have_ids(lines)


def line_without_id(lines: list[str]) -> str | None:
    """Return the first of a file's opening lines that lacks an id, if most have one; else None.

    A first line of one word and bare commas, as a spreadsheet saves a title, counts as lacking one.
    """
    if re.fullmatch(r"[^\s\d,=]+,+\s*", lines[0]) and lines[2:] and have_ids(lines):
        return lines[0]
    lines = [line for line in lines if not _NO_ROW.fullmatch(line)]
    named = [line for line in lines if _LINE.fullmatch(line)]
    others = [line for line in lines if not _LINE.fullmatch(line)]
    return others[0] if 0 < len(others) <= len(named) > 2 and have_ids(named) else None


def _are_prose(tokens: list[str]) -> bool:
    """Return whether at least a tenth of the tokens are punctuated or English function words."""
    return 10 * sum(bool(_PROSE.fullmatch(token)) for token in tokens) >= len(tokens)


def _begin_with_numbers(ids: list[str], rows: list[list[str]]) -> bool:
    """Return whether each line's comma stands inside a number, as in `1,000 people came`.

    `ids` has the text before each line's comma, and `rows` the tokens after it.
    """
    joined = all(n[-1].isdigit() and r and r[0].isdigit() for n, r in zip(ids, rows, strict=True))
    later = [token for row in rows for token in row[1:]]
    return joined and 2 * sum(map(str.isdigit, later)) < len(later)


def _unquote(rest: str) -> str:
    """Strip trailing commas and enclosing quotes from `rest`, the text after a line's id."""
    rest = rest.rstrip(", \t")
    quoted = re.fullmatch(r'\s*"([^"]*)"\s*', rest)
    return quoted[1] if quoted else rest


def record_with_id(document: Document, number: int, line: str) -> Record | None:
    """Parse line `number`, of the form `id,tokens`, as a record. Refuse a line without an id.

    A header, which joined files may repeat, or a row of bare commas gives None. A blank line gives
    the empty sequence.
    """
    if _NO_ROW.fullmatch(line) or (len(line) < 80 and _HEADER.fullmatch(line)):
        return None
    if match := _LINE.fullmatch(line):
        return Record(number, _unquote(match[3]).split(), match[2])
    if line.strip():
        raise document.error(f"{excerpt(line)} {LACKS_ID}", number)
    return Record(number, [])
