"""A Dask worker preload that cuts small corpora into many leaves, and does damage on order.

SABOTAGE_KILL=worker or driver: SIGKILL it once for each stage, halfway through a write.
    A worker is also killed once while it starts.
SABOTAGE_HOLD=STAGE: that stage's tasks wait until the file `release` exists. Only this order
    also applies to a store in a bucket.
SABOTAGE_DIE=STAGE: every worker that finishes a task of that stage dies.
"""

import json
import os
import signal
import time
from pathlib import Path

import psutil


def dask_setup(worker):
    """Patch this worker's checkpoint writers as the SABOTAGE_* variables ask."""
    from hankelspan.hankel.selection import plan
    from hankelspan.storage import backend, bucket

    folder = Path(os.environ["SABOTAGE_FOLDER"])
    write = backend._write_parts
    plan.LEAF = int(os.environ.get("SABOTAGE_LEAF", plan.LEAF))

    def first_time(stage):
        """Return True only once for each stage, across all workers and restarts."""
        try:
            (folder / f"killed-{stage}").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    if os.environ.get("SABOTAGE_KILL") == "worker" and first_time("start"):
        os.kill(os.getpid(), signal.SIGKILL)

    def wait_if_held(files):
        """Return a checkpoint's stage, after waiting for `release` if that stage is held."""
        stage = json.loads(files["zarr.json"])["attributes"]["name"].partition("-")[0]
        if stage == os.environ.get("SABOTAGE_HOLD"):
            (folder / f"holding-{os.environ.get('SLURM_JOB_ID', os.getpid())}").touch()
            deadline = time.monotonic() + 300
            while not (folder / "release").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        return stage

    def write_or_die(draft, files):
        """Write a checkpoint to disk, or write half of it and kill the victim."""
        stage = wait_if_held(files)
        victim = os.environ.get("SABOTAGE_KILL")
        if stage == os.environ.get("SABOTAGE_DIE") or (victim and first_time(stage)):
            write(draft, dict(list(files.items())[: (len(files) + 1) // 2]))
            if victim == "driver":
                psutil.Process().parent().parent().kill()
            os.kill(os.getpid(), signal.SIGKILL)
        write(draft, files)

    def upload(self, name, files, is_intact, publish=bucket.Bucket.publish):
        """Publish a checkpoint to a bucket, once its stage is not held."""
        wait_if_held(files)
        publish(self, name, files, is_intact)

    backend._write_parts = write_or_die
    bucket.Bucket.publish = upload
