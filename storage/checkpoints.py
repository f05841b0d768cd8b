"""Immutable, checksummed results of tasks, each published by one rename."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hankelspan.errors import DamageError
from hankelspan.storage.bundle import Files, attributes_of, pack, unchecked_attributes, unpack
from hankelspan.storage.durable import explained, sync

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of the store at `root`. Any number of processes may use them at once.

    Unless `durable`, they outlast any process but are not made to outlast a power cut.
    """

    root: Path
    durable: bool = True

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    def path(self, name: str) -> Path:
        return self.root / "checkpoints" / name

    def names(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("checkpoints/*") if path.is_dir())

    def bytes_used(self, name: str = "") -> int:
        return sum(file.stat().st_size for file in self.path(name).rglob("*") if file.is_file())

    def facts(self, name: str) -> dict[str, Any] | None:
        """All of a value but its arrays; None if the checkpoint is missing or damaged."""
        try:
            attributes = attributes_of(self._files(name), name)
        except DamageError:
            return None
        return attributes["value"] if attributes["name"] == name else None

    def load(self, kind: type[T], name: str) -> T:
        return unpack(kind, self._files(name), f"The checkpoint {self.path(name)}")

    def publish(self, name: str, value: object) -> dict[str, Any]:
        """Store `value` and return its facts. Of two attempts at one task, the first stays."""
        files, draft = pack(value, name=name), self.scratch / uuid.uuid4().hex
        try:
            with explained(self.root):
                _write(draft, files)
                self._sync(*(draft / file for file in files), draft)
                self._rename(draft, name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        facts: dict[str, Any] = unchecked_attributes(files)["value"]
        return facts

    def discard(self, name: str) -> None:
        shutil.rmtree(self.path(name), ignore_errors=True)

    def _sync(self, *paths: Path) -> None:
        if self.durable:
            for path in paths:
                sync(path)

    def _rename(self, draft: Path, name: str) -> None:
        self.path(name).parent.mkdir(exist_ok=True)
        if self.path(name).exists() and self.facts(name) is None:
            self.discard(name)
        try:
            draft.rename(self.path(name))
        except OSError:
            if self.facts(name) is None:
                raise
        self._sync(self.path(name).parent)

    def _files(self, name: str) -> Files:
        folder = self.path(name)
        try:
            found = (file for file in folder.rglob("[!.]*") if file.is_file())
            return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}
        except OSError as error:
            raise DamageError(f"The checkpoint {folder} cannot be read: {error}.") from None

    def report(self, name: str, activity: str | None) -> None:
        """Say how far a long task has come, or with None that it has ended."""
        file = self.scratch / f"{name}.activity"
        with explained(self.root):
            if activity is None:
                file.unlink(missing_ok=True)
            else:
                file.write_text(activity, "utf-8")

    def activities(self) -> dict[str, str]:
        try:
            return {file.stem: file.read_text("utf-8") for file in self.scratch.glob("*.activity")}
        except FileNotFoundError:  # a task ended meanwhile
            return {}


def _write(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
