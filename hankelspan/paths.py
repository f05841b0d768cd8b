"""Parse local paths and s3:// URLs, and configure access to S3."""

import os
import re
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, cast

from hankelspan.errors import InputError

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", re.DOTALL)  # `Path` turns // into /
_READ_AHEAD = 1 << 18  # bytes; by default s3fs would fetch 50 MiB to read a file's header
_checked_buckets: set[str] = set()


def as_path(given: str | PathLike[str]) -> Path:
    """Convert a user's path or s3:// URL to a `Path`, expanding `~`. Other URLs are refused.

    An s3:// URL gives a `UPath`, which has `Path`'s methods but cannot be passed to `Path()` or
    `os`. The first use of each bucket checks that it can be reached.
    """
    text = os.fspath(given) if isinstance(given, PathLike) else str(given)
    if not (url := _URL.match(text)):
        return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    if url[1].lower() != "s3":  # the rest of a URL may hold a password, so it is not repeated
        raise InputError(f"A {url[1]}:// URL is not supported. Give a local path, or s3://.")
    bucket, _, key = url[2].partition("/")
    if "@" in url[2] and ":" in bucket:
        raise InputError(
            "An s3:// URL must not hold credentials. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
    if not bucket:
        raise InputError(f"{text} names no bucket. Write s3://BUCKET/KEY.")
    path = s3_path(f"s3://{bucket}/{key}")
    if bucket not in _checked_buckets:
        _check_reachable(path, bucket, key)
        _checked_buckets.add(bucket)
    return path


def is_remote(path: str | PathLike[str]) -> bool:
    """Return whether `path` is an s3:// URL."""
    return str(path).lower().startswith("s3:/")


def require_s3() -> Any:
    """Import and return s3fs, or raise an `InputError` if the s3 extra is not installed."""
    try:
        import s3fs
        import upath  # noqa: F401
    except ImportError:
        raise InputError(
            "s3:// needs the s3 extra: run pip install '.[s3]' in its checkout."
        ) from None
    return s3fs


def s3_path(url: str) -> Path:
    """Return a `UPath` for an s3:// URL, without checking the bucket."""
    require_s3()
    from upath import UPath

    return cast(Path, UPath(url, default_block_size=_READ_AHEAD, **s3_options()))


def s3_options() -> dict[str, Any]:
    """Return the keyword arguments for s3fs's file system.

    If botocore finds no credentials, requests are sent unsigned, which a public bucket accepts.
    """
    return {"use_listings_cache": False, "anon": not _has_credentials(aws_settings())}


def aws_settings() -> tuple[tuple[str, str], ...]:
    """Return the AWS_* environment variables, as a cache key for whatever depends on them."""
    return tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))


@cache
def _has_credentials(_settings: object) -> bool:
    """Return whether botocore finds credentials. `_settings` is only the cache key."""
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
    from botocore.session import Session  # type: ignore[import-untyped]

    try:
        return Session().get_credentials() is not None
    except BotoCoreError:  # such as a mistyped profile, which the first request reports
        return True


def first_bytes(file: Path, count: int) -> bytes:
    """Return the first `count` bytes of a file. From S3, only those are downloaded."""
    if is_remote(file):
        return bytes(cast(Any, file).fs.cat_file(str(file), start=0, end=count))
    with file.open("rb") as stream:
        return stream.read(count)


def s3_cause(error: BaseException) -> str:
    """Return the S3 error code of a failure, or else the name of the exception's class.

    The error's text is never used, because it may quote an access key.
    """
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    return str(code or type(cause).__name__)


def _check_reachable(path: Any, bucket: str, key: str) -> None:
    """Raise an `InputError` if the endpoint, the credentials or the bucket's name is wrong.

    This first request fails at once, whereas a store's later requests wait for the server.
    """
    from botocore.exceptions import BotoCoreError

    try:
        path.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
    except (OSError, ValueError, BotoCoreError) as error:
        if isinstance(error, PermissionError) and path.is_file():  # readable, but not listed
            return
        raise InputError(
            f"{path} cannot be reached ({s3_cause(error)}). Check the bucket's name, "
            "AWS_ENDPOINT_URL, and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE."
        ) from None
