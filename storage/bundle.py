"""A value as a zarr group that one checksum seals: a model, or a checkpoint of store format 1.

zarr alone reads a missing chunk as zeros and can miss a flipped bit. Here the group is built and
read in memory, and it is never opened before its checksum has matched.
"""

import hashlib
import json
from typing import Any

import numpy as np

from hankelspan.errors import DamageError
from hankelspan.storage.codec import flatten

Files = dict[str, bytes]

CHECKSUM = "sha256"
_CHUNK_BYTES = 1 << 22
_MOST_COMPRESSION = 300  # LZ4 reaches 255
_WORTH_COMPRESSING = 1 << 16  # bytes


def pack(value: object, **attributes: Any) -> Files:
    """The group's attributes are `attributes`, and under "value" all but the arrays."""
    from zarr.core.sync import sync

    arrays: dict[str, Any] = {}
    files = sync(_write({**attributes, "value": flatten(value, arrays)}, arrays))
    return {**files, CHECKSUM: _checksum(files)}


def attributes_of(files: Files, name: str) -> dict[str, Any]:
    """The group's attributes, once the checksum has matched."""
    if "zarr.json" not in files or files.get(CHECKSUM) != _checksum(files):
        raise DamageError(f"{name} is damaged: it does not match its checksum.")
    return unchecked_attributes(files)


def unchecked_attributes(files: Files) -> dict[str, Any]:
    attributes: dict[str, Any] = json.loads(files["zarr.json"])["attributes"]
    return attributes


def arrays_of(files: Files) -> dict[str, Any]:
    from zarr.core.sync import sync

    return sync(_read(files))


async def _write(attributes: dict[str, Any], arrays: dict[str, Any]) -> Files:
    """A coroutine, because each call of zarr's plain API waits for another thread."""
    from zarr.api.asynchronous import create_group
    from zarr.codecs import BloscCodec
    from zarr.storage import MemoryStore

    buffers: dict[str, Any] = {}
    group = await create_group(store=MemoryStore(buffers), attributes=attributes)
    compressor = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
    for name, array in arrays.items():
        rows = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
        chunks = [max(side, 1) for side in (min(rows, len(array)), *array.shape[1:])]
        await group.create_array(
            name,
            data=array,
            chunks=tuple(chunks),
            compressors=compressor if array.nbytes > _WORTH_COMPRESSING else None,
            chunk_key_encoding={"name": "default", "separator": "."},  # makes fewer folders
            config={"write_empty_chunks": True},
        )
    return {name: buffer.to_bytes() for name, buffer in buffers.items()}


async def _read(files: Files) -> dict[str, Any]:
    from zarr.api.asynchronous import open_array
    from zarr.core.buffer.cpu import Buffer
    from zarr.storage import MemoryStore

    store, arrays = MemoryStore({key: Buffer.from_bytes(data) for key, data in files.items()}), {}
    for name in (key.removesuffix("/zarr.json") for key in files if key.endswith("/zarr.json")):
        stored = await open_array(store=store, path=name, mode="r", zarr_format=3)
        chunks = [data for key, data in files.items() if key.startswith(f"{name}/c")]
        if stored.nbytes > _MOST_COMPRESSION * sum(map(len, chunks)):
            raise ValueError(f"the array {name} is larger than its chunks can hold")
        arrays[name] = np.require(await stored.getitem(...), None, ["C", "W"])
    return arrays


def _checksum(files: Files) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(files.keys() - {CHECKSUM}):
        digest.update(f"{name}\n{len(files[name])}\n".encode(errors="replace"))
        digest.update(files[name])
    return digest.hexdigest().encode()
