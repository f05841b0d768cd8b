"""The limits that a machine sets: threads and memory."""

import os

import pytest

from hankelspan.cluster.connect import connect
from hankelspan.cluster.memory import _cgroup_limits
from hankelspan.cluster.pool import StoreLocation
from hankelspan.linalg.threads import allowed_threads, blas_threads, limit_threads
from hankelspan.options.cluster import Cluster

VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


@pytest.fixture
def unset(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("name", VARIABLES)
def test_a_lone_task_keeps_to_the_threads_of_the_environment(name, unset, monkeypatch):
    with limit_threads(2):
        assert allowed_threads.get() == 2
    monkeypatch.setenv(name, "1")
    with limit_threads(2):
        assert allowed_threads.get() == blas_threads() == 1


def test_a_local_cluster_sets_no_thread_limit_of_its_own(unset, tmp_path):
    with connect(Cluster(workers=1), StoreLocation(tmp_path, "s", tmp_path.exists), print) as pool:
        assert pool.client.submit(os.getpid).result() != os.getpid()
    assert not os.environ.keys() & set(VARIABLES)


@pytest.mark.parametrize(
    ("listing", "file"),
    [
        ("0::/job/step\n", "job/memory.max"),
        ("4:memory:/job/step\n", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, listing, file):
    groups = {file: "1000\n", "job/step/memory.max": "max\n", "other/memory.max": "5\n"}
    files = {f"sys/fs/cgroup/{name}": text for name, text in groups.items()}
    for name, text in {"proc/self/cgroup": listing, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(_cgroup_limits(tmp_path)) == [1000]
