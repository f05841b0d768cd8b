"""Stores with a history, and corpora of extreme shapes."""

from pathlib import Path

import pytest

import hankelspan
from hankelspan.options.reading import Reading
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.shards import Shard
from hankelspan.storage.legacy import format1
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Store
from hankelspan.tasks import reading
from hankelspan.tasks.migration import adopt_part
from hankelspan.tasks.work import Work
from tests import oracle
from tests.hankel.test_span import assert_minimal
from tests.helpers import sentences

pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("ignore::UserWarning")]

OLD, NEW = sentences(20), ["!new, xyz", *sentences(5, seed=1)]


def cells(sequences, statistic="substring", length=3):
    return oracle.entries(oracle.counts(sequences, statistic, length))


def damage(pattern):
    """The arrays of the first such checkpoint, which only reading them can notice."""
    folder = min(Path("s/checkpoints").glob(pattern))
    for file in folder.glob("*/c.0"):
        file.write_bytes(bytes(byte ^ 1 for byte in file.read_bytes()))


@pytest.mark.parametrize(
    ("cleaned", "pattern"),
    [(True, "read-*.0"), (False, "combine-*"), (False, "tally-*"), (True, "alphabet-*")],
)
def test_damage_from_before_an_add_is_repaired(cli, write, monkeypatch, cleaned, pattern):
    monkeypatch.setattr(reading, "SHARD", 200)
    hankelspan.basis(write("old.txt", "\n".join(OLD)), max_length=3, store="s")
    if cleaned:
        assert cli("clean", "s").code == 0
    damage(pattern)
    assert_minimal(cells(OLD + NEW), hankelspan.add("s", NEW))
    assert cli("resume", "s").code == cli("verify", "s").code == 0


def test_a_piece_taken_from_an_old_store_is_made_again_as_it_was(write, monkeypatch):
    """The first attempt cuts the old checkpoint, and the second has only the file."""
    monkeypatch.setattr(reading, "SHARD", 100)
    alphabet = list(dict.fromkeys("".join(OLD)))
    text = Corpus.encode(OLD, alphabet).text
    sources, store = [Source.of("old", write("old", "\n".join(OLD)))], Store("s")

    def adopted(name):
        found = adopt_part(Work(store.checkpoints, name, 1e9, 1), "part", sources, Reading("chars"))
        shards = (store.checkpoints.load(Shard, piece) for piece in found.pieces)
        return [(shard.alphabet, shard.text.tolist()) for shard in shards]

    with store.locked():
        from_the_file = adopted("one")
        part = {"alphabet": alphabet, "notes": []}, {"text": text}
        monkeypatch.setattr(format1, "is_intact", lambda *_: True)
        monkeypatch.setattr(format1, "load", lambda *_: part)
        assert len(from_the_file) > 3
        assert adopted("other") == from_the_file


@pytest.mark.parametrize("format", ["chars", "tokens"])
def test_a_file_may_begin_with_a_whole_shard_of_blank_lines(cli, write, monkeypatch, format):
    monkeypatch.setattr(reading, "SHARD", 100)
    flags = "--format", format, "-T", 2, "--json"
    corpus = cli("basis", write("late", "\n" * 150 + "a b\n"), *flags).json["corpus"]
    assert (corpus["sequences"], corpus["blank_lines"]) == (1, 150)
    cli("basis", write("never", "\n" * 150), *flags).refused("holds no sequences")


def test_a_blank_line_may_stand_between_a_byte_order_mark_and_a_long_line(cli, write):
    found = cli("basis", write("c", "\ufeff\n" + "ab" * 10_000), "-T", 2, "--json").json
    assert (found["corpus"]["symbols"], found["corpus"]["blank_lines"]) == (20_000, 1)


def test_an_add_leaves_nothing_of_one_that_was_refused(write):
    hankelspan.basis(write("old.txt", "\n".join(OLD)), max_length=3, store="s")
    Path("s/checkpoints/read-0").mkdir()
    hankelspan.add("s", NEW)
    assert not Path("s/checkpoints/read-0").exists()


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_symbols_are_added_to_empty_sequences(cli, statistic):
    found = hankelspan.basis(["", ""], statistic=statistic, max_length=3, store="s")
    assert_minimal(cells(["", ""], statistic), found)
    assert_minimal(cells(["", "", "ab", "b"], statistic), hankelspan.add("s", ["ab", "b"]))
    assert cli("verify", "s").code == 0


def test_the_empty_sequence_may_be_the_only_one_that_is_short_enough():
    found = hankelspan.basis(["", "abab"], statistic="string", max_length=3)
    assert (found.rank, found.prefixes, found.suffixes) == (1, [()], [()])


def test_added_symbols_may_leave_a_key_too_narrow_for_the_windows():
    old, new = [list("abbabaabbaababba")], [[str(n), "a"] for n in range(70)]
    hankelspan.basis(old, max_length=12, store="s")
    hankelspan.add("s", [["b"]])
    assert_minimal(cells([*old, ["b"], *new], length=12), hankelspan.add("s", new))


def test_one_symbol_many_times(cli, write):
    found = cli("basis", write("c", "a" * 100_000), "--statistic", "string", "--json").json
    assert found["rank"] == found["nonzeros"] == 100_001


def test_a_model_that_was_added_to_is_a_fresh_runs(cli):
    how = {"kind": "automaton", "max_length": 3, "states": 4}
    hankelspan.learn(OLD, store="s", **how)
    assert cli("clean", "s").code == 0
    added, fresh = hankelspan.add("s", NEW), hankelspan.learn(OLD + NEW, **how)
    assert added.score(NEW) == pytest.approx(fresh.score(NEW))
