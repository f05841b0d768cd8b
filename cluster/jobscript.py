"""Build the SLURM job script.

Flags override the SBATCH_* variables, which override Dask's `jobqueue.slurm` configuration.
"""

from __future__ import annotations

import math
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask

from hankelspan.cluster.local import worker_preloads
from hankelspan.cluster.memory import memory_limit_bytes, parse_size, usable_memory
from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.errors import InputError, option
from hankelspan.options.cluster import Cluster

with interrupts_ignored():  # the import installs a handler that makes Ctrl-C exit 0
    from dask_jobqueue.slurm import SLURMJob

_SAFE_VALUE = re.compile(r"[\w.,:+@/-]+")
_MEMORY_DIRECTIVE = re.compile(r"--mem(-per-cpu|-per-gpu)?[= ]\s*(\S+)")
_TIME_DIRECTIVE = re.compile(r"(?:^|\s)(?:--time[= ]|-t)\s*(\S+)")
_FORBIDDEN_DIRECTIVE = re.compile(r"--(array|wait|wrap|test-only|quiet)(=.*)?|-[aWQ].*")
_DEFAULT_WORKER_MEMORY = 4_000_000_000
_MIB = 1 << 20


def slurm_config(key: str) -> Any:
    """Return the value of `jobqueue.slurm.KEY` in Dask's configuration, or None."""
    return dask.config.get(f"jobqueue.slurm.{key}", None)


@dataclass(frozen=True)
class JobShape:
    """The resources of one SLURM job.

    `worker_memory` is the bytes for each of its worker `processes`. `memory` is the value of its
    --mem, or None if a directive asks for memory, since sbatch accepts only one such option.
    """

    cores: int
    processes: int
    worker_memory: int
    memory: str | None
    walltime: str | None

    @classmethod
    def of(cls, cluster: Cluster) -> JobShape:
        """Return the resources of one job, from `cluster`, Dask's configuration and the defaults.

        Settings that are unsafe, or give a worker too few cores or too little memory, are refused.
        """
        _check_settings(cluster)
        processes = cluster.workers or slurm_config("processes")
        cores = cluster.cores or slurm_config("cores") or processes or 1
        processes = processes or cores
        if processes > cores and not cluster.workers:
            processes = cores
        if processes > cores:
            raise InputError(
                f"A job has {cores} {option('Cluster.cores')}, too few for {processes} "
                f"{option('Cluster.workers')}."
            )
        job_memory, request = _job_memory(cluster, cores, processes)
        usable_memory(job_memory // processes)  # refuses too little
        return cls(cores, processes, job_memory // processes, request, _walltime(cluster))


def _job_memory(cluster: Cluster, cores: int, processes: int) -> tuple[int, str | None]:
    """Return (the bytes that a job's workers share, the value of its --mem).

    The job has `cores` cores and `processes` workers. The value is None if a directive already asks
    for memory.
    """
    if cluster.memory and cluster.memory_limit:
        raise InputError(
            f"Give a job's {option('Cluster.memory')} or a worker's "
            f"{option('Cluster.memory_limit')}, not both."
        )
    requested = _job_bytes(cluster.memory) if cluster.memory else 0
    if cluster.memory_limit:
        requested = (memory_limit_bytes(cluster) or 0) * processes
    if slurm_config("memory"):
        default = _job_bytes(slurm_config("memory"))
    else:
        default = _DEFAULT_WORKER_MEMORY * processes
    if directives := _MEMORY_DIRECTIVE.findall(" ".join(_directives(cluster))):
        per, size = directives[-1]
        # `granted` is 0 where it is unknown: for --mem=0, a whole node, and for memory per GPU.
        granted = _job_bytes(re.sub(r"(?i)([kmgt])b?$", r"\1iB", size))
        granted *= {"": 1, "-per-cpu": cores, "-per-gpu": 0}[per]
        return min(filter(None, (requested, granted)), default=default), None
    total = requested or default
    configured_request = None if requested else slurm_config("job-mem")
    return total, configured_request or f"{math.ceil(total / _MIB)}M"


def _job_bytes(size: str | int) -> int:
    """Parse a job's memory into bytes. A bare number below 10⁸ means MiB, as it does for sbatch."""
    count = parse_size(size, option("Cluster.memory"))
    return count * _MIB if str(size).strip().isdigit() and count < 10**8 else count


def _walltime(cluster: Cluster) -> str | None:
    """Return the job's time limit from the flags, SBATCH_TIMELIMIT or the configuration."""
    from_flags = [
        *filter(None, [cluster.walltime]),
        *_TIME_DIRECTIVE.findall(" ".join(cluster.directives)),
    ]
    from_config = [
        slurm_config("walltime"),
        *_TIME_DIRECTIVE.findall(" ".join(_directives(cluster))),
    ]
    return from_flags[-1] if from_flags else os.environ.get("SBATCH_TIMELIMIT") or from_config[-1]


def _directives(cluster: Cluster) -> list[str]:
    """Return the extra sbatch options: the configured ones, followed by those from the flags.

    Configured memory directives are dropped if any flag sets the memory.
    """
    from_config = slurm_config("job-extra-directives") or []
    if (
        cluster.memory
        or cluster.memory_limit
        or _MEMORY_DIRECTIVE.search(" ".join(cluster.directives))
    ):
        from_config = [line for line in from_config if not _MEMORY_DIRECTIVE.match(line)]
    return [*from_config, *cluster.directives]


def sbatch_options(cluster: Cluster) -> list[str]:
    """Return any partition, account, walltime, cores and directives that `cluster` sets, as
    arguments for sbatch. Its `memory` setting goes only in the job script."""
    named = {
        "partition": cluster.partition,
        "account": cluster.account,
        "time": cluster.walltime,
        "cpus-per-task": cluster.cores,
    }
    options = [f"--{name}={value}" for name, value in named.items() if value]
    return options + [word for line in cluster.directives for word in _split_directive(line)]


def tls_files(folder: Path) -> dict[str, Path]:
    """Return the paths of a run's TLS files, keyed by NAME in the worker's --tls-NAME flags."""
    return {name: folder / "scratch" / "tls" / f"{name}.pem" for name in ("ca-file", "cert", "key")}


def job_script(cluster: Cluster, folder: Path, scheduler: str) -> str:
    """Return the script of a job whose workers connect to the address `scheduler`.

    The TLS files are expected below `folder`. Paths are quoted: only the prologue is run as shell
    code, and only directives are read as sbatch options.
    """
    shape = JobShape.of(cluster)
    arguments = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    arguments += [word for preload in worker_preloads() for word in ("--preload", preload)]
    if cluster.tls:
        for name, path in tls_files(folder).items():
            arguments += [f"--tls-{name}", str(path)]
    threads = (
        f"${{OMP_NUM_THREADS:-${{OPENBLAS_NUM_THREADS:-${{MKL_NUM_THREADS:-{shape.cores}}}}}}}"
    )
    job = SLURMJob(
        scheduler=shlex.quote(scheduler),
        name='"job$SLURM_JOB_ID"',
        job_name="hankelspan",
        queue=cluster.partition or os.environ.get("SBATCH_PARTITION"),
        account=cluster.account or os.environ.get("SBATCH_ACCOUNT"),
        walltime=shape.walltime,
        cores=shape.processes,  # one task at a time in each; spare cores serve BLAS
        processes=shape.processes,
        job_cpu=cluster.cores or slurm_config("job-cpu") or shape.cores,
        memory=shape.worker_memory * shape.processes,
        job_mem=shape.memory,
        job_directives_skip=[
            *(slurm_config("job-directives-skip") or []),
            *([] if shape.memory else ["--mem="]),
        ],
        interface=cluster.interface,
        protocol="tls" if cluster.tls else None,
        python=slurm_config("python") or shlex.quote(sys.executable),
        job_extra_directives=_directives(cluster),
        job_script_prologue=[
            *(slurm_config("job-script-prologue") or []),
            *cluster.prologue,
            f'export OMP_NUM_THREADS="{threads}"',  # Dask would make it 1 where it is unset
            "export DASK_DISTRIBUTED__WORKER__MEMORY__SPILL=False",
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
        ],
        worker_extra_args=[
            *(slurm_config("worker-extra-args") or []),
            *map(shlex.quote, arguments),
        ],
    )
    return str(job.job_script())


def _check_settings(cluster: Cluster) -> None:
    """Refuse settings that are unsafe in a script, and directives that would break job tracking."""
    for name in ("partition", "account", "walltime", "interface"):
        value = getattr(cluster, name)
        if value is not None and not _SAFE_VALUE.fullmatch(str(value)):
            raise InputError(
                f"{option('Cluster.' + name)} is {value!r}; it may hold letters, digits and "
                ".,:+@/-_ only."
            )
    for directive in cluster.directives:
        if not (
            directive.startswith("-") and directive.isprintable() and _split_directive(directive)
        ):
            raise InputError(
                f"{option('Cluster.directives')} is {directive!r}; give one sbatch option, "
                "such as --qos=long."
            )
    for directive in _directives(cluster):
        if any(map(_FORBIDDEN_DIRECTIVE.fullmatch, _split_directive(directive))):
            raise InputError(
                f"{option('Cluster.directives')} is {directive!r}, but sbatch must submit one "
                "job and return its id at once. "
                f"Leave it out; {option('Cluster.jobs')} gives more jobs."
            )


def _split_directive(directive: str) -> list[str]:
    """Split a directive into words as a shell would. Return [] if a quote is left open."""
    try:
        return shlex.split(directive, comments=True)
    except ValueError:
        return []
