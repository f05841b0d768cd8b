"""What a store remembers of its input files."""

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
from hankelspan.storage.backend import Backend, Disk
from hankelspan.storage.bucket import Bucket

READER = 2
_hashing = threading.Lock()  # tasks that open one file at once wait for one hash of it


@dataclass(frozen=True)
class Source:
    """One input file. `name` is what messages call it; a relative `path` is inside the store.

    `digest` is the SHA-256 of its bytes or, for an s3:// file, of its size and ETag.
    `batch` is 0 for the files that a run began with, and n for those of its n-th `add`.
    While its size and its `stamp`, a modification time or an ETag, stand, it is not hashed again.
    `group` is the class that its name or its folder gives to a classifier's examples.
    If a file had grown when it was added, this is a copy of its new part, and `whole` the file.
    `reader` is the version of the stages that read it, so that an older run goes on with what it
    read.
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
    def of(cls, name: str, file: Path) -> Source:
        path = str(file) if is_remote(file) else str(file.resolve())
        with input_errors(name):
            size, stamp = _stat(*_locate(path))
            if not size:
                raise InputError(f"{name} is empty.")
            digest = _tagged(size, stamp) if is_remote(path) else _sha256(*_locate(path))
        return cls(name, path, digest, size, stamp=stamp, reader=READER)

    @contextmanager
    def opened(self, backend: Backend) -> Iterator[BinaryIO]:
        """Its bytes, seekable and not decompressed, if they are still those of `digest`."""
        if self._is_outside(backend) and self._is_copied(backend):
            holder, key = backend, self.copy
        elif self.changed(backend):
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
        """What decides the rows of a table: its bytes, and the folders that name a column's
        value."""
        return [self.digest, *(part for part in Path(self.name).parent.parts if "=" in part)]

    def numbers(self, backend: Backend) -> NDArray[np.uint64]:
        """The file as an array, for one that the store has written so."""
        with self.opened(backend) as stream:
            return np.frombuffer(stream.read(), "<u8")

    @property
    def copy(self) -> str:
        """Where in a store a copy of it is kept, if one is."""
        return f"inputs/{self.digest}"

    def share(self, backend: Backend) -> None:
        """Copy a local file into a bucket, for workers that see nothing else. If it is gone or has
        changed, that is left for a task to report, since none may need it."""
        if self._is_outside(backend) and not self._is_copied(backend):
            with suppress(InputError):
                if not self.changed(backend):
                    backend.take(self.copy, Path(self.path))
                    if self.changed(backend):
                        backend.remove(self.copy)

    def changed(self, backend: Backend) -> bool:
        """An `InputError` if the file is gone, or cannot be read."""
        place = _locate(self.path, backend)
        with input_errors(self.name):
            size, stamp = _stat(*place)
            if size != self.size or stamp == self.stamp:
                return size != self.size
            if is_remote(self.path):
                return True
            with _hashing:
                return _sha256_once(*place, stamp) != self.digest

    def same_content(self, other: Source, backend: Backend) -> bool:
        """An ETag tells nothing of a file that came another way, so those of one size are read."""
        if self.size != other.size or self.digest == other.digest:
            return self.digest == other.digest
        return self._content(backend) == other._content(backend)

    def _is_outside(self, backend: Backend) -> bool:
        return isinstance(backend, Bucket) and Path(self.path).is_absolute()

    def _is_copied(self, backend: Backend) -> bool:
        return (backend.stat(self.copy) or (0, ""))[0] == self.size

    def _content(self, backend: Backend) -> str:
        place = _locate(self.path, backend)
        if is_remote(self.path) and place[0].stat(place[1]) == (self.size, self.stamp):
            return _sha256_once(*place, self.stamp)
        return self.digest


def _locate(path: str, store: Backend | None = None) -> tuple[Backend, str]:
    if is_remote(path):
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return Bucket(f"s3://{bucket}"), key
    return (store if store and not Path(path).is_absolute() else Disk(Path("/"))), path


def _stat(holder: Backend, key: str) -> tuple[int, str]:
    if (found := holder.stat(key)) is None:
        raise FileNotFoundError(key)
    return found


def _tagged(size: int, etag: str) -> str:
    return hashlib.sha256(f"{size} {etag}".encode()).hexdigest()


def _sha256(holder: Backend, key: str) -> str:
    with holder.open(key) as stream:
        return hashlib.file_digest(cast(BufferedReader, stream), "sha256").hexdigest()


@lru_cache(maxsize=1 << 16)
def _sha256_once(holder: Backend, key: str, _stamp: str) -> str:
    return _sha256(holder, key)
