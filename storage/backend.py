"""The interface to a store's files, and its implementation for a local folder."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from hankelspan.storage.durable import atomic_output, sync, write_errors

Parts = Mapping[str, bytes]  # the files of a folder, by relative path


class FileStat(NamedTuple):
    """A file's size in bytes, and a stamp (modification time or ETag) that a write changes."""

    size: int
    stamp: str


class Backend(Protocol):
    """The file operations that a store needs, on a disk or in a bucket.

    A key is a path below `root`, separated by `/`. A backend is hashable, and is sent to workers.
    """

    @property
    def root(self) -> Path:
        """The store's folder or URL."""

    @property
    def durable(self) -> bool:
        """Whether a write waits until its data would survive a power cut."""

    def __hash__(self) -> int:
        """Return a hash, so that a backend can be part of a cache key."""
        ...

    def stat(self, key: str) -> FileStat | None:
        """Return a file's size and stamp, or None if it does not exist."""

    def open(self, key: str) -> BinaryIO:
        """Open a file as a seekable binary stream, or raise an `OSError`."""

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes | None:
        """Return bytes `start` to `stop` of a file, or None if it is missing or unreadable.

        The result is shorter if the file ends first. A bucket that refuses or is out of reach
        raises a `RunError` instead.
        """

    def write(self, key: str, data: bytes) -> None:
        """Write a small file, with no guarantee that it survives a crash."""

    def save(self, key: str, data: bytes) -> None:
        """Replace a small file atomically."""

    def compare_and_swap(self, key: str, old: bytes, new: bytes) -> None:
        """Replace a small file with `new` if it holds `old`. A missing file counts as empty.

        This is atomic only on a server with conditional puts. Read the file to learn the outcome.
        """

    def import_file(self, key: str, file: Path) -> None:
        """Store the content of a local file under `key`. The file may be moved to do so."""

    def publish(self, folder: str, parts: Parts, is_intact: Callable[[], bool]) -> None:
        """Create a folder of `parts`, whose last part appears only once the others are complete.

        An existing folder is kept if `is_intact()` is true, and replaced otherwise.
        """

    def children(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, except hidden ones. A missing folder has none.

        Below its root, a bucket also leaves out the subfolders that have no zarr.json.
        """

    def size(self, key: str) -> int:
        """Return the size in bytes of a file, or of all the files below a folder."""

    def remove(self, key: str) -> None:
        """Delete a file or a folder, if it exists."""

    def free_bytes(self) -> float:
        """Return the free space in bytes, which may be infinite."""


@dataclass(frozen=True)
class Disk:
    """The `Backend` for a local folder.

    Unless `durable` is set, checkpoints are not synced: they survive a killed process, but not a
    power cut.
    """

    root: Path
    durable: bool = True

    def stat(self, key: str) -> FileStat | None:
        """Return a file's size and modification time, or None if it does not exist."""
        try:
            status = (self.root / key).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return FileStat(status.st_size, str(status.st_mtime_ns))

    def open(self, key: str) -> BinaryIO:
        """Open a file for binary reading, or raise an `OSError`."""
        return (self.root / key).open("rb")

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes | None:
        """Return bytes `start` to `stop` of a file, or None if it is missing or unreadable."""
        try:
            with self.open(key) as file:
                file.seek(start)
                return file.read(-1 if stop is None else stop - start)
        except OSError:
            return None

    def write(self, key: str, data: bytes) -> None:
        """Write a small file in place, without syncing it."""
        with write_errors(self.root):
            (self.root / key).write_bytes(data)

    def save(self, key: str, data: bytes) -> None:
        """Replace a small file atomically, by renaming a draft over it."""
        with atomic_output(self.root / key, may_replace=lambda _: True) as stream:
            stream.write(data)

    def compare_and_swap(self, key: str, old: bytes, new: bytes) -> None:
        """Replace a small file with `new` if it holds `old`. A missing file counts as empty.

        The comparison and the write are not one atomic step, which a file system without locks
        cannot offer.
        """
        if (self.read(key) or b"") == old:
            self.save(key, new)

    def import_file(self, key: str, file: Path) -> None:
        """Move a local file into the store as `key`, syncing it first if the store is durable."""
        with write_errors(self.root):
            (self.root / key).parent.mkdir(exist_ok=True)
            self._sync(file)
            file.replace(self.root / key)

    def publish(self, folder: str, parts: Parts, is_intact: Callable[[], bool]) -> None:
        """Create `folder` with the files `parts`, by writing a draft folder and renaming it.

        An existing folder, even one that another attempt publishes meanwhile, is kept if
        `is_intact()` is true. One that was already there and is damaged is replaced.
        """
        draft = self.root / "scratch" / uuid.uuid4().hex
        target = self.root / folder
        try:
            with write_errors(self.root):
                _write_parts(draft, parts)
                self._sync(*(draft / part for part in parts), draft)
                target.parent.mkdir(exist_ok=True)
                if os.path.lexists(target) and not is_intact():
                    self.remove(folder)
                try:
                    draft.rename(target)
                except OSError:
                    if not is_intact():
                        raise
                self._sync(target.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def children(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, except hidden ones. A missing folder has none."""
        return sorted(path.name for path in (self.root / folder).glob("[!.]*"))

    def size(self, key: str) -> int:
        """Return the size in bytes of a file, or of all the files below a folder."""
        path = self.root / key
        if path.is_file():
            files = [path]
        else:
            files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
        stats = (self.stat(str(file)) for file in files)
        return sum(stat.size for stat in stats if stat)  # a running job may have removed some

    def remove(self, key: str) -> None:
        """Delete a file or a folder, if it exists. A link is deleted, and not followed."""
        path = self.root / key
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            with write_errors(self.root):
                path.unlink(missing_ok=True)

    def free_bytes(self) -> float:
        """Return the free space in bytes on the store's file system."""
        return shutil.disk_usage(self.root).free

    def _sync(self, *paths: Path) -> None:
        """Flush files or folders to the device, if this store is durable."""
        if self.durable:
            for path in paths:
                sync(path)


def _write_parts(folder: Path, parts: Parts) -> None:
    """Write each part as a file below `folder`, creating folders as needed."""
    for name, data in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
