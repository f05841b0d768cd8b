"""The list of kernels, and the helpers that compile them ahead of a job."""

import os
import subprocess
import sys

import psutil
import pytest

import hankelspan
from hankelspan.jobs import job_named
from hankelspan.pipeline import kernels
from tests import rehearsals

AHEAD = """
import time
import dask.system, psutil
from hankelspan.cluster import memory
from hankelspan.pipeline import kernels

dask.system.CPU_COUNT, memory.MEMORY_PER_CORE = 2, 1
first, *_, last = kernels.listed("learn")
with kernels.compiling_ahead("learn", "none"):
    assert not psutil.Process().children()
    kernels.load([first])
    (helper,) = psutil.Process().children()
    while kernels.missing([last]):
        assert helper.status() != psutil.STATUS_ZOMBIE
        time.sleep(0.05)
assert not helper.is_running()
kernels.load([last])
assert last.kernel.stats.cache_hits and not last.kernel.stats.cache_misses
assert kernels.missing(kernels.listed("learn"))
"""


def test_compile_leaves_no_job_anything_to_compile():
    """If this fails after a change to a kernel's arguments, run `python -m tests.rehearsals`."""
    hankelspan.compile_kernels()
    assert kernels.missing(kernels.listed()) == []
    called = set(rehearsals.called_by("everything"))
    assert len(called) > 100
    assert called <= {(row.name, row.types) for row in kernels.listed()}


def test_the_list_names_jobs_as_their_runs_do():
    for job in rehearsals.JOBS.keys() - {kernels.WORKERS, "distill"}:
        assert job_named(job)
        assert kernels.listed(job)


def test_a_helper_starts_at_the_first_compilation_and_ends_with_the_job(tmp_path):
    (tmp_path / "numba.py").write_text("raise SystemExit('a file of the user')")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-P", "-c", AHEAD], env=environment, cwd=tmp_path, check=True)


@pytest.mark.parametrize("cluster", ["none", "local"])
def test_no_helper_starts_once_the_kernels_are_compiled(cluster):
    hankelspan.compile_kernels()
    before = psutil.Process().children()
    with kernels.compiling_ahead("learn", cluster):
        kernels.load(kernels.listed("learn"))
        assert psutil.Process().children() == before
