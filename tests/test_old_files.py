"""Files written by each released format. Every later release must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest

import hankelspan

VERSIONS = sorted((Path(__file__).parent / "formats").iterdir())
MODELS = [path for version in VERSIONS for path in sorted(version.glob("*.model"))]


def expected(path):
    return json.loads((path.parent / "expected.json").read_text())[path.stem]


def check(product, known):
    if isinstance(product, hankelspan.Tagger):
        assert product.tag(known["inputs"]) == known["tags"]
    elif isinstance(product, hankelspan.Model):
        assert product.score(known["inputs"]) == pytest.approx(known["scores"])
    else:
        assert list(map("".join, product.prefixes)) == known["prefixes"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_model_gives_its_old_answers(path):
    check(hankelspan.load(path), expected(path))


@pytest.mark.filterwarnings("ignore:Python 3.14 will")  # early 3.11 has no `filter` to name
@pytest.mark.parametrize("name", ["basis-store", "learn-store", "tagger-store"])
@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_an_old_store_resumes_without_redoing_work(cli, version, name):
    shutil.unpack_archive(version / f"{name}.tar.xz", "s")
    assert cli("verify", "s").code == 0
    assert cli("resume", "s", "--json").json["tasks_run"] == 0
    last = [
        path
        for stage in ("basis", "model", "assess")
        for path in Path("s/checkpoints").glob(f"{stage}-*")
    ]
    for path in last:
        shutil.rmtree(path)
    assert cli("resume", "s", "--json").json["tasks_run"] == len(last) > 0
    check(hankelspan.resume("s"), expected(version / name))
