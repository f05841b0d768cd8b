"""What only a large corpus meets, with the thresholds lowered: hashing on workers, a derived
backward table, and checkpoints that are dropped on the way."""

import hashlib
import shutil
import time
from pathlib import Path

import pytest

from hankelspan.cluster.pool import Pool
from hankelspan.hankel.selection import plan
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline import request
from hankelspan.pipeline.engine import graph
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs import tables
from hankelspan.pipeline.results import Observer
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.store import Job, Manifest, Store
from hankelspan.tasks import reading
from tests.helpers import sentences

SIZES = "rows", "columns", "nonzeros", "rank", "minimal"


@pytest.fixture
def files(write):
    return [write(f"{n}.txt", "\n".join(sentences(150, n)) + "\n") for n in range(3)]


@pytest.fixture
def large(monkeypatch):
    def lower():
        monkeypatch.setattr(request, "HASHED_BY_DRIVER", 0)
        monkeypatch.setattr(tables, "LARGE", 0)
        monkeypatch.setattr(reading, "SHARD", 500)
        monkeypatch.setattr(plan, "_FEW_TASKS", 4)
        monkeypatch.setattr(plan, "RANGE", 500)
        monkeypatch.setattr(plan, "LEAF", 300)

    return lower


def sizes(summary):
    return [summary[key] for key in SIZES]


def stages(summary):
    return {stage["name"]: stage["run"] for stage in summary["stages"] if stage["run"]}


def test_a_large_run_drops_what_is_spent_and_still_resumes_adds_and_verifies(cli, files, large):
    two, three = (cli("basis", *given, "-T", 5, "--json").json for given in (files[:2], files))
    large()
    found = cli("basis", *files[:2], "-T", 5, "--store", "s", "--json").json
    assert sizes(found) == sizes(two)
    assert {"hash", "tally", "reverse", "shrink"} <= stages(found).keys()
    kept = {name.partition("-")[0] for name in Store("s").checkpoints.names()}
    assert "leaf" in kept and not kept & {"tally", "reverse", "count", "shrink"}
    digests = [source.digest for source in Store("s").manifest().job.sources]
    assert digests == [hashlib.sha256(file.read_bytes()).hexdigest() for file in files[:2]]
    assert cli("status", "s", "--json").json["state"] == "finished"
    assert cli("basis", *files[:2], "-T", 5, "--store", "s", "--json").json["tasks_run"] == 0
    assert cli("verify", "s").code == 0

    added = cli("add", "s", files[2], "--json").json
    assert sizes(added) == sizes(three)
    assert stages(added)["tally"] <= stages(found)["tally"]  # the new file's alone
    assert cli("resume", "s", "--json").json["tasks_run"] == 0
    assert cli("verify", "s").code == 0


def test_a_large_run_that_was_cleaned_is_not_counted_again(cli, files, large):
    large()
    command = "basis", *files, "-T", 5, "--store", "s", "--json"
    found = cli(*command).json
    assert cli("clean", "s").code == 0
    for again in (cli("resume", "s", "--json").json, cli(*command).json):
        assert (sizes(again), again["tasks_run"]) == (sizes(found), 0)


def test_a_run_in_waves_finds_the_same_basis(cli, files, large, monkeypatch):
    large()
    cli("basis", *files, "-T", 5, "--output", "whole.json")
    monkeypatch.setattr(graph, "_MANY_WORKERS", 1)
    cli("basis", *files, "-T", 5, "--output", "waves.json")
    assert Path("waves.json").read_bytes() == Path("whole.json").read_bytes()


def test_a_lost_sum_is_counted_again_from_the_shards(cli, files, large):
    large()
    cli("basis", *files, "-T", 5, "--store", "s", "--output", "basis.json")
    before = Path("basis.json").read_bytes()
    Path("basis.json").unlink()
    for lost in ("combine", "leaf", "pivots", "basis"):
        for folder in sorted(Path("s/checkpoints").glob(f"{lost}-*"))[::2]:
            shutil.rmtree(folder)
    assert "tally" in stages(cli("resume", "s", "--json").json)
    assert Path("basis.json").read_bytes() == before


def test_a_checkpoint_that_is_needed_while_it_is_being_deleted_is_made_again(tmp_path, monkeypatch):
    discard = Checkpoints.discard

    def slowly(checkpoints, name):
        time.sleep(0.3)
        discard(checkpoints, name)

    monkeypatch.setattr(Checkpoints, "discard", slowly)
    store = Store(tmp_path / "s")
    manifest = Manifest(Job([], Reading(), BasisOptions()))
    task = Task("tally", lambda work: {"windows": 3})
    with store.locked():
        run = Run(store, manifest, Pool(None, 1e9, ""), Observer())
        run.compute(task)
        run.drop({task.name})
        run.compute(task)
        run.finish_deletions()
        assert store.checkpoints.facts(task.name) == {"windows": 3}


def test_a_run_that_stopped_before_its_files_were_hashed_goes_on(cli, files, large, monkeypatch):
    def exhausted(work, sources):
        raise MemoryError

    large()
    for store in ("resumed", "repeated"):
        with monkeypatch.context() as patch:
            patch.setattr(reading, "hash_files", exhausted)
            assert cli("basis", *files, "-T", 3, "--store", store).code == 1
    repeated = cli("basis", *files, "-T", 3, "--store", "repeated", "--json").json
    assert sizes(cli("resume", "resumed", "--json").json) == sizes(repeated)


def test_a_model_does_not_depend_on_how_the_backward_table_is_made(cli, files, monkeypatch):
    learn = "learn", *files, "--kind", "automaton", "-T", 5, "--states", 6, "--json", "-m"
    counted = cli(*learn, "counted").json
    monkeypatch.setattr(tables, "LARGE", 0)
    derived = cli(*learn, "derived").json
    assert "reverse" in stages(derived)
    assert derived["model"]["held_out"] == counted["model"]["held_out"]
