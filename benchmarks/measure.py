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
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from hankelspan.limits import format_bytes

T = TypeVar("T")
MEMORY = "largest process; all"  # the heading of `Command.memory`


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
    """`peak_bytes` is the largest process's, and `total_bytes` the peak of all of them together."""

    seconds: float
    peak_bytes: int
    total_bytes: int
    result: dict[str, Any]

    @property
    def memory(self) -> str:
        return f"{format_bytes(self.peak_bytes)}; {format_bytes(self.total_bytes)}"


def command_line(*arguments: object, python: object = sys.executable) -> list[str]:
    """-P keeps a checkout in the working folder from standing in for `python`'s own package."""
    return [str(python), "-P", "-m", "hankelspan", *map(str, arguments), "--json", "--quiet"]


def command(*arguments: object, python: object = sys.executable) -> Command:
    """Run hankelspan, start-up included.

    The total is sampled, as proportional set sizes, in which a shared page counts once. Reading
    those walks the page tables, so samples are spaced to take a fiftieth of one core at most.
    """
    with tempfile.TemporaryFile() as output:
        began, peak, total, due = time.perf_counter(), 0, 0, 0.0
        process = psutil.Popen(
            command_line(*arguments, python=python), stdout=output, cwd=tempfile.gettempdir()
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(proc_bytes(each.pid, "status", "VmHWM") for each in family))
                if time.perf_counter() >= due:
                    cost, now = timed(partial(_proportional, family), clock=time.thread_time)
                    total, due = max(total, now), time.perf_counter() + 50 * cost
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Command(seconds, peak, total, json.load(output))


def _proportional(family: list[psutil.Process]) -> int:
    return sum(proc_bytes(process.pid, "smaps_rollup", "Pss") for process in family)


def proc_bytes(pid: int, file: str, field: str) -> int:
    """A size from a process's file in /proc, or 0 if it has ended."""
    with suppress(OSError, IndexError):
        text = Path(f"/proc/{pid}/{file}").read_text()
        return 1024 * int(text.split(f"\n{field}:")[1].split()[0])
    return 0
