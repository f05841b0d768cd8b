"""Nothing that a user has is lost: not to an output, a failed start, or an odd file system."""

import errno
import fcntl
import os
import stat
from pathlib import Path

import pytest

import hankelspan
from hankelspan.cluster.pool import ClusterRefusedError
from hankelspan.errors import InputError, RunError
from hankelspan.pipeline import session
from hankelspan.storage import lock, sources
from hankelspan.storage.backend import Disk
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.guard import check_output
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Store
from tests.helpers import checkpoints, sentences

BASIS = "-T", 3, "--json"
WINDOW = "--kind", "window", "-T", 2, "--states", 4


@pytest.fixture
def finished(cli, text):
    return cli("basis", text, *BASIS, "--store", "s").json


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_output_replaces_an_input(cli, text, link):
    before, name = text.read_bytes(), "alias" if link else "text.txt"
    if link:
        link(text, name)
    cli("basis", text, "--output", name, "--overwrite").refused("--output", "input")
    cli("learn", text, "--model", name, "--overwrite").refused("--model", "input")
    cli("basis", text, "--report", name, "--cluster", "local").refused("--report", "input")
    assert text.read_bytes() == before


def test_no_output_replaces_redirected_input(text):
    saved = os.dup(0)
    try:
        with text.open() as file:
            os.dup2(file.fileno(), 0)
        with pytest.raises(InputError, match="standard input"):
            check_output(text, "--output", ["-"])
    finally:
        os.dup2(saved, 0)
        os.close(saved)


def test_two_outputs_cannot_be_one_file(cli, text):
    flags = "--output", "x", "--report", "./x", "--cluster", "local", "--store", "s"
    cli("basis", text, *flags).refused("--report", "another output")
    assert not Path("s").exists()


@pytest.mark.parametrize("path", ["new/scratch/m", "new/run.json", "new/lock", "new"])
def test_no_output_lands_among_its_store_s_files(cli, text, path):
    cli("learn", text, "--model", path, "--store", "new", "--overwrite").refused("--model")
    assert not Path("new").exists()


def test_no_output_lands_among_another_store_s_files(cli, text, finished):
    Path("link").symlink_to("s/checkpoints")
    for path in ("s/run.json", "s/lock", "link/b.json"):
        cli("basis", text, "--output", path, "--overwrite").refused("belongs to the store")
    assert cli("basis", text, *BASIS, "--output", "s/b.json", "--store", "s").code == 0


def test_an_overwrite_keeps_the_old_run_until_the_new_can_start(cli, write, finished):
    before, bad = checkpoints("s"), write("bad.txt", b"ab\n\xff\xfe\xfd\n")
    cli("basis", bad, "--store", "s", "--overwrite").refused("bad.txt")
    assert checkpoints("s") == before
    assert cli("status", "s", "--json").json["state"] == "finished"
    assert cli("resume", "s", "--json").json["rank"] == finished["rank"]
    assert cli("basis", write("good.txt", "xy\n"), "--store", "s", "--overwrite").code == 0
    assert not set(before) & set(checkpoints("s"))


def test_an_overwrite_is_spent_once_the_run_has_finished(cli, text):
    assert cli("learn", text, *WINDOW, "--model", "m", "--store", "s", "--overwrite").code == 0
    assert cli("resume", "s").code == 0
    Path("m").write_text("something else")
    cli("resume", "s").refused("did not write it")
    assert Path("m").read_text() == "something else"


def test_our_own_files_in_a_corpus_folder_are_left_out(cli, write):
    write("books/a.txt", "\n".join(sentences(50)))
    rank = cli("basis", "books", *BASIS).json["rank"]
    for _ in range(2):
        result = cli("basis", "books", *BASIS, "--output", "books/b.json", "--store", "books/run")
        assert result.json["rank"] == rank
    assert "b.json" in result.err
    assert "books/run (a store)" in " ".join(result.err.split())


def test_resume_says_that_an_edited_corpus_is_not_used(cli, text, finished):
    os.utime(text, (1, 1))
    assert "changed" not in cli("resume", "s").err
    text.write_text("other\n")
    result = cli("resume", "s", "--json")
    assert result.json["rank"] == finished["rank"]
    assert "the old content" in " ".join(result.err.split())


def test_clean_frees_a_full_disk(cli, finished, monkeypatch):
    count, save = len(checkpoints("s")), Disk.save

    def save_if_there_is_room(disk, key, data):
        if len(checkpoints("s")) == count:
            raise RunError("No space left on device.")
        save(disk, key, data)

    monkeypatch.setattr(Disk, "save", save_if_there_is_room)
    assert cli("clean", "s").code == 0
    assert cli("status", "s", "--json").json["state"] == "finished"


@pytest.mark.parametrize("put", [Path.touch, lambda path: path.symlink_to("nowhere")])
def test_a_checkpoint_replaced_by_something_else_is_redone(cli, finished, put):
    name = min(name for name in checkpoints("s") if name.startswith("basis"))
    Store("s").checkpoints.discard(name)
    put(Path("s/checkpoints", name))
    assert cli("resume", "s", "--json").json["rank"] == finished["rank"]
    assert name in checkpoints("s")


def test_a_run_outlasts_any_number_of_damaged_checkpoints(cli, text, finished, monkeypatch):
    write, spoiled = Checkpoints.write, set()

    def spoil_each_once(self, checkpoint):
        write(self, checkpoint)
        if checkpoint.name not in spoiled:
            spoiled.add(checkpoint.name)
            self.backend.write(f"checkpoints/{checkpoint.name}/zarr.json", b"damage")

    monkeypatch.setattr(Checkpoints, "write", spoil_each_once)
    result = cli("basis", text, *BASIS)
    assert result.json["rank"] == finished["rank"]
    assert result.err.count("damaged") > 3


def test_a_tilde_is_home_and_a_url_is_no_folder(cli, text, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    hankelspan.basis(["ab"], store="~/run")
    assert (tmp_path / "home/run/run.json").exists()
    cli("basis", text, "--store", "gs://b/run").refused("gs://")
    result = cli("basis", text, "--store", "s3://key:hunter2@b/run")
    result.refused("credentials")
    assert "hunter2" not in result.err
    assert {path.name for path in tmp_path.iterdir()} == {"home", "text.txt"}


def test_refused_settings_leave_no_store_and_no_hint(cli, text, finished, monkeypatch):
    def refuse(*_):
        raise ClusterRefusedError("There is no such partition.")

    monkeypatch.setattr(session, "connect", refuse)
    for words in (["basis", text, "--store", "new"], ["basis", text], ["resume", "s"]):
        result = cli(*words, "--cluster", "slurm", "--partition", "typo")
        result.refused("no such partition", code=1)
        assert "typo" not in result.err
    assert {path.name for path in Path().iterdir()} == {"s", "text.txt"}
    assert cli("status", "s", "--json").json["state"] == "finished"


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_flock_or_synced_folders(cli, text, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2)
    rank = cli("basis", text, *BASIS, "--store", "s").json["rank"]
    with Store("s").locked():
        cli("resume", "s").refused("Another hankelspan driver", code=1)
        assert cli("status", "s", "--json").json["state"] == "running"
    Path("s/lock").write_text('{"machine": "one that has gone", "pid": 1}')
    assert cli("resume", "s", "--json").json["rank"] == rank


def test_a_file_is_hashed_again_only_once_and_only_if_touched(text, tmp_path, monkeypatch):
    source, hashed, sha256 = Source.of("text", text), [], sources._sha256
    monkeypatch.setattr(sources, "_sha256", lambda *place: hashed.append(1) or sha256(*place))

    def read_thrice():
        for start in range(3):
            with source.open(Disk(tmp_path)) as stream:
                stream.seek(start)
                assert stream.read() == text.read_bytes()[start:]
        return len(hashed)

    assert read_thrice() == 0
    os.utime(text, (1, 1))
    assert read_thrice() == 1
    text.write_bytes(text.read_bytes().upper())
    with pytest.raises(InputError, match="has changed"):
        read_thrice()
