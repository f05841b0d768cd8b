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
    from hankelspan.hankel.selection import plan
    from hankelspan.storage import backend, bucket

    folder, write = Path(os.environ["SABOTAGE_FOLDER"]), backend._write
    plan.LEAF = int(os.environ.get("SABOTAGE_LEAF", plan.LEAF))

    def first_time(stage):
        try:
            (folder / f"killed-{stage}").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    if os.environ.get("SABOTAGE_KILL") == "worker" and first_time("start"):
        os.kill(os.getpid(), signal.SIGKILL)

    def held(files):
        stage = json.loads(files["zarr.json"])["attributes"]["name"].partition("-")[0]
        if stage == os.environ.get("SABOTAGE_HOLD"):
            (folder / f"holding-{os.environ.get('SLURM_JOB_ID', os.getpid())}").touch()
            deadline = time.monotonic() + 300
            while not (folder / "release").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        return stage

    def sabotaged(draft, files):
        stage, victim = held(files), os.environ.get("SABOTAGE_KILL")
        if stage == os.environ.get("SABOTAGE_DIE") or (victim and first_time(stage)):
            write(draft, dict(list(files.items())[: (len(files) + 1) // 2]))
            if victim == "driver":
                psutil.Process().parent().parent().kill()
            os.kill(os.getpid(), signal.SIGKILL)
        write(draft, files)

    def upload(self, name, files, sound, publish=bucket.Bucket.publish):
        held(files)
        publish(self, name, files, sound)

    backend._write, bucket.Bucket.publish = sabotaged, upload
