"""Other users of the machine get nothing from a run, and cannot read what it stores."""

import asyncio
import http.client
import io
import os
import re
import stat
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Security
from distributed.comm import connect

import hankelspan
from tests.helpers import sabotage, start, wait_until

PAGES = "/", "/status", "/json/identity.json", "/info/main/logs.html", "/sitemap.json", "/metrics"
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}


@contextmanager
def held_run(text, folder, *flags):
    """The first line of a local run that waits in a task, and the ports that it listens on."""
    process = start("basis", text, "--workers=2", *flags, env=sabotage(folder, hold="leaf"))
    try:
        line = process.stderr.readline()
        wait_until(lambda: list(folder.glob("holding-*")))
        family = [process, *process.children(recursive=True)]
        sockets = [c for member in family for c in member.net_connections()]
        yield line, {c.laddr.port for c in sockets if c.status == psutil.CONN_LISTEN}
    finally:
        (folder / "release").touch()
        _, err = process.communicate()
    assert process.returncode == 0, err


def get(port, page, **headers):
    """The response, or None if the port does not speak HTTP."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    with suppress(OSError, http.client.HTTPException):
        connection.request("GET", page, headers=headers)
        return connection.getresponse()
    return None


def identity(address, security):
    """What Dask's own protocol answers, or None."""

    async def ask():
        comm = await connect(address, timeout=0.3, **security.get_connection_args("client"))
        await comm.write({"op": "identity", "reply": True})
        return await comm.read()

    with suppress(OSError):
        return asyncio.run(asyncio.wait_for(ask(), 3))
    return None


@pytest.mark.parametrize("dashboard", ["on", "off"])
def test_no_port_of_a_local_run_answers_without_the_key(text, tmp_path, dashboard):
    flags = ["--dashboard=off"] if dashboard == "off" else []
    with held_run(text, tmp_path, *flags) as (line, ports):
        assert len(ports) == 5 + (dashboard == "on")  # the scheduler, two nannies, two workers
        for port in ports:
            assert identity(f"tcp://127.0.0.1:{port}", Security()) is None
            assert identity(f"tls://127.0.0.1:{port}", Security.temporary()) is None
        responses = {port: [get(port, page) for page in PAGES] for port in ports}
        speaking = {port: [r.status for r in rs] for port, rs in responses.items() if any(rs)}
        if dashboard == "off":
            assert not speaking and "http" not in line
            return

        port, address = re.search(r"http://127\.0\.0\.1:(\d+)(\S+)", line).groups()
        assert speaking == {int(port): [403] * len(PAGES)}
        assert get(port, "/status/ws", **WEBSOCKET).status == 403
        assert get(port, "/status?token=guess").status == 403
        assert get(port, "/status", Cookie=f"hankelspan-{port}=guess").status == 403
        cookie = get(port, address).getheader("Set-Cookie").partition(";")[0]
        assert b"tls://" in get(port, "/json/identity.json", Cookie=cookie).read()
        assert get(port, "/json/identity.json").status == 403


def test_the_probe_gets_an_answer_from_an_open_cluster():
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **where) as cluster:
        assert identity(cluster.scheduler_address, Security())["type"] == "Scheduler"


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_new_store_is_private_and_an_existing_folder_keeps_its_mode(
    cli, text, monkeypatch, usual_umask
):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"ab\n")))
    Path("ours").mkdir(0o750)
    assert (
        cli("basis", "-", "--store", "new").code == cli("basis", text, "--store", "ours").code == 0
    )
    assert (mode("new"), mode("ours")) == (0o700, 0o750)


@pytest.mark.parametrize("bits", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(cli, text, bits, usual_umask):
    learn = "learn", text, "-m", "m", "--kind", "automaton", "-T", 3, "--states", 2
    commands = {"m": learn, "b": ("basis", text, "-o", "b"), "m.json": ("export", "m", "m.json")}
    for name, command in commands.items():
        assert (cli(*command).code, mode(name)) == (0, 0o644)
        Path(name).chmod(bits)
        assert (cli(*command, "--overwrite").code, mode(name)) == (0, bits)
    hankelspan.load("m").save("m", overwrite=True)
    assert mode("m") == bits
