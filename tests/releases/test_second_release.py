"""Stores, models and pickles that the second release wrote, as `record_v2.py` says."""

import json
import pickle  # noqa: TID251
import shutil
from pathlib import Path

import numpy as np
import pytest

import hankelspan
from tests.releases.recording import INPUTS, answers, weights_of

FOLDER = Path(__file__).parents[1] / "data" / "v2"
RUNS = sorted(path.name.split(".")[0] for path in FOLDER.glob("runs/*.tar.xz"))
GROWING = [name for name in RUNS if name.startswith(("basis", "learn"))]
FINISHED = [(n, s) for n in RUNS for s in ("finished", "cleaned", "added")[: 2 + (n in GROWING)]]

pytestmark = pytest.mark.filterwarnings("ignore:Python 3.14 will", "ignore::UserWarning")


def check(found, known):
    """All that the release answered is still answered. Other processors round differently."""
    if isinstance(known, dict):
        for key in known.keys() - {"summary"}:
            check(found[key], known[key])
    elif isinstance(known, list):
        for pair in zip(found, known, strict=True):
            check(*pair)
    else:
        assert found == (
            pytest.approx(known, rel=1e-4, abs=1e-6) if type(known) is float else known
        )


def unpack(name, state):
    """Put the store at `s` and any result at `out`. The corpus files are gone."""
    shutil.unpack_archive(FOLDER / "runs" / f"{name}.tar.xz", "run")
    manifest = Path("run", state).rename("s") / "run.json"
    manifest.write_text(manifest.read_text().replace("/data/out", str(Path("out").resolve())))
    if (result := Path("run", f"{state}.out")).exists():
        result.rename("out")
    return json.loads(Path("run/known.json").read_text())[state.replace("half", "finished")]


@pytest.mark.parametrize(("name", "state"), FINISHED)
def test_a_finished_store_gives_its_old_answers_with_no_work(cli, name, state):
    known = unpack(name, state)
    assert cli("status", "s", "--json").json["state"] == "finished"
    assert cli("verify", "s").code == 0
    written = Path("out").exists() and Path("out").read_bytes()
    summary, old = cli("resume", "s", "--json").json, known["summary"]
    assert summary["tasks_run"] == 0
    check(
        summary,
        {key: old[key] for key in old.keys() - {"stages", "notes", "tasks_reused", "model"}},
    )
    check(answers(hankelspan.resume("s")), known)
    if written:
        assert Path("out").read_bytes() == written
        Path("out").unlink()
        check(answers(hankelspan.resume("s")), known)
        assert Path("out").exists()


@pytest.mark.parametrize("name", RUNS)
def test_a_half_done_store_finishes_without_its_corpus_files(cli, name):
    known = unpack(name, "half")
    summary = cli("resume", "s", "--json").json
    assert (
        summary["tasks_run"] > 0 and summary["corpus"].items() >= known["summary"]["corpus"].items()
    )
    assert cli("verify", "s").code == 0
    found = answers(hankelspan.resume("s"))
    if "scores" in known:
        assert sum(found["scores"]) == pytest.approx(sum(known["scores"]), rel=0.05)
    elif "tags" in known:
        assert np.mean(np.concatenate(found["tags"]) == np.concatenate(known["tags"])) > 0.95
    elif "results" in known:
        assert [set(each) for each in found["results"]] == [set(each) for each in known["results"]]
    else:
        check(found, known)


@pytest.mark.parametrize("name", ["basis-substring", "learn-window", "learn-blend"])
def test_data_can_be_added_to_an_old_store(cli, write, name):
    known = unpack(name, "added")
    found = cli("add", "s", write("new", "abe\nee\n"), "--json").json
    assert found["corpus"]["sequences"] == known["summary"]["corpus"]["sequences"] + 2
    assert cli("verify", "s").code == 0


def test_a_store_of_answers_is_reused(cli):
    shutil.unpack_archive(FOLDER / "distill.tar.xz", "run")
    asked = []
    found = hankelspan.distill(
        lambda batch: asked.extend(batch) or weights_of(batch),
        "ab",
        budget=300,
        store="run/finished",
    )
    assert found.weight("aab") == pytest.approx(3 / 8)
    assert len(asked) < found.queries


def test_model_files_and_pickles_give_their_old_answers(cli):
    shutil.unpack_archive(FOLDER / "models.tar.xz", "run")
    known = json.loads(Path("run/known.json").read_text())
    pickled = pickle.loads(Path("run/all.pickle").read_bytes())
    for name, old in known["models"].items():
        check(answers(hankelspan.load(f"run/{name}.model")), old)
        check(answers(pickled["models"][name]), old)
        assert cli("inspect", f"run/{name}.model").code == 0
    for name, old in known["predictions"].items():
        check(list(pickled["estimators"][name].predict(INPUTS)), old)
    assert pickled["distilled"].weight("aab") == pytest.approx(3 / 8)
    assert pickled["comparison"].samples == 40 and pickled["basis"].minimal
    assert pickled["cluster"] == hankelspan.Cluster("slurm", jobs=2)
