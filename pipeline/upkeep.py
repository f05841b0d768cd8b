"""Look at a store, and shrink it. Neither needs a cluster."""

from dataclasses import dataclass
from pathlib import Path

from hankelspan.errors import InputError
from hankelspan.storage.store import Store

_INTERMEDIATE = ("count", "unite", "settle", "leaf", "merge", "frequent", "gather")


@dataclass(frozen=True)
class Status:
    """`stages` holds (done, planned) by stage. Later stages appear once they have been planned."""

    command: str
    corpus: list[str]
    state: str
    stages: dict[str, tuple[int, int]]
    activities: dict[str, str]
    bytes: int


def status(root: Path) -> Status:
    store = Store(root)
    manifest = store.manifest()
    present = {*store.checkpoints.names(), *manifest.dropped}
    stages = {
        stage: (len(present.intersection(names)), len(names))
        for stage, names in manifest.tasks.items()
    }
    whole = manifest.finished and all(done == planned for done, planned in stages.values())
    state = "running" if store.in_use() else "finished" if whole else "stopped"
    activities = store.checkpoints.activities() if state == "running" else {}
    corpus = [source.name for source in manifest.job.sources]
    return Status(
        manifest.job.command, corpus, state, stages, activities, store.checkpoints.bytes_used()
    )


def clean(root: Path) -> tuple[int, int]:
    """Drop the checkpoints below each basis. Returns how many, and the bytes that they held."""
    store = Store(root)
    store.manifest()
    with store.locked():
        manifest, checkpoints = store.manifest(), store.checkpoints
        if not manifest.finished:
            raise InputError(f"The run in {root} has not finished. Resume it before cleaning.")
        names = [name for name in checkpoints.names() if name.partition("-")[0] in _INTERMEDIATE]
        freed = sum(map(checkpoints.bytes_used, names))
        manifest.dropped = sorted({*manifest.dropped, *names})
        store.save(manifest)
        for name in names:
            checkpoints.discard(name)
    return len(names), freed
