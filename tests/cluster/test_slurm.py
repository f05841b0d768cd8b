import json
import os
import shlex
import signal
from functools import partial
from types import SimpleNamespace

import dask
import pytest

import hankelspan
from hankelspan.cluster import jobs, sbatch, watch
from hankelspan.cluster.jobscript import JobShape, job_script
from tests.helpers import LEAF, LEARN, program, results, sabotage, start, wait_until
from tests.slurm_node import one_node

ON_SLURM = "--cluster", "slurm", "--memory", "2GB"
COMMANDS = "SBATCH", "SQUEUE", "SCANCEL"


@pytest.fixture(scope="module")
def slurm():
    with one_node() as node:
        yield node


def test_learning_survives_a_cancelled_job(slurm, cli, text, tmp_path, many_leaves):
    cli("learn", text, "-m", "local", "--store", "here", *LEARN)
    store = tmp_path / 'it\'s 100%j $(touch pwned); "x"'
    env = slurm.env | sabotage(tmp_path, hold="leaf", leaf=LEAF)
    process = start(
        "learn", text, "-m", "m", "--store", store, *LEARN, *ON_SLURM, "--jobs", 2, env=env
    )
    wait_until(lambda: len(list(tmp_path.glob("holding-*"))) == 2)
    first = slurm.jobs()
    assert [key.stat().st_mode & 0o077 for key in store.glob("scratch/tls/*")] == [0, 0, 0]
    slurm("scancel", first[0])
    wait_until(lambda: set(slurm.jobs()) - set(first))
    (tmp_path / "release").touch()
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert f"job {first[0]} has ended" in err
    assert json.loads(out)["minimal"]
    assert results(store) == results("here")
    assert hankelspan.load("m").score(text) == pytest.approx(hankelspan.load("local").score(text))
    assert "tls://127." in "".join(log.read_text() for log in store.glob("logs/*"))
    assert not (tmp_path / "pwned").exists()
    wait_until(lambda: not slurm.jobs(), 20)


def test_jobs_follow_the_work_and_ctrl_c_cancels_them(slurm, text, tmp_path):
    env = slurm.env | sabotage(tmp_path, hold="leaf", leaf=LEAF)
    process = start(
        "basis", text, "--store", tmp_path / "s", *ON_SLURM, "--max-jobs", 2, "--no-tls", env=env
    )
    wait_until(lambda: len(slurm.jobs()) == 2)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "--cluster=slurm" in err
    wait_until(lambda: not slurm.jobs(), 20)


def test_a_job_waits_as_the_flags_ask_whatever_the_environment(slurm, text, tmp_path):
    env = slurm.env | {f"{command}_PARTITION": "absent" for command in COMMANDS}
    env |= {"SBATCH_TIMELIMIT": "7", "SBATCH_MEM_PER_NODE": "1", "SBATCH_WAIT": "1"}
    env |= {"SBATCH_JOB_NAME": "theirs", "SQUEUE_STATES": "running", "SCANCEL_STATE": "running"}
    flags = ["--cluster=slurm", "--partition=main", "--cores=2", "--directive=--hold"]
    flags += ["--directive=--mem-per-cpu=2G", "--directive=-J 'our job'"]
    process = start("basis", text, "--store", tmp_path / "s", *flags, env=env)
    assert "2 workers of 2.1 GB, with a walltime of 7" in process.stderr.readline()
    assert "Waiting in SLURM's queue" in process.stderr.readline()
    assert slurm("squeue", "-h", "-o", "%P %l %m %j") == ["main", "7:00", "2G", "our", "job"]
    process.terminate()
    process.communicate(timeout=30)
    assert process.returncode == 143
    wait_until(lambda: not slurm.jobs(), 20)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--partition", "absent"], ["sbatch refused", "nvalid partition"]),
        (["--walltime", "2-0"], ["will never start", "PartitionTimeLimit"]),
        (
            ["--prologue", "echo no such module; exit 1"],
            ["No worker has arrived", "no such module", "hankelspan resume"],
        ),
    ],
)
def test_failures_show_slurms_own_words(slurm, text, tmp_path, flags, words):
    process = start("basis", text, "--store", tmp_path / "s", *ON_SLURM, *flags, env=slurm.env)
    _, err = process.communicate(timeout=90)
    assert process.returncode == 1
    assert all(word in err for word in words), err
    assert (tmp_path / "s").exists() == ("hankelspan resume" in err) == ("--prologue" in flags)
    assert "Traceback" not in err


def test_without_sbatch(text, tmp_path):
    flags = "--store", tmp_path / "s", *ON_SLURM, "--interface", "lo"
    process = start("basis", text, *flags, env={"PATH": str(tmp_path)})
    assert "sbatch was not found" in process.communicate()[1]
    assert process.returncode == 1


def test_a_dry_run_shows_the_plan_and_the_script(cli, text, tmp_path):
    store, handler = tmp_path / "a b; c", signal.getsignal(signal.SIGINT)
    flags = ["--partition=long", "--cores=4", "--directive=--qos=low", "--prologue=module load x"]
    flags += ["--store", store, "--dry-run", "--json"]
    with dask.config.set({"jobqueue.slurm.account": "lab", "jobqueue.slurm.queue": "short"}):
        found = cli("learn", text, "-m", "m", *ON_SLURM, *flags).json
    lines = found["job_script"].splitlines()
    expected = "-p long", "-A lab", "--cpus-per-task=4", "--qos=low"
    assert {*(f"#SBATCH {option}" for option in expected), "module load x"} <= set(lines)
    assert str(store / "scratch" / "tls" / "key.pem") in shlex.split(lines[-1])
    assert found["tasks"]["leaf"] > 0 < found["memory_bytes"]
    assert not store.exists()
    assert signal.getsignal(signal.SIGINT) == handler
    cli("basis", text, *ON_SLURM, "--account", "a\nrm x", "--dry-run").refused("--account")


@pytest.mark.parametrize(
    ("settings", "usual", "line", "worker"),
    [
        ({"memory": "16000", "cores": 2}, {}, "--mem=16000M", 8000 << 20),
        ({"memory": "2GiB"}, {"job-mem": "9G"}, "--mem=2048M", 2 << 30),
        (
            {"memory": "2GiB"},
            {"job-extra-directives": ["--mem-per-cpu=9G"]},
            "--mem=2048M",
            2 << 30,
        ),
        ({"cores": 4, "workers": 2}, {"job-extra-directives": ["--mem 6g"]}, "--mem 6g", 3 << 30),
        ({"memory": "1GB", "directives": ("--mem-per-cpu=2000",)}, {}, "--mem-per-cpu=2000", 10**9),
        ({"directives": ("--mem=0",)}, {}, "--mem=0", 4 * 10**9),
    ],
)
def test_memory_is_asked_for_once(tmp_path, settings, usual, line, worker):
    cluster = hankelspan.Cluster("slurm", **settings)
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in usual.items()}):
        lines = job_script(cluster, tmp_path, "tcp://127.0.0.1:1").splitlines()
        assert JobShape.of(cluster).worker_memory == worker
    assert [found for found in lines if found.startswith("#SBATCH --mem")] == [f"#SBATCH {line}"]


@pytest.mark.parametrize("directive", ["--array=1-4", "--wait", "-W", "--comment='open"])
def test_directives_that_cannot_work_are_refused(cli, text, directive):
    cli("basis", text, *ON_SLURM, f"--directive={directive}", "--dry-run").refused("--directive")


@pytest.fixture
def queue(slurm, tmp_path, monkeypatch):
    """Two held jobs, kept by a clock that `run` turns. `wrap` puts shell before a real command."""
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    real = {name.lower(): program(name.lower()) for name in COMMANDS}
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    state = SimpleNamespace(now=1.0, notes=[])
    clock = SimpleNamespace(monotonic=lambda: state.now, time_ns=lambda: 0)
    monkeypatch.setattr(jobs, "time", clock)
    monkeypatch.setattr(watch, "time", clock)
    submit = partial(sbatch.submit, "#!/bin/sh\n", ["--hold"])
    state.jobs = jobs.JobKeeper(submit, lambda: 2, tmp_path, state.notes.append)

    def wrap(name, shell):
        (tmp_path / name).write_text(f'#!/bin/sh\nREAL={real[name]}\n{shell}\nexec $REAL "$@"\n')
        (tmp_path / name).chmod(0o755)

    def run(seconds):
        for _ in range(seconds):
            state.jobs.update({})
            state.now += 1

    state.wrap, state.run = wrap, run
    yield state
    slurm(real["scancel"], "--me")


def test_squeue_is_asked_ever_less_often(queue, tmp_path):
    queue.wrap("squeue", f"echo >> {tmp_path}/calls")
    queue.run(600)
    assert 5 <= len((tmp_path / "calls").read_text()) <= 12
    assert queue.notes == ["Waiting in SLURM's queue (reason: JobHeldUser)."]


def test_a_broken_squeue_is_told_and_ends_a_run_without_workers(queue):
    queue.wrap("squeue", "echo no controller; exit 1")
    queue.run(60)
    assert ["no controller" in note for note in queue.notes] == [True]
    with pytest.raises(hankelspan.RunError, match=r"keeps failing.*no controller"):
        queue.run(600)


def test_one_refused_job_does_not_end_the_run(slurm, queue):
    queue.wrap("sbatch", '[ "$(squeue -h)" ] && echo QOSMaxSubmitJobPerUserLimit && exit 1')
    queue.run(600)
    assert (len(slurm.jobs()), sum("QOSMaxSubmit" in note for note in queue.notes)) == (1, 1)
    queue.wrap("sbatch", "")
    queue.run(121)
    assert len(slurm.jobs()) == 2


def test_jobs_on_another_cluster_are_followed_and_cancelled(slurm, queue, tmp_path):
    """A second cluster needs SLURM's database, so wrappers give this one another's manners."""
    queue.wrap("sbatch", 'echo "$($REAL "$@");far"; exit')
    queue.wrap("squeue", '[ "$1" = --clusters=far ] || exit 0; shift; echo "CLUSTER: far"')
    queue.wrap("scancel", '[ "$1" = --clusters=far ] || exit 0; shift')
    queue.run(20)
    (tmp_path / "squeue").unlink()
    assert (len(slurm.jobs()), len(queue.notes)) == (2, 1)
    queue.jobs.close()
    assert not slurm.jobs()
