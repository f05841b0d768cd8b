"""Immutable, checksummed results of tasks: zarr groups whose zarr.json is their manifest."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from hankelspan.errors import DamageError
from hankelspan.storage.arrays import ArrayLayout, StoredArray, encode
from hankelspan.storage.backend import Backend
from hankelspan.storage.codec import flatten, restore

T = TypeVar("T")

_MANIFEST_HEADER = b'{"zarr_format": 3, "node_type": "group", "attributes": {"sha256": "%b", '
_HEADER_BYTES = len(_MANIFEST_HEADER % (b"0" * 64))


@dataclass(frozen=True)
class EncodedCheckpoint:
    """A checkpoint that is ready to be written: its `facts`, or non-array fields, and its files."""

    name: str
    facts: dict[str, Any]
    files: dict[str, bytes]

    @classmethod
    def of(cls, name: str, value: object) -> EncodedCheckpoint:
        """Compress and checksum `value`, as the checkpoint `name`. Its manifest comes last."""
        arrays: dict[str, Any] = {}
        form = flatten(value, arrays)
        layouts = {}
        files: dict[str, bytes] = {}
        for key, array in arrays.items():
            layout, data = encode(array)
            if array.size:
                files |= {f"{key}/{layout.file}": data, f"{key}/zarr.json": layout.metadata(key)}
            layouts[key] = vars(layout)
        body = json.dumps({"name": name, "value": form, "arrays": layouts}).encode()[1:] + b"}"
        return cls(name, form, files | {"zarr.json": _with_header(body)})

    @property
    def size(self) -> int:
        """The bytes of its files."""
        return sum(map(len, self.files.values()))


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one store. Any number of processes may use them at once."""

    backend: Backend

    def names(self) -> list[str]:
        """Return the sorted names of the checkpoints, without verifying them."""
        return self.backend.children("checkpoints")

    def bytes_used(self, name: str = "") -> int:
        """Return the stored size of one checkpoint, or by default of all of them."""
        return self.backend.size(f"checkpoints/{name}")

    def facts(self, name: str, thorough: bool = False) -> dict[str, Any] | None:
        """Return a checkpoint's non-array fields as JSON, or None if it is missing or damaged.

        The arrays are read and verified only if `thorough` is set. A value that lists other
        checkpoints as its `pieces` is intact only if they are.
        """
        try:
            form, arrays = self._open(name)
            if thorough:
                for array in arrays.values():
                    array.check()
        except DamageError:
            return None
        pieces = (self.facts(piece, thorough) for piece in form.get("pieces", ()))
        return None if None in pieces else form

    def load(self, kind: type[T], name: str) -> T:
        """Read a whole checkpoint as an instance of `kind`, or raise a `DamageError`."""
        form, arrays = self._open(name)
        return restore(kind, form, {key: array[:] for key, array in arrays.items()})

    def load_lazily(self, kind: type[T], name: str) -> T:
        """Return a checkpoint as an instance of `kind`, without reading its arrays yet.

        Each array is a `StoredArray`, which is read on demand. A sparse matrix becomes None.
        """
        return restore(kind, *self._open(name))

    def publish(self, name: str, value: object) -> None:
        """Store `value` as the checkpoint `name`. An intact checkpoint of that name is kept."""
        self.write(EncodedCheckpoint.of(name, value))

    def write(self, checkpoint: EncodedCheckpoint) -> None:
        """Store an encoded checkpoint, unless an intact one has its name."""
        self.backend.publish(
            f"checkpoints/{checkpoint.name}",
            checkpoint.files,
            lambda: self.facts(checkpoint.name, thorough=True) is not None,
        )

    def discard(self, name: str) -> None:
        """Delete a checkpoint, if it exists."""
        self.backend.remove(f"checkpoints/{name}")

    def set_activity(self, name: str, activity: str | None) -> None:
        """Record the progress message of the running task `name`, or clear it with None."""
        if activity is None:
            self.backend.remove(f"scratch/{name}.activity")
        else:
            self.backend.write(f"scratch/{name}.activity", activity.encode())

    def activities(self) -> dict[str, str]:
        """Return the latest progress message of each running task, by the task's name."""
        names = (name for name in self.backend.children("scratch") if name.endswith(".activity"))
        texts = {name: self.backend.read(f"scratch/{name}") for name in names}
        return {name.rpartition(".")[0]: text.decode() for name, text in texts.items() if text}

    def _open(self, name: str) -> tuple[dict[str, Any], dict[str, StoredArray]]:
        """Verify a checkpoint's manifest, and return the value's JSON form and its lazy arrays."""

        def read(part: str, start: int = 0, stop: int | None = None) -> bytes | None:
            """Read a range of bytes from one of this checkpoint's files."""
            return self.backend.read(f"checkpoints/{name}/{part}", start, stop)

        damaged = partial(DamageError.of_checkpoint, name)
        manifest = read("zarr.json")
        if manifest is None or manifest != _with_header(manifest[_HEADER_BYTES:]):
            raise damaged()
        attributes = json.loads(manifest)["attributes"]
        if attributes["name"] != name:
            raise damaged()
        arrays = {
            key: StoredArray(key, ArrayLayout(**layout), read, damaged)
            for key, layout in attributes["arrays"].items()
        }
        return attributes["value"], arrays


def _with_header(body: bytes) -> bytes:
    """Complete a manifest by prepending its header, which holds the SHA-256 of `body`."""
    return _MANIFEST_HEADER % hashlib.sha256(body).hexdigest().encode() + body
