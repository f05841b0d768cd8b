"""A store's record of each input file, by which it finds the file and detects changes to it."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from hankelspan.errors import InputError, input_errors, option
from hankelspan.paths import is_remote
from hankelspan.storage.backend import Backend, Disk, FileStat
from hankelspan.storage.bucket import Bucket

READER_VERSION = 2  # the current version of the reading stages; see `Source.reader`
_hashing = threading.Lock()  # tasks that open one file at once wait for one hash of it


@dataclass(frozen=True)
class Source:
    """One input file of a run.

    `name` is what messages call it. A relative `path` is inside the store. `digest` is the SHA-256
    of its bytes or, for an s3:// file, of its size and ETag; it is empty while a worker has yet to
    compute it. It is not hashed again while its `size` and its `stamp`, a modification time or an
    ETag, are unchanged.

    `batch` is 0 for the files that a run began with, and n for those of its n-th `add`. `group` is
    the class label that its name or folder gives to a classifier's examples. If a file had grown
    when it was added, this source is a copy of its new part, and `whole` is the file. `reader` is
    the version of the stages that read it, so that an older run keeps what it read.
    """

    name: str
    path: str
    digest: str
    size: int
    batch: int = 0
    stamp: str = field(default="", compare=False)
    group: str | None = None
    whole: Source | None = None
    reader: int = 1

    @classmethod
    def of(cls, name: str, file: Path, hashed: bool = True) -> Source:
        """Measure and hash a file. Raise an `InputError` if it is missing, unreadable or empty.

        Unless `hashed`, a local file's digest is left empty, for a worker to compute.
        """
        path = str(file) if is_remote(file) else str(file.resolve())
        with input_errors(name):
            size, stamp = _stat(*_locate(path))
            if not size:
                raise InputError(f"{name} is empty.")
            if is_remote(path):
                digest = _etag_digest(size, stamp)
            else:
                digest = _sha256(*_locate(path)) if hashed else ""
        return cls(name, path, digest, size, stamp=stamp, reader=READER_VERSION)

    @contextmanager
    def open(self, backend: Backend) -> Iterator[BinaryIO]:
        """Open the file's raw bytes as a seekable stream. Raise an `InputError` if they changed.

        `backend` is the store's. If that is a bucket with a copy of a local file, the copy is
        opened.
        """
        if self._needs_upload(backend) and self._has_copy(backend):
            holder, key = backend, self.copy_key
        elif self.has_changed(backend):
            raise InputError(
                f"{self.name} has changed since this run began. Restore it, or start afresh with "
                f"another {option('store')}."
            )
        else:
            holder, key = _locate(self.path, backend)
        with input_errors(self.name):
            stream = holder.open(key)
        with stream:
            yield stream

    @property
    def content(self) -> list[str]:
        """The strings that identify this file's data: its digest, and any `column=value` folders.

        Such folders in its path count because they add columns to a partitioned table.
        """
        return [self.digest, *(part for part in Path(self.name).parent.parts if "=" in part)]

    def read_uint64(self, backend: Backend) -> NDArray[np.uint64]:
        """Read the file as an array of little-endian uint64, as the store writes case ids."""
        with self.open(backend) as stream:
            return np.frombuffer(stream.read(), "<u8")

    @property
    def copy_key(self) -> str:
        """The key under which a store keeps its copy of this file, if it has one."""
        return f"inputs/{self.digest}"

    def upload(self, backend: Backend) -> None:
        """Copy a local file into a store in a bucket, for workers that share no disk.

        A missing or changed file is skipped. It may not be needed, and a task that needs it will
        report it.
        """
        if self._needs_upload(backend) and not self._has_copy(backend):
            with suppress(InputError):
                if not self.has_changed(backend):
                    backend.import_file(self.copy_key, Path(self.path))
                    if self.has_changed(backend):
                        backend.remove(self.copy_key)

    def has_changed(self, backend: Backend) -> bool:
        """Return whether the file's content has changed, or raise if it cannot be read.

        If its size is as recorded but its modification time is not, a local file is hashed again.
        An s3:// file with a new ETag counts as changed.
        """
        holder, key = _locate(self.path, backend)
        with input_errors(self.name):
            size, stamp = _stat(holder, key)
            if size != self.size or stamp == self.stamp:
                return size != self.size
            if is_remote(self.path):
                return True
            with _hashing:
                return _cached_sha256(holder, key, stamp) != self.digest

    def same_content(self, other: Source, backend: Backend) -> bool:
        """Return whether two sources hold the same bytes.

        A digest of an ETag cannot be compared with a digest of bytes, so if the sizes are equal and
        the digests differ, s3:// files are downloaded and hashed.
        """
        if self.size != other.size or self.digest == other.digest:
            return self.digest == other.digest
        return self._content_digest(backend) == other._content_digest(backend)

    def _needs_upload(self, backend: Backend) -> bool:
        """Return whether this is a local file while the store is in a bucket."""
        return isinstance(backend, Bucket) and Path(self.path).is_absolute()

    def _has_copy(self, backend: Backend) -> bool:
        """Return whether the store holds a complete copy of this file."""
        stat = backend.stat(self.copy_key)
        return (stat.size if stat else 0) == self.size

    def _content_digest(self, backend: Backend) -> str:
        """Return a digest of the file's bytes where possible, rather than of its S3 ETag.

        An unchanged s3:// file is downloaded for its SHA-256. Any other gives the recorded
        `digest`.
        """
        holder, key = _locate(self.path, backend)
        if is_remote(self.path) and holder.stat(key) == (self.size, self.stamp):
            return _cached_sha256(holder, key, self.stamp)
        return self.digest


def _locate(path: str, store: Backend | None = None) -> tuple[Backend, str]:
    """Return the backend and key of a source's path. A relative path is inside `store`."""
    if is_remote(path):
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return Bucket(f"s3://{bucket}"), key
    if store and not Path(path).is_absolute():
        return store, path
    return Disk(Path("/")), path


def _stat(holder: Backend, key: str) -> FileStat:
    """Return a file's size and stamp, or raise `FileNotFoundError`."""
    if (stat := holder.stat(key)) is None:
        raise FileNotFoundError(key)
    return stat


def _etag_digest(size: int, etag: str) -> str:
    """Return the digest that identifies an S3 object without downloading it."""
    return hashlib.sha256(f"{size} {etag}".encode()).hexdigest()


def _sha256(holder: Backend, key: str) -> str:
    """Return the hex SHA-256 of a file's bytes."""
    with holder.open(key) as stream:
        return hashlib.file_digest(cast(BufferedReader, stream), "sha256").hexdigest()


@lru_cache(maxsize=1 << 16)
def _cached_sha256(holder: Backend, key: str, _stamp: str) -> str:
    """Return a file's SHA-256, computed only once for each modification time `_stamp`."""
    return _sha256(holder, key)
