"""Read the checkpoints of store format 1, in which a string was an offset into the whole corpus."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from hankelspan.errors import DamageError
from hankelspan.options.reading import Reading
from hankelspan.storage.backend import Backend
from hankelspan.storage.bundle import CHECKSUM, Files, arrays_of, attributes_of
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.codec import essence
from hankelspan.storage.sources import Source

_READING = ("format", "encoding", "column", "id_column", "tagged")


def name_of(stage: str, *arguments: Any) -> str:
    """Every field of every argument named a task."""
    form = json.dumps(arguments, sort_keys=True)
    return f"{stage}-{hashlib.sha256(form.encode()).hexdigest()[:20]}"


def could_read(reading: Reading) -> bool:
    return set(essence(reading)) <= set(_READING)


def parts_of(sources: list[Source], reading: Reading) -> list[tuple[str, list[Source]]]:
    """The checkpoints that a corpus was read into, and the files of each."""
    enough, how = max(1 << 20, sum(source.size for source in sources) / 256), asdict(reading)
    groups, size = list[list[Source]](), enough
    for source in sources:
        if size >= enough:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.size
    how = {field: how[field] for field in _READING}
    return [(name_of("read", [source.digest for source in own], how), own) for own in groups]


def holds(checkpoints: Checkpoints, name: str) -> bool:
    """Whether that checkpoint is of this format, damaged or not."""
    return checkpoints.backend.read(f"checkpoints/{name}/{CHECKSUM}") is not None


def sound(checkpoints: Checkpoints, name: str) -> bool:
    try:
        return holds(checkpoints, name) and facts(checkpoints, name) is not None
    except DamageError:
        return False


def facts(checkpoints: Checkpoints, name: str) -> dict[str, Any]:
    return _form(_files(checkpoints, name), name)


def load(checkpoints: Checkpoints, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A value's JSON form, and its arrays."""
    files = _files(checkpoints, name)
    return _form(files, name), arrays_of(files)


def _form(files: Files, name: str) -> dict[str, Any]:
    try:
        form: dict[str, Any] = attributes_of(files, name)["value"]
    except DamageError:
        raise DamageError.of_checkpoint(name) from None
    return form


def _files(checkpoints: Checkpoints, name: str) -> Files:
    folder = f"checkpoints/{name}/"
    return {key.removeprefix(folder): data for key, data in _below(checkpoints.backend, folder)}


def _below(backend: Backend, folder: str) -> Iterator[tuple[str, bytes]]:
    for child in backend.children(folder.rstrip("/")):
        if (data := backend.read(folder + child)) is None:
            yield from _below(backend, f"{folder}{child}/")
        else:
            yield folder + child, data
