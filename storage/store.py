"""A run's store: its manifest, its lock, and copies of input that has no file of its own."""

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
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.learning import BasisOptions, LearnOptions, TaggerOptions
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.paths import as_path, is_remote
from hankelspan.storage.backend import Backend, Disk
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.codec import flatten, restore
from hankelspan.storage.durable import write_errors
from hankelspan.storage.guard import MANIFEST, STORE_ENTRIES, is_store
from hankelspan.storage.lock import LOCK, hold_lock, is_held
from hankelspan.storage.sources import Source

STORE_FORMAT = 3
# The `Source.name` of a corpus that was passed from Python, as strings or as lists of symbols.
STRINGS_SOURCE_NAME = "the given strings"
ADDED_SOURCE_NAME = "the added sequences"
SEQUENCES_SOURCE_NAME = "the given sequences"


@dataclass(frozen=True)
class Job:
    """The inputs and options of a run, as its manifest records them.

    By default the job selects a basis. With `learning` it learns a sequence model, with `tagging` a
    tagger, with `solving` a detector, classifier, regressor, transducer or grammar, and with
    `distilling` an automaton that imitates a function.

    `notes` are messages about how the input files were found. `split_strings` says that strings
    from Python were split at white space. `frame` holds the options, such as column names, that a
    data frame or other Python data was read with. `case_ids` are files of little-endian hashes of
    the counted cases that no checkpoint lists, and `weights` is such a file of how often each
    sequence counts. With `counts_only`, the job counts the Hankel matrix and selects no basis.
    `own_basis` is a JSON file of the prefixes and suffixes that `learn` was given. `timed_cases`
    are JSON files with samples of the cases that came from Python with their times.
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
    weights: Source | None = None
    counts_only: bool = False
    own_basis: Source | None = None
    timed_cases: list[Source] = field(default_factory=list)

    @property
    def from_python(self) -> bool:
        """Whether the corpus was passed as Python values, and not as files."""
        return self.sources[0].name in (STRINGS_SOURCE_NAME, SEQUENCES_SOURCE_NAME)

    @property
    def reading_for_added_files(self) -> Reading:
        """The reading options for files that are added to this job.

        If the corpus came from Python, they are read in the format that matches its values.
        """
        if not self.from_python:
            return self.reading
        if self.split_strings:
            format = "tokens"
        elif self.sources[0].name == STRINGS_SOURCE_NAME:
            format = "chars"
        else:
            format = "jsonl"
        return replace(self.frame or Reading(), format=format)

    @property
    def command(self) -> str:
        """The subcommand that runs this kind of job, such as "learn" or "tagger train"."""
        if self.solving:
            return f"{self.solving.kind} train"
        if self.distilling:
            return "distill"
        if self.tagging:
            return "tagger train"
        return "learn" if self.learning else "basis"


@dataclass(frozen=True)
class StoredMatrix:
    """Where a counted Hankel matrix is: the checkpoints of its `catalogue` and of its `tables`.

    The tables hold consecutive ranges of the sorted windows, cut at the keys `bounds`.
    """

    catalogue: str
    hankel: HankelSpec
    tables: list[str]
    bounds: list[int]


@dataclass
class Manifest:
    """The content of run.json: a job and its progress.

    `tasks` lists the checkpoints planned so far by stage, and `dropped` those deleted on purpose.
    `bases` says what `verify` has to check. `written` is the checksum of the result last saved.
    `checkpoint_format` is the store format of the listed checkpoints. `matrix` is what a `basis` or
    a `hankel_matrix` has counted.

    `previous` is the run that an `add` or an overwrite supersedes, whose checkpoints stay until
    this one has finished. A run that was `refused` for lack of memory or disk can be resumed, or
    replaced by any other run.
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
    matrix: StoredMatrix | None = None

    @property
    def adding(self) -> bool:
        """Whether this run adds data to an earlier run (`add`), and has yet to replace it."""
        return self.previous is not None and self.job.sources[-1].batch > 0


class Store:
    """The folder or s3:// prefix `root`, which holds one run's manifest and checkpoints.

    A `temporary` store skips syncing its checkpoints, so it may not survive a power cut.
    """

    def __init__(self, root: str | PathLike[str], temporary: bool = False) -> None:
        """Choose the backend for `root`, a folder or an s3:// URL, without creating anything.

        With `temporary`, checkpoints on a disk are not synced.
        """
        self.temporary = temporary
        root = as_path(root)
        self.backend: Backend = (
            Bucket(str(root).rstrip("/"))
            if is_remote(root)
            else Disk(root.resolve(), durable=not temporary)
        )
        self.root = self.backend.root
        self.checkpoints = Checkpoints(self.backend)
        self.local = isinstance(self.backend, Disk)
        self._confirm_lock: Callable[[], None] = lambda: None

    def exists(self) -> bool:
        """Return whether the store has a manifest."""
        try:
            return self.backend.stat(MANIFEST) is not None
        except OSError as error:
            raise InputError(f"The store {self.root} cannot be read: {error.strerror}.") from None

    def manifest(self) -> Manifest:
        """Read the manifest. Raise an `InputError` if it is missing, damaged or too new."""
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

    def finished_manifest(self) -> Manifest:
        """Read the manifest of a finished `basis` or `learn`, or raise an `InputError`."""
        manifest = self.manifest()
        if (command := manifest.job.command) not in ("basis", "learn"):
            raise InputError(f"{self.root} is the store of a `{command}`, and holds no matrix.")
        if not manifest.finished:
            raise InputError(
                f"The run in {self.root} has not finished. "
                f"First run `hankelspan resume {self.root}`."
            )
        return manifest

    def save(self, manifest: Manifest) -> None:
        """Replace the manifest atomically, after confirming that the lock has not been lost."""
        content = {"hankelspan_store": STORE_FORMAT, "run": flatten(manifest, {})}
        self._confirm_lock()
        self.backend.save(MANIFEST, json.dumps(content).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the store if necessary, and hold its lock during the block.

        The scratch folder is emptied first and, on a disk, deleted afterwards. Raises a `RunError`
        if another driver has the lock, and an `InputError` for a folder of other files or an
        unreadable manifest.
        """
        self._create()
        with hold_lock(self.backend) as self._confirm_lock:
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
        """Return whether a driver holds the store's lock."""
        return is_held(self.backend)

    def spool(self, name: str, write: Callable[[BinaryIO], object]) -> Source:
        """Create an input file in the store from what `write` writes, and return its `Source`.

        `name` is what messages call it. Workers and resumed runs read the data from there. Raises
        an `InputError` if nothing is written.
        """
        scratch = self.root / "scratch" if self.local else None
        with write_errors(self.root), tempfile.TemporaryDirectory(dir=scratch) as folder:
            with (draft := Path(folder, "input")).open("wb") as stream:
                write(stream)
            source = Source.of(name, draft)
            self.backend.import_file(source.copy_key, draft)
        stat = self.backend.stat(source.copy_key)
        return replace(source, path=source.copy_key, stamp=stat.stamp if stat else "")

    def upload_inputs(self, job: Job) -> None:
        """Copy the local files of the job's latest batch, and its validation files, to the store.

        This is for remote workers, and does nothing unless the store is in a bucket.
        """
        newest = [source for source in job.sources if source.batch == job.sources[-1].batch]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda source: source.upload(self.backend), newest + job.validation))

    def delete_manifest(self) -> None:
        """Delete the manifest. Checkpoints are named by content, so another run may reuse them."""
        self.backend.remove(MANIFEST)

    def _create(self) -> None:
        """Create the root if needed. Refuse an unreadable manifest or a folder of other files."""
        if self.exists():
            self.manifest()
            return
        try:
            if self.local:
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            entries = set(self.backend.children(""))
        except OSError as error:
            raise InputError(
                f"{option('store', self.root)} cannot be a folder: {error.strerror}."
            ) from None
        if entries and (entries - STORE_ENTRIES or LOCK not in entries):
            raise InputError(
                f"{option('store', self.root)} holds other files and is not a hankelspan store. "
                "Name a new or an empty folder."
            )


def names_a_store(path: Path) -> bool:
    """Return whether a path or an s3:// URL is that of a store, and not of other data."""
    with suppress(InputError, OSError):
        return Store(path).exists() if is_remote(path) else path.is_dir() and is_store(path)
    return False
