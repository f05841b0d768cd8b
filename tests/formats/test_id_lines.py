"""Lines of the form `id,e1 e2 e3`, and text that only has commas."""

import gzip

import pytest

from hankelspan.tasks import reading as tasks
from tests import reading
from tests.helpers import refused


def records(path, **options):
    return reading.records(path, **{"format": "tokens"} | options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("blk_-1,5 5 22\nblk_2,5\nblk_3,\n", {"blk_-1": "5 5 22", "blk_2": "5", "blk_3": ""}),
        ("sep=,\nb1 ,5 22,\n,,\nb2,5,\n", {"b1": "5 22", "b2": "5"}),
        ("blk_7,5\n", {"blk_7": "5"}),
        ("1,265 168 3\n", {"1": "265 168 3"}),
        ("s1,open close\r\n", {"s1": "open close"}),
        ("ann,in out\nbo,in\ncy,in in\n", {"ann": "in out", "bo": "in", "cy": "in in"}),
        ('BlockId,EventSequence\n"b1","E1 E2"\n', {"b1": "E1 E2"}),
        ("b1, E1 E2\nb2, E1\n", {"b1": "E1 E2", "b2": "E1"}),
    ],
)
def test_lines_keep_their_ids(write, text, expected):
    assert {r.name: " ".join(r.symbols) for r in records(write("a", text))} == expected


@pytest.mark.parametrize(
    "text",
    [
        "Well, so it goes\nYes, it does\nNo, not now\n",
        "1,000 people came\n2,500 went home\n3,100 stayed\n",
        "1990, he left the town\n1991, she came back\n1992, it was over\n",
        "1,5 2,5\n3,5 1,0\n0,5 0,5\n",
        "1,5\n2,5\n3,5\n",
        "E1,E2\nE2,E3\n",
        "a,b c\nd e\nf g\n",
        "hello,world again\n",
    ],
)
def test_text_with_commas_is_cut_at_spaces_alone(write, text):
    assert [r.symbols for r in records(write("a", text))] == list(map(str.split, text.splitlines()))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("My log\nb1,5 22\nb2,5\nb3,5 5\n", "line 1: 'My log' does not begin with an id"),
        ("Log,\nb1,5 22\nb2,5\nb3,5 5\n", "line 1: 'Log,' does not begin with an id"),
    ],
)
def test_lines_that_nearly_have_ids_are_refused(write, text, words):
    with refused(words):
        records(write("a", text))


def test_plain_ids_need_no_flag_and_a_model_keeps_its_format(cli, write):
    path = write("a.txt", "b1,5 5 22\nb2,5 22\nb3,22 5\n")
    assert cli("learn", path, "--model", "m", "--json").json["corpus"]["format"] == "tokens"
    assert cli("predict", "m", write("now", "b9,5\n"), "--json").json["id"] == "b9"
    assert cli("learn", path, "--model", "c", "--format", "chars").code == 0
    assert [line["unseen_symbols"] for line in cli("score", "c", path, "--json").lines] == [0] * 3


def test_a_line_without_its_id_is_refused(write):
    with refused(r"line 201: '5 5' does not begin with an id"):
        records(write("a", "b1,5 22\n" * 200 + "5 5\n"))


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize(("opening", "alphabet"), [("b1,5 22\n", 2), ("5 22\n", 3)])
def test_the_opening_decides_for_every_shard(cli, write, monkeypatch, name, opening, alphabet):
    monkeypatch.setattr(tasks, "SHARD", 2000 if name == "a.txt" else 900)
    text = (opening * 200 + "b2,5 22\n" * 600).encode()
    path = write(name, text if name == "a.txt" else gzip.compress(text, 0))
    corpus = cli("basis", path, "--format", "tokens", "-T", 2, "--json").json["corpus"]
    assert (corpus["sequences"], corpus["alphabet"]) == (800, alphabet)


def test_real_logs_keep_their_ids(data):
    for path in (data / "logs").iterdir():
        rows = [
            line.split(",") for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        ]
        assert [(r.name, r.symbols) for r in records(path)] == [(n, s.split()) for n, s in rows]


def test_keep_blank_keeps_every_line_end_of_wikitext(data):
    found = records(data / "wikitext2" / "test.txt.gz", keep_blank=True)
    assert sum(len(record.symbols) + 1 for record in found) == 245_569


def test_abbadingo_gives_its_labels(write):
    found = records(write("a", "2 2\n1 1 0\n0 0\n"), format="abbadingo")
    assert [record.label for record in found] == ["1", "0"]
