"""The SLURM job script. Flags override the SBATCH_ variables, and those Dask's configuration."""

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
from hankelspan.cluster.memory import as_bytes, spare
from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.errors import InputError, option
from hankelspan.options.cluster import Cluster

with interrupts_ignored():  # the import installs a handler that makes Ctrl-C exit 0
    from dask_jobqueue.slurm import SLURMJob

_PLAIN = re.compile(r"[\w.,:+@/-]+")
_MEMORY = re.compile(r"--mem(-per-cpu|-per-gpu)?[= ]\s*(\S+)")
_TIME = re.compile(r"(?:^|\s)(?:--time[= ]|-t)\s*(\S+)")
_NOT_ONE_JOB = re.compile(r"--(array|wait|wrap|test-only|quiet)(=.*)?|-[aWQ].*")
_DEFAULT_WORKER_MEMORY = "4GB"
_MIB = 1 << 20


def configured(key: str) -> Any:
    return dask.config.get(f"jobqueue.slurm.{key}", None)


@dataclass(frozen=True)
class JobShape:
    """One job. `memory` is the value of its --mem, or None where a directive asks for memory,
    since sbatch takes only one such option."""

    cores: int
    processes: int
    worker_memory: int
    memory: str | None
    walltime: str | None

    @classmethod
    def of(cls, cluster: Cluster) -> JobShape:
        _check_text(cluster)
        processes = cluster.workers or configured("processes")
        cores = cluster.cores or configured("cores") or processes or 1
        processes = processes or cores
        if processes > cores and not cluster.workers:
            processes = cores
        if processes > cores:
            raise InputError(
                f"A job has {cores} {option('Cluster.cores')}, too few for {processes} "
                f"{option('Cluster.workers')}."
            )
        whole, request = _job_memory(cluster, cores, processes)
        spare(whole // processes)  # refuses too little
        return cls(cores, processes, whole // processes, request, _walltime(cluster))


def _job_memory(cluster: Cluster, cores: int, processes: int) -> tuple[int, str | None]:
    """The bytes that a job's workers share, and the --mem to ask for."""
    if cluster.memory and cluster.memory_limit:
        raise InputError(
            f"Give a job's {option('Cluster.memory')} or a worker's "
            f"{option('Cluster.memory_limit')}, not both."
        )
    given = _job_bytes(cluster.memory) if cluster.memory else 0
    if cluster.memory_limit:
        given = as_bytes(cluster.memory_limit, option("Cluster.memory_limit")) * processes
    default = as_bytes(_DEFAULT_WORKER_MEMORY, option("Cluster.memory")) * processes
    usual = _job_bytes(configured("memory")) if configured("memory") else default
    if directed := _MEMORY.findall(" ".join(_directives(cluster))):
        per, size = directed[-1]  # 0 is a whole node's memory, which is unknown here
        granted = _job_bytes(re.sub(r"(?i)([kmgt])b?$", r"\1iB", size))
        granted *= {"": 1, "-per-cpu": cores, "-per-gpu": 0}[per]
        return min(filter(None, (given, granted)), default=usual), None
    request = None if given else configured("job-mem")
    return given or usual, request or f"{math.ceil((given or usual) / _MIB)}M"


def _job_bytes(size: str | int) -> int:
    """A bare number is megabytes, as for sbatch, unless it is so large that it must be bytes."""
    count = as_bytes(size, option("Cluster.memory"))
    return count * _MIB if str(size).strip().isdigit() and count < 10**8 else count


def _walltime(cluster: Cluster) -> str | None:
    flagged = [*filter(None, [cluster.walltime]), *_TIME.findall(" ".join(cluster.directives))]
    usual = [configured("walltime"), *_TIME.findall(" ".join(_directives(cluster)))]
    return flagged[-1] if flagged else os.environ.get("SBATCH_TIMELIMIT") or usual[-1]


def _directives(cluster: Cluster) -> list[str]:
    """Those of Dask's configuration, but not for memory if a flag speaks of it, and the flags'."""
    usual = configured("job-extra-directives") or []
    if cluster.memory or cluster.memory_limit or _MEMORY.search(" ".join(cluster.directives)):
        usual = [line for line in usual if not _MEMORY.match(line)]
    return [*usual, *cluster.directives]


def given_options(cluster: Cluster) -> list[str]:
    """What the flags ask of sbatch, as its arguments."""
    named = {
        "partition": cluster.partition,
        "account": cluster.account,
        "time": cluster.walltime,
        "cpus-per-task": cluster.cores,
    }
    options = [f"--{name}={value}" for name, value in named.items() if value]
    return options + [word for line in cluster.directives for word in _words(line)]


def tls_files(folder: Path) -> dict[str, Path]:
    return {name: folder / "scratch" / "tls" / f"{name}.pem" for name in ("ca-file", "cert", "key")}


def job_script(cluster: Cluster, folder: Path, scheduler: str) -> str:
    """The script of a job that serves the address `scheduler`, with its keys under `folder`.
    Paths are quoted. Only the prologue is shell code, and only directives are sbatch's."""
    shape = JobShape.of(cluster)
    arguments = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    arguments += [word for preload in worker_preloads() for word in ("--preload", preload)]
    for name, path in tls_files(folder).items() if cluster.tls else ():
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
        job_cpu=cluster.cores or configured("job-cpu") or shape.cores,
        memory=shape.worker_memory * shape.processes,
        job_mem=shape.memory,
        job_directives_skip=[
            *(configured("job-directives-skip") or []),
            *([] if shape.memory else ["--mem="]),
        ],
        interface=cluster.interface,
        protocol="tls" if cluster.tls else None,
        python=configured("python") or shlex.quote(sys.executable),
        job_extra_directives=_directives(cluster),
        job_script_prologue=[
            *(configured("job-script-prologue") or []),
            *cluster.prologue,
            f'export OMP_NUM_THREADS="{threads}"',  # Dask would make it 1 where it is unset
            "export DASK_DISTRIBUTED__WORKER__MEMORY__SPILL=False",
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
        ],
        worker_extra_args=[*(configured("worker-extra-args") or []), *map(shlex.quote, arguments)],
    )
    return str(job.job_script())


def _check_text(cluster: Cluster) -> None:
    for name in ("partition", "account", "walltime", "interface"):
        value = getattr(cluster, name)
        if value is not None and not _PLAIN.fullmatch(str(value)):
            raise InputError(
                f"{option('Cluster.' + name)} is {value!r}; it may hold letters, digits and "
                ".,:+@/-_ only."
            )
    for directive in cluster.directives:
        if not (directive.startswith("-") and directive.isprintable() and _words(directive)):
            raise InputError(
                f"{option('Cluster.directives')} is {directive!r}; give one sbatch option, "
                "such as --qos=long."
            )
        if any(map(_NOT_ONE_JOB.fullmatch, _words(directive))):
            raise InputError(
                f"{option('Cluster.directives')} is {directive!r}, but sbatch must submit one "
                "job and name it at "
                f"once. Leave it out; {option('Cluster.jobs')} gives more jobs."
            )


def _words(directive: str) -> list[str]:
    """Nothing if a quote is left open."""
    try:
        return shlex.split(directive, comments=True)
    except ValueError:
        return []
