import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

import hankelspan
from hankelspan.errors import DamageError
from hankelspan.linalg import panels
from hankelspan.pipeline.graphs import selection
from hankelspan.storage import backend as storage
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.store import Store
from hankelspan.tasks.blocks import BlockEntries
from tests.helpers import checkpoints

pytestmark = pytest.mark.usefixtures("many_leaves")


@pytest.fixture
def finished(cli, text):
    return cli("basis", text, "-T", 4, "--store", "s", "--output", "b.json", "--json").json


def largest_file(folder):
    return max(
        (f for f in folder.rglob("*") if f.is_file()),
        key=lambda f: (f.name.startswith("c."), f.stat().st_size),
    )


def flip(folder):
    data = bytearray(largest_file(folder).read_bytes())
    data[len(data) // 2] ^= 1
    largest_file(folder).write_bytes(data)


DAMAGE = {
    "delete": shutil.rmtree,
    "lose a chunk": lambda folder: largest_file(folder).unlink(),
    "truncate": lambda folder: largest_file(folder).write_bytes(
        largest_file(folder).read_bytes()[:-1]
    ),
    "flip a bit": flip,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_only_damaged_work_runs_again(cli, finished, damage):
    expected = Path("b.json").read_bytes()
    for stage in (
        "read",
        "alphabet",
        "tally",
        "combine",
        "count",
        "settle",
        "leaf",
        "merge",
        "basis",
    ):
        folder = max(Path("s/checkpoints").glob(f"{stage}-*"))
        DAMAGE[damage](folder)
        cli("verify", "s").refused(folder.name.partition(".")[0], code=1)
        Path("b.json").unlink()
        found = cli("resume", "s", "--json").json
        assert (found["tasks_run"], found["tasks_reused"]) == (1, finished["tasks_run"] - 1)
        assert Path("b.json").read_bytes() == expected


def test_damage_in_the_middle_of_a_run_is_repaired(cli, text, monkeypatch):
    expected, write, done = cli("basis", text, "--json").json["rank"], Checkpoints.write, []

    def spoil_one_leaf(self, checkpoint):
        write(self, checkpoint)
        if checkpoint.name.startswith("leaf") and not done:
            done.append(flip(self.backend.root / "checkpoints" / checkpoint.name))

    monkeypatch.setattr(Checkpoints, "write", spoil_one_leaf)
    result = cli("basis", text, "--json")
    assert result.json["rank"] == expected
    assert "damaged" in result.err


def test_checkpoints_are_plain_zarr_and_the_first_attempt_stays(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {
        "zeros": np.zeros(5),
        "long": rng.integers(9, size=70_001),
        "wide": rng.random((901, 50)),
    }
    with (store := Store(tmp_path / "s")).locked():
        store.checkpoints.publish("a", {**arrays, "none": np.empty((0, 3))})
        store.checkpoints.publish("a", {"zeros": np.ones(5)})
    group = zarr.open_group(tmp_path / "s/checkpoints/a", mode="r")
    labelled = xarray.open_zarr(tmp_path / "s/checkpoints/a", consolidated=False, chunks=None)
    assert labelled["wide"].dims == ("wide_0", "wide_1")
    for name, array in arrays.items():
        assert np.array_equal(group[name][:], array)
        assert np.array_equal(labelled[name], array)


def test_a_range_of_rows_is_read_and_checked_alone(tmp_path):
    values = np.random.default_rng(0).integers(2**60, size=100_000)
    with (store := Store(tmp_path / "s")).locked():
        store.checkpoints.publish("a", BlockEntries(values))
    flip(tmp_path / "s/checkpoints/a")
    stored = store.checkpoints.load_lazily(BlockEntries, "a").table
    for rows in (slice(0, 0), slice(5, 20_000), slice(70_000, 10**6)):
        assert np.array_equal(stored[rows], values[rows])
    with pytest.raises(DamageError):
        stored[49_000:51_000]


def test_repeating_the_command_resumes(cli, text, finished):
    assert cli("basis", text, "-T", 4, "--store", "s", "--json").json["tasks_run"] == 0
    text.unlink()
    assert cli("resume", "s", "--json").json["rank"] == finished["rank"]
    assert hankelspan.resume("s").rank == finished["rank"]
    found = cli("status", "s", "--json").json
    assert (found["state"], found["tasks_done"]) == ("finished", finished["tasks_run"])


def test_a_store_keeps_to_its_run(cli, text, finished):
    before = checkpoints("s")
    cli("basis", text, "-T", 5, "--store", "s").refused(
        "another run", "--max-length was 4", "--overwrite"
    )
    text.write_text("changed\n")
    cli("basis", text, "-T", 4, "--store", "s").refused("another run", "corpus")
    assert checkpoints("s") == before
    shutil.rmtree(min(Path("s/checkpoints").glob("read-*")))
    cli("resume", "s").refused("text.txt has changed")
    assert cli("basis", text, "--store", "s", "--overwrite", "--json").json["tasks_reused"] == 0


def test_stores_that_cannot_be_opened(cli, finished):
    for command in ("status", "resume", "verify", "clean"):
        cli(command, "typo").refused("not a hankelspan store")
    assert not Path("typo").exists()
    manifest = Path("s/run.json")
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "hankelspan_store": 99}))
    cli("resume", "s").refused("format 99", "Upgrade")
    manifest.write_text("{")
    cli("status", "s").refused("damaged")


def test_a_second_driver_is_turned_away(cli, finished):
    with Store(Path("s")).locked():
        cli("resume", "s").refused("Another hankelspan driver", code=1)
        assert cli("status", "s", "--json").json["state"] == "running"


def test_a_full_disk_keeps_finished_work(cli, text, monkeypatch):
    write = storage._write_parts

    def fill_up(folder, files):
        if b"merge-" in files["zarr.json"]:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, files)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_write_parts", fill_up)
        cli("basis", text, "--store", "s").refused("No space left", "hankelspan resume", code=1)
    assert cli("status", "s", "--json").json["state"] == "stopped"
    kept = sum("." not in name for name in checkpoints("s"))
    assert cli("resume", "s", "--json").json["tasks_reused"] == kept > 20


def test_a_plan_too_large_for_the_disk_is_refused(cli, text, monkeypatch):
    monkeypatch.setattr(storage.Disk, "free_bytes", lambda _: 0)
    cli("basis", text, "-T", 30).refused("disk", "--store")


def test_other_states_reuse_the_counts_even_after_cleaning(cli, text):
    arguments = "learn", text, "--kind", "window", "-T", 3, "--store", "s", "--json"
    cli(*arguments, "-m", "a", "--states", 5)
    assert cli(*arguments, "-m", "a", "--states", 5).json["tasks_run"] == 0
    before = len(checkpoints("s"))
    assert cli("clean", "s").code == cli("verify", "s").code == 0
    assert len(checkpoints("s")) < before / 2
    stages = cli(*arguments, "-m", "b", "--states", 9).json["stages"]
    assert {stage["name"] for stage in stages if stage["run"]} == {"factor", "candidate", "model"}
    shutil.rmtree(min(Path("s/checkpoints").glob("basis-*")))
    assert cli("resume", "s", "--json").json["tasks_run"] > 20


@pytest.mark.parametrize("lacking", ["memory", "disk"])
def test_a_core_that_is_kept_whole_is_finished_by_a_resume_with_more(
    cli, write, monkeypatch, lacking
):
    counts = np.random.default_rng(0).integers(1, 4, (20, 20))
    rows = (f"p{p} s{s}\n" * n for (p, s), n in np.ndenumerate(counts))
    flags = "--format", "tokens", "--statistic", "string", "--store", "s", "--json"
    monkeypatch.setattr(panels, "WHOLE", 100)
    with monkeypatch.context() as patch:
        if lacking == "memory":
            patch.setattr(panels, "panel_bytes", lambda *_: 10**9)
        else:
            patch.setattr(selection, "check_fits", lambda *_: None)
            patch.setattr(storage.Disk, "free_bytes", lambda _: 0)
        result = cli("basis", write("c", "".join(rows)), *flags, "--memory-limit", "1GB")
    assert (result.json["rank"], result.json["minimal"]) == (None, False)
    assert ("--memory-limit 1.7GB" if lacking == "memory" else "of disk") in result.err
    assert cli("verify", "s").code == 0
    found = cli("resume", "s", "--json").json
    assert (found["minimal"], found["rank"]) == (True, 22)
    assert found["tasks_run"] <= 4
