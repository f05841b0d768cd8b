"""Immutable, checksummed results of tasks: zarr groups whose `zarr.json` is a sealed manifest."""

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

_OPENING = b'{"zarr_format": 3, "node_type": "group", "attributes": {"sha256": "%b", '
_SEAL = len(_OPENING % (b"0" * 64))


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one store. Any number of processes may use them at once."""

    backend: Backend

    def names(self) -> list[str]:
        return self.backend.children("checkpoints")

    def bytes_used(self, name: str = "") -> int:
        return self.backend.size(f"checkpoints/{name}")

    def facts(self, name: str, thorough: bool = False) -> dict[str, Any] | None:
        """All of a value but its arrays; None if the checkpoint is missing or damaged.

        Only with `thorough` are the arrays read, and damage to them found. A value that lists
        other checkpoints as its `pieces` is sound only if they are.
        """
        try:
            form, arrays = self._open(name)
            for array in arrays.values() if thorough else ():
                array.check()
        except DamageError:
            return None
        pieces = (self.facts(piece, thorough) for piece in form.get("pieces", ()))
        return None if None in pieces else form

    def load(self, kind: type[T], name: str) -> T:
        form, arrays = self._open(name)
        return restore(kind, form, {key: array[:] for key, array in arrays.items()})

    def peek(self, kind: type[T], name: str) -> T:
        """As `load`, but an array is read only where it is sliced, and a sparse matrix is None."""
        return restore(kind, *self._open(name))

    def publish(self, name: str, value: object) -> dict[str, Any]:
        """Store `value` and return its facts. Of two attempts at one task, the first stays."""
        arrays: dict[str, Any] = {}
        form, layouts, parts = flatten(value, arrays), {}, dict[str, bytes]()
        for key, array in arrays.items():
            layout, data = encode(array)
            if array.size:
                parts |= {f"{key}/{layout.file}": data, f"{key}/zarr.json": layout.metadata(key)}
            layouts[key] = vars(layout)
        body = json.dumps({"name": name, "value": form, "arrays": layouts}).encode()[1:] + b"}"
        parts["zarr.json"] = _sealed(body)
        self.backend.publish(
            f"checkpoints/{name}", parts, lambda: self.facts(name, thorough=True) is not None
        )
        return form  # type: ignore[no-any-return]

    def discard(self, name: str) -> None:
        self.backend.remove(f"checkpoints/{name}")

    def report(self, name: str, activity: str | None) -> None:
        """Say how far a long task has come, or with None that it has ended."""
        if activity is None:
            self.backend.remove(f"scratch/{name}.activity")
        else:
            self.backend.write(f"scratch/{name}.activity", activity.encode())

    def activities(self) -> dict[str, str]:
        names = (name for name in self.backend.children("scratch") if name.endswith(".activity"))
        found = {name: self.backend.read(f"scratch/{name}") for name in names}
        return {name.rpartition(".")[0]: text.decode() for name, text in found.items() if text}

    def _open(self, name: str) -> tuple[dict[str, Any], dict[str, StoredArray]]:
        def read(part: str, start: int = 0, stop: int | None = None) -> bytes | None:
            return self.backend.read(f"checkpoints/{name}/{part}", start, stop)

        damaged, manifest = partial(DamageError.of_checkpoint, name), read("zarr.json")
        if manifest is None or manifest != _sealed(manifest[_SEAL:]):
            raise damaged()
        attributes = json.loads(manifest)["attributes"]
        if attributes["name"] != name:
            raise damaged()
        layouts = attributes["arrays"].items()
        return attributes["value"], {
            k: StoredArray(k, ArrayLayout(**v), read, damaged) for k, v in layouts
        }


def _sealed(body: bytes) -> bytes:
    """The first attribute is the SHA-256 of all the bytes that follow it."""
    return _OPENING % hashlib.sha256(body).hexdigest().encode() + body
