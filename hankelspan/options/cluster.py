"""The options that say where tasks run."""

from dataclasses import dataclass, replace
from typing import ClassVar

from hankelspan.errors import InputError, option
from hankelspan.options.declaration import Flag, Options, Section, declare, select

_SMALL_INPUT = 32_000_000  # bytes that one process gets through before a cluster would pay
_COUNT = {"least": 1, "most": 100_000}
_REPEATABLE = Flag(type=list[str] | None, default=None, parse=tuple)


@dataclass(frozen=True)
class Cluster(Options):
    """Where tasks run. With "slurm", what is None comes from Dask's `jobqueue.slurm` settings."""

    _prefix: ClassVar[str] = "Cluster."

    kind: str = declare(
        "local",
        "local, slurm, a scheduler's address, none for this process, or auto. auto takes none for "
        "up to 32 MB of input, and local for more or if another cluster option is set.",
        section=Section.RUNNING,
        flag=Flag(default="auto"),
    )
    workers: int | None = declare(
        None, "Worker processes; with slurm, in each job.", section=Section.RUNNING, **_COUNT
    )
    memory_limit: str | int | None = declare(
        None,
        "One worker's memory, such as 4GB.",
        section=Section.RUNNING,
        flag=Flag(type=str | None),
    )
    dashboard: str = declare(
        "127.0.0.1:0",
        "The dashboard's PORT or HOST:PORT, or off. Port 0 is any free one.",
        section=Section.RUNNING,
    )
    report: str | None = declare(
        None,
        "An HTML file for Dask's performance report.",
        section=Section.RUNNING,
        flag=Flag(metavar="PATH"),
    )
    partition: str | None = declare(None, "SLURM's partition.", section=Section.SLURM)
    account: str | None = declare(None, "SLURM's account.", section=Section.SLURM)
    cores: int | None = declare(None, "One job's cores.", section=Section.SLURM, **_COUNT)
    memory: str | None = declare(None, "One job's memory.", section=Section.SLURM)
    walltime: str | None = declare(None, "One job's time limit.", section=Section.SLURM)
    jobs: int | None = declare(
        None, "Jobs to keep running; by default one.", section=Section.SLURM, **_COUNT
    )
    max_jobs: int | None = declare(
        None, "Add jobs up to this number while there is work.", section=Section.SLURM, **_COUNT
    )
    interface: str | None = declare(
        None, "The network interface, such as ib0.", section=Section.SLURM
    )
    directives: tuple[str, ...] = declare(
        (), "More #SBATCH options.", section=Section.SLURM, flag=_REPEATABLE
    )
    prologue: tuple[str, ...] = declare(
        (), "Shell lines that a job runs first.", section=Section.SLURM, flag=_REPEATABLE
    )
    tls: bool = declare(
        True,
        "Encrypt and authenticate the jobs' connections.",
        section=Section.SLURM,
        flag=Flag(negatable=True),
    )

    def __post_init__(self) -> None:
        """Check the cluster's kind and job counts, and that each option suits that kind."""
        if self.kind not in ("auto", "local", "slurm", "none") and ":" not in self.kind:
            raise InputError(
                f"{option('cluster')} is {self.kind!r}; it must be auto, local, slurm, none, or a "
                "scheduler's address such as tcp://host:8786."
            )
        super().__post_init__()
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
        for name, declared in self._declared().items():
            for_slurm = declared.declaration.section == Section.SLURM and name != "tls"
            if for_slurm and getattr(self, name) and self.kind != "slurm":
                raise InputError(
                    f"{option(self._prefix + name)} needs {option('cluster', 'slurm')}."
                )

    def resolved(self, input_bytes: int) -> "Cluster":
        """Return this cluster with "auto" decided: "local" if the job is large or a cluster option
        is set, and otherwise "none". Setting `tls`, or turning the dashboard off, does not count.

        input_bytes: How much the job reads.
        """
        if self.kind != "auto":
            return self
        unset = [
            Cluster("auto", dashboard=address, tls=self.tls)
            for address in (Cluster.dashboard, "off")
        ]
        needs_workers = input_bytes > _SMALL_INPUT or self not in unset
        return replace(self, kind="local" if needs_workers else "none")


Cluster.__doc__ = f"{Cluster.__doc__}\n" + "".join(
    f"\n{each.name}: {each.meaning}" for each in select(Cluster)
)
