"""Arrays in zarr 3's layout, whose rows can be read and checked a few at a time.

A large array is one shard of compressed chunks. Its `ArrayLayout` stands in the checkpoint's sealed
manifest, so a range of rows costs one read and no chunk is trusted unchecked. zarr reads these
files, but does not write them here: it takes about 20 ms for a small group and 0.6 s to import,
and would read a missing chunk as zeros.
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

Read = Callable[[str, int, int | None], bytes | None]

_CHUNK_BYTES = 1 << 17
_MOST_CHUNKS = 512
_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}


@dataclass(frozen=True)
class ArrayLayout:
    """Chunk i holds `rows` rows, ends at byte `ends[i]` of the array's one file, and has the XXH3
    hash `hashes[i]`. A lone chunk is not compressed, and an empty array has no files."""

    dtype: str
    shape: list[int]
    rows: int
    ends: list[int]
    hashes: list[int]

    @property
    def file(self) -> str:
        return "c" + ".0" * len(self.shape)

    def index(self) -> bytes:
        """What follows the chunks of a shard: each one's offset and size."""
        ends = np.array([0, *self.ends], "<u8")
        return np.column_stack([ends[:-1], np.diff(ends)]).tobytes() * (len(self.ends) > 1)

    def metadata(self, name: str) -> bytes:
        chunk = [self.rows, *(max(side, 1) for side in self.shape[1:])]
        codecs: list[Any] = [_BYTES]
        if len(self.ends) > 1:
            blosc = {"cname": "lz4", "clevel": 1, "shuffle": "shuffle", "blocksize": 0}
            blosc["typesize"] = np.dtype(self.dtype).itemsize
            inner = [_BYTES, {"name": "blosc", "configuration": blosc}]
            shard = {"chunk_shape": chunk, "codecs": inner, "index_codecs": [_BYTES]}
            codecs = [{"name": "sharding_indexed", "configuration": shard}]
        grid = [self.rows * len(self.ends), *chunk[1:]]
        described = {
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
        return json.dumps(described).encode()


def encode(array: NDArray[Any]) -> tuple[ArrayLayout, bytes]:
    """An array's layout, and its file."""
    array = np.ascontiguousarray(array)
    rows = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), -(-len(array) // _MOST_CHUNKS), 1)
    if len(array) <= rows or not array.size:
        rows, chunks = max(len(array), 1), [array.tobytes()]
    else:
        blosc, pieces = _blosc(), np.split(array, range(rows, len(array), rows))
        padding = np.zeros((rows - len(pieces[-1]), *array.shape[1:]), array.dtype)
        pieces[-1] = np.concatenate([pieces[-1], padding])
        chunks = [blosc.compress(piece, b"lz4", 1, blosc.SHUFFLE) for piece in pieces]
    ends, hashes = list(accumulate(map(len, chunks))), list(map(xxh3_64_intdigest, chunks))
    layout = ArrayLayout(array.dtype.name, list(array.shape), rows, ends, hashes)
    return layout, b"".join([*chunks, layout.index()])


@dataclass(frozen=True)
class StoredArray:
    """An array that stays in the store until a slice of it is taken. `damaged` makes the error."""

    name: str
    layout: ArrayLayout
    read: Read
    damaged: Callable[[], Exception]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.layout.dtype)

    def __len__(self) -> int:
        return self.layout.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        layout, (start, stop, _) = self.layout, rows.indices(len(self))
        if stop <= start or 0 in layout.shape:
            return np.empty((max(stop - start, 0), *layout.shape[1:]), layout.dtype)
        first, last = start // layout.rows, (stop - 1) // layout.rows + 1
        found = np.empty((last - first, layout.rows, *layout.shape[1:]), layout.dtype)
        for chunk, place in zip(self._chunks(first, last), found, strict=True):
            if len(layout.ends) > 1:
                _blosc().decompress(chunk, place)
            else:
                place.reshape(-1)[:] = np.frombuffer(chunk, layout.dtype)
        offset = first * layout.rows
        return found.reshape(-1, *layout.shape[1:])[start - offset : stop - offset]

    def check(self) -> None:
        """Every byte, those that only zarr reads included."""
        if 0 in (layout := self.layout).shape:
            return
        self._chunks(0, len(layout.ends))
        index = self.read(f"{self.name}/{layout.file}", layout.ends[-1], None)
        metadata = self.read(f"{self.name}/zarr.json", 0, None)
        if (index, metadata) != (layout.index(), layout.metadata(self.name)):
            raise self.damaged()

    def _chunks(self, first: int, last: int) -> list[memoryview]:
        ends = [0, *self.layout.ends][first : last + 1]
        data = memoryview(self.read(f"{self.name}/{self.layout.file}", ends[0], ends[-1]) or b"")
        chunks = [data[ends[i] - ends[0] : ends[i + 1] - ends[0]] for i in range(last - first)]
        if list(map(xxh3_64_intdigest, chunks)) != self.layout.hashes[first:last]:
            raise self.damaged()
        return chunks


def _blosc() -> Any:
    from numcodecs import blosc

    blosc.use_threads = False  # its own threads are lost in a fork, and tasks fill the cores
    return blosc
