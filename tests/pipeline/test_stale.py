"""Nothing stale is reused, nothing is counted twice, and nothing is replaced unasked."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hankelspan
from hankelspan import InputError, version
from hankelspan.pipeline.graphs.factoring import FactoredBlock
from hankelspan.pipeline.results import Observer
from hankelspan.storage.durable import atomic_output
from tests.helpers import LEARN, ROOT, sentences

CALLER = """
import numpy as np
from hankelspan.models.sampling import _choose_each as kernel
print(kernel(np.ones((1, 3)), 1.0, np.zeros(1))[0], sum(kernel.stats.cache_hits.values()))
"""


def test_an_upgrade_that_changes_only_a_called_kernel_gives_the_new_result(tmp_path):
    def run(*words, **options):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install():
        uv, offline = (sys.executable, "-m", "uv"), ("--offline", "--python", sys.executable)
        run(
            *uv, "build", "--wheel", "--no-build-isolation", "--out-dir", "dist", "source", *offline
        )
        (wheel,) = tmp_path.glob("dist/*.whl")
        run(*uv, "pip", "install", "--reinstall", "--no-deps", "--target", "site", wheel, *offline)
        shutil.rmtree(tmp_path / "source/build")

    def answer():
        places = {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return run(sys.executable, "-c", CALLER, env=os.environ | places).split()

    others = shutil.ignore_patterns(".*", "__pycache__", "build", "tests", "docs", "*.egg-info")
    shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=others)
    install()
    assert [answer(), answer()] == [["1", "0"], ["1", "1"]]  # the second run uses the cache
    callee = tmp_path / "source/hankelspan/models/base.py"
    callee.write_text(callee.read_text().replace("return (outcome + 1) % len(row)", "return 7"))
    install()
    assert answer() == ["7", "0"]


def test_a_build_is_known_by_its_source():
    assert re.fullmatch(rf"{re.escape(hankelspan.__version__)}\+[0-9a-f]{{12}}", version.build_id())
    assert hankelspan.__version__ != "0.1.0"


def weigher(base):
    return lambda batch: [base ** len(each) for each in batch]


def test_distill_refuses_the_answers_of_another_function(tmp_path):
    first = hankelspan.distill(weigher(0.5), "ab", store=tmp_path)
    with pytest.raises(InputError, match="another function"):
        hankelspan.distill(weigher(0.3), "ab", store=tmp_path)
    assert hankelspan.distill(weigher(0.5), "ab", store=tmp_path).queries == first.queries
    again = hankelspan.distill(weigher(0.3), "ab", store=tmp_path, overwrite=True)
    assert again.weight("ab") == pytest.approx(0.09)


def test_distill_takes_a_noisy_function_for_itself(tmp_path):
    generator = np.random.default_rng(0)

    def noisy(batch):
        return np.array(weigher(0.5)(batch)) * generator.normal(1, 0.01, len(batch))

    for _ in range(2):
        found = hankelspan.distill(noisy, "ab", store=tmp_path, budget=500)
        assert found.weight("ab") == pytest.approx(0.25, rel=0.1)


def log(lines, first=0):
    return "".join(f"{n},{x}\n" for n, line in enumerate(lines, first) for x in line.split())


GROWING = {
    "c.txt": (lambda lines: "".join(f"{line}\n" for line in lines).encode(), ()),
    "unended.txt": (lambda lines: "\n".join(lines).encode(), ()),
    "c.txt.gz": (
        lambda lines: b"".join(gzip.compress(f"{x}\n".encode(), mtime=0) for x in lines),
        (),
    ),
    "wide.txt": (lambda lines: "\n".join([*lines, ""]).encode("utf-16"), ("--encoding", "utf-16")),
    "c.csv": (lambda lines: f"id,do\n{log(lines)}".encode(), ("--id-column=id", "--column=do")),
}


@pytest.mark.parametrize("name", GROWING)
def test_of_a_grown_file_only_the_rest_is_added(cli, write, name):
    content, flags = GROWING[name]
    lines, how = sentences(130), ("-T", 3, "--json", *flags)
    assert cli("basis", write(name, content(lines[:100])), "--store", "s", *how).code == 0
    for count in (101, 130):
        added = cli("add", "s", write(name, content(lines[:count])), "--json").json
        assert added["corpus"]["sequences"] == count
    assert added["nonzeros"] == cli("basis", name, *how).json["nonzeros"]
    assert "has changed" not in cli("resume", "s").err
    cli("add", "s", name).refused("already in the store")


def test_a_grown_file_is_known_under_another_name(cli, write, text):
    assert cli("basis", text, "--store", "s").code == 0
    rotated = write("text.1", text.read_text() + "one more\n")
    assert cli("add", "s", rotated, "--json").json["corpus"]["sequences"] == 301


@pytest.mark.parametrize(
    ("name", "before", "after", "cause"),
    [
        ("c.txt", "ab\ncd\n", "xy\nab\ncd\n", "does not begin with"),
        ("c.txt", "ab\ncd", "ab\ncde\n", "continues a sequence"),
        ("c.csv", "case:concept:name,concept:name\n1,a\n2,a\n", "1,b\n", "continues a sequence"),
    ],
)
def test_a_file_that_changed_in_any_other_way_is_refused(cli, write, name, before, after, cause):
    assert cli("basis", write(name, before), "--store", "s").code == 0
    cli("add", "s", write(name, before + after if name == "c.csv" else after)).refused(cause)
    assert cli("resume", "s", "--json").json["corpus"]["sequences"] == 2


@pytest.mark.parametrize("command", [("learn", "-m", "out", *LEARN), ("basis", "-o", "out")])
def test_a_file_that_appears_during_a_run_stays(cli, text, monkeypatch, command):
    monkeypatch.setattr(Observer, "graph", lambda *_: Path("out").write_text("theirs"))
    result = cli(command[0], text, *command[1:], "--store", "s")
    result.refused("is kept as", code=1)
    assert Path("out").read_text() == "theirs"
    kept = Path(re.search(r"kept as (\S+)\.", result.err)[1])
    monkeypatch.undo()
    monkeypatch.chdir(kept.parent)
    Path("out").unlink()
    assert cli("resume", "s", "--json").json["tasks_run"] == 0
    assert kept.read_bytes() == Path("out").read_bytes()


def test_publishing_without_hard_links_replaces_nothing(tmp_path, monkeypatch):
    def unsupported(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", unsupported)
    with atomic_output(tmp_path / "a", lambda _: False) as stream:
        stream.write(b"first")
    with (
        pytest.raises(hankelspan.RunError),
        atomic_output(tmp_path / "a", lambda _: False) as stream,
    ):
        stream.write(b"second")
    assert [file.read_bytes() for file in sorted(tmp_path.iterdir())] == [b"first", b"second"]


def test_no_earlier_result_is_replaced_without_overwrite(cli, text):
    assert cli("learn", text, "-m", "m", *LEARN).code == 0
    assert (
        cli("learn", text, "-m", "other", "--kind", "automaton", "-T", 3, "--states", 2).code == 0
    )
    for name, first, second in (
        ("b", ("basis", text, "-o", "b"), ("basis", text, "-o", "b", "-T", 2)),
        ("e.json", ("export", "m", "e.json"), ("export", "other", "e.json")),
        ("p.png", ("inspect", "m", "--plot", "p.png"), ("inspect", "other", "--plot", "p.png")),
    ):
        assert cli(*first).code == 0
        before = Path(name).read_bytes()
        cli(*second).refused("already exists", "--overwrite")
        assert Path(name).read_bytes() == before
        assert cli(*second, "--overwrite").code == 0
        assert Path(name).read_bytes() != before
    cli("basis", text, "--report", "b", "--cluster", "local").refused("already exists")


@pytest.mark.parametrize("store", [("--store", "s"), ()])
def test_a_run_that_is_refused_for_memory_can_be_resumed(cli, write, store, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(FactoredBlock, "memory_bytes", lambda *_: 500_000_000)
    flags = "--kind", "automaton", "-T", 7, "--states", 8, "--memory-limit", "400MB"
    result = cli("learn", write("c", "\n".join(sentences(500))), "-m", "m", *flags, *store)
    result.refused("of memory", "To go on")
    command = shlex.split(result.err.partition("To go on: hankelspan ")[2])
    assert cli("status", command[1], "--json").json["state"] == "stopped"
    assert cli(*command, "--json").json["tasks_reused"] > 0
    assert hankelspan.load("m").kind == "automaton"
