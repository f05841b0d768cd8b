"""A store's bytes in S3, which has no rename, no folders, and a server that may be away."""

from __future__ import annotations

import io
import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from hankelspan.errors import RunError
from hankelspan.paths import aws_settings, require_s3, s3_cause, s3_options, s3_path
from hankelspan.storage.backend import Parts

T = TypeVar("T")

_ABSENT = ("NoSuchKey",)
_TAKEN = ("PreconditionFailed", "FileExistsError")
_UNCONDITIONAL = "NotImplemented", "501"
_AT_ONCE = 8  # requests
_without_conditions: set[str] = set()


class _Unsupported(RunError):
    """The server does not implement a request, or one of its headers."""


@dataclass(frozen=True)
class Bucket:
    """The objects below `url`. Each process finds its own credentials, so none travel.

    A server that does not answer is waited for, for `patience` seconds. A single request is
    given up, and sent again, after `timeout` seconds of silence.
    """

    url: str
    patience: float = 600.0
    timeout: float = 15.0

    @property
    def root(self) -> Path:
        return s3_path(self.url)

    def stat(self, key: str) -> tuple[int, str] | None:
        """An object's size and ETag. HEAD could not tell a lost bucket from a missing object."""
        bucket, name = self._place(key)
        page = self._call(
            "list_objects_v2", ("AccessDenied",), Bucket=bucket, Prefix=name, MaxKeys=1
        )
        if not page:  # a public object may be readable in a bucket that cannot be listed
            head = self._call("head_object", ("404",), Bucket=bucket, Key=name)
            return (head["ContentLength"], head["ETag"].strip('"')) if head else None
        found = [entry for entry in page.get("Contents", []) if entry["Key"] == name]
        return (found[0]["Size"], found[0]["ETag"].strip('"')) if found else None

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes | None:
        if stop is not None and stop <= start:
            return b""
        span = f"bytes={start}-{'' if stop is None else stop - 1}"
        found = self._get(key, Range=span) if start or stop else self._get(key)
        return found["Body"] if found else None

    def open(self, key: str) -> BinaryIO:
        if (found := self.stat(key)) is None:
            raise FileNotFoundError(key)
        return io.BufferedReader(_Object(self, key, *found), 1 << 20)

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data)

    save = write

    def swap(self, key: str, old: bytes, new: bytes) -> None:
        found, (bucket, name) = self._get(key), self._place(key)
        if found.get("Body", b"") == old:
            condition = {"IfMatch": found["ETag"]} if found else {"IfNoneMatch": "*"}
            place = {"Bucket": bucket, "Key": name, "Body": new}
            self._conditionally(
                lambda: self._call("put_object", _TAKEN + _ABSENT, **place, **condition),
                lambda: self._put(key, new),
            )

    def take(self, key: str, file: Path) -> None:
        self._patiently(lambda: self._files.put_file(str(file), f"{self.url}/{key}"))

    def publish(self, folder: str, parts: Parts, sound: Callable[[], bool]) -> None:
        """Conditional puts keep a late attempt off a finished folder. The parts of an attempt that
        did not finish are overwritten; should it be alive and differ, checksums find the mixture.
        """
        *first, last = parts

        def put_all(mode: str) -> bool:
            def put(part: str) -> bool:
                key, data = f"{folder}/{part}", parts[part]
                return self._conditionally(
                    lambda: self._put(key, data, mode),
                    lambda: not (mode == "create" and self.stat(key)) and self._put(key, data),
                )

            with ThreadPoolExecutor(_AT_ONCE) as threads:
                return all(list(threads.map(put, first))) and put(last)

        if not (put_all("create") or sound()):
            put_all("overwrite")

    def children(self, folder: str) -> list[str]:
        """Below the top, a folder without its zarr.json is a draft, and is not listed."""
        keys = (key for key, _ in self._below(folder))
        if folder:
            names = {key.removesuffix("/zarr.json") for key in keys}
        else:
            names = {key.partition("/")[0] for key in keys}
        return sorted(name for name in names if name and "/" not in name and name[0] != ".")

    def size(self, key: str) -> int:
        return sum(size for _, size in self._below(key)) or (self.stat(key) or (0, ""))[0]

    def remove(self, key: str) -> None:
        """A folder's zarr.json goes first, so that what an interruption leaves is a draft.
        Objects are deleted singly, because servers differ on what DeleteObjects needs."""
        bucket, name = self._place(key)
        below = sorted((part for part, _ in self._below(key)), key=lambda p: p != "zarr.json")
        first, *rest = [f"{name}/{part}" for part in below] or [name]

        def delete(each: str) -> None:
            self._call("delete_object", _ABSENT, Bucket=bucket, Key=each)

        delete(first)
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            list(threads.map(delete, rest))

    def free_bytes(self) -> float:
        return math.inf

    @property
    def _files(self) -> Any:
        return _files_of(os.getpid(), aws_settings(), self.timeout)

    def _conditionally(self, conditional: Callable[[], T], plain: Callable[[], T]) -> T:
        """A server without conditional puts gets a plain one. That is not atomic, so two writers
        may both succeed; checksums and the lease's second look then find it."""
        if self.url not in _without_conditions:
            try:
                return conditional()
            except _Unsupported:
                _without_conditions.add(self.url)
        return plain()

    def _place(self, key: str) -> tuple[str, str]:
        bucket, _, name = f"{self.url}/{key}".removeprefix("s3://").partition("/")
        return bucket, name.strip("/")

    def _below(self, folder: str) -> Iterator[tuple[str, int]]:
        bucket, name = self._place(folder)
        prefix, onward = f"{name}/".lstrip("/"), dict[str, Any]()
        while True:
            page = self._call("list_objects_v2", Bucket=bucket, Prefix=prefix, **onward)
            yield from ((e["Key"][len(prefix) :], e["Size"]) for e in page.get("Contents", []))
            if not page.get("IsTruncated"):
                return
            onward = {"ContinuationToken": page["NextContinuationToken"]}

    def _get(self, key: str, **how: str) -> dict[str, Any]:
        """Empty if there is no such object. A range past its end has an empty body."""
        bucket, name = self._place(key)
        found = self._call("get_object", (*_ABSENT, "InvalidRange"), Bucket=bucket, Key=name, **how)
        return found or ({"Body": b""} if how and self.stat(key) else {})

    def _put(self, key: str, data: bytes, mode: str = "overwrite") -> bool:
        def put() -> bool:
            self._files.pipe_file(f"{self.url}/{key}", data, mode=mode)
            return True

        return bool(self._patiently(put, _TAKEN))

    def _call(self, method: str, expected: tuple[str, ...] = (), **fields: Any) -> dict[str, Any]:
        files = self._files
        from fsspec.asyn import sync

        async def call() -> dict[str, Any]:
            response: dict[str, Any] = await files._call_s3(method, **fields)
            if "Body" in response:
                async with response["Body"] as body:
                    response["Body"] = await body.read()
            return response

        return self._patiently(lambda: sync(files.loop, call), expected) or {}

    def _patiently(self, request: Callable[[], T], expected: tuple[str, ...] = ()) -> T | None:
        """None if the server answers with an `expected` code. No other failure is an answer."""
        began = time.monotonic()
        while True:
            try:
                return request()
            except Exception as error:
                cause, waited = s3_cause(error), time.monotonic() - began
                if cause in expected:
                    return None
                if cause in _UNCONDITIONAL or not _passing(error):
                    kind = _Unsupported if cause in _UNCONDITIONAL else RunError
                    raise kind(f"A request to {self.url} was refused ({cause}).") from None
                if waited > self.patience:
                    raise RunError(
                        f"{self.url} has been out of reach for {waited:.0f} s ({cause})."
                    ) from None
            if waited > 5:
                _say_waiting(self.url, int(time.monotonic() // 60))
            time.sleep(min(0.1 + waited / 2, 1))


class _Object(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, bucket: Bucket, key: str, size: int, etag: str) -> None:
        self._bucket, self._key, self._size, self._etag, self._at = bucket, key, size, etag, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, count: int) -> bytes:
        if (stop := min(self._at + count, self._size)) <= self._at:
            return b""
        found = self._bucket._get(self._key, Range=f"bytes={self._at}-{stop - 1}")
        if found.get("ETag", "").strip('"') != self._etag:
            raise OSError("it was replaced or deleted while it was being read")
        self._at = stop
        return bytes(found["Body"])


def _passing(error: Exception) -> bool:
    """Whether a failure is the network's or the server's, which time may mend. A server that is
    starting may not know its buckets yet."""
    import aiohttp
    from botocore import exceptions as boto  # type: ignore[import-untyped]

    cause: Any = error.__cause__ or error
    if isinstance(cause, boto.ClientError):
        status = cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        codes = "NoSuchBucket", "RequestTimeout", "ConditionalRequestConflict"
        return status >= 500 or status in (408, 429) or s3_cause(error) in codes
    broken = boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError
    return isinstance(error, (*broken, aiohttp.ClientError, ConnectionError, TimeoutError))


@lru_cache(maxsize=1)
def _say_waiting(url: str, _minute: int) -> None:
    logging.getLogger("hankelspan").warning("%s does not answer; waiting for it.", url)


@cache
def _files_of(_process: int, _settings: object, timeout: float) -> Any:
    """A client does not survive a fork. Its own retries back off further than a lease allows.
    Checksums of botocore's choosing are left out, since many servers refuse them."""
    config = {
        "retries": {"total_max_attempts": 1},
        "max_pool_connections": 4 * _AT_ONCE,
        "connect_timeout": min(timeout, 5),
        "read_timeout": timeout,
        "request_checksum_calculation": "when_required",
    }
    return require_s3().S3FileSystem(skip_instance_cache=True, config_kwargs=config, **s3_options())
