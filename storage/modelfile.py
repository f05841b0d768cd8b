"""Model files: a zip archive of one checksummed zarr group."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import DamageError, InputError
from hankelspan.learners.base import Learner
from hankelspan.learners.tagger.trained import TrainedTagger
from hankelspan.learners.training import Training
from hankelspan.models.assessment import Assessment
from hankelspan.models.learned import Learned
from hankelspan.options.reading import Reading
from hankelspan.storage.bundle import CHECKSUM, Files, arrays_of, attributes_of, pack
from hankelspan.storage.codec import restore
from hankelspan.storage.durable import check_free, publishing
from hankelspan.storage.guard import check_output
from hankelspan.version import VERSION

MODEL_FORMAT = 4
_MOST_COMPRESSION = 30  # we write no compressed member, but a user may have zipped a model again
_BOUNDED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # others unpack a whole block at once
_USES = {"sequence model": "`hankelspan score`, `predict` or `evaluate`"}


@dataclass(frozen=True)
class SavedModel:
    """A sequence model, a tagger, or a solver with its training; and how its corpus was read."""

    reading: Reading
    learned: Learned | None = None
    trained: TrainedTagger | None = None
    solver: Learner | None = None
    training: Training | None = None

    @property
    def assessment(self) -> Assessment | None:
        model = self.learned or self.trained or self.solver
        return model.assessment if model else None

    @property
    def kind(self) -> str:
        return self.solver.kind if self.solver else "tagger" if self.trained else "sequence model"


def pack_model(model: SavedModel) -> Files:
    """The archive's members."""
    return pack(model, hankelspan_model=MODEL_FORMAT, written_by=VERSION)


def write_model(stream: BinaryIO, files: Files) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])


def save_model(path: Path, model: SavedModel, overwrite: bool) -> None:
    check_output(path, "The model", [])
    if not overwrite:
        check_free(path, "Give another path, or overwrite=True.")
    with publishing(path, lambda _: overwrite) as stream:
        write_model(stream, pack_model(model))


def read_model(path: Path) -> SavedModel:
    files = _members(path)
    try:
        attributes = attributes_of(files, str(path))
        version, form = attributes.get("hankelspan_model"), attributes["value"]
        if isinstance(version, int) and version <= MODEL_FORMAT:
            if version == 1 and form["learned"]:
                form["learned"] = tag_predictor(form["learned"])
            return restore(SavedModel, form, arrays_of(files))
    except DamageError as error:
        raise InputError(f"{error} Learn the model again, or restore a copy.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        version = None
    if not isinstance(version, int):
        raise InputError(f"{path} is not a hankelspan model.")
    raise InputError(
        f"{path} has model format {version}, and this release reads up to {MODEL_FORMAT}. "
        "Upgrade hankelspan to open this newer model."
    )


def tag_predictor(learned: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a field for each kind, of which one was set."""
    window, recurrent = learned.pop("window"), learned.pop("recurrent")
    predictor = {"kind": "window", **window} if window else {"kind": "automaton", **recurrent}
    return {**learned, "predictor": predictor}


def read_kind(path: Path, kind: str) -> SavedModel:
    if (saved := read_model(path)).kind != kind:
        use = _USES.get(saved.kind, f"`hankelspan {saved.kind}`")
        raise InputError(f"{path} is a {saved.kind}, not a {kind}; use it with {use}.")
    return saved


def read_learned(path: Path) -> tuple[Learned, Reading]:
    saved = read_kind(path, "sequence model")
    assert saved.learned is not None
    return saved.learned, saved.reading


def read_trained(path: Path) -> tuple[TrainedTagger, Reading]:
    saved = read_kind(path, "tagger")
    assert saved.trained is not None
    return saved.trained, saved.reading


def checksum_of(path: Path) -> str | None:
    try:
        return _members(path)[CHECKSUM].decode(errors="replace")
    except InputError:
        return None


def _members(path: Path) -> Files:
    try:
        with path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            most = _MOST_COMPRESSION * path.stat().st_size + (1 << 20)
            bounded = all(m.compress_type in _BOUNDED for m in members)
            if (
                CHECKSUM in archive.namelist()
                and bounded
                and sum(m.file_size for m in members) <= most
            ):
                return {m.filename: archive.open(m).read(m.file_size + 1) for m in members}
    except FileNotFoundError:
        raise InputError(f"The model {path} does not exist.") from None
    except PermissionError:
        raise InputError(f"The model {path} cannot be read: permission denied.") from None
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        pass
    raise InputError(f"{path} is not a hankelspan model, or is damaged.")
