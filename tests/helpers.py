"""Sample data, real processes, and the tools that some tests need."""

import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from hankelspan.errors import InputError, as_flags, message_of

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HANKELSPAN_DATA", ROOT.parent / "shared" / "data"))
LEAF = 250  # cuts the sample text into enough leaves to be merged
LEARN = "--kind", "automaton", "-T", 5, "--states", 8, "--json"
WORDS = "the a cat dog bird sees hears chases small old red near under and then".split()  # noqa: SIM905


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(2, 7))) for _ in range(count)]


def missing(reason):
    """Skip, unless this is a run in which every tool has to be there."""
    (pytest.fail if os.environ.get("HANKELSPAN_REQUIRE_TOOLS") else pytest.skip)(reason)


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(f"no {name}")


def start(*arguments, env=None, **options):
    """hankelspan as a process of its own, in a group of its own."""
    command = [sys.executable, "-m", "hankelspan", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, **(env or {})}
    return psutil.Popen(command, env=environment, start_new_session=True, **{**pipes, **options})


def sabotage(folder, **orders):
    """The environment in which workers follow `orders`: see saboteur.py."""
    preload = repr([str(Path(__file__).with_name("saboteur.py"))])
    given = {f"SABOTAGE_{name.upper()}": str(value) for name, value in orders.items()}
    return {"DASK_DISTRIBUTED__WORKER__PRELOAD": preload, "SABOTAGE_FOLDER": str(folder), **given}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def checkpoints(store):
    """Each checkpoint's identity on disk, which changes if it is written again."""
    sums = Path(store).glob("checkpoints/*/zarr.json")
    return {file.parent.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in sums}


def results(store):
    """The checksums of what exact arithmetic decides."""
    sums = {f.parent.name: f.read_text() for f in Path(store).glob("checkpoints/*/zarr.json")}
    return {name: sums[name] for name in sums if name.startswith(("basis", "blocks"))}


@contextmanager
def refused(pattern):
    """Expect an `InputError` whose message, as the command line spells it, matches `pattern`."""
    with pytest.raises(InputError) as caught:
        yield
    message = as_flags(message_of(caught.value))
    assert re.search(pattern, message), message
