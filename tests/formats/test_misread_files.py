"""Files that are not what their name or the flags say, and folders that hold our own results."""

import gzip
import io
import json
import random
import tarfile
import zipfile

import pytest
from xopen import xopen

from benchmarks import fuzz
from hankelspan.formats.files import expand
from hankelspan.options.reading import FORMATS, Reading
from tests.formats.test_formats import SAMPLES, conllu
from tests.helpers import refused
from tests.reading import read

DNA = ["".join(random.Random(i).choices("ACGT", k=12)) for i in range(20)]


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"PIN({i}, in, out), PIN({i + 1}, in, out),\n" for i in range(0, 60, 2)),
        "".join(f"MODE_{i},\n" for i in range(30)),
        "the cat sat on the mat\nthe dog sat on the cat\n" * 20,
        "Der Hund schläft.\nDie Katze schläft.\nDer Hund bellt.\n" * 20,
        "abcdefg\nacbdefg\nabdeh\n" * 9,
        "ACGTN\nGGA\nTTAC\n" * 9,
        "Well, Prince, so they are now estates.\nBut I warn you; sit down, and tell me.\n",
        "> quoted\nA reply\n",
        "BZh is no archive\n",
        "PAR1\nPAR2\n",
        "(())\n()()\n[()]\n",
    ],
    ids=lambda text: text[:8],
)
def test_code_simple_prose_and_repeated_strings_are_read_as_characters(write, text):
    assert read(write("a.txt", text)) == list(map(list, text.splitlines()))


@pytest.mark.parametrize("format", ["chars", "tokens"])
def test_blank_lines_are_counted_or_kept(cli, write, format):
    path = write("a.txt", "a\n\n\nb\n\n")
    assert "3 in all" in cli("basis", path, "--format", format).err
    assert read(path, format=format, keep_blank=True) == [["a"], [], [], ["b"], []]
    assert "blank" not in cli("basis", path, "--format", format, "--keep-blank").err


@pytest.mark.parametrize(
    "text", ["@a\nAC\n", "@a\nAC\n+\nI\n", "@a\nAC\n+\nIII\n", "@a\nA\n@b\n+\nI"]
)
def test_a_broken_read_names_its_line(write, text):
    with refused("line 5"):
        read(write("a.fq", "@z\nA\n+\nI\n" + text))


def archive(kind, member="a.txt"):
    stream = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stream, "w") as opened:
            opened.writestr(member, "abc")
    else:
        with tarfile.open(fileobj=stream, mode="w:gz") as opened:
            opened.addfile(tarfile.TarInfo(member))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.feather.gz", gzip.compress(b"?"), "Arrow"),
        ("a.csv", archive("zip", "[Content_Types].xml"), "spreadsheet"),
        ("a.csv", b"version https://git-lfs.example/spec/v1\noid sha256:0\n", "Git LFS"),
        ("a", archive("zip"), "archive"),
        ("a", archive("tar"), "archive"),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_refused_by_name(write, name, content, kind):
    with refused(f"{name} is .*{kind}"):
        read(write(name, content))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_damage_anywhere_in_a_compressed_file_is_named(tmp_path, suffix):
    path, chance = tmp_path / f"a.fq.{suffix}", random.Random(0)
    reads = ["".join(chance.choices("ACGT", k=50)) for _ in range(3000)]
    with xopen(path, "wt", threads=0) as stream:
        stream.writelines(f"@r\n{letters}\n+\n{letters}\n" for letters in reads)
    packed = path.read_bytes()
    assert read(path) == list(map(list, reads))
    broken = [packed[:-20], packed[:99]]
    if suffix != "zst":  # whose checksum is optional
        broken += [packed[:at] + b"\xff" * 9 + packed[at + 9 :] for at in range(50, 9000, 2000)]
    for content in [*broken, packed[:14] + b"\xff" * 999 + packed[1013:]]:
        path.write_bytes(content)
        with refused(f"{path.name} cannot be read: .*damaged"):
            read(path)


def test_our_own_files_in_a_corpus_folder_are_left_out(cli, write, tmp_path):
    own = [write("books/a.txt", "ab\nba\nabb\n" * 9), write("books/z/run.json", '{"a": 1}')]
    text, folder = own[0], tmp_path / "books"
    for command in (
        ["basis", text, "--output", "books/b.json", "--store", "books/run"],
        ["learn", text, "--model", "books/m", "--kind", "automaton", "--states", 2],
        ["export", "books/m", "books/m.json"],
        ["export", "books/m", "books/m.dot"],
        *(["inspect", "books/m", "--plot", f"books/m.{kind}"] for kind in ("png", "svg", "pdf")),
    ):
        assert cli(*command).code == 0
    write("books/new/lock", "")
    assert expand([folder], notes := []) == own
    assert "b.json (a basis), " in notes[0]
    assert "and 4 more" in notes[0]
    with refused("a store"):
        expand([folder / "run"])


def test_the_fuzzer_reaches_every_format():
    readings = [target.args[0] for target, _ in fuzz.TARGETS]
    assert {r.format for r in readings if isinstance(r, Reading)} >= set(FORMATS)
    outcomes = fuzz.fuzz(1, seed=0)
    assert outcomes["read"] and not outcomes["failed"]


@pytest.mark.parametrize("name", ["1.pautomac.train", "a.dat", "a.conllu", "a.fasta", "a.fastq"])
def test_a_signature_tells_the_format_under_any_name(write, name):
    text, _, expected = SAMPLES[name]
    for other in ("a.txt", "a.pautomac", "a.fa"):
        assert read(write(other, text)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "7 31\n12 9 7\n"),
        ("a.txt", "['7', '31']\n['12', '9', '7']\n"),
        ("a.txt", '["7", "31"]\n[12, 9, 7]\n'),
        ("a.txt", "case,event\n1,7\n1,31\n2,12\n2,9\n2,7\n"),
        ("a.txt", "7 31\r\n12 9 7\r\n\x1a"),
        ("a.csv", "sequence\n7 31\n12 9 7\n"),
        ("a.json", json.dumps([{"text": "7 31"}, {"text": "12 9 7"}], indent=1)),
        (
            "a.conllu",
            "# global.columns = ID UPOS FORM\n1\t7\ta\n2\t31\tb\n\n1\t12\ta\n2\t9\ta\n3\t7\ta\n",
        ),
    ],
)
def test_content_that_shows_its_symbols(write, name, text):
    assert read(write(name, text)) == [["7", "31"], ["12", "9", "7"]]


@pytest.mark.parametrize(
    ("name", "text", "words", "way_out"),
    [
        ("a.json", json.dumps([["a", "b"], ["c"]], indent=1), "JSON document", {"format": "chars"}),
        ("a.jsonl", json.dumps(DNA), "one sequence", {"verbatim": True}),
        ("a.xml", '<?xml version="1.0"?>\n<a/>', "XML", {"format": "chars"}),
        ("a.txt", "1,2,3\n4,5\n", "--column 1-", {"column": "1-"}),
        ("a.txt", "blk_1;5 5 22\nblk_2;5 11\n", "an id or a label", {"column": "2"}),
        ("a.txt", "".join(f"{row}\t1\n" for row in DNA), "--column", {"column": "1"}),
        ("a.txt", "".join(f"{row} \n" for row in DNA), "white space", {"format": "chars"}),
        ("a.txt", "1 -1 2 -1 -2\n3 -1 -2\n", "SPMF", {"verbatim": True}),
        ("a.txt", "\n".join(["sequence", *DNA]), "'sequence' is unlike", {"format": "chars"}),
        ("a.txt", "__label__a x y\n__label__b y\n", "fastText", {"column": "2-"}),
        ("a.ts", "@problemName u\n@data\n1,2:1\n", "sktime", {"format": "chars"}),
        (
            "a.conllu",
            conllu(("1", "a", "_", "X"), ("3", "b", "_", "X")),
            "out of order",
            {"verbatim": True},
        ),
        ("a.fa", ">a\n1 acgt\n", "digits", {"verbatim": True}),
    ],
    ids=lambda value: str(value)[:15],
)
def test_what_would_be_misread_is_refused_and_a_flag_settles_it(write, name, text, words, way_out):
    with refused(f"{name}, line \\d+: .*{words}"):
        read(write(name, text))
    assert read(write(name, text), **way_out)


def test_ids_before_a_space(write):
    path = write("text", "".join(f"spk1-utt{n:04} go now\n" for n in range(9)))
    with refused("--id-column 1 --column 2-"):
        read(path, format="tokens")
    assert read(path, id_column="1", column="2-") == [["go", "now"]] * 9


def test_an_option_that_would_be_ignored_is_refused(write):
    with refused("--keep-blank has no use with the format fasta"):
        read(write("a.fa", ">a\nAC\n"), keep_blank=True)


def test_an_error_names_the_format_that_would_work(write):
    with refused("give --format abbadingo"):
        read(write("a", "2 2\n1 2 0 1\n0 1 1\n"), format="pautomac")
