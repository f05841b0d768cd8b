"""How fast `detector apply --open` follows a stream of events, and in how much memory."""

import subprocess
import time
from pathlib import Path

import pandas as pd

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import command_line, proc_bytes
from hankelspan.limits import format_bytes


def _follow(model: Path, events: Path, flags: list[str]) -> tuple[float, int]:
    """The seconds and the peak bytes of the whole command, which writes its JSON to a file."""
    line = command_line("detector", "apply", model, "-", "--open", *flags)
    with events.open("rb") as source, events.with_suffix(".out").open("wb") as answers:
        began = time.perf_counter()
        process = subprocess.Popen(line, stdin=source, stdout=answers)
        peak = 0
        while process.poll() is None:
            peak = max(peak, proc_bytes(process.pid, "status", "VmHWM"))
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, line)
    return time.perf_counter() - began, peak


def stream(bench: Bench) -> str:
    """Copies of helpdesk, each a week after the one before, with all rows in order of time."""
    log = pd.read_csv(bench.data / "eventlogs" / "helpdesk.csv.gz", parse_dates=["timestamp"])
    log, model = (
        log[["case", "activity", "timestamp"]][: bench.pick(None, 500)],
        bench.scratch / "d",
    )
    hankelspan.train_detector(log).save(model, overwrite=True)
    sizes, rows = bench.pick((100_000, 1_000_000), (1000,)), []
    for size in sizes:
        copies = [
            log.assign(case=f"{n}-" + log.case, timestamp=log.timestamp + pd.Timedelta(weeks=n))
            for n in range(size // len(log) + 1)
        ]
        events = pd.concat(copies).sort_values("timestamp", kind="stable")[:size]
        events.to_csv(bench.scratch / "events.csv", index=False)
        for flags in ([], ["--timeout", "90d"])[bench.pick(0, 1) :]:
            seconds, peak = _follow(model, bench.scratch / "events.csv", flags)
            shown = f"`{' '.join(flags)}`" if flags else "none"
            rows.append([size, shown, round(size / seconds), format_bytes(peak)])
    return table(["events", "flags", "events a second", "peak memory"], rows)
