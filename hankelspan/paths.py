"""Paths as people type them."""

import os
import re
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, cast

from hankelspan.errors import InputError

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", re.DOTALL)  # `Path` makes one slash of two
_READ_AHEAD = 1 << 18  # bytes; s3fs's own 50 MiB would be fetched for each look at a file
_reached: set[str] = set()


def as_path(given: str | PathLike[str]) -> Path:
    """`~` is home, and a URL is never taken for the name of a local file.

    An s3:// URL gives a `UPath`. It has `Path`'s methods, but neither `Path()` nor `os` takes it.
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
    if bucket not in _reached:
        _reach(path, bucket, key)
        _reached.add(bucket)
    return path


def is_remote(path: str | PathLike[str]) -> bool:
    return str(path).lower().startswith("s3:/")


def require_s3() -> Any:
    """The module s3fs."""
    try:
        import s3fs
        import upath  # noqa: F401
    except ImportError:
        raise InputError(
            "s3:// needs the s3 extra: run pip install '.[s3]' in its checkout."
        ) from None
    return s3fs


def s3_path(url: str) -> Path:
    require_s3()
    from upath import UPath

    return cast(Path, UPath(url, default_block_size=_READ_AHEAD, **s3_options()))


def s3_options() -> dict[str, Any]:
    """s3fs's options. Where AWS's own search finds no credentials, requests go unsigned, which a
    public bucket accepts."""
    return {"use_listings_cache": False, "anon": not _has_credentials(aws_settings())}


def aws_settings() -> tuple[tuple[str, str], ...]:
    return tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))


@cache
def _has_credentials(_settings: object) -> bool:
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
    from botocore.session import Session  # type: ignore[import-untyped]

    try:
        return Session().get_credentials() is not None
    except BotoCoreError:  # such as a mistyped profile, which the first request reports
        return True


def first_bytes(file: Path, count: int) -> bytes:
    """From a bucket, no more than those are fetched."""
    if is_remote(file):
        return bytes(cast(Any, file).fs.cat_file(str(file), start=0, end=count))
    with file.open("rb") as stream:
        return stream.read(count)


def s3_cause(error: BaseException) -> str:
    """The server's code for a failure, or its class. Its text is left out: it may quote a key."""
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    return str(code or type(cause).__name__)


def _reach(path: Any, bucket: str, key: str) -> None:
    """Find a wrong endpoint, key or bucket at once. Later failures are waited out."""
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
