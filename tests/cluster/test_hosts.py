"""Several hosts on one machine: network namespaces with no route out, and no shared files."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import hankelspan
from tests.helpers import LEAF, program, sabotage, sentences, wait_until
from tests.s3_server import BUCKET, KEY, SECRET, S3Server

HUB, STORE = "10.77.0.1", f"s3://{BUCKET}/run"
SCHEDULER = f"tcp://{HUB}:8786"
_HIDING = 'mount -t tmpfs tmpfs "$0" && exec "$@"'


class Host:
    """A network namespace, which lasts as long as the processes that `stack` will kill."""

    def __init__(self, stack):
        self._stack, self.prefix = stack, []
        holder = self.start(
            program("unshare"), "--net", "sh", "-c", "echo; exec sleep 600", stdout=subprocess.PIPE
        )
        if not holder.stdout.readline():
            pytest.skip("network namespaces cannot be made here")
        self.pid, self.prefix = holder.pid, [program("nsenter"), f"--net=/proc/{holder.pid}/ns/net"]
        self.ip("link set lo up")

    def start(self, *command, **options):
        process = subprocess.Popen([*self.prefix, *map(str, command)], text=True, **options)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def ip(self, *commands):
        batch = [*self.prefix, program("ip"), "-batch", "-"]
        subprocess.run(batch, input="\n".join(commands), text=True, check=True)


@pytest.fixture
def hosts():
    """The driver's host, and three more on its bridge."""
    with ExitStack() as stack:
        hub, *others = (Host(stack) for _ in range(4))
        hub.ip("link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up")
        for n, host in enumerate(others):
            hub.ip(f"link add to{n} type veth peer name eth0 netns {host.pid}")
            hub.ip(f"link set to{n} master hub up")
            host.ip(f"addr add 10.77.0.{n + 2}/24 dev eth0", "link set eth0 up")
        yield hub, others


def test_workers_that_share_only_a_bucket_finish_whatever_happens(hosts, tmp_path):
    (hub, others), private, orders = hosts, tmp_path / "driver", tmp_path / "orders"
    for folder in (private, orders):
        folder.mkdir()
    (private / "text.txt").write_text("\n".join(sentences(300)))
    expected = hankelspan.basis(sentences(300), max_length=4).rank
    with S3Server(program("weed"), private / "s3", HUB, hub.prefix) as server:
        environment = {**os.environ, **server.environment}

        def drive(*words):
            command = sys.executable, "-m", "hankelspan", *words, "--cluster", SCHEDULER, "--json"
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            return hub.start(*command, env=environment, cwd=private, **pipes)

        def dask(host, *words, before=()):
            command = *before, sys.executable, "-m", "dask", *words, "--no-dashboard"
            settings = {**environment, **sabotage(orders, hold="leaf", leaf=LEAF)}
            return host.start(*command, env=settings, cwd=orders)

        def holder():
            """The number of a live worker that is holding a leaf."""
            assert driver.poll() is None, driver.communicate()[1]
            held = (n for n, w in enumerate(workers) if (orders / f"holding-{w.pid}").exists())
            return [n for n in held if workers[n].poll() is None]

        dask(hub, "scheduler", "--host", HUB, "--port", 8786, "--scheduler-file", private / "up")
        hidden = program("unshare"), "--mount", "sh", "-c", _HIDING, private
        alone = "--no-nanny", "--nthreads", 1, "--memory-limit", "2GB", "--interface", "eth0"
        workers = [dask(host, "worker", SCHEDULER, *alone, before=hidden) for host in others]
        wait_until((private / "up").exists)
        driver = drive("basis", "text.txt", "-T", 4, "--store", STORE)
        victim = workers[wait_until(holder)[0]]
        assert not list(Path(f"/proc/{victim.pid}/root{private}").iterdir())

        second = drive("resume", STORE)
        assert "Another hankelspan driver" in second.communicate(timeout=60)[1]
        assert second.returncode == 1

        victim.kill()
        victim.wait()
        cut = wait_until(holder)[0]
        hub.ip(f"link set to{cut} down")
        server.kill()
        (orders / "release").touch()
        time.sleep(2)
        server.start()
        time.sleep(6)  # longer than a connection may take
        assert driver.poll() is None
        hub.ip(f"link set to{cut} up")

        out, err = driver.communicate(timeout=180)
        assert driver.returncode == 0, err
        assert json.loads(out)["rank"] == expected
        assert not any(word in out + err for word in ("damaged", KEY, SECRET))
        assert json.loads(drive("verify", STORE).communicate(timeout=120)[0])["ok"]
