"""Open text files, which are read as their paths would be."""

import codecs
import os
import re
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import TextIOBase
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from hankelspan.formats.cells import SEPARATORS, folded
from hankelspan.formats.files import format_of
from hankelspan.formats.ids import have_ids, surely_have_ids
from hankelspan.formats.logs import Columns
from hankelspan.formats.parsing import format_named
from hankelspan.formats.records import OPENING
from hankelspan.options.reading import LOGS, Reading, Recalled

_PLAIN = "chars", "tokens"


def opened(data: Any, asked: Reading, own: Reading | None = None, tables: bool = False) -> Any:
    """An open text file as a path; or, if each line is just a sequence, as its lines, which mix
    with other values. Anything else stays as it is.

    `own` is how a model's corpus was read. With `tables`, plain lines may have cells.
    """
    if not isinstance(data, TextIOBase):
        return data
    name = getattr(data, "name", None)
    name = Path(name).name if isinstance(name, str | Path) else ""
    path, head = _own_path(data, asked.encoding), list(islice(data, OPENING))
    first = list(bare_lines((line[:20_000] for line in head), keep_blank=False))
    tables = tables and (own is None or own.format in _PLAIN)
    if first and (tables or _has_layout(name, first, asked, own)):
        return path or _copy(data, name or "text", chain(head, data), asked.encoding)
    return bare_lines(chain(head, data), asked.keep_blank)


def bare_lines(lines: Iterable[str], keep_blank: bool) -> Iterator[str]:
    kept = (line for line in lines if keep_blank or line.strip())
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in kept)


def has_header(lines: list[str], own: Reading) -> bool:
    """Whether one of the lines names the ids and events of the log that a model has read."""
    case, event = (name and Recalled(name) for name in (own.id_column, own.column))
    for line in lines:
        for separator in SEPARATORS:
            names = [folded(cell.strip(' "')) for cell in line.split(separator)]
            columns = Columns.among(names, Reading(column=event, id_column=case))
            if columns.case and columns.event:
                return True
    return False


def _has_layout(name: str, lines: list[str], asked: Reading, own: Reading | None) -> bool:
    if asked.column or asked.id_column or asked.format not in (None, *_PLAIN):
        return True
    if asked.format:
        return asked.format == "tokens" and have_ids(lines)
    if format_of([name], "chars", False) not in ("chars", "csv"):  # a .csv may be a list of words
        return True
    if own is None:
        return has_header(lines, Reading()) or surely_have_ids(lines)
    if own.format in LOGS:
        return has_header(lines, own) or bool(re.match(r"\s*<(\?xml|log)\b", lines[0]))
    if own.id_column and has_header(lines, own):
        return True
    if own.format in _PLAIN:
        return own.format == "tokens" and have_ids(lines)
    resembles = format_named(own).resembles
    return bool(resembles and resembles(lines))


def _own_path(stream: Any, encoding: str) -> Path | None:
    """The file that has the very text that the stream has yet to give."""
    with suppress(OSError, AttributeError, TypeError, ValueError):
        path = Path(stream.name)
        alike = codecs.lookup(stream.encoding).name == encoding and stream.errors == "strict"
        same = path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        if alike and same and stream.tell() == 0:
            return path.absolute() if str(path) == "-" else path
    return None


def _copy(stream: TextIOBase, name: str, lines: Iterable[str], encoding: str) -> Path:
    """Under the same name, which may imply a format. It lasts as long as the stream."""
    path = Path(mkdtemp(prefix="hankelspan-"), name)
    weakref.finalize(stream, shutil.rmtree, path.parent, ignore_errors=True)
    with path.open("w", encoding=encoding, errors="surrogateescape", newline="") as file:
        file.writelines(lines)
    return path
