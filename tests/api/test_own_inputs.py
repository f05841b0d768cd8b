"""Weights and a user's own basis go in, and a store's block comes out."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import hankelspan
from tests import oracle
from tests.helpers import ROOT, refused, sentences

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

REBUILD = """
import json, sys
import scipy.sparse, zarr

group = zarr.open_group(sys.argv[1], mode="r")
parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
block = scipy.sparse.csr_array(parts, tuple(group.attrs["shape"]))
sides = []
for side in ("prefix", "suffix"):
    symbols = [group.attrs["alphabet"][i] for i in group[side + "_symbols"][:]]
    offsets = group[side + "_offsets"][:]
    sides.append([symbols[a:b] for a, b in zip(offsets, offsets[1:])])
assert "hankelspan" not in sys.modules
print(json.dumps([block.toarray().tolist(), *sides]))
"""


def test_zarr_and_scipy_alone_rebuild_an_exported_block(cli, text):
    assert cli("basis", text, "-T", 3, "--store", "s", "-o", "b.json").code == 0
    assert cli("clean", "s").code == 0
    assert cli("export", "s", "b.zarr").code == cli("export", "s", "b.npz").code == 0
    printed = subprocess.check_output([sys.executable, "-c", REBUILD, "b.zarr"])
    block, prefixes, suffixes = json.loads(printed)
    assert {"prefixes": prefixes, "suffixes": suffixes} == json.loads(Path("b.json").read_text())
    f = oracle.counts(sentences(300), "substring", 3)
    assert block == [[f[(*p, *s)] for s in suffixes] for p in prefixes]
    assert scipy.sparse.load_npz("b.npz").toarray().tolist() == block
    with np.load("b.npz") as arrays:
        alphabet = json.loads(arrays["attributes"].item())["alphabet"]
        assert [alphabet[i] for i in arrays["suffix_symbols"]] == [a for s in suffixes for a in s]
    for name in ("b.zarr", "b.npz"):
        cli("export", "s", name).refused("already exists")
        assert cli("export", "s", name, "--overwrite").code == 0
    Path("b.zarr/notes.txt").write_text("mine")
    cli("export", "s", "b.zarr", "--overwrite").refused("no exported block")
    cli("export", "s", "s/checkpoints/b.zarr").refused("belongs to the store")
    cli("export", "s", "b.svg").refused(".npz or .zarr")


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_the_block_of_a_release_is_exported(cli, release):
    shutil.unpack_archive(ROOT / "tests/data" / release / "runs/basis-substring.tar.xz", ".")
    assert cli("export", "cleaned", "b.npz").code == 0
    block = scipy.sparse.load_npz("b.npz").toarray()
    assert np.linalg.matrix_rank(block) == len(block) > 1


def test_the_command_line_resumes_a_counted_store_and_exports_no_block_of_it(cli):
    hankelspan.hankel_matrix(["ab"], store="s")
    assert cli("resume", "s").code == 0
    cli("export", "s", "b.npz").refused("no selected block")


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "automaton", "states": 6, "max_length": 5},
        {"kind": "automaton", "max_length": 3, "min_count": 60},
        {"kind": "window", "max_length": 3},
    ],
    ids=str,
)
def test_learning_with_weights_equals_learning_on_copies(options):
    corpus = sentences(40)
    weights = np.random.default_rng(0).integers(0, 5, len(corpus))
    weighted = hankelspan.learn(corpus, weights=weights, **options)
    copied = hankelspan.learn(np.repeat(corpus, weights).tolist(), **options)
    assert weighted.alphabet == copied.alphabet
    assert weighted.score(sentences(9, 1)) == pytest.approx(copied.score(sentences(9, 1)), rel=1e-4)


def test_a_weight_of_a_billion_decides_the_model():
    estimator = hankelspan.SpectralLearner(kind="automaton", states=8, max_length=7)
    estimator.fit(["ab", "ba", "abc"], sample_weight=[3 * 10**9, 10**9, 1])
    assert np.exp(estimator.score_samples(["ab", "ba"])) == pytest.approx([0.75, 0.25], abs=0.02)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("word,n\nabba,3\nab,1000000000\nzz,0\nb,2.0\n", ["--weight-column", "n"]),
        ("3\tabba\n1e9\tab\n2\tb\n", ["--weight-column", 1, "--column", 2]),
        (
            "case,activity,n\n1,a,3\n2,a,1e9\n1,b,3\n2,b,1e9\n1,b,3\n1,a,3\n3,b,2\n",
            ["--weight-column", "n", "--id-column", "case", "--column", "activity"],
        ),
    ],
)
def test_a_column_gives_the_weights(cli, write, content, flags):
    file = write("t.tsv" if "\t" in content else "t.csv", content)
    summary = cli("basis", file, *flags, "--statistic", "string", "--store", "s", "--json").json
    assert summary["corpus"]["sequences"] == 10**9 + 5
    block = hankelspan.hankel_matrix("s").block([""], [list("abba"), list("ab"), list("b")])
    assert block.toarray().tolist() == [[3, 10**9, 2]]
    assert cli("verify", "s").code == 0
    cli("add", "s", file).refused("with weights")
    cli("basis", file, *flags, "-o", file, "--overwrite").refused("input files")


def test_bad_weights_are_refused(cli, write, tmp_path):
    for cell in ("-1", "2.5", "1.000", "many"):
        file = write("t.csv", f"word,n\nab,3\nba,{cell}\nb,1\n")
        cli("basis", file, "--weight-column", "n").refused("line 3", "whole number")
    cli("basis", file, "--weight-column", "count").refused("--weight-column")
    with refused("2 numbers, for 1 sequences"):
        hankelspan.basis(["ab"], weights=[1, 2])
    with refused("a number for each sequence"):
        hankelspan.basis(["ab"], weights=Counter(["ab"]))
    hankelspan.basis(["ab"], weights=[1], store=tmp_path / "s")
    with refused("other weights"):
        hankelspan.basis(["ab"], weights=[2], store=tmp_path / "s")


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_learning_on_a_full_basis_recovers_the_distribution(statistic):
    shares = {"ab": 0.5, "ba": 0.3, "abc": 0.2}
    corpus = [word for word, share in shares.items() for _ in range(int(share * 20))]
    basis = hankelspan.basis(corpus, statistic=statistic)
    model = hankelspan.learn(corpus, basis=basis, statistic=statistic, states=20)
    assert np.exp(model.score(list(shares))) == pytest.approx(list(shares.values()), abs=0.02)


def test_the_given_basis_is_the_one_that_is_factored(cli, text, write):
    write("b.json", '\ufeff{"prefixes": [["t"], ["?"]],\r\n "suffixes": [["h"], ["e"]]}')
    learn = "learn", text, "--basis", "b.json", "--states", 50, "-m", "m", "--store", "s", "--json"
    summary = cli(*learn).json
    assert summary["model"]["kind"] == "automaton"
    assert summary["model"]["states"] <= 5  # ε, t, the start with each, and the end
    assert any("left out: 1" in note for note in summary["notes"])
    assert cli("basis", text, "-T", 2, "-o", "b.json", "--overwrite").code == 0
    assert cli(*learn, "--overwrite").json["model"]["states"] > 10
    Path("b.json").unlink()
    assert cli("resume", "s").code == cli("verify", "s").code == 0


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("[1, 2", [], "not the JSON"),
        ('{"prefixes": []}', [], '"suffixes"'),
        ('{"prefixes": [], "suffixes": [[]]}', [], "empty list"),
        ('{"prefixes": [[1.5]], "suffixes": [[]]}', [], "malformed"),
        ('{"prefixes": [["cat"]], "suffixes": [["dog"]]}', [], "the corpus lacks"),
        ("", ["--kind", "blend"], "--kind"),
        ("", ["-T", 4], "--max-length"),
    ],
)
def test_a_bad_basis_is_refused(cli, text, write, content, flags, message):
    cli("learn", text, "--basis", write("b.json", content), "-m", "m", *flags).refused(message)
