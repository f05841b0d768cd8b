"""Read the checkpoints of store format 1, in which a string was an offset into the whole corpus."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from hankelspan.errors import DamageError
from hankelspan.options.reading import Reading
from hankelspan.storage.backend import Backend
from hankelspan.storage.bundle import CHECKSUM, Files, read_arrays, read_attributes
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.codec import non_default_fields
from hankelspan.storage.sources import Source

_READING_FIELDS = ("format", "encoding", "column", "id_column", "tagged")


def name_of(stage: str, *arguments: Any) -> str:
    """Return a task's checkpoint name in format 1, which hashed every field of every argument."""
    form = json.dumps(arguments, sort_keys=True)
    return f"{stage}-{hashlib.sha256(form.encode()).hexdigest()[:20]}"


def could_read(reading: Reading) -> bool:
    """Return whether `reading` uses only the options that format 1 had."""
    return set(non_default_fields(reading)) <= set(_READING_FIELDS)


def parts_of(sources: list[Source], reading: Reading) -> list[tuple[str, list[Source]]]:
    """Group files as format 1 read them, and return each group's checkpoint name and files."""
    part_bytes = max(1 << 20, sum(source.size for source in sources) / 256)
    groups: list[list[Source]] = []
    size = part_bytes
    for source in sources:
        if size >= part_bytes:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.size
    settings = asdict(reading)
    settings = {field: settings[field] for field in _READING_FIELDS}
    return [
        (name_of("read", [source.digest for source in group], settings), group) for group in groups
    ]


def exists(checkpoints: Checkpoints, name: str) -> bool:
    """Return whether the checkpoint exists in format 1, damaged or not."""
    return checkpoints.backend.read(f"checkpoints/{name}/{CHECKSUM}") is not None


def is_intact(checkpoints: Checkpoints, name: str) -> bool:
    """Return whether the checkpoint exists in format 1 and matches its checksum."""
    try:
        return exists(checkpoints, name) and facts(checkpoints, name) is not None
    except DamageError:
        return False


def facts(checkpoints: Checkpoints, name: str) -> dict[str, Any]:
    """Return the JSON part of a checkpoint's value, without arrays.

    All its files are read and verified. Raises a `DamageError` if it is missing or damaged.
    """
    return _verified_form(_read_files(checkpoints, name), name)


def load(checkpoints: Checkpoints, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a checkpoint's JSON form and its arrays, or raise a `DamageError`."""
    files = _read_files(checkpoints, name)
    return _verified_form(files, name), read_arrays(files)


def _verified_form(files: Files, name: str) -> dict[str, Any]:
    """Verify the files of the checkpoint `name`, and return its value's JSON form."""
    try:
        form: dict[str, Any] = read_attributes(files, name)["value"]
    except DamageError:
        raise DamageError.of_checkpoint(name) from None
    return form


def _read_files(checkpoints: Checkpoints, name: str) -> Files:
    """Read all of a checkpoint's files into memory, by relative path."""
    folder = f"checkpoints/{name}/"
    return {key.removeprefix(folder): data for key, data in _walk(checkpoints.backend, folder)}


def _walk(backend: Backend, folder: str) -> Iterator[tuple[str, bytes]]:
    """Yield the key and content of every file below `folder`, which ends with a slash."""
    for child in backend.children(folder.rstrip("/")):
        if (data := backend.read(folder + child)) is None:
            yield from _walk(backend, f"{folder}{child}/")
        else:
            yield folder + child, data
