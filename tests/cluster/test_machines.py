"""The limits that a machine sets: threads, memory, and room for compiled kernels."""

import os
import subprocess
import sys

import pytest

from hankelspan.cluster.connect import connect
from hankelspan.cluster.memory import _cgroup_limits
from hankelspan.cluster.pool import Site
from hankelspan.linalg.threads import allowed, blas_threads, using
from hankelspan.options.cluster import Cluster

VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
KERNEL = """
import resource, sys
from hankelspan.compiled import kernel

@kernel
def answer():
    return {}

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(answer())
"""
DESCENT = """
import numpy as np
from hankelspan.sequences.corpus import Corpus
from hankelspan.learners.regressor.descent import Descent
from hankelspan.learners.regressor.fits import Data

chance = np.random.default_rng(0)
corpus = Corpus.encode(chance.choice(list("ab"), (64, 9)).tolist(), "ab")
data = Data(corpus, chance.normal(size=64))
print(Descent(24, 0.1, False).fit(data, data, chance, str).operators.final.tolist())
"""


@pytest.fixture
def unset(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("name", VARIABLES)
def test_a_lone_task_keeps_to_the_threads_of_the_environment(name, unset, monkeypatch):
    with using(2):
        assert allowed.get() == 2
    monkeypatch.setenv(name, "1")
    with using(2):
        assert allowed.get() == blas_threads() == 1


def test_a_local_cluster_sets_no_thread_limit_of_its_own(unset, tmp_path):
    with connect(Cluster(workers=1), Site(tmp_path, "s", tmp_path.exists), print) as pool:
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


def test_kernels_run_when_their_cache_is_full_or_damaged(tmp_path):
    def run(value, quota):
        (tmp_path / "k.py").write_text(KERNEL.format(value))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "k.py", str(quota)]
        return int(subprocess.run(command, env=env, capture_output=True, check=True).stdout)

    assert run(1, 1 << 30) == 1
    (index,) = tmp_path.glob("cache/*/*.nbi")
    assert run(22, index.stat().st_size + 100) == 22  # room for the index, but not the code
    assert run(22, 1 << 30) == 22
    index.write_bytes(b"")
    assert run(22, 1 << 30) == 22


def test_the_run_that_compiles_rounds_as_later_ones_do(tmp_path):
    env, command = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, [sys.executable, "-c", DESCENT]
    first, second = (subprocess.check_output(command, env=env) for _ in range(2))
    assert first == second
    assert list(tmp_path.glob("*/*.nbc"))
