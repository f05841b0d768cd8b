"""Files that are not what their name or the flags say, and folders that hold our own results."""

import gzip
import io
import json
import random
import tarfile
import zipfile
from collections import Counter

import pytest
from xopen import xopen

import hankelspan
from benchmarks import fuzz
from hankelspan import InputError
from hankelspan.formats.files import expand
from hankelspan.formats.parsing import check_reading, count_notes, read_records
from hankelspan.options.reading import FORMATS, Reading
from tests.test_formats import SAMPLES, conllu, read

DNA = ["".join(random.Random(i).choices("ACGT", k=12)) for i in range(20)]


def notes_on(path, **options):
    notes = []
    read(path, notes, **options)
    return " ".join(notes)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("tokens", "7 7 31 12 9\n7 31\n"),
        ("tokens", "login view view pay\n" * 9),
        ("tokens", "login view pay\nlogin view view logout\n"),
        ("csv", "case,event\n1,a\n1,b\n"),
        ("abbadingo", "2 2\n1 2 0 1\n0 1 1\n"),
        ("pautomac", "2 2\n1 0\n2 0 1\n"),
        ("conllu", SAMPLES["a.conllu"][0]),
        ("fasta", SAMPLES["a.fasta"][0]),
        ("fastq", SAMPLES["a.fastq"][0]),
        ("jsonl", '["a", "b"]\n[]\n'),
    ],
)
def test_the_format_that_a_note_names_reads_the_file(write, format, text):
    path = write("a.dat", text)
    assert notes_on(path).count(f"give --format {format}.") == 1
    columns = {"id_column": "case", "column": "event"} if format == "csv" else {}
    assert "--format" not in notes_on(path, format=format, **columns)


def test_an_error_names_the_format_that_would_work(write):
    with pytest.raises(InputError, match="give --format abbadingo"):
        read(write("a.pautomac", "2 2\n1 2 0 1\n0 1 1\n"))
    with pytest.raises(InputError, match="give --format fastq"):
        read(write("a.fa", SAMPLES["a.fastq"][0]))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", json.dumps([["a", "b"], ["c"]], indent=1), "JSON document"),
        ("a.jsonl", json.dumps(DNA), "one sequence"),
        ("a.xml", '<?xml version="1.0"?>\n<a/>', "XML"),
        ("a.txt", "1,2,3\n4,5\n", "parted by commas"),
        ("a.txt", "['a', 'b']\n['c']\n", "printed lists"),
        ("a.txt", "blk_1;5 5 22\nblk_2;5 11\n", "an id or a label"),
        ("a.txt", "".join(f"{row} 1\n" for row in DNA), "an id or a label"),
        ("a.txt", "1 -1 2 -1 -2\n3 -1 -2\n", "SPMF"),
        ("a.txt", "\n".join(["sequence", *DNA]), "line 1: 'sequence' is unlike"),
        ("a.conllu", conllu(("1", "a"), ("3", "b")), "line 2: word 3 is out of order"),
        ("a.txt", "login\nview\nview\npay\n" * 3, "event names"),
        ("a.txt", "Create Order\nShip\nPay Invoice\n" * 9, "event names"),
        ("a.txt", "E1\nE22\n" * 3, "event names"),
        ("a.txt", "ab\r\nba\r\n\x1a", "Ctrl-Z"),
        ("a.txt", "f(x);g(y)\nf(y);h;\n", "parted by commas"),
        ("a.fa", ">a\n1 acgt\n", "digits"),
    ],
    ids=lambda value: value[:15],
)
def test_what_no_format_reads_is_noted(write, name, text, words):
    assert words in notes_on(write(name, text))


def test_numbers_saved_as_floats_are_noted(write):
    path = write("a.txt", "1.000000000000000000e+00 2.000000000000000000e+00\n" * 3)
    assert 'fmt="%d"' in notes_on(path, format="tokens")
    assert not notes_on(write("a.txt", "0.5 1.5\n1.5 1.5\n"), format="tokens")


def test_plain_files_get_no_note(write):
    prose = "Well, Prince, so they are now estates.\nBut I warn you; sit down, and tell me.\n"
    for text in (prose, "\n".join(DNA), "BZh is no archive\n", "PAR1\nPAR2\n"):
        assert notes_on(write("a.txt", text)) == ""


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"PIN({i}, in, out), PIN({i + 1}, in, out),\n" for i in range(0, 60, 2)),
        "".join(f"MODE_{i},\n" for i in range(30)),
        "the cat sat on the mat\nthe dog sat on the cat\n" * 20,
        "Der Hund schläft.\nDie Katze schläft.\nDer Hund bellt.\n" * 20,
        "abcdefg\nacbdefg\nabdeh\n" * 9,
        "ACGTN\nGGA\nTTAC\n" * 9,
    ],
    ids=lambda text: text[:8],
)
def test_code_simple_prose_and_repeated_strings_get_no_note(write, text):
    assert notes_on(write("a.txt", text)) == ""


def test_objects_in_json_lines_are_refused_with_the_way_out(write):
    with pytest.raises(InputError, match="only the field"):
        read(write("a.jsonl", '{"text": "ab", "label": 1}\n'))


@pytest.mark.parametrize("format", ["chars", "tokens"])
def test_blank_lines_are_counted_or_kept(cli, write, format):
    path = write("a.txt", "a\n\n\nb\n\n")
    assert "3 in all" in cli("basis", path, "--format", format).err
    assert read(path, format=format, keep_blank=True) == [["a"], [], [], ["b"], []]
    assert "blank" not in cli("basis", path, "--format", format, "--keep-blank").err


def test_counts_of_pieces_add_up_to_the_whole():
    pieces, reading, whole, counts = [b"a \n\n", b"\nb \n"], Reading("chars"), [], Counter()
    list(read_records(io.BytesIO(b"".join(pieces)), "f", reading, whole))
    for piece in pieces:
        list(read_records(io.BytesIO(piece), "f", reading, notes := [], counts))
    assert (notes, counts) == ([], {"blank": 2, "padded": 2})
    assert count_notes(counts, reading, "f") == whole


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="--keep-blank applies to chars and tokens only"):
        check_reading(Reading("fasta", keep_blank=True))
    with pytest.raises(InputError, match="--id-column applies to columns only"):
        check_reading(Reading("conllu", id_column="x", tagged=True))


@pytest.mark.parametrize(
    "text", ["@a\nAC\n", "@a\nAC\n+\nI\n", "@a\nAC\n+\nIII\n", "@a\nA\n@b\n+\nI"]
)
def test_a_broken_read_names_its_line(write, text):
    with pytest.raises(InputError, match="line 5"):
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
        ("a", archive("zip"), "archive"),
        ("a", archive("tar"), "archive"),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_refused_by_name(write, name, content, kind):
    with pytest.raises(InputError, match=f"{name} is .*{kind}"):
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
        with pytest.raises(InputError, match=f"{path.name} cannot be read: .*damaged"):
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
    with pytest.raises(hankelspan.InputError, match="a store"):
        expand([folder / "run"])


def test_the_fuzzer_reaches_every_format():
    readings = [target.args[0] for target, _ in fuzz.TARGETS]
    assert {r.format for r in readings if isinstance(r, Reading)} >= set(FORMATS)
    outcomes = fuzz.fuzz(1, seed=0)
    assert outcomes["read"] and not outcomes["failed"]
