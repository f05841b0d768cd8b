"""A `HankelMatrix` gives the blocks that a naive count gives, from any store."""

import gc
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import hankelspan
from hankelspan.api.matrix import HankelMatrix, hankel_matrix
from hankelspan.hankel.counting import lookup
from hankelspan.hankel.selection import plan
from hankelspan.pipeline import matrix as reading
from hankelspan.pipeline.graphs import tables
from hankelspan.storage.arrays import StoredArray
from tests import oracle
from tests.helpers import ROOT, checkpoints, refused, sentences


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr(plan, "RANGE", 60)
    monkeypatch.setattr(lookup, "SEGMENT", 5)
    monkeypatch.setattr(lookup, "_FIRST_CAPACITY", 4)


def naive_block(f, prefixes, suffixes, shift=()):
    return [[f.get((*p, *shift, *s), 0) for s in suffixes] for p in prefixes]


def check_matrix(matrix, f, rng):
    """Compare the complete matrix, and blocks with repeated, absent and unknown strings."""
    cells = oracle.entries(f)
    complete, prefixes, suffixes = matrix.block()
    rows, columns = complete.nonzero()
    pairs = [(prefixes[i], suffixes[j]) for i, j in zip(rows, columns, strict=True)]
    assert dict(zip(pairs, complete.data.tolist(), strict=True)) == cells
    assert (sorted(prefixes), sorted(suffixes)) == oracle.sides(cells)
    assert [len(p) for p in prefixes] == sorted(map(len, prefixes))
    for symbol in (None, *matrix.alphabet[:1], "?"):
        drawn = rng.choices(sorted(cells), k=rng.randint(1, 25)) if cells else []
        rows = [*(p for p, _ in drawn), *rng.choices([(), ("?",), ("a",) * 70], k=2)]
        columns = [*(s for _, s in drawn), *rng.choices([(), ("a", "?"), ("b",)], k=2)]
        block = matrix.block(rows, columns, symbol)
        assert (block.format, block.dtype, block.data.all()) == ("csr", np.int64, True)
        shift = () if symbol is None else (symbol,)
        assert block.toarray().tolist() == naive_block(f, rows, columns, shift)


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
@pytest.mark.parametrize("seed", range(6))
def test_blocks_equal_a_naive_count(small_ranges, statistic, seed):
    rng = random.Random(seed)
    corpus, length = oracle.random_sequences(rng, count=25), rng.randint(1, 6)
    if seed % 3 == 2:  # longer than a key, and alike in all that a key holds
        corpus, length = ["ab" * 17 + tail for tail in corpus[:5]], 40
    matrix = hankel_matrix(corpus, statistic=statistic, max_length=length, verbatim=True)
    check_matrix(matrix, oracle.counts(corpus, statistic, length), rng)


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
@pytest.mark.parametrize("seed", range(3))
def test_weights_equal_copies(monkeypatch, statistic, seed):
    rng = random.Random(seed)
    corpus = ["ab", *oracle.random_sequences(rng)]
    weights = [2, *rng.choices([0, 1, 3, 10**9, 10**12 + 1], k=len(corpus) - 1)]
    if seed == 1:  # the backward table is derived
        monkeypatch.setattr(tables, "LARGE", 0)
    f = {}
    for sequence, weight in zip(corpus, weights, strict=True):
        for string, count in oracle.counts([sequence] * bool(weight), statistic, 4).items():
            f[string] = f.get(string, 0) + count * weight
    matrix = hankel_matrix(corpus, statistic=statistic, max_length=4, weights=weights)
    check_matrix(matrix, f, rng)
    basis, cells = matrix.basis(), oracle.entries(f)
    assert basis.rank == oracle.rank(cells) == oracle.rank(cells, basis.prefixes, basis.suffixes)
    assert (basis.rows, basis.columns) == tuple(map(len, oracle.sides(cells)))


def test_counts_need_not_be_consistent_between_lengths():
    f = {("the",): 1, ("the", "cat"): 10**9, ("cat", "sat"): 7, (): 2, ("no",): 0}
    matrix = HankelMatrix.from_counts(f)
    check_matrix(matrix, {string: count for string, count in f.items() if count}, random.Random(0))
    assert matrix.block(["the", ""], ["cat", "cat sat"]).toarray().tolist() == [[10**9, 0], [0, 7]]
    assert HankelMatrix.from_counts({(): 3}).block([""], [""]).toarray().tolist() == [[3]]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": -1}, "Key 1: its weight is -1"),
        ({"a": 1, "b": 0.5}, "Key 2: its weight is 0.5"),
        ({"a": float("nan")}, "whole number"),
        ({"a": None}, "whole number"),
        ({"a": 10**15}, "past the limit"),
        ({("a", 1.5): 1}, "a symbol is a string or a whole number"),
        ({}, "empty"),
        (["a"], "must map"),
    ],
)
def test_bad_counts_are_refused(counts, message):
    with refused(message):
        HankelMatrix.from_counts(counts)


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_the_automaton_of_a_basis_reproduces_the_counts(statistic):
    corpus = ["abba", "ab", "", "bca", "ab"]
    matrix, f = hankel_matrix(corpus, statistic=statistic), oracle.counts(corpus, statistic, 5)
    basis = matrix.basis()
    automaton = matrix.to_automaton(basis.prefixes, basis.suffixes)
    assert automaton.states == basis.rank
    for string in [*f, ("c", "c"), ("a",) * 7]:
        assert automaton.weight(string) == pytest.approx(f[string], abs=1e-8)


def test_the_spectral_step_uses_exactly_the_given_block():
    corpus = sentences(30)
    matrix, f = hankel_matrix(corpus), oracle.counts(corpus, "substring", 5)
    prefixes, suffixes = ["t", "e", " ", "th", "a"], ["h", "e ", " ", "d"]
    left, values, right = np.linalg.svd(naive_block(f, prefixes, suffixes))
    left, right = left[:, :3] / values[:3], right[:3].T
    automaton = matrix.to_automaton(prefixes, suffixes, states=3)
    for string in ("", "e", "he ", "an"):
        state = naive_block(f, [""], suffixes) @ right
        for symbol in string:
            state = state @ left.T @ naive_block(f, prefixes, suffixes, symbol) @ right
        expected = (state @ left.T @ naive_block(f, prefixes, [""])).item()
        assert automaton.weight(string) == pytest.approx(expected)
    with refused("empty or zero"):
        matrix.to_automaton(["?"], ["a"])
    with refused("must be a list of strings"):
        matrix.block("the", ["a"])


def test_a_store_opens_also_when_cleaned_and_keeps_its_run(tmp_path, text, monkeypatch):
    store, lines, rng = tmp_path / "s", sentences(300), random.Random(0)
    rank = hankelspan.basis(text, max_length=3, store=store).rank
    text.unlink()
    manifest, before = (store / "run.json").read_bytes(), checkpoints(store)
    check_matrix(hankel_matrix(store), oracle.counts(lines, "substring", 3), rng)
    assert checkpoints(store) == before
    rival = hankel_matrix(store).basis(method="frequent", size=5, output=tmp_path / "b.json")
    assert (len(rival.prefixes), rival.rank) == (5, rank)
    with refused("already exists"):
        hankel_matrix(store).basis(output=tmp_path / "b.json")
    assert (store / "run.json").read_bytes() == manifest
    hankelspan.clean(store)
    check_matrix(matrix := hankel_matrix(store), oracle.counts(lines, "substring", 3), rng)
    other = hankel_matrix(store, statistic="suffix", max_length=2)
    check_matrix(other, oracle.counts(lines, "suffix", 2), rng)
    assert hankelspan.verify(store)["ok"]
    with refused("is a store"):
        hankel_matrix(store, format="tokens")
    hankelspan.add(store, ["zebra"])
    with refused("has changed"):
        matrix.basis()


def test_a_counted_store_resumes_and_grows(tmp_path):
    store = tmp_path / "s"
    hankel_matrix(["abab"], max_length=2, store=store)
    assert hankelspan.resume(store).block(["a"], ["b"]).sum() == 2
    grown = hankelspan.add(store, ["cab"])
    check_matrix(grown, oracle.counts(["abab", "cab"], "substring", 2), random.Random(0))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("release", ["v1", "v2"])
@pytest.mark.parametrize("name", ["basis-substring", "basis-string"])
def test_the_stores_of_releases_open(tmp_path, release, name):
    shutil.unpack_archive(ROOT / "tests/data" / release / "runs" / f"{name}.tar.xz", tmp_path)
    store = tmp_path / "cleaned"
    manifest = store / "run.json"
    manifest.write_text(manifest.read_text().replace("/data/out", str(tmp_path / "out")))
    matrix = hankel_matrix(store)
    known = hankelspan.resume(store)
    complete = matrix.block()[0]
    assert (*complete.shape, complete.nnz) == (known.rows, known.columns, known.nonzeros)
    assert (
        np.linalg.matrix_rank(matrix.block(known.prefixes, known.suffixes).toarray()) == known.rank
    )
    assert hankelspan.verify(store)["ok"]


def test_only_the_needed_ranges_are_read(monkeypatch):
    matrix, read, getitem = hankel_matrix(sentences(300)), [], StoredArray.__getitem__

    def spy(array, rows):
        part = getitem(array, rows)
        read.extend([len(part)] * array.name.endswith("counts"))
        return part

    monkeypatch.setattr(lookup, "SEGMENT", 20)
    monkeypatch.setattr(StoredArray, "__getitem__", spy)
    matrix.block([""], [""])
    everything = sum(read)
    read.clear()
    assert matrix.block(["", "c"], ["at", "dog"]).nnz == 3
    assert 0 < sum(read) < everything / 5


def test_what_would_not_fit_is_refused_before_it_is_built(monkeypatch):
    matrix = hankel_matrix(sentences(50))
    _, prefixes, suffixes = matrix.block()
    monkeypatch.setattr(reading, "machine_memory", lambda: 50_000)
    monkeypatch.setattr(reading, "Trie", None)
    with refused("complete matrix.* needs about"):
        matrix.block()
    with refused("A block of .* needs about"):
        matrix.block(prefixes, suffixes)
    with refused("The SVD .* needs about"):
        matrix.to_automaton(prefixes, suffixes)


def test_a_temporary_store_lasts_as_long_as_its_matrix():
    matrix = hankel_matrix(["ab"])
    folder = Path(matrix._reader.store.root)
    assert folder.is_dir()
    del matrix
    gc.collect()
    assert not folder.exists()
