"""A run's folder: its manifest, its lock, and copies of input that has no file of its own."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from hankelspan.errors import InputError, option
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.learning import BasisOptions, LearnOptions, TaggerOptions
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.paths import as_path, is_remote
from hankelspan.storage.backend import Backend, Disk
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.codec import flatten, restore
from hankelspan.storage.durable import explained
from hankelspan.storage.guard import MANIFEST, STORE_ENTRIES
from hankelspan.storage.lock import LOCK, holding, is_held
from hankelspan.storage.sources import Source

STORE_FORMAT = 3
AS_STRINGS, AS_LISTS = "the given strings", "the given sequences"  # the names of Python's values


@dataclass(frozen=True)
class Job:
    """What was asked for: a basis; with `learning`, a model; with `tagging`, a tagger; with
    `solving`, a detector, a classifier, a regressor or a transducer.

    `notes` are about the finding of its files. With `split_strings`, strings from Python were cut
    at white space. `frame` has the columns of the data frame of events that they came from.
    `case_ids` hold the hashes of counted cases that no checkpoint lists, as little-endian numbers.
    """

    sources: list[Source]
    reading: Reading
    basis: BasisOptions
    learning: LearnOptions | None = None
    tagging: TaggerOptions | None = None
    validation: list[Source] = field(default_factory=list)
    output: str | None = None
    overwrite: bool = False
    notes: list[str] = field(default_factory=list)
    split_strings: bool = False
    solving: TrainOptions | None = None
    distilling: DistillOptions | None = None
    frame: Reading | None = None
    case_ids: list[Source] = field(default_factory=list)

    @property
    def of_values(self) -> bool:
        """Whether the corpus came from Python, and not from files."""
        return self.sources[0].name in (AS_STRINGS, AS_LISTS)

    @property
    def as_read(self) -> Reading:
        """How more data is read. After values, a file's lines are read as their strings were."""
        if not self.of_values:
            return self.reading
        characters = self.sources[0].name == AS_STRINGS
        format = "tokens" if self.split_strings else "chars" if characters else "jsonl"
        return replace(self.frame or Reading(), format=format)

    @property
    def command(self) -> str:
        if self.solving or self.distilling:
            return f"{self.solving.kind} train" if self.solving else "distill"
        return "tagger train" if self.tagging else "learn" if self.learning else "basis"


@dataclass
class Manifest:
    """A job, and how far it has come.

    `tasks` lists the checkpoints planned so far by stage, and `dropped` those removed on purpose.
    `bases` says what `verify` has to check. `written` is the checksum of the result last saved.
    `checkpoint_format` is that of the checkpoints that it lists.
    `previous` is the run that an `add` or an overwrite supersedes, whose checkpoints stay until
    this one has finished. A run that was `refused` for lack of memory or disk can be resumed, and
    also gives way to any other.
    """

    job: Job
    tasks: dict[str, list[str]] = field(default_factory=dict)
    bases: list[dict[str, Any]] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    written: str | None = None
    finished: bool = False
    checkpoint_format: int = STORE_FORMAT
    previous: Manifest | None = None
    refused: bool = False

    @property
    def adding(self) -> bool:
        return self.previous is not None and self.job.sources[-1].batch > 0


class Store:
    """`root` is a folder or an s3:// URL. A `temporary` store need not outlast a power cut."""

    def __init__(self, root: str | PathLike[str], temporary: bool = False) -> None:
        self.temporary = temporary
        root = as_path(root)
        self.backend: Backend = (
            Bucket(str(root).rstrip("/"))
            if is_remote(root)
            else Disk(root.resolve(), not temporary)
        )
        self.root = self.backend.root
        self.checkpoints = Checkpoints(self.backend)
        self.local = isinstance(self.backend, Disk)
        self._confirm_lock: Callable[[], None] = lambda: None

    def exists(self) -> bool:
        try:
            return self.backend.stat(MANIFEST) is not None
        except OSError as error:
            raise InputError(f"The store {self.root} cannot be read: {error.strerror}.") from None

    def manifest(self) -> Manifest:
        if not self.exists():
            raise InputError(f"{self.root} is not a hankelspan store: it has no {MANIFEST}.")
        try:
            content = json.loads(self.backend.read(MANIFEST) or b"")
            version = content["hankelspan_store"]
            if version <= STORE_FORMAT:
                return restore(Manifest, {"checkpoint_format": version, **content["run"]}, {})
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self.root / MANIFEST} is damaged, or is not hankelspan's. Delete that file and "
                "repeat the first command, which reuses the checkpoints; or give another "
                f"{option('store')}."
            ) from None
        raise InputError(
            f"{self.root} has store format {version}, and this release reads up to "
            f"{STORE_FORMAT}. Upgrade hankelspan to open this newer store."
        )

    def save(self, manifest: Manifest) -> None:
        content = {"hankelspan_store": STORE_FORMAT, "run": flatten(manifest, {})}
        self._confirm_lock()
        self.backend.save(MANIFEST, json.dumps(content, indent=1).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the store's one driver."""
        self._create()
        with holding(self.backend) as self._confirm_lock:
            self.backend.remove("scratch")
            if self.local:
                with suppress(OSError):  # `clean` must work on a full disk
                    (self.root / "scratch").mkdir()
            try:
                yield
            finally:
                if self.local:  # a bucket keeps no drafts there, and may be out of reach
                    self.backend.remove("scratch")
                self._confirm_lock = lambda: None

    def in_use(self) -> bool:
        return is_held(self.backend)

    def spool(self, name: str, write: Callable[[BinaryIO], object]) -> Source:
        """Copy a stream into the store, so that workers can read it and a run can resume."""
        near = self.root / "scratch" if self.local else None
        with explained(self.root), tempfile.TemporaryDirectory(dir=near) as folder:
            with (draft := Path(folder, "input")).open("wb") as stream:
                write(stream)
            source = Source.of(name, draft)
            self.backend.take(source.copy, draft)
        _, stamp = self.backend.stat(source.copy) or (0, "")
        return replace(source, path=source.copy, stamp=stamp)

    def share(self, job: Job) -> None:
        """Put the files that are still to be read where workers on other machines can."""
        newest = [source for source in job.sources if source.batch == job.sources[-1].batch]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda source: source.share(self.backend), newest + job.validation))

    def release(self) -> None:
        """Belong to no run. Checkpoints are named by their content, so the next may reuse them."""
        self.backend.remove(MANIFEST)

    def _create(self) -> None:
        if self.exists():
            self.manifest()
            return
        try:
            if self.local:
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = set(self.backend.children(""))
        except OSError as error:
            raise InputError(
                f"{option('store', self.root)} cannot be a folder: {error.strerror}."
            ) from None
        if held and (held - STORE_ENTRIES or LOCK not in held):
            raise InputError(
                f"{option('store', self.root)} holds other files and is not a hankelspan store. "
                "Name a new or an empty folder."
            )
