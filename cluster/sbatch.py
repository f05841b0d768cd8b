"""Run sbatch, squeue and scancel, without the environment variables that change their meaning."""

from __future__ import annotations

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hankelspan.errors import RunError, option

# These filter what squeue lists and scancel ends, or point them to another cluster.
_FILTER_PREFIXES = ("SQUEUE_", "SCANCEL_", "SLURM_CLUSTERS")
# These make sbatch block, submit many jobs at once, or ask for memory that workers know nothing of.
_IGNORED_VARIABLES = (
    "SBATCH_WAIT",
    "SBATCH_ARRAY_INX",
    "SBATCH_MEM_PER_NODE",
    "SBATCH_MEM_PER_CPU",
    "SBATCH_MEM_PER_GPU",
)
_TIMEOUT_SECONDS = 120


class JobId(NamedTuple):
    """A SLURM job's number, and its cluster's name, which is empty for the default cluster."""

    number: str
    cluster: str


class JobStatus(NamedTuple):
    """What squeue lists for a job: its state, its comma-separated partitions, and why it waits."""

    state: str
    partitions: str
    reason: str


def submit(script: str, options: Sequence[str], log: Path) -> JobId:
    """Submit a job script whose output goes to `log`, and return the job's id.

    `options` go on sbatch's command line, because only that overrides the SBATCH_* variables.
    """
    # sbatch expands % in a file name, unless the name holds a backslash, which it drops.
    name = str(log)
    name = name.replace("\\", "\\\\") if "\\" in name else name.replace("%", "%%")
    command = "sbatch", "--parsable", f"--error={name}", *options, f"--output={name}"
    env = {key: value for key, value in os.environ.items() if key not in _IGNORED_VARIABLES}
    answer = _run(command, env, script)
    for line in reversed(answer.splitlines()):  # a site's wrapper may print more
        number, _, cluster = line.strip().rpartition(" ")[2].partition(";")
        if number.isdigit():
            return JobId(number, cluster)
    raise RunError(f"sbatch named no job: it printed {answer.strip()!r}.")


def statuses(jobs: Iterable[JobId]) -> dict[JobId, JobStatus]:
    """Return the status of all the user's unfinished jobs on the clusters that `jobs` went to."""
    listed = {}
    for cluster in {job.cluster for job in jobs}:
        options = f"--user={os.getuid()}", "--noheader", "--all", "--format=%i|%T|%P|%r"
        for line in _run_on_cluster("squeue", cluster, options).splitlines():
            number, *fields = line.strip().split("|", 3)
            if len(fields) == 3 and fields[0] != "COMPLETING":
                listed[JobId(number, cluster)] = JobStatus(*fields)
    return listed


def cancel(jobs: Iterable[JobId]) -> None:
    """Cancel jobs, with one scancel call for each cluster."""
    numbers = defaultdict(list)
    for job in jobs:
        numbers[job.cluster].append(job.number)
    for cluster in numbers:
        _run_on_cluster("scancel", cluster, numbers[cluster])


def _run_on_cluster(program: str, cluster: str, arguments: Sequence[str]) -> str:
    """Run squeue or scancel for one cluster, ignoring filter variables, and return its output."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(_FILTER_PREFIXES)}
    if cluster:
        arguments = [f"--clusters={cluster}", *arguments]
    return _run([program, *arguments], env)


def _run(command: Sequence[str], env: dict[str, str], stdin: str = "") -> str:
    """Run a SLURM command and return its standard output. Any failure raises a `RunError`."""
    try:
        process = subprocess.run(
            command,
            input=stdin,
            env=env,
            capture_output=True,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise RunError(
            f"{command[0]} was not found. Run this on a SLURM login node, or use "
            f"{option('cluster', 'local')}."
        ) from None
    except subprocess.TimeoutExpired as error:
        raise RunError(f"{command[0]} gave no answer in {error.timeout:.0f} s.") from None
    except OSError as error:
        raise RunError(f"{command[0]} failed: {error}") from None
    if process.returncode:
        raise RunError(f"{command[0]} refused: {(process.stderr or process.stdout).strip()}")
    return process.stdout
