"""Lines of tokens that begin with an id, as in `blk_7,open read close`."""

import re

from hankelspan.formats.records import Document, Record, excerpt

_LINE = re.compile(r'\s*("?)([^\s,"]++)\1 *,(.*)', re.DOTALL)
_HEADER = re.compile(
    r'(?i)\s*"?(\w*[ _]?id|key|name|block|case|session|trace|user|label)"?, ?"?'
    r'(\w*[ _]?(sequences?|events|tokens|symbols|calls|features)|seq|trace|activities|actions)"?\s*'
)
_NO_ROW = re.compile(r"\s*+(sep=)?,[\s,]*")  # as spreadsheets leave them
_PROSE = re.compile(r"(?i)[^\W\d]{2,}[.,;:!?]\W*|the|an|and|of|is|are|was|it|that|with|he|she|we")


def have_ids(lines: list[str]) -> bool:
    """Whether a file's first lines, none blank, are each an id, a comma and tokens.

    In text, a comma is followed by a space or stands in a number, and is not confined to the first
    word of every line. The fewer the lines, the more their ids must look like ids.
    """
    lines = [line for line in lines if not _NO_ROW.fullmatch(line)]
    headed = bool(lines and _HEADER.fullmatch(lines[0]))
    found = [_LINE.fullmatch(line) for line in lines[headed:]]
    ids, rests = [m[2] for m in found if m], [_unquoted(m[3]) for m in found if m]
    if not ids or len(ids) < 0.9 * len(found) or 10 * sum("," in r for r in rests) > len(ids):
        return False
    rows = [rest.split() for rest in rests]
    if headed or not any(rows) or _are_numbers(ids, rows):
        return headed
    numbered = all(re.search("[0-9]", name) for name in ids)
    if all(len(row) < 2 for row in rows):
        stems = {_stem(name) for name in ids}  # in E1,E2 the comma parts two of a kind
        lettered = all(re.search(r"[^\W\d]", stem) for stem in stems)
        return numbered and lettered and stems.isdisjoint(map(_stem, rests))
    if any(row and rest[0].isspace() for rest, row in zip(rests, rows, strict=True)):
        tokens = [token for row in rows for token in row]
        return numbered and not _are_prose(tokens) and (len(ids) > 2 or all(map(_is_code, tokens)))
    return numbered or len(ids) > 2 or all(_is_code(token) for row in rows for token in row)


def surely_have_ids(lines: list[str]) -> bool:
    """Whether they may be read so unasked. In a table of events, ids come again."""
    ids = [line.partition(",")[0] for line in lines]
    tokens = " ".join(line.partition(",")[2] for line in lines).split()
    listed = len(tokens) >= max(2 * len(lines), 2 * len(set(tokens))) and not _are_prose(tokens)
    return len(set(ids)) == len(ids) > 2 and listed and have_ids(lines)


def odd_one_out(lines: list[str]) -> str | None:
    """The first line without an id, if most lines have one but too few for the file to have ids."""
    if re.fullmatch(r"[^\s\d,=]+,+\s*", lines[0]) and lines[2:] and have_ids(lines):
        return lines[0]
    lines = [line for line in lines if not _NO_ROW.fullmatch(line)]
    named = [line for line in lines if _LINE.fullmatch(line)]
    others = [line for line in lines if not _LINE.fullmatch(line)]
    return others[0] if 0 < len(others) <= len(named) > 2 and have_ids(named) else None


def _are_prose(tokens: list[str]) -> bool:
    return 10 * sum(bool(_PROSE.fullmatch(token)) for token in tokens) >= len(tokens)


def _stem(name: str) -> str:
    return name.strip().rstrip("0123456789")


def _is_code(token: str) -> bool:
    return token[-1].isdigit()


def _are_numbers(ids: list[str], rows: list[list[str]]) -> bool:
    """As in `1,000 people came`: digits on both sides of the comma, and words after them."""
    joined = all(n[-1].isdigit() and r and r[0].isdigit() for n, r in zip(ids, rows, strict=True))
    later = [token for row in rows for token in row[1:]]
    return joined and 2 * sum(map(str.isdigit, later)) < len(later)


def _unquoted(rest: str) -> str:
    rest = rest.rstrip(", \t")
    quoted = re.fullmatch(r'\s*"([^"]*)"\s*', rest)
    return quoted[1] if quoted else rest


def with_id(document: Document, number: int, line: str) -> Record | None:
    """A line of a file that has ids. None for a header, which joined files may repeat."""
    if _NO_ROW.fullmatch(line) or (len(line) < 80 and _HEADER.fullmatch(line)):
        return None
    if match := _LINE.fullmatch(line):
        symbols = _unquoted(match[3]).split()
        return Record(number, symbols, match[2])
    if line.strip():
        problem = f"{excerpt(line)} does not begin with an id and a comma, as the other lines do."
        raise document.error(number, f"{problem} Give it an id, or remove it.")
    return Record(number, [])
