"""Run a Dask scheduler in this process, and workers as SLURM jobs."""

from __future__ import annotations

import math
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, Security
from distributed.utils import get_ip_interface

from hankelspan.cluster.jobs import JobKeeper
from hankelspan.cluster.jobscript import (
    JobShape,
    job_script,
    sbatch_options,
    slurm_config,
    tls_files,
)
from hankelspan.cluster.local import start_scheduler
from hankelspan.cluster.memory import usable_memory
from hankelspan.cluster.pool import REMOTE_RETRIES, Notify, Pool, StoreLocation
from hankelspan.cluster.sbatch import submit
from hankelspan.cluster.watch import Watcher
from hankelspan.errors import InputError, option
from hankelspan.limits import format_bytes
from hankelspan.options.cluster import Cluster


@contextmanager
def slurm_pool(cluster: Cluster, site: StoreLocation, notify: Notify) -> Iterator[Pool]:
    """Start a Dask scheduler, submit SLURM worker jobs, and yield their pool; cancel on exit.

    `site` is the store that workers must be able to reach, and `notify` shows status messages.
    """
    shape = JobShape.of(cluster)
    logs = site.folder / "logs"
    min_jobs = cluster.jobs or 1
    max_jobs = cluster.max_jobs or min_jobs
    job_count = f"{min_jobs} to {max_jobs}" if max_jobs > min_jobs else min_jobs
    description = (
        f"SLURM, {job_count} × {shape.processes} workers "
        f"of {format_bytes(shape.worker_memory)}, with a walltime of "
        f"{shape.walltime or 'the default'}"
    )
    options = dict(slurm_config("scheduler-options") or {})
    host = _scheduler_host(
        options.pop("interface", None) or cluster.interface, options.pop("host", None)
    )
    with (
        _temporary_tls_keys(site.folder) if cluster.tls else nullcontext() as security,
        start_scheduler(
            cluster,
            site.folder,
            security,
            n_workers=0,
            host=host,
            scheduler_port=options.pop("port", 0),
            scheduler_kwargs=options,
        ) as (client, dashboard),
    ):
        script = job_script(cluster, site.folder, client.scheduler_info()["address"])
        wanted = partial(_jobs_wanted, client, shape.processes, min_jobs, max_jobs)
        logs.mkdir(parents=True, exist_ok=True)
        submit_one = partial(submit, script, sbatch_options(cluster))
        with closing(JobKeeper(submit_one, wanted, logs, notify)) as jobs:
            memory = usable_memory(shape.worker_memory)
            pool = Pool(client, memory, description, retries=REMOTE_RETRIES, dashboard=dashboard)
            Watcher(pool, client, jobs.update, site).poll()
            yield pool


def _jobs_wanted(client: Client, processes: int, min_jobs: int, max_jobs: int) -> int:
    """Return how many jobs of `processes` workers the runnable tasks need, within the bounds."""

    def count_runnable(dask_scheduler: Any) -> int:
        """Count the tasks that are running or only waiting for a worker."""
        groups = dask_scheduler.task_groups.values()
        return sum(
            g.states[state] for g in groups for state in ("queued", "no-worker", "processing")
        )

    needed = (
        math.ceil(client.run_on_scheduler(count_runnable) / processes)
        if max_jobs > min_jobs
        else min_jobs
    )
    return min(max(needed, min_jobs), max_jobs)


def _scheduler_host(interface: str | None, host: str | None) -> str:
    """Return the IP address to listen on: that of `host`, of `interface`, or of the hostname."""
    interface = interface or slurm_config("interface")
    try:
        if host or not interface:
            return socket.gethostbyname(host or socket.gethostname())
        return str(get_ip_interface(interface))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The scheduler has no address ({error}). Check {option('Cluster.interface')}."
        ) from None


@contextmanager
def _temporary_tls_keys(folder: Path) -> Iterator[Security]:
    """Write new TLS keys to files that only the user can read, and delete them on exit."""
    security, files = Security.temporary(), tls_files(folder)
    files["key"].parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        for name, text in security.get_tls_config_for_role("worker").items():
            if file := files.get(name.replace("_", "-")):
                file.touch(mode=0o600)
                file.write_text(text)
        yield security
    finally:
        for file in files.values():
            file.unlink(missing_ok=True)
