"""The kernel cache, and the reasons for each workaround in `hankelspan.compiled`.

If a `test_numba_still_*` fails, numba has changed, and that workaround may no longer be needed.
"""

import os
import subprocess
import sys
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from numba.core.caching import FunctionCache
from numba.core.errors import NumbaError

from hankelspan.compiled import bare_kernel, kernel, leading_zeros, trailing_zeros

CONSTANT = 1
KERNEL = """
import resource, sys
from hankelspan.compiled import kernel

@kernel
def answer():
    return {}

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(answer())
"""
READ_ONLY = """
import sys, tempfile

def refusing(dir, real=tempfile.TemporaryFile):
    if dir.startswith(tuple(sys.argv[2:])):
        raise PermissionError(dir)
    return real(dir=dir)

tempfile.TemporaryFile = refusing
"""
DESCENT = """
import numpy as np
from hankelspan.sequences.corpus import Corpus
from hankelspan.learners.regressor.descent import GradientDescent
from hankelspan.learners.regressor.fits import RegressionData

rng = np.random.default_rng(0)
corpus = Corpus.encode(rng.choice(list("ab"), (64, 9)).tolist(), "ab")
data = RegressionData(corpus, rng.normal(size=64))
print(GradientDescent(24, 0.1, False).fit(data, data, rng, str).operators.final.tolist())
"""


def read_constant():
    return CONSTANT


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_numba_still_serves_stale_constants_and_raises_on_a_damaged_cache(
    cache_folder, monkeypatch
):
    assert numba.njit(cache=True)(read_constant)() == 1
    monkeypatch.setitem(globals(), "CONSTANT", 2)
    assert numba.njit(cache=True)(read_constant)() == 1
    (index,) = cache_folder.glob("*/*.nbi")
    index.write_bytes(b"")
    with pytest.raises(EOFError):
        numba.njit(cache=True)(read_constant)()


def test_numba_still_loads_its_compiler_to_read_the_cache(cache_folder):
    context = Mock()
    FunctionCache(read_constant).load_overload((), context)
    context.refresh.assert_called()


def test_numba_still_has_only_private_bit_counts():
    assert numba.njit(lambda n: (leading_zeros(n), trailing_zeros(n)))(8) == (60, 3)
    with pytest.raises(NumbaError):
        numba.njit(lambda n: n.bit_length())(8)


def test_a_kernel_is_loaded_from_the_cache(cache_folder):
    kernel(read_constant)()
    again = kernel(read_constant)
    assert again() == 1
    assert again.stats.cache_hits


def test_two_signatures_share_no_cache_file(cache_folder):
    """Processes that compile them at the same time then cannot write over each other."""
    double = kernel(lambda number: 2 * number)
    assert (double(1), double(0.25)) == (2, 0.5)
    assert len(list(cache_folder.glob("*/*.nbi"))) == 2


def test_a_bare_kernel_is_compiled_without_the_runtime(cache_folder):
    with pytest.raises(NumbaError, match="NRT"):
        bare_kernel(lambda: np.empty(1))()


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


@pytest.mark.parametrize("home", ["writable", "missing"])
def test_a_cache_that_cannot_be_written_is_read_and_a_compilation_is_announced(tmp_path, home):
    """Permissions do not bind root, so the script makes numba's test for writing fail."""
    (tmp_path / "k.py").write_text(READ_ONLY + KERNEL.format(1))
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "shared")}
    env |= {"XDG_CACHE_HOME": str(tmp_path / "home")}

    def announces(*locked):
        command = [sys.executable, tmp_path / "k.py", str(1 << 30), *map(str, locked)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return "Compiling kernels" in done.stderr

    assert announces()
    assert not announces(tmp_path / "shared" if home == "writable" else tmp_path)
