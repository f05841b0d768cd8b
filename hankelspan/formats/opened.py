"""Read an open text file as its path would be read."""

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


def path_or_lines(data: Any, asked: Reading, needs: Needs) -> Any:
    """Turn an open text file into an iterator of its lines, or into a path to its text.

    Lines are preferred, because they can be mixed with other values. They are returned if each is a
    plain sequence and the job takes no labels. They lose their line ends, and blank ones are
    dropped unless `asked.keep_blank`. The path is the file's own, or that of a temporary copy,
    which lasts as long as `data`. `data` that is not an open text file is returned unchanged.
    """
    if not isinstance(data, TextIOBase):
        return data
    name = getattr(data, "name", None)
    name = Path(name).name if isinstance(name, str | Path) else ""
    path, head = _path_of(data, asked.encoding), list(islice(data, OPENING))
    document = Document(name, enumerate(bare_lines(head, keep_blank=True), 1), asked)
    if not document.first_lines() or (needs.labels is None and _is_plain(document, needs)):
        return bare_lines(chain(head, data), asked.keep_blank)
    if path is None:  # the copy keeps the name, which may imply a format
        path = Path(mkdtemp(prefix="hankelspan-"), name or "text")
        weakref.finalize(data, shutil.rmtree, path.parent, ignore_errors=True)
        with path.open("w", encoding=asked.encoding, errors="surrogateescape", newline="") as file:
            file.writelines(chain(head, data))
    return path


def _is_plain(document: Document, needs: Needs) -> bool:
    """Return whether each line of a document is just characters or tokens, without an id.

    This can be true even if `needs` comes from a model that was trained on event logs.
    """
    if needs.own and needs.format != "chars":
        needs = replace(needs, own=replace(needs.own, format="tokens"))
    with suppress(InputError):  # the reader will say what is wrong
        format = None if document.reading.tagged else identify(document, document, needs)
        return format == "chars" or (format == "tokens" and not have_ids(document.first_lines()))
    return False


def bare_lines(lines: Iterable[str], keep_blank: bool) -> Iterator[str]:
    """Yield lines without line ends and byte order marks, and blank ones only if `keep_blank`."""
    kept = (line for line in lines if keep_blank or line.strip())
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in kept)


def _path_of(stream: Any, encoding: str) -> Path | None:
    """Return the path of the open file `stream`, or None if reopening it could give other text.

    The stream must be a regular file, still at its start, and strictly decoded as `encoding`.
    """
    with suppress(OSError, AttributeError, TypeError, ValueError):
        path = Path(stream.name)
        alike = codecs.lookup(stream.encoding).name == encoding and stream.errors == "strict"
        same = path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        if alike and same and stream.tell() == 0:
            return path.absolute() if str(path) == "-" else path
    return None
