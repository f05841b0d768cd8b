"""Tagged text as people save it, read by `train` and `evaluate` and written back by `tag`."""

import subprocess
import sys

import pytest

import hankelspan
from tests.test_formats import read
from tests.test_tagging import as_file, spelled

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
        ("a.tsv", "a A B\n", [], ["a.tsv, line 1", "tab"]),
        ("a.tsv", "a\tA\tB\n", [], ["a.tsv, line 1"]),
        ("a.tsv", "\n\n", [], ["a.tsv", "empty"]),
        ("a.tsv", "word\ttag\n", [], ["a.tsv", "empty"]),
        ("a.tsv", "Word\tPOS\tTag\na\tA\tB\n", [], ["a.tsv, line 1", "'POS' and 'Tag'"]),
        ("a.csv", "a,A\nb,B\nc\n", [], ["a.csv, line 3", "no tag", "comma"]),
        ("a.csv", "a,A\nb,B\n,,C\n", [], ["a.csv, line 3", "comma"]),
        ("a.conllu", CONLLU % "", [], ["a.conllu, line 1", "no UPOS"]),
        ("a.conllu", CONLLU % "X", ["--column", "form"], ["column of tags"]),
        ("a.conllu", "a\tA\n", [], ["--format columns"]),
    ],
)
def test_bad_rows_are_refused(cli, write, name, content, flags, words):
    cli("tagger", "train", write(name, content), "-m", "t", *flags).refused(*words)


def test_likely_mistakes_get_a_note(cli, write, tagger):
    def train(*arguments):
        return cli("tagger", "train", *arguments, "-m", "t", "--overwrite", "--epochs", 1).err

    clean = as_file(spelled(60))
    good, other = write("good.tsv", clean), write("other.tsv", clean.lower())
    assert "Note" not in train(good, "--validation", good)
    assert "Note" not in cli("tagger", "evaluate", tagger, good).err
    assert "if it is a header" in train(write("a.tsv", "Buchstabe\tLaut\n" + clean))
    assert "letter case" in train(good, "--validation", other)
    assert "letter case" in cli("tagger", "evaluate", tagger, other).err
    assert "XPOS holds only" in train(write("a.conllu", CONLLU % "X"), "--column", "xpos")
    assert "doubled" in cli("tagger", "tag", tagger, write("a.tsv", "c\r\r\ne\r\r\n")).err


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
    with path.open() as stream, pytest.raises(hankelspan.InputError, match="Path"):
        model.tag(stream)
