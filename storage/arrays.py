"""Write arrays in zarr 3's layout, and read and verify them by ranges of rows.

A large array is one shard of compressed chunks. Its `ArrayLayout` is kept in the checkpoint's
checksummed manifest, so a range of rows costs one read and every chunk is verified. zarr can read
these files but is not used here: it takes about 20 ms to write a small group and 0.6 s to import,
and it would read a missing chunk as zeros.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

# Takes a key, a start and a stop, like `Backend.read`.
ReadRange = Callable[[str, int, int | None], bytes | None]

_CHUNK_BYTES = 1 << 17
_MAX_CHUNKS = 128
_BYTES_CODEC = {"name": "bytes", "configuration": {"endian": "little"}}


@dataclass(frozen=True)
class ArrayLayout:
    """The dtype and shape of a stored array, and the position and hash of each chunk.

    Chunk i holds `rows` rows, ends at byte `ends[i]` of the array's one file, and has the XXH3 hash
    `hashes[i]`. A single chunk is not compressed, and an empty array has no files.
    """

    dtype: str
    shape: list[int]
    rows: int
    ends: list[int]
    hashes: list[int]

    @property
    def file(self) -> str:
        """The name of the array's data file, which is zarr's key for the first chunk."""
        return "c" + ".0" * len(self.shape)

    @property
    def sharded(self) -> bool:
        """Whether the file is a shard of compressed chunks, and not one uncompressed chunk."""
        return len(self.ends) > 1

    def index(self) -> bytes:
        """Return the index that ends a shard: each chunk's offset and size. Empty if unsharded."""
        if not self.sharded:
            return b""
        ends = np.array([0, *self.ends], "<u8")
        return np.column_stack([ends[:-1], np.diff(ends)]).tobytes()

    def metadata(self, name: str) -> bytes:
        """Return the array's zarr.json. Its dimensions are called `name`_0, `name`_1 and so on."""
        chunk = [self.rows, *(max(side, 1) for side in self.shape[1:])]
        codecs: list[Any] = [_BYTES_CODEC]
        if self.sharded:
            blosc = {"cname": "lz4", "clevel": 1, "shuffle": "shuffle", "blocksize": 0}
            blosc["typesize"] = np.dtype(self.dtype).itemsize
            inner = [_BYTES_CODEC, {"name": "blosc", "configuration": blosc}]
            shard = {"chunk_shape": chunk, "codecs": inner, "index_codecs": [_BYTES_CODEC]}
            codecs = [{"name": "sharding_indexed", "configuration": shard}]
        grid = [self.rows * len(self.ends), *chunk[1:]]
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": grid}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": False if self.dtype == "bool" else 0,
            "codecs": codecs,
            "dimension_names": [f"{name}_{axis}" for axis in range(len(self.shape))],
        }
        return json.dumps(metadata).encode()


def encode(array: NDArray[Any]) -> tuple[ArrayLayout, bytes]:
    """Split an array into chunks of rows, and return its layout and the bytes of its data file."""
    array = np.ascontiguousarray(array)
    rows = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), -(-len(array) // _MAX_CHUNKS), 1)
    if len(array) <= rows or not array.size:
        rows = max(len(array), 1)
        chunks = [array.tobytes()]
    else:
        blosc = _blosc()
        pieces = np.split(array, range(rows, len(array), rows))
        padding = np.zeros((rows - len(pieces[-1]), *array.shape[1:]), array.dtype)
        pieces[-1] = np.concatenate([pieces[-1], padding])
        chunks = [blosc.compress(piece, b"lz4", 1, blosc.SHUFFLE) for piece in pieces]
    ends = list(accumulate(map(len, chunks)))
    hashes = list(map(xxh3_64_intdigest, chunks))
    layout = ArrayLayout(array.dtype.name, list(array.shape), rows, ends, hashes)
    return layout, b"".join([*chunks, layout.index()])


@dataclass(frozen=True)
class StoredArray:
    """A lazy array, which reads and verifies only the rows that are sliced from it.

    `damaged` builds the exception to raise when a hash does not match.
    """

    name: str
    layout: ArrayLayout
    read: ReadRange
    damaged: Callable[[], Exception]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array, known without reading it."""
        return tuple(self.layout.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the array's elements."""
        return np.dtype(self.layout.dtype)

    def __len__(self) -> int:
        """Return the number of rows."""
        return self.layout.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        """Read a contiguous range of rows. The slice's step is ignored."""
        layout = self.layout
        start, stop, _ = rows.indices(len(self))
        if stop <= start or 0 in layout.shape:
            return np.empty((max(stop - start, 0), *layout.shape[1:]), layout.dtype)
        first, last = start // layout.rows, (stop - 1) // layout.rows + 1
        decoded = np.empty((last - first, layout.rows, *layout.shape[1:]), layout.dtype)
        for chunk, destination in zip(self._read_chunks(first, last), decoded, strict=True):
            if layout.sharded:
                _blosc().decompress(chunk, destination)
            else:
                destination.reshape(-1)[:] = np.frombuffer(chunk, layout.dtype)
        offset = first * layout.rows
        return decoded.reshape(-1, *layout.shape[1:])[start - offset : stop - offset]

    def check(self) -> None:
        """Read every stored byte, and raise the `damaged` exception if any is wrong.

        That includes the index and the metadata, which only zarr reads.
        """
        layout = self.layout
        if 0 in layout.shape:
            return
        self._read_chunks(0, len(layout.ends))
        index = self.read(f"{self.name}/{layout.file}", layout.ends[-1], None)
        metadata = self.read(f"{self.name}/zarr.json", 0, None)
        if (index, metadata) != (layout.index(), layout.metadata(self.name)):
            raise self.damaged()

    def _read_chunks(self, first: int, last: int) -> list[memoryview]:
        """Fetch the encoded chunks `first` to `last - 1` in one read, and verify their hashes."""
        ends = [0, *self.layout.ends][first : last + 1]
        data = memoryview(self.read(f"{self.name}/{self.layout.file}", ends[0], ends[-1]) or b"")
        chunks = [data[ends[i] - ends[0] : ends[i + 1] - ends[0]] for i in range(last - first)]
        if list(map(xxh3_64_intdigest, chunks)) != self.layout.hashes[first:last]:
            raise self.damaged()
        return chunks


def _blosc() -> Any:
    """Import numcodecs' blosc module, set to use one thread."""
    from numcodecs import blosc

    blosc.use_threads = False  # its threads do not survive a fork, and tasks already fill the cores
    return blosc
