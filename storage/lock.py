"""One driver for a store: `flock` where there is one, and otherwise a lease."""

from __future__ import annotations

import errno
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hankelspan.errors import RunError, option
from hankelspan.storage.backend import Backend, Disk
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.durable import explained

LOCK = "lock"
LEASE_SECONDS = 10.0
_PROBE = ".probe"
_RENEWALS, _LOOKS = 8, 20  # in the time of one lease
_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL

Confirm = Callable[[], None]


def holding(backend: Backend) -> AbstractContextManager[Confirm]:
    """Hold the lock. What this yields raises if the lock has been lost since."""
    if isinstance(backend, Bucket):  # a request that hangs must leave time for another
        return _Lease(replace(backend, timeout=LEASE_SECONDS / 4)).held()
    assert isinstance(backend, Disk)
    return _flocked(backend)


def is_held(backend: Backend) -> bool:
    if isinstance(backend, Disk):
        with suppress(OSError), (backend.root / LOCK).open("rb") as file:
            if (free := _flock(file.fileno(), shared=True)) is not None:
                return not free
    return _abandoned(backend) is None


@contextmanager
def _flocked(disk: Disk) -> Iterator[Confirm]:
    """The system frees this lock however the process ends."""
    with explained(disk.root):
        descriptor = os.open(disk.root / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        with explained(disk.root):
            free = _flock(descriptor, shared=False)
        if free:
            yield lambda: None
            return
    finally:
        os.close(descriptor)
    if free is not None:
        raise _busy(disk)
    with _Lease(disk).held() as confirm:
        yield confirm


def _flock(descriptor: int, shared: bool) -> bool | None:
    """None if the system has no such locks. It waits long enough for a `status` to let go."""
    try:
        import fcntl
    except ImportError:
        return None
    for _ in range(6):
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            time.sleep(0.05)
        except OSError as error:
            if error.errno in _NO_FLOCK:
                return None
            raise
    return False


class _Lease:
    """The lock's file is empty when free. Its holder keeps changing it, and whoever sees it stand
    still for LEASE_SECONDS may take it over; so no two clocks are ever compared."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._beat = backend, 0
        self._who = {"token": uuid.uuid4().hex, "machine": _machine(), "pid": os.getpid()}

    @contextmanager
    def held(self) -> Iterator[Confirm]:
        if (left := _abandoned(self._backend, probing=True)) is None:
            raise _busy(self._backend)
        self._backend.swap(LOCK, left, self._next())
        time.sleep(0.1)  # where a swap is not atomic, a rival's write lands meanwhile
        if not self._ours():
            raise _busy(self._backend)
        done = threading.Event()
        keeper = threading.Thread(target=self._keep, args=[done], daemon=True)
        keeper.start()
        try:
            yield self._confirm
        finally:
            done.set()
            keeper.join(LEASE_SECONDS / 2)  # a server that is away must not delay Ctrl-C

    def _keep(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / _RENEWALS):
            self._replace(self._next())
        self._replace(b"")

    def _replace(self, content: bytes) -> None:
        with suppress(RunError):
            if seen := self._ours():
                self._backend.swap(LOCK, seen, content)

    def _confirm(self) -> None:
        if not self._ours():
            raise RunError(
                f"Another hankelspan driver has taken over the store {self._backend.root}, while "
                "this one was suspended or cut off from it."
            )

    def _ours(self) -> bytes | None:
        seen = self._backend.read(LOCK) or b""
        return seen if str(self._who["token"]).encode() in seen else None

    def _next(self) -> bytes:
        self._beat += 1
        return json.dumps({**self._who, "beat": self._beat}).encode()


def _abandoned(backend: Backend, probing: bool = False) -> bytes | None:
    """What the lock's file holds, or None if its holder lives.

    Looks are counted and not timed, so that a server's absence, when nobody can renew, uses up
    only one. A server that is starting may read before it writes, which `probing` waits out.
    """
    seen = backend.read(LOCK) or b""
    for _ in range(_LOOKS):
        if not seen or _has_died(seen):
            break
        time.sleep(LEASE_SECONDS / _LOOKS)
        if probing:
            backend.write(_PROBE, b"?")
            backend.remove(_PROBE)
        if (now := backend.read(LOCK) or b"") != seen:
            return None if now else now
    return seen


def _has_died(lease: bytes) -> bool:
    """Known at once of a holder on this machine."""
    import psutil

    with suppress(ValueError, LookupError, TypeError):
        holder = json.loads(lease)
        return holder["machine"] == _machine() and not psutil.pid_exists(holder["pid"])
    return False


def _machine() -> str:
    """Where a process id means something: one boot of a host, and one container on it."""
    import psutil

    container = Path("/proc/self/ns/pid")
    inode = container.stat().st_ino if container.exists() else 0
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {inode}"


def _busy(backend: Backend) -> RunError:
    return RunError(
        f"Another hankelspan driver is using the store {backend.root}. "
        f"Wait for it or stop it, or give another {option('store')}."
    )
