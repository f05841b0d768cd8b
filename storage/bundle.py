"""Pack a value as a zarr group with one checksum: a model, or a checkpoint of store format 1.

zarr alone reads a missing chunk as zeros and can miss a flipped bit. Here the group is built and
read in memory, and it is never opened before its checksum has matched.
"""

import hashlib
import json
from typing import Any

import numpy as np

from hankelspan.errors import DamageError
from hankelspan.storage.codec import flatten

Files = dict[str, bytes]  # a group's files, by relative path

CHECKSUM = "sha256"  # the file that holds the digest of all the others
_CHUNK_BYTES = 1 << 22
_MAX_COMPRESSION_RATIO = 300  # LZ4 reaches 255
_COMPRESS_ABOVE_BYTES = 1 << 16


def pack(value: object, **attributes: Any) -> Files:
    """Serialise `value` as the files of a zarr group, including its checksum.

    The group's attributes are `attributes`, plus the value's JSON form under "value".
    """
    import zarr
    from zarr.codecs import BloscCodec
    from zarr.storage import MemoryStore

    arrays: dict[str, Any] = {}
    attributes["value"] = flatten(value, arrays)
    buffers: dict[str, Any] = {}
    group = zarr.create_group(store=MemoryStore(buffers), attributes=attributes)
    compressor = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
    for name, array in arrays.items():
        rows = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
        chunks = [max(side, 1) for side in (min(rows, len(array)), *array.shape[1:])]
        group.create_array(
            name,
            data=array,
            chunks=tuple(chunks),
            compressors=compressor if array.nbytes > _COMPRESS_ABOVE_BYTES else None,
            chunk_key_encoding={"name": "default", "separator": "."},  # makes fewer folders
            config={"write_empty_chunks": True},
        )
    files = {name: buffer.to_bytes() for name, buffer in buffers.items()}
    return {**files, CHECKSUM: _checksum(files)}


def read_attributes(files: Files, name: str) -> dict[str, Any]:
    """Verify the group's checksum and return its attributes. `name` is for the `DamageError`."""
    if "zarr.json" not in files or files.get(CHECKSUM) != _checksum(files):
        raise DamageError(f"{name} is damaged: it does not match its checksum.")
    attributes: dict[str, Any] = json.loads(files["zarr.json"])["attributes"]
    return attributes


def read_arrays(files: Files) -> dict[str, Any]:
    """Decode the group's arrays, by name. Call `read_attributes` first, to verify the checksum.

    An array that claims to be larger than its chunks could hold raises a `ValueError`, so that a
    small file cannot exhaust memory.
    """
    import zarr
    from zarr.buffer.cpu import Buffer
    from zarr.storage import MemoryStore

    store = MemoryStore({key: Buffer.from_bytes(data) for key, data in files.items()})
    arrays = {}
    for name in (key.removesuffix("/zarr.json") for key in files if key.endswith("/zarr.json")):
        stored = zarr.open_array(store=store, path=name, mode="r", zarr_format=3)
        chunks = [data for key, data in files.items() if key.startswith(f"{name}/c")]
        if stored.nbytes > _MAX_COMPRESSION_RATIO * sum(map(len, chunks)):
            raise ValueError(f"the array {name} is larger than its chunks can hold")
        arrays[name] = np.require(stored[...], requirements=["C", "W"])
    return arrays


def _checksum(files: Files) -> bytes:
    """Return the hex SHA-256 of the names, sizes and contents of all files but the checksum's."""
    digest = hashlib.sha256()
    for name in sorted(files.keys() - {CHECKSUM}):
        digest.update(f"{name}\n{len(files[name])}\n".encode(errors="replace"))
        digest.update(files[name])
    return digest.hexdigest().encode()
