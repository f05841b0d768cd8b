"""A store for the length of one command: found or made, locked, and left tidy."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path

from hankelspan.cluster.pool import Refused, Site
from hankelspan.errors import CapacityError, HankelspanError, InputError, option
from hankelspan.storage.backend import Backend
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.guard import STORE_ENTRIES
from hankelspan.storage.lock import LOCK
from hankelspan.storage.store import Store


@contextmanager
def claimed(root: str | PathLike[str] | None, shared: bool) -> Iterator[Store]:
    """The locked store at `root`. Without one, a temporary store, which is kept only if a run in
    it is cut short; with `shared`, other machines must see it. A refusal leaves no new store."""
    store = Store(root or _temporary(shared), temporary=not root)
    made = not root or not (store.local and store.root.exists())
    blank = not (store.exists() or store.backend.children(""))
    with store.locked():
        blank, erase = blank and not store.exists(), False
        try:
            yield store
            erase = not root
        except (InputError, Refused) as error:
            resumable = isinstance(error, CapacityError) and store.exists()
            erase = not resumable and (not root or (blank and not store.checkpoints.names()))
            raise
        except BaseException:
            erase = not root and not store.exists()
            raise
        finally:
            for entry in sorted(STORE_ENTRIES, key=LOCK.__eq__) if erase else ():
                store.backend.remove(entry)
            if erase and made and store.local:
                with suppress(OSError):
                    store.root.rmdir()


@contextmanager
def site_of(store: Store, shared: bool) -> Iterator[Site]:
    """A store in a bucket borrows a local folder, which stays if a failed run has logs in it.
    With `shared`, other machines must see that folder."""
    if store.local:
        yield Site(store.root, str(store.root), partial(_has_lock, store.backend))
        return
    visible = partial(_has_lock, Bucket(str(store.root).rstrip("/"), patience=60))
    folder, keep = Path(_temporary(shared, "hankelspan-logs-")), True
    try:
        (folder / "scratch").mkdir()
        yield Site(folder, str(store.root), visible)
        keep = False
    finally:
        keep = keep and any(folder.glob("logs/*"))
        shutil.rmtree(folder / "scratch" if keep else folder, ignore_errors=True)


def _has_lock(backend: Backend) -> bool:
    """Asked of a worker, which may lack the credentials, the endpoint or the extra."""
    with suppress(HankelspanError, OSError):
        return backend.stat(LOCK) is not None
    return False


def _temporary(shared: bool, prefix: str = "hankelspan-store-") -> str:
    """Other machines see the working folder, as a rule, but not the system's temporary one."""
    try:
        return tempfile.mkdtemp(prefix=prefix, dir=Path.cwd() if shared else None)
    except OSError as error:
        raise InputError(
            f"No temporary folder can be made: {error}. Give {option('store')}."
        ) from None
