"""Kill drivers and workers and damage checkpoints at random moments of a `basis` and an `add`, on
disk and on S3 at once, and compare every result with a quiet run's."""

import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.bench import Bench
from benchmarks.measure import command, command_line
from hankelspan.errors import RunError
from hankelspan.storage.store import Store
from tests.s3_server import BUCKET, S3Server

HANG_SECONDS = 120
_CLUSTER = "--cluster", "local", "--workers", 2
# One command's share. Dask gives up on a task that a fourth worker dies with.
_BLOWS = ["driver", *["worker"] * 3, *["damage"] * 5]


@dataclass(frozen=True)
class Step:
    """What a command did when it was left in peace."""

    tasks: int
    result: bytes


@dataclass
class Victim:
    """A store, and a command that is being run on it until it ends by itself."""

    store: Store
    words: list[object]
    rng: random.Random
    damaged: set[str] = field(default_factory=set)
    killed: set[psutil.Process] = field(default_factory=set)

    def endure(self, blows: list[str], tasks: int) -> Counter[str]:
        """Strike each blow once a random number of the command's `tasks` have been done."""
        tally, seen = Counter[str](), set(self.store.checkpoints.names())
        before = len(seen)
        moments = sorted(self.rng.randint(1, max(2 * tasks // 3, 1)) for _ in blows)
        with tempfile.TemporaryFile() as self._log:
            self._start(self.words)
            for blow, moment in zip(blows, moments, strict=True):
                while self._running() and len(seen) - before < moment:
                    time.sleep(0.05)
                    seen.update(self.store.checkpoints.names())
                tally[blow] += self._running() and getattr(self, f"_strike_{blow}")()
            while self._running():
                time.sleep(0.05)
            if self._driver.poll() is None:
                tally["hangs"] += 1
                self._driver.kill()
            elif self._driver.returncode:
                tally["failed"] += 1
                self._log.seek(0)
                print(self._log.read().decode())
        return tally

    def _start(self, words: list[object]) -> None:
        line = command_line(*words, *_CLUSTER)
        self._driver = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=self._log)
        self._deadline = time.monotonic() + HANG_SECONDS

    def _running(self) -> bool:
        return self._driver.poll() is None and time.monotonic() < self._deadline

    def _strike_driver(self) -> bool:
        self._driver.kill()
        self._driver.wait()
        again = not self.store.manifest().finished and self.rng.random() < 0.5
        self._start(self.words if again else ["resume", self.store.root])
        return True

    def _strike_worker(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            while self._running():
                workers = {w for server in self._driver.children() for w in server.children()}
                if living := sorted(workers - self.killed, key=lambda worker: worker.pid):
                    self.killed.add(worker := self.rng.choice(living))
                    worker.kill()
                    return True
                time.sleep(0.05)
        return False

    def _strike_damage(self) -> bool:
        """Flip a bit of one file of a checkpoint, cut it short, or delete it or the whole."""
        backend = self.store.backend
        if not (sound := sorted({*self.store.checkpoints.names()} - self.damaged)):
            return False
        self.damaged.add(name := self.rng.choice(sound))
        with suppress(IndexError, OSError, RunError):  # the run may be discarding it
            folder = backend.root / "checkpoints" / name
            file = self.rng.choice(sorted(f for f in folder.rglob("*") if f.is_file()))
            key = str(file).removeprefix(f"{backend.root}/")
            data, how = bytearray(backend.read(key) or b"\0"), self.rng.randrange(4)
            data[self.rng.randrange(len(data))] ^= 1
            if how < 2:
                backend.write(key, bytes(data[: -1 if how else None]))
            else:
                backend.remove(key if how == 2 else f"checkpoints/{name}")
            return True
        return False


def _commands(files: list[Path], store: object, output: Path) -> list[list[object]]:
    return [
        ["basis", files[0], "-T", 6, "--output", output, "--store", store],
        ["add", store, files[1]],
    ]


def _soak(
    bench: Bench, place: str, files: list[Path], quiet: list[Step], seed: int
) -> Counter[str]:
    rng, tally, output = random.Random(seed), Counter[str](), files[0].with_name(f"{seed}.json")
    share = bench.pick(_BLOWS, sorted(set(_BLOWS)))
    while _struck(tally) < bench.pick(100, 1) and not _faults(tally):
        store = Store(f"{place}/{tally['commands']}")
        for words, step in zip(_commands(files, store.root, output), quiet, strict=True):
            blows = rng.sample(share, len(share))
            tally += Victim(store, words, rng).endure(blows, step.tasks) + Counter(commands=1)
            tally["wrong"] += not output.exists() or output.read_bytes() != step.result
        output.unlink(missing_ok=True)
    return tally


def _struck(tally: Counter[str]) -> int:
    return sum(tally[blow] for blow in set(_BLOWS))


def _faults(tally: Counter[str]) -> int:
    return tally["wrong"] + tally["failed"] + tally["hangs"]


def soak(bench: Bench) -> str:
    files, quiet = [bench.war_and_peace(part) for part in ("train", "test")], []
    for words in _commands(files, bench.scratch / "quiet", output := bench.scratch / "quiet.json"):
        run = command(*words, *bench.pick(_CLUSTER, ()))
        quiet.append(Step(run.result["tasks_run"], output.read_bytes()))
    places = {"On disk": str(bench.scratch / "soak")}
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        if weed := shutil.which("weed"):
            server = stack.enter_context(S3Server(weed, bench.scratch / "s3"))
            stack.enter_context(patch.dict(os.environ, server.environment))
            places["On S3"] = f"s3://{BUCKET}/soak"
        soaks = [
            threads.submit(_soak, bench, p, files, quiet, n) for n, p in enumerate(places.values())
        ]
        tallies = dict(zip(places, (each.result() for each in soaks), strict=True))
    found = " ".join(
        f"{place}, {t['driver']} kills of the driver, {t['worker']} of a worker and {t['damage']} "
        f"damaged checkpoints over {t['commands']} runs of `basis` and `add` gave {t['wrong']} "
        f"wrong results, {t['failed']} failed runs and {t['hangs']} hangs."
        for place, t in tallies.items()
    ) + " S3 was not tried, for want of SeaweedFS's `weed`." * (not weed)
    if any(map(_faults, tallies.values())):
        raise SystemExit(found)
    return found
