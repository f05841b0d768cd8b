"""Model files: a zip archive of one checksummed zarr group."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import DamageError, InputError, message_of, option
from hankelspan.learners.base import Learner, Training
from hankelspan.learners.tagger.trained import TrainedTagger
from hankelspan.models.assessment import Assessment
from hankelspan.models.learned import Learned
from hankelspan.options.reading import Reading
from hankelspan.storage.bundle import CHECKSUM, Files, pack, read_arrays, read_attributes
from hankelspan.storage.codec import restore
from hankelspan.storage.durable import atomic_output, refuse_existing_file
from hankelspan.storage.guard import check_output
from hankelspan.version import VERSION

MODEL_FORMAT = 4
_MAX_COMPRESSION_RATIO = 30  # we do not compress members, but a user may have zipped them again
_STREAMED_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # others unpack whole blocks
_COMMANDS_BY_KIND = {"sequence model": "`hankelspan score`, `predict` or `evaluate`"}


@dataclass(frozen=True)
class SavedModel:
    """The content of a model file: one model, and the `reading` options of its corpus.

    Exactly one of these is set: `learned`, a sequence model; `trained`, a tagger; or `solver`, a
    detector, classifier, regressor, transducer or grammar, which comes with its `training` record.
    """

    reading: Reading
    learned: Learned | None = None
    trained: TrainedTagger | None = None
    solver: Learner | None = None
    training: Training | None = None

    @property
    def assessment(self) -> Assessment | None:
        """The model's held-out evaluation, if it has one."""
        model = self.learned or self.trained or self.solver
        return model.assessment if model else None

    @property
    def kind(self) -> str:
        """What messages call the model: "sequence model", "tagger", or the solver's kind."""
        if self.solver:
            return self.solver.kind
        return "tagger" if self.trained else "sequence model"


def pack_model(model: SavedModel) -> Files:
    """Serialise a model as the members of its archive."""
    return pack(model, hankelspan_model=MODEL_FORMAT, written_by=VERSION)


def write_model(stream: BinaryIO, files: Files) -> None:
    """Write a serialised model's `files` to `stream` as an uncompressed zip archive.

    The same files always give the same bytes.
    """
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])


def save_model(path: Path, model: SavedModel, overwrite: bool) -> None:
    """Write a model file atomically. A non-empty file is refused unless `overwrite` is set.

    An s3:// URL, or a path that belongs to a store, is always refused.
    """
    check_output(path, "The model", [])
    if not overwrite:
        refuse_existing_file(path, f"Give another path, or {option('overwrite', True)}.")
    with atomic_output(path, lambda _: overwrite) as stream:
        write_model(stream, pack_model(model))


def read_model(path: Path) -> SavedModel:
    """Read and verify a model file of the current or an older format, or raise an `InputError`."""
    files = _read_members(path)
    try:
        attributes = read_attributes(files, str(path))
        version = attributes.get("hankelspan_model")
        form = attributes["value"]
        if isinstance(version, int) and version <= MODEL_FORMAT:
            if version == 1 and form["learned"]:
                form["learned"] = upgrade_format1_model(form["learned"])
            return restore(SavedModel, form, read_arrays(files))
    except DamageError as error:
        raise InputError(f"{message_of(error)} Learn the model again, or restore a copy.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        version = None
    if not isinstance(version, int):
        raise InputError(f"{path} is not a hankelspan model.")
    raise InputError(
        f"{path} has model format {version}, and this release reads up to {MODEL_FORMAT}. "
        "Upgrade hankelspan to open this newer model."
    )


def upgrade_format1_model(learned: dict[str, Any]) -> dict[str, Any]:
    """Return a format 1 model's JSON with its predictor under "predictor", tagged with its kind.

    Format 1 had the fields "window" and "recurrent", of which one was set. Both are also removed
    from `learned` itself.
    """
    window, recurrent = learned.pop("window"), learned.pop("recurrent")
    predictor = {"kind": "window", **window} if window else {"kind": "automaton", **recurrent}
    return {**learned, "predictor": predictor}


def read_kind(path: Path, kind: str) -> SavedModel:
    """Read a model file, and raise an `InputError` unless it holds a model of the given `kind`."""
    if (saved := read_model(path)).kind != kind:
        use = _COMMANDS_BY_KIND.get(saved.kind, f"`hankelspan {saved.kind}`")
        raise InputError(f"{path} is a {saved.kind}, not a {kind}; use it with {use}.")
    return saved


def checksum_of(path: Path) -> str | None:
    """Return the checksum recorded in a model file, unverified, or None if it is not a model."""
    try:
        return _read_members(path)[CHECKSUM].decode(errors="replace")
    except InputError:
        return None


def _read_members(path: Path) -> Files:
    """Read all members of a model's zip archive, refusing one that would unpack too large."""
    try:
        with path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            max_bytes = _MAX_COMPRESSION_RATIO * path.stat().st_size + (1 << 20)
            streamed = all(m.compress_type in _STREAMED_METHODS for m in members)
            if (
                CHECKSUM in archive.namelist()
                and streamed
                and sum(m.file_size for m in members) <= max_bytes
            ):
                return {m.filename: archive.open(m).read(m.file_size + 1) for m in members}
    except FileNotFoundError:
        raise InputError(f"The model {path} does not exist.") from None
    except PermissionError:
        raise InputError(f"The model {path} cannot be read: permission denied.") from None
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        pass
    raise InputError(f"{path} is not a hankelspan model, or is damaged.")
