"""Time and memory."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")


def timed(
    work: Callable[[], T], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, T]:
    """The least time in seconds, by default on the wall clock, and the result."""
    times = []
    for _ in range(repeats):
        began = clock()
        result = work()
        times.append(clock() - began)
    return min(times), result


def timed_within(limit: float, work: Callable[[], object]) -> float | None:
    """In a forked process. None if it takes longer than `limit` seconds, or fails."""
    process = multiprocessing.get_context("fork").Process(target=work)
    seconds, _ = timed(lambda: (process.start(), process.join(limit)))  # type: ignore[func-returns-value]
    code = process.exitcode
    process.kill()
    process.join()
    return seconds if code == 0 else None


@dataclass(frozen=True)
class Command:
    seconds: float
    peak_bytes: int
    result: dict[str, Any]


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "hankelspan", *map(str, arguments), "--json", "--quiet"]


def command(*arguments: object) -> Command:
    """Run hankelspan, start-up included. The peak is the largest of any of its processes."""
    with tempfile.TemporaryFile() as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command_line(*arguments), stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                peak = max(peak, *map(_high_water, [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Command(seconds, peak, json.load(output))


def _high_water(process: psutil.Process) -> int:
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
