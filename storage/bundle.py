"""A value as the files of a zarr group, sealed by a checksum over every byte.

zarr alone reads a missing chunk as zeros and can miss a flipped bit. Here the group is built and
read in memory, and it is never opened before its checksum has matched.
"""

import hashlib
import json
from typing import Any, TypeVar

import numpy as np

from hankelspan.errors import DamageError
from hankelspan.storage.codec import flatten, restore

T = TypeVar("T")
Files = dict[str, bytes]

CHECKSUM = "sha256"
_CHUNK_BYTES = 1 << 24


def pack(value: object, **attributes: Any) -> Files:
    """The group's attributes are `attributes`, and under "value" all but the arrays."""
    import zarr
    from zarr.codecs import BloscCodec

    arrays: dict[str, Any] = {}
    buffers: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(buffers)
    group = zarr.create_group(store, attributes={**attributes, "value": flatten(value, arrays)})
    for name, array in arrays.items():
        rows = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
        chunks = [max(side, 1) for side in (min(rows, len(array)), *array.shape[1:])]
        group.create_array(
            name,
            data=array,
            chunks=tuple(chunks),
            compressors=BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"),
            config={"write_empty_chunks": True},
        )
    files = {name: buffer.to_bytes() for name, buffer in buffers.items()}
    return {**files, CHECKSUM: _checksum(files)}


def attributes_of(files: Files, name: str) -> dict[str, Any]:
    """The group's attributes, once the checksum has matched."""
    if "zarr.json" not in files or files.get(CHECKSUM) != _checksum(files):
        raise DamageError(f"{name} is damaged: it does not match its checksum.")
    attributes: dict[str, Any] = json.loads(files["zarr.json"])["attributes"]
    return attributes


def unpack(kind: type[T], files: Files, name: str) -> T:
    import zarr
    from zarr.core.buffer.cpu import Buffer

    form = attributes_of(files, name)["value"]
    store = zarr.storage.MemoryStore({key: Buffer.from_bytes(data) for key, data in files.items()})
    names = [key.removesuffix("/zarr.json") for key in files if key.endswith("/zarr.json")]
    arrays = {
        key: np.require(
            zarr.open_array(store, path=key, mode="r", zarr_format=3)[...], None, ["C", "W"]
        )
        for key in names
    }
    return restore(kind, form, arrays)


def _checksum(files: Files) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(files.keys() - {CHECKSUM}):
        digest.update(f"{name}\n{len(files[name])}\n".encode(errors="replace"))
        digest.update(files[name])
    return digest.hexdigest().encode()
