import json
import shlex
import signal

import dask
import pytest

import hankelspan
from tests.helpers import LEARN, results, sabotage, start, wait_until
from tests.slurm_node import one_node

ON_SLURM = "--cluster", "slurm", "--memory", "2GB"


@pytest.fixture(scope="module")
def slurm():
    with one_node() as node:
        yield node


def test_learning_survives_a_cancelled_job(slurm, cli, text, tmp_path, many_leaves):
    cli("learn", text, "-m", "local", "--store", "here", *LEARN)
    store = tmp_path / 'it\'s 100%j $(touch pwned); "x"'
    env = slurm.env | sabotage(tmp_path, hold="leaf", leaf=60)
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
    env = slurm.env | sabotage(tmp_path, hold="count", leaf=60)
    process = start(
        "basis", text, "--store", tmp_path / "s", *ON_SLURM, "--max-jobs", 2, "--no-tls", env=env
    )
    wait_until(lambda: len(slurm.jobs()) == 2)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "--cluster=slurm" in err
    wait_until(lambda: not slurm.jobs(), 20)


def test_a_waiting_job_is_no_failure(slurm, text, tmp_path):
    process = start(
        "basis", text, "--store", tmp_path / "s", *ON_SLURM, "--directive=--hold", env=slurm.env
    )
    assert any("Waiting in SLURM's queue" in line for line in process.stderr)
    process.terminate()
    process.communicate(timeout=30)
    assert process.returncode == 143
    wait_until(lambda: not slurm.jobs(), 20)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--partition", "absent"], ["sbatch refused", "nvalid partition"]),
        (
            ["--prologue", "echo no such module; exit 1"],
            ["No worker has arrived", "no such module"],
        ),
    ],
)
def test_failures_show_slurms_own_words(slurm, text, tmp_path, flags, words):
    process = start("basis", text, "--store", tmp_path / "s", *ON_SLURM, *flags, env=slurm.env)
    _, err = process.communicate(timeout=90)
    assert process.returncode == 1
    assert all(word in err for word in [*words, "hankelspan resume"]), err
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
