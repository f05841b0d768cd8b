"""Input files: finding them, naming their format, and reading their lines."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Literal, cast

from xopen import xopen

from hankelspan import limits
from hankelspan.errors import InputError, input_errors
from hankelspan.formats.folders import files_in
from hankelspan.formats.records import FileFormat, format_table
from hankelspan.options.reading import LOGS
from hankelspan.paths import as_path

STDIN = "-"
_COMPRESSIONS: dict[Literal["gz", "bz2", "xz", "zst"], bytes] = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_TO_CSV = "Save its rows as CSV or Parquet."
# What is not read: its suffixes, how it begins, and what to do.
_FOREIGN = {
    "an Arrow file": ("feather", rb"ARROW1\0", _TO_CSV),
    "an SQLite database": ("sqlite", rb"SQLite format 3\0", _TO_CSV),
    "a spreadsheet or an office document": (
        "xlsx|ods|docx",
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types\]|mimetype|docProps/|_rels/|xl/)",
        "Save it as CSV or as plain text.",
    ),
    "a NumPy file": ("npy|npz", rb"\x93NUMPY", "Load it in Python, and pass the array."),
    "an archive": (
        "zip|tar|tgz|7z|rar",
        rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\0| {2}\0)",
        "Unpack it, and give the folder. If it is a model, check the arguments' order.",
    ),
    "a PDF document": ("pdf", rb"%PDF-[12]\.", "Save it as plain text."),
    "a BAM file": ("bam", rb"BAM\x01", "Convert it to FASTQ."),
}


def expand(paths: Iterable[str | PathLike[str]], notes: list[str] | None = None) -> list[Path]:
    """The `paths`, with each folder replaced by its visible files in order of name. Our own
    stores and results in a folder are left out, and `notes` is told."""
    files: list[Path] = []
    for path in map(as_path, paths):
        left_out: list[str] = []
        with input_errors(str(path)):
            folder = not path.is_file() and path.is_dir()  # a bucket may forbid the listing
            inside = list(files_in(path, left_out)) if folder else [path]
        listed = ", ".join(left_out[:5]) + f" and {len(left_out) - 5:,} more" * (len(left_out) > 5)
        if not inside:
            raise InputError(f"The folder {path} holds no files{f' but {listed}' * bool(listed)}.")
        if left_out and notes is not None:
            notes.append(f"Left out of the corpus: {listed}.")
        files += inside
    return files


def format_of(names: Iterable[str], default: str, tagged: bool) -> str:
    """The format that the files' `names` imply, or else the `default`."""
    table = format_table(tagged)
    default = default if default in table else next(iter(table))
    found = {_implied(name, table) or default: name for name in names}
    if found and set(found) <= set(LOGS):
        return default if default in LOGS else next(iter(found))
    if len(found) > 1:
        examples = " and ".join(f"{name} ({format})" for format, name in found.items())
        raise InputError(f"The files' names imply different formats: {examples}. Give --format.")
    return next(iter(found), default)


def _implied(name: str, table: dict[str, FileFormat]) -> str | None:
    name = _plain_name(name)
    return next((to for to, its in table.items() if its.names and re.search(its.names, name)), None)


def unlined_format(name: str, stream: BinaryIO) -> str | None:
    """The format without lines that a file has, by how it begins or else by its name."""
    table = {to: its for to, its in format_table(False).items() if its.magic}
    opening = opening_of(stream)
    begun = (to for to, its in table.items() if re.match(its.magic or b"", opening, re.S))
    return next(begun, None) or _implied(name, table)


def _plain_name(name: str) -> str:
    return re.sub(r"\.(gz|bgz|bz2|xz|zst)$", "", PurePath(name).name.lower())


def is_compressed(stream: BinaryIO) -> bool:
    """By its first bytes, which stay unread."""
    return _compression(stream) is not None


def _compression(stream: BinaryIO) -> Literal["gz", "bz2", "xz", "zst"] | None:
    opening = opening_of(stream)
    return next((kind for kind, start in _COMPRESSIONS.items() if re.match(start, opening)), None)


def starts_with(stream: BinaryIO, pattern: bytes) -> bool:
    return bool(re.match(pattern, opening_of(stream)))


def opening_of(stream: BinaryIO, size: int = 4096) -> bytes:
    if hasattr(stream, "peek"):
        return bytes(stream.peek(size)[:size])
    place, opening = stream.tell(), stream.read(size)
    stream.seek(place)
    return opening


@contextmanager
def decompressed(path: Path | BinaryIO, name: str, logs: bool = False) -> Iterator[BinaryIO]:
    """The bytes of a file, or of a stream, which stays open. A failure to read them, or a kind of
    file that is not read at all, is an `InputError` that calls the file `name`. So is a format
    without lines, unless event `logs` are expected."""
    with input_errors(name), ExitStack() as stack:
        if not hasattr(path, "is_dir"):
            stream = path
        else:
            file = cast(Path, path)
            stream = (
                sys.stdin.buffer if str(file) == STDIN else stack.enter_context(file.open("rb"))
            )
        if kind := _compression(stream):
            packed = stack.enter_context(xopen(stream, "rb", threads=0, format=kind))
            stream = io.BufferedReader(_Unpacking(packed, name), 1 << 16)
        _refuse_foreign(name, opening_of(stream))
        if not logs and (other := unlined_format(name, stream)):
            raise InputError(
                f"{name} is {'an XES' if other == 'xes' else 'a Parquet'} file, not lines of text. "
                f"Where sequences are read, give --format {other}; otherwise save its rows as CSV."
            )
        try:
            yield stream
        except InputError:
            while kind and stream.read(1 << 20):  # damage garbles text before a checksum shows it
                pass
            raise


class _Unpacking(io.RawIOBase):
    """Each decompressor has errors of its own, with no base in common."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name, self._failed = stream, name, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self._failed else self._stream.read(len(buffer))
        except Exception as error:
            self._failed = True
            raise InputError(
                f"{self._name} cannot be read: its compressed data is damaged or cut short "
                f"({error}). Fetch or make it again."
            ) from None
        buffer[: len(data)] = data
        return len(data)


def _refuse_foreign(name: str, opening: bytes) -> None:
    for kind, (suffixes, start, advice) in _FOREIGN.items():
        if re.search(rf"\.({suffixes})$", _plain_name(name)) or re.match(start, opening, re.S):
            raise InputError(f"{name} is {kind}, which hankelspan does not read. {advice}")


def read_lines(path: Path | BinaryIO, name: str, encoding: str) -> Iterator[tuple[int, str]]:
    with decompressed(path, name) as stream:
        yield from lines_of(stream, name, encoding)


def lines_of(stream: BinaryIO, name: str, encoding: str) -> Iterator[tuple[int, str]]:
    """(number, line) for every line, blank ones too. Lines end at LF, CRLF or CR alone."""
    number, text = 0, io.TextIOWrapper(stream, encoding)
    try:
        lines = iter(partial(text.readline, limits.SEQUENCE_LENGTH + 2), "")
        for number, line in enumerate(lines, 1):
            if "\0" in line or len(line) > limits.SEQUENCE_LENGTH + 1:
                raise InputError(f"{name}, line {number}: {_unreadable(line)}")
            line = line.removesuffix("\n")
            yield number, line.removeprefix("\ufeff")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        number += len(re.findall(rb"\r\n|\r|\n", before)) + 1
        raise InputError(
            f"{name}, line {number}: the bytes are not {encoding} text. If the file is text "
            "and not binary, name its encoding, as in --encoding utf-16 or --encoding cp1252."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # or it would close the stream


def _unreadable(line: str) -> str:
    if "\0" in line:
        return "a NUL byte: the file is binary, or it needs an --encoding such as utf-16-le."
    return (
        f"the line is longer than the limit of {limits.SEQUENCE_LENGTH:,} characters. "
        "Break it into shorter sequences, or check --format."
    )
