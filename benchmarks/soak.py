"""Kill the driver or a worker at random moments, and compare every result with a quiet run's."""

import random
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.bench import Bench
from benchmarks.measure import command, command_line

HANG_SECONDS = 90


def _workers(driver: psutil.Process) -> list[psutil.Process]:
    return [worker for server in driver.children() for worker in server.children()]


def _disturb(driver: psutil.Popen, store: Path, victim: str, delay: float) -> bool:
    """Kill at `delay` seconds after the workers are up. False if the run ended first."""
    deadline = time.monotonic() + HANG_SECONDS
    with suppress(psutil.NoSuchProcess, IndexError):
        while driver.poll() is None and not _workers(driver) and time.monotonic() < deadline:
            time.sleep(0.02)
        time.sleep(delay)
        if driver.poll() is None and (store / "run.json").exists():
            (driver if victim == "driver" else random.choice(_workers(driver))).kill()
            return True
    return False


def soak(bench: Bench) -> str:
    random.seed(0)
    store, output = bench.scratch / "soak", bench.scratch / "basis.json"
    arguments = "basis", bench.war_and_peace(), "-T", 6, "--output", output, "--workers", 2
    working = sum(stage["seconds"] for stage in command(*arguments).result["stages"])
    expected, wanted, tally = output.read_bytes(), bench.pick(100, 2), Counter[str]()
    while tally["driver"] + tally["worker"] < wanted:
        output.unlink(missing_ok=True)
        shutil.rmtree(store, ignore_errors=True)
        tally["runs"] += 1
        code = None
        while code is None or code < 0:
            driver = psutil.Popen(
                command_line(*arguments, "--store", store),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for _ in range(4):
                victim = random.choice(["driver", "worker", "worker"])
                if tally["driver"] + tally["worker"] < wanted and driver.poll() is None:
                    tally[victim] += _disturb(driver, store, victim, random.uniform(0, working / 3))
                    time.sleep(0.05)
            try:
                code = driver.wait(HANG_SECONDS)
            except psutil.TimeoutExpired:
                tally["hangs"] += 1
                driver.kill()
        tally["failed"] += code != 0
        tally["wrong"] += code == 0 and output.read_bytes() != expected
    found = (
        f"{wanted} kills ({tally['driver']} of the driver, {tally['worker']} of a worker) over "
        f"{tally['runs']} runs gave {tally['wrong']} wrong results, {tally['failed']} failed runs "
        f"and {tally['hangs']} hangs."
    )
    if tally["wrong"] or tally["failed"] or tally["hangs"]:
        raise SystemExit(found)
    return found
