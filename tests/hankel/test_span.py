"""The real task graph, cut up at random, against exact arithmetic."""

import random
import weakref
from collections import Counter
from importlib.util import find_spec

import pytest

import hankelspan
from hankelspan.hankel.counting import packed, stringset, tally
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection import plan, row_span
from hankelspan.linalg import panels
from hankelspan.pipeline.graphs import tables, tree
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks import reading
from hankelspan.tasks import tables as tally_tasks
from hankelspan.tasks import witnesses as witness_tasks
from tests import oracle
from tests.helpers import missing, sentences

pytestmark = pytest.mark.filterwarnings("ignore:The rank is an estimate")


def cut_up(rng, monkeypatch):
    """Set shard, range, leaf and tree sizes at random, small enough to split a tiny corpus."""
    for module, name, choices in (
        (reading, "SHARD", [150, 10**6]),
        (tally, "PIECE", [200, 10**6]),
        (tables, "LARGE", [0, 10**6]),
        (tally_tasks, "TALLY_WINDOWS", [20, 10**6]),
        (packed, "_CHUNK", [7, 1000]),
        (tables, "MOST_WAYS", [3, 128]),
        (tables, "WAYS", [2, 3]),
        (plan, "_FEW_TASKS", [4, 40]),
        (plan, "RANGE", [40, 10**6]),
        (plan, "LEAF", [60, 150, 10**6]),
        (tree, "FAN_IN", [2, 3, 8]),
        (stringset, "_BITSET_CODES", [64, 1 << 27]),
        (witness_tasks, "HELD_BYTES", [40, 1e30]),
        (tree, "SWEPT", [2, 100]),
        (row_span, "_SMALLEST_GROUP", [8, 64]),
    ):
        monkeypatch.setattr(module, name, rng.choice(choices))


def case(seed, statistic, monkeypatch, **options):
    """Return the oracle's entries for a random corpus, and the basis that hankelspan finds."""
    rng = random.Random(seed)
    sequences = [*oracle.random_sequences(rng, count=rng.choice([4, 30, 30])), "a"]
    length = rng.choice([1, 2, 3, 4, 6] + [None] * 3 * (statistic == "string"))
    cut_up(rng, monkeypatch)
    basis = hankelspan.basis(sequences, statistic=statistic, max_length=length, **options)
    return oracle.entries(oracle.counts(sequences, statistic, length)), basis


def assert_minimal(cells, basis):
    """Check that a basis is minimal, and that its reported sizes match the oracle's."""
    rank = oracle.rank(cells)
    assert basis.rank == len(basis.prefixes) == len(basis.suffixes) == rank
    assert oracle.rank(cells, basis.prefixes, basis.suffixes) == rank
    assert (basis.rows, basis.columns, basis.nonzeros) == (
        *map(len, oracle.sides(cells)),
        len(cells),
    )


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_no_way_of_cutting_changes_the_rank(statistic, monkeypatch):
    for seed in range(30):
        assert_minimal(*case(seed, statistic, monkeypatch))


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_strings_too_long_for_a_code(statistic, monkeypatch, cli, tmp_path):
    """300 symbols more leave a key room for 7, and a code too."""
    for seed in range(3):
        rng = random.Random(seed)
        phrases = [rng.choices("abc", k=rng.randint(3, 9)) for _ in range(3)]
        sequences = [[s for phrase in rng.choices(phrases, k=2) for s in phrase] for _ in range(6)]
        sequences += [[str(n)] for n in range(300)]
        cut_up(rng, monkeypatch)
        monkeypatch.setattr(reading, "SHARD", 900)
        monkeypatch.setattr(plan, "RANGE", 200)
        monkeypatch.setattr(tally, "PIECE", 3000)
        basis = hankelspan.basis(sequences, statistic=statistic, max_length=18, store=f"s{seed}")
        assert_minimal(oracle.entries(oracle.counts(sequences, statistic, 18)), basis)
        assert cli("verify", f"s{seed}").code == 0


def test_a_leaf_lets_go_of_its_block_without_the_garbage_collector():
    hankel = HankelSpec("substring", 3)
    trie = Trie(tally.tally(Corpus.encode(["abab", "bba"], "ab"), hankel), hankel, Branch())
    block = HankelBlock.count(trie, trie.rows)
    alive = weakref.ref(block)
    row_span.row_span(block, block.rows[:0], row_span.Reduction(), 1e9, 1e9)
    del block
    assert alive() is None


def test_adding_data_gives_a_fresh_runs_rank(monkeypatch, tmp_path):
    for seed in range(12):
        rng, statistic = random.Random(seed), oracle.STATISTICS[seed % 4]
        batches = [[*oracle.random_sequences(rng, count=15), letter] for letter in "xyz"]
        cut_up(rng, monkeypatch)
        hankelspan.basis(batches[0], statistic=statistic, max_length=4, store=tmp_path / str(seed))
        for batch in batches[1:]:
            basis = hankelspan.add(tmp_path / str(seed), batch)
        everything = [sequence for batch in batches for sequence in batch]
        assert_minimal(oracle.entries(oracle.counts(everything, statistic, 4)), basis)


def test_sweeps_win_pivots_and_keep_the_rank(cli, write, monkeypatch):
    monkeypatch.setattr(plan, "LEAF", 50)
    monkeypatch.setattr(tree, "FAN_IN", 4)
    rng = random.Random(0)
    corpus = ["".join(rng.choices("abcdef", [9, 5, 3, 2, 1, 1], k=12)) for _ in range(30)]
    basis = cli("basis", write("c", "\n".join(corpus)), "-T", 4, "--store", "s", "--json").json
    assert {stage["name"]: stage["run"] for stage in basis["stages"]}["shrink"] >= 12
    assert_minimal(oracle.entries(oracle.counts(corpus, "substring", 4)), hankelspan.resume("s"))


@pytest.mark.parametrize("copies", [1, 2], ids=["full rank", "two primes"])
def test_a_dense_core_is_eliminated_in_panels(cli, write, monkeypatch, copies):
    monkeypatch.setattr(row_span, "INNER_CORE", 0)
    monkeypatch.setattr("hankelspan.tasks.spans.INNER_CORE", 0)
    monkeypatch.setattr(panels, "WHOLE", 100)
    monkeypatch.setattr(panels, "PANEL", 100)
    rng = random.Random(0)
    counts = [[rng.randint(1, 4) for _ in range(22)] for _ in range(30 // copies)] * copies
    corpus = [
        [f"p{p}", f"s{s}"]
        for p, row in enumerate(counts)
        for s, n in enumerate(row)
        for _ in range(n)
    ]
    path = write("c", "\n".join(map(" ".join, corpus)))
    flags = "--format", "tokens", "--statistic", "string", "--store", "s", "--json"
    stages = {stage["name"]: stage["run"] for stage in cli("basis", path, *flags).json["stages"]}
    assert stages["panel"] > 6
    assert stages["core"] == copies
    assert cli("clean", "s").code == cli("verify", "s").code == 0
    basis = hankelspan.resume("s")
    assert (basis.tasks_run, basis.evidence) == (0, "proved" if copies == 1 else "two primes")
    assert_minimal(oracle.entries(oracle.counts(corpus, "string")), basis)


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_any_alpha_and_gamma_keep_the_rank(statistic, monkeypatch):
    ranks = []
    for seed in range(20):
        rng = random.Random(-seed)
        alpha, gamma = sorted(rng.choices([1, 2, 3, 5, 10, 20, 50, 200, 10**9], k=2))
        how = {"alpha": alpha, "gamma": gamma, "doubling": rng.random() < 0.3}
        cells, basis = case(seed, statistic, monkeypatch, **how)
        assert oracle.rank(cells, basis.prefixes, basis.suffixes) == oracle.rank(cells)
        if basis.rank is not None:
            assert_minimal(cells, basis)
        ranks.append(basis.rank)
    assert 0 < ranks.count(None) < 20


@pytest.mark.parametrize("reducer", ["qr", "gauss", "random"])
def test_reducers_agree(reducer, monkeypatch):
    if reducer == "qr" and not find_spec("sparseqr"):
        missing("the qr extra is not installed")
    for seed in range(16):
        statistic = oracle.STATISTICS[seed % 4]
        assert_minimal(*case(seed, statistic, monkeypatch, reducer=reducer))


def rival(method, **options):
    """Run a baseline method, check its ranks, and return the oracle's entries and its basis."""
    if method == "qr" and not find_spec("sparseqr"):
        missing("the qr extra is not installed")
    cells = oracle.entries(oracle.counts(sentences(20), "substring", 4))
    basis = hankelspan.basis(sentences(20), max_length=4, method=method, **options)
    assert basis.rank == oracle.rank(cells)
    assert basis.block_rank == oracle.rank(cells, basis.prefixes, basis.suffixes)
    return cells, basis


def test_each_rival_chooses_what_its_name_says(many_leaves):
    cells, basis = rival("all")
    rows, columns = oracle.sides(cells)
    assert (sorted(basis.prefixes), sorted(basis.suffixes)) == (rows, columns)
    assert sorted(rival("length")[1].prefixes) == [row for row in rows if len(row) <= 2]
    assert rival("qr")[1].minimal
    weights = Counter()
    for (row, _), value in cells.items():
        weights[row] += value
    heaviest = [weight for _, weight in weights.most_common(9)]
    assert (
        sorted((weights[row] for row in rival("frequent", size=9)[1].prefixes), reverse=True)
        == heaviest
    )
    one, other = (rival("random-cuts", size=30, seed=seed)[1] for seed in (0, 1))
    assert one.prefixes != other.prefixes
    assert all(any((p, s) in cells for s in one.suffixes) for p in one.prefixes)
    assert len(rival("matching")[1].prefixes) >= basis.rank


def test_a_model_is_built_on_the_rivals_block():
    """No block with one symbol a side can hold as many states as the whole matrix's rank."""
    options = {"kind": "window", "max_length": 4, "states": 500}
    with pytest.warns(UserWarning, match="capped"):
        short = hankelspan.learn(sentences(20), method="length", size=1, **options)
    with pytest.warns(UserWarning, match="capped"):
        exact = hankelspan.learn(sentences(20), **options)
    assert short.states <= len(short.alphabet) + 3 < exact.states
    assert short.score(sentences(20)).sum() < exact.score(sentences(20)).sum()


def test_a_matching_loses_rank():
    basis = hankelspan.basis(["aa", "ab", "ba", "bb"], statistic="string", method="matching")
    assert (len(basis.prefixes), basis.rank, basis.minimal) == (4, 3, False)
