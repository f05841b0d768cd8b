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
from hankelspan.errors import InputError, input_errors, option
from hankelspan.formats.folders import files_in
from hankelspan.formats.records import format_table
from hankelspan.options.reading import LOGS, Reading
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
    "a Git LFS pointer": ("/", rb"version https://git-lfs", "Fetch its data with git lfs pull."),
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
        if folder and all(format_by_name(file.name, False) in LOGS for file in inside):
            inside.sort(key=_by_numbers)
        listed = ", ".join(left_out[:5]) + f" and {len(left_out) - 5:,} more" * (len(left_out) > 5)
        if not inside:
            raise InputError(f"The folder {path} holds no files{f' but {listed}' * bool(listed)}.")
        if left_out and notes is not None:
            notes.append(f"Left out of the corpus: {listed}.")
        files += inside
    return files


def _by_numbers(file: Path) -> list[Any]:
    """So that the rows of part-2.csv come before those of part-10.csv."""
    pieces = (re.split(r"([0-9]+)", part) for part in file.parts)
    return [[int(p) if odd % 2 else p for odd, p in enumerate(own)] for own in pieces]


def format_by_name(name: str, tagged: bool) -> str | None:
    table, name = format_table(tagged), plain_name(name)
    return next((to for to, its in table.items() if its.names and re.search(its.names, name)), None)


def unlined_format(name: str, stream: BinaryIO, asked: Reading) -> str | None:
    """The format without lines that a file has, by how it begins or else by its name."""
    table, opening = format_table(False), opening_of(stream)
    begun = (to for to, its in table.items() if its.magic and re.match(its.magic, opening, re.S))
    marked_up = asked.format == "xes" and re.match(rb"\s*<|\xff\xfe<|\xfe\xff\0<", opening)
    named = format_by_name(name, False)
    return next(begun, "xes" if marked_up else named if named and table[named].magic else None)


def plain_name(name: str) -> str:
    """A file's name in lower case, without its folder or the suffix of a compression."""
    return re.sub(r"\.(gz|bgz|bz2|xz|zst)$", "", PurePath(name).name.lower())


def is_compressed(stream: BinaryIO) -> bool:
    """By its first bytes, which stay unread."""
    return _compression(stream) is not None


def _compression(stream: BinaryIO) -> Literal["gz", "bz2", "xz", "zst"] | None:
    opening = opening_of(stream)
    return next((kind for kind, start in _COMPRESSIONS.items() if re.match(start, opening)), None)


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
        if not logs and (other := unlined_format(name, stream, Reading())):
            raise InputError(
                f"{name} is {'an XES' if other == 'xes' else 'a Parquet'} file, not lines of text. "
                f"Where sequences are read, give {option('format', other)}; otherwise save "
                "its rows as CSV."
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
        if re.search(rf"\.({suffixes})$", plain_name(name)) or re.match(start, opening, re.S):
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
            if (line := line.removesuffix("\n")) != "\x1a":  # DOS's mark for the end of a file
                yield number, line.removeprefix("\ufeff")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        number += len(re.findall(rb"\r\n|\r|\n", before)) + 1
        raise InputError(
            f"{name}, line {number}: the bytes are not {encoding} text. If the file is text "
            f"and not binary, name its encoding, as in {option('encoding', 'utf-16')} or "
            f"{option('encoding', 'cp1252')}."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # or it would close the stream


def _unreadable(line: str) -> str:
    if "\0" in line:
        return (
            f"a NUL byte: the file is binary, or it needs an {option('encoding')} such as "
            "utf-16-le."
        )
    return (
        f"the line is longer than the limit of {limits.SEQUENCE_LENGTH:,} characters. "
        f"Break it into shorter sequences, or check {option('format')}."
    )


def refuse_other_formats(names: Iterable[str], reading: Reading, firsts: Iterable[str]) -> None:
    """Refuse files whose names imply another format than the `reading` of the corpus's `firsts`."""
    alike = {None, reading.format, *(format_by_name(name, reading.tagged) for name in firsts)}
    alike |= {*LOGS, "jsonl"} if reading.of_table and not reading.tagged else set()
    for name in names:
        if (implied := format_by_name(name, reading.tagged)) not in alike:
            raise InputError(
                f"The name of {name} implies {implied}, but the corpus is {reading.format}, and "
                "all its files are read alike. Convert the file, rename it, or give "
                f"{option('format')}."
            )
