"""Write a Hankel block with its strings, as an .npz file or a zarr group."""

import json
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hankelspan.errors import InputError, option
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.durable import atomic_output, refuse_existing_file, sync, write_errors
from hankelspan.storage.guard import check_output

BLOCK_FORMAT = 1
_MARK = "hankelspan_block"  # the attribute that holds the format
_REMEDY = f"Give another file, or {option('overwrite', True)}."


def check_block_path(path: Path, overwrite: bool, inputs: Iterable[str]) -> None:
    """Raise an `InputError` unless a block can be exported to `path`, an .npz or a .zarr.

    An existing file or exported block is refused unless `overwrite` is set. One of the run's
    `inputs`, a part of a store, and a folder of other files are always refused.
    """
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".zarr"):
        raise InputError(f"{path} must end in .npz or .zarr, to hold a store's block.")
    if suffix == ".zarr" and path.is_dir():
        check_output(path / "zarr.json", "The file", inputs)
        if any(path.iterdir()) and not _holds_only_a_block(path):
            raise InputError(f"{path} holds files that are no exported block. Name another folder.")
        if any(path.iterdir()) and not overwrite:
            raise InputError(f"{path} already exists. {_REMEDY}")
        return
    check_output(path, "The file", inputs)
    if suffix == ".zarr" and path.exists():
        raise InputError(f"{path} is a file, and a zarr group is a folder. Name another.")
    if not overwrite:
        refuse_existing_file(path, _REMEDY)


def write_block(
    path: Path,
    matrix: csr_array,
    sides: tuple[Corpus, Corpus],
    attributes: dict[str, Any],
    overwrite: bool,
) -> None:
    """Write a block and its strings as a zarr group if `path` ends in .zarr, or else as .npz.

    `sides` are its prefixes and suffixes, and `attributes` are stored as JSON. An existing result
    is replaced only with `overwrite`. docs/matrices.md gives the layout.
    """
    arrays: dict[str, Any] = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    for name, strings in zip(("prefix", "suffix"), sides, strict=True):
        arrays[f"{name}_symbols"] = strings.text[strings.text > 0] - 1
        arrays[f"{name}_offsets"] = np.append(0, np.cumsum(strings.lengths))
    attributes = {_MARK: BLOCK_FORMAT, "shape": list(map(int, matrix.shape)), **attributes}
    if path.suffix.lower() == ".zarr":
        _write_group(path.resolve(), arrays, attributes, overwrite)
        return
    arrays |= {"format": b"csr", "shape": matrix.shape, "_is_array": True}  # for SciPy's load_npz
    with atomic_output(path, lambda _: overwrite) as stream:
        np.savez_compressed(stream, attributes=json.dumps(attributes), **arrays)


def _write_group(
    path: Path, arrays: dict[str, Any], attributes: dict[str, Any], overwrite: bool
) -> None:
    """Write a zarr group as a draft beside `path`, and then rename it to `path`.

    An exported block that is there is replaced with `overwrite`, and refused without.
    """
    import zarr

    draft, old = (path.with_name(f".{uuid.uuid4().hex}.draft") for _ in range(2))
    try:
        with write_errors(path):
            group = zarr.create_group(store=draft, attributes=attributes)
            for name, array in arrays.items():
                group.create_array(name, data=array, config={"write_empty_chunks": True})
            for file in draft.rglob("*"):
                sync(file)
            check_block_path(path, overwrite, ())
            if path.exists():
                shutil.copymode(path, draft)
                path.rename(old)
            try:
                draft.rename(path)
            finally:
                if old.exists() and not path.exists():
                    old.rename(path)
            shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _holds_only_a_block(folder: Path) -> bool:
    """Return whether a folder is an exported block, to which nothing has been added."""
    sides = (f"{side}_{part}" for side in ("prefix", "suffix") for part in ("symbols", "offsets"))
    members = {"zarr.json", "data", "indices", "indptr", *sides}
    with suppress(OSError, ValueError, LookupError, TypeError):
        is_block = _MARK in json.loads((folder / "zarr.json").read_bytes())["attributes"]
        return is_block and members.issuperset(entry.name for entry in folder.iterdir())
    return False
