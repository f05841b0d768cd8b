"""A scheduler in this process, and workers as SLURM jobs."""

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

from hankelspan.cluster.jobs import Jobs
from hankelspan.cluster.jobscript import JobShape, configured, given_options, job_script, tls_files
from hankelspan.cluster.local import scheduler
from hankelspan.cluster.memory import spare
from hankelspan.cluster.pool import REMOTE_RETRIES, Notify, Pool, Site
from hankelspan.cluster.sbatch import submit
from hankelspan.cluster.watch import Watch
from hankelspan.errors import InputError, option
from hankelspan.limits import gigabytes
from hankelspan.options.cluster import Cluster


@contextmanager
def slurm_pool(cluster: Cluster, site: Site, notify: Notify) -> Iterator[Pool]:
    shape, logs = JobShape.of(cluster), site.folder / "logs"
    least = cluster.jobs or 1
    most = cluster.max_jobs or least
    description = (
        f"SLURM, {f'{least} to {most}' if most > least else least} × {shape.processes} workers "
        f"of {gigabytes(shape.worker_memory)}, with a walltime of {shape.walltime or 'the default'}"
    )
    options = dict(configured("scheduler-options") or {})
    host = _host(options.pop("interface", None) or cluster.interface, options.pop("host", None))
    with (
        _keys(site.folder) if cluster.tls else nullcontext() as security,
        scheduler(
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
        wanted = partial(_jobs_wanted, client, shape.processes, least, most)
        logs.mkdir(parents=True, exist_ok=True)
        submit_one = partial(submit, script, given_options(cluster))
        with closing(Jobs(submit_one, wanted, logs, notify)) as jobs:
            memory = spare(shape.worker_memory)
            pool = Pool(client, memory, description, retries=REMOTE_RETRIES, dashboard=dashboard)
            Watch(pool, client, jobs.supply, site).tend()
            yield pool


def _jobs_wanted(client: Client, processes: int, least: int, most: int) -> int:
    def runnable(dask_scheduler: Any) -> int:
        groups = dask_scheduler.task_groups.values()
        return sum(
            g.states[state] for g in groups for state in ("queued", "no-worker", "processing")
        )

    needed = math.ceil(client.run_on_scheduler(runnable) / processes) if most > least else least
    return min(max(needed, least), most)


def _host(interface: str | None, host: str | None) -> str:
    interface = interface or configured("interface")
    try:
        if host or not interface:
            return socket.gethostbyname(host or socket.gethostname())
        return str(get_ip_interface(interface))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The scheduler has no address ({error}). Check {option('Cluster.interface')}."
        ) from None


@contextmanager
def _keys(folder: Path) -> Iterator[Security]:
    """A key for this run alone, readable by its user alone."""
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
