"""Keep SLURM jobs in the queue.

dask-jobqueue's own cluster is not used for this, because it only logs a refusal, and cannot tell
a job that waits from one that died.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hankelspan.cluster import sbatch
from hankelspan.cluster.pool import Notify, Refused, Workers
from hankelspan.cluster.sbatch import JobId, Status
from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.cluster.watch import Spell
from hankelspan.errors import RunError, message_of, option

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 120.0
SILENT_SECONDS = 180.0  # a running job without a worker for this long is given up
OUTAGE_SECONDS = 300.0  # a run without a worker ends when SLURM has failed for this long
IDLE_SECONDS = 30.0
# SLURM accepts a job that asks for more than one job may ever have, and lets it wait for good.
_HOPELESS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+PerJob(Limit)?"
)


@dataclass
class _Backoff:
    """Spaces calls ever wider, since SLURM's manual asks programs not to call it in a loop."""

    pause: float = 0.0
    until: float = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self.until

    def wait(self, afresh: bool = False) -> None:
        self.pause = FIRST_PAUSE if afresh else min(max(2 * self.pause, FIRST_PAUSE), LONGEST_PAUSE)
        self.until = time.monotonic() + self.pause


@dataclass
class _Job:
    log: Path
    served: bool = False  # whether it has ever had a worker
    serving: bool = False
    running: bool = False  # when squeue last listed it
    heard: float = field(default_factory=time.monotonic)  # when it last waited or had a worker
    busy: float = field(default_factory=time.monotonic)


@dataclass
class Jobs:
    """Keeps `wanted()` jobs in the queue, replacing those that end. `submit` takes a log's path.

    A job with a worker is known to run, so `squeue` is called only while some job has none.
    """

    submit: Callable[[Path], JobId]
    wanted: Callable[[], int]
    logs: Path
    notify: Notify
    _active: dict[JobId, _Job] = field(default_factory=dict)
    _accepted: bool = False  # whether sbatch has ever taken a job
    _served: bool = False  # whether any job has ever had a worker
    _barren: int = 0  # jobs in a row that ended without a worker
    _polls: _Backoff = field(default_factory=_Backoff)
    _submissions: _Backoff = field(default_factory=_Backoff)
    _errors: dict[str, RunError] = field(default_factory=dict)  # of each command's last call
    _outage: Spell = field(default_factory=Spell)
    _waiting: str = ""

    def supply(self, workers: Workers) -> None:
        self._hear(workers)
        wanted = self.wanted()
        if all(job.serving for job in self._active.values()):
            self._errors.pop("squeue", None)
        elif self._polls.due():
            self._polls.wait()
            self._review(bool(workers), wanted)
        while len(self._active) < wanted and self._submissions.due():
            self._add()
        now = time.monotonic()
        idle = [id for id, job in self._active.items() if now - job.busy > IDLE_SECONDS]
        idle.sort(key=lambda id: self._active[id].serving)  # those that still wait go first
        self._cancel(idle[: max(len(self._active) - wanted, 0)])
        blind = "squeue" in self._errors or not self._active
        if self._outage.seconds(blind and not workers) > OUTAGE_SECONDS:
            causes = " ".join(map(str, self._errors.values()))
            raise RunError(f"There is no worker, and SLURM keeps failing. {causes}")

    def close(self) -> None:
        try:
            with interrupts_ignored():
                sbatch.cancel(self._active)
        except RunError as error:
            numbers = " ".join(id.number for id in self._active)
            self.notify(
                f"These SLURM jobs may be left, and need scancel: {numbers}. {message_of(error)}"
            )

    def _hear(self, workers: Workers) -> None:
        busy: dict[str, bool] = {}
        for worker in workers.values():
            number = str(worker["name"]).removeprefix("job").partition("-")[0]
            running = worker["metrics"].get("task_counts", {}).get("executing")
            busy[number] = busy.get(number) or bool(running)
        for id, job in self._active.items():
            if job.serving and id.number not in busy:
                self._polls.wait(afresh=True)
            job.serving = id.number in busy
            if job.serving:
                self._barren *= job.served
                self._served, job.served, job.heard = True, True, time.monotonic()
                job.busy = job.heard if busy[id.number] else job.busy

    def _review(self, any_worker: bool, wanted: int) -> None:
        try:
            listed = sbatch.statuses(self._active)
        except RunError as error:
            self._failed("squeue", error)
            listed = {id: Status("RUNNING", "", "") for id, j in self._active.items() if j.served}
            unknown = self._active.keys() - listed.keys()
        else:
            self._errors.pop("squeue", None)
            unknown = set()
        for id in self._active.keys() - unknown:
            job = self._active[id]
            ran, job.running = job.running, id in listed and listed[id].state == "RUNNING"
            if not (ran and job.running):
                job.heard = time.monotonic()
            if id not in listed or time.monotonic() - job.heard > SILENT_SECONDS:
                self._replace(id, any_worker, wanted)
        if not any_worker:
            self._explain_wait([listed[id] for id in self._active if id in listed])

    def _replace(self, id: JobId, any_worker: bool, wanted: int) -> None:
        job = self._active[id]
        self._cancel([id])
        self._barren += not job.served
        if self._barren > wanted and not any_worker:
            raise RunError(
                f"No worker has arrived: {self._barren} SLURM jobs in a row ended without one. "
                f"Check {option('Cluster.prologue')} and "
                f"{option('Cluster.interface')}.{_last_words(job.log)}"
            )
        if self._barren > wanted:  # others work, but a broken node must not flood the queue
            self._submissions.wait()
        self.notify(f"SLURM job {id.number} has ended; replacing it.")

    def _explain_wait(self, statuses: list[Status]) -> None:
        pending = [status for status in statuses if status.state == "PENDING"]
        reasons = ", ".join(sorted({status.reason for status in pending}))
        # A job that may run in several partitions shows the reason of only one.
        doomed = [s for s in pending if _HOPELESS.fullmatch(s.reason) and "," not in s.partitions]
        if doomed and len(doomed) == len(self._active) and not self._served:
            raise Refused(
                f"SLURM will never start these jobs (reason: {reasons}). "
                f"Check {option('Cluster.walltime')}, {option('Cluster.cores')}, "
                f"{option('Cluster.memory')}, {option('Cluster.partition')}, "
                f"{option('Cluster.account')} and {option('Cluster.directives')}."
            )
        if reasons and reasons != self._waiting:
            self.notify(f"Waiting in SLURM's queue (reason: {reasons}).")
        self._waiting = reasons

    def _add(self) -> None:
        log = self.logs / f"job-{time.time_ns()}.log"
        try:
            with interrupts_ignored():
                self._active[self.submit(log)] = _Job(log)
        except RunError as error:
            if not self._accepted:
                raise Refused(message_of(error)) from None
            self._failed("sbatch", error)
            self._submissions.wait()
        else:
            self._accepted = True
            self._errors.pop("sbatch", None)
            self._polls.wait(afresh=True)

    def _failed(self, command: str, error: RunError) -> None:
        if command not in self._errors:
            self.notify(f"The run goes on, and will try again, but {message_of(error)}")
        self._errors[command] = error

    def _cancel(self, ids: list[JobId]) -> None:
        with suppress(RunError):  # a job that is left ends by itself once the scheduler is gone
            sbatch.cancel(ids)
        for id in ids:
            del self._active[id]


def _last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    if not lines:
        return f" The last one wrote no log: can the nodes write to {log.parent}?"
    return f" The last one's log, {log}, ends:" + "".join(f"\n  {line}" for line in lines[-6:])
