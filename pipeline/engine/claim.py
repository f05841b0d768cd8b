"""Open or create a store, lock it for the length of one command, and tidy up afterwards."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path

from hankelspan.cluster.pool import ClusterRefusedError, StoreLocation
from hankelspan.errors import CapacityError, HankelspanError, InputError, message_of, option
from hankelspan.storage.backend import Backend
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.guard import STORE_ENTRIES
from hankelspan.storage.lock import LOCK
from hankelspan.storage.store import Store


@contextmanager
def claim_store(root: str | PathLike[str] | None, shared: bool) -> Iterator[Store]:
    """Yield the store at `root`, locked, creating it if need be.

    Without a `root` the store is temporary, and is kept only if a run in it is cut short; with
    `shared`, it is put where other machines can see it. A refused command leaves no new store
    behind, unless it lacked only memory or disk and can be resumed, or the store at `root` already
    has checkpoints.
    """
    store = Store(root or _temporary_folder(shared), temporary=not root)
    created = not root or not (store.local and store.root.exists())
    was_empty = not (store.exists() or store.backend.children(""))
    with store.locked():
        was_empty = was_empty and not store.exists()  # another command may have held the lock first
        erase = False
        try:
            yield store
            erase = not root
        except (InputError, ClusterRefusedError) as error:
            resumable = isinstance(error, CapacityError) and store.exists()
            erase = not resumable and (not root or (was_empty and not store.checkpoints.names()))
            raise
        except BaseException:
            erase = not root and not store.exists()
            raise
        finally:
            if erase:
                _erase(store, remove_folder=created)


def _erase(store: Store, remove_folder: bool) -> None:
    """Remove the store's files, its lock last, and with `remove_folder` its emptied folder too."""
    for entry in sorted(STORE_ENTRIES, key=lambda entry: entry == LOCK):
        store.backend.remove(entry)
    if remove_folder and store.local:
        with suppress(OSError):
            store.root.rmdir()


@contextmanager
def site_of(store: Store, shared: bool) -> Iterator[StoreLocation]:
    """Yield a `StoreLocation`, which has the local folder for workers' logs and scratch files.

    A local store uses its own folder. A store in a bucket borrows a temporary one, which stays if a
    failed run has logs in it. With `shared`, that is made where other machines can see it.
    """
    if store.local:
        yield StoreLocation(store.root, str(store.root), partial(_has_lock, store.backend))
        return
    visible = partial(_has_lock, Bucket(str(store.root).rstrip("/"), patience=60))
    folder = Path(_temporary_folder(shared, "hankelspan-logs-"))
    keep = True
    try:
        (folder / "scratch").mkdir()
        yield StoreLocation(folder, str(store.root), visible)
        keep = False
    finally:
        keep = keep and any(folder.glob("logs/*"))
        shutil.rmtree(folder / "scratch" if keep else folder, ignore_errors=True)


def _has_lock(backend: Backend) -> bool:
    """Return whether the store's lock is visible, to test that a worker can reach the store.

    A worker that lacks the credentials, the endpoint or the S3 extra returns False.
    """
    with suppress(HankelspanError, OSError):
        return backend.stat(LOCK) is not None
    return False


def _temporary_folder(shared: bool, prefix: str = "hankelspan-store-") -> str:
    """Create a temporary folder and return its path.

    With `shared` it is made in the working folder, which other machines usually see, unlike the
    system's temporary one.
    """
    try:
        return tempfile.mkdtemp(prefix=prefix, dir=Path.cwd() if shared else None)
    except OSError as error:
        raise InputError(
            f"No temporary folder can be made: {message_of(error)}. Give {option('store')}."
        ) from None
