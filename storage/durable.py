"""Atomic file writes: after a crash, a file is either complete or absent."""

import errno
import filecmp
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hankelspan.errors import InputError, RunError, option

# What fsync raises where it is not supported: at all, or for folders.
_NO_SYNC = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP
_NO_FOLDER_SYNC = errno.EBADF, errno.EACCES, errno.EPERM, errno.EISDIR

OTHER_FILE = f"Give another file, or {option('overwrite', True)}."  # where one is in the way


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn an `OSError` while writing `path`, such as a full disk, into a `RunError`."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from None


def sync(path: Path) -> None:
    """Flush a file or a folder to its device, if the file system supports that.

    Where it does not, checksums detect whatever a crash has lost.
    """
    if os.name == "nt" and path.is_dir():  # Windows opens no folder, and syncs only a writer
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _NO_SYNC and not (path.is_dir() and error.errno in _NO_FOLDER_SYNC):
            raise
    finally:
        os.close(descriptor)


@contextmanager
def atomic_output(path: Path, may_replace: Callable[[Path], bool]) -> Iterator[BinaryIO]:
    """Yield a stream to a draft file, which is renamed to `path` once the block has succeeded.

    `may_replace` is called with the finished draft. If it returns False and a different, non-empty
    file is at `path` by then, that file stays, the draft is kept beside it, and a `RunError` gives
    the draft's name. A replaced file's permissions are kept. A pipe or a device is written
    directly.
    """
    if path.exists() and not path.is_file():  # a pipe or a device
        with write_errors(path), path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))  # a link stays, and its file is replaced
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with write_errors(path):
            draft.touch(0o600 if path.exists() else 0o666)
            with draft.open("wb") as stream:
                yield stream
            sync(draft)
            if may_replace(draft):
                _copy_permissions(draft, path)
                draft.replace(path)
            elif not (_publish_if_absent(draft, path) or filecmp.cmp(draft, path, shallow=False)):
                kept = draft.replace(path.with_stem(f"{path.stem[:100]}-{draft.name[1:9]}"))
                raise RunError(
                    f"{path} was written by something else meanwhile, and is left as it is. "
                    f"This result is kept as {kept}."
                )
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(draft: Path, old: Path) -> None:
    """Give `draft` the group and mode of `old`, if that exists.

    If the group cannot be set, the group's permission bits are cleared.
    """
    with suppress(FileNotFoundError):
        before = old.stat()
        if before.st_gid != draft.stat().st_gid:
            with suppress(OSError):
                os.chown(draft, -1, before.st_gid)
        mask = 0o777 if before.st_gid == draft.stat().st_gid else 0o707
        with suppress(PermissionError):  # some file systems have no modes
            draft.chmod(before.st_mode & mask)


def _publish_if_absent(draft: Path, path: Path) -> bool:
    """Give the draft the name `path` unless a non-empty file has it. Return whether it did."""
    try:
        try:
            path.hardlink_to(draft)
            return True
        except OSError:  # the name is taken, or the file system has no hard links
            path.touch(exist_ok=False)
    except FileExistsError:
        if path.stat().st_size:
            return False
    _copy_permissions(draft, path)
    draft.replace(path)
    return True


def refuse_existing_file(path: Path, remedy: str) -> None:
    """Raise an `InputError` that ends with `remedy` if `path` is a non-empty file."""
    if path.is_file() and path.stat().st_size:
        raise InputError(f"{path} already exists. {remedy}")


def write_file(path: Path, content: bytes, overwrite: bool, remedy: str) -> None:
    """Write a file atomically. Without `overwrite`, refuse a file that has different content.

    `remedy` is the advice that ends the `InputError`'s message. An empty file is always replaced.
    """
    with write_errors(path):
        if not overwrite and not (path.is_file() and _has_content(path, content)):
            refuse_existing_file(path, remedy)
    with atomic_output(path, lambda _: overwrite) as stream:
        stream.write(content)


def _has_content(path: Path, content: bytes) -> bool:
    """Return whether the file at `path` holds exactly `content`."""
    return path.stat().st_size == len(content) and path.read_bytes() == content
