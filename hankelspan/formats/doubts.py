"""Python values that can be read, but probably not as their owner meant; and why others cannot."""

import os
import re
from collections.abc import Mapping, Sequence, Set
from numbers import Number
from typing import Any

from hankelspan.errors import warn
from hankelspan.formats.frames import is_frame, is_missing
from hankelspan.formats.ids import surely_have_ids
from hankelspan.formats.records import excerpt
from hankelspan.formats.resemblance import are_events

_USUAL_PADDING = (-1, -100, "", "<pad>", "<PAD>", "[PAD]")
_FILLER = re.compile(r"(?i)0|-\d+|[\W_]*|[<\[].*[>\]]|[\W_]*(pad|padding|eos|nan?|none|null)[\W_]*")
_PRINTED_MISSING = ("nan", "NaN", "<NA>")
_PRINTED_LIST = re.compile(r"""\s*[\[(]\s*(['"].*['"]|-?\d[-\d.,\s]*),?\s*[\])]\s*""", re.DOTALL)
_NUMBERS = re.compile(r"\s*-?\d+(\s+-?\d+)*\s*")
_SEPARATOR = re.compile(r"\s*(->|[,;|>])\s*")
_LITTLE_WORDS = {"the", "a", "of", "and", "to", "in", "is", "was", "it", "that", ",", "."}
_ONE_COLUMN = "If a row is one event, give lengths, or a data frame with id_column and column."


def of_sequences(sample: list[Any], data: Any, format: str | None, padding: Any) -> None:
    """Warn of the first doubt. `sample` is the first sequences that `data` gave."""
    if not sample:
        return
    if all(isinstance(item, str) for item in sample):
        in_column = is_frame(data) or hasattr(data, "dtype")
        doubt = _of_strings(sample, format) or (in_column and not format and _of_names(sample))
        doubt = doubt or (not format and _of_words(sample))
        sample = [string.split() for string in sample] if format == "tokens" else sample
    else:
        doubt = _of_numbers(sample, data) or _of_table(sample)
        doubt = doubt or (padding is None and _of_padding(sample))
    if doubt := doubt or _of_single_symbols(sample) or (format != "chars" and _of_missing(sample)):
        warn(doubt)


def of_examples(sample: list[Any], padding: Any) -> None:
    pairs = [example for example in sample if isinstance(example, tuple) and len(example) == 2]
    inputs = [pair[0] for pair in pairs]
    if inputs and padding is None and (doubt := _of_padding(inputs)):
        warn(doubt)
    elif inputs and any(isinstance(tags, list) and -100 in tags for _, tags in pairs):
        warn("-100 is read as a tag. If it marks inputs to ignore, leave those out.")


def _of_strings(strings: list[str], format: str | None) -> str | None:
    first = strings[0]
    if first.endswith("\n") and format != "tokens":
        doubt = "ends in a line break, which counts as a symbol unless the format is tokens"
    elif {".", os.sep} & set(first) and os.path.isfile(first):  # noqa: PTH113 (Path's can raise)
        doubt = "is taken as text. To read it as a file, make it a pathlib.Path"
    elif format == "chars":
        return None
    elif surely_have_ids(strings[:100]):
        doubt = "is read with its id. Give what follows the comma, or the path of its file"
    elif first.startswith(">") and not all(string.startswith(">") for string in strings):
        doubt = "is taken as text. If these are a FASTA file's lines, give its path"
    elif _PRINTED_LIST.fullmatch(first):
        doubt = "is taken as text. If it is a list that was printed, apply ast.literal_eval"
    elif format is None and " " in "".join(strings) and all(map(_NUMBERS.fullmatch, strings)):
        doubt = 'is read as characters. If each number is a symbol, give format="tokens"'
    elif format is None and (separator := _separator(strings)):
        doubt = f"is read as characters. If {separator!r} parts its symbols, split it there"
    else:
        return None
    return f"The sequence {excerpt(first)} {doubt}."


def _separator(strings: list[str]) -> str | None:
    """The mark that stands between a few, often repeated names in most strings."""
    cut = [_SEPARATOR.split(string[:1000]) for string in strings]
    marks = {mark for parts in cut for mark in parts[1::2]}
    names = [name for parts in cut for name in parts[::2]]
    listed = len(names) >= 2 * len(strings) and len(names) >= 2 * len(set(names))
    return marks.pop() if len(marks) == 1 and listed and all(names) else None


def _of_names(cells: list[str]) -> str | None:
    """Names repeat, are short, and are numbered or have more kinds of letter than DNA has."""
    names, letters = set(cells), set("".join(cells))
    repeated = len(names) < len(cells) and len(names) <= max(len(cells) // 2, 8)
    spelled = len(letters) > 4 or all(name[:1].isalpha() and name[-1].isdigit() for name in names)
    if repeated and spelled and 1 < max(map(len, names)) <= 60:
        return (
            f"This column repeats a few names, such as {excerpt(cells[0])}, and each is read as a "
            f'sequence of letters. {_ONE_COLUMN} If letters are meant, give format="chars".'
        )
    return None


def _of_words(strings: list[str]) -> str | None:
    """Running text repeats its little words, and a trace its events; a word list does neither."""
    if len(strings) < 6 or any(len(string.split()) != 1 for string in strings):
        return None
    little = [string for string in strings if string.lower() in _LITTLE_WORDS]
    prose = 8 * len(little) >= len(strings) and len(set(little)) < len(little)
    if (prose and len(set("".join(strings))) > 6) or are_events(strings, chars=True):
        return (
            f"Each string, such as {excerpt(strings[0])}, is read as a sequence of letters. If "
            'together they are one sequence, put it in a list. Otherwise give format="chars".'
        )
    return None


def _of_single_symbols(rows: list[Any]) -> str | None:
    single = len(rows) > 3 and all(len(row) == 1 for row in rows)
    if single and 1 < len({str(row[0]) for row in rows}) < len(rows):
        return (
            "Every sequence is one symbol long. If together they are one sequence, put it in a "
            f"list. {_ONE_COLUMN}"
        )
    return None


def _of_missing(rows: list[Any]) -> str | None:
    """Among many kinds of symbol, "nan" is likelier a word."""
    symbols = {str(symbol) for row in rows if isinstance(row, list) for symbol in row}
    for text in _PRINTED_MISSING:
        if text in rows or (text in symbols and (text != "nan" or len(symbols) <= 100)):
            return (
                f"{text!r} is read as data. If it was a missing value, drop those before making "
                "strings of the rest."
            )
    return None


def _of_padding(rows: list[Any]) -> str | None:
    """Padding stands in runs at one end of rows of one width, and nowhere else. An ordinary
    symbol may close every row too, so its runs must have several lengths, and a word's also 0."""
    if len(set(map(len, rows))) > 1 or not rows[0]:
        return None
    for turned in ([list(row)[::-1] for row in rows], list(map(list, rows))):
        for filler in dict.fromkeys(row[0] for row in turned if isinstance(row[0], str | int)):
            runs = [row.count(filler) for row in turned]
            if _FILLER.fullmatch(str(filler)):
                varied = len(set(runs)) > 1 and (max(runs) > 1 or filler == 0)
            else:
                varied = len(set(runs)) > 2 and (0 in runs or isinstance(filler, int))
            pairs = zip(turned, runs, strict=True)
            at_edge = all(row[:run].count(filler) == run for row, run in pairs)
            if at_edge and (varied or filler in _USUAL_PADDING):
                return (
                    f"The rows seem to be padded with {filler!r}, which is read as a symbol. "
                    f"If it is none, give padding={filler!r}."
                )
    return None


def _of_numbers(rows: list[Any], data: Any) -> str | None:
    if not all(type(symbol) is int for row in rows for symbol in row):
        return None
    if isinstance(data, tuple) and len(rows) == 2 and len(rows[0]) == sum(rows[1]) > 2:
        return "This pair is read as two sequences. If the second is lengths, give it as lengths."
    one_hot = all(sum(row) == 1 and row.count(0) == len(row) - 1 > 1 for row in rows)
    if one_hot and len(rows) > 2 and len(set(map(len, rows))) == 1:
        return "Each row is read as a sequence of 0 and 1. If rows are one-hot, give argmax(-1)."
    return None


def _of_table(rows: list[Any]) -> str | None:
    widths = set(map(len, rows))
    if (
        len(widths) > 1
        or not 1 < max(widths) < 100
        or not _are_fields(list(zip(*rows, strict=True)))
    ):
        return None
    return (
        f"Each row, such as {excerpt(rows[0])}, is read as a sequence of {len(rows[0])} symbols. "
        "If its first field is an id, give only the sequences, or a data frame with id_column "
        "and column."
    )


def _are_fields(columns: list[tuple[Any, ...]]) -> bool:
    """A table's columns differ in type; or the first holds ids, which ascend or recur nowhere."""
    kinds = [set(map(type, column)) for column in columns]
    if {int} in kinds and {str} in kinds:
        return True
    ids, keys = list(columns[0]), set(map(str, columns[0]))
    if len(columns) > 3 or len(keys) < 2:
        return False
    if kinds[0] == {int} and len(keys) > 2 and len(ids) > 5 and ids == sorted(ids):
        return True
    others = {str(cell) for column in columns[1:] for cell in column}
    return keys.isdisjoint(others) and max(map(len, keys | others)) > 1


def holds_pairs(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(
        isinstance(word, list | tuple) and len(word) == 2 for word in item
    )


def are_sentences_of_pairs(examples: Sequence[Any]) -> bool:
    """Whether examples are NLTK's [(input, tag), …]. One of two words fits (inputs, tags) too."""
    if not examples or not all(map(holds_pairs, examples)):
        return False
    if any(len(example) != 2 for example in examples):
        return True
    if isinstance(examples[0], list) and isinstance(examples[0][0], tuple):
        warn(
            f"The example {excerpt(examples[0])} is read as (inputs, tags). If it is two "
            "(input, tag) pairs, give zip(*example)."
        )
    return False


def why_no_sequence(item: Any) -> str:
    if is_missing(item):
        advice = " Drop the missing values."
    elif isinstance(item, bytes):
        advice = " Decode it."
    elif isinstance(item, Set):
        advice = " Give only its symbols, in their order."
    elif isinstance(item, Mapping):
        advice = " Make records a data frame, and give column."
    else:
        advice = f" Put a single sequence in a list. {_ONE_COLUMN}" * isinstance(item, Number)
    return f"a sequence is a string or a list of symbols, not {excerpt(item)}.{advice}"


def why_no_symbol(symbol: Any) -> str:
    if is_missing(symbol):
        advice = 'If it fills the row up, give padding=float("nan").'
    else:
        advice = "Take one field of each step, or of a pair (id, sequence) the sequence."
    return f"a symbol is a string or a whole number, not {excerpt(symbol)}. {advice}"
