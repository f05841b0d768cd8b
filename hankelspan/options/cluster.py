"""Where tasks run."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hankelspan.errors import InputError, option
from hankelspan.options.checks import check_whole

_SMALL_INPUT = 32_000_000  # bytes that one process gets through before a cluster would pay


@dataclass(frozen=True)
class Cluster:
    """Where tasks run. With "slurm", what is None comes from Dask's `jobqueue.slurm` settings.

    kind: "local", "slurm", a scheduler's address, "none" for this process, or "auto" for "none"
        on small jobs and "local" on the others.
    workers: Worker processes; with "slurm", in each job.
    memory_limit: One worker's memory, such as "4GB".
    dashboard: The dashboard's port or "host:port", or "off".
    report: A file for Dask's performance report.
    partition: SLURM's partition.
    account: SLURM's account.
    cores: One job's cores.
    memory: One job's memory.
    walltime: One job's time limit.
    jobs: Jobs to keep running.
    max_jobs: Let the number of jobs follow the work, from `jobs` up to this.
    interface: The network interface, such as "ib0".
    directives: More #SBATCH options.
    prologue: Shell lines that a job runs first.
    tls: Encrypt and authenticate the jobs' connections.
    """

    kind: str = "local"
    workers: int | None = None
    memory_limit: str | int | None = None
    dashboard: str = "127.0.0.1:0"
    report: str | None = None
    partition: str | None = None
    account: str | None = None
    cores: int | None = None
    memory: str | None = None
    walltime: str | None = None
    jobs: int | None = None
    max_jobs: int | None = None
    interface: str | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()
    tls: bool = True

    def __post_init__(self) -> None:
        if self.kind not in ("auto", "local", "slurm", "none") and ":" not in self.kind:
            raise InputError(
                f"{option('cluster')} is {self.kind!r}; it must be auto, local, slurm, none, or a "
                "scheduler's address such as tcp://host:8786."
            )
        check_whole(self, 1, "workers", "cores", "jobs", "max_jobs", most=100_000)
        if self.max_jobs is not None and self.max_jobs < (self.jobs or 1):
            raise InputError(
                f"{option('Cluster.max_jobs', self.max_jobs)} is below "
                f"{option('Cluster.jobs', self.jobs)}."
            )
        if self.report and self.kind == "none":
            raise InputError(
                f"{option('Cluster.report')} needs a Dask cluster; leave out "
                f"{option('cluster', 'none')}."
            )
        slurm_only = "partition account cores memory walltime jobs max_jobs interface prologue"
        given = [option(f"Cluster.{name}") for name in slurm_only.split() if getattr(self, name)]
        if self.kind != "slurm" and (given or self.directives):
            first = given[0] if given else option("Cluster.directives")
            raise InputError(f"{first} needs {option('cluster', 'slurm')}.")

    def resolved(self, input_bytes: int) -> Cluster:
        """This cluster with "auto" decided: "local" if the job is large or a setting speaks of a
        cluster, and otherwise "none".

        input_bytes: How much the job reads.
        """
        if self.kind != "auto":
            return self
        plain = (
            Cluster("auto", dashboard=where, tls=self.tls) for where in (Cluster.dashboard, "off")
        )
        wanted = input_bytes > _SMALL_INPUT or self not in plain
        return replace(self, kind="local" if wanted else "none")
