"""Compile the kernels that a job is known to need, ahead of it and in several processes.

numba compiles one kernel at a time, when it is first called. `kernels.tsv` lists each kernel that
Python calls, with its argument types and its jobs, in the order of first use. So helper processes
can fill the cache from the end of that list, while the job works from its start. A kernel that the
list lacks is compiled when it is called. `python -m tests.rehearsals` writes the list.
"""

from __future__ import annotations

import gc
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from hankelspan import compiled

TABLE = Path(__file__).with_name("kernels.tsv")
WORKERS = "workers"  # stands among the jobs for the kernels that every local worker is given

_FEW = 4  # kernels, which compile in less time than a helper takes to start
_MOST_PROCESSES = 6


class Specialisation(NamedTuple):
    """A row of `TABLE`: a kernel's `name`, its argument `types`, and the `jobs` that call it so."""

    name: str
    types: str
    jobs: str

    @property
    def kernel(self) -> Any:
        """The kernel itself, whose module is imported if need be."""
        return resolve_name(f"hankelspan.{self.name}")


def listed(*jobs: str) -> list[Specialisation]:
    """Return the rows of `TABLE` for any of `jobs`, or by default all rows."""
    rows = (Specialisation(*line.split("\t")) for line in TABLE.read_text("utf-8").splitlines()[1:])
    return [row for row in rows if not jobs or set(jobs) & set(row.jobs.split(", "))]


def missing(rows: Sequence[Specialisation]) -> list[Specialisation]:
    """Return those of `rows` that the cache on disk does not hold."""
    return [row for row in rows if not compiled.is_cached(row.kernel, row.types)]


def load(rows: Sequence[Specialisation]) -> None:
    """Make kernels ready to call in this process, from the cache or else by compiling them."""
    for row in rows:
        compiled.specialise(row.kernel, row.types)


def compile_all() -> None:
    """Compile every listed kernel that is not yet in the cache, on several cores."""
    rows = missing(listed())
    with _helpers(rows):
        load(rows)


@contextmanager
def compiling_ahead(job: str, cluster: str | None) -> Iterator[None]:
    """Within the block, have helpers compile the kernels of `job`, once that proves necessary.

    `cluster` is the kind of cluster. With "none", the sign is that this process compiles a kernel.
    With "local", it is that the cache lacks one that every worker is given. Other kinds get no
    helpers, since their workers may have other processors.
    """
    with ExitStack() as stack:

        @cache
        def start(*jobs: str) -> None:
            """Start the helpers for `jobs`, the first time that this is called."""
            stack.enter_context(_helpers(missing(listed(*jobs))))

        if cluster == "none":
            stack.enter_context(compiled.on_compilation(partial(start, job)))
        elif cluster == "local" and missing(listed(WORKERS)):
            compiled.announce_compilation()
            start(WORKERS, job)
        yield


@contextmanager
def _helpers(rows: Sequence[Specialisation]) -> Iterator[None]:
    """Run processes that compile `rows` into the cache, last row first, until the block ends.

    Each skips what has been compiled meanwhile. None is started without a spare core, or if the
    cache cannot be written. One that fails only leaves more to its caller.
    """
    from dask.system import CPU_COUNT

    from hankelspan.cluster.memory import MEMORY_PER_CORE, machine_memory

    count = min(CPU_COUNT, machine_memory() // MEMORY_PER_CORE, _MOST_PROCESSES) - 1
    count = min(count, len(rows) // _FEW) if rows and compiled.can_cache(rows[0].kernel) else 0
    numbers = {row: str(number) for number, row in enumerate(listed())}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with ExitStack() as stack:
        for helper in range(count):
            share = [numbers[row] for row in rows[::-1][helper::count]]
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", __name__, *share]
                process = stack.enter_context(subprocess.Popen(command, env=environment, **silent))
                stack.callback(process.kill)
        yield


if __name__ == "__main__":
    gc.set_threshold(100_000)  # compiling makes many objects
    table = listed()
    load([table[int(number)] for number in sys.argv[1:]])
