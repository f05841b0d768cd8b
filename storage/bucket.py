"""The backend for a store on S3, which has no renames or folders and may be unreachable."""

from __future__ import annotations

import io
import logging
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeVar

from hankelspan.errors import RunError
from hankelspan.paths import aws_settings, require_s3, s3_cause, s3_options, s3_path
from hankelspan.storage.backend import FileStat, Parts

T = TypeVar("T")

# Error codes, as `s3_cause` gives them.
_MISSING = ("NoSuchKey",)
_CONDITION_FAILED = ("PreconditionFailed", "FileExistsError")
_NOT_IMPLEMENTED = ("NotImplemented", "501")

_PARALLEL_REQUESTS = 8
_READ_BUFFER_BYTES = 1 << 20
_WARN_AFTER_SECONDS = 5
_urls_without_conditional_puts: set[str] = set()


class _UnsupportedRequestError(RunError):
    """The server does not implement a request, or one of its headers."""


@dataclass(frozen=True)
class Bucket:
    """The `Backend` for the objects below the s3:// `url`.

    Each process finds its own credentials, so none are sent to workers. A request is abandoned
    after `timeout` seconds of silence, and retried for up to `patience` seconds.
    """

    url: str
    patience: float = 600.0
    timeout: float = 15.0
    durable: ClassVar[bool] = True

    @property
    def root(self) -> Path:
        """The store's s3:// URL, as a path."""
        return s3_path(self.url)

    def stat(self, key: str) -> FileStat | None:
        """Return an object's size and ETag, or None if it does not exist.

        This lists the key. s3fs's `info` sends HEAD, which cannot tell an unavailable bucket from
        a missing object.
        """
        bucket, name = self._locate(key)
        page = self._call(
            "list_objects_v2", ("AccessDenied",), Bucket=bucket, Prefix=name, MaxKeys=1
        )
        if not page:  # a public object may be readable in a bucket that cannot be listed
            head = self._call("head_object", ("404",), Bucket=bucket, Key=name)
            return FileStat(head["ContentLength"], head["ETag"].strip('"')) if head else None
        for entry in page.get("Contents", []):
            if entry["Key"] == name:
                return FileStat(entry["Size"], entry["ETag"].strip('"'))
        return None

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes | None:
        """Download bytes `start` to `stop` of an object, or return None if it does not exist."""
        if stop is not None and stop <= start:
            return b""
        span = f"bytes={start}-{'' if stop is None else stop - 1}"
        response = self._get(key, Range=span) if start or stop else self._get(key)
        return response["Body"] if response else None

    def open(self, key: str) -> BinaryIO:
        """Open an object as a buffered, seekable stream, or raise `FileNotFoundError`."""
        if (stat := self.stat(key)) is None:
            raise FileNotFoundError(key)
        return io.BufferedReader(_ObjectReader(self, key, stat), _READ_BUFFER_BYTES)

    def write(self, key: str, data: bytes) -> None:
        """Upload a small object, which replaces any old one atomically."""
        self._put(key, data)

    save = write  # a put is always atomic

    def compare_and_swap(self, key: str, old: bytes, new: bytes) -> None:
        """Replace an object with `new` if it holds `old`. A missing object counts as empty.

        The put is conditional on the object's ETag, if the server supports that.
        """
        current = self._get(key)
        if current.get("Body", b"") != old:
            return
        bucket, name = self._locate(key)
        condition = {"IfMatch": current["ETag"]} if current else {"IfNoneMatch": "*"}
        request = {"Bucket": bucket, "Key": name, "Body": new, **condition}
        self._conditional_or_plain(
            lambda: self._call("put_object", _CONDITION_FAILED + _MISSING, **request),
            lambda: self._put(key, new),
        )

    def import_file(self, key: str, file: Path) -> None:
        """Upload a local file as `key`, with retries. The file stays where it is."""
        self._retry(lambda: self._filesystem.put_file(str(file), f"{self.url}/{key}"))

    def publish(self, folder: str, parts: Parts, is_intact: Callable[[], bool]) -> None:
        """Upload `parts` below `folder`, each only if it is absent, and the last after all others.

        So a late attempt cannot change a finished folder. If some part exists and `is_intact()` is
        false, all are overwritten. If an earlier attempt is still running and differs, checksums
        detect the mixture.
        """
        *others, last = parts

        def put_all(mode: str) -> bool:
            """Upload the parts, and return whether all were written.

            `mode` is "overwrite", or "create" to skip existing ones. The last part is uploaded only
            if all the others were written.
            """

            def put(part: str) -> bool:
                """Upload one part, and return whether it was written."""
                key, data = f"{folder}/{part}", parts[part]
                return self._conditional_or_plain(
                    lambda: self._put(key, data, mode),
                    lambda: not (mode == "create" and self.stat(key)) and self._put(key, data),
                )

            with ThreadPoolExecutor(_PARALLEL_REQUESTS) as threads:
                return all(list(threads.map(put, others))) and put(last)

        if not (put_all("create") or is_intact()):
            put_all("overwrite")

    def children(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, except hidden ones.

        Below the root, a subfolder with no zarr.json is a draft, and is left out.
        """
        keys = self._sizes_below(folder)
        if folder:
            names = {key.removesuffix("/zarr.json") for key in keys}
        else:
            names = {key.partition("/")[0] for key in keys}
        return sorted(name for name in names if name and "/" not in name and name[0] != ".")

    def size(self, key: str) -> int:
        """Return the size in bytes of an object, or of all the objects below a folder."""
        if total := sum(self._sizes_below(key).values()):
            return total
        stat = self.stat(key)
        return stat.size if stat else 0

    def remove(self, key: str) -> None:
        """Delete the object `key`, or everything in the folder `key`.

        A folder's zarr.json goes first, so that a half-deleted folder counts as unfinished. Objects
        are deleted one by one, since servers differ on the headers that DeleteObjects (s3fs's `rm`)
        needs.
        """
        bucket, name = self._locate(key)
        parts = sorted(self._sizes_below(key), key=lambda part: part != "zarr.json")
        first, *rest = [f"{name}/{part}" for part in parts] or [name]

        def delete(object_name: str) -> None:
            """Delete one object, if it exists."""
            self._call("delete_object", _MISSING, Bucket=bucket, Key=object_name)

        delete(first)
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as threads:
            list(threads.map(delete, rest))

    def free_bytes(self) -> float:
        """Return infinity, since a bucket reports no limit."""
        return math.inf

    @property
    def _filesystem(self) -> Any:
        """This process's `s3fs.S3FileSystem`."""
        return _cached_filesystem(os.getpid(), aws_settings(), self.timeout)

    def _conditional_or_plain(self, conditional: Callable[[], T], plain: Callable[[], T]) -> T:
        """Call `conditional`, or `plain` if the server does not implement conditional puts.

        A plain put is not atomic, so two writers may both succeed. Checksums detect that for a
        checkpoint, and a second read does for the lease.
        """
        if self.url not in _urls_without_conditional_puts:
            try:
                return conditional()
            except _UnsupportedRequestError:
                _urls_without_conditional_puts.add(self.url)
        return plain()

    def _locate(self, key: str) -> tuple[str, str]:
        """Return the bucket's name, and the full name of `key` in that bucket."""
        bucket, _, name = f"{self.url}/{key}".removeprefix("s3://").partition("/")
        return bucket, name.strip("/")

    def _sizes_below(self, folder: str) -> dict[str, int]:
        """Return the size of each object below a folder, at any depth, by its relative key."""
        bucket, name = self._locate(folder)
        prefix = f"{name}/".lstrip("/")
        # Given the folder as a path, `find` would follow an empty listing with a HEAD request.
        objects = self._retry(lambda: self._filesystem.find(bucket, prefix=prefix, detail=True))
        return {
            path.removeprefix(f"{bucket}/{prefix}"): details["size"]
            for path, details in (objects or {}).items()
        }

    def _get(self, key: str, **fields: str) -> dict[str, Any]:
        """Return GetObject's response with its "Body" as bytes, or {} if there is no such object.

        `fields` are further request parameters, such as `Range`. A range past the object's end
        gives an empty body. s3fs's `cat_file` would not return the ETag that belongs to the body.
        """
        bucket, name = self._locate(key)
        expected = (*_MISSING, "InvalidRange")
        response = self._call("get_object", expected, Bucket=bucket, Key=name, **fields)
        return response or ({"Body": b""} if fields and self.stat(key) else {})

    def _put(self, key: str, data: bytes, mode: str = "overwrite") -> bool:
        """Upload an object and return True; or False if `mode` is "create" and it exists."""

        def put() -> bool:
            """Upload the object once, without retries, and return True."""
            self._filesystem.pipe_file(f"{self.url}/{key}", data, mode=mode)
            return True

        return bool(self._retry(put, _CONDITION_FAILED))

    def _call(self, method: str, expected: tuple[str, ...] = (), **fields: Any) -> dict[str, Any]:
        """Call a botocore S3 method with retries, and return its response with any body read.

        The response is {} if the server answers with one of the `expected` error codes.
        """
        filesystem = self._filesystem
        from fsspec.asyn import sync

        def call() -> dict[str, Any]:
            """Send the request once, and return its response with any "Body" read as bytes."""
            response: dict[str, Any] = filesystem.call_s3(method, **fields)
            if "Body" in response:
                response["Body"] = sync(filesystem.loop, _read_body, response["Body"])
            return response

        return self._retry(call, expected) or {}

    def _retry(self, request: Callable[[], T], expected: tuple[str, ...] = ()) -> T | None:
        """Call `request`, repeating it after transient failures for up to `patience` seconds.

        Return None if the server answers with an `expected` error code. Any other failure becomes
        a `RunError`, so that an outage is never mistaken for a missing object.
        """
        started = time.monotonic()
        while True:
            try:
                return request()
            except Exception as error:
                cause = s3_cause(error)
                waited = time.monotonic() - started
                if cause in expected:
                    return None
                refusal = f"A request to {self.url} was refused ({cause})."
                if cause in _NOT_IMPLEMENTED:
                    raise _UnsupportedRequestError(refusal) from None
                if not _is_transient(error):
                    raise RunError(refusal) from None
                if waited > self.patience:
                    raise RunError(
                        f"{self.url} has been out of reach for {waited:.0f} s ({cause})."
                    ) from None
            if waited > _WARN_AFTER_SECONDS:
                _warn_waiting(self.url, int(time.monotonic() // 60))
            time.sleep(min(0.1 + waited / 2, 1))


class _ObjectReader(io.RawIOBase):
    """A seekable stream over one version of an object, which is fetched by ranges.

    s3fs's own file object is not used, because it gives up during an outage and takes an
    unavailable bucket for a missing file.
    """

    def __init__(self, bucket: Bucket, key: str, stat: FileStat) -> None:
        """Start at byte 0 of the object `key`, whose size and expected ETag are in `stat`."""
        self._bucket = bucket
        self._key = key
        self._size, self._etag = stat
        self._position = 0

    def readable(self) -> bool:
        """Return True, as `io` requires of a stream that can be read."""
        return True

    def seekable(self) -> bool:
        """Return True, since any range can be fetched."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move the position without making a request, and return it."""
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readall(self) -> bytes:
        """Download the rest of the object as one range."""
        return self._fetch(self._size)

    def readinto(self, buffer: Any) -> int:
        """Download the next bytes into `buffer`, and return how many there were."""
        data = self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, count: int) -> bytes:
        """Download up to `count` more bytes. Raise an `OSError` if the object has changed."""
        stop = min(self._position + count, self._size)
        if stop <= self._position:
            return b""
        response = self._bucket._get(self._key, Range=f"bytes={self._position}-{stop - 1}")
        if response.get("ETag", "").strip('"') != self._etag:
            raise OSError("it was replaced or deleted while it was being read")
        self._position = stop
        return bytes(response["Body"])


async def _read_body(stream: Any) -> Any:
    """Read a response's streaming body to its end, and release the connection."""
    async with stream as body:
        return await body.read()


def _is_transient(error: Exception) -> bool:
    """Return whether a failure is the network's or the server's, so that a retry may succeed.

    That includes NoSuchBucket, because a server that is starting may not know its buckets yet.
    """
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
def _warn_waiting(url: str, _minute: int) -> None:
    """Log that the server does not answer. The cache limits this to once in each `_minute`."""
    logging.getLogger("hankelspan").warning("%s does not answer; waiting for it.", url)


@cache
def _cached_filesystem(_pid: int, _settings: object, timeout: float) -> Any:
    """Create an `s3fs.S3FileSystem`, once for each process, AWS environment and timeout.

    `_pid` is part of the cache key because a client does not survive a fork.
    """
    config = {
        "retries": {"total_max_attempts": 1},  # botocore backs off for longer than a lease lasts
        "max_pool_connections": 4 * _PARALLEL_REQUESTS,
        "connect_timeout": min(timeout, 5),
        "read_timeout": timeout,
        "request_checksum_calculation": "when_required",  # many servers refuse optional checksums
    }
    return require_s3().S3FileSystem(skip_instance_cache=True, config_kwargs=config, **s3_options())
