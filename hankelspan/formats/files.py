"""Find input files, decompress them, and decode their lines."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Literal

from xopen import xopen

from hankelspan import limits
from hankelspan.errors import InputError, input_errors, option
from hankelspan.formats.folders import files_in
from hankelspan.formats.records import CHECK_FORMAT, Line, format_table
from hankelspan.options.reading import LOGS, Reading
from hankelspan.paths import as_path

STDIN = "-"
_Compression = Literal["gz", "bz2", "xz", "zst"]
_COMPRESSIONS: dict[_Compression, bytes] = {  # each one's suffix, and its first bytes
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
COMPRESSION_SUFFIX = re.compile(rf"(?ai)\.(bgz|{'|'.join(_COMPRESSIONS)})$")  # BGZF is gzip
_TO_CSV = "Save its rows as CSV or Parquet."
_UNSUPPORTED = {  # each kind's suffixes, its first bytes, and what to do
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
_NUL = f"a NUL byte: the file is binary, or it needs an {option('encoding')} such as utf-16-le."


def expand(paths: Iterable[str | PathLike[str]], notes: list[str] | None = None) -> list[Path]:
    """Return `paths` with each folder replaced by its data files, refusing one that has none.

    Folders are searched at any depth, in order of name. If all files are named as CSV, XES or
    Parquet, part-2 precedes part-10. A note that names the files left out is appended to `notes`.
    """
    files: list[Path] = []
    for path in map(as_path, paths):
        left_out: list[str] = []
        with input_errors(str(path)):
            folder = not path.is_file() and path.is_dir()  # a bucket may forbid the listing
            inside = list(files_in(path, left_out)) if folder else [path]
        if folder and all(format_by_name(file.name, False) in LOGS for file in inside):
            inside.sort(key=_natural_order)
        listed = ", ".join(left_out[:5])
        listed += f" and {len(left_out) - 5:,} more" if left_out[5:] else ""
        if not inside:
            raise InputError(f"The folder {path} holds no files{listed and ' but '}{listed}.")
        if left_out and notes is not None:
            notes.append(f"Left out of the corpus: {listed}.")
        files += inside
    return files


def _natural_order(file: Path) -> list[Any]:
    """Return a sort key that puts part-2.csv before part-10.csv."""
    names = (re.split(r"([0-9]+)", name) for name in file.parts)
    return [[int(run) if i % 2 else run for i, run in enumerate(runs)] for runs in names]


def plain_name(name: str) -> str:
    """Return a file's name in lower case, without its folder or a compression suffix."""
    return COMPRESSION_SUFFIX.sub("", PurePath(name).name.lower())


def format_by_name(name: str, tagged: bool) -> str | None:
    """Return the format that a file's name implies, or None. `tagged` data has its own formats."""
    for key, format in format_table(tagged).items():
        if format.names and re.search(format.names, plain_name(name)):
            return key
    return None


def binary_format(name: str, stream: BinaryIO, asked: str | None = None) -> str | None:
    """Return "xes" or "parquet" if a file's first bytes or its name show that, or else None.

    If the format that the user `asked` for is "xes", any XML counts as XES. No bytes are consumed.
    """
    formats, opening = format_table(False), _peek(stream)
    for key, format in formats.items():
        if format.magic and re.match(format.magic, opening, re.S):
            return key
    if asked == "xes" and re.match(rb"\s*<|\xff\xfe<|\xfe\xff\0<", opening):
        return "xes"
    named = format_by_name(name, False)
    return named if named and formats[named].magic else None


def not_text(name: str, format: str) -> InputError:
    """Return the error for an XES or Parquet file where lines of text are expected."""
    return InputError(
        f"{name} is {'an XES' if format == 'xes' else 'a Parquet'} file, not lines of text. Where "
        f"sequences are read, give {option('format', format)}; otherwise save its rows as CSV."
    )


def compression_of(stream: BinaryIO) -> _Compression | None:
    """Return the compression that a stream's first bytes show, or None. They stay unread."""
    opening = _peek(stream)
    return next((kind for kind, start in _COMPRESSIONS.items() if re.match(start, opening)), None)


def _peek(stream: BinaryIO, size: int = 4096) -> bytes:
    """Return up to `size` of a stream's next bytes without consuming them."""
    if hasattr(stream, "peek"):
        return bytes(stream.peek(size)[:size])
    position, opening = stream.tell(), stream.read(size)
    stream.seek(position)
    return opening


@contextmanager
def open_decompressed(path: Path | BinaryIO, name: str, logs: bool = False) -> Iterator[BinaryIO]:
    """Open the decompressed bytes of a file, or of a stream, which is left open.

    The path "-" is standard input. Unreadable and unsupported files are refused, by their `name`.
    So are XES and Parquet, unless `logs` is true.
    """
    with input_errors(name), ExitStack() as stack:
        stream: Any = path
        if str(path) == STDIN:
            stream = sys.stdin.buffer
        elif hasattr(path, "is_dir"):
            stream = stack.enter_context(stream.open("rb"))
        if compression := compression_of(stream):
            packed = stack.enter_context(xopen(stream, "rb", threads=0, format=compression))
            stream = io.BufferedReader(_Decompressor(packed, name), 1 << 16)
        opening = _peek(stream)
        for kind, (suffixes, start, advice) in _UNSUPPORTED.items():
            if re.search(rf"\.({suffixes})$", plain_name(name)) or re.match(start, opening, re.S):
                raise InputError(f"{name} is {kind}, which hankelspan does not read. {advice}")
        if not logs and (format := binary_format(name, stream)):
            raise not_text(name, format)
        try:
            yield stream
        except InputError:
            while compression and stream.read(1 << 20):  # the checksum may show the real cause
                pass
            raise


class _Decompressor(io.RawIOBase):
    """Turns any decompressor's errors, which have no base class in common, into `InputError`s."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        """Wrap a `stream` that decompresses the file which messages call `name`."""
        self._stream, self._name, self._failed = stream, name, False

    def readable(self) -> bool:
        """Return True, as `io` requires of a stream that can be read."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Decompress into `buffer` and return the byte count.

        Damaged data raises an `InputError` once, and later calls return 0.
        """
        try:
            data = b"" if self._failed else self._stream.read(len(buffer))
        except Exception as error:
            self._failed = True
            problem = f"its compressed data is damaged or cut short ({error})"
            raise InputError(f"{self._name} cannot be read: {problem}. Fetch it again.") from None
        buffer[: len(data)] = data
        return len(data)


def read_lines(path: Path | BinaryIO, name: str, encoding: str) -> Iterator[Line]:
    """Yield the numbered lines of a file, which may be compressed."""
    with open_decompressed(path, name) as stream:
        yield from lines_of(stream, name, encoding)


def lines_of(stream: BinaryIO, name: str, encoding: str, lenient: bool = False) -> Iterator[Line]:
    """Decode a stream, and yield (number from 1, text) for each line, blank ones too.

    Lines end at LF, CRLF or CR, which are removed. So are a byte order mark that begins any line,
    and a line of only Ctrl-Z. NUL bytes, overlong lines and undecodable bytes are refused in a
    message that calls the file `name`. With `lenient`, only overlong lines are, and bad bytes
    become lone surrogates. The stream is left open.
    """
    number = 0
    text = io.TextIOWrapper(stream, encoding, "surrogateescape" if lenient else None)
    try:
        lines = iter(partial(text.readline, limits.SEQUENCE_LENGTH + 2), "")
        for number, line in enumerate(lines, 1):
            if "\0" in line and not lenient:
                raise InputError(f"{name}, line {number}: {_NUL}")
            if len(line) > limits.SEQUENCE_LENGTH + 1:
                problem = f"is longer than the limit of {limits.SEQUENCE_LENGTH:,} characters"
                raise InputError(f"{name}, line {number}: it {problem}. Split it. {CHECK_FORMAT}")
            if (line := line.removesuffix("\n")) != "\x1a":  # DOS's mark for the end of a file
                yield number, line.removeprefix("\ufeff")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        number += len(re.findall(rb"\r\n|\r|\n", before)) + 1
        raise InputError(
            f"{name}, line {number}: the bytes are not {encoding} text. Unless the file is binary, "
            f"try {option('encoding', 'utf-16')} or {option('encoding', 'cp1252')}."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # or it would close the stream


def refuse_other_formats(names: Iterable[str], reading: Reading, firsts: Iterable[str]) -> None:
    """Raise an `InputError` if a new file's name implies a format other than the corpus's.

    `names` are the files to add, and `firsts` those that the corpus already has. A format that one
    of `firsts` implies is accepted too, and an untagged table may mix CSV, XES, Parquet and JSONL.
    """
    alike = {None, reading.format, *(format_by_name(name, reading.tagged) for name in firsts)}
    alike |= {*LOGS, "jsonl"} if reading.of_table and not reading.tagged else set()
    for name in names:
        if (implied := format_by_name(name, reading.tagged)) not in alike:
            raise InputError(
                f"The name of {name} implies {implied}, but the corpus is {reading.format}, and "
                f"all its files are read alike. Convert or rename it, or give {option('format')}."
            )
