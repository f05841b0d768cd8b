"""Open text files, which are read as their paths would be."""

import codecs
import os
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import TextIOBase
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from hankelspan.errors import InputError
from hankelspan.formats.identify import identify
from hankelspan.formats.ids import have_ids
from hankelspan.formats.records import OPENING, Document, Needs
from hankelspan.options.reading import Reading


def opened(data: Any, asked: Reading, needs: Needs) -> Any:
    """An open text file as a path; or, if each line is just a sequence, as its lines, which mix
    with other values. Anything else stays as it is."""
    if not isinstance(data, TextIOBase):
        return data
    name = getattr(data, "name", None)
    name = Path(name).name if isinstance(name, str | Path) else ""
    path, head = _own_path(data, asked.encoding), list(islice(data, OPENING))
    document = Document(name, enumerate(bare_lines(head, keep_blank=True), 1), asked)
    if not document.first_lines() or (needs.labels is None and _is_plain(document, needs)):
        return bare_lines(chain(head, data), asked.keep_blank)
    return path or _copy(data, name or "text", chain(head, data), asked.encoding)


def _is_plain(document: Document, needs: Needs) -> bool:
    """Lines without a header are sequences even to a model of event logs."""
    own = needs.own and replace(
        needs.own, format="chars" if needs.own.format == "chars" else "tokens"
    )
    with suppress(InputError):  # reading says what is wrong
        format = (
            None
            if document.reading.tagged
            else identify(document, document, replace(needs, own=own))
        )
        return format == "chars" or (format == "tokens" and not have_ids(document.first_lines()))
    return False


def bare_lines(lines: Iterable[str], keep_blank: bool) -> Iterator[str]:
    kept = (line for line in lines if keep_blank or line.strip())
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in kept)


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
