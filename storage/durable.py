"""Writes that are whole or absent after a crash."""

import errno
import filecmp
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hankelspan.errors import InputError, RunError

_NO_SYNC = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP
_NO_FOLDER_SYNC = errno.EBADF, errno.EACCES, errno.EPERM, errno.EISDIR


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Report a failed write, such as on a full disk, as a failed run."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from None


def sync(path: Path) -> None:
    """Some file systems cannot sync a folder, or anything. Checksums then find what is lost."""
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
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` in one rename, once it is complete."""
    with publishing(path, lambda _: True) as stream:
        yield stream


@contextmanager
def publishing(path: Path, may_replace: Callable[[Path], bool]) -> Iterator[BinaryIO]:
    """A file that appears at `path` once it is complete.

    `may_replace` is called with the finished draft. If it says no and another file is at `path`
    by then, that file stays, the draft is kept beside it, and a `RunError` gives its name.
    A file that is replaced passes its permissions on.
    """
    if path.exists() and not path.is_file():  # a pipe or a device
        with explained(path), path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))  # a link stays, and its file is replaced
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with explained(path):
            draft.touch(0o600 if path.exists() else 0o666)
            with draft.open("wb") as stream:
                yield stream
            sync(draft)
            if may_replace(draft):
                _take_permissions(draft, path)
                draft.replace(path)
            elif not (_create(draft, path) or filecmp.cmp(draft, path, shallow=False)):
                kept = draft.replace(path.with_stem(f"{path.stem[:100]}-{draft.name[1:9]}"))
                raise RunError(
                    f"{path} was written by something else meanwhile, and is left as it is. "
                    f"This result is kept as {kept}."
                )
    finally:
        draft.unlink(missing_ok=True)


def _take_permissions(draft: Path, old: Path) -> None:
    """If the old file's group cannot be given to the draft, its rights are not passed on."""
    with suppress(FileNotFoundError):
        before = old.stat()
        if before.st_gid != draft.stat().st_gid:
            with suppress(OSError):
                os.chown(draft, -1, before.st_gid)
        mask = 0o777 if before.st_gid == draft.stat().st_gid else 0o707
        with suppress(PermissionError):  # some file systems have no modes
            draft.chmod(before.st_mode & mask)


def _create(draft: Path, path: Path) -> bool:
    """Give the draft the name `path`, unless that is taken. An empty file holds nothing to lose."""
    try:
        try:
            path.hardlink_to(draft)
            return True
        except OSError:  # the name is taken, or the file system has no hard links
            path.touch(exist_ok=False)
    except FileExistsError:
        if path.stat().st_size:
            return False
    _take_permissions(draft, path)
    draft.replace(path)
    return True


def check_free(path: Path, remedy: str) -> None:
    """Refuse a path at which a file with any content stands."""
    if path.is_file() and path.stat().st_size:
        raise InputError(f"{path} already exists. {remedy}")


def write_file(path: Path, content: bytes, overwrite: bool, remedy: str) -> None:
    """Write a result. Without `overwrite`, a file that holds anything else is refused."""
    with explained(path):
        if not overwrite and not (path.is_file() and _holds(path, content)):
            check_free(path, remedy)
    with publishing(path, lambda _: overwrite) as stream:
        stream.write(content)


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content
