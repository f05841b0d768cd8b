"""Report on a store, and remove what it no longer needs. Nothing here needs a cluster."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike

from hankelspan.errors import InputError, RunError, option
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Job, Manifest, Store
from hankelspan.tasks.stages import is_intermediate


@dataclass(frozen=True)
class RunStatus:
    """The progress of a store's run.

    `state` is "running", "finished" or "stopped". `stages` holds (done, planned) by stage; later
    stages appear once they have been planned. A checkpoint that was deleted on purpose counts as
    done, and any other missing one makes a finished run "stopped". `activities` holds what running
    tasks have reported, and `bytes` is the size of the checkpoints alone.
    """

    command: str
    corpus: list[str]
    state: str
    stages: dict[str, tuple[int, int]]
    activities: dict[str, str]
    bytes: int


def status(root: str | PathLike[str]) -> RunStatus:
    """Return the progress of the run in the store at `root`, without locking it."""
    store = Store(root)
    manifest = store.manifest()
    present = {*store.checkpoints.names(), *manifest.dropped}
    stages = {
        stage: (len(present.intersection(names)), len(names))
        for stage, names in manifest.tasks.items()
    }
    complete = manifest.finished and all(done == planned for done, planned in stages.values())
    if store.in_use():
        state = "running"
    elif complete:
        state = "finished"
    else:
        state = "stopped"
    activities = store.checkpoints.activities() if state == "running" else {}
    corpus = [source.name for source in manifest.job.sources] or ["a function"]
    return RunStatus(
        manifest.job.command, corpus, state, stages, activities, store.checkpoints.bytes_used()
    )


def clean(root: str | PathLike[str]) -> tuple[int, int]:
    """Drop a finished run's intermediate checkpoints; return their number and the bytes freed."""
    store = Store(root)
    store.manifest()  # refuses a folder that is not a store, before a lock is put in it
    with store.locked():
        manifest = store.manifest()
        checkpoints = store.checkpoints
        if not manifest.finished:
            raise InputError(
                f"The run in {store.root} has not finished. Resume it before cleaning."
            )
        names = list(filter(is_intermediate, checkpoints.names()))
        freed = sum(map(checkpoints.bytes_used, names))
        manifest.dropped = sorted({*manifest.dropped, *names})
        with suppress(RunError):  # a full disk has room for the manifest only afterwards
            store.save(manifest)
        for name in names:
            checkpoints.discard(name)
        store.save(manifest)
    return len(names), freed


def retire_previous(store: Store, manifest: Manifest) -> None:
    """Delete the checkpoints and input copies that `manifest` does not list, and save it.

    They were kept for `manifest.previous`, the run that was overwritten or added to; that is set to
    None. Without such a run, nothing is done.
    """
    if manifest.previous is None:
        return
    listed = {name for names in manifest.tasks.values() for name in names}
    for name in store.checkpoints.names():
        if name.partition(".")[0] not in listed:
            store.checkpoints.discard(name)
    job = manifest.job
    inputs = [*job.sources, *job.validation, *job.case_ids, *job.timed_cases]
    inputs += filter(None, [job.weights, job.own_basis])
    read = {source.digest for source in inputs}
    for name in set(store.backend.children("inputs")) - read:
        if re.fullmatch("[0-9a-f]{64}", name):
            store.backend.remove(f"inputs/{name}")
    manifest.previous = None
    store.save(manifest)


def edited_files(store: Store, job: Job) -> list[str]:
    """Return a note if input files have changed since the store read them, or else no note.

    A file that is gone does not count as changed.
    """

    def edited(source: Source) -> bool:
        """Return whether the file is still readable and has other content."""
        with suppress(InputError, RunError):
            return bool(source.digest) and source.has_changed(store.backend)
        return False

    files = (source.whole or source for source in job.validation + job.sources)
    sources = list({source.path: source for source in files}.values())
    with ThreadPoolExecutor() as threads:
        verdicts = list(threads.map(edited, sources))
    names = [source.name for source, changed in zip(sources, verdicts, strict=True) if changed]
    if not names:
        return []
    others = f", as have {len(names) - 1:,} more" if len(names) > 1 else ""
    return [
        f"{names[0]} has changed since this run began{others}. The run uses the old content, as "
        "the store read it. For the new, repeat the first command with "
        f"{option('overwrite', True)}."
    ]
