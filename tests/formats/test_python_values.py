"""Sequences as the users of other libraries hold them."""

import collections
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import hankelspan
from hankelspan import InputError
from hankelspan.formats.tables.cells import cell_of

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:The corpus is too small", "ignore:.*capped"
)

LISTS = [[1, 2, 2, 3], [2], [3, 1], [1, 2, 3]]
FLAT, LENGTHS = np.concatenate(LISTS), list(map(len, LISTS))
LOG = {"case": np.repeat(list("dbca"), LENGTHS), "event": FLAT}
NAMES = ["login", "view", "view", "logout"] * 5


def padded(filler, left=False):
    rows = ((row, [filler] * (4 - len(row))) for row in LISTS)
    return [pad + row if left else row + pad for row, pad in rows]


@pytest.fixture(scope="module")
def model():
    return hankelspan.learn(LISTS * 10, kind="window", max_length=3, states=4)


SHAPES = {
    "a column and lengths": (lambda: FLAT[:, None], {"lengths": LENGTHS}),
    "flat floats and lengths": (lambda: FLAT * 1.0, {"lengths": np.array(LENGTHS)}),
    "columns": (lambda: [np.array(row)[:, None] for row in LISTS], {}),
    "floats": (lambda: [np.array(row, np.float32) for row in LISTS], {}),
    "padded": (lambda: np.array(padded(-1), float), {"padding": -1}),
    "padded on the left": (lambda: np.array(padded(0, left=True)), {"padding": 0}),
    "padded with NaN": (lambda: np.array(padded(np.nan)), {"padding": np.nan}),
    "masked": (lambda: np.ma.masked_equal(padded(-1), -1), {}),
    "a frame": (lambda: pd.DataFrame(LOG), {"id_column": "case", "column": "event"}),
    "a polars frame": (lambda: pl.DataFrame(LOG), {"id_column": "case", "column": "event"}),
    "a frame's only column": (lambda: pd.DataFrame({"trace": LISTS}), {}),
    "a polars column of lists": (lambda: pl.Series(LISTS), {}),
    "frames": (lambda: [pd.DataFrame({"event": row}) for row in LISTS], {}),
    "a groupby": (lambda: pd.DataFrame(LOG).groupby("case", sort=False), {"column": "event"}),
    "a column's groupby": (lambda: pd.DataFrame(LOG).groupby("case", sort=False)["event"], {}),
    "a group_by": (
        lambda: pl.DataFrame(LOG).group_by("case", maintain_order=True),
        {"column": "event"},
    ),
    "strings in a column": (
        lambda: np.array([["1 2 2 3"], ["2"], ["3 1"], ["1 2 3"]]),
        {"format": "tokens"},
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_reads_as_the_plain_lists(model, name):
    make, how = SHAPES[name]
    assert model.score(make(), **how).tolist() == model.score(LISTS).tolist()
    found, plain = (
        hankelspan.basis(make(), max_length=2, **how),
        hankelspan.basis(LISTS, max_length=2),
    )
    assert (found.prefixes, found.nonzeros) == (plain.prefixes, plain.nonzeros)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.array(padded(-1)), "padding=-1"),
        (padded(0, left=True), "padding=0"),
        ([["a", "b", "<pad>"], ["b", "a", "a"]], "padding='<pad>'"),
        (FLAT[:, None], "lengths"),
        (pd.Series(NAMES), "repeats a few names"),
        (pl.DataFrame({"event": NAMES}), "repeats a few names"),
        (["b1,5 5 22", "b2,5 22", "b3,22 5"], "with an id"),
        ([">s1", "ACGT"], "FASTA"),
        ([__file__, hankelspan.__file__], "name of a file"),
        (["ab\n", "ba\n"], "line break"),
        (list(pd.DataFrame(LOG).itertuples()), "first field"),
        (np.eye(4)[FLAT], "one-hot"),
        ((FLAT[:, None], LENGTHS), "as lengths"),
        (["go,stop,go", "stop,go"], "Split"),
        ([("seq1", "ACGT"), ("seq2", "GGA")], "first field"),
    ],
)
def test_a_misleading_shape_is_refused_unless_it_is_meant(data, words):
    with pytest.raises(InputError, match=words):
        hankelspan.basis(data, max_length=2)
    assert hankelspan.basis(data, max_length=2, verbatim=True).minimal


@pytest.mark.parametrize("strings", [["7 7 31", "12 7"], ["[7, 7, 31]", "[12, 7]"]])
def test_strings_of_numbers_are_those_numbers(strings):
    assert hankelspan.basis(strings).prefixes == hankelspan.basis([[7, 7, 31], [12, 7]]).prefixes


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(["ACGT", "GGA", "ACGT", "TTAC"] * 9),
        pd.Series(["the cat", "a dog", "birds sing"]),
        np.random.default_rng(0).choice([-1, 1], (20, 6)),
        [list("ac"), list("ad"), list("bc"), list("bd")],
        [["go", "look", "stop", "stop"], ["go", "look", "go", "stop"]],
        [[1, 2, 3, 3], [2, 1, 2, 3]],
        ["Well, well, well", "Yes, well, yes", "well, yes"],
        [list("aabb"), list("abbb"), list("aaab")],
    ],
)
def test_an_ordinary_shape_raises_no_doubt(data):
    assert hankelspan.basis(data, max_length=2).minimal


@pytest.mark.parametrize(
    ("data", "how", "words"),
    [
        (FLAT, {}, "lengths"),
        (FLAT, {"lengths": [4, 4]}, "add up to 8, and there are 10"),
        (FLAT, {"lengths": [11, -1]}, "whole numbers"),
        (np.eye(3), {"lengths": [3]}, "one column"),
        (np.zeros((2, 3, 4)), {}, "argmax"),
        (np.array(padded(np.nan)), {}, "padding="),
        (pd.Series(["ab", None]), {}, "Sequence 2.*missing"),
        ([pd.DataFrame(LOG)], {}, "Name column, with id_column"),
        (pd.DataFrame(LOG).groupby("case"), {}, "Name column"),
        (pd.DataFrame(LOG), {"column": "step"}, "column is 'step'"),
        (pd.DataFrame({"a": [1, None], "b": 1}), {"id_column": "a", "column": "b"}, "row 2"),
        (pl.LazyFrame(LOG), {}, "collect"),
        (LISTS, {"column": "event"}, "data frames"),
        (collections.UserDict(a="ab"), {}, "values"),
        (collections.Counter(["ab"]), {}, "elements"),
        ([frozenset("ab")], {}, "order"),
        (csr_array(np.eye(2)), {}, "sparse"),
        (itertools.groupby("aab"), {}, "pair"),
        ([np.array(["2020"], "M8[ns]")], {}, "times"),
        ([[0.5]], {}, "0.5"),
    ],
)
def test_an_ambiguous_shape_is_refused_with_the_way_out(data, how, words):
    with pytest.raises(InputError, match=words):
        hankelspan.basis(data, **how)


def test_add_takes_the_same_shapes(tmp_path):
    hankelspan.basis([[4, 1]], max_length=2, store=tmp_path / "run")
    found = hankelspan.add(tmp_path / "run", pd.DataFrame(LOG), id_column="case", column="event")
    whole = hankelspan.basis([[4, 1], *LISTS], max_length=2)
    assert (found.rank, found.nonzeros) == (whole.rank, whole.nonzeros)


def test_data_unlike_the_corpus_is_named(model):
    with pytest.warns(UserWarning, match="6 of 6 symbols were unseen"):
        model.score(["a b c d e f"])


def test_a_model_from_python_reads_a_table(write):
    lists = [["log in", "view"], ["view"]]
    learned = hankelspan.learn(lists)
    for name in ("log.csv", "log.txt"):
        file = write(name, "case,event\n1,log in\n2,view\n1,view\n")
        scores = learned.score(file, id_column="case", column="event")
        assert scores.tolist() == learned.score(lists).tolist()


def test_blank_lines_can_be_kept(model, write):
    file = write("c", "1 2\n\n3\n")
    with file.open() as lines:
        for data in (file, lines):
            scores = model.score(data, keep_blank=True)
            assert scores.tolist() == model.score([[1, 2], [], [3]]).tolist()


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng, np.int64])
def test_seeds(model, make):
    assert model.sample(20, seed=make(0)) == model.sample(20, seed=make(0))
    assert model.sample(20, seed=make(0)) != model.sample(20, seed=make(1))
    assert hankelspan.basis(LISTS, seed=make(0)).minimal


def test_tagged_shapes():
    sentences = [[("the", "D"), ("cat", "N")], [("a", "D"), ("dog", "N"), ("runs", "V")]] * 5
    rows = [(number, *word) for number, sentence in enumerate(sentences) for word in sentence]
    frame = pd.DataFrame(rows, columns=["id", "word", "tag"])
    names = {"input_column": "word", "column": "tag"}
    tagger = hankelspan.train_tagger(sentences, tau=0.1)
    assert tagger.tags == ["D", "N", "V"]
    assert tagger.tag(frame, id_column="id", input_column="word")[1] == ["D", "N", "V"]
    with pytest.raises(InputError, match="keys"):
        tagger.evaluate([{"word": ["a"], "tags": ["D"]}])
    filled = [(["the", "cat", ""], ["D", "N", -100]), (["a", "dog", "runs"], list("DNV"))] * 5
    for data, how in [
        (sentences, {}),
        (frame, {"id_column": "id", **names}),
        (frame.groupby("id"), names),
        (frame.groupby("id").agg(list), names),
        (filled, {"padding": ""}),
    ]:
        found = tagger.evaluate(data, **how)
        assert (found["symbol_accuracy"], found["sequences"], found["symbols"]) == (1, 10, 25)


def test_the_tag_that_marks_ignored_inputs_is_refused():
    with pytest.raises(InputError, match="-100 marks inputs"):
        hankelspan.train_tagger([([101, 5, 6, 102], [-100, 1, 0, -100])] * 5, tau=1)


def test_errors_name_parameters(model):
    for call, words in [
        (lambda: hankelspan.basis(LISTS, max_length=0), "^max_length is 0"),
        (lambda: hankelspan.basis(LISTS, alpha=9, gamma=3), "^alpha=9 is above gamma=3"),
        (lambda: hankelspan.basis(LISTS, statistic="--kind"), "^statistic is '--kind'"),
        (lambda: hankelspan.Cluster(workers=0), r"^Cluster\.workers is 0"),
        (lambda: hankelspan.SpectralLearner(states=0).fit(LISTS), "^states is 0"),
        (lambda: model.sample(1.5), "^count is 1.5"),
        (model.to_hmm, "with hmm=True"),
        (model.to_automaton, 'with kind="automaton"'),
    ]:
        with pytest.raises(InputError, match=words):
            call()


def test_an_error_from_a_worker_names_parameters_and_keeps_file_names(write):
    file = write("books/my --store notes", b"\xff\xfe\xfd")
    with pytest.raises(InputError, match=r'my --store notes, line 1.* encoding="utf-16"'):
        hankelspan.basis(file.parent, cluster=hankelspan.Cluster(workers=1, dashboard="off"))


def test_warnings_name_parameters():
    with pytest.warns(UserWarning, match="^states=50 is capped"):
        hankelspan.learn(LISTS, states=50, kind="window")


def test_a_tagger_remembers_its_columns(write):
    rows = "".join(f"{n},the,x,D\n{n},cat,y,N\n" for n in range(6))
    file = write("t.csv", "sentence,token,lemma,label\n" + rows)
    names = {"id_column": "sentence", "input_column": "token", "column": "label"}
    tagger = hankelspan.train_tagger(file, tau=0.1, **names)
    assert tagger.tag(file) == [["D", "N"]] * 6
    assert tagger.evaluate(file)["symbol_accuracy"] == 1
    assert tagger.tag(write("plain.txt", "the\ncat\n")) == [["D", "N"]]
    assert tagger.evaluate(write("gold.tsv", "the\tD\ncat\tN\n"))["symbol_accuracy"] == 1


def test_a_masked_one_hot_array_is_refused_as_a_plain_one_is():
    with pytest.raises(InputError, match="one-hot"):
        hankelspan.basis([np.ma.array(np.eye(3, dtype=int))] * 3)


def test_lengths_are_refused_beside_a_column_of_weights():
    frame = pd.DataFrame({"event": FLAT, "count": 2})
    with pytest.raises(InputError, match="lengths"):
        hankelspan.basis(frame, column="event", weight_column="count", lengths=LENGTHS)


def test_a_missing_value_is_missing_in_every_float_type():
    assert [cell_of(kind("nan")) for kind in (float, np.float16, np.float32)] == [""] * 3


def test_padding_is_stripped_from_a_frame_of_tagged_words():
    pairs = [("the", "D"), ("cat", "N"), ("<pad>", "<pad>")]
    rows = [(number, *pair) for number in range(30) for pair in pairs]
    frame = pd.DataFrame(rows, columns=["sentence", "word", "tag"])
    layout = {"id_column": "sentence", "input_column": "word", "padding": "<pad>"}
    tagger = hankelspan.train_tagger(frame, column="tag", method="hmm", **layout)
    assert sorted(tagger.tags) == ["D", "N"]
