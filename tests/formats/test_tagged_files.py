"""Tagged text as people save it, read by `train` and `evaluate` and written back by `tag`."""

import re
import subprocess
import sys

import pandas as pd
import pytest

import hankelspan
from tests.helpers import refused
from tests.learners.test_tagging import as_file, spelled
from tests.reading import read

ROWS = [("c", "s"), ("e", "-"), None, ("t", "T")]
PAIRS = [["c\ts", "e\t-"], ["t\tT"]]
LAYOUTS = {
    "comma": ("", "{},{}", ","),
    "semicolon, title": ("My words;\n;\nLetter;Phoneme\n", "{};{}", ";"),
    "bar": ("", "{} | {}", ""),
    "space": ("", "{}  {}", ""),
    "space, header": ("word tag\n", "{} {}", ""),
    "quoted": ("", '"{}"\t"{}"', ""),
    "quoted comma": ('"word","tag"\n', '"{}","{}"', ""),
    "title": ("My words\n\nWord\tPOS tag\n", "{}\t{}", "\t"),
    "swapped": ("tag\tword\n", "{1}\t{0}", ""),
    "more columns": ("no,POS,word,remark\n", "-1,{1},{0},", ",,,"),
    "more quoted columns": ('"word"\t"tag"\t"remark"\n', '"{}"\t"{}"\t"x"', ""),
    "joined files": ("word\ttag\n", "{}\t{}", "word\ttag"),
}
CONLLU = "1\tc\t_\t%s\t_\t_\t_\t_\t_\t_\n"


def saved(layout, rows):
    opening, row, blank = LAYOUTS[layout]
    return opening + "".join((row.format(*cells) if cells else blank) + "\n" for cells in rows)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "t"
    hankelspan.train_tagger(spelled(200), tau=1).save(path)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_written_back(cli, write, tagger, layout):
    assert read(write("gold.csv", saved(layout, ROWS)), tagged=True) == PAIRS
    wrong = saved(layout, [cells and (cells[0], "A") for cells in ROWS])
    tagged = cli("tagger", "tag", tagger, write("in.csv", wrong)).out
    assert tagged.startswith(LAYOUTS[layout][0])
    assert tagged.count("\n") == wrong.count("\n")
    assert read(write("out.csv", tagged), tagged=True) == PAIRS


def test_what_goes_into_a_spreadsheet_stays_text(cli, write, tagger):
    tagged = cli("tagger", "tag", tagger, write("in.csv", 'word,tag\n=1+1\n","\nc\ne\n')).out
    assert [row.rpartition(",")[0] for row in tagged.splitlines()[1:3]] == ["'=1+1", '","']
    assert tagged.endswith("e,'-\n")
    tagged = cli("tagger", "tag", tagger, write("in.csv", "no,tag,word\n-1,,t\n")).out
    assert tagged == "no,tag,word\n-1,T,t\n"


def test_an_input_that_holds_a_separator_stays_whole(cli, write, tagger):
    for symbol in ("New York", "1,5"):
        assert cli("tagger", "tag", tagger, write("in.txt", symbol)).out.startswith(symbol + "\t")
    assert read(write("a.tsv", "a,b\tX\nc,d\tY\n"), tagged=True) == [["a,b\tX", "c,d\tY"]]


def test_quoted_inputs_without_tags(cli, write, tagger):
    tagged = cli("tagger", "tag", tagger, write("in.tsv", '"c"\n"e"\n')).out
    assert tagged == '"c"\t"s"\n"e"\t"-"\n'


@pytest.mark.parametrize(
    ("name", "content", "flags", "words"),
    [
        ("a.tsv", "a\tA\nb\n", [], ["a.tsv, line 2", "no tag"]),
        ("a.tsv", "Mine\nWort\tArt\n", [], ["a.tsv, line 1", "title"]),
        ("a.tsv", "a A B\n", [], ["a.tsv, line 1", "no tag"]),
        ("a.tsv", "\n\n", [], ["a.tsv", "empty"]),
        ("a.tsv", "word\ttag\n", [], ["a.tsv", "empty"]),
        ("a.tsv", "Word\tPOS\tTag\na\tA\tB\n", [], ["a.tsv, line 1", "'POS' and 'Tag'"]),
        ("a.csv", "a,A\nb,B\nc\n", [], ["a.csv, line 3", "no tag"]),
        ("a.csv", "a,A\nb,B\n,,C\n", [], ["a.csv, line 3", "3 cells"]),
        ("a.conllu", CONLLU % "", [], ["a.conllu, line 1", "no UPOS"]),
        ("a.conllu", CONLLU % "X", ["--column", "form"], ["column of tags"]),
        ("a.conllu", "a\tA\n", [], ["--format columns"]),
    ],
)
def test_bad_rows_are_refused(cli, write, name, content, flags, words):
    cli("tagger", "train", write(name, content), "-m", "t", *flags).refused(*words)


def test_likely_mistakes_are_refused(cli, write, tagger):
    def train(*arguments):
        return cli("tagger", "train", *arguments, "-m", "t", "--overwrite", "--epochs", 1)

    clean = as_file(spelled(60))
    good, other = write("good.tsv", clean), write("other.tsv", re.sub(r"\t(.)", r"\t\1x", clean))
    assert "Note" not in train(good, "--validation", good).err
    assert "Note" not in cli("tagger", "evaluate", tagger, good).err
    train(good, "--validation", other).refused("letter case")
    cli("tagger", "evaluate", tagger, other).refused("letter case")
    train(write("a.conllu", CONLLU % "X"), "--column", "xpos").refused("XPOS holds only")
    train(write("a.tsv", "c\tX\r\r\ne\tY\r\r\n" * 3)).refused("doubled")
    assert read(write("a.tsv", "Buchstabe\tLaut\n" + clean), tagged=True) == read(good, tagged=True)


def test_validation_data_in_another_format_is_refused(cli, write):
    files = write("a.tsv", "c\tX\n"), write("a.conllu", CONLLU % "X")
    for train, held in (files, files[::-1]):
        cli("tagger", "train", train, "-m", "t", "--validation", held).refused("read alike")


def test_a_file_is_not_tagged_onto_its_own_end(write, tagger):
    path = write("a.tsv", "c\ne\n")
    with path.open("a") as output:
        command = [sys.executable, "-m", "hankelspan", "tagger", "tag", tagger, path]
        done = subprocess.run(
            command, stdout=output, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (done.returncode, path.read_text()) == (2, "c\ne\n")
    assert "input and the output" in done.stderr


def test_python_tags_a_path_as_the_command_does(write, tagger):
    model, path = hankelspan.load(tagger), write("a.tsv", "c\tX\ne\tX\n\nt\tX\n")
    assert model.tag(path) == model.tag([path]) == [["s", "-"], ["T"]]
    with path.open() as stream, refused("Path"):
        model.tag(stream)


CONLL = "-DOCSTART- -X- -X- O\n\nc N B {}\ne V I {}\n-DOCSTART- -X- -X- O\nt N B {}\n"
BY_ID = "sentence,word,tag\n1,c,{}\n1,e,{}\n2,t,{}\n"
TEMPLATES = [
    ("eng.train", CONLL, {}),
    ("a.tsv", CONLL.replace(" ", "\t"), {"column": "NER", "input_column": "word"}),
    ("a.txt", "c {} B O\ne {} I O\n\nt {} B O\n", {"column": "pos"}),
    ("a.txt", "# id = 1\n1 c {} O\n2 e {} O\n\n1 t {} O\n", {"input_column": "2", "column": "3"}),
    ("a.txt", "-DOCSTART- O\n\nc {}\ne {}\n-DOCSTART- O\nt {}\n", {}),
    ("a.txt", "{}\tc\n{}\te\n\n{}\tt\n", {"input_column": "2", "column": "1"}),
    ("a.tsv", BY_ID.replace(",", "\t"), {}),
    (
        "a.tsv",
        "Sentence #\tWord\tPOS\tTag\nS: 1\tc\tN\t{}\n\n\te\tN\t{}\nS: 2\tt\tN\t{}\n",
        {"column": "tag"},
    ),
    ("a.tsv", "id\tword\ttag\n1\tc\t{}\n2\te\t{}\n\n1\tt\t{}\n", {}),
    ("a.tsv", "id\tword\ttag\n(no.)\t(text)\t(text)\n1\tc\t{}\n1\te\t{}\n2\tt\t{}\n", {}),
    (
        "a.txt",
        "Satz\tWort\tArt\n1\tc\t{}\n1\te\t{}\n2\tt\t{}\n",
        {"id_column": "satz", "input_column": "Wort"},
    ),
    ("a.txt", "7 c {}\n7 e {}\n8 t {}\n", {"id_column": "1"}),
    (
        "a.jsonl",
        '{{"n": 1, "tokens": ["c", "e"], "ner_tags": ["{}", "{}"]}}\n'
        '{{"tokens": ["t"], "ner_tags": ["{}"]}}\n',
        {},
    ),
    (
        "a.json",
        '{{"x": "ce", "y": ["{}", "{}"]}}\n{{"x": "t", "y": ["{}"]}}\n',
        {"input_column": "x"},
    ),
    ("a.jsonl", '[["c", "e"], ["{}", "{}"]]\n[["t"], ["{}"]]\n', {}),
    ("a.jsonl", '[["c", "{}"], ["e", "{}"]]\n[["t", "{}"]]\n', {}),
]


@pytest.mark.parametrize(("name", "template", "options"), TEMPLATES, ids=range(len(TEMPLATES)))
def test_wide_tables_and_json_are_read_and_written_back(
    cli, write, tagger, name, template, options
):
    gold = template.format("s", "-", "T")
    assert read(write(name, gold), tagged=True, **options) == PAIRS
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    assert cli("tagger", "tag", tagger, write(name, template.format(*"TTs")), *flags).out == gold


@pytest.mark.parametrize(
    ("name", "given", "tagged"),
    [
        ("a.csv", "sentence,word\n1,c\n1,e\n2,t\n", BY_ID.format("s", "'-", "T")),
        ("a.tsv", "c\tn\tb\ne\tv\ti\n", "c\tn\tb\ts\ne\tv\ti\t-\n"),
        ("a.jsonl", '{"words": ["c", "e"]}', '{"words": ["c", "e"], "tags": ["s", "-"]}\n'),
        ("a.jsonl", '["c", "e"]', '[["c", "e"], ["s", "-"]]\n'),
    ],
)
def test_tags_are_added_where_there_are_none(cli, write, tagger, name, given, tagged):
    assert cli("tagger", "tag", tagger, write(name, given)).out == tagged


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "0,a,X\n0,b,Y\n1,c,X\n", "--input-column 2"),
        ("a.txt", "a N B X\nb N B X\n" * 5 + "b N X\n", "line 11"),
        ("a.jsonl", '{"words": ["a"], "pos": [1], "ner": [2]}\n', "'pos' and 'ner'.*--column"),
        ("a.jsonl", '[["a"], ["X"]]\n[["a", "b"], ["X"]]\n', "line 2: there are 2 inputs"),
    ],
)
def test_what_is_ambiguous_is_refused(write, name, content, words):
    with refused(words):
        read(write(name, content), tagged=True)


@pytest.mark.parametrize("missing", ["NaN", "NA", "nan"])
def test_a_missing_id_repeats_the_one_above(write, missing):
    content = f"sentence,word,tag\n1,c,s\n{missing},e,-\n2,t,T\n"
    assert read(write("a.csv", content), tagged=True) == PAIRS


def test_words_joined_to_their_tags_are_refused_with_the_way_out(write):
    with refused("a row of its own"):
        read(write("a.txt", "The/DT cat/NN sat/VBD\nIt/PRP ran/VBD\n" * 3), tagged=True)


def test_a_tagger_keeps_its_columns_and_takes_plainer_files_too(cli, write):
    gold = write("a.tsv", "1\tc\ts\n1\te\t-\n2\tt\tT\n" * 20)
    columns = "--id-column", 1, "--input-column", 2, "--column", 3, "--verbatim"
    assert cli("tagger", "train", gold, "-m", "t", "--tau", 1, *columns).code == 0
    assert cli("tagger", "evaluate", "t", gold, "--json").json["sequences"] == 40
    for plain in ("c\ne\n", "c\tT\ne\tT\n"):
        assert cli("tagger", "tag", "t", write("b.tsv", plain)).out == "c\ts\ne\t-\n"


def test_an_id_that_comes_again(write):
    path = write("a.csv", "sentence,word,tag\n1,c,s\n2,t,T\n1,e,-\n")
    with refused("line 4: the id '1' comes again"):
        read(path, tagged=True)
    assert read(pd.read_csv(path), tagged=True) == PAIRS
    assert len(read(path, tagged=True, verbatim=True)) == 3


@pytest.mark.parametrize(
    ("content", "pairs"),
    [
        ("the cat\tD N\nhe ran\tP V\n", [["the\tD", "cat\tN"], ["he\tP", "ran\tV"]]),
        ("O\tin\nB-LOC\tRome\n", [["in\tO", "Rome\tB-LOC"]]),
        ("a B\n  O\n\u3000 O\nb I\n", [["a\tB", " \tO", "\u3000\tO", "b\tI"]]),
        ('{"words": ["a"], "tags": ["X"]}\n', [["a\tX"]]),
        (CONLLU % "X", [["c\tX"]]),
    ],
)
def test_content_that_shows_its_layout(write, content, pairs):
    assert read(write("a.txt", content), tagged=True) == pairs
