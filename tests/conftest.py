import gc
import json
import logging
import os
from dataclasses import dataclass, replace
from unittest.mock import patch

import pytest
from hypothesis import settings

from hankelspan import cli as command_line
from hankelspan.hankel.selection import plan
from hankelspan.jobs import LEARNERS
from tests.helpers import DATA, LEAF, sentences

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
logging.getLogger("hankelspan.compiled").disabled = True  # whichever test happens to compile
gc.set_threshold(100_000)  # as the command line does: compiling makes many objects

# A bare s3:// URL in a test must reach no host but this one.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL="http://127.0.0.1:9")

_GRAPH_COMMANDS = ("add", "basis", "learn", "resume", "verify", "train")
_LONG_FILES = ("test_docs.py", "test_buckets.py")


def pytest_collection_modifyitems(items):
    """Start the longest files early, so that neither worker is left alone with one at the end.

    `api/` stays first, since it compiles the kernels that the others use.
    """
    items.sort(key=lambda item: (item.path.parent.name != "api", item.path.name not in _LONG_FILES))


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, *words, code=2):
        assert self.code == code, self.err
        assert all(str(word) in self.err for word in words), self.err


@pytest.fixture(autouse=True)
def environment_restored():
    """A test's own Dask cluster sets OMP_NUM_THREADS=1 in this process, for good."""
    with patch.dict(os.environ):
        yield


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in a folder of its own, by default without a cluster."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = list(map(str, arguments))
        if set(words[:2]) & set(_GRAPH_COMMANDS) and "--cluster" not in words:
            words += ["--cluster", "none"]
        capsys.readouterr()
        return Result(command_line.run(words), *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def make(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return make


@pytest.fixture
def text(write):
    return write("text.txt", "\n".join(sentences(300)) + "\n")


@pytest.fixture
def many_leaves(monkeypatch):
    monkeypatch.setattr(plan, "LEAF", LEAF)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip(f"no real corpora at {DATA}; set HANKELSPAN_DATA")
    return DATA


@pytest.fixture
def toy_learners(monkeypatch):
    for kind, job in LEARNERS.items():
        toy = replace(job, learner=f"tests.toy_learner:{kind.capitalize()}")
        monkeypatch.setitem(LEARNERS, kind, toy)
