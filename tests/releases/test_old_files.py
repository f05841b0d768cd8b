"""Files written by each released format. Every later release must open them as they are.

`record_v1.py` says how the stores in `runs` were made.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hankelspan

VERSIONS = [Path(__file__).parents[1] / "data" / "v1"]
MODELS = [path for version in VERSIONS for path in sorted(version.glob("*.model"))]
RUNS = {path.name.split(".")[0]: path for path in sorted(VERSIONS[0].glob("runs/*.tar.xz"))}
STATES = "finished", "cleaned", "half"

pytestmark = pytest.mark.filterwarnings(
    "ignore:Python 3.14 will",  # early 3.11 has no `filter` to name when it unpacks
    "ignore::UserWarning",  # a run's notes
)


def expected(path):
    return json.loads((path.parent / "expected.json").read_text())[path.stem]


def check(product, known):
    if isinstance(product, hankelspan.Tagger):
        assert product.tag(known["inputs"]) == known["tags"]
    elif isinstance(product, hankelspan.Model):
        scores, old = product.score(known["inputs"]), np.array(known["scores"])
        seen = np.array([set(text) <= set(product.alphabet) for text in known["inputs"]])
        assert scores[seen] == pytest.approx(old[seen])
        assert (scores[~seen] <= old[~seen] + 1e-9).all()  # the release charged too little
    else:
        for side in {"prefixes", "suffixes"} & set(known):
            assert list(map("".join, getattr(product, side))) == known[side]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_model_gives_its_old_answers(path):
    check(hankelspan.load(path), expected(path))


@pytest.mark.parametrize("name", ["basis-store", "learn-store", "tagger-store"])
@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_an_old_store_resumes_without_redoing_work(cli, version, name):
    shutil.unpack_archive(version / f"{name}.tar.xz", "s")
    assert cli("verify", "s").code == 0
    assert cli("resume", "s", "--json").json["tasks_run"] == 0
    check(hankelspan.resume("s"), expected(version / name))


def unpack(name, state):
    """Put the store at `s` and any result at `out`, and return what the release answered.

    The corpus files are gone. Only the result's path is changed, to lie in this folder.
    """
    shutil.unpack_archive(RUNS[name], "run")
    manifest = Path("run", state).rename("s") / "run.json"
    manifest.write_text(manifest.read_text().replace("/data/out", str(Path("out").resolve())))
    if state != "half" and Path("run/out").exists():
        Path("run/out").rename("out")
    return json.loads(Path("run/known.json").read_text())


def matrix(summary):
    return {key: summary.get(key) for key in ("statistic", "max_length", "rank", "minimal")}


def check_verified(cli, summary):
    """A rival's block that loses rank is a fault, and the only one."""
    faults = json.loads(cli("verify", "s", "--json").out)["faults"]
    assert len(faults) == (summary.get("block_rank") != summary.get("rank")), faults


def design(summary):
    return [summary.get("model", {}).get(key) for key in ("kind", "max_length")]


def check_equivalent(cli, name, summary, known):
    """Work that is done again may choose another minimal basis, and so another model.

    Only `auto` may then prefer another design, which has another matrix.
    """
    if name != "learn-auto" or design(summary) == design(known["summary"]):
        assert matrix(summary) == matrix(known["summary"])
    for key in ("sequences", "symbols", "alphabet"):
        assert summary["corpus"][key] == known["summary"]["corpus"][key]
    assert cli("status", "s", "--json").json["state"] == "finished"
    check_verified(cli, summary)
    product = hankelspan.resume("s")
    if "tags" in known:
        same = np.concatenate(product.tag(known["inputs"])) == np.concatenate(known["tags"])
        assert same.mean() > 0.98
    elif "scores" in known:
        ratio = product.score(known["inputs"]).sum() / sum(known["scores"])
        assert (0.97 if design(summary) == design(known["summary"]) else 0) < ratio < 1.03
    else:
        for key in ("rows", "columns", "nonzeros"):
            assert getattr(product, key) == known["summary"][key]
    assert Path("out").exists() == known["writes"]


@pytest.mark.parametrize("state", STATES[:2])
@pytest.mark.parametrize("name", RUNS)
def test_a_finished_store_gives_its_old_answers_with_no_work(cli, name, state):
    known = unpack(name, state)
    for _ in ("as it was written", "once it has been resumed"):
        assert cli("status", "s", "--json").json["state"] == "finished"
        check_verified(cli, known["summary"])
        summary = cli("resume", "s", "--json").json
        assert (summary["tasks_run"], matrix(summary)) == (0, matrix(known["summary"]))
    check(hankelspan.resume("s"), known)
    if known["writes"] and "inputs" in known:
        check(hankelspan.load("out"), known)
    elif known["writes"]:
        for side, strings in json.loads(Path("out").read_text()).items():
            assert list(map("".join, strings)) == known[side]


@pytest.mark.parametrize("name", RUNS)
def test_a_half_done_store_finishes_without_its_corpus_files(cli, name):
    known = unpack(name, "half")
    assert cli("status", "s", "--json").json["state"] == "stopped"
    summary = cli("resume", "s", "--json").json
    assert summary["tasks_run"] > 0
    check_equivalent(cli, name, summary, known)


@pytest.mark.parametrize("name", RUNS)
def test_a_store_that_lost_its_last_checkpoint_is_mended(cli, name):
    known = unpack(name, "finished")
    shutil.rmtree(Path("s/checkpoints", known["last"]))
    summary = cli("resume", "s", "--json").json
    assert summary["tasks_run"] > 0
    check_equivalent(cli, name, summary, known)


@pytest.mark.parametrize("name", ["basis-substring", "learn-validation"])
def test_verify_finds_damage_in_an_old_store(cli, name):
    known = unpack(name, "finished")
    Path("s/checkpoints", known["last"], "sha256").write_text("0" * 64)
    cli("verify", "s").refused(known["last"], code=1)


@pytest.mark.parametrize("state", STATES[:2])
@pytest.mark.parametrize("name", [*(name for name in RUNS if "basis" in name), "learn-validation"])
def test_adding_to_an_old_store_gives_a_fresh_runs_rank(cli, name, state):
    known = unpack(name, state)
    if name == "basis-string":  # its corpus came from Python
        hankelspan.add("s", known["more"])
    else:
        Path("more").write_text("\n".join(known["more"]))
        assert cli("add", "s", "more", "--cluster", "none").code == 0
    summary, fresh = cli("resume", "s", "--json").json, known["with_more"]
    assert summary["tasks_run"] == 0
    assert matrix(summary) == matrix(fresh)
    assert (summary["rows"], summary["nonzeros"]) == (fresh["rows"], fresh["nonzeros"])
    assert summary["rows"] > known["summary"]["rows"]
    check_verified(cli, summary)
