"""Check an output path before any work, so that writing it cannot fail or destroy data."""

import os
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from hankelspan.errors import InputError
from hankelspan.paths import as_path, is_remote

MANIFEST = "run.json"
STORE_ENTRIES = frozenset({MANIFEST, "lock", "checkpoints", "inputs", "scratch", "logs"})


def check_output(
    path: str | PathLike[str],
    flag: str,
    inputs: Iterable[str | PathLike[str]],
    store: Path | None = None,
) -> None:
    """Raise an `InputError` if `path` is not writable, is an input, or belongs to a store.

    `flag` is what messages call the path. `inputs` are the other files that the run reads or
    writes, whether or not they exist yet; `-` is standard input. `store` is the run's own store,
    which need not exist yet either.

    A folder or an s3:// URL is refused too, and a pipe or a device always passes. Only the parent
    folder's permissions are checked, and a file that already exists is not refused.
    """
    path = local_output(path, flag)
    try:
        if path.is_dir():
            raise InputError(f"{flag} {path} is a folder; name a file.")
        if path.exists() and not path.is_file():  # a pipe or a device holds nothing to lose
            return
        target = Path(os.path.realpath(path))
        for other in inputs:
            if _is_same_file(target, other):
                raise InputError(
                    f"{flag} {path} is one of the input files, or another output: it is the same "
                    f"file as {'standard input' if str(other) == '-' else other}. Name another."
                )
        if owner := _owning_store(target, store) or _owning_store(
            path.parent.resolve() / path.name, store
        ):
            raise InputError(f"{flag} {path} belongs to the store {owner}. Name a file outside it.")
    except OSError as error:
        raise InputError(f"{flag} {path} cannot be written: {error.strerror}.") from None
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"{flag} {path}: {target.parent} is not a folder that can be written to.")


def local_output(given: str | PathLike[str], flag: str) -> Path:
    """Parse an output path, and refuse an s3:// URL. `flag` is what the message calls it."""
    if is_remote(path := as_path(given)):
        raise InputError(f"{flag} {path} is not a local file. Write it here, then upload it.")
    return path


def _is_same_file(target: Path, other: str | PathLike[str]) -> bool:
    """Return whether `other` is the file `target`, through any link or as standard input (`-`)."""
    other = as_path(other)
    if is_remote(other):
        return False
    with suppress(OSError):
        return os.path.samestat(target.stat(), os.fstat(0) if str(other) == "-" else other.stat())
    return target == Path(os.path.realpath(other))


def _owning_store(file: Path, store: Path | None) -> Path | None:
    """Return the root of the store that writing `file` would damage, or None.

    That is any existing store, or the run's own `store`, which may not exist yet.
    """
    root = None if store is None or is_remote(store) else store.resolve()
    if root and root.is_relative_to(file):
        return root
    for entry in (file, *file.parents):
        if entry.name.lower() in STORE_ENTRIES and (entry.parent == root or is_store(entry.parent)):
            return entry.parent
    return None


def is_store(folder: Path) -> bool:
    """Return whether a folder has a store's manifest, or else its lock and checkpoints."""
    with suppress(OSError), (folder / MANIFEST).open("rb") as stream:
        if b'"hankelspan_store"' in stream.read(64):
            return True
    return (folder / "lock").is_file() and (folder / "checkpoints").is_dir()
