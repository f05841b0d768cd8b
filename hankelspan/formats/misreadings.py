"""Refuse lines and Python values that are plainly something other than sequences.

Any text could be read as characters or tokens. Each check here needs strong evidence, so that
ordinary data passes; what none foresees shows in the summary's first sequence.
"""

import os
import re
from collections import Counter
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.fasta import FASTA
from hankelspan.formats.ids import LACKS_ID, line_without_id, surely_have_ids
from hankelspan.formats.records import VERBATIM, Document, Needs, excerpt
from hankelspan.formats.tables.cells import are_codes, are_event_names
from hankelspan.formats.tables.typed import is_frame
from hankelspan.options.reading import Reading

IF_EVENTS = "If a row is one event, give lengths, or a data frame with id_column and column."
_AS_CHARACTERS = f"To read its characters, give {option('format', 'chars')}."
_COLUMN = option("column")
_DELIMITED = f"is symbols between separators. Give {_COLUMN} 1- for a symbol in each cell."
_BESIDE = r"[^\s,;]++[,;]([\w-]++ )++[\w-]++(,[^\s,;]++)?|([\w-]++ )++[\w-]++[,;][^\s,;]++"
_UNSUPPORTED = {  # formats that are not offered, by how they begin
    "a JSON document": r'\s*(\{\n\s*"[^"]*"\s*:|\[\s*\[\s*["\d\[-]|\[\n\s*")',
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html)",
    "an RTF document": r"\{\\rtf",
    "a GenBank or EMBL record": r"LOCUS {3}|ID {3}\S.*;",
    "an alignment": r"# STOCKHOLM|CLUSTAL|#NEXUS|@(HD|SQ)\t",
    "an sktime .ts file": r"(?i)(#.*\n)*@problemName",
    "an ARFF table": r"(?i)(%.*\n)*@relation",
}
_PADDINGS = -1, -100, "", "<pad>", "<PAD>", "[PAD]", 0


def refuse_misread_lines(document: Document, split: str | None, needs: Needs) -> None:
    """Raise an `InputError` if a file's lines seem to be something other than plain sequences.

    Examples are a table, a title, or an unsupported format. `split` is how lines would be split:
    "chars" or "tokens". With None, only unsupported formats are looked for. Nothing is refused with
    `verbatim` or the format "chars", or if a model knows the first line's symbols.
    """
    reading, lines = document.reading, document.first_lines()
    if not lines or reading.verbatim or reading.format == "chars" or needs.knows(lines[0]):
        return
    if finding := _diagnose_lines(lines, split, bool(reading.format or needs.own)):
        text = (finding == LACKS_ID and line_without_id(lines)) or lines[0]
        number = next(n for n, line in document.opening if line.startswith(text) and line.strip())
        advice = VERBATIM if split == "tokens" else _AS_CHARACTERS
        raise document.error(f"{excerpt(text)} {finding} {advice}", number)


def _diagnose_lines(lines: list[str], split: str | None, stated: bool) -> str | None:
    """Return why the lines do not look like plain sequences, or None if they do.

    The reason lacks a subject, as in "is a row of a table". `split` is "chars", "tokens", or None
    to look only for unsupported formats. `stated` means that a flag or a model chose `split`, and
    skips the checks that valid sequences could fail.
    """
    short, text = [line for line in lines if len(line) < 2000], "\n".join(lines)

    def nearly_all(pattern: str) -> bool:
        """Return whether at least 90% of the short lines, and at least two, match `pattern`."""
        return sum(bool(re.fullmatch(pattern, line)) for line in short) >= max(0.9 * len(short), 2)

    for kind, start in _UNSUPPORTED.items():
        if not stated and re.match(start, text):
            return f"begins {kind}, which is not read. Save a sequence on each line."
    if nearly_all(r"[-\d ]* -1 -2\s*"):
        return "is in SPMF's format, in which -1 and -2 are not symbols. Remove those."
    if nearly_all(r"__label__\S+ .*"):
        return f"is in fastText's format. Give {option('label_column', 1)} {_COLUMN} 2-."
    if split and line_without_id(lines):
        return LACKS_ID
    if split == "tokens" and _begin_with_ids(lines):
        return f"begins with an id, as every line does. Give {option('id_column', 1)} {_COLUMN} 2-."
    if split == "chars" and not stated:
        tabs = Counter(line.count("\t") for line in short)
        if nearly_all(r"[^\t]*\S[^\t]*(\t[^\t]+)+") and max(tabs.values()) >= 0.9 * len(short):
            tokens = option("format", "tokens")
            return f"is a row of a table. Give {_COLUMN}, or {tokens} for a symbol in each cell."
        widest = [max(re.split("[,;]", line), key=lambda cell: cell.count(" ")) for line in short]
        if nearly_all(_BESIDE) and are_codes(widest):
            return f"has an id or a label beside its symbols. Give their {_COLUMN}."
        for mark in ",;|":
            cells = mark.join(lines).split(mark)
            symbolic = len(cells) >= 2 * len(set(cells)) or all(map(str.isdigit, cells))
            delimited = nearly_all(rf"[\w.-]++([{mark}][\w.-]++)*+")
            if delimited and symbolic and len(cells) >= 2 * len(lines):
                return _DELIMITED
        if nearly_all(r"\S+[ \t]+") and len(short) > 2:
            return "ends in white space, as nearly every line does. Remove that."
    if split and _has_title(lines, split == "chars", stated):
        return "is unlike the lines below. If it is a title or a header, remove it."
    return None


def _begin_with_ids(lines: list[str]) -> bool:
    """Return whether every line's first token looks like an id, as in Kaldi's text files.

    It must be unique, have both letters and digits, and be unlike the later tokens.
    """
    firsts = [line.split()[0] for line in lines]
    later = [token for line in lines for token in line.split()[1:]]
    coded = all(re.search(r"\d", f) and re.search(r"[^\W\d]", f) and "," not in f for f in firsts)
    stems, others = ({re.sub(r"\d+", "", token) for token in group} for group in (firsts, later))
    unique = len(set(firsts)) == len(firsts) > 4 and stems.isdisjoint(others)
    return coded and unique and len(later) >= len(lines)


def _has_title(lines: list[str], chars: bool, stated: bool) -> bool:
    """Return whether the first line looks like a title or a header, and not like a sequence.

    It does if it has words, and symbols that the small alphabet of the lines below lacks. Words
    above lines of numbers or codes are enough, unless a flag or a model has `stated` the choice
    between `chars` and tokens.
    """
    if not re.search(r"[^\W\d_]{3}", lines[0]) or len(lines) < 4:
        return False
    if not stated and are_codes(lines[1:]) and not are_codes([f"{lines[0]} 0"]):
        return True
    if chars and len(lines) < 20 and " " in "".join(lines[1:]):
        return False  # a few lines of prose have a small alphabet too
    rows = [set(line if chars else re.sub(r"\b[0-9]+\b", "0", line).split()) for line in lines]
    counts = Counter(symbol for row in rows for symbol in row)
    strange = [2 * sum(counts[symbol] == 1 for symbol in row) > len(row) for row in rows]
    small = len(counts) - len(rows[0]) <= min(counts.total() // 8, 26 if chars else 100)
    return small and strange[0] and not any(strange[1:]) and len(rows[0]) > (2 if chars else 0)


def refuse_misread_values(
    sample: list[Any], data: Any, asked: Reading, needs: Needs, padding: Any
) -> None:
    """Refuse Python `data` if its first items, the `sample`, are plainly not sequences.

    Examples are file names, a table's rows, and padded rows where no `padding` was named. Nothing
    is refused if the user or the model reads `verbatim`, nor are strings if a format was `asked`.
    """
    if not sample or asked.verbatim or (needs.own and needs.own.verbatim):
        return
    if all(isinstance(item, str) for item in sample):
        if asked.format is None and (problem := _diagnose_strings(sample, data, needs)):
            raise InputError(f"{problem} {_AS_CHARACTERS}")
    elif problem := _diagnose_rows(sample, data) or _diagnose_padding(sample, needs, padding):
        raise InputError(f"{problem} {VERBATIM}")


def refuse_misread_pairs(sample: list[Any], asked: Reading, needs: Needs, padding: Any) -> None:
    """Refuse a `sample` of (inputs, tags) that seems padded, or has PyTorch's ignored tag, -100.

    Padding is looked for only if no `padding` was named. Nothing is refused with `verbatim`.
    """
    if not sample or asked.verbatim or (needs.own and needs.own.verbatim):
        return
    if problem := _diagnose_padding([inputs for inputs, _ in sample], needs, padding):
        raise InputError(f"{problem} {VERBATIM}")
    if any(isinstance(tags, list) and -100 in tags for _, tags in sample):
        raise InputError(f"The tag -100 marks inputs to ignore. Leave those out. {VERBATIM}")


def _diagnose_strings(strings: list[str], data: Any, needs: Needs) -> str | None:
    """Return why strings seem to be file names, a file's lines or single events, or None.

    `data` is the object that they came from. For a trained model, only file names are looked for.
    """
    first, lines = excerpt(strings[0]), [text[:20_000] for text in strings[:100] if text.strip()]
    if all({".", os.sep} & set(s) and os.path.isfile(s) for s in strings[:20]):  # noqa: PTH113 (Path's can raise)
        return f"{first} is the name of a file. To read files, give pathlib.Paths."
    if not lines or needs.own:
        return None
    if len(strings) > 1 and all(s.endswith("\n") and s.count("\n") == 1 for s in strings[:-1]):
        return f"{first} ends in a line break, as all do. Strip those, or give the open file."
    if surely_have_ids(lines):
        return f"{first} begins with an id. Give what follows the comma, or the path of its file."
    if FASTA.signature(lines):
        return f"{first} begins the lines of a FASTA file. Give its path."
    if _diagnose_lines(lines, "chars", False) == _DELIMITED:
        return f"{first} is symbols between separators. Split each string there."
    column = hasattr(data, "dtype") or is_frame(data)
    if column and needs.use != "required" and are_event_names(strings):
        return f"This column repeats a few names, such as {first}. {IF_EVENTS}"
    return None


def _diagnose_padding(rows: list[Any], needs: Needs, padding: Any) -> str | None:
    """Return an error message if rows of equal length seem padded at one end, or else None.

    It is None if the user named a `padding`. Only the values in `_PADDINGS` are suspected, and none
    that a trained model knows. As 0 may be a real symbol, it counts as padding only if its runs
    have three lengths or more, and there are at least two other symbols.
    """
    if padding is not None or len(set(map(len, rows))) > 1 or not len(rows[0]):
        return None
    for turned in ([list(row)[::-1] for row in rows], list(map(list, rows))):
        ends = [row[0] for row in turned]
        for pad in (pad for pad in _PADDINGS if pad in ends and str(pad) not in needs.alphabet):
            runs = [row.count(pad) for row in turned]
            at_edge = all(row[:n].count(pad) == n for row, n in zip(turned, runs, strict=True))
            others = {str(symbol) for row in turned for symbol in row} - {str(pad)}
            varied = len(set(runs)) > 2 and len(others) > 1
            if at_edge and (varied or (pad != 0 and len(others) > (1 if pad == -1 else 0))):
                return f"The rows are padded with {pad!r}. Give padding={pad!r}."
    return None


def _diagnose_rows(rows: list[Any], data: Any) -> str | None:
    """Return why the first `rows` of `data` seem not to be sequences, or None.

    They may be one column, hmmlearn's pair (X, lengths), one-hot vectors, or a table's fields.
    """
    width = len(rows[0]) if len(rows) > 1 and len(set(map(len, rows))) == 1 else 0
    if getattr(data, "shape", ())[1:] == (1,) and width == 1:
        problem = f"An array of shape {tuple(data.shape)} is one column, so each sequence would be"
        return f"{problem} one symbol. Give lengths, or [array] for one sequence."
    if all(type(symbol) is int for row in rows for symbol in row):
        pair = isinstance(data, tuple) and len(rows) == 2 and hasattr(data[0], "shape")
        if pair and len(rows[0]) == sum(rows[1]) > 2:
            return "The second of this pair is the lengths of the first. Give it as lengths."
        one_hot = all(sum(row) == 1 and row.count(0) == len(row) - 1 > 1 for row in rows)
        if one_hot and hasattr(data, "shape") and len(rows) > 5:
            return "The rows are one-hot. Give argmax(-1), with lengths."
    if not 1 < width < 100 or not all(isinstance(row, list) for row in rows):
        return None
    columns = list(zip(*rows, strict=True))
    kinds, ids = [set(map(type, column)) for column in columns], set(map(str, columns[0]))
    named = kinds == [{str}] * 2 and len(ids) == len(rows) and all(i[-1:].isdigit() for i in ids)
    named = named and all(len(cell) > 2 and not cell[-1].isdigit() for cell in columns[1])
    if named or ({int} in kinds and {str} in kinds):
        return (
            f"A row such as {excerpt(rows[0])} is the fields of a table. If its first field is an "
            "id, give only the sequences, or a data frame with id_column and column."
        )
    return None
