"""Refuse lines that are plainly something else than characters or tokens.

Those two formats would read any text without complaint. Each check here needs strong evidence, so
that ordinary text passes; what none foresees shows in the summary's first sequence.
"""

import re
from collections import Counter

from hankelspan.errors import option
from hankelspan.formats.ids import odd_one_out
from hankelspan.formats.records import VERBATIM, Document, Needs, excerpt
from hankelspan.formats.tables.cells import are_codes

_AS_CHARACTERS = f"To read its characters, give {option('format', 'chars')}."
_BESIDE = r"[^\s,;]++[,;]([\w-]++ )++[\w-]++(,[^\s,;]++)?|([\w-]++ )++[\w-]++[,;][^\s,;]++"
_MARKS = ",", ";", r"\|"
_UNREAD = {  # formats that are not offered, by how they begin
    "a JSON document": r'\s*(\{\n\s*"[^"]*"\s*:|\[\s*\[\s*["\d\[-]|\[\n\s*")',
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html)",
    "an RTF document": r"\{\\rtf",
    "a GenBank or EMBL record": r"LOCUS {3}|ID {3}\S.*;",
    "an alignment": r"# STOCKHOLM|CLUSTAL|#NEXUS|@(HD|SQ)\t",
    "an sktime .ts file": r"(?i)(#.*\n)*@problemName",
    "an ARFF table": r"(?i)(%.*\n)*@relation",
}
_SHAPES = {  # of nearly all lines, and the way out
    r"[-\d ]* -1 -2\s*": "is in SPMF's format, in which -1 and -2 are no symbols. Remove those.",
    r"__label__\S+ .*": f"is in fastText's format. "
    f"Give {option('label_column', 1)} {option('column')} 2-.",
}


def refuse_misreadings(document: Document, split: str | None, needs: Needs) -> None:
    """`split` is "chars" or "tokens"; with None, only other formats' signatures are looked for."""
    reading, lines = document.reading, document.first_lines()
    if not lines or reading.verbatim or reading.format == "chars" or needs.knows(lines[0]):
        return
    if found := misreading(lines, split, bool(reading.format or needs.own)):
        line = next(
            number for number, own in document.opening if own.startswith(found[0]) and own.strip()
        )
        way_out = VERBATIM if split == "tokens" else _AS_CHARACTERS
        raise document.error(line, f"{excerpt(found[0])} {found[1]} {way_out}")


def misreading(lines: list[str], split: str | None, stated: bool) -> tuple[str, str] | None:
    """The line that shows it, and what it shows. If the split was `stated`, no format is suspected
    whose lines could be meant as they stand."""
    short, text = [line for line in lines if len(line) < 2000], "\n".join(lines)

    def nearly_all(pattern: str) -> bool:
        return sum(bool(re.fullmatch(pattern, line)) for line in short) >= max(0.9 * len(short), 2)

    for kind, start in _UNREAD.items():
        if not stated and re.match(start, text):
            return lines[0], f"begins {kind}, which is not read. Save a sequence on each line."
    for pattern, finding in _SHAPES.items():
        if nearly_all(pattern):
            return lines[0], finding
    if split is None:
        return None
    if odd := odd_one_out(lines):
        return odd, "does not begin with an id and a comma, as the other lines do. Remove it."
    if split == "tokens" and _begin_with_ids(lines):
        return (
            lines[0],
            f"begins with an id, as every line does. Give {option('id_column', 1)} "
            f"{option('column')} 2-.",
        )
    if split == "chars" and not stated:
        cells = Counter(line.count("\t") for line in short).most_common(1)
        if nearly_all(r"[^\t]*\S[^\t]*(\t[^\t]+)+") and cells[0][1] >= 0.9 * len(short):
            advice = (
                f"Give {option('column')}, or {option('format', 'tokens')} for a symbol in each "
                "cell."
            )
            return lines[0], f"is a row of a table. {advice}"
        widest = [max(re.split("[,;]", line), key=lambda cell: cell.count(" ")) for line in short]
        if nearly_all(_BESIDE) and are_codes(widest):
            return lines[
                0
            ], f"has an id or a label beside its symbols. Give their {option('column')}."
        if any(nearly_all(rf"[\w.-]++({m}[\w.-]++)*+") and _recur(lines, m) for m in _MARKS):
            advice = f"Give {option('column')} 1- for a symbol in each cell."
            return lines[0], f"is symbols between separators. {advice}"
        if nearly_all(r"\S+[ \t]+") and len(short) > 2:
            return lines[0], "ends in white space, as nearly every line does. Remove that."
    if _is_title(lines, split == "chars", stated):
        return lines[0], "is unlike the lines below. If it is a title or a header, remove it."
    return None


def _recur(lines: list[str], mark: str) -> bool:
    cells = [cell for line in lines for cell in re.split(mark, line)]
    return len(cells) >= 2 * len(lines) and (
        len(cells) >= 2 * len(set(cells)) or all(map(str.isdigit, cells))
    )


def _begin_with_ids(lines: list[str]) -> bool:
    """As in Kaldi's `text`: each first token has letters and digits, and comes nowhere else."""
    firsts = [line.split()[0] for line in lines]
    later = [token for line in lines for token in line.split()[1:]]
    coded = all(re.search(r"\d", f) and re.search(r"[^\W\d]", f) and "," not in f for f in firsts)
    stems, others = ({re.sub(r"\d+", "", token) for token in own} for own in (firsts, later))
    alone = len(set(firsts)) == len(firsts) > 4 and stems.isdisjoint(others)
    return coded and alone and len(later) >= len(lines)


def _is_title(lines: list[str], chars: bool, stated: bool) -> bool:
    """Whether the first line is words whose symbols are strangers to a small alphabet below it."""
    if not re.search(r"[^\W\d_]{3}", lines[0]) or len(lines) < 4:
        return False
    if not stated and are_codes(lines[1:]) and not are_codes([f"{lines[0]} 0"]):
        return True
    if chars and len(lines) < 20 and " " in "".join(lines[1:]):
        return False  # a few lines of prose have a small alphabet too
    rows = [set(line if chars else re.sub(r"\b[0-9]+\b", "0", line).split()) for line in lines]
    holders = Counter(symbol for row in rows for symbol in row)
    strange = [2 * sum(holders[symbol] == 1 for symbol in row) > len(row) for row in rows]
    small = len(holders) - len(rows[0]) <= min(holders.total() // 8, 26 if chars else 100)
    return small and strange[0] and not any(strange[1:]) and len(rows[0]) > 2 * chars
