"""The lock that gives a store one driver: `flock` where it is available, and otherwise a lease."""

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
from hankelspan.storage.durable import write_errors

LOCK = "lock"
LEASE_SECONDS = 10.0
_PROBE = ".probe"
_RENEWALS_PER_LEASE = 8
_POLLS_PER_LEASE = 20
_FLOCK_ATTEMPTS = 6
_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL

ConfirmLock = Callable[[], None]


def hold_lock(backend: Backend) -> AbstractContextManager[ConfirmLock]:
    """Return a context manager that holds the store's lock, or raises if another driver has it.

    It yields a function that raises a `RunError` if the lock has since been lost.
    """
    if isinstance(backend, Bucket):  # a request that hangs must leave time for another
        return _Lease(replace(backend, timeout=LEASE_SECONDS / 4)).hold()
    assert isinstance(backend, Disk)
    return _hold_flock(backend)


def is_held(backend: Backend) -> bool:
    """Return whether a live driver holds the lock. With a lease, this may take `LEASE_SECONDS`."""
    if isinstance(backend, Disk):
        with suppress(OSError), (backend.root / LOCK).open("rb") as file:
            if (acquired := _try_flock(file.fileno(), shared=True)) is not None:
                return not acquired
    return _wait_for_expiry(backend) is None


@contextmanager
def _hold_flock(disk: Disk) -> Iterator[ConfirmLock]:
    """Hold the lock file with `flock`, or with a lease if the file system has no `flock`.

    The system releases a `flock` however the process ends.
    """
    with write_errors(disk.root):
        descriptor = os.open(disk.root / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        with write_errors(disk.root):
            acquired = _try_flock(descriptor, shared=False)
        if acquired:
            yield lambda: None
            return
    finally:
        os.close(descriptor)
    if acquired is not None:
        raise _busy_error(disk)
    with _Lease(disk).hold() as confirm:
        yield confirm


def _try_flock(descriptor: int, shared: bool) -> bool | None:
    """Try to take a `shared` or an exclusive `flock` on an open file.

    Return whether that succeeded, or None if `flock` is not supported. It retries for long enough
    that a `status` command can release its shared lock.
    """
    try:
        import fcntl
    except ImportError:
        return None
    for _ in range(_FLOCK_ATTEMPTS):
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
    """A lock that its holder renews by rewriting the lock file, which is empty when free.

    Whoever sees the file unchanged for `LEASE_SECONDS` may take it over, so the clocks of two
    machines are never compared.
    """

    def __init__(self, backend: Backend) -> None:
        """Prepare a lease on `backend`'s lock file with a new random token, without taking it."""
        self._backend = backend
        self._beat = 0
        self._holder = {"token": uuid.uuid4().hex, "machine": _machine_id(), "pid": os.getpid()}

    @contextmanager
    def hold(self) -> Iterator[ConfirmLock]:
        """Acquire the lease, renew it in a thread during the block, and then release it.

        Raises a `RunError` if another driver has it. Yields a function that raises one if the lease
        has since been lost.
        """
        if (expired := _wait_for_expiry(self._backend, probing=True)) is None:
            raise _busy_error(self._backend)
        self._backend.compare_and_swap(LOCK, expired, self._next_record())
        time.sleep(0.1)  # where a swap is not atomic, a rival's write lands meanwhile
        if not self._read_if_ours():
            raise _busy_error(self._backend)
        done = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=[done], daemon=True)
        renewer.start()
        try:
            yield self._confirm
        finally:
            done.set()
            renewer.join(LEASE_SECONDS / 2)  # a server that is away must not delay Ctrl-C

    def _renew_until(self, done: threading.Event) -> None:
        """Renew the lease periodically until `done` is set, and then release it."""
        while not done.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            self._write_if_ours(self._next_record())
        self._write_if_ours(b"")

    def _write_if_ours(self, content: bytes) -> None:
        """Replace the lock file's content if we still hold the lease. Failures are ignored."""
        with suppress(RunError):
            if record := self._read_if_ours():
                self._backend.compare_and_swap(LOCK, record, content)

    def _confirm(self) -> None:
        """Raise a `RunError` if another driver has taken the lease over."""
        if not self._read_if_ours():
            raise RunError(
                f"Another hankelspan driver has taken over the store {self._backend.root}, while "
                "this one was suspended or cut off from it."
            )

    def _read_if_ours(self) -> bytes | None:
        """Return the lock file's content if it holds our token, and otherwise None."""
        record = self._backend.read(LOCK) or b""
        return record if str(self._holder["token"]).encode() in record else None

    def _next_record(self) -> bytes:
        """Return new content for the lock file: our identity and the next heartbeat number."""
        self._beat += 1
        return json.dumps({**self._holder, "beat": self._beat}).encode()


def _wait_for_expiry(backend: Backend, probing: bool = False) -> bytes | None:
    """Watch the lock file. Return its content once it is free or expired, or None if it is renewed.

    Polls are counted, not timed, so a server outage, during which nobody can renew, uses up only
    one. A restarting server may accept reads before writes; with `probing`, each poll first waits
    for a write to succeed.
    """
    record = backend.read(LOCK) or b""
    for _ in range(_POLLS_PER_LEASE):
        if not record or _holder_has_died(record):
            break
        time.sleep(LEASE_SECONDS / _POLLS_PER_LEASE)
        if probing:
            backend.write(_PROBE, b"?")
            backend.remove(_PROBE)
        if (latest := backend.read(LOCK) or b"") != record:
            return None if latest else latest
    return record


def _holder_has_died(lease: bytes) -> bool:
    """Return whether a lease's holder was a process on this machine that no longer exists."""
    import psutil

    with suppress(ValueError, LookupError, TypeError):
        holder = json.loads(lease)
        return holder["machine"] == _machine_id() and not psutil.pid_exists(holder["pid"])
    return False


def _machine_id() -> str:
    """Identify the scope of this process's id: the host, its boot time and the pid namespace."""
    import psutil

    container = Path("/proc/self/ns/pid")
    inode = container.stat().st_ino if container.exists() else 0
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {inode}"


def _busy_error(backend: Backend) -> RunError:
    """Return the error for a store that another driver holds."""
    return RunError(
        f"Another hankelspan driver is using the store {backend.root}. "
        f"Wait for it or stop it, or give another {option('store')}."
    )
