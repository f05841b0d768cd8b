"""What a file's opening looks like, for formats that would read any text without complaint."""

import re

from hankelspan.formats.ids import have_ids, odd_one_out
from hankelspan.formats.records import Document, excerpt

# What no format reads, by how it begins.
_BEGINNINGS = {
    "a JSON document": r'\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{]\s*["\d\[-]|\[\n\s*")',
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html)",
    "an RTF document": r"\{\\rtf",
    "a Git LFS pointer, left where the data was not fetched": r"version https://git-lfs",
    "a GenBank or EMBL record": r"LOCUS {3}|ID {3}\S.*;",
    "an alignment": r"# STOCKHOLM|CLUSTAL|#NEXUS|@(HD|SQ)\t",
    "an ARFF table": r"(?i)(%.*\n)*@relation",
}
_ITEM = r"(?:[^\s,;|>(){}\[\]]|\([^\s,;|()]*+\))"  # brackets do not close across separators
# And by the shape of nearly all its lines.
_SHAPES = {
    "printed lists": r"""[\[(] *(['"].*['"]|[\w-]+(, ?[\w-]+)*),? *[\])],?""",
    "lines in quotes": r'"[^"]*",?',
    "SPMF's itemsets, in which -1 and -2 are no symbols": r"[-\d ]* -1 -2",
    "symbols parted by commas, semicolons, bars or arrows": (
        rf"(?![^,;|>]*+.$){_ITEM}*+(?: ?[,;|>] ?{_ITEM}*+)++"
    ),
    "rows that hold an id or a label beside the sequence": (
        r"[^\s,;]++[,;\t](\d++ )++\d++|[^\s,;]++\t[^\t]++|(\d++ )++\d++[,;\t][^\s,;]++"
        r"|[^\s,;]++,(\w++ )++\w++,[^\s,;]++"
        r"|[^\s\d]{6,}+ \d++|\S*\d [^\s\d]{6,}+"
    ),
}


def note_doubts(document: Document) -> None:
    """At most one note on the format, and one on a title."""
    own, lines = document.reading.format or "chars", document.first_lines()
    if have_ids(lines) and document.resemblance() != "csv":
        if own != "tokens":
            document.notes.append(
                f"{document.name} is read as {own}, but begins like lines of an id, a comma and "
                "tokens. If it is that, give --format tokens."
            )
        return
    if own == "tokens" and (odd := odd_one_out(lines)):
        document.notes.append(
            f"{document.name}: most lines begin with an id and a comma, but not {excerpt(odd)}, so "
            "ids are read as part of a symbol. To keep them apart, remove the lines without one."
        )
        return
    read_as = f"{document.name} is read as {own}, but begins like"
    other, unread = document.resemblance(), _unread(lines)
    if not unread and other in (None, "tokens") and are_events(lines, own == "chars"):
        document.notes.append(
            f"{read_as} a column of event names, such as {excerpt(lines[-1])}. Each line is a "
            "sequence of its own. If it is one event, save a CSV file with a column of case ids, "
            "and give --id-column and --column."
        )
    elif unread and other in (None, "tokens", "jsonl" if "JSON" in unread else None):
        document.notes.append(
            f"{read_as} {unread}. Every part of a line counts. If that is not meant, save a "
            "sequence on each line, with spaces between symbols, and give --format tokens."
        )
    elif other:
        document.notes.append(
            f"{read_as} the format {other}. If it is that, give --format {other}."
        )
    elif own == "tokens" and (number := _printed_float(lines)):
        document.note(
            document.first_number(),
            f"{excerpt(number)} is a symbol as it is written, unlike any other spelling of that "
            'number. If symbols are whole numbers, save them so, as with np.savetxt(fmt="%d"). '
            "If they are measurements, put them in bins first.",
        )
    elif title := _title(lines, own == "chars"):
        problem = f"{excerpt(title)} is unlike the lines below, and is read as a sequence."
        document.note(
            document.first_number(), f"{problem} If it is a title or a header, remove it."
        )


def _unread(lines: list[str]) -> str | None:
    text, short = "\n".join(lines), [line.strip() for line in lines if len(line) < 1000]
    for kind, start in _BEGINNINGS.items():
        if re.match(start, text):
            return kind
    for kind, shape in _SHAPES.items():
        if sum(1 for line in short if re.fullmatch(shape, line)) >= max(0.7 * len(short), 2):
            return kind
    return None


def _printed_float(lines: list[str]) -> str | None:
    tokens = " ".join(lines).split()
    floats = [t for t in tokens if re.fullmatch(r"-?\d+\.(\d+e[-+]\d+|0+|\d{6,})", t)]
    return floats[0] if 2 * len(floats) > len(tokens) else None


def are_events(lines: list[str], chars: bool) -> bool:
    """A few names recur. Unlike strings over a small alphabet, they are numbered, or have many
    kinds of letter and begin in several ways."""
    names = {line.strip() for line in lines}
    shape = r"[\w:.-]{1,40}|[A-Z]\w*( \w+){1,2}" if chars else r"\S+"
    if not 1 < len(names) <= len(lines) / 2 or not all(re.fullmatch(shape, n) for n in names):
        return False
    numbered = all(re.fullmatch(r"[^\W\d]+[0-9]+", name) for name in names)
    worded = all(re.search(r"(?i)[aeiouy]", name) for name in names)
    varied = len(set("".join(names))) > 6 and 3 * len({name[0] for name in names}) > len(names) + 1
    return not chars or numbered or (worded and varied)


def _title(lines: list[str], chars: bool) -> str | None:
    """The first line, if most of its symbols are strangers to a small alphabet below it."""
    rows = [list(line) if chars else re.sub(r"\b[0-9]+\b", "0", line).split() for line in lines]
    below = [symbol for row in rows[1 if len(rows) < 12 else 3 :] for symbol in row]
    alphabet, first = set(below), set(rows[0] if rows else ())
    small = len(alphabet) <= min(len(below) // 5, 26 if chars else 100) and len(rows) > 3
    return lines[0] if small and 2 * len(first - alphabet) > len(first) else None
