"""Dask workers that only sleep, for the replay of a large run."""

import asyncio
import gc
import time
from typing import Any

import dask
from distributed import Worker

from hankelspan.tasks.work import Receipt, Work

QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.limit": "2h",
}


def sleep_instead(
    work: Work, stand_in: tuple[float, dict[str, Any]], _arguments: object, writing: object = None
) -> Receipt:
    """Take the place of `execute`: sleep for the task's seconds, and return its facts."""
    seconds, facts = stand_in
    time.sleep(seconds)
    return Receipt(work.name, facts, False, seconds)


def serve(scheduler: str, count: int) -> None:
    """Run that many workers of one thread each in this process, until it is killed."""

    async def main() -> None:
        options = {"nthreads": 1, "host": "127.0.0.1", "memory_limit": 0, "silence_logs": 50}
        options["connection_limit"] = 16  # one process could not hold a socket for every pair
        workers = [
            await Worker(scheduler, dashboard_address="127.0.0.1:0", **options)
            for _ in range(count)
        ]
        await workers[0].finished()

    gc.disable()  # a collection would stop all the workers at once, which real ones do not share
    with dask.config.set(QUIET):
        asyncio.run(main())
