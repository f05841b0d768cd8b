"""Keep the wanted number of SLURM jobs in the queue.

dask-jobqueue's `SLURMCluster` is not used, because it only logs a refused submission, and cannot
tell a pending job from one that died.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hankelspan.cluster import sbatch
from hankelspan.cluster.pool import ClusterRefusedError, Notify, Workers, is_executing
from hankelspan.cluster.sbatch import JobId, JobStatus
from hankelspan.cluster.signals import interrupts_deferred, interrupts_ignored
from hankelspan.cluster.watch import ConditionTimer
from hankelspan.errors import RunError, message_of, option

FIRST_PAUSE = 2.0  # seconds between calls of a SLURM command
LONGEST_PAUSE = 120.0
SILENT_SECONDS = 180.0  # a running job without a worker for this long is given up
OUTAGE_SECONDS = 300.0  # a run without a worker ends when SLURM has failed for this long
IDLE_SECONDS = 30.0  # a surplus job is cancelled after this long without a task
_LOG_TAIL_LINES = 6
# SLURM accepts a job that asks for more than one job may ever have, and lets it wait for good.
_PERMANENT_REASONS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+PerJob(Limit)?"
)


@dataclass
class _Backoff:
    """An exponential backoff, since SLURM's manual asks programs not to call it in a loop."""

    pause: float = 0.0
    until: float = 0.0

    def is_due(self) -> bool:
        """Return whether the current pause has ended."""
        return time.monotonic() >= self.until

    def postpone(self, reset: bool = False) -> None:
        """Start a pause twice as long as the last, or with `reset` the shortest one."""
        self.pause = FIRST_PAUSE if reset else min(max(2 * self.pause, FIRST_PAUSE), LONGEST_PAUSE)
        self.until = time.monotonic() + self.pause


@dataclass
class _TrackedJob:
    """What is known of one submitted job. Times are from `time.monotonic`."""

    log: Path
    had_worker: bool = False
    has_worker: bool = False
    running: bool = False  # according to the last squeue
    last_seen: float = field(default_factory=time.monotonic)  # last queued or with a worker
    last_busy: float = field(default_factory=time.monotonic)  # when it last ran a task


@dataclass
class JobKeeper:
    """Keeps `wanted()` jobs in SLURM's queue, and replaces those that end.

    `submit` submits one job, given the path of its log in the folder `logs`. A job with a worker is
    known to be running, so squeue is called only while some job has none.
    """

    submit: Callable[[Path], JobId]
    wanted: Callable[[], int]
    logs: Path
    notify: Notify
    _active: dict[JobId, _TrackedJob] = field(default_factory=dict)
    _any_accepted: bool = False  # by sbatch
    _any_had_worker: bool = False
    _failed_starts: int = 0  # jobs in a row that ended without a worker
    _polls: _Backoff = field(default_factory=_Backoff)
    _submissions: _Backoff = field(default_factory=_Backoff)
    _errors: dict[str, RunError] = field(default_factory=dict)  # of each command's last call
    _outage: ConditionTimer = field(default_factory=ConditionTimer)
    _pending_reasons: str = ""  # as last reported

    def update(self, workers: Workers) -> None:
        """Submit, replace and cancel jobs, given the workers that are connected now.

        Raise a `RunError` if no worker can be expected any more.
        """
        self._record_workers(workers)
        wanted = self.wanted()
        if all(job.has_worker for job in self._active.values()):
            self._errors.pop("squeue", None)
        elif self._polls.is_due():
            self._polls.postpone()
            self._poll_queue(bool(workers), wanted)
        while len(self._active) < wanted and self._submissions.is_due():
            self._submit_job()
        now = time.monotonic()
        idle = [
            job_id for job_id, job in self._active.items() if now - job.last_busy > IDLE_SECONDS
        ]
        idle.sort(key=lambda job_id: self._active[job_id].has_worker)  # pending jobs first
        self._cancel(idle[: max(len(self._active) - wanted, 0)])
        slurm_failing = "squeue" in self._errors or not self._active
        if self._outage.seconds(slurm_failing and not workers) > OUTAGE_SECONDS:
            causes = " ".join(map(message_of, self._errors.values()))
            raise RunError(f"There is no worker, and SLURM keeps failing. {causes}")

    def close(self) -> None:
        """Cancel every job. If that fails, tell the user which may be left."""
        try:
            with interrupts_ignored():
                sbatch.cancel(self._active)
        except RunError as error:
            numbers = " ".join(job_id.number for job_id in self._active)
            self.notify(
                f"These SLURM jobs may be left, and need scancel: {numbers}. {message_of(error)}"
            )

    def _record_workers(self, workers: Workers) -> None:
        """Record which jobs have a worker, and which are running a task.

        A worker's name is "job" and its job's number, with a suffix such as "-0" if the job has
        several.
        """
        busy: dict[str, bool] = {}
        for worker in workers.values():
            number = str(worker["name"]).removeprefix("job").partition("-")[0]
            busy[number] = busy.get(number) or is_executing(worker)
        for job_id, job in self._active.items():
            if job.has_worker and job_id.number not in busy:
                self._polls.postpone(reset=True)
            job.has_worker = job_id.number in busy
            if job.has_worker:
                if not job.had_worker:
                    self._failed_starts = 0
                self._any_had_worker = job.had_worker = True
                job.last_seen = time.monotonic()
                if busy[job_id.number]:
                    job.last_busy = job.last_seen

    def _poll_queue(self, any_worker: bool, wanted: int) -> None:
        """Call squeue, and drop the jobs that have ended or have run too long without a worker.

        If squeue fails, jobs that once had a worker are assumed to be running, and the others are
        left alone. Unless `any_worker` is connected, the reason for the wait is reported, and more
        than `wanted` failed starts in a row raise a `RunError`.
        """
        try:
            listed = sbatch.statuses(self._active)
        except RunError as error:
            self._record_failure("squeue", error)
            listed = {
                job_id: JobStatus("RUNNING", "", "")
                for job_id, job in self._active.items()
                if job.had_worker
            }
            unknown = self._active.keys() - listed.keys()
        else:
            self._errors.pop("squeue", None)
            unknown = set()
        for job_id in self._active.keys() - unknown:
            job = self._active[job_id]
            was_running = job.running
            job.running = job_id in listed and listed[job_id].state == "RUNNING"
            if not (was_running and job.running):
                job.last_seen = time.monotonic()
            if job_id not in listed or time.monotonic() - job.last_seen > SILENT_SECONDS:
                self._replace(job_id, any_worker, wanted)
        if not any_worker:
            self._explain_wait([listed[job_id] for job_id in self._active if job_id in listed])

    def _replace(self, job_id: JobId, any_worker: bool, wanted: int) -> None:
        """Cancel a lost job, so that `update` submits another.

        Raise a `RunError` if there is no worker and more than `wanted` jobs in a row never had one.
        """
        job = self._active[job_id]
        self._cancel([job_id])
        if not job.had_worker:
            self._failed_starts += 1
        if self._failed_starts > wanted and not any_worker:
            raise RunError(
                f"No worker has arrived: {self._failed_starts} SLURM jobs in a row ended "
                f"without one. Check {option('Cluster.prologue')} and "
                f"{option('Cluster.interface')}.{_log_tail(job.log)}"
            )
        if self._failed_starts > wanted:  # others work, but a broken node must not flood the queue
            self._submissions.postpone()
        self.notify(f"SLURM job {job_id.number} has ended; replacing it.")

    def _explain_wait(self, statuses: list[JobStatus]) -> None:
        """Report why jobs are pending, if the reasons have changed.

        Raise `ClusterRefusedError` if no job can ever start, and the run has never had a worker.
        """
        pending = [status for status in statuses if status.state == "PENDING"]
        reasons = ", ".join(sorted({status.reason for status in pending}))
        # A job that may run in several partitions shows the reason of only one.
        doomed = [
            s for s in pending if _PERMANENT_REASONS.fullmatch(s.reason) and "," not in s.partitions
        ]
        if doomed and len(doomed) == len(self._active) and not self._any_had_worker:
            raise ClusterRefusedError(
                f"SLURM will never start these jobs (reason: {reasons}). "
                f"Check {option('Cluster.walltime')}, {option('Cluster.cores')}, "
                f"{option('Cluster.memory')}, {option('Cluster.partition')}, "
                f"{option('Cluster.account')} and {option('Cluster.directives')}."
            )
        if reasons and reasons != self._pending_reasons:
            self.notify(f"Waiting in SLURM's queue (reason: {reasons}).")
        self._pending_reasons = reasons

    def _submit_job(self) -> None:
        """Submit one job, and track it.

        If sbatch fails, raise `ClusterRefusedError` if it has never accepted a job, or else back
        off.
        """
        log = self.logs / f"job-{time.time_ns()}.log"
        try:
            with interrupts_deferred():  # until the job is tracked, and so will be cancelled
                self._active[self.submit(log)] = _TrackedJob(log)
        except RunError as error:
            if not self._any_accepted:
                raise ClusterRefusedError(message_of(error)) from None
            self._record_failure("sbatch", error)
            self._submissions.postpone()
        else:
            self._any_accepted = True
            self._errors.pop("sbatch", None)
            self._polls.postpone(reset=True)

    def _record_failure(self, command: str, error: RunError) -> None:
        """Remember that a SLURM command failed, and report it unless its last call failed too."""
        if command not in self._errors:
            self.notify(f"The run continues and will try again, but {message_of(error)}")
        self._errors[command] = error

    def _cancel(self, ids: list[JobId]) -> None:
        """Cancel jobs and stop tracking them, even if scancel fails."""
        with suppress(RunError):  # a job that is left ends by itself once the scheduler is gone
            sbatch.cancel(ids)
        for job_id in ids:
            del self._active[job_id]


def _log_tail(log: Path) -> str:
    """Return the end of a job's log, or a hint if it is empty, to append to an error message."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    if not lines:
        return f" The last one wrote no log: can the nodes write to {log.parent}?"
    return f" The last one's log, {log}, ends:" + "".join(
        f"\n  {line}" for line in lines[-_LOG_TAIL_LINES:]
    )
