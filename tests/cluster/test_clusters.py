"""Real worker processes, and what happens when they or the driver die."""

import json
import os
import random
import signal
import socket

import psutil
import pytest
from distributed import Client, LocalCluster

import hankelspan
from hankelspan.cluster import watch
from hankelspan.cluster.external import pool_of_client
from hankelspan.cluster.pool import StoreLocation
from tests.helpers import (
    LEAF,
    LEARN,
    alive,
    checkpoints,
    results,
    sabotage,
    start,
    wait_until,
)

STAGES = (
    "read alphabet survey tally cut combine plan count settle pivots leaf merge basis frequent "
    "sides gather blocks factor trigrams model"
)


@pytest.fixture
def scheduler(tmp_path):
    def make(**options):
        where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        return LocalCluster(
            processes=False, threads_per_worker=1, silence_logs=60, **where, **options
        )

    return make


def test_the_basis_is_the_same_on_every_cluster(tmp_path, write):
    noise = (random.Random(seed).randbytes(20) for seed in range(15_000))
    corpus, outputs = write("big.txt", "\n".join(map(bytes.hex, noise))), []
    for number, flags in enumerate((["--cluster", "none"], ["--workers", 1], ["--workers", 2])):
        out, err = start(
            "basis", corpus, "-T", 11, "-o", tmp_path / str(number), "--json", *flags
        ).communicate()
        assert {stage["name"]: stage["run"] for stage in json.loads(out)["stages"]}["leaf"] > 2, err
        outputs.append((tmp_path / str(number)).read_bytes())
    assert outputs[0] == outputs[1] == outputs[2]


@pytest.mark.parametrize("victim", ["worker", "driver"])
def test_kill_nine_in_mid_write_at_every_stage(cli, text, tmp_path, many_leaves, victim):
    quiet = cli("learn", text, "-m", "quiet", "--store", "undisturbed", *LEARN).json
    env = sabotage(tmp_path, kill=victim, leaf=LEAF)
    if victim == "driver":  # skip every other stage, since each kill costs a cluster's start
        for stage in STAGES.split()[1::2]:
            (tmp_path / f"killed-{stage}").touch()
    arguments = "learn", text, "-m", "m", *LEARN, "--store", "s"
    for _ in range(len(STAGES.split()) + 1):
        before = checkpoints("s")
        process = start(*arguments, "--workers", 2, env=env)
        out, err = process.communicate()
        assert before.items() <= checkpoints("s").items()
        if process.returncode != -signal.SIGKILL:
            break
        arguments = "resume", "s", "--json"
    assert process.returncode == 0, err
    assert {path.name for path in tmp_path.glob("killed-*")} - {"killed-start"} == {
        f"killed-{stage}" for stage in STAGES.split()
    }
    found = json.loads(out)
    assert found["tasks_run"] + found["tasks_reused"] == quiet["tasks_run"]
    assert victim == "worker" or found["tasks_reused"] == sum("." not in name for name in before)
    assert results("s") == results("undisturbed")
    assert hankelspan.load("m").score(text) == pytest.approx(hankelspan.load("quiet").score(text))


def test_a_local_cluster_starts_under_a_long_temporary_folder(cli, text, tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    process = start("basis", text, "--cluster=local", "--json", env={"TMPDIR": str(folder)})
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert json.loads(out)["rank"] == cli("basis", text, "--json").json["rank"]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_run_listens_on_loopback_and_stops_on_a_signal(cli, text, tmp_path, number, code):
    process = start(
        "basis",
        text,
        "--cluster=local",
        env=sabotage(tmp_path, hold="leaf") | {"TMPDIR": str(tmp_path)},
    )
    wait_until(lambda: list(tmp_path.glob("holding-*")))
    family = [process, *process.children(recursive=True)]
    sockets = [
        c for member in family for c in member.net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert len(sockets) >= 4
    assert {c.laddr.ip for c in sockets} == {"127.0.0.1"}
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    _, err = process.communicate(timeout=30)
    assert process.returncode == code
    assert "Traceback" not in err
    assert "Warning" not in err
    wait_until(lambda: not alive(family), 10)
    store = err.partition("hankelspan resume ")[2].split()[0]
    assert cli("resume", store, "--json").json["tasks_reused"] > 0


def test_a_task_that_kills_every_worker_fails_the_run(text, tmp_path):
    process = start(
        "basis", text, "--store", tmp_path / "s", "--workers=2", env=sabotage(tmp_path, die="leaf")
    )
    _, err = process.communicate()
    assert process.returncode == 1
    assert all(words in err for words in ("leaf", "--memory-limit", "hankelspan resume"))
    assert "Traceback" not in err


def test_bad_input_on_a_worker_shows_no_traceback(write):
    process = start("basis", write("a.pautomac", "1 2\n3 0 1\n"), "--workers=1")
    out, err = process.communicate()
    assert (process.returncode, out) == (2, "")
    assert "line 2" in err
    assert "Traceback" not in err


def test_the_callers_client_is_used(scheduler, text, cli):
    with scheduler(n_workers=2) as cluster, Client(cluster):
        assert hankelspan.basis(text).minimal
        assert any("leaf" in name for name in cluster.scheduler.task_prefixes)
        assert cli("basis", text, "--cluster", cluster.scheduler_address, "--json").json["minimal"]


def test_unfit_workers_end_the_run(scheduler, text, cli, monkeypatch):
    monkeypatch.setattr(watch, "PAUSED_SECONDS", 1)

    def fails(cluster, *words):
        result = cli("basis", text, "--store", "s", "--cluster", cluster.scheduler_address)
        result.refused("hankelspan resume", *words, code=1)

    with scheduler(n_workers=1, memory_limit="30MB") as cluster:
        fails(cluster, "paused")
    with scheduler(n_workers=1) as cluster:
        handlers, ran = cluster.workers[0].handlers, []
        handlers["versions"] = lambda: {"host": {"python": "3.9.18.final.0"}}
        handlers["run"] = lambda **request: ran.append(request)
        fails(cluster, "The worker", "runs Python 3.9")
        assert not ran
        monkeypatch.setattr(watch, "build_id", lambda: "0.0.0")
        fails(cluster, "has hankelspan", "same version")


def test_workers_must_reach_the_store(scheduler, tmp_path):
    def denied():
        raise PermissionError("secret")

    with scheduler(n_workers=1) as cluster, Client(cluster) as client:
        for visible in ((tmp_path / "absent").exists, denied):
            with pytest.raises(hankelspan.RunError, match="cannot see the store s3://b/r") as info:
                pool_of_client(client, StoreLocation(tmp_path, "s3://b/r", visible), print)
            assert "secret" not in str(info.value)


def test_an_adaptive_cluster_is_given_work_and_waited_for(scheduler, text, cli):
    with scheduler(n_workers=0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        result = cli("basis", text, "--cluster", cluster.scheduler_address, "--json")
    assert result.json["minimal"]
    assert "no worker yet" in result.err


@pytest.mark.parametrize(
    ("settings", "size", "kind"),
    [
        ({}, 32_000_000, "none"),
        ({}, 32_000_001, "local"),
        ({"workers": 1}, 0, "local"),
        ({"memory_limit": "1GB"}, 0, "local"),
        ({"report": "r.html"}, 0, "local"),
        ({"dashboard": "8787"}, 0, "local"),
    ],
)
def test_auto_starts_a_cluster_only_when_called_for(settings, size, kind):
    assert hankelspan.Cluster("auto", **settings).resolved(size).kind == kind
    assert hankelspan.Cluster("slurm", **settings).resolved(size).kind == "slurm"


def test_a_small_job_imports_no_cluster(text):
    process = start("basis", text, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0
    assert "dask.threaded" in imported
    assert not imported & {"distributed", "dask_jobqueue", "bokeh", "tornado"}


def test_no_scheduler_at_the_address(cli, text):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        cli("basis", text, "--store", "s", "--cluster", address).refused(
            "No Dask scheduler", code=1
        )
